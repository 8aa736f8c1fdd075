"""An asset is handed what it declares and nothing else, and the package declares what it imports."""

import re
import subprocess
import sys
import tomllib
from contextlib import closing
from importlib.metadata import packages_distributions
from typing import Annotated

import grimp
import pytest

from gbm_pipeline.assets.graph import asset_graph
from gbm_pipeline.common import months
from gbm_pipeline.config import Settings
from gbm_pipeline.config.portfolio import Costs
from gbm_pipeline.engine.asset import floats, monthly_asset
from gbm_pipeline.engine.build import Build
from gbm_pipeline.engine.catalog import Catalog
from gbm_pipeline.engine.needs import Recent, Wanted
from gbm_pipeline.engine.plan import plan
from gbm_pipeline.engine.stored_months import Months, Partition
from gbm_pipeline_tests.operation.helpers import environment, quick_settings
from gbm_pipeline_tests.support import ROOT


@pytest.fixture
def build(tiny_source, data_dir):
    """Makes 2021-06 of a new asset, in a store that holds every month of every table."""

    def build(function):
        asset = monthly_asset(group="panel", columns=floats(value="Anything."))(function)
        catalog = Catalog({**asset_graph(), asset.name: asset}, quick_settings(tiny_source, data_dir))
        with closing(Build(catalog)) as running:
            running.run(plan(catalog, [asset.name], "2021-06", "2021-06"))

    return build


def test_an_asset_sees_only_the_months_and_settings_that_it_declares(build):
    handed = {}

    def nosy(wanted: Wanted, returns: Annotated[Months, Recent("monthly_returns", 2, lag=1)], costs: Costs):
        handed.update(returns=returns, costs=costs)
        return map(Partition, wanted)

    build(nosy)
    assert sorted(set(map(months.of, handed["returns"].read()["month"]))) == ["2021-04", "2021-05"]
    assert type(handed["costs"]) is Costs
    with pytest.raises(KeyError, match="2021-06"):
        handed["returns"].needed_by(["2021-07"])


@pytest.mark.parametrize("annotation", [Months, Settings, Catalog, Annotated[Months, Recent("macro", lag=-1)]])
def test_an_asset_cannot_ask_for_everything_or_for_later_months(build, annotation):
    def greedy(wanted: Wanted, more: annotation):
        return map(Partition, wanted)

    with pytest.raises((TypeError, ValueError), match=r"greedy\(more\) does not say what it needs|later months"):
        build(greedy)


@pytest.mark.parametrize("command", [["status"], ["query", "SELECT count(*) FROM holdings"], ["picks"]])
def test_quick_commands_import_nothing_heavy(data_dir, command):
    command = [sys.executable, "-X", "importtime", "-m", "gbm_pipeline", *command, "--data-dir", data_dir]
    lines = subprocess.run(command, env=environment(), capture_output=True, text=True, check=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "typer" in imported
    assert not imported & {"dagster", "scipy", "sklearn", "shap", "lightgbm", "xgboost", "plotly"}


def test_what_is_imported_is_declared_and_what_is_declared_is_imported():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [
        line
        for name, lines in project["optional-dependencies"].items()
        if name not in ("dev", "docs")
        for line in lines
    ]
    declared = {re.match(r"[\w-]+", line)[0] for line in project["dependencies"] + extras} - {"gbm-pipeline"}
    graph = grimp.build_graph("gbm_pipeline", include_external_packages=True, cache_dir=None)
    libraries = {name for name in graph.modules if "." not in name} - sys.stdlib_module_names - {"gbm_pipeline"}
    installed = packages_distributions() | {"distributed": ["dask"], "xgboost": ["xgboost", "xgboost-cpu"]}
    imported = {name.lower().replace("_", "-") for library in libraries for name in installed.get(library, [library])}
    # `gbm ui` starts the web server as a program, and IPython is used only where it is already running.
    assert imported - {"ipython"} | {"dagster-webserver"} == declared
