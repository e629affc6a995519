"""Trains the attention CNN with a label-free mask."""

from tefd_tf.backend import keras
from tefd_tf.networks.attn_cnn import build_attn_cnn
from tefd_tf.networks.windowed import over_runs
from tefd_tf.settings import Settings
from tefd_tf.statistics.prior import attention_matrix, class_sensor_correlation
from tefd_tf.training import loop
from tefd_tf.training.attn_cnn_cpu import fastest_form
from tefd_tf.training.rows import TrainingRows
from tefd_tf.training.windowed import draw_batches

BATCH = 64


def train_attn_cnn(rows: TrainingRows, settings: Settings) -> keras.Model:
    """A causal model from a dict of `[batch, time, columns]` to logits `[batch, time, classes]`."""
    recipe, scaled = settings.recipe, rows.inputs["scaled"]
    correlation = class_sensor_correlation(scaled, rows.labels, rows.classes, balanced=True)
    network = build_attn_cnn(
        recipe.window,
        scaled.shape[1],
        rows.classes,
        recipe.widths,
        settings.prior,
        attention_matrix(correlation, settings.prior_threshold),
        dropout=0.6,
        noise=1.0,
        seed=settings.seed,
    )
    batches = draw_batches(network, rows, settings, batch=BATCH, cell_budget=1e8)
    optimizer = loop.one_cycle(recipe.learning_rate, len(batches), weight_decay=0.01)
    loop.train(fastest_form(network), batches, optimizer, description="Training attn_cnn")
    return over_runs(network)
