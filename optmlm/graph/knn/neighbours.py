"""Nearest neighbours: exact, or by Faiss's HNSW index where the data are large."""

from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree
from sklearn.neighbors import NearestNeighbors

from optmlm._utils.arrays import Floats, Indices
from optmlm.errors import InputError, unknown
from optmlm.graph.knn.hnsw import filled_index, filling_order, nearest
from optmlm.graph.rowwise import row_dots
from optmlm.parallel import run_tasks

SEARCHES = ("auto", "exact", "approximate")
MOST_POINTS_FOR_EXACT = 20_000
MOST_FEATURES_FOR_TREES = 6  # up to here a k-d tree is exact and as fast
MOST_FEATURES_WITHOUT_PRODUCTS = 15  # beyond, scikit-learn takes distances from dot products
# The share of a squared distance that rounding may reach: in a search, and in a recall's sample.
EXACT, NEARLY_EXACT = 1e-9, 1e-3
WIDTHS = (3, 4, 6, 10, 20, 40)  # of an approximate search, as multiples of the neighbours
WANTED_RECALL, SAMPLE_SIZE = 0.975, 400
BLOCK_NUMBERS, BLOCK_ROWS = 100_000, 4096


class Neighbours(NamedTuple):
    """A row a query, nearest first. `recall` is None after an exact search."""

    indices: Indices
    squared_distances: Floats
    recall: float | None = None


def neighbours_within(points: Any, count: int, search: str = "auto") -> Neighbours:
    """Each point's nearest others."""
    if not isinstance(search, str) or search not in SEARCHES:
        raise unknown("search", search, SEARCHES)
    if sparse.issparse(points):
        if search == "approximate":
            raise InputError("An approximate search needs dense rows. Reduce X with TruncatedSVD.")
        return _among_sparse(None, points, count)
    if search == "approximate" and not find_spec("faiss"):
        raise InputError(
            "An approximate search needs Faiss. Install optmlm's 'neighbours' extra "
            "(pip install faiss-cpu)."
        )
    large = len(points) > MOST_POINTS_FOR_EXACT and points.shape[1] > MOST_FEATURES_FOR_TREES
    roughly = search == "approximate" or (search == "auto" and large and find_spec("faiss"))
    if roughly and (found := _approximate(points, count)):
        return found
    return _exact(None, points, count)


def neighbours_of(queries: Any, points: Any, count: int) -> Neighbours:
    """Each query's nearest points, by an exact search."""
    return (_among_sparse if sparse.issparse(points) else _exact)(queries, points, count)


def _among_sparse(queries: Any, points: Any, count: int) -> Neighbours:
    distances, indices = NearestNeighbors(algorithm="brute").fit(points).kneighbors(queries, count)
    return Neighbours(indices, distances**2)


def _exact(queries: Any, points: Any, count: int) -> Neighbours:
    """A fast search, and a k-d tree for the queries whose neighbours rounding may have chosen.
    Without `queries`, each point's nearest others."""
    centre, within = points.mean(axis=0, dtype=float), queries is None
    centred = np.asarray(points - centre)  # dot products lose their digits far from the origin
    asked, queries = (centred, points) if within else (np.asarray(queries - centre), queries)
    by_products = points.shape[1] > MOST_FEATURES_WITHOUT_PRODUCTS or count >= len(points) // 2
    finder = NearestNeighbors(algorithm="brute" if by_products else "kd_tree").fit(centred)
    found = _measured(queries, points, finder.kneighbors(None if within else asked, count, False))
    rows = _doubtful(asked, found.squared_distances[:, -1], by_products, EXACT)
    if len(rows):
        indices = KDTree(points).query(queries[rows], range(1, count + within + 1))[1]
        mended = _measured(queries[rows], points, _others(indices, rows) if within else indices)
        found.indices[rows], found.squared_distances[rows] = mended[:2]
    return found


def _doubtful(centred: Any, squared_radii: Floats, by_products: bool, share: float) -> Indices:
    """The queries whose rounding error is above that share of their last neighbour's distance."""
    radii = np.sqrt(squared_radii)
    reach = np.sqrt(row_dots(centred, centred)) + radii
    error = np.sqrt(centred.shape[1]) * reach**2 if by_products else radii * reach
    return np.flatnonzero((np.finfo(centred.dtype).eps * error > share * radii**2) & (radii > 0))


def _measured(queries: Any, points: Any, indices: Indices) -> Neighbours:
    """With distances from differences, so that repeated points are exactly 0 apart."""
    squared = np.empty(indices.shape)
    step = max(BLOCK_NUMBERS // (indices.shape[1] * points.shape[1]), 1)
    for start in range(0, len(queries), step):
        rows = slice(start, start + step)
        differences = points[indices[rows]].astype(float, copy=False)
        differences -= queries[rows, None]
        differences = differences.reshape(-1, points.shape[1])
        squared[rows] = row_dots(differences, differences).reshape(-1, indices.shape[1])
    order = squared.argsort(axis=1, kind="stable")
    return Neighbours(np.take_along_axis(indices, order, 1), np.take_along_axis(squared, order, 1))


def _approximate(points: Any, count: int) -> Neighbours | None:
    """The search widens until a sample has its true neighbours. None if it never does."""
    import faiss

    scaled = np.empty(points.shape, dtype=np.float32)
    np.subtract(points, points.mean(axis=0, dtype=float), out=scaled, casting="same_kind")
    unit = float(max(scaled.max(), -scaled.min())) or 1.0
    scaled /= unit
    order = filling_order(scaled)
    scaled = scaled[order]
    index = filled_index(scaled)

    places = np.random.default_rng(0).permutation(len(points))[:SAMPLE_SIZE]
    sample, asked = order[places], scaled[places]
    exact = order[_others(faiss.knn(asked, scaled, count + 1)[1], places)]
    radii = _measured(points[sample], points, exact).squared_distances[:, -1:]
    if len(rows := _doubtful(asked, radii[:, 0] / unit**2, True, NEARLY_EXACT)):
        radii[rows] = _exact(points[sample[rows]], points, count + 1).squared_distances[:, -1:]
    for width in ((count + 1) * multiple for multiple in WIDTHS):
        found = order[_others(nearest(index, scaled, places, count + 1, width), places)]
        near = _measured(points[sample], points, found).squared_distances <= radii
        if near.mean() >= WANTED_RECALL:
            hits = nearest(index, scaled, None, count + 1, width)
            del index, scaled
            return _by_point(points, order, hits)._replace(recall=float(near.mean()))
    return None


def _by_point(points: Any, order: Indices, hits: Indices) -> Neighbours:
    """`hits` count the points in `order`, where one block's neighbours are much the same."""
    shape = len(points), hits.shape[1] - 1
    found = Neighbours(np.empty(shape, np.intp), np.empty(shape))
    if len(short := np.flatnonzero(hits[:, -1] < 0)):
        exact = _exact(points[order[short]], points, hits.shape[1]).indices
        hits[short] = np.argsort(order)[exact]

    def measure(start: int) -> None:
        own = order[start : start + BLOCK_ROWS]
        others = _others(order[hits[start : start + BLOCK_ROWS]], own)
        found.indices[own], found.squared_distances[own], _ = _measured(points[own], points, others)

    list(run_tasks(measure, range(0, len(points), BLOCK_ROWS), 1))
    return found


def _others(indices: Any, own: Any) -> Any:
    """Without each query itself or, where its repeats have crowded it out, without the last."""
    dropped = indices == own[:, None]
    dropped[:, -1] |= ~dropped.any(axis=1)
    return indices[~dropped].reshape(len(indices), -1)
