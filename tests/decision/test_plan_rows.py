"""Plans with rows, products and classes: against enumeration, and the models' own predictions."""

import json
import re
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from optmlm import InputError, MLMRegressor, Surrogate
from optmlm.decision.plan import read_plan, solve_plan

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "size": RANDOM.uniform(1, 5, 120).round(1),
        "area": RANDOM.choice(["east", "west"], 120),
        "price": RANDOM.uniform(2, 8, 120).round(1),
        "advert": RANDOM.choice(["mail", "none"], 120),
    }
)
PULL = 2 * X["size"] + 3 * (X.area == "west") + 2 * (X.advert == "mail") - 2.5 * X.price
SALES = (18 + PULL + RANDOM.normal(0, 0.5, 120)).rename("sales")
BUYS = (PULL + RANDOM.logistic(0, 2, 120) > -4).astype(int).rename("buys")
SHOPS = pd.DataFrame(
    {
        "code": ["007", "=1", "x", "y"],
        "Size": [1.5, 4.0, 2.5, 3.0],
        "area": ["east", "West", "west", "east"],
        "cost": [1.0, 2.5, 2.0, 0.5],
        "cap": [6, 5, 6, 4.5],
        "stock": [24, 27, 27, 24],
    },
    index=[*"abcd"],
)
KNOWN = pd.DataFrame({"size": SHOPS.Size, "area": SHOPS.area.str.lower()})
PROFIT = {"price * sales": 1, "cost*sales": -1, "advert = mail": -6}


def piped(model):
    texts = make_column_transformer((OneHotEncoder(), ["area", "advert"]), remainder="passthrough")
    return make_pipeline(texts, model)


def every_choice(prices):
    """The table of all rows for each combination, and its shape as (combinations, rows)."""
    choices = np.array(list(product(product(prices, [0, 1]), repeat=len(SHOPS))))
    table = KNOWN.iloc[np.tile(range(len(SHOPS)), len(choices))].assign(
        price=choices[..., 0].ravel(), advert=np.where(choices[..., 1].ravel(), "mail", "none")
    )
    return table, choices[..., 0], choices[..., 1]


@pytest.mark.parametrize(
    "model",
    [
        piped(LinearRegression()),
        MLMRegressor(smoothing="auto"),
        Surrogate(piped(LinearRegression())),
    ],
    ids=["linear", "mlm", "surrogate"],
)
@pytest.mark.parametrize("rule", [{"values": [4, 5, 6]}, {"min": 4, "integer": True}])
def test_the_decisions_are_the_best_of_all_combinations(model, rule):
    require = [
        {"name": "stock", "terms": "sales", "max": "room", "over": "area"},
        {"name": "post", "terms": {"advert": {"mail": 1}}, "max": 1, "over": "total"},
        {"terms": {"price": 1, "cost": -1}, "min": 2.5},
    ]
    decide = {"maximize": PROFIT, "inputs": {"price": rule | {"max": "cap"}}, "require": require}
    shops = SHOPS.assign(room=SHOPS.stock + np.array([0, 4, 4, 0]))
    model.fit(X, SALES)

    answer = solve_plan(read_plan(decide, X, SALES, shops), model, "highs")

    table, price, mail = every_choice([4, 5, 6])
    sales, cost = model.predict(table).reshape(price.shape), SHOPS.cost.to_numpy()
    profit = ((price - cost) * sales - 6 * mail).sum(axis=1)
    own = ((price <= SHOPS.cap.to_numpy()) & (price - cost >= 2.5)).all(axis=1)
    shared = (sales[:, [0, 3]].sum(axis=1) <= 24) & (sales[:, 1:3].sum(axis=1) <= 31)
    best = np.where(own & shared & (mail.sum(axis=1) <= 1), profit, -np.inf).argmax()
    assert profit[best] < profit[own].max()
    assert answer.result.objective == pytest.approx(profit[best], rel=1e-3)
    assert answer.decisions.price.tolist() == price[best].tolist()
    assert answer.decisions.sales.to_numpy() == pytest.approx(sales[best], rel=1e-2)
    pd.testing.assert_frame_equal(answer.decisions[list(shops)], shops)
    assert "stock: sales at most room in total for area west" in repr(answer)
    assert json.loads(json.dumps(answer.to_dict()))["rows"][0]["code"] == "007"


