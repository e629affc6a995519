"""Chooses between a search's best trial and the defaults.

The best of many trials is partly the luckiest. So both are trained again with new seeds, and the
defaults stay unless the trial leads by more than fits differ between seeds.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from tefd_tf.settings import Settings

SEEDS = 3
LEAST_GAIN = 0.01  # in diagnosis rate; a smaller one depends on which events were held out
_SEED_LIMIT = 2**31


@dataclass(frozen=True)
class Choice:
    """Attributes:
    settings: those of the model to fit.
    trial: their number; 0 for the defaults.
    reason: as a sentence.
    """

    settings: Settings
    trial: int
    reason: str


def choose(
    defaults: Settings, best: Settings, trial: int, lead: float, rate: Callable[[Settings], float]
) -> Choice:
    """`lead` is that of the `best` trial over the defaults; `rate` trains and validates."""
    if np.isnan(lead):
        return Choice(best, trial, f"Chose trial {trial}, since the defaults failed.")
    if lead <= LEAST_GAIN:
        return Choice(defaults, 0, f"Kept the defaults: no trial led by more than {LEAST_GAIN}.")
    seeds = [(defaults.seed + offset) % _SEED_LIMIT for offset in range(1, SEEDS + 1)]
    rates = np.array([[rate(replace(each, seed=s)) for s in seeds] for each in (defaults, best)])
    gain = rates[1].mean() - rates[0].mean()
    noise = max(np.sqrt(rates.var(axis=1, ddof=1).sum()), LEAST_GAIN)
    found = f"over {SEEDS} new seeds it gained {gain:+.3f}, where the noise is {noise:.3f}"
    if gain > noise:
        return Choice(best, trial, f"Chose trial {trial}: {found}.")
    return Choice(defaults, 0, f"Kept the defaults. Trial {trial} was best, but {found}.")
