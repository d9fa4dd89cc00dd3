"""Where annealing starts. The free energy has many minima, and the start picks among them.

The start is built on a sharpened copy of the graph, from two linear estimates with opposite
faults. Poisson learning carries a few labels far, but makes the classes equally large. The
harmonic function follows unequal sizes, but lets the class with the most labels take over.
"""

from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from optmlm._utils.arrays import Indices
from optmlm.graph.inputs import LabelledGraph
from optmlm.graph.methods.conjugate_gradients import conjugate_gradients
from optmlm.graph.methods.reordering import ReorderedGraph
from optmlm.graph.rowwise import by_entry, reciprocal, row_dots, scale_both_sides, with_entries
from optmlm.parallel import unlocked_cached_property

POISSON_ALPHA = 0.9995
TOLERANCE, MAX_ITERATIONS = 1e-2, 300


class WarmStart:
    """One set of labels on a reordered graph. `graph` and `fields` are in the new order."""

    def __init__(self, graph: LabelledGraph, reordered: ReorderedGraph) -> None:
        self.reordered = reordered.suited_to(graph)
        self.graph = replace(self.reordered.graph, given=graph.given[self.reordered.order])

    @unlocked_cached_property
    def fields(self) -> Any:
        """A field on each class at each node, of about unit size in every component."""
        graph, reordered = self.graph, self.reordered
        poisson = _unit_size(_poisson(graph, reordered), reordered.components)
        poisson += _unit_size(_harmonic(graph, reordered.sharpened), reordered.components)
        return _unit_size(poisson, reordered.components)


def _poisson(graph: LabelledGraph, reordered: ReorderedGraph) -> Any:
    """The linear response just above the transition, where each class has equal sources."""
    labelled, sharpened = graph.labelled, reordered.sharpened
    classes = graph.given[labelled]
    components = reordered.components[labelled]
    counts = np.zeros((components.max() + 1, len(graph.classes)))
    np.add.at(counts, (components, classes), 1)
    present = counts[components] > 0
    # Sources that do not cancel within a component would flood it.
    centred = np.eye(len(graph.classes))[classes] - present / present.sum(axis=1, keepdims=True)
    sources = np.zeros((len(graph.nodes), len(graph.classes)), dtype=sharpened.dtype)
    sources[labelled] = centred / counts[components, classes][:, None]
    return _solve(sharpened, sharpened.sum(axis=1) / POISSON_ALPHA, sources)


def _harmonic(graph: LabelledGraph, sharpened: Any) -> Any:
    """With the labels' edges as heavy as all the rest (Shi, Osher and Zhu's weighting)."""
    labelled, n_classes = graph.labelled, len(graph.classes)
    emphasis = np.ones(len(graph.nodes), dtype=sharpened.dtype)
    emphasis[labelled] = len(emphasis) / len(labelled)
    weights = with_entries(
        sharpened,
        sharpened.data * (by_entry(sharpened, emphasis) + emphasis.take(sharpened.indices)),
    )
    clamps = np.zeros((len(emphasis), n_classes), dtype=sharpened.dtype)
    clamps[labelled] = np.eye(n_classes)[graph.given[labelled]] - 1 / n_classes
    diagonal = weights.sum(axis=1)
    diagonal[labelled] = 0
    return clamps + _solve(weights, diagonal, weights[labelled].T @ clamps[labelled])


def _solve(weights: Any, diagonal: Any, sources: Any) -> Any:
    """Roughly, U with (diagonal − weights) U = sources. U is 0 where the diagonal is."""
    scales = np.sqrt(reciprocal(diagonal))
    sources *= scales[:, None]
    solution, coupling = sources, scale_both_sides(weights, scales)
    for iterate in islice(conjugate_gradients(coupling, sources), MAX_ITERATIONS):
        solution = iterate.solution
        if iterate.residual < TOLERANCE:
            break
    return solution * scales[:, None]


def _unit_size(fields: Any, components: Indices) -> Any:
    mean_squares = np.bincount(components, row_dots(fields, fields)) / np.bincount(components)
    fields *= np.sqrt(fields.shape[1] * reciprocal(mean_squares))[components, None]
    return fields
