"""Runs a model's network one row at a time, without redoing the work of the rows before."""

from functools import lru_cache

import numpy as np

from tefd_tf.backend import Tensor, keras, ops
from tefd_tf.inference.diagnosis import Diagnosis
from tefd_tf.inference.predictor import Predictor
from tefd_tf.inference.scoring import Arrays, Scorer
from tefd_tf.networks.front import part_of


class LiveScorer:
    """The network's own layers in two steps, with the front end's outputs kept in between.

    One of these follows one unit.
    """

    def __init__(self, predictor: Predictor) -> None:
        self.classes, network = predictor.classes, predictor.network
        self._lags = network.get_layer("front").get_layer("lag_stack").lags
        self._span = predictor.history - self._lags
        self._front, self._tail = _steps(network, predictor.history)
        self._features: Arrays = {}
        self._rows = np.empty((0, len(predictor.sensors)), np.float32)
        self._age = -1

    def diagnose(self, values: np.ndarray, starts_run: bool, stopped: bool = False) -> Diagnosis:
        """The diagnosis of the unit's next row, whose sensors read `values`."""
        self._age = age = 0 if starts_run else self._age + 1
        earlier = self._rows[-self._lags :] if age else self._rows[:0]
        self._rows = rows = np.concatenate([earlier, values[None]])
        # The layers are causal, so whatever fills a short history at its end changes nothing.
        filled = rows[np.minimum(np.arange(self._lags + 1), len(rows) - 1)]
        last = min(age, self._span - 1)
        for name, output in self._front.batch(filled[None]).items():
            if age == 0:
                self._features[name] = np.zeros((1, self._span, output.shape[-1]), output.dtype)
            kept = self._features[name][0]
            if age >= self._span:
                kept[:-1] = kept[1:]
            kept[last] = output[0, len(rows) - 1]
        outputs = self._tail.batch({**self._features, "last": np.array([last], np.int32)})
        return Diagnosis(self.classes, **{name: each[0] for name, each in outputs.items()})


@lru_cache(maxsize=8)  # so that the monitors of one model compile it once between them
def _steps(network: keras.Model, history: int) -> tuple[Scorer, Scorer]:
    tail = _after_front(network)
    front = part_of(network.get_layer("front"), *(tail.input.keys() - {"last"}))
    return Scorer(front, history, xla=True), Scorer(tail, history, xla=True)


def _after_front(network: keras.Model) -> keras.Model:
    """From the front end's outputs to the network's, at row `last` alone."""
    layers = {layer.name: layer for layer in network.layers}
    front, pooling, misfit, decision = (
        layers.pop(name) for name in ("front", "pooling", "misfit", "decision")
    )
    classifier = next((each for each in layers.values() if isinstance(each, keras.Model)), None)
    wanted = {*pooling.input, *(classifier.input if classifier else ["evidence"])}
    inputs = {
        name: keras.Input(output.shape[1:], name=name)
        for name, output in front.output.items()
        if name in wanted
    }
    last = keras.Input((), dtype="int32", name="last")

    def at_last(over_time: Tensor) -> Tensor:
        return ops.take(over_time, last, axis=1)

    features = inputs | pooling({name: inputs[name] for name in pooling.input})
    if classifier is None:
        logits = at_last(features["evidence"])
    elif classifier.name == "stream_cnn":  # its heads read single rows, and cost most
        logits = classifier({name: at_last(features[name]) for name in classifier.input})
    else:
        logits = at_last(classifier({name: features[name] for name in classifier.input}))
    activity, trend, known = (at_last(features[name]) for name in ("activity", "trend", "known"))
    outputs = decision(logits, *misfit(activity, trend, logits), known)
    return keras.Model({**inputs, "last": last}, outputs)
