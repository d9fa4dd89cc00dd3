"""How good the decisions are, beside those of boosted trees and a ReLU network.

    python examples/benchmarks/decisions.py [--seeds 3] [--cache FOLDER] [--again]

Each result is kept in the cache, so a run can be resumed. `--again` recomputes optmlm's alone.
Seconds are CPU seconds on one thread.
"""

import json
from argparse import ArgumentParser
from functools import partial
from itertools import product
from pathlib import Path
from time import process_time

import decisions_rivals as rivals
import numpy as np
import pandas as pd
import pyomo.environ as pyo
from decisions_truths import DEVELOPMENT, HELD_OUT, NOISE, Instance
from scipy.stats import norm

from optmlm import SolverConfig, Surrogate, add_predictor, optimize, solve

HIGHS = SolverConfig("highs", threads=1)


def timed(work, *arguments):
    started = process_time()
    return work(*arguments), process_time() - started


def embedded(instance, surrogate):
    m = pyo.ConcreteModel()
    m.x = pyo.Var(range(instance.n_inputs), bounds=(0, 1))
    m.cost = pyo.Expression(expr=instance.prices @ list(m.x.values()))
    return m, add_predictor(m, surrogate, m.x)


def chosen(m):
    return np.array([x.value for x in m.x.values()])


def ours(instance):
    surrogate, fit = timed(lambda: Surrogate(random_state=0).fit(instance.X, instance.y))
    m, block = embedded(instance, surrogate)
    m.budget = pyo.Constraint(expr=m.cost <= instance.budget)
    m.outcome = pyo.Objective(expr=block.outputs[0], sense=pyo.maximize)
    first, solving = timed(lambda: solve(m, HIGHS))
    row = {"fit": fit, "solve": solving, "first regret": instance.regret(chosen(m))}
    best, row["optimize"] = timed(lambda: optimize(m, HIGHS))
    row |= {"regret": instance.regret(chosen(m)), "rounds": best.rounds}
    row["mismatch"] = abs(block.outputs[0].value - block.surrogate.predict([chosen(m)])[0])

    promised = promise(instance, surrogate)
    return (
        row | promised | {"proved": first.status == best.status == "optimal" and promised["made"]}
    )


def promise(instance, surrogate):
    """The cheapest inputs whose 0.1 quantile meets the demand, and their true chance of that."""
    m, block = embedded(instance, surrogate)
    m.enough = pyo.Constraint(expr=block.quantile(0.1)[0] >= instance.demand)
    m.cheapest = pyo.Objective(expr=m.cost)
    result, seconds = timed(optimize, m, HIGHS)
    row = {"chance": seconds, "made": result.status == "optimal"}
    if result.objective is not None:
        row["met"] = norm.cdf(instance.truth(chosen(m))[0], instance.demand, NOISE)
        row["cost"] = result.objective / instance.cheapest_row
    return row


METHODS = {
    "optmlm": ours,
    "trees": partial(rivals.maximise, rival=rivals.trees),
    "network": partial(rivals.maximise, rival=rivals.network),
}


def results(seeds, cache, again):
    cache.mkdir(parents=True, exist_ok=True)
    for seed, name, method in product(range(seeds), DEVELOPMENT | HELD_OUT, METHODS):
        path = cache / f"{method}-{name}-{seed}.json"
        if not path.exists() or (again and method == "optmlm"):
            path.write_text(json.dumps(METHODS[method](Instance.named(name, seed))))
        yield {"function": name, "method": method} | json.loads(path.read_text())


def show(rows):
    by_function = rows.pivot_table(index="function", columns="method", sort=False)
    own = rows[rows.method == "optmlm"]
    table = pd.concat(
        {
            "regret": by_function["regret"].assign(unrefined=by_function["first regret"]),
            "seconds": by_function["solve"].assign(optimize=by_function["optimize"]),
            "demand": own.groupby("function")[["met", "cost"]].mean(),
        },
        axis=1,
    )
    table.loc["mean"] = table.mean()
    print(table.round(3).to_string())
    print(f"least met {own.met.min():.2f}; largest mismatch {own.mismatch.max():.1g}")
    print(f"mean fit {own.fit.mean():.1f} s; mean rounds {own.rounds.mean():.1f}")
    print("proved:", rows.groupby("method").proved.mean().to_dict())


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--cache", type=Path, default=Path(".decisions_cache"))
    parser.add_argument("--again", action="store_true")
    rows = pd.DataFrame(results(**vars(parser.parse_args())))
    for title, half in {"Development": DEVELOPMENT, "Held out": HELD_OUT}.items():
        print(f"\n{title}")
        show(rows[rows.function.isin(half)])


if __name__ == "__main__":
    main()
