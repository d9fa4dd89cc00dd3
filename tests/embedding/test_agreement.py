"""The user's own model against independent references: other solvers, files and enumeration."""

import re
from itertools import product

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import QuantileTransformer
from sklearn.tree import DecisionTreeRegressor

from optmlm import Problem, add_predictor, optimize
from optmlm.errors import InputError
from tests.embedding import zoo
from tests.outside_readers import READERS
from tests.support import needs_solver

BOUNDS = {"dose": (-2, 2), "heat": (-3, 5), "age": (-2, 4)}
SMALL = {"dose": (-1, 1), "heat": (-1, 2), "age": (0, 2)}
KINDS = {"Ridge": "linear", "boosting": "trees", "network": "relu", "forest, binary": "trees"}


def with_block(model, bounds=BOUNDS, domain=pyo.Reals, **settings):
    m = pyo.ConcreteModel()
    m.x = pyo.Var(list(bounds), bounds=bounds, domain=domain)
    return m, add_predictor(m, model, list(m.x.values()), **settings)


def grid(bounds):
    return pd.DataFrame(product(*(range(a, b + 1) for a, b in bounds.values())), columns=[*bounds])


def over_whole_numbers(name):
    """A problem, and its optimum by enumeration."""
    model, points = zoo.ZOO[name]()[0], grid(BOUNDS)
    m, block = with_block(model, domain=pyo.Integers)
    m.limit = pyo.Constraint(expr=sum(m.x.values()) <= 3)
    points, prices = points[points.sum(axis=1) <= 3], [0.3, 0.2, 0.1]
    if hasattr(model, "classes_"):
        gain, gains = 5 * block.predicts(1), 5 * model.predict(points)
    else:
        gain, gains = block.outputs[0], model.predict(points)
    m.goal = pyo.Objective(expr=np.dot(prices, list(m.x.values())) - gain)
    assert block.encoding == KINDS[name]
    return m, (points @ prices - gains).min()


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize(
    "solver", [pytest.param(each, marks=needs_solver(each)) for each in ("highs", "cbc", "scip")]
)
def test_each_solver_reaches_the_optimum_of_enumeration(name, solver):
    m, best = over_whole_numbers(name)

    result = optimize(m, solver)

    assert (result.status, result.objective) == ("optimal", pytest.approx(best, abs=1e-5))


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize("suffix", [".lp", ".mps"])
@pytest.mark.parametrize("read", READERS)
def test_an_exported_file_has_the_optimum_of_enumeration(name, suffix, read, tmp_path):
    m, best = over_whole_numbers(name)

    Problem(m).write(path := tmp_path / f"decision{suffix}")

    assert read(path) == pytest.approx(best, abs=1e-5)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("name", zoo.names(["boosting", "tree", "xgboost", "lightgbm", "catboost"]))
def test_an_answer_on_a_threshold_has_the_models_own_prediction(name, sign):
    model = zoo.ZOO[name]()[0]
    m, block = with_block(model)
    # A small price pushes each input against an end of its cell.
    m.goal = pyo.Objective(expr=sign * 0.01 * sum(m.x.values()) - block.outputs[0])
    m.cap = pyo.Constraint(expr=block.outputs[0] <= 2)

    result = optimize(m, "highs")

    chosen = pd.DataFrame([m.x.extract_values()])
    [own], beyond = model.predict(chosen), model.predict(chosen - sign * 1e-3)[0]
    assert result.status == "optimal"
    assert block.outputs[0].value == pytest.approx(own, abs=1e-5)
    assert beyond != pytest.approx(own, abs=1e-5)


@pytest.mark.parametrize(
    ("name", "label"),
    [("boosting, three", 2), ("forest, binary", 1), ("network, words", "middle")],
)
@pytest.mark.parametrize("sense", [pyo.maximize, pyo.minimize])
def test_a_class_counted_over_several_blocks_agrees_with_enumeration(name, label, sense):
    model, points = zoo.ZOO[name]()[0], grid(SMALL)
    shifts, prices = [(-1, -2, -2), (0, 0, 0), (1, 3, 2), (1, -2, 1)], [0.03, 0.02, 0.01]
    m = pyo.ConcreteModel()
    m.x = pyo.Var(list(SMALL), bounds=SMALL, domain=pyo.Integers)
    x = list(m.x.values())
    blocks = [add_predictor(m, model, np.add(x, shift).tolist()) for shift in shifts]
    count = sum(block.predicts(label) for block in blocks)
    m.goal = pyo.Objective(expr=count + np.dot(prices, x), sense=sense)

    result = optimize(m, "highs")

    counts = sum(model.predict(points + list(shift)) == label for shift in shifts)
    best = int(sense) * (int(sense) * (counts + points @ prices)).min()
    assert np.ptp(counts) > 0
    assert (result.status, result.objective) == ("optimal", pytest.approx(best, abs=1e-5))
    for block in blocks:
        assert round(block.predicts(label).value) == (model.predict(block.chosen())[0] == label)


