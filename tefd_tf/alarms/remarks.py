"""What an alarm says besides its name, in the same words for files and for live rows."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from tefd_tf.alarms.machine import Ending

ENDINGS: dict[Ending | None, str] = {
    "stopped": "The plant stopped.",
    "superseded": "Another alarm took over.",
}


def tags_in(suspects: Iterable[str], sensors: Sequence[str]) -> list[str]:
    """The tags in values of `Diagnosis.suspect`. Splitting would break a tag that has a comma."""
    tags = (
        tag
        for text in suspects
        for tag in sensors
        if tag in text and re.search(rf"(^|, ?){re.escape(tag)}(,|$)", text)
    )
    return list(dict.fromkeys(tags))


def on_suspects(suspect: str, sensors: Sequence[str], readings: np.ndarray) -> list[str]:
    """A clause for each tag in one value of `Diagnosis.suspect`, given its row's `readings`."""
    return [
        f"{tag} is {'lost' if np.isnan(readings[sensors.index(tag)]) else 'suspect'}"
        for tag in tags_in([suspect], sensors)
    ]


def on_joined(tags: Iterable[str]) -> str:
    return f"{', '.join(tags)} joined"


def on_notice(text: str, run: Mapping[str, Any], time: Any) -> str:
    where = "".join(f", {column} {name}" for column, name in run.items())
    return f"At {time}{where}: {text}"
