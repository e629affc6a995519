"""The papers' networks through `fit`, and what the attention CNN gains from its mask."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import pandas as pd
import typer

from experiments.alarms import KEYED_SENSORS
from experiments.field import RECOVERY
from experiments.peers import to_diagnosis
from experiments.protocol import run_command
from tefd_tf.alarms.attention import attention_over
from tefd_tf.alarms.explain import explain_alarm, explained_rows
from tefd_tf.alarms.log import alarm_log
from tefd_tf.data.options import ReadOptions
from tefd_tf.data.runs import Runs
from tefd_tf.datasets import load_braatz, load_rieth
from tefd_tf.evaluation import evaluate
from tefd_tf.inference.diagnosis import Diagnosis
from tefd_tf.inference.scoring import Scorer
from tefd_tf.model import FaultModel, fit
from tefd_tf.networks.stages import chain, layer_of, stages_of
from tefd_tf.reading import read_training, read_with
from tefd_tf.settings import Settings

Plant = Literal["simulated", "year", "braatz"]
Figures = dict[str, float]

METHODS = {
    "attn_cnn": Settings("attn_cnn"),
    "no_mask": Settings("attn_cnn", prior="none"),
    "lg_cnn": Settings("lg_cnn"),
}
TOP = 3  # sensors, as in `experiments.alarms`


def load_plant(plant: Plant, data: Path) -> tuple[Runs, Runs]:
    if plant != "year":
        return load_braatz() if plant == "braatz" else load_rieth(data / "tep-runs")
    folder = data / "plant-year"
    options = ReadOptions(events=str(folder / "train-events.csv"))
    train = read_training(folder / "train.parquet", options)
    scored = {"events": folder / "test-events.csv", "recovery": RECOVERY}
    return train.runs, read_with(train.schema, folder / "test.parquet", True, **scored).runs


def evidence_alone(model: FaultModel, test: Runs) -> float:
    """The rate of the evidence behind the mask: the best of any one span, or of all together."""
    stages = stages_of(model.network)
    scorer = Scorer(chain(stages, ["trend"]), model.history)
    trend = scorer.over(lambda rows: {"rows": test.values[rows]}, test.bounds)["trend"]
    evidence = np.asarray(layer_of(stages, "evidence_by_span")(trend[None]))
    spans = evidence.reshape(len(trend), -1, len(model.classes)).swapaxes(0, 1)
    diagnoses = (to_diagnosis(each, model.classes) for each in (*spans, spans.sum(axis=0)))
    return max(evaluate(test, each).diagnosis_rate for each in diagnoses)


def against_the_key(model: FaultModel, test: Runs, diagnosis: Diagnosis) -> Figures:
    """How often a keyed sensor ranks first, and among the top, in alarms during a keyed fault."""
    assert test.labels is not None
    records = []
    for alarm in alarm_log(diagnosis, test.bounds).alarms:
        fault = test.labels[alarm.start : alarm.end + 1].max()
        keyed = KEYED_SENSORS.get(test.classes[max(fault, 0)], "").split()
        if not keyed or alarm.verdict == diagnosis.no_data_code:
            continue
        shares = attention_over(model, test, diagnosis, *explained_rows(diagnosis, alarm))
        rankings = {
            "attention": [test.sensors[i] for i in np.argsort(-shares.sum(axis=0))[:TOP]],
            "explain": [each.sensor for each in explain_alarm(model, test, diagnosis, alarm, TOP)],
        }
        records.append(
            {
                f"{name}, top {count}": bool(set(ranked[:count]) & set(keyed))
                for name, ranked in rankings.items()
                for count in (1, TOP)
            }
        )
    return {"keyed alarms": len(records), **pd.DataFrame(records).mean()}


def measure(train: Runs, test: Runs, settings: Settings) -> Iterator[tuple[str, float]]:
    model = fit(train, settings)
    diagnosis = model.diagnose_runs(test)
    result = evaluate(test, diagnosis)
    yield "at 2%", result.diagnosis_rate
    yield "as shipped", result.shipped_diagnosis_rate
    yield "false alarms", result.shipped_false_alarm_rate
    if settings.network == "attn_cnn":
        if settings.prior == "predicted":
            yield "evidence alone", evidence_alone(model, test)
        yield from against_the_key(model, test, diagnosis).items()


def main(
    data: Annotated[Path, typer.Option(help="The folder that holds tep-runs and plant-year.")],
    plant: Plant = "simulated",
    method: Annotated[list[str] | None, typer.Option(help=f"Among {', '.join(METHODS)}.")] = None,
    seed: Annotated[list[int] | None, typer.Option(help="Repeatable; by default 0 to 2.")] = None,
) -> None:
    """Diagnosis rates with default options, and the attention map against the key of causes."""
    if strangers := set(method or ()) - set(METHODS):
        raise typer.BadParameter(f"Expected methods among {list(METHODS)}, received {strangers}.")
    train, test = load_plant(plant, data)
    for name in method or METHODS:
        for each in seed or range(3):
            figures = measure(train, test, replace(METHODS[name], seed=each))
            line = "; ".join(f"{key} {value:.3f}" for key, value in figures)
            print(f"{plant}, {name}, seed {each}: {line}", flush=True)


if __name__ == "__main__":
    run_command(main)
