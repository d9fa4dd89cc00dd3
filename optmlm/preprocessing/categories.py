"""Which category a value means."""

from collections import Counter
from collections.abc import Sequence
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from optmlm._utils.arrays import Indices
from optmlm.preprocessing.cells import distinct_texts


def categories_of(column: pd.Series) -> list[str]:
    """A categorical column keeps the values that it declares, even where no row has them."""
    declared = isinstance(column.dtype, pd.CategoricalDtype)
    return sorted(set(map(str, column.cat.categories) if declared else distinct_texts(column)[1]))


def codes_among(known: Sequence[str], values: Any) -> Indices:
    """Each value's position in `known`, or -1. Another spelling will do if it fits only one."""
    rows, distinct = distinct_texts(pd.Series(values))
    exact, alike = {text: code for code, text in enumerate(known)}, {}
    if not all(text in exact for text in distinct):
        keys = [_key(text) for text in known]
        counts = Counter(keys)
        alike = {key: code for code, key in enumerate(keys) if counts[key] == 1}
    codes = [exact[text] if text in exact else alike.get(_key(text), -1) for text in distinct]
    return np.array([*codes, -1])[rows]


def folded(text: str) -> str:
    """The form in which spellings are compared: without case, spacing and underscores."""
    return " ".join(normalize("NFKC", text).casefold().replace("_", " ").split())


def _key(text: str) -> str:
    """1.0 is 1, as a row or a file may change a number's type. 01 stays another code."""
    whole, mark, fraction = text.partition(".")
    if mark and whole.lstrip("-").isdigit() and fraction.isdigit():
        return text.rstrip("0").removesuffix(".")
    return folded(text)
