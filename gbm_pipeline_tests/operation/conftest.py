import shutil

import dagster as dg
import pytest

from gbm_pipeline.config.data import Demo
from gbm_pipeline.results import Results
from gbm_pipeline.sources.demo import write_demo
from gbm_pipeline.store.record import put_on_record
from gbm_pipeline_tests.operation.helpers import TINY_DEMO, quick_settings
from gbm_pipeline_tests.support import build_quickly


@pytest.fixture(scope="session")
def tiny_source(made_once):
    return made_once("tiny_source", lambda folder: write_demo(Demo(**TINY_DEMO), folder))


@pytest.fixture(scope="session")
def undisturbed(made_once, tiny_source):
    """The numbers that every way of running must end with."""

    def make(folder):
        snapshot = build_quickly(quick_settings(tiny_source, folder))[0].snapshot
        put_on_record(snapshot)
        snapshot.save()

    return Results.open(made_once("undisturbed", make))


@pytest.fixture
def data_dir(undisturbed, tmp_path):
    """A copy of the undisturbed store."""
    return shutil.copytree(undisturbed.snapshot.root, tmp_path / "data")


@pytest.fixture
def source(tiny_source, tmp_path):
    return shutil.copytree(tiny_source, tmp_path / "source")


@pytest.fixture
def instance():
    with dg.DagsterInstance.ephemeral() as instance:
        yield instance
