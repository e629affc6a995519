"""Lays runs out on time axes: one track for each unit, or for each run that stands alone."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from tefd_tf.reading import Reading


@dataclass(frozen=True)
class Track:
    """`runs` are in time order. It is `current` unless a later track follows the same unit."""

    name: str
    runs: list[int]
    current: bool = True


@dataclass(frozen=True, eq=False)
class Layout:
    """Where each row goes on the page.

    Attributes:
        clock: `dated` if `times` are seconds from 1970, `elapsed` if from some start, or `rows`.
        times: `[rows]`.
        step: the time that a row covers.
        tracks: each with times that never fall.
        track_of: `[runs]` indices into `tracks`.
        bounds: those of the runs.
    """

    clock: str
    times: np.ndarray
    step: float
    tracks: list[Track]
    track_of: np.ndarray
    bounds: np.ndarray

    def run_at(self, row: int) -> int:
        return int(np.searchsorted(self.bounds, row, side="right")) - 1

    def track_at(self, row: int) -> int:
        return int(self.track_of[self.run_at(row)])

    def last_row(self, track: Track) -> int:
        return int(self.bounds[track.runs[-1] + 1]) - 1

    def time(self, row: int) -> float:
        return float(self.times[row])


def lay_out(reading: Reading) -> Layout:
    runs = reading.runs
    if reading.seconds is None or reading.clock.counted:
        clock, times, step = "rows", runs.ages() + 1.0, 1.0
    else:
        clock = "dated" if reading.clock.dated else "elapsed"
        times, step = reading.seconds, runs.period or 1.0
    first, last = times[runs.bounds[:-1]], times[runs.bounds[1:] - 1]
    order = np.argsort(first, kind="stable") if clock == "dated" else np.arange(len(runs))
    owners = runs.owners
    in_sequence = all(last[before] < first[after] for before, after in pairwise(order))
    if not runs.plant_units and (len(set(owners)) == 1 or (clock == "dated" and in_sequence)):
        owners = ("Plant",) * len(runs)  # runs that follow each other are one plant's batches
    elif not runs.plant_units:
        owners = tuple(f"Run {name}" for name in owners)

    tracks: list[Track] = []
    latest: dict[str, int] = {}
    track_of = np.zeros(len(runs), int)
    for run in order.tolist():
        owner = owners[run]
        if owner not in latest or first[run] < last[tracks[latest[owner]].runs[-1]]:
            if owner in latest:  # its clock has started again
                earlier = tracks[latest[owner]].runs
                tracks[latest[owner]] = Track(f"{owner}, {runs.names[earlier[0]]}", earlier, False)
            latest[owner] = len(tracks)
            tracks.append(Track(owner, []))
        tracks[latest[owner]].runs.append(run)
        track_of[run] = latest[owner]
    return Layout(clock, times, step, tracks, track_of, runs.bounds)
