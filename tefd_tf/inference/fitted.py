"""`Fitted`: a network, and the plain data that training found out beside it."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from tefd_tf.data.outputs import BASELINE_OUTPUTS, ERROR_KINDS, PUBLIC_OUTPUTS, UNIT_OUTPUTS
from tefd_tf.data.schema import Schema
from tefd_tf.data.validation import ClassValidation, Findings
from tefd_tf.inference.baseline import Baseline
from tefd_tf.inference.compiled import CompiledGraph
from tefd_tf.inference.definition import Definition, Network, Part
from tefd_tf.inference.graph import Arrays, Graph
from tefd_tf.settings import Settings


@dataclass(eq=False, repr=False)
class Fitted:
    """Attributes:
    definition: the network, and the graphs that were compiled from it.
    schema: how the training data was read, and so how new data is.
    settings: what it was fitted with.
    sensors: the network's columns, in order.
    classes: normal first.
    history: given its baseline, a row's diagnosis depends on at most this many rows, itself
        included.
    period: seconds between rows, if known.
    descriptions: what a sensor measures, by name, where known.
    units: a sensor's unit, by name, where known.
    validation: per class, what training saw and how well it did on held-out rows.
    fingerprint: hashes of some training rows, for `overlap`.
    longest_repeats: per sensor, how long its reading stayed the same in normal operation.
    memory: the rows over which a unit's baseline follows drift; 0 if it has none.
    drift_limits: per residual, how far a baseline may move before that is reported.
    plant_units: the units that training saw, by name.
    warm_up: the rows in which a unit that it did not see may show levels of its own; 0 if no unit
        may.
    settling: the rows after a restart in which no alarm is raised.
    findings: what the model can see, and what was wrong with the training data.
    """

    definition: Definition
    schema: Schema
    settings: Settings
    sensors: tuple[str, ...]
    classes: tuple[str, ...]
    history: int
    period: float | None
    descriptions: dict[str, str]
    units: dict[str, str]
    validation: list[ClassValidation]
    fingerprint: list[int]
    longest_repeats: list[int]
    memory: int
    drift_limits: list[float]
    plant_units: list[str]
    warm_up: int
    settling: int
    findings: Findings

    @property
    def network(self) -> Network:
        """The Keras model, from `rows` `[batch, time, sensors]` in plant units, and a unit's
        `baseline`, to `probabilities`, `score`, `state`, `fault` and `suspect` for each row."""
        return self.definition.network

    def graph(self, part: Part) -> Graph:
        """That part of the network: compiled if it has been, and else through Keras."""
        if part not in self._graphs:
            self._graphs[part] = self._open(part)
        return self._graphs[part]

    @cached_property
    def _graphs(self) -> dict[Part, Graph]:
        return {}

    def _open(self, part: Part) -> Graph:
        history = 1 if part == "late" else self.history
        if compiled := self.definition.compiled:
            if part == "one_row":
                return self.graph("step")
            if part in compiled.graphs:
                return CompiledGraph(compiled.graphs[part], history)
        from tefd_tf.inference.parts import part_of
        from tefd_tf.inference.scoring import Scorer

        return Scorer(part_of(self.network, part, self.outputs), history, xla=part == "one_row")

    @cached_property
    def constants(self) -> Arrays:
        if self.definition.compiled:
            return self.definition.compiled.constants
        from tefd_tf.inference.parts import constants_of

        return constants_of(self.network)

    @property
    def outputs(self) -> tuple[str, ...]:
        """Those of the network that following a unit needs."""
        return PUBLIC_OUTPUTS + UNIT_OUTPUTS + (BASELINE_OUTPUTS if self.memory else ())

    def fresh_baseline(self) -> Baseline:
        return Baseline.fresh(self.memory, len(ERROR_KINDS) * len(self.sensors))

    @property
    def threshold(self) -> float:
        """A row is abnormal if its `score` is above this."""
        return float(self.constants["threshold"])

    @property
    def normal_value(self) -> np.ndarray:
        """`[sensors]`: the mean in normal operation, in plant units."""
        return self.constants["center"]

    @cached_property
    def normal_spread(self) -> np.ndarray:
        """`[sensors]`: the standard deviation in normal operation, in plant units."""
        gain = self.constants["gain"]
        return 1 / np.where(gain > 0, gain, 1)

    def parts(self) -> dict[str, Any]:
        """The attributes by name, without the compiled code that is cached beside them."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def __getstate__(self) -> dict[str, Any]:
        return self.parts()

    def __repr__(self) -> str:
        sizes = f"{len(self.sensors)} sensors, {len(self.classes)} classes"
        network, window = self.settings.network, self.settings.window
        return f"<{type(self).__name__}: {network}, {sizes}, window {window}>"
