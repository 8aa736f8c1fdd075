import shutil

import pytest

from gbm_pipeline_tests.support import published


@pytest.fixture(scope="session")
def built(small_source, tmp_path_factory):
    return published(small_source, tmp_path_factory.mktemp("account") / "data")


@pytest.fixture
def project(built, tmp_path, monkeypatch):
    """A copy of those results, in the current directory."""
    shutil.copytree(built.snapshot.root, tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    return tmp_path
