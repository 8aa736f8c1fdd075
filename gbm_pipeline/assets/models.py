"""Scores from the walk-forward fits, and the SHAP values that explain them."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Annotated, Any, NamedTuple

import numpy as np

from gbm_pipeline.assets.fits import Device
from gbm_pipeline.common import months
from gbm_pipeline.common.arrays import month_numbers, month_slices
from gbm_pipeline.common.months import Month
from gbm_pipeline.config import Settings
from gbm_pipeline.engine.asset import MODEL, TICKER, Columns, floats, monthly_asset
from gbm_pipeline.engine.checks import Check, Measurement, warning
from gbm_pipeline.engine.features import ExplainedNames, FeatureNames, explained_factors
from gbm_pipeline.engine.needs import Derived, Memo, ModelName, Recent, SameMonth, Setup, Wanted, of_members
from gbm_pipeline.engine.stored_months import Months, Partition, by_month, chunks
from gbm_pipeline.engine.workers import Workers
from gbm_pipeline.models.catalogue import MODELS
from gbm_pipeline.models.data import Features
from gbm_pipeline.models.recipes import recipe_for
from gbm_pipeline.models.walk_forward import average_vintages
from gbm_pipeline.store.manifests import Metadata

CHUNK_MONTHS = 60
ADDITIVITY_TOLERANCE = 1e-5
SMALLEST_SCORE_RANGE = 1e-9


@Check
def score_coverage(found: Metadata, settings: Settings) -> Measurement | None:
    """Every eligible name has a finite score."""
    if (share := found.get("scored_share")) is None:
        return None
    return Measurement(share == 1, share, 1, f"{share:.1%} of the names have a score")


@warning
def varied_scores(found: Metadata, settings: Settings) -> Measurement | None:
    """The scores are not all the same, which would leave the book to a tie-break."""
    if (size := found.get("score_range")) is None:
        return None
    return Measurement(size > SMALLEST_SCORE_RANGE, size, SMALLEST_SCORE_RANGE, f"the scores span {size:.3g}")


@Check
def training_ends_in_time(found: Metadata, settings: Settings) -> Measurement | None:
    """The last month that was learned from had its whole label by this month's close."""
    if (gap := found.get("months_since_training")) is None:
        return None
    return Measurement(
        gap >= settings.model.horizon, gap, settings.model.horizon, f"the fit learned from {found['training_window']}"
    )


@Check
def shap_additivity(found: Metadata, settings: Settings) -> Measurement | None:
    """Each score equals its base value plus its SHAP values."""
    if (error := found.get("additivity_error")) is None:
        return None
    words = f"the SHAP values miss the scores by up to {error:.2g}"
    return Measurement(error <= ADDITIVITY_TOLERANCE, error, ADDITIVITY_TOLERANCE, words)


def _has_fits(setup: Setup) -> bool:
    return not MODELS[setup.model].members


def _vintages(setup: Setup) -> int:
    return recipe_for(setup.settings.model, setup.model, MODELS[setup.model].fitted).vintages


LatestFits = Annotated[Months | None, Recent("fits", lambda setup: _vintages(setup) - 1, when=_has_fits)]
Panel = Annotated[Months | None, SameMonth("normalised_panel", when=_has_fits)]
Vintages = Annotated[int, Derived(_vintages)]


class Output(NamedTuple):
    tickers: Any
    values: np.ndarray
    """Scores, or SHAP values with the base value last."""
    metadata: Metadata


