"""Where a model's scores and SHAP values come from: its fits, its members, or a file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np
import pandas as pd

from gbm_pipeline.assets.fits import Device
from gbm_pipeline.common import months
from gbm_pipeline.common.arrays import month_numbers, month_slices
from gbm_pipeline.config.own_models import Blend
from gbm_pipeline.config.research import Model
from gbm_pipeline.engine.asset import Inputs
from gbm_pipeline.engine.features import FeatureNames
from gbm_pipeline.engine.needs import (
    ALL_HISTORY,
    Derived,
    History,
    Memo,
    Node,
    Recent,
    SameMonth,
    Setup,
    Several,
    Spec,
    Wanted,
    of_members,
)
from gbm_pipeline.engine.own_models import ScoresInFile
from gbm_pipeline.engine.stored_months import Months, chunks
from gbm_pipeline.engine.workers import Workers
from gbm_pipeline.errors import GbmError, some
from gbm_pipeline.models import blending
from gbm_pipeline.models.baselines import scorable
from gbm_pipeline.models.data import Features
from gbm_pipeline.models.recipes import recipe_for
from gbm_pipeline.models.walk_forward import average_vintages
from gbm_pipeline.store.manifests import Metadata

CHUNK_MONTHS = 60


class Output(NamedTuple):
    tickers: Any
    values: np.ndarray
    """Scores, or SHAP values with the base value last."""
    metadata: Metadata


Outputs = Iterator[Output | None]
"""One for each wanted month; None where the model has no scores."""


def _vintages(setup: Setup) -> int:
    return recipe_for(setup.settings.model, setup.model, setup.spec.fitted).vintages


def _has_fits(setup: Setup) -> bool:
    return setup.spec.has_fits


@dataclass(frozen=True)
class FromFits(Inputs):
    wanted: Wanted
    spec: Spec
    fits: Annotated[Months, Recent("fits", lambda setup: _vintages(setup) - 1, when=_has_fits)]
    panel: Annotated[Months, SameMonth("normalised_panel", when=_has_fits)]
    names: FeatureNames
    vintages: Annotated[int, Derived(_vintages)]
    device: Device
    workers: Workers
    memo: Memo

    def outputs(self, explain: bool) -> Outputs:
        tickers, features, known = self.memo("features", [self.panel, self.names], self._load)
        saved = {months.number(month): content for month, content in self.fits.attachments().items()}
        learner, mapper = self.spec.learner, self.workers.map
        averages = average_vintages(learner, self.vintages, self.device, mapper, features, saved, explain)
        for month in self.wanted:
            rows = features.rows(months.number(month), months.number(month))
            if rows.stop == rows.start or months.number(month) not in saved:
                yield None
                continue
            (_, values, count), fit = next(averages), self.fits.manifests[month]
            found = {"fits_averaged": count, "coverage": float(known[rows].mean()), "saved_model": fit.attachment}
            yield Output(tickers[rows], values, fit.metadata | found)

    def _load(self) -> tuple[Any, Features, np.ndarray]:
        rows = self.panel.read(["month", "ticker", *self.names])
        known = rows[self.names].notna().to_numpy().mean(1) if self.names else np.ones(len(rows))
        return rows["ticker"].array, Features.from_panel(rows, self.names), known


def _warm_up(setup: Setup) -> Model | None:
    model = setup.settings.model
    return Model(horizon=model.horizon, min_months=model.min_months) if setup.spec.scores else None


@dataclass(frozen=True)
class FromFile(Inputs):
    wanted: Wanted
    spec: Spec
    given: ScoresInFile
    panel: Annotated[Months, History("normalised_panel", when=lambda setup: setup.spec.scores)]
    warm_up: Annotated[Model, Derived(_warm_up)]

    def outputs(self) -> Outputs:
        """For eligible names, and in months that have baselines to be judged against."""
        eligible = self.panel.read(["month", "ticker"])
        eligible = eligible[scorable(eligible, self.warm_up)]
        rows_of, given_in = (month_slices(month_numbers(rows["month"])) for rows in (eligible, self.given))
        for month in self.wanted:
            if (number := months.number(month)) not in rows_of or number not in given_in:
                yield None
                continue
            names, given = eligible["ticker"].iloc[rows_of[number]], self.given.iloc[given_in[number]]
            scores = given.set_index("ticker")["score"].reindex(names).dropna()
            if scores.empty:
                raise GbmError(
                    f"no ticker that {self.spec.scores} scores in {month} ({some(set(given['ticker']), 3)}) is "
                    f"eligible then ({some(set(names), 3)}); spell them as the source does"
                )
            yield Output(scores.index.array, scores.to_numpy(), {"coverage": len(scores) / len(names)})


def _with_a_record(setup: Setup) -> list[Node]:
    blend = setup.spec.blend
    return [Node("oos_predictions", member) for member in blend.models] if blend and blend.by_record else []


@dataclass(frozen=True)
class FromMembers(Inputs):
    wanted: Wanted
    blend: Annotated[Blend | None, Derived(lambda setup: setup.spec.blend)]
    scores: Annotated[list[Months], of_members("oos_predictions")]
    past_scores: Annotated[list[Months], Several(_with_a_record, ALL_HISTORY)]
    returns: Annotated[Months | None, History("monthly_returns", when=_with_a_record)]

    def outputs(self, shap: Sequence[Months] = (), features: Sequence[str] = ()) -> Outputs:
        """Scores, or with the members' `shap` their SHAP values."""
        if self.blend is None:
            return self._mean(shap, [*features, "base_value"]) if shap else self._mean(self.scores, ["score"])
        return self._blended(self.blend, shap, features)

    def _mean(self, members: Sequence[Months], columns: Sequence[str]) -> Outputs:
        for month, frames in zip(self.wanted, self._by_month(members, columns), strict=True):
            window = members[0].manifests[month].metadata.get("training_window")
            mean = np.mean([frame.to_numpy() for frame in frames], axis=0)
            yield Output(frames[0].index.array, mean, {"training_window": window}) if len(mean) else None

    def _blended(self, blend: Blend, shap: Sequence[Months], features: Sequence[str]) -> Outputs:
        returns = self.returns and self.returns.by_ticker("total_return")
        ics = [blending.monthly_ics(member.by_ticker("score"), returns) for member in self.past_scores]
        members = self._by_month(self.scores, ["score"]), self._by_month(shap, features)
        for month, scores, contributions in zip(self.wanted, *members, strict=True):
            if any(member.empty for member in scores):
                yield None
                continue
            fixed = np.array(blend.weights or np.ones(len(scores)))
            weights = blending.weights_by_record(ics, months.number(month)) if blend.by_record else fixed
            weights = weights / weights.sum()
            slopes = blending.slopes([member["score"] for member in scores], weights)
            found = blending.weighted_sum([member - member.mean() for member in scores], slopes)
            if shap:  # What no feature explains includes the part of a file's scores.
                parts = blending.weighted_sum(contributions, slopes)
                found = parts.assign(base_value=found["score"] - parts.sum(axis=1))
            noted = {f"weight_of_{name}": float(weight) for name, weight in zip(blend.models, weights, strict=True)}
            yield Output(found.index.array, found.to_numpy(), noted)

    def _by_month(self, members: Sequence[Months], columns: Sequence[str]) -> Iterator[list[pd.DataFrame]]:
        """For each wanted month, each member's rows by ticker."""
        for chunk in chunks(self.wanted, CHUNK_MONTHS):
            frames = [member.needed_by(chunk).read(["month", "ticker", *columns]) for member in members]
            rows_of = [month_slices(month_numbers(frame.pop("month"))) for frame in frames]
            frames = [frame.set_index("ticker") for frame in frames]
            for number in map(months.number, chunk):
                yield [frame.iloc[rows.get(number, slice(0))] for frame, rows in zip(frames, rows_of, strict=True)]
