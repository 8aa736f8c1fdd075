"""What drives a model's scores: importance over time and by family, and interactions."""

from functools import cached_property

import pandas as pd

from gbm_pipeline.errors import NotFoundError, unknown
from gbm_pipeline.models.data import NEUTRAL
from gbm_pipeline.models.interactions import conditional_effect, pair_strengths
from gbm_pipeline.results.picks import NOT_FEATURES
from gbm_pipeline.results.results import Results

ROLLING_MONTHS = 6
PAIRED_FEATURES = 16
SAMPLED_ROWS = 60_000
CONDITIONS = (("mom_12_1", "realized_vol"), ("book_yield", "roe"), ("mom_12_1", "reversal_1m"))
"""Momentum by volatility, value by quality, momentum by reversal."""


class Attribution:
    """Over all scored months. `shap` has a row per score and a column per name in `features`."""

    def __init__(self, results: Results, model: str | None = None) -> None:
        self._results = results
        scored = results.scored_months
        self.features = [name for name in results.snapshot.columns["shap_values"] if name not in NOT_FEATURES]
        table = results.table("shap_values", results.model(model), scored[0], scored[-1], ["month", *self.features])
        if table.empty:
            raise NotFoundError("these results have scores but no explanations yet; `gbm run` builds them")
        self.month: pd.Series = table["month"]
        self.shap: pd.DataFrame = table[self.features]
        self.families = {name: results.snapshot.factors[name].family for name in self.features}

    @cached_property
    def ranks(self) -> pd.DataFrame:
        """The features as the model saw them, row for row with `shap`."""
        first, last = (f"{month:%Y-%m}" for month in self.month.iloc[[0, -1]])
        panel = self._results.table("normalised_panel", None, first, last, ["month", *self.features])
        explained = panel["month"].isin(self.month.unique())
        return (panel if explained.all() else panel[explained].reset_index(drop=True))[self.features].fillna(NEUTRAL)

    @cached_property
    def monthly(self) -> pd.DataFrame:
        """Mean absolute contribution, months by features."""
        return self.shap.abs().groupby(self.month).mean()

    def importance(self) -> pd.Series:
        """Mean absolute contribution by feature, largest first."""
        rows = self.month.value_counts()
        return (self.monthly.mul(rows, axis=0).sum() / rows.sum()).sort_values(ascending=False)

    def rolling(self, months: int = ROLLING_MONTHS) -> pd.DataFrame:
        return self.monthly.rolling(months, min_periods=1).mean()

    def by_family(self) -> pd.DataFrame:
        """Mean absolute contribution, months by families. A family's contributions are added up first."""
        sums: dict[str, pd.Series] = {}
        for name, family in self.families.items():
            sums[family] = sums.get(family, 0) + self.shap[name]
        return pd.DataFrame(sums).abs().groupby(self.month).mean()

    def conditional(self, pairs: tuple[tuple[str, str], ...] | None = None) -> pd.DataFrame:
        """Columns: feature, given, lowest_decile, highest_decile.

        Each value is what being in the top half of `feature`, against the bottom half, adds to the score among the
        names in that decile of `given`.
        """
        for name in {name for pair in pairs or () for name in pair} - set(self.features):
            raise NotFoundError(unknown("feature", name, self.features))
        records = []
        for feature, given in pairs or [pair for pair in CONDITIONS if set(pair) <= set(self.features)]:
            contribution, own, other = (
                c.to_numpy() for c in (self.shap[feature], self.ranks[feature], self.ranks[given])
            )
            effects = (conditional_effect(contribution, own, inside) for inside in (other <= 0.1, other > 0.9))
            records.append((feature, given, *effects))
        return pd.DataFrame(records, columns=["feature", "given", "lowest_decile", "highest_decile"])

    def strongest_pairs(self, count: int = 10) -> pd.DataFrame:
        """Columns: first, second, strength (in score units). Searched among the most important features."""
        names = list(self.importance().index[:PAIRED_FEATURES])
        rows = slice(None, None, -(-len(self.shap) // SAMPLED_ROWS))
        strengths = pair_strengths(self.shap[names].iloc[rows].to_numpy(), self.ranks[names].iloc[rows].to_numpy())
        records = [(names[first], names[second], value) for (first, second), value in strengths.items() if value > 1e-9]
        pairs = pd.DataFrame(records, columns=["first", "second", "strength"])
        return pairs.sort_values("strength", ascending=False, ignore_index=True).head(count)
