"""Belief propagation, the choice of a method, and features."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from optmlm import InputError, datasets
from optmlm.graph import NotConvergedWarning, knn_matrix, transduce
from optmlm.graph.inputs import labelled_graph
from optmlm.graph.methods.bethe import MessageGraph
from optmlm.graph.methods.bethe.propagation import BeliefPropagation

ACROSS = [[1, 8], [8, 1]]
MODELS = {
    "across": ([300, 300], ACROSS, 7),
    "chain": ([200] * 4, 0.05 + np.eye(4, k=1) + np.eye(4, k=-1), 10),
    "core": ([150, 450], [[8, 3], [3, 0.7]], 8),
    "unequal": ([560, 160, 80], 1 + 9 * np.eye(3), 10),
}


def some_of(y, count=10):
    rows = np.concatenate([np.flatnonzero(y == s)[:count] for s in np.unique(y)])
    return pd.Series(y[rows], rows)


def error(result, y):
    return (result.labels != y)[~result.given].mean()


def told_the_truth(weights, y, known, affinity):
    """Textbook belief propagation on the plain block model, with its true parameters."""
    shares, (heads, tails) = np.bincount(y) / len(y), weights.nonzero()
    rates = np.array(affinity) * weights.nnz / len(y) / (shares @ affinity @ shares)
    back = np.lexsort((heads, tails))
    marginals = 0.8 * np.eye(len(shares))[y] + 0.2 * shares
    sent = marginals[heads]
    for _ in range(40):
        heard = np.log(sent @ rates)
        fields = np.tile(np.log(shares) - rates @ marginals.mean(axis=0), (len(y), 1))
        fields[known.index] += 50 * np.eye(len(shares))[known]
        np.add.at(fields, tails, heard)
        sent = (sent + softmax(fields[heads] - heard[back], axis=1)) / 2
        marginals = (marginals + softmax(fields, axis=1)) / 2
    return np.delete(fields.argmax(axis=1) != y, known.index).mean()


@pytest.mark.parametrize("name", MODELS)
def test_the_default_is_near_belief_propagation_with_the_true_parameters(name):
    weights, y = datasets.block_model(*MODELS[name])

    result = transduce(weights, some_of(y))

    assert result.diagnostics.method == "bethe"
    assert "given labels" in result.diagnostics.reason
    assert error(result, y) < told_the_truth(weights, y, some_of(y), MODELS[name][1]) + 0.02 < 0.15


def test_on_a_tree_the_marginals_are_those_of_an_enumeration():
    tree = nx.balanced_tree(2, 2)
    graph = labelled_graph(tree, {3: 0, 6: 1})
    state = BeliefPropagation(graph, MessageGraph(graph), np.full((7, 2), 0.5), None)
    state.settle(1)
    coupling = np.array([[0.5, 1.5], [1.5, 0.5]], dtype=np.float32)  # a mirror swaps the classes
    state.messages[0].coupling, state.own_fields = coupling, np.zeros((7, 2))
    for _ in range(60):
        state._sweep()

    spins = np.array([s for s in np.ndindex(*[2] * 7) if (s[3], s[6]) == (0, 1)])
    odds = np.prod([coupling[spins[:, i], spins[:, j]] for i, j in tree.edges], axis=0)
    assert state.marginals[:, 1] == pytest.approx(odds @ spins / odds.sum(), abs=1e-4)


def test_a_directed_cycle_is_learned_with_its_direction():
    cycle = 0.02 + np.roll(np.eye(3), 1, axis=1)
    arcs, y = datasets.block_model([200] * 3, cycle, directed=True)

    result = transduce(nx.DiGraph(arcs), some_of(y))

    assert error(result, y) < 0.03
    assert result.coupling.to_numpy() == pytest.approx(3 * cycle / 1.06, abs=0.15)
    assert result.labels.equals(transduce(arcs, some_of(y)).labels)


def test_the_other_methods_add_up_the_two_directions():
    arcs = nx.DiGraph([(0, 1, {"weight": 1}), (1, 2, {"weight": 1}), (2, 1, {"weight": 2})])

    result = transduce(arcs, {0: "a", 2: "b"}, "label_propagation")

    assert result.probabilities.b[1] == pytest.approx(0.75)


def test_classes_that_show_only_in_the_weights_are_found():
    weights, y = datasets.block_model([300, 300], np.ones((2, 2)), 10)
    edges = sparse.triu(weights, format="coo")
    edges.data = np.random.default_rng(0).lognormal(2.0 * (y[edges.row] != y[edges.col]), 0.7)

    assert error(transduce(edges + edges.T, some_of(y), "bethe"), y) < 0.05


def test_hubs_get_no_class_of_their_own():
    activity = 1 + np.random.default_rng(0).pareto(1.5, 800)
    weights, y = datasets.block_model([400, 400], ACROSS, 10, activity=activity)

    assert error(transduce(weights, some_of(y)), y) < 0.06


def test_a_small_two_sided_network_is_settled_by_held_out_labels():
    women = nx.davis_southern_women_graph()
    sides = pd.Series(nx.get_node_attributes(women, "bipartite"))

    result = transduce(women, sides.iloc[::3])

    assert result.labels.equals(sides)
    assert "held-out" in result.diagnostics.reason


def test_neighbours_in_space_are_annealed_as_they_were():
    X, y = datasets.two_moons(300)

    chosen, named = (transduce(knn_matrix(X), some_of(y, 3), m) for m in ("auto", "potts"))

    assert (chosen.diagnostics.method, chosen.coupling) == ("potts", None)
    assert chosen.probabilities.equals(named.probabilities)


def test_a_beta_means_potts():
    weights, y = datasets.block_model(*MODELS["across"])

    assert transduce(weights, some_of(y), beta="anneal").diagnostics.method == "potts"
    with pytest.raises(InputError, match="takes no beta"):
        transduce(weights, some_of(y), "bethe", 2.0)


def test_belief_propagation_says_when_it_is_cut_short():
    weights, y = datasets.block_model(*MODELS["across"])

    with pytest.warns(NotConvergedWarning):
        assert not transduce(weights, some_of(y), "bethe", max_iter=2).diagnostics.converged


@pytest.mark.parametrize("graph", [nx.empty_graph(4), nx.path_graph(4), nx.star_graph(3)])
@pytest.mark.parametrize("features", [None, np.ones((4, 2)), [0, 0, 1, 1]])
def test_the_smallest_graphs_are_answered(graph, features):
    result = transduce(graph, {0: "a", 1: "a", 3: "b"}, "bethe", features=features)

    assert result.labels[[0, 1, 3]].tolist() == ["a", "a", "b"]
    assert 0 <= result.accuracy.low <= result.accuracy.estimate <= result.accuracy.high <= 1
    assert result.next_to_label(5) == [2]


def noisy(y, signal):
    return signal * y[:, None] + np.random.default_rng(1).normal(size=(len(y), 4))


def test_features_take_over_where_the_edges_say_nothing():
    weights, y = datasets.block_model([200, 200], np.ones((2, 2)))

    result = transduce(weights, some_of(y, 15), features=noisy(y, 2))

    assert result.diagnostics.method == "features"
    assert error(result, y) < 0.05  # the best rule has 2.3%


@pytest.mark.parametrize(("signal", "most"), [(0, 1.15), (1, 0.7)])
def test_features_add_to_the_edges_what_they_have(signal, most):
    weights, y = datasets.block_model([400, 400], [[1, 5], [5, 1]], 6)

    alone, both = (transduce(weights, some_of(y, 15), features=X) for X in (None, noisy(y, signal)))

    assert error(both, y) < most * error(alone, y)


@pytest.mark.parametrize("n_labels", [25, 100])
def test_words_beat_a_logistic_regression_where_the_edges_mislead(n_labels):
    weights, y = datasets.block_model([110, 40, 30, 20], 1.2 - np.eye(4), 3)
    random, known = np.random.default_rng(1), datasets.labelled_rows(y, n_labels, 2)
    rates = np.c_[random.lognormal(0, 0.6, (4, 40)) / 2, np.full((4, 960), 0.03)]
    words = sparse.csr_array(1.0 * (random.poisson(rates[y]) > 0))

    result = transduce(weights, pd.Series(y[known], known), features=words)

    rival = LogisticRegression().fit(words[known], y[known]).predict(words)
    assert error(result, y) < np.delete(rival != y, known).mean()


def test_features_come_in_every_form():
    graph, y = nx.path_graph(30), np.arange(30) % 3 // 2
    X = noisy(y, 4)
    nx.set_node_attributes(graph, dict(enumerate(X)), "vector")
    nx.set_node_attributes(graph, dict(enumerate(np.array(["no", "yes"])[y])), "word")

    for features in (X, sparse.csr_matrix(X), pd.DataFrame(X)[::-1], "vector", ["word"]):
        assert error(transduce(graph, some_of(y, 5), features=features), y) == 0


@pytest.mark.parametrize(
    ("features", "message"),
    [
        (np.ones((2, 2)), "a row for each of the 3 nodes"),
        (pd.DataFrame({"x": [1, 2]}), "no row for node 2"),
        (["age"], "No node has the attribute 'age'"),
        (sparse.csr_array([[1], [np.nan], [0]]), "cannot hold NaN"),
    ],
)
def test_bad_features_are_named(features, message):
    with pytest.raises(InputError, match=message):
        transduce(nx.path_graph(3), {0: "a", 2: "b"}, features=features)
