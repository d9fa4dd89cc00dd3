"""Every formulation on every solver that claims it."""

import numpy as np
import pytest

from optmlm import InputError, MLMRegressor, SolverConfig, Status, multilateration
from optmlm.errors import UnseenValueWarning
from tests.support import awkward_instance, needs_solver, pairs, solvers_for

every_pair = pytest.mark.parametrize(("formulation", "solver"), pairs())
every_outside_pair = pytest.mark.parametrize(("formulation", "solver"), pairs(builtin=False))


@every_outside_pair
@pytest.mark.parametrize("seed", range(18))
def test_the_solver_agrees_with_the_closed_form(formulation, solver, seed):
    n_outputs = 1 + seed // 6 if formulation == "nlp" else 1
    problem = multilateration(*awkward_instance(seed, n_outputs), formulation)

    exact, found = problem.solve("builtin"), problem.solve(solver)

    assert (found.status, found.solver) == (Status.optimal, solver)
    assert found.y == pytest.approx(exact.y, abs=1e-6)
    assert found.objective == pytest.approx(exact.objective, abs=1e-5)
    assert found.bound == pytest.approx(exact.objective, abs=1e-5)
    if formulation != "nlp":
        assert found.interval == pytest.approx(exact.interval, abs=1e-6)


@every_outside_pair
def test_predictions_depend_on_neither_solver_nor_order(formulation, solver, buildings):
    X, y = buildings
    model = MLMRegressor(8, formulation=formulation, random_state=0).fit(X[:50], y[:50])
    queries = X[50:55].copy()
    queries.iloc[2] *= 40  # far enough to need its own scale
    expected = model.predict(queries)

    model.set_params(solver=solver)
    forwards, backwards = model.predict(queries), model.predict(queries[::-1])[::-1]

    assert forwards == pytest.approx(expected, rel=1e-7, abs=1e-6 * y.std().min())
    assert np.array_equal(forwards, backwards)


@every_outside_pair
def test_without_tie_breaks_any_optimum_is_taken_whatever_the_order(formulation, solver, houses):
    X, y = houses
    model = MLMRegressor(8, formulation=formulation, random_state=0).fit(X[:50], y[:50])
    exact = model.solve(X[50:56])

    model.set_params(solver=solver, break_ties=False)
    found = model.solve(X[50:56])

    assert found.objective.to_numpy() == pytest.approx(exact.objective, rel=1e-6, abs=1e-4)
    assert np.array_equal(found.price, model.solve(X[50:56][::-1]).price[::-1])


@pytest.mark.parametrize("solver", solvers_for("lp"))
def test_lp_ties_resolve_to_the_midpoint(solver):
    result = multilateration([0, 1], [3, 4], formulation="lp").solve(solver)

    assert result.interval[0] == pytest.approx([-3, 3])
    assert result.y == pytest.approx([0], abs=1e-6)
    assert result.objective == 0


@pytest.mark.parametrize("solver", solvers_for("milp"))
def test_milp_ties_resolve_to_the_lowest_optimum(solver):
    result = multilateration([5], [2], formulation="milp").solve(solver)

    assert result.y == pytest.approx([3])
    assert result.interval[0] == pytest.approx([3, 7])


@every_outside_pair
def test_a_time_limit_is_never_optimal(formulation, solver):
    problem = multilateration(*awkward_instance(5), formulation)

    result = problem.solve(SolverConfig(solver, time_limit=1e-9))

    assert result.status is Status.limit_reached
    assert "time" in result.message


@every_outside_pair
def test_an_infeasible_edit_leaves_no_stale_point(formulation, solver):
    import pyomo.environ as pyo

    problem = multilateration([0, 1, 3], [1, 0.5, 2], formulation)
    model = problem.model
    before = problem.solve(solver)
    assert before.y == pytest.approx([model.y[0].value])
    model.at_least = pyo.Constraint(expr=model.y[0] >= 2)
    model.at_most = pyo.Constraint(expr=model.y[0] <= 1)

    result = problem.solve(solver)

    assert result.status is Status.infeasible
    assert (result.y, result.objective, result.interval) == (None, None, None)


