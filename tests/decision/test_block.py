import json

import highspy
import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from scipy.optimize import nnls
from sklearn.linear_model import LinearRegression

from optmlm import InputError, Surrogate, add_predictor, load, optimize, save, solve

BOUNDS = {"dose": (0, 1), "heat": (200, 400)}


def model_of(bounds=BOUNDS):
    m = pyo.ConcreteModel()
    m.x = pyo.Var(["heat", "dose"], bounds=bounds)
    return m


@pytest.fixture(scope="module")
def plane():
    """y = 3a − b on a ring, without feature names."""
    angles = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    X = np.column_stack([np.cos(angles), np.sin(angles)])
    return Surrogate(LinearRegression(), random_state=0).fit(X, X @ [3, -1])


@pytest.mark.parametrize("sense", [pyo.minimize, pyo.maximize])
def test_outputs_and_quantiles_equal_the_surrogates_whichever_way_they_are_pushed(surrogate, sense):
    m = model_of({"dose": (-1, 2), "heat": (100, 500)})
    block = add_predictor(m, surrogate, m.x)
    m.goal = pyo.Objective(expr=block.quantile(0.1)["yield"] + block.outputs[1], sense=sense)

    for dose, heat, supplier in [(0.3, 250, "acme"), (0.9, 399, "cog"), (-0.7, 480, "bolt")]:
        m.x["dose"].fix(dose), m.x["heat"].fix(heat), block.choice.unfix()
        block.choice["supplier", supplier].fix(1)
        assert solve(m, "highs").status == "optimal"

        at = pd.DataFrame({"dose": [dose], "heat": [heat], "supplier": [supplier]})
        assert [block.outputs[s].value for s in (0, "cost")] == pytest.approx(
            surrogate.predict(at)[0], abs=1e-7
        )
        assert [each() for each in block.quantile(0.1)] == pytest.approx(
            surrogate.predict_quantiles(at, [0.1])[0, 0], abs=1e-7
        )


def test_integers_expressions_and_text_agree_with_enumeration(surrogate):
    m = pyo.ConcreteModel()
    m.scoops = pyo.Var(within=pyo.Integers, bounds=(0, 10))
    m.burners = pyo.Var(within=pyo.Integers, bounds=(0, 8))
    block = add_predictor(m, surrogate, {"heat": 200 + 25 * m.burners, "dose": m.scoops / 10})
    m.cap = pyo.Constraint(expr=block.outputs["cost"] + block.choice["supplier", "bolt"] <= 4.2)
    m.goal = pyo.Objective(expr=block.outputs["yield"], sense=pyo.maximize)
    levels = [np.arange(11) / 10, 200 + 25 * np.arange(9), ["acme", "bolt", "cog"]]
    every = pd.MultiIndex.from_product(levels, names=["dose", "heat", "supplier"]).to_frame()
    crop, cost = surrogate.predict(every).T

    result = solve(m, "highs")

    assert result.objective == pytest.approx(crop[cost + (every.supplier == "bolt") <= 4.2].max())


@pytest.mark.parametrize("given", ["cog", ["acme", "cog"], "binaries"])
def test_a_text_input_may_be_fixed_limited_or_tied_to_binaries(surrogate, given):
    m = model_of()
    m.use = pyo.Var(["acme", "cog"], within=pyo.Binary)
    text = m.use if given == "binaries" else given
    block = add_predictor(m, surrogate, [m.x["dose"], 300, text])
    m.goal = pyo.Objective(expr=block.outputs[0] - block.choice["supplier", "acme"], sense=-1)

    solve(m, "highs")

    assert block.report().inputs["supplier"] == "cog"
    assert m.use["cog"].value == (1 if given == "binaries" else None)
    assert block.difference() == pytest.approx([0, 0], abs=1e-7)


