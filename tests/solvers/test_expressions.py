"""However a model is written, the solver is given what Pyomo itself makes of it."""

import numpy as np
import pyomo.environ as pyo
import pytest
from pyomo.core.expr.numeric_expr import MaxExpression, MinExpression

from optmlm import InputError, Problem, Status, solve
from optmlm.solvers.adapters.ipopt import adapter
from optmlm.solvers.compile import pyomo_internals
from tests.outside_readers import by_highs, every_suffix
from tests.solvers.test_hard_inputs import assert_optimal
from tests.solvers.test_models import linear_solvers, workshop
from tests.support import needs_program, needs_solver


def tariff():
    m = pyo.ConcreteModel()
    m.x, m.peak = pyo.Var(bounds=(0, 10)), pyo.Var(initialize=1)
    m.peak.fix()
    m.p = pyo.Param(initialize=1, mutable=True)
    return m


# Each is 5x.
COSTS = {
    "condition on a fixed variable": lambda m: pyo.Expr_if(m.peak >= 1, 5, 3) * m.x,
    "condition on a Param": lambda m: pyo.Expr_if(m.p == 1, 5, 3) * m.x,
    "range as a condition": lambda m: pyo.Expr_if(pyo.inequality(0, m.peak, 2), 5, 3) * m.x,
    "fixed variable as a condition": lambda m: pyo.Expr_if(m.peak, 5 * m.x, 3 * m.x),
    "nonlinear branch not taken": lambda m: pyo.Expr_if(m.p >= 2, pyo.sin(m.x), 5 * m.x),
    "nested": lambda m: pyo.Expr_if(m.peak >= 1, pyo.Expr_if(m.p <= 0, m.x, 5 * m.x), 0),
    "divisor": lambda m: m.x / pyo.Expr_if(m.peak >= 1, 0.2, 1),
    "Param as a power": lambda m: 5 * m.x**m.p,
    "fixed variable as a power": lambda m: 5 * m.x**m.peak,
    "maximum": lambda m: MaxExpression((5 * m.peak, 3)) * m.x,
    "minimum": lambda m: MinExpression((5 * m.p, 7)) * m.x,
    "function of a fixed variable": lambda m: pyo.sqrt(25 * m.peak) * m.x,
}


@linear_solvers
def test_a_price_that_a_fixed_variable_picks_is_paid(solver):
    m = tariff()
    m.price = pyo.Expression(expr=pyo.Expr_if(m.peak >= 1, 5, 3))
    m.profit = pyo.Objective(expr=4 * m.x - m.price * m.x, sense=pyo.maximize)

    assert_optimal(solve(m, solver), 0)
    m.peak.fix(0)
    assert_optimal(solve(m, solver), 10)


@every_suffix
@pytest.mark.parametrize("cost", COSTS.values(), ids=COSTS)
def test_a_term_counts_in_objectives_rows_listings_and_files(cost, suffix, tmp_path):
    m = tariff()
    m.cost = pyo.Expression(expr=cost(m))
    m.loss = pyo.Objective(expr=m.cost - 7 * m.x)
    m.budget = pyo.Constraint(expr=cost(m) <= 20)

    Problem(m).write(tmp_path / f"plan{suffix}")

    assert_optimal(solve(m, "highs"), -8)
    assert by_highs(tmp_path / f"plan{suffix}") == pytest.approx(-8)
    assert "5 x <= 20" in str(Problem(m))


def number(m, random, depth):
    a, b = (number(m, random, depth - 1) if depth else m.p for _ in range(2))
    choices = [2.0, m.p, m.peak, a + b, a * b, a / (1 + b**2), abs(a - 3), pyo.cos(a)]
    choices += [pyo.Expr_if(m.peak * a >= 1.5, a, b), pyo.Expr_if(m.peak, a, 0), 2**m.peak]
    return choices[random.integers(len(choices))]


