"""Turns readings that are sent when they change into whole rows at the model's period."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

_GRACE_SECONDS = 1.0  # for the other tags' readings of the same moment to arrive
_ON_THE_STEP = 1e-3  # seconds; stamps are no finer


@dataclass
class _Step:
    due: float
    readings: dict[str, tuple[float, Any]] = field(default_factory=dict)


class Sampler:
    """Follows one unit. A row holds each tag's last reading, by source time, up to its own time.

    A step in which no tag changed gives no row, so a unit that has hung falls silent.
    """

    def __init__(self, tags: Iterable[str], period: float) -> None:
        self._tags, self._period = set(tags), period
        self._held: dict[str, Any] = {}
        self._open: dict[int, _Step] = {}
        self._closed = -math.inf

    def add(self, tag: str, value: Any, seconds: float, now: float) -> None:
        """`seconds` is the reading's source time, and `now` the clock that `rows` is given."""
        index = int(max(math.ceil((seconds - _ON_THE_STEP) / self._period), self._closed + 1))
        wait = min(index * self._period - seconds, self._period)
        step = self._open.setdefault(index, _Step(math.inf))
        step.due = min(step.due, now + wait + _GRACE_SECONDS)
        if tag not in step.readings or seconds >= step.readings[tag][0]:
            step.readings[tag] = seconds, value
        for earlier in (each for i, each in self._open.items() if i < index):
            earlier.due = min(earlier.due, now + _GRACE_SECONDS)

    def rows(self, now: float) -> list[tuple[float, dict[str, Any]]]:
        """The time and readings of each step that is over, once every tag has been heard of."""
        done = []
        while self._open and self._open[index := min(self._open)].due <= now:
            self._held |= {tag: value for tag, (_, value) in self._open.pop(index).readings.items()}
            self._closed = index
            if self._held.keys() == self._tags:
                done.append((index * self._period, dict(self._held)))
        return done
