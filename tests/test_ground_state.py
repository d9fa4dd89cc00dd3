from itertools import product

import networkx as nx
import numpy as np
import pyomo.environ as pyo
import pytest

from optmlm import InputError, Status
from optmlm.graph import ground_state
from tests.problem.test_export import every_reader, every_suffix
from tests.support import solvers_for


def weighted(n_nodes, seed, unit=1.0):
    graph = nx.connected_watts_strogatz_graph(n_nodes, 4, 0.5, seed=seed)
    weights = unit * np.random.default_rng(seed).uniform(0.1, 2, graph.number_of_edges())
    nx.set_edge_attributes(graph, dict(zip(graph.edges, weights.tolist(), strict=True)), "weight")
    return graph


def cut_weight(graph, labels):
    return sum(w for i, j, w in graph.edges(data="weight") if labels[i] != labels[j])


@pytest.mark.parametrize("solver", solvers_for("milp", builtin=False))
@pytest.mark.parametrize("least", [0, 2])
@pytest.mark.parametrize("seed", range(3))
def test_the_ground_state_is_that_of_brute_force(solver, least, seed):
    graph = weighted(8, seed)
    states = [("a", "b", "c", *rest) for rest in product("abc", repeat=5)]
    best = min(cut_weight(graph, s) for s in states if min(map(s.count, "abc")) >= least)
    problem = ground_state(graph, dict(enumerate("abc")), class_sizes=(least or None, None))

    result = problem.solve(solver)

    assert result.status is Status.optimal
    assert result.objective == pytest.approx(best) == cut_weight(graph, problem.labels(result))


@pytest.mark.parametrize("relax", [False, True])
@pytest.mark.parametrize("unit", [1.0, 1e-12])
@pytest.mark.parametrize("seed", range(4))
def test_two_classes_give_the_minimum_cut(relax, unit, seed):
    value = nx.minimum_cut_value(weighted(30, seed), 0, 15, capacity="weight")

    result = ground_state(weighted(30, seed, unit), {0: -1, 15: 1}, relax=relax).solve()

    assert result.objective / unit == pytest.approx(value)


@every_reader
@every_suffix
def test_an_export_reads_back(read, suffix, tmp_path):
    problem = ground_state(weighted(9, 0), {0: "end", 4: "st"}, class_sizes={"end": (4, 5)})

    problem.write(tmp_path / f"cut{suffix}")

    assert read(tmp_path / f"cut{suffix}") == pytest.approx(problem.solve().objective)


def test_it_prints_takes_edits_and_leaves_unreached_nodes_unlabelled():
    graph = nx.Graph([("x", "y", {"weight": 5}), ("y", "z"), ("far", "away")])
    problem = ground_state(graph, {"x": "A", "z": "B"})
    assert "MILP with 16 variables (10 integer)" in str(problem)
    assert problem.labels().tolist() == ["A", "A", "B", None, None]

    problem.model.insist = pyo.Constraint(expr=problem.model.y[1, 1] == 1)

    assert problem.solve().objective == pytest.approx(5)


def test_sizes_that_cannot_be_met_are_named():
    path = nx.path_graph(4)

    result = ground_state(path, {0: "A", 3: "B"}, class_sizes={"A": (4, None)}).solve()

    assert result.status is Status.infeasible
    assert {"class_size[0]", "clamped[3]"} <= set(result.conflict)
    with pytest.raises(InputError, match="Use 'A' or 'B'"):
        ground_state(path, {0: "A", 3: "B"}, class_sizes={"C": (1, 2)})


@pytest.mark.parametrize("solver", solvers_for("milp", builtin=False))
def test_a_heavy_edge_does_not_hide_the_light_ones(solver):
    weights = [1e9, 3e-3, 1e-3, 2e-3]
    path = nx.Graph((i, i + 1, {"weight": weight}) for i, weight in enumerate(weights))
    problem = ground_state(path, {0: "a", 4: "b"})

    result = problem.solve(solver)

    assert (result.objective, "".join(problem.labels(result))) == (1e-3, "aaabb")
