"""Brings every ticker's prices up to the newest finished month."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from gbm_pipeline.common import closes, months
from gbm_pipeline.common.months import Month
from gbm_pipeline.common.sessions import month_ends
from gbm_pipeline.sources.live import history
from gbm_pipeline.sources.live.findings import KEPT, REBUILT
from gbm_pipeline.sources.live.job import Job
from gbm_pipeline.sources.live.service import Failure, NotFound
from gbm_pipeline.sources.live.universe import SYMBOL
from gbm_pipeline.sources.live.yahoo import Yahoo
from gbm_pipeline.sources.vendors.quotes import QUOTE_DAYS, doubt_about_quote
from gbm_pipeline.store.files import write_atomically

OVERLAP = pd.Timedelta(days=100)
"""Stored days that are downloaded again, to join on and to notice revisions."""
Histories = dict[str, pd.DataFrame]


def update_prices(job: Job, tickers: Sequence[str]) -> tuple[Month, Histories]:
    """Writes prices.parquet and unfetched.csv. Returns the last month that they finish, and the histories."""
    stored = _stored_histories(job, tickers)
    finished = f"{job.close_of(job.newest):%Y-%m-%d}"
    covered = job.covered["prices"] = {name: day for name, day in job.covered["prices"].items() if name in tickers}
    due = [ticker for ticker in tickers if job.refresh or covered.get(ticker, "") < finished]
    replies, offline = _download(job, due, stored)
    if (through := _newest_month(job, replies)) and _is_still_arriving(job, through, replies):
        through, job.awaits_prices = months.shift(through, -1), True
    close = job.close_of(through or job.newest)

    histories, failed = dict(stored), {}
    for ticker, reply in replies.items():
        try:
            if isinstance(reply, Failure):
                raise reply
            histories[ticker] = _merge(job, ticker, stored.get(ticker), reply, close)
            _keep_quote(job, ticker, reply)
            _confirm_whole(job, ticker, reply, close)
        except Failure as failure:
            failed[ticker] = failure
            whole_to = covered.setdefault(ticker, "")
            had_stopped = ticker in stored and f"{histories[ticker].index[-1]:%Y-%m-%d}" < whole_to
            if not had_stopped:
                job.gaps.add(f"Prices are missing ({failure}), and count as unknown, not as delistings", ticker)
    histories = {ticker: bars for ticker, bars in sorted(histories.items()) if len(bars)}
    if offline or through is None or not histories:
        raise job.stop("Yahoo could not be reached" if offline else "Yahoo sent no finished month of prices", offline)
    expected = [ticker for ticker in tickers if _is_expected(job, ticker, stored.get(ticker), failed.get(ticker))]
    job.require_coverage(len(failed.keys() & expected), len(expected), "tickers' prices", "min_price_coverage")
    _write(job, histories, [ticker for ticker in tickers if covered[ticker] < f"{close:%Y-%m-%d}"])
    return through, histories


def _stored_histories(job: Job, tickers: Sequence[str]) -> Histories:
    if (path := job.stored("prices.parquet")) is None:
        return {}
    rows = pd.read_parquet(path, filters=[("ticker", "in", list(tickers)), ("date", ">=", job.first)])
    return {str(ticker): bars.drop(columns="ticker").set_index("date") for ticker, bars in rows.groupby("ticker")}


def _download(job: Job, due: Sequence[str], stored: Histories) -> tuple[dict[str, pd.DataFrame | Failure], bool]:
    """Each ticker's reply, and whether Yahoo was asked and never answered."""

    def parsed_file(ticker: str) -> Path:
        return job.scratch / "yahoo" / f"{ticker}.parquet"

    def download(ticker: str) -> pd.DataFrame:
        whole = job.refresh or ticker not in stored
        bars, content = yahoo.history(
            ticker, job.first if whole else max(job.first, stored[ticker].index[-1] - OVERLAP)
        )
        job.keep_reply(f"yahoo/{ticker}.json", content)
        if history.priced(bars).empty:
            raise Failure("a reply without one possible price")
        write_atomically(parsed_file(ticker), bars.to_parquet())
        return bars

    symbols = [ticker for ticker in due if SYMBOL.fullmatch(ticker)]
    resumed = {ticker: pd.read_parquet(parsed_file(ticker)) for ticker in symbols if parsed_file(ticker).exists()}
    with job.service("Yahoo", job.live.yahoo_rate) as service:
        yahoo = Yahoo(service, job.access.yahoo_base_url)
        replies = service.each(download, [ticker for ticker in symbols if ticker not in resumed])
        # A reply from an earlier try that ends too soon may only be old, and must not pass for a delisting.
        close = job.close_of(_newest_month(job, replies | resumed) or job.newest)
        replies |= service.each(download, [name for name, bars in resumed.items() if _last_priced(bars) < close])
    offline = bool(replies) and not service.answered
    return {**dict.fromkeys(due, NotFound("not a Yahoo symbol")), **resumed, **replies}, offline


