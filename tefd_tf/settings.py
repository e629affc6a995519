"""What a user may choose about a fit. Imports nothing heavy, so the CLI can show the defaults."""

from dataclasses import dataclass, replace
from typing import Literal

from tefd_tf.errors import InputError
from tefd_tf.limits import MAX_WINDOW

Network = Literal["stream_cnn", "attn_cnn", "lg_cnn"]
# The paper's `label` mask is absent on purpose: it reads the answer, so only its experiment has it.
Prior = Literal["none", "outlier", "predicted"]


@dataclass(frozen=True)
class Settings:
    """None stands for the network's own default, from `DEFAULTS`.

    Attributes:
        network: which network to fit.
        window: rows of history that the network reads.
        false_alarm_rate: the share of unseen normal rows that may be called abnormal.
        seed: the same seed and data give the same model on a CPU, but for rounding.
        widths: channels or units per layer.
        learning_rate: the peak of the schedule.
        steps: training batches; by default as many as the amount of data calls for.
        prior: where `attn_cnn` gets its mask.
        prior_threshold: r. A sensor is in a fault's mask if its correlation with the fault is at
            least this share of the largest.
        memory: rows over which a unit's baseline follows drift; 0 for no baseline. By default it
            is chosen from the pace at which the training data drifts.
    """

    network: Network = "stream_cnn"
    window: int | None = None
    false_alarm_rate: float = 0.02
    seed: int = 0
    widths: tuple[int, ...] | None = None
    learning_rate: float | None = None
    steps: int | None = None
    prior: Prior = "predicted"
    prior_threshold: float = 0.8
    memory: int | None = None

    def __post_init__(self) -> None:
        if self.network not in DEFAULTS:
            raise InputError(f"Expected a network in {list(DEFAULTS)}, received {self.network!r}.")
        if self.prior not in ("none", "outlier", "predicted"):
            raise InputError(
                f"Expected the prior none, outlier or predicted, received {self.prior!r}."
            )
        if self.window is not None and not 1 <= self.window <= MAX_WINDOW:
            raise InputError(
                f"Expected a window of 1 to {MAX_WINDOW} rows, received {self.window}."
            )
        if not 0 < self.false_alarm_rate < 1:
            raise InputError(
                f"Expected a false-alarm rate between 0 and 1, received {self.false_alarm_rate}."
            )
        if not 0 <= self.prior_threshold <= 1:
            raise InputError(
                f"Expected a prior threshold from 0 to 1, received {self.prior_threshold}."
            )
        if self.steps is not None and self.steps < 1:
            raise InputError(f"Expected at least 1 training step, received {self.steps}.")
        if self.memory is not None and self.memory < 0:
            raise InputError(f"Expected a memory of 0 rows or more, received {self.memory}.")
        if not 0 <= self.seed < 2**31:
            raise InputError(f"Expected a seed from 0 to {2**31 - 1}, received {self.seed}.")

    @property
    def recipe(self) -> Recipe:
        """The window, widths and learning rate, with the network's defaults filled in."""
        chosen = {name: getattr(self, name) for name in ("window", "widths", "learning_rate")}
        given = {name: value for name, value in chosen.items() if value is not None}
        return replace(DEFAULTS[self.network], **given)


@dataclass(frozen=True)
class Recipe:
    window: int
    widths: tuple[int, ...]
    learning_rate: float


DEFAULTS: dict[Network, Recipe] = {
    "stream_cnn": Recipe(window=132, widths=(32, 8), learning_rate=5e-3),
    "attn_cnn": Recipe(window=128, widths=(8, 8, 8), learning_rate=1.5e-2),
    "lg_cnn": Recipe(window=128, widths=(32, 64, 300), learning_rate=3e-3),
}
