"""A network from its files: the edges, the labels, the nodes' features and an earlier answer."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from optmlm._utils.arrays import Floats
from optmlm.cli.console import say
from optmlm.cli.flags import Dialect, GraphFlags, given, refuse
from optmlm.cli.graph import edge_lists, graph_files
from optmlm.cli.io.tables import Role, Table
from optmlm.cli.io.training_data import training_data
from optmlm.cli.io.typed_columns import ColumnReader
from optmlm.config import DataTable
from optmlm.errors import InputError
from optmlm.graph import Diagnostics, Transduction
from optmlm.graph.features import node_features
from optmlm.graph.inputs import labelled_graph


def read_network(
    path: Path, flags: GraphFlags, dialect: Dialect, node: str | None, target: str | None
) -> tuple[Any, pd.Index, pd.Series]:
    """The weights from row to column, the nodes' names, and the label cells by name."""
    if flags.directed and flags.undirected:
        raise InputError("Pass --directed or --undirected, not both.")
    if not flags.features:
        refuse(
            "does not apply to a run without --features", features_dialect=flags.features_dialect
        )
    read = _graph_file if graph_files.is_graph_file(path) else _edge_list
    return read(path, flags, dialect, node, target)


def features_table(path: Path, shared: Dialect, own: Dialect) -> Table:
    """Its own flags come first."""
    sheets = ["features", "nodes", *filter(None, [shared.sheet])]
    role = Role("--features-", sheets, shared.separator, shared.decimal)
    inherited = Dialect(encoding=shared.encoding, date_order=shared.date_order)
    return Table(path, replace(inherited, **given(**vars(own))), role)


def read_features(table: Table, names: pd.Index, data: DataTable, target: str) -> Floats:
    """From a table with a column of nodes. A column of labels in it is no feature."""
    path = table.source
    node = table.column(next(filter(table.has, [*data.id, "node", "id"]), table.columns[0]))
    carried = [node, *filter(table.has, [target])]
    columns = data.model_copy(update={"target": [], "id": []})
    X, _, _, cells = training_data(ColumnReader(table), columns, carried=carried)
    X.index = pd.Index(edge_lists.spelt_as_in(names, cells.iloc[:, 0][X.index].str.strip()))
    if X.index.has_duplicates:
        raise InputError(f"{path} has two rows for node {X.index[X.index.duplicated()][0]!r}.")
    if (absent := ~names.isin(X.index)).all():
        problem = f"column {node!r} has none of the nodes, such as {names[0]!r}"
        raise InputError(f"{path}: {problem}. See --id and {table.flag}separator.")
    if absent.any():
        say(f"Warning: {path} has no row for {absent.sum():,} nodes, such as {names[absent][0]!r}.")
    return node_features(X.reindex(names), None, names)


def read_start(path: Path, rows: pd.DataFrame) -> Transduction:
    """An earlier output as a result, by position in `rows`, which has the ids and the labels."""
    names = [*rows.columns, "status"]
    try:
        table = Table(path, Dialect())
        columns = list(map(table.column, names))
        cells = pd.concat(chunk[columns] for chunk in table.chunks(columns))
    except InputError as error:
        raise InputError(
            f"--start takes an earlier output as optmlm wrote it, in UTF-8 and with the columns "
            f"{names}. {path} is not one."
        ) from error
    cells = cells[cells[columns[-1]] != "incomplete"]
    if len(names) > 2:
        cells = cells.drop_duplicates(columns[0]).set_index(columns[0]).reindex(rows.iloc[:, 0])
    cells = cells.reset_index(drop=True)
    cells = cells[cells[columns[-2]].fillna("") != ""]
    labels, is_given = cells[columns[-2]], cells[columns[-1]].isin(["given", "overturned"])
    # The file holds only labels, which is all that a cold state is.
    diagnostics = Diagnostics("potts", True, 0, 0.0, None, 0.0, pd.DataFrame(), [], [])
    return Transduction(labels, is_given, pd.get_dummies(labels, dtype=float), [], diagnostics)


def _graph_file(
    path: Path, flags: GraphFlags, dialect: Dialect, node: str | None, target: str | None
) -> tuple[Any, pd.Index, pd.Series]:
    """--id names a node attribute, the label table's column, or both."""
    graph = graph_files.read_graph(path, dialect.encoding, flags.undirected, flags.directed)
    naming = node and graph_files.node_attribute(
        graph, path, node, None if flags.labels else "--id"
    )
    if flags.labels:
        table = _label_table(flags.labels, flags, dialect, dialect.sheet)
        column = node if node and (table.has(node) or not naming) else None
        rows = edge_lists.read_label_table(table, column, target)
        graph = graph_files.with_names(graph, path, naming, None, rows.iloc[:, 0])
        cells = edge_lists.labels_by_node(table, rows, pd.Index(list(graph)))
        graph.add_nodes_from(cells.index)
    else:
        target = graph_files.node_attribute(graph, path, target or "label", "--target or --labels")
        graph = graph_files.with_names(graph, path, naming, target, ())
        cells = graph_files.labels_in(graph, path, target)
    checked = labelled_graph(
        graph, cells, graph_files.weight_attribute(graph, path, flags.edge_weight)
    )
    return checked.weights if checked.arcs is None else checked.arcs, checked.nodes, cells


def _edge_list(
    path: Path, flags: GraphFlags, dialect: Dialect, node: str | None, target: str | None
) -> tuple[Any, pd.Index, pd.Series]:
    if flags.labels is None:
        raise InputError("An edge list needs --labels, a table node,label.")
    edges = Table(path, dialect, Role(sheets=["edges", "links"]))
    one_file = edges.sheet is not None and path.samefile(flags.labels)
    sheet = dialect.sheet if edges.sheet is None else None
    table = _label_table(flags.labels, flags, dialect, sheet, None if one_file else edges.sheet)
    if one_file and table.sheet == edges.sheet and not (node or target):
        raise InputError(
            f"{path}: the sheet {table.sheet!r} would be both the edges and the labels. Pass "
            "--sheet for the edges, and --labels-sheet."
        )
    weights, nodes = edge_lists.read_edges(
        edges, flags.edge_weight, flags.undirected, flags.directed
    )
    cells = edge_lists.labels_by_node(
        table, edge_lists.read_label_table(table, node, target), nodes
    )
    nodes = nodes.append(cells.index.difference(nodes, sort=False))
    weights.resize((len(nodes), len(nodes)))
    # The label table's order comes first, so that the output lines up with it.
    names = cells.index.append(nodes.difference(cells.index, sort=False))
    order = nodes.get_indexer(names)
    return weights[order][:, order], names, cells


def _label_table(
    path: Path, flags: GraphFlags, shared: Dialect, sheet: str | None, likely: str | None = None
) -> Table:
    """Its own flags come first. The edges' separator and sheet apply only where they fit."""
    inherited = Dialect(encoding=shared.encoding, header_line=shared.header_line, sheet=sheet)
    dialect = replace(inherited, **given(**vars(flags.labels_dialect)))
    sheets = ["labels", "nodes", "vertices", *filter(None, [likely])]
    return Table(path, dialect, Role("--labels-", sheets, shared.separator))
