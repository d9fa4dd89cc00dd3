import copy
import pickle
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from pyomo.core.expr import sizeof_expression

from optmlm import InputError, MLMRegressor, SolverConfig, Status, add_predictor, optimize, solve
from optmlm.solvers.adapters.ipopt import adapter
from optmlm.solvers.run import Deadline
from optmlm.solvers.session import Session
from tests.support import needs_program, needs_solver

TOLERANCE = 1e-5
GRID = np.array(list(product([0, 0.5, 1], repeat=2)))
DENSE = np.array(list(product(np.linspace(0, 1, 81), repeat=2)))
SETTINGS = {
    "accurate": {"metric": "adaptive", "smoothing": "auto"},
    "euclidean": {"n_references": 1.0, "formulation": "nlp"},
    "learned": {"metric": "learned", "smoothing": "auto", "formulation": "nlp"},
}


def fit(kind, X, y, **more):
    return MLMRegressor(**SETTINGS[kind] | more, random_state=0).fit(X, y)


def waves():
    random = np.random.default_rng(0)
    X = random.random((30, 2))
    return X, np.sin(9 * X[:, 0]) * np.cos(7 * X[:, 1]) + X[:, 0] + random.normal(0, 0.1, 30)


def square(model, sense=pyo.minimize):
    m = pyo.ConcreteModel()
    m.x = pyo.Var([0, 1], bounds=(0, 1))
    block = add_predictor(m, model, m.x)
    m.goal = pyo.Objective(expr=block.outputs[0], sense=sense)
    return m, block


def point(m):
    return [[m.x[0].value, m.x[1].value]]


@pytest.fixture(scope="module")
def wavy():
    return fit("accurate", *waves())


@needs_solver("ipopt")
@pytest.mark.parametrize("kind", SETTINGS)
@pytest.mark.parametrize("data", [(GRID, np.array([3, 1, 4, 1.5, 5, 9, 2, 6, 5])), waves()])
@pytest.mark.parametrize("sense", [pyo.minimize, pyo.maximize])
def test_the_optimum_is_as_good_as_a_dense_grids(kind, data, sense):
    model, spread = fit(kind, *data), data[1].std()
    m, block = square(model, sense)
    m.budget = pyo.Constraint(expr=m.x[0] + m.x[1] <= 1.1)

    result = solve(m, "ipopt")

    assert result.status is Status.locally_optimal
    assert result.objective == pytest.approx(model.predict(point(m))[0], abs=TOLERANCE * spread)
    best = (int(sense) * model.predict(DENSE[DENSE.sum(axis=1) <= 1.1])).min()
    assert int(sense) * result.objective <= best + TOLERANCE * spread
    assert abs(block.difference()[0]) < TOLERANCE * spread


@needs_solver("ipopt")
@pytest.mark.parametrize("in_process", [True, pytest.param(False, marks=needs_program("ipopt"))])
def test_a_start_on_the_worst_reference_point_does_not_stall(in_process, monkeypatch):
    if not in_process:
        monkeypatch.setattr(adapter, "has_casadi", lambda: False)
    m, _ = square(fit("euclidean", GRID, -np.abs(GRID - 0.5).sum(axis=1)))
    m.x.set_values({0: 0.5, 1: 0.5})

    result = optimize(m, "ipopt")

    assert (result.status, result.objective) == ("locally_optimal", pytest.approx(-1, abs=1e-5))


@pytest.mark.parametrize("formulation", ["lp", "milp", "nlp"])
def test_the_accurate_rows_equal_predict_inside_and_beyond_the_data(formulation):
    """Enough rows for every design, so that a change to any part of the kernel shows here."""
    random = np.random.default_rng(1)
    X = random.random((60, 3)) ** [1, 2, 1] * [1, 100, 0.01]
    ridge = np.sin(4 * X[:, 0] + 300 * X[:, 2]) + X[:, 1] / 50
    y = np.c_[np.exp(ridge), 1e4 * ((X[:, 0] > 0.5) + X[:, 1] / 100)]
    model = fit("accurate", X, y, formulation=formulation)
    m = pyo.ConcreteModel()
    m.x = pyo.Var(range(3))
    block = add_predictor(m, model, m.x)

    for row in [*X[:3], *random.uniform(-0.5, 1.5, (12, 3)) * [1, 100, 0.01]]:
        m.x.set_values(dict(enumerate(row)))
        block.settle()

        gaps = [y.value for y in block.outputs.values()] - model.predict([row])[0]
        assert np.abs(gaps / y.std(axis=0)).max() < TOLERANCE
        assert min(each.slack() for each in m.component_data_objects(pyo.Constraint)) > -1e-9


