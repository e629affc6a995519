import datetime
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from tefd_tf import InputError
from tests.plant_tables import column, plant, read, sensors_of

TABLE = plant()


def workbook(path, table=TABLE, hidden_rows=0):
    book = openpyxl.Workbook()
    for row in [list(table.columns), *table.itertuples(index=False)]:
        book.active.append(row)
    lookup = book.create_sheet("lookup")
    lookup.sheet_state = "hidden"
    for i in range(hidden_rows):
        lookup.append([i, i / 3, i / 7, 1, 2, 3])
    book.save(path)
    return path


def with_times_that_disagree(path):
    """As some writers leave it: an entry's own header has another time than the directory."""
    content = bytearray(path.read_bytes())
    with zipfile.ZipFile(path) as archive:
        for entry in archive.infolist():
            content[entry.header_offset + 10] ^= 1
    path.write_bytes(content)
    return path


@pytest.mark.parametrize("spoil", [lambda path: path, with_times_that_disagree])
def test_a_hidden_sheet_is_passed_over_and_an_error_cell_ends_a_hold(tmp_path, spoil):
    purity = pd.Series(np.arange(60) + 0.5, dtype=object).where(np.arange(60) % 5 == 0, None)
    purity[10] = "#N/A"
    reading = read(spoil(workbook(tmp_path / "a.xlsx", TABLE.assign(purity=purity), 500)))
    assert_array_equal(reading.runs.values[:, :3], sensors_of(TABLE))
    assert_array_equal(column(reading, "purity")[9:16], [5.5, *[np.nan] * 5, 15.5])


def test_numbers_among_texts_with_decimal_commas_keep_their_value(tmp_path):
    table = pd.DataFrame({"a": [1.502, "2,5", 3.25, "4,75"], "b": [4.0, 3.0, 8.0, 1.0]})
    expected = np.float32([1.502, 2.5, 3.25, 4.75])
    assert_array_equal(column(read(workbook(tmp_path / "a.xlsx", table)), "a"), expected)


def test_dates_that_a_spreadsheet_converted_by_half_are_refused(tmp_path):
    times = [datetime.datetime(2024, day, 4, 6) for day in (11, 12)] + ["04/13/2024 06:00"]
    with pytest.raises(InputError, match="mix of dates"):
        read(workbook(tmp_path / "a.xlsx", pd.DataFrame({"when": times, "a": [1.5, 2.5, 1.0]})))
