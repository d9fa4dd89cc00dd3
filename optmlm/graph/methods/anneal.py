"""Annealing: β_i = b / Σ_j W_ij, with b rising from q, where q classes begin to order, to 6q.

The labels are clamped, and a potential on each class keeps the classes in balance. Where a share μ
of the edges lead to random nodes, the classes order later, and b is divided by 1 − μ.

Where labels are scarce, the walls between the classes are first smoothed over several hops, and
that smoothed pull stays on as a field: on its own, a cold graph would fit the walls to the noise
in its edges.

On a large graph most nodes are soon sure of their class, and the cooling passes over them. The last
temperature takes in every node again, so the answer is a fixed point of the whole graph.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from optmlm._utils.arrays import Floats
from optmlm.graph import compiled
from optmlm.graph.inputs import LabelledGraph
from optmlm.graph.methods.beta_rules import per_degree
from optmlm.graph.methods.class_balance import ClassBalance, mixing
from optmlm.graph.methods.large_field import LargeField
from optmlm.graph.methods.mean_field import MeanField
from optmlm.graph.methods.warm_start import WarmStart
from optmlm.graph.results import Solution
from optmlm.graph.rowwise import averaging, product, reciprocal

ORDERING = np.geomspace(0.9, 1.5, 10)
"""b/q for each sweep on the sharpened graph, where the domains form."""
COOLING = np.geomspace(1, 6, 20)
"""b/q for each sweep on the graph itself. The last value is held until the state has settled."""
WHOLE_SWEEPS = (0, 5)
"""On a large graph, the other sweeps of the cooling pass over the nodes that are sure."""
SMOOTHING_ROUNDS, MOST_HOPS = 6, 8
NODES_A_LABEL_FOR_ONE_HOP = 64  # each doubling adds a hop
FIRST_STEPS = 30
MEMORY = 0.7  # of the pull of neighbours that all agree


def anneal(
    graph: LabelledGraph, start: WarmStart, shares: Floats | None, max_sweeps: int
) -> Solution:
    balance, restored = ClassBalance(start.graph, shares), start.reordered.restored
    deviation, field = _smoothed(start, balance, _ordered(start, balance))
    schedule = len(graph.classes) * COOLING / (1 - balance.mixing)
    is_large = compiled.suits(len(deviation), start.graph.weights.nnz, len(graph.classes))
    cool = _cool_large if is_large else _cool
    solution = cool(start, balance, deviation, field, schedule, max_sweeps)
    return replace(
        solution,
        probabilities=restored(solution.probabilities, 1 / len(graph.classes)),
        scores=restored(solution.scores, 0),
        reached=restored(solution.reached, False),
        beta=per_degree(graph, schedule[-1]),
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


def _cool(
    start: WarmStart,
    balance: ClassBalance,
    deviation: Any,
    field: Any,
    schedule: Floats,
    max_sweeps: int,
) -> Solution:
    graph, (*cooling, coldest) = start.graph, schedule
    state = MeanField(graph, deviation.astype(float), clamped=True)
    for coupling in cooling[:max_sweeps]:
        potentials = balance.potentials(state.pull + field, coupling)
        state.set_temperature(per_degree(graph, coupling), coupling * field + potentials)
        state.sweep()
    # Frozen, the potentials for known shares would move the walls. The state itself holds them.
    field = field + (potentials / coupling if balance.wanted is None else state.deviation)
    state.set_temperature(per_degree(graph, coldest), coldest * field)
    state.settle(max_sweeps)
    return state.solution()


def _cool_large(
    start: WarmStart,
    balance: ClassBalance,
    deviation: Any,
    field: Any,
    schedule: Floats,
    max_sweeps: int,
) -> Solution:
    """The same steps. Only the last temperature needs double precision."""
    graph, (*cooling, coldest) = start.graph, schedule
    deviation = deviation.astype(np.float32, copy=False)
    ones = np.ones(len(deviation), np.float32)
    state = LargeField(graph, start.reordered.step, ones, deviation, field, cooling[0])
    for index, coupling in enumerate(cooling[:max_sweeps]):
        potentials = balance.potentials(state.pull + field, coupling) if balance.is_needed else 0.0
        state.set_coupling(coupling, potentials)
        if index in WHOLE_SWEEPS:
            if index:
                state.survey(state.everyone)
            state.sweep(state.everyone)
        else:
            state.sweep(state.unsure())
    history = state.history
    del state
    if balance.wanted is not None:
        field, potentials = field + deviation, 0.0
    potentials *= coldest / coupling
    deviation, scales = deviation.astype(float), reciprocal(graph.degrees)
    state = LargeField(graph, graph.weights, scales, deviation, field, coldest, potentials)
    state.history = history
    state.settle(max_sweeps)
    return state.solution()


def _ordered(start: WarmStart, balance: ClassBalance) -> Any:
    """The deviation φ − 1/q once the domains have formed, in single precision."""
    graph = start.graph
    if len(graph.labelled) == len(graph.nodes):
        return balance.response(graph.indicators(), 1)
    deviation = balance.response(start.fields, 1, FIRST_STEPS)
    balance.mixing = mixing(graph, deviation.argmax(axis=1))
    if balance.mixing:
        deviation = balance.response(balance.unmixed(start.fields), 1, FIRST_STEPS)
    step = averaging(start.reordered.sharpened)
    for coupling in len(graph.classes) * ORDERING / (1 - balance.mixing):
        deviation = balance.response(product(step, deviation), coupling)
    return deviation


def _smoothed(start: WarmStart, balance: ClassBalance, deviation: Any) -> tuple[Any, Any]:
    """The deviation, and the last pull on it from several hops away."""
    graph, q = start.graph, len(start.graph.classes)
    scarcity = len(graph.nodes) / len(graph.labelled) / NODES_A_LABEL_FOR_ONE_HOP
    if scarcity < 1:
        return deviation, 0.0
    melting = 2 * (q - 1) / (q - 2) * np.log(q - 1) if q > 2 else 2  # where order and disorder tie
    for _ in range(SMOOTHING_ROUNDS):
        pull = deviation
        for _ in range(min(1 + int(np.log2(scarcity)), MOST_HOPS)):
            pull = balance.unmixed(product(start.reordered.step, pull))
        deviation = balance.response(pull, 1.5 * melting)
    return deviation, pull
