"""A decision for each of many rows, beside a hand-written Pyomo grid and PySCIPOpt-ML.

    python examples/benchmarks/rows.py DATA [scholarships] [avocados] [shops] [growth]

DATA holds the students and the avocados. Times are CPU seconds on one thread, from the fitted model
to the answer, which the model's own predictions then score. Needs pyscipopt and pyscipopt-ml.
"""

import argparse
import sys
import tracemalloc
from pathlib import Path
from tempfile import gettempdir
from time import process_time

import joblib
import numpy as np
import pandas as pd
import pyomo.environ as pyo
from scipy.optimize import minimize_scalar
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from optmlm import MLMClassifier, MLMRegressor, add_predictor, optimize

sys.path.insert(0, str(Path(__file__).parents[1]))
import price_avocados as avocado
from award_scholarships import LARGEST_OFFER, MEAN_OFFER, scholarship_model, tables

SIZES = (25, 250, 2500, 6000)
RIVAL_LIMIT, RIVAL_ROWS = 10, 250
CLASSIFIERS = {
    "logistic": make_pipeline(StandardScaler(), LogisticRegression()),
    "trees": GradientBoostingClassifier(random_state=0),
    "network": make_pipeline(StandardScaler(), MLPClassifier((10, 10), random_state=0)),
    "MLM": MLMClassifier.accurate(random_state=0),
}
cached = joblib.Memory(Path(gettempdir(), "optmlm_rows"), verbose=0).cache


@cached
def fitted(model, X, y):
    return model.fit(X, y)


def timed(work, *arguments):
    started = process_time()
    return work(*arguments), round(process_time() - started, 2)


def on_grid(predict, rows, column, values):
    """A row of predictions for each row, with a column for each value."""
    table = rows.loc[rows.index.repeat(len(values))].assign(**{column: np.tile(values, len(rows))})
    return predict(table).reshape(len(rows), -1)


def chances(model, students, offers):
    return on_grid(lambda table: model.predict_proba(table)[:, 1], students, "merit", offers)


def lagrangian(value_at, prices):
    """The least bound that one price on the shared constraint gives."""
    return minimize_scalar(value_at, bounds=prices, options={"xatol": 1e-9})


def telling_offers(name, model):
    if name != "trees":
        return np.linspace(0, LARGEST_OFFER, 101 if name == "MLM" else 1001)
    trees = [tree.tree_ for tree in model.estimators_.ravel()]
    cuts = np.unique(np.concatenate([tree.threshold[tree.feature == 2] for tree in trees]))
    return np.append(0, np.nextafter(cuts.astype(np.float32), np.float32(np.inf)))


def scholarship_bound(model, students, offers, gains):
    """Over the offers, and at the best price also over a finer grid around each row's best two."""
    budget = MEAN_OFFER * len(students)
    price = lagrangian(lambda p: (gains - p * offers).max(axis=1).sum() + p * budget, (0, 10)).x
    margins = gains - price * offers
    best = offers[margins.argsort(axis=1)[:, -2:]]
    finer = (best[..., None] + np.linspace(-1, 1, 21) * offers[1]).clip(0, LARGEST_OFFER).ravel()
    table = students.loc[students.index.repeat(42)].assign(merit=finer)
    more = (model.predict_proba(table)[:, 1] - price * finer).reshape(len(students), -1)
    return np.c_[margins, more].max(axis=1).sum() + price * budget


def with_optmlm(model, students):
    m = scholarship_model(model, students)
    status = optimize(m).status
    return [m.merit[i].value for i in students.index], status


def with_grid(model, students):
    offers = np.linspace(0, LARGEST_OFFER, 26)
    gains, m = chances(model, students, offers), pyo.ConcreteModel()
    rows, options = range(len(students)), range(len(offers))
    m.z = pyo.Var(rows, options, domain=pyo.Binary)
    m.one = pyo.Constraint(rows, rule=lambda m, i: sum(m.z[i, k] for k in options) == 1)
    spent = sum(offers[k] * z for (_, k), z in m.z.items())
    m.budget = pyo.Constraint(expr=spent <= MEAN_OFFER * len(rows))
    m.goal = pyo.Objective(expr=sum(gains[key] * z for key, z in m.z.items()), sense=pyo.maximize)
    ended = pyo.SolverFactory("highs").solve(m).solver.termination_condition
    return [sum(offers[k] * round(m.z[i, k].value) for k in options) for i in rows], str(ended)


def with_pyscipopt_ml(model, students):
    from pyscipopt import Model, quicksum
    from pyscipopt_ml import add_predictor_constr

    scip = Model()
    scip.hideOutput()
    merit = [scip.addVar(lb=0, ub=LARGEST_OFFER) for _ in students.index]
    known = [[scip.addVar(lb=cell, ub=cell) for cell in row] for row in students.to_numpy()]
    inputs = np.column_stack([known, merit])
    added = add_predictor_constr(scip, model, inputs, output_type="regression")
    scip.addCons(quicksum(merit) <= MEAN_OFFER * len(merit))
    scip.setObjective(quicksum(added.output[:, -1]), "maximize")
    scip.setParams({"timing/clocktype": 1, "limits/time": RIVAL_LIMIT})
    scip.optimize()
    return [scip.getVal(x) for x in merit] if scip.getNSols() else None, scip.getStatus()


