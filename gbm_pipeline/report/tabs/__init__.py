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

GROUPS = WORKS, HOLDS, SIGNAL, TRUST = "Does it work?", "What do I hold?", "What is the signal?", "Can I trust it?"
"""The reader's questions, in the order of the tabs."""


@dataclass(frozen=True)
class Tab:
    name: str
    """What links call it, so it never changes."""
    title: str
    group: str
    build: Callable[[Results, str], list[Block]]

    def blocks(self, results: Results, model: str | None = None) -> list[Block]:
        """A tab whose data does not exist yet says so."""
        model = results.model(model)
        try:
            return self.build(results, model)
        except NotFoundError as error:
            scored = f"Scores are ready for {results.scored_months[-1]}, but {error}."
            return [
                Notice("Nothing to show yet.", [scored], label=self.title, name="nothing"),
                overview.limits(results),
            ]


TABS = (
    Tab("overview", "Overview", WORKS, overview.overview),
    Tab("equity", "Equity", WORKS, equity.equity),
    Tab("models", "Models", WORKS, comparison.comparison),
    Tab("track", "Track record", WORKS, track.track),
    Tab("picks", "Picks", HOLDS, picks.this_month),
    Tab("risk", "Risk", HOLDS, risk.risk),
    Tab("shap", "SHAP", SIGNAL, shap.attribution),
    Tab("deciles", "Deciles", SIGNAL, deciles.deciles),
    Tab("ic", "IC", SIGNAL, information.information),
    Tab("decay", "Decay", SIGNAL, information.decay),
    Tab("monitors", "Monitors", TRUST, monitors.monitors),
    Tab("audit", "Audit", TRUST, quality.quality),
    Tab("settings", "Settings", TRUST, provenance.provenance),
)
