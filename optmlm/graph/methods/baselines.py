"""Label Propagation (Zhu and Ghahramani) and Local and Global Consistency (Zhou et al.).

Each is a linear system, whose solution can span hundreds of orders of magnitude: far from the
labels, or behind very weak edges. A norm of the residual does not see the faint part. So the
nodes that a solve has resolved are held, and the rest are solved again at their own scale.
"""

from typing import Any

import numpy as np

from optmlm._utils.arrays import Floats, Indices
from optmlm.graph.inputs import LabelledGraph
from optmlm.graph.methods.conjugate_gradients import conjugate_gradients
from optmlm.graph.methods.mean_field import FAINTEST
from optmlm.graph.results import Solution, Sweep
from optmlm.graph.rowwise import reciprocal, row_sums, scale_both_sides

LGC_ALPHA = 0.99
TOLERANCE = 1e-11
RESOLVED = 1e-4  # of the largest value in a solve
HARMONIC_LEAK = 1e-13  # keeps a cluster that hangs by weights below rounding from being singular


def label_propagation(graph: LabelledGraph, max_sweeps: int) -> Solution:
    """The harmonic function: each unlabelled node is the weighted mean of its neighbours."""
    roots = np.sqrt(np.where(graph.degrees > 0, graph.degrees, 1))
    system = _System(graph, 1 - HARMONIC_LEAK, roots[:, None] * graph.indicators(), max_sweeps)
    pending = np.setdiff1d(graph.reachable, graph.labelled)
    while len(pending) and system.solve(pending):
        totals = row_sums(system.values[pending])
        # The true rows sum to 1, which is a test of each node's accuracy.
        resolved = np.abs(totals / roots[pending] - 1) < 1e-7
        if not resolved.any():
            resolved = totals >= RESOLVED * totals.max()
        held, pending = pending[resolved], pending[~resolved]
        system.values[held] *= (roots[held] / totals[resolved])[:, None]
    return system.solution()


def local_and_global_consistency(graph: LabelledGraph, max_sweeps: int) -> Solution:
    """F with (I − α D^(−1/2) W D^(−1/2)) F = θ, and its rows scaled to sum to 1."""
    theta = graph.indicators()
    system = _System(graph, LGC_ALPHA, np.zeros_like(theta), max_sweeps)
    pending = graph.reachable
    while len(pending) and system.solve(pending, theta[pending]):
        totals = row_sums(system.values[pending])
        pending = pending[totals < RESOLVED * totals.max()]
    return system.solution()


class _System:
    """(I − α D^(−1/2) W D^(−1/2)) X = sources, on some rows while the others are held."""

    def __init__(self, graph: LabelledGraph, alpha: float, values: Floats, max_sweeps: int) -> None:
        self.coupling = scale_both_sides(graph.weights, np.sqrt(alpha * reciprocal(graph.degrees)))
        self.values, self.max_sweeps = values, max_sweeps
        self.history: list[Sweep] = []
        self.energy = self.residual = 0.0

    def solve(self, rows: Indices, sources: Any = 0.0) -> bool:
        """False if the sweeps ran out, or no signal is left to reach `rows`."""
        values, coupling = self.values, self.coupling[rows]
        leaders = values[rows].argmax(axis=1)
        values[rows] = 0
        sources = sources + coupling @ values
        scale = float(sources.max())
        if scale < FAINTEST:
            return False
        self.residual, solution = 1.0, sources / scale
        iterates = conjugate_gradients(coupling[:, rows], solution)
        for _, iterate in zip(range(self.max_sweeps - len(self.history)), iterates, strict=False):
            solution, self.residual = iterate.solution, iterate.residual
            self.energy -= iterate.gain * scale**2
            previous, leaders = leaders, solution.argmax(axis=1)
            n_changes = int(np.count_nonzero(leaders != previous))
            self.history.append(Sweep(np.nan, self.energy, self.residual, n_changes))
            if self.residual <= TOLERANCE:
                break
        values[rows] = scale * np.maximum(solution, 0)
        return self.residual <= TOLERANCE

    def solution(self) -> Solution:
        totals = row_sums(self.values)
        reached = totals > FAINTEST
        probabilities = np.full_like(self.values, 1 / self.values.shape[1])
        probabilities[reached] = self.values[reached] / totals[reached, None]
        converged = self.residual <= TOLERANCE
        return Solution(
            probabilities, probabilities, reached, converged, self.residual, self.history
        )
