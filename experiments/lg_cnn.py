"""LG-CNN beside its plain twins, by its paper's protocol."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from matplotlib.figure import Figure
from sklearn.metrics import recall_score

from experiments import protocol
from tefd_tf.backend import describe_device, keras
from tefd_tf.cli.console import say, say_table
from tefd_tf.data.runs import Runs, ranges
from tefd_tf.data.windows import window_ends, window_spans
from tefd_tf.datasets import load_braatz, load_rieth
from tefd_tf.errors import InputError
from tefd_tf.networks.lg_cnn import MODELS, build_lg_cnn
from tefd_tf.training import loop
from tefd_tf.training.cpu_form import fastest_form
from tefd_tf.training.pipeline import Batches, shuffled_epochs, window_batches

WINDOW, FAULTS, BATCH, LEARNING_RATE = 20, 20, 128, 1e-3
TRAINING_RUNS, TEST_RUNS = 40, 7  # of each fault
DROPPED_SENSORS = ("xmv_5", "xmv_9")
PAPER_FDR = {"LG 1": 0.872, "plain 2": 0.859, "LG 2": 0.885, "plain 3": 0.883}


def faulty_rows(runs: Runs, runs_per_fault: int) -> Runs:
    """The first runs of faults 1 to 20, from the onset, without the dropped sensors."""
    starts, stops, labels = runs.stretches()
    faults = [label for label, name in enumerate(runs.classes) if label and int(name) <= FAULTS]
    if len(faults) != FAULTS:
        raise InputError(f"Expected runs of faults 1 to {FAULTS}, received {runs.classes[1:]}.")
    kept = np.concatenate([np.flatnonzero(labels == label)[:runs_per_fault] for label in faults])
    columns = [index for index, name in enumerate(runs.sensors) if name not in DROPPED_SENSORS]
    lengths = stops[kept] - starts[kept]
    return Runs(
        runs.values[ranges(starts[kept], stops[kept])][:, columns],
        tuple(runs.sensors[index] for index in columns),
        np.r_[0, np.cumsum(lengths)],
        np.repeat(np.searchsorted(faults, labels[kept]), lengths),
        tuple(runs.classes[label] for label in faults),
    )


def images(runs: Runs) -> np.ndarray:
    """The last rows of windows that do not overlap."""
    return window_ends(runs.bounds, WINDOW, step=WINDOW)


def batches_of(runs: Runs, spans: np.ndarray) -> Batches:
    assert runs.labels is not None
    return window_batches({"scaled": runs.values}, runs.labels, spans, WINDOW)


def train(runs: Runs, model: int, global_branch: bool, epochs: int, seed: int) -> keras.Model:
    shape = WINDOW, len(runs.sensors), FAULTS
    network = build_lg_cnn(*shape, MODELS[model], global_branch, seed=seed)
    ends = shuffled_epochs(images(runs), epochs, BATCH, np.random.default_rng(seed))
    batches = batches_of(runs, window_spans(runs.bounds, ends))
    optimizer = loop.one_cycle(LEARNING_RATE, len(batches))
    loop.train(fastest_form(network), batches, optimizer, description=f"Model {model}, seed {seed}")
    return network


def fault_rates(network: keras.Model, test: Runs) -> list[float]:
    assert test.labels is not None
    ends = images(test)
    batches = batches_of(test, protocol.in_batches(window_spans(test.bounds, ends)))
    named = protocol.predict(network, batches, len(ends)).argmax(axis=1)
    return recall_score(test.labels[ends], named, average=None).tolist()


def receptive_field(network: keras.Model, image: np.ndarray) -> np.ndarray:
    """How far the middle of the last feature map moves when each reading of `image` is nudged."""
    last_maps = keras.Model(network.input, network.get_layer("features").input)
    nudges = np.eye(image.size + 1, image.size, dtype=np.float32).reshape(-1, *image.shape)
    maps = last_maps.predict_on_batch({"scaled": image + nudges})
    middle = maps[:, maps.shape[1] // 2, maps.shape[2] // 2]
    return np.abs(middle[:-1] - middle[-1]).sum(axis=1).reshape(image.shape)


def draw_receptive_fields(fields: dict[str, np.ndarray]) -> Figure:
    figure = Figure((12, 1.4 * len(fields) + 0.5), layout="constrained")
    figure.suptitle("Readings that reach the middle of the last feature map (white: none)")
    for axes, (name, field) in zip(
        figure.subplots(len(fields) // 2, 2).ravel(), fields.items(), strict=True
    ):
        axes.imshow(np.ma.masked_less_equal(field, 1e-4 * field.max()), norm="log")
        axes.set(title=name, xlabel="sensor", ylabel="row")
        axes.locator_params(integer=True)
    return figure


def say_results(results: dict[str, dict[str, Any]], faults: tuple[str, ...]) -> None:
    def row(heading: str, cells: Any) -> dict[str, str]:
        return {"FDR": heading} | dict(zip(results, cells, strict=True))

    each = results.values()
    say_table(
        [
            *(
                row(f"fault {name}", (f"{of['per_fault'][index]:.3f}" for of in each))
                for index, name in enumerate(faults)
            ),
            row("mean", (f"{of['mean']:.3f}" for of in each)),
            row("deviation over seeds", (f"{of['deviation']:.3f}" for of in each)),
            row("paper", (str(PAPER_FDR.get(name, "-")) for name in results)),
            row("parameters", (f"{of['parameters']:,}" for of in each)),
        ]
    )


def summarise(network: keras.Model, rates: list[list[float]]) -> dict[str, Any]:
    per_seed = np.mean(rates, axis=1)
    return {
        "parameters": sum(int(np.prod(weight.shape)) for weight in network.trainable_weights),
        "mean": per_seed.mean(),
        "deviation": per_seed.std(),
        "per_seed": per_seed.tolist(),
        "per_fault": np.mean(rates, axis=0).tolist(),
    }


def main(
    data: Annotated[Path | None, typer.Option(help="A folder of files in Rieth's layout.")] = None,
    model: Annotated[
        list[int] | None, typer.Option(min=1, max=3, help="Repeatable. By default all three.")
    ] = None,
    epochs: Annotated[int, typer.Option(min=1)] = 30,
    seeds: Annotated[int, typer.Option(min=1, help="How many times to train each.")] = 10,
    out: Annotated[Path, typer.Option(help="For JSON and pictures.")] = Path("results/lg_cnn"),
) -> None:
    """LG-CNN's models 1 to 3 beside their plain twins and the paper's figures."""
    say(f"LG-CNN on {describe_device()}.")
    if data is None:
        say("These are the Braatz files, with one run per fault. They are not the paper's data.")
    training, test = load_rieth(data, TRAINING_RUNS) if data else load_braatz()
    training, test = protocol.z_scored(
        faulty_rows(training, TRAINING_RUNS), faulty_rows(test, TEST_RUNS)
    )
    say(f"{len(images(training)):,} training and {len(images(test)):,} test images.")
    with np.errstate(invalid="ignore"):  # a constant sensor's row stays blank
        correlation = np.corrcoef(training.values[training.labels == 1].T)
    title, style = "Sensor correlation under fault 2", {"cmap": "RdBu_r", "vmin": -1, "vmax": 1}
    protocol.save_figure(
        protocol.heat_map(correlation, title, "sensor", "sensor", **style), out / "correlation.png"
    )

    rates: dict[str, list[list[float]]] = {}
    results, fields = {}, {}
    for seed in range(seeds):
        for number in sorted(set(model or MODELS)):
            for kind in ("plain", "LG"):
                name = f"{kind} {number}"
                network = train(training, number, kind == "LG", epochs, seed)
                rates.setdefault(name, []).append(fault_rates(network, test))
                results[name] = summarise(network, rates[name])
                if seed == 0:
                    fields[name] = receptive_field(network, test.values[:WINDOW])
        # After each seed, so that a long job that is stopped leaves what it has.
        document = {"device": describe_device(), "epochs": epochs, "faults": test.classes}
        protocol.save_json(document | results, out / "results.json")
        if seed == 0:
            protocol.save_figure(draw_receptive_fields(fields), out / "receptive_fields.png")
    say_results(results, test.classes)
    say(f"Wrote results.json and the pictures in {out}.")


if __name__ == "__main__":
    protocol.run_command(main)
