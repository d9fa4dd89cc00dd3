"""The measured tables and known functions of experiments.py. Each outcome is to be maximized."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

BATCH = 5


@dataclass
class Task:
    inputs: dict[str, Any]
    """As a plan has them."""
    outcome: Callable[[pd.DataFrame], Any]
    best: float
    pool: pd.DataFrame | None = None
    require: list[dict[str, Any]] = field(default_factory=list)
    rules: Callable[[Any, Any], None] | None = None
    holds: Callable[[pd.DataFrame], bool] = lambda batch: True
    """Checks a batch against the rules, with no solver."""
    draw: Callable[[np.random.Generator], pd.DataFrame] | None = None
    """A random batch that keeps the rules."""

    def random(self, rng: np.random.Generator, done: pd.Index) -> pd.DataFrame:
        if self.draw:
            return self.draw(rng)
        if self.pool is None:
            return uniform(self.inputs, rng)
        return self.pool.drop(done).sample(BATCH, random_state=rng)


def uniform(inputs: dict[str, Any], rng: np.random.Generator) -> pd.DataFrame:
    return pd.DataFrame(
        {
            name: rng.choice(each["values"], BATCH)
            if "values" in each
            else rng.uniform(each["min"], each["max"], BATCH)
            for name, each in inputs.items()
        }
    )


def table(path: Path, sign: int = 1) -> Task:
    """The last column is the outcome. Repeated runs are averaged."""
    rows = pd.read_csv(path)
    *names, target = rows
    rows = rows.groupby(names, as_index=False)[target].mean()
    y, pool = sign * rows[target], rows[names]
    inputs = {
        name: {"values": sorted(cells.unique().tolist())}
        if cells.nunique() <= 12
        else {"min": cells.min(), "max": cells.max()}
        for name, cells in pool.items()
    }
    return Task(inputs, lambda runs: y[runs.index].to_numpy(), y.max(), pool)


def cube(size: int) -> dict[str, Any]:
    return {f"x{j}": {"min": 0.0, "max": 1.0} for j in range(size)}


def hartmann(runs: pd.DataFrame) -> Any:
    """Hartmann's function of six inputs, whose maximum is 3.32237."""
    widths = [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ]
    centres = [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ]
    squares = (runs[list(cube(6))].to_numpy(float)[:, None] - np.divide(centres, 1e4)) ** 2
    return np.exp(-(squares * widths).sum(axis=2)) @ [1, 1.2, 3, 3.2]


def bump(runs: pd.DataFrame, peak: Any, width: float) -> Any:
    """1 at the peak, which keeps the task's rules."""
    x = runs[list(cube(np.shape(peak)[-1]))].to_numpy(float)
    return np.exp(-((x - peak) ** 2).sum(axis=1) / width)


def mixture() -> Task:
    """At most three of eight ingredients, whose shares sum to 1."""
    names = list(cube(8))

    def rules(m: Any, runs: Any) -> None:
        import pyomo.environ as pyo

        m.used = pyo.Var(range(len(runs)), names, domain=pyo.Binary)
        m.few = pyo.ConstraintList()
        for i, run in enumerate(runs):
            m.few.add(sum(m.used[i, name] for name in names) <= 3)
            for name in names:
                m.few.add(run[name] <= m.used[i, name])

    def draw(rng: np.random.Generator) -> pd.DataFrame:
        shares = np.pad(rng.dirichlet(np.ones(3), BATCH), [(0, 0), (0, 5)])
        return pd.DataFrame(rng.permuted(shares, axis=1), columns=names)

    return Task(
        cube(8),
        lambda runs: bump(runs, [0, 0.5, 0, 0, 0.3, 0, 0.2, 0], 0.4),
        1.0,
        require=[{"terms": dict.fromkeys(names, 1), "equals": 1}],
        rules=rules,
        holds=lambda b: np.allclose(b.sum(axis=1), 1) and (b != 0).sum(axis=1).max() <= 3,
        draw=draw,
    )


def by_category() -> Task:
    """Each solvent has its own limit on the sum of two amounts."""
    limits, heights = (
        {"a": 0.5, "b": 0.9, "c": 1.3, "d": 2.0},
        {"a": 0.8, "b": 1, "c": 0.7, "d": 0.6},
    )
    inputs = cube(4) | {"solvent": {"values": list(limits)}}
    terms = {"x0": 1, "x1": 1, "solvent": {name: -limit for name, limit in limits.items()}}

    def fits(runs: pd.DataFrame) -> Any:
        return runs.x0 + runs.x1 <= runs.solvent.map(limits) + 1e-6

    def draw(rng: np.random.Generator) -> pd.DataFrame:
        runs = pd.concat([uniform(inputs, rng) for _ in range(10)])
        return runs[fits(runs)][:BATCH]

    return Task(
        inputs,
        lambda runs: runs.solvent.map(heights).to_numpy() * bump(runs, [0.6, 0.3, 0.2, 0.7], 0.3),
        1.0,
        require=[{"terms": terms, "max": 0}],
        holds=lambda batch: fits(batch).all(),
        draw=draw,
    )


def stock() -> Task:
    """Hartmann's function, where a batch has 2 of the last input, and the best run takes 0.66."""

    def draw(rng: np.random.Generator) -> pd.DataFrame:
        while (batch := uniform(cube(6), rng)).x5.sum() > 2:
            pass
        return batch

    return Task(
        cube(6),
        hartmann,
        3.32237,
        require=[{"terms": {"x5": 1}, "max": 2, "over": "total"}],
        holds=lambda batch: batch.x5.sum() <= 2 + 1e-6,
        draw=draw,
    )


def one_temperature(folder: Path) -> Task:
    """The arylation, where a batch shares one heating block."""
    task = table(folder / "arylation.csv")
    pool = task.pool

    def rules(m: Any, runs: Any) -> None:
        import pyomo.environ as pyo

        m.block = pyo.ConstraintList()
        for run in runs[1:]:
            m.block.add(run["temperature"] == runs[0]["temperature"])

    def draw(rng: np.random.Generator) -> pd.DataFrame:
        alike = pool[pool.temperature == rng.choice(pool.temperature)]
        return alike.sample(BATCH, random_state=rng)

    task.rules, task.draw, task.holds = rules, draw, lambda batch: batch.temperature.nunique() == 1
    return task


def tasks(folder: Path) -> dict[str, Task]:
    return {
        "arylation": table(folder / "arylation.csv"),
        "crossed_barrel": table(folder / "crossed_barrel.csv"),
        "hartmann": Task(cube(6), hartmann, 3.32237),
        "hplc": table(folder / "hplc.csv"),
        "solar_blend": table(folder / "solar_blend.csv", -1),
        "mixture": mixture(),
        "by_category": by_category(),
        "stock": stock(),
        "one_temperature": one_temperature(folder),
    }
