"""The same fitted trees and networks, embedded by optmlm, OMLT and PySCIPOpt-ML.

    python examples/benchmarks/own_models.py DATA [--solver highs] [--cache FOLDER]

Times are CPU seconds on one thread, from the fitted model to the answer. Needs lightgbm, omlt,
onnxmltools, pyscipopt, pyscipopt-ml and skl2onnx.
"""

import argparse
import json
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from time import process_time

import highspy
import joblib
import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pyscipopt
from lightgbm import LGBMRegressor
from omlt import OmltBlock
from omlt.gbt import GBTBigMFormulation, GradientBoostedTreeModel
from omlt.neuralnet import NetworkDefinition, ReluBigMFormulation
from omlt.neuralnet.layer import DenseLayer, InputLayer
from onnxmltools import convert_lightgbm
from onnxmltools.convert.common.data_types import FloatTensorType
from own_models_instances import INSTANCES, fitted
from pyscipopt_ml import add_predictor_constr
from scipy.stats import gmean
from skl2onnx import to_onnx
from sklearn.neural_network import MLPRegressor
from threadpoolctl import threadpool_limits

from optmlm import SolverConfig, add_predictor, optimize

LIMIT = 20
SCIP_LIMIT = {"timing/clocktype": 1, "limits/time": LIMIT}


def in_pyomo(job, embed):
    m = pyo.ConcreteModel()
    m.x, m.rows = pyo.VarList(), pyo.ConstraintList()

    def variable(lower, upper):
        x = m.x.add()
        x.bounds = lower, upper
        return x

    goal = job.pose(variable, m.rows.add, lambda x: embed(m, x))
    m.goal = pyo.Objective(expr=goal, sense=pyo.maximize)
    return m


def with_optmlm(job, model, solver):
    m = in_pyomo(job, lambda m, x: add_predictor(m, model, x).outputs[0])
    if solver == "scip":
        result = optimize(m, SolverConfig("scip", threads=1, options=SCIP_LIMIT))
    else:
        result = optimize(m, SolverConfig("highs", threads=1, time_limit=LIMIT))
    return result.objective, result.status == "optimal"


def omlt_formulation(model, box):
    n = len(box)
    if isinstance(model, MLPRegressor):
        net = NetworkDefinition(scaled_input_bounds=box)
        net.add_layer(previous := InputLayer([n]))
        for weight, bias in zip(model.coefs_, model.intercepts_, strict=True):
            activation = "linear" if weight is model.coefs_[-1] else "relu"
            layer = DenseLayer([len(weight)], [len(bias)], weight, bias, activation=activation)
            net.add_layer(layer)
            net.add_edge(previous, layer)
            previous = layer
        return ReluBigMFormulation(net)
    if isinstance(model, LGBMRegressor):
        graph = convert_lightgbm(model, initial_types=[("x", FloatTensorType([None, n]))])
    else:
        graph = to_onnx(model, np.zeros((1, n), np.float32))
    return GBTBigMFormulation(GradientBoostedTreeModel(graph, scaled_input_bounds=box))


def with_omlt(job, model, solver):
    formulations = []

    def embed(m, x):
        m.add_component(f"model_{len(formulations)}", block := OmltBlock())
        formulations.append(omlt_formulation(model, {j: each.bounds for j, each in enumerate(x)}))
        block.build_formulation(formulations[-1])
        for j, each in enumerate(x):
            m.rows.add(each == block.inputs[j])
        return block.outputs[0]

    m = in_pyomo(job, embed)
    with TemporaryDirectory() as folder:
        m.write(path := str(Path(folder, "omlt.lp")))
        if solver == "scip":
            scip = pyscipopt.Model()
            scip.hideOutput()
            scip.readProblem(path)
            return by_scip(scip)
        highs = highspy.Highs()
        for option, value in {"output_flag": False, "threads": 1, "time_limit": LIMIT}.items():
            highs.setOptionValue(option, value)
        highs.readModel(path)
    highs.run()
    value = highs.getObjectiveValue()
    proved = highs.getModelStatus() == highspy.HighsModelStatus.kOptimal
    return value if np.isfinite(value) else None, proved


def with_pyscipopt_ml(job, model, _):
    scip = pyscipopt.Model()
    scip.hideOutput()

    def embed(x):
        prefix = f"model_{scip.getNVars()}_"
        added = add_predictor_constr(scip, model, np.array([x]), unique_naming_prefix=prefix)
        return added.output[0][0]

    goal = job.pose(lambda lower, upper: scip.addVar(lb=lower, ub=upper), scip.addCons, embed)
    scip.setObjective(goal, "maximize")
    return by_scip(scip)


def by_scip(scip):
    scip.setParams(SCIP_LIMIT)
    scip.optimize()
    return scip.getObjVal() if scip.getNSols() else None, scip.getStatus() == "optimal"


TOOLS = {"optmlm": with_optmlm, "OMLT": with_omlt, "PySCIPOpt-ML": with_pyscipopt_ml}


def measured(name, tool, arguments):
    path = arguments.cache / f"{name}, {tool}, {arguments.solver}.json"
    if not path.exists():
        job, model = joblib.Memory(arguments.cache, verbose=0).cache(fitted)(name, arguments.data)
        started = process_time()
        objective, proved = TOOLS[tool](job, model, arguments.solver)
        found = {"seconds": process_time() - started, "objective": objective, "proved": proved}
        path.write_text(json.dumps(found), encoding="utf-8")
        print(name, tool, found, flush=True)
    return {"instance": name, "tool": tool} | json.loads(path.read_text(encoding="utf-8"))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds decisions/ and regression/")
    parser.add_argument("--solver", choices=["scip", "highs"], default="scip")
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=list(TOOLS))
    parser.add_argument("--cache", type=Path, default=Path(gettempdir(), "optmlm_own_models"))
    arguments = parser.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)
    tools = [t for t in arguments.tools if arguments.solver == "scip" or t != "PySCIPOpt-ML"]
    with threadpool_limits(1):
        runs = pd.DataFrame(measured(name, t, arguments) for name in INSTANCES for t in tools)
    table = runs.pivot(index="instance", columns="tool").loc[list(INSTANCES)]
    print(table.to_string(float_format="{:.6g}".format))
    if "optmlm" in tools and len(tools) > 1:
        ratios = table.seconds.optmlm / table.seconds.drop(columns="optmlm").min(axis=1)
        print(f"Our time over the better rival's, geometric mean: {gmean(ratios):.2f}")


if __name__ == "__main__":
    main()
