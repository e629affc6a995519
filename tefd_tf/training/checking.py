"""From a user's labelled runs to `Prepared`, without the rows that would teach the wrong thing."""

from dataclasses import dataclass, replace

import numpy as np

from tefd_tf.data.runs import Runs
from tefd_tf.data.thinning import excerpt, thinned_rows
from tefd_tf.settings import Settings
from tefd_tf.training.audit import audit
from tefd_tf.training.cleaning import without_glitches, without_informative_blanks
from tefd_tf.training.front import Prepared, following_through, most_rows, prepare

_TRIAL_STEPS = 100  # a fit of fewer steps only tries things out, and the audit would outlast it


@dataclass(frozen=True, eq=False)
class Checked:
    """Attributes:
    prepared: of all the running rows, or an even sample of a very large history.
    glitches: how many readings were taken as missing, for each tag that had any.
    unlogged: the first and last row, among the user's, and the likeliest fault of each stretch that
        the log seems to lack.
    recovering: how many rows were left out because the plant had not yet recovered from a fault.
    """

    prepared: Prepared
    glitches: dict[str, int]
    unlogged: list[tuple[int, int, int]]
    recovering: int


def check_and_prepare(runs: Runs, settings: Settings) -> Checked:
    rows = thinned_rows(runs, most_rows(runs))
    rows = rows if runs.stopped is None else rows[~runs.stopped[rows]]
    runs, glitches = without_glitches(excerpt(runs, rows))
    runs = without_informative_blanks(runs)
    prepared = prepare(runs, settings)
    if len(runs.classes) == 1 or (settings.steps or _TRIAL_STEPS) < _TRIAL_STEPS:
        return Checked(prepared, glitches, [], 0)
    found = audit(prepared, settings)
    if np.any(found.labels != runs.labels):
        del prepared  # its rows are as large as those that are about to be made
        prepared = prepare(replace(runs, labels=found.labels), settings, found.unseen)
    elif prepared.memory and found.unseen:
        prepared = following_through(prepared, settings, found.unseen)
    unlogged = [
        (int(rows[start]), int(rows[stop - 1]), fault) for start, stop, fault in found.unlogged
    ]
    return Checked(prepared, glitches, unlogged, found.recovering)
