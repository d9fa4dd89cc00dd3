"""One call for every method: from a graph and some labels to a label for each node."""

import warnings
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd

from optmlm._utils.arrays import is_number, is_whole
from optmlm.errors import InputError, alternatives, unknown
from optmlm.graph.inputs import UNLABELLED, LabelledGraph, Labels, class_shares, labelled_graph
from optmlm.graph.methods.anneal import anneal
from optmlm.graph.methods.baselines import label_propagation, local_and_global_consistency
from optmlm.graph.methods.beta_rules import PAPER_RULES, paper_beta, require_representable
from optmlm.graph.methods.mean_field import solve_at
from optmlm.graph.results import (
    Diagnostics,
    GraphWarning,
    NotConvergedWarning,
    Solution,
    Sweep,
    Transduction,
)
from optmlm.graph.rowwise import row_maxima, row_sums
from optmlm.parallel import single_threaded_blas

BASELINES = {"label_propagation": label_propagation, "lgc": local_and_global_consistency}
METHODS = ("potts", *BASELINES)
BETA_RULES = ("anneal", *PAPER_RULES)
MAX_SWEEPS = 20_000
TIE = 1e-9


def transduce(
    graph: Any,
    labels: Labels = "label",
    method: str = "potts",
    beta: str | float = "anneal",
    class_prior: Any = None,
    *,
    weight: str | None = "weight",
    max_iter: int = MAX_SWEEPS,
) -> Transduction:
    """Spread the labels of some nodes to the rest.

    `graph` is an undirected networkx graph, whose edge attribute `weight` is 1 where it is absent,
    or a symmetric sparse matrix. `labels` is a node attribute's name, or a mapping {node: label}.

    `method` is "potts", "label_propagation" or "lgc". For "potts", `beta` is "anneal", one of the
    paper's rules "node", "max" and "mean", or a number. "anneal" can use known class shares,
    `class_prior={label: share}`. A solve that needs more than `max_iter` sweeps warns.
    """
    check_settings(method, beta, class_prior, max_iter)
    checked = labelled_graph(graph, labels, weight)
    if set(checked.classes) != {-1, 1}:  # the usual names of two classes
        warn_of_blanks(checked.classes, [-1, "-1", ""])
    return spread(checked, method, beta, class_prior, max_iter)


def warn_of_blanks(classes: pd.Index, marks: list[Any]) -> None:
    for label in classes.tolist():
        if (label.strip() if isinstance(label, str) else label) in marks:
            warnings.warn(
                f"The label {label!r} counts as a class. If it means that there is no label, "
                "give None in its place.",
                GraphWarning,
                stacklevel=3,
            )


def spread(
    checked: LabelledGraph, method: str, beta: str | float, class_prior: Any, max_iter: int
) -> Transduction:
    """`transduce`, once the graph and the settings are checked."""
    started = perf_counter()
    with single_threaded_blas():
        solution = _solve(checked, method, beta, class_prior, max_iter)
    if not solution.converged:
        warnings.warn(
            f"The solve did not converge in {len(solution.history):,} sweeps (its residual is "
            f"{solution.residual:.2g}), so labels may be wrong or missing. Raise max_iter.",
            NotConvergedWarning,
            stacklevel=3,
        )
    return _by_node(checked, solution, method, started)


def check_settings(method: Any, beta: Any, class_prior: Any, max_iter: Any) -> None:
    if not isinstance(method, str) or method not in METHODS:
        raise unknown("method", method, METHODS)
    if isinstance(beta, str):
        if beta not in BETA_RULES:
            raise unknown("beta rule", beta, BETA_RULES)
    elif not is_number(beta) or not 0 < beta < np.inf:
        raise InputError(
            f"beta must be a finite number above 0, or {alternatives(BETA_RULES)}, not {beta!r}."
        )
    if class_prior is not None and (method, beta) != ("potts", "anneal"):
        raise InputError("Only method 'potts' with beta 'anneal' can use class_prior.")
    if not is_whole(max_iter) or max_iter < 1:
        raise InputError(f"max_iter must be a whole number above 0, not {max_iter!r}.")


def _solve(
    graph: LabelledGraph, method: str, beta: str | float, class_prior: Any, max_iter: int
) -> Solution:
    shares = None if class_prior is None else class_shares(class_prior, graph.classes)
    if len(graph.classes) == 1:
        reached = np.zeros(len(graph.nodes), dtype=bool)
        reached[graph.reachable] = True
        certain = np.ones((len(graph.nodes), 1))
        return Solution(certain, certain, reached)
    if method in BASELINES:
        return BASELINES[method](graph, max_iter)
    if beta == "anneal":
        return anneal(graph, shares, max_iter)
    value = paper_beta(graph, beta) if isinstance(beta, str) else float(beta)
    if isinstance(value, float):
        require_representable(graph, value)
    return solve_at(graph, value, max_iter)


def _by_node(graph: LabelledGraph, solution: Solution, method: str, started: float) -> Transduction:
    nodes, scores = graph.nodes, solution.scores
    is_given = graph.given != UNLABELLED
    reached = solution.reached | is_given
    # Rounding depends on the order of the nodes, so it must not decide a tie.
    best = scores >= (row_maxima(scores) - TIE * row_sums(np.abs(scores)))[:, None]
    chosen = np.where(is_given, graph.given, best.argmax(axis=1))
    everyone = np.arange(len(nodes))
    labels = pd.Series(graph.classes.take(chosen), nodes, name="label")
    if not reached.all():
        labels = labels.astype(object).where(reached, None)
    confidence = np.where(is_given, 1, solution.probabilities[everyone, chosen])
    history = pd.DataFrame(
        np.reshape(solution.history, (-1, len(Sweep._fields))),
        pd.RangeIndex(1, len(solution.history) + 1, name="sweep"),
        Sweep._fields,
    )
    beta = solution.beta
    diagnostics = Diagnostics(
        method=method,
        converged=solution.converged,
        iterations=len(history),
        residual=solution.residual,
        beta=pd.Series(beta, nodes, name="beta") if isinstance(beta, np.ndarray) else beta,
        history=history.astype({"label_changes": int}),
        overturned=nodes[~best[everyone, chosen]].tolist(),
        tied=nodes[reached & ~is_given & (np.count_nonzero(best, axis=1) > 1)].tolist(),
        approximate_graph=graph.neighbour_recall is not None,
        neighbour_recall=graph.neighbour_recall,
        seconds=perf_counter() - started,
    )
    return Transduction(
        labels,
        pd.Series(np.where(reached, confidence, np.nan), nodes, name="confidence"),
        pd.Series(is_given, nodes, name="given"),
        pd.DataFrame(solution.probabilities, nodes, graph.classes, copy=False),
        nodes[~reached].tolist(),
        diagnostics,
    )
