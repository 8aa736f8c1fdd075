"""Quarters as first filed, the forecasts of the next, and their scores."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from gbm_pipeline import months
from gbm_pipeline.arrays import month_numbers
from gbm_pipeline.errors import DataCheckError
from gbm_pipeline.forecasts import quarters, trees
from gbm_pipeline.forecasts.columns import NAIVE, TARGETS, TREES
from gbm_pipeline.forecasts.examples import Examples
from gbm_pipeline.forecasts.forecasters import FEWEST_TRAINING_ROWS, FORECASTERS, require_installed
from gbm_pipeline.forecasts.scoring import Contest, intervals
from gbm_pipeline.forecasts.signals import signals
from gbm_pipeline.months import Month
from gbm_pipeline.steps.context import Partition, StepContext, by_month
from gbm_pipeline.steps.forecasts_inputs import load_examples, load_listings, load_origins, load_outcomes
from gbm_pipeline.steps.panel import ticker_ciks

# A few odd filers in a quiet month are no sign of a fault in reading.
FEWEST_UNRECONCILED = 10


class Job(NamedTuple):
    target: str
    model: str
    january: int
    saved: str = ""

    def rows(self, origins: Mapping[str, Examples]) -> Examples:
        return origins[self.target].take(origins[self.target].month // 12 == self.january // 12)


def _partitions(frames: Sequence[pd.DataFrame], wanted: Sequence[Month]) -> Iterator[Partition]:
    if not frames:
        return map(Partition, wanted)
    return (Partition(month, rows) for month, rows in by_month(pd.concat(frames), wanted))


def quarterly_panel(context: StepContext, wanted: Sequence[Month]) -> Iterator[Partition]:
    facts = context.read("edgar_facts", wanted, categories=["tag", "form", "accession"])
    if facts.empty:
        yield from map(Partition, wanted)
        return
    listed = load_listings(context, wanted).drop_duplicates("company")
    panel = quarters.quarterly_panel(facts, ticker_ciks(listed))
    # Quarters filed before a company is listed arrive with the listing.
    known = panel["filed"].map(facts.groupby("filed")["month"].first()).to_numpy("datetime64[ms]")
    panel["month"] = np.maximum(known, panel["ticker"].map(listed.set_index("ticker")["month"]).to_numpy(known.dtype))
    for month, rows in by_month(panel, wanted):
        verdicts = [verdict for target in TARGETS for verdict in rows[f"{target}_check"].to_pylist()]
        counts = {f"years_{name}": verdicts.count(name) for name in ("agrees", "restated", "unexplained")}
        odd, limit = counts["years_unexplained"], context.settings.forecasts.max_unreconciled
        if odd >= FEWEST_UNRECONCILED and odd > limit * sum(counts.values()):
            raise DataCheckError(
                "reconciliation",
                f"{month} failed the reconciliation check and was not stored: {odd} of {sum(counts.values())} annual "
                "figures miss their quarters' sum with no restatement; mend the source, or change "
                "forecasts.max_unreconciled",
            )
        yield Partition(month, rows, counts)


def _fit(examples: Mapping[str, Examples], job: Job) -> dict[str, object]:
    past = examples[job.target].settled_before(job.january)
    row = {"month": np.datetime64(job.january, "M"), "target": job.target, "model": job.model}
    return row | {"training_rows": len(past.month), "saved": FORECASTERS[job.model].fit(past)}


def forecast_fits(context: StepContext, wanted: Sequence[Month]) -> Iterator[Partition]:
    settings = context.settings.forecasts
    for model in settings.models:
        require_installed(model)
    januaries = [month for month in wanted if month.endswith("-01") and month[:4] >= (settings.start or "")[:4]]
    examples = load_examples(context, wanted) if januaries else {}
    for month in wanted:
        jobs = [
            Job(target, model, months.number(month))
            for target, rows in examples.items()
            if month in januaries and len(rows.settled_before(months.number(month)).month) >= FEWEST_TRAINING_ROWS
            for model in settings.models
            if model != NAIVE
        ]
        yield Partition(month, pd.DataFrame(context.workers.map(_fit, examples, jobs)) if jobs else None)


def _fitted_jobs(context: StepContext, wanted: Sequence[Month]) -> list[Job]:
    fits = context.read("forecast_fits", wanted)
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


def forecast_points(context: StepContext, wanted: Sequence[Month]) -> Iterator[Partition]:
    origins = load_origins(context, wanted)
    naive = [Job(target, NAIVE, 12 * year) for target, rows in origins.items() for year in np.unique(rows.month // 12)]
    jobs = [job for job in naive + _fitted_jobs(context, wanted) if len(job.rows(origins).month)]
    return _partitions(list(context.workers.map(_forecast, origins, jobs)), wanted)


def _explain(origins: Mapping[str, Examples], job: Job) -> pd.DataFrame:
    rows = job.rows(origins)
    shap = pd.DataFrame(trees.explain(job.model, job.saved, rows), columns=[*rows.names, "base_value"])
    return shap.assign(**_point_columns(rows, job))


def forecast_shap(context: StepContext, wanted: Sequence[Month]) -> Iterator[Partition]:
    origins, columns = load_origins(context, wanted), list(context.catalog.columns(context.node))
    jobs = [job for job in _fitted_jobs(context, wanted) if job.model in TREES and len(job.rows(origins).month)]
    explained = context.workers.map(_explain, origins, jobs)
    return _partitions([frame.reindex(columns=columns, fill_value=0.0) for frame in explained], wanted)


def _contests(outcomes: pd.DataFrame) -> dict[str, Contest]:
    return {target: Contest(rows) for target in TARGETS if len(rows := outcomes[outcomes["target"] == target])}


def _winners(contests: Mapping[str, Contest], month: Month) -> dict[str, str]:
    return {target: contest.winner(months.number(month)) for target, contest in contests.items()}


def fundamental_forecasts(context: StepContext, wanted: Sequence[Month]) -> Iterator[Partition]:
    if (points := load_outcomes(context, wanted, "forecast_points")).empty:
        yield from map(Partition, wanted)
        return
    points = points.join(pd.concat([intervals(rows) for _, rows in points.groupby(["target", "model"])]))
    chosen = context.workers.map(_winners, _contests(points), wanted)
    for (month, rows), winners in zip(by_month(points, wanted), chosen, strict=True):
        pairs = zip(rows["target"].to_pylist(), rows["model"].to_pylist(), strict=True)
        served = np.array([winners[target] == model for target, model in pairs], bool)
        yield Partition(month, {name: rows[name] for name in rows.column_names} | {"served": served})


def _standings(contests: Mapping[str, Contest], month: Month) -> Partition:
    winners = _winners(contests, month)
    rows = [
        row | {"target": target, "served": row["model"] == winners[target]}
        for target, contest in contests.items()
        for row in contest.standings(months.number(month))
    ]
    ratios = {f"{row['target']}_versus_naive": float(row["versus_naive"]) for row in rows if row["served"]}
    return Partition(month, pd.DataFrame(rows) if rows else None, ratios)


def forecast_leaderboard(context: StepContext, wanted: Sequence[Month]) -> Iterator[Partition]:
    return context.workers.map(_standings, _contests(load_outcomes(context, wanted, "fundamental_forecasts")), wanted)


def forecast_features(context: StepContext, wanted: Sequence[Month]) -> Iterator[Partition]:
    forecasts, listings = load_outcomes(context, wanted, "fundamental_forecasts"), load_listings(context, wanted)
    served, listed_in = forecasts[forecasts["served"]], month_numbers(listings["month"])
    for month in wanted:
        listed = listings[listed_in == months.number(month)]
        yield Partition(month, listed.join(signals(served, months.number(month)), "company", how="inner"))
