"""Runs the method that the settings name: its answer on a graph, and its answers with each
fold of the labels held out."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import lgamma
from typing import NamedTuple

import numpy as np

from optmlm._utils.arrays import Floats, Indices
from optmlm._utils.progress import track
from optmlm.graph.holdout.confidence import neighbourhood_beliefs
from optmlm.graph.holdout.graph_statistics import short_loops
from optmlm.graph.inputs import UNLABELLED, LabelledGraph
from optmlm.graph.methods.anneal import anneal, resume
from optmlm.graph.methods.baselines import label_propagation, local_and_global_consistency
from optmlm.graph.methods.beta_rules import paper_beta, require_representable
from optmlm.graph.methods.bethe import STARTS, MessageGraph, bethe
from optmlm.graph.methods.mean_field import solve_at
from optmlm.graph.methods.reordering import ReorderedGraph
from optmlm.graph.methods.warm_start import WarmStart
from optmlm.graph.results import Solution
from optmlm.graph.rowwise import normalised
from optmlm.graph.settings import Settings
from optmlm.parallel import run_tasks, unlocked_cached_property

BASELINES = {"label_propagation": label_propagation, "lgc": local_and_global_consistency}
FOLDS, FOLDS_WHEN_LARGE = 5, 3
LARGE = 500_000  # stored entries, two an edge
MOST_TRIAL_SWEEPS = 300


class Labelling(NamedTuple):
    """Each node's class, UNLABELLED where it is unreached, and a guess at each class's chance."""

    chosen: Indices
    beliefs: Floats


def folds_of(graph: LabelledGraph) -> list[Indices]:
    """The labelled nodes, dealt out class by class. A class's only label is never held out."""
    labelled, classes = graph.labelled, graph.given[graph.labelled]
    # An order that the graph fixes, so that the order of its nodes counts as little as it can.
    around = graph.weights[labelled] @ graph.degrees
    order = np.lexsort((around.astype(np.float32), classes))
    dealt = labelled[order][np.bincount(classes)[classes[order]] > 1]
    count = min(FOLDS_WHEN_LARGE if graph.weights.nnz > LARGE else FOLDS, len(dealt))
    return [dealt[first::count] for first in range(count)]


def held_out(folds: list[Indices], trials: list[Labelling]) -> tuple[Indices, Labelling]:
    """The held-out nodes, and the answer that each got without its label."""
    pairs = list(zip(folds, trials, strict=True))
    chosen = np.concatenate([trial.chosen[fold] for fold, trial in pairs])
    beliefs = np.concatenate([trial.beliefs[fold] for fold, trial in pairs])
    return np.concatenate(folds), Labelling(chosen, beliefs)


def fits_the_labels(graph: LabelledGraph, solution: Solution) -> bool:
    """Whether belief propagation foresees the given labels better than naming its classes in the
    luckiest order would. Without short loops, a node's cavity knows nothing of its label."""
    if solution.block_model is None or len(graph.labelled) < 2 * len(graph.classes):
        return False
    given, (_, shares, cavity, _) = graph.given[graph.labelled], solution.block_model
    odds = cavity[np.arange(len(given)), given] / shares[given]
    return bool(np.log(0.95 * odds + 0.05).sum() > lgamma(len(graph.classes) + 1))


@dataclass(frozen=True)
class EdgeFit:
    """One method on the edges. Nothing is worked out before it is asked for.

    `guesses` are marginals to start from, by name. "earlier" is an earlier result's.
    """

    graph: LabelledGraph
    settings: Settings
    shares: Floats | None
    network: MessageGraph
    guesses: Mapping[str, Floats | None] = field(default_factory=dict)
    reordered: ReorderedGraph | None = None

    @unlocked_cached_property
    def start(self) -> WarmStart:
        return WarmStart(self.graph, self.reordered or ReorderedGraph(self.graph))

    @unlocked_cached_property
    def solution(self) -> Solution:
        graph, method, beta = self.graph, self.settings.method, self.settings.beta
        max_sweeps = self.settings.max_iter
        if len(graph.classes) == 1:
            certain = np.ones((len(graph.nodes), 1))
            return Solution(certain, certain, np.isin(range(len(certain)), graph.reachable))
        if method in BASELINES:
            return BASELINES[method](graph, max_sweeps)
        if method == "bethe":
            return bethe(graph, self.network, self.shares, max_sweeps, self.guesses or STARTS)
        if beta == "anneal":
            if (earlier := self.guesses.get("earlier")) is not None:
                return resume(graph, earlier, max_sweeps)
            return anneal(graph, self.start, self.shares, max_sweeps)
        value = paper_beta(graph, beta) if isinstance(beta, str) else float(beta)
        if isinstance(value, float):
            require_representable(graph, value)
        return solve_at(graph, value, max_sweeps)

    @unlocked_cached_property
    def chosen(self) -> Indices:
        reached = self.solution.reached | (self.graph.given != UNLABELLED)
        return np.where(reached, self.solution.leaders(self.graph.given)[0], UNLABELLED)

    @unlocked_cached_property
    def exact(self) -> Solution | None:
        """Belief propagation's view, where its marginals are probabilities as they stand."""
        if len(self.graph.classes) == 1 or any(short_loops(self.graph)):
            return None
        solution = self.solution
        if solution.block_model is None:
            guess = {"own": np.eye(len(self.graph.classes))[self.chosen]}
            solution = bethe(self.graph, self.network, self.shares, MOST_TRIAL_SWEEPS, guess)
        return solution if fits_the_labels(self.graph, solution) else None

    @unlocked_cached_property
    def answer(self) -> Labelling:
        if self.settings.method in BASELINES and not folds_of(self.graph):
            beliefs = self.solution.probabilities
        elif self.exact:
            beliefs = self.exact.probabilities
        elif (learned := self.solution.block_model) and not _is_assortative(learned.coupling):
            # Short loops echo each message, and so overstate it.
            beliefs = normalised(np.sqrt(self.solution.probabilities + 0.002))
        else:
            beliefs = neighbourhood_beliefs(self.start, self.chosen)
        beliefs = np.where(self.chosen[:, None] == UNLABELLED, 1 / beliefs.shape[1], beliefs)
        return Labelling(self.chosen, beliefs)

    @unlocked_cached_property
    def trials(self) -> list[Labelling]:
        """The answer without each fold. None starts from a guess that has seen all the labels."""
        learned, sweeps = (
            self.solution.block_model,
            min(self.settings.max_iter, MOST_TRIAL_SWEEPS),
        )
        starts = {learned.start: None} if learned and learned.start in STARTS else {}
        fresh = replace(self, guesses=starts, settings=replace(self.settings, max_iter=sweeps))
        if learned is None and self.settings.beta != "anneal" and self.solution.beta is not None:
            fresh = replace(fresh, settings=replace(fresh.settings, beta=self._quiet_beta()))
        folds = folds_of(self.graph)
        fits = (replace(fresh, graph=self.graph.without_labels(fold)) for fold in folds)
        answers = run_tasks(_answer_of, fits, self.settings.n_jobs)
        return list(track(answers, "Holding out labels", len(folds)))

    def _quiet_beta(self) -> str | float:
        """A rule's value in its place, so that its warning is not given again for each fold."""
        beta = self.solution.beta
        return beta if isinstance(beta, float) else self.settings.beta


def _is_assortative(coupling: Floats) -> bool:
    return bool(
        (coupling.diagonal() > 1.5).all()
        and (coupling.argmax(axis=1) == range(len(coupling))).all()
    )


def _answer_of(fit: EdgeFit) -> Labelling:
    return fit.answer
