"""A unit's live state as JSON and raw arrays. Reading it back runs no code that it names."""

import hashlib
import inspect
import json
import sys
from collections import Counter, deque
from dataclasses import is_dataclass
from datetime import datetime
from functools import cache
from typing import Any

import numpy as np

from tefd_tf.alarms.feed import Feed
from tefd_tf.alarms.machine import AlarmMachine
from tefd_tf.alarms.messages import AlarmChange
from tefd_tf.alarms.spread import SpreadWatch
from tefd_tf.alarms.unit import UnitWatch
from tefd_tf.inference.delay_lines import DelayLine
from tefd_tf.inference.fitted import Fitted
from tefd_tf.inference.live import LiveScorer
from tefd_tf.inference.unit import UnitState
from tefd_tf.reading.columns.holds import Holder
from tefd_tf.reading.live import Progress

_ROOTS = (
    *(Feed, UnitWatch, AlarmMachine, AlarmChange, SpreadWatch),
    *(LiveScorer, DelayLine, UnitState, Progress, Holder),
)
# Those, and the records that their modules define or import, so a new field needs no change here.
_CLASSES: dict[str, type] = {
    each.__name__: each
    for root in _ROOTS
    for each in vars(sys.modules[root.__module__]).values()
    if inspect.isclass(each) and each.__module__.startswith("tefd_tf.")
    if each in _ROOTS or is_dataclass(each) or issubclass(each, tuple)
}
_PLAIN = frozenset({type(None), bool, int, float, str})
_END_OF_JSON = b"\n"


@cache
def code_version() -> str:
    """Changes with the code whose state this is. What other code wrote may mean something else."""
    modules = sorted({__name__, *(each.__module__ for each in _CLASSES.values())})
    sources = "".join(inspect.getsource(sys.modules[name]) for name in modules)
    return hashlib.sha256(sources.encode()).hexdigest()


def encode(state: Any) -> bytes:
    """All but the model, which `decode` is given."""
    arrays: list[bytes] = []

    def plain(x: Any) -> Any:
        kind = type(x)
        if kind in _PLAIN:
            return x
        if kind is np.ndarray:
            arrays.append(x.tobytes())
            return ["array", x.dtype.str, x.shape, len(arrays[-1])]
        if kind in (list, tuple, set):
            return [kind.__name__, *map(plain, x)]
        if kind is deque:
            return ["deque", x.maxlen, *map(plain, x)]
        if kind in (dict, Counter):
            return [kind.__name__, *map(plain, x.items())]
        if isinstance(x, np.generic):
            return x.item()
        if isinstance(x, datetime):  # it is only ever shown
            return str(x)
        if isinstance(x, Fitted):
            return ["model"]
        if _CLASSES.get(kind.__name__) is not kind:
            raise TypeError(f"Expected plain data in a unit's state, received {kind}.")
        return [kind.__name__, plain(x._asdict() if hasattr(x, "_asdict") else x.__getstate__())]

    return b"".join([json.dumps(plain(state)).encode(), _END_OF_JSON, *arrays])


def decode(saved: bytes, model: Fitted) -> Any:
    text, _, arrays = saved.partition(_END_OF_JSON)
    taken = 0

    def array(dtype: str, shape: list[int], size: int) -> np.ndarray:
        nonlocal taken
        taken += size
        return np.frombuffer(arrays[taken - size : taken], dtype).reshape(shape).copy()

    def built(x: Any) -> Any:
        match x:
            case ["array", *description]:
                return array(*description)
            case [("list" | "tuple" | "set" | "dict") as name, *items]:
                return {"list": list, "tuple": tuple, "set": set, "dict": dict}[name](
                    map(built, items)
                )
            case ["Counter", *items]:
                return Counter(dict(map(built, items)))
            case ["deque", most, *items]:
                return deque(map(built, items), most)
            case ["model"]:
                return model
            case [name, fields]:
                return _instance(_CLASSES[name], built(fields))
        return x

    return built(json.loads(text))


def _instance(kind: type, fields: dict[str, Any]) -> Any:
    if issubclass(kind, tuple):
        return kind(**fields)
    instance: Any = object.__new__(kind)
    vars(instance).update(fields)
    return instance
