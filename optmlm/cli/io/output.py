"""The one way out for tables."""

import csv
import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from io import BytesIO
from itertools import chain, count
from pathlib import Path
from typing import IO, Any, TypeGuard

import numpy as np
import pandas as pd

from optmlm._utils.files import replacing
from optmlm.cli.console import printable, say
from optmlm.errors import InputError, SolveError, require_extra
from optmlm.plotting.axes import require_picture
from optmlm.preprocessing.notation import is_numeral

SHEET_ROWS, SHEET_COLUMNS, CELL_CHARACTERS = 1_048_576, 16_384, 32_767
OTHER_FORMATS = (".xls", ".xlsm", ".ods", ".json", ".arff", ".graphml", ".gml", ".gz", ".zip")
FORMULA = re.compile(r"\s*(=|[-+@].*\w)", re.DOTALL)


def is_file(output: Path | None) -> TypeGuard[Path]:
    """Or else standard output."""
    return output is not None and str(output) != "-"


def require_writable(output: Path | None, *inputs: Path | None, folder: bool = False) -> None:
    """Find out before the work, and never write over an input. With `folder`, it may be one."""
    if not is_file(output):
        return
    if output.is_dir() and not folder:
        raise InputError(f"Cannot write {output}: it is a folder. Give a file name.")
    if not output.absolute().parent.is_dir():
        raise InputError(f"Cannot write {output}: the folder {output.parent} does not exist.")
    home = output.resolve().parent if output.is_file() or not output.exists() else output
    if not os.access(home, os.W_OK):
        raise InputError(f"Cannot write {output}: you have no permission to write to {home}.")
    for source in filter(None, inputs) if output.is_file() else ():
        with suppress(OSError):  # a missing input is reported where it is read
            found = os.fstat(sys.stdin.fileno()) if str(source) == "-" else source.stat()
            if os.path.samestat(found, output.stat()):
                raise InputError(f"{output} is also an input. Write to another file.")


def require_outputs(
    *inputs: Path | None,
    tables: Sequence[Path | None] = (),
    plot: Path | None = None,
    others: Sequence[Path | None] = (),
) -> None:
    """Find out before the work whether all of a verb's files can be written."""
    paths = list(filter(None, [*tables, plot, *others]))
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("Two outputs have the same name. Give each its own file.")
    for path in paths:
        require_writable(path, *inputs)
    require_picture(plot)
    for suffix in (path.suffix.lower() for path in tables if path):
        if suffix in OTHER_FORMATS:
            raise InputError(f"Cannot write a {suffix} table. Use .csv, .tsv, .parquet or .xlsx.")
        if suffix == ".parquet":
            require_extra("pyarrow", "tables", "A Parquet file")
        if suffix == ".xlsx":
            require_extra("openpyxl", "tables", "An .xlsx file")


def require_cells(rows: pd.DataFrame, added: Sequence[str], path: Path | None) -> None:
    """Find out whether `rows` and the columns to be `added` can be written to `path`."""
    if (names := pd.Index([*rows.columns, *added])).has_duplicates:
        name = names[names.duplicated()][0]
        raise InputError(f"The output would have two columns named {name!r}. Rename yours.")
    if path and path.suffix.lower() == ".xlsx":
        from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

        if len(names) > SHEET_COLUMNS:
            raise InputError(f"A sheet cannot hold {len(names):,} columns. Write CSV or Parquet.")
        for text in _texts(rows):
            if len(text) > CELL_CHARACTERS or ILLEGAL_CHARACTERS_RE.search(text):
                raise InputError(f"A sheet cannot hold {text[:40]!r}. Write CSV or Parquet.")


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """For JSON, which has neither NaN nor infinity: both become null."""
    plain = table.astype(object).where(table.notna() & ~table.isin([-np.inf, np.inf]), None)
    return list(plain.to_dict("records"))


def write_table(
    chunks: Iterable[pd.DataFrame], path: Path | None, separator: str = ",", encoding: str = "utf-8"
) -> None:
    """CSV to standard output, or by its extension to a file that appears only when it is whole."""
    if not is_file(path):
        shown = map(_spelt_out, chunks) if sys.stdout.isatty() else _watched(chunks, "the output")
        _write_delimited(shown, sys.stdout, separator)
        return
    suffix, chunks = path.suffix.lower(), iter(chunks)
    with replacing(path) as draft:
        try:
            if suffix == ".parquet":
                _write_parquet(chunks, draft)
            elif suffix == ".xlsx":
                _write_workbook(chunks, draft)
            else:
                with draft.open("w", encoding=encoding, newline="") as file:
                    _write_delimited(
                        _watched(chunks, path), file, "\t" if suffix == ".tsv" else separator
                    )
        except (SolveError, InputError) as error:
            if not (draft.is_file() and draft.stat().st_size):
                raise
            names = (path.with_stem(f"{path.stem}.partial{n or ''}") for n in count())
            kept = shutil.move(draft, next(name for name in names if not name.exists()))
            error.args = (f"{error} The finished rows are in {kept}.",)
            raise


