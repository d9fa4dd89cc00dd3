"""GraphML, GML, Pajek and Matrix Market. Libraries read them; what they would lose is mended first
or refused by name."""

import re
from copy import deepcopy
from io import StringIO
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pandas as pd
from scipy import io, sparse

from optmlm._utils.arrays import Floats, require_memory
from optmlm.cli.console import say
from optmlm.cli.io.layout import Layout, decoding
from optmlm.errors import InputError
from optmlm.preprocessing import folded

FLOATS_A_NODE = 100
NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)"
EXPONENT = re.compile(rf'("[^"]*"|(?<!\S)#.*)|(?<![\w.+-])({NUMBER})[eEdD]([-+]?\d+)\b')


def read_graphml(path: Path, encoding: str | None) -> Any:
    root = ElementTree.parse(path).getroot()
    if len(graphs := root.findall("{*}graph")) != 1:
        raise InputError(f"{path} holds {len(graphs)} graphs. Save one to a file of its own.")
    nodes, edges = root.findall(".//{*}node"), root.findall(".//{*}edge")
    if (ids := pd.Index([node.get("id") for node in nodes])).has_duplicates:
        raise InputError(f"{path} has two nodes with the id {ids[ids.duplicated()][0]!r}.")
    for node in nodes:  # networkx passes over a nested graph
        for inner in node.findall("{*}graph"):
            graphs[0].extend(part for part in inner if part.tag.endswith(("node", "edge")))
            node.remove(inner)
        node.attrib.pop("yfiles.foldertype", None)
    for number, edge in enumerate(edges):  # of parallel edges with one id, it keeps the last
        edge.set("id", str(number))
    _keep_only_captions(root)
    for key in root.findall("{*}key"):
        key.attrib = {"attr.name": key.get("id", ""), "attr.type": "string"} | key.attrib
        if key.get("for", "all") == "all":  # networkx applies a default to one kind only
            twin = deepcopy(key)
            twin.set("for", "edge")
            key.set("for", "node")
            root.append(twin)
        if not key.findtext("{*}default", "absent"):
            del key[:]
    _own_ids_for_edges(root)
    graph = nx.parse_graphml(ElementTree.tostring(root, "unicode"), force_multigraph=True)
    for kind, members in {"node": graph.nodes, "edge": graph.edges}.items():
        for *_, attributes in members(data=True):
            attributes.update(graph.graph.get(f"{kind}_default", {}) | attributes)
    return graph


def _own_ids_for_edges(root: ElementTree.Element) -> None:
    """Of a node's key and an edge's with one id, networkx keeps the last."""
    keys = {key.get("id"): key for key in root.findall("{*}key[@for='edge']")}
    for data in root.findall(".//{*}edge/{*}data"):
        if data.get("key") in keys:
            data.set("key", f"{data.get('key')} for edges")
    for name, key in keys.items():
        key.set("id", f"{name} for edges")


def _keep_only_captions(root: ElementTree.Element) -> None:
    """Of yEd's drawing, which networkx would write over the attributes `label`, `x` and `y`."""
    for kind in ("node", "edge"):
        keys = [key for key in root.findall("{*}key") if key.get("for", "all") in (kind, "all")]
        is_taken = any(folded(key.get("attr.name", key.get("id", ""))) == "label" for key in keys)
        name, key_id = "caption" if is_taken else "label", f"{kind} caption"
        root.append(ElementTree.Element(f"{root.tag[:-7]}key", {"id": key_id, "for": kind}))
        root[-1].set("attr.name", name)
        for member in root.findall(f".//{{*}}{kind}"):
            for drawing in [data for data in member.findall("{*}data") if len(data)]:
                member.remove(drawing)
                if caption := drawing.findtext(f".//{{*}}{kind.title()}Label", "").strip():
                    member.insert(0, ElementTree.Element(drawing.tag, key=key_id))
                    member[0].text = caption


def read_gml(path: Path, encoding: str | None) -> Any:
    text = _with_plain_exponents(_text_of(path, encoding))
    # Few programs declare their parallel edges, and networkx refuses any that are not.
    text = re.sub(r'("[^"]*"|#.*)|\bgraph\s*\[', lambda m: m[1] or f"{m[0]} multigraph 1 ", text)
    return nx.parse_gml(text, label=None)


