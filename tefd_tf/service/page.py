"""The files of the live page, which builds on the report's."""

from collections.abc import Callable
from importlib import resources

from tefd_tf.report import page as report

# They share one scope with the report's parts, and come after those that they use.
_PARTS = ("requests", "actions", "board", "unit", "live")


def _web(name: str) -> str:
    return (resources.files(__package__) / "web" / name).read_text(encoding="utf-8")


def _script() -> str:
    return "\n".join([report.script(), *(_web(f"{part}.js") for part in _PARTS)])


# By path: the media type, and what gives the text.
FILES: dict[str, tuple[str, Callable[[], str]]] = {
    "/": ("text/html", lambda: _web("page.html")),
    "/live.js": ("text/javascript", _script),
    "/live.css": ("text/css", lambda: report.stylesheet() + _web("live.css")),
}
