"""What a chain remembers between calls, carried in the frame's ``attrs``."""

import json
import math
from collections.abc import Mapping
from dataclasses import MISSING, fields, is_dataclass
from types import UnionType
from typing import Any, Self, get_args, get_origin

import numpy as np
import pandas as pd

from geoml_accessor.frame.steps import ClusterRecord, FitRecord, LocalRecord, PanelRecord
from geoml_accessor.runtime.lazy import Deferred
from geoml_accessor.runtime.records import field_values

KEY = "geoml_accessor"


class State(str):
    """The records of the steps so far as JSON text, with their live objects attached.

    pandas deep-copies ``attrs`` in most operations, and Parquet takes only JSON there. So this is
    text that copies as itself, and pickles as plain text: files keep the records, not the models.

    Attributes
    ----------
    fit, cluster, moran, panel
        Each step's record, or None.
    objects
        By step, oldest first: the model of a fit or clustering, and what a local test keeps.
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
        """All records as JSON data, by step."""
        return json.loads(self)

    @property
    def fit(self) -> FitRecord | None:
        return _read(FitRecord, self.summary.get("fit"))

    @property
    def cluster(self) -> ClusterRecord | None:
        return _read(ClusterRecord, self.summary.get("cluster"))

    @property
    def panel(self) -> PanelRecord | None:
        return _read(PanelRecord, self.summary.get("panel"))

    @property
    def moran(self) -> LocalRecord | None:
        return self.local_test("moran")

    def local_test(self, step: str) -> LocalRecord | None:
        """Return the record of ``"moran"`` or ``"hotspots"``."""
        return _read(LocalRecord, self.summary.get(step))

    @property
    def models(self) -> list[Any]:
        """The models of the last fit and the last clustering, in the order they were made."""
        kept = (model for step, model in self.objects.items() if step in ("fit", "cluster"))
        return [model.value if isinstance(model, Deferred) else model for model in kept]

    def record(self, step: str, record: Any, live: Any = None) -> "State":
        """Return the state with this step's record and ``live`` object in place of earlier ones."""
        steps = {**self.forget(step).summary, step: plain(record)}
        others = {name: each for name, each in self.objects.items() if name != step}
        return State(json.dumps(steps), others if live is None else {**others, step: live})

    def forget(self, *steps: str) -> "State":
        """Return the state without these steps' records."""
        kept = {step: entry for step, entry in self.summary.items() if step not in steps}
        return State(json.dumps(kept), self.objects)


def panel_keys(frame: pd.DataFrame, rows: Any = slice(None)) -> tuple[Any, Any] | None:
    """Return the unit and time of the panel that made a frame, if ``rows`` repeat its places."""
    panel = State.of(frame).panel
    if panel is None or (unit := panel.unit) not in [*frame.columns, *frame.index.names]:
        return None
    places = pd.Index(frame[unit]) if unit in frame.columns else frame.index.get_level_values(unit)
    return (unit, panel.time) if places[rows].has_duplicates else None


def plain(value: Any) -> Any:
    """Return ``value`` as strict JSON data. NaN becomes None, and other objects their text."""
    if is_dataclass(value) and type(value).__module__ == FitRecord.__module__:
        optional = {each.name for each in fields(value) if each.default is None}
        value = {k: v for k, v in field_values(value).items() if v is not None or k not in optional}
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else str(value)


def _read(kind: Any, data: Any) -> Any:
    """Return JSON data as the annotated ``kind``. An absent field is its default, or else None."""
    if data is None:
        return None
    if isinstance(kind, UnionType):
        return _read(get_args(kind)[0], data)
    if get_origin(kind) is dict:
        return {key: _read(get_args(kind)[1], item) for key, item in data.items()}
    if not (isinstance(kind, type) and is_dataclass(kind)):
        return data
    values = {
        each.name: _read(each.type, data.get(each.name))
        for each in fields(kind)
        if each.name in data or each.default is each.default_factory is MISSING
    }
    return kind(**values)


def row_hashes(*arrays: np.ndarray) -> np.ndarray:
    """Return a hash of each row's values, at the precision that all file formats keep."""
    hashes = np.zeros(len(arrays[0]), dtype=np.uint64)
    for array in arrays:
        for column in np.atleast_2d(array.T):
            hashes = pd.util.hash_array(hashes ^ (column + 0.0).astype(np.float32).view(np.uint32))
    return hashes


def fingerprint(*arrays: np.ndarray) -> str:
    """Return a digest of some rows that ignores their order, to tell if a result is theirs."""
    return f"{len(arrays[0])}-{row_hashes(*arrays).sum():016x}"