def read_pajek(path: Path, encoding: str | None) -> Any:
    lines = [line.strip() for line in _text_of(path, encoding).splitlines()]
    text = "".join(f"{line}\n" for line in lines if line and not line.startswith("%"))
    _, *parts = re.split(r"(?m)^\*(\w+)(.*)\n", text)
    sections = zip(map(str.title, parts[::3]), parts[1::3], parts[2::3], strict=True)
    # An empty *Arcs above *Edges is usual, and would make networkx take the edges for arcs.
    (first, count, listed), *links = (s for s in sections if s[2] or s[0] == "Vertices")
    kind, _, body = links[0] if links else ("Edges", "", "")
    if first != "Vertices" or len(links) > 1 or kind not in ("Edges", "Arcs", "Matrix"):
        found = " and ".join(f"*{name}" for name in [first, *(link[0] for link in links)])
        raise InputError(
            f"{path} has {found}. Save it with *Vertices and one *Edges, *Arcs or *Matrix section."
        )
    n_nodes = int(count.split()[0])  # a two-mode network also counts its first mode
    require_memory(FLOATS_A_NODE * n_nodes, f"Reading {path}", "Use a smaller graph.")
    named = {int(line.split()[0]): line for line in listed.splitlines() if len(line.split()) > 1}
    vertices = "".join(named.get(n, f"{n} {n}") + "\n" for n in range(1, n_nodes + 1))
    body = _with_plain_exponents(body)
    if kind == "Matrix":  # networkx takes only whole numbers there
        weights = _numbers(body.splitlines(), path)
        if weights.shape != (n_nodes, n_nodes):
            raise InputError(f"{path}: the *Matrix must have a row and a column for each vertex.")
        is_symmetric = (weights == weights.T).all()
        kind, weights = ("Edges", np.triu(weights)) if is_symmetric else ("Arcs", weights)
        body = "\n".join(f"{i + 1} {j + 1} {weights[i, j]}" for i, j in np.argwhere(weights))
    # It would take a weight that it cannot read for none. A letter starts a drawing's option.
    _numbers(["1", *re.findall(r"(?m)^\S+[ \t]+\S+[ \t]+([^\sa-zA-Z]\S*)", body)], path)
    graph = nx.parse_pajek(f"*Vertices {n_nodes}\n{vertices}*{kind}\n{body}")
    if len(graph) != n_nodes or len({*named.values()}) > n_nodes:
        raise InputError(
            f"{path} declares {n_nodes} vertices, and names {max(len(graph), len(named))}. Give "
            "each a name of its own, and join no others."
        )
    return graph


def read_matrix_market(path: Path, encoding: str | None) -> Any:
    banner, *lines = _text_of(path, encoding).splitlines()
    size, *lines = (line for line in lines if line.strip() and line.lstrip()[0] != "%")
    n_rows, n_columns, _, storage, field, symmetry = io.mminfo(StringIO(f"{banner}\n{size}\n"))
    if n_rows != n_columns:
        raise InputError(f"{path} is a {n_rows:,} by {n_columns:,} matrix. A graph's is square.")
    require_memory(FLOATS_A_NODE * (n_rows + len(lines)), f"Reading {path}", "Use a smaller graph.")
    # SciPy reads each entry only as far as it can, so it is given ones that NumPy has read whole.
    entries = _numbers(_with_plain_exponents("\n".join(lines)).splitlines(), path)
    width = 2 * (storage == "coordinate") + (field != "pattern")
    if field == "complex" or (lines and entries.shape[1] != width):
        raise InputError(
            f"{path}: each line must hold one {field} entry, and no weight is complex."
        )
    clean = StringIO()
    field = field if field == "pattern" else "real"
    header = f"%%MatrixMarket matrix {storage} {field} {symmetry}\n{size}"
    np.savetxt(clean, entries, "%.17g", header=header, comments="")
    matrix = sparse.csr_array(io.mmread(StringIO(clean.getvalue())))
    kind = nx.DiGraph if (matrix != matrix.T).nnz else nx.Graph
    say(f"{path}: the nodes are the rows, counted from 1.")
    return nx.convert_node_labels_to_integers(nx.from_scipy_sparse_array(matrix, False, kind), 1)


def _text_of(path: Path, encoding: str | None) -> str:
    with decoding(Layout(str(path)), encoding) as codec:
        return path.read_text(codec).removeprefix("\ufeff")


def _with_plain_exponents(text: str) -> str:
    """1e-05 and Fortran's 1.5D-03, outside quotes, in the one form that every library reads."""
    return EXPONENT.sub(lambda found: found[1] or f"{float(f'{found[2]}e{found[3]}'):.17e}", text)


def _numbers(lines: list[str], path: Path) -> Floats:
    try:
        return np.loadtxt(lines, comments="%", ndmin=2) if lines else np.empty((0, 1))
    except ValueError as error:
        problem = re.sub(r" at row.*", "", str(error))
        raise InputError(f"{path}: {problem}. Write plain numbers, such as 0.5.") from error