def _last_priced(bars: pd.DataFrame) -> pd.Timestamp:
    return history.priced(bars).index[-1]


def _newest_month(job: Job, replies: Mapping[str, pd.DataFrame | Failure]) -> Month | None:
    """The newest finished month whose close is stored or among the replies."""
    found = [job.state.through] if job.state else []
    if days := [_last_priced(bars) for bars in replies.values() if not isinstance(bars, Failure)]:
        month = min(months.of(max(days)), job.newest)
        found.append(month if max(days) >= job.close_of(month) else months.shift(month, -1))
    return max(found, default=None)


def _is_still_arriving(job: Job, month: Month, replies: Mapping[str, pd.DataFrame | Failure]) -> bool:
    """A download that failed counts as a day late, since the next try may well bring it."""
    if job.state and month <= job.state.through:
        return False
    late, known = (
        job.close_of(month) - pd.Timedelta(days=1),
        [r for r in replies.values() if not isinstance(r, NotFound)],
    )
    days = (f"{late if isinstance(reply, Failure) else _last_priced(reply):%Y-%m-%d}" for reply in known)
    return closes.awaits_prices(month, job.settings.data.exchange, days)


def _merge(
    job: Job, ticker: str, stored: pd.DataFrame | None, reply: pd.DataFrame, close: pd.Timestamp
) -> pd.DataFrame:
    steps = [history.as_traded(reply)]
    later = steps[0].bars
    if stored is not None:
        revised = history.revised_days(stored, later)
        span, stored_span = history.priced(later).index, history.priced(stored).index
        if job.refresh and span[0] <= stored_span[0] + OVERLAP and span[-1] >= stored_span[-1]:
            _report_refresh(job, ticker, stored, later[: stored.index[-1]], revised)
        else:
            steps.append(history.extend(stored, later))
            if job.refresh:
                job.changes.add("Yahoo now has less history than is stored, so the stored one was kept", ticker)
            elif len(revised):
                job.changes.add(f"Yahoo has changed past prices; {KEPT}", f"{ticker} ({revised[0]:%Y-%m-%d})")
    for repair in (repair for step in steps for repair in step.repairs):
        job.changes.add(repair, ticker)
    merged = history.up_to(steps[-1].bars, close)
    _report_oddities(job, ticker, merged, None if stored is None or job.refresh else stored.index[-1])
    if job.stored_close and ticker in job.covered["prices"]:
        added = merged.index if stored is None else merged.index[merged.index > stored.index[-1]]
        if len(added) and added[0] <= job.stored_close:
            job.changes.add(f"Prices arrived late, {REBUILT}", f"{ticker} (from {months.of(added[0])})")
    return merged


def _report_oddities(job: Job, ticker: str, bars: pd.DataFrame, known_to: pd.Timestamp | None) -> None:
    if bars.empty:
        return
    for day, move in history.unexplained_jumps(bars).items():
        if known_to is None or day > known_to:
            statement = (
                "Split-sized jumps that no split explains; if one is wrong, `gbm fetch --refresh` once it is mended"
            )
            job.changes.add(statement, f"{ticker} ({move:+.0%} on {day:%Y-%m-%d})")
    ends = pd.DatetimeIndex(month_ends(months.of(bars.index[0]), months.of(bars.index[-1]), job.settings.data.exchange))
    ends = ends[(ends > (known_to or bars.index[0])) & (ends < bars.index[-1])]
    for day in ends.difference(history.priced(bars).index):
        statement = "No price on a month's last day, so not scored in that month; `gbm fetch --refresh` asks again"
        job.changes.add(statement, f"{ticker} ({day:%Y-%m-%d})")


