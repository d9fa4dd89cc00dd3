"""Which training rows serve as reference points."""

from typing import Any

import numpy as np

from optmlm.arrays import Indices, is_number, is_whole
from optmlm.errors import InputError, unknown
from optmlm.mlm.selection import share_of

RULES = ("auto", "cv")


def reference_count(n_references: Any, n_rows: int) -> int:
    """K from a count or a fraction."""
    if isinstance(n_references, str):
        raise unknown("n_references", n_references, RULES, " (or give a number)")
    if is_whole(n_references) and n_references > n_rows:
        raise InputError(
            f"n_references={n_references} is more than the training rows (n_samples={n_rows}). "
            "Use a smaller count, or 1.0 for every row."
        )
    if is_whole(n_references) and n_references >= 1:
        return int(n_references)
    if is_number(n_references) and 0 < n_references <= 1:
        return int(share_of(n_rows, n_references))
    raise InputError(
        f"n_references must be a count, a fraction in (0, 1], 'auto' or 'cv', not {n_references!r}."
    )


def given_references(references: Any, n_references: Any, n_rows: int) -> Indices:
    listed = list(references) if np.iterable(references) else []
    if not listed or not all(map(is_whole, listed)):
        raise InputError(
            f"references must be a method's name or a list of row indices, not {references!r}."
        )
    if outside := [index for index in listed if not 0 <= index < n_rows]:
        raise InputError(f"references holds {outside[0]}, but the rows are 0 to {n_rows - 1}.")
    if n_references not in ("auto", len(listed)):
        raise InputError(
            f"references lists {len(listed)} rows, but n_references={n_references!r}. "
            "Leave n_references at 'auto'."
        )
    return np.array(listed, np.intp)
