"""Intervals and scenarios keep the model's constraints."""

from copy import copy

import numpy as np
import pytest
from scipy.optimize import LinearConstraint

from optmlm import MLMRegressor, datasets

TABLE = datasets.buildings(90)
X, Y = TABLE.iloc[:, :-2], TABLE.iloc[:, -2:]


@pytest.fixture(scope="module", params=["plain", "accurate"])
def free(request):
    make = MLMRegressor if request.param == "plain" else MLMRegressor.accurate
    return make(n_references=20, random_state=0).fit(X[:70], Y[:70])


@pytest.mark.parametrize(
    ("matrix", "lower", "upper", "bounds"),
    [
        ([[1, 1]], -np.inf, 35, None),
        ([[1, 1]], -np.inf, 35, (12, None)),
        ([[1, 1]], 40, 40, (0, 25)),
        ([[1, 1], [1, -1]], [30, -1], [45, 1], None),
    ],
)
def test_scenarios_are_feasible_and_intervals_hold_the_prediction(
    free, matrix, lower, upper, bounds
):
    rows = LinearConstraint(matrix, lower, upper)
    model = copy(free).set_params(constraints=rows, bounds=bounds)
    predictions, deviations = model.predict(X[70:], return_std=True)

    scenarios = model.sample(X[70:], 3000, random_state=0)
    low, high = model.predict_interval(X[70:], 0.8).swapaxes(0, 1)

    sums = scenarios @ np.transpose(matrix)
    assert ((sums >= rows.lb - 1e-6) & (sums <= rows.ub + 1e-6)).all()
    assert scenarios.min() >= (bounds or [-np.inf])[0]
    assert ((low <= predictions + 1e-9) & (predictions <= high + 1e-9)).all()
    assert np.mean((low - 1e-6 <= scenarios) & (scenarios <= high + 1e-6)) > 0.78
    assert scenarios.std(axis=0) == pytest.approx(deviations, rel=0.2, abs=0.01)
    assert np.median(high - low) > 0.1


def test_a_constraint_that_never_binds_changes_nothing(free):
    model = copy(free).set_params(constraints=LinearConstraint([1, 1], ub=1e4))

    assert model.predict_interval(X[70:]) == pytest.approx(free.predict_interval(X[70:]), abs=1e-5)


def test_a_row_whose_bounds_break_the_constraint_has_no_outcomes(free):
    model = copy(free).set_params(constraints=LinearConstraint([1, 1], ub=35))

    found = model.predict_interval(X[:2], 0.8, bounds=([[0, 0], [20, 20]], None))

    assert np.isnan(found).all(axis=(1, 2)).tolist() == [False, True]


@pytest.mark.parametrize("formulation", ["lp", "milp"])
def test_even_a_narrow_interval_holds_the_prediction(free, formulation):
    model = copy(free).set_params(formulation=formulation)

    low, high = model.predict_interval(X, 0.02).swapaxes(0, 1)

    assert ((low <= model.predict(X)) & (model.predict(X) <= high)).all()
