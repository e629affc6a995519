"""Reads the attention out of a trained attention CNN."""

from tefd_tf.backend import keras, ops
from tefd_tf.layers.prior_attention import PriorAttention, attention_weights
from tefd_tf.networks.windowed import over_runs


def build_attention(stage: keras.Model) -> keras.Model:
    """Beside the `stage` that gives `logits`, one that gives `attention` `[batch, time, sensors]`.

    That is the mean of the attention layers' weights, summed over the rows of the image.
    """

    def sensor_shares(network: keras.Model) -> keras.Model:
        weights = []
        for layer in (each for each in network.layers if isinstance(each, PriorAttention)):
            maps, *masks = keras.tree.flatten(layer.input)
            weights.append(attention_weights(maps, *(layer.as_map(m, maps.shape) for m in masks)))
        return keras.Model(network.input, ops.sum(sum(weights), axis=(1, 3)) / len(weights))

    classifier = stage.layers[-1].classifier
    if not isinstance(network := classifier.layers[-1], keras.Model):  # as format 1 has it
        return over_runs(sensor_shares(classifier), "attention")
    sources = {"scaled": "image", "prior": "mask"}
    given = {name: classifier.get_layer(sources[name]).output for name in network.input}
    return over_runs(keras.Model(classifier.input, sensor_shares(network)(given)), "attention")