@pytest.mark.parametrize("inputs", [{1: 0.25, 0: 0.5}, {2: 0.25, 1: 0.5}, np.array([0.5, 0.25])])
def test_inputs_are_matched_by_key_and_not_by_order(plane, inputs):
    m = pyo.ConcreteModel()
    block = add_predictor(m, plane, inputs)

    solve(m, "highs")

    assert block.outputs[0].value == pytest.approx(1.25, abs=1e-6)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (lambda m: {"dose": 0.5}, "nothing for feature 'heat'"),
        (lambda m: {**m.x, "suplier": "cog"}, "Did you mean 'supplier'"),
        (lambda m: [0.5, 300, "bold"], "Did you mean 'bolt'"),
        (lambda m: [0.5, 300, m.x["dose"]], "is text"),
        (lambda m: [m.x["dose"] ** 2, 300], "not linear"),
        (lambda m: [np.nan, 300], "finite"),
        (lambda m: [0.5], "3 features, not 1"),
        (lambda m: [m.free, 300], "'dose' is unbounded"),
    ],
)
def test_bad_inputs_are_named_and_leave_no_block(surrogate, inputs, message):
    m = model_of()
    m.free = pyo.Var(bounds=(0, None))

    with pytest.raises(InputError, match=message):
        add_predictor(m, surrogate, inputs(m))

    assert not hasattr(m, "predictor")


@pytest.mark.parametrize("solver", ["ours", "pyomo's", "file"])
def test_the_rows_follow_the_constraints_that_bound_an_input(plane, solver, tmp_path):
    m, persistent = pyo.ConcreteModel(), pyo.SolverFactory("appsi_highs")
    m.x, m.cap = pyo.Var([0, 1], bounds=(0, None)), pyo.Param(initialize=2, mutable=True)
    m.budget = pyo.Constraint(expr=m.x[0] + m.x[1] <= m.cap)
    block = add_predictor(m, plane, m.x)
    m.goal = pyo.Objective(expr=block.outputs[0], sense=pyo.maximize)

    def best():
        if solver == "file":
            m.write(str(tmp_path / "m.lp"))
            (highs := highspy.Highs()).readModel(str(tmp_path / "m.lp"))
            highs.run()
            return highs.getObjectiveValue()
        (solve if solver == "ours" else persistent.solve)(m)
        return m.goal()

    assert best() == pytest.approx(6, abs=1e-5)
    m.cap = 5
    assert best() == pytest.approx(15, abs=1e-5)
    m.budget.deactivate()
    m.x.setub(7)
    assert best() == pytest.approx(21, abs=1e-5)
    m.x[0].setub(None)
    with pytest.raises(InputError, match="'0' is unbounded"):
        best()


def test_constraints_that_come_after_the_block_make_it_smaller(surrogate):
    m = model_of()
    block = add_predictor(m, surrogate, m.x)
    wide = sum(each.is_binary() for each in m.component_data_objects(pyo.Var))

    m.little = pyo.Constraint(expr=100 * m.x["dose"] + m.x["heat"] <= 215)
    block.rebuild()

    assert sum(each.is_binary() for each in m.component_data_objects(pyo.Var)) < wide / 2


def test_a_printed_block_shows_its_rows(surrogate, capsys):
    m = model_of()
    add_predictor(m, surrogate, m.x)

    m.pprint()

    printed = capsys.readouterr().out
    assert "predictor.ridges.input_fill[dose,0]" in printed
    assert "not_written" not in printed


def test_one_blocks_output_may_be_anothers_input(plane):
    m = pyo.ConcreteModel()
    m.x = pyo.Var([0, 1], bounds=(0, 1))
    first = add_predictor(m, plane, m.x)
    second = add_predictor(m, plane, [first.outputs[0], 1])
    m.goal = pyo.Objective(expr=second.outputs[0], sense=pyo.maximize)

    assert solve(m.clone(), "highs").objective == pytest.approx(8, abs=1e-5)
    assert second.name == "predictor_2"