def scholarships(data):
    X, y, new = tables(data)
    for name, model in CLASSIFIERS.items():
        model = fitted(model, X, y)
        offers = telling_offers(name, model)
        gains = cached(chances)(model, new[: max(SIZES)], offers)
        with_optmlm(model, new[:5])  # so that no size pays for the imports
        for n in SIZES:
            bound = cached(scholarship_bound)(model, new[:n], offers, gains[:n])
            tools = {"optmlm": with_optmlm, "grid": with_grid}
            if name == "logistic" and n <= RIVAL_ROWS:  # of the others, it has no probabilities
                tools["PySCIPOpt-ML"] = with_pyscipopt_ml
            for tool, decide in tools.items():
                (merit, status), seconds = timed(decide, model, new[:n])
                line = {"model": name, "rows": n, "tool": tool, "s": seconds, "status": status}
                if merit is not None:
                    value = model.predict_proba(new[:n].assign(merit=merit))[:, 1].sum()
                    line |= {"value": value, "% short": 100 * (1 - value / bound)}
                yield line


def avocado_bound(model, past):
    """Each region's best margin over 4,001 prices, at a price on the shared supply."""
    sold = past.groupby("region").units_sold.agg(["min", "max"])
    prices = np.linspace(0, 2, 4001)
    rows = pd.DataFrame({"region": sold.index, "year": 2022, "peak": 1})
    demand = on_grid(lambda table: model.predict(table[avocado.FEATURES]), rows, "price", prices)
    low, high = sold.to_numpy().T[..., None]
    costs = [
        [avocado.TRANSPORT.get(r, avocado.USUAL_TRANSPORT) + avocado.WASTE] for r in sold.index
    ]

    def value_at(price):
        margins = [
            (prices + avocado.WASTE) * np.minimum(supply, demand) - np.add(costs, price) * supply
            for supply in (low, high, demand.clip(low, high))
        ]
        return np.max(margins, axis=(0, 2)).sum() + price * avocado.SUPPLY

    return lagrangian(value_at, (-3, 3)).fun


def avocados(data):
    past = pd.read_csv(data / "avocado.csv")
    for name, model in {
        "linear": avocado.by_region(LinearRegression()),
        "trees": avocado.by_region(GradientBoostingRegressor(random_state=0)),
        "MLM": MLMRegressor.accurate(random_state=0),
    }.items():
        model = fitted(model, past[avocado.FEATURES], past.units_sold)
        result, seconds = timed(lambda model: optimize(avocado.pricing_model(model, past)), model)
        short = 100 * (1 - result.objective / avocado_bound(model, past))
        yield {"model": name, "s": seconds, **outcome(result), "% short": short}


def outcome(result):
    return {"status": str(result.status), "value": result.objective, "% gap": 100 * result.gap}


def shop_model(model, known):
    """Advertising and a price for each shop, under 14 budgets and 6 floors on sales."""
    m, random = pyo.ConcreteModel(), np.random.default_rng(0)
    shops = list(known.index)
    m.ads, m.price = pyo.Var(shops, bounds=(0, 2)), pyo.Var(shops, bounds=(0.5, 2))
    rows = known.assign(ads=list(m.ads.values()), price=list(m.price.values()))
    sales = add_predictor(m, model, rows).outputs
    usual = model.predict(known.assign(ads=0.5, price=1.25))
    m.shared = pyo.ConstraintList()
    for k in range(20):
        w = random.random(len(shops)) * (random.random(len(shops)) < 0.5)
        if k < 14:
            m.shared.add(sum(w[i] * m.ads[i] for i in shops) <= 0.5 * w.sum())
        else:
            m.shared.add(sum(w[i] * sales[i, 0] for i in shops) >= w @ usual)
    profit = sum(m.price[i] * sales[i, 0] - m.ads[i] for i in shops)
    m.profit = pyo.Objective(expr=profit, sense=pyo.maximize)
    return m


def shops(_):
    random = np.random.default_rng(1)
    table = pd.DataFrame(
        random.uniform([0.5, 0, 0, 0.5], [2, 1, 2, 2], (2500, 4)),
        columns=["size", "income", "ads", "price"],
    )
    pull = 1 + np.tanh(3 * (table.ads - table.income))
    sales = table["size"] * (2 + pull) * np.exp(-table.price * (1.2 - 0.6 * table.income))
    sales += random.normal(0, 0.05, len(table))
    network = MLPRegressor(hidden_layer_sizes=(20, 20), random_state=0)
    for name, model in {
        "trees": GradientBoostingRegressor(random_state=0),
        "network": make_pipeline(StandardScaler(), network),
    }.items():
        model = fitted(model, table[500:], sales[500:])
        known = table[["size", "income"]][:500]
        result, seconds = timed(
            lambda *job: optimize(shop_model(*job), time_limit=28), model, known
        )
        yield {"model": name, "s": seconds, **outcome(result)}


def growth(data):
    X, y, new = tables(data)
    random = np.random.default_rng(0)
    many = new.sample(60_000, replace=True, random_state=0).reset_index(drop=True)
    many += random.uniform(-1, 1, many.shape) * [20, 0.05]  # so that no two rows share their work
    for name in ("logistic", "trees", "network"):
        model = fitted(CLASSIFIERS[name], X, y)
        with_optmlm(model, many[:5])
        for n in (6000, 60_000):
            (_, status), seconds = timed(with_optmlm, model, many[:n])
            tracemalloc.start()
            with_optmlm(model, many[:n])
            peak = tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
            yield {"model": name, "rows": n, "s": seconds, "status": status, "MB": round(peak)}


def main():
    parts = {part.__name__: part for part in (scholarships, avocados, shops, growth)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    arguments = parser.parse_args()
    with threadpool_limits(1):
        for name in arguments.parts or parts:
            print(name)
            for line in parts[name](arguments.data):
                cells = (
                    f"{k} {v:.6g}" if isinstance(v, float) else f"{k} {v}" for k, v in line.items()
                )
                print(*cells, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
