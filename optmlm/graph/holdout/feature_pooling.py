"""The edges' answer, pooled with linear models of the nodes' features.

Each model sees the features in another way, and counts by how well it foresees held-out labels.
So features that say nothing, and edges that mislead, drop out.
"""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import solve
from scipy.optimize import minimize_scalar
from scipy.special import xlogy

from optmlm._utils.arrays import Floats, Indices
from optmlm.graph.holdout.edge_fit import EdgeFit, Labelling, folds_of
from optmlm.graph.inputs import UNLABELLED, LabelledGraph
from optmlm.graph.results import Solution
from optmlm.graph.rowwise import (
    averaging,
    normalised,
    personalised_pagerank,
    row_dots,
    scale_both_sides,
    softmax,
)

EDGES, BOTH = "the edges", "the edges with each node's features"
OWN, SMOOTHED = "each node's features", "the features smoothed over the graph"
AROUND = "the neighbours' features"
RIDGE = 1.5  # for rows of unit mean square
MANY_COLUMNS = 48
SMOOTHING = (0.85, 10)
SELF_TRAINING_ROUNDS, SELF_TRAINING_SHARPNESS = 2, 2.4
SLIP = 0.01  # the chance that a label is at odds with any model
HEAD_START = 6.0  # in a block model, the product of the two is the right answer
HEED = 0.5  # the power of the held-out likelihood, whose folds are not independent


class View:
    """Ridge regression from one view of the features to the classes.

    Among many columns the ridge shrinks the slopes and not the classes' shares, so the largest
    class would win nearly everywhere. `gain` stretches the slopes again.
    """

    def __init__(self, rows: Floats, gain: float) -> None:
        self.rows, self.gain = _unit(rows), gain

    def scores(self, graph: LabelledGraph) -> Floats:
        known, targets = self.rows[graph.labelled], graph.indicators()[graph.labelled]
        centre = known.mean(axis=0)
        slopes = self.gain * _ridge(known - centre, (known - centre).T @ targets)
        return np.asarray(self.rows @ slopes - centre @ slopes + targets.mean(axis=0))

    @cached_property
    def projector(self) -> Floats:
        return _ridge(self.rows, self.rows.T)

    def self_trained(self, graph: LabelledGraph) -> Floats:
        """Fitted again to its own answers at all nodes, which steadies a fit to few labels."""
        scores = self.scores(graph)
        for _ in range(SELF_TRAINING_ROUNDS):
            deviation = (scores - scores.mean(axis=0)).std() + 1e-12
            targets = _with_labels(softmax(SELF_TRAINING_SHARPNESS / deviation * scores), graph)
            scores = self.rows @ (self.projector @ targets) + targets.mean(axis=0)
        return scores

    def evidence(self, beliefs: Floats) -> Floats:
        """Log-likelihood ratios, as the other nodes' beliefs teach them to each node."""
        shares = beliefs.mean(axis=0)
        leverages = np.einsum("ij,ji->i", self.rows, self.projector)[:, None]
        fitted = self.rows @ (self.projector @ beliefs)
        fitted = (fitted - leverages * (beliefs - shares)) / (1 - leverages)
        # Discriminant analysis on those scores. Their scatter within a class is taken from above.
        centres = beliefs.T @ fitted / beliefs.sum(axis=0)[:, None]
        within = fitted.T @ fitted / len(fitted) - centres.T @ (shares[:, None] * centres)
        slopes = solve(within + 1e-6 * np.eye(len(within)), centres.T, assume_a="sym")
        return np.asarray(fitted @ slopes - row_dots(centres, slopes.T) / 2)


