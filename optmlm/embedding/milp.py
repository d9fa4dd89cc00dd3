"""Linear rows as arrays under names. Encodings write into a `Milp`, which then either goes to a
solver as it is, or becomes Pyomo components."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pyomo.environ as pyo
from numpy.typing import ArrayLike
from pyomo.core.expr import LinearExpression
from scipy import sparse

from optmlm._utils.arrays import Floats, Indices
from optmlm.results import Model
from optmlm.solvers.compile.linear_data import LinearData


@dataclass(frozen=True, eq=False)
class Affine:
    """A vector of linear expressions, matrix @ x + constant, with NumPy's arithmetic."""

    matrix: sparse.csr_array
    constant: Floats

    __array_ufunc__ = None  # so that an array on the left defers to us

    @classmethod
    def of(cls, constant: ArrayLike) -> Self:
        constant = np.asarray(constant, float)
        return cls(sparse.csr_array((len(constant), 0)), constant)

    @classmethod
    def joined(cls, parts: Sequence["Affine"]) -> Self:
        width = max(part.matrix.shape[1] for part in parts)
        matrix = sparse.vstack([part.over(width) for part in parts], format="csr")
        return cls(matrix, np.concatenate([part.constant for part in parts]))

    def over(self, width: int) -> sparse.csr_array:
        """The matrix, with room for the variables that were added since."""
        own = self.matrix
        return sparse.csr_array((own.data, own.indices, own.indptr), shape=(len(self), width))

    def __len__(self) -> int:
        return len(self.constant)

    def __call__(self, x: Floats) -> Floats:
        return np.asarray(self.matrix @ x[: self.matrix.shape[1]] + self.constant)

    def __getitem__(self, index: Any) -> "Affine":
        return Affine(self.matrix[index], self.constant[index])

    def __add__(self, other: Any) -> "Affine":
        if not isinstance(other, Affine):
            return Affine(self.matrix, self.constant + other)
        width = max(self.matrix.shape[1], other.matrix.shape[1])
        ours, theirs = self.over(width), other.over(width)
        total = ours + theirs
        if total.nnz < ours.nnz + theirs.nnz:  # terms that cancel leave no rounding behind
            total = sparse.csr_array(total.multiply(abs(total) > 1e-13 * abs(ours)))
        return Affine(total, self.constant + other.constant)

    def __mul__(self, factors: ArrayLike) -> "Affine":
        factors, matrix = np.broadcast_to(factors, len(self)), self.matrix.copy()
        matrix.data = matrix.data * factors.repeat(np.diff(matrix.indptr))
        return Affine(matrix, self.constant * factors)

    def __sub__(self, other: Any) -> "Affine":
        return self + other * -1.0

    def __rsub__(self, other: Any) -> "Affine":
        return self * -1.0 + other

    def __truediv__(self, divisors: ArrayLike) -> "Affine":
        return self * (1 / np.asarray(divisors, float))

    __radd__, __rmul__ = __add__, __mul__


def dot(weights: Any, vector: Affine) -> Affine:
    """weights @ vector, for a dense or a sparse matrix."""
    weights = sparse.csr_array(weights)
    return Affine(weights @ vector.matrix, weights @ vector.constant)


def sums(groups: Indices, count: int, vector: Affine) -> Affine:
    """The total of each of `count` groups, where `groups` gives each expression's."""
    places = groups, np.arange(len(groups))
    return dot(sparse.csr_array((np.ones(len(groups)), places), (count, len(groups))), vector)


def row_unit(scale: float) -> float:
    """What a row in the user's units is divided by, so that a solver's tolerances suit it."""
    digits = np.floor(np.log10(scale))
    return float(10 ** (digits - np.clip(digits, -1, 3)))


@dataclass(frozen=True, eq=False)
class _Group:
    """Variables or rows that become part of one Pyomo component."""

    name: str
    prefix: tuple[Any, ...]
    labels: Iterable[Any]
    lower: Floats
    upper: Floats

    def keys(self) -> list[tuple[Any, ...]]:
        labels = (each if isinstance(each, tuple) else (each,) for each in self.labels)
        return [(*self.prefix, *label) for label in labels]


@dataclass(frozen=True, eq=False)
class _Variables(_Group):
    binary: Any
    value: Callable[[Floats], ArrayLike]


@dataclass(frozen=True, eq=False)
class _Rows(_Group):
    body: Affine


