"""The two recipes, and the settings laid over them."""

from dataclasses import dataclass, fields, replace
from typing import Any

from gbm_pipeline.config.research import Model


@dataclass(frozen=True)
class Recipe:
    target: str
    vintages: int
    trees: int
    depth: int
    rate: float
    bins: int
    leaf_rows: int
    feature_fraction: float
    row_fraction: float
    extra_trees: bool
    l2: float
    sample_features_per_node: bool = False
    sector_neutral: bool = False
    volatility_neutral: float = 0.0


RECIPES = {
    "vintages": Recipe(
        "rank",
        12,
        20,
        4,
        0.25,
        32,
        200,
        0.7,
        1.0,
        extra_trees=True,
        l2=0.0,
        sector_neutral=True,
        volatility_neutral=0.5,
    ),
    "classic": Recipe("raw", 1, 300, 4, 0.05, 255, 20, 0.7, 0.8, extra_trees=False, l2=1.0),
}
XGBOOST_CHANGES: dict[str, dict[str, Any]] = {
    "vintages": {"trees": 15, "rate": 0.2, "feature_fraction": 0.4, "sample_features_per_node": True, "l2": 1.0},
    "classic": {"leaf_rows": 1},
}


def recipe_for(settings: Model, model: str, fitted: bool = True) -> Recipe:
    recipe = RECIPES[settings.recipe]
    if model.startswith("xgboost"):
        recipe = replace(recipe, **XGBOOST_CHANGES[settings.recipe])
    chosen = {field.name: getattr(settings, field.name, None) for field in fields(Recipe)}
    recipe = replace(recipe, **{name: value for name, value in chosen.items() if value is not None})
    return recipe if fitted else replace(recipe, vintages=1)


def leaf_rows_for(recipe: Recipe, rows: int) -> int:
    """Small panels get smaller leaves, so that trees on 30 stocks still split."""
    return min(recipe.leaf_rows, max(5, rows // 50))
