"""Tables and bounds as users write them, each of which could give a wrong answer in silence."""

from itertools import product

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from optmlm import InputError, add_predictor, optimize

X = pd.DataFrame(np.random.default_rng(0).uniform(0, 4, (200, 3)), columns=["size", "ads", "price"])
y = X["size"] + 3 * np.sin(X.ads) - 0.3 * X.price * X["size"]
TREES = GradientBoostingRegressor(n_estimators=30, random_state=0).fit(X, y)
ROWS = X[:3]


def most(m, block):
    m.total = pyo.Objective(expr=sum(block.outputs.values()), sense=pyo.maximize)
    return optimize(m, "highs")


def test_one_menu_may_set_two_inputs():
    ads, prices, m = [0.0, 1.0, 2.0], [1.0, 2.0, 1.5], pyo.ConcreteModel()
    m.z = pyo.Var(range(3), range(3), within=pyo.Binary)
    m.one = pyo.Constraint(range(3), rule=lambda m, i: sum(m.z[i, :]) == 1)
    cells = {
        name: [sum(value * m.z[i, k] for k, value in enumerate(values)) for i in range(3)]
        for name, values in (("ads", ads), ("price", prices))
    }
    m.budget = pyo.Constraint(expr=sum(cells["ads"]) <= 2)

    result = most(m, add_predictor(m, TREES, ROWS.assign(**cells)))

    plans = [
        ROWS.assign(ads=np.take(ads, k), price=np.take(prices, k))
        for k in product(range(3), repeat=3)
    ]
    best = max(TREES.predict(plan).sum() for plan in plans if plan.ads.sum() <= 2)
    assert result.objective == pytest.approx(best)


def test_a_generous_bound_does_not_hide_the_data_from_a_grid():
    far, m = X.assign(ads=X.ads + 20), pyo.ConcreteModel()
    model = make_pipeline(StandardScaler(), SVR()).fit(far, y)
    m.ads = pyo.Var(range(3), bounds=(0, 1e5))

    result = most(m, add_predictor(m, model, ROWS.assign(ads=list(m.ads.values())), data=(far, y)))

    grid = [model.predict(ROWS.assign(ads=ads)) for ads in np.linspace(20, 24, 201)]
    assert result.objective == pytest.approx(np.max(grid, axis=0).sum(), rel=2e-4)


def least_ads(upper):
    m = pyo.ConcreteModel()
    m.ads, m.price = pyo.Var(bounds=(0, upper)), pyo.Var(bounds=(1, upper))
    block = add_predictor(m, TREES, {"size": 2, "ads": m.ads, "price": m.price})
    m.enough = pyo.Constraint(expr=block.outputs[0] >= 2.5)
    m.cost = pyo.Objective(expr=m.ads + m.price)
    return optimize(m, "highs").objective


def test_generous_bounds_leave_the_trees_exact_and_huge_ones_are_refused():
    assert least_ads(2e4) == pytest.approx(least_ads(4), abs=2e-5)
    with pytest.raises(InputError, match=r"bounds of input .ads. are 1e\+09 apart"):
        least_ads(1e9)


def test_expressions_in_the_order_of_an_unordered_variable_are_refused():
    rows, m = ROWS.set_axis([2, 0, 1]), pyo.ConcreteModel()
    m.share = pyo.Var(pyo.Set(initialize=[0, 1, 2], ordered=False), bounds=(0, 1))

    with pytest.raises(InputError, match=r"by label, as in \[share\[i\] for i in table.index\]"):
        add_predictor(m, TREES, rows.assign(ads=[4 * each for each in m.share.values()]))
    add_predictor(m, TREES, rows.assign(ads=[4 * m.share[i] for i in rows.index]))


def test_a_slice_of_an_unordered_variable_is_aligned_by_label():
    rows, m = ROWS.set_axis([2, 0, 1]), pyo.ConcreteModel()
    m.x = pyo.Var(pyo.Set(initialize=[0, 1, 2], ordered=False), ["ads", "price"], bounds=(0, 4))

    block = add_predictor(m, TREES, rows.assign(ads=list(m.x[:, "ads"])))

    assert all(block.inputs[i, "ads"] is m.x[i, "ads"] for i in rows.index)


def test_lists_may_stand_beside_a_number_but_not_beside_a_variable():
    m = pyo.ConcreteModel()
    m.ads = pyo.Var(bounds=(0, 4))
    with pytest.raises(InputError, match="lists values in some rows, and is ads in row 2"):
        add_predictor(m, TREES, ROWS.assign(ads=[[0, 1], [0, 1], m.ads]))

    block = add_predictor(m, TREES, ROWS.assign(ads=[[0, 1], [0, 1], 3.5]))
    most(m, block)

    assert block.chosen().ads.tolist() == [1, 1, 3.5]
    assert block.choice[0, "ads", 1.0].value == pytest.approx(1)


