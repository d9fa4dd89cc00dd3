"""EM finds a local optimum, so it starts from several guesses, and the lowest free energy wins."""

from collections.abc import Mapping

import numpy as np

from optmlm._utils.arrays import Floats
from optmlm._utils.progress import track
from optmlm.graph.inputs import LabelledGraph
from optmlm.graph.methods.anneal import anneal
from optmlm.graph.methods.bethe.message_graph import MessageGraph
from optmlm.graph.methods.bethe.propagation import BeliefPropagation
from optmlm.graph.methods.reordering import ReorderedGraph
from optmlm.graph.methods.warm_start import WarmStart
from optmlm.graph.results import Solution
from optmlm.graph.rowwise import softmax

STARTS: Mapping[str, Floats | None] = dict.fromkeys(("spectrum", "degrees", "anneal"))
TRIAL_SWEEPS = 30
DOUBT = 0.1  # the part of a guess that is spread over all classes
SHRINKAGE = 0.3


def bethe(
    graph: LabelledGraph,
    network: MessageGraph,
    shares: Floats | None,
    max_sweeps: int,
    starts: Mapping[str, Floats | None] = STARTS,
) -> Solution:
    """`starts` maps each name to its guess at the marginals, or to None to have it made here."""

    def trial(name: str) -> tuple[BeliefPropagation, str]:
        guess = starts[name]
        guess = _guess(name, graph, network, shares, max_sweeps) if guess is None else guess
        even = 1 / len(graph.classes)
        guess = (1 - DOUBT) * np.nan_to_num(guess, nan=even) + DOUBT * even
        state = BeliefPropagation(graph, network, guess, shares)
        state.settle(min(TRIAL_SWEEPS, max_sweeps))
        return state, name

    trials = track(map(trial, starts), "Propagating beliefs", len(starts))
    best, name = min(trials, key=lambda pair: pair[0].history[-1].free_energy)
    best.settle(max_sweeps)
    return best.solution(name)


def _guess(
    name: str, graph: LabelledGraph, network: MessageGraph, shares: Floats | None, max_sweeps: int
) -> Floats:
    if name == "anneal":
        start = WarmStart(graph, ReorderedGraph(graph))
        return anneal(graph, start, shares, max_sweeps).probabilities
    by_spectrum = name == "spectrum" and network.layers
    return _discriminant(graph, network.embedding if by_spectrum else np.log1p(network.counts))


def _discriminant(graph: LabelledGraph, points: Floats) -> Floats:
    """Linear discriminant analysis of the labelled points, shrunk for there being few."""
    points = (points - points.mean(axis=0)) / np.maximum(points.std(axis=0), 1e-12)
    known, members = points[graph.labelled], graph.indicators()[graph.labelled]
    centres = members.T @ known / members.sum(axis=0)[:, None]
    scatter = known - members @ centres
    covariance = scatter.T @ scatter / len(known) + SHRINKAGE * np.eye(points.shape[1])
    slopes = np.linalg.solve(covariance, centres.T)
    return np.asarray(softmax(points @ slopes - np.diag(centres @ slopes) / 2))
