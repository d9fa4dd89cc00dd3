"""The one way in for tables. Cells stay as typed, unless a verb expects numbers."""

import sys
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from difflib import get_close_matches
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from optmlm._utils.arrays import SOLVER_INFINITY, Floats
from optmlm.cli.console import say
from optmlm.cli.io import numerals
from optmlm.cli.io.delimited import SAMPLE_LINES, Block, Layout, Row, delimited_blocks
from optmlm.cli.io.parquet_xlsx import parquet_blocks, workbook_blocks
from optmlm.cli.settings import Dialect
from optmlm.errors import InputError
from optmlm.preprocessing import folded

CHUNK_CELLS = 500_000


class Table:
    """A table that is read once, a chunk at a time. Chunks are indexed by line number."""

    def __init__(self, path: Path, dialect: Dialect) -> None:
        if dialect.decimal not in (None, *numerals.OTHER_MARK):
            raise InputError(f"--decimal must be '.' or ',', not {dialect.decimal!r}.")
        self.source = "standard input" if str(path) == "-" else str(path)
        self.remedy = "Fix the cell."
        self._layout = layout = Layout(decimal=dialect.decimal)
        self._mark_is_settled, first = dialect.decimal is not None, dialect.header_line or 1
        self._blocks = _blocks(path, self.source, dialect, layout)
        rows = (row for row in next(self._blocks) if row[0] >= first and "".join(row[1]).strip())
        if not (sample := list(islice(rows, SAMPLE_LINES))):
            raise InputError(f"{self.source} is empty.")
        position = 0 if dialect.header_line else _header_position(sample)
        self._header_line: int = sample[position][0]
        names, self._sample = sample[position][1], sample[position + 1 :]
        if position:
            say(f"{self.source}: the header is taken from line {self._header_line}.")
        self._header = [name.strip() for name in names]
        self.columns = [name for name in self._header if name]
        layout.first_line = self._sample[0][0] if self._sample else sys.maxsize
        layout.width, layout.n_rows = len(names), max(CHUNK_CELLS // len(names), 1)

    def has(self, name: str) -> bool:
        return folded(name) in map(folded, self.columns)

    def column(self, name: str) -> str:
        """The header's spelling of `name`: the same, or the same but for case and spaces."""
        exact = [each for each in self.columns if each == name]
        matches = exact or [each for each in self.columns if folded(each) == folded(name)]
        if len(matches) > 1:
            raise InputError(
                f"{self.source} has {len(matches)} columns named {name!r}. Rename all but one."
            )
        if matches:
            return matches[0]
        problem = f"{self.source}, line {self._header_line}: no column is named {name!r}."
        if not np.isnan([numerals.parse(each, ".") for each in self.columns]).any():
            raise InputError(f"{problem} It holds numbers: add a header, or pass --header-line.")
        nearest = get_close_matches(name, self.columns, n=1, cutoff=0.75)
        if nearest and len(self.columns) > 1:  # one column is a sign of the wrong separator
            raise InputError(f"{problem} Did you mean {nearest[0]!r}?")
        shown = ", ".join(map(repr, self.columns[:8])) + ", ..." * (len(self.columns) > 8)
        raise InputError(
            f"{problem} The header has {shown}: if that is wrong, pass --separator or "
            "--header-line."
        )

    def expect_numbers(self, columns: Collection[str]) -> None:
        """From the next chunk on, these come as numbers wherever they plainly are."""
        self._layout.numeric = at = {j for j, name in enumerate(self._header) if name in columns}
        cells = (cell for _, row in self._sample for j, cell in enumerate(row) if j in at)
        self._layout.decimal = self._layout.decimal or numerals.evident_mark(cells)

    def chunks(self) -> Iterator[pd.DataFrame]:
        unnamed = [position for position, name in enumerate(self._header) if not name]
        unmentioned, first_gap, last_line = set(unnamed), np.inf, 0
        for cells in map(self._framed, self._blocks):
            empty = _empty_rows(cells)
            first_gap = min([first_gap, *empty[:1]])
            if (cells := cells.drop(empty)).empty:
                continue
            if last_line < first_gap < cells.index[-1]:  # it shifts the output against the input
                say(f"{self.source}: empty rows are left out, the first at line {first_gap}.")
            for position in sorted(unmentioned):
                if "".join(cells[position]).strip():
                    say(f"{self.source}: column {position + 1} has no name, and is left out.")
                    unmentioned.remove(position)
            last_line = cells.index[-1]
            yield cells.drop(columns=unnamed).set_axis(self.columns, axis=1).rename_axis("line")
        if not last_line:
            raise InputError(f"{self.source} has a header and no rows.")

    def _framed(self, block: Block) -> pd.DataFrame:
        if isinstance(block, pd.DataFrame):
            return block
        rows = {line: self._fitted(line, cells) for line, cells in block}
        return pd.DataFrame(list(rows.values()), list(rows), dtype=object)

    def _fitted(self, line: int, cells: list[str]) -> list[str]:
        width, separator = self._layout.width, self._layout.separator
        if "".join(cells[width:]).strip():
            raise InputError(
                f"{self.source}, line {line} has {len(cells)} cells, and the header has {width}. "
                f"Put quotes round a cell that holds {separator!r}, or pass --separator."
            )
        return cells[:width] + [""] * (width - len(cells))

    def numbers(
        self, chunk: pd.DataFrame, names: Sequence[str], lenient: bool = False
    ) -> pd.DataFrame:
        """The columns that match `names`, as floats, under those names. If `lenient`, a cell
        that is not usable gives NaN."""
        columns = [self.column(name) for name in names]
        if len(set(columns)) < len(columns):
            twice = Counter(columns).most_common(1)[0][0]
            raise InputError(f"{self.source}: column {twice!r} is asked for twice.")
        cells = chunk[columns]
        values = self._parsed(cells)
        unusable = ~(np.abs(values) < SOLVER_INFINITY)
        if unusable.any() and not lenient:
            row, column = np.argwhere(unusable)[0]
            cell = "" if pd.isna(cells.iat[row, column]) else cells.iat[row, column].strip()
            if not cell:
                problem = "the cell is empty"
            elif np.isnan(values[row, column]):
                problem = f"{cell!r} is not a number"
                if numerals.evident_mark([cell]):
                    problem += f" with {self._layout.decimal!r} as the decimal mark (see --decimal)"
            else:
                problem = f"{cell!r} is too large (the limit is {SOLVER_INFINITY:g})"
            raise self.refusal(cells.index[row], columns[column], problem)
        return pd.DataFrame(np.where(unusable, np.nan, values), chunk.index, list(names))

    def refusal(self, line: int, column: str, problem: str) -> InputError:
        return InputError(f"{self.place(line, column)}: {problem}. {self.remedy}")

    def _parsed(self, cells: pd.DataFrame) -> Floats:
        layout, is_text = self._layout, (cells.dtypes == np.dtype(object)).to_numpy()
        text = cells.loc[:, is_text].to_numpy()
        if layout.usual_mark == "." and "_" not in "".join(text.flat):  # Python reads 1_0 as ten
            with suppress(ValueError):
                values: Floats = cells.to_numpy(float)
                layout.decimal = "." if (values > np.floor(values)).any() else layout.decimal
                return values
        layout.decimal = layout.decimal or numerals.evident_mark(text.flat)
        if not self._mark_is_settled:
            self._check_mark(cells.loc[:, is_text])
        values = np.empty(cells.shape)
        parsed = [numerals.parse(cell, layout.decimal or ".") for cell in text.flat]
        values[:, is_text] = np.reshape(parsed, text.shape)
        values[:, ~is_text] = cells.loc[:, ~is_text]
        return values

    def _check_mark(self, cells: pd.DataFrame) -> None:
        """Never read 1,234 or 1.234 as thousands in silence, nor on slight evidence."""
        usual, decimal = self._layout.usual_mark, self._layout.decimal
        for (row, column), cell in np.ndenumerate(cells.to_numpy()):
            if (usual and usual in cell) or not numerals.is_ambiguous(cell):
                continue
            place = self.place(cells.index[row], cells.columns[column])
            if decimal is None or decimal == self._layout.separator:
                raise InputError(
                    f"{place}: in {cell.strip()!r} the mark may be decimal or may group thousands. "
                    "Pass --decimal . or --decimal ,"
                )
            value = numerals.parse(cell, decimal)
            say(f"{place}: {cell.strip()!r} is read as {value:.0f}. If it is not, pass --decimal.")
            self._mark_is_settled = True
            return

    def place(self, line: int, column: str) -> str:
        return f"{self.source}, line {line}, column {column!r}"


def _blocks(path: Path, source: str, dialect: Dialect, layout: Layout) -> Iterator[Block]:
    suffix = path.suffix.lower()
    if suffix in (".xls", ".ods", ".numbers", ".gz", ".zip"):
        raise InputError(f"Cannot read a {suffix} file. Save {path} as CSV, Parquet or .xlsx.")
    if suffix == ".parquet":
        return parquet_blocks(path, layout)
    if suffix in (".xlsx", ".xlsm"):
        return workbook_blocks(path, dialect.sheet, layout)
    return delimited_blocks(path, source, dialect, layout)


def _empty_rows(cells: pd.DataFrame) -> pd.Index:
    rows = cells.loc[cells.select_dtypes("number").isna().all(axis=1)]
    for position in rows.select_dtypes(exclude="number"):
        rows = rows.loc[[not cell.strip() for cell in rows[position].tolist()]]
    return rows.index


def _header_position(sample: list[Row]) -> int:
    """The first row that is as wide as most are. What stands above it is a title."""
    widths = [
        max(position for position, cell in enumerate(cells) if cell.strip()) for _, cells in sample
    ]
    counts = Counter(widths)
    usual = max(counts, key=lambda width: (counts[width], width))

    def could_be_header(position: int) -> bool:
        cells = sample[position][1]
        n_named = sum(1 for cell in cells if cell.strip())
        return widths[position] >= usual or (len(cells) > usual and 2 * n_named > usual + 1)

    position = next(filter(could_be_header, range(len(sample))))
    # Numbers are no header: the row above is one, and the rows are too wide for it.
    numbers = sum(map(numerals.is_numeral, sample[position][1]))
    return position - 1 if position and numbers > usual and widths[position - 1] else position
