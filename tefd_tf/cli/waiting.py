"""Keeps an eye on the clock while a command waits for its next line."""

import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress

_CHECK_SECONDS = 0.5


@contextmanager
def checking(check: Callable[[], None], lines: Iterator[str]) -> Iterator[Iterator[str]]:
    """Yields `lines`, and calls `check` on a thread between one line and the next.

    The lines stay on the caller's thread: Python cannot exit while another is reading stdin.
    """
    busy, done = threading.Lock(), threading.Event()

    def watch() -> None:
        with suppress(BrokenPipeError):  # the caller's next write reports it
            while not done.wait(_CHECK_SECONDS):
                with busy:
                    check()

    def one_at_a_time() -> Generator[str]:
        for line in lines:
            with busy:
                yield line
        done.set()
        watcher.join()

    watcher, watched = threading.Thread(target=watch, daemon=True), one_at_a_time()
    watcher.start()
    try:
        yield watched
    finally:
        done.set()
        watched.close()
        watcher.join()
