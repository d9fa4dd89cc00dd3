"""From a networkx graph or a sparse matrix, and labels, to checked arrays."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import networkx as nx
import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from optmlm._utils.arrays import SOLVER_INFINITY, Floats, Indices, is_number
from optmlm.errors import InputError, unknown
from optmlm.graph import compiled

UNLABELLED = -1
RECALL = "neighbour_recall"
"""The attribute in which an approximate kNN graph carries its share of the true neighbours."""

SYMMETRY_TOLERANCE = 1e-6  # what single precision leaves of a symmetric formula
SHARES_TOLERANCE = 0.02  # what rounding to whole percents leaves of a sum of 1

Labels: TypeAlias = str | Mapping[Any, Any] | pd.Series


@dataclass(frozen=True)
class LabelledGraph:
    """`weights` is a symmetric, positive CSR array with no diagonal, in the order of `nodes`.

    `given` holds each node's position in `classes`, or UNLABELLED. A directed graph also has
    `arcs`, from row to column, and its `weights` are the sum of the two directions.
    """

    weights: Any
    nodes: pd.Index
    classes: pd.Index
    given: Indices
    neighbour_recall: float | None = None
    arcs: Any = None

    @cached_property
    def labelled(self) -> Indices:
        return np.flatnonzero(self.given != UNLABELLED)

    @cached_property
    def degrees(self) -> Floats:
        return np.asarray(self.weights.sum(axis=1))

    @cached_property
    def typical_unit_beta(self) -> float:
        """The median of 1 / Σ_j W_ij."""
        return float(np.median(1 / self.degrees[self.degrees > 0])) if self.weights.nnz else np.nan

    @property
    def is_large(self) -> bool:
        return compiled.suits(len(self.nodes), self.weights.nnz)

    @cached_property
    def breadth_first(self) -> tuple[Indices, Indices]:
        """Of a large graph: the nodes in breadth-first order, and each node's component."""
        order, components = compiled.edges.breadth_first(self.weights.indptr, self.weights.indices)
        return order, components

    @cached_property
    def components(self) -> Indices:
        if self.is_large:
            return self.breadth_first[1]
        # The same as the weak ones in a symmetric matrix, and found without a transpose.
        return np.asarray(connected_components(self.weights, connection="strong")[1])

    @cached_property
    def reachable(self) -> Indices:
        """The nodes with a path to a labelled one."""
        return np.flatnonzero(np.isin(self.components, self.components[self.labelled]))

    def indicators(self) -> Floats:
        """The paper's θ: 1 where node i is known to be of class s."""
        theta = np.zeros((len(self.nodes), len(self.classes)))
        theta[self.labelled, self.given[self.labelled]] = 1
        return theta

    def without_labels(self, hidden: Indices) -> "LabelledGraph":
        given = self.given.copy()
        given[hidden] = UNLABELLED
        return replace(self, given=given)

    def subgraph(self, kept: Indices) -> "LabelledGraph":
        weights = self.weights[kept][:, kept]
        weights.sort_indices()
        return LabelledGraph(weights, self.nodes[kept], self.classes, self.given[kept])


def labelled_graph(graph: Any, labels: Labels, weight: str | None = "weight") -> LabelledGraph:
    """Check a graph and its labels. Self-loops are dropped, and parallel edges add up."""
    if isinstance(graph, nx.Graph):
        nodes = index_of(list(graph))
        (weights, arcs), recall = _networkx_weights(graph, weight), graph.graph.get(RECALL)
    elif sparse.issparse(graph):
        (weights, arcs), recall = _matrix_weights(graph), getattr(graph, RECALL, None)
        nodes = pd.RangeIndex(graph.shape[0])
    else:
        raise InputError(
            f"The graph must be a networkx graph or a SciPy sparse matrix, not a "
            f"{type(graph).__name__}. For a table of features, call knn_graph or knn_matrix first."
        )
    known = _known_labels(graph, labels)
    classes = sorted_classes(list(known.values()))
    position_of = {label: position for position, label in enumerate(classes)}
    given = np.full(len(nodes), UNLABELLED, dtype=np.intp)
    given[_positions(list(known), nodes)] = [position_of[label] for label in known.values()]
    return LabelledGraph(weights, nodes, index_of(classes), given, recall, arcs)


