"""The two recipes, and the settings laid over them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from gbm_pipeline.config.research import Model

SURVIVOR_PROOF_SIGNS = {
    "dollar_volume": 1,
    "size": 1,
    "illiquidity": -1,
    "realized_vol": -1,
    "idio_vol": -1,
    "high_52w": 1,
}
"""Among survivors, the small, the volatile and the fallen are those that recovered. Scores may move only these ways."""


@dataclass(frozen=True)
class Recipe:
    """The defaults are the `vintages` recipe for LightGBM."""

    target: str = "clipped"
    prior_ic: float = 0.02
    sector_neutral: bool = True
    volatility_neutral: float = 0.5
    survivor_proof: bool = True
    vintages: int = 12
    trees: int = 20
    depth: int = 3
    rate: float = 0.15
    bins: int = 32
    leaf_rows: int = 200
    feature_fraction: float = 0.5
    sample_features_per_node: bool = False
    row_fraction: float = 1.0
    extra_trees: bool = False
    l2: float = 0.0

    def signs(self, names: Sequence[str]) -> list[int]:
        """For each feature: 1 if a higher value may never lower a score, -1 if it may never raise one, else 0."""
        return [SURVIVOR_PROOF_SIGNS.get(name, 0) * self.survivor_proof for name in names]


RECIPES = {
    "vintages": Recipe(),
    "classic": Recipe(
        target="raw",
        prior_ic=0.0,
        sector_neutral=False,
        volatility_neutral=0.0,
        survivor_proof=False,
        vintages=1,
        trees=300,
        depth=4,
        rate=0.05,
        bins=255,
        leaf_rows=20,
        feature_fraction=0.7,
        row_fraction=0.8,
        l2=1.0,
    ),
}
XGBOOST_CHANGES: dict[str, dict[str, Any]] = {
    "vintages": {
        "trees": 15,
        "depth": 4,
        "rate": 0.2,
        "feature_fraction": 0.4,
        "sample_features_per_node": True,
        "l2": 1.0,
    },
    "classic": {"leaf_rows": 1},
}


def recipe_for(settings: Model, model: str, fitted: bool = True) -> Recipe:
    recipe = RECIPES[settings.recipe]
    if model.startswith("xgboost"):
        recipe = replace(recipe, **XGBOOST_CHANGES[settings.recipe])
    if settings.target not in (None, recipe.target):  # Whoever names another label gets just that one.
        recipe = replace(recipe, prior_ic=0.0)
    chosen = {field.name: getattr(settings, field.name, None) for field in fields(Recipe)}
    recipe = replace(recipe, **{name: value for name, value in chosen.items() if value is not None})
    return recipe if fitted else replace(recipe, vintages=1)


def leaf_rows_for(recipe: Recipe, rows: int) -> int:
    """Small panels get smaller leaves, so that trees on 30 stocks still split."""
    return min(recipe.leaf_rows, max(5, rows // 50))
