"""Set the price and the supply of avocados in each region, where the price moves the demand.

python examples/price_avocados.py DATA

DATA holds avocado.csv, the Hass Avocado Board's weekly sales by region.
"""

from pathlib import Path

import pandas as pd
import pyomo.environ as pyo
import typer
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder

from optmlm import add_predictor, optimize

FEATURES = ["region", "price", "year", "peak"]
SUPPLY, WASTE, USUAL_TRANSPORT = 30, 0.1, 0.2
TRANSPORT = {
    "Great_Lakes": 0.3,
    "Midsouth": 0.1,
    "Northeast": 0.4,
    "Northern_New_England": 0.5,
    "SouthCentral": 0.3,
}


def by_region(regressor: object) -> Pipeline:
    columns = make_column_transformer((OneHotEncoder(), ["region"]), remainder="passthrough")
    return make_pipeline(columns.set_params(sparse_threshold=0), regressor)


def pricing_model(regressor: object, past: pd.DataFrame) -> pyo.ConcreteModel:
    sold = past.groupby("region").units_sold.agg(["min", "max"])
    m = pyo.ConcreteModel("avocados")
    m.R = pyo.Set(initialize=list(sold.index), doc="regions")
    m.price = pyo.Var(m.R, bounds=(0, 2))
    m.supply = pyo.Var(m.R, bounds=lambda _, r: tuple(sold.loc[r]))
    m.sales = pyo.Var(m.R, domain=pyo.NonNegativeReals)

    cells = {"region": sold.index, "price": list(m.price.values()), "year": 2022, "peak": 1}
    demand = add_predictor(m, regressor, pd.DataFrame(cells, sold.index), name="demand").outputs

    m.in_stock = pyo.Constraint(m.R, rule=lambda m, r: m.sales[r] <= m.supply[r])
    m.wanted = pyo.Constraint(m.R, rule=lambda m, r: m.sales[r] <= demand[r, 0])
    m.harvest = pyo.Constraint(expr=sum(m.supply.values()) == SUPPLY)
    m.profit = pyo.Objective(
        expr=sum(
            m.price[r] * m.sales[r]
            - WASTE * (m.supply[r] - m.sales[r])
            - TRANSPORT.get(r, USUAL_TRANSPORT) * m.supply[r]
            for r in m.R
        ),
        sense=pyo.maximize,
    )
    return m


def main(data: Path) -> None:
    past = pd.read_csv(data / "avocado.csv")
    m = pricing_model(by_region(LinearRegression()).fit(past[FEATURES], past.units_sold), past)
    result = optimize(m)
    print(f"{result.status}: a profit of {result.objective:.3f}")
    print(pd.DataFrame({v.name: v.extract_values() for v in (m.price, m.supply, m.sales)}).round(2))


if __name__ == "__main__":
    typer.run(main)
