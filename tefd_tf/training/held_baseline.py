"""Shows the papers' networks normal rows as they look once an alarm has held the baseline still.

In the training data the baseline holds still during faults alone. A network would therefore take
any drift from it for a fault, and a false alarm, which holds it still too, would keep itself up.
"""

from dataclasses import replace

import numpy as np

from tefd_tf.data.runs import NORMAL
from tefd_tf.inference.baseline import BaselineTrack
from tefd_tf.layers.tail_features import in_tails
from tefd_tf.training.episodes import Samples
from tefd_tf.training.front import Prepared
from tefd_tf.training.images import Images

_LONGEST_HOLD = 4  # memories; a baseline that followed would have forgotten nearly all by then


def with_held_baselines(
    prepared: Prepared, images: Images, samples: Samples, rng: np.random.Generator
) -> Samples:
    """`samples`, with each normal one measured from the baseline of some earlier row of its run."""
    if not prepared.memory:
        return samples
    rows, track = samples.rows, prepared.baselines
    held = rng.integers(_LONGEST_HOLD * prepared.memory, size=len(rows))
    # A run's first baselines may rest on few rows, or on none.
    settled_for = np.maximum(prepared.runs.ages()[rows] - prepared.memory, 0)
    earlier = rows - np.where(samples.labels == NORMAL, np.minimum(held, settled_for), 0)

    layer = images.stage.get_layer("tail_features")
    residuals = layer.columns.numpy().astype(int) % track.estimates.shape[-1]
    offsets = BaselineTrack(track.starts, track.estimates[:, 0, residuals] * images.from_baseline)
    tails, gains = samples.features["tails"], layer.gains.numpy()
    distances = tails / np.where(tails > 0, *gains) + offsets.at(rows) - offsets.at(earlier)
    return replace(
        samples, features={**samples.features, "tails": in_tails(distances, 0, gains, np)}
    )