class Milp:
    """The first `n_shared` columns stand for variables that the model has already.

    Labels are read only if the rows are written out, so they may be generators."""

    def __init__(self, n_shared: int) -> None:
        self.n_shared = self.n_columns = n_shared
        self.prefix: tuple[Any, ...] = ()
        """Goes before each label, and says which row of a table is being written."""
        self.tables: list[Any] = []
        """Tabulated functions that tie columns together, and are not yet written as rows."""
        self.snaps: list[Callable[[Floats], None]] = []
        """Each moves a solver's answer, within its tolerance, to where the rows mean it to be."""
        self._variables: list[_Variables] = []
        self._rows: list[_Rows] = []

    def variables(
        self,
        name: str,
        labels: Iterable[Any],
        count: int,
        value: Callable[[Floats], ArrayLike],
        bounds: tuple[ArrayLike, ArrayLike] = (0, 1),
        binary: ArrayLike = False,
    ) -> Affine:
        """`value` gives their values from those of the columns before them."""
        lower, upper = (np.broadcast_to(side, count).astype(float) for side in bounds)
        binary = np.broadcast_to(binary, count)
        self._variables.append(_Variables(name, self.prefix, labels, lower, upper, binary, value))
        self.n_columns += count
        return self.columns(np.arange(self.n_columns - count, self.n_columns))

    def columns(self, columns: Indices) -> Affine:
        entries = np.ones(len(columns)), columns, np.arange(len(columns) + 1)
        matrix = sparse.csr_array(entries, shape=(len(columns), self.n_columns))
        return Affine(matrix, np.zeros(len(columns)))

    def equal(self, name: str, labels: Iterable[Any], left: Affine, right: Any) -> None:
        self._require(name, labels, left - right, 0.0)

    def at_most(self, name: str, labels: Iterable[Any], left: Affine, right: Any) -> None:
        self._require(name, labels, left - right, -np.inf)

    def _require(self, name: str, labels: Iterable[Any], body: Affine, least: float) -> None:
        sides = least - body.constant, 0.0 - body.constant
        self._rows.append(_Rows(name, self.prefix, labels, *sides, body))

    def completed(self, shared: Floats) -> Floats:
        """All columns' values, from those of the shared ones."""
        x, end = np.r_[shared, np.zeros(self.n_columns - self.n_shared)], self.n_shared
        for group in self._variables:
            x[end : (end := end + len(group.lower))] = group.value(x)
        return x

    def numbers(self) -> LinearData:
        """With no costs, and no bounds on the shared columns."""
        own, rows, free = self._variables, self._rows, np.full(self.n_shared, np.inf)
        matrix = Affine.joined([Affine.of([]), *(each.body for each in rows)]).over(self.n_columns)
        matrix.eliminate_zeros()
        matrix.sort_indices()
        binaries = [each.binary for each in own]
        return LinearData(
            np.zeros(self.n_columns),
            0.0,
            matrix,
            np.concatenate([[], *(each.lower for each in rows)]),
            np.concatenate([[], *(each.upper for each in rows)]),
            np.concatenate([-free, *(each.lower for each in own)]),
            np.concatenate([free, *(each.upper for each in own)]),
            np.concatenate([np.zeros(self.n_shared, bool), *binaries]),
        )

    def write(self, block: Model, shared: list[Any]) -> list[Any]:
        """Add the variables and the rows to a Pyomo block. Returns the new variables."""
        columns = list(shared)
        for own, component, keys in _declared(block, pyo.Var, self._variables):
            sides = _sides(own.lower), _sides(own.upper)
            for key, binary, *bounds in zip(keys, own.binary.tolist(), *sides, strict=True):
                columns.append(variable := component[key])
                variable.bounds = bounds
                if binary:
                    variable.domain = pyo.Binary
        for rows, component, keys in _declared(block, pyo.Constraint, self._rows):
            matrix = rows.body.matrix.sorted_indices()
            matrix.eliminate_zeros()
            weights, variables = matrix.data.tolist(), [columns[j] for j in matrix.indices.tolist()]
            spans, sides = pairwise(matrix.indptr.tolist()), rows.upper.tolist()
            for key, span, lower, upper in zip(keys, spans, rows.lower, sides, strict=True):
                terms = slice(*span)
                if span[0] == span[1] and lower <= 0 <= upper:
                    continue
                body = LinearExpression(linear_coefs=weights[terms], linear_vars=variables[terms])
                component[key] = body == upper if lower == upper else body <= upper
        return columns[self.n_shared :]


def _declared(block: Model, kind: type, groups: Sequence[_Group]) -> Iterator[Any]:
    """One component for each name. Yields each group with its component and its keys in that."""
    keys = [group.keys() for group in groups]
    by_name: dict[str, list[Any]] = defaultdict(list)
    for group, own in zip(groups, keys, strict=True):
        by_name[group.name] += own
    for name, index in by_name.items():
        if index:
            block.add_component(name, kind(pyo.Set(initialize=index, dimen=None)))
    return zip(groups, (block.component(group.name) for group in groups), keys, strict=True)


def _sides(values: Floats) -> list[float | None]:
    return [None if np.isinf(value) else value for value in values.tolist()]