@pytest.mark.parametrize(
    ("within", "point", "allowed"),
    [
        ("box", (0.9, 0.9), True),
        ("box", (1.1, 0), False),
        ("hull", (0.9, 0.9), False),
        ("hull", (0, 0), True),
        ("near", (0, 0), False),
        ("near", (0.95, 0.05), True),
    ],
)
def test_regions_on_a_ring(plane, within, point, allowed):
    m = pyo.ConcreteModel()
    m.x = pyo.Var([0, 1])
    add_predictor(m, plane, m.x, within=within)
    m.at = pyo.Constraint([0, 1], rule=lambda m, j: m.x[j] == point[j])

    assert solve(m, "highs", conflict=False).status == ("optimal" if allowed else "infeasible")


def test_the_hull_is_that_of_the_chosen_suppliers_rows(surrogate, plant):
    m = model_of((None, None))
    block = add_predictor(m, surrogate, m.x, within="hull")
    m.goal = pyo.Objective(expr=block.outputs["cost"])

    solve(m, "highs")

    [(dose, heat, supplier)] = block.chosen().to_numpy()
    rows = plant[0][plant[0].supplier == supplier].assign(one=1)[["dose", "heat", "one"]]
    assert nnls(rows.to_numpy().T, [dose, heat, 1])[1] < 1e-6


@pytest.mark.parametrize("unit", [1e-6, 1e8])
def test_units_do_not_matter(unit, plant):
    X, y = plant[0][["dose", "heat"]], plant[1]["cost"] * unit
    model = Surrogate(LinearRegression(), random_state=0).fit(X / X.max() * unit, y)
    m = model_of((None, None))
    block = add_predictor(m, model, m.x, within="box")
    m.goal = pyo.Objective(expr=block.outputs[0] / unit)

    assert solve(m, "highs").objective == pytest.approx(2, abs=0.1)
    assert abs(block.difference()[0]) < 1e-7 * y.std()


def test_the_report_is_plain_data_and_prints(surrogate, plant):
    m, at = pyo.ConcreteModel(), plant[0].iloc[[7]]
    block = add_predictor(m, surrogate, at.iloc[0])
    with pytest.raises(InputError, match="Solve the model first"):
        block.report()
    solve(m, "highs")

    report = block.report(0.8)

    data = json.loads(json.dumps(report.to_dict()))
    cost, interval = data["outputs"]["cost"], surrogate.predict_interval(at, 0.8)[0, :, 1]
    assert data["inputs"] == pytest.approx(at.iloc[0].to_dict())
    assert [cost["lower"], cost["upper"]] == pytest.approx(interval)
    assert cost["followed"] == pytest.approx(surrogate.estimator_.predict(at)[0, 1])
    assert data["nearest"][0]["row"] == 7
    assert "80% interval" in str(report)


def test_gaps_dates_and_ids_do_not_stand_in_the_way(tmp_path):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"id": [f"run {n}" for n in range(60)], "speed": random.random(60)})
    X["day"], X["wet"] = pd.date_range("2024-01-01", periods=60, freq="7D"), X.index % 2 == 0
    y = 4 * X.speed * (1 - X.speed) + X.wet + X.index / 60
    X.loc[:4, "speed"] = np.nan
    save(Surrogate(max_ridges=0, random_state=0).fit(X, y), tmp_path / "s.optmlm")
    m = pyo.ConcreteModel()
    m.speed, m.wet = pyo.Var(), pyo.Var(within=pyo.Binary)
    inputs = {"speed": m.speed, "wet": m.wet, "day": "2024-06-03"}
    block = add_predictor(m, load(tmp_path / "s.optmlm"), inputs, within="hull")
    m.goal = pyo.Objective(expr=block.outputs[0], sense=pyo.maximize)

    assert optimize(m, "highs").objective == pytest.approx(2 + 22 / 60, abs=0.1)
    assert (m.speed.value, m.wet.value) == pytest.approx((0.5, 1), abs=0.1)
    assert list(block.report().inputs) == ["speed", "day", "wet"]
