"""Ctrl-C stops a solver, and is not mistaken for a limit or a failure."""

import subprocess
import sys
from threading import Event

import highspy
import pyomo.environ as pyo
import pytest
from pyomo.core.expr.visitor import IdentifyVariableVisitor

from optmlm import SolverConfig, solve
from optmlm.solvers.compile.standard_form import StandardForm
from tests.solvers.test_controls import market_split
from tests.support import ROOT, needs_solver, posix_only

ENDLESS = """
import os, signal, subprocess, sys
import numpy as np, pyomo.environ as pyo
from optmlm import multilateration, solve

solver = sys.argv[1]
signal.signal(signal.SIGINT, signal.default_int_handler)
random = np.random.default_rng(0)
m = pyo.ConcreteModel()  # a market split problem: hours for any solver
m.x = pyo.Var(range(70), domain=pyo.Binary)
m.rows = pyo.ConstraintList()
for row in random.integers(100, size=(8, 70)).tolist():
    m.rows.add(sum(a * x for a, x in zip(row, m.x.values())) == sum(row) // 2)
m.count = pyo.Objective(expr=sum(m.x.values()))
smooth = multilateration(random.normal(size=(200, 2)), random.random(200), "nlp")
smooth.solve(solver if solver == "ipopt" else "builtin")
try:
    subprocess.Popen(f"sleep 2; kill -INT {os.getpid()}", shell=True)
    while solver == "ipopt":
        assert smooth.solve(solver).y is not None
    print(solve(m, solver).status)
except KeyboardInterrupt:
    print("interrupted")
"""
SOLVERS = ["highs", "scip", "gurobi", "glpk", "cbc", "ipopt"]


@posix_only
@pytest.mark.parametrize("solver", [pytest.param(n, marks=needs_solver(n)) for n in SOLVERS])
def test_an_interrupt_reaches_the_caller(solver):
    command = [sys.executable, "-c", ENDLESS, solver]

    finished = subprocess.run(command, capture_output=True, text=True, timeout=90)

    assert finished.stdout.endswith("interrupted\n"), finished.stderr


STOPPED = """
import os, signal, subprocess, sys
from optmlm import solve
from tests.solvers.test_controls import market_split

signal.signal(signal.SIGINT, signal.default_int_handler)
m = market_split(8, 70)
solve(market_split(1, 4), sys.argv[1])
subprocess.Popen(f"sleep 1.5; kill -INT {os.getpid()}", shell=True)
result = solve(m, sys.argv[1], warm_start=True, on_interrupt="stop")
print(result.status, result.message, result.bound < result.objective == m.count())
"""


@posix_only
@pytest.mark.parametrize("solver", [pytest.param(n, marks=needs_solver(n)) for n in SOLVERS[:3]])
def test_an_interrupt_may_keep_the_best_point(solver):
    command = [sys.executable, "-c", STOPPED, solver]

    finished = subprocess.run(command, capture_output=True, text=True, timeout=90, cwd=ROOT)

    assert finished.stdout.endswith("limit_reached interrupted True\n"), finished.stderr


LONG_LP = """
import os, signal, subprocess, sys
import numpy as np
from scipy import sparse
from optmlm import SolverConfig
from optmlm.solvers.compile.linear_data import LinearData
from optmlm.solvers.form_solving import solve_numbers
from optmlm.solvers.run import Deadline

signal.signal(signal.SIGINT, signal.default_int_handler)
random, n, solver = np.random.default_rng(0), 8000, sys.argv[1]
entries = random.uniform(1, 2, 20 * n) * random.choice([-1, 1], 20 * n)
matrix = sparse.csr_array((entries, random.integers(n, size=(2, 20 * n))), shape=(n, n))
ones, whole = np.ones(n), np.arange(n) < int(sys.argv[2])
numbers = LinearData(random.uniform(-2, -1, n), 0.0, matrix, -ones, ones, 0 * ones, ones, whole)
subprocess.Popen(f"sleep 1.5; kill -INT {os.getpid()}", shell=True)
print(solve_numbers(numbers, SolverConfig(solver), Deadline(None), stop_on_interrupt=True).reason)
"""


@posix_only
@pytest.mark.parametrize(
    ("solver", "n_integers"),
    [("highs", 0), ("highs", 50), pytest.param("scip", 0, marks=needs_solver("scip"))],
)
def test_an_interrupt_ends_an_lp_that_would_take_hours(solver, n_integers):
    command = [sys.executable, "-c", LONG_LP, solver, str(n_integers)]

    finished = subprocess.run(command, capture_output=True, text=True, timeout=60)

    assert (finished.stdout, finished.returncode) == ("interrupted\n", 0), finished.stderr


def test_a_solver_that_ignores_its_time_limit_is_left_behind_with_its_point_kept(monkeypatch):
    m, released, honest = market_split(), Event(), highspy.Highs.run
    monkeypatch.setattr(highspy.Highs, "run", lambda self: released.wait(60) and honest(self))

    result = solve(m, SolverConfig("highs", time_limit=0.2), warm_start=True)
    released.set()

    assert (result.reason, result.objective) == ("time_limit", m.count())


def test_an_interrupted_compilation_does_not_spoil_the_next(monkeypatch):
    model = pyo.ConcreteModel()
    model.x = pyo.Var()
    model.cost = pyo.Objective(expr=pyo.exp(model.x))

    def interrupt(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(IdentifyVariableVisitor, "finalizeResult", interrupt)
        with pytest.raises(KeyboardInterrupt):
            StandardForm(model)

    assert [variable.name for variable in StandardForm(model).variables] == ["x"]
