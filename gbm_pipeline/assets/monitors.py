"""The monitors of the source and of the headline model, month by month."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Annotated

import numpy as np
import pandas as pd

from gbm_pipeline.assets.prices import COVERAGE_MONTHS
from gbm_pipeline.common import months
from gbm_pipeline.common.arrays import month_numbers, month_slices, ratio
from gbm_pipeline.common.months import Month
from gbm_pipeline.common.sessions import Calendar
from gbm_pipeline.config import Settings
from gbm_pipeline.config.portfolio import Portfolio
from gbm_pipeline.engine.asset import flags, floats, monthly_asset, texts
from gbm_pipeline.engine.checks import Measurement, warning
from gbm_pipeline.engine.features import ExplainedNames, explained_factors
from gbm_pipeline.engine.needs import (
    Derived,
    History,
    Node,
    Recent,
    Setup,
    SinceInception,
    Wanted,
    Window,
)
from gbm_pipeline.engine.stored_months import Months, Partition, chunks
from gbm_pipeline.factors.macro import known_by_month
from gbm_pipeline.monitoring import book, drift, feeds
from gbm_pipeline.monitoring.readings import Reading, as_metadata, from_metadata
from gbm_pipeline.portfolio.gates import exposure_under
from gbm_pipeline.portfolio.statistics import MONTHS_A_YEAR
from gbm_pipeline.store.manifests import Metadata

CHUNK_MONTHS = 96
COLUMNS = (
    texts(monitor="What is watched.")
    | floats(value="What was measured.", threshold="It fires above this, or for `ic` below it.")
    | flags(fired="Someone should look.")
    | texts(message="What was found, if it fired.")
)


class OfHeadline(SinceInception):
    """`Months` of the headline model's share of a table."""

    def windows(self, setup: Setup) -> list[Window]:
        return [window._replace(node=Node(self.table, setup.settings.headline)) for window in super().windows(setup)]


def _measurement(found: Metadata, *names: str) -> Measurement | None:
    """Of the first of `names` that fired, or else of the first that was measured."""
    if not (readings := [(name, each) for name, each in from_metadata(found).items() if name in names]):
        return None
    name, shown = max(readings, key=lambda pair: bool(pair[1].alarm))
    words = " ".join(each.alarm for _, each in readings if each.alarm) or f"no alarm; the value is that of {name}"
    return Measurement(not shown.alarm, shown.value, shown.threshold, words)


@warning
def sources_update(found: Metadata, settings: Settings) -> Measurement | None:
    """Prices, filings and macro series still arrive."""
    return _measurement(found, "prices", "filings", "macro")


@warning
def nothing_drifts(found: Metadata, settings: Settings) -> Measurement | None:
    """The features' values, coverage and shares of SHAP importance are like those of recent months."""
    return _measurement(found, "features", "coverage", "shap")


@warning
def ic_in_range(found: Metadata, settings: Settings) -> Measurement | None:
    """The last 12 months' rank IC is not below the range of the months before them."""
    return _measurement(found, "ic")


@warning
def risk_as_planned(found: Metadata, settings: Settings) -> Measurement | None:
    """The book's volatility and losses are in line with its predicted risk, and it breaks no limit."""
    return _measurement(found, "risk", "loss", "limits")


def _features(setup: Setup) -> dict[str, bool]:
    """Those that differ from name to name, each with whether it is made from prices."""
    return {factor.name: bool(factor.days or factor.months) for factor in explained_factors(setup) if factor.ranked}


def _first_hidden(setup: Setup) -> Month | None:
    return None if setup.settings.evaluation.reveal else setup.settings.evaluation.holdout


