"""Edge lists and label tables. Ids and labels stay as typed."""

from collections.abc import Sequence
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
from scipy import sparse

from optmlm.cli.console import say
from optmlm.cli.io.categories import is_bare_na
from optmlm.cli.io.headers import ROW_NAMES
from optmlm.cli.io.tables import Table
from optmlm.errors import InputError
from optmlm.preprocessing import folded

EDGE_ENDS = [("source", "target"), ("from", "to"), ("src", "dst"), ("u", "v")]
USUAL_NAMES = {"node", "id", "name", "label", "class", *(n for pair in EDGE_ENDS for n in pair)}


def read_edges(
    table: Table, weight: str | None, add_directions: bool, directed: bool = False
) -> tuple[Any, pd.Index]:
    """The weight matrix, and its nodes in order of appearance."""
    weight = table.column(weight) if weight else _column_among(table, ["weight"])
    named = [[_column_among(table, [name]) for name in pair] for pair in EDGE_ENDS]
    others = [name for name in table.columns if name not in (weight, ROW_NAMES)]
    ends = next(([a, b] for a, b in named if a and b), others)
    if len(ends) < 2:
        raise InputError(f"{table.source} needs two columns, source and target. See --separator.")
    if len(ends) > 2:
        _require_header(table, ends, np.array([]))
        raise InputError(
            f"{table.source}: which of {', '.join(map(repr, ends))} are the edges' ends? Name "
            "them 'source' and 'target', or pass --edge-weight for a third column."
        )
    if unused := [name for name in others if name not in ends and not weight]:
        say(f"{table.source}: every edge has weight 1. To use {unused[0]!r}, pass --edge-weight.")
    table.expect_numbers({weight} - {*ends} if weight else ())
    pairs: list[pd.DataFrame] = []
    values = []
    for chunk in table.chunks([*ends, weight or ""]):
        if not pairs:
            _require_one_header(table, chunk)
        pairs.append(pd.concat([_ids(table, chunk, name) for name in ends], axis=1))
        values.append(table.numbers(chunk, [weight])[weight] if weight else np.ones(len(chunk)))
    cells = pd.concat(pairs)
    weights = pd.Series(np.concatenate(values), cells.index)
    if line := _first_line(weights < 0):
        raise table.refusal(line, str(weight), f"{weights[line]:g} is negative")
    codes, nodes = pd.factorize(cells.to_numpy().ravel())
    _require_header(table, ends, nodes)
    _mention_header(table, ends)
    if len(cells) > 2 and np.count_nonzero(codes < 2) == 2:
        say(
            f"{table.source}, line {cells.index[0]}: {nodes[0]!r} and {nodes[1]!r} have no other "
            "edge. If that is a second header, remove it."
        )
    add_directions |= directed
    joined = codes.reshape(-1, 2)
    edges = pd.DataFrame(
        joined if add_directions else np.sort(joined), cells.index, ["low", "high"]
    )
    if line := _first_line(cells.duplicated()):
        say(f"{table.source}: an edge that is listed again counts once. The first is line {line}.")
    edges = edges.assign(weight=weights).drop_duplicates()
    if line := _first_line(edges.duplicated(["low", "high"])):
        advice = "" if add_directions else ", or pass --undirected to add up its two directions"
        raise InputError(
            f"{table.source}, line {line}: the edge {tuple(cells.loc[line])} is listed before "
            f"with another weight. Give each edge one weight{advice}."
        )
    matrix = sparse.csr_array((edges.weight, (edges.low, edges.high)), (len(nodes), len(nodes)))
    return matrix if directed else matrix + matrix.T, pd.Index(nodes, dtype=object)


def read_label_table(table: Table, node: str | None, target: str | None) -> pd.DataFrame:
    """A column of nodes and one of labels, by line."""
    target = table.column(target) if target else _column_among(table, ["label", "class"])
    node = table.column(node) if node else _column_among(table, ["node", "id"])
    others = [name for name in table.columns if name not in (node, target)]
    if ROW_NAMES in others and len(others) > (not node) + (not target):
        others.remove(ROW_NAMES)
    node = node or (others.pop(0) if others else None)
    target = target or (others.pop(0) if len(others) == 1 else None)
    if not node or not target or node == target:
        raise InputError(
            f"{table.source} needs a column of nodes and one of labels. Name them 'node' and "
            f"'label', or pass --id and --target. See also {table.flag}separator."
        )
    cells = pd.concat(chunk[[node, target]] for chunk in table.chunks([node, target]))
    labels = cells[target].str.strip().mask(is_bare_na(cells[target]), "")
    return pd.concat([_ids(table, cells, node), labels], axis=1)


def labels_by_node(table: Table, rows: pd.DataFrame, nodes: pd.Index) -> pd.Series:
    """The label cells, once they are checked against the graph's nodes."""
    node, target = rows.columns
    _require_header(table, [target], rows[target].to_numpy())
    _require_header(table, [node], nodes)
    _mention_header(table, [node, target])
    rows = rows.assign(**{node: spelt_as_in(nodes, rows[node])})
    known = rows[rows[target] != ""].drop_duplicates()
    if line := _first_line(known.duplicated(node)):
        raise table.refusal(line, target, f"node {known[node][line]!r} already has another label")
    if line := _first_line(~known[node].isin(nodes)):
        raise InputError(
            f"{table.place(line, node)}: {known[node][line]!r} is not in the graph. Ids must match "
            f"as typed, like {nodes[0]!r}. To keep a node without edges, join it to itself."
        )
    rows = pd.concat([known, rows]).drop_duplicates(node).sort_index()
    return rows.set_index(node)[target]


def spelt_as_in(nodes: pd.Index, ids: pd.Series) -> pd.Series:
    """Some programs write å as one character, and others as an a and a ring."""
    if ids.isin(nodes).all():
        return ids
    spelling = {normalize("NFC", node): node for node in nodes}
    return ids.where(ids.isin(nodes), ids.map(lambda id_: spelling.get(normalize("NFC", id_), id_)))


def _first_line(holds: pd.Series) -> int | None:
    return holds.idxmax() if holds.any() else None


def _column_among(table: Table, names: Sequence[str]) -> str | None:
    return next(map(table.column, filter(table.has, names)), None)


def _ids(table: Table, chunk: pd.DataFrame, name: str) -> pd.Series:
    cells = chunk[table.column(name)].str.strip()
    if line := _first_line(cells == ""):
        raise table.refusal(line, name, "the cell is empty")
    return cells


def _require_header(table: Table, names: Sequence[str], values: Any) -> None:
    """A file with no header would lose its first row without a sign."""
    for name in names:
        if folded(name) not in USUAL_NAMES and (name.isdigit() or (values == name).any()):
            raise InputError(
                f"{table.source} seems to have no header: {name!r} looks like data. Add a first "
                "line, such as source,target or node,label."
            )


def _require_one_header(table: Table, rows: pd.DataFrame) -> None:
    """Group names may stand above the columns' own."""
    names = {folded(str(cell)) for cell in rows.iloc[0]} & {*EDGE_ENDS[0], *EDGE_ENDS[1], "weight"}
    if len(names) > 1 and USUAL_NAMES.isdisjoint(map(folded, table.columns)):
        line = rows.index[0]
        raise InputError(f"{table.source}, line {line} looks like the header. See --header-line.")


def _mention_header(table: Table, names: Sequence[str]) -> None:
    if USUAL_NAMES.isdisjoint(map(folded, names)):
        say(
            f"{table.source}, line {table.header_line}: {names[0]!r} and {names[1]!r} are taken "
            "for the header. If they are data, add a line above, such as source,target or "
            "node,label."
        )
