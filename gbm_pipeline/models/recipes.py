"""The two recipes, and the settings laid over them."""

from dataclasses import dataclass, fields, replace
from typing import Any

from gbm_pipeline.config.research import Model


@dataclass(frozen=True)
class Recipe:
    """The defaults are the `vintages` recipe for LightGBM."""

    target: str = "rank"
    sector_neutral: bool = True
    volatility_neutral: float = 0.5
    vintages: int = 12
    trees: int = 20
    depth: int = 3
    rate: float = 0.25
    bins: int = 32
    leaf_rows: int = 200
    feature_fraction: float = 0.5
    sample_features_per_node: bool = False
    row_fraction: float = 1.0
    extra_trees: bool = True
    l2: float = 0.0


RECIPES = {
    "vintages": Recipe(),
    "classic": Recipe(
        target="raw",
        sector_neutral=False,
        volatility_neutral=0.0,
        vintages=1,
        trees=300,
        depth=4,
        rate=0.05,
        bins=255,
        leaf_rows=20,
        feature_fraction=0.7,
        row_fraction=0.8,
        extra_trees=False,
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
    chosen = {field.name: getattr(settings, field.name, None) for field in fields(Recipe)}
    recipe = replace(recipe, **{name: value for name, value in chosen.items() if value is not None})
    return recipe if fitted else replace(recipe, vintages=1)


def leaf_rows_for(recipe: Recipe, rows: int) -> int:
    """Small panels get smaller leaves, so that trees on 30 stocks still split."""
    return min(recipe.leaf_rows, max(5, rows // 50))
