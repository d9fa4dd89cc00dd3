"""The regret of `suggest`, beside that of BayBE, Optuna's Gaussian process and random runs.

    python examples/benchmarks/experiments.py DATA [--methods optmlm random] [--tasks hplc]

Each campaign starts from the same five random runs, and goes on in batches of five, to 50 runs.
Finished campaigns are kept in --cache, so a run can be stopped and resumed, and the peers can run
in an environment of their own: `pip install baybe optuna`, then `--methods baybe optuna`.
"""

import argparse
import json
import warnings
from itertools import product
from pathlib import Path
from time import process_time
from typing import Any

import numpy as np
import pandas as pd
from experiments_tasks import BATCH, Task, tasks
from scipy.stats import gmean

RUNS, PEERS = 50, ("baybe", "optuna")


def by_optmlm(task: Task, X: pd.DataFrame, y: Any, seed: int) -> pd.DataFrame:
    from optmlm import suggest

    plan = {"maximize": {"y": 1}, "inputs": task.inputs, "require": task.require}
    runs = suggest(
        X, pd.Series(y, X.index, name="y"), plan, BATCH, task.pool, task.rules, random_state=seed
    )
    return runs[list(X)]


def by_random(task: Task, X: pd.DataFrame, y: Any, seed: int) -> pd.DataFrame:
    return task.random(np.random.default_rng(seed), X.index)


def by_baybe(task: Task, X: pd.DataFrame, y: Any, seed: int) -> pd.DataFrame:
    """Its default recommender, with text as one-hot columns."""
    import torch
    from baybe import parameters
    from baybe.recommenders import BotorchRecommender
    from baybe.searchspace import SearchSpace, SubspaceDiscrete
    from baybe.targets import NumericalTarget

    torch.manual_seed(seed)
    if task.pool is None:
        ranges = {name: (each["min"], each["max"]) for name, each in task.inputs.items()}
        space = SearchSpace.from_product(
            [parameters.NumericalContinuousParameter(*each) for each in ranges.items()]
        )
    else:
        columns = [
            parameters.NumericalDiscreteParameter(name, cells.unique().tolist())
            if cells.dtype.kind in "if"
            else parameters.CategoricalParameter(name, cells.unique().tolist())
            for name, cells in task.pool.items()
        ]
        space = SearchSpace(SubspaceDiscrete(columns, task.pool.drop(X.index)))
    objective = NumericalTarget("y").to_objective()
    runs = BotorchRecommender().recommend(BATCH, space, objective, X.assign(y=y))
    return runs[list(X)] if task.pool is None else task.pool.loc[runs.index]


def by_optuna(task: Task, X: pd.DataFrame, y: Any, seed: int) -> pd.DataFrame:
    """It takes no table of candidates, so each of its runs becomes the nearest untried row."""
    import optuna
    from optuna.distributions import CategoricalDistribution, FloatDistribution

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    seen = X if task.pool is None else task.pool
    numbers = list(seen.select_dtypes("number"))
    space: dict[str, Any] = {}
    for name, each in task.inputs.items():
        values = each.get("values") or [each["min"], each["max"]]
        is_number = name in numbers
        space[name] = (
            FloatDistribution(values[0], values[-1])
            if is_number
            else CategoricalDistribution(values)
        )
    sampler = optuna.samplers.GPSampler(seed=seed, n_startup_trials=BATCH)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    for run, value in zip(X.to_dict("records"), y, strict=True):
        study.add_trial(optuna.trial.create_trial(params=run, distributions=space, value=value))
    asked = pd.DataFrame([study.ask(space).params for _ in range(BATCH)])[list(X)]
    if task.pool is None:
        return asked
    left, spans = task.pool.drop(X.index), seen[numbers].max() - seen[numbers].min()
    texts, rows = left.columns.difference(numbers), []
    for _, run in asked.iterrows():
        distances = (((left[numbers] - run[numbers].astype(float)) / spans) ** 2).sum(axis=1)
        rows.append((distances + (left[texts] != run[texts]).sum(axis=1)).drop(rows).idxmin())
    return left.loc[rows]


METHODS = {"optmlm": by_optmlm, "baybe": by_baybe, "optuna": by_optuna, "random": by_random}


def campaign(task: Task, method: str, seed: int, n_runs: int = RUNS) -> dict[str, Any]:
    X = task.random(np.random.default_rng(seed), pd.Index([]))
    broken, started = 0, process_time()
    while len(X) < n_runs:
        X = X.reset_index(drop=True) if task.pool is None else X
        batch = METHODS[method](task, X, task.outcome(X), 1000 * (seed + 1) + len(X))
        broken += not task.holds(batch)
        X = pd.concat([X, batch])
    seconds = (process_time() - started) / (n_runs / BATCH - 1)
    return {"y": task.outcome(X).tolist(), "broken": broken, "seconds": seconds}


def report(done: pd.DataFrame, every: dict[str, Task]) -> None:
    """A campaign's regret is the best possible outcome less its best so far, averaged over runs."""
    so_far = np.maximum.accumulate(np.array(done.y.tolist()), axis=1)
    best = done.task.map(lambda name: every[name].best)
    done = done.assign(regret=best - so_far.mean(axis=1), at_25=so_far[:, 24], at_50=so_far[:, -1])
    figures = {name: (name, "mean") for name in ("regret", "at_25", "at_50", "seconds")}
    figures |= {"error": ("regret", "sem"), "broken": ("broken", "sum"), "seeds": ("seed", "size")}
    summary = done.groupby(["task", "method"]).agg(**figures)
    print(summary.to_string(float_format="{:.4g}".format))
    regrets = done.pivot(index=["task", "seed"], columns="method", values="regret")
    ratios = {}
    for rival in regrets.columns.drop("optmlm") if "optmlm" in regrets else ():
        means = regrets[["optmlm", rival]].dropna().groupby("task").mean()
        ratios[rival] = means.optmlm / means[rival]
    print("\nOur regret as a share of theirs, on the seeds that both have run:")
    print(pd.DataFrame(ratios).round(2).to_string())


