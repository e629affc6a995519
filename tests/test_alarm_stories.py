"""What an operator is told, live and from a file, as scripted things happen to a plant."""

import json
import os
import sys
import threading

import numpy as np
import pandas as pd
import pytest
import scripted
from typer.testing import CliRunner

import tefd_tf.model
from tefd_tf.alarms.explain import explain_alarms
from tefd_tf.alarms.monitor import Monitor
from tefd_tf.alarms.table import alarm_table
from tefd_tf.cli import app
from tefd_tf.errors import InputError

LEAK, CLOG, LEVEL = {"pressure": -5}, {"flow": -7}, "level, top"


@pytest.fixture(autouse=True)
def plant(monkeypatch, tmp_path):
    model = scripted.ScriptedModel()
    scripted.install(monkeypatch)
    monkeypatch.setattr(tefd_tf.model, "load", lambda path: model)
    monkeypatch.chdir(tmp_path)
    return model


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


def replay(monitor, table):
    return [change for row in table.to_dict("records") for change in monitor.update(row)]


def brief(changes):
    """Times are in rows."""
    return [(each.event, each.state, each.start / 60, each.time / 60) for each in changes]


def batch(plant, table, **options):
    return alarm_table(*plant.read(table, **options), model=plant)


def tefd(command, stdin=None):
    result = CliRunner().invoke(app, command.split(), stdin, catch_exceptions=False, color=True)
    assert result.exit_code == 0, result.output
    return result


def test_a_stop_ends_the_alarm_and_says_so(plant):
    table = plant.table(("leak", 10, LEAK), ("stopped", 30), ("normal", 10))
    changes = replay(Monitor(plant), table)
    assert brief(changes) == [("raised", "leak", 3, 3), ("ended", "leak", 3, 10)]
    (alarm,) = batch(plant, table).itertuples()
    assert (alarm.end, alarm.cleared) == (600, False)
    assert alarm.note == changes[1].note == "The plant stopped."


def test_a_bad_sensor_is_named_everywhere(plant):
    table = plant.table(("normal", 5), ("bad_sensor", 10, {LEVEL: 3}))
    for alarms in (batch(plant, table), explain_alarms(plant, *plant.read(table))):
        assert alarms[["state", "suspect"]].to_numpy().tolist() == [["bad_sensor", LEVEL]]
    printed = tefd("monitor model --states", table.to_csv(index=False)).stdout.splitlines()
    records = pd.DataFrame(map(json.loads, printed)).set_index("event")
    assert records.loc["row", "suspect"].tolist() == [[]] * 5 + [[LEVEL]] * 10
    raised = records.loc["raised"]
    assert (raised["state"], raised["suspect"]) == ("bad_sensor", [LEVEL])


def test_an_alarm_stands_under_its_name_and_says_that_its_tag_is_lost(plant):
    table = plant.table(("leak", 10, {LEVEL: 6}), ("bad_sensor", 200, {LEVEL: np.nan}))
    monitor = Monitor(plant)
    changes = replay(monitor, table)
    assert brief(changes) == [("raised", "leak", 3, 3), ("updated", "leak", 3, 13)]
    assert (monitor.alarm.note, monitor.alarm.suspect) == (f"{LEVEL} is lost.", [LEVEL])
    (alarm,) = explain_alarms(plant, *plant.read(table)).itertuples()
    assert (alarm.state, alarm.cleared, alarm.sensor) == ("leak", False, LEVEL)
    assert alarm.note == f"At 780, {LEVEL} is lost."


def test_a_second_fault_has_its_own_start_and_sensors(plant):
    table = plant.table(("leak", 100, LEAK), ("unknown", 10, CLOG), ("clog", 60, CLOG))
    changes = replay(Monitor(plant), table)
    assert brief(changes)[-2:] == [("ended", "leak", 3, 99), ("raised", "clog", 103, 149)]
    assert [each.sensors[0].sensor for each in changes[-2:]] == ["pressure", "flow"]
    explained = explain_alarms(plant, *plant.read(table))
    assert explained[["state", "start", "end", "sensor"]].to_numpy().tolist() == [
        ["leak", 3 * 60, 99 * 60, "pressure"],
        ["clog", 103 * 60, 169 * 60, "flow"],
    ]


