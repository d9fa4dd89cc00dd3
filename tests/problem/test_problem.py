import pickle
import subprocess
import sys

import numpy as np
import pyomo.environ as pyo
import pytest
from scipy import sparse

from optmlm import InputError, Status, multilateration
from optmlm.errors import ScalingWarning
from tests.support import needs_solver, solvers_for

outside_lp_solvers = pytest.mark.parametrize("solver", solvers_for("lp", builtin=False))


def test_matrices_are_the_papers_entry_for_entry():
    t, d = np.array([0.1, -2.0, 0.0, 7.3]), np.array([1.5, -0.25, 0.0, 1 / 3])
    eye, zero, one = np.eye(4), np.zeros((4, 4)), np.ones((4, 1))
    paper = [[zero, eye, -one], [zero, eye, one], [eye, -eye, 0 * one], [eye, eye, 0 * one]]

    c, A, b = multilateration(t, d).matrices()

    assert sparse.issparse(A)
    assert np.array_equal(A.toarray(), np.block(paper))
    assert np.array_equal(b, np.concatenate([-t, t, -d, d]))
    assert np.array_equal(c, [1] * 4 + [0] * 5)


def test_matrices_follow_edits():
    problem = multilateration([0], [1])
    problem.model.pin = pyo.Constraint(expr=2 * problem.model.y[0] == 3)
    problem.model.z[0, 0].setub(9)

    _, A, b = problem.matrices()

    assert A.toarray()[4:].tolist() == [[0, 0, 2], [0, 0, -2], [0, -1, 0]]
    assert b[4:].tolist() == [3, -3, -9]


@pytest.mark.parametrize("formulation", ["milp", "nlp"])
def test_only_an_lp_has_matrices(formulation):
    with pytest.raises(InputError, match="Use formulation 'lp'"):
        multilateration([0, 1], [3, 4], formulation).matrices()


def test_taking_the_model_rules_out_the_built_in_solver(tmp_path):
    problem = multilateration([0, 1], [3, 4])
    str(problem), problem.matrices(), problem.write(tmp_path / "a.lp")
    assert problem.solve().solver == "builtin"

    assert isinstance(problem.model, pyo.ConcreteModel)

    assert problem.solve().solver == "highs"
    with pytest.raises(InputError, match="may have been edited"):
        problem.solve("builtin")


@outside_lp_solvers
def test_edits_are_solved_with_the_tie_break_and_leave_the_model_as_it_was(solver):
    problem = multilateration([0, 1], [3, 4])
    model = problem.model
    model.floor = pyo.Constraint(expr=model.y[0] >= 1)
    components = [each.name for each in model.component_objects(active=True)]

    result = problem.solve(solver)

    assert result.interval[0] == pytest.approx([1, 3], abs=1e-6)
    assert result.y == pytest.approx([2], abs=1e-6) == [model.y[0].value]
    assert [each.name for each in model.component_objects(active=True)] == components
    model.d[0, 0] = 2
    assert problem.solve(solver).y == pytest.approx([1.5], abs=1e-6)


@outside_lp_solvers
def test_coupled_outputs_are_fixed_in_column_order(solver):
    problem = multilateration([[0, 0]], [[2, 2]])
    problem.model.budget = pyo.Constraint(expr=sum(problem.model.y.values()) <= -1)

    result = problem.solve(solver)

    assert result.interval == pytest.approx(np.array([[-2, 1], [-2, 1]]), abs=1e-6)
    assert result.y == pytest.approx([-0.5, -1.25], abs=1e-6)


@outside_lp_solvers
def test_a_fixed_output_stays_fixed(solver):
    problem = multilateration([0, 1], [3, 4])
    problem.model.y[0].fix(6)

    result = problem.solve(solver)

    assert (result.y[0], result.objective) == pytest.approx((6, 4))


def test_an_endless_set_of_optima_gives_its_finite_end():
    problem = multilateration([0, 1], [3, 4])
    problem.model.distance_above.deactivate()

    result = problem.solve("highs")

    assert result.interval[0] == pytest.approx([-3, np.inf])
    assert result.y == pytest.approx([-3])


def test_the_big_m_box_widens_for_a_far_constraint():
    problem = multilateration([0, 1], [3, 4], "milp")
    problem.model.y[0].setlb(50)

    result = problem.solve()

    assert (result.status, result.y) == (Status.optimal, pytest.approx([50]))


def test_the_big_m_box_does_not_hide_a_better_point():
    problem = multilateration([0, 1, 3], [1, 0.5, 2], "milp")
    m = problem.model
    m.far = pyo.Var(within=pyo.Binary)
    m.if_far = pyo.Constraint(expr=m.y[0] >= 10 * m.far)
    m.total_misfit.expr += 100 * (1 - m.far)

    assert problem.solve().objective == pytest.approx(9 + 8.5 + 5)


def test_the_big_m_box_is_named_when_no_box_is_wide_enough():
    problem = multilateration([0, 1], [3, 4], "milp")
    problem.model.total_misfit.expr -= 10 * problem.model.y[0]

    result = problem.solve()

    assert result.status is Status.limit_reached
    assert "big-M box" in result.message


@needs_solver("ipopt")
@pytest.mark.parametrize("unit", [1e-1, 1, 1e2, 1e3])
@pytest.mark.parametrize(("anchors", "distances"), [([0, 2], [5, 5]), ([960, 1440], [22, 2])])
def test_a_taken_nlp_reaches_the_same_optimum(anchors, distances, unit):
    problem = multilateration(unit * np.array(anchors), unit * np.array(distances), "nlp")
    exact = problem.solve()
    problem.model.y[0].value *= 1.01

    assert problem.solve().y == pytest.approx(exact.y)


@needs_solver("ipopt")
def test_an_edited_nlp_is_only_locally_optimal():
    problem = multilateration([0, 1], [3, 4], "nlp")
    problem.model.y[0].setlb(0)

    result = problem.solve()

    assert (result.solver, result.status) == ("ipopt", Status.locally_optimal)


@pytest.mark.parametrize(("anchors", "unit"), [([1e9, 1e9 + 1], 1), ([0, 1e-9], 1e-9)])
def test_bad_units_warn_when_the_model_leaves_our_hands(anchors, unit, tmp_path):
    problem = multilateration(anchors, [unit, 2 * unit])
    assert problem.solve("highs").y == pytest.approx([anchors[0]], rel=0, abs=1e-6 * unit)

    with pytest.warns(ScalingWarning):
        problem.write(tmp_path / "a.lp")
    with pytest.warns(ScalingWarning):
        assert problem.model.t[0, 1] == anchors[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([], []), "shape"),
        (([0, 1], [1]), r"distances of shape \(2,\)"),
        (([[0, 1], [1, 0]], [1, 1]), "use formulation 'nlp'"),
        (([0, np.nan], [1, 1]), "anchors, row 1: NaN"),
        (([0, 1], [1, 1e20]), "distances, row 1"),
        ((["a"], [1]), "real numbers"),
        (([0], [1], "mip"), "Did you mean 'milp'"),
    ],
)
def test_bad_data_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        multilateration(*arguments)


def test_results_and_untouched_problems_pickle():
    problem = pickle.loads(pickle.dumps(multilateration([0, 1], [3, 4])))

    assert pickle.loads(pickle.dumps(problem.solve("highs"))).status == "optimal"


def test_a_built_in_solve_does_not_load_pyomo():
    program = (
        "import sys, optmlm; m = optmlm.MLMRegressor().fit([[0], [1]], [0, 1]);"
        "m.predict([[2]]); m.problem([2]).solve(); sys.exit('pyomo' in sys.modules)"
    )

    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
