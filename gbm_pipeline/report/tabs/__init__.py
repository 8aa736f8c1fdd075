"""The tabs that the report, the dashboard and the Python API all draw from."""

from collections.abc import Callable
from dataclasses import dataclass

from gbm_pipeline.errors import NotFoundError
from gbm_pipeline.report.blocks import Block, Notice
from gbm_pipeline.report.tabs import (
    comparison,
    deciles,
    equity,
    information,
    monitors,
    overview,
    picks,
    provenance,
    quality,
    risk,
    shap,
    track,
)
from gbm_pipeline.results import Results


@dataclass(frozen=True)
class Tab:
    name: str
    title: str
    build: Callable[[Results, str], list[Block]]

    def blocks(self, results: Results, model: str | None = None) -> list[Block]:
        """A tab whose data does not exist yet says so."""
        model = results.model(model)
        try:
            return self.build(results, model)
        except NotFoundError as error:
            scored = f"Scores are ready for {results.scored_months[-1]}, but {error}."
            return [Notice("Nothing to show yet.", [scored], label=self.title), overview.limits(results)]


TABS = (
    Tab("overview", "Overview", overview.overview),
    Tab("picks", "Picks", picks.this_month),
    Tab("risk", "Risk", risk.risk),
    Tab("track", "Track record", track.track),
    Tab("shap", "SHAP", shap.attribution),
    Tab("deciles", "Deciles", deciles.deciles),
    Tab("ic", "IC", information.information),
    Tab("equity", "Equity", equity.equity),
    Tab("decay", "Decay", information.decay),
    Tab("models", "Models", comparison.comparison),
    Tab("monitors", "Monitors", monitors.monitors),
    Tab("audit", "Audit", quality.quality),
    Tab("settings", "Settings", provenance.provenance),
)
