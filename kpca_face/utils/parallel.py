"""Parallel maps on a thread pool, and the interface that a Dask cluster also implements."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import copy_context
from functools import cache, partial
from typing import Any, Protocol

from threadpoolctl import ThreadpoolController

from kpca_face.utils.arrays import Mapper
from kpca_face.utils.progress import track_progress
from kpca_face.utils.resources import count_usable_cores

MAX_QUEUED_TASKS_PER_WORKER = 8  # Keeps the workers busy, and bounds the number of results in memory.


class Workers(Protocol):
    """An executor of independent tasks: local threads or a Dask cluster."""

    def run_tasks[T, R](
        self, function: Callable[[Any, T], R], shared: Any, tasks: Sequence[T]
    ) -> Iterator[tuple[T, R]]:
        """Yield `(task, function(shared, task))` for each of `tasks`, in any order."""


class _BlasLimits:
    """The BLAS limits of the open `limit_blas_threads` blocks, which threads and generators may close in any order.

    OpenBLAS has one setting per process, and threadpoolctl lets only the first thread change it. A second thread would
    still save that temporary value and restore it later. So only the thread that opens the first block applies limits:
    its newest one, until its last block restores the original setting.
    """

    def __init__(self) -> None:
        self._lock = threading.RLock()  # The garbage collector can close a generator while the lock is held.
        self._owner_thread: threading.Thread | None = None
        self._thread_counts: dict[object, int] = {}
        self._original_limits = ExitStack()

    def add_limit(self, key: object, thread_count: int) -> None:
        """Apply `thread_count` until `remove_limit` is called with `key`, unless another thread has a limit."""
        with self._lock:
            if not self._thread_counts:
                self._owner_thread = threading.current_thread()
                self._original_limits.enter_context(_set_blas_threads(thread_count))
            elif self._owner_thread is threading.current_thread():
                _set_blas_threads(thread_count)
            else:
                return
            self._thread_counts[key] = thread_count

    def remove_limit(self, key: object) -> None:
        """Remove any limit of `key`, and apply the newest remaining one or else the original setting."""
        with self._lock:
            if key not in self._thread_counts:
                return
            del self._thread_counts[key]
            if self._thread_counts:
                _set_blas_threads(next(reversed(self._thread_counts.values())))
            else:
                self._original_limits.close()

    def limit_worker_thread(self, thread_count: int) -> None:
        """Apply `thread_count` to a pool's worker, for per-thread libraries, if an open block will restore OpenBLAS."""
        with self._lock:
            if self._thread_counts:
                _set_blas_threads(thread_count)


_BLAS_LIMITS = _BlasLimits()


@contextmanager
def limit_blas_threads(thread_count: int | None) -> Iterator[None]:
    """Limit BLAS to `thread_count` threads within the block, or to the usable cores if it is None.

    OpenBLAS applies the limit to the process. MKL and OpenMP builds apply it to the calling thread only. It has no
    effect if another thread already has a limit.
    """
    key = object()
    _BLAS_LIMITS.add_limit(key, thread_count or count_usable_cores())
    try:
        yield
    finally:
        _BLAS_LIMITS.remove_limit(key)


def _set_blas_threads(thread_count: int) -> AbstractContextManager[Any]:
    """Apply `thread_count` immediately, and return a context manager that restores the previous setting on exit."""
    return _get_threadpool_controller().limit(limits=thread_count)


@cache
def _get_threadpool_controller() -> ThreadpoolController:
    """Return one shared controller: its library scan takes milliseconds, and NumPy's BLAS is already loaded."""
    return ThreadpoolController()


class ThreadWorkers:
    """Parallel maps on local threads.

    Multithreaded BLAS does not speed up small matrices, so cores are assigned to tasks first. BLAS gets several
    threads per task only if there are fewer concurrent tasks than cores.

    Parameters
    ----------
    core_count : int, optional
        The number of cores to use. The default is all usable cores.
    max_workers : int, optional
        The maximum number of concurrent tasks. The default and upper bound is `core_count`.
    """

    def __init__(self, core_count: int | None = None, max_workers: int | None = None) -> None:
        self.core_count = core_count or count_usable_cores()
        self.max_workers = min(max_workers or self.core_count, self.core_count)

    def run_tasks[T, R](
        self, function: Callable[[Any, T], R], shared: Any, tasks: Sequence[T]
    ) -> Iterator[tuple[T, R]]:
        """Yield `(task, function(shared, task))` for each of `tasks`, in order."""
        results = self.map_items(partial(function, shared), tasks)
        return zip(tasks, results, strict=True)

    def make_progress_mapper(self, description: str) -> Mapper:
        """Return a function like `map_items` that also shows a progress bar labeled `description`."""

        def map_with_progress[T, R](function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
            all_items = list(items)
            return track_progress(self.map_items(function, all_items), len(all_items), description)

        return map_with_progress

    def map_items[T, R](self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """Yield `function(item)` for each of `items`, in order. `items` is consumed immediately."""
        all_items = list(items)
        return self.map_lazily(function, all_items, len(all_items))

    def map_lazily[T, R](
        self, function: Callable[[T], R], items: Iterable[T], item_count: int | None = None
    ) -> Iterator[R]:
        """Yield `function(item)` for each of `items`, in order, reading only a bounded number of items ahead.

        `item_count`, if it is known, limits the number of workers, which leaves the other cores to BLAS.
        """
        if item_count == 1:  # A pool would only add the cost of starting a thread.
            with limit_blas_threads(self.core_count):
                results = list(map(function, items))
            yield from results
            return
        worker_count = max(min(self.max_workers, item_count or self.max_workers), 1)
        with _open_thread_pool(worker_count, self.core_count // worker_count) as pool:
            pending_futures: deque[Future[R]] = deque()
            for item in items:
                # The copied context carries the active cache to the worker thread.
                pending_futures.append(pool.submit(copy_context().run, function, item))
                if len(pending_futures) >= MAX_QUEUED_TASKS_PER_WORKER * worker_count:
                    yield pending_futures.popleft().result()
            while pending_futures:
                yield pending_futures.popleft().result()


@contextmanager
def _open_thread_pool(worker_count: int, blas_thread_count: int) -> Iterator[ThreadPoolExecutor]:
    """Yield a pool whose workers each use `blas_thread_count` BLAS threads, and cancel its queued tasks on exit."""
    with limit_blas_threads(blas_thread_count):
        pool = ThreadPoolExecutor(
            worker_count, initializer=_BLAS_LIMITS.limit_worker_thread, initargs=(blas_thread_count,)
        )
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)
