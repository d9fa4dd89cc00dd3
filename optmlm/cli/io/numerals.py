"""Numbers as people write them, with either decimal mark."""

import re
from collections.abc import Collection, Iterable
from math import nan

import pandas as pd

from optmlm._utils.arrays import SOLVER_INFINITY
from optmlm.preprocessing.cells import GAP_MARKS

OTHER_MARK = {".": ",", ",": "."}
_GAPS = GAP_MARKS | {"n.a.", "<na>", "–", "—"}
_CURRENCY = r"(?:R|US)?[$€£¥₹]"
_WITH_UNIT = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+−]?)(?P<before>{_CURRENCY})?\s?(?P<number>[-−]?[\d.,][\d.,'’\s]*?)"
    rf"\s?(?(before)|(?P<after>%|{_CURRENCY}))(?(open)\))"
)


class Stored(str):
    """A cell that its file holds as a number, so that no decimal mark applies to it."""


def _numeral(mark: str) -> re.Pattern[str]:
    group = f"[{OTHER_MARK[mark]} '’\u00a0\u202f]"
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+)"
    return re.compile(rf"[-+−]?(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?")


_NUMERALS = {mark: _numeral(mark) for mark in OTHER_MARK}
_PLAIN = {
    mark: str.maketrans({mark: ".", "−": "-"} | dict.fromkeys(f"{other} '’\u00a0\u202f"))
    for mark, other in OTHER_MARK.items()
}


def parse(cell: str, mark: str) -> float:
    """The number, or NaN if the cell is not one."""
    if isinstance(cell, Stored):
        return float(cell)
    text = cell.strip()
    return float(text.translate(_PLAIN[mark])) if _NUMERALS[mark].fullmatch(text) else nan


def without_unit(cell: str) -> tuple[str, str]:
    """A price's or a percentage's number and unit. Accountants' brackets mean minus."""
    if not (found := _WITH_UNIT.fullmatch(cell.strip())):
        return cell, ""
    sign = "-" if found["open"] else found["sign"]
    return sign + found["number"], found["before"] or found["after"]


def is_gap(cell: str) -> bool:
    return cell.strip().lower() in _GAPS


def is_numeral(cell: str) -> bool:
    number = without_unit(cell)[0].strip()
    return any(numeral.fullmatch(number) for numeral in _NUMERALS.values())


def are_usable(column: pd.Series) -> bool:
    """Whether a library's reading will do: numbers or gaps, and none that a message must quote."""
    return column.dtype.kind in "iuf" and not (abs(column.to_numpy()) >= SOLVER_INFINITY).any()


def evident_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark of the first cell that is a number with one mark only."""
    for cell in cells:
        if "." not in cell and "," not in cell:
            continue
        number = without_unit(cell)[0].strip()
        marks = [mark for mark, numeral in _NUMERALS.items() if numeral.fullmatch(number)]
        if len(marks) == 1 and not isinstance(cell, Stored):
            return marks[0]
    return None


def likely_thousands(cells: Collection[str]) -> str | None:
    """A cell like 1.200 among the likes of 850. Who writes 850 for a whole number would not pad
    a fraction with zeros."""
    if not re.search(r"\.\d\d0(?!\d)", " ".join(cells)):  # most columns end here, and quickly
        return None
    numbers = [without_unit(cell)[0].strip() for cell in cells if not isinstance(cell, Stored)]
    dotted = [number for number in numbers if "." in number]
    if not any(re.fullmatch(r"[1-9]\d\d", number) for number in numbers):
        return None
    padded = next((number for number in dotted if number.endswith("0")), None)
    return padded if all(map(is_ambiguous, dotted)) else None


def is_ambiguous(cell: str) -> bool:
    """Whether the cell, like 1,234, is a different number with each mark."""
    return abs(parse(cell, ".") - parse(cell, ",")) > 0
