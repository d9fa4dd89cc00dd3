"""Which nodes to label next.

The least certain node is a poor choice: it is often an outlier, and says nothing of the rest. So
the classes are taken for a Gaussian field on the graph's smoothest functions. Each pick is the one
that most reduces the variance of its class's sum over the nodes, weighted by the doubt in each
(after Ma, Garnett and Schneider's Σ-optimality, 2013).
"""

from typing import Any

import numpy as np
from scipy import sparse

from optmlm._utils.arrays import Floats, Indices
from optmlm.graph.inputs import UNLABELLED, LabelledGraph
from optmlm.graph.methods.reordering import ReorderedGraph
from optmlm.graph.rowwise import reciprocal, row_dots, scale_both_sides

LEAST_RANK, MOST_RANK, BLOCK_NUMBERS = 100, 300, 1_500_000
FILTER_ROUNDS, FILTER_DEGREE = 3, 10
STIFFNESS, NOISE = 1e-3, 0.01
LEAK = 0.3  # of the mean number of edges
MOST_CANDIDATES = 5000


def most_informative(
    graph: LabelledGraph, chosen: Indices, doubt: Floats, count: int, locally: bool
) -> Indices:
    """With `locally`, a label reaches no further than its neighbours, as in a block model."""
    free = graph.given == UNLABELLED
    doubt, count = (doubt + 1e-3) * free, min(count, int(free.sum()))
    worth = doubt * np.sqrt(1 + np.diff(graph.weights.indptr))
    ranked = np.argsort(-worth, kind="stable")
    # A component without labels gets one if it holds more doubt than a label elsewhere removes.
    stakes = np.bincount(graph.components, doubt)
    usual = doubt[graph.reachable].sum() / (len(graph.labelled) + count)
    stakes[graph.components[graph.labelled]] = 0
    largest = np.argsort(-stakes, kind="stable")[: min(count, np.count_nonzero(stakes > usual))]
    picks = ranked[np.unique(graph.components[ranked], return_index=True)[1]][largest]
    if not locally and len(picks) < count:
        kept = ReorderedGraph(graph).order if graph.is_large else graph.reachable
        wanted = count - len(picks)
        inside = _least_variance(graph.subgraph(kept), chosen[kept], doubt[kept], wanted)
        picks = np.concatenate([picks, kept[inside]])
    return np.concatenate([picks, ranked[~np.isin(ranked, picks)]])[:count]


def _least_variance(graph: LabelledGraph, chosen: Indices, doubt: Floats, count: int) -> Indices:
    free = np.flatnonzero(graph.given == UNLABELLED)
    if not len(free):
        return free
    free = np.sort(np.random.default_rng(0).permutation(free)[:MOST_CANDIDATES])
    vectors, frequencies = _smoothest(graph)
    stiffness = frequencies + STIFFNESS
    noise = NOISE * np.mean(vectors**2 @ (1 / stiffness))
    known, candidates = vectors[graph.labelled], vectors[free]
    # A row a candidate: its covariance with the field's coefficients, and those of its class's sum.
    linked = np.linalg.solve(np.diag(stiffness) + known.T @ known / noise, candidates.T).T
    sums = ((doubt[:, None] * np.eye(len(graph.classes))[chosen]).T @ vectors)[chosen[free]]
    picks: list[int] = []
    for _ in range(min(count, len(free))):
        variances = noise + row_dots(linked, candidates)
        gains = np.maximum(row_dots(linked, sums), 0) ** 2 / variances
        gains[picks] = -np.inf
        picks.append(pick := int(gains.argmax()))
        linked -= np.outer(linked @ candidates[pick] / variances[pick], linked[pick])
    return free[picks]


def _smoothest(graph: LabelledGraph) -> tuple[Floats, Floats]:
    """Roughly, the normalised Laplacian's lowest eigenvectors, and eigenvalues from 0.

    Each node gets a few more edges that lead nowhere, or the vectors would gather on twigs.
    Chebyshev filters on a random block take a fixed number of passes over the edges, where
    Lanczos's method would labour to tell apart eigenvalues that are nearly equal.
    """
    n_nodes, n_edges = len(graph.nodes), np.diff(graph.weights.indptr)
    degrees = graph.degrees * (1 + LEAK * n_edges.mean() / np.maximum(n_edges, 1))
    step = scale_both_sides(graph.weights, np.sqrt(reciprocal(degrees))).astype(np.float32)
    rank = min(max(BLOCK_NUMBERS // n_nodes, LEAST_RANK), MOST_RANK, n_nodes)
    block: Any = np.random.default_rng(0).standard_normal((n_nodes, rank), np.float32)
    edge = 0.5  # the filter damps the eigenvalues of `step` from −1 up to here
    for _ in range(FILTER_ROUNDS):
        shifted = (2 * step + (1 - edge) * sparse.eye_array(n_nodes, dtype=np.float32)) / (1 + edge)
        previous, block = block, shifted @ block
        for _ in range(FILTER_DEGREE - 1):
            previous, block = block, 2 * (shifted @ block) - previous
        block = np.linalg.qr(block)[0]
        values, rotation = np.linalg.eigh(block.T @ (step @ block))
        block, edge = block @ rotation, max(float(values[0]), 0.5)
    return block.astype(float), (values[-1] - values).astype(float)
