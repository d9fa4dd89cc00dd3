"""What a caller can ask of `solve`, and read from its result."""

import numpy as np
import pyomo.environ as pyo
import pytest

from optmlm import InputError, SolverConfig, Status, solve
from optmlm.solvers.adapters.highs import HighsSession
from optmlm.solvers.run import Deadline
from tests.solvers.test_models import integer_solvers, workshop
from tests.support import needs_solver


def market_split(n_rows=5, n_columns=50):
    """Hours for any solver, though one solution is known."""
    random = np.random.default_rng(0)
    planted = random.integers(2, size=n_columns)
    m = pyo.ConcreteModel()
    m.x = pyo.Var(range(n_columns), domain=pyo.Binary, initialize=dict(enumerate(planted.tolist())))
    m.rows = pyo.ConstraintList()
    for row in random.integers(100, size=(n_rows, n_columns)):
        m.rows.add(row @ np.array([*m.x.values()]) == int(row @ planted))
    m.count = pyo.Objective(expr=sum(m.x.values()))
    return m


def chain(length):
    m = pyo.ConcreteModel()
    m.b = pyo.Var(range(length), domain=pyo.Binary)
    m.rising = pyo.Constraint(range(length - 1), rule=lambda m, i: m.b[i] <= m.b[i + 1])
    m.first = pyo.Constraint(expr=m.b[0] >= 1)
    m.last = pyo.Constraint(expr=m.b[length - 1] <= 0)
    return m


@integer_solvers
def test_a_result_has_the_gap_the_nodes_and_the_values_by_name(solver):
    result = solve(workshop(pyo.NonNegativeIntegers), solver)

    assert result.values == {"a": 4, "b": 0}
    assert result.gap == pytest.approx(0, abs=1e-9)
    assert result.nodes >= 0
    assert result.rounds is None


def test_outputs_say_what_y_holds_whatever_the_names():
    m = workshop()
    m.y = pyo.Var(bounds=(7, 7))

    assert solve(m).y == pytest.approx([7])
    assert solve(m, outputs=m.b).y == pytest.approx([1.5])
    assert solve(m, outputs=["b", m.a]).y == pytest.approx([1.5, 3])
    with pytest.raises(InputError, match="wood is neither"):
        solve(m, outputs=m.wood)
    with pytest.raises(InputError, match="Unknown variable 'c'"):
        solve(m, outputs="c")


FEW_NODES = {
    "highs": {"mip_max_nodes": 1},
    "scip": {"limits/nodes": 1},
    "gurobi": {"NodeLimit": 1},
    "cbc": {"maxNodes": 1},
}


@pytest.mark.parametrize("solver", [pytest.param(n, marks=needs_solver(n)) for n in FEW_NODES])
def test_a_warm_start_is_the_first_incumbent(solver):
    m, config = market_split(), SolverConfig(solver, options=FEW_NODES[solver])
    known = pyo.value(m.count)

    assert solve(m, config).objective is None
    result = solve(m, config, warm_start=True)

    assert (result.status, result.objective) == (Status.limit_reached, known)
    assert result.gap == pytest.approx((known - result.bound) / known)


def test_the_conflict_search_may_be_left_out():
    assert len(solve(chain(5)).conflict) == 6
    result = solve(chain(5), conflict=False)
    assert (result.status, result.conflict) == (Status.infeasible, ())


def test_the_time_limit_ends_the_conflict_search(monkeypatch):
    trials, run = [], HighsSession.run
    monkeypatch.setattr(Deadline, "seconds_left", lambda self: 0 if len(trials) > 3 else 9.0)
    monkeypatch.setattr(HighsSession, "run", lambda *given: trials.append(1) or run(*given))

    result = solve(chain(400), SolverConfig("highs", time_limit=1))

    assert (result.status, len(trials)) == (Status.infeasible, 4)
    assert {"first", "last", "rising[200]"} <= set(result.conflict)
    assert "time limit" in result.message
