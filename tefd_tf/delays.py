"""How long a state must hold before an alarm follows it. Light, so the CLI can show defaults."""

from dataclasses import astuple, dataclass

from tefd_tf.errors import InputError
from tefd_tf.limits import MAX_WINDOW

# Longer than a name holds while a fault sets in or the plant swings after it, yet short beside a
# fault that is worth an alarm of its own.
_RENAMES_TO_TAKE_OVER = 10
# A slow fault is `unknown` or looks like a bad sensor for longer than it bears a wrong name.
_TAKEOVERS_OF_LEAD_IN = 3


@dataclass(frozen=True)
class Delays:
    """Counts of consecutive rows.

    Attributes:
        on: abnormal rows, of whatever name, that raise an alarm.
        off: normal rows that clear it.
        rename: rows of one other name that rename it.
    """

    on: int = 4
    off: int = 8
    rename: int = 4

    def __post_init__(self) -> None:
        if not all(1 <= delay <= MAX_WINDOW for delay in astuple(self)):
            raise InputError(f"Expected alarm delays of 1 to {MAX_WINDOW} rows, received {self}.")

    @property
    def takeover(self) -> int:
        """Rows for which a name must prevail to count as a fault of its own, not as a flicker."""
        return _RENAMES_TO_TAKE_OVER * self.rename

    @property
    def lead_in(self) -> int:
        """The most rows before a fault is named that still count as its beginning."""
        return _TAKEOVERS_OF_LEAD_IN * self.takeover


DEFAULT_DELAYS = Delays()
