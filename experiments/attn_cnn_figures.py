"""The attention CNN's feature maps, as in its paper's Figures 4 and 5."""

import numpy as np
from matplotlib.figure import Figure

from tefd_tf.backend import keras

STAGES = ("image", "M1", "M2", "A1", "M3", "A2", "M4")


def telling_windows(labels: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """Two windows of the first fault, then one of each of the two faults with the closest masks."""
    distance = np.abs(masks[1:, None] - masks[1:]).sum(axis=-1)
    np.fill_diagonal(distance, np.inf)
    alike = np.array(np.unravel_index(distance.argmin(), distance.shape)) + 1
    chosen = [(1, 0.3), (1, 0.7), (alike[0], 0.5), (alike[1], 0.5)]
    members = [(np.flatnonzero(labels == label), place) for label, place in chosen]
    return np.array([windows[int(len(windows) * place)] for windows, place in members])


def feature_maps(network: keras.Model, inputs: dict, names: list[str], title: str) -> Figure:
    """A column per window and a row per stage: the mean over channels, scaled to its own range."""
    stages = keras.Model(network.input, [network.get_layer(name).output for name in STAGES])
    figure = Figure((14, 9), layout="constrained")
    figure.suptitle(f"{title}. Each map has time downwards and sensors across.")
    grid = figure.subplots(len(STAGES), len(names), subplot_kw={"xticks": [], "yticks": []})
    for row, stage, maps in zip(grid, STAGES, stages.predict_on_batch(inputs), strict=True):
        row[0].set_ylabel(stage)
        for axes, window in zip(row, maps, strict=True):
            axes.imshow(window.mean(axis=-1), aspect="auto")
    for axes, name in zip(grid[0], names, strict=True):
        axes.set_title(f"fault {name}")
    return figure
