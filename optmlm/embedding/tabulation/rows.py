"""A tabulation as rows of a MILP. Each cell has a binary, and a weight for each further corner:

    Σ_c cell_c = 1,        Σ_k weight_ck ≤ cell_c,
    (inputs, results) = Σ_c cell_c corner_c0 + Σ_ck weight_ck (corner_ck − corner_c0).

A row with only one cell needs no binary.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from scipy import sparse

from optmlm._utils.arrays import Floats, Indices, distinct
from optmlm.embedding.milp import Affine, Milp, dot, row_unit, sums
from optmlm.embedding.tabulation.cells import Tabulation

WRITTEN_ERROR = 1e-3
"""Of the results' ranges, in the rows that `solve` and exported files get."""
MOST_WRITTEN = 500_000


@dataclass(frozen=True, eq=False)
class Tabulated:
    """A tabulation at its place in a model."""

    cells: Tabulation
    columns: Indices
    """(rows, inputs and results)."""
    labels: Sequence[tuple[Any, ...]]
    names: Sequence[Any]
    """Of the rows, and of the inputs and results."""
    in_table: bool
    """Whether the rows are of a table of decisions, and not of one."""

    def with_input(self, name: str, cells: Tabulation, columns: Indices) -> "Tabulated":
        """With cells that have one more input, which stands at these columns."""
        n = self.cells.n_inputs
        columns, names = np.insert(self.columns, n, columns, axis=1), list(self.names)
        return replace(self, cells=cells, columns=columns, names=[*names[:n], name, *names[n:]])

    def write(self, milp: Milp, points: list[Floats]) -> None:
        """With small errors, and none at these points."""
        cells = self.cells.within(WRITTEN_ERROR, min(MOST_WRITTEN, 2_000 * len(self.columns)))
        for x in points:
            here = (cells.distances(x[self.columns]) == 0) & cells.errors.any(axis=1)
            cells = cells.divided(here, x[self.columns])
        add_cells(milp, replace(self, cells=cells))


def add_cells(
    milp: Milp, table: Tabulated, bands: bool = False, groups: Indices | None = None
) -> None:
    """Only the rows that have cells are written.

    Two things relax this. With `bands`, the results may lie anywhere within the errors. And the
    cells of a row that have the same number in `groups` count as one, so that they may be mixed."""
    cells, (n_cells, n_corners, width) = table.cells, table.cells.corners.shape
    rows, n = cells.rows[cells.starts], cells.n_inputs
    firsts, groups = distinct(np.c_[cells.rows, np.arange(n_cells) if groups is None else groups])
    corners, of_corner = cells.corners.reshape(-1, width), groups.repeat(n_corners)
    vertices, vertex = distinct(np.c_[of_corner, corners])
    further = np.setdiff1d(np.arange(len(vertices)), vertex[firsts * n_corners])
    owner, of_weight = rows.searchsorted(cells.rows[firsts]), of_corner[vertices[further]]
    only, wide = np.bincount(owner)[owner] == 1, np.unique(of_weight)

    def key(group: int) -> tuple[Any, ...]:
        return *table.labels[rows[owner[group]]], int(group - owner.searchsorted(owner[group]))

    def here(x: Floats) -> Indices:
        return cells.least(cells.distances(x[table.columns]))

    def mixed(x: Floats) -> Floats:
        own = here(x)
        shares = cells.axes.weights(cells.only(own).shares(x[table.columns[rows]]))
        places = vertex.reshape(n_cells, n_corners)[own]
        return np.asarray(np.bincount(places.ravel(), shares.ravel(), len(vertices))[further])

    every = np.arange(len(firsts))
    ordered = bands and n == 1 and not table.in_table
    cell = milp.variables(
        "cell",
        map(key, range(len(every))),
        len(every),
        lambda x: np.isin(every, groups[here(x)]),
        (only, 1),
        ~only & (not ordered),
    )
    if ordered:  # a branch on one of these halves the curve, where one on a cell drops only that
        up_to = milp.variables(
            "up_to",
            map(key, every.tolist()),
            len(every),
            lambda x: np.cumsum(cell(x)) - owner,
            binary=True,
        )
        before = up_to[every - 1] * (np.diff(owner, prepend=-1) == 0)
        milp.equal("define_up_to", map(key, every.tolist()), up_to, before + cell)
    keys = (
        (*key(group), int(k % n_corners))
        for group, k in zip(of_weight, vertices[further], strict=True)
    )
    weight = milp.variables("weight", keys, len(further), mixed)

    def by_row(values: Floats) -> Affine:
        """A mixture of each column of these values, which have a row for each vertex. It goes
        through the table's rows for one column after another."""
        first, count = values[vertex[firsts * n_corners]], values.shape[1]
        rises = first - first[owner.searchsorted(owner)], values[further] - first[of_weight]
        rounding = 1e-11 * np.abs(values - values[0]).max(0) + 4e-16 * np.abs(values).max(0)
        moved = Affine.of(first[owner.searchsorted(np.arange(len(rows)))].T.ravel())
        for shares, owners, own in zip(
            (cell, weight), (owner, owner[of_weight]), rises, strict=True
        ):
            k, j = np.nonzero(np.abs(own) > rounding)
            places, shape = (j * len(rows) + owners[k], k), (count * len(rows), len(shares))
            moved += dot(sparse.csr_array((own[k, j], places), shape), shares)
        return moved

    labels = [table.labels[row] for row in rows]
    milp.equal("one_cell", labels, sums(owner, len(rows), cell), 1)
    milp.at_most("in_cell", map(key, wide), sums(of_weight, len(every), weight)[wide], cell[wide])
    units = np.array([row_unit(each) for each in cells.ranges])

    def misses(own: Indices) -> Affine:
        given = milp.columns(table.columns[rows][:, own].T.ravel())
        return (given - by_row(corners[vertices][:, own])) / units[own].repeat(len(rows))

    rough = np.flatnonzero(bands & (cells.errors.max(axis=0) > 1e-9 * cells.ranges[n:]))
    exact = np.setdiff1d(np.arange(width), n + rough)
    milp.equal("mixture", _keys(labels, [table.names[j] for j in exact]), misses(exact), 0)
    if len(rough):
        largest = np.zeros((len(vertices), len(rough)))
        np.maximum.at(largest, vertex, cells.errors[:, rough].repeat(n_corners, axis=0))
        largest[largest <= 1e-9 * cells.ranges[n + rough]] = 0
        miss, band = misses(n + rough), by_row(largest) / units[n + rough].repeat(len(rows))
        names = [table.names[j] for j in (n + rough).tolist()]
        milp.at_most("above", _keys(labels, names), miss, band)
        milp.at_most("below", _keys(labels, names), miss * -1, band)


def _keys(labels: list[tuple[Any, ...]], names: list[Any]) -> Iterator[tuple[Any, ...]]:
    for name, label in product(names, labels):
        yield *label, *(name if isinstance(name, tuple) else [name])
