"""Parquet files and workbooks, as the same cells that a CSV file gives."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, time
from decimal import Decimal
from pathlib import Path
from typing import Any

import pandas as pd

from optmlm.cli.io.delimited import Block, Layout
from optmlm.cli.io.numerals import Stored, are_usable
from optmlm.errors import InputError, alternatives, require_extra, unknown

MAX_WORKBOOK_BYTES = 2**30


@contextmanager
def _reading(path: Path, kind: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # of lost styles
            yield
    except (InputError, FileNotFoundError, PermissionError, MemoryError):
        raise
    except Exception as error:  # the libraries raise a dozen kinds for a damaged file
        raise InputError(f"{path} is not {kind}, or it is damaged ({error}).") from error


def parquet_blocks(path: Path, layout: Layout) -> Iterator[Block]:
    """The header counts as line 1."""
    require_extra("pyarrow", "tables", "A Parquet file")
    from pyarrow import parquet

    with _reading(path, "a Parquet file"), path.open("rb") as file:
        stored, line = parquet.ParquetFile(file), 2
        names = stored.schema_arrow.names
        yield [(1, ["" if name.startswith("__index_level_") else name for name in names])]
        for batch in stored.iter_batches(layout.n_rows):
            columns = {j: _cells(each, j in layout.numeric) for j, each in enumerate(batch.columns)}
            yield pd.DataFrame(columns).set_axis(range(line, line + len(batch)))
            line += len(batch)


def _cells(column: Any, numeric: bool) -> pd.Series:
    if numeric and are_usable(values := column.to_pandas()):
        return values
    if str(column.type).startswith(("string", "large_string", "int")):
        return pd.Series(column.cast("string").fill_null("").to_numpy(False), dtype=object)
    return pd.Series(map(_text, column.to_pylist()), dtype=object)


def workbook_blocks(path: Path, sheet: str | None, layout: Layout) -> Iterator[Block]:
    require_extra("openpyxl", "tables", "An .xlsx file")
    with _reading(path, "an .xlsx workbook"):
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
                raise InputError(f"{path} unpacks to more than 1 GiB. Save it as CSV or Parquet.")
        sheets = pd.read_excel(
            path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="openpyxl"
        )
    filled = [name for name, cells in sheets.items() if not cells.empty]
    if sheet is None and len(filled) > 1:
        raise InputError(f"{path} has several sheets. Pass --sheet {alternatives(filled)}.")
    if sheet is not None and sheet not in sheets:
        raise unknown("sheet", sheet, sheets, f" in {path}")
    rows = sheets[sheet or next(iter(filled or sheets))].itertuples(index=False)
    cells = [list(map(_text, row)) for row in rows]
    yield enumerate(cells, 1)
    yield enumerate(cells[layout.first_line - 1 :], layout.first_line)


def _text(value: Any) -> str:
    if value is None or value != value:
        return ""
    if isinstance(value, float | Decimal):
        return Stored(str(value).removesuffix(".0"))
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return str(value)
