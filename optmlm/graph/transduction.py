"""One call for every method: from a graph and some labels to a label for each node."""

import warnings
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd

from optmlm._utils.arrays import Floats
from optmlm.errors import InputError
from optmlm.graph.features import node_features
from optmlm.graph.holdout.edge_fit import EdgeFit
from optmlm.graph.holdout.feature_pooling import EDGES, PooledFit
from optmlm.graph.holdout.graph_statistics import node_homophily
from optmlm.graph.holdout.method_choice import CLEAR_WALLS, EarlierResult, fit_edges
from optmlm.graph.holdout.review import HeldOutReview
from optmlm.graph.inputs import UNLABELLED, LabelledGraph, Labels, labelled_graph
from optmlm.graph.results import (
    Diagnostics,
    GraphWarning,
    NotConvergedWarning,
    Sweep,
    Transduction,
)
from optmlm.graph.settings import MAX_SWEEPS, Settings, checked_settings
from optmlm.parallel import single_threaded_blas

MOST_NEW_NODES = 0.2
COLD = 0.9


def transduce(
    graph: Any,
    labels: Labels = "label",
    method: str = "auto",
    beta: str | float | None = None,
    class_prior: Any = None,
    *,
    features: Any = None,
    start: Transduction | None = None,
    weight: str | None = "weight",
    max_iter: int = MAX_SWEEPS,
    n_jobs: int | None = None,
) -> Transduction:
    """Spread the labels of some nodes to the rest.

    Args:
        graph: A networkx graph, or a sparse matrix from row to column. It may be directed.
        labels: A node attribute's name, or a mapping {node: label}.
        method: "potts", "bethe", "label_propagation", "lgc", or "auto", which is "potts" unless
            the labels show that "bethe" serves better.
        beta: "anneal", one of the paper's rules "node", "max" and "mean", or a number. Giving it
            means "potts", which otherwise anneals.
        class_prior: Known class shares, as {label: share}, for annealing and "bethe".
        features: A row a node, dense or sparse, a DataFrame by node, or names of node attributes.
            They count as far as they help to foresee the given labels.
        start: An earlier result to go on from, after labels or nodes were added.
        weight: The edge attribute that holds the weight, which is 1 where it is absent.
        max_iter: A solve that needs more sweeps than this warns.
        n_jobs: The joblib workers for the runs with labels held out. Those are made when the
            result's `confidence`, `accuracy` or `suspects` is first used, on the joblib backend
            that is active then.

    Returns:
        The labels by node, with their confidence and the diagnostics.

    Examples:
        >>> import networkx as nx
        >>> from optmlm.graph import transduce
        >>> given = {0: "coach", 1: "coach", 32: "officer", 33: "officer"}
        >>> result = transduce(nx.karate_club_graph(), given)
        >>> result.labels[[4, 29]].tolist()
        ['coach', 'officer']
    """
    settings = checked_settings(method, beta, class_prior, max_iter, n_jobs)
    checked = labelled_graph(graph, labels, weight)
    if set(checked.classes) != {-1, 1}:  # the usual names of two classes
        warn_of_blanks(checked.classes, [-1, "-1", ""])
    rows = None if features is None else node_features(features, graph, checked.nodes)
    return transduce_checked(checked, settings, rows, start)


def warn_of_blanks(classes: pd.Index, marks: list[Any]) -> None:
    for label in classes.tolist():
        if (label.strip() if isinstance(label, str) else label) in marks:
            warnings.warn(
                f"The label {label!r} counts as a class. If it means that there is no label, "
                "give None in its place.",
                GraphWarning,
                stacklevel=3,
            )


