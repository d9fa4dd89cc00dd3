"""Non-convex quadratic models on the global solvers, against answers found without them."""

import os
import signal
from dataclasses import replace
from itertools import product
from threading import Timer

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from scipy import sparse
from sklearn.linear_model import LinearRegression

from optmlm import Problem, SolverConfig, Status, solve
from optmlm.errors import IncompatibleSolverError, SolverUnavailableError
from optmlm.solvers.adapters.scip import ScipSession
from optmlm.solvers.compile.linear_data import LinearData, Products
from optmlm.solvers.compile.quadratic import is_convex, quadratic_numbers
from optmlm.solvers.form_solving import form_of, solve_numbers
from optmlm.solvers.registry import ADAPTERS
from optmlm.solvers.run import Deadline, Run
from tests.support import DATA, needs_data, needs_solver, posix_only

both = pytest.mark.parametrize(
    "solver", [pytest.param(name, marks=needs_solver(name)) for name in ("scip", "gurobi")]
)


def field(x_unit=1.0, y_unit=1.0, money=1.0, whole=False, most=10):
    """The largest rectangle within x + 2 y ≤ 7 is 3.5 by 1.75, and in whole numbers 3 by 2."""
    m = pyo.ConcreteModel()
    m.x = pyo.Var(bounds=(0, most and most * x_unit), within=pyo.Integers if whole else pyo.Reals)
    m.w = pyo.Var(bounds=(0, most and most * y_unit))
    m.fence = pyo.Constraint(expr=m.x / x_unit + 2 * m.w / y_unit <= 7)
    m.area = pyo.Objective(expr=money * (m.x * m.w / x_unit / y_unit + 1), sense=pyo.maximize)
    return m


def ring(centre=0.0, unit=1.0):
    """The point of the ring 1 ≤ r ≤ 2 that is furthest along (3, 4)."""
    m = pyo.ConcreteModel()
    m.x, m.w = pyo.Var(), pyo.Var()
    x, w = (m.x - centre) / unit, (m.w - centre) / unit
    m.ring = pyo.Constraint(expr=(1, x**2 + w**2, 4))
    m.goal = pyo.Objective(expr=3 * x + 4 * w, sense=pyo.maximize)
    return m


def box_program(seed, n=6):
    """Without squares, an optimum is at a corner of the box."""
    random = np.random.default_rng(seed)
    left, right = np.triu_indices(n, 1)
    terms = Products(np.full(len(left), -1), left, right, random.normal(size=len(left)))
    bounds, none = (-random.integers(0, 4, n) * 1.0, random.integers(1, 4, n) * 1.0), np.empty(0)
    whole = (random.random(n) < 0.5) & bool(seed % 2)
    matrix = sparse.csr_array((0, n))
    return LinearData(random.normal(size=n), 3.0, matrix, none, none, *bounds, whole, None, terms)


@both
@pytest.mark.parametrize("seed", range(6))
def test_a_bilinear_program_has_the_value_of_its_best_corner(solver, seed):
    numbers = box_program(seed)
    corners = np.array(list(product(*zip(numbers.lower, numbers.upper, strict=True))))
    terms = numbers.products
    values = (
        corners @ numbers.cost + (corners[:, terms.left] * corners[:, terms.right]) @ terms.weights
    )

    run = solve_numbers(numbers, SolverConfig(solver), Deadline(20))

    assert run.status is Status.optimal
    assert (run.objective, run.bound) == pytest.approx([values.min() + 3] * 2, rel=3e-6)


@both
@pytest.mark.parametrize("most", [10, 1e9, None])
@pytest.mark.parametrize(
    "units", [(1, 1, 1), (1e6, 1e-5, 1), (1e-6, 1e-6, 1e-9), (1e7, 1e7, 1e12), (1, 1, 1e-10)]
)
def test_the_answer_and_its_dual_do_not_depend_on_units(solver, units, most):
    result = solve(field(*units, most=most), SolverConfig(solver, time_limit=10))

    assert result.status is Status.optimal
    assert result.y / units[:2] == pytest.approx([3.5, 1.75], rel=1e-8)
    assert np.array([result.objective, result.bound]) / units[2] == pytest.approx(7.125, rel=3e-6)
    assert result.duals["fence"] / units[2] == pytest.approx(1.75)  # of b² / 8 at b = 7


@both
@pytest.mark.parametrize(("centre", "unit"), [(0, 1), (5e5, 1), (0, 1e-6), (3e6, 1e3)])
def test_a_two_sided_quadratic_row_holds_far_from_the_origin(solver, centre, unit):
    result = solve(ring(centre, unit), SolverConfig(solver, time_limit=10))

    assert result.status is Status.optimal
    assert (result.y - centre) / unit == pytest.approx([1.2, 1.6], rel=1e-6)
    assert result.duals["ring"] == pytest.approx(1.25, rel=1e-5)  # of 5 √b at b = 4


