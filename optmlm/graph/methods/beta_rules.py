"""The paper's three ways to choose β (its Eq. 7 to 9)."""

import warnings

import numpy as np

from optmlm._utils.arrays import Floats
from optmlm.errors import InputError
from optmlm.graph.inputs import LabelledGraph
from optmlm.graph.results import GraphWarning

PAPER_RULES = ("node", "max", "mean")
FROZEN_COUPLING = 1e6  # β times a degree, past which the labels' field of 1 counts for nothing
LARGEST_COUPLING = 1e300


def per_degree(graph: LabelledGraph, coupling: float) -> Floats:
    """β_i = coupling / Σ_j W_ij, and NaN at an isolated node."""
    with np.errstate(over="ignore"):
        beta = coupling / np.where(graph.degrees > 0, graph.degrees, np.nan)
    return np.minimum(beta, np.finfo(float).max)


def paper_beta(graph: LabelledGraph, rule: str) -> float | Floats:
    """β_i = (1 − r) / Σ_j W_ij, or its largest or mean value over the nodes that have edges."""
    by_node = per_degree(graph, 1 - len(graph.labelled) / len(graph.nodes))
    if rule == "node":
        return by_node
    connected = graph.degrees > 0
    if not connected.any():
        return 0.0
    beta = float(by_node[connected].max() if rule == "max" else by_node[connected].mean())
    if beta * float(np.median(graph.degrees[connected])) > FROZEN_COUPLING:
        [weakest] = graph.nodes[[np.nanargmax(by_node)]].tolist()
        warnings.warn(
            f"The rule {rule!r} gives β = {beta:.3g}, because the weights of node {weakest!r} sum "
            f"to only {graph.degrees[connected].min():.3g}. The model is frozen, and its labels "
            "are poor. Use the rule 'anneal' or 'node', or 'pnn' weights.",
            GraphWarning,
            stacklevel=4,
        )
    return beta


def require_representable(graph: LabelledGraph, beta: float) -> None:
    if beta * float(graph.degrees.max()) > LARGEST_COUPLING or 0 < beta < 1 / LARGEST_COUPLING:
        raise InputError(f"β = {beta:g} is too extreme for floating point. Use the rule 'anneal'.")
