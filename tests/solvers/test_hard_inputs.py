"""Small models on which a solver, left to itself, gives a wrong answer that looks right."""

import math
from unittest.mock import Mock

import numpy as np
import pyomo.environ as pyo
import pytest
from scipy.optimize import LinearConstraint

from optmlm import SolverConfig, Status, multilateration, solve
from optmlm.errors import IncompatibleSolverError, InputError, OptmlmWarning, ScalingWarning
from optmlm.solvers.run import Run
from optmlm.solvers.verify import verifier
from tests.solvers.test_models import integer_solvers, linear_solvers, workshop
from tests.support import needs_solver, solvers_for


def marked(*names):
    programs = [name.removeprefix("appsi_").partition("_")[0] for name in names]
    cases = [pytest.param(n, marks=needs_solver(p)) for n, p in zip(names, programs, strict=True)]
    return pytest.mark.parametrize("solver", cases)


def fixed_charge(big_m, copies=1):
    m = pyo.ConcreteModel()
    m.x = pyo.Var(range(copies), [1, 2], bounds=(0, None))
    m.b = pyo.Var(range(copies), [1, 2], domain=pyo.Binary)
    m.demand = pyo.Constraint(range(copies), rule=lambda m, c: m.x[c, 1] + m.x[c, 2] >= 0.5)
    m.open = pyo.Constraint(m.x.index_set(), rule=lambda m, *i: m.x[i] <= big_m * m.b[i])
    m.cost = pyo.Objective(expr=sum(i * m.x[c, i] + (1001 - i) * m.b[c, i] for c, i in m.x))
    return m


def assert_optimal(result, objective):
    assert result.status is Status.optimal, result.message
    assert result.objective == pytest.approx(objective, rel=1e-7, abs=1e-7)


@integer_solvers
@pytest.mark.parametrize("big_m", [1e6, 1e9, 1e13])
def test_a_big_m_does_not_leak(solver, big_m):
    result = solve(fixed_charge(big_m), solver)

    assert_optimal(result, 1000)
    assert (result.values["b[0,2]"], result.values["x[0,2]"]) == (1, pytest.approx(0.5))


@integer_solvers
def test_nor_does_it_where_the_integers_are_too_many_to_audit(solver):
    assert_optimal(solve(fixed_charge(1e9, copies=25), SolverConfig(solver, time_limit=20)), 25_000)


@pytest.mark.parametrize("solver", solvers_for("milp"))
@pytest.mark.parametrize("far", [1e6, 1e8, -1e8, 1e11])
def test_a_far_anchor_does_not_swamp_the_others(solver, far):
    result = multilateration([0, 1, 3, far], [1, 0.5, 2, abs(far - 1.2)], "milp").solve(solver)

    assert result.status is Status.optimal
    assert result.y == pytest.approx([1], abs=1e-6)
    assert (result.objective, result.bound) == pytest.approx((0.7, 0.7), abs=1e-4)


@integer_solvers
def test_a_far_anchor_in_the_users_own_units_gives_no_point_that_is_too_good(solver):
    problem = multilateration([0, 1, 3, 1e8], [1, 0.5, 2, 1e8 - 1.2], "milp")
    with pytest.warns(ScalingWarning):
        result = solve(problem.model, solver)

    if solver == "glpk":  # it takes 1e-5 for a whole number, and has no option to do better
        assert (result.status, result.objective) == (Status.failed, None)
        assert "badly scaled" in result.message
    else:
        assert_optimal(result, 0.7)


@pytest.mark.parametrize("solver", solvers_for("lp"))
@pytest.mark.parametrize("far", ["anchor", "distance"])
def test_one_absurd_price_does_not_move_an_lp(solver, far):
    random = np.random.default_rng(0)
    t = random.uniform(100, 500, 40)
    d = np.abs(t - 300) * random.uniform(0.5, 1.1, 40)
    (t if far == "anchor" else d)[7] = 999_999_999
    ends = np.sort(np.r_[t - d, t + d])

    result = multilateration(t, d).solve(solver)

    assert result.status is Status.optimal
    assert result.interval[0] == pytest.approx(ends[39:41], abs=1e-3)


def test_a_far_anchor_does_not_swamp_coupled_outputs():
    t = [[0, 0], [1, 1], [3, 3], [1e9, 2]]
    d, same = [[1, 1], [0.5, 0.5], [1.75, 1.75], [1e9, 5]], LinearConstraint([[1, -1]], 0, 0)

    assert multilateration(t, d, constraints=same).solve("highs").y == pytest.approx([1.125] * 2)
    exact = multilateration(t, d, "milp", constraints=same).solve("highs")
    assert (exact.status, exact.y[0]) == (Status.locally_optimal, pytest.approx(exact.y[1]))


