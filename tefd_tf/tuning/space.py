"""What a search may vary, for each network."""

from dataclasses import replace
from typing import Any

import numpy as np

from tefd_tf.data.runs import Runs
from tefd_tf.settings import Settings
from tefd_tf.training.fitting import with_window

# From 20 rows up the front end is much the same, so one fit of it serves every trial.
_PAPERS_WINDOWS = (16, 32, 64, 128, 256)
WINDOWS = {
    "attn_cnn": _PAPERS_WINDOWS,
    "lg_cnn": _PAPERS_WINDOWS,
    "stream_cnn": (20, 36, 68, 132, 260),
}
THRESHOLDS = (0.5, 0.65, 0.8, 0.9)
MEMORIES = (128, 512, 2048)
AUTO = "auto"  # the memory that `fit` chooses; a choice's values share a type, so all are text
_MEMORIES_PER_UNIT = 4  # a unit's history must hold so many, or its baseline never settles

Space = dict[str, tuple[Any, list[Any]]]  # by name: the default, and the values to try


def choices(settings: Settings, runs: Runs) -> Space:
    """What `settings` sets is held fixed."""
    recipe = with_window(settings, runs).recipe
    space: Space = {}

    def offer(name: str, default: Any, others: Any, fixed: object = None) -> None:
        space[name] = default, sorted({default, *(() if fixed else others)})

    fitting = [window for window in WINDOWS[settings.network] if window <= runs.lengths.max()]
    offer("window", recipe.window, fitting, settings.window)
    rate = float(recipe.learning_rate)
    rates = (float(f"{rate * factor:.2g}") for factor in (0.25, 0.5, 2, 4))
    offer("learning_rate", rate, rates, settings.learning_rate)
    if settings.network == "attn_cnn" and settings.prior == "predicted":
        offer("prior_threshold", float(settings.prior_threshold), THRESHOLDS)
    longest = np.bincount(np.unique(runs.owners, return_inverse=True)[1], runs.lengths).max()
    memories = [str(each) for each in MEMORIES if _MEMORIES_PER_UNIT * each <= longest]
    if settings.memory is None and memories:
        space["memory"] = AUTO, [AUTO, *memories]
    for layer, width in enumerate(recipe.widths, start=1):
        offer(f"width_{layer}", width, (max(width // 2, 2), 2 * width), settings.widths)
    return space


def with_values(settings: Settings, values: dict[str, Any]) -> Settings:
    """`settings` with one value of each of the `choices`."""
    widths = tuple(value for name, value in values.items() if name.startswith("width_"))
    others = {name: value for name, value in values.items() if not name.startswith("width_")}
    if "memory" in others:
        others["memory"] = None if others["memory"] == AUTO else int(others["memory"])
    return replace(settings, widths=widths, **others)
