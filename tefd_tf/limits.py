"""The stated limits. Input past one is refused before memory is taken for it."""

import mmap
from contextlib import suppress
from pathlib import Path

MAX_SENSORS = 1_000
MAX_CLASSES = 200
MAX_WINDOW = 2_048
MAX_GRID_CELLS = 1_000_000_000  # grid steps x tags, when readings are put on a regular grid
MAX_SENSORS_TIMES_CLASSES = 51_000  # fitting holds a sensors x sensors matrix per class and fold
MAX_LIVE_UNITS = 1_000  # units or runs that a live feed keeps a state for
MIN_NORMAL_ROWS = 50
MAX_IMAGE_CELLS = 100_000  # window x sensors, for the papers' networks


def fits_in_memory(size: float) -> bool:
    """Whether the system would grant so many bytes, and a container would let them be used."""
    with suppress(OSError, ValueError):  # no container, or one without a limit
        if size > int(Path("/sys/fs/cgroup/memory.max").read_text()):
            return False
    try:
        mmap.mmap(-1, int(size) + 1).close()  # reserves the pages, and touches none
    except (OSError, OverflowError):
        return False
    return True
