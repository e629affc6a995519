"""LG-CNN: models 1 to 3 of its paper, and their plain twins, for any window and sensor count."""

from tefd_tf.backend import Tensor, keras
from tefd_tf.errors import InputError
from tefd_tf.layers import GlobalBranch
from tefd_tf.networks.windowed import LayerMaker, image_input

# The stem; then, where present, a 3x3 convolution, a strided one and a hidden dense layer.
MODELS: dict[int, tuple[int, ...]] = {1: (16,), 2: (32, 64, 300), 3: (64, 64, 128, 300)}


def build_lg_cnn(
    window: int,
    sensors: int,
    classes: int,
    widths: tuple[int, ...] = MODELS[2],
    global_branch: bool = True,
    dropout: float = 0.0,
    seed: int = 0,
    channels: int | None = None,
) -> keras.Model:
    """A classifier of one window, from `{"scaled": [batch, window, sensors]}` to logits.

    Args:
        window: the rows in a window.
        sensors: the columns in a window.
        classes: how many there are.
        widths: one, three or four of them, laid out as in `MODELS`.
        global_branch: False gives the plain twin.
        dropout: the share of features dropped before the dense layers. The paper has none.
        seed: of the starting weights and of dropout.
        channels: adds a last axis of this size to `scaled`. The paper's has none.
    """
    if len(widths) not in (1, 3, 4) or min(widths) < 2:
        raise InputError(
            f"Expected one, three or four widths of at least 2 for lg_cnn, received {widths}."
        )
    make = LayerMaker(seed)

    def activated(maps: Tensor, name: str) -> Tensor:
        return keras.layers.ReLU()(make.norm(f"{name}_norm")(maps))

    def block(maps: Tensor, width: int, name: str, stride: int = 1) -> Tensor:
        return activated(make.conv(width, 3, name, stride)(maps), name)

    scaled = image_input(window, sensors, channels)
    image = make.image(scaled)
    stem, *later = widths
    maps = block(image, stem, "local")
    if global_branch:
        products = activated(GlobalBranch(stem, make.seed(), name="global")(image), "global")
        local_half = make.conv(stem // 2, 1, "local_squeeze")(maps)
        global_half = make.conv(stem - stem // 2, 1, "global_squeeze")(products)
        maps = keras.layers.Concatenate()([local_half, global_half])
    if len(later) == 3:
        maps = block(maps, later[0], "merge")
    if later:
        maps = keras.layers.MaxPooling2D(2, padding="same")(maps)
        maps = block(maps, later[-2], "strided", stride=3)
    features = keras.layers.Flatten(name="features")(maps)
    if dropout:
        features = keras.layers.Dropout(dropout, seed=make.seed())(features)
    if later:
        features = make.dense(later[-1], "hidden", "relu")(features)
    return keras.Model({"scaled": scaled}, make.dense(classes, "logits")(features), name="lg_cnn")