@zoo.needs_package("onnx")
def test_a_network_from_an_onnx_file_has_the_optimum_of_its_weights(tmp_path):
    random, sizes = np.random.default_rng(1), {"w1": (3, 8), "b1": 8, "w2": (8, 1), "b2": 1}
    w = {name: np.float32(random.normal(size=size)) for name, size in sizes.items()}
    nodes = [
        ("Gemm", ["x", "w1", "b1"], "first"),
        ("Relu", ["first"], "hidden"),
        ("Gemm", ["hidden", "w2", "b2"], "y"),
    ]
    (path := tmp_path / "network.onnx").write_bytes(zoo.onnx_model(nodes, w).SerializeToString())
    m, block = with_block(path, domain=pyo.Integers)
    m.goal = pyo.Objective(expr=block.outputs[0])

    result = optimize(m, "highs")

    values = (grid(BOUNDS).to_numpy(float) @ w["w1"] + w["b1"]).clip(0) @ w["w2"] + w["b2"]
    assert (block.encoding, block.exact, result.status) == ("relu", True, "optimal")
    assert result.objective == pytest.approx(values.min(), abs=1e-5)


def test_a_step_that_cannot_be_written_is_refused_by_name_with_the_remedy():
    steps = [("ranks", QuantileTransformer(n_quantiles=20)), ("ridge", Ridge())]
    model, m = Pipeline(steps).fit(*zoo.data()), pyo.ConcreteModel()
    m.x = pyo.Var(list(BOUNDS), bounds=BOUNDS)

    with pytest.raises(InputError, match=r"'ranks' \(QuantileTransformer\).*Surrogate\(model\)"):
        add_predictor(m, model, m.x)

    assert m.component("predictor") is None


def noisy_plane(seed, count):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.uniform(0, 1, (count, 3)), columns=[*BOUNDS])
    return X, (X @ [3, 2, 1] + random.normal(0, 0.5, count)).rename("gain")


def test_data_keep_the_inputs_within_their_box():
    X, y = noisy_plane(0, 100)
    m, block = with_block(LinearRegression().fit(X, y), data=(X, y), within="box")
    m.goal = pyo.Objective(expr=block.outputs["gain"], sense=pyo.maximize)

    optimize(m, "highs")

    assert m.x.extract_values() == pytest.approx(X.max().to_dict())
    assert block.report().outside == []


def test_data_give_quantiles_of_held_out_errors_and_a_report():
    (X, y), (new_X, new_y) = noisy_plane(0, 400), noisy_plane(1, 4000)
    model = DecisionTreeRegressor(random_state=0).fit(X, y)  # whose training errors are all zero
    m, block = with_block(model, dict.fromkeys(BOUNDS, (0.45, 0.55)), data=(X, y))
    m.goal = pyo.Objective(expr=block.quantile(0.1)["gain"], sense=pyo.maximize)

    result = optimize(m, "highs")

    chosen, report = block.chosen(), block.report(level=0.8, neighbours=1)
    [own], outcome = model.predict(chosen), report.outputs["gain"]
    errors = new_y - model.predict(new_X)
    assert (errors < result.objective - own).mean() == pytest.approx(0.1, abs=0.06)
    assert (outcome.prediction, outcome.lower) == pytest.approx((own, result.objective))
    distances = (((X - chosen.iloc[0]) / (X.max() - X.min())) ** 2).sum(axis=1)
    assert report.nearest.index.tolist() == [distances.idxmin()]


@pytest.mark.parametrize("suffix", [".lp", ".mps"])
def test_exported_rows_say_which_feature_and_threshold(suffix, tmp_path):
    X = pd.DataFrame(product([1, 4], [10, 25], [30, 51]), columns=[*BOUNDS])
    model = GradientBoostingRegressor(n_estimators=2, random_state=0).fit(X, X.prod(axis=1))
    m, block = with_block(model, dict.fromkeys(BOUNDS, (0, 60)))
    m.goal = pyo.Objective(expr=block.outputs[0])

    Problem(m).write(path := tmp_path / f"decision{suffix}")

    text = path.read_text()
    for cut, side in product(["dose.2.5", "heat.17.5", "age.40.5"], ["left", "right"]):
        assert re.search(rf"{side}.\d.{cut}", text), (side, cut)


@zoo.needs_package("lightgbm")
@pytest.mark.parametrize("form", ["alone", "with data", "native", "held"])
def test_lightgbm_takes_the_names_with_spaces_that_it_was_fitted_on(form):
    (X, y), bounds = zoo.data(), {"daily dose": (-2, 2), "peak_heat now": (-3, 5), "age": (0, 4)}
    X, model = X.set_axis([*bounds], axis=1), zoo.booster("lightgbm", "LGBMRegressor")
    model = MultiOutputRegressor(model).fit(X, np.c_[y, -y]) if form == "held" else model.fit(X, y)
    m = pyo.ConcreteModel()
    m.x = pyo.Var([*bounds], bounds=bounds, domain=pyo.Integers)
    given, inputs = model.booster_ if form == "native" else model, dict(reversed([*m.x.items()]))
    block = add_predictor(m, given, inputs, data=(X, y) if form == "with data" else None)
    m.goal = pyo.Objective(expr=block.outputs[0])

    result = optimize(m, "highs")

    points = grid(bounds)
    assert block.chosen().columns.tolist() == [*bounds]
    assert result.objective == pytest.approx(
        model.predict(points).reshape(len(points), -1)[:, 0].min()
    )
