"""Where data lies: in a file, a folder or a database."""

import os
import re
from pathlib import Path


class Database(type(Path())):  # type: ignore[misc]
    """A path that stands for a database, so that messages and titles never get to see its URL.

    It is the file's for SQLite, which outputs must not replace, and else just `database`.
    """

    url: str


def located(source: str | os.PathLike[str]) -> Path:
    # One slash is enough, since a URL that was made a path has lost the other.
    if isinstance(source, Database) or not re.match(r"[A-Za-z][\w+]+:/", url := os.fspath(source)):
        return source if isinstance(source, Path) else Path(source)
    file = re.match(r"sqlite[\w+]*:///([^?]+)", url)
    database = Database(file[1] if file else "database")
    database.url = url
    return database
