"""What a source holds, from its panel alone: no model is fitted and no return is judged."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from gbm_pipeline.common.months import Month
from gbm_pipeline.common.sessions import sessions
from gbm_pipeline.portfolio.survivorship import UniverseRecord
from gbm_pipeline.results.results import Results
from gbm_pipeline.results.universe import universe_record
from gbm_pipeline.sources.source import Source


@dataclass(frozen=True)
class Inspection:
    results: Results
    """Built as far as `factor_panel`."""
    source: Source
    earliest_score: Month
    """Had every month eligible names."""
    failures: list[str]
    """The data checks at which a run would stop."""

    @cached_property
    def _days(self) -> pd.DataFrame:
        return self.results.table("raw_prices", columns=["ticker", "date"], categories=["ticker"])

    @cached_property
    def open_days(self) -> np.ndarray:
        built = list(self.results.snapshot.metadata["raw_prices"])
        days = sessions(built[0], built[-1], self.results.settings.data.exchange)
        return days[days >= self._days["date"].min()]

    @cached_property
    def empty_days(self) -> np.ndarray:
        """Trading days on which no name has a price."""
        return np.setdiff1d(self.open_days, self._days["date"].unique().to_numpy("datetime64[D]"))

    @cached_property
    def lives(self) -> pd.DataFrame:
        """By ticker: its first and last day, its prices, and the days between on which only it has none."""
        lives = self._days.groupby("ticker")["date"].agg(first="min", last="max", prices="size")
        traded = np.setdiff1d(self.open_days, self.empty_days)
        first, last = (np.searchsorted(traded, lives[end].to_numpy("datetime64[D]")) for end in ("first", "last"))
        return lives.assign(missing=last - first + 1 - lives["prices"])

    @cached_property
    def panel(self) -> pd.DataFrame:
        return self.results.table("factor_panel", categories=["ticker"])

    def attrition(self) -> pd.DataFrame:
        """By year. A name with a price in the last month has not ended."""
        first, last = self.lives["first"], self.lives["last"]
        ended = last[last < self.open_days[-1].astype("datetime64[M]")]
        years = range(first.min().year, last.max().year + 1)
        built = pd.Series([int(month[:4]) for month in self.results.snapshot.metadata["factor_panel"]])
        counts = {
            "new": first[first > first.min()].dt.year.value_counts(),
            "ended": ended.dt.year.value_counts(),
            "eligible": self.panel["month"].dt.year.value_counts() / built.value_counts(),
        }
        table = pd.DataFrame(counts).reindex(years).fillna(0)
        table["names"] = [((first.dt.year <= year) & (last.dt.year >= year)).sum() for year in years]
        return table.assign(share=table["ended"] / table["names"]).rename_axis("year").reset_index()

    @cached_property
    def scorable(self) -> list[Month]:
        """The months that a run would score: those with enough months of eligible names before them."""
        settings, with_names = self.results.settings, self.results.snapshot.months("factor_panel")
        trained = with_names[settings.model.min_months + settings.model.horizon - 1 :]
        return [month for month in trained if month >= max(self.earliest_score, settings.start or "")]

    @cached_property
    def scorable_rows(self) -> pd.DataFrame:
        """The whole panel if no month can be scored."""
        return self.panel[self.panel["month"] >= self.scorable[0]] if self.scorable else self.panel

    @cached_property
    def universe(self) -> UniverseRecord:
        returns = self.results.table("monthly_returns", None, self.scorable[0], self.scorable[-1], None, ["ticker"])
        return universe_record(self.results.snapshot, self.scorable, self.scorable_rows, returns)
