"""States over time, as spells whose number does not grow with the rows."""

from typing import Any

import numpy as np

from tefd_tf.data.runs import NORMAL
from tefd_tf.report.packing import pack
from tefd_tf.report.tracks import Layout

MAX_SPELLS = 40_000  # besides one a run; the page draws this many between two frames


def spells(codes: np.ndarray, layout: Layout) -> dict[str, Any]:
    """The stretches of one code in `codes` `[rows]`, by track and then by time.

    If there are too many, each `stride` rows take their commonest abnormal code, however brief.
    """
    stride, starts = 1, np.union1d(layout.bounds[:-1], np.flatnonzero(np.diff(codes)) + 1)
    found = codes[starts]
    if len(starts) > MAX_SPELLS + len(layout.bounds):
        stride = -(-len(codes) // MAX_SPELLS)
        starts = np.union1d(layout.bounds[:-1], np.arange(0, len(codes), stride))
        found = _commonest_abnormal(codes, starts)
    last = np.r_[starts[1:], len(codes)] - 1
    track = layout.track_of[np.searchsorted(layout.bounds, starts, side="right") - 1]
    order = np.lexsort((layout.times[starts], track))
    return {
        "stride": stride,
        "track": pack(track[order], "f4"),
        "from": pack(layout.times[starts[order]], "f8"),
        "to": pack(layout.times[last[order]] + layout.step, "f8"),
        "code": pack(found[order], "f4"),
    }


def _commonest_abnormal(codes: np.ndarray, starts: np.ndarray) -> np.ndarray:
    found, most = codes[starts], np.zeros(len(starts), int)
    for code in np.unique(codes[codes > NORMAL]):
        rows = np.add.reduceat(codes == code, starts, dtype=int)
        found, most = np.where(rows > most, code, found), np.maximum(rows, most)
    return found
