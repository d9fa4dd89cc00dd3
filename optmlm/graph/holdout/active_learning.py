"""Which nodes to label next.

The least certain node is a poor choice: it is often an outlier, and says nothing of the rest. So
the classes are taken for a Gaussian field on the graph's smoothest functions, and each pick is the
one that most reduces the variance of all nodes, weighted by the doubt in each (after Ji and Han's
V-optimality, 2012).
"""

from typing import Any

import numpy as np
from scipy import sparse

from optmlm._utils.arrays import Floats, Indices
from optmlm.graph.inputs import UNLABELLED, LabelledGraph
from optmlm.graph.rowwise import reciprocal, row_dots, scale_both_sides

RANK, FILTER_ROUNDS, FILTER_DEGREE = 100, 3, 10
STIFFNESS, NOISE = 1e-3, 0.01
MOST_CANDIDATES = 5000


def most_informative(graph: LabelledGraph, doubt: Floats, count: int, locally: bool) -> Indices:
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
        kept = graph.reachable
        inside = _least_variance(graph.subgraph(kept), doubt[kept], count - len(picks))
        picks = np.concatenate([picks, kept[inside]])
    return np.concatenate([picks, ranked[~np.isin(ranked, picks)]])[:count]


def _least_variance(graph: LabelledGraph, doubt: Floats, count: int) -> Indices:
    free = np.flatnonzero(graph.given == UNLABELLED)
    if not len(free):
        return free
    free = np.sort(np.random.default_rng(0).permutation(free)[:MOST_CANDIDATES])
    vectors, frequencies = _smoothest(graph)
    stiffness = np.maximum(frequencies, 0) + STIFFNESS
    noise = NOISE * np.mean(vectors**2 @ (1 / stiffness))
    known, candidates = vectors[graph.labelled], vectors[free]
    # A row a candidate: its covariance with the field's coefficients, and that times the doubt.
    linked = np.linalg.solve(np.diag(stiffness) + known.T @ known / noise, candidates.T).T
    weighted = linked @ (vectors.T @ (doubt[:, None] * vectors))
    picks: list[int] = []
    for _ in range(min(count, len(free))):
        variances = noise + row_dots(linked, candidates)
        gains = row_dots(weighted, linked) / variances
        gains[picks] = -np.inf
        picks.append(pick := int(gains.argmax()))
        shared = linked @ candidates[pick] / variances[pick]
        weighted -= np.outer(shared, weighted[pick])
        linked -= np.outer(shared, linked[pick])
    return free[picks]


def _smoothest(graph: LabelledGraph) -> tuple[Floats, Floats]:
    """Roughly, the normalised Laplacian's lowest eigenvectors and eigenvalues.

    Chebyshev filters on a random block take a fixed number of passes over the edges, where
    Lanczos's method would labour to tell apart eigenvalues that are nearly equal.
    """
    n_nodes = len(graph.nodes)
    step = scale_both_sides(graph.weights, np.sqrt(reciprocal(graph.degrees))).astype(np.float32)
    block: Any = np.random.default_rng(0).standard_normal((n_nodes, min(RANK, n_nodes)), np.float32)
    edge = 0.5  # the filter damps the eigenvalues of `step` from −1 up to here
    for _ in range(FILTER_ROUNDS):
        shifted = (2 * step + (1 - edge) * sparse.eye_array(n_nodes, dtype=np.float32)) / (1 + edge)
        previous, block = block, shifted @ block
        for _ in range(FILTER_DEGREE - 1):
            previous, block = block, 2 * (shifted @ block) - previous
        block = np.linalg.qr(block)[0]
        values, rotation = np.linalg.eigh(block.T @ (step @ block))
        block, edge = block @ rotation, max(float(values[0]), 0.5)
    return block.astype(float), 1 - values.astype(float)
