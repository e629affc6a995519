"""Figures as text, the same in the terminal and in the report."""

import math

from tefd_tf.evaluation import Evaluation, EventSummary
from tefd_tf.evaluation.metrics import HEADLINE_FALSE_ALARM_RATE

NOT_AVAILABLE = "n/a"
_TIME_UNITS = (("days", 86_400.0), ("h", 3_600.0), ("min", 60.0))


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


def headline(evaluation: Evaluation) -> dict[str, str]:
    """The figures over all faults, by their captions."""
    alarms = evaluation.alarms
    false_alarms = f"{evaluation.false_alarms:,}"
    if not math.isnan(evaluation.false_alarms_per_day):
        false_alarms += f" ({evaluation.false_alarms_per_day:.2f} a day)"
    at_fixed_rate = f"Diagnosis rate at {HEADLINE_FALSE_ALARM_RATE:.0%} false alarms"
    return {
        at_fixed_rate: rate(evaluation.diagnosis_rate),
        "Diagnosis rate as shipped": rate(evaluation.shipped_diagnosis_rate),
        "False-alarm rate as shipped": rate(evaluation.shipped_false_alarm_rate, ".1%"),
        "Accuracy": rate(evaluation.accuracy),
        "Macro F1": rate(evaluation.macro_f1),
        "False alarms": false_alarms,
        "Events missed": f"{alarms.missed:,} of {alarms.events:,}",
        "Events never named": f"{alarms.never_named:,} of {alarms.events:,}",
        **{
            f"Median time {what}": text for what, text in _delays(alarms, evaluation.period).items()
        },
        "Rows with no data": f"{evaluation.no_data_rows:,} of {evaluation.rows:,}",
    }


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
    """The table of faults, each row by its column headings."""
    return [
        {
            "fault": fault.name if fault.known else f"{fault.name} (new to the model)",
            f"rate at {HEADLINE_FALSE_ALARM_RATE:.0%}": rate(fault.diagnosis_rate),
            "as shipped": rate(fault.shipped_diagnosis_rate),
            "detected": rate(fault.shipped_detection_rate),
            "events": f"{fault.alarms.events:,}",
            "missed": f"{fault.alarms.missed:,}",
            **_delays(fault.alarms, evaluation.period),
        }
        for fault in evaluation.faults
    ]


def _delays(alarms: EventSummary, period: float | None) -> dict[str, str]:
    return {
        "to alarm": duration(alarms.detection_delay, period),
        "to right name": duration(alarms.naming_delay, period),
        "to clear": duration(alarms.clearing_delay, period),
    }
