"""Each kind of model, written exactly: the solver's values are the model's own `predict`."""

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest

from optmlm import add_predictor, optimize
from optmlm.embedding.readers import read_model
from tests.embedding import zoo

TABULATED = ("polynomial in some", "catboost, ctr")


def library(model, X):
    """A model's own predictions or probabilities, as a function of rows."""
    plain = read_model(model)
    return lambda rows: plain.ask(rows.set_axis(X.columns, axis=1))


def open_block(model, X, y, seed):
    """Every input is open: two are real, one is whole, and the rest are categories."""
    random, m = np.random.default_rng(seed), pyo.ConcreteModel()
    features = read_model(model).features
    numbers = [X.columns[j] for j, each in enumerate(features) if each.kind == "number"]
    ends = {j: (float(np.nanmin(X[j])), float(np.nanmax(X[j]))) for j in numbers}
    whole = {j: pyo.Reals if (X[j].dropna() % 1).any() else pyo.Integers for j in numbers}
    m.x = pyo.Var(numbers, bounds=ends, domain=whole)
    inputs = [m.x[j] if j in numbers else None for j in X.columns]
    block = add_predictor(m, model, inputs, data=(X, y))

    count = 3000
    sample = X.iloc[random.integers(len(X), size=count)].reset_index(drop=True)
    for j in X.columns:
        seen = X[j].dropna().sample(count, replace=True, random_state=random).array
        sample[j] = random.uniform(*ends[j], count) if whole.get(j) is pyo.Reals else seen
    prices = pd.Series(random.normal(0, 0.05, len(numbers)), numbers)
    m.cost = pyo.Expression(expr=sum(prices[j] * m.x[j] for j in numbers))
    m.limit = pyo.Constraint(expr=sum(m.x[j] for j in numbers[:2]) <= 2.5)
    sample = sample[sample[numbers[:2]].sum(axis=1) <= 2.5]
    return m, block, sample, sample[numbers].to_numpy(float) @ prices


@pytest.mark.parametrize("name", zoo.names())
def test_the_optimum_is_the_models_own_and_no_sampled_point_beats_it(name):
    model, X, y = zoo.ZOO[name]()
    seed, ask, plain = sum(name.encode()), library(model, X), read_model(model)
    m, block, sample, costs = open_block(model, X, y, seed)
    sense = (pyo.minimize, pyo.maximize)[seed % 2]
    if plain.classes is None:
        results = [*block.outputs.values()]
    elif plain.link.kind == "none":
        results = [block.predicts(each) for each in plain.classes]
        ask = lambda rows: np.eye(len(results))[plain.classify(rows)]  # noqa: E731
    else:
        results = [block.probabilities[each] for each in plain.classes]
    m.goal = pyo.Objective(expr=results[-1] + m.cost, sense=sense)

    result = optimize(m, "highs")

    values = ask(sample)
    spread = values.std(axis=0).max() + np.abs(values).max() * ("xgb" in name.lower())
    assert (result.status, block.encoding == "curve") == ("optimal", name in TABULATED)
    assert [each.value for each in results] == pytest.approx(
        ask(block.chosen())[0], abs=1e-6 * spread
    )
    assert int(sense) * result.objective <= (int(sense) * (values[:, -1] + costs)).min() + 1e-5
