"""The compiled path of large graphs, on small ones, against NumPy, SciPy and the equations."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from sklearn.datasets import make_blobs

from optmlm.datasets import block_model, labelled_rows
from optmlm.graph import NotConvergedWarning, compiled, knn_matrix, transduce
from optmlm.graph.inputs import labelled_graph
from optmlm.graph.knn.neighbours import neighbours_within
from optmlm.graph.methods.beta_rules import per_degree
from optmlm.graph.methods.class_balance import ClassBalance
from optmlm.graph.methods.large_field import LargeField
from optmlm.graph.methods.mean_field import MeanField, softmax_deviation
from optmlm.graph.methods.reordering import HUB_DEGREE, sharpen

X, Y = make_blobs(3000, 5, centers=3, cluster_std=5, random_state=0)
POINTS = knn_matrix(X), Y
NETWORK = block_model([1400, 400, 200], 1 + 9 * np.eye(3), 12)


@pytest.fixture
def as_large(monkeypatch):
    def call(function, *arguments, **keywords):
        with monkeypatch.context() as patch:
            patch.setattr(compiled, "MANY_NODES", 2)
            patch.setattr(compiled, "MANY_ENTRIES", 2)
            patch.setattr(compiled, "TASK_ROWS", 700)
            return function(*arguments, **keywords)

    return call


def some_labels(y, count):
    return pd.Series(y[rows := labelled_rows(y, count)], rows)


@pytest.mark.parametrize("problem", [POINTS, NETWORK], ids=["points", "network"])
@pytest.mark.parametrize("count", [15, 150])
@pytest.mark.parametrize("shares", [False, True])
def test_it_gives_the_answer_of_the_plain_path(as_large, problem, count, shares):
    weights, y = problem
    prior = dict(enumerate(np.bincount(y) / len(y))) if shares else None
    asked = weights, some_labels(y, count), "potts", None, prior

    plain, large = transduce(*asked), as_large(transduce, *asked)

    assert large.diagnostics.converged
    assert (large.labels == plain.labels).mean() > 0.995
    ours, theirs = (result.diagnostics.history for result in (large, plain))
    assert ours.beta[:20].tolist() == pytest.approx(theirs.beta[:20].tolist(), rel=1e-3)
    assert ours.free_energy.iloc[-1] == pytest.approx(theirs.free_energy.iloc[-1], rel=1e-3)


def test_converged_is_a_fixed_point_of_every_node(as_large):
    # With many labels and little overlap, the equations have no field but the neighbours'.
    points, y = make_blobs(3000, 5, centers=3, cluster_std=3, random_state=0)
    weights, labels = knn_matrix(points), some_labels(y, 150)

    result = as_large(transduce, weights, labels)

    phi, diagnostics = result.probabilities.to_numpy(), result.diagnostics
    response = special.softmax(diagnostics.beta.to_numpy()[:, None] * (weights @ phi), axis=1)
    assert diagnostics.converged
    assert np.delete(np.abs(phi - response), labels.index, axis=0).max() < 2e-7
    assert diagnostics.history.groupby("beta").free_energy.diff().max() <= 1e-9
    with pytest.warns(NotConvergedWarning):
        as_large(transduce, weights, labels, max_iter=diagnostics.iterations - 1)


@pytest.mark.parametrize("count", [300, 3000])
def test_the_cooling_goes_on_when_every_node_is_sure(as_large, count):
    points, y = make_blobs(3000, centers=[[0, 0], [20, 20]], random_state=0)

    result = as_large(transduce, knn_matrix(points), dict(enumerate(y[:count])), "potts")

    assert result.diagnostics.converged
    assert (result.labels == y).all()


def test_neighbours_that_would_swap_for_ever_settle_as_on_the_plain_path():
    chain = sparse.csr_array(np.eye(40, k=1) + np.eye(40, k=-1))
    graph = labelled_graph(chain, {0: 0, 1: 1, 2: 2})
    start = np.eye(3)[np.r_[0, 1, 2, np.arange(37) % 2]] - 1 / 3
    plain = MeanField(graph, start.copy(), clamped=True)
    plain.set_temperature(per_degree(graph, 6))
    large = LargeField(graph, graph.weights, 1 / graph.degrees, start.copy(), 0.0, 6)

    plain.settle(1000)
    large.settle(1000)

    assert large.solution().converged
    assert np.array(large.history[:10]) == pytest.approx(np.array(plain.history[:10]))
    assert large.deviation == pytest.approx(plain.deviation, abs=1e-6)


@pytest.mark.parametrize("size", [1e-200, 1e-6, 1, 10, 1000])
def test_the_softmax_keeps_its_digits_in_weak_and_strong_fields(as_large, size):
    fields = size * np.random.default_rng(0).normal(size=(len(Y), 3))
    balance = ClassBalance(labelled_graph(POINTS[0], {0: 0, 1: 1, 2: 2}), None)

    found = as_large(balance.response, fields, 1)

    assert np.abs(found - softmax_deviation(fields))[3:].max() < 1e-13 * min(size, 1)


def test_islands_and_lone_nodes_are_unreached_and_the_confidence_is_the_same(as_large):
    weights = sparse.block_diag([POINTS[0], knn_matrix(X[:50]), sparse.csr_array((2, 2))], "csr")
    labels = {**some_labels(Y, 30), 3051: 0}

    plain, large = transduce(weights, labels), as_large(transduce, weights, labels)

    assert large.unreached == [*range(3000, 3051)]
    assert (as_large(getattr, large, "confidence") - plain.confidence).abs().mean() < 0.005
    found = as_large(getattr, labelled_graph(weights, labels), "components")
    assert (found == connected_components(weights)[1]).all()


def test_shared_neighbours_leave_out_hubs_on_both_paths(as_large):
    weights = block_model([600], [[1]], 20, activity=np.r_[[40] * 3, [1] * 597])[0]
    weights = labelled_graph(weights, {0: 0}).weights
    edges = weights.toarray()
    is_ordinary = edges.sum(axis=1) <= HUB_DEGREE
    expected = 1.001 * edges * (1 + (edges * is_ordinary) @ edges) ** 1.5

    assert not is_ordinary.all()
    np.testing.assert_allclose(sharpen(weights).toarray(), expected, rtol=1e-6)
    np.testing.assert_allclose(as_large(sharpen, weights).toarray(), expected, rtol=1e-6)


@pytest.mark.parametrize("repeats", [1, 4])
def test_the_search_finds_as_many_neighbours_as_faiss_does(as_large, repeats):
    points = np.random.default_rng(0).normal(size=(3000 // repeats, 12)).repeat(repeats, axis=0)
    radii = KDTree(points).query(points, 11)[0][:, -1:] ** 2 * (1 + 1e-9)

    plain = neighbours_within(points, 10, "approximate")
    large = as_large(neighbours_within, points, 10, "approximate")

    recall = (large.squared_distances <= radii).mean()
    assert recall >= max((plain.squared_distances <= radii).mean() - 0.002, 0.975)
    assert large.recall == pytest.approx(recall, abs=0.01)
    assert all(len({row, *others}) == 11 for row, others in enumerate(large.indices))
    gaps = points[large.indices] - points[:, None]
    np.testing.assert_allclose(large.squared_distances, (gaps**2).sum(axis=2))


def test_a_small_graph_does_not_load_the_compiler_and_a_large_one_runs_with_it_disabled():
    program = """
import sys, numpy
from optmlm.graph import compiled, knn_matrix, transduce

def labels():
    points = numpy.random.default_rng(0).normal(size=(200, 2))
    return transduce(knn_matrix(points, search="approximate"), {0: "a", 1: "b"}).labels

small = labels()
assert "numba" not in sys.modules
compiled.MANY_NODES = compiled.MANY_ENTRIES = 2
assert labels().equals(small)
"""

    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)
