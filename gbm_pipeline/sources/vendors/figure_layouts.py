"""The columns of a fundamentals table: the plain layout, Compustat's, and Sharadar's SF1."""

from collections.abc import Mapping
from dataclasses import dataclass

from gbm_pipeline.errors import GbmError
from gbm_pipeline.fundamentals.tags import BALANCES, FLOWS
from gbm_pipeline.sources.tables.headings import bare, locate
from gbm_pipeline.sources.tables.tabular import (
    TableFile,
    find_columns,
)

FIELDS = (*FLOWS, *BALANCES, "shares")
IDS = ("lpermno", "permno", "permaticker", "ticker", "id", "cik", "gvkey")
"""Of the columns that name the company, the first that is there counts."""
DAYS = {
    "known": "known date_known known_date known_on filed filing_date date_filed filed_date available available_date "
    "date_available published publish_date datekey rdq fdate date",
    "period_end": "period_end period_end_date report_period period_ending fiscal_period_end period datadate end",
}
LENGTHS = {"period_start": "period_start period_start_date start", "months": "months period_months period_type"}


@dataclass(frozen=True)
class Layout:
    name: str
    marks: tuple[str, ...]
    """Any one of these headings shows it."""
    columns: Mapping[str, str]
    """Each column's headings, best first. A flow that ends in `_ttm` covers a year, and in `_ytd` its year so far."""
    unit: float = 1
    only: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """A row counts only with one of these values in each of these columns."""
    note: str = ""


SHARADAR = Layout(
    "Sharadar SF1",
    ("dimension", "netinc", "sharesbas"),
    {"months": "dimension", "revenue": "revenue", "net_income": "netinc", "operating_cash_flow": "ncfo"}
    | {"gross_profit": "gp", "total_assets": "assets", "equity": "equity", "shares": "sharesbas"}
    | {"share_factor": "sharefactor", "per_dollar": "fxusd"},
    only=(("dimension", ("ARQ", "ARY", "ART")),),
)
STANDARD_FORMAT = (("indfmt", ("INDL",)), ("datafmt", ("STD",)), ("consol", ("C",)))
COMPUSTAT_QUARTERLY = Layout(
    "Compustat quarterly",
    ("atq", "saleq", "revtq", "niq", "ibq", "ceqq", "seqq", "cshoq"),
    {"revenue": "revtq saleq", "net_income": "niq ibq", "operating_cash_flow_ytd": "oancfy", "cost": "cogsq"}
    | {"total_assets": "atq", "equity": "seqq ceqq", "shares": "cshoq", "quarter": "fqtr", "currency": "curcdq"},
    1e6,
    STANDARD_FORMAT,
    "Compustat's standard quarters hold later restatements, and rdq may precede the balance sheet: some hindsight.",
)
COMPUSTAT_ANNUAL = Layout(
    "Compustat annual",
    ("at", "revt", "ceq", "csho", "oancf"),
    {"revenue_ttm": "revt sale", "net_income_ttm": "ni ib", "operating_cash_flow_ttm": "oancf"}
    | {"gross_profit_ttm": "gp", "total_assets": "at", "equity": "seq ceq", "shares": "csho", "currency": "curcd"},
    1e6,
    STANDARD_FORMAT,
)
PLAIN_FLOWS = {
    "revenue": "revenue revenues total_revenue sales",
    "net_income": "net_income net_profit",
    "operating_cash_flow": "operating_cash_flow cash_flow_from_operations cfo",
    "gross_profit": "gross_profit",
}
PLAIN = Layout(
    "plain",
    (),
    LENGTHS
    | PLAIN_FLOWS
    | {f"{flow}_ttm": " ".join(f"{name}_ttm" for name in names.split()) for flow, names in PLAIN_FLOWS.items()}
    | {"cost": "cost_of_revenue cost_of_sales cogs", "total_assets": "total_assets assets"}
    | {"equity": "equity total_equity book_equity shareholders_equity stockholders_equity"}
    | {"shares": "shares shares_outstanding", "currency": "currency"},
)


def field_of(column: str) -> str:
    return column.removesuffix("_ttm").removesuffix("_ytd")


def find_layout(file: TableFile) -> tuple[Layout, str, dict[str, int]]:
    """The layout, the kind of id, and where each column is."""
    headings = list(map(bare, file.headings))
    vendors = (SHARADAR, COMPUSTAT_QUARTERLY, COMPUSTAT_ANNUAL)
    layout = next((vendor for vendor in vendors if not set(vendor.marks).isdisjoint(headings)), PLAIN)
    kind = next(iter(locate(IDS, file.headings)), "ticker")
    found = find_columns(file, [kind])
    for column, spellings in {**DAYS, **layout.columns, **{name: name for name, _ in layout.only}}.items():
        if best := next((name for name in map(bare, spellings.split()) if name in headings), None):
            if headings.count(best) > 1:
                raise GbmError(f"{file.path} has two columns named {best!r}; remove or rename one")
            found[column] = headings.index(best)
    for column, meaning in (("period_end", "each period's last day"), ("known", "the day each row became public")):
        if column not in found:
            raise GbmError(f"{file.path} has no column {column!r}; add one with {meaning}")
    if not any(field_of(column) in FIELDS for column in found):
        raise GbmError(f"{file.path} has none of the columns {', '.join(FIELDS)}; rename its own to these")
    if "operating_cash_flow_ytd" in found and "quarter" not in found:
        raise GbmError(f"{file.path} has oancfy, which runs from the year's start, but no fqtr; add that column")
    if layout is SHARADAR and "dimension" not in found:
        raise GbmError(f"{file.path} has no column 'dimension', which tells reported figures from restated; add it")
    return layout, kind, found
