"""Graphs and labels as users hand them over, and results as they get them back."""

import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from optmlm import InputError
from optmlm.graph import knn_graph, transduce
from optmlm.plotting.graphs import plot_convergence, plot_graph

ENDS = {0: "A", 2: "B"}


def line(*points):
    return knn_graph(np.array(points)[:, None], k=2)


def path(*weights):
    return nx.Graph((i, i + 1, {"weight": weight}) for i, weight in enumerate(weights))


def test_a_component_with_no_label_is_unreached(settings):
    result = transduce(line(0, 1, 2, 10, 11, 12, 50, 51, 52), {0: "A", 3: "B"}, **settings)

    assert result.labels[:6].tolist() == list("AAABBB")
    assert result.labels[6:].isna().all()
    assert result.confidence[6:].isna().all()
    assert result.unreached == [6, 7, 8]


@pytest.mark.parametrize("similarity", ["pnn", "rbf"])
def test_each_group_of_repeated_points_takes_its_label(similarity, settings):
    graph = knn_graph(np.repeat([[0], [9]], 4, axis=0), 2, similarity)

    assert np.isfinite(list(nx.get_edge_attributes(graph, "weight").values())).all()
    assert nx.number_of_selfloops(graph) == 0
    assert "".join(transduce(graph, {3: "A", 7: "B"}, **settings).labels) == "AAAABBBB"


def test_any_hashable_is_a_node_or_a_label(settings):
    graph = nx.path_graph([(0, 1), "007", 7, frozenset()])
    nx.set_node_attributes(graph, {(0, 1): ("x", 1), frozenset(): 5}, "label")

    result = transduce(graph, **settings)

    assert result.labels.to_dict() == {(0, 1): ("x", 1), "007": ("x", 1), 7: 5, frozenset(): 5}


def test_isolated_nodes_one_class_and_no_unlabelled_node(settings):
    graph = nx.path_graph(2)
    graph.add_nodes_from([2, 3])

    def labels(given):
        return transduce(graph, given, **settings).labels.tolist()

    assert labels({0: "A", 2: "B"}) == ["A", "A", "B", None]
    assert labels({0: "A"}) == ["A", "A", None, None]
    assert labels(dict(enumerate("ABAB"))) == list("ABAB")
    assert labels({2: "A", 3: "B"}) == [None, None, "A", "B"]


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
def test_the_heavier_edge_wins_in_any_unit(unit, settings):
    assert transduce(path(unit, 3 * unit), ENDS, **settings).labels[1] == "B"


def test_nodes_behind_signals_that_cancel_are_tied_and_not_unreached(settings):
    result = transduce(nx.star_graph(5), {1: "A", 2: "B"}, **settings)

    assert (result.unreached, result.diagnostics.tied) == ([], [0, 3, 4, 5])


def test_a_tie_is_listed(settings):
    assert transduce(path(1, 1), ENDS, **settings).diagnostics.tied == [1]


def test_parallel_edges_add_up_and_self_loops_count_for_nothing():
    tangled = nx.MultiGraph([(0, 1), (1, 2), (1, 2), (1, 1)])

    found, expected = (transduce(each, ENDS, beta="mean") for each in (tangled, path(1, 2)))

    assert found.probabilities.equals(expected.probabilities)


def test_a_matrix_gives_what_its_graph_gives_and_is_left_unchanged():
    matrix = sparse.csr_matrix(np.array([[5, 1, 0], [1, 0, 3], [0, 3, 0]], dtype=np.uint8))

    result = transduce(matrix, pd.Series(["A", None, "B"]))

    assert result.probabilities.equals(transduce(path(1, 3), ENDS).probabilities)
    assert matrix[0, 0] == 5


@pytest.mark.parametrize(
    ("graph", "labels", "message"),
    [
        (path(1, -2), ENDS, r"edge \(1, 2\) has the weight -2"),
        (path(np.nan, 1), ENDS, r"edge \(0, 1\) has the weight nan"),
        (path("2", 1), ENDS, r"edge \(0, 1\) has the weight '2'"),
        (sparse.csr_array([[0, -1], [-1, 0]]), {0: "A"}, r"edge \(0, 1\) has the weight -1"),
        (sparse.csr_array((2, 3)), {0: "A"}, "square"),
        (np.eye(3), ENDS, "networkx graph or a SciPy sparse matrix"),
        (path(1, 1), {0: "A", "2": "B"}, "node '2', which is not in the graph"),
        (path(1, 1), {}, "no labels"),
        (path(1, 1), "colour", "no labels.*'colour'"),
        (path(1, 1), ["A", None, "B"], "mapping"),
        (path(1, 1), pd.Series(["A", "B"], [0, 0]), "two labels"),
    ],
)
def test_a_bad_graph_or_label_is_named(graph, labels, message):
    with pytest.raises(InputError, match=message):
        transduce(graph, labels)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"beta": "aneal"}, "Did you mean 'anneal'"),
        ({"beta": -1}, "above 0"),
        ({"method": "lcg"}, "Did you mean 'lgc'"),
        ({"max_iter": 0}, "max_iter"),
        ({"weight": "cost"}, "No edge has the attribute 'cost'"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(InputError, match=message):
        transduce(path(1, 1), ENDS, **settings)


def test_results_are_written_onto_the_graph():
    graph = path(1, 3)
    graph.add_node("alone", prediction="stale")

    transduce(graph, ENDS, method="label_propagation").annotate(graph)

    assert graph.nodes[1] == {"prediction": "B", "confidence": pytest.approx(0.75)}
    assert graph.nodes["alone"] == {}


def test_the_diagnostics_are_plain_json(settings):
    diagnostics = transduce(path(1, 2, 3), ENDS, **settings).diagnostics

    report = json.loads(json.dumps(diagnostics.to_dict(), allow_nan=False))

    assert len(report["history"]) == report["iterations"] > 0
    assert {"free_energy", "residual", "label_changes"} <= report["history"][0].keys()


def test_the_plots_draw_on_the_axes_that_they_are_given():
    from matplotlib.figure import Figure

    graph = line(0, 1, 2, 10, 11, 12, 50, 51, 52)
    result = transduce(graph, {0: "$a$", 3: "_b"}, beta="mean")
    left, right = Figure().subplots(1, 2)

    assert plot_graph(graph, result, ax=left) is left
    assert plot_convergence(result, ax=right) is right

    legend = [text.get_text() for text in left.get_legend().get_texts()]
    assert legend == [r"\$a\$", " _b", "unreached"]  # neither mathematics nor hidden
    assert right.get_title().startswith("Converged")
