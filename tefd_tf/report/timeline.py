"""Each run as a strip of coloured bands, at a size that does not grow with its rows."""

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_rgba_array

from tefd_tf.data.runs import NORMAL, ranges

COLUMNS = 1_000  # the most pixels across a strip
WRAPPED_LINES = 100  # long runs wrap so as to fill about this many strips
_BAND_PIXELS = 4


def state_colours(classes: int) -> np.ndarray:
    """RGBA for each state code, then a clear one, which an `UNLABELLED` row's -1 picks."""
    # Greys are kept for the states that are no known fault.
    wheel = np.vstack([colormaps[name](np.arange(20)) for name in ("tab20", "tab20b")])
    wheel = np.vstack([wheel[0:20:2], wheel[1:20:2], wheel[20::2], wheel[21::2]])
    wheel = wheel[np.ptp(wheel[:, :3], axis=1) > 0.05]
    others = to_rgba_array(["#111111", "#8a949b", "#55606a", "#ffffff", "none"])
    return np.vstack([to_rgba_array("#eceff1"), np.resize(wheel, (classes - 1, 4)), others])


def lines(bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Start and stop of each strip: one a run, or several for a long one."""
    lengths = np.diff(bounds)
    counts = -(-lengths // max(2 * COLUMNS, bounds[-1] // WRAPPED_LINES))
    part = ranges(np.zeros_like(counts), counts)
    run = np.repeat(np.arange(len(counts)), counts)
    starts = bounds[run] + part * lengths[run] // counts[run]
    return starts, np.r_[starts[1:], bounds[-1]]


def strip(bands: list[np.ndarray], colours: np.ndarray) -> np.ndarray:
    """RGBA pixels of equally long arrays of state codes, one above the other."""
    drawn = [_band(codes, colours) for codes in bands]
    gap = np.zeros_like(drawn[0])
    return np.stack([line for band in drawn for line in (*[band] * _BAND_PIXELS, gap)][:-1])


def _band(codes: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """A pixel shows its commonest abnormal state however brief, paler the fewer rows have it."""
    width = min(COLUMNS, len(codes))
    column = np.arange(len(codes)) * width // len(codes)
    cells = column * len(colours) + codes % len(colours)
    counts = np.bincount(cells, minlength=width * len(colours)).reshape(width, -1)
    abnormal = counts[:, 1:-1]
    plain = colours[np.where(counts[:, NORMAL] > 0, NORMAL, -1)]
    share = abnormal.sum(axis=1) / counts.sum(axis=1)
    strength = np.where(share > 0, 0.4 + 0.6 * share, 0)[:, None]
    return (strength * colours[1 + abnormal.argmax(axis=1)] + (1 - strength) * plain).clip(0, 1)
