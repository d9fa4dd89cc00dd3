"""GraphML files: the graph, its labels and its weights."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import networkx as nx
import pandas as pd

from optmlm.cli.console import say
from optmlm.cli.tables import folded
from optmlm.errors import InputError, unknown


def read(path: Path) -> Any:
    try:
        graph = nx.read_graphml(path)
    except (ParseError, nx.NetworkXError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"{path} is not valid GraphML: {error}.") from error
    if graph.is_directed():
        raise InputError(
            f"{path} is a directed graph. If direction does not matter, set its edgedefault to "
            '"undirected".'
        )
    if not graph:
        raise InputError(f"{path} has no nodes.")
    for kind, members in {"node": graph.nodes, "edge": graph.edges}.items():
        for *_, attributes in members(data=True):
            attributes.update(graph.graph.get(f"{kind}_default", {}) | attributes)
    return graph


def label_cells(graph: Any, path: Path, target: str) -> pd.Series:
    names = sorted({name for _, values in graph.nodes(data=True) for name in values})
    if not (found := _attribute(target, names)):
        raise unknown("node attribute", target, names, f" in {path} (see --target)")
    text = {
        node: str(value).removesuffix(".0" if isinstance(value, float) else "").strip()
        for node, value in nx.get_node_attributes(graph, found).items()
        if pd.notna(value)
    }
    return pd.Series(text, name=found, dtype=object).rename_axis("node")


def weight_attribute(graph: Any, path: Path, weight: str | None) -> str | None:
    """The edge attribute that holds the weights, if there is one."""
    names = sorted({name for *_, values in graph.edges(data=True) for name in values} - {"id"})
    if found := _attribute(weight or "weight", names):
        return found
    if weight:
        raise unknown("edge attribute", weight, names, f" in {path} (see --weight)")
    if names:
        say(f"{path}: every edge has weight 1. To use {names[0]!r}, pass --weight.")
    return None


def _attribute(wanted: str, names: Sequence[str]) -> str | None:
    alike = (name for name in names if folded(name) == folded(wanted))
    return wanted if wanted in names else next(alike, None)
