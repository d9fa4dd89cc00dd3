"""Ways in which a solver, or our use of it, could pass off a wrong answer as optimal."""

import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import highspy
import numpy as np
import pytest

from optmlm import SolveError, SolverConfig, Status, multilateration
from optmlm.errors import UnprovenWarning
from optmlm.formulations import FORMULATIONS
from optmlm.solvers.adapters.highs import HighsSession
from optmlm.solvers.adapters.ipopt import adapter as ipopt
from tests.support import awkward_instance, needs_program, needs_solver, solvers_for


def noisy_problem(formulation, n_anchors=40):
    random = np.random.default_rng(0)
    anchors = random.normal(size=n_anchors)
    return multilateration(anchors, random.uniform(0, 2, n_anchors), formulation)


def tamper(monkeypatch, change):
    honest = HighsSession.run
    monkeypatch.setattr(
        HighsSession, "run", lambda self, probe, left: change(honest(self, probe, left), probe)
    )


def test_highs_really_solves_and_one_model_serves_all_queries(fitted, houses, monkeypatch):
    calls = []
    lp, run = FORMULATIONS["lp"], highspy.Highs.run
    counted = replace(
        lp, build=lambda *data: calls.append("build") or lp.build(*data), closed_form=None
    )
    monkeypatch.setitem(FORMULATIONS, "lp", counted)
    monkeypatch.setattr(highspy.Highs, "run", lambda self: calls.append("run") or run(self))

    fitted.set_params(solver="highs").predict(houses[0][:10])

    assert calls == ["build"] + ["run"] * 30


def test_a_refused_update_is_a_failure(monkeypatch):
    monkeypatch.setattr(highspy.Highs, "passModel", lambda *_: highspy.HighsStatus.kError)

    result = noisy_problem("lp").solve("highs")

    assert (result.status, result.y) == (Status.failed, None)


def test_a_claimed_optimum_that_breaks_a_row_is_a_failure(monkeypatch):
    tamper(monkeypatch, lambda run, probe: replace(run, x=np.zeros_like(run.x)))

    result = noisy_problem("lp").solve("highs")

    assert (result.status, result.y) == (Status.failed, None)
    assert "violates distance_" in result.message


@pytest.mark.parametrize(
    ("claim", "status"),
    [(Status.limit_reached, Status.limit_reached), (Status.unbounded, Status.failed)],
)
def test_an_unfinished_tie_break_is_not_optimal(monkeypatch, claim, status):
    tamper(monkeypatch, lambda run, probe: replace(run, status=claim) if probe else run)

    result = noisy_problem("lp").solve("highs")

    assert result.status is status
    assert "tie-break" in result.message


def test_the_time_limit_is_for_each_problem_and_not_for_the_batch(fitted, houses, monkeypatch):
    limits = []
    run = highspy.Highs.run

    def watched(highs):
        limits.append(highs.getOptionValue("time_limit")[1])
        return run(highs)

    monkeypatch.setattr(highspy.Highs, "run", watched)
    monkeypatch.setattr(highspy.Highs, "getRunTime", lambda self: 1000.0 * len(limits))

    fitted.set_params(solver=SolverConfig("highs", time_limit=100)).predict(houses[0][:3])

    assert limits == pytest.approx(100 + 1000 * np.arange(9), abs=50)


def test_an_iteration_limit_shows():
    config = SolverConfig("highs", options={"simplex_iteration_limit": 1})

    assert noisy_problem("lp").solve(config).status is Status.limit_reached


@pytest.mark.parametrize("gap", [{"rel_gap": 0.9}, {"abs_gap": 1000}])
def test_a_gap_that_stays_open_is_a_limit_with_a_true_bound(gap):
    problem = noisy_problem("milp")

    result = problem.solve(SolverConfig("highs", **gap))

    assert result.status is Status.limit_reached
    assert result.bound < problem.solve("builtin").objective <= result.objective + 1e-9


def test_the_thread_count_may_change_between_solves():
    for threads in (None, 1, 2, None):
        config = SolverConfig("highs", threads=threads)
        assert noisy_problem("milp", 6).solve(config).status is Status.optimal


