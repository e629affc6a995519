import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from tefd_tf import InputError, read_table
from tefd_tf.datasets import load_braatz
from tefd_tf.reading import read_with
from tests.plant_tables import noted, plant, read

TABLE = plant()
UNLABELLED = TABLE.drop(columns="label")


def labelled(*labels, **options):
    runs = read(TABLE[: len(labels)].assign(label=pd.Series(labels, dtype=object)), **options).runs
    return runs.classes, runs.labels.tolist()


def log(*events, **columns):
    """Events as (first row, last row, fault)."""
    times = TABLE["time"]
    rows = [(times[first], times.get(last), fault) for first, last, fault in events]
    return pd.DataFrame(rows, columns=["start", "end", "fault"]).assign(**columns)


def test_spellings_of_a_class_merge_and_blanks_are_unlabelled():
    assert labelled(10, "2.0", 0.0, 2, None, "", "NA") == (
        ("0", "2", "10"),
        [2, 1, 0, 1, -1, -1, -1],
    )


def test_the_normal_class_is_obvious_or_named():
    assert labelled("leak", "OK")[0] == ("OK", "leak")
    assert labelled(0, 1, normal=1)[0] == ("1", "0")
    for labels, options in [(("a", "b"), {}), (("0", "ok"), {}), (("0", "1"), {"normal": "fine"})]:
        with pytest.raises(InputError, match="normal="):
            labelled(*labels, **options)
    with pytest.raises(InputError, match="one class only"):
        labelled("leak", "leak")


def test_classes_merge_and_are_excluded():
    found = labelled(0, 102, 2, "Shutdown", relabel={102: 2}, exclude="shutdown")
    assert found == (("0", "2"), [0, 1, 1, -1])
    with pytest.raises(InputError, match="'shutdwn'"):
        labelled(0, "shutdown", exclude="shutdwn")


def test_a_class_never_takes_the_name_of_a_state():
    assert labelled("normal", "unknown", "no_data")[0][1:] == ("no_data (class)", "unknown (class)")


def test_continuous_labels_are_refused():
    with pytest.raises(InputError, match="continuous"):
        read(UNLABELLED, label="flow")


def test_an_unnamed_label_column_is_used_but_never_as_a_sensor():
    assert read(TABLE).runs.classes == ("normal", "leak")
    for reading in (read(TABLE, ignore="label"), read(TABLE.assign(label=0))):
        assert reading.runs.labels is None
        assert reading.runs.sensors == ("flow", "pressure", "pump")


def test_new_labels_take_the_models_spelling():
    schema = read(TABLE).schema
    runs = read_with(schema, TABLE[:3].assign(label=["LEAK", "0", "fire"]), labels=True).runs
    assert (runs.classes, runs.labels.tolist()) == (("normal", "fire", "leak"), [2, 0, 1])
    assert read_with(schema, TABLE[30:], labels=True).runs.classes == ("normal", "leak")
    with pytest.raises(InputError, match="events="):
        read_with(schema, UNLABELLED, labels=True)


def test_events_label_their_rows_and_the_rest_is_normal():
    events = log((5, 9, "leak"), (9, 11, "clog"), (20, 29, "stop"), (55, None, "leak"))
    runs = read(TABLE, events=events, exclude="stop", recovery=120).runs
    assert runs.classes == ("normal", "clog", "leak")
    assert_array_equal(
        runs.labels, np.repeat([0, 2, 1, -1, 0, -1, 0, 2], [5, 4, 3, 2, 6, 10, 25, 5])
    )
    assert runs.sensors == ("flow", "pressure", "pump")


def test_rows_in_two_different_events_are_unlabelled():
    reading = read(UNLABELLED, events=log((2, 6, "a"), (4, 8, "b")))
    assert reading.runs.labels[:10].tolist() == [0, 0, 1, 1, -1, -1, -1, 2, 2, 0]


def test_an_event_may_name_its_run_or_file(tmp_path):
    for name in "ab":
        UNLABELLED.to_csv(tmp_path / f"{name}.csv", index=False)
    events = log((0, 9, "leak"), (0, 9, "leak"), run=["b", "c"])
    events.rename(columns={"start": "Start time"}).to_csv(tmp_path / "log.csv", sep=";")
    reading = read(tmp_path, events=tmp_path / "log.csv")
    assert np.flatnonzero(reading.runs.labels).tolist() == list(range(60, 70))
    assert noted(reading, "no row of this data: 1 of 2")


def test_a_log_with_dates_and_times_apart():
    events = pd.DataFrame(
        {"start date": "13.03.2024", "start time": "08:02", "end date": "13.03.2024"}
        | {"end time": "08:03", "fault": ["leak"]}
    )
    assert np.flatnonzero(read(UNLABELLED, events=events).runs.labels).tolist() == [2, 3]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"end": pd.Timestamp("2024-03-13")}, "the start first"),
        ({"start": "2023-01-01", "end": "2023-01-02"}, "No event covers a row"),
        ({"start": 5, "end": 9}, "has none"),
        ({"start": "2024-03-13 08:00Z", "end": "2024-03-13 08:05Z"}, "timezone="),
    ],
)
def test_a_log_that_does_not_fit_the_data_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        read(UNLABELLED, events=log((5, 9, "leak"), **change))


def test_runs_joined_into_one_history_keep_their_labels():
    runs = load_braatz()[1]
    history = pd.DataFrame(runs.values, columns=list(runs.sensors))
    history.index = times = pd.date_range("2024-01-01", periods=len(history), freq="3min")
    starts, stops, faults = runs.events()
    events = pd.DataFrame({"start": times[starts], "end": times[stops - 1], "fault": faults})
    joined = read(history, events=events[faults > 0]).runs
    assert (len(joined), joined.period, joined.classes) == (1, 180, runs.classes)
    assert_array_equal(joined.labels, runs.labels)
    assert_array_equal(joined.values, runs.values)


def test_a_group_that_changes_within_a_run_cuts_it():
    table = TABLE.assign(shift=np.repeat([7, 8, 7], 20))
    assert_array_equal(read_table(table, group="shift")["shift"], table["shift"])
    runs = read(table, group="shift").runs
    assert runs.groups.tolist() == [0, 1, 0]
    assert "shift" not in runs.sensors


@pytest.mark.parametrize(
    ("names", "options"),
    [
        (["Time raised", "Time cleared", "Alarm text"], {}),
        (["Von", "Bis", "Meldung"], {}),
        (["Von", "Bis", "Meldung", "Schicht"], {"event_columns": "Von,Bis,Meldung"}),
    ],
)
def test_a_log_whose_columns_have_other_names(tmp_path, names, options):
    events = log((5, 9, "leak"), shift="early").iloc[:, : len(names)].set_axis(names, axis=1)
    path = tmp_path / "log.csv"
    path.write_text("# Exported on 1 April\n#\n# Line: 4\n" + events.to_csv(index=False))
    runs = read(UNLABELLED, events=path, **options).runs
    assert (runs.classes[1], np.flatnonzero(runs.labels).tolist()) == ("leak", [5, 6, 7, 8, 9])
    if options:
        with pytest.raises(InputError, match="event_columns="):
            read(UNLABELLED, events=path)
