"""How much each of the default network's heads counts."""

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import log_softmax

from tefd_tf.data.runs import NORMAL, Runs

_MOST_ROWS = 8_000  # plenty for four weights
_LEVEL_PENALTY = 3.0  # in nats times groups, where normal's levels vary between groups alone
_WORST_LOSS = 3.0  # nats; so that a few rows that no blend gets right do not decide
_SHARPNESS = (0.3, 2.0)  # how far the blend may flatten or sharpen the heads' logits
_EVENTS_TO_TRUST_HALF = (3, 1, 1)  # per fault, before the sensor, step or tail head may have half
_LEAST_SENSOR_SHARE = 0.4  # of its cap: its members gain most from being averaged
_ONE_EVENT_CUT = 4  # divides the tail head's cap: tested on its one event, it looks too good
_ITERATIONS = 15  # four weights need no more


def blend_shares(logits: np.ndarray, labels: np.ndarray, runs: Runs) -> np.ndarray:
    """The weights with the least loss on held-out `logits` `[heads, samples, classes]`.

    Each fault counts alike. With little data the held-out loss is too kind to some heads, so their
    weights are limited. All but the class head can overfit a single event, and the class and
    sensor heads can recognise a unit by its levels.
    """
    every = slice(None, None, len(labels) // _MOST_ROWS + 1)
    heads, labels = logits[:, every].astype(float), labels[every]
    weights = 1 / np.bincount(labels)[labels]
    weights[labels == NORMAL] *= max(heads.shape[-1] / 2, 1)
    weights /= weights.sum()
    penalty = _LEVEL_PENALTY * share_between_groups(runs) / len(np.unique(runs.group_codes()))

    def shares(choice: np.ndarray) -> np.ndarray:
        sharpness, sensors, steps, tails = choice
        others = np.array([(1 - sensors) * (1 - steps), sensors * (1 - steps), steps])
        return sharpness * np.append(others * (1 - tails), tails)

    def loss(choice: np.ndarray) -> float:
        logs = log_softmax(np.tensordot(shares(choice), heads, 1), axis=1)
        misses = -weights @ np.logaddexp(logs[np.arange(len(labels)), labels], -_WORST_LOSS)
        return misses + penalty * (1 - choice[2]) * (1 - choice[3])

    events = np.median(np.bincount(runs.events()[2], minlength=len(runs.classes))[1:])
    sensors, steps, tails = (events / (events + each) for each in _EVENTS_TO_TRUST_HALF)
    tails = tails if events > 1 else tails / _ONE_EVENT_CUT
    bounds = [_SHARPNESS, (_LEAST_SENSOR_SHARE * sensors, sensors), (0, steps), (0, tails)]
    start = [1, sensors / 2, sensors / 2, tails / 2]
    best = minimize(loss, start, bounds=bounds, options={"maxiter": _ITERATIONS})
    return shares(best.x).astype(np.float32)


def share_between_groups(runs: Runs) -> float:
    """For the median sensor, the share of its normal variance that lies between the user's groups.

    Without groups it is 0: nothing then says that new data will come from another unit.
    """
    if runs.groups is None:
        return 0.0
    rows = np.flatnonzero(runs.labels == NORMAL)
    rows = rows[:: len(rows) // _MOST_ROWS + 1]
    normal = pd.DataFrame(runs.values[rows], dtype=float)
    means = normal.groupby(runs.per_row(runs.groups)[rows]).transform("mean").where(normal.notna())
    return float(np.nan_to_num((means.var() / normal.var().replace(0, np.nan)).median()))
