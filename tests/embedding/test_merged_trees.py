"""Merging trees and narrowing their inputs keep the optimum that enumeration finds."""

from itertools import product

import numpy as np
import pyomo.environ as pyo
import pytest
from sklearn.ensemble import GradientBoostingRegressor

from optmlm import add_predictor, optimize, solve


@pytest.mark.parametrize("seed", range(3))
def test_merged_trees_agree_with_enumeration_as_the_constraints_change(seed):
    random, grid = np.random.default_rng(seed), np.array(list(product(range(8), repeat=3)))
    y = np.sin(grid @ random.normal(size=3) / 2) + grid[:, 0] * grid[:, 1] / 10
    model = GradientBoostingRegressor(n_estimators=25, max_depth=2, random_state=0).fit(grid, y)
    m = pyo.ConcreteModel()
    m.x = pyo.Var(range(3), bounds=(0, 7), domain=pyo.Integers)
    # Only the two together hold the first input to 3.
    m.rows = pyo.ConstraintList(rule=[m.x[0] <= m.x[1], m.x[0] + m.x[1] <= 6])
    block = add_predictor(m, model, m.x)
    m.goal = pyo.Objective(expr=block.outputs[0], sense=pyo.maximize)
    values, allowed = model.predict(grid), grid[:, :2].sum(axis=1) <= 6

    for run in (optimize, solve):
        best = values[allowed & (grid[:, 0] <= grid[:, 1])].max()
        assert run(m, "highs").objective == pytest.approx(best)
    assert len(block.trees.one_leaf) < 25

    m.rows[1].deactivate()
    for run in (optimize, solve):
        assert run(m, "highs").objective == pytest.approx(values[allowed].max())
