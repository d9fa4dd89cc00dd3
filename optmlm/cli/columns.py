"""From a table's text cells to an estimator's features and targets."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from optmlm.cli import numerals
from optmlm.cli.console import say
from optmlm.cli.tables import Table, folded
from optmlm.errors import InputError, alternatives

DRESSED_NUMBER = re.compile(r"[^\w]{0,3}(?:[A-Z]{3} |R\$ ?)?\d[\d.,:/T '-]*[^\d]{0,6}")
"""Such as $5, 12%, 3 kg or a date: a quantity, which categories would misread."""

Categories = Mapping[str, Collection[str] | None]
"""The text columns, each with the values that it may hold, or None for any."""


class Reader:
    """Reads chunks of one table, and keeps count of the rows that it was told to drop."""

    def __init__(self, table: Table, drop_incomplete: bool | None = None) -> None:
        """`drop_incomplete` is None for a verb without that flag."""
        self.table, self.lenient = table, bool(drop_incomplete)
        if drop_incomplete is False:
            table.remedy = "Fix the cell, or pass --drop-incomplete."
        self._dropped: list[int] = []

    def read(self, chunk: pd.DataFrame, names: Sequence[str], text: Categories) -> pd.DataFrame:
        numeric = [name for name in names if name not in text]
        values = self.table.numbers(chunk, numeric, lenient=self.lenient)
        for name, known in text.items():
            values[name] = self._categories(chunk[self.table.column(name)], known)
        incomplete = values.isna().any(axis=1)
        self._dropped += values.index[incomplete].tolist()
        return values.loc[~incomplete, list(names)]

    def _categories(self, cells: pd.Series, known: Collection[str] | None) -> pd.Series:
        meanings = {cell: _meaning(cell.strip(), known) for cell in cells.unique()}
        values = cells.map(meanings).astype(object)
        for line in [] if self.lenient else values.index[values.isna()][:1]:
            cell = cells[line].strip()
            problem = f"{cell!r} was not in the training data" if cell else "the cell is empty"
            if cell and known and len(known) <= 12:
                problem += f", which has {alternatives(known)}"
            raise self.table.refusal(line, str(cells.name), problem)
        return values

    def report(self, fate: str) -> None:
        if lines := self._dropped:
            shown = ", ".join(map(str, lines[:10])) + ", ..." * (len(lines) > 10)
            say(f"{self.table.source}: {len(lines):,} incomplete row(s) {fate}: line {shown}.")


def _meaning(cell: str, known: Collection[str] | None) -> str | None:
    if known is None or cell in known:
        return cell or None
    alike = [value for value in known if folded(value) == folded(cell)]
    return alike[0] if len(alike) == 1 else None


@dataclass(frozen=True)
class Roles:
    """Column names, as the user typed them."""

    targets: Sequence[str]
    left_out: Sequence[str]
    text: Sequence[str]
    weight: str | None = None


def training_data(
    reader: Reader, roles: Roles, labels: bool
) -> tuple[pd.DataFrame, pd.DataFrame, pd.Series | None]:
    """The features, the targets and the weights. Labels stay as typed."""
    table = reader.table
    targets = [table.column(name) for name in roles.targets]
    if not targets:
        raise InputError("Name the column to predict: pass --target, or set target in [data].")
    if len(set(targets)) < len(targets) or (labels and len(targets) > 1):
        raise InputError(f"Give {'a classifier one target' if labels else 'each target once'}.")
    weight = [table.column(roles.weight)] if roles.weight else []
    features = feature_columns(table, [*targets, *weight, *roles.left_out])

    parts: list[pd.DataFrame] = []
    for chunk in table.chunks():
        if not parts:
            text = text_columns(table, chunk, features, roles.text)
            for name in [] if labels else [n for n in targets if _is_text(chunk[n])]:
                raise InputError(
                    f"{table.source}, line {chunk.index[0]}, column {name!r}: "
                    f"{chunk[name].iloc[0]!r} is not a number, nor is the rest of the column. "
                    "To predict classes, pass --kind mlm-classifier."
                )
        kinds = dict.fromkeys(text + targets * labels)
        parts.append(reader.read(chunk, features + targets + weight, kinds))
    values = pd.concat(parts)
    reader.report("left out")
    if values.empty:
        raise InputError(f"{table.source} has no complete row.")
    for name in text + targets * labels:
        _warn_of_twins(values[name])
    X = values[features].astype(dict.fromkeys(text, "category"))
    return X, values[targets], values[weight[0]] if weight else None


def feature_columns(table: Table, others: Sequence[str]) -> list[str]:
    taken = [table.column(name) for name in others]
    features = [table.column(name) for name in table.columns if name not in taken]
    if not features:
        raise InputError(f"{table.source} has no column left to predict from.")
    return features


def text_columns(
    table: Table, chunk: pd.DataFrame, features: Sequence[str], declared: Sequence[str]
) -> list[str]:
    """The features that the user declares to be text, and those with no number in them."""
    wanted = [table.column(name) for name in declared]
    found = [name for name in features if name not in wanted and _is_text(chunk[name])]
    for name in found:
        cells = chunk[name].str.strip()
        cells = cells[cells != ""]
        place = f"{table.source}, line {cells.index[0]}, column {name!r}: {cells.iloc[0]!r}"
        if cells.map(DRESSED_NUMBER.fullmatch).notna().mean() > 0.5:
            raise InputError(
                f"{place} is not a plain number. Remove the units or turn dates into numbers, or "
                "pass --text or --ignore for that column."
            )
        if cells.nunique() > max(10, 0.8 * len(cells)):
            raise InputError(
                f"{place} is text, and nearly every row has its own. Pass --id or --ignore for "
                "that column, or --text if these are categories."
            )
    if found:
        say(f"{table.source}: read as categories: {', '.join(map(repr, found))}.")
    return [name for name in features if name in wanted or name in found]


def _is_text(cells: pd.Series) -> bool:
    return bool("".join(cells).strip()) and not any(map(numerals.is_numeral, cells))


def _warn_of_twins(column: pd.Series) -> None:
    values = pd.Series(column.unique())
    twins = values[values.map(folded).duplicated(keep=False)]
    if len(twins):
        pair = twins.iloc[np.argsort(twins.map(folded).to_numpy(), kind="stable")[:2]]
        say(f"Warning: in column {column.name!r}, {' and '.join(map(repr, pair))} count as two.")
