"""What the two papers' experiments share."""

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import typer
from matplotlib.figure import Figure

from tefd_tf import progress
from tefd_tf.backend import keras, ops
from tefd_tf.cli.console import note
from tefd_tf.data.runs import Runs
from tefd_tf.errors import InputError
from tefd_tf.storage.files import staged
from tefd_tf.training.pipeline import Batches


def z_scored(train: Runs, test: Runs) -> tuple[Runs, Runs]:
    """Both, by the mean and deviation of all training rows."""
    mean, spread = (moment(train.values, 0, np.float64) for moment in (np.mean, np.std))
    spread = np.where(spread > 0, spread, 1)
    train, test = (replace(runs, values=(runs.values - mean) / spread) for runs in (train, test))
    return train, test


def in_batches(spans: np.ndarray, size: int = 256) -> np.ndarray:
    """`[steps, size, 2]`; the last batch is filled up from the start."""
    return np.resize(spans, (-(-len(spans) // size), size, 2))


def predict(network: keras.Model, batches: Batches, count: int) -> np.ndarray:
    """The logits of the first `count` windows."""
    tables = {name: ops.convert_to_tensor(table) for name, table in batches.tables.items()}
    inputs = (batches.assemble(tables, step)[0] for step in batches.order)
    return np.concatenate([network.predict_on_batch(batch) for batch in inputs])[:count]


def save_json(document: Any, path: Path) -> None:
    with staged(path) as draft:
        draft.write_text(json.dumps(document, indent=1), encoding="utf-8")


def save_figure(figure: Figure, path: Path) -> None:
    with staged(path) as draft:
        figure.savefig(draft, dpi=120)


def heat_map(matrix: np.ndarray, title: str, across: str, down: str, **style: Any) -> Figure:
    figure = Figure((8, 6), layout="constrained")
    axes = figure.subplots()
    figure.colorbar(axes.imshow(matrix, aspect="auto", **style))
    axes.set(title=title, xlabel=across, ylabel=down)
    axes.locator_params(integer=True)
    return figure


def run_command(main: Callable[..., None]) -> None:
    app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
    app.command()(main)
    try:
        with progress.shown():
            app()
    except (InputError, OSError) as error:
        note(f"Error: {error}")
        raise SystemExit(2) from None
