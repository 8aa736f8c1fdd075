"""The whole of gbm.toml."""

from pathlib import Path
from typing import Any, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from gbm_pipeline.common.months import Month
from gbm_pipeline.config.base import MonthSetting, Section
from gbm_pipeline.config.data import Checks, Data, Demo, Universe
from gbm_pipeline.config.forecasts import Forecasts
from gbm_pipeline.config.live import Live
from gbm_pipeline.config.own_models import Blend, ModelNames, OwnName, with_model_files
from gbm_pipeline.config.portfolio import Costs, Evaluation, Portfolio
from gbm_pipeline.config.research import Compute, Features, Model


class Settings(Section):
    source: str = Field("demo", min_length=1, description="A source folder, `live` or `demo`.")
    data_dir: Path = Field(Path("data"), description="Where results are stored.")
    start: MonthSetting | None = Field(None, description="First month to score; as early as possible if unset.")
    end: MonthSetting | None = Field(None, description="Last month to build; the newest finished one if unset.")
    models: ModelNames = Field(
        ("xgboost", "lightgbm", "ridge", "ensemble"),
        min_length=1,
        description="Models to run: names, estimators as `file.py:name` or `file.pkl`, or files of scores.",
    )
    model_files: dict[OwnName, str] = Field({}, description="Names of your choice for such estimators and files.")
    blends: dict[OwnName, Blend] = Field({}, description="Named blends of models. One runs when `models` names it.")
    demo: Demo = Field(default_factory=Demo)
    live: Live = Field(default_factory=Live)
    data: Data = Field(default_factory=Data)
    checks: Checks = Field(default_factory=Checks)
    universe: Universe = Field(default_factory=dict, validate_default=True)
    features: Features = Field(default_factory=Features)
    model: Model = Field(default_factory=Model)
    portfolio: Portfolio = Field(default_factory=Portfolio)
    costs: Costs = Field(default_factory=Costs)
    evaluation: Evaluation = Field(default_factory=Evaluation)
    forecasts: Forecasts = Field(default_factory=Forecasts)
    compute: Compute = Field(default_factory=Compute)
    experiments: dict[str, dict[str, Any]] = Field({}, description="Named changes to these settings, for gbm compare.")

    @model_validator(mode="before")
    @classmethod
    def _models_go_by_name(cls, values: Any) -> Any:
        return with_model_files(values) if isinstance(values, dict) else values

    @field_validator("universe", mode="before")
    @classmethod
    def _floors_in_the_currency(cls, given: Any, earlier: ValidationInfo) -> Any:
        data = earlier.data.get("data")
        return data.usual_floors | given if data and isinstance(given, dict) else given

    @model_validator(mode="after")
    def _range_runs_forwards(self) -> Self:
        if self.start and self.end and self.start > self.end:
            raise ValueError(f"start {self.start} is after end {self.end}; swap them")
        return self

    @property
    def headline(self) -> str:
        """The model that summaries and picks lead with."""
        return "ensemble" if "ensemble" in self.models else self.models[0]

    @property
    def inception(self) -> Month | None:
        """The month from which books replay; None means from the first score."""
        return self.portfolio.inception or self.start
