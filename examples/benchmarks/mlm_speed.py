"""The regressor's speed and memory, each as a ratio to a baseline measured in the same run."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

import highspy
import numpy as np
import pyomo.environ as pyo
from scipy.optimize import least_squares
from scipy.spatial.distance import cdist
from sklearn.datasets import make_friedman1
from sklearn.ensemble import ExtraTreesRegressor
from timing import Figures, in_fresh_process, race, ratio, scaling_plot

from optmlm import MLMRegressor, multilateration
from optmlm.mlm.fitting.selection import paper_plan
from optmlm.solvers.adapters.highs import DEFAULTS


class Job(NamedTuple):
    rows: int
    references: int
    repeats: int = 5


def table(n_rows: int, n_features: int = 10, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, n_features))
    return X, np.sin(X[:, 0]) + X[:, -1] ** 2 + random.normal(0, 0.1, n_rows)


def predict(job: Job) -> Figures:
    (X, y), (queries, _) = table(job.rows), table(job.rows, seed=1)
    models = {
        name: MLMRegressor(job.references, formulation=name, random_state=0).fit(X, y)
        for name in ("lp", "nlp", "milp")
    }
    phi = cdist(queries, X[: job.references])
    square = phi[: job.references].copy()
    out = np.empty_like(phi)  # fresh memory would slow the baseline
    runs = [lambda model=model: model.predict(queries) for model in models.values()]
    product, *times = race(2 * job.repeats, lambda: np.matmul(phi, square, out=out), *runs)
    for name, seconds in zip(models, times, strict=True):
        yield f"predict, {name} / the bare matrix product", ratio(seconds, product)

    t, few = y[models["lp"].reference_indices_], models["lp"].estimate_distances(queries[:5])[:, 0]

    def rebuild() -> None:
        for d in few:
            pyo.SolverFactory("highs").solve(multilateration(t, d).model)

    def levenberg_marquardt() -> None:
        for d in few:
            least_squares(lambda v, d=d: (v - t) ** 2 - d**2, [t.mean()], method="lm")

    rebuilt, local = (each / len(few) for each in race(3, rebuild, levenberg_marquardt))
    yield "a query: Pyomo model rebuilt for HiGHS / lp", ratio(rebuilt, times[0] / job.rows)
    yield "a query: Levenberg-Marquardt / nlp", ratio(local, times[1] / job.rows)


def by_lstsq(X: np.ndarray, y: np.ndarray, references: np.ndarray) -> np.ndarray:
    return np.linalg.lstsq(cdist(X, X[references]), np.abs(y[:, None] - y[references]))[0]


def fit(job: Job) -> Figures:
    X, y = table(job.rows)
    repeated = np.arange(job.rows) % job.references
    yield from _fit("standard", X, y, job)
    yield from _fit("singular", X[repeated], y, job)
    yield from _fit("ill-conditioned", *table(job.rows, n_features=1), job)


def _fit(kind: str, X: np.ndarray, y: np.ndarray, job: Job) -> Figures:
    model, maps = MLMRegressor(job.references, random_state=0), []
    inputs = (X - X.mean(axis=0)) / X.std(axis=0)
    references = model.fit(X, y).reference_indices_
    ours, plain = race(
        job.repeats, lambda: model.fit(X, y), lambda: maps.append(by_lstsq(inputs, y, references))
    )
    moved = 0.99 * inputs[:500]
    expected = cdist(moved, inputs[references]) @ maps[0]
    estimated = model.estimate_distances(moved * X.std(axis=0) + X.mean(axis=0))[:, 0]
    gap = np.abs(estimated - expected).max() / y.std()
    yield f"cdist and lstsq / fit, {kind}", f"{ratio(plain, ours)}, distances within {gap:.0e}"


def accurate(job: Job) -> Figures:
    X, y = make_friedman1(2 * job.rows, noise=1, random_state=0)
    yield from _against_trees("Friedman 1", X, y, job.repeats)
    # Steps need all the references, so this is the accurate model at its slowest.
    steps = 3 * (X[:, 0] > 0.5) * (X[:, 1] > 0.3) + np.floor(4 * X[:, 2])
    yield from _against_trees("steps", X, np.random.default_rng(0).normal(steps, 0.5), 1)


def _against_trees(kind: str, X: np.ndarray, y: np.ndarray, repeats: int) -> Figures:
    (X, queries), (y, truth) = np.split(X, 2), np.split(y, 2)
    models = MLMRegressor.accurate(random_state=0), ExtraTreesRegressor(n_jobs=-1, random_state=0)
    fits = race(repeats, *(partial(model.fit, X, y) for model in models))
    yield f"accurate fit / extra trees, {kind}", ratio(*fits)
    predictions = race(2 * repeats, *(partial(model.predict, queries) for model in models))
    yield f"accurate predict / extra trees, {kind}", ratio(*predictions)
    ours, trees = (np.mean((model.predict(queries) - truth) ** 2) for model in models)
    yield f"test squared error, {kind}", f"{ours:.3f} (extra trees: {trees:.3f})"
    default = MLMRegressor(random_state=0).fit(X, y)
    for name, model in {"accurate": models[0], "default": default}.items():
        runs = [partial(run, queries) for run in (model.predict_interval, model.predict)]
        [first], later = race(1, runs[0]), race(repeats, *runs)
        yield (
            f"{name} predict_interval / predict, {kind}",
            f"{ratio(*later)}, {first:.3g} s at first",
        )


def many_targets(n_rows: int, n_targets: int = 12) -> Figures:
    """Each target is a smooth function of three inputs in six, which the related ones share."""
    random = np.random.default_rng(0)
    X = random.random((2 * n_rows, 6))
    for kind, noise in (("related", 0.05), ("unrelated", 0.05), ("unrelated, exact", 0)):
        y = random.normal(0, noise, (len(X), n_targets))
        for target in y.T:
            a, b, c = X.T[:3] if kind == "related" else random.permutation(X.T)[:3]
            target += np.sin(random.uniform(2, 6) * a + random.normal()) * (b + 0.5) + c**2
        columns = np.s_[:, 0:1, 1:2, 2:3]
        models = [MLMRegressor.accurate(random_state=0) for _ in columns]
        fits = (
            partial(m.fit, X[:n_rows], y[:n_rows, s]) for m, s in zip(models, columns, strict=True)
        )
        together, *alone = race(1, *fits)
        found = np.hstack([model.predict(X[n_rows:])[:, :3] for model in models])
        errors = np.mean((found - np.tile(y[n_rows:, :3], 2)) ** 2, axis=0)
        share = np.exp(np.log(errors[:3] / errors[3:]).mean())
        figure = f"{ratio(together, np.median(alone))}, {share:.3f} of the squared error alone"
        yield f"accurate fit of {n_targets} targets / one, {kind}", figure


def search(job: Job) -> Figures:
    X, y = table(job.references)

    def refit_all() -> None:
        for fold in paper_plan(len(y), np.random.RandomState(0)).folds:
            for count in fold.counts:
                model = MLMRegressor(references=range(count))
                model.fit(X[fold.training], y[fold.training]).predict(X[fold.held_out])

    [ours], [refits] = race(3, lambda: MLMRegressor("cv").fit(X, y)), race(1, refit_all)
    yield f'our own refit for every K and fold / "cv", {len(y):,} rows', ratio(refits, ours)


def by_highspy(t: np.ndarray, distances: np.ndarray) -> list[float]:
    """The solves that solver="highs" makes, with its options, by hand."""
    c, A, b = multilateration(t, distances[0]).matrices()
    n_rows, n_columns = A.shape
    highs, free = highspy.Highs(), np.full(n_rows, np.inf)
    for name, value in (DEFAULTS | {"output_flag": False}).items():
        highs.setOptionValue(name, value)
    highs.addVars(n_columns, -free[:n_columns], free[:n_columns])
    highs.addRows(n_rows, b, free, A.nnz, A.indptr, A.indices, A.data)
    columns, y = np.arange(n_columns), np.eye(1, n_columns, n_columns - 1)[0]
    misfit_rows, predictions = np.arange(n_rows // 2, n_rows), []
    for d in distances:
        highs.changeRowsBounds(len(misfit_rows), misfit_rows, np.r_[-d, d], free[misfit_rows])
        highs.changeColsCost(n_columns, columns, c)
        highs.clearSolver()
        highs.run()
        highs.addRow(-np.inf, highs.getObjectiveValue() + 1e-9, len(t), columns, c)
        ends = []
        for sign in (1, -1):
            highs.changeColsCost(n_columns, columns, sign * y)
            highs.run()
            ends.append(sign * highs.getObjectiveValue())
        highs.deleteRows(1, [n_rows])
        predictions.append(sum(ends) / 2)
    return predictions


def highs(job: Job) -> Figures:
    yield _highs(job, job.references // 10, job.references // 2)
    yield _highs(job, job.references, max(job.references // 40, 2))


def _highs(job: Job, count: int, n_queries: int) -> tuple[str, str]:
    (X, y), (queries, _) = table(job.rows), table(n_queries, seed=1)
    model = MLMRegressor(count, solver="highs", random_state=0).fit(X, y)
    t, distances = y[model.reference_indices_], model.estimate_distances(queries)[:, 0]
    np.testing.assert_allclose(by_highspy(t, distances[:2]), model.predict(queries[:2]), atol=1e-5)
    ours, by_hand = race(
        2 * job.repeats, lambda: model.predict(queries), lambda: by_highspy(t, distances)
    )
    return f'solver="highs" / a highspy loop, K = {count:,}', ratio(ours, by_hand)


MEMORY_PROBE = """
import sys, threading, time, numpy as np, psutil
from optmlm import MLMRegressor
rows, references = map(int, sys.argv[1:])
X = np.random.default_rng(0).normal(size=(rows, 10))
y = np.sin(X[:, 0])
process, peak = psutil.Process(), 0
before = process.memory_info().rss
def watch():
    global peak
    while True:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.005)
