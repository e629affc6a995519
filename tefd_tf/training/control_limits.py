"""Sets each tag's control limits from held-out normal rows, and fits the check for a bad sensor."""

import numpy as np

from tefd_tf.data.outputs import ERROR_KINDS
from tefd_tf.data.runs import NORMAL
from tefd_tf.data.thinning import at_most
from tefd_tf.layers.control_limits import CHARTS, ControlLimits, charted, excess_of
from tefd_tf.layers.sensor_check import SensorCheck, variances
from tefd_tf.statistics.thresholds import effective_size, threshold_for, widening
from tefd_tf.training.episodes import Samples
from tefd_tf.training.front import Prepared
from tefd_tf.training.tails import POOLED

_DEVIATIONS = 4.5  # a feature's limit before calibration, in held-out root mean squares
_BEYOND_USUAL = 1.3  # and at least this times what training showed, if its tails are heavy
_LEAST_MEANS = (0.9, 0.45)  # of a residual's noise floor, over 8 and 32 rows: what that reaches
_LEAST_SPREADS = (1.5, 1.05)  # in log variance over 8 and 32 rows: what white noise reaches
_SLOW_TAGS = 0.2  # the share of tags whose pace counts as the plant's
_DRIFT_MARGIN = 3.3  # limits, divided by how many independent levels training saw of those tags
_SAMPLING_MARGIN = 0.25  # limits, divided by the root of how many training rows lie beyond one
_CONTRADICTION = 0.9  # of a flip: the other tags plainly say that the switch is in its other state
_SEVERAL = 3  # events; a pattern's share of a fault's rows is multiplied by at most so many
_RENEWED = 3.0  # shifts from a baseline are this many times as independent as the levels
# A short history says little of how far a slow tag will wander. Its limits widen by as many times
# as it falls short of these many independent levels, or the history of these many rows, if less.
_ENOUGH_LEVELS, _ENOUGH_ROWS = 30, 2_000
_MOST_ROWS = 8_000
_EXPLAINED = 0.1  # a tag is redundant if the others imply this share of its variance
_FAINTLY = 0.2  # squared limits; a small event shows which tag a larger one will isolate
_MOVED = 0.05  # of a fault's rows, in which the tag's level is beyond all but 1% of normal's
MEANS, SHIFTS, SPREADS = range(len(CHARTS))
_USUAL_DISTANCE, _USUAL_LEVEL = 0.95, 0.99  # the quantiles of normal rows that count as usual
_FEWEST_BEYOND = 0.5  # rows; bounds the margin at rates that training was too short to show
_LATELY_SPANS = 2  # the longest alone would dilute a brief upset
_CHUNK_ROWS = 1024


def margin(prepared: Prepared, rate: float) -> float:
    """What a calibrated limit is widened by. A short history shows little of a slow plant's range,
    and few rows beyond a rare limit."""
    beyond = max(rate * _normal_rows(prepared), _FEWEST_BEYOND)
    levels = np.quantile(prepared.levels, _SLOW_TAGS, method="lower")
    return float(_DRIFT_MARGIN / levels + _SAMPLING_MARGIN / np.sqrt(beyond))


def _normal_rows(prepared: Prepared) -> int:
    return int(np.count_nonzero(prepared.rows.labels == NORMAL))


def _charted(samples: Samples, rows: np.ndarray) -> np.ndarray:
    means, shifts, spreads = (samples.features[name][rows] for name in POOLED)
    return charted(means, shifts, spreads, np)


def distances_of(limits: ControlLimits, samples: Samples, rows: np.ndarray) -> np.ndarray:
    """The layer's `distances` for these `rows` of the samples."""
    return (_charted(samples, rows)[:, 1] - limits.center.numpy()[1]).astype(np.float32)


