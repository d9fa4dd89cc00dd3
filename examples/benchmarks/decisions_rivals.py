"""Boosted trees and a ReLU network, embedded by OMLT and solved by HiGHS. Needs omlt, skl2onnx."""

import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import highspy
import numpy as np
import pyomo.environ as pyo
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, ShuffleSplit
from sklearn.neural_network import MLPRegressor

CPU_LIMIT = 20


def trees(instance):
    from omlt.gbt import GBTBigMFormulation, GradientBoostedTreeModel
    from skl2onnx import to_onnx

    model = GradientBoostingRegressor(random_state=0).fit(instance.X, instance.y)
    box = dict.fromkeys(range(instance.n_inputs), (0.0, 1.0))
    graph = to_onnx(model, instance.X[:1].astype(np.float32))
    return GBTBigMFormulation(GradientBoostedTreeModel(graph, scaled_input_bounds=box))


def network(instance):
    """Two layers of 32, with the weight penalty that does best on a fifth of the rows."""
    from omlt.neuralnet import NetworkDefinition, ReluBigMFormulation
    from omlt.neuralnet.layer import DenseLayer, InputLayer

    search = GridSearchCV(
        MLPRegressor(hidden_layer_sizes=(32, 32), solver="lbfgs", max_iter=500, random_state=0),
        {"alpha": [0.03, 0.3, 1]},
        cv=ShuffleSplit(1, test_size=0.2, random_state=0),
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = search.fit((instance.X - 0.5) * 12**0.5, instance.y).best_estimator_
    weights, biases = model.coefs_, model.intercepts_
    weights[0] = weights[0] * 12**0.5
    biases[0] = biases[0] - 0.5 * weights[0].sum(axis=0)

    net = NetworkDefinition(scaled_input_bounds=dict.fromkeys(range(instance.n_inputs), (0.0, 1.0)))
    net.add_layer(previous := InputLayer([instance.n_inputs]))
    for weight, bias, activation in zip(weights, biases, ["relu", "relu", "linear"], strict=True):
        layer = DenseLayer([len(weight)], [len(bias)], weight, bias, activation=activation)
        net.add_layer(layer)
        net.add_edge(previous, layer)
        previous = layer
    return ReluBigMFormulation(net)


def maximise(instance, rival):
    """The true regret of the rival's choice under the budget, and the solver's CPU seconds."""
    from omlt import OmltBlock

    m = pyo.ConcreteModel()
    m.x, m.rival = pyo.Var(range(instance.n_inputs), bounds=(0, 1)), OmltBlock()
    m.rival.build_formulation(rival(instance))
    m.same = pyo.Constraint(m.x.index_set(), rule=lambda m, j: m.x[j] == m.rival.inputs[j])
    m.budget = pyo.Constraint(expr=instance.prices @ list(m.x.values()) <= instance.budget)
    m.outcome = pyo.Objective(expr=m.rival.outputs[0], sense=pyo.maximize)

    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    highs.setOptionValue("threads", 1)
    with TemporaryDirectory() as folder:
        m.write(path := str(Path(folder, "rival.lp")), io_options={"symbolic_solver_labels": True})
        highs.readModel(path)
    started = process_time()
    highs.cbMipInterrupt.subscribe(lambda e: e.interrupt(process_time() - started > CPU_LIMIT))
    highs.run()
    seconds, values = process_time() - started, highs.getSolution().col_value
    x = np.array([values[highs.getColByName(f"x({j})")[1]] for j in m.x])
    proved = highs.getModelStatus() == highspy.HighsModelStatus.kOptimal
    return {"regret": instance.regret(x), "solve": seconds, "proved": proved}
