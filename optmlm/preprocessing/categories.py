"""Which columns hold categories, and which category a value means."""

from collections import Counter
from collections.abc import Sequence
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from optmlm._utils.arrays import Indices
from optmlm.errors import InputError

MAX_CATEGORIES = 500


def find_categories(X: pd.DataFrame) -> dict[int, list[str]]:
    """The values of each text column, by its position."""
    found = {}
    for j, (name, column) in enumerate(X.items()):
        if column.dtype.kind in "mM":
            raise InputError(f"X, column {name!r} holds times. Turn them into numbers, like days.")
        if isinstance(column.dtype, pd.CategoricalDtype):
            found[j] = sorted(set(map(str, column.cat.categories)))
        elif pd.api.types.infer_dtype(column) == "string":
            if pd.to_numeric(column.astype(object), errors="coerce").notna().mean() > 0.5:
                raise InputError(
                    f"X, column {name!r} holds numbers as text. Convert it with pd.to_numeric, or "
                    "with astype('category') if they are codes."
                )
            found[j] = sorted(set(column.dropna()))
        if len(found.get(j, ())) > MAX_CATEGORIES:
            raise InputError(
                f"Column {name!r} has {len(found[j]):,} different texts, and the limit is "
                f"{MAX_CATEGORIES}. Leave it out, or group its values."
            )
    return found


def with_categories(X: Any) -> Any:
    """Text columns as categories, so that a subset of the rows knows the values that it lacks."""
    if not isinstance(X, pd.DataFrame):
        return X
    return X.astype({X.columns[j]: "category" for j in find_categories(X)})


def codes_among(known: Sequence[str], values: Any) -> Indices:
    """Each value's position in `known`, or -1. Another spelling will do if it fits only one."""
    keys = [_key(text) for text in known]
    counts, exact = Counter(keys), {text: code for code, text in enumerate(known)}
    alike = {key: code for code, key in enumerate(keys) if counts[key] == 1}
    values = pd.Series(values)
    rows, distinct = pd.factorize(values.astype(object).map(str, na_action="ignore"))
    codes = [exact.get(text, alike.get(_key(text), -1)) for text in distinct]
    return np.array([*codes, -1])[rows]


def folded(text: str) -> str:
    """Without what people vary as they type: case, spacing and underscores."""
    return " ".join(normalize("NFKC", text).casefold().replace("_", " ").split())


def _key(text: str) -> str:
    """1.0 is 1, as a row or a file may change a number's type. 01 stays another code."""
    whole, mark, fraction = text.partition(".")
    if mark and whole.lstrip("-").isdigit() and fraction.isdigit():
        return text.rstrip("0").removesuffix(".")
    return folded(text)
