"""The Python API: what `gbm_pipeline.open` returns."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from plotly import graph_objects

from gbm_pipeline.common import months
from gbm_pipeline.errors import GbmError, NotFoundError, unknown
from gbm_pipeline.report import plots
from gbm_pipeline.report.blocks import Block, Chart
from gbm_pipeline.report.page import subject
from gbm_pipeline.report.tabs import TABS
from gbm_pipeline.report.tabs.stock import stock
from gbm_pipeline.results import forecasts, stocks
from gbm_pipeline.results.alphalens import alphalens_inputs
from gbm_pipeline.results.attribution import Attribution
from gbm_pipeline.results.picks import Explanation, explain, picks
from gbm_pipeline.results.return_attribution import ReturnAttribution, return_attribution
from gbm_pipeline.results.risk import BookRisk, book_risk, holdings_risk
from gbm_pipeline.results.scenario import Scenario


class Study(Scenario):
    """`model` defaults to the headline model and `month` to the newest. All of `Results` is here too."""

    def __repr__(self) -> str:
        return f"<{subject(self, self.model())}{', synthetic' * self.synthetic}>"

    def scores(self, model: str | None = None, month: str | None = None) -> pd.DataFrame:
        """Scores with ranks and percentiles: of every month, unless one is named."""
        return stocks.ranked_scores(self, model, month)

    def history(self, ticker: str, model: str | None = None) -> pd.DataFrame:
        return stocks.history(self.scores(model), ticker)

    def picks(self, model: str | None = None, month: str | None = None) -> pd.DataFrame:
        """The book as it was run, whatever a scenario changes."""
        return picks(self, model, month)

    def explain(self, ticker: str, model: str | None = None, month: str | None = None) -> Explanation:
        return explain(self, ticker, model, month)

    def attribution(self, model: str | None = None) -> Attribution:
        return Attribution(self, model)

    def risk(
        self,
        model: str | None = None,
        month: str | None = None,
        holdings: str | Path | Mapping[str, float] | pd.Series | None = None,
        capital: float | None = None,
    ) -> BookRisk:
        """Of the book as it was run, or of `holdings`: a file of shares, or weights by ticker."""
        if isinstance(holdings, str | Path):
            return holdings_risk(self, Path(holdings).expanduser(), model, month, capital)
        return book_risk(self, model, month, holdings, capital)

    def return_attribution(
        self, model: str | None = None, first: str | None = None, last: str | None = None
    ) -> ReturnAttribution:
        """The net return earned from `first` to `last`, by factor, sector, name and cost."""
        return return_attribution(self, model, first, last)

    def forecast(self, ticker: str) -> forecasts.CompanyForecast:
        return forecasts.company_forecast(self, ticker)

    def leaderboard(self) -> pd.DataFrame:
        return forecasts.leaderboard(self)

    def alphalens(self, model: str | None = None) -> tuple[pd.Series, pd.DataFrame]:
        """`factor` and `prices` for alphalens; one period is one month."""
        return alphalens_inputs(self, model)

    def scenario(
        self,
        first: str | None = None,
        last: str | None = None,
        portfolio: Mapping[str, Any] | None = None,
        costs: Mapping[str, Any] | None = None,
    ) -> Study:
        """The stored results over other months or under other settings, without a refit."""
        try:
            first, last = (month and months.parse(month) for month in (first, last))
        except ValueError as error:
            raise GbmError(str(error)) from None
        return Study(self._books, first, last, portfolio, costs)

    def figures(self, tab: str = "overview", model: str | None = None) -> dict[str, graph_objects.Figure]:
        """The figures of one of the report's tabs, by name."""
        tabs = {known.name: known for known in TABS}
        if tab not in tabs:
            raise NotFoundError(unknown("tab", tab, tabs))
        return self._figures(tabs[tab].build(self, self.model(model)))

    def stock_figures(self, ticker: str, model: str | None = None) -> dict[str, graph_objects.Figure]:
        """The figures of the dashboard's page for one stock."""
        return self._figures(stock(self, self.model(model), self.history(ticker, model)))

    def _figures(self, blocks: list[Block]) -> dict[str, graph_objects.Figure]:
        return {
            chart.name: graph_objects.Figure(plots.styled(chart.figure)).update_layout(
                title={"text": plots.label(chart.title + " (synthetic data)" * self.synthetic), "y": 0.98},
                margin={"t": 80},
                height=chart.figure["layout"]["height"] + 60,
            )
            for chart in blocks
            if isinstance(chart, Chart)
        }
