"""Against exact arithmetic, every solver gives the true outcome or does not claim one."""

import math
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from optmlm import Status, solve
from optmlm.solvers.adapters.highs import HighsSession
from tests.solvers.exact import badly_scaled
from tests.solvers.test_hard_inputs import fixed_charge
from tests.solvers.test_models import integer_solvers, linear_solvers, workshop

SEEDS = range(2000, 2024)


@cache
def case(seed, integers):
    instance = badly_scaled(seed, integers)
    return instance, instance.optimum()


def n_decided(solver, integers):
    count = 0
    for seed in SEEDS:
        instance, optimum = case(seed, integers)
        result = solve(instance.model(), solver, conflict=False)
        claims = {Status.infeasible: math.inf, Status.unbounded: -math.inf}
        claims[Status.optimal] = result.objective
        if result.status in claims:
            least = min(np.abs(instance.cost).min(), 1)
            assert claims[result.status] == pytest.approx(optimum, abs=1e-6 * least, rel=1e-6), seed
            count += 1
    return count


@linear_solvers
def test_badly_scaled_lps(solver):
    assert n_decided(solver, integers=False) >= len(SEEDS) - 2


@integer_solvers
def test_badly_scaled_milps(solver):
    assert n_decided(solver, integers=True) >= len(SEEDS) - 2


def lie(monkeypatch, **changes):
    honest = HighsSession.run
    monkeypatch.setattr(HighsSession, "run", lambda *given: replace(honest(*given), **changes))


def test_a_feasible_point_that_is_not_the_best_is_refuted(monkeypatch):
    lie(monkeypatch, x=np.array([0.5, 0, 1, 0]), objective=1000.5, bound=1000.5)

    result = solve(fixed_charge(1e9), "highs")

    assert (result.status, result.objective) == (Status.limit_reached, 1000.5)
    assert result.bound == pytest.approx(1000)
    assert "a better one exists" in result.message
    assert "1e+09 in open[0,1]" in result.message


@pytest.mark.parametrize("claim", [Status.infeasible, Status.unbounded])
def test_a_false_claim_that_there_is_no_optimum_is_refuted(monkeypatch, claim):
    lie(monkeypatch, status=claim)

    result = solve(fixed_charge(1e9), "highs")

    assert result.status is Status.failed
    assert f"called the model {claim}" in result.message


def test_a_well_scaled_lp_needs_its_duals_too(monkeypatch):
    lie(monkeypatch, x=np.zeros(2))

    assert solve(workshop(), "highs").status is Status.limit_reached


def test_a_well_scaled_milp_is_solved_once(monkeypatch):
    runs, honest = [], HighsSession.run
    monkeypatch.setattr(HighsSession, "run", lambda *given: runs.append(1) or honest(*given))

    assert solve(fixed_charge(100, copies=100), "highs").objective == pytest.approx(100_000)
    assert len(runs) == 1
