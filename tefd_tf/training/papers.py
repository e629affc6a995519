"""Trains the attention CNN or LG-CNN on images of pooled residuals."""

from dataclasses import replace
from typing import Any

import numpy as np

from tefd_tf.backend import Tensor, keras, ops
from tefd_tf.data.runs import NORMAL, UNLABELLED
from tefd_tf.layers import OutlierMask, PredictedMask
from tefd_tf.layers.predicted_mask import look_up
from tefd_tf.layers.residual_image import brightness, paint
from tefd_tf.networks.attn_cnn import build_attn_cnn
from tefd_tf.networks.imaging import build_classifier
from tefd_tf.networks.lg_cnn import build_lg_cnn
from tefd_tf.settings import Settings
from tefd_tf.statistics.prior import relative_attention_matrix
from tefd_tf.training import loop
from tefd_tf.training.cpu_form import fastest_form
from tefd_tf.training.episodes import Samples, recorded_share
from tefd_tf.training.front import Prepared
from tefd_tf.training.held_baseline import with_held_baselines
from tefd_tf.training.images import Images, through
from tefd_tf.training.members import draw
from tefd_tf.training.pipeline import Batches, Tables

# The recipe was chosen on held-out training events, of a steady plant and of a working one.
_BATCH, _DROPOUT, _WEIGHT_DECAY = 64, 0.3, 0.05
_SAMPLES_PER_STEP = 20  # so each is drawn about three times
_STEPS = (600, 3000)  # the fewest and the most
_MOST_SENSOR_STEPS = 300_000  # a wide plant gets fewer steps, since each takes longer
# The pools make a small image nearly even, and its one last channel could then lose a whole fault.
_LAST_FEATURES = 200
_SHARPNESS = 2.0  # of the posterior behind the predicted mask
# A new event differs from the few in training. In units of normal's range, and as shares:
_NOISE, _DROPPED, _RESIZED = 0.3, 0.15, 0.3
# More noise, as a variance, for a feature of which normal operation showed one independent value.
# Without it, a model of a single normal run raises several times the false alarms that were chosen.
_DOUBT = 40.0
_VARIATIONS = 2048  # drawn once and reused


def train_on_images(
    prepared: Prepared, images: Images, spliced: Samples, settings: Settings
) -> tuple[keras.Model, np.ndarray]:
    """The classifier's stage, and its logits for the recorded samples; 0 unless held out."""
    recipe, classes = settings.recipe, prepared.rows.classes
    spans, sensors, channels = images.places.shape
    shared: dict[str, Any] = {"dropout": _DROPOUT, "seed": settings.seed, "channels": channels}
    if settings.network == "lg_cnn":
        network, mask = build_lg_cnn(spans, sensors, classes, recipe.widths, **shared), None
    else:
        mask = mask_for(images, settings)
        shared["prior"] = "none" if mask is None else "given"
        shared["last_width"] = min(-(-_LAST_FEATURES // (spans * sensors)), max(recipe.widths))
        network = build_attn_cnn(spans, sensors, classes, recipe.widths, **shared)
    rng = np.random.default_rng([settings.seed, 1])  # apart from the stream that draws the batches
    spliced, recorded = (
        with_held_baselines(prepared, images, each, rng) for each in (spliced, images.recorded)
    )
    batches = image_batches(prepared, replace(images, recorded=recorded), spliced, mask, settings)
    optimizer = loop.one_cycle(recipe.learning_rate, len(batches), _WEIGHT_DECAY)
    description = f"Training {settings.network}"
    loop.train(fastest_form(network), batches, optimizer, description=description)

    classifier = build_classifier(network, images.places, mask, classes)
    logits = np.zeros((len(images.held_out), classes), np.float32)
    held_out = np.flatnonzero(images.held_out)
    logits[held_out] = through(classifier, images.recorded.features, held_out)["logits"]
    return classifier, logits


def mask_for(images: Images, settings: Settings) -> keras.Layer | None:
    if settings.prior == "none":
        return None
    if settings.prior == "outlier":
        return OutlierMask(float(brightness(1.0, np)), name="mask")
    classes, sensors = images.correlation.shape
    mask = PredictedMask(sensors, _SHARPNESS, pooled=True, name="mask")
    mask.build((None, len(images.places), classes))
    mask.set_weights([relative_attention_matrix(images.correlation, settings.prior_threshold)])
    return mask


def image_batches(
    prepared: Prepared,
    images: Images,
    spliced: Samples,
    mask: keras.Layer | None,
    settings: Settings,
) -> Batches:
    """Images, each fault at another size and on other noise, with their `mask` looked up."""
    rng, (spans, sensors, _) = np.random.default_rng(settings.seed), images.places.shape
    kinds = spliced, images.recorded
    useful = sum(len(each.rows) for each in kinds) // _SAMPLES_PER_STEP
    steps = settings.steps or int(np.clip(min(useful, _MOST_SENSOR_STEPS // sensors), *_STEPS))

    def drawn(samples: Samples, size: int) -> np.ndarray:
        labels = np.where(images.allowed[samples.rows], samples.labels, UNLABELLED)
        return draw(prepared.runs, replace(samples, labels=labels), steps, size, rng)

    unspliced = int(_BATCH * recorded_share(prepared.runs))
    chosen = np.c_[
        drawn(spliced, _BATCH - unspliced), len(spliced.rows) + drawn(images.recorded, unspliced)
    ]
    order = np.stack([chosen, rng.integers(_VARIATIONS, size=chosen.shape)], axis=-1)
    tables = {
        name: np.concatenate([each.features[name] for each in kinds])
        for name in images.stage.output
    }
    shape = _VARIATIONS, tables["tails"].shape[1]
    scatter = np.sqrt(_NOISE**2 + _DOUBT / images.independent)
    tables |= {
        "labels": np.concatenate([each.labels for each in kinds]).astype(np.int32),
        "places": images.places.astype(np.int32),
        "size": np.exp(_RESIZED * rng.standard_normal((_VARIATIONS, 1), np.float32)),
        "noise": scatter.astype(np.float32) * rng.standard_normal(shape, np.float32),
        "kept": (rng.random(shape) > _DROPPED).astype(np.float32),
    }
    if isinstance(mask, PredictedMask):
        tables["attention_matrix"] = mask.attention_matrix.numpy()

    def assemble(tables: Tables, step: Tensor) -> tuple[Tables, Tensor]:
        tails, evidence, labels = (
            ops.take(tables[name], step[:, 0], axis=0)
            for name in ("tails", "span_evidence", "labels")
        )
        size, noise, kept = (
            ops.take(tables[name], step[:, 1], axis=0) for name in ("size", "noise", "kept")
        )
        varied = (tails * ops.where(labels[:, None] == NORMAL, 1.0, size) + noise) * kept
        batch = {"scaled": paint(varied, tables["places"])}
        if isinstance(mask, PredictedMask):
            by_span = ops.reshape(evidence, (_BATCH, spans, -1))
            batch["prior"] = look_up(by_span, tables["attention_matrix"], mask.sharpness)
        elif mask is not None:
            batch["prior"] = mask.call(batch["scaled"])
        return batch, labels

    return Batches(tables, order.astype(np.int32), assemble)
