"""What a notebook shows of a graph's models and results."""

import networkx as nx
import pytest

from optmlm import PottsClassifier, datasets
from optmlm.graph import NotConvergedWarning, transduce


def test_a_result_shows_its_classes_and_what_is_unreached_without_more_solves():
    network = nx.barbell_graph(4, 0)
    network.add_node("lone")
    result = transduce(network, {0: "<b>", 7: 2})

    html = result._repr_html_()

    assert repr(result) == "<Transduction of 9 nodes by potts: 2 given, 6 inferred, 1 unreached>"
    assert "No label reaches 1 of the nodes." in html
    assert "<th>&lt;b&gt;</th><td>1</td><td>4</td>" in "".join(html.split())
    assert "confidence" not in html
    assert "confidence" not in vars(result)


def test_the_confidence_and_the_accuracy_show_once_they_are_known():
    result = transduce(nx.karate_club_graph(), {0: "a", 1: "a", 32: "b", 33: "b"})
    confidence, accuracy = result.confidence, result.accuracy

    assert f"{confidence[2]:.6g}" in result._repr_html_()
    assert str(accuracy) in result._repr_html_()
    assert str(accuracy) in accuracy._repr_html_()


def test_a_solve_that_did_not_converge_says_so_in_every_display():
    table = datasets.moons_table()[0]
    model = PottsClassifier(max_iter=1)
    with pytest.warns(NotConvergedWarning):
        result = model.fit_transduce(table[["x", "y"]], table.label)[1]

    assert repr(result).endswith("not converged>")
    for shown in (model, result, result.diagnostics):
        assert "did not converge" in shown._repr_html_()


def test_a_classifier_shows_the_size_of_each_class():
    table = datasets.moons_table()[0]
    model = PottsClassifier().fit(table[["x", "y"]], table.label)

    html = "".join(model._repr_html_().split())

    assert f"<th>upper</th><td>{(model.transduction_ == 'upper').sum()}</td>" in html
    assert "didnotconverge" not in html
