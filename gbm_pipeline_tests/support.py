"""Helpers that the tests share."""

import io
import os
import socket
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from gbm_pipeline.assets.graph import open_catalog
from gbm_pipeline.cli.app import app
from gbm_pipeline.config.loading import validate
from gbm_pipeline.engine.build import Build
from gbm_pipeline.engine.plan import plan
from gbm_pipeline.engine.publish import take_snapshot
from gbm_pipeline.results import Results

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared" / "data"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared/data is absent")
SMALL_DEMO = {"stocks": 60, "months": 40, "end": "2021-12", "seed": 7}


def settings_for(source, data_dir, **sections):
    return validate({"source": str(source), "data_dir": data_dir, **sections})


def build_quickly(settings, target=None):
    """The same steps as a run, without Dagster's bookkeeping or the report. Returns the results and what was made."""
    catalog = open_catalog(settings)
    with closing(Build(catalog)) as build:
        build.run(plan(catalog, target and [target]))
    return Results(take_snapshot(catalog)), build.computed


def gbm(*arguments, cwd=None, env=None, check=True):
    """Run the real command in a process of its own."""
    clean = {key: value for key, value in os.environ.items() if not key.startswith(("GBM_", "DAGSTER_HOME"))}
    done = subprocess.run(
        [sys.executable, "-m", "gbm_pipeline", *map(str, arguments)],
        capture_output=True,
        text=True,
        cwd=cwd,
        env={**clean, "PYTHONPATH": str(ROOT), "GBM_NOTIFY": "", **(env or {})},
    )
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def invoke(*arguments):
    """Run a command in this process."""
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done


def csv_of(*arguments):
    return pd.read_csv(io.StringIO(invoke(*arguments, "--csv").stdout), keep_default_na=False, na_values=[""])


def published(source, data_dir, **sections):
    """Results that commands can read too, of ridge unless `models` says otherwise."""
    results = build_quickly(settings_for(source, data_dir, **{"models": ["ridge"], **sections}))[0]
    results.snapshot.save()
    return results


def edit_prices(source, change):
    prices = pd.read_parquet(source / "prices.parquet")
    prices["date"] = pd.to_datetime(prices["date"])
    change(prices).to_parquet(source / "prices.parquet", index=False)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def assert_same_tables(first, second, last=None, tables=None, **tolerance):
    """Both results hold the same rows up to the month `last`: exactly, unless a tolerance is given."""
    for table in tables or first.snapshot.columns:
        frames = [results.table(table, last=last) for results in (first, second)]
        pd.testing.assert_frame_equal(*frames, check_exact=not tolerance, obj=table, **tolerance)
