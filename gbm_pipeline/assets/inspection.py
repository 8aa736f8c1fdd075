"""Builds a source's panel in a scratch directory, so that what `gbm inspect` says is what a run would find."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from gbm_pipeline.assets.graph import open_catalog
from gbm_pipeline.config import Settings
from gbm_pipeline.config.data import Checks
from gbm_pipeline.engine.build import Build, Progress
from gbm_pipeline.engine.needs import Node
from gbm_pipeline.engine.plan import plan
from gbm_pipeline.engine.preflight import earliest_score
from gbm_pipeline.engine.publish import take_snapshot
from gbm_pipeline.results import Results
from gbm_pipeline.results.inspection import Inspection
from gbm_pipeline.sources.opening import open_source

NO_CHECKS = Checks(min_price_coverage=0, max_bad_prices=1, max_stale_names=1, max_jump_names=1, min_fundamentals_kept=0)


@contextmanager
def inspected(settings: Settings, progress: Progress | None = None) -> Iterator[Inspection]:
    """A month that fails a check is reported, and does not hide the months after it."""
    with TemporaryDirectory(prefix="gbm-inspect-") as scratch:
        strict = settings.model_copy(update={"data_dir": Path(scratch)})
        # Downloads are kept in the data directory, and the demo would be written there.
        source = open_source(settings if settings.source == "live" else strict)
        catalog = open_catalog(strict.model_copy(update={"checks": NO_CHECKS}), source)
        with closing(Build(catalog, progress)) as build:
            build.run(plan(catalog, ["factor_panel"], catalog.months[0]))
        judge = open_catalog(strict, source)
        failures = [
            message.replace(" and was not stored", "")
            for node in map(Node, ("raw_prices", "fundamentals"))
            for month, stored in catalog.fresh(node).items()
            for message in judge.failed_checks(node, month, stored.metadata).values()
        ]
        yield Inspection(Results(take_snapshot(catalog)), source, earliest_score(catalog), sorted(failures))
