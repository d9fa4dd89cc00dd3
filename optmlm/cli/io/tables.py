"""The one way in for tables. Cells stay as typed, unless a verb expects numbers."""

import pickle
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

from optmlm.cli.console import say
from optmlm.cli.flags import Dialect
from optmlm.cli.io import headers
from optmlm.cli.io.formats.arff import arff_blocks
from optmlm.cli.io.formats.delimited import SAMPLE_LINES, delimited_blocks
from optmlm.cli.io.formats.parquet import parquet_blocks
from optmlm.cli.io.formats.xlsx import xlsx_blocks
from optmlm.cli.io.layout import Block, Layout
from optmlm.cli.io.numbers import NumberReader, evident_mark
from optmlm.errors import InputError
from optmlm.preprocessing import folded
from optmlm.preprocessing.notation import OTHER_MARK, is_numeral

CHUNK_CELLS, CHUNK_ROWS = 500_000, 50_000
MOST_FAULTS_SHOWN = 50
GRAPH_SUFFIXES = (".graphml", ".gml", ".net", ".paj", ".mtx")
T = TypeVar("T")


@dataclass(frozen=True)
class Role:
    """What a table is to a verb that reads several."""

    flag: str = "--"
    """How its own format flags start."""
    sheets: Sequence[str] = ()
    separator: str | None = None
    decimal: str | None = None
    """These three are tried where no flag of its own says otherwise, and apply if they fit."""


class Notation(NamedTuple):
    """How to write rows that can be appended to a table."""

    header: Sequence[str]
    """With "" for a column that has no name."""
    separator: str = ","
    decimal: str = "."
    percentages: Sequence[str] = ()


class NoRowsError(InputError):
    """A table has only its header."""


