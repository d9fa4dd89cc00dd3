"""Operations along the rows of nodes x classes arrays and of sparse matrices.

NumPy's own reductions are several times slower along so short an axis.
"""

from typing import Any

import numpy as np
from scipy import sparse

from optmlm.graph import compiled

CACHED_NUMBERS = 40_000


def parts_of(matrix: Any) -> tuple[Any, Any, Any]:
    """Of a CSR array."""
    return matrix.indptr, matrix.indices, matrix.data


def product(matrix: Any, values: Any) -> Any:
    """`matrix @ values` for a CSR array, in the precision of the values."""
    if not compiled.suits(matrix.shape[0], matrix.nnz, values.shape[1]):
        return matrix @ values
    out = np.empty((matrix.shape[0], values.shape[1]), values.dtype)
    arguments = parts_of(matrix), np.ascontiguousarray(values), out, compiled.width_of(out)
    compiled.by_rows(compiled.states.multiply, len(out), *arguments)
    return out


def personalised_pagerank(step: Any, values: Any, persistence: float, hops: int) -> Any:
    """Cut off after so many hops. `persistence` is a walk's chance of going on at each."""
    ranks, restarts = values, (1 - persistence) * values
    for _ in range(hops):
        ranks = product(step, ranks)
        ranks *= persistence
        ranks += restarts
    return ranks


def row_sums(values: Any) -> Any:
    return values @ np.ones(values.shape[1], dtype=values.dtype)


def row_maxima(values: Any) -> Any:
    maxima = np.empty(len(values), dtype=values.dtype)
    size = max(CACHED_NUMBERS // values.shape[1], 1)
    for rows in (slice(start, start + size) for start in range(0, len(values), size)):
        np.ascontiguousarray(values[rows].T).max(axis=0, out=maxima[rows])
    return maxima


def row_dots(left: Any, right: Any) -> Any:
    return np.einsum("ij,ij->i", left, right)


def reciprocal(values: Any) -> Any:
    """1/x, and 0 where x is 0."""
    return np.divide(1, values, out=np.zeros_like(values), where=values != 0)


def with_entries(matrix: Any, entries: Any) -> Any:
    """A CSR array that shares the pattern of `matrix`."""
    return sparse.csr_array((entries, matrix.indices, matrix.indptr), shape=matrix.shape)


def by_entry(matrix: Any, row_values: Any) -> Any:
    """The value of its row, for each stored entry."""
    return np.repeat(row_values, np.diff(matrix.indptr))


def averaging(weights: Any, dtype: Any = None) -> Any:
    """The matrix that gives each node the weighted mean of its neighbours."""
    entries = by_entry(weights, reciprocal(weights.sum(axis=1)))
    entries *= weights.data
    return with_entries(weights, entries.astype(dtype or weights.dtype, copy=False))


def scale_both_sides(matrix: Any, factors: Any) -> Any:
    entries = matrix.data * by_entry(matrix, factors)
    entries *= factors.take(matrix.indices)
    return with_entries(matrix, entries)


def outward_weights(weights: Any, classes: Any) -> Any:
    """The weight of each node's edges to other classes."""
    classes = classes.astype(np.min_scalar_type(-1 - classes.max()))
    apart = by_entry(weights, classes) != classes.take(weights.indices)
    return with_entries(weights, weights.data * apart).sum(axis=1)


def normalised(values: Any) -> Any:
    """Rows that sum to 1. A row of zeros stays so."""
    return values * reciprocal(row_sums(values))[:, None]


def softmax(fields: Any) -> Any:
    return normalised(np.exp(fields - row_maxima(fields)[:, None]))
