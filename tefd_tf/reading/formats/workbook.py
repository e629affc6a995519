"""Spreadsheets."""

import datetime
import zipfile
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

from tefd_tf.errors import Guess, InputError
from tefd_tf.reading.formats.dialect import SAMPLE_LINES, TOTALS, find_header
from tefd_tf.reading.formats.table import FrameTable

_ERROR = "#ERROR"  # unusable, where the text #N/A would be blank


class WorkbookTable(FrameTable):
    """The visible sheet with most cells."""

    def __init__(self, path: Path, expected: Collection[str]) -> None:
        sheets = {
            name: [row for row in rows if any(cell != "" for cell in row)]
            for name, rows in _visible_sheets(path).items()
        }
        if not any(sheets.values()):
            raise InputError(f"{path} is empty.")
        name = max(sheets, key=lambda name: sum(map(len, sheets[name])))
        rows = [list(map(_plain, row)) for row in sheets[name]]
        found = find_header([list(map(_text, row)) for row in rows[:SAMPLE_LINES]], expected)
        totals = bool(TOTALS.search("\n" + "\t".join(map(_text, rows[-1]))))
        frame = pd.DataFrame(rows[found.skip : len(rows) - totals], dtype=object)
        frame = frame.reindex(columns=range(len(found.header))).infer_objects()
        super().__init__(frame.set_axis(found.header, axis=1), str(path), found.legend)
        self.notes += found.notes + ["Rows of totals, skipped: 1."] * totals
        if others := [other for other, cells in sheets.items() if cells and other != name]:
            self.note(Guess(f"Read the largest sheet, {name!r}, and not {', '.join(others)}."))

    def read(self, columns: list[str], texts: Collection[str]) -> Iterator[pd.DataFrame]:
        for chunk in super().read(columns, texts):
            yield chunk.astype({name: "str" for name in texts if chunk[name].dtype == object})


def _visible_sheets(path: Path) -> dict[str, list[list[Any]]]:
    try:
        with CalamineWorkbook.from_path(path) as book:
            names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
            sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
            return {sheet.name: list(sheet.to_python(preserve_errors=True)) for sheet in sheets}
    except CalamineError:
        if not zipfile.is_zipfile(path):
            raise
    # Ten times slower, but as lenient as Excel with what other programs write.
    import openpyxl

    try:
        book = openpyxl.load_workbook(path, data_only=True)
        return {
            sheet.title: [
                [_ERROR if c.data_type == "e" else "" if c.value is None else c.value for c in row]
                for row in sheet
            ]
            for sheet in book
            if sheet.sheet_state == "visible"
        }
    except Exception as error:  # it raises many kinds
        raise InputError(f"Cannot read {path}: {error}") from error


def _plain(cell: Any) -> Any:
    """A number, a text, or None."""
    if isinstance(cell, datetime.date):
        return str(pd.Timestamp(cell))
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() and abs(cell) < 2**53 else cell
    if isinstance(cell, CellError):
        return _ERROR
    return cell if isinstance(cell, int) else str(cell).strip() or None


def _text(cell: Any) -> str:
    return "" if cell is None else str(cell)
