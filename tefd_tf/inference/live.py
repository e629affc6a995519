"""Runs a model's network one row at a time, without redoing the work of the rows before."""

from functools import lru_cache

import numpy as np

from tefd_tf.backend import Tensor, keras, ops
from tefd_tf.inference.diagnosis import Diagnosis
from tefd_tf.inference.fitted import Fitted
from tefd_tf.inference.gathering import Gatherer
from tefd_tf.inference.scoring import Arrays, Scorer
from tefd_tf.inference.unit import UnitState
from tefd_tf.networks.stages import lookback_of


class LiveScorer:
    """Follows one unit through the network's own stages, keeping each one's recent inputs.

    `unit` is its name, where the data names units.
    """

    def __init__(self, model: Fitted, unit: str | None = None) -> None:
        self.model, self.unit = model, UnitState.of(model, unit)
        self._step = _step(model)
        self._kept: Arrays = {}
        self._age = 0

    def diagnose(self, values: np.ndarray, starts_run: bool, stopped: bool = False) -> Diagnosis:
        """The diagnosis of the unit's next row, whose sensors read `values`."""
        gatherer = Gatherer(self.model, 1)
        if starts_run:
            self.unit.start_run()
        if stopped:
            gatherer.stopped(self.unit, 0, 1)
        else:
            gatherer.scored(self.unit, 0, values[None], self._score(values))
        return gatherer.diagnosis()

    def _score(self, values: np.ndarray) -> Arrays:
        if self.unit.broken:
            inputs = self._step.model.input.items()
            outputs = self._step.model.output
            self._kept = {name: np.zeros(x.shape, x.dtype) for name, x in inputs if name in outputs}
            self._age = 0
        given = {
            "rows": (values - self.unit.levels)[None, None],
            "baseline": self.unit.baseline.estimate[None, None],
            "age": np.array([self._age], np.int32),
        }
        outputs = self._step.batch(given | self._kept)
        self._kept = {name: outputs.pop(name) for name in self._kept}
        self._age = min(self._age + 1, self.model.history)
        return {name: output[0] for name, output in outputs.items()}


@lru_cache(maxsize=8)  # so that the units of one model compile it once between them
def _step(model: Fitted) -> Scorer:
    """From a row, its `age` and what the stages have kept, to its outputs and what they keep."""
    inputs = {
        name: keras.Input(batch_shape=(1, 1, *x.shape[2:]), name=name)
        for name, x in model.network.input.items()
    }
    inputs["age"] = age = keras.Input(batch_shape=(1,), dtype="int32", name="age")
    latest, outputs = dict(inputs), {}
    for stage in model.stages:
        given = {name: latest[name] for name in stage.input}
        if not (lookback := lookback_of(stage)):
            latest |= stage(given)
            continue
        for name, row in given.items():
            key = f"{stage.name}_{name}"
            inputs[key] = keras.Input(batch_shape=(1, lookback + 1, row.shape[-1]), name=key)
            outputs[key] = given[name] = _appended(inputs[key], row, age, lookback)
        last = ops.minimum(age, lookback)
        latest |= {name: ops.take(output, last, axis=1) for name, output in stage(given).items()}
    outputs |= {name: latest[name] for name in model.outputs}
    return Scorer(keras.Model(inputs, outputs), model.history, xla=True)


def _appended(kept: Tensor, row: Tensor, age: Tensor, lookback: int) -> Tensor:
    """Rows fill `kept` from its start, where a causal layer has a run begin; then they shift."""
    places = np.arange(lookback + 1, dtype=np.int32)
    earlier = ops.take(
        kept, ops.minimum(ops.cast(age > lookback, "int32") + places, lookback), axis=1
    )
    return ops.where(ops.equal(places, ops.minimum(age, lookback))[None, :, None], row, earlier)
