"""Starts, bounds and a solver's own options are in the user's terms, whatever the solver sees."""

import os
import subprocess
import sys

import numpy as np
import pyomo.environ as pyo
import pytest

from optmlm import InputError, SolverConfig, Status, StopReason, multilateration, solve
from tests.solvers.test_controls import market_split
from tests.solvers.test_hard_inputs import assert_optimal, large_knapsack, marked
from tests.solvers.test_models import integer_solvers
from tests.support import ROOT, needs_program, needs_solver, posix_only

OWN = ["highs", "glpk", "cbc", "scip", "gurobi"]


@marked(*OWN, "appsi_cbc", "appsi_gurobi", "appsi_highs", "gurobi_direct")
@pytest.mark.parametrize("start", [(5, 5), (0, 0), (5, None)], ids=["poor", "infeasible", "part"])
def test_a_warm_start_does_not_decide_a_maximisation(solver, start, capfd):
    m = pyo.ConcreteModel()
    m.a, m.b = (pyo.Var(domain=pyo.NonNegativeIntegers, initialize=each) for each in start)
    m.gain = pyo.Objective(expr=-4 * m.a - 7 * m.b, sense=pyo.maximize)
    m.need = pyo.Constraint(expr=3 * m.a + 5 * m.b >= 11)

    assert_optimal(solve(m, solver, warm_start=True), -15)
    assert capfd.readouterr() == ("", "")


def knapsack(unit=1.0, constant=0.0):
    """A maximisation, or with a negative unit a minimisation, and its optimum."""
    m, optimum = large_knapsack(abs(unit))
    m.over.fix(0)
    m.worth.expr, m.worth.sense = np.sign(unit) * m.worth.expr + constant, -int(np.sign(unit))
    return m, np.sign(unit) * optimum + constant


@integer_solvers
@pytest.mark.parametrize("unit", [0.002004 / 2187, 1 / 2186.9, -1e-5])
def test_a_bound_is_true_and_within_the_gap(solver, unit):
    m, optimum = knapsack(unit)

    result = solve(m, SolverConfig(solver, rel_gap=0.05))

    assert (result.bound - optimum) / unit >= -1e-6
    assert result.gap <= 0.05
    assert result.reason in (None, StopReason.gap_limit)


def options(**names):
    cases = [pytest.param(*pair, marks=needs_solver(pair[0])) for pair in names.items()]
    return pytest.mark.parametrize(("solver", "option"), cases)


units = pytest.mark.parametrize(("unit", "constant"), [(1, 0), (1, 1e3), (-1, -1e4), (1e-10, 0)])


@options(highs="objective_target", scip="limits/primal", gurobi="BestObjStop")
@units
def test_a_target_is_in_the_objectives_units(solver, option, unit, constant):
    m, optimum = knapsack(unit, constant)
    target = optimum - 8 * unit

    result = solve(m, SolverConfig(solver, options={option: target}))

    assert (result.objective - target) / unit >= -1e-6
    assert result.status is Status.optimal or result.reason is StopReason.objective_limit


@options(highs="objective_target", scip="limits/primal", gurobi="BestObjStop")
def test_an_easy_target_stops_the_search(solver, option):
    m = market_split()
    m.count.expr, m.count.sense = 2500 - m.count.expr, pyo.maximize
    config = SolverConfig(solver, time_limit=20, options={option: m.count() - 1})

    result = solve(m, config, warm_start=True)

    assert (result.reason, result.objective) == (StopReason.objective_limit, m.count())


@marked("gurobi_direct")
def test_a_time_limit_reaches_a_solver_behind_pyomos_interface(solver):
    config = SolverConfig(solver, time_limit=0.2, options={"WorkLimit": 20})

    assert solve(market_split(), config).reason is StopReason.time_limit


@marked("gurobi_direct")
def test_a_target_keeps_its_point_through_pyomos_interface(solver):
    m = market_split()
    config = SolverConfig(solver, time_limit=20, options={"BestObjStop": m.count() + 1})

    result = solve(m, config, warm_start=True)

    assert (result.reason, result.objective) == (StopReason.objective_limit, m.count())


@options(highs="objective_bound", cbc="cutoff", gurobi="Cutoff")
@units
def test_a_cutoff_is_in_the_objectives_units(solver, option, unit, constant):
    m, optimum = knapsack(unit, constant)

    within = solve(m, SolverConfig(solver, options={option: optimum - 8 * unit}))
    beyond = solve(m, SolverConfig(solver, options={option: optimum + 8 * unit}))

    assert (within.status, within.objective / optimum) == (Status.optimal, pytest.approx(1))
    assert beyond.reason is StopReason.objective_limit


@options(highs="objective_bound", cbc="cutoff", gurobi="Cutoff")
def test_a_cutoff_follows_a_prediction_into_its_scaled_model(solver, option):
    problem = multilateration([0, 1000, 3000], [1000, 500, 2000], "milp")

    assert_optimal(problem.solve(SolverConfig(solver, options={option: 510})), 500)
    assert problem.solve(SolverConfig(solver, options={option: 490})).reason == "objective_limit"


def test_a_cutoff_on_targets_that_are_solved_apart_is_refused():
    problem = multilateration([[0, 1], [2, 5]], [[1, 2], [1, 1]])

    with pytest.raises(InputError, match="each target is solved on its own"):
        problem.solve(SolverConfig("highs", options={"objective_bound": 5.0}))


NAMED = """
import sys, pyomo.environ as pyo
from optmlm import Problem, solve
from optmlm.solvers.adapters.ipopt import adapter
from tests.solvers.test_models import workshop

adapter.has_casadi = lambda: False
m = workshop()
m.name = name = "\\u5de5\\u623f\\n\\xe9"
found = [solve(m, solver).objective for solver in ("glpk", "cbc")]
for suffix in ("lp", "mps", "nl"):
    Problem(m).write(f"{sys.argv[1]}/plan.{suffix}")
m.round = pyo.Constraint(expr=m.a**2 <= 100)
Problem(m).write(f"{sys.argv[1]}/plan.nl")
print([round(each, 5) for each in (*found, solve(m, "ipopt").objective)], m.local_name == name)
"""


@posix_only
@needs_solver("glpk")
@needs_solver("cbc")
@needs_program("ipopt")
def test_a_models_name_may_lie_outside_the_locales_encoding(tmp_path):
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-c", NAMED, tmp_path]

    done = subprocess.run(command, capture_output=True, text=True, env=ascii_only, cwd=ROOT)

    assert (done.stdout, done.stderr) == ("[22.0, 22.0, 22.0] True\n", "")
