"""The factors of each eligible name, raw and as the models see them."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Annotated

import numpy as np
import pandas as pd

from gbm_pipeline.assets.prices import CHUNK_MONTHS, load_daily
from gbm_pipeline.assets.sources import SECTOR
from gbm_pipeline.common import months
from gbm_pipeline.common.arrays import month_numbers, month_slices, monthly_matrices
from gbm_pipeline.common.months import Month
from gbm_pipeline.common.sessions import Calendar
from gbm_pipeline.config.data import Universe
from gbm_pipeline.engine.asset import TICKER, Columns, floats, monthly_asset
from gbm_pipeline.engine.features import (
    PanelFactors,
    custom_columns,
    custom_signature,
    in_source_names,
    naming_signature,
    panel_factors,
)
from gbm_pipeline.engine.needs import Derived, History, Node, Recent, SameMonth, Setup, Several, Wanted, known_of_source
from gbm_pipeline.engine.stored_months import Months, Partition, chunks
from gbm_pipeline.engine.workers import Workers
from gbm_pipeline.factors import registry  # noqa: F401 - Every factor's code is part of the panel's version.
from gbm_pipeline.factors.factor import HISTORY_MONTHS, Factor
from gbm_pipeline.factors.macro import known_by_month
from gbm_pipeline.factors.normalise import normalise
from gbm_pipeline.factors.panel import PanelInputs, month_panel
from gbm_pipeline.factors.risk import RISK_INPUTS
from gbm_pipeline.fundamentals.tags import FILED_FIELDS, VALUE_FIELDS
from gbm_pipeline.sources.custom import read_feature_table, values_known_before


def _read_own_tables(setup: Setup) -> list[tuple[pd.DataFrame, int]]:
    data, tables = setup.settings.data, setup.settings.features.tables
    return [(in_source_names(setup, read_feature_table(t.path, data, t.known_at_close)), t.expiry_days) for t in tables]


OWN_TABLES = Derived(
    _read_own_tables,
    keyed=lambda setup: [table.choices for table in setup.settings.features.tables],
    signed=lambda setup: [
        custom_signature(table.path for table in setup.settings.features.tables),
        setup.settings.data.date_order,
        setup.settings.data.decimal,
        naming_signature(setup),
    ],
)


@monthly_asset(
    group="panel",
    columns=lambda setup: TICKER | floats(**dict.fromkeys(custom_columns(setup), "Your own value.")),
    part_of="factor_panel",
)
def custom_values(
    wanted: Wanted, tables: Annotated[list[tuple[pd.DataFrame, int]], OWN_TABLES], calendar: Calendar
) -> Iterator[Partition]:
    """One row per ticker: the latest unexpired values of your own feature tables."""
    for month, close in zip(wanted, calendar.month_ends(wanted[0], wanted[-1]), strict=True):
        known = pd.concat([values_known_before(close, *table) for table in tables], axis=1)
        yield Partition(month, known.sort_index().rename_axis("ticker").reset_index())


def _described(factors: Sequence[Factor]) -> dict[str, str]:
    return {factor.name: factor.description for factor in factors}


def _panel_columns(setup: Setup) -> Columns:
    filed = {field: VALUE_FIELDS[field] for field in FILED_FIELDS if field != "shares"}
    inputs = {
        "market_cap": "Shares times the close.",
        **filed,
        "close": "As traded, at the month's close.",
    }
    return TICKER | SECTOR | floats(**_described(panel_factors(setup)), **inputs, **_described(RISK_INPUTS))


def _needed(factors: Sequence[Factor], kind: str) -> list[str]:
    return sorted({need.removeprefix(kind) for factor in factors for need in factor.needs if need.startswith(kind)})


def _price_months(setup: Setup) -> int:
    return max(factor.price_months for factor in (*panel_factors(setup), *RISK_INPUTS))


def _return_months(setup: Setup) -> int:
    return max(HISTORY_MONTHS, *(factor.months for factor in panel_factors(setup)))


@monthly_asset(group="panel", columns=_panel_columns)
def factor_panel(
    wanted: Wanted,
    prices: Annotated[Months, Recent("raw_prices", _price_months)],
    returns: Annotated[Months, Recent("monthly_returns", _return_months)],
    listings: Annotated[Months, SameMonth("listings")],
    fundamentals: Annotated[Months, SameMonth("fundamentals")],
    macro: Annotated[Months | None, History("macro", when=lambda setup: _needed(panel_factors(setup), "macro:"))],
    other_tables: Annotated[
        list[Months], Several(lambda setup: list(map(Node, _needed(panel_factors(setup), "table:"))))
    ],
    chosen: PanelFactors,
    provides: Annotated[list[str], known_of_source(lambda source: source.profile.provides)],
    universe: Universe,
    calendar: Calendar,
    workers: Workers,
) -> Iterator[Partition]:
    """One row per eligible ticker: raw factors and the inputs behind them, as known at the month's close."""
    factors = [*chosen, *RISK_INPUTS]
    usable = [factor for factor in factors if factor.usable(provides)]
    fields = [
        "total_return",
        "dollar_volume",
        *["day_range"] * any("high and low" in factor.needs for factor in usable),
    ]

    caps = ["market_cap"] if "market caps" in provides else []

    def load(chunk: Sequence[Month]) -> PanelInputs:
        daily, first = (
            load_daily(prices.needed_by(chunk), chunk[-1], calendar, fields, workers),
            returns.needed_by(chunk).first,
        )
        listed = listings.needed_by(chunk).by_ticker("is_member", "sector")
        codes, sectors = listed["sector"].factorize(sort=True)
        frames = [listed.assign(sector=codes), returns.needed_by(chunk).by_ticker("price_return", "close", *caps)]
        frames += [
            fundamentals.needed_by(chunk).by_ticker(*VALUE_FIELDS),
            *(table.needed_by(chunk).read() for table in other_tables),
        ]
        monthly: dict[str, np.ndarray] = {}
        for frame in frames:
            monthly |= monthly_matrices(frame, frame.columns.drop(["month", "ticker"]), first, chunk[-1], daily.tickers)
        known = known_by_month(macro.needed_by(chunk).read(), calendar.first, chunk[-1]) if macro else {}
        unknown_series = np.full(len(months.span(calendar.first, chunk[-1])), np.nan)
        series = {name: known.get(name, unknown_series) for name in _needed(usable, "macro:")}
        return PanelInputs(daily, first, monthly, np.array([*sectors, None], object), series)

    compute = partial(month_panel, factors=factors, universe=universe, provides=provides)
    for chunk in chunks(wanted, CHUNK_MONTHS):
        for month, (rows, account) in zip(chunk, workers.map(compute, load(chunk), chunk), strict=True):
            known = {
                "coverage": [rows[factor.name] for factor in usable],
                "fundamentals_coverage": [rows["total_assets"]],
            }
            shares = {name: float(np.mean(~np.isnan(values))) for name, values in known.items() if len(rows["ticker"])}
            yield Partition(month, rows, account | shares)


@monthly_asset(group="panel", columns=lambda setup: TICKER | SECTOR | floats(**_described(panel_factors(setup))))
def normalised_panel(
    wanted: Wanted, raw: Annotated[Months, SameMonth("factor_panel")], factors: PanelFactors
) -> Iterator[Partition]:
    """One row per eligible ticker: each factor winsorised at 3 sigma, then ranked within the month, in (0, 1]."""
    for chunk in chunks(wanted, CHUNK_MONTHS):
        panel = raw.needed_by(chunk).read(["month", "ticker", "sector", *(factor.name for factor in factors)])
        columns = {name: panel[name].to_numpy() if panel[name].dtype == float else panel[name].array for name in panel}
        rows_of = month_slices(month_numbers(panel["month"]))
        for month in chunk:
            rows = {name: values[rows_of.get(months.number(month), slice(0))] for name, values in columns.items()}
            yield Partition(month, rows | {f.name: normalise(rows[f.name]) for f in factors if f.ranked})