def undirected(graph: Any) -> Any:
    """Forget the direction of a graph's edges, so that the weights of opposite edges add up.

    networkx's own `to_undirected` keeps whichever of the two it meets last.

    Args:
        graph: A networkx graph.

    Returns:
        A `networkx.MultiGraph` with all of its nodes and edges.

    Examples:
        >>> import networkx as nx
        >>> from optmlm.graph import undirected
        >>> calls = nx.DiGraph([("a", "b", {"weight": 2}), ("b", "a", {"weight": 3})])
        >>> undirected(calls).degree("a", weight="weight")
        5
    """
    both_ways = nx.MultiGraph()
    both_ways.add_nodes_from(graph.nodes(data=True))
    both_ways.add_edges_from(graph.edges(data=True))
    return both_ways


def index_of(values: Sequence[Hashable]) -> pd.Index:
    """An index that keeps tuples whole and mixed types as they are."""
    mixed = len(set(map(type, values))) > 1
    return pd.Index(values, dtype=object if mixed else None, tupleize_cols=False)


def is_unlabelled(label: Any) -> bool:
    return label is np.ma.masked or (pd.api.types.is_scalar(label) and bool(pd.isna(label)))


def sorted_classes(labels: Sequence[Any]) -> list[Any]:
    try:
        classes = set(labels)
    except TypeError as error:
        raise InputError(f"A label must be hashable, such as a number or text: {error}.") from None
    try:
        return sorted(classes)
    except TypeError:
        return sorted(classes, key=lambda label: (type(label).__name__, repr(label)))


def class_shares(class_prior: Any, classes: pd.Index) -> Floats:
    """The share of each class. A key may be a label's text, as it must be in a config file."""
    if not isinstance(class_prior, Mapping | pd.Series):
        raise InputError(f"class_prior must map each label to its share, not be {class_prior!r}.")
    labels = classes.tolist()
    position_of = {str(label): position for position, label in enumerate(labels)}
    position_of |= {label: position for position, label in enumerate(labels)}
    shares = np.zeros(len(labels))
    for label, share in class_prior.items():
        if label not in position_of:
            raise unknown("class", label, map(str, labels), " in class_prior: no node has it")
        if not is_number(share) or not 0 < share < np.inf:
            raise InputError(
                f"class_prior gives {label!r} the share {share!r}. It must be above 0."
            )
        shares[position_of[label]] = share
    if not shares.all():
        raise InputError(f"class_prior has no share for class {labels[shares.argmin()]!r}.")
    if abs(shares.sum() - 1) > SHARES_TOLERANCE:
        raise InputError(f"The shares in class_prior sum to {shares.sum():g}. They must sum to 1.")
    return shares / shares.sum()


def _networkx_weights(graph: Any, weight: str | None) -> tuple[Any, Any]:
    position_of = {node: position for position, node in enumerate(graph)}
    sources, targets, weights = [], [], []
    for source, target, attributes in graph.edges(data=True):
        value = attributes.get(weight, 1.0)
        if not isinstance(value, float | int | np.bool_) and not is_number(value):
            raise _bad_weight(source, target, value)
        if not 0 <= value < SOLVER_INFINITY:
            raise _bad_weight(source, target, value)
        sources.append(position_of[source])
        targets.append(position_of[target])
        weights.append(value)
    if weight not in (None, "weight") and weights and not nx.get_edge_attributes(graph, weight):
        raise InputError(
            f"No edge has the attribute {weight!r}. Pass weight=None for weights of 1."
        )
    if not position_of:
        raise InputError("The graph has no nodes.")
    shape = (len(position_of),) * 2
    arcs = sparse.csr_array((np.array(weights, dtype=float), (sources, targets)), shape)
    return _tidied(arcs + arcs.T), _tidied(arcs) if graph.is_directed() else None