@both
def test_integers_have_the_duals_of_the_rest(solver):
    m = field(whole=True)
    m.x.setub(3)

    table = Problem(m).explain(solve(m, solver))

    assert table.attrs["values"] == pytest.approx({"x": 3, "w": 2})
    assert table.dual["fence"] == pytest.approx(1.5)
    assert table.attrs["reduced_costs"] == pytest.approx({"x": 0.5, "w": 0}, abs=1e-7)


@both
def test_an_impossible_product_is_infeasible(solver):
    m = field()
    m.large = pyo.Constraint(expr=m.x * m.w == 6.2)

    assert solve(m, solver).status is Status.infeasible


@both
def test_an_endless_product_is_never_optimal(solver):
    m = field(most=None)
    m.fence.deactivate()

    result = solve(m, SolverConfig(solver, time_limit=5))

    assert result.status in (Status.unbounded, Status.limit_reached, Status.failed)


@both
@needs_data
def test_the_avocado_prices(solver):
    sales = pd.read_csv(DATA / "decisions" / "avocado.csv")
    X = pd.get_dummies(sales.drop(columns="units_sold"), dtype=float)
    fit = LinearRegression().fit(X, sales.units_sold)
    slope, past = dict(zip(X, fit.coef_, strict=True)), sales.groupby("region").units_sold
    costs = dict.fromkeys(past.groups, 0.2) | {"Great_Lakes": 0.3, "SouthCentral": 0.3}
    costs |= {"Midsouth": 0.1, "Northeast": 0.4, "Northern_New_England": 0.5}
    regions, base = list(past.groups), fit.intercept_ + 2022 * slope["year"] + slope["peak"]
    m = pyo.ConcreteModel()
    m.p, m.s = pyo.Var(regions, bounds=(0, 2)), pyo.Var(regions, bounds=(0, None))
    m.x = pyo.Var(regions, bounds=lambda _, r: (past.min()[r], past.max()[r]))
    m.supply = pyo.Constraint(expr=sum(m.x.values()) == 30)
    m.stock = pyo.Constraint(regions, rule=lambda m, r: m.s[r] <= m.x[r])
    m.demand = pyo.Constraint(
        regions, rule=lambda m, r: m.s[r] <= base + slope[f"region_{r}"] + slope["price"] * m.p[r]
    )
    gains = (m.p[r] * m.s[r] - 0.1 * (m.x[r] - m.s[r]) - costs[r] * m.x[r] for r in regions)
    m.profit = pyo.Objective(expr=sum(gains), sense=pyo.maximize)

    result = solve(m, SolverConfig(solver, time_limit=20))

    assert result.status is Status.optimal
    assert (result.objective, result.bound) == pytest.approx([42.508] * 2, abs=5e-4)


def mixture(sense=pyo.maximize):
    """Squares, a product, constants, an integer, an equality and a range with a product in it."""
    m = pyo.ConcreteModel()
    m.n, m.x = pyo.Var(bounds=(-2, 4), within=pyo.Integers), pyo.Var(bounds=(-3, 3))
    m.w, m.lone = pyo.Var(), pyo.Var(bounds=(-1, 2))
    m.curve = pyo.Constraint(expr=m.w == (m.x - 1) ** 2)
    m.band = pyo.Constraint(expr=(-1, m.n * (m.x + 1) + 1, 6))
    m.goal = pyo.Objective(expr=m.n**2 + 3 * m.n * m.x - m.w + m.lone**2 + 7, sense=sense)
    return m


def only_products():
    """No variable has a linear term, and only a quadratic row bounds the integer."""
    m = pyo.ConcreteModel()
    m.n, m.x = pyo.Var(within=pyo.Integers), pyo.Var(bounds=(-1, 2))
    m.small = pyo.Constraint(expr=m.n**2 <= 7)
    m.goal = pyo.Objective(expr=m.n * m.x)
    return m


def best_of_mixture(sense):
    n, x = np.meshgrid(np.arange(-2, 5), np.linspace(-3, 3, 72_001))
    holds = np.abs(n * (x + 1) - 1.5) <= 3.5 + 1e-9
    values = (n**2 + 3 * n * x - (x - 1) ** 2 + 7)[holds]
    return values.max() + 4 if sense == pyo.maximize else values.min()


