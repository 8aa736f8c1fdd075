"""A table of companies' reported figures: the plain layout, Compustat's, or Sharadar's SF1."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from gbm_pipeline.config.data import Data
from gbm_pipeline.errors import GbmError, some
from gbm_pipeline.fundamentals.shares import is_share_split
from gbm_pipeline.fundamentals.tags import FLOWS
from gbm_pipeline.sources.naming import Naming
from gbm_pipeline.sources.tables.cells import cell_error
from gbm_pipeline.sources.tables.delimited import DelimitedFile
from gbm_pipeline.sources.tables.headings import bare
from gbm_pipeline.sources.tables.tabular import (
    dates,
    numbers,
    open_table,
    read_columns,
    refuse_blanks,
    refuse_conflicts,
)
from gbm_pipeline.sources.vendors.figure_layouts import (
    COMPUSTAT_QUARTERLY,
    DAYS,
    FIELDS,
    IDS,
    PLAIN,
    SHARADAR,
    Layout,
    field_of,
    find_layout,
)

KEYS = ["ticker", "filed", "end", "start"]
NAMED_MONTHS = {
    **dict.fromkeys(("3", "q", "q1", "q2", "q3", "q4", "quarter", "quarterly", "arq"), 3),
    **dict.fromkeys(("6", "h", "h1", "h2", "half"), 6),
    "9": 9,
    **dict.fromkeys(("12", "a", "y", "fy", "year", "annual", "ttm", "ary", "art"), 12),
}
MONTH_DAYS = 365 / 12
FEWEST_GAPS = 4


@dataclass(frozen=True)
class Figures:
    rows: pd.DataFrame
    """Columns: `KEYS` and `FIELDS`, in the order of `KEYS`. A balance or a count has `start` equal to `end`."""
    path: Path
    layout: str
    notes: list[str]


def read_figures(path: Path, data: Data, naming: Naming, splits: pd.DataFrame | None = None) -> Figures | None:
    """Share counts come out on the basis of the day they became known. None for a feature table of this name."""
    file = open_table(path, [*IDS, *FIELDS, *" ".join(DAYS.values()).split()])
    if [name for name in map(bare, " ".join(DAYS.values()).split()) if name in map(bare, file.headings)] == ["date"]:
        return None
    layout, kind, positions = find_layout(file)
    if isinstance(file, DelimitedFile):
        file.skip_units([positions[kind]])
    table = _wanted_rows(read_columns(file, positions, data), layout, kind, path)
    rows = pd.DataFrame({"filed": dates(table["known"], path), "end": dates(table["period_end"], path)})
    refuse_blanks(rows.assign(period_end=rows["end"], id=table[kind]), "period_end", "id", path)
    # Sharadar files a company's whole past under its newest ticker, which makes that an id.
    names = naming.names("id" if layout is SHARADAR else kind, table[kind], rows["filed"].fillna(rows["end"]), path)
    rows, table = (frame.loc[names.index].reset_index(drop=True) for frame in (rows, table))
    rows["ticker"] = names.array
    rows, notes = _usable(rows, table, kind, data.money, path)
    table = table.loc[rows.index]

    amounts = {
        column: numbers(table[column], path).replace([np.inf, -np.inf], np.nan) * layout.unit
        for column in table
        if field_of(column) in (*FIELDS, "cost")
    }
    if "cost" in amounts and "revenue" in amounts and "gross_profit" not in amounts:
        amounts["gross_profit"] = amounts["revenue"] - amounts["cost"].abs()
    amounts.pop("cost", None)
    if layout is SHARADAR:
        amounts = _per_receipt_in_dollars(amounts, table, path)
    if "shares" in amounts and splits is not None and len(splits):
        if layout is SHARADAR:
            amounts["shares"] /= _later_splits(rows, splits)
        elif _are_split_adjusted(rows.assign(shares=amounts["shares"]), splits):
            amounts["shares"] /= _later_splits(rows, splits[splits["ratio"].map(is_share_split)])
            notes.append(f"The share counts in {path.name} are adjusted for later splits, which is undone.")
    starts = _starts(rows, table, layout, path) if not amounts.keys().isdisjoint(FLOWS) else None
    parts = []
    for column, values in amounts.items():
        start = starts if column in FLOWS else rows["end"]
        if column.endswith(("_ttm", "_ytd")):
            start = _months_before(rows["end"], 12 if column.endswith("_ttm") else 3 * numbers(table["quarter"], path))
        parts.append(rows.assign(start=start, field=field_of(column), value=values).dropna())
    facts, keys = pd.concat(parts), ["ticker", "field", "filed", "end", "start"]
    # Vendors repeat a period: in several dimensions, or under two fiscal years.
    facts = refuse_conflicts(facts, keys, path) if layout is PLAIN else facts.drop_duplicates(keys)
    wide = facts.pivot(index=KEYS, columns="field", values="value").reindex(columns=FIELDS).rename_axis(columns=None)
    if absent := [field for field in FIELDS if wide[field].isna().all()]:
        notes.append(f"{path.name} has no {', '.join(absent)}, so the factors that need them are empty.")
    return Figures(wide.sort_index().reset_index(), path, layout.name, notes + [layout.note] * bool(layout.note))


def _wanted_rows(table: pd.DataFrame, layout: Layout, kind: str, path: Path) -> pd.DataFrame:
    if table.empty:
        raise GbmError(f"{path} has no rows; fill it in or remove it")
    for column, accepted in layout.only:
        if column in table:
            code = table[column].astype(str).str.strip().str.upper()
            if len(odd := table[column][~code.str.fullmatch("[A-Z_]+")]):
                raise cell_error(odd, path, odd.iloc[0], f"is no code like {accepted[0]}; correct it")
            table = pd.concat([table[code == value] for value in accepted])
            if table.empty:
                raise GbmError(f"{path} has no row whose {column} is {' or '.join(accepted)}; only those are read")
    # Compustat has companies that were never listed.
    return table if layout is PLAIN or table[kind].isna().all() else table.dropna(subset=kind)


def _usable(
    rows: pd.DataFrame, table: pd.DataFrame, kind: str, currency: str, path: Path
) -> tuple[pd.DataFrame, list[str]]:
    """Without the rows that cannot count, and a line for each reason. Where most cannot, the file is at fault."""
    if (rows["filed"] <= rows["end"]).mean() > 0.5:
        raise GbmError(
            f"{path}: most rows are known by the end of their period, which would leak; give the day each became public"
        )
    if rows["ticker"].isna().all():
        raise GbmError(f"no {kind} in {path}, such as {table[kind].iloc[0]}, is in the source; name them as prices do")
    faults = {"have no day known": rows["filed"].isna(), "are known before their end": rows["filed"] < rows["end"]}
    if "currency" in table:
        code = table["currency"].astype(str).str.strip().str.upper()
        faults[f"are not in {currency} (data.currency)"] = code.notna() & (code != currency)
    notes, keep = [], rows["ticker"].notna()
    if unpriced := set(table[kind][~keep].astype(str)):
        notes.append(f"These companies of {path.name} have no prices, and are left out: {some(unpriced)}.")
    for fault, where in faults.items():
        if (where := where & keep).any():
            first = rows[where].iloc[0]
            said = f"{where.sum():,} rows of {path.name} {fault}, such as {first['ticker']}'s for {first['end'].date()}"
            if where.sum() > keep.sum() / 2:
                raise GbmError(f"{said}; correct them")
            notes.append(f"{said}, and are left out.")
            keep &= ~where
    return rows[keep], notes


def _months_before(end: pd.Series, months: pd.Series | int) -> pd.Series:
    return (end - pd.to_timedelta(np.round(months * MONTH_DAYS) - 1, unit="D")).astype(end.dtype)


def _starts(rows: pd.DataFrame, table: pd.DataFrame, layout: Layout, path: Path) -> pd.Series:
    """The first day of each row's period."""
    if "period_start" in table:
        starts = dates(table["period_start"], path)
        stated = rows.assign(period_start=starts)[table.filter(FLOWS).notna().any(axis=1)]
        refuse_blanks(stated, "period_start", "ticker", path)
        if len(backwards := rows[starts > rows["end"]]):
            raise GbmError(f"{path}: a period of {backwards['ticker'].iloc[0]} starts after its end; correct the dates")
        return starts
    ends = rows.groupby(["ticker", "end"], as_index=False)["filed"].min()
    before = ends.groupby("ticker")[["end", "filed"]].shift()
    ends = ends.assign(gap=(ends["end"] - before["end"]).dt.days, gap_known=before["filed"]).drop(columns="filed")
    if "months" in table:
        months = table["months"].astype(str).str.strip().str.lower().str.replace(r"\.0+$", "", regex=True)
        if len(odd := table["months"][~months.isin(NAMED_MONTHS)]):
            raise cell_error(odd, path, odd.iloc[0], "is no period's length; write 3, 6, 9 or 12")
        months = months.map(NAMED_MONTHS)
    else:
        months = 3 if layout is COMPUSTAT_QUARTERLY else _usual_months(ends, path)
    # A quarter may last from 12 to 17 weeks, so it begins where the one before it ended.
    joined = rows.merge(ends, how="left").set_axis(rows.index)
    follows = (months == 3) & joined["gap"].between(80, 120) & (joined["gap_known"] <= rows["filed"])
    return _months_before(rows["end"], (joined["gap"] / MONTH_DAYS).where(follows, months))


