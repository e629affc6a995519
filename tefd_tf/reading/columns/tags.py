"""Decides from training data what each tag is, and which are not sensors."""

import re
from dataclasses import dataclass

import numpy as np

from tefd_tf.data.options import SECONDS_PER
from tefd_tf.data.schema import Tag
from tefd_tf.reading.columns.names import fold, listing, natural
from tefd_tf.reading.columns.values import SWITCH_WORDS, Tally, split_unit, unit_factor
from tefd_tf.reading.time.timeline import Timeline
from tefd_tf.reading.time.times import epoch_scale

MAX_STATES = 8
_MOST_STRAYS = 0.1  # the share of a tag's readings that may be in some other unit
# What historians write in place of a reading. These are no states of the plant.
_NO_READING = re.compile(
    r"^(bad|#|\?|\[-\d|err|invalid|unknown|unavailable|configure|ptcreated|calcfailed)"
    r"|timeout|nodata|scanoff|comm(s|unication)?(fail|err|los)|notconnect|intfshut|outofserv"
)
_FEWEST_ROWS = 20  # in fewer, any rising column looks like a counter
_COUNTING = 0.9  # a column that rises by 1 in this share of its rows is a counter
_JUDGED_ROWS = 200  # that are compared with the time column
_SAME_STEP = 0.01  # relative; allows for rounding in either column


@dataclass(frozen=True)
class TagReport:
    """What became of one tag or column, for `tefd inspect`.

    Attributes:
        name: as the data spells it.
        tag: how it is read; None if it is not a sensor.
        remark: why it is not a sensor.
        tally: what its cells held.
        filled: rows that took an earlier reading.
        missing: rows left without a reading.
    """

    name: str
    tag: Tag | None = None
    remark: str = ""
    tally: Tally | None = None
    filled: int = 0
    missing: int = 0


def classify(name: str, tally: Tally) -> Tag | str:
    """The tag, or why there is none, from a first pass that took every tag for a switch."""
    words = {text: n for text, n in tally.texts.items() if fold(text) in SWITCH_WORDS}
    others = [text for text in tally.texts if text not in words]
    numbers = tally.good - sum(words.values())
    unit = max(tally.units, key=tally.units.__getitem__, default="")
    unit = unit if 2 * tally.units.total() > numbers else ""
    strays = sum(n for own, n in tally.units.items() if unit_factor(own, unit) is None)
    if unit:  # `3D` among `Drill` and `Probe` is a name too
        names = (t for t in tally.texts if not (split_unit(t)[1] or _NO_READING.search(fold(t))))
        strays += sum(tally.texts[text] for text in names)
    mixed = strays > _MOST_STRAYS * numbers
    if numbers and not mixed and (len(others) <= MAX_STATES or numbers >= tally.bad):
        binary = tally.whole and tally.low >= 0 and tally.high <= 1
        return Tag(name, switch=binary and not unit, unit=unit)
    states = {fold(text): text for text, _ in reversed(tally.texts.most_common())}
    states = {key: text for key, text in states.items() if not _NO_READING.search(key)}
    states.pop(fold(name), None)  # a header that is repeated among the rows
    if words and (states.keys() <= SWITCH_WORDS.keys() or len(states) > MAX_STATES):
        return Tag(name, switch=True)
    if not states:
        return "it has no usable reading"
    if len(states) == 1:
        return f"it holds only the text {listing(list(states.values()))}"
    if len(states) > MAX_STATES and len(tally.units) > 1:
        return f"it mixes the units {listing(list(tally.units), 4)}"
    if len(states) > MAX_STATES:
        return f"it holds more than {MAX_STATES} different texts"
    return Tag(name, states=tuple(sorted(states.values(), key=natural)))


def needs_second_pass(tag: Tag, tally: Tally) -> bool:
    """Whether reading it as a switch without a unit gave wrong values."""
    has_words = any(fold(text) in SWITCH_WORDS for text in tally.texts)
    return bool(tag.states) or len(tally.units) > 1 or (has_words and not tag.switch)


def why_not_a_measurement(tag: Tag, tally: Tally, column: np.ndarray, line: Timeline) -> str | None:
    """Recognises counters, clocks, ids and labels by how a column of a wide table behaves."""
    for word, meaning in {"normal": "labels", "good": "quality flags"}.items():
        if word in map(fold, tag.states):
            return f"its texts look like {meaning}"
    if tag.switch or tag.unit or len(line.rows) < _FEWEST_ROWS:
        return None
    if _tells_time(column, line):
        return "it counts rows or time"
    if not tally.whole:
        return None
    with np.errstate(invalid="ignore"):
        change = np.diff(column[line.rows])
    moves = np.isfinite(change) & (change != 0)
    within = ~line.starts[1:]
    if tag.states:
        never_returns = moves.sum() == len(tag.states) - 1 > 1
        return "it looks like a run id" if never_returns or not moves[within].any() else None
    epoch = tally.low < tally.high and epoch_scale(tally.low) and epoch_scale(tally.high)
    counts = np.sum(change[within] == 1) > _COUNTING * within.sum()
    if counts or (epoch and not (change[within] < 0).any()):
        return "it counts rows or time"
    if tally.low in (0, 1) and moves.sum() > 1 and (change[moves] == 1).all():
        return "it counts up, like a run id"
    return None


def _tells_time(column: np.ndarray, line: Timeline) -> bool:
    """Whether the first rows repeat the time column in some unit, or stand in for one."""
    head, within = column[line.rows[:_JUDGED_ROWS]].astype(float), ~line.starts[1:_JUDGED_ROWS]
    if not within.any() or not np.isfinite(head).all():
        return False
    change = np.diff(head)[within]
    if line.seconds is None:
        from_zero = head[0] == 0 or np.isclose(head[0], change[0])
        return bool(from_zero and change[0] > 0 and np.allclose(change, change[0], rtol=_SAME_STEP))
    elapsed = np.diff(line.seconds[:_JUDGED_ROWS])[within]
    units = SECONDS_PER.values()
    return elapsed.any() and any(np.allclose(change * u, elapsed, rtol=_SAME_STEP) for u in units)
