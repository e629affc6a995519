"""`Schema`: all that a model remembers of how its data was read."""

from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from tefd_tf.data.options import ReadOptions

if TYPE_CHECKING:
    from tefd_tf.data.runs import Runs

GAP_PERIODS = 5  # a longer step between two rows ends the run
Stamps = Literal["exact", "uneven", "coarse"]


@dataclass(frozen=True)
class Tag:
    """A column of a wide table, or a name in a long one.

    Attributes:
        name: as the training data spelled it.
        switch: it reads 0 or 1, which may be written as words such as Off and On.
        states: the texts that it takes, if it is not a number. Each becomes a sensor of 0 or 1.
        hold: for how many rows its last reading stands where none is logged.
        unit: the one that its cells carry, as in `20 kW`.
    """

    name: str
    switch: bool = False
    states: tuple[str, ...] = ()
    hold: int = 0
    unit: str = ""

    @property
    def sensors(self) -> tuple[str, ...]:
        return tuple(f"{self.name}={state}" for state in self.states) or (self.name,)


@dataclass(frozen=True)
class Schema:
    """Data read with one schema gives the same sensors, in the same order, at the same period.

    Attributes:
        tags: what the sensors are read from.
        options: those of training, with what was taken from the data filled in.
        classes: as training spelled them, normal first.
        period: seconds between rows, if known.
        max_gap: seconds without a row that end a run.
        grid: readings are put on a regular grid of `period`, not taken row by row.
        logged_every: seconds between a tag's readings before that; None if logged on change.
        dated: the times were dates, not elapsed time.
        stamps: `exact` if a step of several periods means that rows were lost; `uneven` if it
            need not; `coarse` if rows also share stamps, so that two alike are not one doubled.
        decimal: the decimal mark of the training data, for later data that does not show its own.
        zero_is_good: the kinds of quality column, such as `status`, whose codes are OPC UA's.
    """

    tags: tuple[Tag, ...]
    options: ReadOptions = field(default_factory=ReadOptions)
    classes: tuple[str, ...] = ("normal",)
    period: float | None = None
    max_gap: float | None = None
    grid: bool = False
    logged_every: float | None = None
    dated: bool = False
    stamps: Stamps = "coarse"
    decimal: str | None = None
    zero_is_good: tuple[str, ...] = ()

    @property
    def sensors(self) -> tuple[str, ...]:
        return tuple(sensor for tag in self.tags for sensor in tag.sensors)

    @classmethod
    def for_runs(cls, runs: Runs) -> Schema:
        """The schema that reads `runs.to_frame()`."""
        return cls(
            tags=tuple(Tag(name) for name in runs.sensors),
            options=ReadOptions(normal=runs.classes[0], unit="unit" if runs.plant_units else None),
            classes=runs.classes,
            period=runs.period,
            max_gap=runs.period and GAP_PERIODS * runs.period,
            logged_every=runs.period,
            stamps="exact",
        )

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"options": self.options.given()}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Schema:
        rebuilt: dict[str, Any] = {
            "tags": tuple(Tag(**tag | {"states": tuple(tag["states"])}) for tag in saved["tags"]),
            "options": ReadOptions(**saved["options"]),
            "classes": tuple(saved["classes"]),
            "zero_is_good": tuple(saved.get("zero_is_good", ())),
        }
        return cls(**saved | rebuilt)
