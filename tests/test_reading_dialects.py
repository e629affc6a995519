"""One table in random layouts and dialects: whole, streamed and live reading agree."""

import csv
import io
import json
import random

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from tefd_tf import InputError
from tefd_tf.data import disk
from tefd_tf.reading import LiveReader, Schema, read_large, read_with
from tefd_tf.reading.formats import delimited
from tefd_tf.reading.lines import rows_of
from tests.plant_tables import plant, read

TRUTH = plant(48, start="1999-03-13 23:40").drop(columns="label")
TRUTH["speed"] = 1502.0 + np.arange(48) * 7 % 11
TAGS = ["flow", "pressure", "pump", "speed"]
CLOCKS = [
    lambda t: {"time": f"{t}"},
    lambda t: {"Logged": f"{t:%Y-%m-%dT%H:%M:%S}+02:00"},
    lambda t: {"Timestamp": f"{t:%d.%m.%y %H:%M}"},
    lambda t: {"when": f"{t:%m/%d/%Y %I:%M:%S %p} EST"},
    lambda t: {"Date": f"{t:%d-%b-%Y}", "Time": f"{t:%H:%M:%S}"},
    lambda t: {"Year": t.year, "Month": t.month, "Day": t.day, "Hour": t.hour, "Minute": t.minute},
    lambda t: {"time": f"{t:%H:%M}"},
    lambda t: {"t_stamp": int(t.timestamp()) * 1000},
    lambda t: {"time_s": int((t - TRUTH["time"][0]).total_seconds())},
]
FLAGS = [None, ("Quality", 192, 0), ("StatusCode", 0, 2**31), ("Good", "True", "False")]
BANNERS = ["", "# Exported today\n#\n", "Plant history\nRows 48\n\n"]


def export(seed):
    """The text of a file, and the values that it holds."""
    draw = random.Random(seed)
    clock, flag, decimal = draw.choice(CLOCKS), draw.choice(FLAGS), draw.choice(".,")
    group, words = draw.choice(["", ","]), draw.choice([("0", "1"), ("Off", "On")])
    units = draw.choice([{}, {"flow": " t/h", "pressure": "kPa"}])
    long = draw.choice([None, None, ("tag", "value"), ("Series", "PV"), ("Pen", "Ergebnis")])
    values, rows = TRUTH[TAGS].to_numpy(np.float32), []

    def cell(tag, reading):
        if tag == "pump":
            return words[int(reading)]
        text = f"{reading:{group}.{0 if tag == 'speed' else 2}f}"
        return text.translate({44: ".", 46: ","} if decimal == "," else {}) + units.get(tag, "")

    for i, truth in enumerate(TRUTH.to_dict("records")):
        row = clock(truth["time"])
        if not long and i in (9, 30, 31):
            values[i] = np.nan  # lost
            continue
        for j, tag in enumerate(TAGS):
            spoiled = i > 0 and draw.random() < 0.04
            values[i, j] = np.nan if spoiled else values[i, j]
            text = "I/O Timeout" if spoiled and not flag else cell(tag, truth[tag])
            marks = {flag[0] if long else f"{tag}.{flag[0]}": flag[1 + spoiled]} if flag else {}
            if long:
                rows.append(row | {long[0]: tag, long[1]: text} | marks)
            else:
                row |= {tag: text} | marks
        rows += [] if long else [row] * (1 + (i == 20))  # doubled
    text = io.StringIO(draw.choice(BANNERS))
    text.seek(0, io.SEEK_END)
    style = {
        "delimiter": draw.choice(",;\t|"),
        "quoting": draw.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "lineterminator": draw.choice(["\n", "\r\n"]),
    }
    writer = csv.DictWriter(text, list(rows[0]), **style)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue(), values


def whole(schema, path):
    return read_with(schema, path).runs.values


def streamed(schema, path):
    return read_large(schema, path).runs.values[:]


def live(schema, path):
    reader = LiveReader(schema)
    rows = rows_of(path.read_text().splitlines(), reader, lambda number, why: None)
    done = [each for _, row in rows for each in reader.update(row)] + reader.flush()
    return [each.values for each in done]


@pytest.mark.parametrize("seed", range(80))
def test_every_path_gives_the_values_that_were_written(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(disk, "BLOCK_CELLS", 40)
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 700)
    (text, values), path = export(seed), tmp_path / "export.csv"
    path.write_bytes(text.encode())
    training = read(path)
    assert (list(training.runs.sensors), training.runs.period) == (TAGS, 60)
    assert_array_equal(training.runs.values, values)
    own = Schema.from_dict(json.loads(json.dumps(training.schema.to_dict())))
    for schema in (own, read(TRUTH).schema):
        for way in (whole, streamed, live):
            assert_array_equal(way(schema, path), values, way.__name__)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (TRUTH.assign(flow=5, pressure="1,502", speed=3), "decimal="),
        (plant(48, step="3min"), "sampling period"),
        (plant(48).assign(time="01/02/2024 08:00"), "day_first=True"),
        (TRUTH.set_axis(["time", *"abcd"], axis=1), "Missing: 'flow'"),
    ],
)
@pytest.mark.parametrize("way", [whole, streamed, live])
def test_every_path_gives_the_same_refusal(tmp_path, table, cause, way):
    table.to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(InputError, match=cause):
        way(read(TRUTH).schema, tmp_path / "a.csv")


@pytest.mark.parametrize("way", [whole, streamed, live])
@pytest.mark.parametrize(("decimal", "expected"), [(".", 1502), (",", 1.502)])
def test_the_model_settles_a_comma_that_the_data_does_not(tmp_path, way, decimal, expected):
    pd.DataFrame({"a": [0.5, 2.25, 1.0]}).to_csv(tmp_path / "a.csv", index=False, decimal=decimal)
    (tmp_path / "b.csv").write_text('a\n"1,502"\n')
    assert_array_equal(
        way(read(tmp_path / "a.csv").schema, tmp_path / "b.csv"), np.float32([[expected]])
    )
