"""What counts as one try, for the deflated Sharpe ratio: whatever can change a result, and not where files are."""

from dataclasses import dataclass
from pathlib import Path

from gbm_pipeline.config import Settings
from gbm_pipeline.config.base import Values
from gbm_pipeline.config.loading import NAMED_SOURCES
from gbm_pipeline.config.stored import chosen, stored_settings
from gbm_pipeline.engine.catalog import Catalog
from gbm_pipeline.engine.features import custom_columns
from gbm_pipeline.engine.needs import Node
from gbm_pipeline.engine.preflight import earliest_score
from gbm_pipeline.store import parquet
from gbm_pipeline.store.files import digest, digest_of, read_record, write_record
from gbm_pipeline.store.record import trials_folder


@dataclass(frozen=True)
class Trial:
    model: str
    settings: Values
    named_by_value: bool = False
    """False in store format 1, whose names changed whenever a setting was added."""


def note_trials(catalog: Catalog) -> int:
    """Note each model and configuration that has scores, and count all that this data directory has seen."""
    settings, folder = catalog.settings, trials_folder(catalog.store.root, catalog.source.profile.synthetic)
    scored = [model for model in settings.models if catalog.fresh(Node("oos_predictions", model))]
    # A table gains rows every month, which is no new idea; its columns and a function's code are.
    code = [digest(Path(name.rpartition(":")[0]).read_bytes()) for name in settings.features.functions]
    name = scored and digest_of([_data(catalog), _choices(settings, catalog), custom_columns(catalog.setup()), code])
    for model in scored:
        if not (path := folder / f"{model}-{name}.json").exists():
            earlier = next((old for old in folder.glob(f"{model}-*.json") if _is_earlier_record(old, catalog)), None)
            if earlier:
                earlier.rename(path)
            write_record(path, Trial(model, settings.model_dump(mode="json"), named_by_value=True))
    return len(list(folder.glob("*.json")))


def _is_earlier_record(path: Path, catalog: Catalog) -> bool:
    """The same try, as store format 1 named it."""
    if (trial := read_record(path, Trial)) is None or trial.named_by_value:
        return False
    then, now = stored_settings(trial.settings, catalog.store.root), catalog.settings
    return (Path(then.source).name, then.demo, _choices(then, catalog)) == (
        Path(now.source).name,
        now.demo,
        _choices(now, catalog),
    )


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
        [(table.path.name, table.expiry_days) for table in features.tables],
        [name.rpartition(":")[2] for name in features.functions],
    ]
    first = max(settings.inception or "", earliest_score(catalog))
    return chosen([first, settings.universe, features.sets, settings.model, book, settings.costs, own])
