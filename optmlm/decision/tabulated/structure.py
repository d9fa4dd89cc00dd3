"""Which of a model's constraints concern one tabulated row alone, and which are shared."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from optmlm._utils.arrays import Floats, Indices
from optmlm.embedding.tabulation.cells import Mask, Tabulation
from optmlm.embedding.tabulation.rows import Tabulated
from optmlm.solvers.compile.linear_data import LinearData


def owners_in(n_columns: int, tables: list[Tabulated]) -> Indices:
    """For each column its tabulated row, counted through all the tables, or -1."""
    owners, first = np.full(n_columns, -1), 0
    for table in tables:
        owners[table.columns] = first + np.arange(len(table.columns))[:, None]
        first += len(table.columns)
    return owners


def row_owners(matrix: sparse.csr_array, owners: Indices) -> tuple[Indices, Indices]:
    """For each constraint: the tabulated row that it has columns of, or -1 if that is not just one,
    and how many of its columns belong to none."""
    rows = np.arange(matrix.shape[0]).repeat(np.diff(matrix.indptr))
    own, count = owners[matrix.indices], matrix.shape[0]
    least, most = np.full(count, len(owners)), np.full(count, -1)
    np.minimum.at(least, rows[own >= 0], own[own >= 0])
    np.maximum.at(most, rows, own)
    return np.where(least == most, most, -1), np.bincount(rows[own < 0], minlength=count)


@dataclass(frozen=True, eq=False)
class Definitions:
    """Columns that an equation defines by one tabulated row's, as x = `matrix` @ x + `constant`.
    Any other column stands for itself."""

    matrix: sparse.csr_array
    constant: Floats
    rows: Indices
    columns: Indices
    weights: Floats
    """The equations, their defined columns, and those columns' coefficients in them."""

    @classmethod
    def of(cls, numbers: LinearData, owners: Indices) -> Self:
        matrix, n = numbers.matrix.copy(), len(owners)
        matrix.eliminate_zeros()
        owner, others = row_owners(matrix, owners)
        defines = (owner >= 0) & (others == 1) & (numbers.row_lower == numbers.row_upper)
        defines[numbers.quadratic_rows] = False
        entries = matrix[candidates := np.flatnonzero(defines)].tocoo()
        pivots = np.flatnonzero(owners[entries.col] < 0)
        columns, firsts = np.unique(entries.col[pivots], return_index=True)
        rows, weights = candidates[entries.row[pivots[firsts]]], entries.data[pivots[firsts]]
        placed = sparse.csr_array((1 / weights, (columns, np.arange(len(rows)))), (n, len(rows)))
        substitution = sparse.eye_array(n, format="csr") - placed @ matrix[rows]
        substitution = substitution @ sparse.diags_array(1.0 * ~np.isin(np.arange(n), columns))
        substitution.eliminate_zeros()
        return cls(substitution, placed @ numbers.row_upper[rows], rows, columns, weights)

    def eliminated(self, numbers: LinearData) -> LinearData:
        """Without the defined columns. Each one's equation keeps it within its bounds."""
        moved, matrix = numbers.matrix @ self.constant, numbers.matrix @ self.matrix
        lower, upper = numbers.row_lower - moved, numbers.row_upper - moved
        # The equations become the definitions themselves.
        others = sparse.diags_array(1.0 * ~np.isin(np.arange(len(lower)), self.rows))
        placed = np.ones(len(self.rows)), (self.rows, self.columns)
        matrix = others @ matrix + sparse.csr_array(placed, matrix.shape) @ self.matrix
        matrix.eliminate_zeros()
        lower[self.rows] = (numbers.lower - self.constant)[self.columns]
        upper[self.rows] = (numbers.upper - self.constant)[self.columns]
        cost, offset = numbers.cost @ self.matrix, numbers.offset + numbers.cost @ self.constant
        return replace(
            numbers,
            cost=cost,
            offset=float(offset),
            matrix=matrix,
            row_lower=lower,
            row_upper=upper,
        )


@dataclass(frozen=True, eq=False)
class LocalRows:
    """A table's constraints on single rows, its columns' bounds among them. Each array is
    (slots, rows, …), and a slot holds at most one constraint for each row."""

    weights: Floats
    lower: Floats
    upper: Floats

    @classmethod
    def of(cls, numbers: LinearData, table: Tabulated, rows: Indices, owners: Indices) -> Self:
        """From these `rows` of the model, each of which concerns the table's row in `owners`."""
        (n, width), columns, cells = table.columns.shape, table.columns, table.cells
        bounded = np.isfinite(numbers.row_lower[rows]) | np.isfinite(numbers.row_upper[rows])
        order = np.argsort(owners[bounded], kind="stable")
        rows, owners = rows[bounded][order], owners[bounded][order]
        slots = np.arange(len(rows)) - owners.searchsorted(owners)
        weights = np.zeros((slots.max(initial=-1) + 1, n, width))
        lower, upper = np.full(weights.shape[:2], -np.inf), np.full(weights.shape[:2], np.inf)
        entries = numbers.matrix[rows][:, columns.ravel()].tocoo()
        weights[slots[entries.row], owners[entries.row], entries.col % width] = entries.data
        lower[slots, owners], upper[slots, owners] = (
            numbers.row_lower[rows],
            numbers.row_upper[rows],
        )
        least, most = numbers.lower[columns].T, numbers.upper[columns].T
        binding = np.array((np.isfinite(least) | np.isfinite(most)).any(axis=1))
        reached = (
            np.minimum.reduceat(cells.lower, cells.starts),
            np.maximum.reduceat(cells.upper, cells.starts),
        )
        inputs = slice(cells.n_inputs)
        binding[inputs] = ((least[inputs] > reached[0].T) | (most[inputs] < reached[1].T)).any(
            axis=1
        )
        units = np.broadcast_to(np.eye(width)[binding, None], (binding.sum(), n, width))
        return cls(
            np.vstack([weights, units]),
            np.vstack([lower, least[binding]]),
            np.vstack([upper, most[binding]]),
        )

    def judge(self, cells: Tabulation) -> tuple[Mask, Mask]:
        """Which corners keep the constraints, (corners, cells), and which cells may hold a point
        that does."""
        usable, alive = np.ones(cells.corners.shape[1::-1], bool), np.ones(len(cells), bool)
        for weights, lower, upper in zip(self.weights, self.lower, self.upper, strict=True):
            values, errors = cells.weighed(weights)
            room = cells.by_cell(1e-10 * np.abs(weights) @ cells.ranges)
            lower, upper = cells.by_cell(lower) - room, cells.by_cell(upper) + room
            usable &= (lower <= values) & (values <= upper)
            alive &= (values.max(axis=0) + errors >= lower) & (values.min(axis=0) - errors <= upper)
        return usable, alive
