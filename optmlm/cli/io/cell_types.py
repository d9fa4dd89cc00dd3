"""What type a column's cells have, and which texts may be meant as one."""

import re

import pandas as pd

from optmlm.preprocessing.kinds import named_like_id
from optmlm.preprocessing.notation import BOOLEANS, is_date, is_missing, is_numeral

DURATION = re.compile(r"(-?\d+ days?,? \+?)?\d+:\d\d:\d\d(\.\d+)?")
MEASURE = re.compile(r"[-−]?\d[\d.,]*(\s?(?:[^\W\d_]|[°²³/]){1,4})")
PADDED_NUMBER = re.compile(r"(-?)0*(\d+)(?:\.(\d*?)0*)?")
FEW, EXACT_DIGITS = 10, 15


def type_of(column: pd.Series) -> str:
    """One of "empty", "number", "boolean", "date", "duration", "measure" and "category". Most of
    the cells decide, so that a typo is reported and does not turn numbers into categories."""
    if column.dtype != object:
        return "number" if column.notna().any() else "empty"
    counts = column.value_counts(sort=False)
    texts = pd.Series([cell.strip() for cell in counts.index], dtype=object)
    filled = ~texts.map(is_missing).to_numpy(bool)
    texts, counts = texts[filled], counts.to_numpy()[filled]
    if texts.empty:
        return "empty"
    if texts.str.lower().isin(BOOLEANS).all():
        return "boolean"
    is_number = pd.to_numeric(texts, errors="coerce").notna()
    is_number |= texts[~is_number].map(is_numeral).reindex(texts.index, fill_value=False)
    words = texts[~is_number]
    if named_like_id(column.name) and (len(words) or texts.str.len().max() > EXACT_DIGITS):
        return "category"
    if 2 * counts[is_number].sum() >= counts.sum() or (is_number.sum() > FEW and len(words) <= 3):
        return "number"
    for kind, fits in {"date": is_date, "duration": DURATION.fullmatch}.items():
        if 2 * counts[texts.map(fits).astype(bool)].sum() > counts.sum():
            return kind
    units = pd.Series([found[1] for text in words if (found := MEASURE.fullmatch(text))])
    if 2 * len(units) > len(texts):
        spaced = units.nunique() == 1 and units[0][0].isspace()
        if spaced or (len(units) > FEW and units.nunique() <= 3 and units.str.len().min() > 1):
            return "measure"
    return "category"
