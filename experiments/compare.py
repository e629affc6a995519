"""Our networks beside their peers on the same splits, with an ablation of stream_cnn's parts."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import typer

from experiments.peers import CANDIDATES, Diagnoser, to_diagnosis, trailing_mean, tuned
from experiments.protocol import run_command, save_json
from tefd_tf.data.runs import Runs
from tefd_tf.datasets import load_braatz, load_rieth
from tefd_tf.evaluation import evaluate
from tefd_tf.inference.diagnosis import Diagnosis
from tefd_tf.inference.scoring import Scorer
from tefd_tf.model import FaultModel, fit
from tefd_tf.networks.stages import chain, layer_of, stages_of
from tefd_tf.networks.stream_cnn import HEADS
from tefd_tf.settings import DEFAULTS, Network, Settings

# From training runs, test runs and a seed to diagnoses of the test runs, by a suffix to its name.
Method = Callable[[Runs, Runs, int], dict[str, Diagnosis]]

Data = Annotated[
    Path | None, typer.Option(help="A folder in Rieth's layout; else the Braatz files.")
]
Names = Annotated[list[str] | None, typer.Option(help="Only these methods.")]


def ours(network: Network, train: Runs, test: Runs, seed: int) -> dict[str, Diagnosis]:
    model = fit(train, Settings(network, seed=seed))
    return {
        "": model.diagnose_runs(test),
        **(ablations(model, test) if network == "stream_cnn" else {}),
    }


def ablations(model: FaultModel, test: Runs) -> dict[str, Diagnosis]:
    """The model with parts switched off. The threshold stays, so only the headline counts."""
    front = Scorer(chain(stages_of(model.network), ["evidence"]), model.history)
    evidence = front.over(lambda rows: {"rows": test.values[rows]}, test.bounds)["evidence"]
    found = {": evidence alone": to_diagnosis(trailing_mean(evidence, test, 16), model.classes)}
    blend = layer_of(stages_of(model.network), "blend")
    shares = blend.shares.numpy()
    for head, alone in zip(HEADS, np.eye(len(HEADS)), strict=True):
        blend.assign(shares=alone * shares.sum())
        found[f": {head.replace('_', ' ')} alone"] = model.diagnose_runs(test)
    blend.assign(shares=shares)
    return found


def peer(fit_peer: Callable[[Runs, int], Diagnoser]) -> Method:
    return lambda train, test, seed: {"": fit_peer(train, seed)(test)}


METHODS: dict[str, Method] = {
    **{network: partial(ours, network) for network in DEFAULTS},
    **{name: peer(partial(tuned, each)) for name, each in CANDIDATES.items()},
}


def compare(
    methods: Mapping[str, Method],
    names: list[str] | None,
    data: Path | None,
    seeds: range,
    out: Path,
) -> None:
    """Prints means and deviations over seeds, and writes each seed's figures to `out`."""
    if strangers := set(names or ()) - set(methods):
        raise typer.BadParameter(f"Expected methods among {list(methods)}, received {strangers}.")
    train, test = load_rieth(data) if data else load_braatz()
    records = []
    for name in names or methods:
        for seed in seeds:
            for suffix, diagnosis in methods[name](train, test, seed).items():
                result = evaluate(test, diagnosis)
                record = {"method": name + suffix, "seed": seed, "at 2%": result.diagnosis_rate}
                if not suffix:
                    record["as shipped"] = result.shipped_diagnosis_rate
                    record["false alarms"] = result.shipped_false_alarm_rate
                records.append(
                    record | {f"fault {each.name}": each.diagnosis_rate for each in result.faults}
                )
            save_json(records, out)
    by_method = pd.DataFrame(records).groupby("method", sort=False)
    table = by_method[
        ["at 2%", "as shipped", "false alarms", "fault 3", "fault 9", "fault 15"]
    ].mean()
    table.insert(1, "±", by_method["at 2%"].std(ddof=0))
    print(table.round(4).to_string(na_rep=""))


def main(
    data: Data = None,
    method: Names = None,
    seeds: int = 3,
    out: Path = Path("results/compare.json"),
) -> None:
    """Diagnosis rates of the three networks and the classical peers."""
    compare(METHODS, method, data, range(seeds), out)


if __name__ == "__main__":
    run_command(main)
