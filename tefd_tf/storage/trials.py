"""Random rows on which a converted network must give what Keras does."""

from collections.abc import Iterator, Mapping

import numpy as np

from tefd_tf.inference.fitted import Fitted
from tefd_tf.inference.graph import Arrays

_TOLERANCE = 1e-3  # on random rows, which lie much further from normal than a plant's do
_PAST_HISTORY = 9  # rows, so that the longest span has moved on
_BLANKS = 0.05


class DisagreementError(RuntimeError):
    """A converted network does not give the outputs of its Keras definition."""


def trial_inputs(model: Fitted) -> Iterator[Arrays]:
    """`rows`, and a `baseline` that holds for all of them: one row, long runs, runs with blanks."""
    rng, none = np.random.default_rng(0), model.fresh_baseline().estimate
    for batch, time, blanks in [(1, 1, 0), (2, model.history + _PAST_HISTORY, 0), (3, 17, _BLANKS)]:
        noise = rng.normal(size=(batch, time, len(model.sensors)))
        rows = (model.normal_value + model.normal_spread * noise).astype(np.float32)
        rows[rng.random(rows.shape) < blanks] = np.nan
        learned = bool(model.memory and batch > 1)
        yield {"rows": rows, "baseline": learned * rng.random((batch, 1, *none.shape), np.float32)}


def require_agreement(found: Mapping[str, np.ndarray], expected: Arrays, *names: str) -> None:
    for name in names or ("probabilities", "score"):
        if not np.allclose(found[name], expected[name], _TOLERANCE, _TOLERANCE):
            error = np.abs(np.asarray(found[name]) - expected[name]).max()
            raise DisagreementError(f"its {name} is off by {error:.2g}")
