"""Sets each row beside the rows before it, and estimates what is missing among them."""

import math
from typing import Any

import numpy as np

from tefd_tf.backend import Tensor, keras, on_tensorflow, ops
from tefd_tf.layers.fitted import FittedLayer, project, widen
from tefd_tf.layers.trailing import lagged

_ITERATIONS = 10
# Slopes this faint beside the error are let go: chasing them magnifies rounding until runtimes
# disagree.
_FAINT = 5e-4


@keras.saving.register_keras_serializable(package="tefd_tf", name="LagStack")
class LagStack(FittedLayer):
    """[x(t), x(t-1), ..., x(t-lags), 1], with the missing entries that minimise |stack @ root|.

    `root @ root.T` is the stack's precision matrix in normal operation, so a missing reading
    becomes its expected value given the others and looks as little like a fault as it can.
    Rows before the first repeat it.

    Takes `[batch, time, sensors]` with NaN where missing. Returns, all `[batch, time, ...]`:
        stack `[(lags + 1) * sensors + 1]`, in the dtype of `widen`.
        seen `[sensors]`: 1 where the row had a reading, and 0 where not.
        lost `[sensors]`: the share of each sensor's own error that the estimates take up,
            which is the sum of its squared partial correlations with them.
    """

    def __init__(self, sensors: int, lags: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.sensors, self.lags, self.lookback = sensors, lags, lags
        self.width = (lags + 1) * sensors + 1
        self.root = self.hold(self.width, self.width - 1, name="root")
        self.partial_correlations = self.hold(self.width, sensors, name="partial_correlations")
        self.dead_solver = self.hold(self.width - 1, self.width, name="dead_solver")

    def assign_root(self, root: np.ndarray) -> None:
        sensors = self.partial_correlations.shape[1]
        unit = root / np.linalg.norm(root, axis=1, keepdims=True).clip(1e-30)
        dead_solver = np.zeros(root.T.shape)
        for cells in np.arange(self.width - 1).reshape(-1, sensors).T:
            dead_solver[:, cells] = np.linalg.pinv(root[cells])
        self.assign(
            root=root, partial_correlations=(unit @ unit[:sensors].T) ** 2, dead_solver=dead_solver
        )

    def call(self, scaled: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        missing = ops.isnan(scaled)
        one = ops.ones_like(scaled[..., :1])
        given = ops.concatenate([*lagged(scaled, self.lags), one], axis=-1)
        # JAX, and XLA for a live unit, need shapes that do not depend on the data.
        free_shapes = on_tensorflow() and scaled.shape[1] is None
        estimate = self._estimate_where_needed if free_shapes else self._estimate
        flat = ops.reshape(given, (-1, self.width))
        stack, lost = ops.cond(
            ops.any(missing),
            lambda: estimate(flat),
            lambda: (widen(flat), ops.zeros_like(flat[:, : self.sensors])),
        )
        rows = ops.shape(scaled)[:2]
        stack, lost = (
            ops.reshape(stack, (*rows, self.width)),
            ops.reshape(lost, (*rows, self.sensors)),
        )
        return stack, 1 - ops.cast(missing, "float32"), lost

    def _estimate_where_needed(self, given: Tensor) -> tuple[Tensor, Tensor]:
        """`_estimate` for the rows that have blanks, which cost many times what the others do."""
        incomplete = ops.any(ops.isnan(given), axis=1, keepdims=True)
        few = ops.take(given, ops.nonzero(incomplete[:, 0])[0], axis=0)
        estimates, lost = self._estimate(ops.reshape(few, (-1, self.width)))
        slot = ops.maximum(ops.cumsum(ops.cast(incomplete[:, 0], "int32"), axis=0) - 1, 0)
        stack = ops.where(ops.isnan(given), ops.take(estimates, slot, axis=0), widen(given))
        return stack, ops.where(incomplete, ops.take(lost, slot, axis=0), 0.0)

    def _estimate(self, given: Tensor) -> tuple[Tensor, Tensor]:
        """Takes stacks `[rows, width]`."""
        rows = [given[:, at : at + self.sensors] for at in range(0, self.width - 1, self.sensors)]
        one, latest = given[:, self.width - 1 :], ops.zeros_like(rows[0])
        for row in reversed(rows):
            latest = ops.where(ops.isnan(row), latest, row)
        free = ops.isnan(given)
        start = widen(ops.where(free, ops.concatenate([latest] * len(rows) + [one], 1), given))

        # Conjugate gradients: unlike a solve per row, a few matrix products serve the whole batch.
        root = widen(self.root)
        transposed = ops.transpose(root)  # here, or onnxruntime would copy it in each iteration
        scale = widen(free) / (ops.sum(root * root, axis=1) + 1e-12)

        def dot(a: Tensor, b: Tensor) -> Tensor:
            return ops.sum(a * b, axis=-1, keepdims=True)

        def along(direction: Tensor, stack: Tensor, error: Tensor) -> tuple[Tensor, Tensor]:
            change = project(direction, root)
            step = -dot(error, change) / (dot(change, change) + 1e-8)
            return stack + step * direction, error + step * change

        def improve(_: Tensor, state: tuple) -> tuple:
            stack, error, direction, last_gain = state
            slope = project(error, transposed)
            gain = dot(slope * scale, slope)
            faint = _FAINT * (dot(error, error) / self.width + 1e-3)
            direction = direction * (gain / (last_gain + faint)) - slope * scale
            return *along(direction, stack, error), direction, gain

        # A sensor missing from every row converges slowly, but has an exact solution of its own.
        dead = math.prod(widen(ops.isnan(row)) for row in rows)
        dead = ops.concatenate([dead] * len(rows) + [widen(0 * one)], axis=1)
        error = project(start, root)
        solved = along(dead * project(error, self.dead_solver), start, error)
        state = (*solved, ops.zeros_like(start), widen(one))
        lost = ops.minimum(ops.matmul(ops.cast(free, "float32"), self.partial_correlations), 1.0)
        return ops.fori_loop(0, _ITERATIONS, improve, state)[0], lost

    def compute_output_shape(self, scaled_shape: tuple) -> tuple:
        return (*scaled_shape[:2], self.width), scaled_shape, scaled_shape
