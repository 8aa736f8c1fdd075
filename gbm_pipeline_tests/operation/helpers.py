"""A tiny source folder that can move on in time, and Dagster runs on it."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import dagster as dg

from gbm_pipeline.assets.wiring.launch import QUIET
from gbm_pipeline.assets.wiring.session import range_tags
from gbm_pipeline.definitions import definitions_for
from gbm_pipeline_tests.support import ROOT, edit_prices, settings_for

FIRST, LAST = "2020-03", "2021-12"
TINY_DEMO = {"stocks": 30, "months": 22, "end": LAST, "seed": 3}
# Scores begin in 2021-06.
QUICK = {"models": ["ridge"], "model": {"min_months": 3}}


def quick_settings(source, data_dir, **sections):
    return settings_for(source, data_dir, **(QUICK | sections))


def quick_flags(source, data_dir):
    return ["--source", str(source), "--data-dir", str(data_dir), "--model", "ridge", "--set", "model.min_months=3"]


def environment(**variables):
    """For a process that runs this checkout's code, with this interpreter's commands on its path."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return {**os.environ, "PYTHONPATH": str(ROOT), "PATH": path, **variables}


def start_gbm(*arguments, **options):
    command = [sys.executable, "-m", "gbm_pipeline", *map(str, arguments)]
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, env=environment(), **(streams | options))


def wait_until(condition, seconds=300, pause=0.01):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(pause)
    return found


def as_it_was(whole, source, month):
    """Make `source` a copy of `whole` whose prices end with `month`."""
    shutil.copytree(whole, source, dirs_exist_ok=True)
    edit_prices(source, lambda prices: prices[prices["date"].dt.to_period("M") <= month])
    return source


def spoil(month):
    """For `edit_prices`: fail `possible_prices` in one month, and no other check."""

    def change(prices):
        prices.loc[prices["date"].between(f"{month}-03", f"{month}-14"), "adj_close"] *= -1
        return prices

    return change


def load(settings):
    return definitions_for(lambda: settings)


def materialise(definitions, first, last, select="*portfolio_report", instance=None, **config):
    """What `dagster asset materialize` does, in this process."""
    keys = dg.AssetSelection.from_string(select).resolve(definitions.resolve_asset_graph())
    return definitions.resolve_implicit_global_asset_job_def().execute_in_process(
        QUIET | config, instance, tags=range_tags(first, last), asset_selection=list(keys), raise_on_error=False
    )


def run_requests(definitions, instance):
    with dg.build_schedule_context(instance, repository_def=definitions.get_repository_def()) as context:
        return definitions.resolve_schedule_def("monthly").evaluate_tick(context).run_requests


def tick(definitions, settings, instance):
    """Evaluate the schedule, and run what it asks for. None if it asks for nothing.

    A tick uses definitions loaded long ago; a run's process loads them anew.
    """
    if not (requests := run_requests(definitions, instance)):
        return None
    (request,) = requests
    job = load(settings).resolve_job_def("monthly_update")
    return job.execute_in_process(QUIET, instance, tags=request.tags, raise_on_error=False)


def check_results(instance, result):
    entries = instance.all_logs(result.run_id, dg.DagsterEventType.ASSET_CHECK_EVALUATION)
    return [entry.dagster_event.asset_check_evaluation_data for entry in entries]


def months_reported(result, asset):
    events = result.get_asset_materialization_events()
    return sorted(event.partition[:7] for event in events if event.asset_key == dg.AssetKey(asset))


def failure_of(result):
    return result.get_step_failure_events()[0].step_failure_data.error.message.strip()
