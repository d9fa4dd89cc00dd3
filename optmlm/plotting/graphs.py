"""Pictures of a transduction. Each function takes and returns a Matplotlib `ax`."""

from collections.abc import Mapping
from typing import Any

import networkx as nx
import numpy as np
from scipy import sparse

from optmlm.errors import InputError
from optmlm.graph import Diagnostics, Transduction
from optmlm.plotting.axes import axes_or_new, literal

MOST_NODES_TO_LAY_OUT = 5000
MOST_CLASSES_IN_LEGEND = 20


def plot_graph(graph: Any, result: Transduction, positions: Any = None, ax: Any = None) -> Any:
    """The nodes coloured by label, with the given ones as stars and the unreached ones as crosses.

    `positions` is {node: (x, y)} or an array with a row a node. The default is a spring layout.
    """
    nodes = result.labels.index.tolist()
    is_same = graph.shape[0] == len(nodes) if sparse.issparse(graph) else set(graph) >= set(nodes)
    if not is_same:
        raise InputError(
            "This graph does not have the result's nodes. Pass the one that was solved."
        )
    weights = (
        graph if sparse.issparse(graph) else nx.to_scipy_sparse_array(graph, nodes, weight=None)
    )
    places = _places(weights, nodes, positions)
    ax = axes_or_new(ax)
    from matplotlib import colormaps
    from matplotlib.collections import LineCollection

    edges = sparse.triu(weights, 1, format="coo")
    segments = np.stack([places[edges.row], places[edges.col]], axis=1)
    ax.add_collection(LineCollection(list(segments), colors="0.85", linewidths=0.5, zorder=0))
    classes = result.probabilities.columns
    codes, given = classes.get_indexer(result.labels), result.given.to_numpy()
    palette = (
        colormaps["tab10"] if len(classes) <= 10 else colormaps["turbo"].resampled(len(classes))
    )
    for code, label in enumerate(classes):
        members = codes == code
        ax.scatter(*places[members].T, s=14, color=palette(code), label=literal(label))
        ax.scatter(*places[members & given].T, 160, marker="*", fc=palette(code), ec="k", zorder=3)
    if result.unreached:
        ax.scatter(*places[codes < 0].T, s=14, color="0.4", marker="x", label="unreached")
    if len(classes) <= MOST_CLASSES_IN_LEGEND:
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    ax.set(xticks=[], yticks=[])
    return ax


def plot_convergence(result: Transduction | Diagnostics, ax: Any = None) -> Any:
    """The residual and the label changes at each sweep, and the free energy on a second axis."""
    diagnostics = result.diagnostics if isinstance(result, Transduction) else result
    if not isinstance(diagnostics, Diagnostics):
        raise InputError("Pass what transduce returns, or a fitted classifier's diagnostics_.")
    history, ax = diagnostics.history, axes_or_new(ax)
    lines = []
    for column, style in (("residual", "-"), ("label_changes", ".")):
        positive = history[column][history[column] > 0]
        lines += ax.plot(positive, style, label=column.replace("_", " "))
    state = "Converged" if diagnostics.converged else "Not converged"
    ax.set(xlabel="sweep", yscale="log", title=f"{state} after {diagnostics.iterations:,} sweeps")
    energy = ax.twinx()
    lines += energy.plot(history.free_energy, color="0.4", label="free energy")
    energy.set_ylabel("free energy")
    ax.legend(handles=lines, loc="center right")
    return ax


def require_layout(n_nodes: int, remedy: str) -> None:
    if n_nodes > MOST_NODES_TO_LAY_OUT:
        raise InputError(
            f"{n_nodes:,} nodes are too many to lay out (the limit is "
            f"{MOST_NODES_TO_LAY_OUT:,}). {remedy}"
        )


def _places(weights: Any, nodes: list[Any], positions: Any) -> Any:
    if positions is None:
        require_layout(len(nodes), "Call plot_graph with their positions.")
        layout = nx.spring_layout(nx.from_scipy_sparse_array(weights), weight=None, seed=0)
        positions = list(layout.values())
    elif isinstance(positions, Mapping):
        positions = [positions[node] for node in nodes if node in positions]
    places = np.asarray(positions, dtype=float)
    if places.shape != (len(nodes), 2):
        raise InputError(f"positions must give (x, y) for each of the {len(nodes):,} nodes.")
    return places
