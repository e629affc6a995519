"""`tefd tune`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from tefd_tf.cli.arguments import Data, inputs_of
from tefd_tf.cli.console import note_all, say, say_table
from tefd_tf.cli.fit import say_validation
from tefd_tf.cli.reading import training_options
from tefd_tf.data.options import ReadOptions
from tefd_tf.settings import Network, Settings
from tefd_tf.storage.files import refuse_overwriting

if TYPE_CHECKING:
    import pandas as pd

Strategy = Annotated[
    Literal["bayesian", "random", "hyperband"], typer.Option(help="How trials are chosen.")
]
MaxTrials = Annotated[int, typer.Option(min=1, help="Trials in all, resumed ones included.")]
MaxMinutes = Annotated[float | None, typer.Option(help="Start no trial after this long.")]
Workers = Annotated[int, typer.Option(min=1, help="Processes that run trials at once.")]
Steps = Annotated[
    int | None, typer.Option(help="Training batches per trial; by default as many as in a fit.")
]


@training_options
def tune(
    data: Data,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder of the search.")],
    reading: ReadOptions,
    network: Annotated[Network, typer.Option(help="The network to tune.")] = Settings.network,
    window: Annotated[int | None, typer.Option(help="Hold the window at this many rows.")] = None,
    false_alarm_rate: Annotated[
        float, typer.Option(help="The false-alarm rate at which trials are compared.")
    ] = Settings.false_alarm_rate,
    strategy: Strategy = "bayesian",
    max_trials: MaxTrials = 12,
    max_minutes: MaxMinutes = None,
    workers: Workers = 1,
    steps: Steps = None,
    memory: Annotated[
        int | None, typer.Option(help="Hold the baseline's memory at this many rows.")
    ] = None,
    seed: Annotated[int, typer.Option(help="Of the search and of each trial.")] = Settings.seed,
) -> None:
    """Search for the settings that validate best, and save that model. Run it again to resume."""
    from tefd_tf import tuning
    from tefd_tf.backend import describe_device
    from tefd_tf.reading import read_training

    settings = Settings(network, window, false_alarm_rate, seed, steps=steps, memory=memory)
    refuse_overwriting(out, inputs_of(data, reading))
    say(f"Tuning {network} on {describe_device()}.")
    training = read_training(data, reading)
    note_all(training.notes)
    tuned = tuning.tune(
        training,
        out,
        settings,
        strategy=strategy,
        max_trials=max_trials,
        max_minutes=max_minutes,
        workers=workers,
    )
    if tuned is None:
        say("The search has no more trials for this worker.")
        return
    say_trials(tuned.trials)
    say(f"Trial 0 is the defaults. {tuned.choice.reason}")
    say(f"Saved that model, refitted, in {out / 'model'}.")
    say_validation(tuned.model)


def say_trials(trials: pd.DataFrame) -> None:
    shown = trials.round({"diagnosis_rate": 4, "accuracy": 4, "seconds": 1}).convert_dtypes()
    shown = shown.astype("string").fillna("-").rename(columns=lambda name: name.replace("_", " "))
    say_table([{str(key): cell for key, cell in row.items()} for row in shown.to_dict("records")])
