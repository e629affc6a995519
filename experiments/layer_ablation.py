"""Whether `PriorAttention` or `GlobalBranch` would pay in the default network.

Each is tried in a further head, beside a head that has neither. A head reads the papers' image, and
its logits are averaged with the default network's. The rates are on held-out training events.
"""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from experiments.papers import Plant, load_plant
from experiments.protocol import run_command
from tefd_tf.backend import keras
from tefd_tf.layers import GlobalBranch, PriorAttention
from tefd_tf.networks.imaging import build_classifier
from tefd_tf.networks.windowed import LayerMaker
from tefd_tf.settings import Settings
from tefd_tf.training import loop
from tefd_tf.training.checking import check_and_prepare
from tefd_tf.training.episodes import Sampler
from tefd_tf.training.fitting import trainable
from tefd_tf.training.front import Prepared
from tefd_tf.training.images import choose_images, through
from tefd_tf.training.network import train_network
from tefd_tf.training.papers import image_batches, mask_for
from tefd_tf.tuning.validation import diagnosis_rate

HEADS = ("neither", "PriorAttention", "GlobalBranch")
UNITS, PRODUCTS, STEPS = 64, 4, 1500  # as many units as a member of the tail head has
WEIGHT_DECAY = 0.05


def build_head(kind: str, shape: tuple[int, ...], classes: int, seed: int) -> keras.Model:
    make, layers = LayerMaker(seed), keras.layers
    inputs = {"scaled": keras.Input(shape, name="scaled")}
    maps = inputs["scaled"]
    if kind == "PriorAttention":
        inputs["prior"] = keras.Input(shape[:2], name="prior")
        maps = layers.Rescaling(shape[0] * shape[1])(PriorAttention()(maps, inputs["prior"]))
    elif kind == "GlobalBranch":
        products = make.norm("norm")(GlobalBranch(PRODUCTS, make.seed())(maps))
        maps = layers.Concatenate()([maps, layers.ReLU()(products)])
    hidden = make.dense(UNITS, "hidden", "relu")(layers.Flatten()(maps))
    return keras.Model(inputs, make.dense(classes, "logits")(hidden))


def ablate(prepared: Prepared, seeds: int) -> None:
    default, classes = Settings(), prepared.rows.classes
    trained, pooling = train_network(prepared, default), prepared.pooling(default)
    images = choose_images(prepared, pooling, trained.recorded, default)
    sampler = Sampler(prepared, [*pooling, images.stage], list(images.stage.output))
    spliced, rows = sampler.spliced(np.random.default_rng(0)), np.flatnonzero(images.held_out)

    def rate(logits: np.ndarray) -> float:
        return diagnosis_rate(logits, trained.recorded.labels[rows], default.false_alarm_rate)

    print(f"the default network: {rate(trained.logits[rows]):.3f}", flush=True)
    for kind in HEADS:
        rates = []
        for seed in range(seeds):
            settings = Settings("attn_cnn", seed=seed, steps=STEPS)
            mask = mask_for(images, settings) if kind == "PriorAttention" else None
            head = build_head(kind, images.places.shape, classes, seed)
            optimizer = loop.one_cycle(default.recipe.learning_rate, STEPS, WEIGHT_DECAY)
            batches = image_batches(prepared, images, spliced, mask, settings)
            loop.train(head, batches, optimizer, description=kind, xla=True)
            stage = build_classifier(head, images.places, mask, classes)
            logits = through(stage, images.recorded.features, rows)["logits"]
            rates.append([rate(logits), rate((logits + trained.logits[rows]) / 2)])
        alone, joined = np.mean(rates, axis=0)
        print(f"a head with {kind}: alone {alone:.3f}, with the default {joined:.3f}", flush=True)


def main(
    data: Annotated[Path, typer.Option(help="The folder that holds tep-runs and plant-year.")],
    plant: Plant = "year",
    seeds: int = 2,
) -> None:
    """Diagnosis rates at 2% false alarms, as means over seeds of the further head."""
    runs = trainable(load_plant(plant, data)[0])
    ablate(check_and_prepare(runs, Settings("attn_cnn")).prepared, seeds)


if __name__ == "__main__":
    run_command(main)
