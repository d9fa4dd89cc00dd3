"""What a column holds, judged from its dtype, its cells and its name."""

import re
import warnings
from datetime import timezone
from typing import Any

import numpy as np
import pandas as pd

from optmlm.errors import InputError, TableWarning
from optmlm.preprocessing.cells import GAP_MARKS, ISO_DATE, distinct_texts, numbers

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
QUANTITY = r"-?[$€£¥] ?-?[\d.,]+|-?[\d.,]+ ?[%$€£a-z]{1,4}|-?[\d.]+,[\d.,]+|\d+([/.]\d+[/.]|:)\d.*"
"""Such as $5, 12%, 3 kg, 1,200, 9:30 or 31/12/2024."""

FEWEST_NAMED_IDS, FEWEST_IDS = 8, 20
"""In fewer rows than these, with a name such as `id` or without, values differ by chance."""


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


def zone_of(column: pd.Series) -> str:
    """The name of the dates' time zone, or failing that of its offset."""
    first = column.dropna().iloc[0]
    if (zone := getattr(first, "tzinfo", None)) is None:
        return "UTC"
    return str(getattr(zone, "key", getattr(zone, "zone", None)) or timezone(first.utcoffset()))


def named_like_id(name: Any) -> bool:
    return isinstance(name, str) and ID_NAME.fullmatch(name.strip()) is not None


def with_categories(X: Any) -> Any:
    """Declare text columns as categories, so that a subset of the rows knows the values it lacks.

    Args:
        X: A table. Anything but a DataFrame is returned as it is.

    Returns:
        The table, with pandas' categorical type for those columns.

    Examples:
        >>> import pandas as pd
        >>> from optmlm.preprocessing import with_categories
        >>> X = with_categories(pd.DataFrame({"side": ["east", "west", "east"]}))
        >>> X[:1].side.cat.categories.tolist()
        ['east', 'west']
    """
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
    texts = pd.Series([text.strip() for text in distinct_texts(column)[1]], dtype=object)
    marks = texts.str.lower().isin(GAP_MARKS)
    texts = texts[~marks]
    if texts.empty:
        return "category"
    if texts.str.fullmatch(ISO_DATE).mean() > 0.9:
        return "date"
    unique, named = _names_rows(column), named_like_id(column.name)
    words = texts[pd.to_numeric(texts, errors="coerce").isna()]
    if not (named or texts.str.fullmatch(r"0\d+").any()):  # as codes may be all digits
        if words.empty and marks.any():
            return "number"
        if len(texts) <= FEWEST_IDS and 2 * len(texts) < column.count():
            return "category"  # as it is with a word among them, which a fold may lack
        if words.empty or (len(texts) > FEWEST_IDS and len(words) <= max(3, len(texts) / 20)):
            stray = "" if words.empty else f", and {words.iloc[0]!r} among them"
            raise InputError(
                f"X, column {column.name!r} holds numbers as text{stray}. Convert it with "
                "pd.to_numeric, or with astype('category') if they are codes."
            )
        if len(texts) > FEWEST_IDS and words.str.fullmatch(QUANTITY).mean() > 0.9:
            warnings.warn(
                f"X, column {column.name!r} holds text like {words.iloc[0]!r}, whose size the "
                "model cannot see. Convert it with pd.to_numeric or pd.to_datetime.",
                TableWarning,
                stacklevel=2,
            )
    return "id" if unique else "category"
