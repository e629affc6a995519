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
    caught: the share of held-out faulty rows that would be refused their second likeliest fault.
    """

    by_limits: bool
    each_class: list[Profile]
    limits: np.ndarray
    caught: float


def fit_profiles(prepared: Prepared, trained: Trained, limits: ControlLimits) -> Profiles:
    """In whichever features better tell one fault from another.

    The dynamics see fainter signs. But where the operating point moves, they tell that instead.
    """
    runs, classes, gain = prepared.runs, prepared.rows.classes, limits.gain.numpy()[1]

    def of_dynamics(samples: Samples, rows: np.ndarray) -> np.ndarray:
        activity, trend = (samples.features[name][rows] for name in ("activity", "trend"))
        return signature(activity, trend, VIEWS * classes, np)

    def of_limits(samples: Samples, rows: np.ndarray) -> np.ndarray:
        return departures(shares_of(distances_of(limits, samples, rows), gain, np), np)

    events = independent_events(runs)
    margins = np.interp(events, list(_MARGINS), list(_MARGINS.values()))
    # The evidence of a faint class can be nil in each fold's statistics and not in the whole's.
    kinds = _with_onsets(prepared, trained) if classes > 1 else trained.recorded, trained.refitted
    found = [_fit(False, of_dynamics, kinds, trained, margins)]
    if classes > 2 and np.median(events[1:]) >= _EVENTS_TO_SHOW_SIZES:
        found.append(_fit(True, of_limits, (trained.recorded,), trained, margins))
    return max(found, key=lambda each: each.caught)


def _with_onsets(prepared: Prepared, trained: Trained) -> Samples:
    """Spliced, so that a fault's onset fits its profile. Not degraded, or other faults would."""
    pooling = [stage for stage in trained.stages if stage.name == "pooling"]
    sampler = Sampler(prepared, pooling, ("activity", "trend"))
    return sampler.spliced(np.random.default_rng(0), degrade=False)


def _fit(
    by_limits: bool, read: Features, kinds: Sequence[Samples], trained: Trained, margins: np.ndarray
) -> Profiles:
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

    labels, logits = trained.recorded.labels, trained.logits
    named = trained.held_out & (labels != NORMAL) & (logits.argmax(axis=1) == labels)
    rows = at_most(_MOST_ROWS, np.flatnonzero(named))
    wrong = np.arange(len(margins)) != labels[rows, None]
    second = np.where(wrong & (np.arange(len(margins)) != NORMAL), logits[rows], -np.inf).argmax(1)
    features = read(trained.recorded, rows)
    caught = sum(
        np.sum(size_of(profiles[label].errors(features[second == label]), np) > limits[label])
        for label in np.unique(second)
    )
    return Profiles(by_limits, profiles, limits, float(caught / max(len(rows), 1)))


def _held_out_limit(features: np.ndarray, folds: np.ndarray) -> float:
    if len(np.unique(folds)) == 1:
        return float(size_of(fit_profile(features).errors(features), np).max() + 1)
    sizes = [
        size_of(fit_profile(features[folds != fold]).errors(features[folds == fold]), np)
        for fold in np.unique(folds[folds < FOLDS])
    ]
    return float(np.quantile(np.concatenate(sizes), _KNOWN_SHARE))