class PooledFit:
    """`weights` gives each model's part in the answer, by its name."""

    def __init__(self, edges: EdgeFit, features: Floats) -> None:
        self.graph, folds = edges.graph, folds_of(edges.graph)
        views = _views(self.graph, features)
        whole = _fields(self.graph, edges.answer, views)
        parts = [
            _fields(self.graph.without_labels(fold), trial, views)
            for fold, trial in zip(folds, edges.trials, strict=True)
        ]
        self._scales, fits = {}, {}
        for name in whole:
            rows = [part[name][fold] for fold, part in zip(folds, parts, strict=True)]
            classes = [self.graph.given[fold] for fold in folds]
            doubt = 0.3 if name in (EDGES, BOTH) else 1
            self._scales[name], fits[name] = _tempered(rows, classes, doubt)
        if edges.exact and folds:
            # Edges that mislead can pass for a block model, so their head start must be earned.
            counts = np.bincount(self.graph.given[np.concatenate(folds)])
            chance = xlogy(counts, counts / counts.sum()).sum()
            earned = fits[EDGES] - max(chance, (chance + fits[OWN]) / 2)
            fits[BOTH] += np.clip(earned, 0, HEAD_START)
        if features.shape[1] > MANY_COLUMNS:  # a wide blend may suit a few labels by luck
            fits[OWN] += HEAD_START / 2
        self.weights = dict(zip(fits, softmax(HEED * np.array([[*fits.values()]]))[0], strict=True))
        self.answer, *self.trials = map(self._pooled, [whole, *parts])
        beliefs = _with_labels(self.answer.beliefs.copy(), self.graph)
        self.solution = Solution(beliefs, beliefs, np.ones(len(beliefs), dtype=bool))

    def _pooled(self, fields: dict[str, Floats]) -> Labelling:
        beliefs: Any = sum(
            weight * softmax(self._scales[name] * fields[name])
            for name, weight in self.weights.items()
        )
        return Labelling(beliefs.argmax(axis=1), beliefs)


def _views(graph: LabelledGraph, features: Floats) -> dict[str, View]:
    weights = graph.weights
    loop = float(weights.data.mean()) if weights.nnz else 1.0
    looped = weights / loop + sparse.eye_array(len(features), format="csr")
    step = scale_both_sides(looped, looped.sum(axis=1) ** -0.5)
    smooth = personalised_pagerank(step, features, *SMOOTHING)
    smooth -= smooth.mean(axis=0)
    if features.shape[1] > 2 * len(graph.classes):  # among many columns, direction tells most
        smooth /= np.sqrt(row_dots(smooth, smooth))[:, None] + 1e-300
    sides = [weights] if graph.arcs is None else [graph.arcs, graph.arcs.T.tocsr()]
    around = [_unit(averaging(side) @ features) for side in sides]
    rows = {OWN: features, SMOOTHED: smooth, AROUND: np.hstack([_unit(features), *around])}
    gain = max(features.shape[1] / MANY_COLUMNS, 1)
    return {name: View(values, 1 if name == SMOOTHED else gain) for name, values in rows.items()}


def _fields(graph: LabelledGraph, edges: Labelling, views: dict[str, View]) -> dict[str, Floats]:
    """Each model's log-odds, up to a scale."""
    by_edges = np.log(edges.beliefs + 1e-4)
    taught = _with_labels(normalised(edges.beliefs**2), graph)
    scores = {name: views[name].scores(graph) for name in (OWN, AROUND)}
    scores[SMOOTHED] = views[SMOOTHED].self_trained(graph)
    fields = {name: 2 * each / (each.std() + 1e-12) for name, each in scores.items()}
    if (edges.chosen == UNLABELLED).any():  # there, the edges can only pass the question on
        by_edges = np.where(edges.chosen[:, None] == UNLABELLED, fields[SMOOTHED] / 2, by_edges)
    return {EDGES: by_edges, BOTH: by_edges + views[OWN].evidence(taught), **fields}


def _tempered(rows: list[Floats], classes: list[Indices], doubt: float) -> tuple[float, float]:
    """The best scale for held-out log-odds, and its log-posterior. `doubt` is the prior's width."""
    if not rows:
        return 1.0, 0.0
    fields, truth = np.concatenate(rows), np.concatenate(classes)

    def loss(log_scale: float) -> float:
        chances = softmax(np.exp(log_scale) * fields)[np.arange(len(truth)), truth]
        slipped = (1 - SLIP) * chances + SLIP / fields.shape[1]
        return float((log_scale / doubt) ** 2 / 2 - np.log(slipped).sum())

    best = minimize_scalar(loss, bounds=(-5, 2), method="bounded")
    return float(np.exp(best.x)), -float(best.fun)


def _unit(rows: Floats) -> Floats:
    rows = rows - rows.mean(axis=0)
    return np.asarray(rows / (np.sqrt(row_dots(rows, rows).mean()) + 1e-300))


def _ridge(rows: Floats, right_side: Floats) -> Floats:
    gram = rows.T @ rows + RIDGE * np.eye(rows.shape[1])
    return np.asarray(solve(gram, right_side, assume_a="pos"))


def _with_labels(beliefs: Floats, graph: LabelledGraph) -> Floats:
    beliefs[graph.labelled] = graph.indicators()[graph.labelled]
    return beliefs
