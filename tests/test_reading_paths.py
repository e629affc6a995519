"""Whole, streamed and live reading agree, and none of them looks at labels or ahead."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from tefd_tf.data import disk
from tefd_tf.datasets import load_braatz
from tefd_tf.errors import InputError
from tefd_tf.reading import LiveReader, Schema, read_large, read_with
from tefd_tf.reading.formats import delimited
from tests.plant_tables import as_long, plant, read


def untidy(seed, rows=300):
    """Two runs with gaps, status texts, an analyser, a setpoint and a text tag."""
    random, row = np.random.default_rng(seed), np.arange(rows)
    table = plant(rows, seed=seed)
    table["time"] += pd.to_timedelta(np.cumsum(random.random(rows) < 0.01), "h")
    table["flow"] = table["flow"].astype(object).mask(random.random(rows) < 0.05, "Bad")
    table["purity"] = pd.Series(random.random(rows).round(3)).where(row % 5 == 0)
    table["setpoint"] = pd.Series(row * 1.5).where(random.random(rows) < 0.04)
    table["mode"] = pd.Series(random.choice(["a", "b", "c"], rows)).where(row % 3 == 0)
    return table.assign(run=np.where(row < 170, "first", "second"))


def untidy_long(seed):
    long = as_long(untidy(seed).drop(columns="run")).dropna()
    late = np.random.default_rng(seed).integers(0, 20, len(long))
    return long.assign(time=long["time"] + pd.to_timedelta(late, "s")).sort_values("time")


def saved(schema):
    return Schema.from_dict(json.loads(json.dumps(schema.to_dict())))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("disorder", [0, 3, 1000])
def test_a_stream_gives_the_rows_of_one_piece(tmp_path, monkeypatch, seed, disorder):
    table = untidy(seed)
    schema = saved(read(table).schema)
    moved = np.arange(300) + disorder * np.random.default_rng(seed).random(300)
    table.iloc[moved.argsort()].to_csv(tmp_path / "a.csv", index=False)
    whole = read_with(schema, tmp_path / "a.csv")
    monkeypatch.setattr(disk, "BLOCK_CELLS", 170 + 50 * seed)
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 3000)
    large = read_large(schema, tmp_path / "a.csv")
    assert isinstance(large.runs.values, disk.DiskArray)
    assert_array_equal(large.runs.values[:], whole.runs.values)
    assert_array_equal(large.runs.bounds, whole.runs.bounds)
    times = large.keys["time"].iloc[large.order]
    assert times.tolist() == pd.read_csv(tmp_path / "a.csv")["time"].tolist()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("make", "options"), [(untidy, {}), (untidy, {"period": 150}), (untidy_long, {"period": 60})]
)
def test_live_rows_are_those_of_the_file(seed, make, options):
    schema = saved(read(make(seed), **options).schema)
    table = make(seed + 10)
    whole, live = read_with(schema, table), LiveReader(schema)
    texts = table.astype(str).fillna("").to_dict("records")
    rows = [done for row in texts for done in live.update(row)] + live.flush()
    rows.sort(key=lambda row: row.owner)  # a run's last step is open until the end
    assert_array_equal([row.values for row in rows], whole.runs.values)
    assert_array_equal([row.starts_run for row in rows], whole.runs.ages() == 0)
    assert [pd.Timestamp(row.key["time"]) for row in rows] == whole.keys["time"].tolist()


def test_live_reading_goes_on_after_a_bad_row():
    first, second = plant(2).to_dict("records")
    live = LiveReader(read(plant()).schema)
    live.update(first)
    with pytest.raises(InputError, match="'soon'"):
        live.update(second | {"time": "soon"})
    assert not live.update(second)[0].starts_run
    with pytest.raises(InputError, match="Missing"):
        live.check_columns(["time", "flow", "x"])


@pytest.mark.parametrize("seed", range(3))
def test_labels_and_later_rows_change_nothing(seed):
    table = untidy(seed)
    schema = read(table).schema
    expected = read_with(schema, table)
    for other in (table.drop(columns="label"), table.assign(label=np.arange(300) / 7)):
        reading = read_with(schema, other)
        assert_array_equal(reading.runs.values, expected.runs.values)
        assert reading.notes == expected.notes and reading.runs.labels is None
    assert_array_equal(read_with(schema, table[:101]).runs.values, expected.runs.values[:101])


def test_a_schema_for_runs_reads_their_table():
    runs = load_braatz()[0]
    again = read_with(saved(Schema.for_runs(runs)), runs.to_frame(), labels=True).runs
    assert (again.names, again.classes) == (runs.names, runs.classes)
    assert_array_equal(again.values, runs.values)
    assert_array_equal(again.labels, runs.labels)


def test_reading_imports_no_heavy_library():
    code = "import sys, tefd_tf.reading; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not {"keras", "scipy", "sklearn", "tensorflow"} & set(loaded.stdout.split())
