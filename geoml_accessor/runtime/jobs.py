"""Running independent fits: here, in threads, or on whichever joblib backend is active."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from joblib import Parallel, delayed, effective_n_jobs, parallel_config
from joblib.parallel import get_active_backend

from geoml_accessor.runtime.progress import progress
from geoml_accessor.runtime.threads import in_threads_lazily

Item = TypeVar("Item")
Result = TypeVar("Result")


def run_jobs(
    work: Callable[[Item], Result], items: Sequence[Item], label: str, threads: bool = False
) -> list[Result]:
    """Return ``work(item)`` for each item, in order, under a progress bar.

    ``threads`` says that the work is safe in threads and releases the GIL.
    """
    if len(items) > 1 and effective_n_jobs(None) != 1:
        streams = get_active_backend()[0].supports_return_generator
        pool = Parallel(return_as="generator" if streams else "list", batch_size=1)
        # Dask would keep a task's large arguments on one worker alone, and lose them with it.
        results = pool(delayed(partial(_on_worker, work, item))() for item in items)
    else:
        results = in_threads_lazily(work, items) if threads else map(work, items)
    return list(progress(results, label, len(items)))


def _on_worker(work: Callable[[Item], Result], item: Item) -> Result:
    """Keep a job's own jobs on its worker, so that it can be run again whole on another."""
    with parallel_config(backend="sequential"):
        return work(item)
