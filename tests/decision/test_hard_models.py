"""Models that users write and examples do not: clashes, tiny units, squares, codes and pickles."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures

from optmlm import Surrogate, add_predictor, optimize, solve
from optmlm.decision.plan import build_plan, read_plan
from optmlm.errors import CalibrationWarning, InputError
from tests.support import needs_solver

TRIANGLE = pd.DataFrame([[0, 0], [0, 1], [1, 0], [0.5, 0.5], [0.2, 0.7]], columns=["a", "b"])


def plane(unit=1.0):
    return Surrogate(LinearRegression(), random_state=0).fit(TRIANGLE, TRIANGLE @ [3, 1] * unit)


def bowl(unit=1.0):
    """Its least value is `unit`, at (0.3, 0.3). Pieces without a ridge miss its tilt."""
    X = pd.DataFrame(np.random.default_rng(0).random((60, 2)), columns=["a", "b"])
    y = 1 + (X.a + X.b - 0.6) ** 2 + 4 * (X.a - X.b) ** 2
    exact = make_pipeline(PolynomialFeatures(), LinearRegression())
    return Surrogate(exact, max_ridges=0, random_state=0).fit(X, y * unit)


def holding(surrogate, within="box", bounds=None):
    m = pyo.ConcreteModel()
    m.x = pyo.Var(["a", "b"], bounds=bounds)
    return m, add_predictor(m, surrogate, m.x, within=within)


@pytest.mark.parametrize("within", [None, "box", "hull", "near"])
def test_a_pickled_model_has_the_same_optimum(surrogate, within):
    m = pyo.ConcreteModel()
    m.x = pyo.Var(["dose", "heat"], bounds={"dose": (0, 1), "heat": (200, 400)})
    block = add_predictor(m, surrogate, m.x, within=within)
    m.goal = pyo.Objective(expr=block.outputs["cost"])
    twin = pickle.loads(pickle.dumps(m))

    assert solve(twin).objective == pytest.approx(solve(m).objective)
    assert twin.predictor.report().outputs["cost"].prediction == pytest.approx(m.goal())


def test_a_plans_model_can_be_pickled():
    require = [{"terms": {"y": 1}, "max": 2}]
    decide = {"maximize": "a", "inputs": {"b": [0.5, 1]}, "require": require}
    y = (TRIANGLE @ [3, 1]).rename("y")
    m = build_plan(read_plan(decide, TRIANGLE, y), Surrogate(LinearRegression()).fit(TRIANGLE, y))

    assert solve(pickle.loads(pickle.dumps(m))).objective == pytest.approx(0.5, abs=1e-5)


def test_the_ends_of_the_pieces_do_not_stand_in_for_the_users_limits():
    m, _ = holding(plane(), within=None, bounds=(0, 2))
    m.plenty = pyo.Constraint(expr=m.x["a"] >= 3)
    assert optimize(m).conflict == ("plenty", "bounds of x[a]")

    m.x["a"].setub(None)
    m.budget = pyo.Constraint(expr=m.x["a"] + m.x["b"] <= 2.5)
    result = optimize(m)
    assert result.conflict == ("plenty", "budget", "bounds of x[b]")
    assert result.shortfalls[0].reachable == pytest.approx(2.5)


def test_fixed_values_are_named_where_no_row_is_to_blame():
    m, block = holding(plane(), within="hull")
    m.x["a"].fix(0.8)
    m.x["b"].fix(1.5)
    assert optimize(m).conflict == (
        "input 'b' of predictor is fixed at 1.5, outside the data's 0 to 1",
    )

    m.x["b"].fix(0.9)
    assert optimize(m).conflict == (
        "input 'a' of predictor is fixed at 0.8",
        "input 'b' of predictor is fixed at 0.9",
    )

    m.x.unfix()
    block.outputs[0].fix(5)
    assert optimize(m).conflict == ("predictor.outputs[prediction] is fixed at 5",)


def test_a_row_that_the_user_puts_on_the_block_is_named():
    m, block = holding(plane())
    block.demand = pyo.Constraint(expr=block.outputs[0] >= 5)

    assert optimize(m).conflict == ("predictor.demand",)


def test_a_shortfall_is_right_in_tiny_units():
    X = pd.DataFrame(np.random.default_rng(0).random((100, 2)), columns=["a", "b"])
    m, block = holding(Surrogate(LinearRegression(), random_state=0).fit(X, (X.a + X.b) * 1e-9))
    m.demand = pyo.Constraint(expr=block.outputs[0] >= 2.05e-9)

    [shortfall] = optimize(m).shortfalls
    assert shortfall.reachable / 1e-9 == pytest.approx(X.max().sum(), abs=1e-4)


def test_a_refusal_that_the_followed_model_has_not_borne_out_says_so(monkeypatch):
    monkeypatch.setattr("optmlm.decision.refinement.Refiner.explore", lambda *_: None)
    m, block = holding(bowl())
    m.demand = pyo.Constraint(expr=block.outputs[0] <= 0)

    assert "spreads from the model that it follows" in optimize(m, max_rounds=1).message


@needs_solver("scip")
@pytest.mark.filterwarnings("ignore::optmlm.decision.AgreementWarning")
def test_an_output_that_is_only_squared_is_checked(monkeypatch):
    monkeypatch.setattr("optmlm.decision.judging.Judge.best_row", lambda *_: None)
    m, block = holding(bowl())
    m.goal = pyo.Objective(expr=block.outputs[0] ** 2)

    result = optimize(m, "scip", max_rounds=1)

    [outcome] = block.report().outputs.values()
    assert abs(outcome.prediction - outcome.followed) > 0.05
    assert result.disagreement > 1


@pytest.fixture(scope="module")
def coded():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"a": random.random(60), "b": random.integers(1, 4, 60)})
    encoder = make_column_transformer((OneHotEncoder(), ["b"]), remainder="passthrough")
    return make_pipeline(encoder, LinearRegression()), X, X.a + (X.b == 2)


def test_a_code_may_be_off_by_a_solvers_tolerance(coded):
    pipeline, X, y = coded
    _model, block = holding(Surrogate(pipeline, random_state=0).fit(X, y))
    block.inputs.set_values({"a": 0.5, "b": 2 - 1e-7})

    assert block.report().outputs["prediction"].followed == pytest.approx(1.5)


def test_a_fraction_of_a_code_is_refused_with_a_remedy_that_works(coded):
    pipeline, X, y = coded
    m, block = holding(Surrogate(pipeline, random_state=0).fit(X, y))
    m.goal = pyo.Objective(expr=block.outputs[0], sense=pyo.maximize)
    with pytest.raises(InputError, match="dtype 'category'"):
        optimize(m)

    m, block = holding(Surrogate(pipeline, random_state=0).fit(X.astype({"b": "category"}), y))
    m.goal = pyo.Objective(expr=block.outputs[0], sense=pyo.maximize)
    assert optimize(m).objective == pytest.approx(X.a.max() + 1, abs=1e-4)
    assert m.x["b"].value == pytest.approx(2)


@pytest.mark.parametrize(("make", "doubted"), [(bowl, True), (plane, False)])
def test_a_report_says_where_the_pieces_miss_by_more_than_the_interval(make, doubted):
    m, block = holding(make())
    m.goal = pyo.Objective(expr=block.outputs[0], sense=pyo.maximize)
    solve(m)

    assert ("The interval is too narrow here" in repr(block.report(0.6))) == doubted


def test_quantiles_that_cross_come_with_a_warning():
    surrogate = plane()
    ridges = surrogate.fitted_.ridges
    lowered = ridges.coefficients.copy()
    lowered[0, 1] -= 1
    surrogate.fitted_ = replace(surrogate.fitted_, sharpened=replace(ridges, coefficients=lowered))

    with pytest.warns(CalibrationWarning, match="cross at 5 of these rows"):
        surrogate.predict_interval(TRIANGLE, 0.5)
