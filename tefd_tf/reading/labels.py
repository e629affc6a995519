"""From the names in a label column or an event log to classes."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tefd_tf.data.options import ReadOptions
from tefd_tf.data.runs import NORMAL, UNLABELLED
from tefd_tf.data.states import OTHER_STATES
from tefd_tf.errors import InputError
from tefd_tf.limits import MAX_CLASSES
from tefd_tf.reading.columns.names import fold, is_blank, listing, natural, tidy

_OBVIOUS_NORMAL = re.compile(r"0|ok|false|no|none|good|healthy|nominal|nofault|fault-?free")
_MOST_FRACTIONS = 20  # classes such as 2.1 exist, but more of them are a measurement


@dataclass(frozen=True, eq=False)
class Labels:
    """`codes` index `classes`, whose first is normal."""

    codes: np.ndarray
    classes: tuple[str, ...]


def check_label_count(column: pd.Series) -> None:
    """Refuses a measurement given as the label, from its first chunk."""
    cells = column.dropna().unique()
    if len(cells) <= _MOST_FRACTIONS:
        return
    numbers = pd.to_numeric(np.asarray(cells[: MAX_CLASSES + 1], dtype=object), errors="coerce")
    if len(cells) > 2 * MAX_CLASSES or np.sum(numbers % 1 > 0) > _MOST_FRACTIONS:
        raise InputError(
            f"Expected at most {MAX_CLASSES} classes, but the label column {column.name!r} holds "
            f"{len(cells):,} or more values, such as {cells[0]} and {cells[1]}. Labels name "
            "classes, not continuous values. If it is a sensor, pass it to --keep."
        )


def to_classes(
    codes: np.ndarray,
    names: list[str],
    options: ReadOptions,
    known: tuple[str, ...],
    notes: list[str],
) -> Labels:
    """Merges spellings, applies the options and puts the normal class first.

    Args:
        codes: an index into `names` per row.
        names: blank for unlabelled.
        options: `normal`, `relabel` and `exclude` apply.
        known: a model's classes, whose spelling wins. Empty in training, where the data must
            hold the normal class.
        notes: gains a line for each surprise.
    """
    names = _renamed(names, options, notes, training=not known)
    counts = np.bincount(codes, minlength=len(names))
    spelling = {fold(names[i]): names[i] for i in np.argsort(counts, kind="stable") if counts[i]}
    spelling.pop("", None)
    spelling |= {fold(name): name for name in known if fold(name) in spelling}
    normal = _normal(spelling, options, known)
    faults = sorted((name for key, name in spelling.items() if key != normal), key=natural)
    classes = (known[0] if known else spelling[normal], *faults)
    index = {fold(name): i for i, name in enumerate(classes)} | {normal: NORMAL}
    labels = np.array([index.get(fold(name), UNLABELLED) for name in names], np.int32)[codes]
    if unlabelled := int((labels == UNLABELLED).sum()):
        notes.append(f"Rows that are unlabelled or excluded, and so not normal: {unlabelled:,}.")
    return Labels(labels, classes)


def _renamed(names: list[str], options: ReadOptions, notes: list[str], training: bool) -> list[str]:
    pairs = [pair.rpartition("=")[::2] for pair in options.relabel]
    new = {fold(old): tidy(name) for old, name in pairs}
    present = {fold(name) for name in [*names, *new.values()]}
    asked = [*(old for old, _ in pairs), *options.exclude]
    if training and (absent := [name for name in asked if fold(name) not in present]):
        raise InputError(
            f"--exclude or --relabel names {listing(absent)}, but the labels are "
            f"{listing(sorted(set(filter(None, names)), key=natural), 30)}."
        )
    excluded = {fold(name) for name in options.exclude}
    renamed = []
    for old in names:
        name = new.get(fold(old), old)
        if is_blank(name) or {fold(old), fold(name)} & excluded:
            name = ""
        elif fold(name) in map(fold, OTHER_STATES):
            notes.append(
                f"The class {name!r} is now '{name} (class)', since a state has that name."
            )
            name = f"{name} (class)"
        renamed.append(name)
    return renamed


def _normal(spelling: dict[str, str], options: ReadOptions, known: tuple[str, ...]) -> str:
    """The folded name of the normal class."""
    if options.normal is not None and fold(options.normal) in spelling:
        return fold(options.normal)
    faults = {fold(name) for name in known[1:]}
    candidates = [key for key in spelling if _OBVIOUS_NORMAL.fullmatch(key) and key not in faults]
    if "normal" in spelling and "normal" not in faults:
        candidates = ["normal"]
    if len(candidates) == 1 and (known or options.normal is None):
        return candidates[0]
    if known and not candidates:
        return fold(known[0])
    found = listing(sorted(spelling.values(), key=natural), 30)
    if not spelling:
        raise InputError("No row has a label.")
    if len(spelling) == 1:
        raise InputError(
            f"The labels hold one class only, {found}. Expected a normal class (--normal) and at "
            "least one fault."
        )
    if options.normal is not None:
        raise InputError(f"--normal names {options.normal!r}, but the labels are {found}.")
    raise InputError(f"Which of the labels {found} is normal operation? Name it with --normal.")


def without_recovery(
    labels: np.ndarray, starts: np.ndarray, seconds: np.ndarray, recovery: float
) -> np.ndarray:
    """Unlabels the normal rows that follow a fault within `recovery` seconds."""
    row = np.arange(len(labels))
    last = np.maximum.accumulate(row * ((labels > NORMAL) | starts))
    recovering = (labels[last] > NORMAL) & (seconds - seconds[last] <= recovery)
    return np.where(recovering & (labels == NORMAL), UNLABELLED, labels)
