"""The Python API: what `gbm_pipeline.open`, `run` and `factor` return."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any

import pandas as pd
from plotly import graph_objects

from gbm_pipeline.apps import display
from gbm_pipeline.apps.factor_panels import with_factors
from gbm_pipeline.apps.inputs import Inputs
from gbm_pipeline.apps.running import build_aside
from gbm_pipeline.common import months
from gbm_pipeline.common.tickers import canonical
from gbm_pipeline.config.research import Features
from gbm_pipeline.engine.features import outline
from gbm_pipeline.errors import GbmError, NotFoundError, some, unknown
from gbm_pipeline.factors.registry import factors_in, set_names
from gbm_pipeline.report.blocks import Block, Notice
from gbm_pipeline.report.factors import factor_blocks, tear_sheet
from gbm_pipeline.report.page import subject
from gbm_pipeline.report.tabs import TABS
from gbm_pipeline.report.tabs.comparison import standings
from gbm_pipeline.report.tabs.overview import overview
from gbm_pipeline.report.tabs.stock import stock
from gbm_pipeline.results import Results, forecasts, stocks
from gbm_pipeline.results.alphalens import alphalens_inputs
from gbm_pipeline.results.attribution import Attribution
from gbm_pipeline.results.factors import FactorResults
from gbm_pipeline.results.picks import Explanation, explain, picks
from gbm_pipeline.results.return_attribution import ReturnAttribution, return_attribution
from gbm_pipeline.results.risk import BookRisk, book_risk, holdings_risk
from gbm_pipeline.results.scenario import Scenario
from gbm_pipeline.results.track import TrackRecord, track_record


class FactorStudy(FactorResults):
    """Tear sheets, or the table of all factors. Its tables are those of `FactorResults`."""

    def __repr__(self) -> str:
        return f"<{some(self.names)}, on the returns of {' to '.join(self.period)}{', synthetic' * self.synthetic}>"

    def _repr_html_(self) -> str:
        return display.page(factor_blocks(self))

    def figures(self, name: str | None = None) -> dict[str, graph_objects.Figure]:
        """The figures of one factor's tear sheet; by default of the first."""
        if name is not None and name not in self.names:
            raise NotFoundError(unknown("factor", name, self.names))
        return display.figures(tear_sheet(self, name or self.names[0]), self.synthetic)


def study_factors(
    base: Results, factors: Sequence[object], all_sets: bool, quantiles: int, *span: str | None
) -> FactorStudy:
    # Saved apart from those of a run, which a function of the same name would otherwise replace.
    features = Inputs(base.snapshot.root, "judged").features(factors)
    given = Features(tables=features["tables"]).tables
    columns = [name for table in given for name in outline(table.path, base.settings.data)[0]]
    if taken := set(columns) & {factor.name for factor in factors_in(set_names())}:
        raise GbmError(f"your feature {min(taken)!r} has the name of a built-in factor; rename it")
    others = [table for table in base.settings.features.tables if table.path.name not in {t.path.name for t in given}]
    own = Features(tables=(*others, *given)) if given else None
    names, more = with_factors(base, [*features["functions"], *columns], build_aside, own, all_sets)
    return FactorStudy(base, names, more, quantiles, *span)


