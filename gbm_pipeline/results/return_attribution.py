"""A book's net return over any period, by factor, sector, name and cost.

Months are linked in dollars: each counts in proportion to what the book was worth as it began. So every breakdown adds
up to the compounded net return, with nothing left over.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from gbm_pipeline.common import months
from gbm_pipeline.common.months import Month
from gbm_pipeline.errors import GbmError, NotFoundError
from gbm_pipeline.portfolio.ledger import COSTS, LEGS, PARTS_OF_A_MONTH, Entries, Positions, trade_month
from gbm_pipeline.portfolio.market import Market
from gbm_pipeline.results.results import Results
from gbm_pipeline.results.risk import need_risk_model
from gbm_pipeline.risk.factor_returns import factor_returns
from gbm_pipeline.risk.groups import GROUPS, NO_SECTOR, SPECIFIC, group_of, sectors_of
from gbm_pipeline.risk.model import SECTOR_PREFIX

PAID = "costs"
PARTS = dict(zip((*LEGS, *COSTS), ("long", "short", "spread", "impact", "borrow"), strict=True))
Columns = dict[str, np.ndarray]


@dataclass(frozen=True, repr=False)
class ReturnAttribution:
    """Contributions are shares of the capital at the period's start, and costs are negative."""

    model: str
    first: Month
    last: Month
    net_return: float
    by_factor: pd.DataFrame
    """Columns: factor, group, exposure (the mean), factor_return (the sum), contribution. With specific and costs."""
    by_sector: pd.DataFrame
    """Columns: sector, weight (the mean), long, short, costs, contribution: all that the names in it made."""
    by_name: pd.DataFrame
    """Columns: ticker, and those of `by_sector`. In all three tables the worst comes first."""
    by_cost: pd.Series
    """What the long and short legs earned, and what was paid in spread, impact and borrow."""
    by_month: pd.DataFrame
    """Months by market, sectors, styles, statistical, specific and costs."""

    def __repr__(self) -> str:
        return f"<{self.sentence()}>"

    @property
    def by_group(self) -> pd.Series:
        return self.by_month.sum()

    def sentence(self) -> str:
        period = f"In {self.first}" if self.first == self.last else f"From {self.first} to {self.last}"
        text = f"{period} the book {'lost' if self.net_return < 0 else 'earned'} {abs(self.net_return):.1%} after costs"
        same_way = self.by_factor[self.by_factor["contribution"] * self.net_return > 0]
        largest = same_way.sort_values("contribution", key=abs, ascending=False).head(3)
        named = [f"{_bet(part.factor, part.exposure)} ({part.contribution:+.1%})" for part in largest.itertuples()]
        return f"{text}. The largest parts of that came from {', '.join(named)}." if named else f"{text}."


def _bet(factor: str, exposure: float) -> str:
    others = {SPECIFIC: "single names", "statistical": "statistical factors", PAID: PAID}
    return others.get(factor, f"being {'short' if exposure < 0 else 'long'} {factor.removeprefix(SECTOR_PREFIX)}")


def return_attribution(
    results: Results, model: str | None = None, first: str | None = None, last: str | None = None
) -> ReturnAttribution:
    """`first` and `last` are months in which returns are earned. The period is cut to the months that have one."""
    model = results.model(model)
    need_risk_model(results)
    period = _period(results, model, first, last)
    # On matrices this small, more BLAS threads only wait for each other.
    with threadpool_limits(1, "blas"):
        names, factors = _linked(results, _weights(results, model), period)
    return _added_up(model, period, results.market, names, factors)


