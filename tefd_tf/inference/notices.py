"""Tells what has changed about a unit's tags, once each time that it happens."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from tefd_tf.data.outputs import AVERAGED, ERROR_KINDS, HELD, ROUNDED
from tefd_tf.data.runs import NORMAL
from tefd_tf.inference.diagnosis import Notice
from tefd_tf.inference.fitted import Fitted
from tefd_tf.inference.graph import Arrays
from tefd_tf.reading.columns.names import listing

_LOGGING = {
    ROUNDED: "Rounded more coarsely than in training",
    HELD: "Repeated or interpolated more than in training, as by a deadband",
    AVERAGED: "Smoother than in training, as if averaged",
}
_DRIFTED_BACK = 0.7  # of its limit; a tag that returns within this is reported if it drifts again


@dataclass(eq=False)
class Reported:
    """What a unit's notices have said so far: kinds of `logging`, and tags by their number."""

    logging: list[int] = field(default_factory=list)
    new: list[int] = field(default_factory=list)
    drifted: list[int] = field(default_factory=list)

    def on_rows(self, model: Fitted, outputs: Arrays, first: int) -> Iterator[Notice]:
        """`outputs` are the network's for some rows, of which `first` numbers the first."""
        state, beyond = outputs["state"], outputs["beyond"]
        # A fault that pins a tag at a limit makes it look coarse, and the logging is not to blame.
        coarser = outputs["coarser"] * ((state == NORMAL) | (state >= len(model.classes)))[:, None]
        for code in _LOGGING.keys() - self.logging if coarser.any() else ():
            if (rows := (coarser == code).any(axis=1)).any():
                self.logging.append(code)
                tags = [
                    model.sensors[tag] for tag in np.flatnonzero(coarser[rows.argmax()] == code)
                ]
                text = f"{_LOGGING[code]}: {listing(tags)}. Faint faults may now go unseen."
                yield Notice(first + int(rows.argmax()), "logging", tags[0], text)
        for tag in np.flatnonzero(beyond.any(axis=0)).tolist():
            if tag not in self.new:
                self.new.append(tag)
                text = f"{model.sensors[tag]!r} reads far beyond all that training saw."
                yield Notice(
                    first + int(beyond[:, tag].argmax()), "new_condition", model.sensors[tag], text
                )

    def on_baseline(self, model: Fitted, estimate: np.ndarray, row: int) -> Iterator[Notice]:
        offset, rows = estimate
        shares = np.abs(offset) / model.drift_limits * (rows >= model.memory / 2)
        share = shares.reshape(len(ERROR_KINDS), -1).max(axis=0)
        self.drifted = [tag for tag in self.drifted if share[tag] > _DRIFTED_BACK]
        for tag in np.flatnonzero(share > 1).tolist():
            if tag not in self.drifted:
                self.drifted.append(tag)
                name, usual = model.sensors[tag], model.normal_value[tag]
                level = usual + offset[tag] * model.normal_spread[tag]
                how = "" if shares[tag] > 1 else " against the other tags"
                text = (
                    f"{name!r} has drifted further{how} than in training, and now averages "
                    f"{level:.4g} against {usual:.4g}. Look for a slow fault, or refit."
                )
                yield Notice(row, "drift", name, text)


def on_discarded(model: Fitted, counts: np.ndarray, firsts: np.ndarray) -> Iterator[Notice]:
    """From each tag's count of discarded readings, and the row of its first."""
    for tag in np.flatnonzero(counts):
        name = model.sensors[tag]
        text = f"Readings of {name!r} that cannot be true, taken as missing: {counts[tag]:,}."
        yield Notice(int(firsts[tag]), "discarded", name, text, int(counts[tag]))
