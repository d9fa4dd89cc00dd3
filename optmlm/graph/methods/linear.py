"""Conjugate gradients for (D − αW)U = B, with a column of B for each class."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import get_blas_funcs


class Iterate(NamedTuple):
    """`residual` is relative to the right side, and `gain` is the fall in the quadratic form."""

    solution: Any
    residual: float
    gain: float


def conjugate_gradients(coupling: Any, sources: Any) -> Iterator[Iterate]:
    """Iterates for (I − coupling) X = sources, until the caller stops or nothing is left to gain.

    The columns advance as one vector, so that each iteration is one pass over the edges. Unlike
    SciPy's solver, this one shows its residual and gain, which the diagnostics record.
    """
    add_multiple = get_blas_funcs("axpy", (sources,))
    residual = sources.flatten()
    solution, direction = np.zeros_like(residual), residual.copy()
    first = squared = float(residual @ residual)
    while squared > 0:
        image = (coupling @ direction.reshape(sources.shape)).ravel()
        np.subtract(direction, image, out=image)
        curvature = float(direction @ image)
        if curvature <= 0:
            return
        step = squared / curvature
        solution = add_multiple(direction, solution, a=step)
        residual = add_multiple(image, residual, a=-step)
        previous, squared = squared, float(residual @ residual)
        yield Iterate(
            solution.reshape(sources.shape), (squared / first) ** 0.5, step * previous / 2
        )
        direction *= squared / previous
        direction += residual
