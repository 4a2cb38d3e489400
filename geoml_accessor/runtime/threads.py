"""Spreading NumPy calls and ``nogil`` numba kernels over the cores."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_this_thread = threading.local()
_blas_lock = threading.Lock()
_blas_limits: list[Any] = []


def thread_count() -> int:
    """Return how many threads one call may use. Pass it to every library that starts its own.

    Inside :func:`in_threads` it is that thread's share, so pools never outnumber the cores. It
    obeys ``OMP_NUM_THREADS``, which joblib and Dask set in their workers.
    """
    if hasattr(_this_thread, "cores"):
        return _this_thread.cores
    limit = os.environ.get("OMP_NUM_THREADS", "")
    if limit.isdigit():
        return max(int(limit), 1)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Return ``work(item)`` for each item, in order."""
    return list(in_threads_lazily(work, items))


def in_threads_lazily(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Yield ``work(item)`` for each item, in order, as the results come in."""
    items, cores = list(items), thread_count()
    workers = min(cores, len(items))
    if workers <= 1:
        yield from map(work, items)
        return
    share = (_this_thread, "cores", cores // workers)
    with ThreadPoolExecutor(workers, initializer=setattr, initargs=share) as pool:
        yield from pool.map(work, items)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep BLAS from starting threads under ours. The last caller to leave lifts the limit."""
    from threadpoolctl import threadpool_limits

    with _blas_lock:
        _blas_limits.append(_blas_limits[0] if _blas_limits else threadpool_limits(1, "blas"))
    try:
        yield
    finally:
        with _blas_lock:
            limit = _blas_limits.pop()
            if not _blas_limits:
                limit.restore_original_limits()


def chunks(n: int, size: int) -> list[slice]:
    """Cut ``range(n)`` into slices. Fixed sizes keep results the same on any number of cores."""
    size = max(size, 1)
    return [slice(start, min(start + size, n)) for start in range(0, n, size)]