@both
@pytest.mark.parametrize("sense", [pyo.maximize, pyo.minimize])
def test_quadratic_rows_and_integers_agree_with_a_grid(solver, sense):
    result = solve(mixture(sense), solver)

    assert result.status is Status.optimal
    assert result.objective == pytest.approx(best_of_mixture(sense), rel=1e-6)


def solved_outside(solver, path, answer):
    if solver == "scip":
        import pyscipopt

        model = pyscipopt.Model()
        model.hideOutput()
        model.readProblem(str(path))
        model.optimize()
        model.writeBestSol(str(answer))
        return model.getObjVal()
    import gurobipy

    with gurobipy.Env(params={"OutputFlag": 0}) as env, gurobipy.read(str(path), env) as model:
        model.Params.MIPGap = 1e-7
        model.optimize()
        model.write(str(answer))
        return model.ObjVal


@both
@pytest.mark.parametrize("suffix", [".lp", ".mps"])
@pytest.mark.parametrize(
    ("build", "best"),
    [
        (mixture, best_of_mixture(pyo.maximize)),
        (lambda: mixture(pyo.minimize), best_of_mixture(pyo.minimize)),
        (field, 7.125),
        (ring, 10),
        (only_products, -4),
    ],
)
def test_an_export_is_solved_outside_and_read_back(solver, suffix, build, best, tmp_path):
    m, path, answer = build(), tmp_path / f"model{suffix}", tmp_path / "model.sol"
    Problem(m).write(path)
    sign = int(form_of(m).sign) if suffix == ".mps" else 1

    assert sign * solved_outside(solver, path, answer) == pytest.approx(best, rel=1e-5)
    result = Problem(m).read_solution(answer)
    assert result.status is Status.optimal
    assert result.objective == pytest.approx(best, rel=1e-5)


@needs_solver("scip")
@pytest.mark.parametrize(("x", "words"), [(1.5, "a better one exists"), (0.5, "violates ring")])
def test_a_poor_point_in_a_file_is_found_out(x, words, tmp_path):
    (path := tmp_path / "model.sol").write_text(f"# Objective value = {3 * x}\nx {x}\nw 0\n")

    assert words in Problem(ring()).read_solution(path).message


@both
def test_a_convex_row_is_proved_too(solver):
    m = ring()
    m.ring.set_value(m.x**2 + m.w**2 <= 4)

    result = solve(m, solver)

    assert result.status is Status.optimal
    assert result.y == pytest.approx([1.2, 1.6], rel=1e-7)


@both
@pytest.mark.parametrize("constant", [0, 1e9])
def test_neither_a_big_m_nor_a_constant_buys_room(solver, constant):
    m = field()
    m.open = pyo.Var(within=pyo.Binary)
    m.gate = pyo.Constraint(expr=m.x <= 1 + 1e11 * m.open)
    m.area.expr += constant - 4 * m.open  # shut, it is 1 by 3

    result = solve(m, solver)

    assert result.status is Status.optimal
    assert result.values == pytest.approx({"x": 1, "w": 3, "open": 0})


@both
def test_a_product_with_a_pinned_variable_is_linear(solver):
    m = field()
    m.x.bounds = 1, 1

    result = solve(m, solver)

    assert (result.status, result.objective) == (Status.optimal, pytest.approx(4))


@both
def test_a_limit_keeps_the_start_and_a_true_bound(solver):
    numbers = box_program(0, 60)
    limit = {"limits/nodes": 1} if solver == "scip" else {"NodeLimit": 1}
    loose = solve_numbers(numbers, SolverConfig(solver, rel_gap=0.9), Deadline(20))

    run = solve_numbers(numbers, SolverConfig(solver, options=limit), Deadline(0.5), start=loose.x)

    assert (loose.status, loose.reason) == (Status.limit_reached, "gap_limit")
    assert run.status is Status.limit_reached
    assert loose.bound <= run.objective <= loose.objective + 1e-6 * abs(loose.objective)


@both
@posix_only
def test_ctrl_c_stops_the_search(solver):
    timer = Timer(1, os.kill, (os.getpid(), signal.SIGINT))
    numbers, config = box_program(0, 90), SolverConfig(solver)
    timer.start()
    try:
        run = solve_numbers(numbers, config, Deadline(30), stop_on_interrupt=True)
    finally:
        timer.cancel()

    assert (run.status, run.reason) == (Status.limit_reached, "interrupted")


@both
def test_a_native_target_is_in_the_users_units(solver):
    name = "limits/primal" if solver == "scip" else "Cutoff"
    level = 7e6 if solver == "scip" else 8e6

    result = solve(field(money=1e6), SolverConfig(solver, options={name: level}))

    if solver == "scip":
        assert result.objective >= level
    else:
        assert (result.reason, result.objective) == ("objective_limit", None)


