"""A network is a list of stages: Keras models that take and give tensors by name."""

from collections.abc import Iterable, Mapping, Sequence

from tefd_tf.backend import Tensor, keras


def inputs_like(tensors: Mapping[str, Tensor], names: Iterable[str]) -> dict[str, Tensor]:
    return {
        name: keras.Input(tensors[name].shape[1:], dtype=tensors[name].dtype, name=name)
        for name in names
    }


def series(**widths: int | tuple[int, ...]) -> dict[str, Tensor]:
    """Inputs `[batch, time, ...]` by name."""
    shapes = {name: each if isinstance(each, tuple) else (each,) for name, each in widths.items()}
    return {name: keras.Input((None, *shape), name=name) for name, shape in shapes.items()}


def outputs_of(stages: Sequence[keras.Model]) -> dict[str, Tensor]:
    return {name: tensor for stage in stages for name, tensor in stage.output.items()}


def chain(
    stages: Sequence[keras.Model], outputs: Iterable[str], name: str = "chain"
) -> keras.Model:
    """One model that computes `outputs`. Its inputs are what they need and no stage gives."""
    outputs = list(outputs)
    wanted: dict[str, Tensor] = dict.fromkeys(outputs)
    used: list[keras.Model] = []
    for stage in reversed(stages):
        if wanted.keys() & stage.output.keys():
            wanted = {key: each for key, each in wanted.items() if key not in stage.output}
            wanted |= stage.input
            used.insert(0, stage)
    inputs = inputs_like(wanted, sorted(wanted))
    tensors = dict(inputs)
    for stage in used:
        tensors |= stage({key: tensors[key] for key in stage.input})
    return keras.Model(inputs, {key: tensors[key] for key in outputs}, name=name)


def stages_of(network: keras.Model) -> list[keras.Model]:
    """In an order in which they can run."""
    return [layer for layer in network.layers if isinstance(layer, keras.Model)]


def layer_of(stages: Sequence[keras.Model], name: str) -> keras.Layer:
    return next(layer for stage in stages for layer in stage.layers if layer.name == name)


def lookback_of(stage: keras.Model) -> int:
    """At most this many rows before a row bear on the stage's output for it."""
    reaches = [getattr(layer, "lookback", 0) for layer in stage.layers]
    return max(reaches) if stage.name == "pooling" else sum(reaches)  # its layers are side by side


def history_of(stages: Sequence[keras.Model]) -> int:
    """The most rows that one output depends on, its own included."""
    return 1 + sum(map(lookback_of, stages))
