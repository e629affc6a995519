"""Figures as text, the same in the terminal and in the report."""

import math

from tefd_tf.evaluation import Evaluation, EventSummary
from tefd_tf.evaluation.metrics import HEADLINE_FALSE_ALARM_RATE

NOT_AVAILABLE = "n/a"
_TIME_UNITS = (("days", 86_400.0), ("h", 3_600.0), ("min", 60.0))
_FIXED_RATE = f"{HEADLINE_FALSE_ALARM_RATE:.0%}"
# Headings, and what each means where that is not plain.
FAULT_COLUMNS = {
    "fault": "",
    f"rate at {_FIXED_RATE}": f"the share of its rows named rightly at {_FIXED_RATE} false alarms",
    "as shipped": "the same with the model's own threshold",
    "detected": "the share called abnormal, under any name",
    "events": "how often it occurred",
    "missed": "how often no alarm answered",
    "to alarm": "",
    "to right name": "",
    "to clear": "",
}


def time_unit(seconds: float) -> tuple[str, float]:
    """The largest unit of which this is at least two, and its length in seconds."""
    return next((unit for unit in _TIME_UNITS if seconds >= 2 * unit[1]), ("s", 1.0))


def duration(amount: float, period: float | None) -> str:
    """`amount` is in seconds, or in rows if there is no sampling period."""
    if not math.isfinite(amount):
        return NOT_AVAILABLE if math.isnan(amount) else "never"
    if period is None:
        return f"{amount:,.0f} rows"
    name, seconds = time_unit(amount)
    return (
        f"{amount / seconds:.4g} {name}"
        if name == "s"
        else f"{round(amount / seconds, 1):g} {name}"
    )


def rate(value: float | None, style: str = ".3f") -> str:
    return NOT_AVAILABLE if value is None or math.isnan(value) else format(value, style)


def explained_headline(evaluation: Evaluation) -> dict[str, tuple[str, str]]:
    """The figures over all faults, by their captions, each with what it means."""
    alarms = evaluation.alarms
    false_alarms = f"{evaluation.false_alarms:,}"
    if not math.isnan(evaluation.false_alarms_per_day):
        false_alarms += f" ({evaluation.false_alarms_per_day:.2f} a day)"
    to_alarm, to_name, to_clear = _delays(alarms, evaluation.period)
    return {
        f"Diagnosis rate at {_FIXED_RATE} false alarms": (
            rate(evaluation.diagnosis_rate),
            f"The share of a fault's rows that get its name, averaged over faults, with the "
            f"threshold set so that {_FIXED_RATE} of normal rows are flagged. 1 is best.",
        ),
        "Diagnosis rate as shipped": (
            rate(evaluation.shipped_diagnosis_rate),
            "The same, with the model's own threshold. This is what an operator would get.",
        ),
        "False-alarm rate as shipped": (
            rate(evaluation.shipped_false_alarm_rate, ".1%"),
            "The share of normal rows that were called anything else.",
        ),
        "Accuracy": (rate(evaluation.accuracy), "The share of all rows that got the right state."),
        "Macro F1": (
            rate(evaluation.macro_f1),
            "Counts both misses and wrong calls, with each class weighing the same. 1 is best.",
        ),
        "False alarms": (false_alarms, "Alarms that were raised while the plant was normal."),
        "Events missed": (
            f"{alarms.missed:,} of {alarms.events:,}",
            "Occurrences of a fault that no alarm answered.",
        ),
        "Events never named": (
            f"{alarms.never_named:,} of {alarms.events:,}",
            "Occurrences in which no alarm ever had the right name.",
        ),
        "Median time to alarm": (
            to_alarm,
            "From a fault's start until an alarm. Half of the events took longer.",
        ),
        "Median time to right name": (to_name, "From a fault's start until the alarm names it."),
        "Median time to clear": (to_clear, "From a fault's end until no alarm stands."),
        "Rows with no data": (
            f"{evaluation.no_data_rows:,} of {evaluation.rows:,}",
            "Too few readings to judge. During a fault they count as misses.",
        ),
    }


def headline(evaluation: Evaluation) -> dict[str, str]:
    return {caption: text for caption, (text, _) in explained_headline(evaluation).items()}


def caveats(evaluation: Evaluation) -> list[str]:
    """What a reader must know before trusting the figures."""
    texts = []
    if evaluation.training_overlap > 0:
        texts.append(
            f"This data overlaps the training data: the model has seen "
            f"{100 * evaluation.training_overlap:.3g}% of its rows, so the figures flatter it."
        )
    if evaluation.stopped_rows:
        texts.append(
            f"The plant was off in {evaluation.stopped_rows:,} rows, which are not scored."
        )
    if not all(fault.known for fault in evaluation.faults):
        texts.append("A fault that is new to the model counts as named when it is called unknown.")
    return texts


def fault_rows(evaluation: Evaluation) -> list[dict[str, str]]:
    """The table of faults, each row by the headings of `FAULT_COLUMNS`."""
    rows = [
        (
            fault.name if fault.known else f"{fault.name} (new to the model)",
            rate(fault.diagnosis_rate),
            rate(fault.shipped_diagnosis_rate),
            rate(fault.shipped_detection_rate),
            f"{fault.alarms.events:,}",
            f"{fault.alarms.missed:,}",
            *_delays(fault.alarms, evaluation.period),
        )
        for fault in evaluation.faults
    ]
    return [dict(zip(FAULT_COLUMNS, row, strict=True)) for row in rows]


def _delays(alarms: EventSummary, period: float | None) -> list[str]:
    delays = (alarms.detection_delay, alarms.naming_delay, alarms.clearing_delay)
    return [duration(delay, period) for delay in delays]
