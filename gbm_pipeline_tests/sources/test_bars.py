import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from gbm_pipeline.common.sessions import sessions
from gbm_pipeline.errors import GbmError
from gbm_pipeline.sources.vendors import bars
from gbm_pipeline.sources.vendors.prices import load_prices, read_prices
from gbm_pipeline.sources.vendors.quotes import doubt_about_quote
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


WRONG_LEVELS = st.tuples(
    st.sampled_from([1000, 100, 25, 10, 5, 1 / 5, 1 / 10, 1 / 100]),
    st.integers(1, 10),
    *[st.sampled_from([0.01, 0.2, 1, 6, 20, 100, NAN])] * 2,
)


@given(st.lists(WRONG_LEVELS, min_size=1, max_size=3), st.sampled_from([0.2, 1, 20]))
@example([(100, 8, 6, 1)], 1)
@example([(100, 8, 1, 1), (10, 2, 1, 1)], 1)
@example([(5, 8, 0.2, 0.2)], 20)
def test_a_path_that_ends_where_it_began_earns_the_vendors_return(levels, last_volume):
    scale, volume = [1] * 25, [1] * 25
    for level, days, first_volume, later_volume in levels:
        scale += [level] * days
        volume += [first_volume] + [later_volume] * (days - 1)
    close = np.array([*scale, 1]) * 10 * 1.002 ** np.arange(len(scale) + 1)
    rows, _ = cleaned(prices_of(close, volume=1000 * np.array([*volume, last_volume])))
    assert (1 + rows["total_return"]).prod() == pytest.approx(close[-1] / close[0])


@pytest.mark.parametrize(("levels", "surge"), [([100] * 8, 6), ([100] * 8 + [10] * 2, 1)])
def test_no_single_day_shows_a_wrong_unit(levels, surge):
    rows, _ = cleaned(prices_of([1] * 25 + levels + [1], volume=[1] * 25 + [surge] + [1] * len(levels)))
    assert rows["total_return"].abs().max() < 1e-9


@pytest.mark.parametrize(
    ("ratio", "days", "crash", "surge"), [(3, 10, 11 / 30, 150), (10, 30, 0.2, 6), (10, 3, 0.15, 5), (70, 1, 0.33, 1)]
)
def test_a_crash_after_an_unlisted_reverse_split_is_kept(ratio, days, crash, surge):
    close, volume = [1] * 25 + [ratio] * days + [ratio * crash], [ratio] * 25 + [1] * days + [surge]
    assert (1 + cleaned(prices_of(close, volume=volume))[0]["total_return"]).prod() == pytest.approx(crash)


def test_a_reverse_split_long_after_a_crash_does_not_undo_it():
    days, close, volume = sessions("2021-01", "2021-12"), [5] * 25 + [1] * 100 + [5], [5] * 25 + [200] + [5] * 99 + [1]
    rows, _ = cleaned(prices_of(close, volume=volume, days=days), days=days)
    assert (1 + rows["total_return"]).prod() == pytest.approx(0.2)


@pytest.mark.parametrize("move", [1.06 / 1.5, 1.06 / 2, 0.9 / 2, 1 / 3, 1 / 50, 2 * 0.94, 10])
def test_a_move_near_a_splits_ratio_is_named_on_any_volume_but_fails_no_check(move):
    found = bars.to_bars(prices_of([10] * 25 + [10 * move], volume=[1] * 25 + [500]), None, DAYS)
    assert found.jumps["move"].tolist() == [pytest.approx(move - 1)]
    assert not len(found.events["unexplained_jumps"][0])


@needs_shared
@pytest.mark.parametrize(
    ("market", "ticker", "day"),
    [
        ("index500", "BRKB", "2010-01-21"),
        ("index500", "CSGP", "2021-06-28"),
        ("index500", "FLS", "2013-06-24"),
        ("india", "ADVANTA", "2013-07-05"),
    ],
)
def test_real_splits_on_heavy_volume_are_named_without_their_list(market, ticker, day):
    rows = pd.read_parquet(SHARED / market / "prices.parquet", filters=[("ticker", "==", ticker)])
    days = pd.to_datetime(rows["date"]).to_numpy("datetime64[D]")
    found = bars.to_bars(prices_of(rows["close"], volume=rows["volume"], days=days), None, days)
    assert pd.Timestamp(day) in set(found.jumps["date"])


@pytest.mark.parametrize(
    ("scale", "days", "surge", "is_doubted"),
    [
        *((scale, days, 4, True) for scale in (10, 100, 0.01) for days in (2, 20)),
        *((scale, days, surge, True) for scale in (0.55, 1.8) for days, surge in ((1, 1), (1, 9), (20, 1))),
        (0.55, 2, 9, False),
        (2.5, 6, 9, False),
        (0.8, 1, 1, False),
    ],
)
def test_a_close_sizes_an_order_once_trading_and_time_have_borne_it_out(scale, days, surge, is_doubted):
    is_after = np.arange(60) >= 60 - days
    close, volume = np.where(is_after, 50.0 * scale, 50), np.where(is_after, surge, 1.0)
    assert bool(doubt_about_quote(DAYS[:60], close, close, volume, np.ones(60))) == is_doubted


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