@pytest.mark.parametrize(
    ("later", "row"),
    [
        ({"pressure": -40, "flow": 4}, 210),
        (CLOG, 210),
        ({"pressure": -40, "flow": np.linspace(0, 80, 2000)}, 1220),
    ],
    ids=["a far weaker one joins", "another takes over", "a slow one takes over"],
)
def test_a_standing_unknown_tells_of_new_sensors_once(plant, later, row):
    table = plant.table(("unknown", 195, {"pressure": -40}), ("unknown", 2000, later))
    raised, updated, *more = replay(Monitor(plant), table)
    assert (raised.sensors[0].sensor, more) == ("pressure", [])
    assert (updated.event, updated.note, updated.start) == ("updated", "flow joined.", 180)
    assert updated.time <= row * 60
    assert "flow" in [each.sensor for each in updated.sensors]
    assert batch(plant, table)["note"].tolist() == [f"At {updated.time}, flow joined."]


def test_a_spike_or_a_named_faults_spread_is_no_news(plant):
    spike = [("unknown", 100, LEAK), ("unknown", 1, {"flow": 90}), ("unknown", 50, LEAK)]
    for spells in (spike, [("leak", 100, LEAK), ("leak", 50, LEAK | CLOG)]):
        assert len(replay(Monitor(plant), plant.table(*spells))) == 1
        assert batch(plant, plant.table(*spells))["note"].tolist() == [""]


@pytest.mark.parametrize("column", ["run", "unit"])
def test_two_interleaved_faulty_units_give_two_alarms(plant, column):
    first = plant.table(("normal", 5), ("leak", 20, LEAK), line="A")
    second = plant.table(("normal", 9), ("clog", 16, CLOG), line="B")
    table = pd.concat([first, second]).sort_values("time", kind="stable")
    monitor = Monitor(plant, **{column: "line"})
    changes = replay(monitor, table)
    assert brief(changes) == [("raised", "leak", 8, 8), ("raised", "clog", 12, 12)]
    assert [each.run for each in changes] == [{"line": "A"}, {"line": "B"}]
    assert monitor.alarms == {"A": changes[0], "B": changes[1]}
    assert batch(plant, table, **{column: "line"})["start"].tolist() == [480, 720]


def test_the_next_run_ends_a_runs_alarm_unless_that_run_goes_on(plant):
    clock = Clock()
    monitor = Monitor(plant, clock=clock, run="batch")
    first = plant.table(("leak", 20, LEAK), batch="A")
    replay(monitor, first[:10])
    assert brief(replay(monitor, plant.table(("normal", 2), batch="B"))) == [
        ("ended", "leak", 3, 9)
    ]
    clock.now = 301
    assert [each.run for each in monitor.check()] == [{"batch": "B"}]
    assert brief(replay(monitor, first[10:])) == [("raised", "leak", 3, 10)]


def test_silence_raises_no_data_once_and_clears_when_rows_return(plant):
    clock = Clock()
    monitor, table = Monitor(plant, clock=clock), plant.table(("normal", 40))
    replay(monitor, table[:10])
    clock.now = 299
    assert monitor.check() == []
    clock.now = 301
    assert brief(monitor.check()) == [("raised", "no_data", 9, 9)]
    assert (monitor.check(), monitor.alarm.note) == ([], "No usable row for 300 s.")
    assert brief(replay(monitor, table[30:])) == [("cleared", "no_data", 9, 30)]
    assert (monitor.check(), monitor.alarm) == ([], None)


@pytest.mark.parametrize(
    ("resumed", "told"),
    [
        (10, [("renamed", "leak", 3, 10)]),
        (30, [("ended", "leak", 3, 9), ("raised", "leak", 33, 33)]),
    ],
    ids=["held up", "lost"],
)
def test_silence_never_clears_a_fault(plant, resumed, told):
    clock = Clock()
    monitor, table = Monitor(plant, clock=clock), plant.table(("leak", 40, LEAK))
    replay(monitor, table[:10])
    clock.now = 301
    assert brief(monitor.check()) == [("renamed", "no_data", 3, 9)]
    assert brief(replay(monitor, table[resumed:])) == told