@monthly_asset(
    group="models",
    columns=TICKER | MODEL | floats(score="Higher means a better expected rank of next month's return."),
    checks=[score_coverage, varied_scores, training_ends_in_time],
    per_model=True,
    from_start=True,
)
def oos_predictions(
    wanted: Wanted,
    model: ModelName,
    fits: LatestFits,
    panel: Panel,
    members: Annotated[list[Months], of_members("oos_predictions")],
    names: FeatureNames,
    vintages: Vintages,
    device: Device,
    workers: Workers,
    memo: Memo,
) -> Iterator[Partition]:
    """One row per eligible ticker and model: the score for next month, from fits on earlier months only."""
    if fits and panel:
        average = partial(average_vintages, model, vintages, device, workers.map, explain=False)
        outputs = _from_fits(wanted, fits, panel, names, memo, average)
    else:
        outputs = _mean_of_members(wanted, members, ["score"])
    for month, output in zip(wanted, outputs, strict=True):
        if output is None:
            yield Partition(month)
            continue
        scores, trained_to = output.values.ravel(), output.metadata["training_window"][-7:]
        found = {
            "scored_share": float(np.isfinite(scores).mean()),
            "score_range": float(np.ptp(np.nan_to_num(scores))),
            "months_since_training": months.number(month) - months.number(trained_to),
        }
        yield Partition(month, {"ticker": output.tickers, "score": scores}, output.metadata | found)


def _shap_columns(setup: Setup) -> Columns:
    parts = {factor.name: f"What {factor.name} adds to the score." for factor in explained_factors(setup)}
    return TICKER | MODEL | floats(base_value="The score of a name about which nothing is known.", **parts)


@monthly_asset(group="models", columns=_shap_columns, checks=[shap_additivity], per_model=True, from_start=True)
def shap_values(
    wanted: Wanted,
    model: ModelName,
    fits: LatestFits,
    panel: Panel,
    members: Annotated[list[Months], of_members("shap_values")],
    scores: Annotated[Months, SameMonth("oos_predictions")],
    names: FeatureNames,
    explained: ExplainedNames,
    vintages: Vintages,
    device: Device,
    workers: Workers,
    memo: Memo,
) -> Iterator[Partition]:
    """One row per score: a base value and each feature's contribution, which add up to the score."""
    if fits and panel:
        average = partial(average_vintages, model, vintages, device, workers.map, explain=True)
        outputs = _from_fits(wanted, fits, panel, names, memo, average)
    else:
        names, outputs = explained, _mean_of_members(wanted, members, [*explained, "base_value"])
    for output, (month, scored) in zip(outputs, by_month(scores.read(["month", "score"]), wanted), strict=True):
        if output is None:
            yield Partition(month)
            continue
        error = float(np.abs(output.values.sum(1) - scored["score"].to_numpy()).max())
        rows = dict.fromkeys(explained, np.zeros(len(scored))) | dict(
            zip([*names, "base_value"], output.values.T, strict=True)
        )
        yield Partition(month, {"ticker": output.tickers, **rows}, {"additivity_error": error})


def _from_fits(
    wanted: list[Month], fits: Months, panel: Months, names: list[str], memo: Memo, average: Callable[..., Iterator]
) -> Iterator[Output | None]:
    def load() -> tuple[Any, Features, np.ndarray]:
        rows = panel.read(["month", "ticker", *names])
        known = rows[names].notna().to_numpy().mean(1) if names else np.ones(len(rows))
        return rows["ticker"].array, Features.from_panel(rows, names), known

    tickers, features, known = memo("features", [panel, names], load)
    saved = {months.number(month): content for month, content in fits.attachments().items()}
    averages = average(features, saved)
    for month in wanted:
        rows = features.rows(months.number(month), months.number(month))
        if rows.stop == rows.start or months.number(month) not in saved:
            yield None
            continue
        (_, values, count), fit = next(averages), fits.manifests[month]
        found = {"fits_averaged": count, "coverage": float(known[rows].mean()), "saved_model": fit.attachment}
        yield Output(tickers[rows], values, fit.metadata | found)


def _mean_of_members(wanted: list[Month], members: list[Months], columns: list[str]) -> Iterator[Output | None]:
    for chunk in chunks(wanted, CHUNK_MONTHS):
        frames = [member.needed_by(chunk).read(["month", "ticker", *columns]) for member in members]
        mean = np.mean([frame[columns].to_numpy() for frame in frames], axis=0)
        rows_of = month_slices(month_numbers(frames[0]["month"]))
        for month in chunk:
            rows = rows_of.get(months.number(month))
            window = members[0].manifests[month].metadata.get("training_window")
            yield Output(frames[0]["ticker"].array[rows], mean[rows], {"training_window": window}) if rows else None
