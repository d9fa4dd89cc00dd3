"""The one way in for tables. Cells stay text until a verb asks for numbers."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from difflib import get_close_matches
from itertools import chain, islice
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pandas as pd

from optmlm.arrays import SOLVER_INFINITY, Floats
from optmlm.cli import numerals
from optmlm.cli.console import say
from optmlm.cli.delimited import SAMPLE_LINES, Row, delimited_rows
from optmlm.cli.dialect import Dialect
from optmlm.cli.stored import parquet_rows, workbook_rows
from optmlm.errors import InputError

CHUNK_CELLS = 500_000


class Table:
    """A table that is read once, a chunk at a time. Chunks are indexed by line number."""

    def __init__(self, path: Path, dialect: Dialect) -> None:
        if dialect.decimal not in (None, *numerals.OTHER_MARK):
            raise InputError(f"--decimal must be '.' or ',', not {dialect.decimal!r}.")
        self.source = "standard input" if str(path) == "-" else str(path)
        self.remedy = "Fix the cell."
        self._decimal, self._mark_is_settled = dialect.decimal, dialect.decimal is not None
        self._rows = self._read(path, dialect)
        self._header_line, self._header = next(self._rows)
        self.columns = [name for name in self._header if name]

    def _read(self, path: Path, dialect: Dialect) -> Iterator[Row]:
        """The header, then the rows that are not empty."""
        with self._opened(path, dialect) as (self._separator, rows):
            first = dialect.header_line or 1
            rows = self._not_empty(row for row in rows if row[0] >= first)
            sample = list(islice(rows, SAMPLE_LINES))
            if not sample:
                raise InputError(f"{self.source} is empty.")
            stated = dialect.header_line or path.suffix.lower() == ".parquet"
            position = 0 if stated else _header_position(sample)
            line, names = sample[position]
            if position:
                say(f"{self.source}: the header is taken from line {line}.")
            yield line, [name.strip() for name in names]
            yield from chain(sample[position + 1 :], rows)

    def _opened(
        self, path: Path, dialect: Dialect
    ) -> AbstractContextManager[tuple[str, Iterator[Row]]]:
        suffix = path.suffix.lower()
        if suffix in (".xls", ".ods", ".numbers", ".gz", ".zip"):
            raise InputError(f"Cannot read a {suffix} file. Save {path} as CSV, Parquet or .xlsx.")
        if suffix == ".parquet":
            return nullcontext(("", parquet_rows(path)))
        if suffix in (".xlsx", ".xlsm"):
            return nullcontext(("", workbook_rows(path, dialect.sheet)))
        return delimited_rows(path, self.source, dialect.separator, dialect.encoding)

    def _not_empty(self, rows: Iterator[Row]) -> Iterator[Row]:
        """A gap between rows shifts the output against the input, so the first is mentioned."""
        n_kept, gap, mentioned = 0, None, False
        for line, cells in rows:
            if not "".join(cells).strip():
                gap = gap or (line if n_kept > 1 else None)
                continue
            if gap and not mentioned:
                say(f"{self.source}: empty rows are left out, the first at line {gap}.")
                mentioned = True
            n_kept += 1
            yield line, cells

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

    def chunks(self) -> Iterator[pd.DataFrame]:
        width, empty = len(self._header), True
        named = [position for position, name in enumerate(self._header) if name]
        unnamed = {position for position in range(width) if position not in named}
        while rows := list(islice(self._rows, max(CHUNK_CELLS // width, 1))):
            cells = np.array(
                [row if len(row) == width else self._fitted(line, row) for line, row in rows],
                dtype=object,
            )
            for position in sorted(unnamed):
                if "".join(cells[:, position]).strip():
                    say(f"{self.source}: column {position + 1} has no name, and is left out.")
                    unnamed.remove(position)
            lines = pd.Index([line for line, _ in rows], name="line")
            yield pd.DataFrame(cells[:, named], lines, self.columns, dtype=object)
            empty = False
        if empty:
            raise InputError(f"{self.source} has a header and no rows.")

    def _fitted(self, line: int, cells: list[str]) -> list[str]:
        width = len(self._header)
        if "".join(cells[width:]).strip():
            raise InputError(
                f"{self.source}, line {line} has {len(cells)} cells, and the header has {width}. "
                f"Put quotes round a cell that holds {self._separator!r}, or pass --separator."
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
        for row, column in np.argwhere(unusable)[: not lenient]:
            cell = cells.iat[row, column].strip()
            if not cell:
                problem = "the cell is empty"
            elif np.isnan(values[row, column]):
                problem = f"{cell!r} is not a number"
                if numerals.evident_mark([cell]):
                    problem += f" with {self._decimal!r} as the decimal mark (see --decimal)"
            else:
                problem = f"{cell!r} is too large (the limit is {SOLVER_INFINITY:g})"
            raise self.refusal(cells.index[row], columns[column], problem)
        return pd.DataFrame(np.where(unusable, np.nan, values), chunk.index, list(names))

    def refusal(self, line: int, column: str, problem: str) -> InputError:
        return InputError(f"{self.place(line, column)}: {problem}. {self.remedy}")

    def _parsed(self, cells: pd.DataFrame) -> Floats:
        text = cells.to_numpy()
        if self._decimal == "." or (self._decimal is None and self._separator != ";"):
            with suppress(ValueError):
                if "_" not in "".join(text.flat):  # Python would read 1_0 as ten
                    values: Floats = text.astype(float)
                    self._decimal = "." if (values != np.floor(values)).any() else self._decimal
                    return values
        self._decimal = self._decimal or numerals.evident_mark(text.flat)
        if not self._mark_is_settled:
            self._check_mark(cells)
        parsed = [numerals.parse(cell, self._decimal or ".") for cell in text.flat]
        return np.reshape(parsed, text.shape)

    def _check_mark(self, cells: pd.DataFrame) -> None:
        """Never read 1,234 or 1.234 as thousands in silence, nor on slight evidence."""
        usual = self._decimal or (None if self._separator == ";" else ".")
        for (row, column), cell in np.ndenumerate(cells.to_numpy()):
            if (usual and usual in cell) or not numerals.is_ambiguous(cell):
                continue
            place = self.place(cells.index[row], cells.columns[column])
            if self._decimal is None or self._decimal == self._separator:
                raise InputError(
                    f"{place}: in {cell.strip()!r} the mark may be decimal or may group thousands. "
                    "Pass --decimal . or --decimal ,"
                )
            value = numerals.parse(cell, self._decimal)
            say(f"{place}: {cell.strip()!r} is read as {value:.0f}. If it is not, pass --decimal.")
            self._mark_is_settled = True
            return

    def place(self, line: int, column: str) -> str:
        return f"{self.source}, line {line}, column {column!r}"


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


def folded(name: str) -> str:
    return " ".join(normalize("NFKC", name).casefold().replace("_", " ").split())
