"""`optmlm.solve` on models that are not ours."""

import math
import re

import pyomo.environ as pyo
import pytest

from optmlm import InputError, Status, solve
from tests.support import needs_solver, solvers_for

linear_solvers = pytest.mark.parametrize("solver", solvers_for("lp", builtin=False))
integer_solvers = pytest.mark.parametrize("solver", solvers_for("milp", builtin=False))


def workshop(domain=pyo.NonNegativeReals):
    """max 5a + 4b + 1 with 6a + 4b ≤ 24 and a + 2b ≤ 6: 22 at (3, 1.5), or 21 at (4, 0)."""
    m = pyo.ConcreteModel()
    m.a, m.b = pyo.Var(within=domain), pyo.Var(within=domain)
    m.stock = pyo.Param(initialize=24, mutable=True)
    m.profit = pyo.Objective(expr=5 * m.a + 4 * m.b + 1, sense=pyo.maximize)
    m.wood = pyo.Constraint(expr=6 * m.a + 4 * m.b <= m.stock)
    m.labour = pyo.Constraint(expr=m.a + 2 * m.b <= 6)
    return m


@linear_solvers
def test_values_and_duals_are_loaded(solver, capfd):
    m = workshop()
    m.dual = pyo.Suffix(direction=pyo.Suffix.IMPORT)

    result = solve(m, solver)

    assert result.status is Status.optimal
    assert (result.objective, result.bound) == pytest.approx((22, 22))
    assert [m.a.value, m.b.value] == pytest.approx([3, 1.5]) == result.y
    assert [m.dual[m.wood], m.dual[m.labour]] == pytest.approx([0.75, 0.5])
    assert re.search(r"(?i)\boptimal\b", result.log)
    assert capfd.readouterr() == ("", "")


@integer_solvers
def test_integer_variables_stay_whole(solver):
    m = workshop(pyo.NonNegativeIntegers)

    assert solve(m, solver).objective == pytest.approx(21)
    assert [m.a.value, m.b.value] == [4, 0]


@linear_solvers
def test_fixed_variables_and_changed_params_are_honoured(solver):
    m = workshop()
    m.b.fix(1)
    m.stock = 10

    assert solve(m, solver).objective == pytest.approx(10)


@linear_solvers
def test_an_unbounded_model_has_no_point(solver):
    m = workshop()
    m.wood.deactivate()
    m.labour.set_value(m.a - m.b <= 6)

    result = solve(m, solver)

    assert result.status is Status.unbounded
    assert (result.y, result.objective, m.a.value) == (None, None, None)


@integer_solvers
def test_an_unbounded_milp_is_not_called_infeasible(solver):
    m = workshop(pyo.Integers)
    m.labour.deactivate()

    assert solve(m, solver).status is Status.unbounded


@linear_solvers
@pytest.mark.parametrize("stock", [math.nan, -math.inf, -1e20])
def test_a_number_that_a_solver_would_drop_is_refused(solver, stock):
    m = workshop()
    m.stock = stock

    with pytest.raises(InputError, match="wood"):
        solve(m, solver)


@pytest.mark.parametrize("coefficient", [1e15, 1e-13])
def test_a_coefficient_that_highs_would_drop_is_scaled_into_range(coefficient):
    m = workshop()
    m.odd = pyo.Constraint(expr=coefficient * m.a <= 2 * coefficient)

    assert solve(m, "highs").values == pytest.approx({"a": 2, "b": 2})


def test_a_small_coefficient_still_binds():
    m = pyo.ConcreteModel()
    m.x = pyo.Var(bounds=(0, 1e12))
    m.most = pyo.Objective(expr=m.x, sense=pyo.maximize)
    m.row = pyo.Constraint(expr=1e-10 * m.x <= 1)

    assert solve(m, "highs").objective == pytest.approx(1e10)


def test_a_cost_that_highs_would_take_for_zero_is_scaled_into_range():
    m = workshop()
    m.profit.expr = 1e-10 * m.a

    assert solve(m, "highs").values == pytest.approx({"a": 4, "b": 0})


def test_a_variable_fixed_outside_its_bounds_is_refused():
    m = workshop()
    m.a.fix(2)
    m.a.setub(1)

    with pytest.raises(InputError, match="a is fixed at 2"):
        solve(m)


def test_a_component_that_we_cannot_pass_on_is_refused():
    m = workshop()
    m.pair = pyo.Var([0, 1], bounds=(0, 1))
    m.either = pyo.SOSConstraint(var=m.pair, sos=1)

    with pytest.raises(InputError, match="SOSConstraint"):
        solve(m)


@pytest.mark.parametrize(("b", "status"), [(1, Status.optimal), (9, Status.infeasible)])
def test_a_model_with_every_variable_fixed_is_checked(b, status):
    m = workshop()
    m.a.fix(1)
    m.b.fix(b)

    assert solve(m).status is status


def test_the_built_in_solver_refuses_a_pyomo_model():
    with pytest.raises(InputError, match="'builtin' cannot solve a Pyomo model"):
        solve(workshop(), "builtin")


@needs_solver("ipopt")
def test_a_nonlinear_model_goes_to_ipopt_and_is_only_locally_optimal():
    m = pyo.ConcreteModel()
    m.x = pyo.Var([0, 1], initialize=0.5, bounds=(0.01, None))
    m.radius = pyo.Param(initialize=2, mutable=True)
    m.product = pyo.Expression(expr=pyo.log(m.x[0]) + pyo.log(abs(m.x[1])))
    m.goal = pyo.Objective(expr=m.product, sense=pyo.maximize)
    m.disc = pyo.Constraint(expr=pyo.sqrt(m.x[0] ** 2 + m.x[1] ** 2) <= m.radius)

    result = solve(m)

    assert (result.solver, result.status) == ("ipopt", Status.locally_optimal)
    assert result.y == pytest.approx([2**0.5] * 2)
    assert (result.objective, result.bound) == (pytest.approx(math.log(2)), None)
