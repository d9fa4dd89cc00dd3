"""A transduction of a feature table or of a graph file, in the one form that the verb reports."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.decomposition import PCA

from optmlm._utils.files import replacing
from optmlm.cli.console import say, show_json
from optmlm.cli.io import graphs
from optmlm.cli.io.columns import Reader, training_data
from optmlm.cli.io.tables import Table
from optmlm.cli.settings import Dialect
from optmlm.config import DataTable
from optmlm.errors import InputError, SolveError
from optmlm.graph import PottsClassifier, Transduction, transduce
from optmlm.graph.inputs import labelled_graph
from optmlm.plotting.axes import picture
from optmlm.plotting.graphs import plot_convergence, plot_graph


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
        if table.columns.has_duplicates:
            name = table.columns[table.columns.duplicated()][0]
            raise InputError(f"The output would have two columns named {name!r}. Rename yours.")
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

    def write_diagnostics(self, path: Path | None, as_json: bool, plot: Path | None) -> None:
        """The diagnostics are written even where the solve failed, and the labels are not."""
        if path:
            text = json.dumps(self.report(), indent=2, allow_nan=False)
            with replacing(path) as draft:
                draft.write_text(text + "\n", "utf-8")
        if as_json:
            show_json(self.report())
        if plot:
            with picture(plot) as figure:
                figure.set_size_inches(12, 4.5)
                left, right = figure.subplots(1, 2)
                plot_graph(self.weights, self.result, self.positions(), left)
                plot_convergence(self.result, right)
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
    model: PottsClassifier, path: Path, data: DataTable, drop_incomplete: bool, dialect: Dialect
) -> Job:
    reader = Reader(Table(path, dialect), drop_incomplete)
    if not data.target:
        raise InputError("Name the column of labels: pass --target, or set target in [data].")
    features = data.model_copy(update={"target": []})
    X, _, _, cells = training_data(reader, features, carried=[*data.id, *data.target])
    labels = graphs.given_labels(cells.iloc[:, -1], model.unlabelled)
    if labels[X.index].isna().all():
        raise InputError(f"{reader.table.source} has no labels in column {labels.name!r}.")
    weights, result = model.fit_transduce(X, labels[X.index])
    names = pd.Index(cells.iloc[:, 0][X.index] if data.id else cells.index.get_indexer(X.index))
    rows = pd.concat([cells.iloc[:, :-1], labels], axis=1)
    return Job(weights, result, names, rows, X.index, model.fitted_.X)


def is_graphml(path: Path) -> bool:
    return path.suffix.lower() in (".graphml", ".xml")


def graph_job(
    model: PottsClassifier,
    edges: Path,
    label_file: Path | None,
    data: DataTable,
    weight: str | None,
    dialect: Dialect,
) -> Job:
    labels = Table(label_file, dialect) if label_file else None
    node, target = next(iter(data.id), None), next(iter(data.target), None)
    if is_graphml(edges):
        graph = graphs.read_graphml(edges)
        if labels:
            cells = graphs.read_label_table(labels, node, target, pd.Index(list(graph)))
            graph.add_nodes_from(cells.index)
        else:
            cells = graphs.label_attribute(graph, edges, target or "label")
        checked = labelled_graph(graph, cells, graphs.weight_attribute(graph, edges, weight))
        return _spread(model, checked.weights, checked.nodes, cells)
    if labels is None:
        raise InputError("An edge list needs --labels, a table node,label.")
    weights, nodes = graphs.read_edges(Table(edges, dialect), weight)
    cells = graphs.read_label_table(labels, node, target, nodes)
    nodes = nodes.append(cells.index.difference(nodes, sort=False))
    weights.resize((len(nodes), len(nodes)))
    # The label table's order comes first, so that the output lines up with it.
    names = cells.index.append(nodes.difference(cells.index, sort=False))
    order = nodes.get_indexer(names)
    return _spread(model, weights[order][:, order], names, cells)


def _spread(model: PottsClassifier, weights: Any, names: pd.Index, cells: pd.Series) -> Job:
    labels = graphs.given_labels(cells, model.unlabelled).set_axis(names.get_indexer(cells.index))
    result = transduce(
        weights, labels, model.method, model.beta, model.class_prior, max_iter=model.max_iter
    )
    rows = pd.concat(
        [pd.Series(names, name=cells.index.name), result.labels.rename(cells.name)], axis=1
    )
    return Job(weights, result, names, rows, rows.index)
