"""Excel workbooks."""

import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import chain, islice
from pathlib import Path
from typing import Any

from optmlm.cli.console import say
from optmlm.cli.io.layout import Block, Layout, Row, as_cell, reading
from optmlm.errors import InputError, alternatives, require_extra, unknown

MAX_WORKBOOK_BYTES = 2**30
SAMPLE_ROWS = 1000


def xlsx_blocks(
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
            layout.sheet = _chosen_sheet(values, layout, sheet, likely_sheets)
            rows = _sheet_rows(values[layout.sheet], formulas[layout.sheet], layout)
            yield (top := list(islice(rows, SAMPLE_ROWS)))
            rest = (row for row in chain(top, rows) if row[0] >= layout.first_line)
            while block := list(islice(rest, layout.n_rows)):
                yield block


def _chosen_sheet(book: Any, layout: Layout, named: str | None, likely: Sequence[str]) -> str:
    path, sheets = layout.source, {sheet.title: sheet for sheet in book.worksheets}
    if named is not None:
        if named not in sheets:
            raise unknown("sheet", named, sheets, f" in {path}")
        return named
    filled = [name for name, sheet in sheets.items() if any(map(_is_filled, _unpadded(sheet)))]
    shown = [name for name in filled if sheets[name].sheet_state == "visible"] or filled
    fitting = [name for word in likely for name in shown if name.lower() == word.lower()]
    if len(shown) > 1 and not fitting:
        raise InputError(
            f"{path} has several sheets. Pass {layout.flag}sheet {alternatives(shown)}."
        )
    chosen = next(iter(fitting or shown or sheets))
    if len(filled) > 1:
        say(f"{path}: reading the sheet {chosen!r}.")
    return str(chosen)


def _unpadded(sheet: Any) -> Iterator[Any]:
    """The rows, each only as long as it is. One stray cell would otherwise widen them all."""
    sheet.reset_dimensions()
    return iter(sheet.rows)


def _is_filled(row: Any) -> bool:
    return any(as_cell(cell.value).strip() for cell in row)


def _sheet_rows(values: Any, formulas: Any, layout: Layout) -> Iterator[Row]:
    """Of a run of empty rows, only the first. The formulas are read only as far as needed."""
    from openpyxl.cell.read_only import EMPTY_CELL

    typed, was_filled = enumerate(_unpadded(formulas), 1), False
    for line, row in enumerate(_unpadded(values), 1):
        cells = [as_cell(cell.value) for cell in row]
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
