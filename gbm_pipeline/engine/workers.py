"""Independent tasks on local threads or processes, or on a Dask cluster, through the same functions."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from gbm_pipeline.common.process import tune_process
from gbm_pipeline.config.research import Compute
from gbm_pipeline.errors import GbmError

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Result = TypeVar("Result")
CONNECT_SECONDS = 10


def _in_order(submit: Callable[[Item], Any], items: Iterable[Item], ahead: int) -> Iterator[Any]:
    """Results in the items' order, with a bounded number in flight so that memory stays flat."""
    pending: deque[Any] = deque()
    try:
        for item in items:
            pending.append(submit(item))
            if len(pending) >= ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def _on_one_core(task: Callable[[Shared, Item], Result], shared: Shared, item: Item) -> Result:
    from threadpoolctl import threadpool_limits

    threadpool_limits(1, "blas")
    return task(shared, item)


def _do_job(_: object, job: Callable[[], Result]) -> Result:
    return job()


def _start_worker(parent: int) -> None:
    def end_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    tune_process()
    # If the run is killed, its workers would wait for ever to hand in their results.
    threading.Thread(target=end_with_parent, daemon=True).start()


class Workers:
    def __init__(self, compute: Compute) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        self.threads = compute.workers or cores or 1
        self._scheduler = compute.scheduler
        self._client: Any = None
        self._shipped: tuple[Any, Any] | None = None

    def local(self, task: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """`task(item)` for each item, on threads: numpy, Arrow and the boosters all release the GIL."""
        with ThreadPoolExecutor(self.threads) as pool:
            yield from _in_order(lambda item: pool.submit(task, item), items, 3 * self.threads)

    def in_processes(self, jobs: Iterable[Callable[[], Result]], count: int) -> Iterator[Result]:
        """The results of `count` jobs in plain Python, which threads would only take turns at."""
        if self._scheduler is not None:
            yield from self.map(_do_job, "nothing is shared", jobs)
        elif (processes := min(count, self.threads)) == 1:
            yield from (job() for job in jobs)
        else:
            from loky import BrokenProcessPool, ProcessPoolExecutor

            try:
                with ProcessPoolExecutor(processes, initializer=_start_worker, initargs=(os.getpid(),)) as pool:
                    yield from _in_order(pool.submit, jobs, processes + 1)
            except BrokenProcessPool as error:
                raise GbmError("a worker process was killed, as when memory runs out; lower compute.workers") from error

    def map(self, task: Callable[[Shared, Item], Result], shared: Shared, items: Iterable[Item]) -> Iterator[Result]:
        """`task(shared, item)` for each item, on the cluster if there is one. `shared` goes to each worker once."""
        if self._scheduler is None:
            from threadpoolctl import threadpool_limits

            # One BLAS thread per task keeps sums in one order, whatever the number of cores.
            with threadpool_limits(1, "blas"):
                yield from self.local(lambda item: task(shared, item), items)
            return
        client = self._connect()
        if self._shipped is None or self._shipped[0] is not shared:  # Only the latest is kept, so memory stays flat.
            self._shipped = shared, client.scatter([shared], broadcast=True, hash=False)[0]
        remote = self._shipped[1]
        ahead = 4 * sum(client.nthreads().values())
        yield from _in_order(lambda item: client.submit(_on_one_core, task, remote, item, pure=False), items, ahead)

    def close(self) -> None:
        self._shipped = None
        if self._client is not None:
            self._client.close()
            self._client = None

    def _connect(self) -> Any:
        if self._client is None:
            try:
                from distributed import Client

                self._client = Client(self._scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
                self._client.wait_for_workers(1, timeout=CONNECT_SECONDS)
            except ImportError:
                raise GbmError("compute.scheduler needs Dask; install the `dask` extra") from None
            except OSError:
                raise GbmError(f"no Dask scheduler with a worker answers at {self._scheduler}") from None
        return self._client
