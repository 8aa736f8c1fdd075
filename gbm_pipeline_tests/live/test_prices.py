"""Yahoo's replies, sound and faulty, through the real yfinance."""

import gzip
import json
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from yfinance.data import YfData

from gbm_pipeline.errors import FetchError, OfflineError
from gbm_pipeline.sources.live import is_due
from gbm_pipeline.sources.opening import open_source
from gbm_pipeline_tests.live.helpers import AUGUST, SEPTEMBER, adds_one_month, assert_true_returns, first_quick
from gbm_pipeline_tests.live.services import FAULTS
from gbm_pipeline_tests.support import SHARED, needs_shared


def history_requests(services):
    return sorted(
        request.path.rpartition("/")[2] for request in services.asked("/chart/") if "period1" in request.query
    )


def test_a_split_and_a_dividend_rebase_the_download_and_change_no_finished_month(user, services, names):
    split, reverse, payer = names[:3]
    traded = {name: services.prices[name]["close"].copy() for name in names[:3]}
    services.split(split, "2021-07-15", 4)
    services.split(reverse, "2021-08-03", 0.1)  # After July's end, but before July is fetched.
    services.prices[payer].loc[:"2021-07-09", "adj_close"] *= 0.9
    user.fetch()
    before = user.files("raw_prices")
    services.today = AUGUST
    assert user.fetch() == ""
    assert adds_one_month(before, user.files("raw_prices"))
    traded[split].loc["2021-07-15":] /= 4
    for name in names[:3]:
        assert_true_returns(user, services, name)
        rows, truth = user.table("raw_prices", name), services.prices[name]["2021-01":"2021-07"]
        np.testing.assert_allclose(rows["close"], traded[name]["2021-01":"2021-07"], rtol=1e-6)
        np.testing.assert_allclose(rows["dollar_volume"], truth["close"] * truth["volume"], rtol=1e-4)
        assert rows["split_ratio"].prod() == (4 if name == split else 1)


@pytest.mark.slow
def test_a_small_spin_off_on_an_ex_dividend_day_leaves_earlier_closes_alone(user, services, names):
    services.split(names[0], "2021-07-15", 1.01)
    services.prices[names[0]].loc[:"2021-07-14", "adj_close"] *= 0.98
    user.fetch()
    before = user.files("raw_prices")
    services.today = AUGUST
    user.fetch()
    assert adds_one_month(before, user.files("raw_prices"))


def test_a_real_jump_just_after_a_reverse_split_is_kept(user, services, names):
    services.split(names[0], "2021-06-10", 0.05)
    bars = services.prices[names[0]]
    bars.loc["2021-06-14":, ["close", "adj_close", "high", "low"]] *= 4
    bars.loc["2021-06-14", "volume"] = 4 * bars["volume"].median()
    user.fetch()
    assert_true_returns(user, services, names[0])


@pytest.mark.slow
def test_a_split_missing_from_the_events_makes_no_jump_and_is_recorded(user, services, names):
    services.split(names[0], "2021-07-15", 4)
    user.fetch()
    before = user.files("raw_prices")
    services.today = AUGUST
    services.edits[names[0]] = lambda bars: bars.assign(split=np.nan)
    assert f"without listing a split, so one was recorded on the first new day: {names[0]}" in user.fetch()
    assert adds_one_month(before, user.files("raw_prices"))
    services.recover()
    services.today = SEPTEMBER
    user.fetch()
    assert_true_returns(user, services, names[0])
    assert user.table("raw_prices", names[0])["split_ratio"].prod() == 4


def test_a_split_missing_from_the_prices_makes_no_jump(user, services, names):
    def unadjusted(bars):
        bars.loc[:"2021-07-14", ["open", "high", "low", "close", "adj_close"]] *= 4
        bars.loc[:"2021-07-14", "volume"] /= 4
        return bars

    services.split(names[0], "2021-07-15", 4)
    user.fetch()
    services.today, services.edits[names[0]] = AUGUST, unadjusted
    assert user.fetch() == f"Applied a split that Yahoo lists but left out of its prices: {names[0]}."
    assert_true_returns(user, services, names[0])


@pytest.mark.slow
def test_a_revised_price_is_reported_and_adopted_only_by_a_refresh(user, services, names):
    user.fetch()
    before = user.files("raw_prices")
    services.prices[names[0]].loc["2021-06-30", ["close", "adj_close"]] *= 1.05
    services.today = AUGUST
    assert f"--refresh` would revise it: {names[0]} (2021-06-30)" in user.fetch()
    assert adds_one_month(before, user.files("raw_prices"))
    assert user.fetch(refresh=True) == f"Revised prices: {names[0]} (days: 1, from 2021-06-30)."
    assert_true_returns(user, services, names[0])


