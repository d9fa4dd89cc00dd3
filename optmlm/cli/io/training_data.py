"""Which of a table's columns and rows an estimator is fitted to."""

from collections.abc import Sequence

import pandas as pd

from optmlm.cli.console import say
from optmlm.cli.io import headers, totals
from optmlm.cli.io.categories import class_labels, warn_of_near_duplicates
from optmlm.cli.io.tables import Table
from optmlm.cli.io.typed_columns import ColumnReader, Lines
from optmlm.config import DataTable
from optmlm.errors import InputError
from optmlm.preprocessing import folded
from optmlm.preprocessing.kinds import kind_of, named_like_id, written_kind
from optmlm.preprocessing.notation import is_missing, is_numeral


def training_data(
    reader: ColumnReader, data: DataTable, labels: bool = False, carried: Sequence[str] = ()
) -> tuple[pd.DataFrame, pd.DataFrame, pd.Series | None, pd.DataFrame]:
    """X, y, the weights, and the `carried` cells of every row, all indexed by line. With `labels`,
    the targets are classes, which stay as typed."""
    table = reader.table
    table.require([*data.target, *carried, *data.ignore, *data.id, *data.text])
    targets, carried = (list(map(table.column, names)) for names in (data.target, carried))
    if len(set(targets)) < len(targets) or (labels and len(targets) > 1):
        raise InputError(f"Give {'a classifier one target' if labels else 'each target once'}.")
    weight = [table.column(data.weight)] if data.weight else []
    if set(weight) & set(targets):
        raise InputError(f"{table.source}: column {weight[0]!r} is asked for twice.")
    # A column of bounds belongs to the queries, and need not be in the training table.
    left_out = [*data.ignore, *data.id, *filter(table.has, data.bound_columns), headers.ROW_NAMES]
    taken = [*targets, *weight, *carried, *map(table.column, filter(table.has, left_out))]
    features = [table.column(name) for name in table.columns if name not in taken]
    if not features:
        advice = f" See {table.flag}separator." * (len(table.columns) == 1)
        raise InputError(f"{table.source} has no column left to predict from.{advice}")

    text = {*map(table.column, data.text), *table.categorical} & set(features)
    names = features + targets + weight
    given = dict.fromkeys([*text, *targets * labels], "category")
    chunks, found, summaries = _chunks_and_types(table, names, given, carried)
    types = {name: found[name] if name in features else given.get(name, "number") for name in names}
    values = _values(reader, chunks, types, found, weight)
    if labels:
        values[targets[0]] = class_labels(values[targets[0]])
    numbers = values[[name for name in features + targets if types[name] == "number"]]
    if len(lines := totals.without_totals(numbers, summaries, table.source)) < len(values):
        values = values.loc[lines]
    values = _with_targets(reader.complete(values), targets, table)
    reader.report("left out")
    if values.empty:
        raise InputError(f"{table.source} has no complete row.")

    X = values[features].copy(deep=False)
    for name in (name for name in features if types[name] in ("category", "boolean")):
        X[name] = X[name].astype(types[name])
        if types[name] == "category":
            warn_of_near_duplicates(X[name], f"in column {name!r}")
    for name in (name for name in features if folded(name) in ("id", "index", "unnamed: 0")):
        if kind_of(X[name]) != "id":
            say(f"Warning: {name!r} counts as a feature. If it is none, pass --id or --ignore.")
    cells = pd.concat(chunk[carried] for chunk in chunks)
    return X, values[targets], values[weight[0]] if weight else None, cells


def _chunks_and_types(
    table: Table, names: list[str], given: dict[str, str], carried: list[str]
) -> tuple[list[pd.DataFrame], dict[str, str], pd.DataFrame]:
    """Also the rows that may be totals. The first chunk settles numbers and categories, and
    any other column is judged by all its cells."""
    needed, open_names = list(dict.fromkeys(names + carried)), [n for n in names if n not in given]
    table.expect_numbers([name for name in open_names if not named_like_id(name)])
    chunks: list[pd.DataFrame] = []
    summaries = []
    for chunk in table.chunks(needed, kept=True):
        if not chunks:
            types = {name: written_kind(chunk[name]) for name in open_names}
            numeric = {n for n in open_names if types[n] == "number" and not named_like_id(n)}
            table.expect_numbers(numeric)
        chunks.append(chunk[needed])
        summaries.append(totals.summary_rows(chunk))
    for name in set(open_names) - numeric:
        if chunks[0][name].dtype != object:  # it has only missing values there
            chunks[0][name] = pd.Series("", chunks[0].index, object)
        if len(chunks) > 1 and types[name] != "category":
            types[name] = written_kind(pd.concat(chunk[name] for chunk in chunks))
    return chunks, types | given, pd.concat(summaries)


def _values(
    reader: ColumnReader,
    chunks: list[pd.DataFrame],
    types: dict[str, str],
    found: dict[str, str],
    required: list[str],
) -> pd.DataFrame:
    """All the rows, or one error for all the bad columns. `found` is what the cells look like."""
    table, faults = reader.table, {}
    for name, kind in found.items():
        if kind == "empty" and (reader.lenient or types[name] != kind):
            raise InputError(f"{table.source}: column {name!r} is empty. Leave it out.")
        if kind == "quantity":
            otherwise = "--text or --ignore" if types[name] == kind else "--kind mlm-classifier"
            faults[name] = (
                f"{_first_word(table, chunks, name)} is not a plain number. Remove the units, or "
                f"pass {otherwise}."
            )
        elif types[name] == "number" and kind not in ("number", "empty"):
            faults[name] = (
                f"{_first_word(table, chunks, name)} is not a number, nor is most of the column. "
                "To predict classes, fit with --kind mlm-classifier."
            )
    readable = {n: "number" if t == "empty" else t for n, t in types.items() if n not in faults}
    # A date far down may be the one that shows whether the day comes first.
    dates = {name: readable.pop(name) for name, kind in types.items() if kind == "date"}
    # Numbers that stand side by side stay one array, which the later steps need not copy.
    readable = dict(sorted(readable.items(), key=lambda pair: pair[1] != "number"))
    parts = [reader.typed(chunk, readable, required) for chunk in chunks]
    whole, cell_faults = reader.typed(pd.concat(chunk[list(dates)] for chunk in chunks), dates)
    for _, each in reversed(parts):
        cell_faults |= each
    remedy = f"{table.remedy} For a column of categories, pass --text." if cell_faults else ""
    table.refuse({n: (faults | cell_faults)[n] for n in types if n in faults | cell_faults}, remedy)
    values = pd.concat(part for part, _ in parts)
    return pd.concat([values, whole], axis=1) if dates else values


def _first_word(table: Table, chunks: list[pd.DataFrame], name: str) -> str:
    cells = (pair for chunk in chunks for pair in chunk[name].items())
    line, cell = next((n, c) for n, c in cells if not (is_missing(c) or is_numeral(c)))
    return f"{table.place(line, name)}: {cell.strip()!r}"


def _with_targets(values: pd.DataFrame, targets: list[str], table: Table) -> pd.DataFrame:
    if not (missing := values[targets].isna().to_numpy().any(axis=1)).any():
        return values
    (lines := Lines()).add(values.index[missing])
    say(f"{table.source}: {lines.count:,} row(s) with no target left out: {lines}.")
    return values[~missing]
