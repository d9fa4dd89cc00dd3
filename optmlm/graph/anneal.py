"""Annealing: β_i = b / Σ_j W_ij, with b rising from q, where q classes begin to order, to 6q.

The labels are clamped. Known class shares enter as a chemical potential on each class, until
the last temperature. Where labels are scarce, the walls between the classes are first smoothed
over several hops, and that smoothed pull stays on as a field: on its own, a cold graph would
fit the walls to the noise in its edges.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse.csgraph import reverse_cuthill_mckee

from optmlm.arrays import Floats
from optmlm.graph.beta_rules import per_degree
from optmlm.graph.inputs import LabelledGraph
from optmlm.graph.mean_field import MeanField, softmax_deviation
from optmlm.graph.results import Solution
from optmlm.graph.rowwise import averaging, row_maxima
from optmlm.graph.warm_start import sharpened, starting_fields

ORDERING = np.geomspace(0.9, 1.5, 10)
"""b/q for each sweep on the sharpened graph, where the domains form."""
COOLING = np.geomspace(1, 6, 20)
"""b/q for each sweep on the graph itself. The last value is held until the state has settled."""
SMOOTHING_ROUNDS, MOST_HOPS = 6, 8
NODES_A_LABEL_FOR_ONE_HOP = 64  # each doubling adds a hop
SHARE_STEPS = 5


def anneal(graph: LabelledGraph, shares: Floats | None, max_sweeps: int) -> Solution:
    # With neighbours close together in memory, a sweep of a large graph is twice as fast.
    order = reverse_cuthill_mckee(graph.weights, symmetric_mode=True)
    order = order[np.isin(order, graph.reachable)]
    solution = _cool(graph.subgraph(order), shares, max_sweeps)

    def spread(values: Any, elsewhere: float) -> Any:
        whole = np.full((len(graph.nodes), *values.shape[1:]), elsewhere, dtype=values.dtype)
        whole[order] = values
        return whole

    return replace(
        solution,
        probabilities=spread(solution.probabilities, 1 / len(graph.classes)),
        scores=spread(solution.scores, 0),
        reached=spread(solution.reached, False),
        beta=per_degree(graph, len(graph.classes) * COOLING[-1]),
    )


def _cool(graph: LabelledGraph, shares: Floats | None, max_sweeps: int) -> Solution:
    balance = _Balance(graph, shares)
    deviation, smooth_pull = _smoothed(graph, balance, _ordered(graph, balance))
    state = MeanField(graph, deviation.astype(float), clamped=True)
    *cooling, coldest = len(graph.classes) * COOLING
    for coupling in cooling[:max_sweeps]:
        potentials = balance.potentials(state.pull + smooth_pull, coupling)
        state.set_temperature(per_degree(graph, coupling), coupling * smooth_pull + potentials)
        state.sweep()
    # A potential that is no longer adjusted would drive its class through the whole graph.
    state.set_temperature(per_degree(graph, coldest), coldest * smooth_pull)
    state.settle(max_sweeps)
    return state.solution()


def _ordered(graph: LabelledGraph, balance: "_Balance") -> Any:
    """The deviation φ − 1/q once the domains have formed, in single precision."""
    if len(graph.labelled) == len(graph.nodes):
        return balance.response(graph.indicators(), 1)
    guide = sharpened(graph.weights)
    deviation = balance.response(starting_fields(graph, guide), 1, 6 * SHARE_STEPS)
    mean_over_neighbours = averaging(guide)
    for coupling in len(graph.classes) * ORDERING:
        deviation = balance.response(mean_over_neighbours @ deviation, coupling)
    return deviation


def _smoothed(graph: LabelledGraph, balance: "_Balance", deviation: Any) -> tuple[Any, Any]:
    """The deviation, and the last pull on it from several hops away."""
    scarcity = len(graph.nodes) / len(graph.labelled) / NODES_A_LABEL_FOR_ONE_HOP
    if scarcity < 1:
        return deviation, 0.0
    q, mean_over_neighbours = len(graph.classes), averaging(graph.weights).astype(np.float32)
    melting = 2 * (q - 1) / (q - 2) * np.log(q - 1) if q > 2 else 2  # where order and disorder tie
    for _ in range(SMOOTHING_ROUNDS):
        pull = deviation
        for _ in range(min(1 + int(np.log2(scarcity)), MOST_HOPS)):
            pull = mean_over_neighbours @ pull
        deviation = balance.response(pull, 1.5 * melting)
    return deviation, pull


class _Balance:
    """Holds the labels, and brings the classes to their shares by Sinkhorn's iteration."""

    def __init__(self, graph: LabelledGraph, shares: Floats | None) -> None:
        n_classes, given = len(graph.classes), graph.given[graph.labelled]
        self.labelled, self.clamps = graph.labelled, np.eye(n_classes)[given] - 1 / n_classes
        self.activities, self.wanted = np.ones(n_classes), None
        n_free = len(graph.nodes) - len(given)
        if shares is not None and n_free:
            known = np.bincount(given, minlength=n_classes)
            wanted = np.maximum(shares * len(graph.nodes) - known, 0.1 * shares)
            self.wanted = wanted * n_free / wanted.sum()

    def response(self, pull: Any, coupling: float, steps: int = SHARE_STEPS) -> Any:
        """The deviation that a pull brings about."""
        fields = float(coupling) * pull
        fields += self.potentials(pull, coupling, steps)
        deviation = softmax_deviation(fields)
        deviation[self.labelled] = self.clamps
        return deviation

    def potentials(self, pull: Any, coupling: float, steps: int = SHARE_STEPS) -> Any:
        """A chemical potential on each class, or 0 where the shares are not known."""
        if self.wanted is None:
            return 0.0
        # The floor keeps a class that no node leans to within the potentials' reach.
        odds = np.exp(np.maximum(coupling * (pull - row_maxima(pull)[:, None]), -80), dtype=float)
        for _ in range(steps):
            normalisers = 1 / (odds @ self.activities)
            normalisers[self.labelled] = 0
            self.activities = self.wanted / (normalisers @ odds)
            self.activities = np.maximum(self.activities / self.activities.max(), 1e-100)
        return np.log(self.activities)
