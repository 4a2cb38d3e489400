"""The column to predict: numbers, or classes."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from geoml_accessor.frame.cells import as_levels, as_numbers, kind_of
from geoml_accessor.frame.names import check_option


@dataclass(frozen=True, eq=False)
class Target:
    """What a model learns. Index it by rows, as an array.

    Attributes
    ----------
    values
        Floats with NaN for gaps: the numbers, or positions in ``classes``.
    classes
        The sorted labels, or None for regression. Of two, the second is the positive class.
    weight
        Row weights, if any.
    """

    values: np.ndarray
    classes: np.ndarray | None = None
    weight: np.ndarray | None = None
    name: str = "target"

    @classmethod
    def read(cls, column: pd.Series, task: str | None = None) -> Self:
        """Read a column. Booleans, labels and 0/1 are classes, unless ``task`` says otherwise."""
        check_option("task", task, (None, "regression", "classification"))
        name, kind = str(column.name), kind_of(column)
        if kind in (None, "date"):
            raise ValueError(f"The target {name!r} must hold numbers or class labels.")
        if kind == "category" and task != "regression":
            codes, levels = as_levels(column, gap_words=True)
            if task is None and len(levels) > max(20, (codes >= 0).sum() / 5):
                raise ValueError(
                    f"The target {name!r} has {len(levels):,} different labels, too many to be "
                    'classes. Convert it to numbers, or pass task="classification".'
                )
            return cls._from_codes(column, codes)
        numbers = as_numbers(column)
        known = ~np.isnan(numbers)
        binary = known.any() and np.isin(numbers[known], (0, 1)).all()
        if task == "classification" or (task is None and binary):
            return cls._from_codes(column, pd.factorize(numbers, sort=True)[0])
        return cls(numbers, name=name)

    @classmethod
    def _from_codes(cls, column: pd.Series, codes: np.ndarray) -> Self:
        """Name each class by its most common spelling."""
        cells = pd.DataFrame({"code": codes, "cell": column.to_numpy(object)})[codes >= 0]
        spellings = cells.value_counts().reset_index().drop_duplicates("code").sort_values("code")
        labels = spellings["cell"].infer_objects()
        classes, values = labels.to_numpy(), np.where(codes < 0, np.nan, codes)
        if labels.dtype.kind in "iuf":  # As text, 10 would come before 2.
            order = np.argsort(classes)
            classes, values = classes[order], np.append(np.argsort(order), np.nan)[codes]
        return cls(values, classes, name=str(column.name))

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Any) -> Self:
        weight = None if self.weight is None else self.weight[rows]
        return replace(self, values=self.values[rows], weight=weight)

    @property
    def known(self) -> np.ndarray:
        return ~np.isnan(self.values)

    @property
    def n_classes(self) -> int:
        """The number of classes, and 0 for regression."""
        return 0 if self.classes is None else len(self.classes)

    @property
    def codes(self) -> np.ndarray:
        """Each row's class number. All rows must be known."""
        return self.values.astype(np.int64)

    @property
    def y(self) -> np.ndarray:
        """The numbers or class numbers, as scikit-learn takes them."""
        return self.codes if self.n_classes else self.values

    def as_columns(self) -> np.ndarray:
        """Return ``(n, m)`` numbers: the values, the positive class, or a 0/1 column a class."""
        if self.n_classes > 2:
            return np.eye(self.n_classes)[self.codes]
        return self.values[:, None]
