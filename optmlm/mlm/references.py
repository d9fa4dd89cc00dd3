"""Which training rows serve as reference points."""

from typing import Any

import numpy as np

from optmlm.arrays import Floats, Indices, is_number, is_whole
from optmlm.errors import InputError, unknown
from optmlm.formulations import Formulation
from optmlm.mlm.selection import TINY_TABLE, Search, paper_search, quick_search, share_of


def choose_references(
    n_references: Any,
    references: Any,
    inputs: Floats,
    targets: Floats,
    formulation: Formulation,
    random: np.random.RandomState,
) -> tuple[Indices, Search | None]:
    """The references' row indices, and the search for their number if there was one."""
    if not isinstance(references, str):
        return _given(references, n_references, len(inputs)), None
    if references != "random":
        raise unknown("references", references, ["random"])

    search = None
    if not isinstance(n_references, str):
        count = _count(n_references, len(inputs))
    elif n_references not in ("auto", "cv"):
        raise unknown("n_references", n_references, ["auto", "cv"], " (or give a number)")
    elif len(inputs) <= (TINY_TABLE if n_references == "auto" else 1):
        count = len(inputs)
    else:
        method = quick_search if n_references == "auto" else paper_search
        search = method(inputs, targets, formulation, random)
        count = search.best
    return np.sort(random.permutation(len(inputs))[:count]), search


def _count(n_references: Any, n_rows: int) -> int:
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


def _given(references: Any, n_references: Any, n_rows: int) -> Indices:
    listed = list(references) if np.iterable(references) else []
    if not listed or not all(map(is_whole, listed)):
        raise InputError(
            f"references must be a method's name or a list of row indices, not {references!r}."
        )
    indices = np.array(listed)
    if (outside := indices[(indices < 0) | (indices >= n_rows)]).size:
        raise InputError(f"references holds {outside[0]}, but the rows are 0 to {n_rows - 1}.")
    if n_references not in ("auto", len(indices)):
        raise InputError(
            f"references lists {len(indices)} rows, but n_references={n_references!r}. "
            "Leave n_references at 'auto'."
        )
    return indices.astype(np.intp)
