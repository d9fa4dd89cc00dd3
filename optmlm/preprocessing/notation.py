"""How people write numbers, dates and missing values as text."""

import re
from math import nan

MISSING_MARKS = frozenset(
    ["", "?", "-", "--", "–", "—", ".", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat"]
) | {"none", "null", r"\n"}
"""Missing values among numbers or dates. Among categories, each is one more category."""

BOOLEANS = {"true": "1", "false": "0"}

ISO_DATE = re.compile(r"[12]\d{3}-(?:0[1-9]|1[0-2])|\d{4}-\d\d-\d\d(?:[T ]\d\d.*)?")
_TIME = r"(?P<time>,?[ T]+\d\d?:\d\d.*)?"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
DATE_IN_EITHER_ORDER = re.compile(rf"(\d\d?)[-/.](\d\d?)[-/.](\d{{4}}|(?<!\.\d\.)\d\d){_TIME}")
DATE_IN_ONE_ORDER = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?"
    rf"|(\d\d?[- ]{_MONTH},?[- ]|{_MONTH} \d\d?,? )(\d\d){{1,2}}|{_MONTH}[- ]\d{{4}}){_TIME}",
    re.IGNORECASE,
)
DURATION = re.compile(r"(-?\d+ days?,? \+?)?\d+:\d\d:\d\d(\.\d+)?")
QUANTITY = re.compile(r"[-−]?\d[\d.,]*(?P<unit>\s?(?:[^\W\d_]|[°²³/]){1,4})")

OTHER_MARK = {".": ",", ",": "."}
_GROUPING = " '’\u00a0\u202f"
_CURRENCY = r"(?:R|US)?[$€£¥₹]"
_WITH_UNIT = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+−]?)(?P<before>{_CURRENCY})?\s?(?P<number>[-−]?[\d.,][\d.,'’\s]*?)"
    rf"\s?(?(before)|(?P<after>%|{_CURRENCY}))(?(open)\))"
)


def _numeral(mark: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{OTHER_MARK[mark]}{_GROUPING}]\d{{3}})+)"
    exponent = r"(?:[eE][-+−]?|[dD][-+])\d+"  # Fortran's D needs its sign, as 3D2 is a code
    return re.compile(rf"[-+−]?(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:{exponent})?")


_NUMERALS = {mark: _numeral(mark) for mark in OTHER_MARK}
_PLAIN = {mark: str.maketrans(f"{mark}−dD", ".-ee", OTHER_MARK[mark] + _GROUPING) for mark in ".,"}


def to_float(text: str, decimal_mark: str) -> float:
    """The number, or NaN if the text is not one."""
    if not _NUMERALS[decimal_mark].fullmatch(text := text.strip()):
        return nan
    return float(text.translate(_PLAIN[decimal_mark]))


def without_unit(text: str) -> tuple[str, str]:
    """A price's or a percentage's number and unit. Accountants' brackets mean minus."""
    if not (found := _WITH_UNIT.fullmatch(text.strip())):
        return text, ""
    sign = "-" if found["open"] else found["sign"]
    return sign + found["number"], found["before"] or found["after"]


def decimal_marks(text: str) -> list[str]:
    """Those with which the text is a number."""
    number = without_unit(text)[0].strip()
    return [mark for mark, numeral in _NUMERALS.items() if numeral.fullmatch(number)]


def is_numeral(text: str) -> bool:
    return bool(decimal_marks(text))


def is_date(text: str) -> bool:
    return any(form.fullmatch(text) for form in (ISO_DATE, DATE_IN_ONE_ORDER, DATE_IN_EITHER_ORDER))


def has_size(text: str) -> bool:
    """Such as $5, 12%, 3 kg, 1,200, 9:30 or 31/12/2024."""
    is_time = re.match(r"\d+:\d", text)
    return bool(is_numeral(text) or is_date(text) or is_time or QUANTITY.fullmatch(text))


def is_missing(text: str) -> bool:
    return text.strip().lower() in MISSING_MARKS
