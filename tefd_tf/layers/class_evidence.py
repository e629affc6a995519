"""How well each class's own dynamics explain a row."""

from typing import Any

from tefd_tf.backend import Tensor, keras, ops
from tefd_tf.layers.fitted import FittedLayer, compress, project, unflatten, widen

VIEWS = 4
_FREEDOM = 30.0  # of the Student-t likelihood, so that one spike does not decide


@keras.saving.register_keras_serializable(package="tefd_tf", name="ClassEvidence")
class ClassEvidence(FittedLayer):
    """Student-t log-likelihoods under one autoregression per class.

    A class differs from normal along `rank` directions of the whitened error. Along those it has
    its own prediction and spread; elsewhere it behaves as normal does.

    Takes `stack`, `white` and `known` from the layers before, and `levels` from `LevelEvidence`.
    Returns, both compressed:
        views `[batch, time, VIEWS * classes]`: the likelihood against normal's, the same within the
            class's directions alone, the likelihood against the best class's, and `levels` against
            the best class's.
        evidence `[batch, time, classes]`: the last two views together, less normal's.
    """

    def __init__(self, sensors: int, lags: int, classes: int, rank: int, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "autocast": False})
        self.sensors = sensors
        self.classes = classes
        self.rank = rank
        self.directions = self.hold(sensors, rank * classes, name="directions")
        self.whiten = self.hold((lags + 1) * sensors + 1, rank * classes, name="whiten")
        self.log_volume = self.hold(classes, name="log_volume")

    def call(
        self, stack: Tensor, white: Tensor, known: Tensor, levels: Tensor
    ) -> dict[str, Tensor]:
        def energy(errors: Tensor) -> Tensor:
            return ops.sum(unflatten(errors * errors, self.rank, self.classes), axis=-2)

        def surprise(squares: Tensor, dimensions: int) -> Tensor:
            return (_FREEDOM + dimensions) / 2 * ops.log(1 + squares * (1 / _FREEDOM))

        past = ops.cast(stack[..., self.sensors :], "float32")
        after = energy(project(ops.concatenate([white, past], axis=-1), self.whiten))
        wide = widen(white)
        before = energy(project(wide, self.directions))
        # A little of the total stays unexplained, which bounds what one row can say.
        elsewhere = 1.0002 * ops.sum(wide * wide, axis=-1, keepdims=True) - before
        before, elsewhere = ops.cast(before, "float32"), ops.cast(elsewhere, "float32")

        predicted = ops.max(known[..., self.sensors :], axis=-1, keepdims=True)
        whole = predicted * (self.log_volume - surprise(elsewhere + after, self.sensors))
        within = self.log_volume - surprise(after, self.rank) + surprise(before, self.rank)
        views = [
            whole - whole[..., :1],
            predicted * (within - within[..., :1]),
            whole - ops.max(whole, axis=-1, keepdims=True),
            levels - ops.max(levels, axis=-1, keepdims=True),
        ]
        views = [compress(view, 3) for view in views]
        evidence = views[2] + views[3]
        return {"views": ops.concatenate(views, axis=-1), "evidence": evidence - evidence[..., :1]}

    def compute_output_shape(
        self, stack_shape: tuple, white_shape: tuple, known_shape: tuple, levels_shape: tuple
    ) -> dict[str, tuple]:
        return {"views": (*levels_shape[:2], VIEWS * self.classes), "evidence": levels_shape}
