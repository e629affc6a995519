"""The attention CNN on the Braatz files: the paper's protocol, and the same without its leak."""

from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, cast

import numpy as np
import typer
from sklearn.metrics import confusion_matrix

from experiments.attn_cnn_figures import feature_maps, telling_windows
from experiments.protocol import (
    heat_map,
    in_batches,
    predict,
    run_command,
    save_figure,
    save_json,
    z_scored,
)
from tefd_tf.backend import Tensor, describe_device, keras, ops
from tefd_tf.cli.console import say, say_table
from tefd_tf.data.runs import NORMAL, Runs, ranges
from tefd_tf.data.windows import window_ends, window_spans
from tefd_tf.datasets import load_braatz
from tefd_tf.networks.attn_cnn import build_attn_cnn
from tefd_tf.settings import Prior, Settings
from tefd_tf.statistics.prior import attention_matrix, class_sensor_correlation
from tefd_tf.training import loop
from tefd_tf.training.cpu_form import fastest_form
from tefd_tf.training.front import prepare
from tefd_tf.training.pipeline import balanced_draws, shuffled_epochs, window_batches
from tefd_tf.training.rows import TrainingRows

WINDOW, THRESHOLD, EPOCHS, BATCH, LEARNING_RATE = 12, 0.07, 100, 100, 1e-4
LEAD_IN = 20  # normal rows put before each fault's training run: the paper's Note 2
# The label-free masks' recipe, chosen on held-out simulated runs.
FREE_STEPS, FREE_BATCH, FREE_RATE, FREE_DROPOUT, FREE_NOISE = 2504, 64, 1.5e-2, 0.6, 1.0
FAULTS_PER_NORMAL = 5  # in a batch
TABLE_5_ACCURACY = 98.46
TABLE_5_FDR = (
    96.85, 99.76, 99.76, 93.08, 100.0, 99.75, 100.0, 100.0, 98.23, 95.24, 98.79,
    99.77, 99.78, 100.0, 99.09, 92.33, 97.97, 100.0, 100.0, 98.30, 98.80, 98.60,
)  # fmt: skip
TABLE_5_FPR = (
    1.6, 0.0, 0.0, 4.6, 0.0, 0.4, 0.0, 0.0, 0.2, 0.3, 0.14,
    0.0, 0.3, 0.0, 0.2, 7.2, 0.12, 0.0, 0.0, 0.4, 0.6, 1.8,
)  # fmt: skip
REMARKS = {
    "label": "LEAKS THE ANSWER: each test window's mask is looked up by its true label",
    "withheld": "the same model, with zeros for the mask",
}


class Mask(StrEnum):
    predicted = "predicted"
    outlier = "outlier"
    none = "none"
    label = "label"


@dataclass(frozen=True)
class Trained:
    """A network, and the test rows and masks that it is to be scored with."""

    network: keras.Model
    inputs: dict[str, np.ndarray]
    label_masks: np.ndarray | None = None


def with_lead_in(train: Runs) -> Runs:
    assert train.labels is not None
    lead_ins = np.where(np.arange(len(train)) == NORMAL, 0, LEAD_IN)
    starts = np.c_[np.zeros_like(lead_ins), train.bounds[:-1]].ravel()
    rows = ranges(starts, np.c_[lead_ins, train.bounds[1:]].ravel())
    bounds = np.r_[0, np.cumsum(train.lengths + lead_ins)]
    return replace(train, values=train.values[rows], labels=train.labels[rows], bounds=bounds)


def paper_correlation(train: Runs) -> np.ndarray:
    """The paper's Definition 1: row m of R comes from fault m's run alone."""
    runs = [train.select([label]) for label in range(len(train))]
    return np.array(
        [
            class_sensor_correlation(run.values, cast(np.ndarray, run.labels), len(runs))[label]
            for label, run in enumerate(runs)
        ]
    )


def squared_error(labels: Tensor, logits: Tensor) -> Tensor:
    return ops.mean(ops.square(ops.softmax(logits) - ops.one_hot(labels, logits.shape[-1])), -1)


