"""Fault diagnosis for process plants."""

from importlib import import_module
from typing import TYPE_CHECKING

# At run time each name is imported on first use, so that `import tefd_tf` waits for nothing.
_HOMES = {
    "Delays": "delays",
    "FaultClassifier": "estimator",
    "FaultModel": "model",
    "InputError": "errors",
    "Monitor": "alarms.monitor",
    "ReadOptions": "data.options",
    "ReadingWarning": "errors",
    "Runs": "data.runs",
    "Settings": "settings",
    "evaluate": "evaluation.of_model",
    "fit": "model",
    "load": "model",
    "read_table": "reading",
    "tune": "tuning",
}
_SUBMODULES = ("datasets", "layers", "progress")

# Spelled out, since type checkers do not run code.
__all__ = [
    "Delays",
    "FaultClassifier",
    "FaultModel",
    "InputError",
    "Monitor",
    "ReadOptions",
    "ReadingWarning",
    "Runs",
    "Settings",
    "evaluate",
    "fit",
    "load",
    "read_table",
    "tune",
]

if TYPE_CHECKING:
    from tefd_tf import datasets as datasets
    from tefd_tf import layers as layers
    from tefd_tf import progress as progress
    from tefd_tf.alarms.monitor import Monitor
    from tefd_tf.data.options import ReadOptions
    from tefd_tf.data.runs import Runs
    from tefd_tf.delays import Delays
    from tefd_tf.errors import InputError, ReadingWarning
    from tefd_tf.estimator import FaultClassifier
    from tefd_tf.evaluation.of_model import evaluate
    from tefd_tf.model import FaultModel, fit, load
    from tefd_tf.reading import read_table
    from tefd_tf.settings import Settings
    from tefd_tf.tuning import tune
else:  # a type checker that saw `__getattr__` would accept any misspelled name

    def __getattr__(name: str) -> object:
        if name in _SUBMODULES:
            return import_module(f"{__name__}.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    special = [name for name in globals() if name.startswith("__")]
    return [*special, *__all__, *_SUBMODULES]
