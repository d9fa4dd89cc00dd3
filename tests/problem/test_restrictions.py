"""Bounds and linear constraints on the targets."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import Bounds, LinearConstraint, minimize

from optmlm import InputError, MLMRegressor, SolveError, Status, load, multilateration, save
from optmlm.formulations import FORMULATIONS
from tests.support import awkward_instance, needs_solver, pairs, solvers_for


def bounded_instance(seed):
    lower, upper = np.sort(np.random.default_rng(seed).normal(0, 3, 2)).round(1)
    kinds = [(lower, upper), (lower, None), (None, upper), (upper + 20, None), (lower, lower)]
    return *awkward_instance(seed), kinds[seed % 5]


@pytest.mark.parametrize("formulation", FORMULATIONS)
@pytest.mark.parametrize("seed", range(60))
def test_bounded_closed_forms_are_never_worse_than_a_fine_grid(formulation, seed):
    t, d, (lower, upper) = bounded_instance(seed)
    grid = np.clip(np.linspace(-40, 40, 16_001), lower, upper)
    best = FORMULATIONS[formulation].misfit(np.abs(grid[:, None] - t.T), d).sum(axis=1).min()

    result = multilateration(t, d, formulation, bounds=(lower, upper)).solve()

    assert result.solver == "builtin"
    assert result.y == np.clip(result.y, lower, upper)
    assert result.objective <= best + 1e-9 * (1 + best)


@pytest.mark.parametrize(("formulation", "solver"), pairs(builtin=False))
@pytest.mark.parametrize("seed", range(10))
def test_every_solver_agrees_under_bounds(formulation, solver, seed):
    t, d, bounds = bounded_instance(seed)
    problem = multilateration(t, d, formulation, bounds=bounds)

    result = problem.solve(solver)

    assert result.status is Status.optimal
    assert result.y == pytest.approx(problem.solve("builtin").y, abs=1e-6)


def shares(formulation, total=100):
    random = np.random.default_rng(0)
    X = random.uniform(size=(40, 2))
    raw = np.exp(4 * X @ random.normal(size=(2, 3)) + random.normal(0, 0.3, (40, 3)))
    model = MLMRegressor(
        6,
        formulation=formulation,
        bounds=(0, None),
        constraints=LinearConstraint(np.ones(3), total, total),
        random_state=0,
    )
    return model.fit(X, 100 * raw / raw.sum(axis=1, keepdims=True)), random.uniform(-1, 2, (3, 2))


@pytest.mark.parametrize(("formulation", "solver"), pairs(builtin=False))
@pytest.mark.parametrize("total", [100, 900])
def test_shares_are_feasible_and_the_same_on_every_solver(formulation, solver, total):
    model, queries = shares(formulation, total)
    expected = model.solve(queries).iloc[:, :3].to_numpy()

    solved = model.set_params(solver=solver).solve(queries)

    y = solved.iloc[:, :3].to_numpy()
    # The quartic is convex far from the anchors, where a total of 900 puts the point.
    proven = formulation != "nlp" or total == 900
    assert solved.status.tolist() == 3 * ["optimal" if proven else "locally_optimal"]
    assert y.min() >= 0
    assert y.sum(axis=1) == pytest.approx([total] * 3, rel=1e-7)
    assert y == pytest.approx(expected, abs=1e-6 * total)


@needs_solver("ipopt")
@pytest.mark.parametrize("seed", range(18))
def test_a_constrained_nlp_is_never_worse_than_multi_start_slsqp(seed):
    t, d = awkward_instance(seed, n_outputs=3)
    random = np.random.default_rng(seed)
    rule = LinearConstraint(random.normal(size=(2, 3)), [0.5, -np.inf], [0.5, 0])

    def objective(y):
        return ((((y - t) ** 2).sum(axis=1) - d**2) ** 2).sum()

    sides = [LinearConstraint(rule.A[[i]], rule.lb[i], rule.ub[i]) for i in range(2)]
    tries = [minimize(objective, y, constraints=sides) for y in random.normal(0, 2, (8, 3))]
    best = min(each.fun for each in tries if each.success)

    result = multilateration(t, d, "nlp", constraints=rule).solve()

    assert result.objective <= best + 1e-5 * (1 + best)


def test_the_built_in_solver_refuses_constraints_and_auto_takes_highs():
    model, queries = shares("lp")

    assert set(model.solve(queries).solver) == {"highs"}
    with pytest.raises(InputError, match=r"'builtin' cannot solve .* with constraints"):
        model.set_params(solver="builtin").predict(queries)


@pytest.mark.parametrize(("formulation", "solver"), pairs())
def test_each_row_has_its_own_bounds_and_an_infeasible_one_is_named(formulation, solver, houses):
    X, y = houses
    model = MLMRegressor(6, formulation=formulation, solver=solver, random_state=0).fit(X, y)
    free = model.predict(X[:1])[0]
    model.set_params(bounds=(10, None))
    queries, caps = X.iloc[[0, 0, 0]], [np.inf, 5, 10]

    solved = model.solve(queries, bounds=(None, caps))

    assert solved.price.to_numpy() == pytest.approx([free, np.nan, 10], nan_ok=True)
    assert solved.status.iloc[1] == "infeasible"
    assert "lower bound of 'price'; upper bound of 'price'" in solved.message.iloc[1]
    with pytest.raises(SolveError, match=r"row 1: .*infeasible"):
        model.predict(queries, bounds=(None, caps))


@pytest.mark.parametrize(("formulation", "solver"), pairs(builtin=False))
def test_a_conflict_lists_just_the_constraints_in_it(formulation, solver, buildings):
    X, y = buildings
    constraints = [
        {"name": "idle", "terms": {"heating_load": 1, "cooling_load": -1}, "upper": 99},
        {"name": "total", "terms": {"heating_load": 1, "cooling_load": 1}, "upper": 20},
    ]
    bounds = {"heating_load": (15, 50), "cooling_load": {"lower": 10}}
    model = MLMRegressor(5, formulation=formulation, bounds=bounds, constraints=constraints)
    problem = model.fit(X, y).problem(X.iloc[0])

    assert problem.solve(solver).conflict == (
        "lower bound of 'heating_load'",
        "lower bound of 'cooling_load'",
        "constraint 'total'",
    )
    assert len(problem.model.target_constraint) == 2
    rows = "lower_bound[0]", "lower_bound[1]", "target_constraint[1]"
    assert problem.solve(solver).conflict == rows


@pytest.mark.parametrize("solver", solvers_for("milp"))
def test_a_far_bound_is_not_falsely_infeasible(solver):
    result = multilateration([0, 1], [3, 4], "milp", bounds=(500, None)).solve(solver)

    assert result.y == pytest.approx([500])


def test_restrictions_are_saved(tmp_path):
    model, queries = shares("lp")
    model.set_params(bounds=Bounds([0, 1, 2], 80))

    save(model, tmp_path / "m")

    assert np.array_equal(load(tmp_path / "m").predict(queries), model.predict(queries))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"bounds": 0}, "a pair"),
        ({"bounds": (np.nan, 1)}, "NaN"),
        ({"bounds": (np.inf, None)}, "inf"),
        ({"bounds": ([0, 0, 0], None)}, "do not fit"),
        ({"bounds": {"heating": (0, 1)}}, "Did you mean 'heating_load'"),
        ({"bounds": {"heating_load": {"min": 0}}}, "Use 'lower' or 'upper'"),
        ({"constraints": LinearConstraint([1, 1, 1], 0, 1)}, "3 columns for 2"),
        ({"constraints": [{"terms": {"heating_load": 1}}]}, "lower and upper or equals"),
        ({"constraints": "a + b = 1"}, "LinearConstraint"),
    ],
)
def test_a_bad_restriction_is_named(buildings, settings, message):
    with pytest.raises(InputError, match=message):
        MLMRegressor(5, **settings).fit(*buildings)


def test_labelled_bounds_are_matched_to_rows_and_targets_by_label(buildings):
    X, y = buildings
    model = MLMRegressor(10, random_state=0).fit(X, y)
    by_target = pd.Series({"cooling_load": 200.0, "heating_load": 100.0})
    by_row = pd.Series({2: 300.0, 0: 100.0, 1: 200.0})

    assert model.predict(X[:1], bounds=(by_target, None)).tolist() == [[100, 200]]
    raised = model.predict(X[:3], bounds={"heating_load": (by_row, None)})
    assert raised[:, 0].tolist() == [100, 200, 300]
    with pytest.raises(InputError, match="a pair a target"):
        model.predict(X[:1], bounds=[(0, 10), (20, 30)])


def test_bounds_that_cross_have_no_quantiles(fitted, houses):
    found = fitted.predict_quantiles(houses[0][:2], [0.5], bounds=([5, 5], [5, 4]))

    assert found[:, 0] == pytest.approx([5, np.nan], nan_ok=True)
