import gc
import tracemalloc

import numpy as np
import pytest
from conftest import SENSORS

from tefd_tf.alarms.monitor import Monitor
from tefd_tf.errors import InputError


@pytest.fixture(scope="module")
def table(test_runs):
    """Three runs, with blank cells, a spell of lost data, and a gap during a fault."""
    table = test_runs.select([0, 2, 4]).to_frame().drop(columns="label")
    sensors = list(SENSORS)
    blank = np.random.default_rng(0).random((len(table), len(sensors))) < 0.03
    table[sensors] = table[sensors].mask(blank)
    table.loc[50:70, sensors] = np.nan
    return table.drop(index=range(400, 420)).reset_index(drop=True)


def replay(monitor, table):
    states, changes = [], []
    for row in table.to_dict("records"):
        changes += monitor.update(row)
        states += monitor.states
    changes += monitor.flush()
    return states + monitor.states, changes


def test_a_replay_gives_the_states_and_alarms_of_the_batch(model, table):
    monitor = Monitor(model)
    states, changes = replay(monitor, table)
    batch, alarms = model.diagnose(table), model.alarms(table)
    assert [row.state for row in states] == batch["state"].tolist()
    np.testing.assert_allclose([row.score for row in states], batch["score"], atol=1e-4)

    raised = [change.time for change in changes if change.event == "raised"]
    assert raised == alarms["start"].tolist()
    over = [change for change in changes if change.event in ("cleared", "ended")]
    live = [(each.start, each.time, each.state, each.event == "cleared") for each in over]
    expected = alarms[["start", "end", "state", "cleared"]].itertuples(index=False, name=None)
    assert live == list(expected)[:-1]
    assert {"no_data", "leak"} <= {each.state for each in over}
    assert monitor.alarm.state == "noisy"


def test_a_change_names_its_sensors_or_what_is_missing(model, table):
    changes = replay(Monitor(model), table.head(400))[1]
    lost = next(change for change in changes if change.state == "no_data")
    assert (lost.sensors, lost.missing) == ([], list(SENSORS))
    leak = changes[-1]
    assert (leak.state, leak.run) == ("leak", {"run": "3"})
    assert (leak.sensors[0].sensor, leak.sensors[0].direction) == ("pressure", "low")


def test_long_rows_give_the_states_of_wide_ones(model, test_runs):
    wide = test_runs.select([2]).to_frame().drop(columns="label").iloc[80:130]
    long = wide.melt(["run", "time"], var_name="tag").sort_values("time", kind="stable")
    states = replay(Monitor(model), long)[0]
    assert [row.state for row in states] == model.diagnose(wide)["state"].tolist()


def test_a_restart_fed_the_last_rows_picks_up_where_it_was(model, table):
    first, second = Monitor(model), Monitor(model)
    replay(first, table.iloc[:385])
    replay(second, table.iloc[385 - second.restart_rows : 385])
    assert first.alarm.state == second.alarm.state == "leak"
    (states, changes), (again, changes_again) = (
        replay(m, table.iloc[385:]) for m in (first, second)
    )
    assert states == again
    assert [(c.event, c.time) for c in changes] == [(c.event, c.time) for c in changes_again]


def test_a_refused_row_changes_nothing(model, table):
    monitor = Monitor(model)
    replay(monitor, table.iloc[:20])
    with pytest.raises(InputError, match="time"):
        monitor.update({**table.iloc[20].to_dict(), "time": "soon"})
    expected = replay(Monitor(model), table.iloc[:30])[0][20:]
    assert replay(monitor, table.iloc[20:30])[0] == expected


def test_memory_stays_flat(model, table):
    monitor, used = Monitor(model), []
    replay(monitor, table.iloc[280:400])  # compiles
    ours = [tracemalloc.Filter(True, "*/tefd_tf/*")]
    tracemalloc.start()
    try:
        for _ in range(7):  # enough rows to stand out from the libraries' small caches
            replay(monitor, table.iloc[280:400])
            gc.collect()
            used.append(sum(t.size for t in tracemalloc.take_snapshot().filter_traces(ours).traces))
    finally:
        tracemalloc.stop()
    assert used[0] > 0
    assert used[6] - used[1] < 5 * 120 * 24  # less than the readings of those rows would take
