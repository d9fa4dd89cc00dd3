"""Confidence, the accuracy estimate, suspects, the next labels, and going on from a result."""

import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.datasets import make_blobs
from sklearn.metrics import roc_auc_score

from optmlm import InputError, datasets
from optmlm.graph import knn_matrix, transduce
from optmlm.graph.holdout import edge_fit
from optmlm.graph.holdout.confidence import PlattScaling
from optmlm.graph.holdout.method_choice import suggested_shares
from optmlm.graph.inputs import labelled_graph


@pytest.fixture(scope="module")
def blobs():
    X, y = make_blobs(900, 2, centers=[(0, 0), (3, 0), (0, 3)], random_state=0)
    return knn_matrix(X), y


def first(y, count):
    return pd.Series(y[:count])


@pytest.mark.parametrize("kind", ["neighbours", "across"])
def test_confidence_is_the_chance_of_being_right(kind, blobs):
    across = datasets.block_model([450, 450], [[1, 4], [4, 1]], 6)
    weights, y = blobs if kind == "neighbours" else across

    result = transduce(weights, first(y, 60))

    right, confidence = (result.labels == y)[60:].dropna(), result.confidence[60:].fillna(0)
    assert confidence.mean() == pytest.approx(right.mean(), abs=0.05)
    assert roc_auc_score(right, confidence) > 0.8
    assert result.accuracy.low <= right.mean() <= result.accuracy.high < result.accuracy.low + 0.25
    assert result.accuracy.estimate == pytest.approx(confidence.mean())


def test_a_method_that_does_not_suit_the_graph_is_not_sure(blobs):
    weights, _ = blobs
    coins = np.random.default_rng(0).integers(2, size=900)

    assert transduce(weights, first(coins, 80), "potts").accuracy.estimate < 0.65


def test_calibration_recovers_a_known_curve():
    random = np.random.default_rng(0)
    beliefs = expit(random.normal(1, 2, 20_000))
    right = random.random(len(beliefs)) < expit(0.5 * logit(beliefs) - 0.5)

    chances = PlattScaling(beliefs, 1.0 * right, 0.5).chances(expit(np.array([-1.0, 1, 3])))

    assert chances == pytest.approx(expit([-1, 0, 1]), abs=0.02)


def test_labels_are_held_out_only_when_asked_and_only_once(blobs, monkeypatch):
    runs, anneal = [], edge_fit.anneal
    monkeypatch.setattr(edge_fit, "anneal", lambda *given: runs.append(1) or anneal(*given))

    result = transduce(blobs[0], first(blobs[1], 60))
    assert len(runs) == 1
    assert None not in (result.accuracy, result.confidence.max(), len(result.suspects()))
    assert len(runs) == 1 + edge_fit.FOLDS


def test_a_result_outlives_pickling_and_changes_to_its_matrix(blobs):
    weights, y = blobs[0].copy(), blobs[1]
    result = transduce(weights, first(y, 30))
    copy = pickle.loads(pickle.dumps(result))

    weights.data[:] = 1

    assert copy.confidence.equals(result.confidence)


def test_flipped_labels_lead_the_suspects():
    X, y = datasets.five_gaussians(600)
    labels = first(y, 90).copy()
    labels[:6] = (labels[:6] + 2) % 5

    suspects = transduce(knn_matrix(X), labels).suspects()

    assert set(suspects.index[:12]) >= set(range(6))
    assert (suspects.suggested[range(6)] == y[:6]).sum() >= 5
    assert suspects.label.sort_index().tolist() == labels.tolist()


def test_the_next_labels_go_one_to_each_cluster_that_has_none():
    caves = nx.connected_caveman_graph(6, 12)
    caves.add_edges_from(nx.complete_graph(range(72, 84)).edges)  # and one that is cut off

    wanted = transduce(caves, {5: "a", 41: "b"}).next_to_label(5)

    assert sorted(node // 12 for node in wanted) == [1, 2, 4, 5, 6]
    with pytest.raises(InputError, match="whole number"):
        transduce(caves, {5: "a", 41: "b"}).next_to_label(-1)


def test_the_next_labels_go_to_the_communities_and_not_to_the_twigs_that_hang_from_them():
    graph = nx.planted_partition_graph(4, 40, 0.12, 0.002, seed=0)
    for twig in range(16):
        nx.add_path(graph, [10 * twig + 1, *range(160 + 12 * twig, 172 + 12 * twig)])

    wanted = transduce(graph, {0: "a", 40: "b"}).next_to_label(2)

    assert sorted(node // 40 for node in wanted) == [2, 3]


def test_a_start_saves_sweeps_and_labels_the_new_nodes(blobs):
    weights, y = blobs
    earlier = transduce(weights[:850, :850], first(y, 60))

    resumed, fresh = (transduce(weights, first(y, 60), start=s) for s in (earlier, None))

    assert resumed.diagnostics.iterations < fresh.diagnostics.iterations
    assert (resumed.labels == fresh.labels)[850:].mean() > 0.9


def test_a_start_does_not_outweigh_a_new_label():
    caves, labels = nx.connected_caveman_graph(4, 10), {5: "a", 25: "b"}
    earlier = transduce(caves, labels)
    labels[15] = "a" if earlier.labels[15] == "b" else "b"

    assert transduce(caves, labels, start=earlier).labels[16] == labels[15]
    with pytest.raises(InputError, match="must be a result"):
        transduce(caves, labels, start=labels)


@pytest.mark.parametrize(
    ("n_first", "share_found", "unreliable", "expected"),
    [(8, 0.65, False, [0.8, 0.2]), (8, 0.5, False, None), (8, 0.5, True, [0.8, 0.2]),
     (5, 0.9, True, None), (6, 0.1, False, [0.5, 0.5])],
)  # fmt: skip
def test_few_labels_correct_the_shares_only_with_support(
    n_first, share_found, unreliable, expected
):
    graph = labelled_graph(nx.path_graph(100), {i: int(i >= n_first) for i in range(10)})
    chosen = (np.arange(100) >= 100 * share_found).astype(int)

    shares = suggested_shares(graph, chosen, lambda: unreliable)

    assert shares == (expected and pytest.approx(expected))


def test_counts_of_many_classes_correct_the_shares_only_beyond_their_luck():
    chosen = np.repeat(range(7), [400, 200, 100, 100, 100, 50, 50])

    def shares(counts):
        graph = labelled_graph(nx.path_graph(1000), dict(enumerate(np.repeat(range(7), counts))))
        return suggested_shares(graph, chosen, lambda: True)

    assert shares([17, 6, 3, 4, 2, 2, 1]) is None
    assert shares([3, 2, 21, 3, 2, 2, 2])[2] == pytest.approx(0.58, abs=0.02)