@pytest.mark.parametrize("fault", first_quick(FAULTS))
def test_a_failed_ticker_is_named_is_no_delisting_and_is_filled_in_later(user, services, names, fault):
    user.live |= {"connections": 1, "timeout": 1 if fault == "hang" else 30, "attempts": 1}
    user.sections["universe"] = {"delisting_return": -0.5}
    user.fetch(tickers=names[:2])
    services.today = AUGUST
    services.fail(f"chart/{names[1]}", fault)
    assert user.fetch().endswith(f"not as delistings: {names[1]}.")
    july = user.table("monthly_returns", names[1]).iloc[-1]
    assert (july["month"], july["stopped"], np.isnan(july["total_return"])) == (pd.Timestamp("2021-07"), False, True)
    assert not is_due(user.settings)

    services.recover()
    services.requests.clear()
    assert user.fetch() == f"Prices arrived late, so months that were finished will change: {names[1]} (from 2021-07)."
    assert history_requests(services) == [names[1]]
    assert user.folder.unfetched is None


@pytest.mark.parametrize("fault", first_quick(["429", "500", "html", "truncated"]))
def test_a_passing_fault_is_retried(user, services, names, fault):
    services.fail(f"chart/{names[0]}", fault, times=1)
    assert user.fetch(tickers=names[:1]) == ""


def blank_last_bar(bars):
    bars.loc["2021-07-30", ["open", "high", "low", "close", "adj_close"]] = np.nan
    return bars[:"2021-07-30"]


def spoilt(value):
    return lambda bars: bars.assign(adj_close=bars["adj_close"].mask(bars.index >= "2021-07-12", value))


@pytest.mark.parametrize(
    "edit",
    first_quick(
        [
            blank_last_bar,
            lambda bars: bars[:"2021-07-09"],
            lambda bars: bars[:0],
            lambda bars: bars[-1:],
            lambda bars: bars.drop(columns="adj_close"),
            lambda bars: bars.assign(adj_close=bars["adj_close"].to_numpy()[::-1]),
            spoilt(-3.0),
            spoilt(np.inf),
        ]
    ),
    ids=["blank last bar", "cut short", "no bars", "one bar", "unadjusted", "another company", "negative", "infinite"],
)
def test_an_incomplete_history_is_a_failure_and_heals(user, services, names, edit):
    user.fetch(tickers=names[:2])
    services.today, services.edits[names[0]] = AUGUST, edit
    assert user.fetch().endswith(f"not as delistings: {names[0]}.")
    july = user.table("monthly_returns", names[0]).iloc[-1]
    assert not july["stopped"] and np.isnan(july["total_return"])
    services.recover()
    user.fetch()
    assert_true_returns(user, services, names[0])


def test_impossible_prices_inside_a_history_are_set_aside_and_counted(user, services, names):
    def edit(bars):
        bars.loc["2021-03-10":"2021-03-11", "adj_close"] = [-1.0, np.inf]
        return bars

    services.edits[names[0]] = edit
    user.fetch()
    assert user.build("raw_prices").snapshot.metadata["raw_prices"]["2021-03"]["impossible_rows"] == 2
    truth = services.prices[names[0]]["adj_close"]
    march = user.table("monthly_returns", names[0]).iloc[2]
    assert march["total_return"] == pytest.approx(truth["2021-03-31"] / truth["2021-02-26"] - 1, abs=1e-6)


@pytest.mark.slow
def test_a_real_stop_is_a_delisting_and_stays_one_when_the_name_vanishes(user, services, names):
    user.fetch()
    services.prices[names[0]] = services.prices[names[0]][:"2021-07-14"]
    services.today = AUGUST
    assert user.fetch() == f"Stopped trading, by Yahoo's account: {names[0]} (2021-07-14)."
    july = user.table("monthly_returns", names[0]).iloc[-1]
    assert np.isfinite(july["total_return"]) and not july["priced_at_close"]
    before, rows = user.files("monthly_returns"), user.table("raw_prices", names[0])
    del services.prices[names[0]]
    services.today = SEPTEMBER
    user.fetch()
    assert adds_one_month(before, user.files("monthly_returns"))
    user.fetch(refresh=True)
    pd.testing.assert_frame_equal(user.table("raw_prices", names[0]), rows)


def test_below_the_floor_nothing_is_stored_and_the_next_fetch_resumes(user, services, names):
    user.fetch(tickers=names[:6])
    services.today = AUGUST
    for name in names[:3]:
        services.fail(f"chart/{name}", "500")
    with pytest.raises(FetchError, match=rf"only 3 of 6 .* \(HTTP 500\).*: {', '.join(names[:3])}\."):
        user.fetch()
    assert open_source(user.settings).last_month == "2021-06"
    services.recover()
    services.requests.clear()
    assert user.fetch() == ""
    assert history_requests(services) == names[:3]
    assert open_source(user.settings).last_month == "2021-07"


def test_a_lasting_throttle_ends_the_requests(user, services, names):
    services.fail("chart/", "429")
    with pytest.raises(FetchError, match="HTTP 429"):
        user.fetch(tickers=names[:10], connections=1)
    assert len(services.asked("/chart/")) == user.live["attempts"]


