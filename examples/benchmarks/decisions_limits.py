"""How a decision's time and size grow, and a check against enumeration on a public table.

    python examples/benchmarks/decisions_limits.py energy_efficiency.csv [--time-limit 60]

The table is that of Tsanas and Xifara (2012). The check needs cbc and pyscipopt. Seconds are CPU
seconds on one thread.
"""

import re
import subprocess
from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import pyomo.environ as pyo
from decisions import HIGHS, timed
from decisions_truths import Instance, slanted_ridge

from optmlm import Problem, Surrogate, add_predictor, optimize

CASES = {
    (10, 400): [(1, None), (1, "hull"), (1, "near"), (4, None), (12, None)],
    (30, 400): [(1, None)],
    (10, 10_000): [(1, None), (1, "hull"), (1, "near")],
}
"""By inputs and rows: numbers of blocks, each with a region."""
SHAPE = ["relative_compactness", "surface_area", "wall_area", "roof_area", "overall_height"]
COOLING_CAP, GLAZING_WORTH = 20, 20


def sharing_a_budget(instance, surrogate, n_blocks, within):
    m, inputs = pyo.ConcreteModel(), range(instance.n_inputs)
    m.x = pyo.Var(range(n_blocks), inputs, bounds=(0, 1))
    blocks = [add_predictor(m, surrogate, m.x[b, :], within=within) for b in range(n_blocks)]
    spent = sum(instance.prices[j] * x for (_, j), x in m.x.items())
    m.budget = pyo.Constraint(expr=spent <= n_blocks * instance.budget)
    worth = sum((1 + b / n_blocks) * block.outputs[0] for b, block in enumerate(blocks))
    m.worth = pyo.Objective(expr=worth, sense=pyo.maximize)
    return m


def growth(time_limit):
    print("inputs    rows blocks within  fit s binaries optimize s rounds status, gap")
    for (n_inputs, n_rows), cases in CASES.items():
        instance = Instance(slanted_ridge, n_inputs, 0, n_rows)
        fitted, fit = timed(lambda i=instance: Surrogate(random_state=0).fit(i.X, i.y))
        for n_blocks, within in cases:
            m = sharing_a_budget(instance, fitted, n_blocks, within)
            result, seconds = timed(lambda m=m: optimize(m, HIGHS, time_limit=time_limit))
            binaries = sum(v.is_binary() for v in m.component_data_objects(pyo.Var))
            print(
                f"{n_inputs:6} {n_rows:7} {n_blocks:6} {within or '':6} {fit:6.1f} {binaries:8} "
                f"{seconds:10.1f} {result.rounds:6} {result.status}, {result.gap}",
                flush=True,
            )


def building(table, surrogate):
    """The least heating, less the worth of daylight, among the table's shapes and settings."""
    groups = [SHAPE, ["orientation"], ["glazing_area"], ["glazing_area_distribution"]]
    options = [table[names].drop_duplicates() for names in groups]
    m, inputs = pyo.ConcreteModel(), {}
    m.use = pyo.Var(
        [(g, k) for g, each in enumerate(options) for k in each.index], within=pyo.Binary
    )
    m.one = pyo.Constraint(range(len(groups)), rule=lambda m, g: sum(m.use[g, :]) == 1)
    for g, each in enumerate(options):
        inputs |= {name: sum(v * m.use[g, k] for k, v in each[name].items()) for name in each}
    block = add_predictor(m, surrogate, inputs, within="box")
    m.cool = pyo.Constraint(expr=block.quantile(0.9)["cooling_load"] <= COOLING_CAP)
    m.goal = pyo.Objective(expr=block.outputs[0] - GLAZING_WORTH * inputs["glazing_area"])
    every = options[0]
    for each in options[1:]:
        every = every.merge(each, how="cross")
    return m, every


def against_enumeration(path):
    import pyscipopt

    table = pd.read_csv(path)
    surrogate = Surrogate(random_state=0).fit(table.iloc[:, :-2], table.iloc[:, -2:])
    m, every = building(table, surrogate)
    result, seconds = timed(lambda: optimize(m, HIGHS))
    print(f"optimize: {result.objective:.6f}, {result.status} in {seconds:.1f} s")
    surrogate = m.predictor.surrogate
    cool = surrogate.predict_quantiles(every, [0.9])[:, 0, 1] <= COOLING_CAP
    goals = surrogate.predict(every)[:, 0] - GLAZING_WORTH * every.glazing_area
    print(f"the best of {len(every)} designs: {goals[cool].min():.6f}")
    with TemporaryDirectory() as folder:
        for file in (Path(folder, "plan.lp"), Path(folder, "plan.mps")):
            Problem(m).write(file)
            log = subprocess.check_output(["cbc", file, "solve"], text=True)
            scip = pyscipopt.Model()
            scip.hideOutput()
            scip.readProblem(str(file))
            scip.optimize()
            cbc = float(re.search(r"Objective value: +(\S+)", log)[1])
            print(f"{file.name}: CBC {cbc:.6f}, SCIP {scip.getObjVal():.6f}", flush=True)


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("table")
    parser.add_argument("--time-limit", type=float, default=60)
    arguments = parser.parse_args()
    against_enumeration(arguments.table)
    growth(arguments.time_limit)
