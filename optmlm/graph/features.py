"""From what is known about each node to a few dense columns."""

from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from optmlm._utils.arrays import Floats, require_usable
from optmlm.errors import InputError
from optmlm.preprocessing import Preprocessor

MOST_COLUMNS = 192
DENSEST_COUNTS = 0.25  # a wide table with fewer entries than this share is taken for word counts
LENGTH = 0.2  # the weight of a text's length, beside its words


def node_features(features: Any, graph: Any, nodes: pd.Index) -> Floats:
    """A row a node, in at most MOST_COLUMNS centred columns. The labels play no part."""
    if isinstance(features, str):
        features = [features]
    if isinstance(features, list | tuple) and all(isinstance(name, str) for name in features):
        features = _attributes(graph, list(features), nodes)
    if isinstance(features, pd.Series | pd.DataFrame):
        features = _by_node(pd.DataFrame(features), nodes)
    elif not sparse.issparse(features) and np.ndim(features) == 1:
        features = np.reshape(features, (-1, 1))
    if np.shape(features)[:1] != (len(nodes),):
        raise InputError(
            f"features must have a row for each of the {len(nodes):,} nodes, in the graph's "
            f"order, not the shape {np.shape(features)}. Or pass a DataFrame by node."
        )
    if sparse.issparse(features):
        return _reduced(sparse_rows(features, "features"))
    return _reduced(Preprocessor.fit(features).transform(features))


def sparse_rows(matrix: Any, name: str) -> Any:
    """A checked copy, as a CSR array of floats."""
    if matrix.ndim != 2 or 0 in matrix.shape or matrix.dtype.kind == "c":
        raise InputError(
            f"{name} must be a real matrix with rows and columns, not {matrix.dtype} of shape "
            f"{matrix.shape}."
        )
    rows = sparse.csr_array(matrix, dtype=float, copy=True)
    rows.sum_duplicates()
    if not np.isfinite(rows.data).all():
        raise InputError(f"A sparse {name} cannot hold NaN or infinity. Fill those cells in.")
    require_usable(rows.data, name)
    return rows


def _attributes(graph: Any, names: list[str], nodes: pd.Index) -> pd.DataFrame:
    if not isinstance(graph, nx.Graph):
        raise InputError("A matrix has no node attributes. Pass features as a row for each node.")
    if not names:
        raise InputError("features names no attribute. Pass None to go without.")
    parts = []
    for name in names:
        if not (values := nx.get_node_attributes(graph, name)):
            raise InputError(f"No node has the attribute {name!r}, which features names.")
        cells = [values.get(node) for node in graph]
        if any(np.ndim(cell) for cell in cells):  # a vector, such as an embedding
            vectors = [[] if cell is None else list(np.ravel(cell)) for cell in cells]
            parts.append(pd.DataFrame(vectors, nodes).add_prefix(f"{name} "))
        else:
            parts.append(pd.DataFrame({name: cells}, nodes))
    return pd.concat(parts, axis=1)


def _by_node(table: pd.DataFrame, nodes: pd.Index) -> pd.DataFrame:
    if table.index.has_duplicates:
        twice = table.index[table.index.duplicated()].tolist()[0]
        raise InputError(f"features has two rows for node {twice!r}. Give each node one.")
    rows = table.index.get_indexer(nodes)
    if (rows < 0).any():
        raise InputError(
            f"features has no row for node {nodes[rows < 0].tolist()[0]!r}. Its index must name "
            "the nodes. To leave some nodes' rows empty, pass features.reindex(nodes)."
        )
    return table.iloc[rows].reset_index(drop=True)


def _reduced(rows: Any) -> Floats:
    n_rows, n_columns = rows.shape
    is_wide = n_columns > MOST_COLUMNS
    if is_wide and (rows != 0).sum() < DENSEST_COUNTS * n_rows * n_columns:
        rows = sparse.csr_array(rows)
        rows = _word_shares(rows) if rows.min() >= 0 else rows
    else:
        rows = rows.toarray() if sparse.issparse(rows) else rows
        varies = np.ptp(rows, axis=0) > 0
        rows = (rows - rows.mean(axis=0)) * varies / np.where(varies, rows.std(axis=0), 1)
    if is_wide:
        vectors, sizes, _ = randomized_svd(rows, min(MOST_COLUMNS, n_rows), random_state=0)
        rows = vectors * sizes
    return np.asarray(rows - rows.mean(axis=0))


def _word_shares(counts: Any) -> Any:
    """The root of each word's share of its text, and a column for the text's length.

    Weighting by rarity, as tf-idf does, would favour the words of which few labels teach nothing.
    """
    lengths = np.log1p(np.sqrt((counts != 0).sum(axis=1)))[:, None]
    lengths = LENGTH * (lengths - lengths.mean()) / (lengths.std() + 1e-6)
    return sparse.hstack([normalize(counts.sqrt()), sparse.csr_array(lengths)], format="csr")
