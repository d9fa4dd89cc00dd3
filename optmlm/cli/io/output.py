"""The one way out for tables."""

import sys
from collections.abc import Iterable, Iterator
from io import BytesIO
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from optmlm._utils.files import replacing
from optmlm.cli.console import printable, say
from optmlm.errors import InputError, require_extra

SHEET_ROWS, CELL_CHARACTERS = 1_048_576, 32_767


def require_writable(output: Path | None, *inputs: Path | None) -> None:
    """Find out before the work, and never write over an input."""
    if output is None:
        return
    if not output.absolute().parent.is_dir():
        raise InputError(f"Cannot write {output}: the folder {output.parent} does not exist.")
    existing = [each for each in inputs if each is not None and each.exists()]
    if output.is_file() and any(map(output.samefile, existing)):
        raise InputError(f"{output} is also an input. Write to another file.")


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """For JSON, which has neither NaN nor infinity: both become null."""
    plain = table.astype(object).where(table.notna() & ~table.isin([-np.inf, np.inf]), None)
    return list(plain.to_dict("records"))


def write_table(chunks: Iterable[pd.DataFrame], path: Path | None) -> None:
    """CSV to standard output, or by its extension to a file that appears only when it is whole."""
    if path is None or str(path) == "-":
        shown = map(_spelt_out, chunks) if sys.stdout.isatty() else chunks
        _write_delimited(shown, sys.stdout, ",")
        return
    suffix = path.suffix.lower()
    if suffix in (".xls", ".ods", ".json", ".graphml", ".gz", ".zip"):
        raise InputError(f"Cannot write a {suffix} table. Use .csv, .tsv, .parquet or .xlsx.")
    with replacing(path) as draft:
        if suffix == ".parquet":
            require_extra("pyarrow", "tables", "A Parquet file")
            pd.concat(chunks).to_parquet(draft, index=False)
        elif suffix == ".xlsx":
            require_extra("openpyxl", "tables", "An .xlsx file")
            _write_workbook(chunks, draft)
        else:
            with draft.open("w", encoding="utf-8", newline="") as file:
                _write_delimited(_watched(chunks, path), file, "\t" if suffix == ".tsv" else ",")


def _write_delimited(chunks: Iterable[pd.DataFrame], file: IO[str], separator: str) -> None:
    for number, chunk in enumerate(chunks):
        chunk.to_csv(file, sep=separator, header=number == 0, index=False, lineterminator="\n")


def _spelt_out(chunk: pd.DataFrame) -> pd.DataFrame:
    return chunk.rename(columns=printable).map(lambda v: printable(v) if isinstance(v, str) else v)


def _watched(chunks: Iterable[pd.DataFrame], path: Path) -> Iterator[pd.DataFrame]:
    """CSV cannot mark a cell as text without changing it, so say when that matters."""
    warned = False
    for chunk in chunks:
        texts = pd.Series([*chunk.columns, *chunk.select_dtypes(exclude="number").to_numpy().flat])
        formulas = texts[texts.astype(str).str.match(r"=|[-+@]\w*[(|]", na=False)]
        if len(formulas) and not warned:
            say(
                f"Warning: a spreadsheet would run {formulas.iloc[0]!r} in {path} as a formula. "
                "To open it in one, write an .xlsx file."
            )
            warned = True
        yield chunk


def _write_workbook(chunks: Iterable[pd.DataFrame], path: Path) -> None:
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    parts, n_rows = [], 0
    for chunk in chunks:
        parts.append(chunk)
        if (n_rows := n_rows + len(chunk)) >= SHEET_ROWS:
            raise InputError(f"A sheet holds {SHEET_ROWS:,} rows. Write CSV or Parquet.")
    table = pd.concat(parts)
    for value in [*table.columns, *table.to_numpy().flat]:
        text = value if isinstance(value, str) else ""
        if len(text) > CELL_CHARACTERS or ILLEGAL_CHARACTERS_RE.search(text):
            raise InputError(f"A sheet cannot hold the text {text[:40]!r}. Write CSV or Parquet.")
    workbook = BytesIO()  # a full disk would leave the library's archive half open
    with pd.ExcelWriter(workbook, engine="openpyxl") as writer:
        table.to_excel(writer, index=False)
        for cell in (cell for row in writer.book.active.iter_rows() for cell in row):
            if isinstance(cell.value, str):
                cell.data_type = "s"  # else text that starts with = is stored as a formula
    path.write_bytes(workbook.getvalue())
