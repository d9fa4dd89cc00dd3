"""Nearest neighbours: exact, or by Faiss's HNSW index where the data are large."""

from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
from sklearn.neighbors import NearestNeighbors

from optmlm._utils.arrays import Floats, Indices
from optmlm.errors import InputError, unknown
from optmlm.graph.rowwise import row_dots

SEARCHES = ("auto", "exact", "approximate")
MOST_POINTS_FOR_EXACT = 20_000
MOST_FEATURES_FOR_TREES = 6  # up to here a k-d tree is exact and as fast
LINKS = 12
WANTED_RECALL, SAMPLE_SIZE = 0.975, 400
BLOCK_NUMBERS = 100_000


class Neighbours(NamedTuple):
    """A row a query, nearest first. `recall` is None after an exact search."""

    indices: Indices
    squared_distances: Floats
    recall: float | None = None


def neighbours_within(points: Any, count: int, search: str = "auto") -> Neighbours:
    """Each point's nearest others."""
    if not isinstance(search, str) or search not in SEARCHES:
        raise unknown("search", search, SEARCHES)
    if search == "approximate" and not find_spec("faiss"):
        raise InputError(
            "An approximate search needs Faiss. Install optmlm's 'neighbours' extra "
            "(pip install faiss-cpu)."
        )
    large = len(points) > MOST_POINTS_FOR_EXACT and points.shape[1] > MOST_FEATURES_FOR_TREES
    roughly = search == "approximate" or (search == "auto" and large and find_spec("faiss"))
    if roughly and (found := _approximate(points, count)):
        return found
    indices = NearestNeighbors().fit(_centred(points, points)).kneighbors(None, count, False)
    return _measured(points, points, indices)


def neighbours_of(queries: Any, points: Any, count: int) -> Neighbours:
    finder = NearestNeighbors().fit(_centred(points, points))
    return _measured(queries, points, finder.kneighbors(_centred(queries, points), count, False))


def _centred(values: Any, points: Any) -> Floats:
    """Distances by dot products lose their digits far from the origin."""
    return np.asarray(values - points.mean(axis=0, dtype=float))


def _measured(queries: Any, points: Any, indices: Indices) -> Neighbours:
    """With distances from differences, so that repeated points are exactly 0 apart."""
    squared = np.empty(indices.shape)
    step = max(BLOCK_NUMBERS // (indices.shape[1] * points.shape[1]), 1)
    for start in range(0, len(queries), step):
        rows = slice(start, start + step)
        gaps = points[indices[rows]].astype(float, copy=False)
        gaps -= queries[rows, None]
        gaps = gaps.reshape(-1, points.shape[1])
        squared[rows] = row_dots(gaps, gaps).reshape(-1, indices.shape[1])
    order = squared.argsort(axis=1, kind="stable")
    return Neighbours(np.take_along_axis(indices, order, 1), np.take_along_axis(squared, order, 1))


def _approximate(points: Any, count: int) -> Neighbours | None:
    """The search widens until a sample has its true neighbours. None if it never does."""
    import faiss

    scaled = np.empty(points.shape, dtype=np.float32)
    np.subtract(points, points.mean(axis=0, dtype=float), out=scaled, casting="same_kind")
    scaled /= max(scaled.max(), -scaled.min()) or 1
    index = faiss.IndexHNSWFlat(points.shape[1], LINKS)
    index.add(scaled)

    sample = np.random.default_rng(0).permutation(len(points))[:SAMPLE_SIZE]
    exact = _others(faiss.knn(scaled[sample], scaled, count + 1)[1], sample)
    radii = _measured(points[sample], points, exact).squared_distances[:, -1:]
    for width in (count + 1) * np.array([2, 3, 4, 6, 10, 20, 40]):
        index.hnsw.efSearch = int(width)
        found = _others(index.search(scaled[sample], count + 1)[1], sample)
        near = _measured(points[sample], points, found).squared_distances <= radii
        if near.mean() >= WANTED_RECALL:
            indices = index.search(scaled, count + 1)[1]
            short = np.flatnonzero((indices < 0).any(axis=1))
            if len(short):  # Faiss kills the process on an empty query
                indices[short] = faiss.knn(scaled[short], scaled, count + 1)[1]
            others = _others(indices, np.arange(len(points)))
            return _measured(points, points, others)._replace(recall=float(near.mean()))
    return None


def _others(indices: Any, own: Any) -> Any:
    """Without each query itself or, where its repeats have crowded it out, without the last."""
    dropped = indices == own[:, None]
    dropped[:, -1] |= ~dropped.any(axis=1)
    return indices[~dropped].reshape(len(indices), -1)
