"""Keras networks that are quiet, seeded, and compiled once for all folds.

A :class:`Network` holds no learned state. Weights go in and out as NumPy arrays, so one compiled
network serves every fold and thread, memory does not grow, and a model file needs no Keras object.
"""

import os
import random
import threading
from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from geoml_accessor.runtime.extras import require
from geoml_accessor.runtime.threads import chunks

Weights = list[np.ndarray]
"""The trainable arrays, then the others, in the order of the Keras model."""

Loss = Callable[[Any, Any, Any], Any]
"""From tensors of a batch's outputs, goals and row weights to one number."""

_building = threading.RLock()


def load_keras() -> Any:
    """Import Keras without TensorFlow's start-up messages."""
    for name, value in {"TF_CPP_MIN_LOG_LEVEL": "3", "TF_ENABLE_ONEDNN_OPTS": "0"}.items():
        os.environ.setdefault(name, value)
    require("tensorflow", "A neural network")
    keras = require("keras", "A neural network")
    if keras.backend.backend() != "tensorflow":
        raise ImportError("The networks need Keras on TensorFlow. Set KERAS_BACKEND=tensorflow.")
    return keras


def keras_model(build: Callable[..., Any], *shape: Hashable, weights: Weights | None = None) -> Any:
    """Return ``build(keras, *shape)``, leaving Python's random state as it was."""
    with _building:
        state = random.getstate()  # Keras draws every layer's default seed from it.
        try:
            model = build(load_keras(), *shape)
        finally:
            random.setstate(state)
    variables = model.trainable_variables + model.non_trainable_variables
    for variable, value in zip(variables, weights or [], strict=weights is not None):
        variable.assign(value)
    return model


def network(
    build: Callable[..., Any], *shape: Hashable, loss: Loss | None = None, predict_rows: int = 512
) -> "Network":
    """Return the shared network for ``build(keras, *shape)``.

    ``build`` is a module-level function that returns a functional Keras model. Its first output is
    linear: one unit for regression, or a logit for each class. ``add_loss`` terms are obeyed.
    ``loss`` replaces squared error or cross-entropy.
    """
    with _building:
        return _network(build, shape, loss or _usual_loss, predict_rows)


@lru_cache(maxsize=16)
def _network(build: Callable[..., Any], shape: tuple, loss: Loss, predict_rows: int) -> "Network":
    return Network(keras_model(build, *shape), loss, predict_rows)


