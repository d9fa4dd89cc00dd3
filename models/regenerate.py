"""Write each formulation's small instance again."""

from dataclasses import replace
from pathlib import Path

import networkx as nx
import numpy as np
import pyomo.environ as pyo
from sklearn.dummy import DummyRegressor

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


def main(folder: Path) -> None:
    path = nx.Graph([(0, 1, {"weight": 3}), (1, 2, {"weight": 1}), (2, 3, {"weight": 2})])
    anchors = [[0, 0], [6, 0], [6, 8], [0, 8], [3, 9]]
    instances = {
        "lp/instance.lp": multilateration([0, 10, 4], [2, 3, 9], "lp"),
        "lp/instance.mps": multilateration([0, 10, 4], [2, 3, 9], "lp"),
        "milp/instance.lp": multilateration([0, 10, 4], [2, 3, 9], "milp"),
        "nlp/instance.nl": multilateration([0, 8], [3, 5], "nlp"),
        "ground_state/instance.lp": graph.ground_state(path, {0: "a", 3: "b"}),
        "surrogate/instance.lp": tent(),
        "positioning/instance.nl": locate(anchors, [5, 5, 5, 7.5, 5], 0.1).problem(0),
    }
    for name, problem in instances.items():
        (folder / name).parent.mkdir(exist_ok=True)
        problem.write(folder / name)


if __name__ == "__main__":
    main(Path(__file__).parent)
