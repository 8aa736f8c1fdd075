"""Writes one node's months to the store as they come, large ones on threads, and gives their manifests in order."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from pathlib import PurePosixPath

import pyarrow as pa

from gbm_pipeline.common.months import Month
from gbm_pipeline.engine.catalog import Catalog
from gbm_pipeline.engine.needs import Node
from gbm_pipeline.engine.stored_months import Partition
from gbm_pipeline.store import parquet
from gbm_pipeline.store.manifests import Manifest
from gbm_pipeline.store.recent import LARGEST_CELLS, RECENT, cells


class Writer:
    def __init__(self, catalog: Catalog, node: Node, fingerprints: Mapping[Month, str]) -> None:
        self._node, self._fingerprints, self._objects = node, fingerprints, catalog.store.objects
        self._columns, self._code = catalog.columns(node), catalog.code_version(node.table)

    def write(self, partitions: Iterable[Partition], threads: int) -> Iterator[tuple[Month, Manifest]]:
        pending: deque[Future[tuple[Month, Manifest]]] = deque()
        with ThreadPoolExecutor(threads) as pool:
            try:
                for partition in partitions:
                    table = parquet.to_table(partition.month, self._node.model, partition.rows, self._columns)
                    # A small table takes less time to write than to hand to another thread.
                    if pending or cells(table) > LARGEST_CELLS:
                        pending.append(pool.submit(self._stored, partition, table))
                    else:
                        yield self._stored(partition, table)
                    while pending and (pending[0].done() or len(pending) > 2 * threads):
                        yield pending.popleft().result()
            except GeneratorExit:
                raise
            except BaseException:  # Months that finished before a failure or an interruption are kept.
                yield from (stored.result() for stored in pending)
                raise
            yield from (stored.result() for stored in pending)

    def _stored(self, partition: Partition, table: pa.Table) -> tuple[Month, Manifest]:
        attachment = self._objects.put(self._node.table, *partition.attachment) if partition.attachment else None
        file, fingerprint = self._put(table) if len(table) else self._without_rows, self._fingerprints[partition.month]
        return partition.month, Manifest(file, len(table), self._code, fingerprint, partition.metadata, attachment)

    def _put(self, table: pa.Table) -> str:
        file = self._objects.put(self._node.table, parquet.encode(table), ".parquet")
        RECENT.keep(PurePosixPath(file).name, table)
        return file

    @cached_property
    def _without_rows(self) -> str:
        return self._put(parquet.no_rows(self._columns))
