"""What a search may vary, for each network."""

from dataclasses import replace
from typing import Any

from tefd_tf.data.runs import Runs
from tefd_tf.settings import Settings
from tefd_tf.training.fitting import with_window

WINDOWS = {
    "attn_cnn": (4, 8, 12, 16, 24, 32, 48),
    "lg_cnn": (8, 12, 20, 32, 48),
    # From 20 rows up the front end is the same, so one fit of it serves every trial.
    "stream_cnn": (20, 36, 68, 132, 260),
}
THRESHOLDS = (0.02, 0.04, 0.07, 0.1, 0.15, 0.25)


def choices(settings: Settings, runs: Runs) -> dict[str, tuple[Any, list[Any]]]:
    """By name: the default, and the values to try. What `settings` sets is held fixed."""
    recipe = with_window(settings, runs).recipe
    space: dict[str, tuple[Any, list[Any]]] = {}

    def offer(name: str, default: Any, others: Any, fixed: object = None) -> None:
        space[name] = default, sorted({default, *(() if fixed else others)})

    fitting = [window for window in WINDOWS[settings.network] if window <= runs.lengths.max()]
    offer("window", recipe.window, fitting, settings.window)
    if settings.network != "attn_cnn":
        rate = float(recipe.learning_rate)
        rates = (float(f"{rate * factor:.2g}") for factor in (0.25, 0.5, 2, 4))
        offer("learning_rate", rate, rates, settings.learning_rate)
    elif settings.prior == "predicted":
        offer("prior_threshold", float(settings.prior_threshold), THRESHOLDS)
    for layer, width in enumerate(recipe.widths, start=1):
        offer(f"width_{layer}", width, (max(width // 2, 2), 2 * width), settings.widths)
    return space


def with_values(settings: Settings, values: dict[str, Any]) -> Settings:
    """`settings` with one value of each of the `choices`."""
    widths = tuple(value for name, value in values.items() if name.startswith("width_"))
    others = {name: value for name, value in values.items() if not name.startswith("width_")}
    return replace(settings, widths=widths, **others)