@linear_solvers
@pytest.mark.parametrize("limit", ["bound", "row", None])
def test_a_small_cost_counts_over_a_long_way(solver, limit):
    m = pyo.ConcreteModel()
    m.a, m.x = pyo.Var(bounds=(0, 1)), pyo.Var(bounds=(0, 1e9 if limit == "bound" else None))
    m.cost = pyo.Objective(expr=m.a - 5e-8 * m.x)
    m.row = pyo.Constraint(expr=(0, m.a + m.x, 1e9 if limit == "row" else None))

    if limit:
        assert_optimal(solve(m, solver), -50)
    else:
        assert solve(m, solver).status is Status.unbounded


def huge_bounds(huge=1e20, domain=pyo.Reals):
    m = pyo.ConcreteModel()
    m.x, m.z = pyo.Var(bounds=(-huge, huge)), pyo.Var(bounds=(0, 1), domain=domain)
    m.most = pyo.Objective(expr=m.x, sense=pyo.maximize)
    m.row = pyo.Constraint(expr=(-7.5, m.x + m.z, 7.5))
    m.wide = pyo.Constraint(expr=(-huge, m.x - m.z, huge))
    return m


@integer_solvers
@pytest.mark.parametrize("huge", [1e18, 1e20, 1e30])
@pytest.mark.parametrize("domain", [pyo.Reals, pyo.Integers], ids=["LP", "MILP"])
def test_huge_bounds_change_nothing(solver, huge, domain):
    assert_optimal(solve(huge_bounds(huge, domain), solver), 7.5)


@linear_solvers
def test_a_row_with_one_variable_has_a_dual_of_the_right_sign(solver):
    m = pyo.ConcreteModel()
    m.x = pyo.Var(bounds=(0, 2))
    m.cost = pyo.Objective(expr=-3 * m.x)
    m.row = pyo.Constraint(expr=m.x >= 2)

    result = solve(m, solver)

    assert result.duals["row"] + result.reduced_costs["x"] == pytest.approx(-3)
    assert result.duals["row"] == 0 or (solver == "ipopt" and result.duals["row"] > 0)


def fractional_bound(lower=0):
    m = pyo.ConcreteModel()
    m.n = pyo.Var(domain=pyo.Integers, bounds=(lower, 7.25))
    m.most = pyo.Objective(expr=m.n, sense=pyo.maximize)
    return m


@integer_solvers
def test_an_integer_may_have_a_fractional_bound(solver):
    assert_optimal(solve(fractional_bound(), solver), 7)
    assert solve(fractional_bound(7.1), solver).conflict == ("bounds of n",)


@integer_solvers
def test_a_model_with_no_whole_point_is_infeasible(solver):
    m = workshop(pyo.NonNegativeIntegers)
    m.odd = pyo.Constraint(expr=2 * m.a + 2 * m.b == 3)

    assert solve(m, solver).status is Status.infeasible


@needs_solver("cbc")
def test_a_wide_increment_shows():
    random, m = np.random.default_rng(1), pyo.ConcreteModel()
    weights, values = random.integers(20, 100, (2, 14)).tolist()
    m.x = pyo.Var(range(14), domain=pyo.Binary)
    m.value = pyo.Objective(expr=sum(v * m.x[j] for j, v in enumerate(values)), sense=pyo.maximize)
    m.room = pyo.Constraint(expr=sum(w * m.x[j] for j, w in enumerate(weights)) <= 300)
    best = solve(m, "highs").objective
    loose = {"increment": 300, "heuristicsOnOff": "off", "cuts": "off"}

    result = solve(m, SolverConfig("cbc", options=loose))

    assert result.objective < best <= result.bound + 1e-6
    assert result.status is Status.limit_reached
    assert "increment = 300" in result.message


@needs_solver("ipopt")
def test_an_acceptable_point_is_not_an_optimum():
    names = ["tol", "constr_viol_tol", "compl_inf_tol", "dual_inf_tol"]
    loose = {f"acceptable_{name}": 1e3 for name in names} | {"acceptable_iter": 1}

    result = solve(workshop(), SolverConfig("ipopt", options=loose))

    assert result.status is Status.limit_reached
    assert result.objective < 22 == pytest.approx(result.bound)
    assert "acceptable_" in result.message


def with_suffixes(m):
    for name in ("dual", "rc", "slack"):
        m.add_component(name, pyo.Suffix(direction=pyo.Suffix.IMPORT))
    return m