def fit_limits(
    prepared: Prepared, samples: Samples, normal: np.ndarray, rate: float
) -> tuple[ControlLimits, np.ndarray]:
    """The layer, which at most about `rate` of new normal rows will exceed; and each sample's
    largest excess. `normal` is a mask over the samples."""
    features = _charted(samples, at_most(_MOST_ROWS, np.flatnonzero(normal)))
    center = np.median(features, axis=0)
    center[:, SHIFTS] = center[:, MEANS] = 0
    distances = features - center
    sizes = np.abs(distances)
    sizes[:, :, SPREADS] = np.maximum(distances[:, :, SPREADS], 0)
    rms = np.sqrt(np.mean(distances**2, axis=0))
    usual = np.quantile(sizes, 1 - rate / 2, axis=0)
    limits = np.maximum(_DEVIATIONS * rms, _BEYOND_USUAL * usual)

    # Tags that drift together seem tightly related for as long as the drift lasts.
    levels = np.tile(prepared.levels, len(ERROR_KINDS))
    independent = effective_size(distances)
    independent[:, MEANS] = np.minimum(independent[:, MEANS], levels)
    independent[:, SHIFTS] = np.minimum(independent[:, SHIFTS], _RENEWED * levels)
    limits = limits * widening(independent)
    limits += np.outer(_LEAST_MEANS, prepared.responses.floor)[:, None]
    limits[:, SPREADS] = np.maximum(limits[:, SPREADS], np.c_[list(_LEAST_SPREADS)])
    gain = 1 / limits
    gain[:, SHIFTS] *= prepared.memory > 0
    # Either state of a switch is normal, and so is any flip. Only a contradiction is not.
    switch = np.tile(prepared.scaling.flip > 0, len(ERROR_KINDS))
    gain[..., switch] = 0

    chunks = np.array_split(np.arange(len(normal)), len(normal) // _CHUNK_ROWS + 1)
    excess = np.concatenate(
        [excess_of(_charted(samples, rows) - center, gain, np).max(axis=1) for rows in chunks]
    )
    scale = threshold_for(excess[normal], rate) + margin(prepared, rate)
    layer = ControlLimits(len(prepared.levels), _LATELY_SPANS, name="limits")
    gain = gain / scale
    lacking = np.minimum(_ENOUGH_LEVELS / levels, _ENOUGH_ROWS / _normal_rows(prepared))
    gain[:, [MEANS, SHIFTS]] /= np.maximum(lacking, 1)
    gain[1, MEANS] += _contradiction_gain(prepared, limits[1, MEANS] * scale)
    layer.assign(center=center, gain=gain)
    return layer, excess / scale


def _contradiction_gain(prepared: Prepared, limits: np.ndarray) -> np.ndarray:
    """`[errors]`: 1 / the limit on each switch's relation, and 0 for all other residuals."""
    flip, sensors = prepared.scaling.flip, len(prepared.levels)
    own = np.flatnonzero(flip) + ERROR_KINDS.index("relation") * sensors
    flipped = flip[flip > 0] * prepared.responses.to_offset[flip > 0, own]
    gain = np.zeros(len(limits))
    gain[own] = 1 / np.maximum(limits[own], _CONTRADICTION * flipped)
    return gain


def fit_check(
    prepared: Prepared, samples: Samples, normal: np.ndarray, limits: ControlLimits
) -> SensorCheck:
    sensors, classes, responses = len(prepared.levels), prepared.rows.classes, prepared.responses
    gain = limits.gain.numpy()[1].astype(float)
    gain[SPREADS] = (gain[SPREADS] > 0) / variances(1 / (gain[SPREADS] + 1e-9), np)
    # A forecast takes a while to settle after an offset, so only its variance has a direction.
    gain[[MEANS, SHIFTS], ERROR_KINDS.index("forecast") * sensors :] = 0
    offsets = np.hstack([responses.to_offset * gain[chart] for chart in (MEANS, SHIFTS)]).T
    noises = (responses.to_noise * gain[SPREADS]).T
    layer = SensorCheck(sensors, classes, name="sensor_check")
    layer.assign(
        gain=gain,
        offset_directions=offsets / (np.linalg.norm(offsets, axis=0) + 1e-30),
        noise_directions=noises / (np.linalg.norm(noises, axis=0) + 1e-30),
        redundant=(responses.unexplained < 1 - _EXPLAINED) & prepared.moving,
    )

    def distances(chosen: np.ndarray) -> np.ndarray:
        return distances_of(limits, samples, at_most(_MOST_ROWS, np.flatnonzero(chosen)))

    usual = distances(normal)
    layer.assign(usual=np.quantile(np.asarray(layer.energies(usual)[0]), _USUAL_DISTANCE))
    usual_level = np.quantile(np.abs(usual[:, MEANS, :sensors]), _USUAL_LEVEL, axis=0)
    pattern_shares, moves = np.zeros(layer.pattern_shares.shape), np.zeros(layer.moves.shape)
    for label in range(NORMAL + 1, classes):
        faulty = distances(samples.labels == label)
        patterns = np.asarray(layer.pattern(layer.energies(faulty), _FAINTLY))
        counts = np.bincount(patterns + 1, minlength=pattern_shares.shape[1] + 1)[1:]
        pattern_shares[label] = counts / len(patterns)
        moves[label] = np.mean(np.abs(faulty[:, MEANS, :sensors]) > usual_level, axis=0) >= _MOVED
    # A pattern that is rare in several events may fill the whole of the next.
    events = np.bincount(prepared.runs.events()[2], minlength=classes + 1)
    pattern_shares *= np.minimum(events, _SEVERAL)[:, None]
    # A switch or setpoint has no offset or noise, so one that a fault moves is a sign of it.
    signs = np.tile(moves * ~prepared.moving, pattern_shares.shape[1] // sensors)
    layer.assign(pattern_shares=np.maximum(pattern_shares, signs), moves=moves)
    return layer