@needs_solver("ipopt")
def test_starts_reach_through_expressions_and_defined_variables(wavy):
    m = pyo.ConcreteModel()
    m.percent, m.rest, m.profit = pyo.Var(bounds=(0, 100)), pyo.Var(bounds=(0, 1)), pyo.Var()
    block = add_predictor(m, wavy, [m.percent / 100, 1 - m.rest])
    m.accounts = pyo.Constraint(expr=m.profit == 1e-4 * block.outputs[0])
    m.goal = pyo.Objective(expr=m.profit, sense=pyo.maximize)

    assert solve(m, "ipopt").objective >= 1e-4 * (wavy.predict(DENSE).max() - TOLERANCE)


@needs_solver("ipopt")
def test_clones_and_pickles_solve_alone(wavy):
    m, _ = square(wavy)
    before = point(m)

    for twin in (m.clone(), pickle.loads(pickle.dumps(m))):
        assert solve(twin, "ipopt").objective <= wavy.predict(DENSE).min() + TOLERANCE
        assert abs(twin.predictor.difference()[0]) < TOLERANCE
    assert point(m) == before


@needs_solver("ipopt")
@pytest.mark.parametrize("stop", ["time limit reached", "interrupted"])
def test_a_stop_ends_all_starts_and_keeps_a_true_point(wavy, stop, monkeypatch):
    calls, real = [], Session.solve

    def counted(session, deadline):
        calls.append(deadline)
        if len(calls) == 2 and stop == "interrupted":
            raise KeyboardInterrupt
        if len(calls) == 2:
            Deadline.__init__(deadline, 0)
        return real(session, deadline)

    monkeypatch.setattr(Session, "solve", counted)
    m, _ = square(wavy)

    result = solve(m, SolverConfig("ipopt", time_limit=1000), on_interrupt="stop")

    assert (result.status, result.message, len(calls)) == (Status.limit_reached, stop, 2)
    assert result.objective == pytest.approx(wavy.predict(point(m))[0], abs=TOLERANCE)


@needs_solver("ipopt")
def test_a_demand_out_of_reach_gives_no_point_and_leaves_the_values(wavy):
    m, block = square(wavy)
    m.demand, before = pyo.Constraint(expr=block.outputs[0] >= 50), point(m)

    result = solve(m, "ipopt")

    assert (result.status, result.objective, point(m)) == (Status.failed, None, before)


def plane(columns=None):
    """3a − b, which is 6 at the training row (2, 0)."""
    X = np.array(list(product(range(4), repeat=2)), float)
    table = pd.DataFrame(X, columns=columns) if columns else X
    return fit("euclidean", table, pd.Series(X @ [3, -1], name="profit"))


@pytest.mark.parametrize("container", [dict, pd.Series, "Var", "Param"])
@pytest.mark.parametrize(
    ("columns", "given"),
    [
        (None, {1: 0, 0: 2}),
        (None, {2: 0, 1: 2}),
        (["a", "b"], {1: 0, 0: 2}),
        (["a", "b"], {"b": 0, "a": 2}),
        (["1", "0"], {0: 0, 1: 2}),
    ],
)
def test_inputs_are_matched_by_their_keys(columns, given, container):
    m = pyo.ConcreteModel()
    if isinstance(container, str):
        m.x = inputs = getattr(pyo, container)(list(given), initialize=given)
    else:
        inputs = container(given)

    block = add_predictor(m, plane(columns), inputs)

    assert block.outputs["profit"] is block.outputs[0]
    assert block.outputs[0].value == pytest.approx(6, abs=1e-4)


def test_keys_that_mean_nothing_are_not_taken_in_silence():
    with pytest.raises(InputError, match="count from 0 or from 1"):
        add_predictor(pyo.ConcreteModel(), plane(), {7: 0, 3: 2})
    with pytest.raises(InputError, match="fitted without feature names"):
        add_predictor(pyo.ConcreteModel(), plane(), {"b": 0, "a": 2})


