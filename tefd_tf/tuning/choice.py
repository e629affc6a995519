"""Chooses between a search's best trial and the defaults.

The best of many trials is partly the luckiest. So both are trained again with new seeds, and the
defaults stay unless the trial leads by more than fits differ between seeds, and by more than its
gain differs between events. New seeds alone would confirm a trial that suits a few events.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tefd_tf.settings import Settings

SEEDS = 3
LEAST_GAIN = 0.01  # in diagnosis rate; a smaller one depends on which events were held out
_STANDARD_ERRORS = 2.0  # since the trial was picked on the very events that it is judged on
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
    defaults: Settings,
    best: Settings,
    trial: int,
    lead: float,
    event_rates: Callable[[Settings], pd.Series],
) -> Choice:
    """`lead` is that of the `best` trial over the defaults.

    `event_rates` trains and validates, as `FaultHyperModel.event_rates` does.
    """
    if np.isnan(lead):
        return Choice(best, trial, f"Chose trial {trial}, since the defaults failed.")
    if lead <= LEAST_GAIN:
        return Choice(defaults, 0, f"Kept the defaults: no trial led by more than {LEAST_GAIN}.")
    seeds = [(defaults.seed + offset) % _SEED_LIMIT for offset in range(1, SEEDS + 1)]
    before, after = (
        pd.concat([event_rates(replace(each, seed=seed)) for seed in seeds], axis=1)
        for each in (defaults, best)
    )
    rates = np.array([each.groupby(level=0).mean().mean() for each in (before, after)])
    gain = rates[1].mean() - rates[0].mean()
    noise = max(
        np.sqrt(rates.var(axis=1, ddof=1).sum()),
        _STANDARD_ERRORS * _standard_error((after - before).mean(axis=1).dropna()),
        LEAST_GAIN,
    )
    found = f"over {SEEDS} new seeds it gained {gain:+.3f}, where the noise is {noise:.3f}"
    if gain > noise:
        return Choice(best, trial, f"Chose trial {trial}: {found}.")
    return Choice(defaults, 0, f"Kept the defaults. Trial {trial} was best, but {found}.")


def _standard_error(gains: pd.Series) -> float:
    """Of the mean over faults of their events' `gains`. One event says nothing of the next."""
    if len(gains) < 2:
        return np.inf
    events = gains.groupby(level=0).size()
    return float(gains.std() * np.sqrt((1 / events).sum()) / len(events))
