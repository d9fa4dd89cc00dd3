"""Cheap measures of a graph, which say what it suits before any label is held out."""

from typing import Any, NamedTuple

import numpy as np

from optmlm._utils.arrays import Indices
from optmlm.graph.inputs import LabelledGraph
from optmlm.graph.rowwise import outward_weights, reciprocal, with_entries

SAMPLE_SIZE = 300
FEWEST_NODES = 100
MARGIN, NOISE = 1.5, 0.02


class Loops(NamedTuple):
    """Whether the graph has more triangles, and more squares, than a block model could have."""

    triangles: bool
    squares: bool


def short_loops(graph: LabelledGraph) -> Loops:
    """In a block model with q classes and m edges, where an edge leads on to c others, two
    neighbours of a node are joined by about q cᵏ⁺¹/2m other paths of k edges, at the most."""
    weights, n_nodes = graph.weights, len(graph.nodes)
    if n_nodes < FEWEST_NODES or not weights.nnz:
        return Loops(True, True)
    edges = with_entries(weights, np.ones(weights.nnz, dtype=np.float32))
    degrees = np.diff(edges.indptr).astype(float)
    onward = degrees @ (degrees - 1) / degrees.sum()
    ranks = np.linspace(0, n_nodes, min(SAMPLE_SIZE, n_nodes), endpoint=False).astype(int)
    sample = np.argsort(degrees, kind="stable")[ranks + ranks[1] // 2]
    paths = edges[sample] @ edges
    pairs = degrees[sample] * (degrees[sample] - 1)
    triangles = paths.multiply(edges[sample]).sum(axis=1)
    squares = with_entries(paths, paths.data * (paths.data - 1.0)).sum(axis=1) - pairs
    allowed = MARGIN * len(graph.classes) * onward ** np.array([2, 3]) / degrees.sum() + NOISE
    found = np.array([triangles, squares]) @ reciprocal(pairs) / max(np.count_nonzero(pairs), 1)
    return Loops(*(found > allowed).tolist())


def node_homophily(graph: LabelledGraph, chosen: Indices) -> Any:
    """The share of each node's weight that stays in its class, and 1 where it has none."""
    return 1 - outward_weights(graph.weights, chosen) / np.maximum(graph.degrees, 1e-300)