@marked("highs", "glpk", "cbc", "scip", "gurobi", "ipopt", "scip_direct", "gurobi_persistent")
def test_duals_reduced_costs_and_slacks_come_from_every_solver(solver):
    m = with_suffixes(workshop())
    m.a.setub(2)

    result = solve(m, solver)

    assert result.duals == pytest.approx({"wood": 0, "labour": 2}, abs=1e-6)
    assert result.reduced_costs == pytest.approx({"a": 3, "b": 0}, abs=1e-6)
    assert result.slacks == pytest.approx({"wood": 4, "labour": 0}, abs=1e-6)
    assert (m.dual[m.labour], m.rc[m.a], m.slack[m.wood]) == pytest.approx((2, 3, 4))


@marked("highs", "cbc", "appsi_highs")
def test_a_milp_gives_the_duals_with_its_integers_fixed_and_says_so(solver):
    m = with_suffixes(workshop())
    m.a.domain, m.stock = pyo.NonNegativeIntegers, 23

    result = solve(m, solver)

    assert result.values == pytest.approx({"a": 3, "b": 1.25})
    assert (m.dual[m.wood], m.rc[m.a], m.slack[m.labour]) == pytest.approx((1, -1, 0.5))
    assert "integers fixed" in result.message


@needs_solver("ipopt")
def test_a_nonlinear_model_has_reduced_costs():
    m = with_suffixes(pyo.ConcreteModel())
    m.x = pyo.Var(bounds=(1, 3))
    m.cost = pyo.Objective(expr=pyo.exp(m.x))

    assert solve(m).reduced_costs == pytest.approx({"x": math.e})


@needs_solver("ipopt")
def test_ipopt_can_start_on_a_bound_that_is_large_beside_its_range():
    m = pyo.ConcreteModel()
    m.time, m.y = pyo.Var(bounds=(1.7e9, 1.7e9 + 10), initialize=1.7e9), pyo.Var()
    m.growth = pyo.Constraint(expr=m.y == pyo.exp(m.time / 1.7e9))
    m.cost = pyo.Objective(expr=m.y)
    nearby = {"bound_push": 1e-9, "bound_frac": 1e-9, "bound_mult_init_method": "mu-based"}

    assert solve(m, SolverConfig("ipopt", options=nearby)).objective == pytest.approx(math.e)


@needs_solver("gurobi")
def test_an_equality_is_one_row_for_gurobi():
    m = pyo.ConcreteModel()
    m.x = pyo.Var(range(1100))
    m.rows = pyo.Constraint(range(1100), rule=lambda m, i: m.x[i] == 2)
    m.cost = pyo.Objective(expr=sum(m.x.values()))

    assert_optimal(solve(m, "gurobi"), 2200)


def nearest_point(domain=pyo.Reals):
    """To (3, 2.2), with a + b ≤ 4: (2.4, 1.6), or (2, 2) in whole numbers."""
    m = pyo.ConcreteModel()
    m.a, m.b = pyo.Var(domain=domain), pyo.Var(domain=domain)
    m.near = pyo.Objective(expr=-((m.a - 3) ** 2) - (m.b - 2.2) ** 2, sense=pyo.maximize)
    m.budget = pyo.Constraint(expr=m.a + m.b <= 4)
    return m


@marked("highs", "scip", "gurobi", "ipopt")
def test_a_convex_quadratic_objective_is_solved_to_optimality(solver):
    result = solve(nearest_point(), solver)

    assert_optimal(result, -0.72)
    assert result.values == pytest.approx({"a": 2.4, "b": 1.6}, abs=1e-4)
    assert result.duals == pytest.approx({"budget": 1.2})


@marked("scip", "gurobi")
def test_a_convex_quadratic_objective_may_have_integers(solver):
    assert_optimal(solve(nearest_point(pyo.Integers), solver), -1.04)


def test_a_saddle_is_not_taken_for_a_convex_objective():
    m = nearest_point()
    m.near.expr += 3 * m.a * m.b

    with pytest.raises(IncompatibleSolverError, match="class QCP"):
        solve(m, "highs")


def test_a_range_of_minus_one_is_pointed_out():
    with pytest.warns(OptmlmWarning, match="anchor 1 is -1"):
        multilateration([0, 1, 3], [1, -1, 2])


@integer_solvers
@pytest.mark.parametrize("constant", [1e9, -1e12])
def test_a_large_constant_hides_no_better_point(solver, constant):
    m = pyo.ConcreteModel()
    m.a, m.b = pyo.Var(domain=pyo.NonNegativeIntegers), pyo.Var(domain=pyo.NonNegativeIntegers)
    m.wood = pyo.Constraint(expr=6 * m.a + 4 * m.b <= 25)
    m.labour = pyo.Constraint(expr=m.a + 2 * m.b <= 6)
    m.profit = pyo.Objective(expr=constant + 5 * m.a + 4 * m.b, sense=pyo.maximize)

    result = solve(m, solver)

    assert (result.status, result.objective) == (Status.optimal, constant + 20)


