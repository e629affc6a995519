"""What a fit tells its user: what the model can see, and what was wrong with the training data."""

import numpy as np

from tefd_tf.alarms.table import locate
from tefd_tf.data.validation import ClassValidation, Findings
from tefd_tf.layers.control_limits import ControlLimits
from tefd_tf.networks.stages import layer_of
from tefd_tf.reading import Reading
from tefd_tf.reading.columns.names import listing
from tefd_tf.training.checking import Checked
from tefd_tf.training.control_limits import MEANS, SHIFTS
from tefd_tf.training.front import Prepared

_INSENSITIVE_SHIFT = 8.0  # normal deviations; a shift that needs more is as good as out of range
_FEW_EVENTS = 3
_UNREAD = "Deaf to {}: training had no reading. Export these tags, or leave them out."
_COUNTERS = "Deaf to {}: counters, which leave any range in time. Export their rates instead."
_INSENSITIVE = (
    "Hard of hearing on {}: training saw too few levels, or too many jumps. A longer history, or "
    "the setpoints that move these tags, would help."
)
_RARE = "Cannot tell {} from normal, from so few events. More events would help."
_FAINT = (
    "Cannot tell {} from normal: no tag leaves its normal range during most of those rows. Check "
    "the events' times, or add a tag that is closer to the cause."
)
_RECOVERING = "Rows left out while the plant recovered from a fault"
_UNLOGGED = "Stretches labelled normal that look like a fault, and were left out"


def findings(
    checked: Checked,
    limits: ControlLimits,
    validation: list[ClassValidation],
    reading: Reading | None,
) -> Findings:
    prepared = checked.prepared
    sensors, shifts = np.array(prepared.runs.sensors), _smallest_shifts(prepared, limits)
    unused = ~np.isfinite(prepared.scaling.spread)
    blank = np.isnan(prepared.runs.values).all(axis=0)
    faint = [each for each in validation if each.confusable_with_normal]
    rare = [each.name for each in faint if each.events < _FEW_EVENTS]
    concerned = {
        _UNREAD: sensors[blank].tolist(),
        _COUNTERS: sensors[unused & ~blank].tolist(),
        _INSENSITIVE: sensors[(shifts > _INSENSITIVE_SHIFT) & ~unused].tolist(),
        _RARE: rare,
        _FAINT: [each.name for each in faint if each.name not in rare],
    }
    remarks = [text.format(listing(names)) for text, names in concerned.items() if names]
    if glitches := checked.glitches:
        where = f"{sum(glitches.values()):,}, in {listing(list(glitches))}"
        remarks.append(f"Markers and lone spikes, taken as missing: {where}.")
    left_out = {_RECOVERING: checked.recovering, _UNLOGGED: len(checked.unlogged)}
    remarks += [f"{text}: {count:,}." for text, count in left_out.items() if count]
    in_plant_units = zip(sensors.tolist(), shifts * prepared.scaling.spread, strict=True)
    smallest = {
        tag: float(f"{size:.2g}") if np.isfinite(size) else None for tag, size in in_plant_units
    }
    return Findings(smallest, remarks, _as_events(checked, reading) if reading else [])


def _smallest_shifts(prepared: Prepared, limits: ControlLimits) -> np.ndarray:
    """`[sensors]`, in normal deviations: the offset that reaches a limit or the range's end."""
    gain = limits.gain.numpy()[:, [MEANS, SHIFTS]].max(axis=(0, 1))
    to_limit = 1 / (np.abs(prepared.responses.to_offset) * gain + 1e-30).max(axis=1)
    to_range = layer_of(prepared.front, "valid_range").gain.numpy().astype(float)
    spread = np.where(np.isfinite(prepared.scaling.spread), prepared.scaling.spread, 1)
    return np.minimum(to_limit, 1 / (to_range * spread + 1e-30))


def _as_events(checked: Checked, reading: Reading) -> list[dict[str, str]]:
    firsts, lasts, faults = np.array(sorted(checked.unlogged), int).reshape(-1, 3).T
    keys, start = locate(reading, firsts)
    names = np.array(checked.prepared.runs.classes)[faults]
    log = keys[list(reading.run_columns)].assign(
        start=start, end=locate(reading, lasts)[1], fault=names
    )
    return log.astype(str).to_dict("records")