class Network:
    """A Keras model, compiled for Adam and for prediction. It runs on the CPU, to be repeatable."""

    def __init__(self, model: Any, loss: Loss, predict_rows: int) -> None:
        import tensorflow as tf

        self.model, self.loss, self.predict_rows = model, loss, predict_rows
        self.shapes = [tuple(each.shape) for each in model.trainable_variables]
        self.sizes = [int(np.prod(shape)) for shape in self.shapes]
        inputs = [tf.TensorSpec(each.shape) for each in model.inputs]
        others = [tf.TensorSpec(each.shape, each.dtype) for each in model.non_trainable_variables]
        vector, number = tf.TensorSpec([sum(self.sizes)]), tf.TensorSpec([])
        columns, batches = tf.TensorSpec([None, None]), tf.TensorSpec([None, None], tf.int32)
        adam = [vector, vector, vector, vector, number]
        with tf.device("CPU"):
            forward = tf.function(lambda *given: self._call(*given), autograph=False)
            self._forward = forward.get_concrete_function(vector, others, inputs)
            self._epoch = tf.function(self._run_epoch, autograph=False).get_concrete_function(
                adam, others, inputs, columns, tf.TensorSpec([None]), batches, number, number
            )

    def train(
        self,
        inputs: np.ndarray | Sequence[np.ndarray],
        y: np.ndarray,
        weight: np.ndarray | None = None,
        *,
        watched: np.ndarray,
        epochs: int = 100,
        batch_size: int = 256,
        learning_rate: float = 3e-3,
        patience: int = 10,
        decay: float = 1.0,
        decay_patience: int = 3,
        random_state: int = 0,
    ) -> tuple[Weights, int]:
        """Train from fresh weights, and return the best ones with their epoch.

        ``y`` is standardised numbers, class numbers, or the goals of ``loss`` as a matrix. The rows
        in the mask ``watched`` are not trained on. Each time their loss has not fallen for
        ``decay_patience`` epochs the rate is multiplied by ``decay``, and after ``patience`` epochs
        training stops. What is scored and returned is a running mean of the weights over about the
        last epoch.
        """
        rng, arrays = np.random.default_rng(random_state), _as_list(inputs)
        units = self.model.outputs[0].shape[-1]
        goal = y if y.ndim > 1 else y[:, None] if units == 1 else np.eye(units)[y]
        goal = goal.astype(np.float32)
        weight = (np.ones(len(y)) if weight is None else weight / weight.mean()).astype(np.float32)
        rows, held = np.flatnonzero(~watched), [each[watched] for each in arrays]
        steps = -(-len(rows) // batch_size)
        flat, others = self._fresh(rng)
        adam = [flat, flat, 0 * flat, 0 * flat, np.float32(0)]
        rates = np.array([learning_rate, 1 / max(steps, 10)], dtype=np.float32)
        data = _tensors([arrays, goal, weight])
        best = (np.inf, 0, flat, others)
        for epoch in range(1, epochs + 1):
            batches = np.resize(rng.permutation(rows), (steps, -(-len(rows) // steps)))
            adam, others = _run(self._epoch, adam, others, *data, batches.astype(np.int32), *rates)
            loss = -float(epoch)  # With no rows to watch, the last epoch is the best.
            if watched.any():
                value = self._outputs(adam[1], others, held)[0]
                loss = float(_run(self.loss, value, goal[watched], weight[watched]))
            if loss < best[0]:
                best = (loss, epoch, adam[1], others)
            elif epoch - best[1] >= patience:
                break
            elif (epoch - best[1]) % decay_patience == 0:
                rates[0] *= decay
        if not best[1]:
            raise ValueError(f"Training diverged. Use a learning_rate below {learning_rate}.")
        pieces = np.split(np.array(best[2]), np.cumsum(self.sizes)[:-1])
        trained = [piece.reshape(shape) for piece, shape in zip(pieces, self.shapes, strict=True)]
        return trained + [np.array(each) for each in best[3]], best[1]

    def predict(
        self, weights: Weights, inputs: np.ndarray | Sequence[np.ndarray]
    ) -> list[np.ndarray]:
        """Return each output of the model, as float64."""
        flat = np.concatenate([each.ravel() for each in weights[: len(self.shapes)]])
        outputs = self._outputs(flat, list(weights[len(self.shapes) :]), _as_list(inputs))
        return [each.astype(float) for each in outputs]

    def _outputs(self, flat: Any, others: Any, arrays: list[np.ndarray]) -> list[np.ndarray]:
        # Batches of one size round alike, so a row's output does not depend on its company.
        n, parts = len(arrays[0]), []
        for rows in chunks(n, self.predict_rows):
            batch = [each[rows] for each in arrays]
            batch = [np.resize(each, (self.predict_rows, *each.shape[1:])) for each in batch]
            parts.append(_run(self._forward, flat, others, batch))
        return [np.concatenate(output)[:n] for output in zip(*parts, strict=True)]

    def _fresh(self, rng: np.random.Generator) -> tuple[np.ndarray, Weights]:
        """Draw starting weights as Keras does by default, and seeds for dropout."""
        flat = []
        for variable, shape in zip(self.model.trainable_variables, self.shapes, strict=True):
            if variable.name == "recurrent_kernel":
                value = np.linalg.qr(rng.normal(size=shape[::-1]))[0].T
            elif len(shape) > 1:
                limit = np.sqrt(6 / (np.prod(shape[:-2]) * (shape[-2] + shape[-1])))
                value = rng.uniform(-limit, limit, shape)
            else:
                value = variable.numpy()
            flat.append(value.ravel())
        others = [
            rng.integers(2**30, size=each.shape).astype(each.dtype)
            if "seed" in each.name
            else each.numpy()
            for each in self.model.non_trainable_variables
        ]
        return np.concatenate(flat).astype(np.float32), others

    def _call(self, flat: Any, others: Any, inputs: Any, training: bool = False) -> Any:
        import tensorflow as tf

        pieces = map(tf.reshape, tf.split(flat, self.sizes), self.shapes)
        given = inputs if len(inputs) > 1 else inputs[0]
        outputs, others, penalties = self.model.stateless_call(
            list(pieces), others, given, training=training, return_losses=True
        )
        outputs = tf.nest.flatten(outputs)
        return (outputs[0], others, sum(penalties)) if training else outputs

    def _run_epoch(
        self,
        adam: Any,
        others: Any,
        inputs: Any,
        goal: Any,
        weight: Any,
        batches: Any,
        rate: Any,
        forget: Any,
    ) -> Any:
        """Take an epoch of Adam steps (Kingma and Ba 2015) in one call, on one flat vector."""
        import tensorflow as tf

        def step(i: Any, adam: Any, others: Any) -> Any:
            (flat, mean, first, second, t), rows = adam, batches[i]
            with tf.GradientTape() as tape:
                tape.watch(flat)
                batch = [tf.gather(each, rows) for each in inputs]
                value, others, penalty = self._call(flat, others, batch, training=True)
                loss = self.loss(value, tf.gather(goal, rows), tf.gather(weight, rows)) + penalty
            slope, t = tape.gradient(loss, flat), t + 1
            first, second = 0.9 * first + 0.1 * slope, 0.999 * second + 0.001 * slope * slope
            size = rate * tf.sqrt(1 - 0.999**t) / (1 - 0.9**t)
            flat -= size * first / (tf.sqrt(second) + 1e-7)
            mean += tf.maximum(forget, 1 / t) * (flat - mean)
            return i + 1, [flat, mean, first, second, t], [tf.identity(each) for each in others]

        steps = tf.shape(batches)[0]
        return tf.while_loop(lambda i, *_: i < steps, step, (0, adam, others))[1:]


def _usual_loss(value: Any, goal: Any, weight: Any) -> Any:
    """Return the mean squared error, or the cross-entropy if there are several units."""
    import tensorflow as tf

    terms = tf.square(value - goal) if value.shape[-1] == 1 else -goal * tf.nn.log_softmax(value)
    return tf.reduce_mean(tf.reduce_sum(terms, axis=1) * weight)


def _as_list(inputs: np.ndarray | Sequence[np.ndarray]) -> list[np.ndarray]:
    arrays = [inputs] if isinstance(inputs, np.ndarray) else inputs
    return [np.asarray(each, dtype=np.float32) for each in arrays]


def _tensors(nested: Any) -> Any:
    import tensorflow as tf

    return tf.nest.map_structure(tf.convert_to_tensor, nested)


def _run(function: Any, *arguments: Any) -> Any:
    import tensorflow as tf

    with tf.device("CPU"):
        return function(*_tensors(arguments))
