"""Unlabelled rows, masks, directions and far values."""

from itertools import permutations

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from optmlm import InputError, PottsClassifier, graph
from optmlm._utils.arrays import as_floats
from optmlm.evaluation import evaluate
from optmlm.graph.knn import neighbours

SIX = np.array([[0.0], [1], [2], [10], [11], [12]])


@pytest.mark.parametrize(
    "y",
    [
        [0, -1, -1, 1, -1, -1],
        ["a", None, -1, "b", np.nan, None],
        pd.Series([0, None, None, 1, None, None], dtype="Int64"),
        np.ma.masked_equal([0, 7, 7, 1, 7, 7], 7),
        np.ma.masked_equal(list("axxbxx"), "x"),
    ],
)
def test_only_labelled_rows_are_learned_and_scored(y):
    model = PottsClassifier(n_neighbors=2).fit(SIX, y)

    assert len(model.classes_) == 2
    assert model.score(SIX, y) == 1
    assert model.score(SIX[[0, 1, 2, 0, 4, 5]], y, [3, 9, 9, 1, 9, 9]) == 0.75


def test_cross_validation_and_evaluate_score_labelled_rows_only():
    truth = np.arange(90) % 2
    X = np.random.default_rng(0).normal(size=(90, 2)) + 20 * truth[:, None]
    y, model = np.where(np.arange(90) % 3, -1, truth), PottsClassifier()

    assert cross_val_score(model, X, y, cv=3).tolist() == [1, 1, 1]
    for estimator in (model, make_pipeline(StandardScaler(), model)):
        assert evaluate(estimator, X, y, n_splits=2).accuracy.tolist() == [1, 1]


@pytest.mark.parametrize("mark", [-1, -1.0, "-1", "", " "])
def test_a_code_for_no_label_is_pointed_out(mark):
    with pytest.warns(graph.GraphWarning, match="counts as a class"):
        graph.transduce(nx.path_graph(4), {0: 0, 1: mark, 3: 1})


def test_minus_one_and_one_are_two_classes_without_a_warning():
    assert graph.transduce(nx.path_graph(4), {0: -1, 3: 1}).labels.tolist() == [-1, -1, 1, 1]


@pytest.mark.parametrize("order", list(permutations("pqr")))
def test_the_advice_on_a_directed_graph_holds_in_any_node_order(order):
    arcs = nx.DiGraph()
    arcs.add_nodes_from(order)
    arcs.add_weighted_edges_from([("p", "q", 9), ("q", "p", 1), ("q", "r", 3), ("r", "q", 3)])

    result = graph.transduce(graph.undirected(arcs), {"p": "P", "r": "R"}, "label_propagation")

    assert result.probabilities.loc["q", "P"] == pytest.approx(10 / 16)


def test_a_masked_cell_is_nan():
    masked = np.ma.masked_equal([[1, 2], [3, -9999], [5, 6]], -9999)

    for values in (masked, list(masked)):
        np.testing.assert_array_equal(as_floats(values, "X"), [[1, 2], [3, np.nan], [5, 6]])
    with pytest.raises(InputError, match="row 1, column 1: NaN"):
        graph.knn_matrix(masked, 1)


def far_apart(kind):
    digits = load_digits().data[:600] / 16
    if kind == "two far groups":
        return np.column_stack([digits, 1e9 * (np.arange(600) % 2)])
    points = digits[:, 18:22].copy() if kind == "one far cell, few features" else digits
    points[0, 2] = 1e19
    return points


@pytest.mark.parametrize("kind", ["two far groups", "one far cell", "one far cell, few features"])
def test_far_values_do_not_blur_the_neighbours_or_the_recall(kind):
    points = far_apart(kind)
    true = np.sort(cdist(points, points, "sqeuclidean"), axis=1)

    exact = neighbours.neighbours_within(points, 5, "exact")
    queried = neighbours.neighbours_of(points[:50], points, 5)
    rough = neighbours.neighbours_within(points, 5, "approximate")

    np.testing.assert_allclose(exact.squared_distances, true[:, 1:6])
    np.testing.assert_allclose(queried.squared_distances, true[:50, :5])
    recall = (rough.squared_distances <= true[:, 5:6]).mean()
    assert (rough.recall or 1) == pytest.approx(recall, abs=0.02)


def test_ordinary_data_needs_no_second_search(monkeypatch):
    monkeypatch.setattr(neighbours, "KDTree", None)

    assert neighbours.neighbours_within(load_digits().data + 1e6, 10).indices.shape == (1797, 10)
