"""A transduction of a feature table or of a graph file, in the one form that the verb reports."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import networkx as nx
import pandas as pd
from sklearn.decomposition import PCA

from optmlm.cli import graph_files
from optmlm.cli.console import say
from optmlm.cli.tables import Table
from optmlm.errors import InputError, unknown
from optmlm.graph import PottsClassifier, Transduction, transduce
from optmlm.graph.inputs import labelled_graph


@dataclass(frozen=True)
class Job:
    """`result` is by position. `names` are what the user calls the nodes; `ids` lead the output."""

    graph: Any
    result: Transduction
    names: pd.Index
    ids: pd.DataFrame
    target: str
    points: Any = None

    def table(self, probabilities: bool) -> pd.DataFrame:
        result = self.result
        status = result.given.map({True: "given", False: "inferred"})
        status = status.where(result.labels.notna(), "unreached")
        status.loc[result.diagnostics.overturned] = "overturned"
        status.loc[result.diagnostics.tied] = "tied"
        parts = [self.ids, result.labels.rename(self.target), result.confidence]
        parts.append(status.rename("status"))
        if probabilities:
            parts.append(result.probabilities.add_prefix("probability_"))
        table = pd.concat([part.reset_index(drop=True) for part in parts], axis=1)
        for name in table.columns[table.columns.duplicated()][:1]:
            raise InputError(f"The output would have two columns named {name!r}. Rename yours.")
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


def table_job(
    model: PottsClassifier,
    table: Table,
    target: str | None,
    ids: Sequence[str],
    ignored: Sequence[str],
) -> Job:
    if target is None:
        raise InputError("Name the column of labels: pass --target, or set target in [data].")
    X, cells, id_cells = graph_files.read_features(table, target, ids, ignored)
    labels = graph_files.given_labels(cells, model.unlabelled)
    if labels.isna().all():
        raise InputError(f"{table.source} has no labels in column {cells.name!r}.")
    weights, result = model.fit_transduce(X, labels)
    names = pd.Index(id_cells.iloc[:, 0]) if ids else result.labels.index
    return Job(weights, result, names, id_cells, str(cells.name), model.X_)


def edge_list_job(
    model: PottsClassifier, edges: Table, cells: pd.Series, weight: str | None
) -> Job:
    weights, nodes = graph_files.read_edges(edges, weight)
    _require_known(cells[cells != ""], nodes, edges.source)
    nodes = nodes.append(cells.index.difference(nodes, sort=False))
    weights.resize((len(nodes), len(nodes)))
    # The label table's order comes first, so that the output lines up with it.
    names = cells.index.append(nodes.difference(cells.index, sort=False))
    order = nodes.get_indexer(names)
    return _graph_job(model, weights[order][:, order], names, cells)


def graphml_job(
    model: PottsClassifier, path: Path, cells: pd.Series | None, target: str, weight: str | None
) -> Job:
    graph = graph_files.read_graphml(path)
    names = pd.Index(list(graph), dtype=object)
    if cells is None:
        attributes = sorted({name for _, values in graph.nodes(data=True) for name in values})
        if target not in attributes:
            raise unknown("node attribute", target, attributes, f" in {path} (see --target)")
        values = nx.get_node_attributes(graph, target)
        text = {node: str(value).strip() for node, value in values.items() if pd.notna(value)}
        cells = pd.Series(text, name=target, dtype=object).rename_axis("node")
    _require_known(cells, names, str(path))
    checked = labelled_graph(graph, cells, weight or "weight")
    return _graph_job(model, checked.weights, names, cells)


def _graph_job(model: PottsClassifier, weights: Any, names: pd.Index, cells: pd.Series) -> Job:
    labels = graph_files.given_labels(cells, model.unlabelled).set_axis(
        names.get_indexer(cells.index)
    )
    result = transduce(
        weights, labels, model.method, model.beta, model.class_prior, max_iter=model.max_iter
    )
    return Job(weights, result, names, pd.DataFrame({cells.index.name: names}), str(cells.name))


def _require_known(cells: pd.Series, nodes: pd.Index, source: str) -> None:
    for node in cells.index.difference(nodes, sort=False)[:1]:
        raise InputError(
            f"There is a label for node {node!r}, which is not in the graph in {source}. Ids must "
            f"match as typed, like {nodes[0]!r}. To keep a node without edges, join it to itself."
        )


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
            f"The model disagrees with {len(diagnostics.overturned):,} given labels, which are kept."
        )
    if diagnostics.approximate_graph:
        say(
            f"The graph is approximate, with {diagnostics.neighbour_recall:.0%} of true neighbours."
        )