def test_a_class_of_a_zero_one_target_is_its_probability():
    model = piped(LogisticRegression()).fit(X, BUYS)
    half = {"terms": {"buys = 1": 1}, "min": 2.9, "over": "total"}
    decide = {"maximize": {"buys = 1 * price": 1}, "inputs": {"advert": "none"}, "require": [half]}

    answer = solve_plan(read_plan(decide, X, BUYS, SHOPS), model)

    found = answer.decisions
    chances = model.predict_proba(KNOWN.assign(price=found.price, advert="none"))[:, 1]
    assert found.probability_1.to_numpy() == pytest.approx(chances)
    assert chances.sum() == pytest.approx(2.9, abs=1e-3)
    grid = np.linspace(X.price.min(), X.price.max(), 2000)
    table = KNOWN.loc[KNOWN.index.repeat(2000)].assign(price=np.tile(grid, 4), advert="none")
    curves = model.predict_proba(table)[:, 1].reshape(4, -1)
    bound = min(((grid + k) * curves).max(axis=1).sum() - 2.9 * k for k in np.linspace(0, 9, 900))
    assert answer.result.objective == pytest.approx(bound, rel=1e-3)


def test_a_single_decision_takes_a_product_with_a_class():
    model = piped(LogisticRegression()).fit(X, BUYS.map({0: "no", 1: "yes"}))
    inputs = {"size": 3, "area": "east"}
    decide = {"maximize": {"price * buys = YES": 1, "advert = mail": -0.1}, "inputs": inputs}

    answer = solve_plan(read_plan(decide, X, BUYS.map({0: "no", 1: "yes"})), model, "highs")

    grid = pd.DataFrame(product(np.linspace(2, 8, 999), ["mail", "none"]), columns=X.columns[2:])
    worth = grid.price * model.predict_proba(grid.assign(**inputs))[:, 1]
    worth -= 0.1 * (grid.advert == "mail")
    assert answer.result.objective == pytest.approx(worth.max(), rel=1e-4)
    assert answer.report.inputs["advert"] == grid.advert[worth.idxmax()]


@pytest.mark.parametrize("terms", [{"sales": 1}, {"price * sales": 1}, {"loss * sales": -1}])
def test_a_chance_holds_in_each_row(terms):
    model, shops = MLMRegressor(smoothing="auto").fit(X, SALES), SHOPS.assign(loss=-2, need=14)
    shops["need"] *= {"sales": 1, "price * sales": 3.3, "loss * sales": 2}[next(iter(terms))]
    sure = {"terms": terms, "min": "need", "chance": 0.9}
    decide = {"maximize": "price", "inputs": {"advert": "mail"}, "require": [sure]}

    found = solve_plan(read_plan(decide, X, SALES, shops[:1]), model).decisions

    low = model.predict_quantiles(KNOWN[:1].assign(price=found.price, advert="mail"), [0.1]).item()
    times = {"sales": 1, "price * sales": found.price.item(), "loss * sales": 2}[next(iter(terms))]
    assert times * low == pytest.approx(found.need.item(), rel=5e-3)
    assert low < found.sales.item() - 0.2


@pytest.mark.parametrize(
    ("demand", "words"),
    [
        ({"min": "need"}, "sell: sales at least need for row c"),
        ({"min": 44, "over": "area"}, "sell: sales at least 44 in total for area east"),
    ],
)
def test_an_impossible_plan_names_the_row_or_the_group(demand, words):
    model, shops = piped(LinearRegression()).fit(X, SALES), SHOPS.assign(need=[5, 5, 50, 5])
    decide = {"maximize": "price", "require": [{"name": "sell", "terms": "sales"} | demand]}

    answer = solve_plan(read_plan(decide, X, SALES, shops), model)

    most = model.predict(KNOWN.assign(price=X.price.min(), advert="mail"))
    assert (answer.conflict, answer.decisions) == ([words], None)
    reachable = most[[0, 3]].sum() if "over" in demand else most[2]
    assert answer.shortfalls[0].reached == pytest.approx(reachable)


