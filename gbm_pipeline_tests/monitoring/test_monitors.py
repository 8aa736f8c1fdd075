"""The `monitors` table and `gbm status --check`, on sources that go wrong as real ones do."""

import json
import zipfile
from datetime import date
from unittest.mock import Mock

import dagster as dg
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from gbm_pipeline.assets.graph import open_catalog
from gbm_pipeline.assets.run import run
from gbm_pipeline.cli.app import app
from gbm_pipeline.common import months
from gbm_pipeline.engine.build import Build
from gbm_pipeline.errors import DataCheckError
from gbm_pipeline.report.tabs.monitors import monitors
from gbm_pipeline.results.attention import needs_attention
from gbm_pipeline.results.calibration import calibration
from gbm_pipeline_tests.operation.helpers import as_it_was, check_results, load, materialise, spoil
from gbm_pipeline_tests.support import build_quickly, edit_prices, invoke, published, settings_for

LATE = {"start": "2021-10", "end": "2021-12"}


def checked(data_dir, *flags):
    done = CliRunner().invoke(app, ["status", "--check", "--data-dir", str(data_dir), *flags], catch_exceptions=False)
    return done.exit_code, done.stdout


def fired(results):
    rows = results.table("monitors").query("fired")
    return {name: [f"{month:%Y-%m}" for month in its["month"]] for name, its in rows.groupby("monitor")}


def attention(settings):
    return [(alarm.name, alarm.month) for alarm in needs_attention(open_catalog(settings))]


def stop_filings(source, day):
    with zipfile.ZipFile(source / "companyfacts.zip") as archive:
        companies = {name: json.loads(archive.read(name)) for name in archive.namelist()}
    with zipfile.ZipFile(source / "companyfacts.zip", "w") as archive:
        for name, company in companies.items():
            for concept in (concept for taxonomy in company["facts"].values() for concept in taxonomy.values()):
                for facts in concept["units"].values():
                    facts[:] = [fact for fact in facts if fact["filed"] < day]
            archive.writestr(name, json.dumps(company))


@pytest.fixture
def ailing(source_copy, tmp_path):
    """Settings under which something new goes wrong in each of the last months, short of failing a check."""
    stop_filings(source_copy, "2021-09-01")
    vix = pd.read_csv(source_copy / "macro/VIXCLS.csv")
    vix[vix["observation_date"] < "2021-11-10"].to_csv(source_copy / "macro/VIXCLS.csv", index=False)
    prices = pd.read_parquet(source_copy / "prices.parquet")
    alive = sorted(prices.loc[prices["date"] == prices["date"].max(), "ticker"])
    edit_prices(source_copy, lambda rows: rows[~rows["ticker"].isin(alive[:4]) | (rows["date"] < "2021-12-10")])

    days = pd.date_range("2019-01-20", periods=36, freq=pd.DateOffset(months=1))
    own = pd.MultiIndex.from_product([alive, days], names=["ticker", "date"]).to_frame(index=False)
    own["rescaled"], own["thinned"] = np.random.default_rng(0).normal(5, 1, (2, len(own)))
    own.loc[own["date"] > "2021-11", "rescaled"] *= 100
    own.loc[(own["date"] > "2021-12") & own["ticker"].isin(alive[::2]), "thinned"] = np.nan
    own.to_csv(tmp_path / "own.csv", index=False)
    features = {"tables": [{"path": tmp_path / "own.csv", "expiry_days": 25}]}
    return settings_for(source_copy, tmp_path / "data", models=["ridge"], features=features, **LATE)


@pytest.mark.slow
def test_each_fault_fires_in_its_month_and_shows_everywhere(ailing):
    with dg.DagsterInstance.ephemeral() as instance:
        result = materialise(load(ailing), "2021-10", "2021-12", "*report", instance)
        warned = [found for found in check_results(instance, result) if not found.passed]
    assert result.success and {found.severity for found in warned} == {dg.AssetCheckSeverity.WARN}
    drifted = next(found for found in warned if (found.check_name, found.partition) == ("nothing_drifts", "2021-11-01"))
    assert drifted.metadata["value"].value == 1 and "rescaled" in drifted.description

    results = build_quickly(ailing)[0]
    late = ["2021-11", "2021-12"]
    assert fired(results) == dict(filings=late, macro=late, features=late[:1], prices=late[1:], coverage=late[1:])  # noqa: C408
    assert attention(ailing) == [(name, "2021-12") for name in ("prices", "filings", "macro", "coverage")]
    code, said = checked(ailing.data_dir)
    assert code == 1 and all(word in said for word in ("VIXCLS", "thinned", "Update the filings"))
    assert invoke("status", "--data-dir", ailing.data_dir).stdout.count("ALARM") == 4
    assert monitors(results, "ridge")[0].title == "4 alarms in 2021-12."


