"""Parquet files and workbooks, as the same rows of text cells that a CSV file gives."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, time
from decimal import Decimal
from pathlib import Path
from typing import Any

import pandas as pd

from optmlm.cli.delimited import Row
from optmlm.cli.numerals import Stored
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


def parquet_rows(path: Path) -> Iterator[Row]:
    """The header counts as line 1."""
    require_extra("pyarrow", "tables", "A Parquet file")
    from pyarrow import parquet

    with _reading(path, "a Parquet file"), path.open("rb") as file:
        stored = parquet.ParquetFile(file)
        names = stored.schema_arrow.names
        yield 1, ["" if name.startswith("__index_level_") else name for name in names]
        line = 2
        for batch in stored.iter_batches():
            columns = [map(_text, column.to_pylist()) for column in batch.columns]
            yield from enumerate(map(list, zip(*columns, strict=True)), line)
            line += len(batch)


def workbook_rows(path: Path, sheet: str | None) -> Iterator[Row]:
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
    for name in filled if sheet is None else [sheet]:
        for line, cells in enumerate(sheets[name].itertuples(index=False), 1):
            yield line, list(map(_text, cells))


def _text(value: Any) -> str:
    if value is None or value != value:
        return ""
    if isinstance(value, float | Decimal):
        return Stored(str(value).removesuffix(".0"))
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return str(value)
