"""Scores from the walk-forward fits, and the SHAP values that explain them."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np

from gbm_pipeline.assets.scoring import FromFile, FromFits, FromMembers, Output, Outputs
from gbm_pipeline.common import months
from gbm_pipeline.config import Settings
from gbm_pipeline.engine.asset import MODEL, TICKER, Columns, floats, monthly_asset
from gbm_pipeline.engine.checks import Check, Measurement, warning
from gbm_pipeline.engine.features import ExplainedNames, explained_factors
from gbm_pipeline.engine.needs import SameMonth, Setup, Spec, Wanted, of_members
from gbm_pipeline.engine.stored_months import Months, Partition, by_month
from gbm_pipeline.store.manifests import Metadata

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


@monthly_asset(
    group="models",
    columns=TICKER | MODEL | floats(score="Higher means a better expected return next month, against the others."),
    checks=[score_coverage, varied_scores, training_ends_in_time],
    per_model=True,
    from_start=True,
)
def oos_predictions(
    wanted: Wanted, spec: Spec, fits: FromFits, members: FromMembers, file: FromFile
) -> Iterator[Partition]:
    """One row per eligible ticker and model: the score for next month, from fits on earlier months only."""
    outputs = file.outputs() if spec.scores else members.outputs() if spec.members else fits.outputs(explain=False)
    for month, output in zip(wanted, outputs, strict=True):
        if output is None:
            yield Partition(month)
            continue
        scores = output.values.ravel()
        found = {"scored_share": float(np.isfinite(scores).mean()), "score_range": float(np.ptp(np.nan_to_num(scores)))}
        if window := output.metadata.get("training_window"):
            found["months_since_training"] = months.number(month) - months.number(window[-7:])
        yield Partition(month, {"ticker": output.tickers, "score": scores}, output.metadata | found)


def _shap_columns(setup: Setup) -> Columns:
    parts = {factor.name: f"What {factor.name} adds to the score." for factor in explained_factors(setup)}
    return TICKER | MODEL | floats(base_value="The score of a name about which nothing is known.", **parts)


@monthly_asset(group="models", columns=_shap_columns, checks=[shap_additivity], per_model=True, from_start=True)
def shap_values(
    wanted: Wanted,
    spec: Spec,
    fits: FromFits,
    members: FromMembers,
    of_each_member: Annotated[list[Months], of_members("shap_values")],
    scores: Annotated[Months, SameMonth("oos_predictions")],
    explained: ExplainedNames,
) -> Iterator[Partition]:
    """One row per score: a base value and each feature's contribution, which add up to the score."""
    scored_months = [rows for _, rows in by_month(scores.read(["month", "ticker", "score"]), wanted)]
    outputs: Outputs
    if spec.members:
        names, outputs = explained, members.outputs(of_each_member, explained)
    elif spec.scores:  # No feature here made them, so all of a score is base value.
        names, outputs = [], (Output(rows["ticker"], rows["score"].to_numpy()[:, None], {}) for rows in scored_months)
    else:
        names, outputs = fits.names, fits.outputs(explain=True)
    for month, output, scored in zip(wanted, outputs, scored_months, strict=True):
        if output is None or not len(scored):
            yield Partition(month)
            continue
        error = float(np.abs(output.values.sum(1) - scored["score"].to_numpy()).max())
        rows = dict.fromkeys(explained, np.zeros(len(scored))) | dict(
            zip([*names, "base_value"], output.values.T, strict=True)
        )
        yield Partition(month, {"ticker": output.tickers, **rows}, {"additivity_error": error})
