"""Each check can fail, shows as failed in Dagster, and keeps its month from readers."""

import zipfile

import dagster as dg
import numpy as np
import pandas as pd
import pytest

from gbm_pipeline.assets.graph import asset_graph, open_catalog
from gbm_pipeline.assets.scoring import FromFits
from gbm_pipeline.engine.needs import Node
from gbm_pipeline.engine.status import notes
from gbm_pipeline.errors import DataCheckError
from gbm_pipeline.results import Results
from gbm_pipeline_tests.operation.helpers import (
    FIRST,
    LAST,
    edit_prices,
    load,
    materialise,
    quick_flags,
    quick_settings,
)
from gbm_pipeline_tests.support import assert_same_tables, build_quickly, gbm

LEVELS = ["open", "high", "low", "close", "adj_close"]
BAD = "2021-11"


def rows_of(prices, names, since=f"{BAD}-01"):
    """The rows from a day on, of a slice of the names that trade to the end."""
    survivors = sorted(prices.loc[prices["date"] == prices["date"].max(), "ticker"])
    return prices["ticker"].isin(survivors[names]) & (prices["date"] >= since)


def lose_half(prices):
    return prices[~rows_of(prices, slice(None, None, 2))]


def negate_half(prices):
    prices.loc[rows_of(prices, slice(None, None, 2)), "adj_close"] *= -1
    return prices


def freeze(prices):
    rows = rows_of(prices, slice(None), f"{BAD}-15")
    prices.loc[rows, LEVELS] = prices[rows].groupby("ticker")[LEVELS].transform("first")
    return prices


def miss_splits(prices):
    rows = rows_of(prices, slice(6), f"{BAD}-15")
    prices.loc[rows, LEVELS] /= 4
    prices.loc[rows, "volume"] *= 4
    return prices


def assert_blocked(settings, check, asset, month, undisturbed, instance, first=FIRST):
    result = materialise(load(settings), first, LAST, instance=instance)
    assert not result.success
    failures = [found for found in result.get_asset_check_evaluations() if not found.passed]
    failed = min(failures, key=lambda found: (found.partition, found.check_name != check))
    assert failed.partition == f"{month}-01"
    assert (failed.asset_key, failed.check_name) == (dg.AssetKey(asset), check)
    assert failed.severity == dg.AssetCheckSeverity.ERROR and month in failed.description
    catalog = open_catalog(settings)
    assert month not in catalog.fresh(catalog.nodes(asset)[0])
    assert any(f"{month} failed the {check}" in note for note in notes(catalog, None))
    assert (settings.data_dir / "active.json").read_bytes() == (undisturbed.snapshot.root / "active.json").read_bytes()
    assert_same_tables(Results.open(settings.data_dir), undisturbed, tables=["oos_predictions", "portfolio_report"])


def test_every_check_is_described():
    assert all(check.description for table in asset_graph().values() for check in table.checks)


@pytest.mark.parametrize(
    ("check", "damage"),
    [
        ("price_coverage", lose_half),
        ("possible_prices", negate_half),
        ("moving_prices", freeze),
        ("explained_jumps", miss_splits),
    ],
)
def test_bad_prices_block_publication(check, damage, source, data_dir, undisturbed, instance):
    edit_prices(source, damage)
    assert_blocked(quick_settings(source, data_dir), check, "raw_prices", BAD, undisturbed, instance, first="2021-10")


def test_filings_that_stop_block_publication(source, data_dir, undisturbed, instance):
    settings = quick_settings(source, data_dir)
    build_quickly(settings, "edgar_facts")
    with zipfile.ZipFile(source / "companyfacts.zip") as filings:
        names = filings.namelist()
    with zipfile.ZipFile(source / "companyfacts.zip", "w") as filings:
        for name in names:
            filings.writestr(name, ONE_OLD_FILING % int(name[3:13]))
    with pytest.raises(DataCheckError) as raised:
        build_quickly(settings, "fundamentals")
    month = str(raised.value)[:7]
    assert "2020-06" < month <= LAST
    assert_blocked(settings, "fundamentals_coverage", "fundamentals", month, undisturbed, instance, first=month)


