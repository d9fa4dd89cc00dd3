"""`method="auto"`: annealing, unless the given labels show that belief propagation serves better.

The tests go from cheap to dear, and a graph of nearest neighbours is settled by the first.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from optmlm._utils.arrays import Floats, Indices
from optmlm.graph.holdout.edge_fit import LARGE, EdgeFit, folds_of, held_out
from optmlm.graph.holdout.graph_statistics import node_homophily, short_loops
from optmlm.graph.inputs import UNLABELLED, LabelledGraph, class_shares
from optmlm.graph.methods.bethe import STARTS, MessageGraph
from optmlm.graph.methods.reordering import ReorderedGraph
from optmlm.graph.results import ASKED_FOR
from optmlm.graph.settings import Settings

CLEAR_WALLS, AT_HOME = 0.7, 0.5
"""The weight that stays in a class, above chance: at all nodes, and at the labelled ones."""
SAME = 0.99
SIGNIFICANT = 1.5  # deviations, in a sign test
MOST_GROWTH_OF_CUT, UNRELIABLE = 3.0, 0.25
MOST_LABELS_A_CLASS, FEWEST_TO_COUNT = 8, 4
CLEAR = 1.0  # a difference in log-likelihood
LEAST_CHANGE = 0.02


class EarlierResult(NamedTuple):
    """An earlier result's method, and its marginals on today's nodes: NaN at the new ones."""

    method: str
    marginals: Floats


def fit_edges(
    graph: LabelledGraph, settings: Settings, earlier: EarlierResult | None
) -> tuple[EdgeFit, str]:
    """The method that is named or chosen, and the reason."""
    prior, network, reordered = settings.class_prior, MessageGraph(graph), ReorderedGraph(graph)
    shares = None if prior is None else class_shares(prior, graph.classes)

    def fit(method: str, **guesses: Floats | None) -> EdgeFit:
        if earlier and earlier.method == method:
            guesses = {"earlier": earlier.marginals, "spectrum": None}
        return EdgeFit(graph, replace(settings, method=method), shares, network, guesses, reordered)

    if settings.method != "auto":
        return fit(settings.method, **STARTS), ASKED_FOR
    potts = fit("potts")
    if len(graph.classes) == 1 or not folds_of(graph) or not graph.weights.nnz:
        return potts, "There are too few labels to compare methods: that takes two of a class."
    if not potts.solution.converged:
        return potts, "It did not converge, so no other method was compared."
    bethe = fit("bethe", **{**STARTS, "anneal": potts.solution.probabilities})
    chosen, reason = _compare(potts, bethe)
    if chosen is potts and shares is None and (balanced := _balanced(potts)):
        return balanced, f"{reason} The class shares follow the counts of the few labels."
    return chosen, reason


def _compare(potts: EdgeFit, bethe: EdgeFit) -> tuple[EdgeFit, str]:
    graph = potts.graph
    if (loops := short_loops(graph)).triangles:
        inner = node_homophily(graph, potts.chosen)
        volumes = np.bincount(potts.chosen + 1, graph.degrees)[1:]
        by_chance = np.sum((volumes / max(volumes.sum(), 1e-300)) ** 2)
        overall, at_labels = inner[graph.reachable].mean(), inner[graph.labelled].mean()
        floor = min(by_chance, 0.5)
        if overall >= floor + CLEAR_WALLS * (1 - floor) and (
            at_labels >= floor + AT_HOME * (1 - floor)
        ):
            return potts, (
                f"Like links to like: {at_labels:.0%} of the labelled nodes' edges stay in their "
                "class."
            )
    free = (graph.given == UNLABELLED) & (potts.chosen != UNLABELLED)
    if not bethe.solution.converged:
        return potts, "Belief propagation did not converge."
    if free.any() and (same := (potts.chosen == bethe.chosen)[free].mean()) >= SAME:
        return potts, f"Belief propagation gives the same label to {same:.1%} of the nodes."
    if bethe.exact and bethe.exact.block_model:
        right = bethe.exact.block_model.cavity.argmax(axis=1) == graph.given[graph.labelled]
        return bethe, (
            f"The graph has few short loops, and its learned couplings foresee {right.sum():,} of "
            f"the {len(right):,} given labels."
        )
    (nodes, ours), (_, theirs) = (held_out(folds_of(graph), fit.trials) for fit in (potts, bethe))
    by_potts, by_bethe = ours.chosen == graph.given[nodes], theirs.chosen == graph.given[nodes]
    lead = by_bethe.sum() - by_potts.sum()
    score = (
        f"Of {len(nodes):,} held-out labels, belief propagation gets {by_bethe.sum():,} right and "
        f"annealing {by_potts.sum():,}"
    )
    if lead >= 0 and not any(loops):
        return bethe, f"{score}, and the graph has few short loops."
    if lead > SIGNIFICANT * np.sqrt(np.count_nonzero(by_potts != by_bethe)):
        return bethe, f"{score}."
    return potts, f"{score}, which is no reason to change."


def _balanced(potts: EdgeFit) -> EdgeFit | None:
    """Annealing with the shares that the labels suggest, unless it must cut through a cluster."""
    graph = potts.graph
    if graph.weights.nnz > LARGE or "earlier" in potts.guesses:
        return None

    def is_unreliable() -> bool:
        nodes, answer = held_out(folds_of(graph), potts.trials)
        return bool(np.mean(answer.chosen != graph.given[nodes]) > UNRELIABLE)

    if (shares := suggested_shares(graph, potts.chosen, is_unreliable)) is None:
        return None
    balanced = replace(potts, shares=shares)
    before, after = (
        graph.degrees @ (1 - node_homophily(graph, fit.chosen)) for fit in (potts, balanced)
    )
    return balanced if balanced.solution.converged and after < MOST_GROWTH_OF_CUT * before else None


def suggested_shares(
    graph: LabelledGraph, chosen: Indices, is_unreliable: Callable[[], bool]
) -> Floats | None:
    """Shares that the labels' counts favour over those of the labelling `chosen`, if any.

    With very few labels, annealing alone misjudges the shares. The counts are taken for a random
    sample. Equal counts were chosen so, and say nothing. Unequal ones may be luck, so `chosen`
    must lean the same way, or else be unreliable.
    """
    n_classes = len(graph.classes)
    counts = np.bincount(graph.given[graph.labelled], minlength=n_classes)
    if counts.mean() > MOST_LABELS_A_CLASS or not np.ptp(counts):
        return None
    sizes = np.bincount(chosen[graph.reachable], minlength=n_classes) + 0.5
    found = sizes / sizes.sum()
    # The counts' log-likelihood: with the shares found, equal shares, and any shares alike.
    if_found, if_equal = counts @ np.log(found), -counts.sum() * np.log(n_classes)
    if_unknown = gammaln(n_classes) + gammaln(counts + 1).sum() - gammaln(counts.sum() + n_classes)
    if if_unknown <= if_equal:
        return np.full(n_classes, 1 / n_classes) if if_equal > if_found + CLEAR else None
    # Among many classes, much of the difference is luck. This is James and Stein's shrinkage.
    difference = counts / counts.sum() - found
    pearson = counts.sum() * np.sum(difference**2 / found)
    shares = found + difference * np.clip(1 - (n_classes - 3) / (pearson + 1e-12), 0, 1)
    if counts.mean() < FEWEST_TO_COUNT or np.abs(shares - found).max() < LEAST_CHANGE:
        return None
    return shares if if_found > if_equal + CLEAR or is_unreliable() else None