def transduce_checked(
    graph: LabelledGraph,
    settings: Settings,
    features: Floats | None = None,
    start: Transduction | None = None,
) -> Transduction:
    """`transduce`, once the graph, the settings and the features are checked."""
    started = perf_counter()
    earlier = None if start is None else _earlier(start, graph)
    with single_threaded_blas():
        edges, reason = fit_edges(graph, settings, earlier)
        solution, method = edges.solution, edges.settings.method
        fit: EdgeFit | PooledFit = edges
        if features is not None and len(graph.classes) > 1:
            fit = PooledFit(edges, features)
            parts = sorted(fit.weights.items(), key=lambda part: -part[1])
            listed = ", ".join(f"{name} {weight:.0%}" for name, weight in parts if weight >= 0.01)
            reason = f"Held-out labels weigh {listed}. On the edges, {method}: {reason}"
            method = method if parts[0][0] == EDGES else "features"
    if not solution.converged:
        warnings.warn(
            f"The solve did not converge in {len(solution.history):,} sweeps (its residual is "
            f"{solution.residual:.2g}), so labels may be wrong or missing. Raise max_iter.",
            NotConvergedWarning,
            stacklevel=3,
        )
    return _by_node(fit, edges, method, reason, started)


def _earlier(start: Any, graph: LabelledGraph) -> EarlierResult | None:
    """None where a fresh start is safer: annealing cannot leave a state that a label refutes."""
    if not isinstance(start, Transduction):
        raise InputError(f"start must be a result of transduce, not a {type(start).__name__}.")
    rows = start.labels.index.get_indexer(graph.nodes)
    if (rows < 0).all():
        raise InputError("start has none of this graph's nodes. Pass a result for the same graph.")
    if start.probabilities.columns.tolist() != graph.classes.tolist():
        return None
    marginals = start.probabilities.to_numpy(float)[rows]
    is_new = (rows < 0) | start.labels.isna().to_numpy()[rows]
    marginals[is_new] = np.nan
    method, is_given = start.diagnostics.method, graph.given != UNLABELLED
    if method == "potts":
        refuted = is_given & (is_new | (marginals.argmax(axis=1) != graph.given))
        withdrawn = ~is_given & ~is_new & start.given.to_numpy()[rows]
        is_cold = start.probabilities[start.labels.notna()].max(axis=1).mean() > COLD
        has_grown = is_new[graph.reachable].mean() > MOST_NEW_NODES
        if refuted.any() or withdrawn.any() or has_grown or not is_cold:
            return None
        if node_homophily(graph, marginals.argmax(axis=1))[~is_new].mean() < CLEAR_WALLS:
            return None
    return EarlierResult(method, marginals)


def _by_node(
    fit: EdgeFit | PooledFit, edges: EdgeFit, method: str, reason: str, started: float
) -> Transduction:
    graph, solution, solve = fit.graph, fit.solution, edges.solution
    nodes, classes = graph.nodes, graph.classes
    is_given = graph.given != UNLABELLED
    reached = solution.reached | is_given
    chosen, best = solution.leaders(graph.given)
    labels = pd.Series(classes.take(chosen), nodes, name="label")
    if not reached.all():
        labels = labels.astype(object).where(reached, None)
    history = pd.DataFrame(
        np.reshape(solve.history, (-1, len(Sweep._fields))),
        pd.RangeIndex(1, len(solve.history) + 1, name="sweep"),
        Sweep._fields,
    )
    beta = solve.beta
    tied = np.flatnonzero(reached & ~is_given & (np.count_nonzero(best, axis=1) > 1))
    diagnostics = Diagnostics(
        method=method,
        converged=solve.converged,
        iterations=len(history),
        residual=solve.residual,
        beta=pd.Series(beta, nodes, name="beta") if isinstance(beta, np.ndarray) else beta,
        history=history.astype({"label_changes": int}),
        overturned=nodes[~best[np.arange(len(nodes)), chosen]].tolist(),
        tied=nodes[tied].tolist(),
        approximate_graph=graph.neighbour_recall is not None,
        neighbour_recall=graph.neighbour_recall,
        reason=reason,
        seconds=perf_counter() - started,
    )
    return Transduction(
        labels,
        pd.Series(is_given, nodes, name="given"),
        pd.DataFrame(solution.probabilities, nodes, classes, copy=True),
        nodes[~reached].tolist(),
        diagnostics,
        pd.DataFrame(solve.block_model.coupling, classes, classes) if solve.block_model else None,
        HeldOutReview(fit, tied),
    )