class Study(Scenario):
    """`model` defaults to the headline model and `month` to the newest. All of `Results` is here too.

    A study stays as it was made, whatever runs later.
    """

    built: Mapping[str, int] = MappingProxyType({})
    """From `run`: how many partitions of each table it had to make. Fitted months count under `fits`."""

    def __repr__(self) -> str:
        return f"<{subject(self, self.model())}{', synthetic' * self.synthetic}>"

    def _repr_html_(self) -> str:
        blocks: list[Block]
        try:
            blocks = [*overview(self, self.model()), standings(self)]
        except NotFoundError as error:
            blocks = [Notice("", [str(error), *self.limits()], "caution", "Nothing to judge")]
        return display.page(blocks, subject(self, self.model()), self.synthetic)

    def factor(self, *factors: object, all_sets: bool = False, quantiles: int = 5) -> FactorStudy:
        """Tear sheets of factors given by name, as functions or as DataFrames. With none, the table of all.

        The result has the DataFrames `summary`, `monthly`, `breakdown`, `quantiles`, `monthly_quantiles`, `decay`,
        `correlations` and `beyond_score`, and `figures(name)`.
        """
        base = Results(self.snapshot)
        # A factor needs no training, so unless told otherwise it is judged from before the first score.
        return study_factors(base, factors, all_sets, quantiles, self.since, self.last)

    def scores(self, model: str | None = None, month: str | None = None) -> pd.DataFrame:
        """Scores with ranks and percentiles: of every month, unless one is named."""
        return stocks.ranked_scores(self, model, month)

    def history(self, ticker: str, model: str | None = None) -> pd.DataFrame:
        """One stock's rows of `scores`."""
        return stocks.history(self.scores(model), self.snapshot.source.name_of(canonical(ticker)))

    def picks(self, model: str | None = None, month: str | None = None) -> pd.DataFrame:
        """The target weights, with each name's score and reasons."""
        return picks(self, model, month)

    def explain(self, ticker: str, model: str | None = None, month: str | None = None) -> Explanation:
        """One score, with the DataFrames `contributions` and `filings`."""
        return explain(self, ticker, model, month)

    def attribution(self, model: str | None = None) -> Attribution:
        """The SHAP values as `shap`, with `importance()`, `rolling()`, `by_family()` and `strongest_pairs()`."""
        return Attribution(self, model)

    def risk(
        self,
        model: str | None = None,
        month: str | None = None,
        holdings: str | Path | Mapping[str, float] | pd.Series | None = None,
        capital: float | None = None,
    ) -> BookRisk:
        """Of the target book, or of `holdings`: a file of shares, or weights by ticker.

        The result has the figures `predicted_vol`, `beta`, `gross` and `net`, and the tables `names`, `sectors`,
        `styles`, `variance_shares` and `past_months`.
        """
        if isinstance(holdings, str | Path):
            return holdings_risk(self, Path(holdings).expanduser(), model, month, capital)
        return book_risk(self, model, month, holdings, capital)

    def return_attribution(
        self, model: str | None = None, first: str | None = None, last: str | None = None
    ) -> ReturnAttribution:
        """The net return earned from `first` to `last`, by factor, sector, name and cost.

        The result has `net_return`, `by_factor`, `by_sector`, `by_name`, `by_cost`, `by_group` and `by_month`.
        """
        return return_attribution(self, model, first, last)

    def track_record(self) -> TrackRecord:
        """The books as they were published and the account, whatever a scenario changes."""
        return track_record(self)

    def forecast(self, ticker: str) -> forecasts.CompanyForecast:
        """A company's next quarter, once `gbm forecast` has built it."""
        return forecasts.company_forecast(self, ticker)

    def leaderboard(self) -> pd.DataFrame:
        """How each forecaster has done against the seasonal naive."""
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
        """The stored results over other months or under other settings, without a refit.

        `portfolio` and `costs` take the keys of those sections of gbm.toml. A scenario starts from the stored settings,
        not from the study that it was called on. Everything but `track_record` follows it.
        """
        try:
            first, last = (month and months.parse(month) for month in (first, last))
        except ValueError as error:
            raise GbmError(str(error)) from None
        return Study(self._books, first, last, portfolio, costs)

    def figures(self, tab: str = "overview", model: str | None = None) -> dict[str, graph_objects.Figure]:
        """The figures of one of the report's tabs, by name.

        Tabs are named as in the report's address, such as `overview`, `equity`, `risk`, `shap` and `ic`. A figure that
        the data cannot support is left out.
        """
        tabs = {known.name: known for known in TABS}
        if tab not in tabs:
            raise NotFoundError(unknown("tab", tab, tabs))
        return display.figures(tabs[tab].build(self, self.model(model)), self.synthetic)

    def stock_figures(self, ticker: str, model: str | None = None) -> dict[str, graph_objects.Figure]:
        """The figures of the dashboard's page for one stock."""
        return display.figures(stock(self, self.model(model), self.history(ticker, model)), self.synthetic)
