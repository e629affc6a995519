"""What is wrong with the data: gaps, lost and suspect tags, and the model's notices."""

from itertools import pairwise
from typing import Any

import numpy as np

from tefd_tf.alarms.remarks import tags_in
from tefd_tf.data.disk import blocks_of
from tefd_tf.report.subject import Subject

MAX_ENTRIES = 1_000  # of gaps and of notices, which grow with the rows


def quality(subject: Subject) -> dict[str, Any]:
    values, layout = subject.reading.runs.values, subject.layout
    blank, missing = _blanks(values)
    gaps = _gaps(subject, blank)
    columns = {name: i for i, name in enumerate(subject.reading.runs.sensors)}
    notices = sorted(subject.diagnosis.notices, key=lambda each: -layout.time(each.row))
    return {
        "notes": subject.reading.notes,
        "gapCount": len(gaps),
        "gaps": sorted(gaps, key=lambda gap: gap["from"] - gap["to"])[:MAX_ENTRIES],
        "lost": _lost_tags(subject, missing),
        "suspect": _suspect_tags(subject),
        "noticeCount": len(notices),
        "notices": [
            _place(subject, each.row, each.row)
            | {"kind": each.kind, "sensor": columns.get(each.sensor), "text": each.text}
            for each in notices[:MAX_ENTRIES]
        ],
    }


def _blanks(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which rows have no reading, and `[rows, bytes]`: in the others, a bit for each lost tag.

    Rows without any reading are gaps, and are not counted against each tag.
    """
    blank, missing = [], []
    for absent in map(np.isnan, blocks_of(values)):
        blank.append(absent.all(axis=1, keepdims=True))
        missing.append(np.packbits(absent & ~blank[-1], axis=1))
    return np.concatenate(blank).ravel(), np.concatenate(missing)


def _place(subject: Subject, first: int, last: int) -> dict[str, Any]:
    layout = subject.layout
    return {"track": layout.track_at(first), "from": layout.time(first), "to": layout.time(last)}


def _stretches(flags: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """First and last row of each stretch of true flags within a run."""
    edges = np.union1d(bounds, np.flatnonzero(flags[1:] != flags[:-1]) + 1)
    true = flags[edges[:-1]]
    return edges[:-1][true], edges[1:][true] - 1


def _gaps(subject: Subject, blank: np.ndarray) -> list[dict[str, Any]]:
    """From the last row before each to the first row after, where the run has those."""
    layout, bounds = subject.layout, subject.layout.bounds
    between = (pair for track in layout.tracks for pair in pairwise(track.runs))
    gaps = [_place(subject, bounds[before + 1] - 1, bounds[after]) for before, after in between]
    longest_step = subject.reading.schema.max_gap or layout.step
    gaps = [gap for gap in gaps if gap["to"] - gap["from"] > longest_step]
    for first, last in zip(*_stretches(blank, bounds), strict=True):
        run = layout.run_at(first)
        gaps.append(
            _place(subject, max(first - 1, bounds[run]), min(last + 1, bounds[run + 1] - 1))
        )
    return gaps


def _summary(subject: Subject, sensor: int, flags: np.ndarray) -> dict[str, Any]:
    """How many rows are flagged, and where their longest stretch is."""
    firsts, lasts = _stretches(flags, subject.layout.bounds)
    longest = np.argmax(lasts - firsts)
    return {"sensor": sensor, "rows": int(flags.sum())} | _place(
        subject, firsts[longest], lasts[longest]
    )


def _lost_tags(subject: Subject, missing: np.ndarray) -> list[dict[str, Any]]:
    """`missing` is from `_blanks`."""
    columns = (flags for byte in missing.T for flags in np.unpackbits(byte[None], axis=0))
    lost = [
        _summary(subject, sensor, flags > 0) for sensor, flags in enumerate(columns) if flags.any()
    ]
    return sorted(lost, key=lambda each: -each["rows"])


def _suspect_tags(subject: Subject) -> list[dict[str, Any]]:
    suspect, sensors = subject.diagnosis.suspect, subject.reading.runs.sensors
    if suspect is None:
        return []
    codes: dict[str, list[int]] = {}
    for code in np.unique(suspect.codes[suspect.codes >= 0]):
        for tag in tags_in([suspect.categories[code]], sensors):
            codes.setdefault(tag, []).append(code)
    found = [
        _summary(subject, sensors.index(tag), np.isin(suspect.codes, its))
        for tag, its in codes.items()
    ]
    return sorted(found, key=lambda each: -each["rows"])
