"""A transduction of a feature table or of a graph file, in the one form that the verb reports."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.decomposition import PCA

from optmlm._utils.files import replacing
from optmlm.cli.console import say, show_json
from optmlm.cli.io import graph_files, graphs
from optmlm.cli.io.cell_types import warn_of_twins
from optmlm.cli.io.columns import training_data
from optmlm.cli.io.reader import Reader
from optmlm.cli.io.tables import Likely, Table
from optmlm.cli.settings import Dialect, GraphFlags
from optmlm.config import DataTable
from optmlm.errors import InputError, SolveError
from optmlm.graph import PottsClassifier, Transduction
from optmlm.graph.inputs import labelled_graph
from optmlm.graph.transduction import spread
from optmlm.plotting.axes import picture
from optmlm.plotting.graphs import plot_convergence, plot_graph

Check = Callable[[pd.DataFrame, bool], None]
"""Refuses before the solve. It gets the output's ids and labels, and whether points have places."""


@dataclass(frozen=True)
class Job:
    """`result` is by position, and `names` are what the user calls the nodes.

    `rows` has the output's id columns and then the given labels. Those at `solved` are the nodes.
    """

    weights: Any
    result: Transduction
    names: pd.Index
    rows: pd.DataFrame
    solved: pd.Index
    points: Any = None

    def table(self, probabilities: bool) -> pd.DataFrame:
        result = self.result
        status = result.given.map({True: "given", False: "inferred"})
        status = status.where(result.labels.notna(), "unreached")
        status.loc[result.diagnostics.overturned] = "overturned"
        status.loc[result.diagnostics.tied] = "tied"
        parts = [result.confidence, status.rename("status")]
        if probabilities:
            parts.append(result.probabilities[result.labels.notna()].add_prefix("probability_"))
        found = pd.concat(parts, axis=1).set_axis(self.solved).reindex(self.rows.index)
        table = pd.concat([self.rows, found.fillna({"status": "incomplete"})], axis=1)
        table.loc[self.solved, self.rows.columns[-1]] = result.labels.to_numpy()
        return table

    def report(self) -> dict[str, Any]:
        diagnostics = self.result.diagnostics
        listed = {
            "unreached": self.result.unreached,
            "overturned": diagnostics.overturned,
            "tied": diagnostics.tied,
        }
        return diagnostics.to_dict() | {k: self.names[v].tolist() for k, v in listed.items()}

    def positions(self) -> Any:
        if self.points is None or self.points.shape[1] < 2:
            return None
        flat = self.points.shape[1] == 2
        return self.points if flat else PCA(2, random_state=0).fit_transform(self.points)

    def write_diagnostics(self, path: Path | None, as_json: bool) -> None:
        if path:
            text = json.dumps(self.report(), indent=2, allow_nan=False)
            with replacing(path) as draft:
                draft.write_text(text + "\n", "utf-8")
        if as_json:
            show_json(self.report())

    def draw(self, path: Path) -> None:
        with picture(path) as figure:
            figure.set_size_inches(12, 4.5)
            left, right = figure.subplots(1, 2)
            plot_graph(self.weights, self.result, self.positions(), left)
            plot_convergence(self.result, right)

    def require_convergence(self) -> None:
        if not (diagnostics := self.result.diagnostics).converged:
            raise SolveError(
                f"The solve did not converge in {diagnostics.iterations:,} sweeps (its residual "
                f"is {diagnostics.residual:.2g}), so no labels are written. Raise --max-iter."
            )

    def summarise(self) -> None:
        result, diagnostics = self.result, self.result.diagnostics
        n_given, n_unreached = int(result.given.sum()), len(result.unreached)
        n_others = len(self.names) - n_given - n_unreached
        say(
            f"Spread {n_given:,} labels to {n_others:,} other nodes, in "
            f"{diagnostics.iterations:,} sweeps."
        )
        if n_unreached:
            say(f"Warning: {n_unreached:,} nodes are unreached by any label, and are left empty.")
        if overturned := diagnostics.overturned:
            say(f"The model disagrees with {len(overturned):,} given labels. They are kept.")
        if diagnostics.approximate_graph:
            recall = diagnostics.neighbour_recall
            say(f"The graph is approximate, with {recall:.0%} of true neighbours.")


