import pickle
import signal
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import highspy
import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import LinearRegression

from optmlm import Problem, SolverConfig, Surrogate, add_predictor, load, optimize, save, solve
from optmlm.decision import AgreementWarning
from optmlm.decision.compiled import CompiledModel
from optmlm.decision.local_search import LocalSearch
from optmlm.solvers.run import Deadline


class Peak(RegressorMixin, BaseEstimator):
    """A slope, and on its low side a narrow peak of 2.25 near (0.3, 0.2), which the axes miss."""

    def fit(self, X, y):
        self.is_fitted_ = True
        return self

    def predict(self, X):
        return X.sum(axis=1) / 2 + 2 * np.exp(-150 * ((X - [0.3, 0.2]) ** 2).sum(axis=1))


@pytest.fixture
def peak():
    X = np.random.default_rng(0).random((200, 2))
    y = Peak().predict(X) + np.random.default_rng(1).normal(0, 0.02, 200)
    return Surrogate(Peak(), max_ridges=0, random_state=0).fit(X, y)


def maximising(surrogate, names=(0, 1)):
    m = pyo.ConcreteModel()
    m.x = pyo.Var(list(names))
    block = add_predictor(m, surrogate, m.x, within="box")
    m.goal = pyo.Objective(expr=block.outputs[0], sense=pyo.maximize)
    return m, block


def assert_all_agree(m, block, result):
    [predicted] = block.surrogate.predict([[m.x[0].value, m.x[1].value]])
    rows = m.component_data_objects(pyo.Constraint)
    assert [block.outputs[0].value, result.objective] == pytest.approx([predicted] * 2, abs=1e-7)
    assert result.values["x[0]"] == m.x[0].value
    assert all(min(row.lslack(), row.uslack()) > -1e-7 for row in rows)


def test_it_finds_a_peak_that_the_first_fit_misses(peak):
    m, block = maximising(peak)
    assert solve(m, "highs").objective < 1.5

    result = optimize(m, "highs")

    assert (result.status, result.message, result.gap) == ("optimal", "", pytest.approx(0))
    assert result.objective == pytest.approx(2.25, abs=0.01)
    assert_all_agree(m, block, result)
    assert solve(m, "highs").objective == pytest.approx(result.objective)


def test_nothing_outside_the_model_changes(peak):
    (m, _), (other, other_block) = maximising(peak), maximising(peak)
    before, record, pickled = solve(other, "highs"), peak.fitted_, pickle.dumps(peak)

    optimize(m, "highs")

    assert (peak.fitted_ is record, pickle.dumps(peak)) == (True, pickled)
    assert_all_agree(other, other_block, before)
    assert solve(other, "highs").objective == before.objective


def test_threads_may_share_a_surrogate(peak):
    def best_under(cap):
        m, block = maximising(peak)
        m.cap = pyo.Constraint(expr=m.x[0] + m.x[1] <= cap)
        return optimize(m, "highs").objective, block.difference()[0]

    caps = [0.3, 0.45, 1, 2]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(best_under, caps))

    assert np.array(together) == pytest.approx(np.array(list(map(best_under, caps))), abs=1e-7)


def test_a_compiled_model_is_solved_again_with_other_bounds_and_objectives(surrogate):
    m, block = maximising(surrogate, ["dose", "heat"])
    compiled = CompiledModel(m)
    [columns], numbers = compiled.blocks, compiled.numbers
    cost, upper = np.zeros_like(numbers.cost), numbers.upper.copy()
    cost[columns.results[0, 1]], upper[columns.inputs[0, 0]] = -1, 0.3

    run = compiled.run(SolverConfig(), Deadline(None), replace(numbers, cost=cost, upper=upper))

    m.x["dose"].setub(0.3)
    m.goal.expr = block.outputs["cost"]
    assert -run.objective == pytest.approx(solve(m).objective)


def test_a_chance_constraint_holds_for_the_followed_model_after_loading(surrogate, tmp_path):
    save(surrogate, tmp_path / "s.optmlm")
    loaded = load(tmp_path / "s.optmlm")
    m, block = maximising(loaded, ["dose", "heat"])
    m.goal.deactivate()
    m.cost = pyo.Objective(expr=block.outputs["cost"])
    m.enough = pyo.Constraint(expr=block.quantile(0.1)["yield"] >= 3.5)

    assert optimize(m, "highs").status == "optimal"

    assert block.surrogate.predict_quantiles(block.chosen(), [0.1])[0, 0, 0] == pytest.approx(3.5)
    assert 3.49 < surrogate.estimator_.predict_quantiles(block.chosen(), [0.1])[0, 0, 0] < 3.7


def test_blocks_that_share_a_surrogate_share_a_budget(surrogate):
    m = pyo.ConcreteModel()
    m.dose = pyo.Var([0, 1], bounds=(0, 1))
    blocks = [add_predictor(m, surrogate, [m.dose[t], 220 + 150 * t, "acme"]) for t in (0, 1)]
    m.budget = pyo.Constraint(expr=m.dose[0] + m.dose[1] <= 0.6)
    m.goal = pyo.Objective(expr=sum(block.outputs[0] for block in blocks), sense=pyo.maximize)
    first = pd.DataFrame({"dose": np.linspace(0, 0.6, 121), "heat": 220.0, "supplier": "acme"})
    second, followed = first.assign(dose=0.6 - first.dose, heat=370.0), surrogate.estimator_

    result = optimize(m, "highs")

    best = (followed.predict(first) + followed.predict(second))[:, 0].max()
    assert result.objective == pytest.approx(best, abs=0.02)
    assert np.abs([block.difference() for block in blocks]).max() < 1e-7


