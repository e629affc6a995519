"""Builds a unit's feed anew from its stored rows, for another model or another release."""

from collections.abc import Iterator, Mapping
from itertools import islice

import numpy as np

from tefd_tf.alarms.feed import Feed
from tefd_tf.alarms.messages import AlarmChange
from tefd_tf.alarms.monitor import Monitor
from tefd_tf.inference.live import diagnose_together
from tefd_tf.reading import LiveRow
from tefd_tf.service.state import alarms, rows
from tefd_tf.service.state.checkpoints import Outline
from tefd_tf.service.state.folder import Database

_UNITS_AT_ONCE = 32  # their rows are all in memory


def rebuild(
    db: Database, monitor: Monitor, outlines: Mapping[str, Outline], note: str
) -> Iterator[tuple[str, AlarmChange]]:
    """Gives `monitor` these units. Yields the changes from each one's stored alarm to its own."""
    units = iter(outlines)
    while some := list(islice(units, _UNITS_AT_ONCE)):
        recent = {unit: _recent_rows(db, monitor, unit, outlines[unit]) for unit in some}
        feeds = {u: _fresh(monitor, own[0], outlines[u]) for u, own in recent.items() if own}
        diagnoses = diagnose_together({feed.unit.scorer: recent[u] for u, feed in feeds.items()})
        for unit, feed in feeds.items():
            for place, row in enumerate(recent[unit]):
                feed.unit.take(row, diagnoses[feed.unit.scorer], place)
            monitor.adopt(unit, feed)
            if unit not in monitor.reader.progress:
                monitor.reader.resume(recent[unit][-1])
            feed.finished = outlines[unit].finished
            if not feed.finished:
                alarm = alarms.standing(db, unit)
                standing = alarms.as_change(alarm, feed.unit.latest.run) if alarm else None
                yield from ((unit, change) for change in feed.take_over(standing, note))


def _recent_rows(db: Database, monitor: Monitor, unit: str, outline: Outline) -> list[LiveRow]:
    """Enough for the states and the alarm, and for a baseline from before that alarm."""
    last, memory = rows.count(db, unit), monitor.model.memory
    alarm = alarms.standing(db, unit)
    calm_until = alarm["first_row"] if alarm else last
    spans = (calm_until - memory, calm_until), (last - monitor.restart_rows, last)
    return rows.Excerpt.of(db, unit, *spans).live_rows(outline.time_column, outline.names_unit)


def _fresh(monitor: Monitor, first: LiveRow, outline: Outline) -> Feed:
    feed = monitor.new_feed(first)
    state = feed.unit.scorer.unit
    if outline.settled:  # or else a standing fault could be taken for the unit's own normal
        state.warm_up = None
    if outline.normal and first.owner not in monitor.model.plant_units:
        state.levels = (np.array(outline.normal) - monitor.model.normal_value).astype(np.float32)
    return feed
