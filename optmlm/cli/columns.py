"""From a table's text cells to an estimator's features and targets."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from optmlm.cli import numerals
from optmlm.cli.console import say
from optmlm.cli.tables import Table, folded
from optmlm.errors import InputError, alternatives

DRESSED_NUMBER = re.compile(r"[^\w]{0,3}(?:[A-Z]{3} |R\$ ?)?\d[\d.,:/T '-]*[^\d]{0,6}")
"""Such as $5, 12%, 3 kg or a date: a quantity, which categories would misread."""

NO_LIMIT = {"inf": np.inf, "+inf": np.inf, "-inf": -np.inf}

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

    def limits(self, chunk: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
        """Numbers, where inf and -inf stand for no limit."""
        cells = chunk[[self.table.column(name) for name in names]]
        endless = cells.map(lambda cell: NO_LIMIT.get(cell.strip().lower(), 0.0))
        values = self.read(cells.where(endless == 0, "0"), names, {})
        return values + endless.loc[values.index].to_numpy()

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
    carried: Sequence[str] = ()


class TrainingData(NamedTuple):
    """Indexed by line. `carried` holds cells as typed, for incomplete rows too."""

    X: pd.DataFrame
    y: pd.DataFrame
    weights: pd.Series | None
    carried: pd.DataFrame


def training_data(reader: Reader, roles: Roles, labels: bool = False) -> TrainingData:
    """With `labels`, the targets are classes, which stay as typed."""
    table = reader.table
    targets, carried = (list(map(table.column, names)) for names in (roles.targets, roles.carried))
    if len(set(targets)) < len(targets) or (labels and len(targets) > 1):
        raise InputError(f"Give {'a classifier one target' if labels else 'each target once'}.")
    weight = [table.column(roles.weight)] if roles.weight else []
    taken = [*targets, *weight, *carried, *map(table.column, roles.left_out)]
    features = [table.column(name) for name in table.columns if name not in taken]
    if not features:
        raise InputError(f"{table.source} has no column left to predict from.")
    for name in (name for name in features if folded(name) in ("id", "index", "unnamed: 0")):
        say(f"Warning: {name!r} counts as a feature. If it is none, pass --id or --ignore for it.")

    parts: list[tuple[pd.DataFrame, pd.DataFrame]] = []
    for chunk in table.chunks():
        if not parts:
            text = _text_columns(table, chunk, features, roles.text)
            for name in [] if labels else targets:
                _require_numbers(table, chunk[name])
        kinds = dict.fromkeys(text + targets * labels)
        parts.append((reader.read(chunk, features + targets + weight, kinds), chunk[carried]))
    values, cells = (pd.concat(each) for each in zip(*parts, strict=True))
    reader.report("left out")
    if values.empty:
        raise InputError(f"{table.source} has no complete row.")
    for name in text + targets * labels:
        warn_of_twins(values[name])
    X = values[features].astype(dict.fromkeys(text, "category"))
    return TrainingData(X, values[targets], values[weight[0]] if weight else None, cells)


def _text_columns(
    table: Table, chunk: pd.DataFrame, features: Sequence[str], declared: Sequence[str]
) -> list[str]:
    """The features that the user declares to be text, and those with no number in them."""
    wanted, found = [table.column(name) for name in declared], []
    for name in (name for name in features if name not in wanted):
        cells = _filled(chunk[name])
        if cells.empty:
            raise InputError(f"{table.source}: column {name!r} is empty. Pass --ignore for it.")
        words = _words(cells)
        if 2 * len(words) <= len(cells):
            continue
        _refuse_units(table, words, "pass --text or --ignore for that column")
        if len(words) < len(cells):
            raise InputError(
                f"{_first(table, words)} is not a number, and other cells in the column are. Pass "
                "--text if these are categories, or --ignore."
            )
        if cells.nunique() > max(10, 0.8 * len(cells)):
            raise InputError(
                f"{_first(table, cells)} is text, and nearly every row has its own. Pass --id or "
                "--ignore for that column, or --text if these are categories."
            )
        found.append(name)
    if found:
        say(f"{table.source}: read as categories: {', '.join(map(repr, found))}.")
    return [name for name in features if name in wanted or name in found]


def _require_numbers(table: Table, column: pd.Series) -> None:
    cells = _filled(column)
    if 2 * len(words := _words(cells)) > len(cells):
        _refuse_units(table, words, "pass --kind mlm-classifier if these are classes")
        raise InputError(
            f"{_first(table, words)} is not a number, nor is most of the column. To predict "
            "classes, pass --kind mlm-classifier."
        )


def _refuse_units(table: Table, words: pd.Series, otherwise: str) -> None:
    if words.map(DRESSED_NUMBER.fullmatch).notna().mean() > 0.5:
        raise InputError(
            f"{_first(table, words)} is not a plain number. Remove the units or turn dates into "
            f"numbers, or {otherwise}."
        )


def _filled(column: pd.Series) -> pd.Series:
    cells = column.str.strip()
    return cells[cells != ""]


def _words(cells: pd.Series) -> pd.Series:
    """The cells that are not numbers."""
    doubtful = cells[pd.to_numeric(cells, errors="coerce").isna()]
    return doubtful[~doubtful.map(numerals.is_numeral).astype(bool)]


def _first(table: Table, cells: pd.Series) -> str:
    return f"{table.place(cells.index[0], str(cells.name))}: {cells.iloc[0]!r}"


def warn_of_twins(column: pd.Series) -> None:
    values = pd.Series(column.unique())
    twins = values[values.map(folded).duplicated(keep=False)]
    if len(twins):
        pair = twins.iloc[np.argsort(twins.map(folded).to_numpy(), kind="stable")[:2]]
        say(f"Warning: in column {column.name!r}, {' and '.join(map(repr, pair))} count as two.")
