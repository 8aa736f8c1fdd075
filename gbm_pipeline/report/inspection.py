"""What `gbm inspect` shows."""

from pathlib import Path

from gbm_pipeline.common.money import money
from gbm_pipeline.common.sessions import SESSIONS_A_YEAR
from gbm_pipeline.errors import some
from gbm_pipeline.factors.registry import factors_in, set_names
from gbm_pipeline.portfolio.verdict import FEWEST_MONTHS, NEEDED
from gbm_pipeline.report.blocks import Block, Notice, Table, table_of
from gbm_pipeline.results.inspection import Inspection
from gbm_pipeline.results.limits import SYNTHETIC, counts, survivorship, unexplained_jumps
from gbm_pipeline.sources.parts import PARTS, find_part, vendors_files
from gbm_pipeline.sources.tables.packed import is_incidental
from gbm_pipeline.sources.vendors.price_summary import price_layout

SHOWN = 8
THIN = 0.9
WITH_PRICES = ("volume", "high and low", "traded closes", "permanent ids", "market caps", "delisting returns")
SHIPPED = {
    "crsp_names": "each security's tickers over time",
    "sharadar_tickers": "permanent ids, names and sectors",
    "sharadar_actions": "splits and renames",
    "sharadar_sp500": "membership",
}
DIRT = {
    "blank_rows": "Rows without a price",
    "impossible_rows": "Prices that are zero, negative or infinite",
    "closed_day_rows": "Prices on days when the exchange was shut",
    "false_jumps": "Jumps that the day's volume contradicts",
}
LEFT_OUT = {
    "not_members": "not members",
    "no_closing_price": "without a closing price",
    "short_history": "with under a year of prices",
    "illiquid": "trading too little",
    "below_price_floor": "too cheap",
}


def inspection(found: Inspection) -> list[Block]:
    notes = found.results.snapshot.source.notes
    return [
        _files(found),
        *([Notice("Assumed or left out", notes, "caution")] if notes else []),
        _market(found),
        _attrition(found),
        _gaps(found),
        _jumps(found),
        _factors(found),
        _verdict(found),
    ]


def _total(found: Inspection, name: str) -> int:
    snapshot = found.results.snapshot
    return int(sum(counts(snapshot, "raw_prices", name, list(snapshot.metadata["raw_prices"]))))


def _files(found: Inspection) -> Table:
    root = found.source.path
    read = {part: [path] for part in PARTS if (path := find_part(root, part))} | vendors_files(root)
    rows = [
        [some(list(map(_file_name, paths)), 2), part.replace("_", " "), _contents(found, part)]
        for part, paths in sorted(read.items(), key=lambda item: item[0] != "prices")
    ]
    unread = set(root.iterdir()).difference(*read.values())
    others = [path.name for path in unread if path.suffix not in (".toml", ".md") and not is_incidental(path)]
    reading = price_layout(read["prices"]) + (f" Not read: {some(others, SHOWN)}." if others else "")
    return Table(f"Files of {found.results.settings.source}", reading, ["File", "Read as", "Holds"], rows, (0, 1, 2))


def _file_name(path: Path) -> str:
    return f"{path.name}/ ({sum(file.is_file() for file in path.rglob('*')):,} files)" if path.is_dir() else path.name


def _contents(found: Inspection, part: str) -> str:
    folder, profile = found.source.folder, found.source.profile
    if part == "prices":
        has = [name for name in WITH_PRICES if name in profile.provides]
        return ", ".join([f"{_total(found, 'price_rows'):,} daily closes", *has])
    if part == "companyfacts":
        snapshot = found.results.snapshot
        filings = sum(counts(snapshot, "edgar_facts", "filings", list(snapshot.metadata["edgar_facts"])))
        return f"{filings:,.0f} SEC filings" if profile.has_sec_filings else "not used"
    if part == "macro":
        return some(profile.macro_series, SHOWN)
    if part == "fundamentals":
        if (figures := folder.figures) is None:
            return "not used"
        rows = figures.rows
        return f"{figures.layout} layout: {rows['ticker'].nunique():,} names, known from {rows['filed'].min():%Y-%m-%d}"
    if part not in PARTS:
        return SHIPPED.get(part, "")
    if (table := getattr(folder, part)) is None:
        return "nothing that is used"
    return f"{len(table):,} rows for {table['ticker'].nunique():,} names"


def _market(found: Inspection) -> Notice:
    settings, days = found.results.settings, found.open_days
    exchange, currency, floors = settings.data.exchange, settings.data.money, settings.universe
    shut = _total(found, "closed_day_rows") / (_total(found, "price_rows") + _total(found, "closed_day_rows"))
    origin = f"data.currency = {settings.data.currency}" if settings.data.currency else "the exchange's currency"
    month, last = max(found.results.snapshot.metadata["factor_panel"].items())
    reasons = LEFT_OUT | ({} if "membership" in found.source.profile.provides else {"not_members": "no longer traded"})
    left_out = ", ".join(f"{last[reason]:,} {words}" for reason, words in reasons.items() if last[reason])
    lines = [
        f"{len(found.lives):,} names over {len(days):,} trading days, from {days[0]} to {days[-1]}. "
        "Only finished months count.",
        f"Calendar {exchange}: {1 - len(found.empty_days) / len(days):.1%} of its trading days have prices, "
        f"and {shut:.1%} of the prices fall on other days.",
        f"Amounts are in {currency} ({origin}). An eligible name trades over "
        f"{money(floors.min_dollar_volume, currency, short=True)} a day and costs at least "
        f"{money(floors.min_price, currency, 2)}.",
        f"In {month}, {(found.panel['month'] == month).sum():,} are eligible"
        + (f"; left out are {left_out}." if left_out else "."),
    ]
    return Notice("Names and days", lines)


