"""Models and named experiments side by side, on the same rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gbm_pipeline.config import Settings
from gbm_pipeline.config.loading import changed
from gbm_pipeline.engine.asset import Graph
from gbm_pipeline.engine.catalog import Catalog
from gbm_pipeline.engine.needs import Node
from gbm_pipeline.errors import GbmError, unknown
from gbm_pipeline.models.catalogue import specs_behind
from gbm_pipeline.portfolio.backtest import backtest
from gbm_pipeline.portfolio.summary import Difference, Rescaled, Summary, difference, rescaled, summarise
from gbm_pipeline.results import Results

BASE = "base"
SHARED_SETTINGS = ("source", "data_dir", "start", "end", "evaluation", "experiments")


@dataclass(frozen=True)
class Entry:
    experiment: str
    model: str
    summary: Summary
    rescaled: Rescaled
    against_first: Difference
    fit_seconds: float
    """Processor time of all its fits and searches, whenever they were made."""

    @property
    def name(self) -> str:
        return f"{self.experiment} {self.model}"

    def record(self) -> dict[str, str | float]:
        """A row of the CSV."""
        row: dict[str, str | float] = {
            "experiment": self.experiment,
            "model": self.model,
            "rank_ic": self.summary.signal.rank_ic.value,
            "neutral_ic": self.summary.signal.neutral_ic.value,
            "net_sharpe": self.summary.net.sharpe.value,
            "turnover": self.summary.turnover,
            "fit_seconds": self.fit_seconds,
        }
        for name in ("net_return", "rank_ic", "neutral_ic"):
            gap = getattr(self.against_first, name)
            row |= {f"{name}_gap": gap.value, f"{name}_gap_low": gap.low, f"{name}_gap_high": gap.high}
        return row | {
            "rescaled_multiple": self.rescaled.multiple,
            "rescaled_return": self.rescaled.performance.mean_return.value,
            "rescaled_drawdown": self.rescaled.performance.max_drawdown,
        }


def experiment_settings(graph: Graph, settings: Settings, names: Sequence[str] | None) -> dict[str, Settings]:
    """The settings themselves, and each experiment laid over them; all of the experiments if none is named."""
    found = {BASE: settings}
    for name in names or settings.experiments:
        if name not in settings.experiments or name == BASE:
            raise GbmError(unknown("experiment", name, set(settings.experiments) - {BASE}))
        if fixed := [key for key in settings.experiments[name] if key in SHARED_SETTINGS]:
            raise GbmError(f"experiments.{name} changes {fixed[0]}, which all experiments must share")
        try:
            found[name] = changed(settings, settings.experiments[name])
            Catalog(graph, found[name])
        except GbmError as error:
            raise GbmError(f"experiments.{name}: {error}") from None
    return found


def compare(graph: Graph, runs: Mapping[str, Results], trials: int) -> tuple[list[Entry], list[str]]:
    """One entry per experiment and model, and the months judged. Books replay from the first month that all score."""
    common = sorted(set.intersection(*(set(results.scored_months) for results in runs.values())))
    entries: list[Entry] = []
    first_rows, first_report = None, pd.DataFrame()
    for name, results in runs.items():
        settings, market, catalog = results.settings, results.market, Catalog(graph, results.settings)
        shared = np.isin(market.months, common)[:, None]
        for model in sorted(results.settings.models, key=lambda model: model != results.model()):
            scores = np.where(shared, results.score_matrix(model), np.nan)
            month, ticker = np.nonzero(~np.isnan(scores))
            rows = pd.MultiIndex.from_arrays([np.array(market.months)[month], market.tickers[ticker]])
            report = backtest(
                scores, market, settings.portfolio, settings.costs, settings.evaluation.risk_free, full=False
            )
            if report.empty:
                raise GbmError("the experiments share no month with both scores and a return")
            if first_rows is None:
                first_rows, first_report = rows, report
            elif not rows.equals(first_rows):
                raise GbmError(
                    f"{name} ({model}) scores other rows than {BASE} ({len(rows):,} against {len(first_rows):,}), "
                    "so they cannot be compared; give them the same [universe]"
                )
            summary, gap = summarise(report, results.settings, trials), difference(report, first_report)
            entries.append(Entry(name, model, summary, rescaled(report), gap, fit_seconds(catalog, model)))
    return entries, [f"{month:%Y-%m}" for month in first_report["month"]]


def fit_seconds(catalog: Catalog, model: str) -> float:
    fitted = [spec.name for spec in specs_behind(catalog.settings, [model]) if spec.has_fits]
    nodes = [Node(table, name) for table in ("fits", "tuning_trials") for name in fitted]
    return sum(made.metadata.get("fit_seconds", 0) for node in nodes for made in catalog.fresh(node).values())
