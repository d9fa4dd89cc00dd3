"""Rows of totals, subtotals and means, which are no data."""

import re

import numpy as np
import pandas as pd

from optmlm._utils.arrays import Floats
from optmlm.cli.console import say

TOTAL = re.compile(r"\W*((grand |sub-?)?totals?|summe|gesamt)\W*", re.IGNORECASE)
SUMMARY = re.compile(
    rf"{TOTAL.pattern}|totals? .*|.* total|\W*(sum|soma|all|average|mean)\W*", re.IGNORECASE
)
SURE_ROWS = 10
"""Two exact sums of so many rows are no chance."""


def summary_rows(cells: pd.DataFrame) -> pd.DataFrame:
    """Those that may be totals: the rows at the ends, and any with that word."""
    found = np.zeros(len(cells), bool)
    found[:1] = found[-2:] = True
    for _, column in cells.loc[:, cells.dtypes == np.dtype(object)].items():
        if "total" in " ".join(column.to_numpy()).lower():
            found |= column.str.contains("total", case=False).to_numpy(bool)
    return cells[found]


def without_totals(numbers: pd.DataFrame, summaries: pd.DataFrame, source: str) -> pd.Index:
    """The lines to keep. A first or last row that sums up the others is left out if its cells in
    `summaries` call it a total, or if its sums can be no chance. Other signs are pointed out."""
    numbers = _without_subtotals(numbers, summaries, source)
    lines, values = numbers.index, numbers.to_numpy()
    whole = _sums(values)
    for at in (-1, -1, 0):  # a row of means may follow the sums
        if len(values) < 4:
            break
        others = slice(None, -1) if at else slice(1, None)
        row, sums, line = values[at], whole - np.nan_to_num(values[at]), lines[at]
        cells = list(map(str, summaries.loc[line])) if line in summaries.index else []
        expected = [sums]
        if named := any(map(SUMMARY.fullmatch, cells)):
            above = values[:-2] if at else values[1:]
            expected += [sums / (len(values) - 1), _sums(above) / len(above)]
        if not _mostly_equal(row, *expected):
            if any(map(TOTAL.fullmatch, cells)):
                said = "is called a total, but does not sum up the other rows"
                say(f"Warning: {source}, line {line} {said}. It is read as data.")
                break
            continue
        n_exact = (np.isclose(row, sums, rtol=1e-12, atol=0) & (row != 0)).sum()
        if not (named or (n_exact > 1 and len(values) > SURE_ROWS)):
            say(f"Warning: {source}, line {line} holds the sums of the other rows. Is it a total?")
            break
        say(f"{source}, line {line} sums up the other rows, and is left out.")
        lines, values, whole = lines[others], values[others], sums
    return lines


def _without_subtotals(numbers: pd.DataFrame, summaries: pd.DataFrame, source: str) -> pd.DataFrame:
    """Only if each sums up its group, since a category may be called "total loss"."""
    subtotals, start = [], 0
    for line, *cells in zip(summaries.index, *summaries.to_numpy(object).T, strict=True):
        named = any("total" in str(cell).lower() and SUMMARY.fullmatch(cell) for cell in cells)
        if named and line in numbers.index:
            at = numbers.index.get_loc(line)
            if _mostly_equal(numbers.iloc[at].to_numpy(), _sums(numbers.iloc[start:at].to_numpy())):
                subtotals.append(line)
            elif 0 < at < len(numbers) - 2:
                return numbers
            start = at + 1
    if len(subtotals) < 2 and not any(line < numbers.index[-2:].min() for line in subtotals):
        return numbers
    say(f"{source}: {len(subtotals):,} subtotal(s) are left out, the first at line {subtotals[0]}.")
    return numbers.drop(subtotals)


def _sums(rows: Floats) -> Floats:
    sums: Floats = rows.sum(axis=0)
    for j in np.flatnonzero(np.isnan(sums)):  # nansum would copy the whole table
        sums[j] = np.nansum(rows[:, j])
    return sums


def _mostly_equal(row: Floats, *expected: Floats) -> bool:
    filled = np.abs(row) > 0
    agree = np.isclose(row, np.array(expected), rtol=1e-3, atol=0).any(axis=0) & filled
    return bool(filled.any() and 2 * agree.sum() >= filled.sum())
