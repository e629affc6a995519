"""Writes result tables, a piece at a time, as CSV or Parquet."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.csv import CSVWriter
from pyarrow.parquet import ParquetWriter

from tefd_tf.errors import InputError
from tefd_tf.storage.files import staged

_is_part = re.compile(r"part-\d+\.parquet").fullmatch
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_NUMBER = r"^[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?$"


def write_table(target: Path, pieces: Iterable[pd.DataFrame]) -> None:
    """`target` is replaced only once every piece is written. There must be at least one."""
    as_csv = target.suffix.lower() == ".csv"
    schema, tables = _in_arrow(pieces, as_csv)
    writer_type = CSVWriter if as_csv else _parquet_writer
    with staged(target) as draft, writer_type(str(draft), schema) as writer:
        for table in tables:
            writer.write_table(table)


def write_parts(target: Path, pieces: Iterable[pd.DataFrame]) -> None:
    """As `write_table`, to a folder with a Parquet file for each piece, named in their order."""
    check_parts_folder(target)
    schema, tables = _in_arrow(pieces, as_csv=False)
    with staged(target) as draft:
        draft.mkdir()
        for number, table in enumerate(tables):
            with _parquet_writer(str(draft / f"part-{number:06}.parquet"), schema) as writer:
                writer.write_table(table)


def check_parts_folder(target: Path) -> None:
    """Writing replaces the folder whole, so it may hold nothing but earlier parts."""
    if target.exists() and not (
        target.is_dir() and all(_is_part(path.name) and path.is_file() for path in target.iterdir())
    ):
        raise InputError(f"{target} exists, and is not a folder of parts. Choose another path.")


def _in_arrow(pieces: Iterable[pd.DataFrame], as_csv: bool) -> tuple[pa.Schema, Iterator[pa.Table]]:
    """The column types of the first piece, and every piece with those."""
    tables = (pa.Table.from_pandas(piece, preserve_index=False) for piece in pieces)
    if as_csv:
        tables = (_for_spreadsheets(table) for table in tables)
    first = next(tables)
    return first.schema, (table.cast(first.schema) for table in chain([first], tables))


def _parquet_writer(path: str, schema: pa.Schema) -> ParquetWriter:
    # Fractions seldom repeat, and looking for repeats among them takes most of the time.
    repeating = [field.name for field in schema if not pa.types.is_floating(field.type)]
    return ParquetWriter(path, schema, use_dictionary=repeating)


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
