"""What all sections of the settings share."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict

from gbm_pipeline.common import months


def listed(value: object) -> object:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


Values = dict[str, Any]
"""Settings in the shape of gbm.toml, before they are validated."""
MonthSetting = Annotated[str, BeforeValidator(months.parse)]
Names = Annotated[tuple[str, ...], BeforeValidator(listed)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)