def linear(m, random, depth):
    a, b = (linear(m, random, depth - 1) if depth else m.n[random.integers(2)] for _ in range(2))
    c = number(m, random, 1)
    choices = [a + b, a - c, c * a, a / (1 + c**2), a**m.p, (a + c) * (m.peak + 1)]
    choices += [pyo.Expr_if(m.p * c >= 1.5, a, b), pyo.Expr_if(m.peak - 1, a, b)]
    return choices[random.integers(len(choices))]


@pytest.mark.parametrize("seed", range(40))
def test_random_expressions_agree_with_trying_every_point(seed):
    random, m = np.random.default_rng(seed), tariff()
    m.n = pyo.Var(range(2), domain=pyo.Integers, bounds=(-2, 2), initialize=0)
    m.goal = pyo.Objective(expr=linear(m, random, 2) + (seed % 2) * m.x**2)
    row = linear(m, random, 2)
    m.row = pyo.Constraint(expr=row <= pyo.value(row) + 0.123)
    m.x.fix(1)
    values = []
    for m.n[0].value in range(-2, 3):
        for m.n[1].value in range(-2, 3):
            values += [m.goal()] if m.row.slack() >= 0 else []

    assert_optimal(solve(m, "highs"), min(values))


@pytest.mark.parametrize("stock", [24, -1], ids=["optimal", "infeasible"])
def test_a_compiler_that_loses_a_term_gives_no_answer_and_no_file(stock, monkeypatch, tmp_path):
    m, honest = workshop(), pyomo_internals.generate_standard_repn
    m.stock = stock

    def forgetful(*given, **settings):
        parts = honest(*given, **settings)
        parts.linear_coefs = [2 if each == 6 else each for each in parts.linear_coefs]
        return parts

    monkeypatch.setattr(pyomo_internals, "generate_standard_repn", forgetful)

    result = solve(m)

    assert (result.status, m.a.value) == (Status.failed, None)
    assert "misread wood" in result.message
    with pytest.raises(InputError, match="misread wood"):
        Problem(m).write(tmp_path / "plan.lp")


def test_terms_that_cancel_need_no_value():
    m = workshop()
    m.idle = pyo.Var()
    m.profit.expr += m.idle - m.idle

    assert_optimal(solve(m), 22)
    assert m.idle.value is None


def test_a_row_that_no_solver_takes_is_named():
    m = workshop()
    m.between = pyo.Constraint(expr=pyo.inequality(m.a, m.b, 2 * m.a))

    with pytest.raises(InputError, match="between cannot be given"):
        solve(m)


# Each says x² ≤ 4, with p = 2 and zero = 0.
ROWS = {
    "Param as a power": lambda m: m.x**m.p,
    "fixed variable as a power": lambda m: m.x**m.two,
    "sum as a power": lambda m: m.x ** (m.p + m.zero),
    "root of 0": lambda m: m.x**2 + pyo.sqrt(m.zero) * m.x**3,
    "root of a difference": lambda m: m.x**2 * (1 + pyo.sqrt(m.two - m.p)),
    "0 under a root": lambda m: m.x**2 + pyo.sqrt(m.zero * m.x**2),
    "Param at the edge of a domain": lambda m: m.x**2 * (1 + pyo.acos(m.p - 1)),
}


@pytest.mark.parametrize(
    "in_process",
    [
        pytest.param(True, marks=needs_solver("ipopt")),
        pytest.param(False, marks=needs_program("ipopt")),
    ],
)
@pytest.mark.parametrize("row", ROWS.values(), ids=ROWS)
def test_ipopt_differentiates_no_parameter(row, in_process, monkeypatch):
    if not in_process:
        monkeypatch.setattr(adapter, "has_casadi", lambda: False)
    m = pyo.ConcreteModel()
    m.x, m.two = pyo.Var(initialize=-1), pyo.Var(initialize=2)
    m.two.fix()
    m.p, m.zero = (pyo.Param(initialize=each, mutable=True) for each in (2, 0))
    m.least = pyo.Objective(expr=m.x)
    m.row = pyo.Constraint(expr=row(m) <= 4)
    m.rc = pyo.Suffix(direction=pyo.Suffix.IMPORT)

    result = solve(m, "ipopt")

    assert (result.status, result.objective) == (Status.locally_optimal, pytest.approx(-2))
