"""Whatever is damaged, `status` says so, readers show the truth or one line, and `gbm run` mends it."""

import json
import os
import shutil
import time
from datetime import date

import pytest
from typer.testing import CliRunner

from gbm_pipeline.cli.app import app
from gbm_pipeline.common import months
from gbm_pipeline.errors import DamagedError, GbmError
from gbm_pipeline.results import Results
from gbm_pipeline.results.findings import Finding, store_audit
from gbm_pipeline.store.files import write_record
from gbm_pipeline.store.objects import Verified
from gbm_pipeline_tests.operation.helpers import LAST, quick_flags
from gbm_pipeline_tests.support import invoke

UP_TO_DATE = "Every month is up to date."
READERS = [
    ("picks", "--csv"),
    ("picks", "--published", "--csv"),
    ("query", "SELECT month, net_return FROM portfolio_report ORDER BY 1", "--csv"),
    ("query", "SELECT count(*), round(sum(abs(weight)), 9) FROM holdings", "--csv"),
]
PASSED, FAILED = Finding("Truncation", "pass", "All is well."), Finding("Truncation", "fail", "A score moved.")


def flip(path):
    """One bit, of a digit where the file is text so that it still parses. The file keeps its size and time."""
    content, before = bytearray(path.read_bytes()), path.stat()
    at = len(content) // 2
    if path.suffix != ".parquet":
        at = min((n for n in range(len(content)) if chr(content[n]) in "2345"), key=lambda n: abs(n - at))
    content[at] ^= 1
    path.write_bytes(content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def truncate(path):
    os.truncate(path, path.stat().st_size // 2)


def hollow(path):
    path.write_text("{}")


@pytest.fixture(scope="session")
def sound(made_once, tiny_source):
    """Two published books, then a hold-out that no published entry knows of, and a failed audit."""

    def make(folder):
        invoke("run", *quick_flags(tiny_source, folder))
        invoke("run", "--data-dir", folder, "--set", "portfolio.side=long_only")
        invoke("run", "--data-dir", folder, "--set", "evaluation.holdout=2021-10")
        store_audit(Results.open(folder).snapshot, [FAILED])

    return made_once("sound", make)


@pytest.fixture(scope="session")
def truth(sound):
    shown = [read(sound, *reader) for reader in READERS]
    assert shown[0] != shown[1] and "2021-09" in shown[2] and "2021-10" not in shown[2]
    return shown


@pytest.fixture
def store(sound, tmp_path):
    """A copy that a run has just verified."""
    invoke("run", "--data-dir", copy := shutil.copytree(sound, tmp_path / "data"))
    assert UP_TO_DATE in read(copy, "status")
    return copy


def read(store, *command):
    """What the command prints, or None if it stops with one line. A traceback fails the test."""
    try:
        return CliRunner().invoke(app, [*command, "--data-dir", str(store)], catch_exceptions=False).stdout
    except GbmError:
        return None


def newest(store, table):
    return Results.open(store).snapshot.files(table)[-1]


def saved_model(store):
    return store / json.loads(next(store.glob(f"manifests/fits/*/{LAST}.json")).read_text())["attachment"]


def assert_noticed_and_mended(store, truth):
    assert UP_TO_DATE not in (read(store, "status") or "")
    for reader, expected in zip(READERS, truth, strict=True):
        assert read(store, *reader) in (expected, None)
    invoke("run", "--data-dir", store)
    assert [read(store, *reader) for reader in READERS] == truth
    assert UP_TO_DATE in read(store, "status") and "damaged" not in read(store, "status")
    results = Results.open(store)
    assert results.trials == 2 and "truncation test failed" in results.verdict().headline


@pytest.mark.parametrize(
    ("victim", "harm"),
    [
        (lambda store: newest(store, "holdings"), flip),
        ("active.json", flip),
        ("published/*/*/0001-*.json", flip),
        *(
            pytest.param(*case, marks=pytest.mark.slow)
            for case in [
                (lambda store: newest(store, "holdings"), truncate),
                (lambda store: newest(store, "portfolio_report"), flip),
                (lambda store: newest(store, "raw_prices"), os.remove),
                (saved_model, flip),
                (f"manifests/oos_predictions/*/{LAST}.json", hollow),
                (f"manifests/monthly_returns/*/{LAST}.json", flip),
                ("active.json", os.remove),
                ("published/*/*/0001-*.json", truncate),
                ("last_run.json", truncate),
                ("profiles/*.json", flip),
                ("trials/*/*.json", hollow),
                ("audits/*.json", flip),
                ("verified.json", flip),
            ]
        ),
    ],
)
def test_damage_is_noticed_and_mended(store, truth, victim, harm):
    harm(victim(store) if callable(victim) else next(store.glob(victim)))
    assert_noticed_and_mended(store, truth)


@pytest.mark.parametrize("harm", [truncate, os.remove])
def test_a_hold_out_outlasts_the_snapshot_and_its_spare(store, truth, harm):
    flip(store / "active.json")
    harm(store / "active.spare")
    assert_noticed_and_mended(store, truth)


def test_with_no_copy_of_the_settings_a_run_asks_about_the_hold_out(store):
    for name in ("active.spare", "last_run.json", "last_run.spare"):
        (store / name).unlink()
    truncate(store / "active.json")
    with pytest.raises(DamagedError, match=r"evaluation\.holdout=YYYY-MM"):
        invoke("run", "--data-dir", store)
    invoke("run", "--data-dir", store, "--set", "evaluation.holdout=2021-10")
    assert Results.open(store).settings.portfolio.side == "long_only"


def test_decay_that_leaves_no_mark_is_caught_by_the_first_reader(store, truth):
    flip(newest(store, "holdings"))
    write_record(store / "verified.json", Verified(time.time_ns()))
    time.sleep(0.02)  # File times are coarser than the clock.
    assert read(store, "picks") is None
    assert_noticed_and_mended(store, truth)


def test_what_no_run_can_mend_is_named_and_nothing_stands_in_for_it(store):
    entry = next(store.glob("published/*/*/0001-*.json"))
    flip(store / json.loads(entry.read_text())["tables"]["holdings"]["ridge"][LAST])
    assert f"of the book published for {LAST}, is damaged" in read(store, "status")
    assert read(store, "picks", "--published") is None
    for path in (entry, entry.with_suffix(".spare"), *store.glob("audits/*")):
        truncate(path)
    invoke("run", "--data-dir", store)
    assert read(store, "picks", "--published") is None and UP_TO_DATE not in read(store, "status")
    assert "gbm audit" in " ".join(Results.open(store).verdict().reasons)
    store_audit(Results.open(store).snapshot, [PASSED])
    assert not Results.open(store).faults()


def test_an_audit_under_a_clock_that_was_ahead_does_not_outrank_a_later_one(store):
    store_audit(Results.open(store).snapshot, [PASSED])
    os.utime(next(store.glob("audits/*.json")), (4e9, 4e9))
    invoke("run", "--data-dir", store, "--set", "evaluation.reveal=true")
    store_audit(Results.open(store).snapshot, [FAILED])
    assert Results.open(store).faults()


@pytest.mark.slow
@pytest.mark.parametrize(("wrong", "right"), [("2021-10-12", "2022-01-10"), ("2031-01-01", "2021-11-10")])
def test_a_run_under_a_wrong_clock_leaves_no_trace_in_the_next(tiny_source, tmp_path, monkeypatch, wrong, right):
    def run_on(day, store):
        monkeypatch.setattr(months, "today", lambda: date.fromisoformat(day))
        invoke("run", *quick_flags(tiny_source, store))
        snapshot = Results.open(store).snapshot
        return snapshot.tables, snapshot.source, snapshot.trials

    expected = run_on(right, store := tmp_path / "data")
    assert run_on(wrong, store) != expected
    assert min(path.name for path in store.glob("published/*/*")) == months.shift(right[:7], -1)
    assert run_on(right, store) == expected


def test_a_verification_from_the_future_vouches_for_nothing(store):
    write_record(store / "verified.json", Verified(2 * time.time_ns()))
    flip(saved_model(store))
    assert "its file is damaged" in read(store, "status")
