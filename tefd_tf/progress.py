"""Progress bars on stderr, shown only inside `with shown():` so that the library stays quiet."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from rich.console import Console
from rich.progress import Progress

Advance = Callable[[float], None]

_shown: ContextVar[bool] = ContextVar("progress_shown", default=False)


@contextmanager
def shown(show: bool = True) -> Iterator[None]:
    token = _shown.set(show)
    try:
        yield
    finally:
        _shown.reset(token)


@contextmanager
def bar(description: str, total: float) -> Iterator[Advance]:
    """Yields a function that advances the bar. A bar inside another one is hidden."""
    columns = Progress.get_default_columns()  # these include the time left
    progress = Progress(
        *columns, console=Console(stderr=True), disable=not _shown.get(), redirect_stdout=False
    )
    with progress, shown(False):
        task = progress.add_task(description, total=total)
        yield lambda amount: progress.advance(task, amount)
