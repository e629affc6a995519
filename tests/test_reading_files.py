import gzip
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from tefd_tf import InputError, read_table
from tefd_tf.reading import read_with
from tefd_tf.reading.formats import delimited
from tests.plant_tables import as_long, column, noted, plant, read, sensors_of

TABLE = plant()


def text(table=TABLE, **options):
    return table.to_csv(**{"index": False} | options)


def with_line(at, line):
    lines = text().splitlines()
    return "\n".join([*lines[:at], line, *lines[at:]]) + "\n"


def with_pressure(form):
    return TABLE.assign(pressure=TABLE["pressure"].map(form))


def grouped(mark, decimal):
    return with_pressure(lambda x: f"{x:,.1f}".translate({44: mark, 46: decimal}))


RESAVED = {
    "tabs": text(sep="\t"),
    "pipes": text(sep="|"),
    "whitespace": TABLE.to_string(index=False),
    "decimal commas": text(sep=";", decimal=","),
    "quoted decimal commas": text(decimal=","),
    "thousands commas": text(grouped(",", ".")),
    "thousands points": text(grouped(".", ","), sep=";", decimal=","),
    "thousands spaces": text(grouped("\xa0", ","), sep=";", decimal=","),
    "exponents": text(float_format="%e"),
    "BOM": "\ufeff" + text(),
    "CRLF": text(lineterminator="\r\n"),
    "CR": text(lineterminator="\r"),
    "all quoted": text(quoting=1),
    "spaces after commas": text().replace(",", ", "),
    "trailing separators": text().replace("\n", ",\n"),
    "trailing separators below the header": text().replace("\n", ",\n").replace(",\n", "\n", 1),
    "title": "Unit 4, March,,,\n\nInterval,60\n" + text(),
    "separator line": "sep=;\n" + text(sep=";"),
    "group names": ",Feed,Feed,Feed,\n" + text(),
    "units": with_line(1, "UTC,m3/h,kPa,on/off,-"),
    "empty rows": with_line(9, "\n,,,,\n   ") + ",,,,\n\n",
    "header repeated": with_line(30, "time,flow,pressure,pump,label"),
    "totals": text() + "Total,300.5,72000.1,,\n",
    "header as a comment": "# " + TABLE.to_string(index=False),
    "code fence": f"```csv\n{text()}```\n",
    "stray index": text(index=True),
    "row names of R": text(index=True).removeprefix(","),
    "blank time header": text().removeprefix("time"),
    "other case, spacing and order": text(
        TABLE.iloc[:, ::-1].rename(columns=" {} ".format).rename(columns=str.upper)
    ),
    "On and Off": text().replace("True", "ON").replace("False", "off"),
    "a label in other spellings": text().replace("normal", " Normal.", 1),
}


@pytest.mark.parametrize("name", RESAVED)
def test_a_resaved_file_reads_as_the_clean_one(tmp_path, name):
    path = tmp_path / "plant.csv"
    path.write_bytes(RESAVED[name].encode())
    table = read_table(path).rename(columns=str.lower)
    assert sorted(table.columns) == sorted(TABLE.columns)
    assert_array_equal(sensors_of(table), sensors_of(TABLE))
    assert table["time"].tolist() == TABLE["time"].tolist()
    assert table["label"].tolist() == TABLE["label"].tolist()
    assert_array_equal(read_with(read(TABLE).schema, path).runs.values, sensors_of(TABLE))