def test_a_deactivated_region_holds_nothing():
    m = pyo.ConcreteModel()
    m.ads = pyo.Var(bounds=(0, 10))
    inputs = {"size": 2, "ads": m.ads, "price": 1}
    block = add_predictor(m, TREES, inputs, data=(X, y), within="box")
    m.goal = pyo.Objective(expr=m.ads + block.outputs[0], sense=pyo.maximize)
    block.region.deactivate()

    optimize(m, "highs")

    assert m.ads.value == pytest.approx(10)


@pytest.mark.parametrize("whole", [False, True])
def test_an_offer_that_a_binary_switches_on_is_priced_with_its_row(whole):
    """With `whole`, the offers are integers. The last row has no switch."""
    rows, m = X[:40], pyo.ConcreteModel()
    m.ads = pyo.Var(range(40), bounds=(0, 4), within=pyo.Integers if whole else pyo.Reals)
    m.on = pyo.Var(range(39), within=pyo.Binary)
    m.least = pyo.Constraint(range(39), rule=lambda m, i: m.ads[i] >= 1.9 * m.on[i])
    m.most = pyo.Constraint(range(39), rule=lambda m, i: m.ads[i] <= 3.5 * m.on[i])
    m.few = pyo.Constraint(expr=sum(m.on.values()) <= 6.5)
    model = make_pipeline(StandardScaler(), SVR()).fit(X, y)

    result = most(m, add_predictor(m, model, rows.assign(ads=list(m.ads.values()))))

    offers = np.arange(5) if whole else np.linspace(0, 4, 401)
    values = np.array([model.predict(rows.assign(ads=each)) for each in offers])
    gains = values[(offers > 1.899) & (offers < 3.501), :39].max(axis=0) - values[0, :39]
    best = values[0, :39].sum() + np.sort(gains)[-6:].sum() + values[:, 39].max()
    assert (result.status, result.objective) == ("optimal", pytest.approx(best, abs=1e-3))
    # The relaxation is the hull, so one more switch is worth what the seventh best row gains.
    assert m.predictor.report().shadow_prices["few"] == pytest.approx(np.sort(gains)[-7], abs=1e-3)


def test_a_row_that_the_model_refuses_is_named_when_the_block_is_added():
    rows, m = X.copy(), pyo.ConcreteModel()
    rows.loc[101, "size"] = np.nan
    m.ads = pyo.Var(range(200), bounds=(0, 4))

    with pytest.raises(InputError, match=r"refuses these inputs in row 101: .* contains NaN\.$"):
        add_predictor(m, TREES, rows.assign(ads=list(m.ads.values())))


def test_a_conflict_is_named_although_the_objective_has_products():
    m = pyo.ConcreteModel()
    m.price = pyo.Var(range(3), bounds=(0, 4))
    block = add_predictor(m, TREES, ROWS.assign(price=list(m.price.values())))
    revenue = sum(m.price[i] * block.outputs[i, 0] for i in range(3))
    m.revenue = pyo.Objective(expr=revenue, sense=pyo.maximize)
    m.volume = pyo.Constraint(expr=sum(block.outputs.values()) >= 100)

    result = optimize(m, "highs")

    sales = [TREES.predict(ROWS.assign(price=each)) for each in np.linspace(0, 4, 201)]
    assert result.conflict == ("volume",)
    assert result.shortfalls[0].reachable == pytest.approx(np.max(sales, axis=0).sum())


@pytest.mark.parametrize("kind", ["variable", "expression", "integer"])
@pytest.mark.parametrize("model", [TREES, make_pipeline(StandardScaler(), SVR()).fit(X, y)])
def test_rows_that_share_a_price_are_pooled(model, kind):
    """So price × sales stays on HiGHS. The zones have 15, 15, 9 and 1 rows."""
    rows, zones, m = X[:40], np.repeat(range(4), [15, 15, 9, 1]), pyo.ConcreteModel()
    m.x = pyo.Var(range(4), bounds=(0, 4), within=pyo.Integers if kind == "integer" else pyo.Reals)
    prices = [4 - m.x[zone] if kind == "expression" else m.x[zone] for zone in zones]
    block = add_predictor(m, model, rows.assign(price=prices))
    revenue = sum(price * block.outputs[i, 0] for i, price in enumerate(prices))
    m.revenue = pyo.Objective(expr=revenue, sense=pyo.maximize)

    result = optimize(m, "highs")

    grid = np.linspace(0, 4, 5 if kind == "integer" else 201)
    by_zone = [np.bincount(zones, p * model.predict(rows.assign(price=p))) for p in grid]
    best, chosen = np.max(by_zone, axis=0).sum(), block.chosen()
    assert result.status == "optimal"
    assert result.objective == pytest.approx(chosen.price @ model.predict(chosen))
    assert best * (1 - 1e-4) <= result.objective <= best * 1.01
    assert chosen.price.groupby(zones).std().max() < 1e-9
