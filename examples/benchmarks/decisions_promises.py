"""How often a promise of 90% is truly met, with few rows, correlated inputs and wild targets.

python examples/benchmarks/decisions_promises.py [--seeds 2] [--rows 20 60 400]
"""

import warnings
from argparse import ArgumentParser
from itertools import product

import pandas as pd
from decisions import promise
from decisions_truths import DEVELOPMENT, HELD_OUT, Instance
from threadpoolctl import threadpool_limits

from optmlm import Surrogate
from optmlm.errors import OptmlmWarning

HALVES = {"development": DEVELOPMENT, "held out": HELD_OUT}
DESIGNS = "uniform", "correlated", "wild"


def promises(seeds, rows):
    for half, n_rows, (k, design), seed in product(HALVES, rows, enumerate(DESIGNS), range(seeds)):
        for name in HALVES[half]:
            instance = Instance.named(name, 100 * (k + 1) + seed, n_rows, design)
            surrogate = Surrogate(random_state=0).fit(instance.X, instance.y)
            yield {"half": half, "rows": n_rows, "design": design} | promise(instance, surrogate)


def show(table, by):
    summary = table.assign(under_half=table.met < 0.5).groupby(by, sort=False)
    figures = {
        "instances": ("made", "size"),
        "promises": ("met", "count"),
        "proved": ("made", "sum"),
    }
    figures |= {
        "met": ("met", "mean"),
        "under 50%": ("under_half", "sum"),
        "cost": ("cost", "mean"),
    }
    print(summary.agg(**figures).round(3).to_string())


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--rows", type=int, nargs="+", default=[20, 60, 400])
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=OptmlmWarning):
        found = pd.DataFrame(promises(**vars(parser.parse_args())))
    show(found, ["half", "rows"])
    show(found, ["design"])