@pytest.mark.parametrize("name", ["a.parquet", "a.xlsx", "a.csv.gz", "a.CSV"])
def test_formats(tmp_path, name):
    path = tmp_path / name
    if name.endswith("parquet"):
        TABLE.set_index("time").to_parquet(path)
    elif name.endswith("xlsx"):
        pytest.importorskip("openpyxl")
        TABLE.to_excel(path, startrow=2, startcol=1, index=False)
    else:
        TABLE.to_csv(path, index=False)
    pd.testing.assert_frame_equal(read_table(path), read_table(TABLE))


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("Temp °C", "cp1252"),
        ("Kühlwasser µS", "cp1252"),
        ("Давление в реакторе", "cp1251"),
        ("Temp °C", "utf-16"),
        ("Dië Lövö-Riçrébî", "utf-8"),
        ("還陥表ェジカセ ✅", "utf-8"),
    ],
)
def test_encodings(tmp_path, name, encoding):
    (tmp_path / "a.csv").write_text(text().replace("flow", name), encoding)
    assert read(tmp_path / "a.csv").runs.sensors[0] == name


def test_units_are_kept(tmp_path):
    (tmp_path / "a.csv").write_text(RESAVED["units"])
    assert read(tmp_path / "a.csv").runs.units["pressure"] == "kPa"


def test_a_file_without_a_header_keeps_its_first_row(tmp_path):
    np.savetxt(tmp_path / "a.dat", sensors_of(TABLE))
    assert_array_equal(read(tmp_path / "a.dat").runs.values, sensors_of(TABLE))


def test_tags_may_have_numbers_for_names(tmp_path):
    (tmp_path / "a.csv").write_text(text().replace("flow,pressure,pump", "1.1,1.2,205"))
    assert read(tmp_path / "a.csv").runs.sensors == ("1.1", "1.2", "205")


def test_a_separator_inside_a_text_is_not_the_separator(tmp_path):
    TABLE.assign(program=[f"MAIN|{i};x" for i in range(60)]).to_csv(tmp_path / "a.csv", index=False)
    assert_array_equal(read(tmp_path / "a.csv").runs.values, sensors_of(TABLE))


def test_a_comma_that_could_be_either_needs_the_option(tmp_path):
    (tmp_path / "a.csv").write_text('a,b\n"1,234",5\n"2,500",7\n')
    with pytest.raises(InputError, match="decimal="):
        read(tmp_path / "a.csv")
    assert column(read(tmp_path / "a.csv", decimal="."), "a").tolist() == [1234, 2500]
    assert column(read(tmp_path / "a.csv", decimal=","), "a")[1] == 2.5


def test_blocks_join_without_loss(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 101)
    table = TABLE.astype({"flow": object}).replace({"leak": 'big\n"leak"'})
    table.loc[50, "flow"] = "Bad"
    table.to_csv(tmp_path / "a.csv", index=False)
    pd.testing.assert_frame_equal(read_table(tmp_path / "a.csv"), read_table(table))


def test_each_file_is_a_run_unless_joined(tmp_path):
    TABLE[:30].to_csv(tmp_path / "part 2.csv", index=False)
    TABLE[30:].rename(columns=str.upper).iloc[:, ::-1].to_parquet(tmp_path / "part 10.parquet")
    (tmp_path / "notes.pdf").write_bytes(b"%PDF")
    reading = read(tmp_path)
    assert reading.runs.names == ("part 2.csv", "part 10.parquet")
    assert_array_equal(reading.runs.values, sensors_of(TABLE))
    assert noted(reading, "notes.pdf")
    assert read(tmp_path, join=True).runs.lengths.tolist() == [60]


def test_run_names_keep_their_spelling(tmp_path):
    TABLE.assign(run=np.repeat(["007", "NA", "7"], 20)).to_csv(tmp_path / "a.csv", index=False)
    assert read(tmp_path / "a.csv").runs.names == ("007", "NA", "7")
    TABLE.assign(run=np.repeat([1.0, 2.0], 30)).to_csv(tmp_path / "a.csv", index=False)
    assert read(tmp_path / "a.csv").keys["run"].tolist() == [1] * 30 + [2] * 30


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "is empty"),
        ("a.csv", b"time,flow\n", "no rows of data"),
        ("a.csv", with_line(40, "2024-03-13,1,5,2,True,leak").encode(), "has 6 cells"),
        ("a.csv", text().replace("leak", '"leak', 1).encode(), "not closed"),
        ("a.csv.gz", gzip.compress(text().encode())[:-40], "Cannot read"),
        ("a.parquet", b"PAR1", "Cannot read"),
        ("a.xlsx", b"PK", "Cannot read"),
    ],
)
def test_a_broken_file_is_refused_by_name(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message) as refusal:
        read(tmp_path / name)
    assert name in str(refusal.value)


