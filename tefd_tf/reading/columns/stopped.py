"""The condition under which the plant is off, such as `Current < 0.1 or Mode == Idle`."""

import operator
import re

import numpy as np

from tefd_tf.data.schema import Schema
from tefd_tf.errors import InputError
from tefd_tf.reading.columns.names import fold, listing, match
from tefd_tf.reading.columns.values import SWITCH_WORDS, parse_number

_COMPARE = {
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "=": operator.eq,
}
_TERM = r"""\s*("[^"]+"|'[^']+'|[^<>=]+?)\s*"""
_COMPARISON = re.compile(rf"{_TERM}({'|'.join(_COMPARE)}){_TERM}(?:\s(and|or)\s|$)", re.I)


def comparisons(condition: str | None) -> list[list[tuple[str, str, str]]]:
    """Alternatives, each a list of (tag, sign, value) that must all hold."""
    alternatives: list[list[tuple[str, str, str]]] = []
    at, joiner = 0, "or"
    while condition and joiner:
        if not (found := _COMPARISON.match(condition, at)):
            raise InputError(
                "Expected --stopped to compare tags with values, as in 'Current < 0.1 and "
                f"Pump == Off', received {condition!r}."
            )
        if joiner.lower() == "or":
            alternatives.append([])
        alternatives[-1].append((found[1].strip("\"'"), found[2], found[3].strip("\"'")))
        at, joiner = found.end(), found[4]
    return alternatives


class StopCondition:
    """The schema's `stopped` option, as a test of its sensors. No comparison holds for a blank."""

    def __init__(self, schema: Schema) -> None:
        self._alternatives = [
            [_on_sensor(schema, *comparison) for comparison in together]
            for together in comparisons(schema.options.stopped)
        ]

    def holds(self, values: np.ndarray) -> np.ndarray | None:
        """`[rows]` from `[rows, sensors]`, or None if there is no condition."""
        verdicts = [
            np.logical_and.reduce(
                [_COMPARE[sign](values[:, i], x) & ~np.isnan(values[:, i]) for i, sign, x in each]
            )
            for each in self._alternatives
        ]
        return np.logical_or.reduce(verdicts) if verdicts else None


def _on_sensor(schema: Schema, name: str, sign: str, value: str) -> tuple[int, str, np.float32]:
    tags = {tag.name: tag for tag in schema.tags}
    if not (found := match([name], tags)):
        raise InputError(f"--stopped names {name!r}, but the tags are {listing(list(tags), 60)}.")
    tag = tags[found[name]]
    if tag.states:
        state = match([value], tag.states).get(value)
        if state is None or sign not in ("=", "==", "!="):
            raise InputError(
                f"Expected --stopped to compare {name!r} by == or != with one of "
                f"{listing(tag.states)}, received {sign} {value}."
            )
        return schema.sensors.index(tag.sensors[tag.states.index(state)]), sign, np.float32(1)
    number = SWITCH_WORDS.get(fold(value), parse_number(value, "."))
    if number is None:
        raise InputError(f"Expected --stopped to compare {name!r} with a number, not {value!r}.")
    return schema.sensors.index(tag.name), sign, np.float32(number)
