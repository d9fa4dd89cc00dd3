import numpy as np
import pandas as pd
import pytest

from optmlm import Surrogate


@pytest.fixture(scope="session")
def plant():
    """Two numbers in very different units and a supplier, with a yield and a cost."""
    random = np.random.default_rng(0)
    X = pd.DataFrame({"dose": random.random(120), "heat": random.uniform(200, 400, 120)})
    X["supplier"] = random.choice(["acme", "bolt", "cog"], 120)
    crop = np.sin(3 * X.dose) * X.heat / 100 + (X.supplier == "bolt") + random.normal(0, 0.1, 120)
    cost = 2 * X.dose + X.heat / 100 + random.normal(0, 0.05, 120)
    return X, pd.DataFrame({"yield": crop, "cost": cost})


@pytest.fixture(scope="session")
def surrogate(plant):
    return Surrogate(max_ridges=2, random_state=0).fit(*plant)