def test_a_silent_service_is_given_up_on_early(user, services, names):
    services.fail("/", "dropped")
    with pytest.raises(OfflineError, match="could not be reached"):
        user.fetch(tickers=names[:10], connections=1)
    assert {request.path for request in services.asked("/chart/")} == {f"/v8/finance/chart/{names[0]}"}


@pytest.mark.slow
def test_spellings_of_a_share_class_are_one_name_and_words_stay_tickers(user, services, names):
    services.prices |= {new: services.prices[old] for new, old in zip(["BRK-B", "NA", "TRUE"], names, strict=False)}
    user.fetch(tickers=["brk.b", "BRK-B", "NA", "TRUE"])
    services.today = AUGUST
    assert user.fetch() == ""
    assert history_requests(services) == sorted(["BRK-B", "NA", "TRUE"] * 2)
    assert set(user.table("listings")["ticker"]) == {"BRK-B", "NA", "TRUE"}


@needs_shared
def test_a_recorded_reply_is_read_and_kept_byte_for_byte(user, services):
    recorded = (SHARED / "formats/yahoo/history_chart_AAPL.json").read_bytes()
    services.files["/v8/finance/chart/AAPL"], services.today = recorded, "2025-10-29"
    user.fetch(tickers=["AAPL"], history_start="2025-04")
    (kept,) = user.data_dir.glob("live/raw/*/yahoo/AAPL.json.gz")
    assert gzip.decompress(kept.read_bytes()) == recorded
    adjusted = pd.Series(json.loads(recorded)["chart"]["result"][0]["indicators"]["adjclose"][0]["adjclose"])
    rows = user.table("raw_prices")
    assert rows["date"].iloc[-1] == pd.Timestamp("2025-09-30")
    np.testing.assert_allclose(rows["total_return"], adjusted.pct_change()[: len(rows)], rtol=1e-12)


def test_a_missing_last_day_of_the_month_is_named_and_asked_for_again(user, services, names):
    user.fetch()
    services.today, services.edits[names[0]] = AUGUST, lambda bars: bars.drop(pd.Timestamp("2021-07-30"))
    assert user.fetch().endswith(f"not as delistings: {names[0]}.")
    services.recover()
    user.fetch()
    assert user.table("monthly_returns", names[0])["priced_at_close"].all()


@pytest.mark.parametrize("first_fetch", [False, True])
def test_a_split_applied_to_only_the_last_few_days_makes_no_jump(user, services, names, first_fetch):
    def partly(bars):
        bars.loc[:"2021-07-09", ["open", "high", "low", "close", "adj_close"]] *= 4
        bars.loc[:"2021-07-09", "volume"] /= 4
        return bars

    traded = services.prices[names[0]]["close"].copy()
    traded.loc["2021-07-15":] /= 4
    services.split(names[0], "2021-07-15", 4)
    if not first_fetch:
        user.fetch()
    services.today, services.edits[names[0]] = AUGUST, partly
    user.fetch()
    assert_true_returns(user, services, names[0])
    rows = user.table("raw_prices", names[0])
    assert rows["split_ratio"].prod() == 4
    np.testing.assert_allclose(rows["close"], traded["2021-01":"2021-07"], rtol=1e-6)


def test_a_split_neither_listed_nor_applied_is_named_by_a_first_fetch(user, services, names):
    services.prices[names[0]].loc[:"2021-04-14", ["open", "high", "low", "close", "adj_close"]] *= 3
    assert re.search(rf"no split explains.*{names[0]} \(-6\d% on 2021-04-15\)", user.fetch())


def test_former_members_without_bars_do_not_stop_the_fetch(user, services, names, tmp_path):
    rows = [f"{name},2020-01-01," for name in names[:10]] + [f"GONE{n},2020-01-01,2021-03-01" for n in range(3)]
    (tmp_path / "members.csv").write_text("\n".join(["ticker,start_date,end_date", *rows]))
    services.fail("chart/GONE", "no bars")
    assert "GONE0, GONE1, GONE2" in user.fetch(tickers=[], membership=str(tmp_path / "members.csv"))


@pytest.fixture
def without_a_crumb(monkeypatch):
    """yfinance keeps its cookie and crumb for the life of the process."""
    monkeypatch.setattr(type(YfData), "_instances", {})


def test_one_429_on_the_crumb_spoils_no_later_request(user, services, without_a_crumb):
    services.fail("getcrumb", "429", times=1)
    assert user.fetch(connections=1) == ""


def test_a_hanging_cookie_host_is_waited_for_once(user, services, names, without_a_crumb):
    services.fault_for = lambda target: "hang" if target == "/" else None
    assert user.fetch(tickers=names[:4], timeout=0.5) == ""
    assert sum(request.path == "/" for request in services.requests) == 1


@pytest.mark.slow
def test_yfinances_caches_exist_before_any_thread_needs_them():
    code = (
        "from yfinance import cache; from gbm_pipeline.sources.live.yahoo import _set_up_yfinance as set_up; set_up();"
        "assert cache.get_tz_cache().initialised == cache.get_cookie_cache().initialised == 1"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