def test_a_demand_that_cannot_be_met_is_named_with_what_can():
    X = np.array([[0, 0], [0, 1], [1, 0], [1, 1], [0.5, 0.5], [0.2, 0.7]])
    m, block = maximising(Surrogate(LinearRegression(), random_state=0).fit(X, X @ [3, 1]))
    m.budget = pyo.Constraint(expr=m.x[0] + m.x[1] <= 1.5)
    m.harmless = pyo.Constraint(expr=m.x[0] >= 0.1)
    m.demand = pyo.Constraint(expr=block.outputs[0] >= 3.8)

    result = optimize(m, "highs")

    assert (result.status, result.conflict) == ("infeasible", ("budget", "demand"))
    [shortfall] = result.shortfalls
    assert (shortfall.row, shortfall.asked) == ("demand", 3.8)
    assert shortfall.reachable == pytest.approx(3.5, abs=1e-5)
    assert "the most that can be reached is 3.5" in result.message
    assert m.x[0].value is None


def test_a_demand_that_only_the_followed_model_can_meet_is_met(peak):
    m, block = maximising(peak)
    m.demand = pyo.Constraint(expr=block.outputs[0] >= 2.1)

    assert solve(m, "highs", conflict=False).status == "infeasible"
    assert optimize(m, "highs").status == "optimal"


def test_ctrl_c_keeps_an_answer_that_agrees_with_the_surrogate(peak, monkeypatch):
    monkeypatch.setattr("optmlm.decision.rounds.FIRST_TOLERANCE", -1)
    m, block = maximising(peak)
    calls, real = [], CompiledModel.solve

    def interrupted_on_the_second(*arguments, **settings):
        calls.append(1)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return real(*arguments, **settings)

    monkeypatch.setattr(CompiledModel, "solve", interrupted_on_the_second)

    result = optimize(m, "highs")

    assert (result.status, result.message, result.rounds) == ("limit_reached", "interrupted", 1)
    assert_all_agree(m, block, result)


def test_ctrl_c_before_the_first_solve_keeps_the_local_searchs_answer(peak, monkeypatch, request):
    def climb_then_interrupt(*arguments):
        finds = climb(*arguments)
        signal.raise_signal(signal.SIGINT)
        return finds

    # A test runner in the background is told to ignore Ctrl-C.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    climb = LocalSearch.climb
    monkeypatch.setattr(LocalSearch, "climb", climb_then_interrupt)
    m, block = maximising(peak)

    result = optimize(m, "highs")

    assert (result.status, result.rounds, result.bound) == ("limit_reached", 0, None)
    assert result.objective == pytest.approx(2.25, abs=0.02)
    assert_all_agree(m, block, result)
    assert not any(variable.fixed for variable in m.component_data_objects(pyo.Var))


def test_the_exported_files_have_the_same_optimum_elsewhere(surrogate, tmp_path):
    m, _ = maximising(surrogate, ["dose", "heat"])
    m.cheap = pyo.Constraint(expr=m.predictor.quantile(0.9)["cost"] <= 4)
    best = solve(m, "highs").objective

    for name, sign in {"plan.lp": 1, "plan.mps": -1}.items():
        Problem(m).write(tmp_path / name)
        reader = highspy.Highs()
        reader.readModel(str(tmp_path / name))
        reader.setOptionValue("mip_rel_gap", 0)
        reader.run()
        assert sign * reader.getObjectiveValue() == pytest.approx(best, abs=1e-5)
    assert "predictor_choice(supplier_bolt)" in (tmp_path / "plan.lp").read_text()


def test_no_time_gives_no_answer(peak):
    m, _ = maximising(peak)

    result = optimize(m, SolverConfig("highs", time_limit=0))

    assert (result.status, result.objective, m.x[0].value) == ("limit_reached", None, None)


def test_a_disagreement_that_outlasts_the_rounds_is_told(peak, monkeypatch):
    """The first fit smears the peak along the axes, and nothing refines it beforehand."""
    monkeypatch.setattr("optmlm.decision.local_search.LocalSearch.explore", lambda *_: [])
    monkeypatch.setattr("optmlm.decision.judging.Judge.best_row", lambda *_: None)
    m, block = maximising(peak)
    m.x[0].setub(0.45), m.x[1].setub(0.45)
    rounds = []

    with pytest.warns(AgreementWarning, match="spreads from the model that it follows"):
        result = optimize(m, "highs", max_rounds=1, on_round=rounds.append)

    assert (result.status, list(result.history)) == ("optimal", rounds)
    assert_all_agree(m, block, result)
    assert optimize(m, "highs").disagreement < 0.5 < result.disagreement


def test_a_file_without_its_followed_model_still_embeds_and_says_so(peak, tmp_path):
    save(peak, tmp_path / "s.optmlm")
    m, block = maximising(load(tmp_path / "s.optmlm"))

    with pytest.warns(AgreementWarning, match="does not keep a Peak"):
        result = optimize(m, "highs")

    assert_all_agree(m, block, result)
    assert "Peak is not in the model file" in str(block.report())
