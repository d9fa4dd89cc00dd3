"""What a column holds, judged from its dtype, its cells and its name."""

import re
import sys
import warnings
from datetime import timezone
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from optmlm.errors import InputError, TableWarning
from optmlm.preprocessing import notation
from optmlm.preprocessing.cells import OFFSET, distinct_texts, numbers

KIND_OF_OBJECTS = {
    **dict.fromkeys(["floating", "integer", "mixed-integer-float", "decimal", "empty"], "number"),
    **dict.fromkeys(["date", "datetime", "datetime64", "period"], "date"),
    **dict.fromkeys(["time", "timedelta", "timedelta64"], "duration"),
    "boolean": "boolean",
}
ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|guid)|id[\W_].*|pid|index|unnamed: 0|row[\W_]?(id|names?|number))"
    r"|.*[a-z](Id|ID)"
)

FEWEST_NAMED_IDS, FEWEST_IDS = 8, 20
"""In fewer rows than these, with a name such as `id` or without, values differ by chance."""
MOST_JUDGED = 5000
"""Distinct texts. More would only take longer to say the same."""
FEW = 10


def kind_of(column: pd.Series) -> str:
    """One of "number", "boolean", "category", "date", "duration" and "id"."""
    dtype = column.dtype
    if dtype.kind == "c":
        raise InputError(f"X, column {column.name!r}: Complex data not supported.")
    if isinstance(dtype, pd.CategoricalDtype) or str(dtype).startswith("dictionary"):
        return "id" if _names_rows(column) else "category"
    kind = {"b": "boolean", "M": "date", "m": "duration"}.get(dtype.kind)
    if dtype.kind in "iuf":
        kind = "number"
    kind = kind or KIND_OF_OBJECTS.get(pd.api.types.infer_dtype(column.dropna().astype(object)))
    if kind == "number" and _numbers_rows(column):
        return "id"
    return kind or _kind_of_text(column)


def written_kind(column: pd.Series) -> str:
    """What a column's text spells: "empty", "number", "boolean", "date", "duration", "quantity" or
    "category". Most of the cells decide, so that a typo does not turn numbers into categories."""
    if column.dtype.kind in "iuf":
        return "number" if pd.notna(next(iter(column.array), None)) or column.count() else "empty"
    rows, distinct = distinct_texts(column)
    present = (j for j, text in enumerate(distinct) if not notation.is_missing(text))
    if not (filled := list(islice(present, MOST_JUDGED))):
        return "empty"
    texts = pd.Series([distinct[j].strip() for j in filled], dtype=object)
    counts = np.bincount(rows[rows >= 0])[filled]
    if texts.str.lower().isin(notation.BOOLEANS).all():
        return "boolean"
    words = texts[pd.to_numeric(texts, errors="coerce").isna()]
    words = words[~words.map(notation.is_numeral).astype(bool)]
    for kind, fits in {"date": notation.is_date, "duration": notation.DURATION.fullmatch}.items():
        if 2 * counts[words.index[words.map(fits).astype(bool)]].sum() > counts.sum():
            return kind
    if named_like_id(column.name) and (len(words) or texts.str.len().max() > sys.float_info.dig):
        return "category"
    few_strays = len(texts) - len(words) > FEW and len(words) <= 3
    if few_strays or 2 * counts[words.index].sum() <= counts.sum():
        return "number"
    units = pd.Series([m["unit"] for m in map(notation.QUANTITY.fullmatch, words) if m])
    if 2 * len(units) > len(texts):
        spaced = units.nunique() == 1 and units[0][0].isspace()
        if spaced or (len(units) > FEW and units.nunique() <= 3 and units.str.len().min() > 1):
            return "quantity"
    return "category"


def zone_of(column: pd.Series) -> str:
    """The name of the dates' time zone, or failing that of its offset."""
    first = column.dropna().iloc[0]
    if isinstance(first, str):
        texts = [
            text.strip() for text in distinct_texts(column)[1] if not notation.is_missing(text)
        ]
        if all(re.search(OFFSET, text) for text in texts):
            first = pd.to_datetime(texts[0], format="ISO8601", errors="coerce")
    if (zone := getattr(first, "tzinfo", None)) is None:
        return "UTC"
    return str(getattr(zone, "key", getattr(zone, "zone", None)) or timezone(first.utcoffset()))


def are_few(n_values: int, column: pd.Series) -> bool:
    return bool(n_values <= FEWEST_IDS and 2 * n_values < column.count())


def named_like_id(name: Any) -> bool:
    return isinstance(name, str) and ID_NAME.fullmatch(name.strip()) is not None


def with_categories(X: Any) -> Any:
    """Declare text columns as categories, so that a subset of the rows knows what it lacks."""
    if not isinstance(X, pd.DataFrame):
        return X
    return X.astype({name: "category" for name, cells in X.items() if kind_of(cells) == "category"})


def _numbers_rows(column: pd.Series) -> bool:
    """Distinct whole numbers may be years or prices, so the name must say that they are ids."""
    if not named_like_id(column.name):
        return False
    return _names_rows(column) and bool((np.nan_to_num(numbers(column), posinf=0.5) % 1 == 0).all())


def _names_rows(column: pd.Series) -> bool:
    """Whether nearly every row has its own value, which says nothing about any other row."""
    n_filled = column.count()
    fewest = FEWEST_NAMED_IDS if named_like_id(column.name) else FEWEST_IDS
    return bool(n_filled >= fewest and len(distinct_texts(column)[1]) > 0.95 * n_filled)


def _kind_of_text(column: pd.Series) -> str:
    """Python reads only ISO dates and plain numerals, since it has no file to show the dialect."""
    kind, stripped = written_kind(column), [text.strip() for text in distinct_texts(column)[1]]
    texts = pd.Series([text for text in stripped if not notation.is_missing(text)], dtype=object)
    if kind == "empty":
        return "category"
    if kind == "date" and texts.str.fullmatch(notation.ISO_DATE).mean() > 0.9:
        return "date"
    if not (named_like_id(column.name) or texts.str.fullmatch(r"0\d+").any()):  # these are codes
        words = texts[pd.to_numeric(texts, errors="coerce").isna()]
        if words.empty and len(texts) < len(stripped):
            return "number"
        if are_few(len(texts), column):
            return "category"  # as it is with a word among them, which a fold may lack
        n_strays = max(3, len(texts) / 20) if len(texts) > FEWEST_IDS else 0
        if kind == "number" and len(words) <= n_strays:
            stray = "" if words.empty else f", and {words.iloc[0]!r} among them"
            raise InputError(
                f"X, column {column.name!r} holds numbers as text{stray}. Convert it with "
                "pd.to_numeric, or with astype('category') if they are codes."
            )
        if len(texts) > FEWEST_IDS and words[:MOST_JUDGED].map(notation.has_size).mean() > 0.9:
            warnings.warn(
                f"X, column {column.name!r} holds text like {words.iloc[0]!r}, whose size the "
                "model cannot see. Convert it with pd.to_numeric or pd.to_datetime.",
                TableWarning,
                stacklevel=2,
            )
    return "id" if _names_rows(column) else "category"
