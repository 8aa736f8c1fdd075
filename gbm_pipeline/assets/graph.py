"""Every asset that a module of this package defines. A new one needs no more than its file."""

from functools import cache
from importlib import import_module
from pathlib import Path

from gbm_pipeline.common.code_versions import source_of
from gbm_pipeline.config import Settings
from gbm_pipeline.engine.asset import Asset, Graph
from gbm_pipeline.engine.catalog import Catalog
from gbm_pipeline.sources.source import Source

GROUPS = ("sources", "panel", "models", "risk", "portfolio", "account", "forecasts")


@cache
def asset_graph() -> Graph:
    modules = [f"{__package__}.{file.stem}" for file in sorted(Path(__file__).parent.glob("*.py"))]
    # Only these are imported, since others bring Dagster with them.
    defining = [import_module(name) for name in modules if "\n@monthly_asset" in source_of(name)]
    assets = [value for module in defining for value in vars(module).values() if isinstance(value, Asset)]
    return {asset.name: asset for asset in sorted(assets, key=lambda asset: (*GROUPS, asset.group).index(asset.group))}


def open_catalog(settings: Settings, source: Source | None = None) -> Catalog:
    return Catalog(asset_graph(), settings, source)
