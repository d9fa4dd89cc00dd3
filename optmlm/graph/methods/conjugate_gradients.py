"""Conjugate gradients for (D − αW)U = B, with a column of B for each class."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import get_blas_funcs

from optmlm.graph import compiled
from optmlm.graph.rowwise import parts_of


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
    if compiled.suits(len(sources), coupling.nnz, sources.shape[1]):
        yield from _in_two_passes(parts_of(coupling), sources)
        return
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


def _in_two_passes(coupling: Any, sources: Any) -> Iterator[Iterate]:
    """The first pass foretells the next residual, so the second can also turn the direction."""
    residual, direction, width = sources.copy(), sources.copy(), compiled.width_of(sources)
    solution, image = np.zeros_like(residual), np.empty_like(residual)
    first = squared = float(np.vdot(residual, residual))
    while squared > 0:
        curvature, image_squared = compiled.by_rows(
            compiled.states.image_of, len(image), coupling, direction, image, width
        ).sum(axis=0)
        if curvature <= 0:
            return
        step = squared / curvature
        gain, turn = step * squared / 2, max(step * image_squared / curvature - 1, 0.0)
        vectors = solution, residual, direction, image
        parts = compiled.by_rows(compiled.states.advance, len(image), vectors, step, turn, width)
        squared = float(parts.sum())
        yield Iterate(solution, (squared / first) ** 0.5, float(gain))
