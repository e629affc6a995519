"""An alarm's attention map, cut down to what the page can show."""

from typing import Any

import numpy as np

from tefd_tf.alarms.attention import attention_over
from tefd_tf.report.subject import Subject

_SENSORS, _COLUMNS = 8, 12  # as many as fit on a phone


def attention_entry(subject: Subject, start: int, stop: int) -> dict[str, Any]:
    """The sensors with most attention, in times an even share, over blocks of these rows."""
    shares = attention_over(subject.model, subject.reading.runs, subject.diagnosis, start, stop)
    sensors = np.argsort(-shares.sum(axis=0), kind="stable")[:_SENSORS]
    firsts = np.arange(0, len(shares), -(-len(shares) // _COLUMNS))
    blocks = np.split(shares.astype(float) * shares.shape[1], firsts[1:])
    return {
        "sensors": sensors.tolist(),
        "times": [subject.layout.time(start + int(first)) for first in firsts],
        "weights": np.array([block.mean(axis=0) for block in blocks]).T[sensors].round(1).tolist(),
    }
