"""Without noise, the pieces' own misfit decides whether an interval holds."""

from itertools import product

import numpy as np
import pyomo.environ as pyo
import pytest

from optmlm import Surrogate, add_predictor, optimize
from optmlm.errors import CalibrationWarning


def test_intervals_hold_on_a_quiet_grid_and_warn_once_refined_for_another_place():
    random = np.random.default_rng(0)
    X = random.permutation(list(product(*(np.linspace(0, 1, n) for n in (5, 5, 6)))))
    y = np.sin(3 * X[:, 0] * X[:, 1]) + X[:, 2] ** 2 * X[:, 0] + random.normal(0, 0.002, 150)
    surrogate = Surrogate(random_state=0).fit(X[:100], y[:100])

    lower, upper = surrogate.predict_interval(X[100:], 0.9).T
    assert np.mean((lower < y[100:]) & (y[100:] < upper)) >= 0.8

    m = pyo.ConcreteModel()
    m.x = pyo.Var(range(3))
    block = add_predictor(m, surrogate, m.x, within="box")
    m.least = pyo.Objective(expr=block.outputs[0])
    optimize(m)
    with pytest.warns(CalibrationWarning) as caught:
        block.surrogate.predict_interval(X[100:], 0.9)
    assert any("refined this surrogate for another place" in str(w.message) for w in caught)
    assert surrogate.predict_interval(X[100:], 0.9).T.tolist() == [lower.tolist(), upper.tolist()]
