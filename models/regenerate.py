"""Write each formulation's small instance again."""

from dataclasses import replace
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pyomo.environ as pyo
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression
from sklearn.neural_network import MLPRegressor
from sklearn.tree import DecisionTreeRegressor

from optmlm import Problem, Surrogate, add_predictor, graph, locate, multilateration
from optmlm.surrogate.ridges import Ridges


def tent() -> Problem:
    """A surrogate whose pieces are set by hand: x0 + x1 − 2|x0 − 0.5| − |x0 + x1 − 1|."""
    surrogate = Surrogate(DummyRegressor(), random_state=0).fit([[0, 0], [1, 1]], [-1, 1])
    ridges = Ridges.linear(2, 2).with_knots(np.array([0]), np.array([0.5]))
    ridges = ridges.with_ridge(np.array([1, 1, 0]), np.array([1]))
    means, spreads = [0, 1, 1, -2, -1], [0.25, 0, 0, 0, 0]
    ridges = replace(ridges, coefficients=np.column_stack([means, spreads]))
    surrogate.fitted_ = replace(surrogate.fitted_, ridges=ridges)

    m = pyo.ConcreteModel("tent")
    m.x = pyo.Var([0, 1], bounds=(0, 1))
    block = add_predictor(m, surrogate, m.x)
    m.budget = pyo.Constraint(expr=m.x[0] + m.x[1] <= 0.75)
    m.outcome = pyo.Objective(expr=block.outputs[0], sense=pyo.maximize)
    return Problem(m)


CORNERS = pd.DataFrame({"dose": [0, 0, 4, 4], "heat": [0, 2, 0, 2]})


def best_inputs(name: str, model: object) -> Problem:
    """Maximise a model's prediction over 0 ≤ dose ≤ 4 and 0 ≤ heat ≤ 2, with dose + heat ≤ 3.5."""
    m = pyo.ConcreteModel(name)
    m.dose, m.heat = pyo.Var(bounds=(0, 4)), pyo.Var(bounds=(0, 2))
    m.budget = pyo.Constraint(expr=m.dose + m.heat <= 3.5)
    block = add_predictor(m, model, {"dose": m.dose, "heat": m.heat})
    m.outcome = pyo.Objective(expr=block.outputs[0], sense=pyo.maximize)
    return Problem(m)


def plane() -> Problem:
    """1 + 2 dose + 3 heat, set by hand, since a fit would leave its rounding."""
    model = LinearRegression().fit(CORNERS, [1, 7, 9, 15])
    model.coef_, model.intercept_ = np.array([2.0, 3.0]), 1.0
    return best_inputs("plane", model)


def tree() -> Problem:
    """Splits at dose = 2, and then on both sides at heat = 1."""
    return best_inputs("tree", DecisionTreeRegressor(random_state=0).fit(CORNERS, [1, 2, 6, 8]))


def network() -> Problem:
    """3 max(0, dose + heat − 1) − 2 max(0, dose − heat) − 5 max(0, heat − 1)."""
    model = MLPRegressor(hidden_layer_sizes=[3], random_state=0).partial_fit(CORNERS, np.zeros(4))
    model.coefs_ = [np.array([[1.0, 1, 0], [1, -1, 1]]), np.array([[3.0], [-2], [-5]])]
    model.intercepts_ = [np.array([-1.0, 0, -1]), np.zeros(1)]
    return best_inputs("network", model)


class Parabola:
    """A model that can only be asked."""

    def predict(self, X: pd.DataFrame) -> pd.Series:
        return X["dose"] * (6 - X["dose"])


def parabola() -> Problem:
    m = pyo.ConcreteModel("parabola")
    m.dose = pyo.Var(bounds=(0, 4), domain=pyo.Integers)
    block = add_predictor(m, Parabola(), {"dose": m.dose})
    m.outcome = pyo.Objective(expr=block.outputs[0] - 2 * m.dose, sense=pyo.maximize)
    return Problem(m)


def main(folder: Path) -> None:
    path = nx.Graph([(0, 1, {"weight": 3}), (1, 2, {"weight": 1}), (2, 3, {"weight": 2})])
    anchors = [[0, 0], [6, 0], [6, 8], [0, 8], [3, 9]]
    instances = {
        "lp/instance.lp": multilateration([0, 10, 4], [2, 3, 9], "lp"),
        "lp/instance.mps": multilateration([0, 10, 4], [2, 3, 9], "lp"),
        "milp/instance.lp": multilateration([0, 10, 4], [2, 3, 9], "milp"),
        "nlp/instance.nl": multilateration([0, 8], [3, 5], "nlp"),
        "ground_state/instance.lp": graph.ground_state(path, {0: "a", 3: "b"}),
        "linear/instance.lp": plane(),
        "trees/instance.lp": tree(),
        "relu/instance.lp": network(),
        "curve/instance.lp": parabola(),
        "surrogate/instance.lp": tent(),
        "positioning/instance.nl": locate(anchors, [5, 5, 5, 7.5, 5], 0.1).problem(0),
    }
    for name, problem in instances.items():
        (folder / name).parent.mkdir(exist_ok=True)
        problem.write(folder / name)


if __name__ == "__main__":
    main(Path(__file__).parent)
