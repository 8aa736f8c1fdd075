"""Settings for the live sources. Keys are no settings, because settings are stored."""

import re
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator

from gbm_pipeline.common.tickers import canonical
from gbm_pipeline.config.base import MonthSetting, Names, Section

UNIVERSE_KEYS = ("tickers", "universe_file", "membership")
REMEMBERED_KEYS = (*UNIVERSE_KEYS, "aliases", "history_start", "filings", "ciks", "macro")
"""What to download. Where the settings are silent on these, the data directory's last fetch decides."""
SERIES_ID = re.compile(r"[A-Z0-9_]{1,40}")


class Live(Section):
    tickers: Names = Field((), description="Tickers to download.")
    universe_file: Path | None = Field(None, description="Instead of tickers: a list, or a CSV with a ticker column.")
    membership: str | None = Field(
        None,
        description="Instead of tickers: path or URL of a table of ticker, start_date, end_date, up to 50 MB. A URL "
        "is stored with the settings, so keep tokens out of it.",
    )
    aliases: Path | None = Field(None, description="Renames for `membership`: a CSV of ticker, former_ticker, until.")
    history_start: MonthSetting | None = Field(
        None,
        description="First month of prices; 2005-01 if unset. Scores begin two years later. It shapes every fit, so "
        "a change after results are published needs `gbm fetch --refresh`.",
    )
    filings: bool = Field(True, description="Download fundamentals and sectors from the SEC.")
    ciks: dict[str, tuple[Annotated[int, Field(ge=1, lt=10**10)], ...]] = Field(
        {}, description="All of a ticker's CIKs, in place of the SEC's own list."
    )
    macro: Names = Field(("T10Y2Y", "VIXCLS", "BAA10Y", "DGS3MO"), description="FRED series to download.")
    bulk_from: int = Field(
        1500, ge=1, description="From this many companies on, the SEC's bulk zip is downloaded. Allow 2 GB for it."
    )
    connections: int = Field(4, ge=1, le=32, description="Downloads at once.")
    timeout: float = Field(30.0, gt=0, le=600, description="Seconds to wait for a service.")
    attempts: int = Field(4, ge=1, le=10, description="Tries for each download.")
    backoff: float = Field(2.0, ge=0, le=60, description="Seconds before the second try; doubles with each one.")
    yahoo_rate: float = Field(4.0, ge=0.01, le=1000, description="Most requests a second to Yahoo.")
    sec_rate: float = Field(
        8.0,
        ge=0.01,
        le=10,
        description="Most requests a second to the SEC, which allows 10 from all your machines together.",
    )

    @field_validator("ciks", mode="before")
    @classmethod
    def _by_canonical_ticker(cls, given: object) -> object:
        if not isinstance(given, dict):
            return given
        return {canonical(ticker): [ciks] if isinstance(ciks, int) else ciks for ticker, ciks in given.items()}

    @field_validator("macro")
    @classmethod
    def _are_series_ids(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if odd := [name for name in names if not SERIES_ID.fullmatch(name.upper())]:
            raise ValueError(f"{odd[0]!r} is not a FRED series id, such as T10Y2Y")
        return tuple(name.upper() for name in names)

    @model_validator(mode="after")
    def _one_universe(self) -> Self:
        if len(given := [key for key in UNIVERSE_KEYS if getattr(self, key)]) > 1:
            raise ValueError(f"{' and '.join(given)} each name the universe; keep one")
        return self
