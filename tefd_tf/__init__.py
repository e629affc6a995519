"""Fault diagnosis for process plants."""

from importlib import import_module
from typing import Any

# Resolved on first use, so that `tefd --help` and `read_table` never wait for TensorFlow.
_HOMES = {
    "FaultClassifier": "estimator",
    "FaultModel": "model",
    "InputError": "errors",
    "Monitor": "alarms.monitor",
    "ReadingWarning": "errors",
    "Runs": "data.runs",
    "fit": "model",
    "load": "model",
    "read_table": "reading",
    "tune": "tuning",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in ("datasets", "layers", "progress"):
        return import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
