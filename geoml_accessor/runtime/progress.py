"""Progress bars: shown in terminals and notebooks, silent in logs."""

import sys
import threading
import warnings
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")

_showing = threading.Lock()


def progress(items: Iterable[Item], label: str, total: int | None = None) -> Iterator[Item]:
    """Yield ``items`` under a bar that appears after a second. Inner loops show no second bar."""
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not watched or not _showing.acquire(blocking=False):
        yield from items
        return
    try:
        # A notebook without ipywidgets gets the text bar, and need not be told so.
        with warnings.catch_warnings(action="ignore"):
            from tqdm.auto import tqdm
        yield from tqdm(items, desc=label, total=total, delay=1, leave=False)
    finally:
        _showing.release()
