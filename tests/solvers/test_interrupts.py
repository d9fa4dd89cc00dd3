"""Ctrl-C stops a solver, and is not mistaken for a limit or a failure."""

import subprocess
import sys

import pyomo.environ as pyo
import pytest
from pyomo.core.expr.visitor import IdentifyVariableVisitor

from optmlm.solvers.compile.standard_form import StandardForm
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
