"""Products of variables as a matrix, and whether that is convex."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from optmlm.solvers.compile.linear_data import LinearData

LARGEST_BLOCK = 3000


def quadratic_numbers(form: Any) -> LinearData | None:
    """A form's numbers with all its nonlinear terms in them, unless one is more than quadratic."""
    return form.expanded() if form.problem_class.at_most_quadratic else None


def simplest(numbers: LinearData) -> LinearData:
    """Without the products that do nothing, and with a convex objective as a Hessian."""
    if (products := numbers.products) is None:
        return numbers
    binds = np.r_[True, np.isfinite(numbers.row_lower) | np.isfinite(numbers.row_upper)]
    products = products.only(binds[products.rows + 1] & (products.weights != 0))
    if products is not None and (products.rows < 0).all():
        hessian = products.hessian(len(numbers.cost))
        hessian = hessian if numbers.hessian is None else hessian + numbers.hessian
        if is_convex(hessian):
            return replace(numbers, hessian=hessian, products=None)
    return replace(numbers, products=products)


def is_convex(hessian: sparse.csr_array) -> bool:
    """False, too, for a block of coupled variables that is too large to test."""
    diagonal = hessian.diagonal()
    undecided = 2 * diagonal < abs(hessian).sum(axis=1)  # Gershgorin's discs settle the others
    if (diagonal[undecided] <= 0).any():
        return False
    blocks = connected_components(hessian != 0, directed=False)[1]
    sizes = np.bincount(blocks)[blocks] * np.isin(blocks, blocks[undecided])
    if sizes.max(initial=0) > LARGEST_BLOCK:
        return False
    for size in np.unique(sizes[sizes > 0]):  # all the blocks of one size at once
        members = np.flatnonzero(sizes == size)
        members = members[np.argsort(blocks[members], kind="stable")]
        part, units = (hessian[members][:, members]).tocoo(), np.sqrt(diagonal[members])
        stack = np.zeros((len(members), size))
        np.add.at(stack, (part.row, part.col % size), part.data / units[part.row] / units[part.col])
        if np.linalg.eigvalsh(stack.reshape(-1, size, size)).min() < -1e-11:
            return False
    return True
