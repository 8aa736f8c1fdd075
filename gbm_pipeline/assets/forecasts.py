"""Forecasts of each company's next quarter, and their scores."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Annotated, NamedTuple

import numpy as np
import pandas as pd

from gbm_pipeline.assets.quarters import Listings, Quarters, companies_in
from gbm_pipeline.common import months
from gbm_pipeline.common.arrays import month_numbers
from gbm_pipeline.common.extras import require_extra
from gbm_pipeline.common.months import Month
from gbm_pipeline.config.forecasts import NAIVE, TREES
from gbm_pipeline.engine.asset import MODEL, TICKER, Columns, Inputs, counts, days, flags, floats, monthly_asset, texts
from gbm_pipeline.engine.needs import Derived, History, Memo, Recent, SameMonth, Setting, Setup, Wanted, known_of_source
from gbm_pipeline.engine.stored_months import Months, Partition, by_month, partitions_of
from gbm_pipeline.engine.workers import Workers
from gbm_pipeline.errors import GbmError, unknown
from gbm_pipeline.factors.forecast import FORECAST_FACTORS
from gbm_pipeline.forecasts import trees
from gbm_pipeline.forecasts.columns import TARGETS, describe_features
from gbm_pipeline.forecasts.examples import Examples, examples_by_target
from gbm_pipeline.forecasts.forecasters import FEWEST_TRAINING_ROWS, FORECASTERS
from gbm_pipeline.forecasts.intervals import intervals
from gbm_pipeline.forecasts.scoring import Contest, contests_in, leaderboard_rows, with_outcomes
from gbm_pipeline.forecasts.signals import signals

Returns = Annotated[Months, History("monthly_returns")]
Macro = Annotated[Months, History("macro")]
Series = Annotated[list[str], known_of_source(lambda source: source.profile.macro_series)]
YearsFits = Annotated[Months, Recent("forecast_fits", 11)]
Start = Annotated[Month | None, Setting("forecasts.start")]
Served = Annotated[Months, History("fundamental_forecasts")]

TARGET = texts(target=f"One of {', '.join(TARGETS)}.")
POINT = TICKER | TARGET | MODEL
FORECAST = (
    POINT
    | days(period_end="When the forecast quarter is expected to end.")
    | floats(
        forecast="In dollars.",
        year_ago="The same quarter a year before, which is the seasonal naive's forecast.",
        baseline="The rule of thumb that the trees start from.",
        scale="The company's usual yearly change, by which MASE divides.",
        usual_miss="How far the baseline has usually been off.",
    )
)
SERVED = flags(served="This model's forecast is the one in use.")


def _known_tickers(setup: Setup) -> tuple[str, ...]:
    securities = setup.source.folder.securities if setup.settings.forecasts.tickers else None
    known = [] if securities is None else list(securities["ticker"])
    for ticker in sorted(set(setup.settings.forecasts.tickers) - set(known)):
        raise GbmError(f"forecasts.tickers: {unknown('ticker', ticker, known)}")
    return setup.settings.forecasts.tickers


Tickers = Annotated[tuple[str, ...], Derived(_known_tickers, keyed=lambda setup: setup.settings.forecasts.tickers)]


class Job(NamedTuple):
    target: str
    model: str
    january: int
    saved: str = ""

    def rows(self, origins: Mapping[str, Examples]) -> Examples:
        return origins[self.target].take(origins[self.target].month // 12 == self.january // 12)


def _examples(panel: Months, returns: Months, macro: Months, series: list[str], memo: Memo) -> dict[str, Examples]:
    """By target; none on a source without filings."""

    def load() -> dict[str, Examples]:
        if (filed := panel.read()).empty:
            return {}
        return examples_by_target(filed, returns.read(["month", "ticker", "total_return"]), macro.read(), series)

    return memo("forecast examples", [panel, returns, macro], load)


def _origins(
    examples: Mapping[str, Examples], first: Month, tickers: Sequence[str], listings: Months
) -> dict[str, Examples]:
    """The examples that get a forecast from the month `first` on."""
    listed = companies_in(listings) if tickers else None
    chosen = None if listed is None else listed[listed["ticker"].isin(tickers)].groupby("company")["month"].min()
    origins = {}
    for target, rows in examples.items():
        keep = rows.is_origin & (rows.month >= months.number(first))
        if chosen is not None:
            keep &= chosen.reindex(rows.ticker).to_numpy("datetime64[M]") <= rows.month.astype("datetime64[M]")
        origins[target] = rows.take(np.flatnonzero(keep))
    return origins


def _fit(examples: Mapping[str, Examples], job: Job) -> dict[str, object]:
    past = examples[job.target].settled_before(job.january)
    row = {"month": np.datetime64(job.january, "M"), "target": job.target, "model": job.model}
    return row | {"training_rows": len(past.month), "saved": FORECASTERS[job.model].fit(past)}


FORECAST_FITS = (
    TARGET | MODEL | counts(training_rows="Quarters learned from.") | texts(saved="The fit, in its library's format.")
)


@monthly_asset(group="forecasts", columns=FORECAST_FITS, part_of="fundamental_forecasts")
def forecast_fits(
    wanted: Wanted,
    panel: Quarters,
    returns: Returns,
    macro: Macro,
    series: Series,
    models: Annotated[tuple[str, ...], Setting("forecasts.models")],
    start: Start,
    workers: Workers,
    memo: Memo,
) -> Iterator[Partition]:
    """One row per target and model each January: the fit on all quarters filed before."""
    for model in models:
        require_extra(model, FORECASTERS[model].extra_package)
    januaries = [month for month in wanted if month.endswith("-01") and month[:4] >= (start or "")[:4]]
    examples = _examples(panel, returns, macro, series, memo) if januaries else {}
    jobs = [
        Job(target, model, january)
        for january in map(months.number, januaries)
        for target, rows in examples.items()
        if len(rows.settled_before(january).month) >= FEWEST_TRAINING_ROWS
        for model in models
        if model != NAIVE
    ]
    fitted, due = workers.map(_fit, examples, jobs), Counter(job.january for job in jobs)
    for month in wanted:
        rows = list(islice(fitted, due[months.number(month)]))
        yield Partition(month, pd.DataFrame(rows) if rows else None)


def _fitted_jobs(fitted: Months) -> list[Job]:
    fits = fitted.read()
    return list(map(Job, fits["target"], fits["model"], month_numbers(fits["month"]).tolist(), fits["saved"]))


def _point_columns(rows: Examples, job: Job) -> dict[str, object]:
    return {
        "month": rows.month.astype("datetime64[M]"),
        "ticker": rows.ticker,
        "target": job.target,
        "model": job.model,
    }


def _forecast(origins: Mapping[str, Examples], job: Job) -> pd.DataFrame:
    rows = job.rows(origins)
    forecast = FORECASTERS[job.model].forecast(job.saved, rows)
    known = {"year_ago": rows.naive, "baseline": rows.baseline, "scale": rows.scale, "usual_miss": rows.usual_miss}
    return pd.DataFrame({**_point_columns(rows, job), "period_end": rows.period_end, "forecast": forecast, **known})


@dataclass(frozen=True)
class NewlyFiled(Inputs):
    panel: Quarters
    returns: Returns
    macro: Macro
    listings: Listings
    series: Series
    tickers: Tickers
    start: Start
    memo: Memo

    def origins(self, first: Month) -> dict[str, Examples]:
        examples = _examples(self.panel, self.returns, self.macro, self.series, self.memo)
        return _origins(examples, max(first, self.start or ""), self.tickers, self.listings)


@monthly_asset(group="forecasts", columns=FORECAST, part_of="fundamental_forecasts")
def forecast_points(wanted: Wanted, filed: NewlyFiled, fits: YearsFits, workers: Workers) -> Iterator[Partition]:
    """One row per newly filed quarter, target and model: the forecast of the next quarter."""
    origins = filed.origins(wanted[0])
    naive = [Job(target, NAIVE, 12 * year) for target, rows in origins.items() for year in np.unique(rows.month // 12)]
    jobs = [job for job in naive + _fitted_jobs(fits) if len(job.rows(origins).month)]
    return partitions_of(list(workers.map(_forecast, origins, jobs)), wanted)


def _explain(origins: Mapping[str, Examples], job: Job) -> pd.DataFrame:
    rows = job.rows(origins)
    shap = pd.DataFrame(trees.explain(job.model, job.saved, rows), columns=[*rows.names, "base_value"])
    return shap.assign(**_point_columns(rows, job))


def _shap_columns(setup: Setup) -> Columns:
    return POINT | floats(
        base_value="The usual change from the baseline", **describe_features(setup.source.profile.macro_series)
    )


@monthly_asset(group="forecasts", columns=_shap_columns, part_of="fundamental_forecasts")
def forecast_shap(wanted: Wanted, filed: NewlyFiled, fits: YearsFits, workers: Workers) -> Iterator[Partition]:
    """One row per tree forecast: a base value and each feature's part, adding up to its change from the baseline."""
    origins = filed.origins(wanted[0])
    jobs = [job for job in _fitted_jobs(fits) if job.model in TREES and len(job.rows(origins).month)]
    columns = ["month", *POINT, "base_value", *describe_features(filed.series)]
    return partitions_of(
        [frame.reindex(columns=columns, fill_value=0.0) for frame in workers.map(_explain, origins, jobs)], wanted
    )


