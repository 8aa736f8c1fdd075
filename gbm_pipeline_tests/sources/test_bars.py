import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gbm_pipeline.common.sessions import sessions
from gbm_pipeline.errors import GbmError
from gbm_pipeline.sources.vendors import bars
from gbm_pipeline.sources.vendors.prices import load_prices, read_prices
from gbm_pipeline_tests.support import SHARED, needs_shared

DAYS = sessions("2021-01", "2021-03")
NAN = np.nan


def prices_of(close, adj_close=None, volume=1000.0, days=DAYS):
    frame = pd.DataFrame({"date": days[: len(close)].astype("datetime64[ms]"), "close": np.array(close, float)})
    return frame.assign(
        ticker=pd.Categorical(["A"] * len(frame)),
        adj_close=np.array(close if adj_close is None else adj_close, float),
        volume=np.array(volume, float),
    )


def splits_on(*rows):
    return pd.DataFrame(
        [("A", pd.Timestamp(DAYS[row]), ratio) for row, ratio in rows], columns=["ticker", "date", "ratio"]
    )


def cleaned(prices, splits=None, days=DAYS):
    found = bars.to_bars(prices, splits, days)
    return pd.DataFrame(found.columns), {kind: len(months) for kind, (months, _) in found.events.items() if len(months)}


def test_a_return_spans_rows_that_are_set_aside():
    days = np.sort(np.append(DAYS, np.datetime64("2021-01-09")))
    rows, dirt = cleaned(prices_of([10, NAN, -1, np.inf, 11, 99, 12.1], days=days))
    np.testing.assert_allclose(rows["total_return"], [NAN, 0.1, 0.1])
    assert dirt == {"blank_rows": 1, "impossible_rows": 2, "closed_day_rows": 1}
    assert rows["close"].isna().all()


TRADED, ADJUSTED = [400, 404, 102, 103, 1040], [1000, 1010, 1020, 1030, 1040]
SPLITS = splits_on((2, 4.0), (4, 0.1))


@pytest.mark.parametrize(
    ("close", "adj_close"),
    [(ADJUSTED, ADJUSTED), (TRADED, ADJUSTED), (TRADED, TRADED)],
    ids=["adjusted close", "as-traded close", "missed by the vendor"],
)
@pytest.mark.parametrize("built_days", [2, 5])
def test_every_vendors_basis_gives_the_same_bars(close, adj_close, built_days):
    rows, dirt = cleaned(prices_of(close, adj_close), SPLITS, DAYS[:built_days])
    np.testing.assert_allclose(rows["close"], TRADED[:built_days])
    np.testing.assert_allclose(rows["total_return"], pd.Series(ADJUSTED).pct_change()[:built_days])
    assert rows["split_ratio"].tolist() == [1, 1, 4, 1, 0.1][:built_days]
    assert "unexplained_jumps" not in dirt


def test_a_split_on_a_blank_day_lands_on_the_next_price():
    rows, _ = cleaned(prices_of([50, NAN, 51]), splits_on((1, 2.0)))
    assert rows[["close", "split_ratio"]].to_numpy().tolist() == [[100, 1], [51, 2]]


@pytest.mark.parametrize("as_traded", [True, False])
def test_a_lone_close_is_adjusted_only_if_it_needs_it(write, as_traded):
    # The stock falls 4% on the day of a 5% stock dividend, which alone would look like an as-traded close.
    adjusted = np.array([100, 101, 102, 97.92, 99])
    traded = adjusted * [2.1, 1.05, 1.05, 1, 1]
    table = prices_of(traded if as_traded else adjusted).drop(columns="adj_close")
    loaded = load_prices(write("prices.csv", table.to_csv()), listed_splits=splits_on((1, 2.0), (3, 1.05)))
    rows, _ = cleaned(loaded.rows, loaded.splits)
    np.testing.assert_allclose(rows["total_return"], pd.Series(adjusted).pct_change())
    np.testing.assert_allclose(rows["close"], traded)


