"""Queries that a model knows little about must not get a confident answer."""

import pickle

import numpy as np
import pandas as pd
import pytest

from optmlm import MLMRegressor
from optmlm.errors import CalibrationWarning, UnseenValueWarning

MODELS = pytest.mark.parametrize(
    "make", [MLMRegressor, MLMRegressor.accurate], ids=["plain", "accurate"]
)


def sales(n_rows, seed, missing=0.0):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(n_rows, 2)), columns=["area", "noise"])
    X["town"] = random.choice(["a", "b", "c"], n_rows)
    y = 5 * X.area + X.town.map({"a": -6, "b": 0, "c": 6}) + random.normal(size=n_rows)
    return X.assign(area=X.area.mask(random.random(n_rows) < missing)), y


def covered(model, X, y):
    return y.between(*model.predict_interval(X, 0.9).T).mean()


@MODELS
def test_rows_with_gaps_and_complete_rows_are_each_covered(make):
    model, (X, y) = make(random_state=0).fit(*sales(150, 0, missing=0.15)), sales(600, 1)

    assert 0.83 < covered(model, X.assign(area=np.nan), y) < 0.99
    assert 0.83 < covered(model, X, y) < 0.97


@MODELS
def test_what_training_never_saw_widens_by_what_its_column_is_worth(make):
    model, (X, y) = make(random_state=0).fit(*sales(100, 0)), sales(300, 1)

    def deviation(**changes):
        with pytest.warns(UnseenValueWarning):
            return np.median(model.predict(X.assign(**changes), return_std=True)[1])

    assert deviation(area=np.nan) == pytest.approx(np.sqrt(25 + 1), rel=0.25)
    assert deviation(town="new") == pytest.approx(np.sqrt(24 + 1), rel=0.25)
    assert deviation(noise=np.nan) < 2
    with pytest.warns(UnseenValueWarning):
        assert covered(model, X.assign(area=np.nan), y) > 0.8


def test_a_rows_interval_owes_nothing_to_other_rows_or_earlier_calls():
    model, (X, _) = MLMRegressor(30, random_state=0).fit(*sales(80, 0, 0.2)), sales(300, 1, 0.5)

    together = model.predict_interval(X, 0.8)

    copy = pickle.loads(pickle.dumps(model))
    assert copy.predict_interval(X[280:], 0.8) == pytest.approx(together[280:])


def test_deviations_and_scenarios_from_a_few_rows_are_doubted():
    model = MLMRegressor().fit([[0], [1]], [0, 1])

    with pytest.warns(CalibrationWarning, match="this model has 2"):
        model.predict([[0.5]], return_std=True)
    with pytest.warns(CalibrationWarning, match="this model has 2"):
        model.sample([[0.5]], 5)


def test_a_column_that_is_left_out_has_no_weight():
    X, y = sales(30, 0)

    weights = MLMRegressor().fit(X.assign(id=range(30)), y).feature_weights_

    assert weights.tolist() == pytest.approx([1 / 3, 1 / 3, 1 / 3, 0])