def _linked(results: Results, weights: np.ndarray, period: list[Month]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each month and name, and one for each month and factor. The ledger runs from the first book."""
    market, modelled = results.market, set(results.snapshot.months("risk_model"))
    positions, worth, by_name, by_factor = Positions(market), 1.0, [], []
    for row in range(1, market.months.index(period[-1]) + 1):
        entries = trade_month(positions, weights[row - 1], market, row, results.settings.costs)
        if market.months[row] not in period:
            continue
        parts = {part: getattr(entries, name) * (worth if name in LEGS else -worth) for name, part in PARTS.items()}
        sectors, explained = np.full(len(market.tickers), NO_SECTOR, object), _rows_of([], [], [], [])
        if market.months[row - 1] in modelled:
            risk, covered = market.risk(row - 1)
            sectors[covered], explained = sectors_of(risk), _explained(entries, market, row, worth)
        net, gross = sum(part.sum() for part in parts.values()), parts["long"].sum() + parts["short"].sum()
        rest = _rows_of(
            [SPECIFIC, PAID], [np.nan] * 2, [np.nan] * 2, [gross - explained["contribution"].sum(), net - gross]
        )
        by_factor += [each | {"month": np.full(len(each["factor"]), row)} for each in (explained, rest)]
        by_name.append({"name": entries.names, "sector": sectors[entries.names], "weight": entries.new, **parts})
        worth = max(worth + net, 0)
    return _stacked(by_name), _stacked(by_factor)


def _period(results: Results, model: str, first: str | None, last: str | None) -> list[Month]:
    earned = [months.of(month) for month in results.monthly(model)["month"]]
    try:
        first, last = (month and months.parse(month) for month in (first, last))
    except ValueError as error:
        raise GbmError(str(error)) from None
    if first and last and first > last:
        raise GbmError(f"the first month, {first}, is after the last, {last}; swap them")
    if not (period := [month for month in earned if (first or month) <= month <= (last or month)]):
        raise NotFoundError(f"no return can be shown for those months; there are {months.describe(earned)}")
    return period


def _weights(results: Results, model: str) -> np.ndarray:
    """The books behind `results.monthly`."""
    market, columns = results.market, ["month", "ticker", "weight"]
    rows = results.table("holdings", model, market.months[0], market.months[-1], columns, ["ticker"])
    return np.nan_to_num(market.matrix(rows, "weight"))


def _explained(entries: Entries, market: Market, row: int, worth: float) -> Columns:
    """The old book takes the factors' returns through the first close, and the new one those after it."""
    risk, covered = market.risk(row - 1)
    books = np.zeros((2, len(market.tickers)))
    books[:, entries.names] = entries.opening, entries.new
    returns = np.array([market.fields[part][row, covered] for part in PARTS_OF_A_MONTH])
    paid = factor_returns(risk, returns, ~np.isnan(market.fields["sector"][row - 1, covered]))
    # A halted name moves with nothing.
    exposures = (books[:, covered] * ~np.isnan(returns)) @ risk.exposures
    return _rows_of(risk.factors, exposures[1], paid.sum(0), (exposures * paid).sum(0) * worth)


def _rows_of(factors: list[str], *numbers: np.ndarray | list[float]) -> Columns:
    named = zip(("exposure", "factor_return", "contribution"), numbers, strict=True)
    return {"factor": np.array(factors, object), **{name: np.asarray(values, float) for name, values in named}}


def _stacked(parts: list[Columns]) -> pd.DataFrame:
    return pd.DataFrame({name: np.concatenate([part[name] for part in parts]) for name in parts[0]})


def _added_up(
    model: str, period: list[Month], market: Market, names: pd.DataFrame, factors: pd.DataFrame
) -> ReturnAttribution:
    names["weight"] /= len(period)
    names[PAID] = names["spread"] + names["impact"] + names["borrow"]
    names["contribution"] = names["long"] + names["short"] + names[PAID]
    amounts = ["weight", "long", "short", PAID, "contribution"]
    by_name = names.groupby("name").agg({"sector": "last", **dict.fromkeys(amounts, "sum")})
    by_name.index = market.tickers[by_name.index].rename("ticker")

    groups = {name: name if name == PAID else group_of(name) for name in factors["factor"].unique()}
    factors["group"] = factors["factor"].map(groups)
    # Statistical factors are found anew each month, so only their sum means anything over time.
    is_nameless = factors["group"] == "statistical"
    factors.loc[is_nameless, ["factor", "exposure", "factor_return"]] = "statistical", np.nan, np.nan
    factors["exposure"] /= len(period)
    by_factor = factors.groupby(["factor", "group"])[["exposure", "factor_return", "contribution"]].sum(min_count=1)
    by_month = factors.groupby(["month", "group"])["contribution"].sum().unstack(fill_value=0.0)
    by_month.index = pd.to_datetime(period).rename("month")

    def worst_first(table: pd.DataFrame) -> pd.DataFrame:
        return table.sort_values("contribution").reset_index()

    return ReturnAttribution(
        model,
        period[0],
        period[-1],
        float(names["contribution"].sum()),
        worst_first(by_factor),
        worst_first(names.groupby("sector")[amounts].sum()),
        worst_first(by_name),
        names[list(PARTS.values())].sum(),
        by_month.reindex(columns=[*GROUPS, PAID], fill_value=0.0).rename_axis(columns=None),
    )
