"""Tunes the label-free attention CNN on Tennessee Eastman, and scores the winner on test once."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from experiments.protocol import run_command, save_figure, save_json
from tefd_tf.backend import describe_device
from tefd_tf.cli.console import say
from tefd_tf.cli.tune import MaxMinutes, MaxTrials, Steps, Strategy, Workers, say_trials
from tefd_tf.data.runs import Runs
from tefd_tf.datasets import load_braatz
from tefd_tf.evaluation import metrics
from tefd_tf.model import FaultModel
from tefd_tf.settings import Network, Settings
from tefd_tf.tuning import tune
from tuner.sweeps import plot_sweep, run_sweep


def say_test_score(model: FaultModel, test: Runs) -> None:
    assert test.labels is not None
    found, rows = model.diagnose_runs(test), (test.labels, metrics.scored_rows(test))
    rate = metrics.mean_rate(metrics.diagnosis_rates(found.score, found.fault, *rows))
    shipped = metrics.mean_rate(metrics.shipped_rates(found.state, *rows))
    false_alarms = metrics.shipped_false_alarm_rate(found.state, *rows)
    say(
        f"On the test files: diagnosis rate {rate:.3f} at 2% false alarms; "
        f"as shipped {shipped:.3f} at {false_alarms:.1%}."
    )


def main(
    sweep: Annotated[
        Literal["d", "r"] | None, typer.Option(help="Vary only this, in place of a search.")
    ] = None,
    network: Annotated[Network, typer.Option(help="The network to search over.")] = "attn_cnn",
    data: Annotated[Path | None, typer.Option(help="A folder of the Braatz files.")] = None,
    out: Annotated[Path, typer.Option(help="For the search and sweeps.")] = Path("results/tuner"),
    strategy: Strategy = "bayesian",
    max_trials: MaxTrials = 12,
    max_minutes: MaxMinutes = None,
    workers: Workers = 1,
    steps: Steps = None,
    seed: int = 0,
) -> None:
    """Search over the window d, the threshold r and the widths on the Braatz training files."""
    if sweep and network != "attn_cnn":
        raise typer.BadParameter("The sweeps are of attn_cnn only.")
    settings = Settings(network, seed=seed, steps=steps)
    say(f"Tuning {network} on {describe_device()}.")
    train, test = load_braatz(data)
    if sweep:
        table = run_sweep(train, settings, sweep)
        save_json(table.to_dict("records"), out / f"sweep_{sweep}.json")
        save_figure(plot_sweep(table, sweep), out / f"sweep_{sweep}.png")
        say_trials(table)
        return
    tuned = tune(
        train,
        out / network,
        settings,
        strategy=strategy,
        max_trials=max_trials,
        max_minutes=max_minutes,
        workers=workers,
    )
    if tuned is not None:
        say_trials(tuned.trials)
        say(tuned.choice.reason)
        say_test_score(tuned.model, test)


if __name__ == "__main__":
    run_command(main)
