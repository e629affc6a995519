"""The one error that is the user's to fix, and the one warning that is theirs to check.

Messages name options as the command line does. Python users get them as keywords.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager

_FLAG = re.compile(r"(?<![\w'\"-])--([a-z]+(?:-[a-z]+)*)(?: (\d[\d.e+-]*(?<=\d)))?")
_SWITCHES = {"day-first": "day_first=True", "month-first": "day_first=False", "join": "join=True"}
_commands_running: list[None] = []


class InputError(ValueError):
    """Bad input. The message names the cause; the CLI prints it and exits 2."""

    def __str__(self) -> str:
        return spelled(super().__str__())


class ReadingWarning(UserWarning):
    """The reader made a guess, or left something out, and the result depends on it."""


class Guess(str):
    """A note that Python users also get as a `ReadingWarning`."""


def spelled(message: str) -> str:
    """The message with its options as the caller would write them."""

    def keyword(flag: re.Match[str]) -> str:
        return "`" + _SWITCHES.get(flag[1], f"{flag[1].replace('-', '_')}={flag[2] or ''}") + "`"

    return message if _commands_running else _FLAG.sub(keyword, message)


@contextmanager
def on_command_line() -> Iterator[None]:
    """Within this, on any thread, messages keep their flags."""
    _commands_running.append(None)
    try:
        yield
    finally:
        _commands_running.pop()
