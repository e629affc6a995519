import numpy as np
import pandas as pd
import pytest

from tefd_tf.alarms.log import find_alarms
from tefd_tf.alarms.machine import AlarmMachine
from tefd_tf.delays import DEFAULT_DELAYS, Delays
from tefd_tf.errors import InputError

DELAYS = Delays(on=3, off=4, rename=2)  # so a takeover needs 20 rows, and a lead-in has up to 60
CODES = "0123u-b."  # normal, three faults, unknown, no_data, bad_sensor, stopped
CLASSES, NO_DATA, BAD_SENSOR = 4, 5, 6


def log_of(*runs, delays=DELAYS):
    """Each `b` suspects the flow."""
    marks = "".join(runs)
    state = np.array([CODES.index(mark) for mark in marks])
    suspect = pd.Categorical(["flow" * (mark == "b") for mark in marks])
    return find_alarms(state, np.cumsum([0, *map(len, runs)]), delays, CLASSES, suspect)


def spans(log):
    return [(CODES[alarm.verdict], alarm.start, alarm.end, alarm.ending) for alarm in log.alarms]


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
    assert log.alarms[0].ending == "run_ended"


def test_no_data_raises_an_alarm_and_never_clears_one():
    assert events(log_of("0---0000")) == [("raised", 3, NO_DATA), ("cleared", 7, NO_DATA)]
    log = log_of("111" + "-" * 50)
    assert events(log) == [("raised", 2, 1), ("renamed", 4, NO_DATA), ("ended", 52, NO_DATA)]
    assert log.alarms[0].verdict == 1


def test_the_verdict_is_the_name_with_most_rows_not_the_first_or_last():
    (alarm,) = log_of("2222" + "1" * 20 + "333" + "0000").alarms
    assert list(alarm.support) == [2, 1, 3]
    assert alarm.verdict == 1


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
def test_the_shown_name_follows_the_definition(seed):
    rng = np.random.default_rng(seed)
    state = np.repeat(rng.choice(4, 150, p=[0.55, 0.15, 0.15, 0.15]), rng.integers(1, 6, 150))
    delays = Delays(*rng.integers(1, 7, 3).tolist())
    log = find_alarms(state, np.array([0, len(state)]), delays, CLASSES)
    assert log.changes
    assert log.shown().tolist() == shown_by_definition(state, delays)


@pytest.mark.parametrize("seed", range(25))
def test_batch_agrees_with_row_by_row(seed):
    rng = np.random.default_rng(seed)
    lengths = rng.choice([1, 2, 3, 9, 25, 70, 200], 200)
    codes = rng.choice(len(CODES), 200, p=[0.1, 0.2, 0.15, 0.1, 0.2, 0.1, 0.12, 0.03])
    state = np.repeat(codes, lengths)
    suspect = np.repeat(np.where(codes == BAD_SENSOR, rng.choice(["a", "b"], 200), ""), lengths)
    delays = Delays(*rng.integers(1, 5, 3).tolist())
    log = find_alarms(state, np.array([0, len(state)]), delays, CLASSES, pd.Categorical(suspect))
    machine = AlarmMachine(delays, CLASSES)
    live = [change for row in zip(state, suspect, strict=True) for change in machine.feed(*row)]
    assert log.changes == live + machine.end_run()
    edges = [row for alarm in log.alarms for row in (alarm.onset, alarm.start, alarm.end)]
    assert edges == sorted(edges)
    assert any(alarm.ending == "superseded" for alarm in log.alarms)
    assert all(alarm.support[alarm.verdict] for alarm in log.alarms)


def test_a_stop_raises_no_alarm_and_ends_one_without_clearing_it():
    assert events(log_of("00" + "." * 50 + "11.11.00")) == []
    log = log_of("1111...0000")
    assert events(log) == [("raised", 2, 1), ("ended", 4, 1)]
    assert spans(log) == [("1", 2, 4, "stopped")]
    assert "".join(map(str, log.shown())) == "00110000000"


def test_a_bad_sensor_raises_an_alarm_that_names_its_tag():
    log = log_of("00" + "b" * 10 + "0000")
    assert events(log) == [("raised", 4, BAD_SENSOR), ("cleared", 15, BAD_SENSOR)]
    assert log.alarms[0].suspects == {"flow": 4}


def test_a_fault_stands_under_its_name_when_its_tag_is_lost():
    log = log_of("1" * 6 + "b" * 300 + "-" * 5 + "b" * 5)
    assert events(log)[:2] == [("raised", 2, 1), ("updated", 7, 1)]
    assert events(log)[2:] == [("renamed", 307, NO_DATA), ("renamed", 312, 1), ("ended", 315, 1)]
    assert (spans(log), log.alarms[0].suspects) == ([("1", 2, 315, "run_ended")], {"flow": 7})


def test_a_flicker_of_a_fault_does_not_rename_a_bad_sensor_for_good():
    log = log_of("b" * 100 + "1" * 5 + "b" * 100)
    assert (spans(log), log.shown()[-1]) == ([("b", 2, 204, "run_ended")], BAD_SENSOR)


@pytest.mark.parametrize("between", ["", "u" * 30, "u3u3uu33u0u"])
def test_a_fault_that_follows_another_gets_its_own_alarm_from_its_own_start(between):
    log = log_of("1" * 100 + between + "2" * 50)
    last = 149 + len(between)
    assert spans(log) == [("1", 2, 99, "superseded"), ("2", 102, last, "run_ended")]
    assert list(log.alarms[0].support) == [1]
    assert 1 not in log.alarms[1].support
    assert log.shown()[2:].all()


@pytest.mark.parametrize(("first", "second"), ["u1", "b1", "-1", "bu", "-u", "-b"])
def test_a_long_vague_alarm_does_not_swallow_the_next(first, second):
    log = log_of(first * 200 + second * 30)
    assert spans(log) == [(first, 2, 199, "superseded"), (second, 202, 229, "run_ended")]


def test_a_fault_long_after_anothers_tail_began_starts_when_it_does():
    assert spans(log_of("1" * 50 + "u" * 200 + "2" * 30))[1][:2] == ("2", 252)


@pytest.mark.parametrize(
    "marks",
    [
        "1" * 50 + "2" * 19 + "1" * 50,
        "u" * 55 + "1" * 30,
        "b" * 55 + "1" * 30,
        "2" * 15 + "1" * 100,
        "1" * 30 + "u" * 500,
        "1" * 30 + "b" * 500 + "1" * 30,
        "1" * 30 + "-" * 500 + "1" * 30,
        "1" * 400 + ("2" * 12 + "u" * 8 + "3" * 15 + "000" + "2" * 6 + "u" * 20) * 20,
    ],
    ids=["flicker", "lead-in", "one tag first", "wrong name", "tail", "tag", "lost", "swings"],
)
def test_these_stay_one_alarm(marks):
    (alarm,) = log_of(marks).alarms
    assert (alarm.start, alarm.end) == (2, len(marks) - 1)
    assert alarm.verdict == 1


def test_random_swings_after_a_fault_stay_one_alarm():
    rng = np.random.default_rng(0)
    swings = [
        "".join(np.repeat(rng.choice([*"123uu"], 30), rng.integers(1, 13, 30))) for _ in range(50)
    ]
    assert len(log_of(*("1" * 200 + each for each in swings), delays=DEFAULT_DELAYS).alarms) == 50


def test_a_delay_below_one_row_is_refused():
    with pytest.raises(InputError, match="alarm delays"):
        Delays(on=0)
