"""One part of a report, in a form that both text and HTML can be made from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import pandas as pd

Block: TypeAlias = str | pd.DataFrame | Callable[[], Any]
"""A paragraph of plain text, a table, or a function that draws a matplotlib Figure (HTML only)."""


@dataclass(frozen=True)
class Section:
    """A heading and what stands under it."""

    title: str
    blocks: Sequence[Block]