def _outcomes(forecasts: Months, panel: Months) -> pd.DataFrame:
    return with_outcomes(forecasts.read(), panel.read(["month", "ticker", "period_end", *TARGETS]))


def _winners(contests: Mapping[str, Contest], month: Month) -> dict[str, str]:
    return {target: contest.winner(months.number(month)) for target, contest in contests.items()}


@monthly_asset(
    group="forecasts",
    columns=FORECAST | floats(low="The 80% interval's floor.", high="Its ceiling.") | SERVED,
    on_request=True,
)
def fundamental_forecasts(
    wanted: Wanted,
    forecasts: Annotated[Months, History("forecast_points")],
    panel: Quarters,
    # Not read, but no forecast is served before it is explained.
    _explained: Annotated[Months, SameMonth("forecast_shap")],
    workers: Workers,
) -> Iterator[Partition]:
    """One row per newly filed quarter, target and model: next quarter's forecast, its 80% interval, and if served."""
    if (points := _outcomes(forecasts, panel)).empty:
        yield from map(Partition, wanted)
        return
    points = points.join(pd.concat([intervals(rows) for _, rows in points.groupby(["target", "model"])]))
    chosen = workers.map(_winners, contests_in(points), wanted)
    for (month, rows), winners in zip(by_month(points, wanted), chosen, strict=True):
        pairs = zip(rows["target"].to_pylist(), rows["model"].to_pylist(), strict=True)
        served = np.array([winners[target] == model for target, model in pairs], bool)
        yield Partition(month, {name: rows[name] for name in rows.column_names} | {"served": served})


