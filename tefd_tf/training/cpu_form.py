"""A faster way for a CPU to train a network, derived from the network's own layers.

It walks the built model. Where a chain of layers matches one of `SHORTCUTS`, in kind and in
configuration, that computes the same thing from the same variables. Any other layer is called.
"""

from collections.abc import Iterator
from inspect import signature

from tefd_tf.backend import Tensor, gpu_names, keras, on_tensorflow
from tefd_tf.training import batch_last, folded_norm, padded
from tefd_tf.training.shortcut import Maps, Shortcut

# The longest chains first.
SHORTCUTS = (*folded_norm.SHORTCUTS, *batch_last.SHORTCUTS, *padded.SHORTCUTS)


def fastest_form(network: keras.Model) -> keras.Model:
    """The model to train in place of `network`, whose variables it shares."""
    return CpuForm(network) if on_tensorflow() and not gpu_names() else network


class CpuForm(keras.Model):
    """Computes what `network` does in training. That must call each layer once, on tensors."""

    def __init__(self, network: keras.Model) -> None:
        super().__init__()
        self.network = network
        self.built = True

    def call(self, inputs: dict[str, Tensor], training: bool = True) -> Tensor:
        known = {id(tensor): Maps(inputs[name]) for name, tensor in self.network.input.items()}

        def compute(tensor: Tensor) -> Maps:
            if id(tensor) not in known:
                known[id(tensor)] = produce(self._source(tensor))
            return known[id(tensor)]

        def produce(layer: keras.Layer) -> Maps:
            for shortcut, chain in self.matches(layer):
                return shortcut.compute(*chain, *map(compute, keras.tree.flatten(chain[0].input)))
            given = [compute(tensor).standard() for tensor in keras.tree.flatten(layer.input)]
            takes_list = len(given) > 1 and len(signature(layer.call).parameters) == 1
            mode = {"training": True} if isinstance(layer, keras.Layer) else {}
            return Maps(layer(*([given] if takes_list else given), **mode))

        return compute(self.network.output).standard()

    def matches(self, layer: keras.Layer) -> Iterator[tuple[Shortcut, list[keras.Layer]]]:
        """The shortcuts that can stand in for a chain that ends in `layer`, each with its chain."""
        for shortcut in SHORTCUTS:
            chain = [layer]
            while len(chain) < len(shortcut.kinds) and self._alone_feeds(chain[0]):
                chain.insert(0, self._source(chain[0].input))
            if shortcut.fits(chain):
                yield shortcut, chain

    def _source(self, tensor: Tensor) -> keras.Layer:
        return next(layer for layer in self.network.operations if layer.output is tensor)

    def _alone_feeds(self, layer: keras.Layer) -> bool:
        """Whether `layer` has one input, which no other layer reads."""
        read = keras.tree.flatten([each.input for each in self.network.operations])
        return sum(tensor is layer.input for tensor in read) == 1
