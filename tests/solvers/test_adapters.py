"""Limits and options mean the same on each solver."""

import numpy as np
import pyomo.environ as pyo
import pytest

from optmlm import InputError, SolverConfig, Status, multilateration, solve
from tests.support import needs_solver, solvers_for

integer_solvers = pytest.mark.parametrize("solver", solvers_for("milp", builtin=False))


def market_split():
    """Far too hard to finish, yet with an obvious feasible point."""
    random, m = np.random.default_rng(0), pyo.ConcreteModel()
    weights = random.integers(0, 100, (6, 50))
    m.x, m.miss = pyo.Var(range(50), within=pyo.Binary), pyo.Var(range(6), bounds=(0, None))
    m.total = pyo.Objective(expr=10 + sum(m.miss.values()))
    m.rows = pyo.ConstraintList()
    for i, row in enumerate(weights.tolist()):
        m.rows.add(sum(w * m.x[j] for j, w in enumerate(row)) + m.miss[i] == sum(row) // 2)
    return m


@integer_solvers
def test_a_time_limit_stops_a_running_solve(solver):
    m = market_split()

    # Each solver has a first point and the root's bound within a fiftieth of this.
    result = solve(m, SolverConfig(solver, time_limit=1, threads=1))

    assert result.status is Status.limit_reached
    assert "time" in result.message
    assert result.bound == pytest.approx(10)
    assert result.objective > 10
    assert result.objective == pytest.approx(pyo.value(m.total))
    assert result.y == pytest.approx([each.value for each in (*m.x.values(), *m.miss.values())])


@integer_solvers
@pytest.mark.parametrize("gap", [{"rel_gap": 0.9}, {"abs_gap": 90}])
def test_a_gap_stops_with_a_point_within_it(solver, gap):
    if solver == "glpk" and "abs_gap" in gap:
        with pytest.raises(InputError, match="rel_gap"):
            solve(market_split(), SolverConfig(solver, **gap))
        return

    result = solve(market_split(), SolverConfig(solver, time_limit=60, **gap))

    assert result.status is Status.limit_reached
    assert "gap" in result.message
    assert result.bound == pytest.approx(10)
    assert 10 < result.objective <= 100


@pytest.mark.parametrize(
    ("solver", "good", "misspelt", "bad"),
    [
        pytest.param(*case, marks=needs_solver(case[0]))
        for case in [
            ("glpk", ("dual", ""), ("mipgab", "mipgap"), ("mipgap", "wide")),
            ("cbc", ("presolve", "off"), ("presolv_", "presolve"), ("presolve", "perhaps")),
            ("scip", ("limits/nodes", 9), ("limits/node", "limits/nodes"), ("limits/nodes", "x")),
            ("gurobi", ("Presolve", 0), ("Presolv", "Presolve"), ("Presolve", 9)),
        ]
    ],
)
def test_native_options_are_checked(solver, good, misspelt, bad):
    def solve_with(name, value):
        return multilateration([0, 4], [1, 1]).solve(SolverConfig(solver, options={name: value}))

    assert solve_with(*good).y == pytest.approx([2])
    with pytest.raises(InputError, match=f"Did you mean '{misspelt[1]}'"):
        solve_with(misspelt[0], 1)
    with pytest.raises(InputError, match="refuses"):
        solve_with(*bad)


@pytest.mark.parametrize(
    "name", ["appsi_highs", pytest.param("scip_direct", marks=needs_solver("scip"))]
)
@pytest.mark.parametrize("formulation", ["lp", "milp"])
def test_any_other_pyomo_solver_works_by_name(name, formulation):
    problem = multilateration([0, 1, 3], [1, 0.5, 3], formulation)

    result = problem.solve(SolverConfig(name, time_limit=60))

    assert (result.solver, result.status) == (name, Status.optimal)
    assert result.y == pytest.approx(problem.solve("builtin").y, abs=1e-5)


def test_another_solver_that_is_absent_or_cannot_take_a_limit_says_so():
    problem = multilateration([0, 1], [1, 1])

    with pytest.raises(InputError, match="'baron' is not installed"):
        problem.solve("baron")
    with pytest.raises(InputError, match="own option"):
        problem.solve(SolverConfig("appsi_highs", rel_gap=0.1))
    with pytest.raises(InputError, match="Unknown solver 'python3'"):
        problem.solve("python3")


@needs_solver("cbc")
def test_a_crash_is_a_failure_and_leaves_no_file(tmp_path, monkeypatch):
    program, scratch = tmp_path / "cbc", tmp_path / "scratch"
    program.write_text('#!/bin/sh\necho "Version: 2.10.8"\ncase "$*" in *import*) exit 9;; esac\n')
    program.chmod(0o755)
    scratch.mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    monkeypatch.setattr(
        "pyomo.solvers.plugins.solvers.CBCplugin.CBCSHELL.executable", lambda _: str(program)
    )

    result = multilateration([0, 1], [1, 1]).solve("cbc")

    assert (result.status, result.y) == (Status.failed, None)
    assert not list(scratch.iterdir())
