"""What training found out about its data, and about the model."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class ClassValidation:
    """Attributes:
    name: the class.
    events: how many independent events of it training saw.
    rows: how many rows.
    rate: the share of its held-out rows that were named correctly at the model's threshold; None
        if none was held out.
    confusable_with_normal: a fault of which most held-out rows were called normal.
    same_event: the held-out rows were blocks of time from the one event, which flatters `rate`.
    """

    name: str
    events: int
    rows: int
    rate: float | None
    confusable_with_normal: bool
    same_event: bool


@dataclass(frozen=True)
class Findings:
    """Attributes:
    smallest_shift: by tag, about the smallest lasting shift that raises an alarm, in plant units;
        None if no shift would.
    remarks: sentences on what the model is deaf to, and on what was left out of training.
    unlogged: stretches that were labelled normal and look like a fault. Each has the run columns,
        `start`, `end` and `fault`, as text, like a row of an event log.
    """

    smallest_shift: dict[str, float | None] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    unlogged: list[dict[str, str]] = field(default_factory=list)
