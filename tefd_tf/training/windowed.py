"""The training recipe that the two papers' networks share."""

import numpy as np

from tefd_tf.backend import keras
from tefd_tf.data.runs import UNLABELLED
from tefd_tf.data.windows import require_fit, window_spans
from tefd_tf.settings import Settings
from tefd_tf.training.pipeline import Batches, balanced_draws, window_batches
from tefd_tf.training.rows import TrainingRows

_MOST_PASSES = 30  # over the labelled rows, which is what bounds the steps on small data
_FEWEST_STEPS = 100
_STEPS_AT_ANY_COST = 600  # a wide plant takes longer, rather than being left half trained


def draw_batches(
    network: keras.Model, rows: TrainingRows, settings: Settings, batch: int, cell_budget: float
) -> Batches:
    """Class-balanced windows of the inputs that `network` takes.

    Unless the settings say how many steps, the windows add up to about `cell_budget` readings,
    so that training takes about the same time however many rows there are.
    """
    _, window, sensors = network.input["scaled"].shape
    require_fit(rows.bounds, window)
    labelled = np.count_nonzero(rows.labels != UNLABELLED)
    affordable = max(int(cell_budget / (window * sensors * batch)), _STEPS_AT_ANY_COST)
    useful = max(_MOST_PASSES * int(labelled) // batch, _FEWEST_STEPS)
    steps = settings.steps or min(affordable, useful)
    rng = np.random.default_rng(settings.seed)
    # Normal is one class against many faults, and the false-alarm rate rests on it alone.
    ends = balanced_draws(rows.labels, steps, batch, rng, max((rows.classes - 1) / 5, 1))
    inputs = {name: rows.inputs[name] for name in network.input}
    return window_batches(inputs, rows.labels, window_spans(rows.bounds, ends), window)
