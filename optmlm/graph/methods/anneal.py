"""Annealing: β_i = b / Σ_j W_ij, with b rising from q, where q classes begin to order, to 6q.

The labels are clamped, and a potential on each class keeps the classes in balance. Where a share μ
of the edges lead to random nodes, the classes order later, and b is divided by 1 − μ.

Where labels are scarce, the walls between the classes are first smoothed over several hops, and
that smoothed pull stays on as a field: on its own, a cold graph would fit the walls to the noise
in its edges.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse.csgraph import reverse_cuthill_mckee

from optmlm._utils.arrays import Floats
from optmlm.graph.inputs import LabelledGraph
from optmlm.graph.methods.balance import Balance, mixing
from optmlm.graph.methods.beta_rules import per_degree
from optmlm.graph.methods.mean_field import MeanField
from optmlm.graph.methods.warm_start import sharpened, starting_fields
from optmlm.graph.results import Solution
from optmlm.graph.rowwise import averaging

ORDERING = np.geomspace(0.9, 1.5, 10)
"""b/q for each sweep on the sharpened graph, where the domains form."""
COOLING = np.geomspace(1, 6, 20)
"""b/q for each sweep on the graph itself. The last value is held until the state has settled."""
SMOOTHING_ROUNDS, MOST_HOPS = 6, 8
NODES_A_LABEL_FOR_ONE_HOP = 64  # each doubling adds a hop
FIRST_STEPS = 30
MEMORY = 0.7  # of the pull of neighbours that all agree


def anneal(graph: LabelledGraph, shares: Floats | None, max_sweeps: int) -> Solution:
    # With neighbours close together in memory, a sweep of a large graph is twice as fast.
    order = reverse_cuthill_mckee(graph.weights, symmetric_mode=True)
    order = order[np.isin(order, graph.reachable)]
    solution, coldest = _cool(graph.subgraph(order), shares, max_sweeps)

    def spread(values: Any, elsewhere: float) -> Any:
        whole = np.full((len(graph.nodes), *values.shape[1:]), elsewhere, dtype=values.dtype)
        whole[order] = values
        return whole

    return replace(
        solution,
        probabilities=spread(solution.probabilities, 1 / len(graph.classes)),
        scores=spread(solution.scores, 0),
        reached=spread(solution.reached, False),
        beta=per_degree(graph, coldest),
    )


def resume(graph: LabelledGraph, marginals: Floats, max_sweeps: int) -> Solution:
    """Settle from an earlier cold state, which stays on as a field. NaN marks the new nodes."""
    n_classes = len(graph.classes)
    deviation = np.zeros_like(marginals)
    deviation[graph.reachable] = np.nan_to_num(marginals[graph.reachable] - 1 / n_classes)
    deviation[graph.labelled] = graph.indicators()[graph.labelled] - 1 / n_classes
    coldest = n_classes * COOLING[-1]
    state = MeanField(graph, deviation, clamped=True)
    state.set_temperature(per_degree(graph, coldest), MEMORY * coldest * deviation)
    state.settle(max_sweeps)
    return state.solution()


def _cool(graph: LabelledGraph, shares: Floats | None, max_sweeps: int) -> tuple[Solution, float]:
    """The solution, and the last b."""
    balance = Balance(graph, shares)
    deviation, field = _smoothed(graph, balance, _ordered(graph, balance))
    state = MeanField(graph, deviation.astype(float), clamped=True)
    *cooling, coldest = len(graph.classes) * COOLING / (1 - balance.mixing)
    for coupling in cooling[:max_sweeps]:
        potentials = balance.potentials(state.pull + field, coupling)
        state.set_temperature(per_degree(graph, coupling), coupling * field + potentials)
        state.sweep()
    # Frozen, the potentials for known shares would move the walls. The state itself holds them.
    field = field + (potentials / coupling if shares is None else state.deviation)
    state.set_temperature(per_degree(graph, coldest), coldest * field)
    state.settle(max_sweeps)
    return state.solution(), coldest


def _ordered(graph: LabelledGraph, balance: Balance) -> Any:
    """The deviation φ − 1/q once the domains have formed, in single precision."""
    if len(graph.labelled) == len(graph.nodes):
        return balance.response(graph.indicators(), 1)
    guide = sharpened(graph.weights)
    fields = starting_fields(graph, guide)
    deviation = balance.response(fields, 1, FIRST_STEPS)
    balance.mixing = mixing(graph, deviation.argmax(axis=1))
    if balance.mixing:
        deviation = balance.response(balance.unmixed(fields), 1, FIRST_STEPS)
    del fields  # as large as the state
    mean_over_neighbours = averaging(guide)
    for coupling in len(graph.classes) * ORDERING / (1 - balance.mixing):
        deviation = balance.response(mean_over_neighbours @ deviation, coupling)
    return deviation


def _smoothed(graph: LabelledGraph, balance: Balance, deviation: Any) -> tuple[Any, Any]:
    """The deviation, and the last pull on it from several hops away."""
    scarcity = len(graph.nodes) / len(graph.labelled) / NODES_A_LABEL_FOR_ONE_HOP
    if scarcity < 1:
        return deviation, 0.0
    q, mean_over_neighbours = len(graph.classes), averaging(graph.weights).astype(np.float32)
    melting = 2 * (q - 1) / (q - 2) * np.log(q - 1) if q > 2 else 2  # where order and disorder tie
    for _ in range(SMOOTHING_ROUNDS):
        pull = deviation
        for _ in range(min(1 + int(np.log2(scarcity)), MOST_HOPS)):
            pull = balance.unmixed(mean_over_neighbours @ pull)
        deviation = balance.response(pull, 1.5 * melting)
    return deviation, pull
