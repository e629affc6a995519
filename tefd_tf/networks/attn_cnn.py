"""The attention CNN: Table 3 of its paper, with any widths and any source of mask."""

from typing import Literal

import numpy as np

from tefd_tf.backend import Tensor, keras
from tefd_tf.errors import InputError
from tefd_tf.layers import OutlierMask, PredictedMask, PriorAttention
from tefd_tf.networks.windowed import LayerMaker, image_input
from tefd_tf.settings import Prior

KERNEL_SIZES = {1: 7, 2: 3, 3: 3, 4: 3}  # of each block's convolution and its pool
ATTENTION_AFTER = {2: "A1", 3: "A2"}


def build_attn_cnn(
    window: int,
    sensors: int,
    classes: int,
    widths: tuple[int, ...] = (3, 5, 10),
    prior: Prior | Literal["label", "given"] = "outlier",
    attention_matrix: np.ndarray | None = None,
    dropout: float = 0.75,
    noise: float | None = None,
    seed: int = 0,
    channels: int | None = None,
    last_width: int = 1,
) -> keras.Model:
    """A classifier of one window. Its feature maps are the layers M1, M2, A1, M3, A2 and M4.

    Args:
        window: d, the rows in a window.
        sensors: the columns in a window.
        classes: how many there are.
        widths: the channels of the first three blocks.
        prior: the source of the mask.
        attention_matrix: A(r), which the `predicted` mask needs.
        dropout: the share of features dropped before the classifier.
        noise: see `LayerMaker.image`. None is the paper's network.
        seed: of the starting weights and of dropout.
        channels: adds a last axis of this size to `scaled`. The paper's has none.
        last_width: the channels of the fourth block.

    Returns:
        A model from a dict to logits `[batch, classes]`. The dict holds `scaled`
        `[batch, window, sensors]`; for the `predicted` mask also `evidence`
        `[batch, window, classes]`; and `prior` for a mask that is looked up outside the model:
        `[batch, 1, sensors]` for `label`, `[batch, window, sensors]` for `given`.
    """
    if len(widths) != 3 or min(widths) < 1:
        raise InputError(f"Expected three positive widths for attn_cnn, received {widths}.")
    make = LayerMaker(seed)
    scaled = image_input(window, sensors, channels)
    inputs = {"scaled": scaled}
    mask: Tensor = None
    if prior == "outlier":
        mask = OutlierMask(name="mask")(scaled)
    elif prior == "predicted":
        inputs["evidence"] = keras.Input((window, classes), name="evidence")
        lookup = PredictedMask(sensors, name="mask")
        mask = lookup(inputs["evidence"])
        lookup.set_weights([attention_matrix])
    elif prior != "none":
        rows = 1 if prior == "label" else window
        mask = inputs["prior"] = keras.Input((rows, sensors), name="prior")

    maps = make.image(scaled, noise)
    for (block, size), width in zip(KERNEL_SIZES.items(), (*widths, last_width), strict=True):
        maps = make.norm(f"norm_{block}")(make.conv(width, size, f"conv_{block}")(maps))
        maps = keras.layers.ReLU()(maps)
        maps = keras.layers.MaxPooling2D(size, 1, "same", name=f"M{block}")(maps)
        if block in ATTENTION_AFTER:
            maps = PriorAttention(name=ATTENTION_AFTER[block])(maps, mask)
    features = keras.layers.Flatten()(maps)
    features = keras.layers.Dropout(dropout, seed=make.seed(), name="dropout")(features)
    return keras.Model(inputs, make.dense(classes, "logits")(features), name="attn_cnn")
