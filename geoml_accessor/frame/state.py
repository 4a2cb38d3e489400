"""What a chain remembers between calls, carried in the frame's ``attrs``."""

import json
import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

KEY = "geoml_accessor"


class State(str):
    """A summary of the steps so far as JSON text, with live objects such as the model attached.

    pandas deep-copies ``attrs`` in most operations, and Parquet takes only JSON there. So this is
    text that copies as itself, and pickles as plain text: files keep the summary, not the model.
    """

    objects: Mapping[str, Any]

    def __new__(cls, text: str = "{}", objects: Mapping[str, Any] | None = None) -> Self:
        state = super().__new__(cls, text)
        state.objects = objects or {}
        return state

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce_ex__(self, protocol: object) -> tuple[type, tuple[str]]:
        return str, (str(self),)

    @classmethod
    def of(cls, frame: pd.DataFrame) -> "State":
        """Return a frame's state, which is empty if it has none."""
        stored = frame.attrs.get(KEY, "{}")
        return stored if isinstance(stored, State) else cls(stored)

    @property
    def summary(self) -> dict[str, Any]:
        """One entry for each kind of step, such as ``"fit"`` or ``"moran"``."""
        return json.loads(self)

    def record(self, step: str, summary: Mapping[str, Any], **objects: Any) -> "State":
        """Return the state with this step's summary in place of its earlier one."""
        steps = {**self.forget(step).summary, step: plain(summary)}
        return State(json.dumps(steps), {**self.objects, **objects})

    def forget(self, *steps: str) -> "State":
        """Return the state without these steps' summaries."""
        kept = {step: entry for step, entry in self.summary.items() if step not in steps}
        return State(json.dumps(kept), self.objects)


def panel_keys(frame: pd.DataFrame, rows: Any = slice(None)) -> tuple[Any, Any] | None:
    """Return the unit and time of the panel that made a frame, if ``rows`` repeat its places."""
    step = State.of(frame).summary.get("panel", {})
    if (unit := step.get("unit")) is None or unit not in [*frame.columns, *frame.index.names]:
        return None
    places = pd.Index(frame[unit]) if unit in frame.columns else frame.index.get_level_values(unit)
    return (unit, step["time"]) if places[rows].has_duplicates else None


def plain(value: Any) -> Any:
    """Return ``value`` as strict JSON data. NaN becomes None, and other objects their text."""
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else str(value)


def fingerprint(*arrays: np.ndarray) -> str:
    """Return a digest of some rows that ignores their order, to tell if a result is theirs."""
    digest = np.zeros(len(arrays[0]), dtype=np.uint64)
    for array in arrays:
        for column in np.atleast_2d(array.T):
            digest = pd.util.hash_array(digest ^ (column + 0.0).astype(np.float32).view(np.uint32))
    return f"{len(digest)}-{digest.sum():016x}"