def _write_delimited(chunks: Iterable[pd.DataFrame], file: IO[str], separator: str) -> None:
    for number, chunk in enumerate(chunks):
        # Only the line ending in use gets quotes, and a lone carriage return splits a row too.
        quoting = csv.QUOTE_NONNUMERIC if "\r" in "".join(_texts(chunk)) else csv.QUOTE_MINIMAL
        form = {"sep": separator, "index": False, "lineterminator": "\n", "quoting": quoting}
        if set(chunk.dtypes) == {np.dtype(float)} and not chunk.isna().any(axis=None):
            # The same text as pandas writes, in under half the time.
            chunk[:0].to_csv(file, header=not number, **form)
            cells = (map(repr, column) for column in chunk.to_numpy().T.tolist())
            file.write("\n".join([*map(separator.join, zip(*cells, strict=True)), ""]))
        else:
            chunk.to_csv(file, header=not number, **form)


def _texts(chunk: pd.DataFrame) -> list[str]:
    cells = chunk.select_dtypes(exclude="number").to_numpy().ravel().tolist()
    return [cell for cell in (*chunk.columns, *cells) if isinstance(cell, str)]


def _spelt_out(chunk: pd.DataFrame) -> pd.DataFrame:
    return chunk.rename(columns=printable).map(lambda v: printable(v) if isinstance(v, str) else v)


def _watched(chunks: Iterable[pd.DataFrame], path: Path | str) -> Iterator[pd.DataFrame]:
    """CSV cannot mark a cell as text without changing it, so say when that matters."""
    warned = False
    for chunk in chunks:
        formulas = (text for text in filter(FORMULA.match, _texts(chunk)) if not is_numeral(text))
        if not warned and (formula := next(formulas, None)):
            say(
                f"Warning: a spreadsheet would run {formula!r} in {path} as a formula. "
                "To open it in one, write an .xlsx file."
            )
            warned = True
        yield chunk


def _write_parquet(chunks: Iterator[pd.DataFrame], path: Path) -> None:
    import pyarrow as pa
    from pyarrow import parquet

    first = next(chunks)
    found = pa.Schema.from_pandas(first, preserve_index=False)
    schema = pa.schema(f.with_type(pa.string()) if f.type == pa.null() else f for f in found)
    others = {field.name: object for field in schema if not pa.types.is_floating(field.type)}
    with path.open("wb") as file, parquet.ParquetWriter(file, schema) as writer:
        for chunk in chain([first], chunks):  # a chunk of empty rows has floats in every column
            writer.write_table(pa.Table.from_pandas(chunk.astype(others), schema, False))


def _write_workbook(chunks: Iterator[pd.DataFrame], path: Path) -> None:
    """Rows that one sheet has no room for go on in the next."""
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    def cell(value: Any) -> Any:
        if not isinstance(value, str):
            return None if pd.isna(value) else str(value) if abs(value) == np.inf else value
        text = WriteOnlyCell(sheet, value)
        text.data_type = "s"  # else text that starts with = is stored as a formula
        return text

    require_cells(first := next(chunks), [], path)  # no rows, no workbook
    book, room, packed = Workbook(write_only=True), 0, BytesIO()
    try:
        for chunk in chain([first], chunks):
            require_cells(chunk, [], path)
            for row in chunk.itertuples(index=False):
                if not room:
                    sheet = book.create_sheet(f"Sheet{len(book.worksheets) + 1}")
                    sheet.append(list(map(cell, chunk.columns)))
                    room = SHEET_ROWS - 1
                sheet.append(list(map(cell, row)))
                room -= 1
    finally:
        book.save(packed)  # it also removes the library's own drafts
        path.write_bytes(packed.getvalue())  # a full disk would leave its archive half open
    if len(book.worksheets) > 1:
        say(f"A sheet holds {SHEET_ROWS:,} rows, so {path.name} has {len(book.worksheets)} sheets.")
