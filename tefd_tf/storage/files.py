"""Writes that either finish or leave the target as it was."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tefd_tf.errors import InputError


def refuse_overwriting(target: Path, inputs: Iterable[Path]) -> None:
    """Raises if writing `target` would replace an input, or land in or swallow an input folder."""
    out = target.resolve()
    for source in inputs:
        same_file = target.exists() and source.exists() and target.samefile(source)
        if (
            same_file
            or out.is_relative_to(source.resolve())
            or source.resolve().is_relative_to(out)
        ):
            raise InputError(
                f"Writing {target} would change the input {source}. Choose another path."
            )


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yields a path to write a file or folder at, and moves that to `target` on success."""
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    # Beside the target, since a rename is atomic only within one file system.
    stage = Path(tempfile.mkdtemp(prefix=f".{target.name}.", suffix=".partial", dir=target.parent))
    try:
        draft = stage / target.name
        yield draft
        _flush(draft)
        if draft.is_dir() and target.is_dir():
            _swap_folders(draft, target, stage / f"{target.name}.earlier")
        else:
            draft.replace(target)
    finally:
        shutil.rmtree(stage, ignore_errors=True)


def _swap_folders(draft: Path, target: Path, aside: Path) -> None:
    try:
        target.rename(aside)
        draft.rename(target)
    finally:
        if not target.exists():
            aside.rename(target)


def _flush(path: Path) -> None:
    for file in [path] if path.is_file() else filter(Path.is_file, path.rglob("*")):
        with file.open("rb+") as handle:
            os.fsync(handle.fileno())
