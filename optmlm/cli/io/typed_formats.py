"""Parquet files, workbooks and ARFF files, as the same cells that a CSV file gives."""

import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import datetime, time
from decimal import Decimal
from io import StringIO
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pandas as pd

from optmlm.cli.console import say
from optmlm.cli.io.delimited import Block, Layout, Row
from optmlm.cli.io.numerals import Stored, are_usable
from optmlm.errors import InputError, alternatives, require_extra, unknown

MAX_WORKBOOK_BYTES = 2**30
SAMPLE_ROWS = 1000


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except (InputError, FileNotFoundError, PermissionError, MemoryError):
        raise
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not {error.encoding} text. See --encoding.") from error
    except Exception as error:  # the libraries raise a dozen kinds for a damaged file
        raise InputError(f"{path} is not {kind}, or it is damaged ({error}).") from error


def parquet_blocks(path: Path, layout: Layout) -> Iterator[Block]:
    """The header counts as line 1."""
    require_extra("pyarrow", "tables", "A Parquet file")
    from pyarrow import parquet

    with reading(path, "a Parquet file"), path.open("rb") as file:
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


def arff_blocks(path: Path, encoding: str | None, layout: Layout) -> Iterator[Block]:
    from scipy.io import arff

    with reading(path, "a dense ARFF file of numbers, dates and ASCII categories"):
        text = path.read_text(encoding or "utf-8-sig")
        records, kinds = arff.loadarff(StringIO(text))
    lines = [line.strip() for line in text.split("\n")]
    header = next(n for n, line in enumerate(lines, 1) if line.lower().startswith("@data"))
    numbers = [n for n, line in enumerate(lines[header:], header + 1) if line[:1] not in "%"]
    layout.categorical = {name for name in kinds if kinds[name][0] == "nominal"}
    rows = (
        [v.decode() * (v != b"?") if isinstance(v, bytes) else _text(v) for v in record.tolist()]
        for record in records
    )
    yield [(header, kinds.names())]
    yield zip(numbers, rows, strict=False)


def workbook_blocks(
    path: Path, sheet: str | None, layout: Layout, likely_sheets: Sequence[str]
) -> Iterator[Block]:
    require_extra("openpyxl", "tables", "An .xlsx file")
    from openpyxl import load_workbook

    with reading(path, "an .xlsx workbook"):
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
                raise InputError(f"{path} unpacks to more than 1 GiB. Save it as CSV or Parquet.")
        warnings.filterwarnings("ignore", module="openpyxl")  # of styles that it does not keep
        with (
            closing(load_workbook(path, read_only=True, data_only=True)) as values,
            closing(load_workbook(path, read_only=True)) as formulas,
        ):
            layout.sheet = _chosen_sheet(values, path, sheet, likely_sheets)
            rows = _sheet_rows(values[layout.sheet], formulas[layout.sheet], layout)
            yield (top := list(islice(rows, SAMPLE_ROWS)))
            rest = (row for row in chain(top, rows) if row[0] >= layout.first_line)
            while block := list(islice(rest, layout.n_rows)):
                yield block


def _chosen_sheet(book: Any, path: Path, named: str | None, likely: Sequence[str]) -> str:
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    if named is not None:
        if named not in sheets:
            raise unknown("sheet", named, sheets, f" in {path}")
        return named
    filled = [name for name, sheet in sheets.items() if any(map(_is_filled, _unpadded(sheet)))]
    shown = [name for name in filled if sheets[name].sheet_state == "visible"] or filled
    fitting = [name for word in likely for name in shown if name.lower() == word.lower()]
    if len(shown) > 1 and not fitting:
        flag = "--labels-sheet" if "labels" in likely else "--sheet"
        raise InputError(f"{path} has several sheets. Pass {flag} {alternatives(shown)}.")
    chosen = next(iter(fitting or shown or sheets))
    if len(filled) > 1:
        say(f"{path}: reading the sheet {chosen!r}.")
    return str(chosen)


def _unpadded(sheet: Any) -> Iterator[Any]:
    """The rows, each only as long as it is. One stray cell would otherwise widen them all."""
    sheet.reset_dimensions()
    return iter(sheet.rows)


def _is_filled(row: Any) -> bool:
    return any(_text(cell.value).strip() for cell in row)


def _sheet_rows(values: Any, formulas: Any, layout: Layout) -> Iterator[Row]:
    """Of a run of empty rows, only the first. The formulas are read only as far as needed."""
    from openpyxl.cell.read_only import EMPTY_CELL

    typed, was_filled = enumerate(_unpadded(formulas), 1), False
    for line, row in enumerate(_unpadded(values), 1):
        cells = [_text(cell.value) for cell in row]
        blanks = [j for j, cell in enumerate(row) if cell.value is None and cell is not EMPTY_CELL]
        if blanks := [j for j in blanks if row[j].data_type == "n"]:
            as_typed = next(each for number, each in typed if number == line)
            for j in (j for j in blanks if as_typed[j].data_type == "f"):
                layout.uncomputed.setdefault(j, line)
        while cells and not cells[-1].strip():
            cells.pop()
        if cells or was_filled:
            yield line, cells
        was_filled = bool(cells)


def _text(value: Any) -> str:
    if value is None or value != value:
        return ""
    if isinstance(value, float | Decimal):
        return Stored(str(value).removesuffix(".0"))
    if isinstance(value, datetime) and value.timetz() == time():
        return str(value.date())
    return str(value)
