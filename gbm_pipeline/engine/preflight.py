"""Catches a user's mistakes before anything is written."""

from collections.abc import Collection

from gbm_pipeline.common import months
from gbm_pipeline.common.extras import require_extra
from gbm_pipeline.common.months import Month
from gbm_pipeline.config import Settings
from gbm_pipeline.config.portfolio import Evaluation
from gbm_pipeline.engine.catalog import Catalog
from gbm_pipeline.engine.features import outline
from gbm_pipeline.engine.needs import Node
from gbm_pipeline.engine.own_models import estimator_of, scores_in
from gbm_pipeline.errors import GbmError
from gbm_pipeline.factors.factor import HISTORY_MONTHS, MARKET_CAP, unmet
from gbm_pipeline.models.catalogue import specs_behind
from gbm_pipeline.models.tuning import shortest_window
from gbm_pipeline.sources.vendors.french import read_factors

FEWEST_NAMES = 2
EXAMPLES = 3


def check_needs(settings: Settings, provides: Collection[str]) -> None:
    book, rate = settings.portfolio, settings.evaluation.risk_free
    wants = {
        "portfolio.weighting = value": MARKET_CAP if book.weighting == "value" else [],
        "portfolio.sector_neutral": ["sectors"] if book.sector_neutral else [],
        "model.sector_neutral": ["sectors"] if settings.model.sector_neutral else [],
        "portfolio.gates": [f"macro:{gate.series}" for gate in book.gates],
        "evaluation.risk_free": [f"macro:{rate}"] if rate != Evaluation().risk_free else [],
    }
    for setting, needs in wants.items():
        if lacking := [need.replace("macro:", "the macro series ") for need in unmet(needs, provides)]:
            raise GbmError(f"{setting} needs {' and '.join(lacking)}, which this source lacks")


def check_settings(catalog: Catalog) -> None:
    """The settings make sense for this source."""
    settings = catalog.settings
    for table in catalog.graph:
        for node in catalog.nodes(table):
            catalog.key(node)
    check_needs(settings, catalog.source.profile.provides)
    _check_feature_tickers(catalog)
    _check_own_models(catalog)
    _check_tuning(settings)
    if settings.evaluation.french:
        read_factors(settings.evaluation.french)
    if settings.compute.device == "cuda" and settings.compute.scheduler is None:
        from gbm_pipeline.models.xgb import require_gpu

        require_gpu()


def _check_feature_tickers(catalog: Catalog) -> None:
    settings, source = catalog.settings, catalog.source
    for table in settings.features.tables:
        # The demo's names are known only once it is written, and a live source's once it is fetched.
        known = source.profile.quotes or (source.folder.quotes()[0] if settings.source == "demo" else {})
        if known and (own := outline(table.path, settings.data).tickers).isdisjoint(known):
            if not own.isdisjoint([*(ids := source.folder.identities).by_id, *ids.all_tickers()]):
                continue
            theirs, ours = (", ".join(sorted(names)[:EXAMPLES]) for names in (own, known))
            raise GbmError(f"no ticker in {table.path} ({theirs}) is in the source ({ours}); spell them as it does")


def _check_own_models(catalog: Catalog) -> None:
    settings = catalog.settings
    first, last = max(earliest_score(catalog), settings.inception or ""), settings.end or catalog.months[-1]
    for spec in specs_behind(settings, settings.models):
        require_extra(spec.name, spec.extra_package)
        estimator_of(spec)
        if spec.scores:
            begin, end = map(months.of, scores_in(spec.scores, settings.data)["month"].iloc[[0, -1]])
            if first <= last and (end < first or begin > last):
                raise GbmError(f"{spec.scores} scores {begin} to {end}, and this run can judge {first} to {last}")


def _check_tuning(settings: Settings) -> None:
    model = settings.model
    if model.tune != "off" and model.window and model.window < (needed := shortest_window(model.horizon)):
        raise GbmError(
            f"model.tune's folds never fit in model.window = {model.window} at model.horizon = {model.horizon}; "
            f"make the window at least {needed}"
        )


def earliest_score(catalog: Catalog) -> Month:
    model = catalog.settings.model
    return months.shift(catalog.months[0], HISTORY_MONTHS + model.min_months + model.horizon - 1)


def check_history(catalog: Catalog, last: Month) -> None:
    """There will be scores by `last`."""
    for name, month in (("start", catalog.settings.start), ("portfolio.inception", catalog.settings.inception)):
        if month and month > last:
            raise GbmError(f"{name} {month} is after the last month that can be built, {last}")
    if 0 < (count := len(catalog.source.profile.quotes)) < FEWEST_NAMES:
        raise GbmError(f"ranking needs at least {FEWEST_NAMES} tickers, and the source has {count}")
    model, earliest = catalog.settings.model, earliest_score(catalog)
    if last < earliest:
        raise GbmError(
            f"too little history: prices begin in {catalog.months[0]}, and factors need {HISTORY_MONTHS} months and "
            f"the first fit {model.min_months} labelled ones, so scores begin in {earliest}, after {last}"
        )


def require_scores(catalog: Catalog, last: Month) -> None:
    """Only the built panel can tell that no name is eligible."""
    if not any(
        found.rows
        for month, found in catalog.fresh(Node("oos_predictions", catalog.settings.headline)).items()
        if month <= last
    ):
        panel = catalog.fresh(Node("factor_panel"))[last]
        left_out = [
            f"{count} {why.replace('_', ' ')}" for why, count in panel.metadata.items() if type(count) is int and count
        ]
        raise GbmError(
            f"too little history with eligible names for any score: {last} has {panel.rows} eligible"
            + (f" (left out: {', '.join(left_out)})" if left_out else "")
            + "; see the [universe] settings"
        )
