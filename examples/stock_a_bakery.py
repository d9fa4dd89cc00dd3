"""Decide each day what to bake, from scenarios of the demand and from its mean alone.

python examples/stock_a_bakery.py [--days 100]

Three products share one oven, and what is not sold is lost. Both plans come from the same Pyomo
model, and are paid by the demand of days that the fit never saw.
"""

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import typer

from optmlm import MLMRegressor, datasets, solve

PRODUCTS = pd.DataFrame(
    {"price": [4.0, 2.5, 6.0], "cost": [0.6, 0.4, 4.5], "oven": [1.0, 0.5, 2.0]},
    index=["bread", "croissants", "cakes"],
)
OVEN = 520
TRAINING_DAYS, SCENARIOS = 365, 100


def baking_model(demand: pd.DataFrame) -> pyo.ConcreteModel:
    """Maximise the mean profit over equally likely rows of demand."""
    m = pyo.ConcreteModel("bakery")
    m.P = pyo.Set(initialize=list(PRODUCTS.index), doc="products")
    m.S = pyo.Set(initialize=list(demand.index), doc="scenarios")
    wanted, (price, cost, oven) = demand.to_dict(), PRODUCTS.to_dict().values()

    m.bake = pyo.Var(m.P, within=pyo.NonNegativeReals)
    m.sell = pyo.Var(m.P, m.S, bounds=lambda _, p, s: (0, wanted[p][s]))

    @m.Constraint(m.P, m.S)
    def sell_only_what_is_baked(m, p, s):
        return m.sell[p, s] <= m.bake[p]

    @m.Constraint()
    def oven_time(m):
        return sum(oven[p] * m.bake[p] for p in m.P) <= OVEN

    @m.Objective(sense=pyo.maximize)
    def profit(m):
        sales = sum(price[p] * m.sell[p, s] for p in m.P for s in m.S) / len(m.S)
        return sales - sum(cost[p] * m.bake[p] for p in m.P)

    return m


def plan(scenarios: np.ndarray) -> list[float]:
    m = baking_model(pd.DataFrame(scenarios, columns=PRODUCTS.index))
    result = solve(m, "highs")
    if result.status != "optimal":
        raise RuntimeError(f"No plan: {result.status} ({result.message}).")
    return [m.bake[p].value for p in m.P]


def main(days: int = 100) -> None:
    history = datasets.bakery(TRAINING_DAYS + days)
    X, demand = history.drop(columns=PRODUCTS.index), history[PRODUCTS.index]
    model = MLMRegressor.accurate(bounds=(0, None), random_state=0)
    model.fit(X[:TRAINING_DAYS], demand[:TRAINING_DAYS])

    future, outcomes = X[TRAINING_DAYS:], demand[TRAINING_DAYS:].to_numpy()
    forecasts = {
        "from the mean": model.predict(future)[None],
        "from scenarios": model.sample(future, SCENARIOS, random_state=0),
        "with hindsight": outcomes[None],
    }
    baked, profits = {}, {}
    for name, forecast in forecasts.items():
        plans = np.array([plan(forecast[:, day]) for day in range(days)])
        profits[name] = np.minimum(plans, outcomes) @ PRODUCTS.price - plans @ PRODUCTS.cost
        baked[name] = pd.Series(plans.mean(axis=0), PRODUCTS.index)

    print(f"A day's mean, over {days} held-out days:")
    print(pd.DataFrame(baked).T.assign(profit=pd.DataFrame(profits).mean()).round(1))
    gains = pd.Series(profits["from scenarios"] - profits["from the mean"])
    print(f"Scenarios earn {gains.mean():.1f} more a day (standard error {gains.sem():.1f}).")


if __name__ == "__main__":
    typer.run(main)
