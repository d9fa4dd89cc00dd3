"""What annealing works out from the edges alone, once for all the runs on a graph."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

from optmlm._utils.arrays import Indices
from optmlm.graph import compiled
from optmlm.graph.inputs import LabelledGraph
from optmlm.graph.rowwise import averaging, parts_of, with_entries

FLOOR = 1e-3
HUB_DEGREE = 200  # paths through a hub say little, and their number is its degree squared
BLOCK_ROWS, WINDOW = 8192, 256


class ReorderedGraph:
    """The nodes that labels reach, renumbered so that neighbours are close together in memory.

    Nothing is worked out before it is asked for. Matrices are in the new order. They share their
    index arrays, which may be unsorted, so none may be sorted in place.
    """

    def __init__(self, graph: LabelledGraph) -> None:
        self.original = graph

    def suited_to(self, graph: LabelledGraph) -> "ReorderedGraph":
        """For the same edges with fewer labels, which may reach fewer nodes."""
        is_reached = np.bincount(self.original.components, graph.given >= 0) > 0
        return self if is_reached.sum() == self.components.max() + 1 else ReorderedGraph(graph)

    @cached_property
    def order(self) -> Indices:
        graph = self.original
        if graph.is_large:
            # Rows of equal length in turn let the processor foresee where each one ends.
            order = graph.breadth_first[0]
            lengths = np.diff(graph.weights.indptr)[order].clip(max=WINDOW - 1)
            order = order[
                np.argsort(np.arange(len(order)) // WINDOW * WINDOW + lengths, stable=True)
            ]
        else:
            order = reverse_cuthill_mckee(graph.weights, symmetric_mode=True)
        is_whole = len(graph.reachable) == len(order)
        return order if is_whole else order[np.isin(order, graph.reachable)]

    @cached_property
    def graph(self) -> LabelledGraph:
        graph, order = self.original, self.order
        if not compiled.suits(len(order), np.diff(graph.weights.indptr)[order].sum()):
            return graph.subgraph(order)
        weights = _renumbered(graph.weights, order)
        return LabelledGraph(weights, graph.nodes[order], graph.classes, graph.given[order])

    @cached_property
    def components(self) -> Indices:
        kept = self.original.components[self.order]
        return np.asarray((np.cumsum(np.bincount(kept) > 0) - 1)[kept])

    @cached_property
    def step(self) -> Any:
        """The mean over the neighbours, in single precision."""
        return averaging(self.graph.weights, np.float32)

    @cached_property
    def sharpened(self) -> Any:
        return sharpen(self.graph.weights)

    def restored(self, values: Any, elsewhere: float) -> Any:
        """By the original nodes."""
        places = np.full(len(self.original.nodes), -1)
        places[self.order] = np.arange(len(values))
        whole = values.take(places, axis=0)
        whole[places < 0] = elsewhere
        return whole


def sharpen(weights: Any) -> Any:
    """Favours strong edges whose ends share neighbours: those rarely join two classes."""
    unit, n_nodes = weights.data.max(), weights.shape[0]
    if compiled.suits(n_nodes, weights.nnz):
        entries, matrix = np.empty(weights.nnz, dtype=np.float32), parts_of(weights)
        compiled.by_rows(compiled.edges.sharpen, n_nodes, matrix, unit, FLOOR, HUB_DEGREE, entries)
        return with_entries(weights, entries)
    relative = weights.data / unit
    entries = (relative**3.0 + FLOOR * relative) * _shared_neighbours_plus_one(weights) ** 1.5
    return with_entries(weights, np.maximum(entries, 1e-30).astype(np.float32))


def _shared_neighbours_plus_one(weights: Any) -> Any:
    """For each stored edge, in order."""
    edges = with_entries(weights, np.ones(weights.nnz, dtype=np.float32))
    onward = sparse.diags_array((np.diff(edges.indptr) <= HUB_DEGREE).astype(np.float32)) @ edges

    def count(start: int) -> Any:
        block = edges[start : start + BLOCK_ROWS]
        counts = (block @ onward).multiply(block) + block
        counts.sort_indices()
        return counts.data

    return np.concatenate([count(start) for start in range(0, edges.shape[0], BLOCK_ROWS)])


def _renumbered(weights: Any, order: Indices) -> Any:
    """`order` holds whole components. The rows are left unsorted."""
    places = np.empty(weights.shape[0], dtype=weights.indices.dtype)
    places[order] = np.arange(len(order))
    starts = np.r_[0, np.cumsum(np.diff(weights.indptr)[order])].astype(places.dtype)
    new = starts, np.empty(starts[-1], places.dtype), np.empty(starts[-1])
    compiled.by_rows(compiled.edges.renumber, len(order), order, places, parts_of(weights), new)
    return sparse.csr_array(new[::-1], shape=(len(order),) * 2)