threading.Thread(target=watch, daemon=True).start()
MLMRegressor(references).fit(X, y).predict(X)
print((peak - before) / 1e9)
"""


def memory(job: Job) -> Figures:
    [peak] = in_fresh_process(MEMORY_PROBE, 50 * job.rows, job.references)
    yield f"peak memory above the data, fit and predict on {50 * job.rows:,} rows", f"{peak:.2f} GB"


def scaling(job: Job, output: Path) -> Figures:
    sizes, times = [job.rows * multiple for multiple in (1, 3, 10)], []
    for n_rows in sizes:
        (X, y), model = table(n_rows), MLMRegressor(job.references)
        times.append(
            race(3, lambda m=model, X=X, y=y: m.fit(X, y), lambda m=model, X=X: m.predict(X))
        )
    seconds = dict(zip(("fit", "predict"), np.transpose(times), strict=True))
    plot = scaling_plot(sizes, seconds, xlabel="rows", title=f"K = {job.references:,}")
    plot.savefig(output / "mlm_scaling.png", dpi=110)
    for name, (standard, _, tenfold) in seconds.items():
        yield f"{name}, ten times the rows / the standard job", ratio(tenfold, standard)


def every_figure(job: Job, output: Path) -> Figures:
    for section in (predict, fit, search, highs, memory):
        yield from section(job)
    yield from scaling(job, output)
