"""Operations along the rows of nodes x classes arrays and of sparse matrices.

NumPy's own reductions are several times slower along so short an axis.
"""

from typing import Any

import numpy as np
from scipy import sparse


def row_sums(values: Any) -> Any:
    return values @ np.ones(values.shape[1], dtype=values.dtype)


def row_maxima(values: Any) -> Any:
    return np.ascontiguousarray(values.T).max(axis=0)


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


def scale_rows(matrix: Any, factors: Any) -> Any:
    return with_entries(matrix, matrix.data * by_entry(matrix, factors))


def averaging(weights: Any) -> Any:
    """The matrix that gives each node the weighted mean of its neighbours."""
    return scale_rows(weights, reciprocal(weights.sum(axis=1)))


def scale_both_sides(matrix: Any, factors: Any) -> Any:
    scaled = scale_rows(matrix, factors)
    scaled.data *= factors[matrix.indices]
    return scaled


def normalised(values: Any) -> Any:
    """Rows that sum to 1. A row of zeros stays so."""
    return values * reciprocal(row_sums(values))[:, None]


def softmax(fields: Any) -> Any:
    return normalised(np.exp(fields - row_maxima(fields)[:, None]))