def _standings(contests: Mapping[str, Contest], month: Month) -> Partition:
    winners = _winners(contests, month)
    rows = leaderboard_rows(contests, months.number(month))
    served = rows["model"] == rows["target"].map(winners)
    ratios = {f"{row.target}_versus_naive": float(row.versus_naive) for row in rows[served].itertuples()}
    return Partition(month, rows.assign(served=served) if len(rows) else None, ratios)


def _with_interval(name: str, meaning: str) -> Columns:
    return floats(**{name: meaning, f"{name}_low": "Its 95% interval's floor.", f"{name}_high": "Its ceiling."})


LEADERBOARD = {
    **TARGET,
    **MODEL,
    **counts(points="Forecasts that have met their filing.", companies="Companies among them."),
    **_with_interval("mase", "The mean absolute error, over each company's usual yearly change."),
    **_with_interval("versus_naive", "That over the seasonal naive's."),
    **floats(coverage="The share of outcomes inside the 80% interval."),
    **floats(interval_score="That interval's mean width plus ten times any miss, scaled as in MASE."),
    **SERVED,
}


@monthly_asset(group="forecasts", columns=LEADERBOARD, on_request=True)
def forecast_leaderboard(wanted: Wanted, forecasts: Served, panel: Quarters, workers: Workers) -> Iterator[Partition]:
    """One row per target and model: MASE with 95% intervals, on all the forecasts settled so far."""
    return workers.map(_standings, contests_in(_outcomes(forecasts, panel)), wanted)


@monthly_asset(group="forecasts", columns=TICKER | floats(**FORECAST_FACTORS), part_of="factor_panel")
def forecast_features(wanted: Wanted, forecasts: Served, panel: Quarters, listings: Listings) -> Iterator[Partition]:
    """One row per ticker: forecast growth and the latest surprise, for the feature set `forecast`."""
    served, companies = _outcomes(forecasts, panel).query("served"), companies_in(listings)
    listed_in = month_numbers(companies["month"])
    for month in wanted:
        listed = companies[listed_in == months.number(month)]
        yield Partition(month, listed.join(signals(served, months.number(month)), "company", how="inner"))
