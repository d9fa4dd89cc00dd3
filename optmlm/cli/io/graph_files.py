"""GraphML, GML, Pajek and Matrix Market. Libraries read them; what they would lose is mended first
or refused by name."""

import re
from collections.abc import Callable, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import networkx as nx
import pandas as pd
from scipy import io, sparse

from optmlm._utils.arrays import require_memory
from optmlm.cli.console import say
from optmlm.cli.io.typed_formats import reading
from optmlm.errors import InputError, unknown
from optmlm.graph import undirected
from optmlm.preprocessing import folded

FLOATS_A_NODE = 100


def _graphml(path: Path, encoding: str) -> Any:
    root = ElementTree.parse(path).getroot()
    if len(graphs := root.findall("{*}graph")) != 1:
        raise InputError(f"{path} holds {len(graphs)} graphs. Save one to a file of its own.")
    for node in root.findall(".//{*}node"):  # networkx passes over a nested graph
        for inner in node.findall("{*}graph"):
            graphs[0].extend(part for part in inner if part.tag.endswith(("node", "edge")))
            node.remove(inner)
        node.attrib.pop("yfiles.foldertype", None)
    for key in root.findall("{*}key"):
        key.attrib = {"attr.name": key.get("id", ""), "attr.type": "string"} | key.attrib
        if key.get("for", "all") == "all":  # networkx applies a default to one kind only
            twin = deepcopy(key)
            twin.attrib |= {"for": "edge", "id": f"{key.get('id')} for edges"}
            key.set("for", "node")
            root.append(twin)
        if not key.findtext("{*}default", "absent"):
            del key[:]
    graph = nx.parse_graphml(ElementTree.tostring(root, "unicode"))
    for kind, members in {"node": graph.nodes, "edge": graph.edges}.items():
        for *_, attributes in members(data=True):
            attributes.update(graph.graph.get(f"{kind}_default", {}) | attributes)
    return graph


def _gml(path: Path, encoding: str) -> Any:
    return nx.parse_gml(path.read_text(encoding), label=None)


def _pajek(path: Path, encoding: str) -> Any:
    lines = [line.strip() for line in path.read_text(encoding).splitlines()]
    lines = [line for line in lines if line and not line.startswith("%")]
    # An empty *Arcs above *Edges is usual, and would make networkx take the edges for arcs.
    text = re.sub(r"(?im)^\*(arcs|edges)\s*?(\n(?=\*)|\Z)", "", "\n".join(lines))
    sections = [name.lower() for name in re.findall(r"(?m)^\*(\w+)", text)]
    links = [name for name in sections if name not in ("network", "vertices")]
    if links not in ([], ["edges"], ["arcs"], ["matrix"]):
        found = " and ".join(f"*{name.title()}" for name in links)
        raise InputError(f"{path} has {found}. Save it with one *Edges, *Arcs or *Matrix section.")
    graph = nx.parse_pajek(text.strip())
    if (count := re.search(r"(?im)^\*vertices\s+(\d+)", text)) and len(graph) != int(count[1]):
        raise InputError(
            f"{path} declares {count[1]} vertices, and names {len(graph)}. List each under "
            "*Vertices, with a name of its own."
        )
    return _folded_if_symmetric(graph) if links == ["matrix"] else graph


def _matrix_market(path: Path, encoding: str) -> Any:
    n_rows, n_columns, n_entries, *_ = io.mminfo(path)
    if n_rows != n_columns:
        raise InputError(f"{path} is a {n_rows:,} by {n_columns:,} matrix. A graph's is square.")
    require_memory(FLOATS_A_NODE * (n_rows + n_entries), f"Reading {path}", "Use a smaller graph.")
    matrix = sparse.csr_array(io.mmread(path))
    kind = nx.DiGraph if (matrix != matrix.T).nnz else nx.Graph
    say(f"{path}: the nodes are the rows, counted from 1.")
    return nx.convert_node_labels_to_integers(nx.from_scipy_sparse_array(matrix, False, kind), 1)


def _folded_if_symmetric(graph: Any) -> Any:
    weights = nx.to_scipy_sparse_array(graph)
    return graph if (weights != weights.T).nnz else nx.Graph(graph)


# By extension: the format, its reader, and where its nodes' names may be. None is the node itself.
FORMATS: dict[str, tuple[str, Callable[[Path, str], Any], list[str | None]]] = {
    ".graphml": ("valid GraphML", _graphml, [None, "name"]),
    ".xml": ("valid GraphML", _graphml, [None, "name"]),
    ".gml": ("valid GML", _gml, ["label", "name", None]),
    ".net": ("a Pajek network that lists its vertices", _pajek, [None, "id"]),
    ".paj": ("a Pajek network that lists its vertices", _pajek, [None, "id"]),
    ".mtx": ("a Matrix Market file", _matrix_market, [None]),
}


def is_graph_file(path: Path) -> bool:
    return path.suffix.lower() in FORMATS


def read_graph(
    path: Path, encoding: str | None, add_directions: bool, directed: bool = False
) -> Any:
    kind, read, _ = FORMATS[path.suffix.lower()]
    path.stat()  # SciPy's word for a missing file would not name the cause
    with reading(path, kind):
        graph = read(path, encoding or "utf-8-sig")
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
        names = {node: _text(name) for node, name in dict(values).items() if name is not None}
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
    text = {node: _text(value) for node, value in values.items() if value == value}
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
            raise unknown("edge attribute", weight, names, f" in {path} (see --weight)")
        if names:
            say(f"{path}: every edge has weight 1. To use {names[0]!r}, pass --weight.")
        return None
    if n_without := sum(found not in values for values in edges):
        say(f"{path}: {n_without:,} of {len(edges):,} edges have no {found!r}, and count 1.")
    with reading(path, f"a graph with numbers for its edges' {found!r}"):
        for values in edges:
            values[found] = float(values.get(found, 1))
    return found


def _text(value: Any) -> str:
    return str(value).removesuffix(".0" if isinstance(value, float) else "").strip()


def _attribute(wanted: str, names: Sequence[str]) -> str | None:
    alike = (name for name in names if folded(name) == folded(wanted))
    return wanted if wanted in names else next(alike, None)
