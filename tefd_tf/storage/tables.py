"""Writes result tables, a piece at a time, as CSV or Parquet."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.csv import CSVWriter
from pyarrow.parquet import ParquetWriter

from tefd_tf.storage.files import staged

_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_NUMBER = r"^[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?$"


def write_table(target: Path, pieces: Iterable[pd.DataFrame]) -> None:
    """`target` is replaced only once every piece is written. There must be at least one."""
    as_csv = target.suffix.lower() == ".csv"
    tables = (pa.Table.from_pandas(piece, preserve_index=False) for piece in pieces)
    if as_csv:
        tables = (_for_spreadsheets(table) for table in tables)
    first = next(tables)
    writer_type = CSVWriter if as_csv else ParquetWriter
    with staged(target) as draft, writer_type(str(draft), first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table.cast(first.schema))


def _for_spreadsheets(table: pa.Table) -> pa.Table:
    names = _as_text(pa.array(table.column_names)).to_pylist()
    return pa.table([_as_text(column.combine_chunks()) for column in table.columns], names=names)


def _as_text(cells: pa.Array) -> pa.Array:
    """Puts an apostrophe before text that a spreadsheet would run as a formula."""
    if pa.types.is_dictionary(cells.type):
        return _as_text(cells.dictionary).take(cells.indices)
    if not (pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)):
        return cells
    formula = pc.and_not(
        pc.match_substring_regex(cells, _FORMULA), pc.match_substring_regex(cells, _NUMBER)
    )
    if not pc.any(formula).as_py():
        return cells
    return pc.if_else(formula, pc.utf8_replace_slice(cells, 0, 0, "'"), cells)
