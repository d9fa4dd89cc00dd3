"""Fronts, against enumeration and against curves that are known."""

from dataclasses import replace
from itertools import product

import numpy as np
import pyomo.environ as pyo
import pytest
from sklearn.tree import DecisionTreeRegressor

from optmlm import InputError, MLMRegressor, SolverConfig, add_predictor, pareto_front
from optmlm.decision import pareto
from optmlm.results import Status, StopReason
from tests.support import needs_solver


def knapsack(values, weights):
    """The first objective is a cost, and the others are gains."""
    m = pyo.ConcreteModel()
    m.x = pyo.Var(range(len(weights)), domain=pyo.Binary)
    x = np.array(list(m.x.values()), object)
    m.fits = pyo.Constraint(expr=weights @ x <= weights.sum() // 2)
    m.goal = pyo.ObjectiveList()
    for k, own in enumerate(values):
        m.goal.add(own @ x, sense=pyo.maximize if k else pyo.minimize)
    return m


def enumerated(values, weights):
    x = np.array(list(product([0, 1], repeat=len(weights))))
    points = np.unique(x[x @ weights <= weights.sum() // 2] @ values.T, axis=0)
    costs = points * [1, -1, -1][: len(values)]
    return points[(costs[:, None] >= costs).all(axis=2).sum(axis=1) == 1]


def line():
    m = pyo.ConcreteModel()
    m.x, m.y = pyo.Var(bounds=(0, 1), initialize=0.25), pyo.Var(bounds=(0, 1000))
    m.enough = pyo.Constraint(expr=1000 * m.x + m.y >= 1000)
    m.first, m.second = pyo.Objective(expr=m.x), pyo.Objective(expr=m.y)
    return m


@pytest.mark.parametrize(("n_goals", "size", "seed"), [(2, 6, 0), (3, 5, 3)])
def test_a_front_is_what_enumeration_finds(n_goals, size, seed):
    random = np.random.default_rng(seed)
    values, weights = random.integers(1, 20, (n_goals, size)), random.integers(1, 9, size)
    m, expected = knapsack(values, weights), enumerated(values, weights)

    front = pareto_front(m, m.goal, n=len(expected) + 1)

    assert sorted(front.points.iloc[:, :-1].round(6).to_numpy().tolist()) == expected.tolist()
    assert (front.status, front.complete) == ("optimal", True)


def test_a_point_that_no_weighted_sum_finds_is_there_and_a_weakly_dominated_one_is_not():
    m = pyo.ConcreteModel()
    options = np.array([(0, 12), (0, 10), (7, 7), (7, 8), (10, 0), (11, 0)])
    m.pick = pyo.Var(range(6), domain=pyo.Binary)
    m.one = pyo.Constraint(expr=sum(m.pick.values()) == 1)
    m.a, m.b = (pyo.Objective(expr=own @ np.array([*m.pick.values()])) for own in options.T)

    front = pareto_front(m, [m.a, m.b], n=3)

    assert front.points[["a", "b"]].round(6).to_numpy().tolist() == [[0, 10], [7, 7], [10, 0]]


def test_points_are_evenly_spread_and_the_model_is_left_as_it_was():
    m = line()
    m.second.deactivate()
    names = [each.name for each in m.component_objects()]

    front = pareto_front(m, [m.first, m.second], n=6)

    assert front.points["first"].tolist() == pytest.approx(np.linspace(0, 1, 6), abs=1e-6)
    assert (m.x.value, m.y.value, m.first.active, m.second.active) == (0.25, None, True, False)
    assert [each.name for each in m.component_objects()] == names
    assert not front.complete
    front.load(1)
    assert (m.x.value, m.y.value) == pytest.approx((0.2, 800))


def test_three_objectives_cover_their_triangle():
    m = pyo.ConcreteModel()
    m.x = pyo.Var(range(3), bounds=(0, 1))
    m.whole = pyo.Constraint(expr=sum(m.x.values()) <= 1)
    m.goal = pyo.Objective(range(3), rule=lambda m, k: m.x[k], sense=pyo.maximize)

    points = pareto_front(m, m.goal, n=10).points.iloc[:, :3].to_numpy()

    anywhere = np.random.default_rng(0).dirichlet(np.ones(3), 200)
    assert points.sum(axis=1) == pytest.approx(np.ones(10))
    assert np.linalg.norm(anywhere[:, None] - points, axis=2).min(axis=1).max() < 0.35


def test_objectives_that_agree_have_one_point():
    m = line()
    m.third = pyo.Objective(expr=2 * m.x + 5)

    front = pareto_front(m, [m.first, m.third])

    assert (front.points.third.tolist(), front.complete) == ([pytest.approx(5)], True)


def test_a_loaded_point_agrees_with_the_model_in_a_block():
    X = np.arange(8.0)[:, None]
    tree = DecisionTreeRegressor().fit(X, [1, 0, 3, 2, 4, 4, 9, 5])
    m = pyo.ConcreteModel()
    m.x = pyo.Var(bounds=(0, 7), domain=pyo.Integers)
    block = add_predictor(m, tree, [m.x])
    m.cost, m.gain = pyo.Objective(expr=m.x), pyo.Objective(expr=block.outputs[0], sense=-1)

    front = pareto_front(m, [m.cost, m.gain])
    front.load(2)

    assert front.points.gain.tolist() == pytest.approx([1, 3, 4, 9])
    assert (m.x.value, block.outputs[0].value, *block.difference()) == pytest.approx((4, 4, 0))


def test_a_model_without_a_front_says_why():
    m = line()
    assert pareto_front(m, [m.first, m.second], time_limit=0).status == "limit_reached"
    m.y.setub(None)
    m.second.sense = pyo.maximize
    assert pareto_front(m, [m.first, m.second]).message == "second is unbounded"
    m.never = pyo.Constraint(expr=m.x >= 2)

    front = pareto_front(m, [m.first, m.second])

    assert (front.status, len(front.points)) == ("infeasible", 0)
    assert "never" in front.message
    with pytest.raises(InputError, match="no point 0"):
        front.load(0)


def test_an_interrupt_keeps_the_points_so_far(monkeypatch):
    m, calls, optimize = line(), iter(range(99)), pareto.optimize

    def interrupted(*arguments, **keywords):
        if next(calls) == 6:
            raise KeyboardInterrupt
        return optimize(*arguments, **keywords)

    monkeypatch.setattr(pareto, "optimize", interrupted)
    front = pareto_front(m, [m.first, m.second])

    assert (front.status, front.message, len(front.points)) == ("limit_reached", "interrupted", 3)
    assert m.component("front") is None


@pytest.mark.parametrize("has_point", [True, False])
def test_solves_that_were_cut_short_get_the_time_that_is_left(monkeypatch, has_point):
    m, optimize = line(), pareto.optimize
    m.x.domain = pyo.Binary

    def slow(model, config, time_limit):
        result = optimize(model, config)
        cut = replace(result, status=Status.limit_reached, reason=StopReason.time_limit)
        cut = cut if has_point else replace(cut, objective=None)
        return result if time_limit > 100 else cut

    monkeypatch.setattr(pareto, "optimize", slow)
    front = pareto_front(m, m.component_objects(pyo.Objective), 20, time_limit=1000)

    assert (front.status, front.complete, len(front.points)) == ("optimal", True, 2)


def test_a_gap_in_an_objectives_units_is_not_taken_for_a_share_of_its_range(monkeypatch):
    m, gaps, optimize = line(), [], pareto.optimize

    def watched(model, config, time_limit):
        gaps.append(config.abs_gap)
        return optimize(model, config)

    monkeypatch.setattr(pareto, "optimize", watched)
    pareto_front(m, [m.first, m.second], 3, SolverConfig(abs_gap=5))

    assert gaps == pytest.approx([5, 5] + [5 / 1000] * 4)


@needs_solver("ipopt")
def test_a_smooth_models_front_reaches_beyond_its_first_peak():
    x = np.arange(6.0)[:, None]
    model = MLMRegressor(formulation="nlp").fit(x, [0, 2, 0, 1, 5, 0])
    m = pyo.ConcreteModel()
    m.x = pyo.Var(bounds=(0, 5), initialize=0)
    block = add_predictor(m, model, [m.x])
    m.cost, m.gain = pyo.Objective(expr=m.x), pyo.Objective(expr=block.outputs[0], sense=-1)

    assert pareto_front(m, [m.cost, m.gain], 2).points.gain[1] == pytest.approx(5, abs=1e-3)


def test_bad_arguments_are_named():
    m = line()
    for objectives, n, message in [
        ([m.first], 5, "two or three"),
        ([m.first, m.x], 5, "x is not one of the model's Objective"),
        ([m.first, line().second], 5, "second is not one"),
        ([m.first, m.second], 1, "2 or more"),
    ]:
        with pytest.raises(InputError, match=message):
            pareto_front(m, objectives, n)


def test_a_constant_that_swamps_an_objective_is_named():
    m = pyo.ConcreteModel()
    m.vans = pyo.Var(domain=pyo.Integers, bounds=(1, 3))
    m.cost = pyo.Objective(expr=1e12 + 90 * m.vans)
    m.parcels = pyo.Objective(expr=40 * m.vans, sense=pyo.maximize)

    front = pareto_front(m, [m.cost, m.parcels])

    assert (front.status, front.complete) == ("limit_reached", False)
    assert "cost varies by under a billionth" in front.message
