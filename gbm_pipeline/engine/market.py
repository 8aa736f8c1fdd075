"""Two inputs that books and their reports share. Each is loaded once in a run, however many models ask for it."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from gbm_pipeline.config.research import Model
from gbm_pipeline.engine.features import feature_names
from gbm_pipeline.engine.needs import Call, History, Need, Setup, SinceInception, Window
from gbm_pipeline.models.baselines import baseline_scores, scorable
from gbm_pipeline.models.catalogue import BASELINES
from gbm_pipeline.portfolio.market import PANEL_COLUMNS, RETURN_COLUMNS, Market
from gbm_pipeline.risk.model import RiskModels

MARKET_TABLES = ("factor_panel", "monthly_returns", "mandate", "risk_model", "factor_covariance")


@dataclass(frozen=True)
class _Market(Need):
    def windows(self, setup: Setup) -> list[Window]:
        needs = [*map(SinceInception, MARKET_TABLES), History("macro")]
        return [window for need in needs for window in need.windows(setup)]

    def signature(self, setup: Setup) -> bool:
        return "permanent ids" in setup.source.profile.provides

    def supply(self, call: Call) -> Market:
        tables = panel, returns, mandate, risk, covariance, macro = list(map(call.months, self.windows(call.setup)))
        span = min([call.wanted[0], *panel.manifests]), call.wanted[-1]

        def load() -> Market:
            frames = panel.by_ticker("sector", *PANEL_COLUMNS), returns.by_ticker(*RETURN_COLUMNS), macro.read()
            models = RiskModels(lambda *span: (risk.between(*span).read(), covariance.between(*span).read()))
            return Market.from_tables(*span, *frames, mandate.read(), models, self.signature(call.setup))

        return call.memo("market", [*tables, span], load)


@dataclass(frozen=True)
class _BaselineScores(Need):
    def windows(self, setup: Setup) -> list[Window]:
        return History("normalised_panel").windows(setup)

    def key(self, setup: Setup) -> dict[str, dict[str, object]]:
        model = setup.settings.model.model_dump(include={"min_months", "horizon", "seed"})
        return {"model": model, "names": {rule: feature_names(setup, rule) for rule in BASELINES}}

    def supply(self, call: Call) -> dict[str, np.ndarray]:
        ranks, market, chosen = call.months(*self.windows(call.setup)), _Market().supply(call), self.key(call.setup)

        def score() -> dict[str, np.ndarray]:
            model, rows = (
                Model.model_validate(chosen["model"]),
                ranks.by_ticker(*feature_names(call.setup, "composite")),
            )
            rows = rows[scorable(rows, model) & (rows["month"] >= market.months[0])]
            scored = {rule: baseline_scores(rows, rule, feature_names(call.setup, rule), model) for rule in BASELINES}
            return {
                rule: market.matrix(rows[["month", "ticker"]].assign(score=scored[rule]), "score") for rule in scored
            }

        return call.memo("baselines", [ranks, chosen, market.months, list(market.tickers)], score)


MarketSoFar = Annotated[Market, _Market()]
"""Prices, risk and the mandate from the first book's month to the last one being made."""
BaselineScores = Annotated[dict[str, np.ndarray], _BaselineScores()]
"""Each baseline's scores, laid out like `MarketSoFar`, which the asset must ask for too."""