def test_a_split_column_counts_once_with_the_list(write):
    path = write(
        "prices.csv", prices_of(TRADED, ADJUSTED, days=DAYS[::10]).assign(splitFactor=[1, 1, 4, 1, 0.1]).to_csv()
    )
    assert load_prices(path).splits.to_numpy().tolist() == splits_on((20, 4.0), (40, 0.1)).to_numpy().tolist()
    assert load_prices(path, listed_splits=splits_on((19, 4.0))).splits["ratio"].tolist() == [4, 0.1]
    write("prices/A.csv", path.read_text())
    assert load_prices(write("prices/B.csv", "date,close\n2021-01-04,1").parent).splits is None


def test_an_inverted_ratio_is_refused(write):
    with pytest.raises(GbmError, match=r"A on 2021-01-06 has the ratio 0\.25, but its prices show 4"):
        load_prices(write("prices.csv", prices_of(TRADED, ADJUSTED).to_csv()), listed_splits=splits_on((2, 0.25)))


def test_yfinances_default_close_has_its_dividends_taken_out(write):
    close, factor = np.array([100, 99, 50, 49]), np.array([0.98 * 0.9, 0.9, 0.9, 1])
    table = pd.DataFrame({"Date": DAYS[:4], "Close": close * factor, "Dividends": [0, 2, 0, 5], "Stock Splits": 0})
    prices = read_prices(write("A.csv", table.to_csv(index=False)))
    np.testing.assert_allclose(prices["close"], close)
    np.testing.assert_allclose(prices["adj_close"], close * factor)


@pytest.mark.parametrize(
    ("close", "volume", "returns", "dirt"),
    [
        ([40], [50_000], [3], {}),
        ([1], [90_000], [-0.9], {}),
        ([100], [100], [NAN], {"false_jumps": 1, "unexplained_jumps": 1}),
        ([5], [2000], [-0.5], {"unexplained_jumps": 1}),
        ([1000, 10], [1000, 1000], [NAN, 0], {"false_jumps": 1, "unexplained_jumps": 1}),
        ([100], [NAN], [9], {"unexplained_jumps": 1}),
    ],
    ids=["squeeze", "crash", "unlisted reverse split", "unlisted split", "bad tick", "no volume to judge by"],
)
def test_only_volume_condemns_a_jump(close, volume, returns, dirt):
    rows, found = cleaned(prices_of([10] * 25 + close, volume=[1000] * 25 + volume))
    np.testing.assert_allclose(rows["total_return"][25:], returns)
    assert found == dirt


BARS = st.tuples(st.sampled_from([10, 11, 2, 45, 900, NAN, 0]), st.sampled_from([1000, 10, 90_000, 0, NAN]))


@given(st.lists(BARS, min_size=2, max_size=40), st.data())
def test_later_rows_never_change_earlier_ones(days, data):
    close, volume = zip(*days, strict=True)
    prices, cut = prices_of(close, volume=volume), data.draw(st.integers(1, len(days) - 1))
    whole, part = cleaned(prices)[0], cleaned(prices[:cut])[0]
    pd.testing.assert_frame_equal(whole[: len(part)], part, check_exact=True)


@pytest.mark.parametrize("piece_rows", [6, 100])
def test_blocks_hold_whole_tickers(monkeypatch, piece_rows):
    monkeypatch.setattr(bars, "BLOCK_ROWS", 4)
    monkeypatch.setattr(bars, "PIECE_ROWS", piece_rows)
    prices = pd.DataFrame({"ticker": pd.Categorical(list("AAABBBBBBBBBCD")), "close": range(14)})
    blocks = list(bars.ticker_blocks(prices))
    assert ["".join(block["ticker"]) for block in blocks] == ["AAA", "BBBBBBBBB", "CD"]
    assert pd.concat(blocks)["close"].tolist() == list(range(14))


@needs_shared
def test_the_squeezes_of_january_2021_are_kept(tmp_path):
    both = pd.read_parquet(SHARED / "broad" / "prices.parquet", filters=[("ticker", "in", ["AMC", "GME"])])
    both.to_parquet(tmp_path / "prices.parquet")
    rows, dirt = cleaned(read_prices(tmp_path / "prices.parquet"), days=sessions("2020-12", "2021-02"))
    # AMC closed at 4.96 and then 19.90, GME at 147.98 and then 347.51.
    expected = [19.90 / 4.96 - 1, 347.51 / 147.98 - 1]
    np.testing.assert_allclose(rows.loc[rows["date"] == "2021-01-27", "total_return"], expected, rtol=1e-3)
    assert "false_jumps" not in dirt