@pytest.mark.parametrize(
    "solver", [pytest.param(name, marks=needs_solver(name)) for name in ("scip", "gurobi")]
)
def test_a_non_convex_edit_gets_the_better_of_its_two_sides(solver):
    import pyomo.environ as pyo

    def edited(rule, solver):
        problem = multilateration([0, 1, 3], [1, 0.5, 2], "lp")
        problem.model.edit = pyo.Constraint(expr=rule(problem.model.y[0]))
        return problem.solve(solver)

    sides = [edited(lambda y: y <= -1, "highs"), edited(lambda y: y >= 2.5, "highs")]

    result = edited(lambda y: (y + 1) * (y - 2.5) >= 0, solver)

    assert result.status is Status.optimal
    assert result.objective == pytest.approx(min(side.objective for side in sides), abs=1e-6)


def fitted_on_every_row(formulation, solver, X, y):
    model = MLMRegressor(1.0, formulation=formulation, solver=solver)
    return model.fit(np.reshape(X, (len(y), -1)), y)


@every_pair
@pytest.mark.parametrize(
    ("X", "y", "queries", "expected", "tolerance"),
    [
        pytest.param(
            [0, 1, 1, 1, 2], [0, 2, 2.2, 1.8, 4], [[0], [1], [2]], [0, 2, 4], 1e-6, id="repeats"
        ),
        pytest.param([[1, 4], [2, 4], [3, 4]], [2, 5, 8], [[1.5, 4]], [3.5], 1e-6, id="constant x"),
        pytest.param([0, 1], [7, 7], [[-3], [0.5]], [7, 7], 1e-6, id="constant y"),
        pytest.param([2], [7], [[2]], [7], 1e-6, id="one row"),
        pytest.param(range(4), 1e9 + 2 * np.arange(4), [[0.25]], [1e9 + 0.5], 1e-6, id="offset"),
        pytest.param(range(4), 1e-9 * np.arange(4), [[0.25]], [2.5e-10], 1e-15, id="tiny units"),
        pytest.param(
            np.uint8([0, 100, 200]), np.uint8([250, 150, 50]), np.uint8([[25]]), [225], 1e-4,
            id="uint8",
        ),
    ],
)  # fmt: skip
def test_hard_tables(formulation, solver, X, y, queries, expected, tolerance):
    model = fitted_on_every_row(formulation, solver, X, y)

    assert model.predict(queries) == pytest.approx(expected, rel=0, abs=tolerance)


@every_pair
def test_one_row_is_the_prediction_everywhere_with_a_warning(formulation, solver):
    model = fitted_on_every_row(formulation, solver, [2], [7])

    with pytest.warns(UnseenValueWarning):
        assert model.predict([[50]]) == pytest.approx([7], rel=0, abs=1e-6)


@every_pair
@pytest.mark.parametrize("value", [np.inf, -np.inf, 1e20])
def test_an_unusable_query_is_refused_by_row(formulation, solver, value):
    model = fitted_on_every_row(formulation, solver, [0, 1, 2], [0, 2, 4])

    for method in (model.predict, model.solve):
        with pytest.raises(InputError, match="row 1, column 0"):
            method([[0.5], [value]])


@pytest.mark.parametrize("solver", solvers_for("nlp"))
def test_mirror_solutions_give_the_lower_mirror_and_never_the_saddle(solver):
    anchors = [(1, 1, 1), (1, -1, 1), (-1, -1, 1)]

    result = multilateration(anchors, [3**0.5] * 3, "nlp").solve(solver)

    assert result.status is Status.optimal
    assert result.y == pytest.approx([0, 0, 0], abs=1e-6)
    assert result.objective == pytest.approx(0, abs=1e-10)


@pytest.mark.parametrize("solver", solvers_for("nlp"))
def test_circles_that_do_not_meet_show_their_large_objective(solver):
    result = multilateration([(810, 960), (810, 1440)], [22, 2], "nlp").solve(solver)

    assert result.y == pytest.approx([810, 1200.334], abs=1e-3)
    by_hand = (240.334**2 - 22**2) ** 2 + (239.666**2 - 2**2) ** 2
    assert result.objective == pytest.approx(by_hand, rel=1e-6)