@monthly_asset(
    group="portfolio",
    columns=COLUMNS,
    checks=[sources_update, nothing_drifts, ic_in_range, risk_as_planned],
    from_start=True,
)
def monitors(
    wanted: Wanted,
    prices: Annotated[Months, Recent("raw_prices", COVERAGE_MONTHS)],
    filings: Annotated[Months, History("edgar_facts")],
    macro: Annotated[Months, History("macro")],
    panel: Annotated[Months, Recent("factor_panel", drift.FEATURE_MONTHS)],
    shap: Annotated[Months, OfHeadline("shap_values", drift.USUAL_MONTHS)],
    books: Annotated[Months, OfHeadline("holdings", 0)],
    report: Annotated[Months, OfHeadline("portfolio_report")],
    is_from_prices: Annotated[dict[str, bool], Derived(_features)],
    explained: ExplainedNames,
    portfolio: Portfolio,
    first_hidden: Annotated[Month | None, Derived(_first_hidden)],
    calendar: Calendar,
) -> Iterator[Partition]:
    """One row per monitor that the month can be judged by: its value, its threshold and whether it fired."""
    span, features = months.span(calendar.first, wanted[-1]), list(is_from_prices)
    quantiles, known_shares = _each_month(panel, features, span, drift.quantiles, _known_shares)
    (importance,) = _each_month(shap, explained, span, _importance_shares)
    filed = [made.metadata["filings"] for made in filings.manifests.values()]
    series = known_by_month(macro.read(), span[0], span[-1])
    ics, surprises = _ics_and_surprises(report, span, portfolio, series)
    ics, ordinary = (book.without_outsized_losses(each, surprises) for each in (ics, surprises))

    for month in wanted:
        past, priced = slice(span.index(month) + 1), prices.manifests[month].metadata
        found: dict[str, Reading | None] = {
            "prices": feeds.silent_prices(priced["names_lost"] + priced["stale_names"], priced["names_expected"]),
            # The first month also holds all older filings.
            "filings": feeds.missing_filings(filed[past][1:]),
            "macro": feeds.expired_series({name: known[past] for name, known in series.items()}),
            "features": drift.feature_drift(quantiles[past], features, list(is_from_prices.values())),
            "coverage": drift.coverage_drift(known_shares[past], features),
            "shap": drift.shap_drift(importance[past], explained),
        }
        if not first_hidden or month < first_hidden:
            found["ic"] = book.fading_ic(ics[past])
            found["risk"], found["loss"] = book.excess_risk(ordinary[past]), book.outsized_loss(surprises[past])
        if month in books.manifests and (noted := books.manifests[month].metadata):
            found["limits"] = book.broken_limits(noted["limits_broken"])
        yield _partition(month, {name: reading for name, reading in found.items() if reading})


def _partition(month: Month, readings: dict[str, Reading]) -> Partition:
    if not readings:
        return Partition(month)
    value, threshold, alarm = zip(*readings.values(), strict=True)
    rows = {"monitor": list(readings), "value": value, "threshold": threshold, "message": alarm}
    return Partition(month, rows | {"fired": list(map(bool, alarm))}, as_metadata(readings))


def _each_month(
    table: Months, columns: list[str], span: list[Month], *summaries: Callable[[np.ndarray], np.ndarray]
) -> list[np.ndarray]:
    """Each summary of a month's names by `columns`, for all months of `span`; NaN where `table` has no rows."""
    results = [np.full((len(span), *summary(np.ones((1, len(columns)))).shape), np.nan) for summary in summaries]
    for chunk in chunks(list(table.manifests), CHUNK_MONTHS):
        frame = replace(table, manifests={month: table.manifests[month] for month in chunk}).read(["month", *columns])
        values = frame[columns].to_numpy(float)
        for number, rows in month_slices(month_numbers(frame["month"])).items():
            for result, summary in zip(results, summaries, strict=True):
                result[number - months.number(span[0])] = summary(values[rows])
    return results


def _known_shares(values: np.ndarray) -> np.ndarray:
    return (~np.isnan(values)).mean(0)


def _importance_shares(contributions: np.ndarray) -> np.ndarray:
    importance = np.abs(contributions).sum(0)
    return ratio(importance, importance.sum())


def _ics_and_surprises(
    report: Months, span: list[Month], portfolio: Portfolio, series: dict[str, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """For each month of `span`: the rank IC, and the return in predicted standard deviations."""
    rows = report.read().set_index("month").reindex(pd.DatetimeIndex(span))
    earned = rows["gross_return"]
    if portfolio.side == "long_only":
        gates = [exposure_under(series, max(row - 1, 0), portfolio) for row in range(len(span))]
        earned = earned - rows["benchmark_return"] * gates
    surprises = ratio(earned.to_numpy() * np.sqrt(MONTHS_A_YEAR), rows["predicted_vol"].to_numpy())
    return rows["rank_ic"].to_numpy(), surprises