class Experiment:
    def __init__(self, train: Runs, test: Runs, epochs: int | None) -> None:
        assert test.labels is not None
        self.train, self.test, self.epochs, self.test_labels = train, test, epochs, test.labels
        self.paper_train, self.paper_test = z_scored(with_lead_in(train), test)
        self.masks = attention_matrix(paper_correlation(self.paper_train), THRESHOLD)
        self.spans = window_spans(test.bounds, window_ends(test.bounds, WINDOW))
        self.truth = test.labels[self.spans[:, 0]]

    @cached_property
    def front_end_rows(self) -> tuple[TrainingRows, TrainingRows]:
        prepared = prepare(self.train, Settings("attn_cnn", WINDOW))
        return prepared.rows, prepared.apply(self.test)

    def train_on_labels(self, seed: int) -> dict[str, Trained]:
        runs, rng = self.paper_train, np.random.default_rng(seed)
        assert runs.labels is not None
        ends = shuffled_epochs(window_ends(runs.bounds, WINDOW), self.epochs or EPOCHS, BATCH, rng)
        spans = window_spans(runs.bounds, ends)
        batches = window_batches({"scaled": runs.values}, runs.labels, spans, WINDOW, self.masks)
        shape = WINDOW, len(runs.sensors), len(runs.classes)
        network = build_attn_cnn(*shape, prior="label", seed=seed)
        optimizer = keras.optimizers.Adam(LEARNING_RATE, epsilon=1e-8)
        loop.train(fastest_form(network), batches, optimizer, squared_error, "Label mask")
        inputs = {"scaled": self.paper_test.values}
        return {
            "label": Trained(network, inputs, self.masks),
            "withheld": Trained(network, inputs, np.zeros_like(self.masks)),
        }

    def train_label_free(self, prior: Prior, seed: int) -> dict[str, Trained]:
        """On the paper's window of readings, scaled by normal rows, with cross-entropy."""
        rows, test_rows = self.front_end_rows
        scaled, classes = rows.inputs["scaled"], rows.classes
        correlation = class_sensor_correlation(scaled, rows.labels, classes, balanced=True)
        masks = attention_matrix(correlation, THRESHOLD)
        network = build_attn_cnn(
            WINDOW,
            scaled.shape[1],
            classes,
            prior=prior,
            attention_matrix=masks,
            dropout=FREE_DROPOUT,
            noise=FREE_NOISE,
            seed=seed,
        )
        steps = self.epochs * len(scaled) // FREE_BATCH if self.epochs else FREE_STEPS
        rng, normal_weight = np.random.default_rng(seed), (classes - 1) / FAULTS_PER_NORMAL
        ends = balanced_draws(rows.labels, steps, FREE_BATCH, rng, normal_weight)
        inputs = {name: rows.inputs[name] for name in network.input}
        batches = window_batches(inputs, rows.labels, window_spans(rows.bounds, ends), WINDOW)
        optimizer = loop.one_cycle(FREE_RATE, steps, weight_decay=0.01)
        loop.train(fastest_form(network), batches, optimizer, description=f"Mask: {prior}")
        return {prior: Trained(network, {name: test_rows.inputs[name] for name in network.input})}

    def test_batches(self, trained: Trained, spans: np.ndarray) -> Any:
        return window_batches(trained.inputs, self.test_labels, spans, WINDOW, trained.label_masks)

    def confusion(self, trained: Trained) -> np.ndarray:
        batches = self.test_batches(trained, in_batches(self.spans))
        named = predict(trained.network, batches, len(self.spans)).argmax(axis=1)
        return confusion_matrix(self.truth, named, labels=range(len(self.test.classes)))

    def draw_feature_maps(self, trained: Trained, name: str, out: Path) -> None:
        chosen = telling_windows(self.truth, self.masks)
        batches = self.test_batches(trained, self.spans[None, chosen])
        inputs, _ = batches.assemble(batches.tables, batches.order[0])
        faults = [self.test.classes[label] for label in self.truth[chosen]]
        figure = feature_maps(trained.network, inputs, faults, f"Mask: {name}")
        save_figure(figure, out / f"feature_maps_{name}.png")