def _attrition(found: Inspection) -> Table:
    return table_of(
        "Attrition",
        "Real markets lose from 1% to 4% of their names a year. A list that loses none holds only survivors.",
        found.attrition(),
        year="Year",
        names=("With prices", ",.0f"),
        new=("New", ",.0f"),
        ended=("Ended", ",.0f"),
        share=("Share ended", ".1%"),
        eligible=("Eligible a month", ",.0f"),
    )


def _gaps(found: Inspection) -> Notice:
    lines = []
    if len(empty := found.empty_days):
        lines.append(f"Trading days on which no name has a price: {some(list(map(str, empty)))}.")
    if len(missing := found.lives["missing"][found.lives["missing"] > 0]):
        most = ", ".join(f"{ticker} ({days:,})" for ticker, days in missing.nlargest(5).items())
        lines.append(f"Names with days missing between their first and last price: {len(missing):,}. The most: {most}.")
        if missing.max() > SESSIONS_A_YEAR:
            lines.append("A gap of years may be one ticker for two companies, which a permanent id tells apart.")
    lines += [f"{words}, set aside: {count:,}." for name, words in DIRT.items() if (count := _total(found, name))]
    return Notice("Gaps", lines or ["None."])


def _jumps(found: Inspection) -> Block:
    jumps = unexplained_jumps(found.results.snapshot, found.source.last_month, found.panel)
    if not jumps:
        return Notice("Suspected splits", ["None."])
    rows = [[ticker, day, f"{move:+.0%}", "yes" if counts else "no"] for ticker, day, move, counts in jumps[:SHOWN]]
    reading = (
        f"Split-sized moves that no listed split explains: {len(jumps):,}, of which "
        f"{sum(jump.was_scored for jump in jumps):,} in eligible names. They count as returns, as many are real; "
        f"add any split to splits.csv.{' The newest:' * (len(jumps) > SHOWN)}"
    )
    return Table("Suspected splits", reading, ["Ticker", "Day", "Move", "Eligible"], rows, (0, 1, 3))


def _factors(found: Inspection) -> Table:
    profile, rows = found.source.profile, []
    # Company forecasts need more than a table's figures.
    provides = {name: set(profile.provides) for name in set_names()}
    provides["forecast"] -= set() if profile.has_sec_filings else {"filings"}
    for name in set_names():
        factors = factors_in([name], profile.macro_series)
        usable = [factor.name for factor in factors if factor.usable(provides[name])]
        lacking = {need.removeprefix("macro:") for factor in factors for need in factor.lacks(provides[name])}
        known = found.scorable_rows.filter(usable).notna().mean()
        remarks = [f"needs {some(lacking)}"] if lacking else []
        if thin := [f"{factor} {share:.0%}" for factor, share in known[known < THIN].sort_values().head(3).items()]:
            remarks.append(f"least known: {', '.join(thin)}")
        is_chosen = name in found.results.settings.features.sets
        rows.append([name, "yes" if is_chosen else "", f"{len(usable)} of {len(factors)}", "; ".join(remarks)])
    reading = "The sets of features.sets. Filings are the SEC's companyfacts or a fundamentals table."
    return Table("Factors", reading, ["Set", "Chosen", "Allowed", ""], rows, (0, 1, 3))


def _verdict(found: Inspection) -> Notice:
    label, months = "Can it support a verdict", found.scorable
    lines = [SYNTHETIC] if found.source.profile.synthetic else []
    if found.failures:
        lines.append(f"Failed checks: {len(found.failures):,}. The first: {found.failures[0]}.")
    if not months:
        reason = (
            f"No month can be scored: factors need a year of prices, and the first fit "
            f"{found.results.settings.model.min_months} months with eligible names."
        )
        return Notice("no, there is too little history", [*lines, reason], "bad", label)
    lines.append(f"A run would score {len(months):,} months, from {months[0]} to {months[-1]}.")
    lines += survivorship(found.results.snapshot, found.universe)
    # The last score has no return yet.
    if len(months) - 1 < FEWEST_MONTHS:
        return Notice(f"no, that takes {FEWEST_MONTHS} months of results", lines, "bad", label)
    if flaw := found.universe.flaw:
        return Notice(f"no, {flaw}; {NEEDED}", lines, "bad", label)
    if found.failures:
        return Notice("not yet, as a run would stop at a data check", lines, "bad", label)
    if found.universe.may_be_hindsight:
        return Notice("yes, if the names were not chosen with hindsight", lines, "mixed", label)
    return Notice("yes", lines, "good", label)
