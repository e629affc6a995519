"""Lets a network resume a run, so that a row costs the same however far its layers look back.

Most layers reach back only through `earlier`, `lagged` and `position` of `layers.trailing`.
Within a `resumable` model, those read from delay lines, and not from the rows that are given.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tefd_tf.backend import Tensor, keras, ops
from tefd_tf.inference.delay_lines import line_name
from tefd_tf.layers import EachWindow
from tefd_tf.layers.lag_stack import LagStack
from tefd_tf.layers.trailing import Past, extended, resumed_from
from tefd_tf.networks.stages import stages_of

# One gathers its windows by itself, and the other looks for blanks among the given rows alone.
_NEED_WINDOWS = (EachWindow, LagStack)


class _Delayed(Past):
    """The past of rows that have `age` `[batch]` rows before them.

    All that is delayed by the same number of rows shares one line, side by side in the order of
    the calls. Without `lines` they read zeros, which is how their widths are found.
    """

    def __init__(self, age: Tensor, lines: Mapping[str, Tensor] | None) -> None:
        self._age, self._lines = ops.reshape(age, (-1, 1, 1)), lines
        self.widths: Counter[int] = Counter()
        self.entering: defaultdict[int, list[Tensor]] = defaultdict(list)

    def earlier(self, x: Tensor, rows: int) -> Tensor:
        self.entering[rows].append(x[:, -rows:])
        leaving = self._leaving(rows, x.shape[-1])
        return ops.concatenate([leaving, x[:, :-rows]], axis=1)

    def position(self, x: Tensor) -> Tensor:
        return super().position(x) + ops.cast(self._age, "float32")

    def extended(self, x: Tensor, rows: int) -> Tensor:
        width = x.shape[-1]
        before = ops.reshape(self._leaving(1, rows * width), (-1, rows, width))
        padded = ops.concatenate([ops.where(self._age > 0, before, x[:, :1]), x], axis=1)
        self.entering[1].append(ops.reshape(padded[:, -rows:], (-1, 1, rows * width)))
        return padded

    def _leaving(self, delay: int, width: int) -> Tensor:
        first = self.widths[delay]
        self.widths[delay] += width
        if self._lines is None:
            return ops.zeros((1, 1, width))
        return self._lines[line_name(delay)][:, :, first : first + width]


class _OverWindow(keras.layers.Layer):
    """Gives `layer` the rows that it looks back on, and drops its outputs for them."""

    def __init__(self, layer: keras.Layer) -> None:
        super().__init__(name=layer.name, autocast=False)
        self.layer, self.built = layer, True

    def call(self, inputs: Any) -> Any:
        lead = self.layer.lookback
        windows = keras.tree.map_structure(lambda x: extended(x, lead), inputs)
        with resumed_from(Past()):
            outputs = self.layer(windows)
        return keras.tree.map_structure(lambda x: x[:, lead:], outputs)

    def compute_output_spec(self, inputs: Any) -> Any:
        return self.layer.compute_output_spec(inputs)


def _resumable_stage(stage: keras.Model) -> keras.Model:
    if not any(isinstance(layer, _NEED_WINDOWS) and layer.lookback for layer in stage.layers):
        return stage
    return keras.models.clone_model(
        stage, clone_function=lambda x: _OverWindow(x) if isinstance(x, _NEED_WINDOWS) else x
    )


class _Resumed(keras.layers.Layer):
    """Runs `stages` on the next rows of some runs.

    Takes `rows` `[batch, time, sensors]`, `baseline` `[batch, time, ...]`, `age` `[batch]`, and
    for each of `widths` the oldest `min(time, delay)` rows of its line. Returns `wanted`, and as
    many new rows for each line.

    Attributes:
        widths: the columns of each line, by its delay in rows.
    """

    def __init__(
        self, stages: Sequence[keras.Model], inputs: Mapping[str, Tensor], wanted: Sequence[str]
    ) -> None:
        super().__init__(name="resumed", autocast=False)
        self.stages = [_resumable_stage(stage) for stage in stages]
        self._wanted, self.built = tuple(wanted), True
        row = {name: ops.zeros((1, 1, *x.shape[2:])) for name, x in inputs.items()}
        past = _Delayed(np.zeros(1, np.int32), None)
        self._run(row, past)
        self.widths = dict(past.widths)

    def call(self, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        past = _Delayed(inputs["age"], inputs)
        outputs = self._run(inputs, past)
        entering = past.entering.items()
        return outputs | {line_name(delay): ops.concatenate(x, axis=2) for delay, x in entering}

    def compute_output_spec(self, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        given = {name: x for stage in self.stages for name, x in stage.output.items()}
        given |= {name: inputs[name] for name in map(line_name, self.widths)}
        names = [*self._wanted, *map(line_name, self.widths)]
        return {name: keras.KerasTensor(given[name].shape, given[name].dtype) for name in names}

    def _run(self, inputs: Mapping[str, Tensor], past: _Delayed) -> dict[str, Tensor]:
        latest = dict(inputs)
        with resumed_from(past):
            for stage in self.stages:
                latest |= stage({name: latest[name] for name in stage.input})
        return {name: latest[name] for name in self._wanted}


def resumable(network: keras.Model, wanted: Sequence[str], size: int | None) -> keras.Model:
    """`_Resumed` as a model, for so many units of so many rows, or for any number of each."""
    resumed = _Resumed(stages_of(network), network.input, wanted)
    shapes = {name: x.shape[2:] for name, x in network.input.items()}
    shapes |= {line_name(delay): (width,) for delay, width in resumed.widths.items()}
    inputs = {
        name: keras.Input(batch_shape=(size, size, *shape), name=name)
        for name, shape in shapes.items()
    }
    inputs["age"] = keras.Input(batch_shape=(size,), dtype="int32", name="age")
    return keras.Model(inputs, resumed(inputs))