def _usual_months(ends: pd.DataFrame, path: Path) -> int:
    """With no length given, periods last as long as they lie apart, which must be alike for all companies."""
    apart = (3 * (ends["gap"] / (3 * MONTH_DAYS)).round()).groupby(ends["ticker"])
    own = apart.quantile(0.5, "lower")
    usual = own.quantile(0.5, "lower")
    if usual not in (3, 6, 12) or (own[apart.count() >= FEWEST_GAPS] != usual).any():
        raise GbmError(f"{path} does not show how long its periods are; add a column 'months' with 3, 6, 9 or 12")
    return int(usual)


def _per_receipt_in_dollars(amounts: dict[str, pd.Series], table: pd.DataFrame, path: Path) -> dict[str, pd.Series]:
    """Sharadar gives amounts in the company's own currency, and counts of its ordinary shares."""
    per_dollar, share_factor = (
        numbers(table[name], path) if name in table else pd.Series(1.0, table.index)
        for name in ("per_dollar", "share_factor")
    )
    return {
        name: values * share_factor.fillna(1) if name == "shares" else values / per_dollar.where(per_dollar > 0)
        for name, values in amounts.items()
    }


def _are_split_adjusted(counts: pd.DataFrame, splits: pd.DataFrame) -> bool:
    """Counts as reported jump at a split. Those that a vendor has adjusted run on through most."""
    plain = splits[splits["ratio"].map(is_share_split) & (np.log(splits["ratio"]).abs() > np.log(1.4))]
    pairs = counts[counts["shares"] > 0].merge(plain, on="ticker").sort_values(["end", "filed"])
    before, after = (pairs.query(side).groupby(["ticker", "date", "ratio"]) for side in ("filed < date", "end > date"))
    growth = (after["shares"].first() / before["shares"].last()).dropna().reset_index()
    return (np.log(growth["shares"]) / np.log(growth["ratio"]) < 0.5).mean() > 0.5


def _later_splits(rows: pd.DataFrame, splits: pd.DataFrame) -> pd.Series:
    pairs = rows.reset_index(names="row").merge(splits, on="ticker").query("date > filed")
    return pairs.groupby("row")["ratio"].prod().reindex(rows.index, fill_value=1.0)


def check_units(figures: Figures, prices: pd.DataFrame) -> None:
    """Thousands or millions show against the shares traded and the price, which are in whole units."""
    sample = prices.iloc[:: len(prices) // 500_000 + 1].filter(["ticker", "close", "volume"])
    path, usual = figures.path, figures.rows.groupby("ticker")[["shares", "total_assets"]].median()
    usual = usual.join(sample.groupby("ticker").median().rename(index=str))
    if usual["shares"].median() < 1e5 or (usual["shares"] / usual.get("volume", np.nan)).median() < 2:
        raise GbmError(f"the share counts in {path} look like thousands or millions; multiply them out")
    if (
        usual["total_assets"].median() < 1e6
        or (usual["total_assets"] / usual["shares"] / usual["close"]).median() < 0.02
    ):
        raise GbmError(f"the amounts in {path} look like thousands or millions; multiply them out")