def speed() -> None:
    """The seconds for a batch from 50 runs of ten inputs."""
    rng, names = np.random.default_rng(0), [f"x{j}" for j in range(10)]
    pool = pd.DataFrame(rng.random((4050, 10)), columns=names)
    inputs = {name: {"min": 0, "max": 1} for name in names}
    y = -((pool[:50] - 0.3) ** 2).sum(axis=1).to_numpy()
    cases = {
        "4,000 candidates": {"pool": pool[50:]},
        "a free space": {},
        "a free space with a shared stock": {
            "require": [{"terms": dict.fromkeys(names, 1), "max": 10, "over": "total"}]
        },
    }
    for name, case in cases.items():
        for seed in range(2):  # the first call loads the libraries
            started = process_time()
            by_optmlm(Task(inputs, len, 0, **case), pool[:50], y, seed)
        print(f"A batch from {name}: {process_time() - started:.2f} s")


def few_rows(data: Path, n_seeds: int) -> None:
    """The accurate model and extra trees, fitted to a few random rows of each measured table."""
    from sklearn.ensemble import ExtraTreesRegressor

    from optmlm import MLMRegressor

    found, paths = [], [*data.glob("experiments/*.csv"), *data.glob("regression/*.csv")]
    for table, n, seed in product(map(pd.read_csv, paths), (5, 10, 20, 30), range(n_seeds)):
        rows = table.drop(columns="heating_load", errors="ignore").sample(frac=1, random_state=seed)
        X, y = rows.iloc[: n + 120, :-1], rows.iloc[: n + 120, -1]
        X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
        model, dummies = MLMRegressor.accurate().fit(X[:n], y[:n]), pd.get_dummies(X)
        trees = ExtraTreesRegressor(random_state=0).fit(dummies[:n], y[:n])
        ours, theirs, plain = (
            np.mean((each - y[n:]) ** 2)
            for each in (model.predict(X[n:]), trees.predict(dummies[n:]), y[:n].mean())
        )
        held = y[n:].between(*model.predict_interval(X[n:], 0.9).T).mean()
        found.append((n, ours / plain, theirs / plain, held))
    by_size = pd.DataFrame(found, columns=["rows", "ours", "trees", "held"]).groupby("rows")
    print("Squared errors over that of the rows' mean, and the coverage of 90% intervals:")
    print(by_size.agg({"ours": [gmean, "max"], "trees": [gmean, "max"], "held": "mean"}).round(2))


def fronts(n_seeds: int) -> None:
    """Random knapsacks of eight items, against all 256 ways to fill them."""
    import pyomo.environ as pyo
    from scipy.optimize import linprog

    from optmlm import pareto_front

    fillings = np.array(list(product([0, 1], repeat=8)))
    for n_goals in (2, 3):
        agreed = n_points = unsupported = 0
        for rng in map(np.random.default_rng, range(n_seeds)):
            weights, *values = rng.integers(1, 100, (1 + n_goals, 8))
            fit = fillings[fillings @ weights <= weights.sum() // 2]
            points = np.unique(fit @ np.transpose(values), axis=0)
            points = points[(points[:, None] <= points).all(axis=2).sum(axis=1) == 1]
            m = pyo.ConcreteModel()
            m.x, m.goal = pyo.Var(range(8), domain=pyo.Binary), pyo.ObjectiveList()
            x = np.array(list(m.x.values()))
            m.fits = pyo.Constraint(expr=weights @ x <= weights.sum() // 2)
            goals = [m.goal.add(each @ x, sense=pyo.maximize) for each in values]
            front = pareto_front(m, goals, n=256)
            found = sorted(front.points.iloc[:, :-1].round(6).to_numpy().tolist())
            agreed += front.complete and found == points.tolist()
            n_points += len(points)
            for point in points:  # are there weights at which it is the best?
                lp = linprog(np.zeros(n_goals), points - point, 0 * points[:, 0], bounds=(1, None))
                unsupported += not lp.success
        print(
            f"{n_goals} objectives: {agreed} of {n_seeds} fronts agree, with {n_points} points, of "
            f"which {unsupported} are unsupported."
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds experiments/")
    parser.add_argument("--cache", type=Path, default=Path("experiments.jsonl"))
    parser.add_argument("--methods", nargs="*", choices=METHODS, default=["optmlm", "random"])
    parser.add_argument("--tasks", nargs="+")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--speed", action="store_true", help="only time one batch of each kind")
    parser.add_argument("--fronts", action="store_true", help="only check Pareto fronts")
    parser.add_argument("--few-rows", action="store_true", help="only test the accurate model")
    options = parser.parse_args()
    if options.speed:
        return speed()
    if options.fronts:
        return fronts(options.seeds)
    warnings.simplefilter("ignore")
    if options.few_rows:
        return few_rows(options.data, options.seeds)
    every = tasks(options.data / "experiments")
    options.cache.touch()
    done = [json.loads(line) for line in options.cache.read_text().splitlines()]
    known = {(each["task"], each["method"], each["seed"]) for each in done}
    for seed, name, method in product(
        range(options.seeds), options.tasks or every, options.methods
    ):
        if (name, method, seed) not in known and not (every[name].draw and method in PEERS):
            found = campaign(every[name], method, seed)
            done.append({"task": name, "method": method, "seed": seed} | found)
            with options.cache.open("a") as file:
                print(json.dumps(done[-1]), file=file)
    return report(pd.DataFrame(done), every)


if __name__ == "__main__":
    main()
