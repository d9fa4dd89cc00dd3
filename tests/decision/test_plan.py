"""Plans: against enumeration, and every mistake before a fit."""

import re
from copy import deepcopy
from itertools import product

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest

from optmlm import InputError, MLMRegressor, Surrogate
from optmlm.decision.plan import build_plan, read_plan, solve_plan

GRID = {"size": [1, 2, 3, 4, 5], "grade": [0.5, 1.5, 4.0], "maker": ["acme", "bolt", "crux"]}
DISCRETE = {"size": {"integer": True}, "grade": {"values": GRID["grade"]}}
X = pd.DataFrame(list(product(*GRID.values())) * 2, columns=list(GRID))
NOISE = np.random.default_rng(0).normal(0, 0.4, (2, len(X)))
Y = pd.DataFrame(
    {
        "strength": 2 * X["size"] + 3 * np.sqrt(X.grade) + 2 * (X.maker == "bolt") + NOISE[0],
        "wear": 8 - X.grade + 0.3 * X["size"] ** 2 - (X.maker == "crux") + NOISE[1],
    }
)


@pytest.fixture(scope="module")
def first_fit():
    return Surrogate(MLMRegressor(smoothing="auto"), max_ridges=2, random_state=0).fit(X, Y)


@pytest.fixture
def surrogate(first_fit):
    return deepcopy(first_fit)


def plan_of(**decide):
    return read_plan({"inputs": DISCRETE} | decide, X, Y)


@pytest.mark.parametrize("within", ["box", "hull", "near"])
def test_the_answer_is_the_best_of_all_combinations(surrogate, within):
    plan = plan_of(
        maximize={"Size": -1, "grade": -1.3, "wear": -0.5, "maker": {"BOLT": -0.7}},
        within=within,
        inputs=DISCRETE | {"maker": ["acme", "bolt"]},
        require=[{"terms": {"strength": -2, "size": 1}, "max": -19, "chance": 0.9}],
    )

    answer = solve_plan(plan, surrogate, "highs")

    rows, surrogate = X[X.maker != "crux"].drop_duplicates(), answer.model.predictor.surrogate
    weak = surrogate.predict_quantiles(rows, [0.1])[:, 0, 0]
    cost = rows["size"] + 1.3 * rows.grade + 0.7 * (rows.maker == "bolt")
    cost = (cost + 0.5 * surrogate.predict(rows)[:, 1])[rows["size"] - 2 * weak <= -19]
    assert 1 < len(cost) < len(rows)
    assert answer.report.inputs == rows.loc[cost.idxmin()].to_dict()
    assert answer.result.objective == pytest.approx(-cost.min())


def test_a_chance_is_shared_among_targets_and_sides(surrogate):
    both = {"name": "r", "terms": {"strength": 1, "wear": -2}, "min": -9, "max": 9, "chance": 0.8}
    m = build_plan(plan_of(minimize="wear", require=[both]), surrogate)
    m.predictor.inputs.set_values({"size": 3, "grade": 1.5})
    m.predictor.choice.set_values({("maker", each): each == "acme" for each in GRID["maker"]}, True)
    m.predictor.settle()

    [(low, high)] = surrogate.predict_quantiles(m.predictor.chosen(), [0.05, 0.95])

    assert pyo.value(m.require["r", "min"].body) == pytest.approx(low[0] - 2 * high[1])
    assert pyo.value(m.require["r", "max"].body) == pytest.approx(high[0] - 2 * low[1])


def test_an_impossible_demand_is_named_with_the_most_that_is_possible(surrogate):
    strong = {"name": "strong", "terms": "strength", "min": 15}
    plan = plan_of(minimize="wear", inputs=DISCRETE | {"size": 2}, require=[strong])

    answer = solve_plan(plan, surrogate)

    assert answer.report is None
    assert {"strong: strength at least 15", "size: fixed at 2"} <= set(answer.conflict)
    [shortfall] = answer.shortfalls
    refined = answer.model.predictor.surrogate
    assert shortfall.reached == pytest.approx(refined.predict(X[X["size"] == 2])[:, 0].max())
    assert f"The most that strong can reach is {shortfall.reached:.6g}" in repr(answer)


def test_an_input_leaves_the_data_only_where_the_plan_says_so(surrogate):
    plan = plan_of(maximize={"size": 1, "grade": 1}, inputs={"size": {"max": 6}})

    report = solve_plan(plan, surrogate).report

    assert (report.inputs["size"], report.inputs["grade"], report.outside) == (6, 4, ["size"])


def test_ctrl_c_keeps_the_answer_so_far(surrogate):
    def interrupt(_):
        raise KeyboardInterrupt

    answer = solve_plan(plan_of(maximize="strength"), surrogate, on_round=interrupt)

    assert answer.to_dict()["status"] == "limit_reached"
    assert answer.report.inputs == {"size": 5, "grade": 4.0, "maker": "bolt"}


def requiring(**keys):
    return {"require": [{"terms": {"wear": 1}} | keys]}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"minimise": "wear"}, "Did you mean 'minimize'?"),
        ({"maximize": "wear"}, "either minimize or maximize"),
        ({"minimize": {"waer": 1}}, "'waer' in minimize. Did you mean 'wear'?"),
        ({"minimize": {"wear": "1"}}, "The weight of 'wear' in minimize must be a number"),
        ({"minimize": {"wear": np.nan}}, "not nan"),
        ({"minimize": {"wear": 0}}, "a weight that is not 0"),
        ({"minimize": {"wear": 1, "Wear": 1}}, "twice"),
        ({"minimize": {"maker": 1}}, "needs a weight by value"),
        ({"within": "hul"}, "Did you mean 'hull'?"),
        ({"inputs": {"wear": {"max": 1}}}, "is a target"),
        ({"inputs": {"size": {"mni": 1}}}, "Unknown key 'mni' in 'size'"),
        ({"inputs": {"size": {"min": 3, "max": 2}}}, "min = 3, above max = 2"),
        ({"inputs": {"size": {"min": 9}}}, "Give it both min and max"),
        ({"inputs": {"size": 9}, "within": "hull"}, "Remove within = 'hull'"),
        ({"inputs": {"size": {"min": 1.2, "max": 1.8, "integer": True}}}, "no whole number"),
        ({"inputs": {"size": {"values": [1, 4], "max": 3}}}, "lists 4"),
        ({"inputs": {"size": []}}, "one value or more"),
        ({"inputs": {"maker": "acne"}}, "Did you mean 'acme'?"),
        ({"inputs": {"maker": {"min": 1}}}, "is text"),
        ({"require": {"max": 1}}, "double brackets"),
        (requiring(), "requirement 1 needs min, max"),
        (requiring(max=1, chance=90), "not 90"),
        (requiring(equals=1, chance=0.9), "one exact value"),
        (requiring(terms={"size": 1}, max=1, chance=0.9), "names no target"),
    ],
)
def test_a_mistake_is_named(change, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read_plan({"minimize": "wear"} | change, X, Y)
