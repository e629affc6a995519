"""Imports Keras without TensorFlow's start-up noise. Take `keras` and `ops` from here."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

Tensor = Any  # whatever the active backend uses


@contextmanager
def _native_stderr_muted() -> Iterator[None]:
    # The oneDNN banner is written before any log level applies, and the variable that
    # removes it also makes training three times slower.
    sys.stderr.flush()
    saved = os.dup(2)
    try:
        with Path(os.devnull).open("w") as sink:
            os.dup2(sink.fileno(), 2)
            yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# TensorFlow leaves oneDNN off on CPUs without AVX-512, where convolutions then take 2-3x as long.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
# Take GPU memory as it is needed, so that a search's workers can share a card.
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
with _native_stderr_muted():
    import keras
    from keras import ops

__all__ = ["Tensor", "keras", "ops"]


def on_tensorflow() -> bool:
    return keras.backend.backend() == "tensorflow"


def gpu_names() -> list[str]:
    """The GPUs that the backend will use."""
    if on_tensorflow():
        import tensorflow as tf

        details = tf.config.experimental.get_device_details
        return [
            details(gpu).get("device_name", "GPU") for gpu in tf.config.get_visible_devices("GPU")
        ]
    import jax

    return [device.device_kind for device in jax.devices() if device.platform == "gpu"]


def describe_device() -> str:
    """Such as `CPU, tensorflow backend`."""
    return f"{next(iter(gpu_names()), 'CPU')}, {keras.backend.backend()} backend"
