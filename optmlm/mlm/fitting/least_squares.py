"""Least squares over many rows, a block at a time, so that memory does not grow with them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse

from optmlm._utils import progress
from optmlm._utils.arrays import Floats, Indices
from optmlm.parallel import run_tasks

BLOCK_ROWS = 2500
MAX_CHUNKS = 32

Outcome = TypeVar("Outcome")


@dataclass(frozen=True)
class Sample:
    """Training rows: standardized inputs, (N, S) targets, and a weight each."""

    inputs: Floats
    targets: Floats
    weights: Floats

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def keys(self) -> Floats:
        """A number for each row, which is the same for rows with the same inputs."""
        multipliers = np.sqrt(np.pi + np.arange(self.inputs.shape[1]))
        return np.asarray(np.einsum("ij,j->i", self.inputs, multipliers))

    def __getitem__(self, rows: slice | Indices | NDArray[np.bool_]) -> "Sample":
        return Sample(self.inputs[rows], self.targets[rows], self.weights[rows])


@dataclass(frozen=True)
class LeastSquares:
    """Minimise Σ weight · ‖design(input) β − response(target)‖²."""

    design: Callable[[Floats], Floats]
    response: Callable[[Floats], Any]
    width: int
    """The design's number of columns."""

    def normal_equations(self, sample: Sample, n_jobs: int | None) -> tuple[Floats, Floats]:
        """AᵀA and AᵀH, for the weighted design A and response H."""
        gram, cross = summed(self._by_chunk(self._products, sample, n_jobs))
        return gram, cross.T

    def orthogonal_factors(self, sample: Sample, n_jobs: int | None) -> tuple[Floats, Floats]:
        """R and QᵀH, where A = QR. Slower, but it does not square the condition number."""
        return _merged(self._by_chunk(self._factors, sample, n_jobs))

    def _by_chunk(
        self, work: Callable[[Sample], Outcome], sample: Sample, n_jobs: int | None
    ) -> Iterator[Outcome]:
        # The chunks do not depend on the number of workers, so neither does the result.
        n_chunks = min(max(len(sample) // self._block_rows // 2 * 2, 1), MAX_CHUNKS)
        chunks = _split(sample, n_chunks)
        return progress.track(run_tasks(work, chunks, n_jobs), "Fitting", n_chunks)

    @property
    def _block_rows(self) -> int:
        return max(BLOCK_ROWS, self.width)

    def _blocks(self, chunk: Sample) -> Iterator[tuple[Floats, Any]]:
        for block in _split(chunk, max(len(chunk) // self._block_rows, 1)):
            design, response = self.design(block.inputs), self.response(block.targets)
            if (block.weights != 1).any():
                roots = np.sqrt(block.weights)
                design, response = design * roots[:, None], sparse.diags_array(roots) @ response
            yield design, response

    def _products(self, chunk: Sample) -> tuple[Floats, Floats]:
        return summed((design.T @ design, h.T @ design) for design, h in self._blocks(chunk))

    def _factors(self, chunk: Sample) -> tuple[Floats, Floats]:
        return _merged(
            (a, h.toarray() if sparse.issparse(h) else h) for a, h in self._blocks(chunk)
        )


def without_direction(whitened: Floats, lost: Floats) -> Floats:
    """Whitened rows of a design, each in a fit whose coefficients are orthogonal to its `lost`."""
    lost = lost / np.maximum(np.linalg.norm(lost, axis=1, keepdims=True), np.finfo(float).tiny)
    return np.asarray(whitened - lost * np.einsum("ij,ij->i", lost, whitened)[:, None])


def without_own(fitted: Floats, response: Any, leverages: Floats) -> Floats:
    """Each row's estimate from a least-squares fit without that row."""
    kept = np.maximum(1 - leverages, 1e-12)[:, None]
    if not sparse.issparse(response):
        return np.asarray(response - (response - fitted) / kept)
    entries = sparse.coo_array(response.tocsr())  # which adds up repeated entries
    own, estimates = (entries.row, entries.col), fitted / kept
    estimates[own] = entries.data - (entries.data - fitted[own]) / kept[entries.row, 0]
    return np.asarray(estimates)


def _split(sample: Sample, n_parts: int) -> Iterator[Sample]:
    for part in range(n_parts):
        yield sample[part * len(sample) // n_parts : (part + 1) * len(sample) // n_parts]


def summed(products: Iterator[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
    # A worker's result may arrive read-only.
    gram, cross = (np.require(first, requirements="W") for first in next(products))
    for more_gram, more_cross in products:
        gram += more_gram
        cross += more_cross
    return gram, cross


def _merged(systems: Iterator[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
    """One triangular system with the same least-squares solution as all of these, stacked."""
    triangle, projected = None, None
    for design, response in systems:
        if triangle is not None and projected is not None:
            design, response = np.vstack([triangle, design]), np.vstack([projected, response])
        transposed, triangle = linalg.qr_multiply(design, response.T)
        projected = transposed.T
    assert triangle is not None
    assert projected is not None
    return triangle, projected
