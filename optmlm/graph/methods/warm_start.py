"""Where annealing starts. The free energy has many minima, and the start picks among them.

The start is built on a sharpened copy of the graph, from two linear estimates with opposite
faults. Poisson learning carries a few labels far, but makes the classes equally large. The
harmonic function follows unequal sizes, but lets the class with the most labels take over.
"""

from itertools import islice
from typing import Any

import numpy as np
from scipy import sparse

from optmlm.graph.inputs import LabelledGraph
from optmlm.graph.methods.linear import conjugate_gradients
from optmlm.graph.rowwise import (
    by_entry,
    reciprocal,
    row_dots,
    scale_both_sides,
    with_entries,
)
from optmlm.parallel import run_tasks

WEIGHT_POWER, SHARED_NEIGHBOUR_POWER = 3.0, 1.5
FLOOR = 1e-3
HUB_DEGREE = 200  # paths through a hub say little, and their number is its degree squared
BLOCK_ROWS = 8192
POISSON_ALPHA = 0.9995
TOLERANCE, MAX_ITERATIONS = 1e-2, 300


def sharpened(weights: Any) -> Any:
    """Favours strong edges whose ends share neighbours: those rarely join two classes."""
    relative = weights.data / weights.data.max()
    entries = relative**WEIGHT_POWER + FLOOR * relative
    entries *= _shared_neighbours_plus_one(weights) ** SHARED_NEIGHBOUR_POWER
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

    return np.concatenate(list(run_tasks(count, range(0, edges.shape[0], BLOCK_ROWS), n_jobs=1)))


def starting_fields(graph: LabelledGraph, guide: Any) -> Any:
    """A field on each class at each node, of about unit size in every component."""
    poisson, harmonic = run_tasks(
        lambda estimate: _unit_size(estimate(graph, guide), graph), (_poisson, _harmonic), n_jobs=1
    )
    return _unit_size(poisson + harmonic, graph)


def _poisson(graph: LabelledGraph, guide: Any) -> Any:
    """The linear response just above the transition, where each class has equal sources."""
    labelled = graph.labelled
    classes = graph.given[labelled]
    components = np.unique(graph.components[labelled], return_inverse=True)[1]
    counts = np.zeros((components.max() + 1, len(graph.classes)))
    np.add.at(counts, (components, classes), 1)
    present = counts[components] > 0
    # Sources that do not cancel within a component would flood it.
    centred = np.eye(len(graph.classes))[classes] - present / present.sum(axis=1, keepdims=True)
    sources = np.zeros((len(graph.nodes), len(graph.classes)), dtype=guide.dtype)
    sources[labelled] = centred / counts[components, classes][:, None]
    return _solve(guide, guide.sum(axis=1) / POISSON_ALPHA, sources)


def _harmonic(graph: LabelledGraph, guide: Any) -> Any:
    """With the labels' edges as heavy as all the rest (Shi, Osher and Zhu's weighting)."""
    labelled, n_classes = graph.labelled, len(graph.classes)
    emphasis = np.ones(len(graph.nodes), dtype=guide.dtype)
    emphasis[labelled] = len(emphasis) / len(labelled)
    weights = with_entries(
        guide, guide.data * (by_entry(guide, emphasis) + emphasis[guide.indices])
    )
    clamps = np.zeros((len(emphasis), n_classes), dtype=guide.dtype)
    clamps[labelled] = np.eye(n_classes)[graph.given[labelled]] - 1 / n_classes
    diagonal = weights.sum(axis=1)
    diagonal[labelled] = 0
    return clamps + _solve(weights, diagonal, weights @ clamps)


def _solve(weights: Any, diagonal: Any, sources: Any) -> Any:
    """Roughly, U with (diagonal − weights) U = sources. U is 0 where the diagonal is."""
    scales = np.sqrt(reciprocal(diagonal))
    sources *= scales[:, None]
    solution = sources
    iterates = conjugate_gradients(scale_both_sides(weights, scales), sources)
    for iterate in islice(iterates, MAX_ITERATIONS):
        solution = iterate.solution
        if iterate.residual < TOLERANCE:
            break
    return solution * scales[:, None]


def _unit_size(fields: Any, graph: LabelledGraph) -> Any:
    components = graph.components
    mean_squares = np.bincount(components, row_dots(fields, fields)) / np.bincount(components)
    fields *= np.sqrt(fields.shape[1] * reciprocal(mean_squares))[components, None]
    return fields
