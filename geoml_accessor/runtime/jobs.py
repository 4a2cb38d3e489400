"""Running independent fits: here, in threads, or on whichever joblib backend is active."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from joblib import Parallel, delayed, effective_n_jobs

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
    if effective_n_jobs(None) != 1:
        return Parallel()(delayed(work)(item) for item in items)
    results = in_threads_lazily(work, items) if threads else map(work, items)
    return list(progress(results, label, len(items)))
