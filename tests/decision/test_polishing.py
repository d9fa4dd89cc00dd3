"""What a time limit leaves of an exact encoding that the solver could not finish."""

import numpy as np
import pyomo.environ as pyo
import pytest
from sklearn.ensemble import GradientBoostingRegressor

from optmlm import add_predictor, optimize
from optmlm.decision import polishing

X = np.random.default_rng(0).uniform(0, 100, (300, 4))
TREES = GradientBoostingRegressor(n_estimators=15, random_state=0).fit(X, np.sqrt(X) @ [1, 2, 3, 4])


@pytest.fixture
def cheapest(monkeypatch):
    """The solve of the whole model gets no time."""
    monkeypatch.setattr(polishing, "SHARE", 1.0)
    m = pyo.ConcreteModel()
    m.x = pyo.Var(range(4), bounds=(0, 100))
    m.x[0].domain = pyo.Integers
    m.enough = pyo.Constraint(expr=add_predictor(m, TREES, m.x).outputs[0] >= 70)
    m.cost = pyo.Objective(expr=sum(m.x.values()))
    return m


def test_small_milps_find_an_answer_where_the_whole_one_found_none(cheapest):
    result = optimize(cheapest, "highs", time_limit=600)

    assert (result.status, result.reason, result.bound) == ("limit_reached", "time_limit", None)
    assert TREES.predict(cheapest.predictor.chosen())[0] >= 70
    assert result.objective < X[TREES.predict(X) >= 70].sum(axis=1).min()


def test_ctrl_c_keeps_the_polished_answer(cheapest, monkeypatch):
    answers = polishing._better_answers

    def interrupted(*arguments):
        yield next(answers(*arguments))
        raise KeyboardInterrupt

    monkeypatch.setattr(polishing, "_better_answers", interrupted)

    result = optimize(cheapest, "highs", time_limit=600)

    assert (result.reason, result.objective) == ("interrupted", pyo.value(cheapest.cost))
