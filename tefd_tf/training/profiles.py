"""Each fault's profile, and how far its own held-out rows stray from it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from tefd_tf.data.folds import FOLDS, independent_events
from tefd_tf.data.runs import NORMAL
from tefd_tf.data.thinning import at_most
from tefd_tf.layers.class_evidence import VIEWS
from tefd_tf.layers.control_limits import ControlLimits, shares_of
from tefd_tf.layers.misfit import departures, size_of
from tefd_tf.layers.span_pooling import signature
from tefd_tf.settings import Settings
from tefd_tf.statistics.profiles import Profile, fit_profile
from tefd_tf.training.control_limits import distances_of
from tefd_tf.training.episodes import Sampler, Samples
from tefd_tf.training.front import Prepared
from tefd_tf.training.network import Trained

_MOST_ROWS = 3_000  # per class and kind of sample
_KNOWN_SHARE = 0.99  # of a fault's held-out rows that lie within its limit, before the margin
# By how many events there were. A new one may differ from a few by more than they do themselves.
_MARGINS = {1: 0.5, 5: 0.18, 30: 0.05}
_EVENTS_TO_SHOW_SIZES = FOLDS  # departures grow with an event's size, which fewer do not show

# From samples and some of their rows to `[rows, features]`.
Features = Callable[[Samples, np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Profiles:
    """Attributes:
    by_limits: as in `Misfit`.
    each_class: normal's first.
    limits: `[classes]`, on the `misfit` of a row that is to take that class's name.
    """

    by_limits: bool
    each_class: list[Profile]
    limits: np.ndarray


def profiles_of_dynamics(prepared: Prepared, settings: Settings) -> Profiles | None:
    """None if there are no faults. They need no trained network, so can be fitted meanwhile."""
    if prepared.rows.classes == 1:
        return None
    sampler = Sampler(prepared, prepared.pooling(settings), ("activity", "trend"))
    # Spliced, so that a fault's onset fits its profile. Not degraded, or other faults would.
    onsets = sampler.spliced(np.random.default_rng(0), degrade=False)
    # The evidence of a faint class can be nil in each fold's statistics and not in the whole's.
    return _fit(prepared, False, _signatures(prepared), (onsets, sampler.refitted()))


def choose_profiles(
    prepared: Prepared, trained: Trained, limits: ControlLimits, of_dynamics: Profiles | None
) -> Profiles:
    """In whichever features better tell one fault from another.

    The dynamics see fainter signs. But where the operating point moves, they tell that instead.
    """
    signatures, gain = _signatures(prepared), limits.gain.numpy()[1]
    if of_dynamics is None:
        return _fit(prepared, False, signatures, (trained.recorded,))
    events = independent_events(prepared.runs)[1:]
    if len(events) == 1 or np.median(events) < _EVENTS_TO_SHOW_SIZES:
        return of_dynamics

    def from_limits(samples: Samples, rows: np.ndarray) -> np.ndarray:
        return departures(shares_of(distances_of(limits, samples, rows), gain, np), np)

    of_limits = _fit(prepared, True, from_limits, (trained.recorded,))
    better = _caught(of_limits, from_limits, trained) > _caught(of_dynamics, signatures, trained)
    return of_limits if better else of_dynamics


def _signatures(prepared: Prepared) -> Features:
    def read(samples: Samples, rows: np.ndarray) -> np.ndarray:
        activity, trend = (samples.features[name][rows] for name in ("activity", "trend"))
        return signature(activity, trend, VIEWS * prepared.rows.classes, np)

    return read


def _fit(prepared: Prepared, by_limits: bool, read: Features, kinds: Sequence[Samples]) -> Profiles:
    margins = np.interp(independent_events(prepared.runs), list(_MARGINS), list(_MARGINS.values()))
    profiles, limits = [], np.zeros(len(margins))
    for label, margin in enumerate(margins):
        chosen = [
            (each, at_most(_MOST_ROWS, np.flatnonzero(each.labels == label))) for each in kinds
        ]
        features = np.concatenate([read(each, rows) for each, rows in chosen])
        profiles.append(fit_profile(features))
        if label != NORMAL:
            folds = np.concatenate([each.folds[rows] for each, rows in chosen])
            limits[label] = _held_out_limit(features, folds) + margin
    return Profiles(by_limits, profiles, limits)


def _caught(profiles: Profiles, read: Features, trained: Trained) -> int:
    """How many held-out faulty rows would be refused the name of their second likeliest fault."""
    labels, logits = trained.recorded.labels, trained.logits
    named = trained.held_out & (labels != NORMAL) & (logits.argmax(axis=1) == labels)
    rows, classes = at_most(_MOST_ROWS, np.flatnonzero(named)), np.arange(logits.shape[1])
    wrong = (classes != labels[rows, None]) & (classes != NORMAL)
    second = np.where(wrong, logits[rows], -np.inf).argmax(axis=1)
    features, caught = read(trained.recorded, rows), 0
    for label in np.unique(second):
        sizes = size_of(profiles.each_class[label].errors(features[second == label]), np)
        caught += int(np.sum(sizes > profiles.limits[label]))
    return caught


def _held_out_limit(features: np.ndarray, folds: np.ndarray) -> float:
    if len(np.unique(folds)) == 1:
        return float(size_of(fit_profile(features).errors(features), np).max() + 1)
    sizes = [
        size_of(fit_profile(features[folds != fold]).errors(features[folds == fold]), np)
        for fold in np.unique(folds[folds < FOLDS])
    ]
    return float(np.quantile(np.concatenate(sizes), _KNOWN_SHARE))
