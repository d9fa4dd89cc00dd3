import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from scipy.optimize import linprog

from optmlm import InputError, MLMRegressor, Status, add_predictor, datasets, solve
from tests.support import needs_solver


def embed(model, X, **options):
    m = pyo.ConcreteModel()
    m.x = pyo.Var(list(X), bounds=lambda _, name: (X[name].min(), X[name].max()))
    return m, add_predictor(m, model, list(m.x.values()), **options)


def inputs_of(m):
    return pd.DataFrame([m.x.extract_values()])


def outputs_of(block):
    return np.array([each.value for each in block.outputs.values()])


@pytest.mark.parametrize("within", [None, "box", "hull"])
@pytest.mark.parametrize("smoothing", [0, 0.5])
def test_the_block_starts_feasible_and_equal_to_predict(buildings, within, smoothing):
    X, y = buildings
    model = MLMRegressor(20, formulation="nlp", smoothing=smoothing, random_state=0).fit(X, y)

    m, block = embed(model, X, within=within)

    slacks = [row.slack() for row in m.component_data_objects(pyo.Constraint)]
    assert min(slacks) > -1e-7
    assert outputs_of(block) == pytest.approx(model.predict(inputs_of(m))[0])


@needs_solver("ipopt")
def test_with_300_references_the_optimum_equals_predict():
    table = datasets.buildings(600)
    X, y = table.iloc[:, :-2], table.iloc[:, -2:]
    model = MLMRegressor(300, formulation="nlp", random_state=0).fit(X, y)
    m, block = embed(model, X)
    start = outputs_of(block)
    m.heating = pyo.Objective(expr=block.outputs[0])
    m.cap = pyo.Constraint(expr=block.outputs[1] <= start[1])

    assert solve(m, "ipopt").status is Status.locally_optimal

    gap = outputs_of(block) - model.predict(inputs_of(m))[0]
    assert np.abs(gap).max() < 1e-6 * y.std().min()
    assert block.difference() == pytest.approx(gap, abs=1e-12)
    assert outputs_of(block)[0] < start[0] - 1


@needs_solver("ipopt")
@pytest.mark.parametrize("unit", [1, 1e6, 1e-4])
def test_an_optimum_on_a_reference_point_is_found_in_the_users_units(unit):
    X = pd.DataFrame({"a": [1000.0, 1100, 1200, 1300, 1400]})
    y = unit * np.array([9, 5, 1, 4, 8])
    m, block = embed(MLMRegressor(1.0, formulation="nlp").fit(X, y), X)
    m.least = pyo.Objective(expr=block.outputs[0] / unit)

    solve(m, "ipopt")

    assert m.x["a"].value == pytest.approx(1200, abs=0.01)
    assert abs(block.difference()[0]) < 1e-5 * y.std()


@needs_solver("ipopt")
def test_the_hull_holds_the_inputs_and_numbers_and_names_may_be_mixed(houses):
    X, y = houses
    model = MLMRegressor(1.0, formulation="nlp", smoothing=1.0).fit(X, y)
    m = pyo.ConcreteModel()
    m.area, m.distance = pyo.Var(initialize=900), pyo.Var()
    inputs = {"distance": m.distance, "age": 30, "rooms": 4, "area": m.area}
    block = add_predictor(m, model, inputs, within="hull")
    other = add_predictor(m, model, [100, 3, 20, 2 * m.distance])
    m.most = pyo.Objective(expr=block.outputs[0], sense=pyo.maximize)

    assert solve(m).status is Status.locally_optimal

    point = [m.area.value, 4, 30, m.distance.value, 1]
    shares = linprog(np.zeros(60), A_eq=np.vstack([X.T, np.ones(60)]), b_eq=point)
    assert shares.success
    assert np.abs([block.difference(), other.difference()]).max() < 1e-5 * y.std()


@pytest.mark.parametrize(
    ("settings", "remedy"),
    [
        ({"formulation": "lp"}, "formulation='nlp'"),
        ({"formulation": "nlp", "bounds": (0, None)}, "constrain block.outputs"),
        ({"formulation": "nlp", "metric": "cityblock"}, "metric='euclidean'"),
    ],
)
def test_a_model_that_cannot_be_embedded_exactly_names_the_remedy(houses, settings, remedy):
    m = pyo.ConcreteModel()

    with pytest.raises(InputError, match=remedy):
        add_predictor(m, MLMRegressor(5, **settings).fit(*houses), [1, 2, 3, 4])
    assert not list(m.component_objects())


def test_a_cloned_model_checks_its_own_values(houses):
    m, block = embed(MLMRegressor(10, formulation="nlp").fit(*houses), houses[0])
    twin = m.clone().component(block.name)

    twin.outputs[0].value += 5

    assert (block.difference(), twin.difference()) == (pytest.approx([0]), pytest.approx([5]))


@pytest.mark.parametrize(("first", "message"), [("big", "not 'big'"), (1e9, "cannot lie in the")])
def test_an_unusable_input_is_refused(houses, first, message):
    model = MLMRegressor(10, formulation="nlp").fit(*houses)

    with pytest.raises(InputError, match=message):
        add_predictor(pyo.ConcreteModel(), model, [first, *houses[0].mean()[1:]], within="box")
