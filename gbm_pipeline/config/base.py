"""What all sections of the settings share."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict

from gbm_pipeline import months


def _listed(value: object) -> object:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


MonthSetting = Annotated[str, BeforeValidator(months.parse)]
Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)
