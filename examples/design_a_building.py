"""Choose the building with the least heating load under a cap on its cooling load.

python examples/design_a_building.py [TABLE] [--cap 20]

The table's last two columns are the heating and the cooling load, and the others are the design.
"""

from pathlib import Path
from typing import Annotated

import pandas as pd
import pyomo.environ as pyo
import typer

from optmlm import MLMRegressor, add_predictor, solve


def main(
    table: Annotated[Path, typer.Argument()] = Path(__file__).parent / "data" / "buildings.csv",
    cap: float = 20.0,
) -> None:
    buildings = pd.read_csv(table)
    designs, loads = buildings.iloc[:, :-2], buildings.iloc[:, -2:]
    heating, cooling = loads.columns
    predictor = MLMRegressor.accurate(n_references=min(100, len(designs)), random_state=0)
    predictor.fit(designs, loads)

    allowed = buildings[buildings[cooling] <= cap]
    if allowed.empty:
        raise typer.BadParameter(f"No building in the table has a cooling load of {cap} or less.")
    best_known = allowed.loc[allowed[heating].idxmin()]

    m = pyo.ConcreteModel()
    m.design = pyo.Var(list(designs))
    block = add_predictor(m, predictor, m.design, within="hull")
    m.least_heating = pyo.Objective(expr=block.outputs[heating])
    m.cooling_cap = pyo.Constraint(expr=block.outputs[cooling] <= cap)

    result = solve(m, "ipopt")
    print(f"{result.status} in {result.seconds:.1f} s")
    if result.y is None:
        raise typer.Exit(1)
    chosen = [each.value for each in (*m.design.values(), *block.outputs.values())]
    start = best_known.copy()
    start[loads.columns] = predictor.predict(designs.loc[[best_known.name]])[0]
    columns = {"best in the table": best_known, "as predicted": start, "chosen": chosen}
    print(pd.DataFrame(columns).round(3))
    print(f"Largest difference from predict: {abs(block.difference()).max():.1e}")


if __name__ == "__main__":
    typer.run(main)