def test_one_silent_unit_is_not_hidden_by_another(plant):
    clock = Clock()
    monitor = Monitor(plant, clock=clock, unit="line")
    replay(monitor, plant.table(("normal", 5), line="A"))
    clock.now = 301
    replay(monitor, plant.table(("normal", 5), line="B"))
    assert [(each.run, each.state) for each in monitor.check()] == [({"line": "A"}, "no_data")]


def test_unreadable_or_repeated_rows_and_a_feed_that_never_began_are_silence(plant):
    clock = Clock()
    monitor = Monitor(plant, clock=clock, silence=20)
    (row,) = plant.table(("normal", 1)).to_dict("records")
    clock.now = 21
    assert [(each.event, each.state) for each in monitor.check()] == [("raised", "no_data")]
    assert [each.event for each in monitor.update(row)] == ["cleared"]
    clock.now = 42
    monitor.update(row)
    with pytest.raises(InputError, match="time"):
        monitor.update(row | {"time": "soon"})
    assert brief(monitor.check()) == [("raised", "no_data", 0, 0)]


def test_a_feed_that_slows_to_six_periods_stays_in_no_data(plant):
    clock = Clock()
    monitor, table = Monitor(plant, clock=clock), plant.table(("normal", 60))
    changes = replay(monitor, table[:20])
    for row in table[25::6].to_dict("records"):
        clock.now += 360
        changes += monitor.check() + monitor.update(row)
    assert {each.state for each in changes} == {"no_data"}
    assert [each.event for each in changes] == ["raised", "cleared", "raised"]
    assert (monitor.alarm.state, monitor.states[0].state) == ("no_data", "no_data")


def test_the_command_prints_no_data_while_it_waits(plant, monkeypatch):
    lines = plant.table(("normal", 6)).to_csv(index=False).splitlines(keepends=True)
    records, alarmed = [], threading.Event()
    source, sink = os.pipe()

    def send():
        with os.fdopen(sink, "w", buffering=1) as pipe:
            pipe.writelines([*lines[:-1], "not,a,row\n"])
            alarmed.wait(20)
            pipe.write(lines[-1])

    def say(line):
        records.append(json.loads(line))
        alarmed.set()

    monkeypatch.setattr(sys.modules["tefd_tf.cli.monitor"], "say", say)
    threading.Thread(target=send).start()
    with os.fdopen(source) as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        app(["monitor", "model", "--silence", "0.2"], standalone_mode=False)
    told = [(each["event"], each["state"], each["time"]) for each in records]
    assert told == [("raised", "no_data", "240"), ("cleared", "no_data", "300")]


@pytest.mark.parametrize(
    "command",
    [
        "diagnose model in.csv --out o.csv",
        "explain model in.csv --out o.csv",
        "evaluate model in.csv",
        "monitor model",
    ],
)
def test_each_command_prints_the_notices(plant, command):
    table = plant.table(("normal", 20), ("normal", 1, {"script": scripted.DRIFTING}), ("normal", 5))
    table.assign(label="normal", run="r1").to_csv("in.csv", index=False)
    printed = tefd(f"{command} --run run", table.assign(run="r1").to_csv(index=False)).stderr
    assert printed.count("Note: At 1200, run r1: flow has drifted.") == 1


@pytest.mark.parametrize(
    "command", ["diagnose model in.csv --out o.csv", "evaluate model in.csv", "monitor model"]
)
def test_controls_in_names_never_reach_the_terminal(plant, command):
    fault = "\x1b]0;title\x07\x1b[2Jleak\x9b\u202e"
    plant.classes = ("normal", fault, "clog")
    plant.__post_init__()
    table = plant.table((fault, 20, LEAK), label=fault, **{"\x1b[31mspare": np.arange(20) ** 2.5})
    table.to_csv("in.csv", index=False)
    result = tefd(command, table.to_csv(index=False))
    assert "[2Jleak" in result.stdout
    assert not set(result.output) & set("\x1b\x07\x9b\u202e")
