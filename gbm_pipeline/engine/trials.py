"""What counts as one try, for the deflated Sharpe ratio: whatever can change a result, and not where files are."""

from collections.abc import Iterator
from pathlib import Path

from gbm_pipeline.config import Settings
from gbm_pipeline.config.loading import NAMED_SOURCES
from gbm_pipeline.config.own_models import Reference
from gbm_pipeline.config.stored import stored_settings, stored_values
from gbm_pipeline.engine.catalog import Catalog
from gbm_pipeline.engine.features import custom_columns
from gbm_pipeline.engine.needs import Node
from gbm_pipeline.engine.own_models import scores_in
from gbm_pipeline.engine.preflight import earliest_score
from gbm_pipeline.models.catalogue import specs_behind
from gbm_pipeline.sources.own_code import own_code_version
from gbm_pipeline.store import parquet
from gbm_pipeline.store.files import digest_of, read_record
from gbm_pipeline.store.spares import SUFFIX, write_with_spare
from gbm_pipeline.store.trials import Trial, TriedOn, trials_folder, trials_on


def note_trials(catalog: Catalog) -> int:
    """Note each model and configuration that has scores, and count all that this market has seen here."""
    settings, root, profile = catalog.settings, catalog.store.root, catalog.source.profile
    folder, market = trials_folder(root, profile.synthetic), TriedOn.of(settings, profile.quotes)
    if scored := [model for model in settings.models if catalog.fresh(Node("oos_predictions", model))]:
        # A table gains rows every month, which is no new idea; its columns and a function's code are.
        code = [file for name in settings.features.functions for file in own_code_version(Reference.parse(name)).files]
        shared = [_data(catalog), custom_columns(catalog.setup()), code]
    for model in scored:
        inputs = digest_of([*shared, *_own_parts(settings, model)])
        path = folder / f"{model}-{digest_of([inputs, _choices(settings, catalog)])}.json"
        tried_on = known.tried_on if (known := read_record(path, Trial)) else []
        # A release that adds or removes a setting gives the same try another name.
        twins = (old for old in folder.glob(f"{model}-*.json") if _is_same(old, inputs, catalog))
        if not known and (earlier := next(twins, None)):
            earlier.with_suffix(SUFFIX).unlink(missing_ok=True)
            earlier.replace(path)
        if not any(map(market.is_same_market, tried_on)):
            write_with_spare(path, Trial(model, stored_values(settings, root), inputs, [*tried_on, market]))
    return trials_on(settings, profile, root)


def _own_parts(settings: Settings, model: str) -> Iterator[object]:
    """A file of scores is known by its first month, which a new month does not change."""
    for spec in specs_behind(settings, [model]):
        if spec.estimator:
            yield spec.estimator.name, own_code_version(spec.estimator).files
        elif spec.scores:
            given = scores_in(spec.scores, settings.data)
            yield given[given["month"] == given["month"].min()].set_index("ticker")["score"].to_dict()
        elif spec.blend:
            yield spec.blend.model_dump()


def _is_same(path: Path, inputs: str, catalog: Catalog) -> bool:
    if (trial := read_record(path, Trial)) is None or trial.inputs not in (None, inputs):
        return False
    then, now = stored_settings(trial.settings, catalog.store.root), catalog.settings
    has_same_data = trial.inputs or (Path(then.source).name, then.demo) == (Path(now.source).name, now.demo)
    return bool(has_same_data) and _choices(then, catalog) == _choices(now, catalog)


def _data(catalog: Catalog) -> object:
    """A folder is known by how its prices begin and what else it has, which neither a move nor a new month changes."""
    if catalog.settings.source in NAMED_SOURCES:
        return catalog.source.identity
    first = catalog.fresh(Node("raw_prices"))[catalog.months[0]]
    tickers = parquet.read([catalog.store.root / first.file], ["ticker"])["ticker"].unique() if first.rows else []
    parts = [name for name in catalog.source.profile.provides if not name.startswith("macro:")]
    return [catalog.months[0], sorted(tickers), parts]


def _choices(settings: Settings, catalog: Catalog) -> object:
    features, book = settings.features, settings.portfolio.model_copy(update={"inception": None})
    own = [
        [table.choices for table in features.tables],
        [Reference.parse(name).name for name in features.functions],
        *sorted({name.lower() for name in features.exclude}),
    ]
    first = max(settings.inception or "", earliest_score(catalog))
    sections = settings.universe, settings.model, book, settings.costs
    return [first, features.sets, own, [section.model_dump(mode="json") for section in sections]]