def test_an_archive_is_not_dead_but_a_source_without_an_end_falls_overdue(small, monkeypatch):
    def overdue_on(today, **changes):
        monkeypatch.setattr(months, "today", lambda: date.fromisoformat(today))
        return dict(attention(small.settings.model_copy(update=changes))).get("overdue")

    assert [overdue_on(day) for day in ("2022-01-20", "2022-02-07", "2022-02-08")] == [None, None, "2022-01"]
    assert overdue_on("2026-05-20", end="2021-12") is None
    assert overdue_on("2026-05-20", end="2030-12") == "2026-04"
    assert overdue_on("2026-05-20", source="demo") is None


@pytest.mark.slow
def test_check_follows_a_run_that_is_due_fails_and_is_mended(small_source, tmp_path, monkeypatch):
    monkeypatch.setattr(months, "today", lambda: date(2022, 1, 3))
    source, data_dir = as_it_was(small_source, tmp_path / "source", "2021-11"), tmp_path / "data"
    settings = published(source, data_dir, start="2021-10").settings
    assert checked(data_dir) == (0, "Nothing needs attention.\n")

    as_it_was(small_source, source, "2021-12")
    assert checked(data_dir) == (1, "2021-12 run: No run has published a book for 2021-12; `gbm run` makes it.\n")
    edit_prices(source, spoil("2021-12"))
    with pytest.raises(DataCheckError):
        run(settings)
    assert attention(settings) == [("possible_prices", "2021-12")]

    as_it_was(small_source, source, "2021-12")
    run(settings)
    assert checked(data_dir)[0] == 0
    monkeypatch.setattr(Build, "run", Mock(side_effect=MemoryError))
    with pytest.raises(MemoryError):
        run(settings.model_copy(update={"start": "2021-09"}))
    assert "The last run failed" in checked(data_dir)[1]


@pytest.mark.slow
def test_a_long_only_book_is_judged_against_its_benchmark_and_a_hold_out_stays_hidden(small_source, tmp_path):
    gate = {"series": "VIXCLS", "above": 0, "exposure": 0.5}
    sections = {"portfolio": {"side": "long_only", "gates": [gate], "max_weight": 0.005}}
    results = published(small_source, tmp_path, start="2021-06", evaluation={"holdout": "2021-11"}, **sections)
    rows = results.table("monitors")
    losses = rows[rows["monitor"] == "loss"].set_index("month")["value"]
    assert losses.index.max() == pd.Timestamp("2021-10")
    assert losses.to_dict() == pytest.approx((-calibration(results)["surprise"]).to_dict())
    assert fired(results)["limits"][-1] == "2021-12"


@pytest.mark.slow
def test_ic_fires_within_a_year_of_the_signal_going_and_not_before(tmp_path):
    market = {"stocks": 150, "months": 66, "signal": 2, "signal_until": "2024-01"}
    cheap = {"models": ["ridge"], "features": {"sets": ["core"]}, "portfolio": {"method": "quantiles"}}
    results, _ = build_quickly(settings_for("demo", tmp_path, demo=market, model={"min_months": 6}, **cheap))
    assert "2024-01" <= fired(results)["ic"][0] <= "2024-12"


@pytest.mark.slow
def test_the_default_demo_is_quiet_but_for_its_crash(demo):
    alarmed = {month for found in fired(demo).values() for month in found}
    assert fired(demo)["loss"] == [f"{demo.monthly().set_index('month')['net_return'].idxmin():%Y-%m}"]
    assert len(alarmed) <= 0.05 * len(demo.scored_months)
