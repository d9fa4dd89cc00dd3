"""A transduction of a feature table or of a graph file, in the one form that the verb reports."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.decomposition import PCA

from optmlm.cli import graph_files, graphml
from optmlm.cli.columns import Reader, Roles, training_data
from optmlm.cli.console import say
from optmlm.cli.dialect import Dialect
from optmlm.cli.tables import Table
from optmlm.config import DataTable
from optmlm.errors import InputError
from optmlm.graph import PottsClassifier, Transduction, transduce
from optmlm.graph.inputs import labelled_graph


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
        for name in table.columns[table.columns.duplicated()][:1]:
            raise InputError(f"The output would have two columns named {name!r}. Rename yours.")
        table.loc[self.solved, self.rows.columns[-1]] = result.labels.to_numpy()
        return table

    def given_labels(self) -> pd.Series:
        return self.result.labels[self.result.given]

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


def table_job(model: PottsClassifier, reader: Reader, data: DataTable) -> Job:
    if not data.target:
        raise InputError("Name the column of labels: pass --target, or set target in [data].")
    roles = Roles([], data.ignore, data.text, carried=[*data.id, *data.target])
    X, _, _, cells = training_data(reader, roles)
    labels = graph_files.given_labels(cells.iloc[:, -1], model.unlabelled)
    if labels[X.index].isna().all():
        raise InputError(f"{reader.table.source} has no labels in column {labels.name!r}.")
    weights, result = model.fit_transduce(X, labels[X.index])
    names = pd.Index(cells.iloc[:, 0][X.index] if data.id else cells.index.get_indexer(X.index))
    rows = pd.concat([cells.iloc[:, :-1], labels], axis=1)
    return Job(weights, result, names, rows, X.index, model.X_)


def is_graphml(path: Path) -> bool:
    return path.suffix.lower() in (".graphml", ".xml")


def graph_job(
    model: PottsClassifier,
    edges: Path,
    labels: Table | None,
    data: DataTable,
    weight: str | None,
    dialect: Dialect,
) -> Job:
    node, target = next(iter(data.id), None), next(iter(data.target), None)
    if is_graphml(edges):
        graph = graphml.read(edges)
        if labels:
            cells = graph_files.read_labels(labels, node, target, pd.Index(list(graph)))
            graph.add_nodes_from(cells.index)
        else:
            cells = graphml.label_cells(graph, edges, target or "label")
        checked = labelled_graph(graph, cells, graphml.weight_attribute(graph, edges, weight))
        return _spread(model, checked.weights, checked.nodes, cells)
    if labels is None:
        raise InputError("An edge list needs --labels, a table node,label.")
    weights, nodes = graph_files.read_edges(Table(edges, dialect), weight)
    cells = graph_files.read_labels(labels, node, target, nodes)
    nodes = nodes.append(cells.index.difference(nodes, sort=False))
    weights.resize((len(nodes), len(nodes)))
    # The label table's order comes first, so that the output lines up with it.
    names = cells.index.append(nodes.difference(cells.index, sort=False))
    order = nodes.get_indexer(names)
    return _spread(model, weights[order][:, order], names, cells)


def _spread(model: PottsClassifier, weights: Any, names: pd.Index, cells: pd.Series) -> Job:
    labels = graph_files.given_labels(cells, model.unlabelled).set_axis(
        names.get_indexer(cells.index)
    )
    result = transduce(
        weights, labels, model.method, model.beta, model.class_prior, max_iter=model.max_iter
    )
    rows = pd.concat(
        [pd.Series(names, name=cells.index.name), result.labels.rename(cells.name)], axis=1
    )
    return Job(weights, result, names, rows, rows.index)


def summarise(job: Job) -> None:
    result, diagnostics = job.result, job.result.diagnostics
    n_given, n_unreached = int(result.given.sum()), len(result.unreached)
    say(
        f"Spread {n_given:,} labels to {len(job.names) - n_given - n_unreached:,} other nodes, in "
        f"{diagnostics.iterations:,} sweeps."
    )
    if n_unreached:
        say(f"Warning: {n_unreached:,} nodes are unreached by any label, and are left empty.")
    if diagnostics.overturned:
        say(
            f"The model disagrees with {len(diagnostics.overturned):,} given labels. They are kept."
        )
    if diagnostics.approximate_graph:
        say(
            f"The graph is approximate, with {diagnostics.neighbour_recall:.0%} of true neighbours."
        )