@pytest.mark.parametrize("solver", solvers_for("lp", builtin=False))
def test_threads_neither_hang_nor_mix_results(solver):
    problems = [multilateration(*awkward_instance(seed)) for seed in range(16)]

    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda problem: problem.solve(solver).y[0], problems, timeout=120))

    assert found == pytest.approx([problem.solve().y[0] for problem in problems], abs=1e-6)


@needs_solver("ipopt")
def test_threads_may_compile_nonlinear_models_side_by_side(request):
    problems = [noisy_problem("nlp", n_anchors) for n_anchors in range(100, 124)]
    request.addfinalizer(partial(sys.setswitchinterval, sys.getswitchinterval()))
    sys.setswitchinterval(1e-5)

    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda problem: problem.solve("ipopt").y[0], problems, timeout=120))

    assert found == pytest.approx([problem.solve().y[0] for problem in problems], abs=1e-6)


def test_predict_raises_where_there_is_no_point(fitted, houses):
    fitted.set_params(solver=SolverConfig("highs", time_limit=0))

    with pytest.raises(SolveError, match=r"row 0: .*limit_reached"):
        fitted.predict(houses[0])
    solved = fitted.solve(houses[0])
    assert solved.price.isna().all()
    assert solved.status.tolist() == 60 * ["limit_reached"]


@needs_solver("ipopt")
def test_predict_warns_of_a_point_that_is_not_proven(fitted, houses):
    fitted.set_params(formulation="nlp", solver=SolverConfig("ipopt", options={"max_iter": 1}))

    with pytest.warns(UnprovenWarning, match="3 of 3 .*limit_reached"):
        fitted.predict(houses[0][:3])


@needs_solver("ipopt")
def test_an_uncertified_point_is_only_locally_optimal():
    sloppy = {"tol": 1e9, "dual_inf_tol": 1e9}

    result = noisy_problem("nlp").solve(SolverConfig("ipopt", options=sloppy))

    assert (result.status, result.bound) == (Status.locally_optimal, None)


@needs_solver("ipopt")
def test_an_option_file_in_the_working_folder_is_not_read(tmp_path, monkeypatch):
    (tmp_path / "ipopt.opt").write_text("max_iter 0\n")
    monkeypatch.chdir(tmp_path)

    assert noisy_problem("nlp").solve("ipopt").status is Status.optimal


@needs_program("ipopt")
class TestTheIpoptExecutable:
    @pytest.fixture(autouse=True)
    def without_casadi(self, monkeypatch):
        monkeypatch.setattr(ipopt, "has_casadi", lambda: False)

    @pytest.mark.parametrize("formulation", ["lp", "nlp"])
    @pytest.mark.parametrize("seed", range(6))
    def test_agrees_with_the_closed_form(self, formulation, seed):
        problem = multilateration(*awkward_instance(seed), formulation)

        result = problem.solve("ipopt")

        assert result.status is Status.optimal
        assert result.y == pytest.approx(problem.solve("builtin").y, abs=1e-6)

    @pytest.mark.parametrize(
        ("options", "status"),
        [({"max_iter": 1}, Status.limit_reached), ({"mu_strategy": "fast"}, Status.failed)],
    )
    def test_a_stop_shows(self, options, status, capfd):
        assert noisy_problem("lp").solve(SolverConfig("ipopt", options=options)).status is status
        assert capfd.readouterr() == ("", "")

    def test_convergence_to_the_last_digit_keeps_its_point(self):
        problem = multilateration([9100, 15300, 22000], [3100, 4500, 9000], "nlp")
        exact = problem.solve()
        problem.model.y[0].setlb(None)

        assert problem.solve("ipopt").y == pytest.approx(exact.y)

    def test_an_unknown_option_is_named(self):
        with pytest.raises(ValueError, match="Did you mean 'max_iter'"):
            noisy_problem("lp").solve(SolverConfig("ipopt", options={"maxiter": 1}))
