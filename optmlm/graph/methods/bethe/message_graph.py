"""A graph as belief propagation sees it, without its labels, so that held-out runs can share it.

The edges are sorted into layers, each with couplings of its own: one-way apart from mutual, and
light apart from heavy. So what a direction or a weight says of the classes is learned.
"""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from optmlm._utils.arrays import Floats, Indices
from optmlm.graph.inputs import LabelledGraph

WEIGHT_LEVELS = 3
POWER_STEPS = 20


class Layer:
    """`ends` are the edges' sources and their targets, and `sums` add up by node over each."""

    def __init__(self, ends: Indices, n_nodes: int, mutual: bool, level: int) -> None:
        self.ends, self.mutual, self.level, self.size = ends, mutual, level, ends.shape[1]
        ones, edges = np.ones(self.size, dtype=np.float32), np.arange(self.size + 1)
        self.sums = [sparse.csc_array((ones, end, edges), (n_nodes, self.size)) for end in ends]
        self.degrees = np.column_stack([np.bincount(end, minlength=n_nodes) for end in ends])


class MessageGraph:
    def __init__(self, graph: LabelledGraph) -> None:
        self.weights, self.arcs = graph.weights, graph.arcs
        self.n_nodes, self.n_classes = len(graph.nodes), len(graph.classes)

    @cached_property
    def layers(self) -> list[Layer]:
        if self.arcs is None:
            kinds = {True: sparse.triu(self.weights, format="coo")}
        else:
            returned = self.arcs.multiply(self.arcs.T.sign())
            mutual = sparse.triu(returned + returned.T, format="coo")
            kinds = {True: mutual, False: (self.arcs - returned).tocoo()}
        layers = []
        for is_mutual, edges in kinds.items():
            levels, ends = _levels(edges.data), np.array([edges.row, edges.col])
            for level in np.unique(levels):
                layers.append(Layer(ends[:, levels == level], self.n_nodes, is_mutual, level))
        return layers

    @cached_property
    def counts(self) -> Indices:
        """Each node's number of edges of each kind: by layer, and outward apart from inward."""
        kinds = [
            layer.degrees.sum(axis=1) if layer.mutual else layer.degrees for layer in self.layers
        ]
        return np.column_stack(kinds or [np.zeros(self.n_nodes, dtype=np.intp)])

    @cached_property
    def embedding(self) -> Floats:
        """Leading singular vectors, which show classes that link across as well as together.

        Adding the mean degree to each degree keeps the vectors from gathering on stray branches.
        """
        matrix = self._matrix([1.0] * len(self.layers))
        left, right = (
            sparse.diags_array((degrees + degrees.mean()) ** -0.5)
            for degrees in (matrix.sum(1), matrix.sum(0))
        )
        matrices, levels = [matrix], np.array([layer.level for layer in self.layers])
        if levels.any():  # heavy edges against light ones
            usual = np.average(levels, weights=[layer.size for layer in self.layers])
            matrices.append(self._matrix((levels - usual).tolist()))
        vectors = []
        for each in matrices:
            senders, _, receivers = randomized_svd(
                left @ each @ right, self.n_classes, n_iter=POWER_STEPS, random_state=0
            )
            vectors += [senders] if self.arcs is None else [senders, receivers.T]
        return np.hstack(vectors, dtype=float)

    def _matrix(self, strengths: list[float]) -> Any:
        matrix = sparse.csr_array((self.n_nodes,) * 2, dtype=np.float32)
        for layer, strength in zip(self.layers, strengths, strict=True):
            edges = strength * layer.sums[0] @ layer.sums[1].T
            matrix += edges + edges.T if layer.mutual else edges
        return matrix


def _levels(weights: Floats) -> Indices:
    """0 for the lightest edges. Equal weights share a level."""
    values, ranks, counts = np.unique(weights.astype(np.float32), False, True, True)
    if len(values) <= WEIGHT_LEVELS:
        return ranks
    middles = (np.cumsum(counts) - counts / 2) / len(weights)
    return (WEIGHT_LEVELS * middles).astype(np.intp)[ranks]
