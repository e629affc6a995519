"""Cuts a network into the Keras models that scoring runs.

early: all that needs no baseline, or the whole network if it has none. It reads many rows.
late: the rest. It reads single rows, so it is cheap to call for a few at a time.
deviations: the residuals that explanations are made of.
step: the whole network on the next rows of some units, from their delay lines.
one_row: `step` for one row of one unit, which XLA compiles.
attention: the attention CNN's weights.
"""

from collections.abc import Sequence

import numpy as np

from tefd_tf.backend import keras
from tefd_tf.data.outputs import BASELINE_OUTPUTS
from tefd_tf.inference.definition import Part
from tefd_tf.inference.resuming import resumable
from tefd_tf.networks.attention import build_attention
from tefd_tf.networks.stages import chain, layer_of, lookback_of, stages_of


def part_of(network: keras.Model, part: Part, wanted: Sequence[str]) -> keras.Model:
    """`wanted` are the outputs of the whole network, or of its two halves together."""
    stages = stages_of(network)
    if part == "deviations":
        return chain(stages, ("errors", "own"))
    if part == "attention":
        (classifier,) = (stage for stage in stages if "logits" in stage.output)
        return chain([*stages, build_attention(classifier)], ["attention"])
    if part in ("step", "one_row"):
        return resumable(network, wanted, size=1 if part == "one_row" else None)
    if not set(BASELINE_OUTPUTS) <= set(wanted):
        return chain(stages, sorted(wanted))
    return _halves(stages, wanted)[part]


def _halves(stages: Sequence[keras.Model], wanted: Sequence[str]) -> dict[str, keras.Model]:
    split = max(place for place, stage in enumerate(stages) if lookback_of(stage)) + 1
    first = [stage for stage in stages[:split] if "baseline" not in stage.input]
    second = [stage for stage in stages if stage not in first]
    given = {name for stage in second for name in stage.output}
    late = chain(second, [name for name in wanted if name in given])
    needed = {*wanted, *late.input} - given - {"baseline"}
    return {"early": chain(first, sorted(needed)), "late": late}


def constants_of(network: keras.Model) -> dict[str, np.ndarray]:
    """The weights that are read outside the graphs."""
    stages = stages_of(network)
    scaling = layer_of(stages, "standardize")
    return {
        "threshold": np.array(layer_of(stages, "decision").threshold.numpy()),
        "center": scaling.center.numpy(),
        "gain": scaling.gain.numpy(),
        "relation_gain": np.diagonal(layer_of(stages, "relations").relation.numpy()).copy(),
    }