def test_a_missing_file_or_column_is_named(tmp_path):
    with pytest.raises(InputError, match=re.escape("nowhere.csv")):
        read(tmp_path / "nowhere.csv")
    with pytest.raises(InputError, match=r"`label=` names 'state'.*'pressure'"):
        read(TABLE, label="state")
    with pytest.raises(InputError, match="'flwo'"):
        read(TABLE, ignore="flwo")


DESCRIBED = {"flow": "Feed to the reactor", "pressure": "Head of the column", "pump": "Feed pump"}
WORDS, UNITS = ",".join(DESCRIBED.values()) + ",", "m3/h,kPa,,"


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
@pytest.mark.parametrize(
    ("above", "below"),
    [
        ([], [f",{WORDS}"]),
        ([], [f",{WORDS}", f"UTC,{UNITS}"]),
        ([], [f"UTC,{UNITS}", f",{WORDS}"]),
        (["Description,March,,,", f"Description:,{WORDS}"], [f"Units,{UNITS}"]),
    ],
)
def test_a_row_of_descriptions_is_kept(tmp_path, above, below, suffix):
    header, *rows = text().splitlines()
    lines, path = [*above, header, *below, *rows], tmp_path / f"a{suffix}"
    if suffix == ".csv":
        path.write_text("\n".join(lines))
    else:
        pd.DataFrame(line.split(",") for line in lines).to_excel(path, header=False, index=False)
    units = {"flow": "m3/h", "pressure": "kPa"} if UNITS in "".join(below) else {}
    for reading in (read(path), read_with(read(plant().rename(columns=str.title)).schema, path)):
        assert {n.lower(): text for n, text in reading.runs.descriptions.items()} == DESCRIBED
        assert {n.lower(): unit for n, unit in reading.runs.units.items()} == units


def test_a_long_tables_descriptions_and_units_are_kept():
    table = as_long(plant())
    table["Description"] = table["tag"].map(DESCRIBED).mask(table.index < 6)
    table["UOM"] = table["tag"].map({"flow": "m3/h"}).astype("category")
    for reading in (read(table), read_with(read(plant()).schema, table)):
        assert reading.runs.descriptions == DESCRIBED and reading.runs.units == {"flow": "m3/h"}
        assert not noted(reading, "Description")
    assert read(table, ignore="Description").runs.descriptions == {}


def test_a_titled_row_of_descriptions_is_not_the_header(tmp_path):
    rows = [f"2024-03-13 08:0{i},{i % 3}.5,{i % 4}.2" for i in range(9)]
    lines = ["Description,Cycle time,Tank level", "Tag,KI1,LI2", "Units,s,m", *rows]
    (tmp_path / "a.csv").write_text("\n".join(lines))
    runs = read(tmp_path / "a.csv").runs
    assert runs.descriptions == {"KI1": "Cycle time", "LI2": "Tank level"}
    assert runs.units == {"KI1": "s", "LI2": "m"}


@pytest.mark.parametrize("threads", ["1", "5"])
def test_rows_and_notes_do_not_depend_on_threads_or_on_the_files_size(
    tmp_path, monkeypatch, threads
):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 101)
    monkeypatch.setenv("OMP_NUM_THREADS", threads)
    header, *rows = text().splitlines()
    lines = [header, *(f"{row}\n{',' * header.count(',')}" for row in rows)]
    # Compressed, it holds far more rows than its size suggests.
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    reading = read(tmp_path / "a.csv.gz")
    assert_array_equal(reading.runs.values, sensors_of(TABLE))
    assert noted(reading, f"Empty rows, skipped: {len(rows)}.")
