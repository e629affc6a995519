"""`Address`: the URL of a source or a target, kept apart from its password."""

import os
from pathlib import Path
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

from tefd_tf.errors import InputError

PASSWORD_VARIABLE = "TEFD_PASSWORD"
_HIDDEN = "***"


def secret_in(file: Path) -> str:
    if not (secret := file.read_text(encoding="utf-8").strip()):
        raise InputError(f"Expected a secret in {file}, but it is empty.")
    return secret


class Address:
    """Attributes:
    label: the scheme, host and port, which are safe to show.
    path: as written; a `#`, which MQTT needs, is part of it.
    options: the query, without the two fields that say where the password is.
    """

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url, allow_fragments=False)
            self.host, self.port = parts.hostname or "", parts.port
        except ValueError:
            parts = None
        # After a slash in a password, part of it would pass for the host.
        if not (parts and parts.scheme) or (parts.netloc and "@" in parts.path):
            raise InputError("Expected a URL such as mqtt://user@host:1883/topic, with %40 for @.")
        self.scheme, self.path = parts.scheme, parts.path
        self._place = parts.netloc.rpartition("@")[2]
        self.label = f"{self.scheme}://{self._place}"
        self.options = dict(parse_qsl(parts.query, keep_blank_values=True))
        self.user = unquote(parts.username) if parts.username else None
        self.password = self._password() or (parts.password and unquote(parts.password)) or None
        if self.user and not self.password:
            self.password = os.environ.get(PASSWORD_VARIABLE)

    def _password(self) -> str | None:
        if file := self.options.pop("password_file", None):
            return secret_in(Path(file))
        if (variable := self.options.pop("password_env", None)) and variable not in os.environ:
            raise InputError(f"The variable {variable}, named for {self.label}, is not set.")
        return os.environ[variable] if variable else self.options.pop("password", None)

    def url(self, user: bool = False, options: bool = False) -> str:
        """Never with the password."""
        who = f"{quote(self.user, safe='')}@" if user and self.user else ""
        query = f"?{urlencode(self.options)}" if options and self.options else ""
        return f"{self.scheme}://{who}{self._place}{self.path}{query}"

    def describe(self, error: BaseException) -> str:
        """The error in one line, without the password."""
        cause = getattr(error, "orig", None) or error  # SQLAlchemy wraps the driver's
        text = str(cause).replace(self.password, _HIDDEN) if self.password else str(cause)
        return " ".join(text.split()) or type(cause).__name__
