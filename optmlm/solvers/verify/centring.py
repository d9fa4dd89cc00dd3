"""A model with products about an origin near its action, and in units near 1."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from optmlm._utils.arrays import Floats, Indices
from optmlm.solvers.compile.linear_data import LinearData, Products
from optmlm.solvers.verify.coefficient_range import finite_size
from optmlm.solvers.verify.scaling import Scaled
from optmlm.solvers.verify.tightening import implied_bounds, tightened

BOUND_WEIGHT = 0.1
"""A bound may be far from any point that matters, so it says little about a variable's unit."""


class Centred(Scaled):
    """A global solver's tolerances are absolute, and a product squares the harm of a poor unit."""

    def __init__(self, given: LinearData) -> None:
        given = given.without_hessian()
        self.origin = _origin(given)
        moved = given.about(self.origin)
        rows, left, right, weights = _terms(moved)
        self.units = _units(moved, rows, left, right, weights)
        with_one = np.r_[self.units, 1.0]
        sizes = np.abs(weights) * with_one[left] * with_one[right]
        whole = np.r_[given.integers, True]
        units = _row_units(rows, sizes, whole[left] & whole[right], len(given.row_lower) + 1)
        self.objective_unit, self.row_units, self.offset = float(units[0]), units[1:], moved.offset

        matrix, products = moved.matrix.copy(), moved.products
        matrix.data = matrix.data * self.units[matrix.indices] / self.row_units[moved.entry_rows]
        if products is not None:
            factors = self.units[products.left] * self.units[products.right]
            products = replace(
                products, weights=products.weights * factors / units[products.rows + 1]
            )
        self.numbers = LinearData(
            moved.cost * self.units / self.objective_unit,
            0.0,
            matrix,
            moved.row_lower / self.row_units,
            moved.row_upper / self.row_units,
            moved.lower / self.units,
            moved.upper / self.units,
            given.integers,
            products=products,
        )


def with_least_big_ms(numbers: LinearData) -> LinearData:
    """The same points, with the linear rows as tight as the bounds allow, if there are integers."""
    linear = numbers.without_rows(curved := numbers.quadratic_rows)
    aimless = replace(linear, cost=0 * numbers.cost, hessian=None, products=None)
    if not numbers.integers.any() or (tight := tightened(aimless)) is None:
        return numbers
    kept = np.isin(np.arange(len(numbers.row_lower)), curved)
    return replace(
        numbers,
        matrix=sparse.csr_array(numbers.matrix * kept[:, None] + tight.matrix * ~kept[:, None]),
        row_lower=np.where(kept, numbers.row_lower, tight.row_lower),
        row_upper=np.where(kept, numbers.row_upper, tight.row_upper),
        lower=tight.lower,
        upper=tight.upper,
    )


def _origin(numbers: LinearData) -> Floats:
    """The point of the bounds that is nearest 0 or, for the likes of (x − 500000)² ≤ 9, the centre
    of the squares."""
    plain, products = np.clip(0.0, numbers.lower, numbers.upper), numbers.products
    if products is None or (squares := products.only(products.left == products.right)) is None:
        return plain
    linear = sparse.vstack([sparse.csr_array(numbers.cost[None]), numbers.matrix], format="csr")
    centres = -linear[squares.rows + 1, squares.left] / (2 * squares.weights)
    counts = np.bincount(squares.left, centres != 0, len(plain))
    centre = np.bincount(squares.left, centres, len(plain)) / np.maximum(counts, 1)
    centre = np.clip(
        np.where(numbers.integers, centre.round(), centre), numbers.lower, numbers.upper
    )

    def constants(origin: Floats) -> float:
        moved = numbers.about(origin)
        sizes = np.r_[abs(moved.offset), finite_size(moved.row_lower, moved.row_upper)]
        return float(sizes[squares.rows + 1].sum())

    return centre if 1e3 * constants(centre) < constants(plain) else plain


def _terms(numbers: LinearData) -> tuple[Indices, Indices, Indices, Floats]:
    """Each term's row, where 0 is the objective, its two columns, where -1 is none, and weight."""
    n, products = len(numbers.cost), numbers.products or Products.none()
    rows = np.r_[np.zeros(n, int), numbers.entry_rows + 1, products.rows + 1]
    left = np.r_[np.arange(n), numbers.matrix.indices, products.left]
    right = np.r_[np.full(n + numbers.matrix.nnz, -1), products.right]
    weights = np.r_[numbers.cost, numbers.matrix.data, products.weights]
    kept = (weights != 0) & (numbers.lower < numbers.upper)[left]
    return rows[kept], left[kept], right[kept], weights[kept]


def _units(
    numbers: LinearData, rows: Indices, left: Indices, right: Indices, weights: Floats
) -> Floats:
    """Powers of 2 that make the terms and the side of each row alike in size, by least squares on
    their logarithms. Integers keep their unit, and a big-M has no say."""
    n, n_rows = len(numbers.cost), len(numbers.row_lower) + 1
    linear = numbers.without_rows(numbers.quadratic_rows)
    reach = finite_size(*(bounds := implied_bounds(linear) or (numbers.lower, numbers.upper)))
    sides, free = finite_size(numbers.row_lower, numbers.row_upper), np.r_[~numbers.integers, False]
    says, sided, bounded = free[left] | free[right], np.flatnonzero(sides), np.flatnonzero(reach)

    def picks(places: Indices, width: int) -> sparse.csr_array:
        at = np.flatnonzero(places >= 0)
        return sparse.csr_array((np.ones(len(at)), (at, places[at])), (len(places), width))

    equations = sparse.block_array(
        [
            [picks(left[says], n) + picks(right[says], n), -picks(rows[says], n_rows)],
            [None, picks(sided + 1, n_rows)],
            [BOUND_WEIGHT * picks(bounded, n), None],
        ],
        format="csr",
    )
    logs = np.r_[
        -np.log2(np.abs(weights[says])),
        np.log2(sides[sided]),
        BOUND_WEIGHT * np.log2(reach[bounded]),
    ]
    norms = np.sqrt(equations.power(2).sum(axis=0))
    factors = np.r_[free[:n], np.ones(n_rows)] / np.where(norms > 0, norms, 1)
    units = 2 ** (factors * lsqr(equations * factors, logs, iter_lim=200)[0])[:n]
    boxed = np.isfinite(bounds).all(axis=0) & (reach > 1e-9 * units)
    units = np.where(boxed, np.minimum(units, reach), units)
    return np.where(numbers.integers, 1.0, 2 ** np.log2(units).round())


def _row_units(rows: Indices, sizes: Floats, whole: np.ndarray, n_rows: int) -> Floats:
    """The mean size of a row's terms, on a log scale. Those of integers count only if they are all
    that it has, and in the objective."""
    mixed = np.bincount(rows, ~whole, n_rows) > 0
    counted = ~whole | ~mixed[rows] | (rows == 0)
    logs, largest = np.log2(sizes), np.full(n_rows, -np.inf)
    np.maximum.at(largest, rows[counted], logs[counted])
    means = np.bincount(rows, logs * counted, n_rows) / np.bincount(rows, counted, n_rows).clip(1)
    return np.asarray(2 ** np.maximum(means, largest - 20).round())
