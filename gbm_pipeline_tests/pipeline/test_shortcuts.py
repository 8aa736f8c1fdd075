"""What only saves time must change no number."""

import os
import subprocess
import sys
from functools import partial

import pandas as pd
import pytest

from gbm_pipeline.assets import fundamentals
from gbm_pipeline.config.research import Compute
from gbm_pipeline.engine.workers import Workers
from gbm_pipeline.errors import DamagedError, GbmError
from gbm_pipeline.store import recent
from gbm_pipeline.store.recent import RECENT
from gbm_pipeline_tests.support import build_quickly, settings_for


def tables(results):
    return {
        (name, *coded): results.table(name, categories=coded)
        for name, columns in results.snapshot.columns.items()
        for coded in ([], ["ticker"] * ("ticker" in columns))
    }


@pytest.mark.parametrize("room", [recent.TOTAL_CELLS, 20_000])
def test_tables_in_memory_are_those_on_disk(small_source, tmp_path, monkeypatch, room):
    monkeypatch.setattr(recent, "TOTAL_CELLS", room)
    with RECENT.in_use():
        results = build_quickly(settings_for(small_source, tmp_path, models=["ridge"]))[0]
        as_written = tables(results)
        newest = results.snapshot.files("monitors")[-1]
        assert room < 100_000 or RECENT.get(newest.name) is not None
    assert RECENT.get(newest.name) is None
    with RECENT.in_use():
        on_disk, as_read = tables(results), tables(results)
        newest.write_bytes(b"decayed")
        with pytest.raises(DamagedError):
            results.table("monitors")
    for name, expected in on_disk.items():
        for found in (as_written, as_read):
            pd.testing.assert_frame_equal(found[name], expected, check_exact=True, obj=str(name))


def test_filings_replayed_in_processes_give_the_same_files(small_source, tmp_path, monkeypatch):
    def files(folder):
        results = build_quickly(settings_for(small_source, folder, compute={"workers": 2}), "fundamentals")[0]
        return [file.name for file in results.snapshot.files("fundamentals")]

    in_one_batch = files(tmp_path / "one")
    monkeypatch.setattr(fundamentals, "BATCH_COMPANIES", 7)
    assert in_one_batch and files(tmp_path / "many") == in_one_batch


def test_a_killed_worker_is_one_clear_line():
    with pytest.raises(GbmError, match=r"lower compute\.workers"):
        list(Workers(Compute(workers=2)).in_processes([partial(os._exit, 1)] * 2, 2))


def test_workers_end_with_a_run_that_is_killed():
    script = (
        "import os, time; from gbm_pipeline.config.research import Compute; "
        "from gbm_pipeline.engine.workers import Workers; "
        "job = lambda: os.kill(run, 9) or time.sleep(60); run = os.getpid(); "
        "list(Workers(Compute(workers=2)).in_processes([job, lambda: time.sleep(60)], 2))"
    )
    # The output ends only when every process that inherited it has.
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=45).returncode == -9
