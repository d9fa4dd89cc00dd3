"""A model's numbers at one moment, as a solver takes them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from optmlm._utils.arrays import Floats, Indices


@dataclass(frozen=True)
class Probe:
    """Minimise sign · x[column] over the points whose objective is at most `cap`."""

    column: int
    sign: int
    cap: float
    fixed: Mapping[int, float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Products:
    """Terms weight · x[left] · x[right], each in its row, or in the objective for row -1."""

    rows: Indices
    left: Indices
    right: Indices
    weights: Floats

    @classmethod
    def none(cls) -> "Products":
        nowhere = np.empty(0, np.intp)
        return cls(nowhere, nowhere, nowhere, np.empty(0))

    def only(self, kept: NDArray[np.bool_]) -> "Products | None":
        return Products(*(each[kept] for each in vars(self).values())) if kept.any() else None

    def totals(self, x: Floats, n_rows: int) -> Floats:
        """Of the objective, and then of each row."""
        terms = self.weights * x[self.left] * x[self.right]
        return np.asarray(np.bincount(self.rows + 1, terms, n_rows + 1), float)

    def hessian(self, n_columns: int) -> sparse.csr_array:
        """Of the sum of all the terms."""
        places = self.left.astype("i4"), self.right.astype("i4")
        half = sparse.csr_array((self.weights, places), (n_columns, n_columns))
        return sparse.csr_array(half + half.T)

    def by_row(self) -> dict[int, list[tuple[float, int, int]]]:
        """Each row's weights, with their two columns."""
        found: dict[int, list[tuple[float, int, int]]] = {}
        columns = self.rows, self.weights, self.left, self.right
        for row, weight, i, j in zip(*(each.tolist() for each in columns), strict=True):
            found.setdefault(row, []).append((weight, i, j))
        return found


