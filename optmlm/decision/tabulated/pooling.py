"""Rows that share their one input, such as one price for all the shops of a zone, become one row.

Apart, they are tied by as many constraints as there are rows, and the relaxation lets each mix its
cells in its own way. Pooled, the input is that of the first, and all else is a result of it.
"""

from dataclasses import replace

import numpy as np

from optmlm._utils.arrays import Floats, Indices, distinct
from optmlm.embedding.tabulation.cells import Tabulation
from optmlm.embedding.tabulation.rows import Tabulated
from optmlm.solvers.compile.linear_data import LinearData

MOST_MEMBERS, MOST_VALUES = 2000, 5_000_000
"""Of one pool, and of all: the members' cells, once each is cut wherever another's is."""


def pooled(numbers: LinearData, table: Tabulated) -> list[Tabulated]:
    """A table for each size of pool."""
    if not table.in_table or table.cells.n_inputs != 1:
        return [table]
    pool = _pools(numbers, table.columns[:, 0])
    sizes, by_pool = np.bincount(pool)[pool], np.argsort(pool, kind="stable")
    if not 1 < sizes.max() <= MOST_MEMBERS:
        return [table]
    cuts, _ = distinct(np.c_[pool[table.cells.rows], table.cells.lower])
    if sizes[table.cells.rows[cuts]].sum() > MOST_VALUES:
        return [table]
    tables = []
    for size in np.unique(sizes):
        members = by_pool[sizes[by_pool] == size].reshape(-1, size)
        if len((cells := _joint_cells(table.cells, members)).starts) < len(members):
            return [table]  # the solver will find that the members have no value in common
        columns = table.columns[members].reshape(len(members), -1)
        labels = [table.labels[row] for row in members[:, 0]]
        tables.append(Tabulated(cells, columns, labels, range(columns.shape[1]), True))
    return tables


def _pools(numbers: LinearData, inputs: Indices) -> Indices:
    """A number for each input, which those share that are the same multiple of one column plus
    the same constant."""
    matrix, n = numbers.matrix, len(numbers.cost)
    ties = (np.diff(matrix.indptr) == 2) & (numbers.row_lower == numbers.row_upper)
    ties[numbers.quadratic_rows] = False
    rows = np.flatnonzero(ties)
    entries = matrix.indptr[rows] + np.arange(2)[:, None]
    counts = np.bincount(matrix.indices[entries].ravel(), minlength=n)
    forms = np.c_[np.arange(n), np.ones(n), np.zeros(n)]
    for own, other in (entries, entries[::-1]):
        (a, b), (ours, theirs) = matrix.data[[own, other]], matrix.indices[[own, other]]
        # The column with more ties is the one that the others follow.
        follows = (counts[ours] < counts[theirs]) | (
            (counts[ours] == counts[theirs]) & (ours > theirs)
        )
        follows &= a * b != 0
        forms[ours[follows]] = np.c_[theirs, -b, numbers.row_upper[rows]][follows]
        forms[ours[follows], 1:] /= a[follows, None]
    return distinct(forms[inputs] + 0.0)[1]


def _joint_cells(cells: Tabulation, members: Indices) -> Tabulation:
    """The overlaps of one cell of each member. `members` has the rows of each pool."""
    size, rows, places = members.shape[1], [], []
    cells = cells.only(np.lexsort([cells.upper[:, 0], cells.lower[:, 0], cells.rows]))
    by_row = np.split(np.arange(len(cells)), cells.starts[1:])
    for pool, own in enumerate(members):
        lowers = [cells.lower[by_row[row], 0] for row in own]
        begins = np.unique(np.concatenate(lowers))
        begins = begins[begins >= max(each[0] for each in lowers)]
        last = [each.searchsorted(begins, "right") - 1 for each in lowers]
        places.append(cells.starts[own] + np.transpose(last))
        rows.append(np.full(len(begins), pool))
    parts = np.vstack(places)
    ends = np.stack([cells.lower[parts].max(axis=1), cells.upper[parts].min(axis=1)])
    kept = np.flatnonzero(ends[0] <= ends[1])

    def ask(points: Floats, pools: Indices) -> Floats:
        each = points.repeat(size, axis=0)
        both = np.hstack([each, cells.ask(each, members[pools].ravel())])
        return both.reshape(len(points), -1)[:, 1:]

    joint = Tabulation.exact(ask, cells.axes, np.concatenate(rows)[kept], ends[:, kept])
    # A smooth cell's error goes with the square of its width.
    parts, widths = parts[kept], (cells.upper - cells.lower).clip(1e-300)
    shares = ((joint.upper - joint.lower)[:, None] / widths[parts]) ** 2
    shares[cells.unresolved[parts]] = 1
    errors = np.pad(cells.errors[parts] * shares, [(0, 0), (0, 0), (1, 0)])
    return replace(joint, errors=errors.reshape(len(kept), -1)[:, 1:])
