"""The Tennessee Eastman process (Downs and Vogel 1993): its sensors and its faults."""

import numpy as np

from tefd_tf.data.runs import Runs

PERIOD = 180.0
TEST_ONSET = 160  # normal rows before the fault, in both data sets' test runs

_MEASURED = [
    ("A feed (stream 1)", "kscmh"),
    ("D feed (stream 2)", "kg/h"),
    ("E feed (stream 3)", "kg/h"),
    ("A and C feed (stream 4)", "kscmh"),
    ("Recycle flow (stream 8)", "kscmh"),
    ("Reactor feed rate (stream 6)", "kscmh"),
    ("Reactor pressure", "kPa gauge"),
    ("Reactor level", "%"),
    ("Reactor temperature", "°C"),
    ("Purge rate (stream 9)", "kscmh"),
    ("Separator temperature", "°C"),
    ("Separator level", "%"),
    ("Separator pressure", "kPa gauge"),
    ("Separator underflow (stream 10)", "m3/h"),
    ("Stripper level", "%"),
    ("Stripper pressure", "kPa gauge"),
    ("Stripper underflow (stream 11)", "m3/h"),
    ("Stripper temperature", "°C"),
    ("Stripper steam flow", "kg/h"),
    ("Compressor work", "kW"),
    ("Reactor cooling water outlet temperature", "°C"),
    ("Separator cooling water outlet temperature", "°C"),
    *[(f"Component {part} in reactor feed (stream 6)", "mol %") for part in "ABCDEF"],
    *[(f"Component {part} in purge gas (stream 9)", "mol %") for part in "ABCDEFGH"],
    *[(f"Component {part} in product (stream 11)", "mol %") for part in "DEFGH"],
]
_MANIPULATED = [
    "D feed valve (stream 2)",
    "E feed valve (stream 3)",
    "A feed valve (stream 1)",
    "A and C feed valve (stream 4)",
    "Compressor recycle valve",
    "Purge valve (stream 9)",
    "Separator liquid valve (stream 10)",
    "Stripper product valve (stream 11)",
    "Stripper steam valve",
    "Reactor cooling water valve",
    "Condenser cooling water valve",
]
_TAGS = {f"xmeas_{i}": tag for i, tag in enumerate(_MEASURED, 1)} | {
    f"xmv_{i}": (text, "%") for i, text in enumerate(_MANIPULATED, 1)
}
SENSORS = tuple(_TAGS)
DESCRIPTIONS = {name: text for name, (text, _) in _TAGS.items()}
UNITS = {name: unit for name, (_, unit) in _TAGS.items()}

# By class name.
FAULTS = {
    "1": "Step in the A/C feed ratio (stream 4)",
    "2": "Step in the B composition (stream 4)",
    "3": "Step in the D feed temperature (stream 2)",
    "4": "Step in the reactor cooling water inlet temperature",
    "5": "Step in the condenser cooling water inlet temperature",
    "6": "Loss of A feed (stream 1)",
    "7": "Loss of C header pressure (stream 4)",
    "8": "Random variation in the A, B, C feed composition (stream 4)",
    "9": "Random variation in the D feed temperature (stream 2)",
    "10": "Random variation in the C feed temperature (stream 4)",
    "11": "Random variation in the reactor cooling water inlet temperature",
    "12": "Random variation in the condenser cooling water inlet temperature",
    "13": "Slow drift in the reaction kinetics",
    "14": "Sticking reactor cooling water valve",
    "15": "Sticking condenser cooling water valve",
    **{str(number): "Undisclosed" for number in range(16, 21)},
    "21": "Stream 4 valve fixed at its steady-state position",
}


def plant_runs(
    values: np.ndarray,
    lengths: np.ndarray,
    faults: np.ndarray,
    faulty: np.ndarray,
    repeats: np.ndarray | None = None,
) -> Runs:
    """Runs from each one's length, fault number and repeat number, and a flag per faulty row."""
    numbers = np.union1d([0], faults)
    names = [str(fault) if fault else "normal" for fault in faults]
    if repeats is not None:
        names = [f"{name}-{repeat}" for name, repeat in zip(names, repeats, strict=True)]
    return Runs(
        values=values,
        sensors=SENSORS,
        bounds=np.r_[0, np.cumsum(lengths)],
        labels=np.repeat(np.searchsorted(numbers, faults), lengths) * faulty,
        classes=("normal", *map(str, numbers[1:])),
        names=tuple(names),
        groups=repeats,
        period=PERIOD,
        descriptions=dict(DESCRIPTIONS),
        units=dict(UNITS),
    )
