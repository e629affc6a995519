"""What senders and operators may put in a request, read liberally and checked strictly."""

import json
import time
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from tefd_tf.data.states import OTHER_STATES
from tefd_tf.errors import InputError
from tefd_tf.limits import (
    MAX_NAME_LENGTH,
    MAX_REQUEST_BYTES,
    MAX_REQUEST_ROWS,
    MAX_SHELVING_SECONDS,
    MAX_TEXT_LENGTH,
)
from tefd_tf.reading.columns.names import fold, listing, match

NORMAL, RIGHT = "normal", "right"
_DEFAULT_SHELF = 3_600.0  # seconds
_SECONDS_IN = {"seconds": 1, "minutes": 60, "hours": 3_600, "days": 86_400, "duration": 1}
_NAME_FIELDS = ("name", "fault", "label", "state")  # the first that is given counts
_COMMENT_FIELDS = ("text", "comment", "note", "reason")
_OPERATOR_FIELDS = ("operator", "by", "user")
_WORDS = {NORMAL: NORMAL, "falsealarm": NORMAL, RIGHT: RIGHT, "correct": RIGHT}


class Malformed(InputError):
    """It is not JSON."""


class TooLarge(InputError):
    """It is past a stated limit."""


def check_size(size: int) -> None:
    if size > MAX_REQUEST_BYTES:
        raise TooLarge(f"Expected at most {MAX_REQUEST_BYTES:,} bytes. Send fewer rows at a time.")


def parsed(body: bytes) -> Any:
    """`NaN` is allowed, since Python writes it for a missing reading."""
    check_size(len(body))
    try:
        return json.loads(body)
    except (ValueError, RecursionError) as error:
        raise Malformed(f"Expected JSON, but: {error}.") from None


def rows_in(body: bytes) -> list[Any]:
    """From a list of rows, a lone row, or `{"rows": [...]}`."""
    sent = parsed(body)
    if isinstance(sent, dict):
        sent = sent["rows"] if isinstance(sent.get("rows"), list) else [sent]
    if not isinstance(sent, list):
        raise InputError("Expected a JSON list of rows by column name.")
    if len(sent) > MAX_REQUEST_ROWS:
        raise TooLarge(f"Expected at most {MAX_REQUEST_ROWS:,} rows, received {len(sent):,}.")
    return sent


class Fields:
    """Those of an operator's request. A lone JSON value stands for the field `main`."""

    def __init__(self, body: bytes, query: Iterable[tuple[str, str]], main: str) -> None:
        sent = parsed(body) if body.strip() else None
        given = sent if isinstance(sent, dict) else {main: sent}
        self._fields = dict(query) | {name: x for name, x in given.items() if x is not None}

    def text(self, *names: str, longest: int = MAX_NAME_LENGTH) -> str:
        name = next((name for name in names if name in self._fields), None)
        if name is None:
            return ""
        if type(value := self._fields[name]) not in (str, int) or len(str(value)) > longest:
            raise InputError(f"Expected a text of at most {longest:,} characters for {name!r}.")
        return str(value).strip().encode(errors="replace").decode()

    @property
    def operator(self) -> str:
        return self.text(*_OPERATOR_FIELDS)

    @property
    def comment(self) -> str:
        return self.text(*_COMMENT_FIELDS, longest=MAX_TEXT_LENGTH)

    def shelf_seconds(self) -> float:
        units = [name for name in _SECONDS_IN if name in self._fields]
        others = self._fields.keys() - {*_COMMENT_FIELDS, *_OPERATOR_FIELDS}
        try:
            if units:
                seconds = float(self._fields[units[0]]) * _SECONDS_IN[units[0]]
            elif "until" in others:
                seconds = round(
                    datetime.fromisoformat(self.text("until")).timestamp() - time.time()
                )
            else:
                seconds = -1 if others else _DEFAULT_SHELF
        except ValueError, TypeError, OverflowError:
            seconds = -1
        if not 0 <= seconds <= MAX_SHELVING_SECONDS:
            raise InputError(
                f"Expected 0 to {MAX_SHELVING_SECONDS // _SECONDS_IN['days']} days on the shelf, "
                f"as one of {listing(list(_SECONDS_IN))} or an ISO time 'until'."
            )
        return seconds

    def verdict(self, state: str, classes: list[str]) -> tuple[str, str | None]:
        """The verdict on an alarm in this `state`, and the class that it gives its rows, if any.

        `classes` are the known ones, normal first. A name that differs from one of them only in
        case or spacing is that class.
        """
        said = self.text("verdict")
        if fold(said) not in _WORDS:  # such as {"verdict": "other", "name": "Worn seal"}
            said = self.text(*_NAME_FIELDS) or said
        word = _WORDS.get(fold(said))
        if not (fold(said) and said.isprintable()):
            raise InputError('Expected {"verdict": "normal"}, "right", or the name of a fault.')
        name = match([said], [*classes, *OTHER_STATES]).get(said)
        if name == classes[0] or (name is None and word == NORMAL):
            return NORMAL, classes[0]
        verdict = name or (RIGHT if word == RIGHT else said)
        label = state if name is None and word == RIGHT else verdict
        return verdict, None if label in OTHER_STATES else label
