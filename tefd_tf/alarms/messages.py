"""What the monitor tells its caller."""

from dataclasses import dataclass, field
from typing import Any

from tefd_tf.alarms.attribution import Suspect
from tefd_tf.alarms.machine import Event


@dataclass(frozen=True)
class RowState:
    """What `diagnose` would write for one row.

    Attributes:
        run: the unit and run columns as given, by name, and the date if it has a column of its own.
        time: the time as given; without one, the row's number in its run, from 1.
        suspect: the tags behind `bad_sensor`.
    """

    run: dict[str, Any]
    time: Any
    state: str
    fault: str
    score: float
    suspect: list[str]


@dataclass(frozen=True)
class AlarmChange:
    """Something for an operator to see.

    Attributes:
        event: `raised`, `renamed`, `updated` if there is news about its sensors, `cleared`, or
            `ended` if it is over without the plant having returned to normal.
        run: as in `RowState`.
        time: when this happened; for a silent feed, the time of its last row, if it had one.
        start: when the alarm was raised. One that took over from another is dated back.
        state: its name; once it is over, the name that sums it up.
        sensors: the top sensors of the rows that gave it that name, or that others joined in.
        missing: the sensors without a reading at that time.
        suspect: the tags that the alarm does not trust.
        note: what else there is to say, in sentences.
    """

    event: Event
    run: dict[str, Any]
    time: Any
    start: Any
    state: str
    sensors: list[Suspect] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    suspect: list[str] = field(default_factory=list)
    note: str = ""


@dataclass(frozen=True)
class RowNotice:
    """A `Notice`, with the `run` and `time` of its row."""

    run: dict[str, Any]
    time: Any
    kind: str
    sensor: str
    text: str
