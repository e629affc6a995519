"""Every sensor's readings and expected values, at as fine a resolution as the page has room for."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tefd_tf.data.runs import Runs
from tefd_tf.inference.diagnosis import Diagnosis
from tefd_tf.inference.predictor import Predictor
from tefd_tf.progress import bar
from tefd_tf.report.packing import pack
from tefd_tf.report.tracks import Layout

_BYTES_PER_POINT = 7  # of a noisy sensor and its expected value, once packed
_MAX_TIMES = 150_000  # points of one sensor that a chart still zooms through smoothly
_CLOSE_UP_SHARE = 0.3  # of the room, when the rest must be thinned
_LEAST_POINTS_PER_RUN = 4  # with fewer, runs are left out instead
_CHUNK_CELLS = 4_000_000  # readings whose expected values are held at once
_STEPS_PER_SPREAD = 64  # a chart cannot show a finer difference, and digits cost room
NO_POINT, ONE_ROW, SEVERAL_ROWS = range(3)  # what a sensor's point at some time stands for


class CloseUp(NamedTuple):
    """Rows of one run that these sensors should show in full."""

    start: int
    stop: int
    sensors: list[int]


def trends(
    model: Predictor,
    runs: Runs,
    diagnosis: Diagnosis,
    layout: Layout,
    close_ups: list[CloseUp],
    room: int,
) -> dict[str, Any]:
    """At most about `room` bytes. `close_ups` are granted in their order, while there is room."""
    width = len(runs.sensors)
    points = min(room // _BYTES_PER_POINT, _MAX_TIMES * width)
    while True:
        drawn = _runs_to_draw(layout, close_ups, max(points // width // _LEAST_POINTS_PER_RUN, 1))
        stride, granted = _resolution(runs.lengths[drawn], width, close_ups, points)
        packed = _sample(model, runs, diagnosis, layout, drawn, stride, granted)
        size = len(str(packed))
        if size <= room or points <= width:
            return packed | {"stride": stride, "runsLeftOut": len(runs) - len(drawn)}
        points = int(points * 0.9 * room / size)  # these readings pack worse than most


def _runs_to_draw(layout: Layout, close_ups: list[CloseUp], most: int) -> list[int]:
    """By track and then by time. Those with a close-up are kept first, and then the latest."""
    latest = np.argsort(-layout.times[layout.bounds[1:] - 1], kind="stable").tolist()
    wanted = dict.fromkeys([*(layout.run_at(each.start) for each in close_ups), *latest])
    kept = set(list(wanted)[:most])
    return [run for track in layout.tracks for run in track.runs if run in kept]


def _resolution(
    lengths: np.ndarray, width: int, close_ups: list[CloseUp], points: int
) -> tuple[int, list[CloseUp]]:
    """How many rows a point stands for, and the close-ups that there is room for."""
    rows = int(lengths.sum())
    if rows * width <= points:
        return 1, []
    costs = np.cumsum([(each.stop - each.start) * len(each.sensors) for each in close_ups])
    granted = int(np.searchsorted(costs, _CLOSE_UP_SHARE * points))
    rest = (points - (costs[granted - 1] if granted else 0)) // width - len(lengths)
    return -(-rows // max(int(rest), 1)), close_ups[:granted]


def _chunks(runs: Runs, drawn: list[int], stride: int) -> Iterator[tuple[int, int, int]]:
    rows = stride * max(_CHUNK_CELLS // len(runs.sensors) // stride, 1)
    for run in drawn:
        for start in range(runs.bounds[run], runs.bounds[run + 1], rows):
            yield run, start, min(start + rows, int(runs.bounds[run + 1]))


def _sample(
    model: Predictor,
    runs: Runs,
    diagnosis: Diagnosis,
    layout: Layout,
    drawn: list[int],
    stride: int,
    close_ups: list[CloseUp],
) -> dict[str, Any]:
    """Sensors share one array of times, and each says at which of them it has a point."""
    by_run: dict[int, list[CloseUp]] = {}
    for each in close_ups:
        by_run.setdefault(layout.run_at(each.start), []).append(each)
    pieces = []
    with bar("Drawing the trends", int(runs.lengths[drawn].sum())) as advance:
        for run, start, stop in _chunks(runs, drawn, stride):
            begins = np.zeros((len(runs.sensors), stop - start), bool)
            begins[:, ::stride] = True
            for first, last, sensors in by_run.get(run, []):
                begins[sensors, max(first - start, 0) : max(last + 1 - start, 0)] = True
            expected, spread = model.expected(runs, diagnosis, start, stop)
            used, kinds, *points = _points(runs.values[start:stop], expected, spread, begins)
            pieces.append((start + used, kinds.T, spread[None], *points))
            advance(stop - start)
    rows, kinds, spreads, sensor, values = map(np.concatenate, zip(*pieces, strict=True))
    ends = np.cumsum(np.bincount(sensor))[:-1]
    by_sensor = np.split(values[np.argsort(sensor, kind="stable")], ends)
    track = layout.track_of[np.searchsorted(runs.bounds, rows, side="right") - 1]
    return {
        "times": pack(layout.times[rows], "f8"),
        "track": pack(track, "f4"),
        "startsRun": pack(np.isin(rows, runs.bounds), "u1"),
        "spreads": np.nan_to_num(np.median(spreads, axis=0)).tolist(),
        "sensors": [
            {"kinds": pack(kinds[:, i], "u1")}
            | {name: pack(each[:, j], "f4") for j, name in enumerate(("low", "range", "expected"))}
            for i, each in enumerate(by_sensor)
        ],
    }


def _points(
    values: np.ndarray, expected: np.ndarray, spread: np.ndarray, begins: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Sums up the rows from each true cell of `begins` `[sensors, rows]` to the next.

    Returns the rows at which any point begins; each sensor's kind of point there; each point's
    sensor; and `[points, 3]`, its lowest reading, their range, and the mean expected value.
    """
    starts = np.flatnonzero(begins)
    sensor, rows = starts // begins.shape[1], np.diff(starts, append=begins.size)
    readings = values.T.ravel()
    low, high = np.fmin.reduceat(readings, starts), np.fmax.reduceat(readings, starts)
    mean = np.add.reduceat(expected.T.ravel(), starts, dtype=float) / rows
    # A power of two leaves the last bits of each number zero. Single readings stay exact.
    grain = np.exp2(np.floor(np.log2(np.fmax(spread, 1e-20) / _STEPS_PER_SPREAD)))[sensor]
    coarse = (rows > 1) & (high > low)
    low = np.where(coarse, np.floor(low / grain) * grain, low)
    high = np.where(coarse, np.ceil(high / grain) * grain, high)
    kinds = np.full(begins.shape, NO_POINT, np.uint8)
    kinds[begins] = np.where(rows > 1, SEVERAL_ROWS, ONE_ROW)
    used = np.flatnonzero(begins.any(axis=0))
    points = np.column_stack([low, high - low, np.round(mean / grain) * grain])
    return used, kinds[:, used], sensor.astype(np.int16), points.astype(np.float32)
