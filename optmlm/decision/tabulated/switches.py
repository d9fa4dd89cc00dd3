"""A binary that concerns one tabulated row becomes an input of that row's cells.

Take an offer that is either 0 or between 5 and 20, written as 5 z ≤ offer ≤ 20 z. Beside the cells,
those two constraints relax to almost nothing. With cells for z = 0 and others for z = 1, the
relaxation is the hull of what the row can really do.
"""

from dataclasses import replace

import numpy as np

from optmlm._utils.arrays import Indices
from optmlm.decision.tabulated.structure import Definitions, LocalRows, owners_in, row_owners
from optmlm.embedding.tabulation.cells import Tabulation
from optmlm.embedding.tabulation.rows import Tabulated
from optmlm.solvers.compile.linear_data import LinearData


def with_switches(numbers: LinearData, table: Tabulated) -> tuple[LinearData, Tabulated]:
    """A row that has no such binary gets a new column, which is 0."""
    cells, n = table.cells, len(numbers.cost)
    if not table.in_table or cells.every_cell or not numbers.integers.any():
        return numbers, table
    owners, linear = owners_in(n, [table]), numbers.without_rows(numbers.quadratic_rows)
    linear = Definitions.of(linear, owners).eliminated(linear)
    switches = _switches(linear, owners, len(table.columns))
    if (lacking := switches < 0).all():
        return numbers, table
    switches[lacking] = n + np.arange(count := int(lacking.sum()))
    parts = cells, cells.only(~cells.by_cell(lacking))
    both = Tabulation.joined([p.with_input(np.full(len(p), z)) for z, p in enumerate(parts)])
    wider = table.with_input("switch", both, switches)

    owner, others = row_owners(linear.matrix, owners_in(n + count, [wider]))
    rows = np.flatnonzero((owner >= 0) & (others == 0))
    both = _clipped(both, LocalRows.of(linear.with_free_columns(count), wider, rows, owner[rows]))
    if len(both.starts) < len(switches):  # the solver will find that a row has no choice left
        return numbers, table
    return numbers.with_free_columns(count), replace(wider, cells=both)


def _switches(numbers: LinearData, owners: Indices, n_rows: int) -> Indices:
    """For each tabulated row, the one binary that only its constraints have, or -1."""
    (owner, others), entries = row_owners(numbers.matrix, owners), numbers.matrix.tocoo()
    binary = numbers.integers & (numbers.lower >= 0) & (numbers.upper <= 1) & (owners < 0)
    found = ((owner >= 0) & (others == 1))[entries.row] & binary[entries.col]
    rows, columns = np.unique([owner[entries.row[found]], entries.col[found]], axis=1)
    alone = (np.bincount(rows)[rows] == 1) & (np.bincount(columns)[columns] == 1)
    switches = np.full(n_rows, -1)
    switches[rows[alone]] = columns[alone]
    return switches


def _clipped(cells: Tabulation, local: LocalRows) -> Tabulation:
    """To the limits that the switch, which is the last input, sets on any one other input."""
    z, lower, upper = cells.n_inputs - 1, cells.lower.copy(), cells.upper.copy()
    for weights, *sides in zip(local.weights, local.lower, local.upper, strict=True):
        used = np.delete(weights, z, axis=1) != 0
        j = used.argmax(axis=1)
        own = np.flatnonzero(cells.by_cell((used.sum(axis=1) == 1) & (j < z)))
        rows, at = cells.rows[own], (own, j[cells.rows[own]])
        room = np.array(sides)[:, rows] - weights[rows, z] * lower[own, z]
        least, most = np.sort(room / weights[rows, at[1]], axis=0)
        # What a limit misses only by rounding stays, as the cell's nearest end.
        slight = 1e-10 * cells.ranges[at[1]]
        lower[at] = np.maximum(lower[at], np.minimum(least, np.maximum(upper[at], least - slight)))
        upper[at] = np.minimum(upper[at], np.maximum(most, np.minimum(lower[at], most + slight)))
    whole = cells.axes.inputs[cells.axes.integers]
    lower[:, whole] = np.ceil(lower[:, whole] - 1e-9)
    upper[:, whole] = np.floor(upper[:, whole] + 1e-9)

    kept = np.flatnonzero((lower <= upper).all(axis=1))
    cells, ends = cells.only(kept), np.stack([lower[kept], upper[kept]])
    if (cut := (ends != [cells.lower, cells.upper]).any(axis=(0, 2))).any():
        fresh = Tabulation.exact(cells.ask, cells.axes, cells.rows[cut], ends[:, cut])
        cells.corners[cut] = fresh.corners
        cells.errors[(ends[0] == ends[1]).all(axis=1)] = 0
    return replace(cells)  # without what was cached of the old corners
