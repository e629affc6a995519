"""How long a state must hold before an alarm follows it. Light, so the CLI can show defaults."""

from dataclasses import astuple, dataclass

from tefd_tf.errors import InputError
from tefd_tf.limits import MAX_WINDOW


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


DEFAULT_DELAYS = Delays()
