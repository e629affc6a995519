"""Fits a model anew with what the service has stored, and compares it with the one it serves."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tefd_tf.data.options import ReadOptions
from tefd_tf.data.runs import NORMAL, UNLABELLED, Runs
from tefd_tf.data.states import state_names
from tefd_tf.errors import InputError
from tefd_tf.model import FaultModel, fit
from tefd_tf.reading import Reading, read_with
from tefd_tf.reading.columns.names import listing
from tefd_tf.report.wording import rate
from tefd_tf.service import models
from tefd_tf.service.lessons import Lessons, lessons
from tefd_tf.service.state.folder import StateFolder, id_of
from tefd_tf.storage.files import staged


@dataclass(frozen=True)
class Refit:
    """Attributes:
    comparison: a table, each row by its headings, of the share of held-out rows named rightly.
    remarks: what to know before taking the model up.
    notes: on how the original data was read. Operators are not shown these.
    """

    model: FaultModel
    comparison: list[dict[str, str]]
    remarks: list[str]
    notes: list[str]

    def propose(self, folder: StateFolder, saved: Path) -> None:
        """Lets the service offer the model, which has been `saved`."""
        proposal = {"id": id_of(saved), "path": str(saved.resolve())}
        told = {"comparison": self.comparison, "remarks": self.remarks}
        with staged(folder.proposal) as draft:
            draft.write_text(json.dumps(proposal | told), encoding="utf-8")


def refit(folder: StateFolder, data: Sequence[Path], options: ReadOptions) -> Refit:
    """`data` is the original training data. The new model never learns from the held-out rows."""
    with folder.reading() as db:
        if not (served := models.lineage(db)):
            raise InputError(f"No model has been served from {folder.path} yet.")
        old = models.Served.kept(folder, served[-1]).model
        if (stored := lessons(db, old)) is None:
            raise InputError(f"{folder.path} holds no rows yet, so there is nothing new to learn.")
    held = stored.held_out()
    assert stored.runs.labels is not None
    runs = replace(stored.runs, labels=np.where(held, UNLABELLED, stored.runs.labels))
    remarks, notes = [], []
    if data:
        original = _original(old, data, options)
        runs, notes = _joined(original.runs, runs), list(original.notes)
    if runs.labels is not None and runs.labels.max() <= NORMAL:
        runs = replace(runs, classes=runs.classes[:1])
    fitted = fit(runs, old.settings)
    new = replace(fitted, schema=replace(old.schema, classes=fitted.classes))
    if lost := [name for name in old.classes if name not in new.classes]:
        remarks.append(
            f"The new model has forgotten {listing(lost, 30)}, of which it was given no rows. "
            "Name the original training data as DATA to keep them."
        )
    if not stored.judged.any():
        remarks.append("No verdict labels any stored row, so only normal rows were added.")
    return Refit(new, _compared(old, new, stored, held), remarks + new.findings.remarks, notes)


def _original(old: FaultModel, data: Sequence[Path], options: ReadOptions) -> Reading:
    """With labels, unless the first model of this line was fitted without any."""
    remembered = old.schema.options.overridden_by(options)
    knew_faults = remembered.normal and len(old.classes) > 1
    labelled = bool(remembered.label or remembered.events is not None or knew_faults)
    return read_with(old.schema, list(data), labelled, **options.given())


def _joined(original: Runs, stored: Runs) -> Runs:
    classes = tuple(dict.fromkeys([*stored.classes, *original.classes[1:]]))
    codes = np.array([NORMAL, *map(classes.index, original.classes[1:]), UNLABELLED], np.int32)
    known = np.zeros(len(original.values), int) if original.labels is None else original.labels
    both = (original, stored)
    stopped = [np.zeros(len(x.values), bool) if x.stopped is None else x.stopped for x in both]
    groups = original.group_codes(), stored.group_codes() + len(original)
    return replace(
        stored,
        values=np.concatenate([original.values, stored.values]),
        bounds=np.r_[original.bounds, stored.bounds[1:] + len(original.values)],
        labels=np.r_[codes[known], stored.labels],
        classes=classes,
        names=original.names + stored.names,
        groups=None if original.groups is None else np.concatenate(groups),
        plant_units=original.plant_units and original.plant_units + stored.names,
        stopped=np.concatenate(stopped) if any(map(np.any, stopped)) else None,
    )


def _compared(
    old: FaultModel, new: FaultModel, stored: Lessons, held: np.ndarray
) -> list[dict[str, str]]:
    """On the held-out stored rows. A fault without any gets each model's own validation."""
    runs, both = stored.runs, {"old": old, "new": new}
    states = {
        age: np.array(state_names(model.classes))[model.diagnose_runs(runs).state]
        for age, model in both.items()
    }
    table = []
    for label, name in enumerate(dict.fromkeys([*runs.classes, *new.classes])):
        own = held & (runs.labels == label)
        parts = {"no alarm": own & (stored.judged == 0), "verdicts": own & (stored.judged > 0)}
        for source, rows in parts.items():
            if rows.any():
                rates = {age: rate(np.mean(each[rows] == name)) for age, each in states.items()}
                table.append(
                    {"class": name, "rows from": source, "rows": f"{rows.sum():,}"} | rates
                )
        if not own.any():
            rates = {
                age: rate(next((each.rate for each in model.validation if each.name == name), None))
                for age, model in both.items()
            }
            table.append({"class": name, "rows from": "validation", "rows": ""} | rates)
    return table
