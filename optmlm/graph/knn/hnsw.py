"""Faiss's HNSW index, filled region by region.

A search hops between near points. Where those are also near in memory, and one search follows
another in the same region, the hops stay in the cache however many points there are.
"""

import sys
from typing import Any

import numpy as np
from scipy.spatial import KDTree
from sklearn.utils.extmath import randomized_svd

from optmlm._utils.arrays import Indices
from optmlm.graph import compiled

LINKS = 12
MOST_AXES, SAMPLE_SIZE = 16, 2000
SKELETON = 16
"""One point in so many goes in first, so that the index has links between all regions."""
BATCH, MOST_BATCHES = 8192, 128


def filling_order(centred: Any) -> Indices:
    """The skeleton and then the rest, each as the leaves of a k-d tree on the principal axes."""
    if centred.shape[1] > MOST_AXES:
        sample = centred[:: max(len(centred) // SAMPLE_SIZE, 1)]
        centred = centred @ randomized_svd(sample, MOST_AXES, n_iter=2, random_state=0)[2].T
    leaves = KDTree(centred, leafsize=32, compact_nodes=False).indices
    return np.concatenate([leaves[::SKELETON], np.delete(leaves, np.s_[::SKELETON])])


def filled_index(points: Any) -> Any:
    """`points` are in single precision, and in `filling_order`."""
    import faiss

    if sys.platform == "darwin":  # its OpenMP and scikit-learn's can crash each other's threads
        faiss.omp_set_num_threads(1)
    index = faiss.IndexHNSWFlat(points.shape[1], LINKS)
    # Faiss shuffles what it is given at once.
    starts = range(
        len(points) // SKELETON + 1, len(points), max(BATCH, len(points) // MOST_BATCHES)
    )
    for batch in np.split(points, starts):
        index.add(batch)
    return index


def nearest(index: Any, points: Any, places: Indices | None, count: int, width: int) -> Any:
    """The `count` nearest to those of the index's own points, or to all. −1 is none found."""
    import faiss

    if not compiled.suits(len(points), len(points) * LINKS, points.shape[1]):
        index.hnsw.efSearch = width
        return index.search(points if places is None else points[places], count)[1]
    places = np.arange(len(points)) if places is None else places
    starts = faiss.vector_to_array(index.hnsw.offsets).astype(np.intp)
    links = starts, faiss.vector_to_array(index.hnsw.neighbors), index.hnsw.nb_neighbors(0)
    found = np.empty((len(places), count), np.int32)
    arguments = places, points, links, width, found, compiled.width_of(points)
    compiled.by_rows(compiled.walks.nearest, len(places), *arguments)
    return found
