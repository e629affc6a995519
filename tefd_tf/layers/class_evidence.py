"""How well each class's own dynamics explain a row."""

from typing import Any

from tefd_tf.backend import Tensor, keras, ops
from tefd_tf.layers.fitted import FittedLayer, compress, project, unflatten, widen

VIEWS = 4  # ways to compare a class's likelihood; see `ClassEvidence`
_DEGREES_OF_FREEDOM = 30.0  # of the Student-t likelihood, so that one spike does not decide
_UNEXPLAINED = 1.0002  # a little of the total stays unexplained, which bounds what one row can say
_KNEE = 3  # nats; a row's evidence grows only logarithmically beyond this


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
        def sum_of_squares(errors: Tensor) -> Tensor:
            return ops.sum(unflatten(errors * errors, self.rank, self.classes), axis=-2)

        def student_loss(squares: Tensor, dimensions: int) -> Tensor:
            """The negative log-likelihood, up to a constant."""
            power = (_DEGREES_OF_FREEDOM + dimensions) / 2
            return power * ops.log(1 + squares * (1 / _DEGREES_OF_FREEDOM))

        past = ops.cast(stack[..., self.sensors :], "float32")
        after = sum_of_squares(project(ops.concatenate([white, past], axis=-1), self.whiten))
        wide = widen(white)
        before = sum_of_squares(project(wide, self.directions))
        elsewhere = _UNEXPLAINED * ops.sum(wide * wide, axis=-1, keepdims=True) - before
        before, elsewhere = ops.cast(before, "float32"), ops.cast(elsewhere, "float32")

        predicted = ops.max(known[..., self.sensors :], axis=-1, keepdims=True)
        whole = predicted * (self.log_volume - student_loss(elsewhere + after, self.sensors))
        within = self.log_volume - student_loss(after, self.rank) + student_loss(before, self.rank)
        views = [
            whole - whole[..., :1],
            predicted * (within - within[..., :1]),
            whole - ops.max(whole, axis=-1, keepdims=True),
            levels - ops.max(levels, axis=-1, keepdims=True),
        ]
        views = [compress(view, _KNEE) for view in views]
        evidence = views[2] + views[3]
        return {"views": ops.concatenate(views, axis=-1), "evidence": evidence - evidence[..., :1]}

    def compute_output_shape(
        self, stack_shape: tuple, white_shape: tuple, known_shape: tuple, levels_shape: tuple
    ) -> dict[str, tuple]:
        return {"views": (*levels_shape[:2], VIEWS * self.classes), "evidence": levels_shape}
