import tracemalloc

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.datasets import load_digits, make_blobs

from optmlm import InputError
from optmlm.datasets import labelled_rows
from optmlm.graph import knn_matrix, transduce
from tests.support import DATA, needs_data


def error(weights, y, rows, **settings):
    labels = transduce(weights, pd.Series(y[rows], rows), **settings).labels
    return np.delete(labels.to_numpy() != y, rows).mean()


@pytest.fixture(scope="module")
def digits():
    X, y = load_digits(return_X_y=True)
    return knn_matrix(X), y


def test_it_ends_at_a_fixed_point_and_never_climbs_at_one_temperature(digits):
    weights, y = digits
    rows = labelled_rows(y, 50)

    result = transduce(weights, pd.Series(y[rows], rows))

    phi, diagnostics = result.probabilities.to_numpy(), result.diagnostics
    response = softmax(diagnostics.beta.to_numpy()[:, None] * (weights @ phi), axis=1)
    assert np.delete(np.abs(phi - response), rows, axis=0).max() < 1e-6
    assert phi[rows, y[rows]] == pytest.approx(1)
    assert diagnostics.history.beta.is_monotonic_increasing
    assert diagnostics.history.groupby("beta").free_energy.diff().max() <= 1e-9


def test_it_beats_the_papers_rules_with_few_labels(digits):
    splits = [labelled_rows(digits[1], 20, seed) for seed in range(3)]

    annealed, papers = (
        np.mean([error(*digits, rows, beta=rule) for rows in splits]) for rule in ("anneal", "node")
    )

    assert annealed < 0.7 * papers


@pytest.mark.parametrize(
    ("sizes", "inside", "between", "n_labels"),
    [([200, 200], 0.06, 0.02, 10), ([120] * 4, 0.12, 0.02, 20), ([400, 100, 50], 0.07, 0.005, 100)],
)
@pytest.mark.parametrize("shares", [False, True])
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_no_community_swallows_the_others(sizes, inside, between, n_labels, shares, seed):
    network = nx.random_partition_graph(sizes, inside, between, seed=seed)
    y = np.repeat(range(len(sizes)), sizes)
    prior = dict(enumerate(np.divide(sizes, len(y)))) if shares else None
    weights = nx.to_scipy_sparse_array(network, range(len(y)))

    assert error(weights, y, labelled_rows(y, n_labels, seed), class_prior=prior) < 0.05


def test_a_small_known_share_survives_on_a_lattice():
    corners, prior = {(0, 0): "A", (29, 29): "B"}, {"A": 0.1, "B": 0.9}

    labels = transduce(nx.grid_2d_graph(30, 30), corners, class_prior=prior).labels

    assert (labels == "A").mean() == pytest.approx(0.1, abs=0.02)


def test_the_order_of_the_nodes_plays_no_part(digits, settings):
    weights, y = digits
    rows, order = labelled_rows(y, 20), np.random.default_rng(0).permutation(len(y))

    first = transduce(weights, pd.Series(y[rows], rows), **settings)
    moved = pd.Series(y[rows], np.argsort(order)[rows])
    second = transduce(weights[order][:, order], moved, **settings)

    assert first.labels[order].tolist() == second.labels.tolist()


@pytest.mark.parametrize("share", [0.2, 0.5, 0.7])
def test_known_shares_move_the_wall(share):
    prior = {"A": share, "B": 1 - share}

    labels = transduce(nx.path_graph(100), {0: "A", 99: "B"}, class_prior=prior).labels

    assert labels.is_monotonic_increasing
    assert (labels == "A").mean() == pytest.approx(share, abs=0.02)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"class_prior": {"A": 1.0}}, "no share for class 'B'"),
        ({"class_prior": {"A": 0.5, "C": 0.5}}, "Unknown class 'C'"),
        ({"class_prior": {"A": 0.5, "B": 0.7}}, "sum to 1.2"),
        ({"class_prior": {"A": 1, "B": 0}}, "above 0"),
        ({"class_prior": [0.5, 0.5]}, "map each label"),
        ({"class_prior": {"A": 0.5, "B": 0.5}, "beta": "mean"}, "Only .* 'anneal'"),
    ],
)
def test_shares_that_cannot_be_used_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        transduce(nx.path_graph(4), {0: "A", 3: "B"}, **settings)


def test_memory_is_linear_in_the_edges(settings):
    X, y = make_blobs(10_000, centers=3, random_state=0)
    rows = labelled_rows(y, 1000)

    tracemalloc.start()
    transduce(knn_matrix(X), pd.Series(y[rows], rows), **settings)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert peak < len(X) ** 2 / 2  # an N x N array of single bytes would be twice this


@needs_data
def test_the_error_on_the_official_splits():
    errors = []
    for name in ("digit1", "usps", "coil"):
        with np.load(DATA / "transduction" / f"{name}.npz") as file:
            weights, y = knn_matrix(file["X"]), file["y"]
            priors = None, dict(enumerate(np.bincount(y) / len(y)))
            for rows in [*file["labelled_10"], *file["labelled_100"]]:
                errors.append([error(weights, y, rows, class_prior=prior) for prior in priors])

    assert (np.mean(errors, axis=0) <= [0.185, 0.165]).all()


@needs_data
def test_cora_from_its_edges_alone():
    folder = DATA / "transduction"
    citations = nx.from_pandas_edgelist(pd.read_csv(folder / "cora_edges.csv"))
    papers = pd.read_csv(folder / "cora_labels.csv", index_col="node")
    hidden = papers.label[papers.split == "test"]

    result = transduce(citations, papers.label[papers.split == "train"])

    assert (result.labels[hidden.index] == hidden).mean() >= 0.7
    assert len(result.unreached) == 158
