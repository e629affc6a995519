"""How many threads share out a job that comes in pieces, such as blocks of text or of rows."""

import os

_MOST_THREADS = 8  # more of them wait for each other's share of the Python


def thread_count() -> int:
    """One for each core that the process may use, unless `OMP_NUM_THREADS` says otherwise."""
    chosen = os.environ.get("OMP_NUM_THREADS", "")
    if chosen.isdecimal():
        return max(int(chosen), 1)
    return min(os.process_cpu_count() or 1, _MOST_THREADS)
