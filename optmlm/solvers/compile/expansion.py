"""A model's nonlinear terms multiplied out, where all are quadratic."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from optmlm.solvers.compile.linear_data import LinearData, Products
from optmlm.solvers.compile.param_vector import ParamVector
from optmlm.solvers.compile.pyomo_internals import split


class Expansion:
    """Constants, linear terms and products, whose weights follow the mutable Params."""

    def __init__(self, parts: list[tuple[int, Any]], column_of: Mapping[int, int]) -> None:
        places, weights = [], []  # a row and two columns, where -1 stands for the factor 1
        for row, part in parts:
            places.append((row, -1, -1))
            places += [(row, column_of[id(a)], -1) for a in part.linear_vars]
            places += [(row, column_of[id(a)], column_of[id(b)]) for a, b in part.quadratic_vars]
            weights += [part.constant, *part.linear_coefs, *part.quadratic_coefs]
        self.rows, self._left, self._right = np.array(places, np.intp).T
        self.weights = ParamVector(weights)

    @classmethod
    def of(cls, terms: Mapping[int, Any], column_of: Mapping[int, int]) -> "Expansion | None":
        """`terms` are by row, and -1 is the objective."""
        if not terms or any(t.polynomial_degree() not in (0, 1, 2) for t in terms.values()):
            return None
        parts = [(row, split(t, keep_params=True, quadratic=True)) for row, t in terms.items()]
        # Of a mutable Param times a product, Pyomo calls a linear rest nonlinear.
        rests = [
            (row, split(part.nonlinear_expr, keep_params=True))
            for row, part in parts
            if part.nonlinear_expr is not None
        ]
        if any(rest.nonlinear_expr is not None for _, rest in rests):
            return None
        return cls(parts + rests, column_of)

    def added_to(self, numbers: LinearData) -> LinearData:
        weights, pairs = self.weights.now(), self._right >= 0
        places = self.rows[~pairs] + 1, self._left[~pairs] + 1
        shape = tuple(size + 1 for size in numbers.matrix.shape)
        table = sparse.csr_array((weights[~pairs], tuple(np.array(places, "i4"))), shape)
        goal, constants = table[[0]].toarray()[0], table[1:, [0]].toarray()[:, 0]
        return replace(
            numbers,
            cost=numbers.cost + goal[1:],
            offset=numbers.offset + float(goal[0]),
            matrix=numbers.matrix + table[1:, 1:],
            row_lower=numbers.row_lower - constants,
            row_upper=numbers.row_upper - constants,
            products=Products(*(a[pairs] for a in (self.rows, self._left, self._right, weights))),
        )