def _matrix_weights(matrix: Any) -> tuple[Any, Any]:
    """A matrix that is not symmetric is a directed graph."""
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or matrix.dtype.kind == "c":
        raise InputError(
            f"A weight matrix must be square and real, not {matrix.dtype} of shape {matrix.shape}."
        )
    weights = sparse.csr_array(matrix.astype(float))  # a copy, since a result goes on using it
    if not (usable := (weights.data >= 0) & (weights.data < SOLVER_INFINITY)).all():
        entry = usable.argmin()
        raise _bad_weight(*_edge_at(weights, entry), float(weights.data[entry]))
    weights = _tidied(weights)
    differences = abs(weights - weights.T)
    if not differences.nnz:
        return weights, None
    both_ways = weights + weights.T
    if ((differences - SYMMETRY_TOLERANCE * both_ways).data > 0).any():
        return _tidied(both_ways), weights
    return both_ways / 2, None


def _edge_at(matrix: Any, entry: Any) -> tuple[int, int]:
    return int(np.searchsorted(matrix.indptr, entry, "right")) - 1, int(matrix.indices[entry])


def _bad_weight(source: Any, target: Any, value: Any) -> InputError:
    return InputError(
        f"The edge ({source!r}, {target!r}) has the weight {value!r}. A weight must be a number, "
        f"not text, that is not negative or NaN and is below {SOLVER_INFINITY:g}."
    )


def _tidied(weights: Any) -> Any:
    """Without self-loops, repeats and weights too small to divide by. The input stays as it is."""
    smallest = np.finfo(float).tiny
    loops = weights.diagonal()
    if not weights.has_canonical_format or loops.any() or (weights.data < smallest).any():
        weights = weights - sparse.diags_array(loops, format="csr")
        weights.sum_duplicates()
        weights.data[weights.data < smallest] = 0
        weights.eliminate_zeros()
    if max(weights.nnz, weights.shape[0]) < 2**31:  # products are faster with short indices
        weights.indices = weights.indices.astype(np.int32, copy=False)
        weights.indptr = weights.indptr.astype(np.int32, copy=False)
    return weights


def _known_labels(graph: Any, labels: Labels) -> dict[Any, Any]:
    advice = "Label at least one node of each class."
    if isinstance(labels, str):
        if not isinstance(graph, nx.Graph):
            raise InputError("A matrix has no node attributes. Pass labels as {row: label}.")
        advice = f"No node has a value for the attribute {labels!r}."
        labels = nx.get_node_attributes(graph, labels)
    if not isinstance(labels, Mapping | pd.Series):
        raise InputError(
            f"labels must be a node attribute's name or a mapping {{node: label}}, not a "
            f"{type(labels).__name__}."
        )
    known: dict[Any, Any] = {}
    for node, label in labels.items():
        label = label.item() if isinstance(label, np.number | np.str_ | np.bool_) else label
        if not is_unlabelled(label) and known.setdefault(node, label) != label:
            raise InputError(f"Node {node!r} has two labels, {known[node]!r} and {label!r}.")
    if not known:
        raise InputError(f"There are no labels to spread. {advice}")
    return known


def _positions(labelled: list[Any], nodes: pd.Index) -> Indices:
    positions = nodes.get_indexer(index_of(labelled))
    if (positions < 0).any():
        stranger = positions.argmin()
        examples = ", ".join(map(repr, nodes[:3].tolist()))
        raise InputError(
            f"There is a label for node {labelled[stranger]!r}, which is not in the graph. "
            f"Its {len(nodes):,} nodes begin with {examples}."
        )
    return np.asarray(positions)
