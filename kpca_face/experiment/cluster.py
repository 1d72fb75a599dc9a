"""Running tasks on a Dask cluster. Workers receive the shared data once, and need no shared file system."""

import pickle
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from itertools import islice
from typing import Any

from kpca_face.errors import UserError
from kpca_face.experiment.worker_imports import build_source_importer
from kpca_face.utils.code_digest import is_user_module
from kpca_face.utils.progress import print_notice
from kpca_face.version import __version__

CONNECT_TIMEOUT_SECONDS = 4
MAX_QUEUED_TASKS = 2000
MAX_ATTEMPTS_WITHOUT_PROGRESS = 3  # Data that crashes every worker that receives it must not be resent forever.


class Cluster:
    """An implementation of `Workers` that runs tasks through `client`, a connected `distributed.Client`."""

    def __init__(self, client: Any) -> None:
        self.client = client

    def run_tasks[T, R](
        self, function: Callable[[Any, T], R], shared: Any, tasks: Sequence[T]
    ) -> Iterator[tuple[T, R]]:
        """Yield `(task, function(shared, task))` for each of `tasks`, in order of completion.

        Raises
        ------
        UserError
            If the scheduler or all workers are lost, or a worker has another version of kpca-face.
        """
        from distributed import KilledWorker

        try:
            yield from self._run_with_retries(function, _serialize_shared_data(shared), dict(enumerate(tasks)))
        except (CancelledError, KilledWorker, OSError) as error:
            raise UserError(
                f"the cluster lost its workers or its scheduler ({type(error).__name__}). "
                "Completed fits are saved. Run the same command again to resume."
            ) from None
        except Exception:
            _check_all_worker_versions(self.client)  # The cause may be a newly joined worker of another version.
            raise

    def _run_with_retries[T, R](
        self, function: Callable[[Any, T], R], payload: bytes, pending_tasks: dict[int, T]
    ) -> Iterator[tuple[T, R]]:
        """Yield each task with its result, and resend `payload` if all the workers that held it have died."""
        attempt_count = 0
        while pending_tasks:
            attempt_count += 1
            try:
                for index, result in self._submit_and_gather(function, payload, list(pending_tasks.items())):
                    attempt_count = 0
                    yield pending_tasks.pop(index), result
            except CancelledError:
                # Dask cancels every task when the last copy of its data is lost. Other workers may have joined since.
                if attempt_count == MAX_ATTEMPTS_WITHOUT_PROGRESS or not self._has_live_workers():
                    raise

    def _has_live_workers(self) -> bool:
        """Return whether the client is connected to a scheduler that has at least one worker."""
        return self.client.status == "running" and bool(self.client.nthreads())

    def _submit_and_gather[T, R](
        self, function: Callable[[Any, T], R], payload: bytes, indexed_tasks: list[tuple[int, T]]
    ) -> Iterator[tuple[int, R]]:
        """Broadcast `payload`, and yield the index and result of each task, queuing at most `MAX_QUEUED_TASKS`."""
        from distributed import as_completed

        [payload_future] = self.client.scatter([payload], broadcast=True, hash=False)
        shared_future = self.client.submit(pickle.loads, payload_future, pure=False)
        unsubmitted_tasks = iter(indexed_tasks)
        run_on_worker = _wrap_for_worker(function)

        def submit_tasks(count: int) -> list[Any]:
            return [
                self.client.submit(run_on_worker, shared_future, index, task, pure=False)
                for index, task in islice(unsubmitted_tasks, count)
            ]

        completed = as_completed(submit_tasks(MAX_QUEUED_TASKS), self.client.loop, with_results=True)
        for _, response in completed:
            if isinstance(response, CancelledError):
                raise response
            index, worker_address, worker_version, result = response
            _check_worker_version(worker_address, worker_version)
            completed.update(submit_tasks(1))
            yield index, result


@contextmanager
def connect_to_cluster(address: str) -> Iterator[Cluster]:
    """Connect to the Dask scheduler at `address`, wait until it has a worker, and yield the cluster.

    Raises
    ------
    UserError
        If Dask is not installed, the scheduler is unreachable, or a worker has another version of kpca-face.
    """
    try:
        from distributed import Client
    except ImportError:
        raise UserError('--scheduler needs Dask. In a checkout of kpca-face, run: pip install ".[dask]"') from None
    try:
        client = Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(
            f"--scheduler: cannot reach {address} ({error}). Check that `dask scheduler` is running at that address."
        ) from None
    with client:
        if not client.nthreads():
            print_notice(f"Waiting for a worker to join {address}. Start one with: dask worker {address}")
            client.wait_for_workers(1)
        _check_all_worker_versions(client)
        yield Cluster(client)


def _serialize_shared_data(shared: Any) -> bytes:
    """Pickle a source importer and `shared`, with the user's modules by value, since workers cannot import them."""
    import cloudpickle

    user_modules = {
        module
        for name, module in list(sys.modules.items())
        if getattr(module, "__name__", "") == name and is_user_module(module)
    }
    for module in user_modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps((build_source_importer(), shared))
    finally:
        for module in user_modules:
            cloudpickle.unregister_pickle_by_value(module)


def _wrap_for_worker[T, R](function: Callable[[Any, T], R]) -> Callable[[Any, int, T], tuple[int, str, str, R]]:
    """Wrap `function` to return the task index, the worker's address and version, and the result."""

    # A worker may join at any time, so each response states its version. A nested function is pickled by value, and
    # its response is a plain tuple, so neither depends on the version that the worker has.
    def run_on_worker(payload: Any, index: int, task: T) -> tuple[int, str, str, R]:
        from distributed import get_worker

        from kpca_face.version import __version__ as worker_version

        importer, shared = payload
        importer.install()
        return index, get_worker().address, worker_version, function(shared, task)

    return run_on_worker


def _check_all_worker_versions(client: Any) -> None:
    """Raise `UserError` unless every worker of `client` has this version of kpca-face."""

    def get_installed_version() -> str | None:
        from importlib import import_module, util

        return import_module("kpca_face").__version__ if util.find_spec("kpca_face") else None

    for worker_address, worker_version in client.run(get_installed_version).items():
        _check_worker_version(worker_address, worker_version)


def _check_worker_version(worker_address: str, worker_version: str | None) -> None:
    """Raise `UserError` unless `worker_version`, which is None without kpca-face, equals this version."""
    if worker_version != __version__:
        installed = f"kpca-face {worker_version}, not {__version__}" if worker_version else "no kpca-face"
        raise UserError(f"worker {worker_address} has {installed}. Install kpca-face {__version__} on that worker.")
