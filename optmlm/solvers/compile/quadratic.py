"""A quadratic objective as a matrix, and whether it is convex."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from optmlm._utils.arrays import Floats
from optmlm.solvers.compile.pyomo_internals import split

LARGEST_BLOCK = 3000


def quadratic_parts(term: Any, column_of: Mapping[int, int]) -> tuple[Any, Floats, float] | None:
    """H, c and k with the Params' present values, if the term is ½ x'Hx + c'x + k."""
    parts, size = split(term, quadratic=True), len(column_of)
    if parts.nonlinear_expr is not None:
        return None
    pairs = [[column_of[id(variable)] for variable in pair] for pair in parts.quadratic_vars]
    places = tuple(np.array(pairs, "i4").reshape(-1, 2).T)
    half = sparse.csr_array((np.array(parts.quadratic_coefs, float), places), shape=(size, size))
    cost = np.zeros(size)
    cost[[column_of[id(variable)] for variable in parts.linear_vars]] = parts.linear_coefs
    return sparse.csr_array(half + half.T), cost, float(parts.constant)


def is_convex(hessian: Any) -> bool:
    """False, too, for a block of coupled variables that is too large to test."""
    diagonal = hessian.diagonal()
    undecided = 2 * diagonal < abs(hessian).sum(axis=1)  # Gershgorin's discs settle the others
    blocks = connected_components(hessian, directed=False)[1]
    for block in np.unique(blocks[undecided]):
        members = np.flatnonzero(blocks == block)
        if len(members) > LARGEST_BLOCK or not (diagonal[members] > 0).all():
            return False
        units = np.sqrt(diagonal[members])
        if (
            np.linalg.eigvalsh(hessian[members][:, members].toarray() / units / units[:, None])[0]
            < -1e-11
        ):
            return False
    return True
