"""Which sensors make some rows abnormal."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from tefd_tf.statistics.repeats import repeats

if TYPE_CHECKING:
    from tefd_tf.inference.diagnosis import Reference
    from tefd_tf.inference.predictor import Predictor

LEAD_ROWS = 32  # earlier rows to predict from, and to tell that a reading has frozen
Direction = Literal["high", "low", "swinging", "frozen"]

_FROZEN_EVIDENCE = 9.0  # as much as a row three standard deviations out on both counts


@dataclass(frozen=True)
class Suspect:
    """A sensor's part in an alarm.

    Attributes:
        share: of the evidence over all sensors; above 0, and at most 1.
        direction: `swinging` if it leaves normal on both sides; `frozen` if what stands out is
            that it has stopped moving.
        value: its mean reading, or its furthest one from normal if it swings, in plant units.
        normal_value: its value in normal operation, which follows the unit's baseline.
    """

    sensor: str
    share: float
    direction: Direction
    value: float
    normal_value: float


def evidence(
    model: Predictor, rows: np.ndarray, lead: int, reference: Reference | None = None
) -> np.ndarray:
    """`[time, sensors]`, finite and not negative, for all but the first `lead` of `rows`.

    The product of how far a reading is from the unit's normal, and how far from what the last
    rows and the other sensors predict. The first alone blames sensors that only follow the fault,
    and the second alone blames the unmoved neighbours of the sensor that moved.
    """
    deviations = model.deviations(rows, reference)
    surprise = deviations["forecast" if model.has_relations else "own"]
    product = np.abs(deviations["level"].astype(np.float64) * surprise)
    product = np.where(np.isfinite(product) & ~np.isnan(rows), product, 0)
    return np.maximum(product, _FROZEN_EVIDENCE * _frozen(model, rows))[lead:]


def _frozen(model: Predictor, rows: np.ndarray) -> np.ndarray:
    """`[time, sensors]` bool: the reading has repeated for far longer than it normally does."""
    return repeats(rows) > 2 * np.array(model.longest_repeats) + 4


def shares(weights: np.ndarray) -> np.ndarray:
    """Scales the last axis to sum to 1, or leaves it at 0."""
    total = weights.sum(axis=-1, keepdims=True)
    return np.divide(weights, total, out=np.zeros_like(weights), where=total > 0)


def rank_sensors(
    model: Predictor, rows: np.ndarray, lead: int, top: int, reference: Reference | None = None
) -> list[Suspect]:
    """At most `top` sensors, by their share of the evidence. One without any is left out."""
    # Roots are added, so that a sensor which stays out counts for more than one that jumps once.
    totals = np.sqrt(evidence(model, rows, lead, reference)).sum(axis=0)
    share = shares(totals**2)
    frozen = np.sqrt(_FROZEN_EVIDENCE) * _frozen(model, rows)[lead:].sum(axis=0) > totals / 2
    ranked = np.argsort(-share, kind="stable")[:top]
    normal = model.unit_normal(reference)
    return [
        _suspect(
            model.sensors[sensor],
            float(normal[sensor]),
            float(share[sensor]),
            rows[lead:, sensor],
            frozen[sensor],
        )
        for sensor in ranked[share[ranked] > 0]
    ]


def _suspect(
    sensor: str, normal: float, share: float, readings: np.ndarray, frozen: bool
) -> Suspect:
    offsets = readings[~np.isnan(readings)].astype(np.float64) - normal
    offset = offsets.mean()
    direction: Direction = "high" if offset > 0 else "low"
    if frozen:
        direction, offset = "frozen", offsets[-1]
    elif abs(offset) < 0.6 * np.abs(offsets).mean():  # over a fifth of the departure is opposite
        direction, offset = "swinging", offsets[np.abs(offsets).argmax()]
    value = _as_read(normal + offset)
    return Suspect(sensor, share, direction, value, _as_read(normal))


def _as_read(value: float) -> float:
    """Without the digits that float32 readings never had."""
    return float(str(np.float32(value)))
