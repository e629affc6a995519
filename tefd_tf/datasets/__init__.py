"""The public Tennessee Eastman data sets, as `Runs`."""

from tefd_tf.datasets.braatz import load_braatz
from tefd_tf.datasets.plant import DESCRIPTIONS, FAULTS, SENSORS, UNITS
from tefd_tf.datasets.rieth import load_rieth

__all__ = ["DESCRIPTIONS", "FAULTS", "SENSORS", "UNITS", "load_braatz", "load_rieth"]