ONE_OLD_FILING = """{"cik": %d, "entityName": "Silent", "facts": {"us-gaap": {"Assets": {"units": {"USD": [
    {"end": "2019-12-31", "val": 1e9, "accn": "0000000001-20-000001", "form": "10-K", "filed": "2020-02-20"}]}}}}}"""


def test_shap_values_that_miss_the_score_block_publication(tiny_source, data_dir, undisturbed, instance, monkeypatch):
    settings, honest = quick_settings(tiny_source, data_dir), FromFits.outputs
    next((data_dir / "manifests/shap_values").glob(f"*/{BAD}.json")).unlink()

    def slightly_off(*arguments, **options):
        """The scores are stored, so only the SHAP values pass through here."""
        return (output._replace(values=output.values + 1e-4) for output in honest(*arguments, **options))

    monkeypatch.setattr(FromFits, "outputs", slightly_off)
    assert_blocked(settings, "shap_additivity", "shap_values", BAD, undisturbed, instance, first=BAD)


def test_coverage_cannot_wear_away_a_little_each_month(source, tmp_path):
    def lose_four_a_month(prices):
        return prices[~rows_of(prices, slice(4), "2021-09-01") & ~rows_of(prices, slice(4, 8), "2021-10-01")]

    edit_prices(source, lose_four_a_month)
    prices = pd.read_parquet(source / "prices.parquet").groupby("ticker")["date"].max()
    lost = prices[prices.between("2021-08-31", "2021-09-30")].rename("since")
    lost.to_csv(source / "unfetched.csv")
    settings = quick_settings(source, tmp_path / "data")
    with pytest.raises(DataCheckError, match="2021-10 failed the price_coverage check"):
        build_quickly(settings, "raw_prices")
    assert "2021-10" not in open_catalog(settings).fresh(Node("raw_prices"))
    # Nor can a run step over the failed month.
    assert not materialise(load(settings), LAST, LAST).success
    assert not (tmp_path / "data/active.json").exists()


def test_ordinary_dirt_is_counted_and_passes(source, tmp_path):
    def soil(prices):
        def on(day, names):
            return rows_of(prices, names) & (prices["date"] == f"{BAD}-{day}")

        prices.loc[on("08", slice(3)), LEVELS] = np.nan
        prices.loc[on("09", slice(3, 5)), "adj_close"] = -1.0
        prices.loc[on("10", slice(5, 6)), LEVELS] *= 100
        prices.loc[on("11", slice(6, 12)), "volume"] = 0
        return prices[~rows_of(prices, slice(12, 14), f"{BAD}-12")]

    edit_prices(source, soil)
    result = materialise(load(quick_settings(source, tmp_path / "data")), BAD, BAD, select="raw_prices")
    assert result.success
    assert [found.passed for found in result.get_asset_check_evaluations()] == [True] * 4
    counts = result.asset_materializations_for_node("raw_prices")[0].metadata
    assert [counts[name].value for name in ("blank_rows", "impossible_rows", "false_jumps")] == [3, 2, 1]


@pytest.mark.slow
def test_a_failed_check_stops_gbm_run_until_the_source_is_mended(source, tiny_source, undisturbed, tmp_path):
    flags = quick_flags(source, tmp_path / "data")
    gbm("run", *flags)
    report = (tmp_path / "data/report.html").read_bytes()
    edit_prices(source, lose_half)
    failed = gbm("run", *flags, check=False)
    line, *more = failed.stderr.splitlines()
    assert not more, failed.stderr
    assert failed.returncode == 1 and f"{BAD} failed the price_coverage check" in line
    assert "price_coverage" in gbm("status", *flags).stdout
    assert_same_tables(Results.open(tmp_path / "data"), undisturbed)
    assert (tmp_path / "data/report.html").read_bytes() == report

    (source / "prices.parquet").write_bytes((tiny_source / "prices.parquet").read_bytes())
    gbm("run", *flags)
    assert "price_coverage" not in gbm("status", *flags).stdout