@dataclass(frozen=True)
class LinearData:
    """Minimise cost·x + offset, with row_lower ≤ matrix x ≤ row_upper and lower ≤ x ≤ upper.

    A convex quadratic objective adds ½ x·hessian x. The `products`, or else the nonlinear terms
    of a form that has them, add to the objective and to the rows.
    """

    cost: Floats
    offset: float
    matrix: sparse.csr_array
    row_lower: Floats
    row_upper: Floats
    lower: Floats
    upper: Floats
    integers: NDArray[np.bool_]
    hessian: sparse.csr_array | None = None
    products: Products | None = None

    @property
    def is_linear(self) -> bool:
        return self.hessian is None and self.products is None

    @property
    def quadratic_rows(self) -> Indices:
        rows = np.empty(0, np.intp) if self.products is None else self.products.rows
        return np.unique(rows[rows >= 0])

    @property
    def entry_rows(self) -> Indices:
        """The row of each entry of the matrix."""
        return np.arange(self.matrix.shape[0]).repeat(np.diff(self.matrix.indptr))

    def gradient(self, x: Floats) -> Floats:
        if self.products is not None:
            return self.about(x).cost
        return self.cost if self.hessian is None else self.cost + self.hessian @ x

    def objective(self, x: Floats) -> float:
        curved = 0 if self.hessian is None else x @ (self.hessian @ x) / 2
        if self.products is not None:
            curved += self.products.totals(x, len(self.row_lower))[0]
        return float(self.cost @ x + self.offset + curved)

    def activities(self, x: Floats) -> Floats:
        rows = np.asarray(self.matrix @ x)
        return rows if self.products is None else rows + self.products.totals(x, len(rows))[1:]

    def without_hessian(self) -> "LinearData":
        """The same model, with the Hessian's terms among the products."""
        if self.hessian is None:
            return self
        half, products = sparse.triu(self.hessian, format="coo"), self.products or Products.none()
        more = np.full(half.nnz, -1), half.row, half.col, half.data / (1 + (half.row == half.col))
        joined = map(np.append, vars(products).values(), more)
        return replace(self, hessian=None, products=Products(*joined))

    def about(self, origin: Floats) -> "LinearData":
        """The same model in x − origin, so that its linear part is the tangent there. A product
        with a variable that is fixed there is linear."""
        terms, rows = self.without_hessian().products or Products.none(), self.activities(origin)
        slopes = np.r_[terms.weights * origin[terms.right], terms.weights * origin[terms.left]]
        places = np.array([np.tile(terms.rows + 1, 2), np.r_[terms.left, terms.right]], "i4")
        added = sparse.csr_array((slopes, tuple(places)), (len(rows) + 1, len(origin)))
        moves = (self.lower != origin) | (self.upper != origin)
        return LinearData(
            self.cost + added[[0]].toarray()[0],
            self.objective(origin),
            self.matrix + added[1:],
            self.row_lower - rows,
            self.row_upper - rows,
            self.lower - origin,
            self.upper - origin,
            self.integers,
            products=terms.only(moves[terms.left] & moves[terms.right] & (terms.weights != 0)),
        )

    def without_rows(self, rows: Sequence[int] | Indices) -> "LinearData":
        """In which these rows ask for nothing."""
        lower, upper = self.row_lower.copy(), self.row_upper.copy()
        lower[rows], upper[rows] = -np.inf, np.inf
        return replace(self, row_lower=lower, row_upper=upper)

    def with_rows(self, rows: Indices) -> "LinearData":
        """Of a model without products."""
        sides = self.row_lower[rows], self.row_upper[rows]
        return replace(self, matrix=self.matrix[rows], row_lower=sides[0], row_upper=sides[1])

    def with_columns(self, columns: Indices) -> "LinearData":
        """As if the others were 0, and the objective were linear."""
        sides = self.row_lower, self.row_upper, self.lower[columns], self.upper[columns]
        matrix = self.matrix[:, columns].sorted_indices()
        return LinearData(self.cost[columns], self.offset, matrix, *sides, self.integers[columns])

    def with_free_columns(self, count: int) -> "LinearData":
        free, none = np.full(count, np.inf), np.empty(0)
        more = LinearData(
            np.zeros(count), 0.0, sparse.csr_array((0, count)), none, none, -free, free, free < 0
        )
        return self.extended(more, np.empty(0, np.intp))

    def extended(self, more: "LinearData", shared: Indices) -> "LinearData":
        """With the rows and costs of `more`, whose first columns are these `shared` ones of ours.
        Its other columns come after ours."""
        n, new = len(self.cost), slice(len(shared), None)
        columns = np.r_[shared, n + np.arange(len(more.cost) - len(shared))]
        width, entries = n + len(more.cost) - len(shared), more.matrix.tocoo()
        rows = sparse.csr_array(
            (entries.data, (entries.row, columns[entries.col])), (entries.shape[0], width)
        )
        own, hessian = self.matrix.copy(), None if self.hessian is None else self.hessian.copy()
        own.resize(own.shape[0], width)
        if hessian is not None:
            hessian.resize(width, width)
        return LinearData(
            np.r_[self.cost, np.zeros(width - n)] + np.bincount(columns, more.cost, width),
            self.offset + more.offset,
            sparse.vstack([own, rows], format="csr"),
            np.r_[self.row_lower, more.row_lower],
            np.r_[self.row_upper, more.row_upper],
            np.r_[self.lower, more.lower[new]],
            np.r_[self.upper, more.upper[new]],
            np.r_[self.integers, more.integers[new]],
            hessian,
            self.products,
        )

    def posed(self, probe: Probe | None) -> "LinearData":
        """With the probe's objective, and the old one's linear part as a last row."""
        if probe is None:
            return self
        cost, lower, upper = np.zeros_like(self.cost), self.lower.copy(), self.upper.copy()
        cost[probe.column] = probe.sign
        for column, value in probe.fixed.items():
            lower[column] = upper[column] = value
        matrix = sparse.vstack([self.matrix, sparse.csr_array(self.cost[None])], format="csr")
        sides = np.r_[self.row_lower, -np.inf], np.r_[self.row_upper, probe.cap - self.offset]
        products = self.products and self.products.only(self.products.rows >= 0)
        return LinearData(cost, 0.0, matrix, *sides, lower, upper, self.integers, None, products)
