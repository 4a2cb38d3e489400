"""Compiling loops with numba."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba

inlined: Any = numba.njit(forceinline=True, fastmath=True, error_model="numpy")
"""Compiles a small function into each compiled function that calls it."""


def compiled(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Compile a function that releases the GIL, and keep the machine code for later processes."""
    if function is None:
        return partial(compiled, **options)
    try:
        return numba.njit(function, cache=True, nogil=True, **options)
    except RuntimeError:  # No folder is writable, so each process compiles for itself.
        return numba.njit(function, nogil=True, **options)