class Table:
    """A table that is read once, a chunk at a time. Chunks are indexed by line number."""

    def __init__(self, path: Path, dialect: Dialect, role: Role | None = None) -> None:
        self._role = role = role or Role()
        self.flag, self.date_order = role.flag, dialect.date_order
        if dialect.decimal not in (None, *OTHER_MARK):
            raise InputError(f"{self.flag}decimal must be '.' or ',', not {dialect.decimal!r}.")
        if self.date_order not in (None, "dmy", "mdy"):
            raise InputError(f"{self.flag}date-order must be dmy or mdy, not {self.date_order!r}.")
        self.source = "standard input" if str(path) == "-" else str(path)
        self.remedy = "Fix the cell."
        self._layout = layout = Layout(self.source, self.flag, decimal=dialect.decimal)
        self.place = layout.place
        self._blocks, first = _blocks(path, dialect, layout, role), dialect.header_line or 1
        rows = (row for row in next(self._blocks) if row[0] >= first and "".join(row[1]).strip())
        if not (sample := list(islice(rows, SAMPLE_LINES))):
            raise InputError(f"{self.source} is empty.")
        self._numbers = NumberReader(layout)
        position, names = headers.find_header(sample, layout, bool(dialect.header_line))
        self.header_line: int = sample[position][0]
        self._sample = sample[position + 1 :]
        if position:
            say(f"{self.source}: the header is taken from line {self.header_line}.")
        self._header = [name.strip() for name in names]
        if not layout.separator:  # a sheet's rows end at their last cell
            self._header += [""] * (max(len(row) for _, row in sample[position:]) - len(names))
        self.columns = [name for name in self._header if name]
        self._spellings: dict[str, list[str]] = {}
        for name in self.columns:
            self._spellings.setdefault(folded(name), []).append(name)
        self._unchecked = set() if layout.decimal else set(self.columns)
        self.sheet, self.categorical = layout.sheet, layout.categorical
        layout.first_line = self._sample[0][0] if self._sample else self.header_line + 1
        layout.width = len(self._header)
        layout.n_rows = min(max(CHUNK_CELLS // len(names), 1), CHUNK_ROWS)

    @property
    def notation(self) -> Notation:
        """As far as the cells that were read show it. A spreadsheet that saves with semicolons
        would take a point for a thousands mark."""
        separator = self._layout.separator or ","
        decimal = self._layout.decimal or ("," if separator == ";" else ".")
        percentages = [name for name, unit in self._numbers.units.items() if unit == "%"]
        return Notation(self._header, separator, decimal, percentages)

    def require(self, names: Sequence[str]) -> None:
        """All the missing columns in one message."""
        missing = [name for name in names if not self.has(name)]
        if 1 < len(missing) < len(names):
            shown = ", ".join(map(repr, missing))
            raise InputError(
                f"{self.source}, line {self.header_line}: no columns are named {shown}."
            )

    def has(self, name: str) -> bool:
        return folded(name) in self._spellings

    def column(self, name: str) -> str:
        """The header's spelling of `name`: the same, or the same but for case and spaces."""
        alike = self._spellings.get(folded(name), [])
        matches = [each for each in alike if each == name] or alike
        if len(matches) > 1:
            raise InputError(
                f"{self.source} has {len(matches)} columns named {name!r}. Rename all but one."
            )
        if matches:
            return matches[0]
        problem = f"{self.source}, line {self.header_line}: no column is named {name!r}."
        if all(map(is_numeral, self.columns)):
            advice = f"add a header, or pass {self.flag}header-line"
            raise InputError(f"{problem} It holds numbers: {advice}.")
        nearest = get_close_matches(name, self.columns, n=1, cutoff=0.75)
        if nearest and len(self.columns) > 1:  # one column is a sign of the wrong separator
            raise InputError(f"{problem} Did you mean {nearest[0]!r}?")
        shown = ", ".join(map(repr, self.columns[:8])) + ", ..." * (len(self.columns) > 8)
        raise InputError(
            f"{problem} The header has {shown}: if that is wrong, pass {self.flag}separator or "
            f"{self.flag}header-line."
        )

    def expect_numbers(self, columns: Collection[str]) -> None:
        """From the next chunk on, these come as numbers wherever they plainly are."""
        self._layout.numeric = at = {j for j, name in enumerate(self._header) if name in columns}
        cells = (cell for _, row in self._sample for j, cell in enumerate(row) if j in at)
        self._layout.decimal = self._layout.decimal or evident_mark(cells) or self._role.decimal

    def chunks(
        self, needed: Collection[str] | None = None, kept: bool = False
    ) -> Iterator[pd.DataFrame]:
        """The rows of data. In the `needed` columns, by default all, formulas must have values.
        Chunks that are all `kept` may be larger."""
        self._layout.is_kept = kept
        unnamed = [position for position, name in enumerate(self._header) if not name]
        unmentioned, first_empty, last_line = set(unnamed), np.inf, 0
        for cells in map(self._framed, self._blocks):
            self._require_values(self.columns if needed is None else needed)
            empty = headers.empty_rows(cells)
            first_empty = min([first_empty, *empty[:1]])
            if (cells := self._data_rows(cells.drop(empty) if len(empty) else cells)).empty:
                continue
            if last_line < first_empty < cells.index[-1]:  # it shifts the output against the input
                say(f"{self.source}: empty rows are left out, the first at line {first_empty}.")
            for position in sorted(unmentioned):
                if "".join(cells[position]).strip():
                    say(f"{self.source}: column {position + 1} has no name, and is left out.")
                    unmentioned.remove(position)
            last_line = cells.index[-1]
            cells = cells.drop(columns=unnamed) if unnamed else cells
            yield cells.set_axis(self.columns, axis=1).rename_axis("line")
        if not last_line:
            raise NoRowsError(f"{self.source} has a header and no rows.")

    def _require_values(self, needed: Collection[str]) -> None:
        faults = {
            name: f"{self.place(line, name)}: the formula has no stored value."
            for j, name in enumerate(self._header)
            if (line := self._layout.uncomputed.get(j, 0)) > self.header_line and name in needed
        }
        self.refuse(faults, "Open the workbook in a spreadsheet, and save it.")

    def _data_rows(self, cells: pd.DataFrame) -> pd.DataFrame:
        if cells.empty or not (remarks := headers.remarks(cells, self._header)):
            return cells
        line, others = min(remarks), f", as are {len(remarks) - 1:,} more" * (len(remarks) > 1)
        say(f"{self.source}, line {line} is taken for {remarks[line]}, and is left out{others}.")
        return cells.drop(list(remarks))

    def _framed(self, block: Block) -> pd.DataFrame:
        if isinstance(block, pd.DataFrame):
            return block
        rows = {line: self._fitted(line, cells) for line, cells in block}
        return pd.DataFrame(list(rows.values()), list(rows), dtype=object)

    def _fitted(self, line: int, cells: list[str]) -> list[str]:
        width, separator = self._layout.width, self._layout.separator
        if "".join(cells[width:]).strip():
            if headers.CREDIT.match(note := separator.join(cells)):
                return [note] + [""] * (width - 1)
            advice = (
                f"Put quotes round a cell that holds {separator!r}, or pass {self.flag}separator."
            )
            raise InputError(
                f"{self.source}, line {line} has {len(cells)} cells, and the header has {width}. "
                + (advice if separator else "Name that column, or clear the cell.")
            )
        return cells[:width] + [""] * (width - len(cells))

    def numbers(
        self, chunk: pd.DataFrame, names: Sequence[str], lenient: bool = False
    ) -> pd.DataFrame:
        """The columns that match `names`, as floats, under those names. If `lenient`, a cell
        that is not usable gives NaN."""
        values, faults = self.numbers_and_faults(chunk, names, ())
        self.refuse({} if lenient else faults)
        return values

    def numbers_and_faults(
        self, chunk: pd.DataFrame, names: Sequence[str], optional: Collection[str]
    ) -> tuple[pd.DataFrame, dict[str, str]]:
        """Each bad column has its first fault. In an `optional` one, a missing value is none."""
        columns = [self.column(name) for name in names]
        if len(set(columns)) < len(columns):
            twice = Counter(columns).most_common(1)[0][0]
            raise InputError(f"{self.source}: column {twice!r} is asked for twice.")
        may_be_missing = {c for c, name in zip(columns, names, strict=True) if name in optional}
        values, faults = self._numbers.read(chunk[columns], may_be_missing)
        for name in [name for name in columns if name in self._unchecked]:
            self._unchecked.remove(name)
            j = self._header.index(name)
            sampled = {line: row[j] for line, row in self._sample if j < len(row)}
            self._numbers.require_evident_point(name, sampled)
        return pd.DataFrame(values, chunk.index, list(names), copy=False), faults

    def refuse(self, faults: Mapping[str, str], remedy: str | None = None) -> None:
        """One error for all the bad columns, if there are any."""
        if not faults:
            return
        lines = list(faults.values())[:MOST_FAULTS_SHOWN]
        lines += ["..."] * (len(faults) > len(lines)) + [self.remedy if remedy is None else remedy]
        if len(faults) == 1:
            raise InputError(" ".join(lines).strip())
        heading = f"{self.source} has {len(faults):,} columns that cannot be read."
        raise InputError("\n".join([heading, *lines]).strip())

    def refusal(self, line: int, column: str, problem: str) -> InputError:
        return InputError(f"{self.place(line, column)}: {problem}. {self.remedy}")


def read_ahead(chunks: Iterable[T], check: Callable[[T], object]) -> Iterator[T]:
    """The chunks, once all are read and checked, so that a bad cell far down costs no work. They
    wait on disk, since memory must not follow the rows and a pipe cannot be read twice."""
    with TemporaryFile() as spool:
        for chunk in chunks:
            check(chunk)
            pickle.dump(chunk, spool, pickle.HIGHEST_PROTOCOL)
        end = spool.tell()
        spool.seek(0)
        while spool.tell() < end:
            yield pickle.load(spool)


def _blocks(path: Path, dialect: Dialect, layout: Layout, role: Role) -> Iterator[Block]:
    suffix = path.suffix.lower()
    if suffix in (".xls", ".ods", ".numbers", ".gz", ".zip"):
        raise InputError(f"Cannot read a {suffix} file. Save {path} as CSV, Parquet or .xlsx.")
    if suffix in GRAPH_SUFFIXES:
        raise InputError(f"{path} holds a graph, and a table is needed here.")
    if suffix == ".arff":
        return arff_blocks(path, dialect.encoding, layout)
    if suffix == ".parquet":
        return parquet_blocks(path, layout)
    if suffix in (".xlsx", ".xlsm"):
        return xlsx_blocks(path, dialect.sheet, layout, role.sheets)
    return delimited_blocks(path, dialect, layout, role.separator)
