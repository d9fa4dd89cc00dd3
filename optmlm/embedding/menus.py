"""The few values that a column can take, where integers decide it."""

from dataclasses import dataclass
from functools import cached_property
from math import ceil, floor

import numpy as np

from optmlm._utils.arrays import Indices
from optmlm.solvers.compile.linear_data import LinearData

MOST_VALUES = 128
Tie = tuple[float, list[int], list[float]]


@dataclass(frozen=True, eq=False)
class Menus:
    numbers: LinearData

    def values(self, column: int, lower: float, upper: float) -> list[float] | None:
        """Between these bounds. None if they are many."""
        if self.numbers.integers[column]:
            return _whole(lower, upper)
        if (tie := self._tie(column)) is None:
            return None
        constant, others, weights = tie
        if len(others) == 1:
            ends = sorted((end - constant) / weights[0] for end in (lower, upper))
            counts = _whole(ends[0] - 1e-9, ends[1] + 1e-9)
            values = None if counts is None else [constant + weights[0] * k for k in counts]
        elif (row := self._shared_row(others)) >= 0:
            always = self.numbers.row_lower[row] > 0 and len(others) == self._lengths[row]
            values = [constant + each for each in weights + [0.0] * (not always)]
        else:
            values = None
        room = 1e-9 * (upper - lower)
        return values and sorted({each for each in values if lower - room <= each <= upper + room})

    def one_of(self, column: int) -> Tie | None:
        """The column as a constant plus weighted binaries, if at most one of them can be 1."""
        tie = self._tie(column)
        return tie if tie and len(tie[1]) > 1 and self._shared_row(tie[1]) >= 0 else None

    def _shared_row(self, binaries: list[int]) -> int:
        rows = set(self._one_of[binaries].tolist())
        return int(rows.pop()) if len(rows) == 1 else -1

    def _tie(self, column: int) -> Tie | None:
        """The column as a constant plus integers times their weights, if a row says so."""
        if (row := self._ties[column]) < 0:
            return None
        matrix = self.numbers.matrix
        entries = slice(matrix.indptr[row], matrix.indptr[row + 1])
        weights = dict(
            zip(matrix.indices[entries].tolist(), matrix.data[entries].tolist(), strict=True)
        )
        own = weights.pop(column)
        weights = {other: -weight / own for other, weight in weights.items() if weight}
        return (
            (self.numbers.row_upper[row] / own, [*weights], [*weights.values()])
            if weights
            else None
        )

    @cached_property
    def _lengths(self) -> Indices:
        return np.diff(self.numbers.matrix.indptr)

    @cached_property
    def _ties(self) -> Indices:
        """By column, an equation in which all the other columns are integers."""
        numbers = self.numbers
        real = ~numbers.integers[numbers.matrix.indices] & (numbers.matrix.data != 0)
        lone = np.bincount(numbers.entry_rows, real, len(self._lengths)) == 1
        return self._by_column(
            real & (lone & (numbers.row_lower == numbers.row_upper))[numbers.entry_rows]
        )

    @cached_property
    def _one_of(self) -> Indices:
        """By binary, a row that lets at most one of its binaries be 1."""
        numbers = self.numbers
        binary = numbers.integers & (numbers.lower >= 0)
        plain = binary[numbers.matrix.indices] & (numbers.matrix.data == 1)
        fits = np.bincount(numbers.entry_rows, plain, len(self._lengths)) == self._lengths
        return self._by_column((fits & (numbers.row_upper == 1))[numbers.entry_rows])

    def _by_column(self, entries: np.ndarray) -> Indices:
        """The first row in which each column has one of these entries, or -1."""
        rows = np.full(len(self.numbers.cost), -1)
        rows[self.numbers.matrix.indices[entries][::-1]] = self.numbers.entry_rows[entries][::-1]
        return rows


def _whole(lower: float, upper: float) -> list[float] | None:
    if not upper - lower < MOST_VALUES:
        return None
    return [float(each) for each in range(ceil(lower), floor(upper) + 1)]
