"""From a table's cells to an estimator's features and targets."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from optmlm.cli.console import say
from optmlm.cli.io import numerals
from optmlm.cli.io.tables import Table
from optmlm.config import DataTable
from optmlm.errors import InputError, alternatives
from optmlm.preprocessing import Preprocessor, folded

DRESSED_NUMBER = re.compile(r"[^\w]{0,3}(?:[A-Z]{3} |R\$ ?)?\d[\d.,:/T '-]*[^\d]{0,6}")
"""Such as $5, 12%, 3 kg or a date: a quantity, which categories would misread."""

PADDED_NUMBER = re.compile(r"(-?)0*(\d+)(?:\.(\d*?)0*)?")
NO_LIMIT = {"inf": np.inf, "+inf": np.inf, "-inf": -np.inf}
BOOLEANS = {"true": "1", "false": "0"}


class Reader:
    """Reads chunks of one table, and keeps count of the rows that it was told to drop."""

    def __init__(self, table: Table, drop_incomplete: bool | None = None) -> None:
        """`drop_incomplete` is None for a verb without that flag."""
        self.table, self.lenient = table, bool(drop_incomplete)
        if drop_incomplete is False:
            table.remedy = "Fix the cell, or pass --drop-incomplete."
        self._dropped: list[int] = []

    def read(
        self,
        chunk: pd.DataFrame,
        names: Sequence[str],
        text: Sequence[str] = (),
        fitted: Preprocessor | None = None,
    ) -> pd.DataFrame:
        """The complete rows. With `fitted`, text must be a category that it knows."""
        numeric = [name for name in names if name not in text]
        values = self.table.numbers(chunk, numeric, lenient=self.lenient)
        for name in text:
            cells = chunk[self.table.column(name)]
            values[name] = self._categories(cells, fitted, names.index(name))
        incomplete = values.isna().any(axis=1)
        self._dropped += values.index[incomplete].tolist()
        return values.loc[~incomplete, list(names)]

    def limits(self, chunk: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
        """Numbers, where inf and -inf stand for no limit."""
        cells = chunk[[self.table.column(name) for name in names]]
        endless = cells.map(lambda cell: NO_LIMIT.get(cell.strip().lower(), 0.0))
        values = self.read(cells.where(endless == 0, "0"), names)
        return values + endless.loc[values.index].to_numpy()

    def _categories(self, cells: pd.Series, fitted: Preprocessor | None, j: int) -> pd.Series:
        places, distinct = pd.factorize(cells)
        meanings, known = distinct.str.strip().to_numpy(object), []
        unusable = meanings == ""
        if fitted is not None:
            known, codes = list(fitted.categories[j]), fitted.codes(j, meanings)
            meanings, unusable = np.array(known, object)[codes], unusable | (codes < 0)
        if unusable.any() and not self.lenient:
            line = cells.index[unusable[places]][0]
            cell = cells[line].strip()
            problem = f"{cell!r} was not in the training data" if cell else "the cell is empty"
            if cell and len(known) <= 12:
                problem += f", which has {alternatives(known)}"
            raise self.table.refusal(line, str(cells.name), problem)
        return pd.Series(np.where(unusable, None, meanings)[places], cells.index, object)

    def report(self, fate: str) -> None:
        if lines := self._dropped:
            shown = ", ".join(map(str, lines[:10])) + ", ..." * (len(lines) > 10)
            say(f"{self.table.source}: {len(lines):,} incomplete row(s) {fate}: line {shown}.")


def with_booleans(chunk: pd.DataFrame, features: Sequence[str]) -> pd.DataFrame:
    """True and false as 1 and 0, as in Python. Among numbers they stay words, and are refused."""
    chunk = chunk.copy(deep=False)
    for name in (name for name in features if chunk[name].dtype == object):
        cells = chunk[name].unique()
        if not any(map(numerals.is_numeral, cells)):
            digits = {cell: BOOLEANS.get(cell.strip().lower(), cell) for cell in cells}
            chunk[name] = chunk[name].map(digits).astype(object)
    return chunk


def training_data(
    reader: Reader, data: DataTable, labels: bool = False, carried: Sequence[str] = ()
) -> tuple[pd.DataFrame, pd.DataFrame, pd.Series | None, pd.DataFrame]:
    """X, y, the weights, and the `carried` cells of every row, all indexed by line. With `labels`,
    the targets are classes, which stay as typed."""
    table = reader.table
    targets, carried = (list(map(table.column, names)) for names in (data.target, carried))
    if len(set(targets)) < len(targets) or (labels and len(targets) > 1):
        raise InputError(f"Give {'a classifier one target' if labels else 'each target once'}.")
    weight = [table.column(data.weight)] if data.weight else []
    # A column of bounds belongs to the queries, and need not be in the training table.
    left_out = [*data.ignore, *data.id, *filter(table.has, data.bound_columns)]
    taken = [*targets, *weight, *carried, *map(table.column, left_out)]
    features = [table.column(name) for name in table.columns if name not in taken]
    if not features:
        raise InputError(f"{table.source} has no column left to predict from.")
    for name in (name for name in features if folded(name) in ("id", "index", "unnamed: 0")):
        say(f"Warning: {name!r} counts as a feature. If it is none, pass --id or --ignore for it.")

    names, classes = features + targets + weight, targets * labels
    text = sorted(set(map(table.column, data.text)) & set(features))
    table.expect_numbers(set(names) - {*text, *classes})
    parts: list[tuple[pd.DataFrame, pd.DataFrame]] = []
    for chunk in table.chunks():
        if not parts:
            text += _text_columns(table, chunk, [name for name in features if name not in text])
            table.expect_numbers(set(names) - {*text, *classes})
            for name in [] if labels else targets:
                _require_numbers(table, chunk[name])
        typed = with_booleans(chunk, [name for name in features if name not in text])
        parts.append((reader.read(typed, names, text + classes), chunk[carried]))
    values, cells = (pd.concat(each) for each in zip(*parts, strict=True))
    reader.report("left out")
    if values.empty:
        raise InputError(f"{table.source} has no complete row.")
    for name in text + classes:
        warn_of_twins(values[name], f"in column {name!r}")
    X = values[features].astype(dict.fromkeys(text, "category"))
    return X, values[targets], values[weight[0]] if weight else None, cells


def _text_columns(table: Table, chunk: pd.DataFrame, features: Sequence[str]) -> list[str]:
    """Those with no number in them, unless they hold only true and false."""
    found = []
    for name in features:
        cells = _filled(chunk[name])
        if cells.empty:
            raise InputError(f"{table.source}: column {name!r} is empty. Pass --ignore for it.")
        words = _words(cells)
        if 2 * len(words) <= len(cells) or all(c.lower() in BOOLEANS for c in cells.unique()):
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
    return found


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
    cells = column.str.strip() if column.dtype == object else column.dropna()
    return cells[cells != ""]


def _words(cells: pd.Series) -> pd.Series:
    """The cells that are not numbers."""
    distinct = cells.unique() if cells.dtype == object else np.array([])
    doubtful = distinct[pd.isna(pd.to_numeric(distinct, errors="coerce"))]
    return cells[cells.isin([cell for cell in doubtful if not numerals.is_numeral(cell)])]


def _first(table: Table, cells: pd.Series) -> str:
    return f"{table.place(cells.index[0], str(cells.name))}: {cells.iloc[0]!r}"


def warn_of_twins(texts: pd.Series | pd.Index, where: str) -> None:
    """Of the first two that differ only in case, in spacing or in how a number is written."""
    seen: dict[str, str] = {}
    for text in texts.unique().tolist():
        number = PADDED_NUMBER.fullmatch(text)
        key = ".".join(number.groups("")) if number else folded(text)
        if (twin := seen.setdefault(key, text)) != text:
            say(f"Warning: {where}, {twin!r} and {text!r} count as two.")
            return
