"""How true a surrogate is to real tables, and the food baskets, whose true score is known.

    python examples/benchmarks/surrogates.py DATA [tables] [baskets]

Seconds are CPU seconds on one thread.
"""

from argparse import ArgumentParser
from pathlib import Path

import numpy as np
import pandas as pd
import pyomo.environ as pyo
from decisions import HIGHS, timed
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from threadpoolctl import threadpool_limits

from optmlm import Surrogate, add_predictor, optimize, solve

TABLES = {
    "regression/abalone": "rings",
    "regression/auto_price": "price",
    "regression/boston": "medv",
    "regression/breast_cancer": "time",
    "regression/cpu_small": "usr",
    "regression/energy_efficiency": "cooling_load",
    "regression/servo": "rise_time",
    "regression/stocks": "company10",
    "decisions/avocado": "units_sold",
    "decisions/baskets": "palatability",
    "decisions/red_wine": "quality",
    "experiments/arylation": "yield",
    "experiments/crossed_barrel": "toughness",
    "experiments/hplc": "peak_area",
    "experiments/solar_blend": "degradation",
}
MOST_ROWS = 1000
GROUPS = [
    ["Bulgur", "Maize", "Maize meal", "Rice", "Sorghum", "Wheat", "Wheat flour"],
    ["Beans", "Dates", "Lentils", "Chickpeas"],
    ["Oil"],
    ["CSB", "WSB", "Soya-fortified bulgur wheat", "Soya-fortified maize meal",
     "Soya-fortified sorghum grits", "Soya-fortified wheat flour"],
    ["Cheese", "Fish", "Meat", "DSM", "Milk"],
]  # fmt: skip
DEMAND, LEAST_COST = 0.5, 3260.8


def split(data, name):
    """Seven rows in ten train, up to 1,000, and the others test."""
    table = pd.read_csv(data / f"{name}.csv").sample(frac=1, random_state=0)
    X = table.drop(columns=[TABLES[name], "heating_load"], errors="ignore")
    n = min(MOST_ROWS, 7 * len(X) // 10)
    return X[:n], table[TABLES[name]][:n], X[n:], table[TABLES[name]][n:]


def boosting(X):
    text = OneHotEncoder(sparse_output=False), X.select_dtypes(exclude="number").columns
    steps = make_column_transformer(text, remainder="passthrough")
    return make_pipeline(steps, HistGradientBoostingRegressor(random_state=0))


def judged(surrogate, X, y):
    line = {"followed R²": r2_score(y, surrogate.estimator_.predict(X))}
    line |= {"R²": surrogate.score(X, y), "binaries": surrogate.n_breakpoints_}
    line["wild rows"] = len(surrogate.fitted_.training.wild)
    for level in (0.5, 0.9):
        lower, upper = surrogate.predict_interval(X, level).T
        line[f"{level:.0%} holds"] = 100 * np.mean((lower <= y) & (y <= upper))
    return line


def tables(data):
    for follows, make in {"the accurate MLM": lambda _: None, "boosted trees": boosting}.items():
        lines = {}
        for name in TABLES:
            X, y, *held_out = split(data, name)
            surrogate = Surrogate(make(X), random_state=0)
            _, seconds = timed(surrogate.fit, X, y)
            lines[Path(name).name] = judged(surrogate, *held_out) | {"fit s": seconds}
        table = pd.DataFrame(lines).T
        table.loc["mean"] = table.mean()
        print(f"Following {follows}\n{table.round(3).to_string()}", flush=True)


def palatability(basket):
    """The formula that scored the table. It judges an answer, and never finds one."""
    grams = np.array([100 * basket[group].sum() for group in GROUPS])
    distance = np.linalg.norm((grams - [400, 65, 27, 45, 30]) * [1, 5.7, 16.6, 4.4, 6.6])
    return 1 - (distance - 71.969) / 372.878


def cheapest_basket(data, surrogate, within, chance):
    foods = pd.read_csv(data / "decisions/foods.csv", index_col=0)
    needs = pd.read_csv(data / "decisions/daily_needs.csv").iloc[0]
    m = pyo.ConcreteModel()
    m.amount = pyo.Var(list(foods.index), within=pyo.NonNegativeReals)
    m.amount["Sugar"].fix(0.2)
    m.amount["Salt"].fix(0.05)

    def total(column):
        return sum(each * m.amount[food] for food, each in foods[column].items())

    m.needs = pyo.Constraint(list(needs.index), rule=lambda m, n: total(n) >= needs[n])
    m.cost = pyo.Objective(expr=total("cost"))
    block = add_predictor(m, surrogate, m.amount, within=within)
    score = block.outputs[0] if chance is None else block.quantile(1 - chance)[0]
    m.palatable = pyo.Constraint(expr=score >= DEMAND)
    return m, block


def baskets(data, surrogate=None):
    surrogate = surrogate or Surrogate(random_state=0).fit(*split(data, "decisions/baskets")[:2])
    for within in ("box", "hull"):
        for run, chance in [(solve, None), (optimize, None), (optimize, 0.9)]:
            m, block = cheapest_basket(data, surrogate, within, chance)
            result, seconds = timed(run, m, HIGHS)
            print(
                f"{within:4} {run.__name__:8} chance {chance}: {result.status}, cost "
                f"{result.objective / LEAST_COST - 1:+.2%}, true score "
                f"{palatability(block.chosen().iloc[0]):.4f}, {seconds:.1f} s",
                flush=True,
            )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (tables, baskets)}
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    arguments = parser.parse_args()
    with threadpool_limits(1):
        for part in arguments.parts or parts:
            parts[part](arguments.data)