def test_ctrl_c_keeps_the_decisions_and_no_column_is_overwritten():
    def interrupt(_):
        raise KeyboardInterrupt

    shops = SHOPS.assign(sales=3, Price=None)
    plan = read_plan({"maximize": "sales", "inputs": {"price": {"min": 3}}}, X, SALES, shops)

    answer = solve_plan(plan, piped(LinearRegression()).fit(X, SALES), on_round=interrupt)

    assert answer.result.status == "limit_reached"
    assert list(answer.decisions) == [*shops, "advert", "predicted_sales"]
    assert answer.decisions[["sales", "Price"]].eq(3).all(axis=None)


def test_a_name_may_have_a_star_or_an_equals_sign():
    table = X.rename(columns={"size": "w*h", "price": "a=b"}).replace("mail", "A*")
    weights = {"w*h * sales": 1, "a=b": 1, "advert = A* * sales": 1}

    plan = read_plan({"maximize": weights}, table, SALES)

    assert list(map(str, plan.objective)) == ["w*h * sales", "a=b", "(advert is A*) * sales"]


def requiring(**keys):
    return {"require": [{"terms": "sales", "max": 9} | keys]}


@pytest.mark.parametrize(
    ("change", "columns", "message"),
    [
        ({}, {"Size": [1, "big", 2, "x"]}, "row b, column 'size': 'big' is not a number"),
        ({}, {"Size": [1, 2, None, 3]}, "row c, column 'size': the value is missing"),
        ({}, {"Size": [1, 2, np.inf, 3]}, "inf is too large"),
        ({}, {"area": ["east", "wset", "west", "east"]}, "row b, column 'area': Unknown value"),
        ({}, {"cost": [1, 2, 3, None]}, "row d, column 'cost': the value is missing"),
        ({}, {"prices": 3}, "has 'prices' and no 'price'"),
        ({}, {"price": 3, "advert": "mail"}, "nothing to decide"),
        ({"inputs": {"size": 3}}, {}, "so it is known"),
        ({"inputs": {"cost": 3}}, {}, "no input of the model"),
        ({"inputs": {"price": {"max": "cost"}}}, {}, "row a, column 'cost': 1.0 leaves no value"),
        ({"inputs": {"price": {"max": "cpa"}}}, {}, "Unknown column 'cpa'"),
        ({"maximize": "price * price * sales"}, {}, "more than two"),
        ({"maximize": "cost * size"}, {}, "nothing that is decided"),
        ({"maximize": "sales = 3"}, {}, "whose values are fractions"),
        ({"maximize": "price = 3"}, {}, "is a number"),
        (requiring(over="areas"), {}, "Did you mean 'area'?"),
        (requiring(over="total", chance=0.9), {}, 'a chance is for over = "each"'),
        (requiring(over="total", max="stock"), {}, "needs one limit for all rows"),
        (requiring(terms="sales * sales", chance=0.9), {}, "can have no chance"),
    ],
)
def test_a_mistake_or_a_bad_row_is_named(change, columns, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read_plan({"maximize": PROFIT} | change, X, SALES, SHOPS.assign(**columns))


def test_the_kind_of_model_must_suit_the_plan():
    with pytest.raises(InputError, match="needs a classifier"):
        solve_plan(read_plan({"maximize": "buys = 1"}, X, BUYS, SHOPS), MLMRegressor().fit(X, BUYS))
    with pytest.raises(InputError, match='as "buys = yes"'):
        read_plan({"maximize": "buys"}, X, BUYS.map({0: "no", 1: "yes"}))