def table_job(
    model: PottsClassifier,
    path: Path,
    data: DataTable,
    drop_incomplete: bool,
    dialect: Dialect,
    check: Check,
) -> Job:
    reader = Reader(Table(path, dialect), drop_incomplete)
    if not data.target:
        raise InputError("Name the column of labels: pass --target, or set target in [data].")
    features = data.model_copy(update={"target": []})
    X, _, _, cells = training_data(reader, features, carried=[*data.id, *data.target])
    labels = graphs.given_labels(cells.iloc[:, -1], model.unlabelled)
    if labels[X.index].isna().all():
        raise InputError(f"{reader.table.source} has no labels in column {labels.name!r}.")
    rows = pd.concat([cells.iloc[:, :-1], labels], axis=1)
    check(rows, X.shape[1] > 1)
    weights, result = model.fit_transduce(X, labels[X.index])
    if not model.fitted_.preprocessor.plain:
        say(model.fitted_.preprocessor.summary())
    names = pd.Index(cells.iloc[:, 0][X.index] if data.id else cells.index.get_indexer(X.index))
    return Job(weights, result, names, rows, X.index, model.fitted_.X)


def graph_job(
    model: PottsClassifier,
    path: Path,
    flags: GraphFlags,
    data: DataTable,
    dialect: Dialect,
    check: Check,
) -> Job:
    settings = model.settings()
    read = _graph_file if graph_files.is_graph_file(path) else _edge_list
    node, target = next(iter(data.id), None), next(iter(data.target), None)
    weights, names, cells = read(path, flags, dialect, node, target)
    warn_of_twins(names, "among the nodes")
    labels = graphs.given_labels(cells, model.unlabelled).set_axis(names.get_indexer(cells.index))
    graph = labelled_graph(weights, labels)
    rows = pd.concat([pd.Series(names, name=cells.index.name), labels], axis=1)
    check(rows, False)
    result = spread(graph, settings)
    return Job(weights, result, names, rows, rows.index)


def _graph_file(
    path: Path, flags: GraphFlags, dialect: Dialect, node: str | None, target: str | None
) -> tuple[Any, pd.Index, pd.Series]:
    """--id names a node attribute, the label table's column, or both."""
    graph = graph_files.read_graph(path, dialect.encoding, flags.undirected)
    naming = node and graph_files.node_attribute(
        graph, path, node, None if flags.labels else "--id"
    )
    if flags.labels:
        table = _label_table(flags.labels, flags, dialect, dialect.sheet)
        column = node if node and (table.has(node) or not naming) else None
        rows = graphs.read_label_table(table, column, target)
        graph = graph_files.with_names(graph, path, naming, None, rows.iloc[:, 0])
        cells = graphs.labels_by_node(table, rows, pd.Index(list(graph)))
        graph.add_nodes_from(cells.index)
    else:
        target = graph_files.node_attribute(graph, path, target or "label", "--target or --labels")
        graph = graph_files.with_names(graph, path, naming, target, ())
        cells = graph_files.labels_in(graph, path, target)
    checked = labelled_graph(graph, cells, graph_files.weight_attribute(graph, path, flags.weight))
    return checked.weights, checked.nodes, cells


def _edge_list(
    path: Path, flags: GraphFlags, dialect: Dialect, node: str | None, target: str | None
) -> tuple[Any, pd.Index, pd.Series]:
    if flags.labels is None:
        raise InputError("An edge list needs --labels, a table node,label.")
    edges = Table(path, dialect, Likely(["edges", "links"]))
    one_file = edges.sheet is not None and path.samefile(flags.labels)
    sheet = dialect.sheet if edges.sheet is None else None
    table = _label_table(flags.labels, flags, dialect, sheet, None if one_file else edges.sheet)
    if one_file and table.sheet == edges.sheet and not (node or target):
        raise InputError(
            f"{path}: the sheet {table.sheet!r} would be both the edges and the labels. Pass "
            "--sheet for the edges, and --labels-sheet."
        )
    weights, nodes = graphs.read_edges(edges, flags.weight, flags.undirected)
    cells = graphs.labels_by_node(table, graphs.read_label_table(table, node, target), nodes)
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
    own = flags.labels_dialect
    dialect = Dialect(
        separator=own.labels_separator,
        encoding=own.labels_encoding or shared.encoding,
        header_line=own.labels_header_line or shared.header_line,
        sheet=own.labels_sheet or sheet,
    )
    sheets = ["labels", "nodes", "vertices", *filter(None, [likely])]
    return Table(path, dialect, Likely(sheets, shared.separator))
