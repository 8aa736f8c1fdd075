"""Kills, full disks and company: the store reads whole, and every run ends with the undisturbed numbers."""

import json
import random
import shutil
import subprocess

import dagster as dg
import pytest
from filelock import FileLock

from gbm_pipeline.assets.wiring.ui import close_killed_runs
from gbm_pipeline.common import months
from gbm_pipeline.results import Results
from gbm_pipeline.store.files import digest
from gbm_pipeline.store.manifests import Store
from gbm_pipeline.store.snapshot import Snapshot
from gbm_pipeline_tests.operation.forked import Gbm
from gbm_pipeline_tests.operation.helpers import FIRST, LAST, quick_flags, quick_settings, wait_until
from gbm_pipeline_tests.support import assert_same_tables, build_quickly

pytestmark = pytest.mark.slow
KILLS = 20
STRICTER = ["--set", "universe.min_price=30"]


@pytest.fixture(scope="module")
def stricter(tiny_source, tmp_path_factory, undisturbed):
    results, _ = build_quickly(quick_settings(tiny_source, tmp_path_factory.mktemp("s"), universe={"min_price": 30}))
    assert results.snapshot.tables["oos_predictions"] != undisturbed.snapshot.tables["oos_predictions"]
    return results


def assert_reads_whole(root, *expected):
    """Readers get one of the `expected` results entire, or none, and every committed file is what its name says."""
    if snapshot := Snapshot.find(root):
        by_price = {results.settings.universe.min_price: results.snapshot.tables for results in expected}
        assert snapshot.tables == by_price[snapshot.settings.universe.min_price]
    committed = {json.loads(path.read_bytes())["file"] for path in root.glob("manifests/*/*/*.json")}
    for name in committed | (snapshot.objects() if snapshot else set()):
        assert digest((root / name).read_bytes()) == (root / name).stem
    assert not (root / "report.html").exists() or (root / "report.html").read_text().rstrip().endswith("</html>")
    return snapshot


def assert_dagster_knows_every_month(root):
    with dg.DagsterInstance.from_config(str(root / "dagster")) as instance:
        close_killed_runs(Store(root), instance)
        assert all(run.is_finished or run.status == dg.DagsterRunStatus.NOT_STARTED for run in instance.get_runs())
        for asset in ("raw_prices", "factor_panel", "portfolio_report"):
            assert len(instance.get_materialized_partitions(dg.AssetKey(asset))) == len(months.span(FIRST, LAST))


def manifests_in(root):
    return {path.relative_to(root) for path in root.glob("manifests/*/*/*.json")}


def kill_after(run, has_happened, seconds):
    wait_until(lambda: has_happened() or run.wait(0) is not None, pause=0.02)
    run.wait(seconds)
    run.kill()


def test_kills_at_random_moments(tiny_source, undisturbed, stricter, tmp_path):
    """A store is built and then rebuilt under other settings. Moments go by progress, so any machine meets them all."""
    root, chance = tmp_path / "data", random.Random(0)
    for extra, expected in (([], undisturbed), (STRICTER, stricter)):
        arguments, done = ["run", *quick_flags(tiny_source, root), *extra], manifests_in(root)
        total = len(done | manifests_in(expected.snapshot.root))
        counts = [*sorted(chance.sample(range(len(done), total), KILLS // 2 - 2)), total]
        moments = [lambda count=count: len(manifests_in(root)) >= count for count in counts]
        moments.append(lambda tables=expected.snapshot.tables: getattr(Snapshot.find(root), "tables", None) == tables)
        for moment in moments:
            kill_after(Gbm(tmp_path, *arguments), moment, chance.uniform(0, 0.05))
            assert assert_reads_whole(root, undisturbed, stricter) or not extra
        Gbm(tmp_path, *arguments).succeed()
        assert_same_tables(Results.open(root), expected)
        assert_dagster_knows_every_month(root)


def test_kills_while_dagster_creates_its_databases(tiny_source, undisturbed, tmp_path):
    root = tmp_path / "data"
    for database in ("schedules/schedules.db", "history/runs.db", "history/event_log.db"):
        shutil.rmtree(root / "dagster", ignore_errors=True)
        run = Gbm(tmp_path, "run", *quick_flags(tiny_source, root))
        wait_until((root / "dagster" / database).exists, pause=0.0005)
        run.kill()
    Gbm(tmp_path, "run", *quick_flags(tiny_source, root)).succeed()
    assert_same_tables(Results.open(root), undisturbed)
    assert_dagster_knows_every_month(root)


def assert_says_the_disk_is_full(run):
    assert run.wait() == 1
    assert len(run.stderr.splitlines()) == 1 and run.stderr.startswith("Error: cannot write to"), run.stderr


def test_a_disk_that_fills_at_each_stage(tiny_source, undisturbed, tmp_path):
    root = tmp_path / "disk"
    root.mkdir()
    if subprocess.run(f"mount -t tmpfs -o size=16k tmpfs '{root}'", shell=True, capture_output=True).returncode:
        pytest.skip("mounting a small disk takes root")
    try:
        for kilobytes in (300, 1500, 3500, 100_000):
            assert_says_the_disk_is_full(Gbm(tmp_path, "run", *quick_flags(tiny_source, root)))
            assert_reads_whole(root, undisturbed)
            Gbm(tmp_path, "clean", *quick_flags(tiny_source, root)).succeed()
            subprocess.run(["mount", "-o", f"remount,size={kilobytes}k", root], check=True)
        Gbm(tmp_path, "run", *quick_flags(tiny_source, root)).succeed()
        assert_same_tables(Results.open(root), undisturbed)
        assert_dagster_knows_every_month(root)
    finally:
        subprocess.run(["umount", "--lazy", root], check=True)


def test_a_limit_on_file_size_leaves_the_last_result(tiny_source, undisturbed, stricter, data_dir, tmp_path):
    flags = [*quick_flags(tiny_source, data_dir), *STRICTER]
    for largest_file in (2000, 500_000):
        assert_says_the_disk_is_full(Gbm(tmp_path, "run", *flags, largest_file=largest_file))
        assert assert_reads_whole(data_dir, undisturbed)
    Gbm(tmp_path, "run", *flags).succeed()
    assert_same_tables(Results.open(data_dir), stricter)


def test_runs_a_cleaner_and_a_reader_at_once(tiny_source, undisturbed, stricter, tmp_path):
    root = tmp_path / "data"
    (root / "objects").mkdir(parents=True)
    flags = quick_flags(tiny_source, root)
    with FileLock(root / "writer.lock"):
        commands = [["run"], ["run"], ["run", *STRICTER], ["clean", "--grace", 0]]
        writers = [Gbm(tmp_path, *command, *flags) for command in commands]
        wait_until(lambda: all("Waiting for another run" in each.stderr or each.wait(0) for each in writers))
    while any(writer.wait(0.05) is None for writer in writers):
        if snapshot := Snapshot.find(root):
            expected = stricter if snapshot.settings.universe.min_price == 30 else undisturbed
            assert_same_tables(Results(snapshot), expected, tables=["oos_predictions", "portfolio_report"])
    for writer in writers:
        writer.succeed()
    assert assert_reads_whole(root, undisturbed, stricter)
