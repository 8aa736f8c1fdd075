"""One month's universe and its factors."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gbm_pipeline.common import months
from gbm_pipeline.common.months import Month
from gbm_pipeline.config.data import Universe
from gbm_pipeline.errors import GbmError
from gbm_pipeline.factors.daily import Daily, mean
from gbm_pipeline.factors.factor import HISTORY_MONTHS, Factor
from gbm_pipeline.factors.risk import LIQUIDITY_DAYS
from gbm_pipeline.factors.window import CrossSection, Window

# A day's dollars traded over market cap. Outside this range the share count is off by orders of magnitude.
PLAUSIBLE_TURNOVER = (1e-5, 5.0)
# Hides the last-bit noise of a rebased download, which would otherwise break ties.
DECIMALS = 12


@dataclass(frozen=True)
class PanelInputs:
    """Inputs for a range of months. Monthly matrices start at `first` and share `daily`'s tickers."""

    daily: Daily
    first: Month
    monthly: Mapping[str, np.ndarray]
    """price_return, is_member, sector (a code into `sectors`), close, and each fundamental or custom value."""
    sectors: np.ndarray
    macro: Mapping[str, np.ndarray]
    """Each series as known at every month's close, up to the range's last."""


def month_panel(
    history: PanelInputs, month: Month, factors: Sequence[Factor], universe: Universe, provides: Collection[str]
) -> tuple[dict[str, np.ndarray], dict[str, int]]:
    """The eligible names' columns, and an account of the names left out."""
    row = months.number(month) - months.number(history.first)
    stop = int(np.searchsorted(history.daily.days, np.datetime64(months.shift(month, 1))))
    dollars = mean(history.daily.fields["dollar_volume"][max(stop - LIQUIDITY_DAYS, 0) : stop])
    names, account = _eligible(history, row, stop, dollars, universe, "volume" in provides)

    values = {name: matrix[row, names] for name, matrix in history.monthly.items()}
    # Filings come first: they count all of a company's share classes, as its earnings and equity do.
    market_cap = values["shares"] * values["close"]
    market_cap = np.where(np.isnan(market_cap), values.get("market_cap", np.nan), market_cap)
    turnover = dollars[names] / market_cap
    values["market_cap"] = np.where(
        (turnover < PLAUSIBLE_TURNOVER[0]) | (turnover > PLAUSIBLE_TURNOVER[1]), np.nan, market_cap
    )
    sector = values.pop("sector").astype(int)
    days, later = max(factor.days for factor in factors), len(history.monthly["close"]) - 1 - row
    # The same cut on every path: daily rows are never taken from before the months that the factors declare.
    earliest = np.datetime64(months.shift(month, -max(factor.price_months for factor in factors)))
    start = max(stop - days, int(np.searchsorted(history.daily.days, earliest)))
    known = CrossSection(
        month=month,
        tickers=history.daily.tickers[names].to_numpy(),
        sector_codes=np.unique(sector, return_inverse=True)[1],
        days=history.daily.days[start:stop],
        daily={name: matrix[start:stop].take(names, 1) for name, matrix in history.daily.fields.items()},
        monthly_returns=history.monthly["price_return"][: row + 1].take(names, 1),
        values=values,
        macro={series: known[: len(known) - later].copy() for series, known in history.macro.items()},
    )
    columns = {factor.name: _compute(factor, known, provides) for factor in factors}
    return {**values, **columns, "ticker": known.tickers, "sector": history.sectors[sector]}, account


def _eligible(
    history: PanelInputs, row: int, stop: int, dollars: np.ndarray, universe: Universe, has_volume: bool
) -> tuple[np.ndarray, dict[str, int]]:
    returns = history.monthly["price_return"]
    rules = {
        "not_members": history.monthly["is_member"][row] == 1,
        "no_closing_price": history.daily.priced[stop - 1],
        "short_history": ~np.isnan(returns[row - HISTORY_MONTHS]) if row >= HISTORY_MONTHS else False,
        "illiquid": dollars > universe.min_dollar_volume if has_volume else True,
        "below_price_floor": ~(history.monthly["close"][row] < universe.min_price),
    }
    left = ~np.isnan(returns[row])
    account = {}
    for reason, passes in rules.items():
        account[reason] = int(np.count_nonzero(left & ~np.asarray(passes)))
        left = left & passes
    return np.flatnonzero(left), account


def _compute(factor: Factor, known: CrossSection, provides: Collection[str]) -> np.ndarray:
    count = len(known.tickers)
    if count == 0 or not factor.usable(provides):
        return np.full(count, np.nan)
    try:
        with np.errstate(all="ignore"):
            values = _in_ticker_order(
                factor.compute(Window(known, factor.days, factor.months, factor.needs)), known.tickers
            )
    except Exception as error:
        raise GbmError(f"the factor {factor.name} failed for {known.month}: {type(error).__name__}: {error}") from error
    return np.where(np.isfinite(values), values.round(DECIMALS), np.nan)


def _in_ticker_order(values: Any, tickers: np.ndarray) -> np.ndarray:
    """A Series is matched by its index, since its order may have changed."""
    if isinstance(values, pd.Series):
        labels = np.arange(len(tickers)) if pd.api.types.is_integer_dtype(values.index) else tickers
        if not values.index.isin(labels).all():
            raise ValueError("a Series must be indexed by window.tickers")
        values = values.reindex(labels)
    return np.broadcast_to(np.asarray(values, float), len(tickers))
