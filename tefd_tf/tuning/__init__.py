"""Searches for a network's settings with keras-tuner."""

from tefd_tf.tuning.hypermodel import OBJECTIVE, FaultHyperModel
from tefd_tf.tuning.search import Tuned, tune

__all__ = ["OBJECTIVE", "FaultHyperModel", "Tuned", "tune"]