def only(monkeypatch, *names):
    for name in ADAPTERS.keys() - {"highs", *names}:
        monkeypatch.setattr(ADAPTERS[name], "version", lambda: None)


@pytest.mark.parametrize(
    ("installed", "status"),
    [
        pytest.param(["scip", "gurobi", "ipopt"], "optimal", marks=needs_solver("scip")),
        pytest.param(["gurobi", "ipopt"], "optimal", marks=needs_solver("gurobi")),
        pytest.param(["ipopt"], "locally_optimal", marks=needs_solver("ipopt")),
    ],
)
def test_auto_prefers_a_global_solver_and_all_give_duals(monkeypatch, installed, status):
    only(monkeypatch, *installed)

    result = solve(field())

    assert (result.solver, result.status) == (installed[0], status)
    assert result.duals == pytest.approx({"fence": 1.75})


@needs_solver("scip")
@needs_solver("ipopt")
def test_auto_turns_to_ipopt_when_the_global_solver_fails(monkeypatch):
    failure = Run(Status.failed, message="too large for the licence")
    monkeypatch.setattr(ScipSession, "run", lambda *_: failure)

    assert solve(field()).status is Status.locally_optimal
    assert solve(field(), "scip").status is Status.failed


@needs_solver("ipopt")
def test_ipopt_takes_plain_numbers_with_products():
    numbers = quadratic_numbers(form_of(ring()))

    run = solve_numbers(numbers, SolverConfig("ipopt"), Deadline(None), start=np.ones(2))

    assert (run.status, run.objective) == (Status.locally_optimal, pytest.approx(-10))


def test_without_a_solver_the_message_names_the_extra(monkeypatch):
    only(monkeypatch)

    with pytest.raises(IncompatibleSolverError, match="'scip' extra"):
        solve(field(), "highs")
    with pytest.raises(SolverUnavailableError, match=r"MIQCP.*'scip' extra"):
        solve(field(whole=True))


def test_products_that_are_a_convex_objective_go_to_highs():
    squares = Products(np.full(6, -1), np.arange(6), np.arange(6), np.full(6, 50.0))
    numbers = replace(box_program(0), products=squares, lower=np.full(6, -1.0))

    run = solve_numbers(numbers, SolverConfig("highs"), Deadline(None))

    assert run.x == pytest.approx(-numbers.cost / 100, abs=1e-7)


def test_the_products_follow_the_params_and_a_cube_is_not_quadratic():
    m = field()
    m.price = pyo.Param(initialize=1, mutable=True)
    m.area.expr = (m.price * m.x + 1) * (m.w + 2)
    form, m.price = form_of(m), 3

    assert quadratic_numbers(form).objective(np.array([1.0, 2.0])) == -16
    m.cube = pyo.Constraint(expr=m.x**2 * m.w <= 1)
    assert quadratic_numbers(form_of(m)) is None


def test_a_mutable_param_times_a_whole_product_is_quadratic():
    m = field()
    m.margin = pyo.Param(initialize=1, mutable=True)
    m.area.expr = m.margin * ((m.x + 1) * m.w) + m.x * m.w / m.margin
    form, m.margin = form_of(m), 2

    assert form.problem_class == "QCP"
    assert quadratic_numbers(form).objective(np.array([1.0, 3.0])) == -13.5


@pytest.mark.parametrize("seed", range(20))
def test_convexity_by_blocks_is_that_of_the_whole(seed):
    random = np.random.default_rng(seed)
    factors = [random.normal(size=(size, size)) for size in (1, 2, 3, 2, 3)]
    whole = sparse.block_diag([f @ f.T for f in factors]).toarray() - 0.01 * np.eye(11)
    order = random.permutation(11)

    assert is_convex(sparse.csr_array(whole[order][:, order])) == (np.linalg.eigvalsh(whole)[0] > 0)


def test_a_portfolio_of_small_variances_is_solved():
    returns = np.random.default_rng(0).normal(0, 0.01, (30, 6))
    covariance, m = returns.T @ returns / 30, pyo.ConcreteModel()
    m.x = pyo.Var(range(6), bounds=(0, 1))
    x = np.array(list(m.x.values()), object)
    m.whole, m.risk = pyo.Constraint(expr=x.sum() == 1), pyo.Objective(expr=x @ covariance @ x)

    result = solve(m, SolverConfig("highs", time_limit=20))

    assert result.status == "optimal"
    assert result.objective == pytest.approx(1 / np.linalg.inv(covariance).sum(), rel=1e-5)
