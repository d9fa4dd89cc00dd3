"""Bounds that the rows imply, and big-Ms cut down to what those bounds need."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from optmlm._utils.arrays import Floats
from optmlm.solvers.compile.linear_data import LinearData
from optmlm.solvers.verify.coefficient_range import finite_size
from optmlm.solvers.verify.conditions import CANCELLED

ROUNDS = 12
FARTHEST = 1e18


class _Inequalities:
    """Every finite side as a row a·x ≤ b of its own, entry by entry."""

    def __init__(self, numbers: LinearData, cutoff: float) -> None:
        matrix, n_rows = numbers.matrix, len(numbers.row_lower)
        rows, costly = numbers.entry_rows, np.flatnonzero(numbers.cost)
        room = cutoff - numbers.offset if numbers.hessian is None else np.inf
        self.sides = np.concatenate([numbers.row_upper, -numbers.row_lower, [room]])
        rows = np.concatenate([rows, rows + n_rows, np.full(len(costly), 2 * n_rows)])
        columns = np.concatenate([matrix.indices, matrix.indices, costly])
        data = np.concatenate([matrix.data, -matrix.data, numbers.cost[costly]])
        kept = np.isfinite(self.sides[rows]) & (data != 0)
        self.rows, self.columns, self.data = rows[kept], columns[kept], data[kept]
        self.exact = numbers.integers[self.columns]

    def total(self, entries: Floats) -> Floats:
        return np.bincount(self.rows, entries, len(self.sides)).astype(float)

    def implied(self, lower: Floats, upper: Floats) -> tuple[Floats, Floats] | None:
        """One round of bounds, rounded outwards. None if a row cannot hold."""
        rising = self.data > 0
        least = self.data * np.where(rising, lower[self.columns], upper[self.columns])
        endless = np.isinf(least)
        least[endless] = 0
        noise = self.total(np.abs(least) * np.where(self.exact, 2e-15, CANCELLED))
        room = self.sides - self.total(least) + noise + 2e-15 * np.abs(self.sides)
        n_endless = self.total(endless)
        if ((room < 0) & (n_endless == 0)).any():
            return None
        limits = (room[self.rows] + least) / self.data
        known = (n_endless[self.rows] == endless) & (np.abs(limits) < FARTHEST)
        lower, upper = lower.copy(), upper.copy()
        np.minimum.at(upper, self.columns[known & rising], limits[known & rising])
        np.maximum.at(lower, self.columns[known & ~rising], limits[known & ~rising])
        return lower, upper

    def worthwhile(self, cost: Floats, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        """Dual bound strengthening: no optimum has more of a costly variable than some row may
        need. That is often all that a big-M has to cover."""
        most = self.data * np.where(self.data > 0, upper[self.columns], lower[self.columns])
        endless = np.isinf(most)
        most[endless] = 0
        room = self.sides - self.total(most) - CANCELLED * self.total(np.abs(most))
        limits, signs = (room[self.rows] + most) / self.data, np.sign(cost)
        known = self.total(endless)[self.rows] == endless
        helps = self.data * signs[self.columns] < 0
        needed = np.where(signs > 0, lower, -upper)
        amounts = np.where(known, signs[self.columns] * limits, np.inf)
        np.maximum.at(needed, self.columns[helps], amounts[helps])
        needed[np.isinf(needed)] = np.inf
        return (
            np.where(signs < 0, np.maximum(lower, -needed), lower),
            np.where(signs > 0, np.minimum(upper, needed), upper),
        )


def implied_bounds(
    numbers: LinearData, cutoff: float = np.inf, *, of_optima: bool = False
) -> tuple[Floats, Floats] | None:
    """Of the points that are no worse than `cutoff`, or only of the optima among them. None if the
    rows show that there are none."""
    rows, integers = _Inequalities(numbers, cutoff), numbers.integers
    lower, upper = numbers.lower, numbers.upper
    for _ in range(ROUNDS):
        if (implied := rows.implied(lower, upper)) is None:
            return None
        if of_optima:
            implied = rows.worthwhile(numbers.cost * ~integers, *implied)
        low = np.where(integers, np.ceil(implied[0] - 1e-9), implied[0])
        high = np.where(integers, np.floor(implied[1] + 1e-9), implied[1])
        if (low > high)[integers].any():
            return None
        before = np.concatenate([lower, upper])
        lower, upper = np.minimum(low, high), np.maximum(low, high)
        after = np.concatenate([lower, upper])
        moved = before != after
        if (np.abs(before[moved] - after[moved]) <= 0.01 * np.abs(after[moved])).all():
            break
    return lower, upper


def tightened(numbers: LinearData, cutoff: float = np.inf) -> LinearData | None:
    """A model with the same optima, if those are no worse than `cutoff`. None if the rows show
    that no point is."""
    is_milp = bool(numbers.integers.any()) and numbers.hessian is None
    if (implied := implied_bounds(numbers, cutoff, of_optima=is_milp)) is None:
        return None
    (lower, upper), integers = implied, numbers.integers
    # With a margin, an implied bound never binds, so it makes no vertex and takes no row's dual.
    margin = np.where(integers, 0, finite_size(lower, upper) / 4)
    loose = (margin == 0) & (not integers.any())
    lower = np.where(loose, numbers.lower, np.maximum(lower - margin, numbers.lower))
    upper = np.where(loose, numbers.upper, np.minimum(upper + margin, numbers.upper))
    return _with_tight_rows(replace(numbers, lower=lower, upper=upper))


def _with_tight_rows(numbers: LinearData) -> LinearData:
    """Fixed variables leave the rows, sides that cannot bind go, and each big-M shrinks."""
    matrix, rows, n_rows = numbers.matrix, numbers.entry_rows, len(numbers.row_lower)
    lower, upper = numbers.lower[matrix.indices], numbers.upper[matrix.indices]
    fixed = lower == upper
    constants = np.bincount(rows[fixed], matrix.data[fixed] * lower[fixed], n_rows)
    data = np.where(fixed, 0, matrix.data)

    def most(entries: Floats) -> Floats:
        terms = entries * np.where(entries > 0, upper, np.where(entries < 0, lower, 0))
        return np.asarray(terms)

    sides = {+1: numbers.row_upper - constants, -1: constants - numbers.row_lower}
    for sign, side in sides.items():
        reach = np.bincount(rows, most(sign * data), n_rows)
        side[(reach < side) | (np.bincount(rows, data != 0, n_rows) == 0)] = np.inf
    two_valued = numbers.integers[matrix.indices] & (upper - lower == 1)
    for sign, side in sides.items():
        # The row's largest step: at its variable's easy value, the row may hold whatever else.
        steps = np.abs(data) * (two_valued & np.isfinite(side[rows]) & np.isinf(sides[-sign][rows]))
        order = np.lexsort((steps, rows))
        entry = order[matrix.indptr[1:][np.diff(matrix.indptr) > 0] - 1]
        entry = entry[steps[entry] > 0]
        terms, row = most(sign * data), rows[entry]
        hard = terms[entry].copy()
        terms[entry] = 0
        left = side[row] - hard
        needed = np.bincount(rows, terms, n_rows)[row] - left
        shrinks = (needed > 0) & (2 * needed < steps[entry])
        entry, row, ratio = entry[shrinks], row[shrinks], (needed / steps[entry])[shrinks]
        side[row] = left[shrinks] + 2 * ratio * hard[shrinks]
        data[entry] *= 2 * ratio
    tight = sparse.csr_array((data, matrix.indices, matrix.indptr), shape=matrix.shape)
    return replace(numbers, matrix=tight, row_lower=-sides[-1], row_upper=sides[+1])