@needs_shared
def test_two_downloads_of_nvidia_give_the_same_as_traded_close(tmp_path):
    later = load_prices(SHARED / "formats" / "prices" / "yfinance_history_tz_NVDA.csv")
    earlier = pd.read_parquet(SHARED / "sp500" / "prices.parquet", filters=[("ticker", "==", "NVDA")])
    earlier.to_parquet(tmp_path / "prices.parquet")
    days = sessions("2010-02", "2024-02")
    expected, _ = cleaned(read_prices(tmp_path / "prices.parquet"), later.splits[:1], days)
    found, _ = cleaned(later.rows, later.splits, days)
    np.testing.assert_allclose(found["close"], expected["close"], rtol=1e-3)
    # The vendor revised a few days' volume between the two.
    np.testing.assert_allclose(found["dollar_volume"], expected["dollar_volume"], rtol=1e-2)


@pytest.mark.parametrize("days", [1, 8, 30])
@pytest.mark.parametrize("scale", [100, 0.01, 7, 1 / 7])
@pytest.mark.parametrize("quiet", [100, 1000])
def test_a_level_that_comes_back_leaves_no_return_behind(days, scale, quiet):
    truth = 10 * 1.001 ** np.arange(60)
    wrong = (np.arange(60) >= 25) & (np.arange(60) < 25 + days)
    rows, _ = cleaned(prices_of(np.where(wrong, truth * scale, truth), volume=np.where(wrong, quiet, 1000)))
    assert (1 + rows["total_return"]).prod() == pytest.approx(truth[-1] / truth[0])
    if scale in (100, 0.01):
        assert rows["total_return"].abs().max() < 0.003


def test_a_crash_after_an_unlisted_reverse_split_is_kept():
    rows, _ = cleaned(prices_of([10] * 25 + [30] * 10 + [11], volume=[900] * 25 + [300] * 10 + [50_000]))
    assert rows["total_return"].iloc[-1] == pytest.approx(11 / 30 - 1)


@pytest.mark.parametrize("listed", [27, 29, 30, 31, 40])
@pytest.mark.parametrize("adjusted", [False, True])
def test_a_split_is_matched_to_its_jump(write, listed, adjusted):
    truth = 10 * 1.001 ** np.arange(50)
    table = prices_of(truth * np.where(np.arange(50) < 30, 3, 1), truth)
    path = write("prices.csv", (table if adjusted else table.drop(columns="adj_close")).to_csv())
    loaded = load_prices(path, listed_splits=splits_on((listed, 3.0)))
    rows, _ = cleaned(loaded.rows, loaded.splits)
    np.testing.assert_allclose(rows["total_return"][1:], 0.001, atol=1e-9)
    np.testing.assert_allclose(rows["close"], table["close"])


def test_an_unadjusted_close_gives_the_traded_prices_and_the_splits(write):
    loaded = load_prices(write("prices.csv", prices_of(ADJUSTED).assign(closeunadj=TRADED).to_csv()))
    assert cleaned(loaded.rows, loaded.splits)[0][["close", "split_ratio"]].T.to_numpy().tolist() == [
        TRADED,
        [1, 1, 4, 1, 0.1],
    ]


@needs_shared
def test_cleaning_invents_no_return_for_poci(tmp_path):
    rows = pd.read_parquet(SHARED / "broad" / "prices.parquet", filters=[("ticker", "==", "POCI")])
    rows.to_parquet(tmp_path / "prices.parquet")
    found = cleaned(read_prices(tmp_path / "prices.parquet"), days=sessions("2008-11", "2009-12"))[0].set_index("date")
    quoted = rows.set_index(pd.to_datetime(rows["date"]))["adj_close"].resample("MS").last().pct_change()
    earned = (1 + found["total_return"]).resample("MS").prod() - 1
    np.testing.assert_allclose(earned["2008-12":], quoted["2008-12":"2009-12"], atol=1e-5)


def test_an_announced_split_does_not_count_yet(write):
    later = pd.DataFrame({"ticker": ["A"], "date": [pd.Timestamp("2090-01-02")], "ratio": [2.0]})
    assert load_prices(write("prices.csv", prices_of(ADJUSTED).to_csv()), listed_splits=later).splits.empty