def _keep_quote(job: Job, ticker: str, reply: pd.DataFrame) -> None:
    rows = history.priced(history.as_traded(reply).bars).tail(QUOTE_DAYS)
    job.quotes[ticker] = f"{rows.index[-1]:%Y-%m-%d}", float(rows["close"].iloc[-1])
    job.recent_splits.pop(ticker, None)
    if splits := {f"{day:%Y-%m-%d}": float(ratio) for day, ratio in rows["split"].items() if ratio != 1}:
        job.recent_splits[ticker] = splits
    job.doubts.pop(ticker, None)
    if doubt := doubt_about_quote(rows.index.to_numpy(), *rows[["close", "adj_close", "volume", "split"]].to_numpy().T):
        job.doubts[ticker] = doubt


def _report_refresh(job: Job, ticker: str, stored: pd.DataFrame, later: pd.DataFrame, revised: pd.Index) -> None:
    old, new = history.priced(stored), history.priced(later)
    levels = [frame.assign(dollars=frame["close"] * frame["volume"])[["close", "dollars"]] for frame in (old, new)]
    moved = ((levels[0] / levels[1] - 1).abs() > history.ROUNDING).any(axis=1)
    days = revised.union(moved.index[moved]).union(old.index.symmetric_difference(new.index))
    if len(days):
        job.changes.add("Revised prices", f"{ticker} (days: {len(days):,}, from {days[0]:%Y-%m-%d})")


def _confirm_whole(job: Job, ticker: str, reply: pd.DataFrame, close: pd.Timestamp) -> None:
    """Prices that end early mean a stop only if Yahoo says that the last of them was the last trade."""
    last, covered = _last_priced(reply), job.covered["prices"]
    earlier = history.priced(reply[:close]).index
    if last > close and len(earlier) and earlier[-1] < close:
        covered[ticker] = max(covered.get(ticker, ""), f"{earlier[-1]:%Y-%m-%d}")
        raise Failure("the month's last bar is blank or absent")
    if last < close:
        just_short = close - last <= closes.JUST_SHORT
        if just_short or reply.index[-1] > last or reply.attrs["last_trade"] > f"{last:%Y-%m-%d}":
            covered[ticker] = max(covered.get(ticker, ""), f"{last:%Y-%m-%d}")
            raise Failure("the last bars are blank or absent")
        if f"{last:%Y-%m-%d}" >= covered.get(ticker, ""):
            job.changes.add("Stopped trading, by Yahoo's account", f"{ticker} ({last:%Y-%m-%d})")
    covered[ticker] = f"{close:%Y-%m-%d}"


def _is_expected(job: Job, ticker: str, stored: pd.DataFrame | None, failure: Failure | None) -> bool:
    """Whether a name counts towards the coverage floor. Those that were gone already do not."""
    if stored is not None:
        return stored.index[-1] == job.stored_close
    tried_before = job.state is not None and ticker in job.state.covered["prices"]
    return not (isinstance(failure, NotFound) and (tried_before or job.live.membership))


def _write(job: Job, histories: Histories, unfetched: Sequence[str]) -> None:
    rows = pd.concat(histories, names=["ticker", "date"]).reset_index()
    rows.attrs = {}  # A reply's own would be written too, and make the same prices look changed.
    write_atomically(job.output / "prices.parquet", rows.to_parquet(index=False, compression="zstd"))
    if unfetched:
        since = [job.covered["prices"][ticker] or f"{job.first:%Y-%m-%d}" for ticker in unfetched]
        job.write_csv("unfetched.csv", pd.DataFrame({"ticker": unfetched, "since": since}))
