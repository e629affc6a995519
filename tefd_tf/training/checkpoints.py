"""Lets a fit that was killed carry on from its last saved step."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from tefd_tf.backend import keras
from tefd_tf.storage.files import staged

SECONDS_BETWEEN_SAVES = 10.0


class Checkpoint:
    """Weights and optimiser state in `folder`, good only for the fit that `key` identifies."""

    def __init__(self, folder: Path, key: str) -> None:
        self._file = folder / "training.npz"
        self._key = key
        self._saved_at = time.monotonic()

    def restore(self, variables: Sequence[keras.Variable]) -> int:
        """Returns how many steps were already taken."""
        self._saved_at = time.monotonic()
        try:
            with np.load(self._file) as saved:
                if saved["key"] != self._key:
                    return 0
                arrays, steps = [saved[f"arr_{i}"] for i in range(len(variables))], saved["steps"]
        except OSError, EOFError, ValueError, KeyError, BadZipFile:
            return 0  # there is none, or it is damaged: training starts afresh
        for variable, array in zip(variables, arrays, strict=True):
            variable.assign(array)
        return int(steps)

    def save_if_due(self, variables: Sequence[keras.Variable], steps: int) -> None:
        if time.monotonic() - self._saved_at >= SECONDS_BETWEEN_SAVES:
            with staged(self._file) as draft:
                np.savez(draft, *(each.numpy() for each in variables), key=self._key, steps=steps)
            self._saved_at = time.monotonic()

    def remove(self) -> None:
        self._file.unlink(missing_ok=True)
        with suppress(OSError):  # never made, or holds something that is not ours
            self._file.parent.rmdir()


current: ContextVar[Checkpoint | None] = ContextVar("checkpoint", default=None)


@contextmanager
def resuming(folder: Path | None, key: str) -> Iterator[None]:
    """Training inside this block saves to `folder` and resumes from it. Success removes it."""
    checkpoint = None if folder is None else Checkpoint(folder, key)
    token = current.set(checkpoint)
    try:
        yield
    finally:
        current.reset(token)
    if checkpoint is not None:
        checkpoint.remove()
