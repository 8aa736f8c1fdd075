import os
import shutil

import pytest
from filelock import FileLock
from hypothesis import settings as hypothesis_settings

from gbm_pipeline.assets.run import run as run_pipeline
from gbm_pipeline.config.data import Demo
from gbm_pipeline.results import Results
from gbm_pipeline.sources.demo import write_demo
from gbm_pipeline_tests.support import SHARED, SMALL_DEMO, settings_for

hypothesis_settings.register_profile("seeded", derandomize=True, max_examples=50, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")
for name in ("GBM_CONFIG", "GBM_SOURCE", "GBM_DATA_DIR", "DAGSTER_HOME"):
    os.environ.pop(name, None)
os.environ["DAGSTER_DISABLE_TELEMETRY"] = "1"
os.environ["GBM_NOTIFY"] = ""  # Set, so that a developer's .env does not count either.


@pytest.fixture(scope="session")
def made_once(tmp_path_factory):
    """`made_once(name, make)` gives a folder that `make(folder)` filled once for all test processes. Only read it."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def folder(name, make):
        with FileLock(base / f"{name}.lock"):
            if not (base / f"{name}.done").exists():
                make(base / name)
                (base / f"{name}.done").touch()
        return base / name

    return folder


@pytest.fixture(scope="session")
def small_source(made_once):
    """A source folder of 60 synthetic stocks, 2018-09 to 2021-12, with scores from 2020-09."""
    return made_once("small_source", lambda folder: write_demo(Demo(**SMALL_DEMO), folder))


@pytest.fixture
def source_copy(small_source, tmp_path):
    return shutil.copytree(small_source, tmp_path / "source")


@pytest.fixture(scope="session")
def small(made_once, small_source):
    """A whole default run on `small_source`."""
    return Results.open(made_once("small", lambda folder: run_pipeline(settings_for(small_source, folder))))


@pytest.fixture(scope="session")
def demo(made_once):
    """A whole run on the default demo. Takes long, so for slow tests."""
    return Results.open(made_once("demo", lambda folder: run_pipeline(settings_for("demo", folder))))


def _real_run(made_once, name, **settings):
    if not SHARED.is_dir():
        pytest.skip("../shared/data is absent")
    settings["evaluation"] = {"french": SHARED / "french"}
    return Results.open(made_once(name, lambda folder: run_pipeline(settings_for(SHARED / name, folder, **settings))))


@pytest.fixture(scope="session")
def sp500(made_once):
    return _real_run(made_once, "sp500", start="2013-01")


@pytest.fixture(scope="session")
def broad(made_once):
    return _real_run(made_once, "broad", start="2011-01", models=["lightgbm", "momentum"])
