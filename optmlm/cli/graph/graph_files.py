"""A graph file as a network: its nodes' names, its labels and its weights."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import networkx as nx
import pandas as pd

from optmlm.cli.console import say
from optmlm.cli.io.formats import graphs
from optmlm.cli.io.layout import as_cell, reading
from optmlm.errors import InputError, unknown
from optmlm.graph import undirected
from optmlm.preprocessing import folded

# By extension: the format, its reader, and where its nodes' names may be. None is the node itself.
FORMATS: dict[str, tuple[str, Callable[[Path, str | None], Any], list[str | None]]] = {
    ".graphml": ("valid GraphML", graphs.read_graphml, [None, "name", "caption"]),
    ".xml": ("valid GraphML", graphs.read_graphml, [None, "name", "caption"]),
    ".gml": ("valid GML", graphs.read_gml, ["label", "name", None]),
    ".net": ("a Pajek network", graphs.read_pajek, [None, "id"]),
    ".paj": ("a Pajek network", graphs.read_pajek, [None, "id"]),
    ".mtx": ("a Matrix Market file", graphs.read_matrix_market, [None]),
}


def is_graph_file(path: Path) -> bool:
    return path.suffix.lower() in FORMATS


def read_graph(
    path: Path, encoding: str | None, add_directions: bool, directed: bool = False
) -> Any:
    kind, read, _ = FORMATS[path.suffix.lower()]
    if path.is_file() and not path.stat().st_size:
        raise InputError(f"{path} is empty.")
    with reading(path, kind):
        graph = read(path, encoding)
    if not graph:
        raise InputError(f"{path} has no nodes.")
    if directed and not graph.is_directed():
        raise InputError(f"{path} is an undirected graph. Leave out --directed.")
    if graph.is_directed() and not (add_directions or directed):
        raise InputError(
            f"{path} is a directed graph. Pass --directed to learn from the directions. To add up "
            "each edge's two directions, pass --undirected."
        )
    return undirected(graph) if graph.is_directed() and add_directions else graph


def with_names(graph: Any, path: Path, chosen: str | None, target: str | None, used: Any) -> Any:
    """The graph with its nodes named by the attribute `chosen`, or else in the first usual way
    that has the names that a label table has `used`."""
    usual = [each for each in FORMATS[path.suffix.lower()][2] if each is None or each != target]
    options = []
    for way in [chosen] if chosen else usual:
        values = {node: node for node in graph} if way is None else graph.nodes(data=way)
        names = {
            node: as_cell(name).strip() for node, name in dict(values).items() if name is not None
        }
        if len(set(names.values())) == len(graph):
            options.append((way, names))
    if not options:
        raise InputError(f"{path}: not every node has a {chosen or 'name'!r} of its own. See --id.")
    way, names = max(options, key=lambda option: len(set(used) & set(option[1].values())))
    if way != options[0][0]:
        say(f"{path}: the labels name the nodes by their {way or 'id'!r}.")
    return graph if all(k == v for k, v in names.items()) else nx.relabel_nodes(graph, names)


def node_attribute(graph: Any, path: Path, wanted: str, flag: str | None) -> str | None:
    """Its spelling in the file. If it is absent, that is an error for a `flag`."""
    names = sorted({name for _, values in graph.nodes(data=True) for name in values})
    if not (found := _attribute(wanted, names)) and flag:
        raise unknown("node attribute", wanted, names, f" in {path} (see {flag})")
    return found


def labels_in(graph: Any, path: Path, attribute: Any) -> pd.Series:
    values = nx.get_node_attributes(graph, attribute)
    text = {node: as_cell(value).strip() for node, value in values.items() if value == value}
    if len(set(text.values()) - {""}) == len(graph) > 2:
        raise InputError(
            f"{path}: every node has its own {attribute!r}, so these are names. Pass --target for "
            "the attribute that holds the classes, or --labels."
        )
    return pd.Series(text, name=attribute, dtype=object).rename_axis("node")


def weight_attribute(graph: Any, path: Path, weight: str | None) -> str | None:
    """The edge attribute that holds the weights, if there is one. Text in it becomes numbers."""
    edges = [values for *_, values in graph.edges(data=True)]
    names = sorted({name for values in edges for name in values} - {"id"})
    if not (found := _attribute(weight or "weight", names)):
        if weight:
            raise unknown("edge attribute", weight, names, f" in {path} (see --edge-weight)")
        if names:
            say(f"{path}: every edge has weight 1. To use {names[0]!r}, pass --edge-weight.")
        return None
    if n_without := sum(found not in values for values in edges):
        say(f"{path}: {n_without:,} of {len(edges):,} edges have no {found!r}, and count 1.")
    with reading(path, f"a graph with numbers for its edges' {found!r}"):
        for values in edges:
            values[found] = float(values.get(found, 1))
    return found


def _attribute(wanted: str, names: Sequence[str]) -> str | None:
    alike = (name for name in names if folded(name) == folded(wanted))
    return wanted if wanted in names else next(alike, None)
