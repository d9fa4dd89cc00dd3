"""Which training rows serve as reference points."""

import warnings
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from optmlm._utils.arrays import Floats, Indices, is_number, is_whole
from optmlm.errors import InputError, unknown
from optmlm.mlm.fitting.least_squares import Sample
from optmlm.mlm.fitting.selection import share_of

METHODS = ("random", "maximin", "kmeans")
RULES = ("auto", "cv")
TINY_TABLE = 30
CANDIDATES_EACH = 20
"""On a large table, maximin and k-means look at a sample of this many rows a reference."""


def pick(method: str, points: Floats, count: int, random: np.random.RandomState) -> Indices:
    shuffled = random.permutation(len(points))
    if method == "random" or count == len(points):
        return np.sort(shuffled[:count])
    pool = np.sort(shuffled[: max(CANDIDATES_EACH * count, 10_000)])
    if method == "maximin":
        return np.sort(pool[maximin(points[pool], count)])
    return np.sort(pool[_nearest_to_centres(points[pool], count, random)])


def maximin(points: Floats, count: int) -> Indices:
    """From the most central point, each next one is the farthest from all before it."""
    chosen = [int(cdist(points.mean(axis=0)[None], points).argmin())]
    gaps = np.full(len(points), np.inf)
    while len(chosen) < count:
        gaps = np.minimum(gaps, cdist(points[chosen[-1:]], points, "sqeuclidean")[0])
        gaps[chosen[-1]] = -1
        chosen.append(int(gaps.argmax()))
    return np.array(chosen)


def _nearest_to_centres(points: Floats, count: int, random: np.random.RandomState) -> Indices:
    n_clusters = min(count, len(np.unique(points, axis=0)))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        centres = KMeans(n_clusters, max_iter=30, random_state=random).fit(points).cluster_centers_
    taken = np.zeros(len(points), bool)
    for centre in np.resize(centres, (count, points.shape[1])):
        taken[np.where(taken, np.inf, cdist(centre[None], points)[0]).argmin()] = True
    return np.flatnonzero(taken)


def all_of_a_tiny_table(sample: Sample) -> Indices | None:
    """Its distinct rows: a row that stands twice is then the same as a row of weight 2."""
    for part in (sample[: 10 * TINY_TABLE], sample):  # the first rows rule most tables out
        distinct = np.unique(np.hstack([part.inputs, part.targets]), axis=0, return_index=True)[1]
        if len(distinct) > TINY_TABLE:
            return None
    return np.sort(distinct)


def count(n_references: Any, n_rows: int) -> int:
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


def given(references: Any, n_references: Any, n_rows: int) -> Indices:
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
