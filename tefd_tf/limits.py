"""The stated limits. Input past one is refused before memory is taken for it."""

import mmap
from contextlib import suppress
from pathlib import Path

MAX_SENSORS = 1_000
MAX_CLASSES = 200
MAX_WINDOW = 2_048
MAX_GRID_CELLS = 1_000_000_000  # grid steps x tags, when readings are put on a regular grid
MAX_SENSORS_TIMES_CLASSES = 51_000  # fitting holds a sensors x sensors matrix per class and fold
MAX_LIVE_UNITS = 5_000  # units or runs that a live feed keeps a state for
MIN_NORMAL_ROWS = 50
MAX_IMAGE_CELLS = 100_000  # window x sensors, for the papers' networks
MAX_REQUEST_BYTES = 16 * 2**20  # of one request or message to the service
MAX_REQUEST_ROWS = 50_000
MAX_REFUSED_ROWS = 1_000  # of one request. Bad rows are slow to read, so the rest are not read
MAX_ROW_CELLS = 4 * MAX_SENSORS  # a tag may come with a quality, a time and a unit
MAX_WAITING_ROWS = 10_000  # a few seconds' work; while more wait, the service takes no others
MAX_NAME_LENGTH = 200  # characters in the name of a unit, a fault or an operator
MAX_TEXT_LENGTH = 2_000  # characters in a comment, a path or a cell
MAX_SHELVING_SECONDS = 7 * 86_400  # so that no alarm is put away and forgotten
DEFAULT_KEEP_DAYS = 30.0  # of the service's stored rows


def fits_in_memory(size: float) -> bool:
    """Whether the system would grant so many bytes, and a container would let them be used."""
    with suppress(OSError, ValueError):  # no container, or one without a limit
        if size > int(Path("/sys/fs/cgroup/memory.max").read_text()):
            return False
    try:
        mmap.mmap(-1, int(size) + 1).close()  # reserves the pages, and touches none
    except OSError, OverflowError:
        return False
    return True
