"""Annealing: β_i = b / Σ_j W_ij, with b rising from q, where q classes begin to order, to 3q.

The labels are clamped. Known class shares enter as a chemical potential on each class, until
the last temperature.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from optmlm.arrays import Floats
from optmlm.graph.beta_rules import per_degree
from optmlm.graph.inputs import LabelledGraph
from optmlm.graph.mean_field import MeanField, softmax_deviation
from optmlm.graph.results import Solution
from optmlm.graph.rowwise import reciprocal, row_maxima, scale_rows
from optmlm.graph.warm_start import sharpened, starting_fields

ORDERING = np.geomspace(0.9, 1.5, 15)
"""b/q for each sweep on the sharpened graph, where the domains form."""
COOLING = np.geomspace(1, 3, 10)
"""b/q for each sweep on the graph itself. The last value is held until the state has settled."""
SHARE_STEPS = 5


def anneal(graph: LabelledGraph, shares: Floats | None, max_sweeps: int) -> Solution:
    n_classes, reachable = len(graph.classes), graph.reachable
    part = graph.subgraph(reachable)
    balance = _Balance(part, shares)
    state = MeanField(part, _ordered_state(part, balance), clamped=True)
    *cooling, coupling = n_classes * COOLING
    for warmer in cooling[:max_sweeps]:
        state.set_temperature(per_degree(part, warmer), balance.potentials(state.pull, warmer))
        state.sweep()
    # A potential that is no longer adjusted would drive its class through the whole graph.
    state.set_temperature(per_degree(part, coupling))
    state.settle(max_sweeps)
    solution = state.solution()

    def spread(values: Any, elsewhere: float) -> Any:
        if part is graph:
            return values
        whole = np.full((len(graph.nodes), *values.shape[1:]), elsewhere, dtype=values.dtype)
        whole[reachable] = values
        return whole

    return replace(
        solution,
        probabilities=spread(solution.probabilities, 1 / n_classes),
        scores=spread(solution.scores, 0),
        reached=spread(solution.reached, False),
        beta=per_degree(graph, coupling),
    )


def _ordered_state(graph: LabelledGraph, balance: "_Balance") -> Floats:
    """The deviation φ − 1/q from which the graph itself is cooled."""
    n_classes, labelled = len(graph.classes), graph.labelled
    clamps = np.eye(n_classes)[graph.given[labelled]] - 1 / n_classes

    def respond(pull: Any, coupling: float, steps: int = SHARE_STEPS) -> Any:
        potentials = balance.potentials(pull, coupling, steps)
        pull *= float(coupling)
        if potentials is not None:
            pull += potentials.astype(pull.dtype)
        deviation = softmax_deviation(pull)
        deviation[labelled] = clamps
        return deviation

    if len(labelled) == len(graph.nodes):
        return np.asarray(clamps)
    guide = sharpened(graph.weights)
    averaging = scale_rows(guide, reciprocal(guide.sum(axis=1)))
    deviation = respond(starting_fields(graph, guide), 1, 6 * SHARE_STEPS)
    for coupling in n_classes * ORDERING:
        deviation = respond(averaging @ deviation, coupling)
    # Domains that are still faint can give way to what the graph itself prefers.
    deviation = respond(deviation, 1 / max(float(deviation.std()), 1e-30))
    return np.asarray(deviation, dtype=float)


class _Balance:
    """Chemical potentials that bring the classes to their shares, by Sinkhorn's iteration."""

    def __init__(self, graph: LabelledGraph, shares: Floats | None) -> None:
        self.labelled, self.wanted = graph.labelled, None
        self.activities = np.ones(len(graph.classes))
        n_free = len(graph.nodes) - len(graph.labelled)
        if shares is not None and n_free:
            known = np.bincount(graph.given[graph.labelled], minlength=len(shares))
            wanted = np.maximum(shares * len(graph.nodes) - known, 0.1 * shares)
            self.wanted = wanted * n_free / wanted.sum()

    def potentials(self, pull: Any, coupling: float, steps: int = SHARE_STEPS) -> Floats | None:
        if self.wanted is None:
            return None
        # The floor keeps a class that no node leans to within the potentials' reach.
        odds = np.exp(np.maximum(coupling * (pull - row_maxima(pull)[:, None]), -80), dtype=float)
        for _ in range(steps):
            normalisers = 1 / (odds @ self.activities)
            normalisers[self.labelled] = 0
            self.activities = self.wanted / (normalisers @ odds)
            self.activities /= self.activities.max()
        return np.log(self.activities)
