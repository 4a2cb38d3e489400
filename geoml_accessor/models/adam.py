"""The Adam optimiser (Kingma and Ba 2015)."""

import numpy as np

from geoml_accessor.runtime.compiler import compiled
from geoml_accessor.runtime.threads import check_cancelled


class Adam:
    """Updates ``values`` in place, at a rate that rises, stays level and then falls.

    Parameters
    ----------
    rate, steps
        The highest rate, and the number of steps.
    warm_up, cool_down
        The shares of the steps over which the rate rises from 0, and falls to 0.
    memory
        The decay of the running means of the gradient and of its square.
    weight_decay
        Shrinks the values towards 0, as in AdamW.
    """

    def __init__(
        self,
        values: np.ndarray,
        rate: float,
        steps: int,
        *,
        warm_up: float,
        cool_down: float,
        memory: tuple[float, float],
        weight_decay: float = 0.0,
    ) -> None:
        self.values, self.memory, self.weight_decay = values, memory, weight_decay
        self.mean, self.square, self.taken = np.zeros_like(values), np.zeros_like(values), 0
        done = np.arange(1, steps + 1) / steps
        self.rates = rate * np.minimum(
            done / (warm_up or 1e-9), (1 - done + 1 / steps) / cool_down
        ).clip(max=1)

    def step(self, gradient: np.ndarray) -> None:
        """Take one step down the gradient."""
        check_cancelled()
        rate, (first, second) = float(self.rates[self.taken]), self.memory
        self.taken += 1
        sizes = 1 - rate * self.weight_decay, rate / (1 - first**self.taken), 1 - second**self.taken
        factors = np.array([1 - first, 1 - second, *sizes, 1e-7], self.values.dtype)
        _update(self.values, gradient, self.mean, self.square, *factors)


@compiled(error_model="numpy")
def _update(
    values: np.ndarray,
    gradient: np.ndarray,
    mean: np.ndarray,
    square: np.ndarray,
    to_mean: float,
    to_square: float,
    kept: float,
    rate: float,
    filled: float,
    least: float,
) -> None:
    for i in range(len(values)):
        mean[i] += to_mean * (gradient[i] - mean[i])
        square[i] += to_square * (gradient[i] * gradient[i] - square[i])
        values[i] = kept * values[i] - rate * mean[i] / (np.sqrt(square[i] / filled) + least)
