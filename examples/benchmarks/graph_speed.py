"""The graph half's speed and memory, beside graphlearning's."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from graph_accuracy import error, transduced
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee
from sklearn.neighbors import NearestNeighbors
from timing import Figures, in_fresh_process, race, ratio, scaling_plot

from optmlm import graph
from optmlm.datasets import labelled_rows

POINTS_A_LABEL = 1000


def blobs(n_points: int) -> tuple[Any, Any, Any]:
    """Ten overlapping Gaussians in ten dimensions: points, classes and labelled rows."""
    random = np.random.default_rng(0)
    centres, y = random.normal(0, 1.5, (10, 10)), random.integers(10, size=n_points)
    X = centres[y] + random.normal(size=(n_points, 10))
    return X, y, labelled_rows(y, max(n_points // POINTS_A_LABEL, 10))


def warm_up(n_points: int) -> None:
    """Compile or load the kernels that so many points need. `first_call` times that."""
    X, y, known = blobs(min(n_points, 100_000))
    transduced(graph.knn_matrix(X), y, known)


def against_product(n_points: int) -> Figures:
    """The baseline is the least that a sweep over all the nodes could cost with SciPy."""
    X, y, known = blobs(n_points)
    weights = graph.knn_matrix(X)
    order = reverse_cuthill_mckee(weights, symmetric_mode=True)
    ordered = weights[order][:, order].astype(np.float32).sorted_indices()
    state, repeats = np.random.default_rng(0).random((n_points, 10), np.float32), 20

    def products() -> None:
        for _ in range(repeats):
            ordered @ state

    warm_up(n_points)
    ours, bare = race(7, lambda: transduced(weights, y, known), products)
    name = f"transduce / one float32 product of the ordered graph, {n_points:,} nodes"
    yield name, ratio(ours, bare / repeats)


FIRST_CALL = """
import os, sys, time
os.environ["NUMBA_CACHE_DIR"] = {folder!r}
from graph_speed import transduced, blobs, graph
X, y, known = blobs(int(sys.argv[1]))
for _ in range(2):
    started = time.perf_counter()
    transduced(graph.knn_matrix(X), y, known)
    print(time.perf_counter() - started)
"""


def first_call(n_points: int) -> Figures:
    """From points to labels, twice in each of two processes. The first finds no kernels on disk."""
    with TemporaryDirectory() as folder:
        for work in ("compiles", "loads"):
            first, second = in_fresh_process(FIRST_CALL.format(folder=folder), n_points)
            name = f"a first call on {n_points:,} points, which {work} any kernels / the second"
            yield name, ratio(first, second)


def knn(name: str, X: Any) -> Figures:
    """Recall is the share of 1,000 points' true neighbours that the graph joins them to."""
    from graphlearning import weightmatrix

    X, graphs = X.astype(float), []
    ours, theirs = race(
        1,
        lambda: graphs.append(graph.knn_matrix(X, 10)),
        lambda: graphs.append(weightmatrix.knn(X, 10)),
    )
    sample = np.random.default_rng(1).choice(len(X), 1000)
    true = NearestNeighbors(algorithm="brute").fit(X).kneighbors(X[sample], 11, False)[:, 1:]
    recalls = [(weights[sample.repeat(10), true.ravel()] > 0).mean() for weights in graphs]
    figure = f"{ratio(theirs, ours)}, recall {recalls[1]:.1%} / {recalls[0]:.1%}"
    yield f"graphlearning's kNN graph / ours, {name}", figure


def anneal(n_points: int) -> Figures:
    """poisson_mbo needs the class shares, and is given the true ones."""
    from graphlearning import ssl

    X, y, known = blobs(n_points)
    weights, answers = graph.knn_matrix(X), []
    peer = ssl.poisson_mbo(sparse.csr_matrix(weights), np.bincount(y) / len(y))
    theirs, *ours = race(
        1,
        lambda: answers.append(peer.fit_predict(known, y[known])),
        lambda: answers.append(transduced(weights, y, known)),
        lambda: answers.append(transduced(weights, y, known, shares=True)),
    )
    their_error, *our_errors = (error(answer, y, known) for answer in answers)
    for name, seconds, wrong in zip(("anneal", "with shares"), ours, our_errors, strict=True):
        figure = f"{ratio(theirs, seconds)}, wrong {their_error:.2f}% / {wrong:.2f}%"
        yield f"poisson_mbo / {name}, {n_points:,} nodes", figure


PROBE = """
import sys, time
from graph_speed import transduced, blobs, error, graph, warm_up
warm_up(int(sys.argv[1]))
X, y, known = blobs(int(sys.argv[1]))
started = time.perf_counter()
weights = graph.knn_matrix(X)
built = time.perf_counter()
wrong = error(transduced(weights, y, known), y, known)
peak = int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024 / 1e9
print(built - started, time.perf_counter() - built, wrong, peak)
"""


def scaling(n_points: int, output: Path) -> Figures:
    sizes = [round(n_points * multiple) for multiple in (0.3, 1, 3, 10)]
    runs = [[in_fresh_process(PROBE, n) for _ in range(3 if n == n_points else 1)] for n in sizes]
    building, solving, wrong, peak = np.transpose([np.median(each, axis=0) for each in runs])
    seconds = {"kNN graph": building, "anneal": solving}
    plot = scaling_plot(sizes, seconds, xlabel="nodes", title="k = 10, 10 classes")
    plot.savefig(output / "graph_scaling.png", dpi=110)
    for name, times in seconds.items():
        yield f"{name}, {sizes[-1]:,} nodes / {n_points:,}", ratio(times[-1], times[1])
    figure = f"{peak[-1]:.2f} GB, wrong {wrong[-1]:.2f}%"
    yield f"peak memory of the process, from {sizes[-1]:,} points to labels", figure


def against_graphlearning(n_points: int, mnist: Path | None) -> Figures:
    warm_up(n_points)
    yield from knn(f"{n_points:,} points", blobs(n_points)[0])
    if mnist:
        with np.load(mnist) as arrays:
            yield from knn(mnist.stem, arrays["X"])
    yield from anneal(n_points)