@pytest.fixture(scope="module")
def orders():
    random, n = np.random.default_rng(2), 40
    X = pd.DataFrame(
        {
            "order_id": [f"A-{i:04}" for i in range(n)],
            "supplier": random.choice(["acme", "bolt"], n),
            "dose": random.random(n),
            "day": pd.date_range("2020-01-01", periods=n),
            "heat": random.uniform(200, 300, n),
        }
    )
    y = X["dose"] * 3 + (X["supplier"] == "bolt") + X["heat"] / 50 + X["day"].dt.day_of_week / 3
    X.loc[::7, "dose"] = np.nan
    return X, y


ORDER = {"supplier": "bolt", "dose": 0.4, "day": pd.Timestamp("2020-01-18"), "heat": 230}


@pytest.mark.parametrize("kind", SETTINGS)
def test_gaps_dates_ids_and_text_give_what_predict_gives(orders, kind):
    model, m = fit(kind, *orders), pyo.ConcreteModel()
    m.dose = pyo.Var(initialize=0.4)

    block = add_predictor(m, model, ORDER | {"dose": m.dose}, within="box")

    [expected] = model.predict(pd.DataFrame([{"order_id": "new"} | ORDER]))
    assert block.outputs[0].value == pytest.approx(expected, abs=TOLERANCE)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("supplier", None, "'supplier' is a category.*Surrogate"),
        ("supplier", "zed", "'zed' of feature 'supplier'"),
        ("day", None, "'day' is a date"),
        ("dose", np.nan, "'dose' is nan"),
    ],
)
def test_a_column_that_cannot_be_embedded_is_refused_by_name(orders, name, value, message):
    m = pyo.ConcreteModel()
    m.free = pyo.Var()

    with pytest.raises(InputError, match=message):
        add_predictor(m, fit("euclidean", *orders), ORDER | {name: value or m.free})


@needs_solver("ipopt")
@pytest.mark.parametrize("unit", [1e-5, 1e6])
def test_an_optimum_beyond_the_greatest_target_is_found_in_any_unit(unit):
    random = np.random.default_rng(11)
    X = random.random((40, 2))
    y = np.cos(12 * X).sum(axis=1) - 4 * ((X - 0.4) ** 2).sum(axis=1) + random.normal(0, 0.1, 40)
    m, _ = square(model := fit("accurate", X, unit * y), pyo.maximize)

    result = solve(m, "ipopt")

    assert result.status is Status.locally_optimal
    assert result.objective / unit == pytest.approx(model.predict(point(m))[0] / unit, abs=1e-4)
    assert result.objective / unit >= model.predict(DENSE).max() / unit - TOLERANCE > y.max()


@needs_solver("ipopt")
@pytest.mark.parametrize("kind", ["trend", "floor", "log target", "below 0", "log input", "codes"])
def test_the_block_is_the_accurate_model_with_each_of_its_transforms(kind):
    random = np.random.default_rng(0)
    X, noise = random.uniform(0.2, 0.8, (50, 2)), random.normal(0, 0.02, 50)
    a, b = X.T
    X, y = {
        "trend": (X, a + b + noise),
        "floor": (X, np.maximum(a - b + noise, 0)),
        "log target": (X, 10 ** (8 * a + noise)),
        "below 0": (X, -(10 ** (8 * a + noise))),
        "log input": (np.c_[10 ** (8 * (a - 0.8)), b], np.sin(9 * a) + noise),
        "codes": (np.c_[a.round(1), b], (10 * a).round() % 2 + b + noise),
    }[kind]
    model = fit("accurate", X, y)
    m, block = square(model)

    for query in [[1e-4, 0.9], [0.43, 0.3], [1, 1]]:
        m.x.set_values(dict(enumerate(query)))
        block.settle()
        assert block.outputs[0].value == pytest.approx(model.predict([query])[0], 1e-3, 1e-3)
    assert solve(m, "ipopt").objective == pytest.approx(model.predict(point(m))[0], 1e-3, 1e-3)


def test_references_without_weight_are_left_out_of_the_rows(wavy):
    def sized(kept):
        model, learned = copy.copy(wavy), wavy.distance_map_
        mask = np.arange(len(learned.references)) < kept
        terms = [replace(term, coefficients=mask * 0.1) for term in learned.terms]
        model.fitted_ = replace(model.fitted_, distance_map=replace(learned, terms=terms))
        _, block = square(model)
        assert block.difference() == pytest.approx(0, abs=1e-4)
        return sum(sizeof_expression(row.body) for row in block.smooth.define_estimate.values())

    assert sized(0) < sized(3) < sized(30) / 3
