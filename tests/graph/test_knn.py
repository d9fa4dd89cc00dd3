import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from optmlm import InputError
from optmlm.graph import GraphWarning, knn_graph, knn_matrix, transduce
from optmlm.graph.knn import neighbours


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("similarity", ["pnn", "rbf"])
def test_the_weights_follow_their_definitions(seed, similarity):
    X, k = np.random.default_rng(seed).normal(size=(30, 1 + 5 * seed)), 2 + seed
    distances = cdist(X, X) + np.diag(np.full(30, np.inf))
    ranked = np.sort(distances)
    if similarity == "pnn":
        margins = np.maximum(ranked[:, [k]] ** 2 - distances**2, 0)
        shares = margins / margins.sum(axis=1, keepdims=True)
        expected = (shares + shares.T) / 2
    else:
        sigma, near = ranked[:, k - 1].mean() / 3, distances <= ranked[:, [k - 1]]
        expected = (near | near.T) * np.exp(-(distances**2) / (2 * sigma**2))

    assert knn_matrix(X, k, similarity).toarray() == pytest.approx(expected)


def test_small_integers_and_a_large_offset_change_nothing():
    X = np.random.default_rng(0).integers(256, size=(40, 20))
    expected = knn_matrix(X.astype(float)).toarray()

    for same in (X.astype(np.uint8), X + 1e9, X.tolist()):
        assert knn_matrix(same).toarray() == pytest.approx(expected)


def test_the_graph_is_the_matrix_with_a_tables_index_as_nodes():
    X = pd.DataFrame({"x": [0, 1, 3, 7]}, list("abcd"))

    assert (nx.to_numpy_array(knn_graph(X, 2), list("abcd")) == knn_matrix(X, 2).toarray()).all()


def test_more_neighbours_than_points_warns():
    with pytest.warns(GraphWarning, match="Using 2"):
        weights = knn_matrix([[0], [1], [3], [7]])

    assert (weights != knn_matrix([[0], [1], [3], [7]], 2)).nnz == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[0], [np.nan]],), "row 1"),
        (([0, 1, 2],), "reshape"),
        (([[0], [1]], 0), "whole number above 0"),
        (([[0], [1]], 1, "rfb"), "Did you mean 'rbf'"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        knn_matrix(*arguments)


def test_an_approximate_graph_has_most_neighbours_and_shows_in_the_diagnostics(monkeypatch):
    X = np.random.default_rng(0).normal(size=(3000, 12))
    exact = knn_matrix(X)
    monkeypatch.setattr(neighbours, "MOST_POINTS_FOR_EXACT", 1000)

    found = knn_matrix(X)

    assert found.multiply(exact).nnz >= 0.95 * exact.nnz
    assert not found.diagonal().any()
    for graph, approximate in ((exact, False), (found, True), (knn_graph(X), True)):
        assert transduce(graph, {0: "a"}).diagnostics.approximate_graph is approximate


def test_without_faiss_the_search_is_exact_unless_asked_otherwise(monkeypatch):
    X = np.random.default_rng(0).normal(size=(50, 12))
    monkeypatch.setattr(neighbours, "MOST_POINTS_FOR_EXACT", 10)
    monkeypatch.setattr(neighbours, "find_spec", lambda name: None)

    assert not transduce(knn_matrix(X), {0: "a"}).diagnostics.approximate_graph
    with pytest.raises(InputError, match="'neighbours' extra"):
        knn_matrix(X, search="approximate")
