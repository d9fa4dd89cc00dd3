"""Each method against its equations, written out densely."""

from itertools import product

import networkx as nx
import numpy as np
import pytest
from scipy import sparse
from scipy.special import logsumexp, softmax, xlogy

from optmlm.graph import GraphWarning, NotConvergedWarning, knn_matrix, transduce
from tests.support import random_graph

seeds = pytest.mark.parametrize("seed", range(12))


def indicators(labels, n_nodes):
    theta = np.zeros((n_nodes, len(set(labels.values()))))
    theta[list(labels), list(labels.values())] = 1
    return theta


def free_energy(W, theta, beta, phi):
    return -np.sum(W * (phi @ phi.T)) / 2 + np.sum((xlogy(phi, phi) - theta * phi).T / beta)


@seeds
@pytest.mark.parametrize("rule", ["node", "max", "mean", 0.3, 5.0])
def test_the_answer_is_a_fixed_point_at_the_papers_beta(seed, rule):
    W, labels = random_graph(seed)
    theta, by_node = indicators(labels, len(W)), (1 - len(labels) / len(W)) / W.sum(axis=1)
    beta = {"node": by_node, "max": by_node.max(), "mean": by_node.mean()}.get(rule, rule)

    result = transduce(sparse.csr_array(W), labels, beta=rule)

    phi, diagnostics = result.probabilities.to_numpy(), result.diagnostics
    assert np.asarray(diagnostics.beta) == pytest.approx(beta)
    assert phi == pytest.approx(softmax(theta + ((W @ phi).T * beta).T, axis=1), abs=1e-6)
    assert diagnostics.converged
    assert diagnostics.residual < 1e-6
    energies = diagnostics.history.free_energy.to_numpy()
    assert energies[-1] == pytest.approx(free_energy(W, theta, beta, phi))
    assert np.diff(energies).max(initial=0) <= 1e-12 * abs(energies[-1])


@seeds
@pytest.mark.parametrize("beta", [0.01, 0.3, 3.0])
def test_mean_field_bounds_the_partition_function_from_below(seed, beta):
    W, labels = random_graph(seed, most_nodes=7, most_classes=3)
    theta = indicators(labels, len(W))
    states = np.array(list(product(range(theta.shape[1]), repeat=len(W))))
    bonds = np.sum(W * (states[:, :, None] == states[:, None]), axis=(1, 2)) / 2
    log_z = logsumexp(beta * bonds + theta[range(len(W)), states].sum(axis=1))

    history = transduce(sparse.csr_array(W), labels, beta=beta).diagnostics.history

    bound = -beta * history.free_energy.iloc[-1]
    assert bound <= log_z
    assert log_z - bound <= np.sum((beta * W) ** 2) / 2  # the gap is of second order


@seeds
def test_label_propagation_is_the_harmonic_function(seed):
    W, labels = random_graph(seed)
    expected, free = indicators(labels, len(W)), np.setdiff1d(range(len(W)), list(labels))
    laplacian = np.diag(W.sum(axis=1)) - W
    expected[free] = np.linalg.solve(laplacian[np.ix_(free, free)], W[free] @ expected)

    result = transduce(sparse.csr_array(W), labels, method="label_propagation")

    assert result.probabilities.to_numpy() == pytest.approx(expected, abs=1e-7)


@seeds
def test_lgc_solves_its_linear_system(seed):
    W, labels = random_graph(seed)
    roots = np.sqrt(W.sum(axis=1))
    system = np.eye(len(W)) - 0.99 * W / np.outer(roots, roots)
    F = np.linalg.solve(system, indicators(labels, len(W)))

    result = transduce(sparse.csr_array(W), labels, method="lgc")

    assert result.probabilities.to_numpy() == pytest.approx(F / F.sum(axis=1)[:, None], abs=1e-7)


def test_a_graph_on_which_the_plain_iteration_oscillates_converges():
    result = transduce(nx.complete_bipartite_graph(3, 3), {0: "a", 1: "a", 3: "b"}, beta=50)

    assert result.diagnostics.converged
    assert result.probabilities.a.min() > 0.99
    assert (result.labels[3], result.diagnostics.overturned) == ("b", [3])


def test_a_long_path_splits_in_the_middle(settings):
    labels = transduce(nx.path_graph(100), {0: "A", 99: "B"}, **settings).labels

    assert "".join(labels) == 50 * "A" + 50 * "B"


def test_where_the_signal_underflows_nodes_are_unreached_and_never_wrong():
    result = transduce(nx.path_graph(3000), {0: "A", 2999: "B"}, beta="node")

    assert 1500 in result.unreached
    assert set(result.labels[:1500].dropna()) == {"A"}
    assert set(result.labels[1500:].dropna()) == {"B"}
    assert result.labels[[300, 2700]].tolist() == ["A", "B"]


def test_a_solve_that_is_cut_short_warns_and_says_so(settings):
    with pytest.warns(NotConvergedWarning, match="Raise max_iter"):
        result = transduce(nx.path_graph(100), {0: "A", 99: "B"}, max_iter=3, **settings)

    assert (result.diagnostics.converged, result.diagnostics.iterations) == (False, 3)


@pytest.mark.parametrize("rule", ["max", "mean"])
def test_an_outlier_that_freezes_a_rule_is_named(rule):
    X = np.r_[np.arange(20.0), 26][:, None]

    with pytest.warns(GraphWarning, match="node 20.*frozen"):
        result = transduce(knn_matrix(X, 2, "rbf"), {0: "a", 19: "b"}, beta=rule)

    assert result.probabilities.to_numpy().sum(axis=1) == pytest.approx(np.ones(21))
    assert "".join(result.labels) == 10 * "a" + 11 * "b"
