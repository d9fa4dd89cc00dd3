"""Independent tasks: on this process's threads, or through joblib on processes or a cluster."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from threading import Lock, local
from typing import Any, Generic, TypeVar

from optmlm._utils.numbers import is_whole
from optmlm.errors import InputError, require_extra

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")


def n_workers(n_jobs: int | None) -> int:
    """The joblib workers that `n_jobs` means, under the present `joblib.parallel_config`: 1 within
    a task of `run_tasks`, and at least 2 on a cluster unless `n_jobs` is 1."""
    if n_jobs is not None and (not is_whole(n_jobs) or n_jobs == 0):
        raise InputError(f"n_jobs must be a whole number other than 0, or None, not {n_jobs!r}.")
    if n_jobs == 1 or getattr(_thread, "in_task", False):
        return 1
    if n_jobs is None and "joblib" not in sys.modules:  # so nothing has configured it
        return 1
    from joblib import effective_n_jobs
    from joblib.parallel import get_active_backend

    count = int(effective_n_jobs(n_jobs))
    # A cluster is worth using even while it has one worker, or none yet.
    on_cluster = hasattr(get_active_backend()[0], "client")
    return max(count, 2) if on_cluster else count


def run_tasks(
    function: Callable[[Task], Outcome],
    tasks: Iterable[Task],
    n_jobs: int | None = None,
    *,
    threads: bool = True,
) -> Iterator[Outcome]:
    """The outcomes of independent tasks, in order, with only a few held at a time.

    Wherever a task runs it has one BLAS thread, so the results are the same. For several workers,
    `function` must be picklable. With one, `threads` lets the tasks share this process's cores.
    """
    if n_workers(n_jobs) > 1:
        from joblib import Parallel, delayed

        calls = (delayed(_run_task)(function, task) for task in tasks)
        yield from Parallel(n_jobs, return_as="generator", batch_size=1)(calls)
        return
    with single_threaded_blas() as n_cores:
        if not threads or n_cores == 1 or getattr(_thread, "in_task", False):
            yield from map(function, tasks)
            return
        pending: deque[Future[Outcome]] = deque()
        pool = ThreadPoolExecutor(n_cores)
        try:
            for task in tasks:
                pending.append(pool.submit(_run_task, function, task))
                if len(pending) > n_cores + 1:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


@contextmanager
def cluster(address: str | None) -> Iterator[None]:
    """Send joblib's work to a Dask scheduler, as `--scheduler` does. None changes nothing."""
    if address is None:
        yield
        return
    require_extra("distributed", "dask", "A scheduler")
    from distributed import Client
    from joblib import parallel_config

    try:
        client = Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address!r}: {error}") from error
    with client, parallel_config(backend="dask"):
        yield


def _run_task(function: Callable[[Task], Outcome], task: Task) -> Outcome:
    outer = getattr(_thread, "in_task", False)
    _thread.in_task = True  # tasks within a task run in turn
    try:
        with single_threaded_blas():
            return function(task)
    finally:
        _thread.in_task = outer


_thread = local()


class _BlasLimit:
    """The limit belongs to the process, so the first user sets it and the last one lifts it."""

    def __init__(self) -> None:
        self.lock, self.users, self.n_cores = Lock(), 0, 1
        self.limiter: Any = None


_limit = _BlasLimit()


@cache
def _blas(with_scipy: bool) -> Any:
    """SciPy brings a BLAS of its own, so the search is made again once that is loaded."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def single_threaded_blas() -> Iterator[int]:
    """Hold this process's linear algebra to one thread. It yields how many there were, which is
    how many cores the user lets us take."""
    with _limit.lock:
        if not _limit.users:
            blas = _blas("scipy.linalg" in sys.modules)
            counts = [library["num_threads"] for library in blas.info()]
            _limit.n_cores = min(counts, default=os.cpu_count() or 1)
            _limit.limiter = blas.limit(limits=1)
        _limit.users += 1
    try:
        yield _limit.n_cores
    finally:
        with _limit.lock:
            _limit.users -= 1
            if not _limit.users:
                _limit.limiter.restore_original_limits()


class unlocked_cached_property(Generic[Outcome]):
    """Python 3.11's `cached_property` has one lock for all instances, so threads would queue."""

    def __init__(self, compute: Callable[[Any], Outcome]) -> None:
        self.compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: Any, owner: type) -> Outcome:
        if instance is None:
            return self  # type: ignore[return-value]
        value = vars(instance)[self.compute.__name__] = self.compute(instance)
        return value
