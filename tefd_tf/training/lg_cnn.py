"""Trains LG-CNN."""

from tefd_tf.backend import keras
from tefd_tf.networks.lg_cnn import build_lg_cnn
from tefd_tf.networks.windowed import over_runs
from tefd_tf.settings import Settings
from tefd_tf.training import loop
from tefd_tf.training.lg_cnn_cpu import fastest_form
from tefd_tf.training.rows import TrainingRows
from tefd_tf.training.windowed import draw_batches


def train_lg_cnn(rows: TrainingRows, settings: Settings) -> keras.Model:
    """A causal model from `{"scaled": [batch, time, sensors]}` to logits for each row."""
    recipe = settings.recipe
    network = build_lg_cnn(
        recipe.window,
        rows.inputs["scaled"].shape[1],
        rows.classes,
        recipe.widths,
        dropout=0.3,
        noise=0.1,
        seed=settings.seed,
    )
    batches = draw_batches(network, rows, settings, batch=32, cell_budget=6e7)
    optimizer = loop.one_cycle(recipe.learning_rate, len(batches), weight_decay=0.01)
    loop.train(fastest_form(network), batches, optimizer, description="Training lg_cnn")
    return over_runs(network)
