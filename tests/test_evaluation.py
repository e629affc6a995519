import json
import math

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, confusion_matrix, f1_score

from tefd_tf.data.runs import Runs
from tefd_tf.data.states import state_names
from tefd_tf.delays import Delays
from tefd_tf.errors import InputError
from tefd_tf.evaluation import evaluate
from tefd_tf.inference.diagnosis import Diagnosis

CLASSES = ("ok", "leak", "clog")  # then unknown is 3, no_data 4, bad_sensor 5 and stopped 6
DELAYS = Delays(on=2, off=3, rename=2)


def runs_of(labels, classes=CLASSES, bounds=None, period=60.0):
    bounds = np.array(bounds or [0, len(labels)])
    values = np.zeros((len(labels), 1))
    return Runs(values, ("a",), bounds, np.array(labels), classes, period=period)


def diagnosis_of(state, score=None, fault=None):
    state = np.array(state)
    score = (state != 0).astype(float) if score is None else score
    fault = np.clip(state, 1, 2) if fault is None else fault
    return Diagnosis(CLASSES, np.zeros((len(state), 3)), score, state, fault)


def digits(text):
    return [-1 if mark == "." else int(mark) for mark in text.replace(" ", "")]


@pytest.mark.parametrize("seed", range(3))
def test_row_figures_match_scikit_learn_with_classes_matched_by_name(seed):
    rng = np.random.default_rng(seed)
    labels, state = rng.integers(-1, 4, 900), rng.integers(0, 5, 900)
    result = evaluate(runs_of(labels, ("normal", "clog", "surge", "leak")), diagnosis_of(state))

    scored = (labels >= 0) & (np.arange(900) >= 11)
    truth = np.array(["ok", "clog", "unknown", "leak"])[labels[scored]]
    called = np.array(state_names(CLASSES))[state[scored]]
    assert result.accuracy == pytest.approx(accuracy_score(truth, called))
    f1 = f1_score(truth, called, labels=np.unique(truth), average="macro")
    assert result.macro_f1 == pytest.approx(f1)
    square = confusion_matrix(truth, called, labels=result.states)
    assert result.confusion == square[[0, 2, 3, 1]].tolist()
    assert [fault.known for fault in result.faults] == [True, False, True]
    assert result.no_data_rows == (called == "no_data").sum()
    normal = called[(truth == "ok") & (called != "no_data")]
    assert result.shipped_false_alarm_rate == pytest.approx(np.mean(normal != "ok"))


def test_the_headline_sets_its_own_threshold_and_no_data_is_a_miss():
    labels = [0] * 111 + [1] * 4
    score = np.r_[np.zeros(11), np.arange(100.0), 97, 98, 200, 200]
    state = [0] * 111 + [0, 0, 1, 4]
    result = evaluate(runs_of(labels), diagnosis_of(state, score, np.ones(115, int)))
    assert (result.diagnosis_rate, result.shipped_diagnosis_rate) == (0.5, 0.25)


def test_alarm_figures_worked_by_hand():
    labels = digits("0000000000 0000111111 1100000000 0022222000 0000000000")
    state = digits("0022000000 0000033111 1111000000 0000000000 0444400000")
    result = evaluate(runs_of(labels), diagnosis_of(state), DELAYS)
    leak, clog = (fault.alarms for fault in result.faults)
    assert (leak.detection_delay, leak.naming_delay, leak.clearing_delay) == (120, 240, 240)
    assert (clog.missed, clog.never_named, clog.detection_delay) == (1, 1, math.inf)
    assert result.alarms.naming_delay == math.inf  # the miss is not dropped from the median
    assert result.false_alarms == 1
    assert result.false_alarms_per_day == pytest.approx(1 / (33 / 1440))


def test_an_old_wrong_alarm_or_lost_data_does_not_detect_an_event():
    labels = digits("0000000000 0011111111" * 2)
    state = digits("0000000022 2222222222 0000000000 0044444444")
    result = evaluate(runs_of(labels, bounds=[0, 20, 40]), diagnosis_of(state), DELAYS)
    assert (result.alarms.events, result.alarms.missed) == (2, 2)


def test_stopped_rows_are_not_scored_and_a_stop_is_not_a_clearing():
    labels = digits("0000000000 0011111111 1111000000 0000222200 0000000000")
    state = digits("0000000000 0011111111 6666666000 0066666666 0000000000")
    result = evaluate(runs_of(labels), diagnosis_of(state), DELAYS)
    assert (result.rows, result.stopped_rows) == (39 - 15, 15)
    assert (result.accuracy, result.shipped_false_alarm_rate, result.false_alarms) == (1, 0, 0)
    assert (result.alarms.events, result.alarms.missed) == (1, 0)
    assert math.isnan(result.alarms.clearing_delay)


def test_a_bad_sensor_on_normal_rows_is_a_false_alarm():
    state = digits("0000000000 0555550000 0")
    result = evaluate(runs_of([0] * 21), diagnosis_of(state), DELAYS)
    assert (result.false_alarms, result.shipped_false_alarm_rate) == (1, 0.5)


def test_json_is_strict_when_a_figure_cannot_be_had():
    result = evaluate(runs_of([1] * 20, period=None), diagnosis_of([0] * 20))
    fields = json.loads(result.to_json(), parse_constant=pytest.fail)
    assert fields["diagnosis_rate"] is None
    assert fields["shipped_diagnosis_rate"] == 0
    assert fields["delay_unit"] == "rows"
    assert fields["alarms"]["missed"] == 1


def test_data_without_scored_rows_is_refused():
    with pytest.raises(InputError, match="Nothing to score"):
        evaluate(runs_of([0] * 11 + [-1] * 5), diagnosis_of([0] * 16))
