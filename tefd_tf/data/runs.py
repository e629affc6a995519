"""`Runs`: sensor history, validated once, in the form that everything after reading takes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from tefd_tf.errors import InputError
from tefd_tf.limits import MAX_CLASSES, MAX_SENSORS

NORMAL = 0
UNLABELLED = -1


def ranges(starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """`concatenate([arange(a, b) for a, b in zip(starts, stops)])`, without the loop."""
    lengths = stops - starts
    return np.arange(lengths.sum()) + np.repeat(stops - np.cumsum(lengths), lengths)


@dataclass(frozen=True, eq=False)
class Runs:
    """Unbroken stretches of evenly sampled rows, stored end to end, each in time order.

    Attributes:
        values: float32 `[rows, sensors]` in plant units; NaN where missing, never infinite.
            From `read_large` it may be a `DiskArray`, to be read a block at a time.
        sensors: the name of each column.
        bounds: `[runs + 1]`; run `i` is `values[bounds[i]:bounds[i + 1]]`.
        labels: `[rows]` indices into `classes`, or `UNLABELLED`. None if there are no labels.
        classes: class names as the user spelled them, the normal class first.
        names: one per run. Stretches that a long gap cut from one run share its name.
        groups: `[runs]` integers. Validation never separates the runs of a group.
        period: seconds between rows, if known.
        descriptions: what a sensor measures, by name, where known.
        units: a sensor's unit, by name, where known.
        plant_units: one per run, the unit of the plant that it is from. Runs of one unit are in
            time order, and share its baseline. Empty if no unit was named: see `owners`.
        stopped: `[rows]` bool, true where the plant is off. None if it never is.
    """

    values: np.ndarray
    sensors: tuple[str, ...]
    bounds: np.ndarray
    labels: np.ndarray | None = None
    classes: tuple[str, ...] = ("normal",)
    names: tuple[str, ...] = ()
    groups: np.ndarray | None = None
    period: float | None = None
    descriptions: dict[str, str] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    plant_units: tuple[str, ...] = ()
    stopped: np.ndarray | None = None

    def __post_init__(self) -> None:
        rows, width = self.values.shape
        if rows == 0 or width == 0:
            raise InputError(f"Expected sensor readings, received {rows} rows of {width} sensors.")
        if width > MAX_SENSORS:
            raise InputError(f"Expected at most {MAX_SENSORS} sensors, received {width}.")
        if len(self.classes) > MAX_CLASSES:
            raise InputError(
                f"Expected at most {MAX_CLASSES} classes, received {len(self.classes)}."
            )
        if len(set(self.sensors)) != width:
            raise InputError(f"Expected {width} distinct sensor names, received {self.sensors}.")
        if self.bounds[0] != 0 or self.bounds[-1] != rows or (self.lengths <= 0).any():
            raise InputError(f"Expected run bounds that rise from 0 to {rows}.")
        if self.labels is not None and len(self.labels) != rows:
            raise InputError(f"Expected {rows} labels, received {len(self.labels)}.")
        if self.values.dtype != np.float32:
            object.__setattr__(self, "values", self.values.astype(np.float32))
        if not self.names:
            object.__setattr__(self, "names", tuple(str(i + 1) for i in range(len(self))))

    def __len__(self) -> int:
        return len(self.bounds) - 1

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.bounds)

    @property
    def owners(self) -> tuple[str, ...]:
        """For each run, whose baseline it follows: its unit's, or else that of its own name."""
        return self.plant_units or self.names

    def per_row(self, per_run: np.ndarray) -> np.ndarray:
        return np.repeat(per_run, self.lengths)

    def group_codes(self) -> np.ndarray:
        """`[runs]`, from 0: what validation keeps together, the group or else the run's name."""
        return np.unique(self.names if self.groups is None else self.groups, return_inverse=True)[1]

    def ages(self) -> np.ndarray:
        """`[rows]`: how many rows of its run come before each row."""
        return np.arange(len(self.values)) - self.per_row(self.bounds[:-1])

    def stretches(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Start, stop and label of each longest stretch of one label within one run."""
        if self.labels is None:
            return self.bounds[:-1], self.bounds[1:], np.full(len(self), UNLABELLED)
        edges = np.union1d(self.bounds, np.flatnonzero(np.diff(self.labels)) + 1)
        return edges[:-1], edges[1:], self.labels[edges[:-1]]

    def events(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Start, stop and label of each independent event, normal stretches included.

        Unlabelled rows between two stretches of one class in one run do not make two events.
        """
        starts, stops, labels = self.stretches()
        known = labels != UNLABELLED
        starts, stops, labels = starts[known], stops[known], labels[known]
        run = np.searchsorted(self.bounds, starts, side="right")
        first = (np.diff(labels, prepend=-1) != 0) | (np.diff(run, prepend=-1) != 0)
        return starts[first], stops[np.roll(first, -1)], labels[first]

    def select(self, runs: Sequence[int] | np.ndarray) -> Runs:
        """The runs with these indices, in this order."""
        chosen = np.asarray(runs)
        rows = ranges(self.bounds[chosen], self.bounds[chosen + 1])
        return replace(
            self,
            values=self.values[rows],
            bounds=np.r_[0, np.cumsum(self.lengths[chosen])],
            labels=None if self.labels is None else self.labels[rows],
            names=tuple(self.names[i] for i in chosen),
            groups=None if self.groups is None else self.groups[chosen],
            plant_units=self.plant_units and tuple(self.plant_units[i] for i in chosen),
            stopped=None if self.stopped is None else self.stopped[rows],
        )

    def key_frame(self) -> pd.DataFrame:
        """For each row: `unit` if any is named, `run`, and `time` in seconds if that is known."""
        named = {"unit": self.plant_units, "run": self.names}
        keys = {key: self.per_row(np.array(each, object)) for key, each in named.items() if each}
        if self.period is not None:
            keys["time"] = self.ages() * self.period
        return pd.DataFrame(keys)

    def to_frame(self) -> pd.DataFrame:
        """A tidy table: `key_frame`, the sensors, and `label`."""
        sensors = pd.DataFrame(self.values, columns=list(self.sensors))
        frame = pd.concat([self.key_frame(), sensors], axis=1)
        if self.labels is not None:
            frame["label"] = pd.Categorical.from_codes(self.labels, list(self.classes))
        return frame
