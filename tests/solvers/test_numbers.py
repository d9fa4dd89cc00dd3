"""Plain numbers go to any solver, and come back as the user's result."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pyomo.environ as pyo
import pytest

from optmlm import InputError, SolverConfig, Status, StopReason
from optmlm.solvers.compile.standard_form import StandardForm
from optmlm.solvers.conflict import smallest_conflict
from optmlm.solvers.form_solving import solve_numbers
from optmlm.solvers.reporting import to_result
from optmlm.solvers.run import Deadline
from optmlm.solvers.verify.tightening import implied_bounds
from tests.solvers.test_controls import FEW_NODES, market_split
from tests.solvers.test_hard_inputs import fixed_charge, marked
from tests.solvers.test_models import integer_solvers, linear_solvers, workshop

FOREVER = Deadline(None)


@linear_solvers
def test_an_lp_has_its_duals_and_becomes_a_result(solver):
    m = workshop()
    form = StandardForm(m)

    run = solve_numbers(form.numbers(), SolverConfig(solver), FOREVER)
    result = to_result(form, form.numbers(), run, solver)

    assert (run.status, run.reason, run.objective) == (Status.optimal, None, pytest.approx(-22))
    assert result.duals == pytest.approx({"wood": 0.75, "labour": 0.5}, abs=1e-6)
    assert (result.objective, m.a.value, m.b.value) == pytest.approx((22, 3, 1.5))


@marked("highs", "scip", "gurobi")
def test_a_big_m_is_checked_with_no_pyomo_model(solver, monkeypatch):
    numbers = StandardForm(fixed_charge(1e13)).numbers()
    monkeypatch.delattr(pyo, "ConcreteModel")

    run = solve_numbers(numbers, SolverConfig(solver), FOREVER)

    assert (run.status, run.objective) == (Status.optimal, pytest.approx(1000))


@marked(*FEW_NODES)
def test_a_start_is_the_first_incumbent(solver):
    form, config = StandardForm(market_split()), SolverConfig(solver, options=FEW_NODES[solver])

    run = solve_numbers(form.numbers(), config, FOREVER, start=form.start())

    assert (run.reason, run.objective) == (StopReason.iteration_limit, form.start().sum())


@integer_solvers
def test_the_deadline_is_the_reason(solver):
    numbers = StandardForm(market_split(8, 70)).numbers()

    assert solve_numbers(numbers, SolverConfig(solver), Deadline(0.2)).reason == "time_limit"


def test_implied_bounds_hold_for_every_point_and_not_only_the_best():
    numbers = StandardForm(fixed_charge(100)).numbers()

    assert implied_bounds(numbers)[1][:2] == pytest.approx([100, 100])
    assert implied_bounds(numbers, of_optima=True)[1][:2] == pytest.approx([0.5, 0.5])


def test_a_nan_is_refused_by_its_place():
    numbers = replace(StandardForm(workshop()).numbers(), row_upper=np.array([1, np.nan]))

    with pytest.raises(InputError, match="row 1 holds"):
        solve_numbers(numbers, SolverConfig(), FOREVER)


@pytest.mark.parametrize(
    ("changes", "culprit"),
    [
        ({"cost": np.array([-5.0, -9.0])}, "profit"),
        ({"row_upper": np.array([24.0, 5.0])}, "labour"),
        ({"row_upper": np.array([24.0, np.inf])}, "labour"),
        ({"row_upper": np.array([-1.0, 6.0])}, "wood"),
    ],
)
def test_numbers_that_are_not_the_models_give_no_answer(changes, culprit):
    m = workshop()
    form = StandardForm(m)
    numbers = replace(form.numbers(), **changes)

    result = to_result(form, numbers, solve_numbers(numbers, SolverConfig(), FOREVER), "highs")

    assert (result.status, result.objective, m.a.value) == (Status.failed, None, None)
    assert f"misread {culprit}" in result.message


@pytest.mark.parametrize("seed", range(20))
def test_a_conflict_clashes_and_has_nothing_to_spare(seed):
    random = np.random.default_rng(seed)
    clashes = [set(random.choice(12, random.integers(1, 5))) for _ in range(3)]

    def infeasible(subset):
        return any(clash <= set(subset) for clash in clashes)

    found = smallest_conflict(range(12), infeasible, FOREVER)

    assert infeasible(found)
    assert not any(map(infeasible, combinations(found, len(found) - 1)))
    assert smallest_conflict(range(12), infeasible, Deadline(0)) == list(range(12))
