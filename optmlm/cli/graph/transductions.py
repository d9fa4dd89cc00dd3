"""A transduction of a feature table or of a graph file, in the one form that the verb reports."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.decomposition import PCA

from optmlm._utils.files import replacing
from optmlm.cli.console import say, show_json
from optmlm.cli.flags import Dialect, GraphFlags, given
from optmlm.cli.graph import networks
from optmlm.cli.io.categories import given_labels, warn_of_near_duplicates
from optmlm.cli.io.tables import Table
from optmlm.cli.io.training_data import training_data
from optmlm.cli.io.typed_columns import ColumnReader
from optmlm.config import DataTable, config_or_defaults
from optmlm.errors import InputError, SolveError
from optmlm.graph import PottsClassifier, Transduction
from optmlm.graph.inputs import labelled_graph
from optmlm.graph.results import ASKED_FOR
from optmlm.graph.transduction import transduce_checked
from optmlm.plotting.axes import picture
from optmlm.plotting.graphs import plot_confidence, plot_convergence, plot_coupling, plot_graph

KIND = "potts-classifier"
Check = Callable[[pd.DataFrame], None]
"""Refuses before the solve. It gets the output's ids and labels."""


@dataclass(frozen=True)
class TransductionReport:
    """`result` is by position, and `names` are what the user calls the nodes.

    `rows` has the output's id columns and then the given labels. Those at `solved` are the nodes.
    """

    weights: Any
    result: Transduction
    names: pd.Index
    rows: pd.DataFrame
    solved: pd.Index
    points: Any = None
    wanted: list[int] = field(default_factory=list)
    """The nodes to label next."""

    def table(self, probabilities: bool) -> pd.DataFrame:
        result = self.result
        status = result.given.map({True: "given", False: "inferred"})
        status = status.where(result.labels.notna(), "unreached")
        status.loc[result.diagnostics.overturned] = "overturned"
        status.loc[result.diagnostics.tied] = "tied"
        parts = [result.confidence, status.rename("status")]
        if self.wanted:
            ranks = pd.Series(range(1, len(self.wanted) + 1), self.wanted, "Int64", "next")
            parts.append(ranks.reindex(status.index))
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
        listed |= {"next_to_label": self.wanted} if self.wanted else {}
        accuracy = self.result.accuracy if diagnostics.converged else None
        coupling = self.result.coupling
        return diagnostics.to_dict() | {
            **{key: self.names[nodes].tolist() for key, nodes in listed.items()},
            "accuracy": accuracy and accuracy._asdict(),
            "coupling": None if coupling is None else coupling.to_dict("index"),
        }

    def suspects(self) -> pd.DataFrame:
        suspects = self.result.suspects()
        names = pd.Series(self.names[suspects.index], name=self.names.name or "row")
        return pd.concat([names, suspects.reset_index(drop=True)], axis=1)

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
            figure.set_size_inches(13, 9)
            (graph, coupling), (confidence, convergence) = figure.subplots(2, 2)
            plot_graph(self.weights, self.result, self.positions(), graph)
            plot_coupling(self.result, self.weights, coupling)
            plot_confidence(self.result, ax=confidence)
            plot_convergence(self.result, convergence)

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
        if diagnostics.reason != ASKED_FOR:
            say(f"Method: {diagnostics.method}. {diagnostics.reason}")
        if result.accuracy:
            say(f"Expected accuracy on the unlabelled nodes: {result.accuracy}.")
        if self.wanted:
            say(f"Label next: {', '.join(map(str, self.names[self.wanted]))}")
        if n_unreached:
            say(f"Warning: {n_unreached:,} nodes are unreached by any label, and are left empty.")
        if overturned := diagnostics.overturned:
            say(f"The model disagrees with {len(overturned):,} given labels. They are kept.")
        if diagnostics.approximate_graph:
            recall = diagnostics.neighbour_recall
            say(f"The graph is approximate, with {recall:.0%} of true neighbours.")


def one_source(table: Path | None, edges: Path | None) -> Path:
    source = table or edges
    if source is None or (table and edges):
        raise InputError("Give either a table with --target, or --edges with --labels.")
    return source


def potts_model(config_file: Path | None, **flags: Any) -> tuple[PottsClassifier, DataTable]:
    """The estimator of a config and the flags that override it, and the config's [data]."""
    config = config_or_defaults(config_file)
    if config.model.get("kind", KIND) != KIND:
        raise InputError(f"{config_file} is for a {config.kind}. This needs kind = {KIND!r}.")
    arguments = {"unlabelled": None} | config.arguments | given(**flags)
    return config.of_kind(KIND).estimator(**arguments), config.data


def transduce_table(
    model: PottsClassifier,
    path: Path,
    data: DataTable,
    drop_incomplete: bool,
    dialect: Dialect,
    check: Check,
    start: Path | None = None,
) -> TransductionReport:
    reader = ColumnReader(Table(path, dialect), drop_incomplete)
    if not data.target:
        raise InputError("Name the column of labels: pass --target, or set target in [data].")
    features = data.model_copy(update={"target": []})
    X, _, _, cells = training_data(reader, features, carried=[*data.id, *data.target])
    labels = given_labels(cells.iloc[:, -1], model.unlabelled)
    if labels[X.index].isna().all():
        raise InputError(f"{reader.table.source} has no labels in column {labels.name!r}.")
    rows = pd.concat([cells.iloc[:, :-1], labels], axis=1)
    check(rows)
    earlier = networks.read_start(start, rows.loc[X.index]) if start else None
    weights, result = model.fit_transduce(X, labels[X.index], earlier)
    if not model.fitted_.preprocessor.plain:
        say(model.fitted_.preprocessor.summary())
    names = pd.Index(cells.iloc[:, 0][X.index] if data.id else cells.index.get_indexer(X.index))
    return TransductionReport(weights, result, names, rows, X.index, model.fitted_.X)


def transduce_graph(
    model: PottsClassifier,
    path: Path,
    flags: GraphFlags,
    data: DataTable,
    dialect: Dialect,
    check: Check,
    start: Path | None = None,
) -> TransductionReport:
    settings = model.settings()
    node, target = next(iter(data.id), None), next(iter(data.target), None)
    weights, names, cells = networks.read_network(path, flags, dialect, node, target)
    warn_of_near_duplicates(names, "among the nodes")
    labels = given_labels(cells, model.unlabelled).set_axis(names.get_indexer(cells.index))
    graph = labelled_graph(weights, labels)
    rows = pd.concat([pd.Series(names, name=cells.index.name), labels], axis=1)
    check(rows)
    features = None
    if flags.features:
        table = networks.features_table(flags.features, dialect, flags.features_dialect)
        features = networks.read_features(table, names, data, str(cells.name))
    result = transduce_checked(
        graph, settings, features, networks.read_start(start, rows) if start else None
    )
    return TransductionReport(weights, result, names.rename(cells.index.name), rows, rows.index)
