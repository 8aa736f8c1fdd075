"""Frees what nothing refers to. It knows the store's own files by name, and deletes no others."""

import re
import shutil
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from gbm_pipeline.config import Settings
from gbm_pipeline.engine.asset import Graph
from gbm_pipeline.engine.catalog import Catalog
from gbm_pipeline.engine.plan import upstream_first
from gbm_pipeline.sources.opening import open_source
from gbm_pipeline.store import record
from gbm_pipeline.store.files import TEMPORARY_SUFFIX, read_record
from gbm_pipeline.store.manifests import Manifest, Store
from gbm_pipeline.store.snapshot import Snapshot

DIGEST = re.compile(r"[0-9a-f]{24}(\..+)?")
TEMPORARY = f".{'[0-9a-f]' * 32}{TEMPORARY_SUFFIX}"
WRITTEN_UNDER_THE_LOCK = ("objects", "manifests", "profiles", "trials", record.FOLDER)


@dataclass(frozen=True)
class Cleaned:
    freed: dict[str, list[int]]
    """For each kind of thing deleted, the size of each in bytes."""
    spared: list[int]
    """Sizes of the unreferenced files that are still in their grace period."""


def clean(
    graph: Graph, settings: Settings, grace_seconds: float, other_settings: bool = False, dry_run: bool = False
) -> Cleaned:
    """Takes its turn among the writers, since a run may reuse an unreferenced object at any moment."""
    root = settings.data_dir
    if not (root / "objects").is_dir() and not (root / "demo").is_dir():
        return Cleaned({}, [])
    with Store(root).writer_lock():
        cutoff = time.time() - grace_seconds

        def old(paths: Iterable[Path]) -> list[Path]:
            return [path for path in paths if path.stat().st_mtime <= cutoff]

        active = Snapshot.find(root)
        snapshots = [*filter(None, [active]), *(record.read_entry(root, path) for path in record.entry_files(root))]
        in_use = [settings, *([active.settings] if active else [])]
        dropped = old(_unused_manifests(root, [Catalog(graph, each) for each in in_use])) if other_settings else []
        referenced = _in_manifests(root, set(dropped)).union(*(snapshot.objects() for snapshot in snapshots))
        objects = [p for p in _named_by_digest(root, "objects/*/*") if p.relative_to(root).as_posix() not in referenced]
        sources = {open_source(each).path if each.source == "demo" else Path(each.source) for each in in_use}
        demos = [path for path in _named_by_digest(root, "demo/*") if path not in sources]
        # Manifests go before their objects, so that a kill in between leaves none that points at nothing.
        doomed = {
            "builds under other settings": dropped,
            "unreferenced files": old(objects),
            "old demo markets": old(demos),
            "files of interrupted writes": [*_temporary(root), *old(root.glob(TEMPORARY))],
        }
        spared = {*objects, *demos}.difference(*doomed.values())
        cleaned = Cleaned({kind: _sizes(paths) for kind, paths in doomed.items() if paths}, _sizes(spared))
        for path in [] if dry_run else [path for paths in doomed.values() for path in paths]:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    return cleaned


def _unused_manifests(root: Path, in_use: list[Catalog]) -> list[Path]:
    used = {
        (node.table, catalog.key(node))
        for catalog in in_use
        for node in upstream_first(catalog, [node for table in catalog.graph for node in catalog.nodes(table)])
    }
    folders = {path.parent for path in root.glob("manifests/*/*/????-??.json")}
    return [folder for folder in folders if (folder.parent.name, folder.name) not in used]


def _in_manifests(root: Path, dropped: set[Path]) -> set[str]:
    manifests = (
        read_record(path, Manifest) for path in root.glob("manifests/*/*/????-??.json") if path.parent not in dropped
    )
    return {name for found in manifests if found for name in (found.file, found.attachment) if name}


def _named_by_digest(root: Path, pattern: str) -> list[Path]:
    return [path for path in root.glob(pattern) if DIGEST.fullmatch(path.name) and not path.is_symlink()]


def _temporary(root: Path) -> Iterator[Path]:
    for folder in WRITTEN_UNDER_THE_LOCK:
        yield from (root / folder).rglob(TEMPORARY)
    yield from root.glob(f"demo/.{'?' * 8}{TEMPORARY_SUFFIX}")


def _sizes(paths: Iterable[Path]) -> list[int]:
    return [sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file()) for path in paths]