def summarise(confusions: list[np.ndarray]) -> dict[str, Any]:
    """Rates in percent, over all seeds' test windows."""
    accuracies = [100 * np.trace(each) / each.sum() for each in confusions]
    total = np.sum(confusions, axis=0)
    right, members = np.diag(total), total.sum(axis=1)
    return {
        "accuracy": np.mean(accuracies),
        "accuracy_per_seed": accuracies,
        "paper_average_fpr": 100 - np.mean(accuracies),
        "fdr": list(100 * right / members),
        "fpr": list(100 * (total.sum(axis=0) - right) / (total.sum() - members)),
        "confusion": total.tolist(),
    }


def say_results(results: dict[str, dict[str, Any]], classes: tuple[str, ...]) -> None:
    for name, result in results.items():
        seeds = ", ".join(f"{each:.2f}" for each in result["accuracy_per_seed"])
        remark = REMARKS.get(name, "label-free")
        say(f"{name}: {result['accuracy']:.2f}% accuracy (seeds: {seeds}); {remark}.")
    paper = {
        "fdr": TABLE_5_FDR,
        "fpr": TABLE_5_FPR,
        "accuracy": TABLE_5_ACCURACY,
        "paper_average_fpr": 100 - TABLE_5_ACCURACY,
    }
    columns: dict[str, Any] = {**results, "Table 5": paper}
    rows = [
        {"FDR / FPR, %": name}
        | {key: f"{of['fdr'][row]:.2f} / {of['fpr'][row]:5.2f}" for key, of in columns.items()}
        for row, name in enumerate(classes)
    ]
    for name, figure in (("accuracy", "accuracy"), ('paper\'s "average FPR"', "paper_average_fpr")):
        rows.append({"": name} | {key: f"{of[figure]:.2f}" for key, of in columns.items()})
    say_table(rows)


def main(
    prior: Annotated[
        list[Mask] | None, typer.Option(help="A mask; repeatable. By default predicted and label.")
    ] = None,
    epochs: Annotated[
        int | None, typer.Option(min=1, help="By default 100 for label, and 15 for the others.")
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, help="How many times to train each.")] = 1,
    data: Annotated[Path | None, typer.Option(help="A folder of the Braatz files.")] = None,
    out: Annotated[Path, typer.Option(help="For JSON and pictures.")] = Path("results/attn_cnn"),
) -> None:
    """The attention CNN on the Braatz files, beside its paper's Table 5."""
    say(f"Attention CNN on {describe_device()}.")
    experiment = Experiment(*load_braatz(data), epochs)
    title = f"A({THRESHOLD}) of the paper's protocol"
    save_figure(heat_map(experiment.masks, title, "sensor", "class"), out / "attention_matrix.png")
    confusions: dict[str, list[np.ndarray]] = {}
    for mask in (each for each in Mask if each in (prior or (Mask.predicted, Mask.label))):
        for seed in range(seeds):
            if mask is Mask.label:
                variants = experiment.train_on_labels(seed)
            else:
                variants = experiment.train_label_free(cast(Prior, mask.value), seed)
            for name, trained in variants.items():
                confusions.setdefault(name, []).append(experiment.confusion(trained))
                if seed == 0:
                    experiment.draw_feature_maps(trained, name, out)

    results = {
        name: summarise(each) | {"leaks_the_answer": name == "label"}
        for name, each in confusions.items()
    }
    for name, result in results.items():
        counts = np.array(result["confusion"])
        shares = counts / counts.sum(axis=1, keepdims=True)
        figure = heat_map(shares, f"Mask: {name}", "predicted class", "true class", vmin=0, vmax=1)
        save_figure(figure, out / f"confusion_{name}.png")
    classes = experiment.test.classes
    save_json({"device": describe_device(), "classes": classes, **results}, out / "results.json")
    say_results(results, classes)
    say(f"Wrote results.json and the pictures in {out}.")


if __name__ == "__main__":
    run_command(main)
