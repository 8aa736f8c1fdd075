"""What counts as one try, for the deflated Sharpe ratio: whatever can change a result, and not where files are."""

from pathlib import Path

from gbm_pipeline.config.loading import NAMED_SOURCES
from gbm_pipeline.graph.catalog import Catalog
from gbm_pipeline.graph.features import custom_columns
from gbm_pipeline.graph.table import Node
from gbm_pipeline.preflight import earliest_score
from gbm_pipeline.store.files import digest, digest_of, write_record
from gbm_pipeline.store.record import trials_folder


def note_trials(catalog: Catalog) -> int:
    """Note each model and configuration that has scores, and count all that this data directory has seen."""
    settings, folder = catalog.settings, trials_folder(catalog.store.root, catalog.source.profile.synthetic)
    scored = [model for model in settings.models if catalog.fresh(Node("oos_predictions", model))]
    name = scored and digest_of([_data(catalog), _choices(catalog)])
    for model in scored:
        if not (path := folder / f"{model}-{name}.json").exists():
            write_record(path, {"model": model, "settings": settings.model_dump(mode="json")})
    return len(list(folder.glob("*.json")))


def _data(catalog: Catalog) -> object:
    """A folder is known by how its prices begin and what else it has, which neither a move nor a new month changes."""
    if catalog.settings.source in NAMED_SOURCES:
        return catalog.source.identity
    from gbm_pipeline.store import parquet  # `gbm status` imports this module, and starts without pandas.

    first = catalog.fresh(Node("raw_prices"))[catalog.months[0]]
    tickers = parquet.read([catalog.store.root / first.file], ["ticker"])["ticker"].unique() if first.rows else []
    parts = [name for name in catalog.source.profile.provides if not name.startswith("macro:")]
    return [catalog.months[0], sorted(tickers), parts]


def _choices(catalog: Catalog) -> object:
    settings, features = catalog.settings, catalog.settings.features
    first = max(settings.inception or "", earliest_score(catalog))
    book = settings.portfolio.model_dump(mode="json", exclude={"inception"})
    # A table gains rows every month, which is no new idea; its columns and a function's code are.
    tables = [(table.path.name, table.expiry_days) for table in features.tables]
    functions = [name.rpartition(":") for name in features.functions]
    code = [(digest(Path(file).read_bytes()), function) for file, _, function in functions]
    own = [tables, custom_columns(catalog.scope(Node("factor_panel"))), code]
    return [first, settings.universe, features.sets, settings.model, book, settings.costs, own]