@needs_solver("scip")
def test_scip_ends_on_a_quadratic_of_free_variables_and_is_quiet(capfd):
    m = pyo.ConcreteModel()
    m.a, m.b = pyo.Var(), pyo.Var()
    m.least = pyo.Constraint(expr=m.a + m.b >= 1)
    m.misfit = pyo.Objective(expr=(m.a - 1) ** 2 + (m.b - 1e4) ** 2 - 1)

    result = solve(m, SolverConfig("scip", time_limit=30))

    assert result.status is Status.optimal
    assert result.y == pytest.approx([1, 1e4])
    assert capfd.readouterr().err.count("\n") <= 1


def test_a_knapsack_in_large_units_gets_no_long_audit(monkeypatch):
    weights = np.random.default_rng(0).integers(10, 100, 16)
    worths = weights + np.arange(16) % 7
    m = pyo.ConcreteModel()
    m.x = pyo.Var(range(16), domain=pyo.Binary)
    m.budget = pyo.Constraint(expr=sum(1e5 * w * m.x[i] for i, w in enumerate(weights)) <= 4.005e7)
    m.worth = pyo.Objective(expr=sum(1e5 * w * m.x[i] for i, w in enumerate(worths)), sense=-1)
    subsets = np.arange(2**16)[:, None] >> np.arange(16) & 1
    audit = Mock(wraps=verifier.audit)
    monkeypatch.setattr(verifier, "audit", audit)

    result = solve(m, "highs")

    assert result.status is Status.optimal
    assert result.objective == 1e5 * (subsets @ worths)[subsets @ weights <= 400].max()
    assert audit.call_args.args[2] < verifier.AUDIT_NODES


def large_knapsack(unit):
    """With its optimum, by dynamic programming."""
    random, m = np.random.default_rng(2), pyo.ConcreteModel()
    weights = random.integers(10, 100, 50)
    worths, best = weights + random.integers(0, 40, 50), np.zeros(weights.sum() // 2 + 1)
    for weight, worth in zip(weights, worths, strict=True):
        best[weight:] = np.maximum(best[weight:], best[:-weight] + worth)
    m.x, m.over = pyo.Var(range(50), domain=pyo.Binary), pyo.Var(bounds=(0, None))
    m.room = pyo.Constraint(expr=pyo.sum_product(weights, m.x) - m.over <= len(best) - 1)
    m.worth = pyo.Objective(expr=pyo.sum_product(unit * worths, m.x), sense=pyo.maximize)
    return m, unit * best[-1]


@integer_solvers
@pytest.mark.parametrize("penalty", [1e8, 1e9])
def test_a_penalty_does_not_drown_the_small_costs(solver, penalty):
    m, optimum = large_knapsack(1e-3)
    m.worth.expr -= penalty * m.over

    result = solve(m, solver)

    assert result.status is Status.optimal
    assert result.objective == pytest.approx(optimum)


@needs_solver("glpk")
def test_a_solver_that_loses_the_small_costs_every_time_is_refuted(monkeypatch):
    m, _ = large_knapsack(1e-3)
    m.worth.expr -= 1e9 * m.over
    run = Run(Status.optimal, np.zeros(51), 0.0)
    monkeypatch.setattr("optmlm.solvers.adapters.glpk.GlpkSession.run", lambda *_: run)

    result = solve(m, "glpk")

    assert result.status is Status.limit_reached
    assert "a better one exists" in result.message


@integer_solvers
def test_a_first_priority_does_not_drown_the_second(solver):
    m, optimum = large_knapsack(1.0)
    m.over.fix(0)
    m.first = pyo.Var(domain=pyo.Binary)
    m.worth.expr += 1e9 * m.first

    result = solve(m, solver)

    assert (result.status, result.objective) == (Status.optimal, 1e9 + optimum)


@pytest.mark.parametrize(
    ("solver", "options"),
    [
        pytest.param("glpk", {"nomip": ""}, marks=needs_solver("glpk")),
        pytest.param("cbc", {"cutoff": 3000}, marks=needs_solver("cbc")),
    ],
)
def test_an_option_that_poses_another_problem_proves_nothing_of_ours(solver, options):
    m, _ = large_knapsack(1.0)
    m.over.fix(0)

    assert solve(m, SolverConfig(solver, options=options)).status is Status.limit_reached


@needs_solver("glpk")
def test_an_option_may_not_turn_the_objective_round():
    with pytest.raises(InputError, match="objective's sense"):
        solve(workshop(), SolverConfig("glpk", options={"min": ""}))
