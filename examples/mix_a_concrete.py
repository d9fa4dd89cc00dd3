"""Find the cheapest concrete that is strong enough nine times in ten, from 200 trial mixes.

python examples/mix_a_concrete.py [--strength 45]

The trials are simulated, so the true strength of the answer can be shown too.
"""

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import typer

from optmlm import Surrogate, add_predictor, optimize

RANGES = {"cement": (200, 500), "slag": (0, 200), "water": (150, 220)}
PRICES = {"cement": 0.12, "slag": 0.05, "water": 0.001}
CURING = {"air": 0.0, "wet": 3.0, "steam": 9.0}


def true_strength(mixes: pd.DataFrame) -> pd.Series:
    binder = mixes.cement + 110 * np.tanh(mixes.slag / 130)
    curing = mixes.curing.map({"air": 0.88, "wet": 1.0, "steam": 1.06})
    return 125 * curing * 8 ** (-mixes.water / binder)


def main(strength: float = 45.0, trials: int = 200) -> None:
    random = np.random.default_rng(0)
    mixes = pd.DataFrame({name: random.uniform(*ends, trials) for name, ends in RANGES.items()})
    mixes["curing"] = random.choice(list(CURING), trials)
    measured = (true_strength(mixes) + random.normal(0, 1.5, trials)).rename("strength")
    surrogate = Surrogate(random_state=0).fit(mixes, measured)

    m = pyo.ConcreteModel()
    m.kg = pyo.Var(list(RANGES))
    block = add_predictor(m, surrogate, m.kg, within="box")
    materials = sum(price * m.kg[name] for name, price in PRICES.items())
    curing = sum(price * block.choice["curing", way] for way, price in CURING.items())
    m.cost = pyo.Objective(expr=materials + curing)
    m.strong = pyo.Constraint(expr=block.quantile(0.1)["strength"] >= strength)
    m.workable = pyo.Constraint(expr=m.kg["water"] >= 0.4 * (m.kg["cement"] + m.kg["slag"]))

    result = optimize(m, "highs", on_round=print)
    if result.objective is None:
        raise SystemExit(result.message)
    print(block.report())
    costs = mixes[list(PRICES)] @ pd.Series(PRICES) + mixes.curing.map(CURING)
    print(f"Cost {result.objective:.2f}, against {costs[measured >= strength].min():.2f} in trials")
    print(f"True strength {true_strength(block.chosen()).item():.1f}")


if __name__ == "__main__":
    typer.run(main)
