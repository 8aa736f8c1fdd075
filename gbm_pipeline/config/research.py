"""Settings for features and models."""

from pathlib import Path
from typing import Literal

from pydantic import Field, field_validator

from gbm_pipeline.config.base import Names, Section


class FeatureTable(Section):
    path: Path = Field(description="CSV or Parquet file: ticker, date (when the values became known), values.")
    expiry_days: int = Field(45, ge=1, le=36_500, description="Days after which a value counts as missing.")
    known_at_close: bool | None = Field(
        None, description="Values were known by the close of their date; otherwise they count from the next day."
    )

    @property
    def choices(self) -> list[object]:
        """All that can change a result, which the file's folder cannot."""
        return [self.path.name, self.expiry_days, *["known at close"] * bool(self.known_at_close)]


class Features(Section):
    sets: Names = Field(("core", "anomalies"), description="Feature sets that the models learn from.")
    tables: tuple[FeatureTable, ...] = Field((), description="Your own values, joined as of the date known.")
    functions: Names = Field((), description="Your own factors, each as `file.py:function` or `file.pkl`.")
    exclude: Names = Field((), description="Single features that the fitted models do not see.")


class Model(Section):
    """A setting left out takes the recipe's value for each learner."""

    recipe: Literal["vintages", "classic"] = Field("vintages", description="The starting point for all below.")
    target: Literal["clipped", "rank", "raw", "standardised"] | None = Field(
        None, description="Form of the return to learn; clipped by default."
    )
    prior_ic: float | None = Field(
        None,
        ge=0,
        le=0.2,
        description="Standard deviations of the `composite` rule, without size, that are added to each label. It is "
        "0.02 by default, and 0 with another recipe or target.",
    )
    sector_neutral: bool | None = Field(
        None, description="Learn the return over the sector's mean. Sectors of under ten names are pooled."
    )
    volatility_neutral: float | None = Field(
        None, ge=0, le=1, description="Share taken out of what volatility explains of each month's labels."
    )
    survivor_proof: bool | None = Field(
        None,
        description="Never reward a name for being small, volatile or fallen, as data without dead names would teach.",
    )
    horizon: Literal[1, 3, 6, 12] = Field(
        1, description="Months of return in the label. Results are still judged on the next month."
    )
    window: int | None = Field(
        None, ge=12, le=1200, description="Labelled months in a rolling window; expanding if unset."
    )
    max_rows: int = Field(
        250_000,
        ge=1000,
        description="Most rows that one fit of trees or a network sees; those of a score share them out.",
    )
    min_months: int = Field(12, ge=3, le=1200, description="Labelled months needed before the first fit.")
    vintages: int | None = Field(None, ge=1, le=60, description="Latest monthly fits that a score averages.")
    trees: int | None = Field(None, ge=1, le=5000, description="Trees in a booster.")
    depth: int | None = Field(None, ge=1, le=12, description="Depth of a tree.")
    rate: float | None = Field(None, gt=0, le=1, description="Learning rate.")
    bins: int | None = Field(None, ge=4, le=255, description="Equal-width bins for each feature.")
    leaf_rows: int | None = Field(
        None, ge=1, le=10**9, description="Fewest rows in a leaf; scaled down on small panels."
    )
    feature_fraction: float | None = Field(None, gt=0, le=1, description="Share of features sampled.")
    row_fraction: float | None = Field(None, gt=0, le=1, description="Share of rows sampled for each tree.")
    extra_trees: bool | None = Field(None, description="LightGBM tries one random threshold per feature.")
    l2: float | None = Field(None, ge=0, le=1e12, description="L2 penalty on leaf values.")
    seed: int = Field(0, ge=0, le=10**6, description="Combined with the month to seed each fit.")
    select: bool = Field(
        False, description="Keep only features whose IC has one sign in two of three chunks of the training window."
    )
    select_min_t: float = Field(1.0, ge=0, description="t-statistic that a chunk's mean IC needs in order to count.")
    tune: Literal["off", "grid", "optuna"] = Field(
        "off",
        description="Search over rate, trees and depth each January, on three purged folds of the training window.",
    )
    tune_trials: int = Field(12, ge=2, le=500, description="Trials in each Optuna search.")


class Compute(Section):
    workers: int | None = Field(None, ge=1, le=1024, description="Local threads; one per core if unset.")
    scheduler: str | None = Field(None, description="Address of a Dask scheduler, as tcp://host:port.")
    device: Literal["cpu", "cuda"] = Field("cpu", description="Where XGBoost fits and explains.")

    @field_validator("scheduler")
    @classmethod
    def _is_an_address(cls, address: str | None) -> str | None:
        if address is not None and not address.startswith(("tcp://", "tls://")):
            raise ValueError("must start with tcp:// or tls://")
        return address
