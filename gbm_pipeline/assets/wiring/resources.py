"""The run's settings and its store, as Dagster resources. Neither does any work until a step asks."""

from collections.abc import Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import dagster as dg
from pydantic import BaseModel, Field, PrivateAttr, create_model

from gbm_pipeline.assets.wiring.links import reload_partitions
from gbm_pipeline.assets.wiring.session import CATCH_UP_TAG, Session, range_of
from gbm_pipeline.config import Settings
from gbm_pipeline.config.base import Values
from gbm_pipeline.config.loading import changed
from gbm_pipeline.engine import preflight
from gbm_pipeline.engine.build import Build
from gbm_pipeline.engine.catalog import Catalog
from gbm_pipeline.errors import NotYetError
from gbm_pipeline.notifications.news import notify
from gbm_pipeline.sources.live import update
from gbm_pipeline.sources.live.state import State
from gbm_pipeline.sources.opening import open_source
from gbm_pipeline.sources.parts import PARTS
from gbm_pipeline.store.manifests import Store

FIXED = {"source", "data_dir", "demo", "live", "experiments"}
"""These decide which partitions exist, or are no part of a run."""


def _run_config(section: type[BaseModel], base: type[dg.Config]) -> Any:
    """A section of the settings as Dagster's launchpad shows it. What is left out keeps its value."""
    fields: dict[str, Any] = {
        name: (
            _config_type(field.annotation) | None,
            Field(None, description=field.description or f"The section [{name}]."),
        )
        for name, field in section.model_fields.items()
        if section is not Settings or name not in FIXED
    }
    return create_model(f"Run{section.__name__}", __base__=base, **fields)


def _config_type(kind: Any) -> Any:
    origin, inner = get_origin(kind), [each for each in get_args(kind) if each not in (type(None), ...)]
    if origin is None:
        return _run_config(kind, dg.Config) if issubclass(kind, BaseModel) else str if kind is Path else kind
    if origin is Literal:
        return type(inner[0])
    if origin in (tuple, dict):
        item = _config_type(inner[-1])
        return list[item] if origin is tuple else dict[str, item]  # type: ignore[valid-type]
    return _config_type(inner[0])


class RunSettings(_run_config(Settings, dg.ConfigurableResource)):  # type: ignore[misc]
    """Settings for this run alone, in the shape of gbm.toml, laid over those that the definitions were loaded with."""

    def changes(self) -> Values:
        return self.model_dump(exclude_none=True)


class StoreResource(dg.ConfigurableResource):
    """The data directory. A run's first step takes the writers' lock, and its end gives it back and notifies."""

    _stack: ExitStack = PrivateAttr(default_factory=ExitStack)
    _session: Session | None = PrivateAttr(None)
    _settings: Settings | None = PrivateAttr(None)
    _errors: list[Exception] = PrivateAttr(default_factory=list)

    def loaded(self) -> Catalog:
        raise NotImplementedError

    def settings(self, context: dg.AssetExecutionContext) -> Settings:
        """Once the store is locked."""
        if self._settings is None:
            settings = changed(self.loaded().settings, context.resources.settings.changes())
            self._stack.enter_context(Store(settings.data_dir).writer_lock(context.log.warning))
            self._settings = settings
        return self._settings

    def download(self, context: dg.AssetExecutionContext) -> None:
        fetched = update(self.settings(context))
        if lines := fetched.changes + fetched.gaps:
            context.log.warning("\n".join(lines))
        context.log.info(f"{fetched.tickers:,} tickers are stored through {fetched.through}.")
        if CATCH_UP_TAG in context.run.tags and fetched.through < (last := range_of(context)[-1]):
            raise NotYetError(f"Yahoo does not have the last closes of {last} yet")

    def session(self, context: dg.AssetExecutionContext) -> Session:
        if self._session is None:
            settings = self.settings(context)
            if lacks_download(settings, context):
                self.download(context)
            preflight.check_settings(catalog := as_it_is_now(self.loaded(), settings))
            catalog.source.keep_profile()
            reload_partitions(context)
            self._session = Session(self._stack.enter_context(closing(Build(catalog))), context)
        return self._session

    def note_failure(self, error: Exception) -> None:
        self._errors.append(error)

    def teardown_after_execution(self, context: dg.InitResourceContext) -> None:
        with self._stack:
            if self._session:
                self._session.catalog.store.objects.note_verified()
        self.send_news(context)

    def send_news(self, context: dg.InitResourceContext) -> None:
        session, loaded = self._session, self.loaded()
        notify(
            loaded.store.root,
            (context.log or dg.get_dagster_logger()).warning,
            self._errors,
            session.snapshot if session and session.is_whole else None,
            lambda: session.catalog if session else as_it_is_now(loaded, loaded.settings),
        )


def lacks_download(settings: Settings, context: dg.AssetExecutionContext) -> bool:
    return settings.source == "live" and (
        (state := State.find(settings)) is None or state.through < range_of(context)[-1]
    )


def as_it_is_now(loaded: Catalog, settings: Settings) -> Catalog:
    """The source may have moved on since the definitions were loaded. If not, what was read of it is used again."""
    source = open_source(settings)
    is_same = (settings.source, settings.data) == (loaded.settings.source, loaded.settings.data) and source.signature(
        *PARTS
    ) == loaded.source.signature(*PARTS)
    return Catalog(loaded.graph, settings, loaded.source if is_same else source)


def resources_for(catalog: Catalog) -> Mapping[str, object]:
    class DataDirectory(StoreResource):
        __doc__ = StoreResource.__doc__

        def loaded(self) -> Catalog:
            return catalog

    return {"settings": RunSettings(), "store": DataDirectory()}
