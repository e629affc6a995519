import numpy as np
import pytest

from tefd_tf.alarms.machine import AlarmMachine
from tefd_tf.alarms.table import find_alarms
from tefd_tf.delays import Delays
from tefd_tf.errors import InputError

DELAYS = Delays(on=3, off=4, rename=2)
NO_DATA = 9


def log_of(*runs, delays=DELAYS):
    state = np.array([int(digit) for digit in "".join(runs)])
    return find_alarms(state, np.cumsum([0, *map(len, runs)]), delays)


def events(log):
    return [(change.event, change.row, change.name) for change in log.changes]


def test_an_alarm_is_raised_renamed_and_cleared_on_the_exact_rows():
    log = log_of("0110121121220001000000")
    assert events(log) == [("raised", 6, 1), ("renamed", 11, 2), ("cleared", 19, 2)]
    assert "".join(map(str, log.shown())) == "0000001111122222222000"
    assert (log.alarms[0].onset, log.alarms[0].start, log.alarms[0].end) == (4, 6, 19)


def test_nothing_carries_over_between_runs():
    log = log_of("011", "10111", "110")
    assert events(log) == [("raised", 7, 1), ("ended", 7, 1)]
    assert "".join(map(str, log.shown())) == "00000001000"
    assert not log.alarms[0].cleared


def test_no_data_raises_an_alarm_and_never_clears_one():
    assert events(log_of("09990000")) == [("raised", 3, 9), ("cleared", 7, 9)]
    log = log_of("111" + "9" * 50)
    assert events(log) == [("raised", 2, 1), ("renamed", 4, 9), ("ended", 52, 9)]
    assert log.alarms[0].verdict(NO_DATA) == 1


def test_the_verdict_is_the_name_with_most_rows_not_the_first_or_last():
    (alarm,) = log_of("2222" + "1" * 20 + "333" + "0000").alarms
    assert list(alarm.support) == [2, 1, 3]
    assert alarm.verdict(NO_DATA) == 1


def shown_by_definition(state, delays):
    shown, name = [], 0
    for row in range(len(state)):
        on, off, rename = (state[: row + 1][-n:] for n in (delays.on, delays.off, delays.rename))
        if not name:
            name = state[row] if len(on) == delays.on and on.all() else 0
        elif len(off) == delays.off and not off.any():
            name = 0
        elif state[row] and len(rename) == delays.rename and (rename == state[row]).all():
            name = state[row]
        shown.append(name)
    return shown


@pytest.mark.parametrize("seed", range(25))
def test_batch_agrees_with_row_by_row_and_with_the_definition(seed):
    rng = np.random.default_rng(seed)
    state = np.repeat(rng.choice(4, 150, p=[0.55, 0.15, 0.15, 0.15]), rng.integers(1, 6, 150))
    delays = Delays(*rng.integers(1, 7, 3).tolist())
    log = find_alarms(state, np.array([0, len(state)]), delays)
    machine = AlarmMachine(delays)
    live = [machine.feed(code) for code in state.tolist()] + [machine.end_run()]
    assert log.changes
    assert log.changes == [change for change in live if change]
    assert log.shown().tolist() == shown_by_definition(state, delays)


def test_a_delay_below_one_row_is_refused():
    with pytest.raises(InputError, match="alarm delays"):
        Delays(on=0)
