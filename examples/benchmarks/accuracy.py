"""The regressor's squared error and intervals against tuned rivals.

python examples/benchmarks/accuracy.py DATA_FOLDER

It reads every table in DATA_FOLDER/regression, and needs `pip install catboost mapie`. Finished
splits are kept in the output folder, so a run can be stopped and resumed.
"""

import json
import warnings
from collections.abc import Iterator
from pathlib import Path
from time import process_time
from typing import Annotated, Any, NamedTuple

import numpy as np
import pandas as pd
import typer
from rich.console import Console
from rich.progress import track
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import (
    ExtraTreesRegressor,
    GradientBoostingRegressor,
    HistGradientBoostingRegressor,
    RandomForestRegressor,
)
from sklearn.metrics import mean_pinball_loss
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from optmlm import MLMRegressor
from optmlm.errors import CalibrationWarning
from optmlm.evaluation import paper_splits
from optmlm.parallel import cluster, run_tasks

DEVELOPMENT = ["auto_price", "boston", "heating_load", "cooling_load", "servo"]
"""The methods were chosen on these tables. The others are held out."""
RIVALS = ["SVR", "random forest", "extra trees", "boosting", "histogram boosting", "CatBoost"]
QUANTILES, INTERVALS = [0.1, 0.9], [0.8, 0.95, 0.99]
LARGE, SEARCH_ROWS = 2000, 1500

Scores = Iterator[tuple[str, dict[str, float]]]


class Cell(NamedTuple):
    data: str
    group: str
    split: int
    X: np.ndarray
    y: np.ndarray
    queries: np.ndarray
    truth: np.ndarray


def searched(model: Any, grid: dict[str, list[Any]], X: np.ndarray, y: np.ndarray) -> Any:
    """The best of the grid by three-fold cross-validation on a sample, fitted to all rows."""
    folds = KFold(3, shuffle=True, random_state=0)
    search = GridSearchCV(model, grid, scoring="neg_mean_squared_error", cv=folds, refit=False)
    return model.set_params(**search.fit(X[:SEARCH_ROWS], y[:SEARCH_ROWS]).best_params_).fit(X, y)


def fit_rival(name: str, X: np.ndarray, y: np.ndarray) -> Any:
    if name == "SVR":
        svr = make_pipeline(StandardScaler(), SVR(epsilon=0.05))
        gammas = [scale / X.shape[1] for scale in (0.1, 0.4, 1.5, 5)]
        grid = {"regressor__svr__C": [0.5, 4, 30], "regressor__svr__gamma": gammas}
        return searched(TransformedTargetRegressor(svr, transformer=StandardScaler()), grid, X, y)
    if name == "boosting":
        boosting = GradientBoostingRegressor(subsample=0.8, random_state=0)
        return searched(boosting, {"max_depth": [2, 5], "learning_rate": [0.04, 0.15]}, X, y)
    if name == "histogram boosting":
        boosting = HistGradientBoostingRegressor(random_state=0)
        return searched(boosting, {"min_samples_leaf": [5, 20]}, X, y)
    if name == "CatBoost":
        from catboost import CatBoostRegressor

        return CatBoostRegressor(verbose=0, thread_count=1, allow_writing_files=False).fit(X, y)
    forest = RandomForestRegressor if name == "random forest" else ExtraTreesRegressor
    return searched(forest(random_state=0), {"max_features": [0.4, 1.0]}, X, y)


def point_scores(cell: Cell, model: Any, started: float) -> dict[str, float]:
    seconds = process_time() - started
    return {"seconds": seconds, "mse": np.mean((model.predict(cell.queries) - cell.truth) ** 2)}


def quantile_scores(truth: np.ndarray, found: np.ndarray) -> dict[str, float]:
    by_level = zip(found.T, QUANTILES, strict=True)
    return {"pinball": np.mean([mean_pinball_loss(truth, q, alpha=a) for q, a in by_level])}


def interval_scores(truth: np.ndarray, intervals: Any) -> dict[str, float]:
    scores = {}
    for level, ends in zip(INTERVALS, intervals, strict=True):
        low, high = ends.T
        scores[f"coverage {level}"] = 100 * np.mean((low <= truth) & (truth <= high))
        scores[f"width {level}"] = np.mean(high - low)
    return scores


def rivals(cell: Cell) -> Scores:
    from mapie.regression import CrossConformalRegressor

    X, y = cell.X, cell.y
    for name in RIVALS:
        started = process_time()
        yield name, point_scores(cell, fit_rival(name, X, y), started)
    boosters = [
        GradientBoostingRegressor(loss="quantile", alpha=a, random_state=0) for a in QUANTILES
    ]
    found = np.transpose([each.fit(X, y).predict(cell.queries) for each in boosters])
    yield "quantile boosting", quantile_scores(cell.truth, found)
    mapie = CrossConformalRegressor(ExtraTreesRegressor(random_state=0), INTERVALS, random_state=0)
    intervals = mapie.fit_conformalize(X, y).predict_interval(cell.queries)[1]
    yield "MAPIE", interval_scores(cell.truth, np.moveaxis(intervals, 2, 0))


def ours(cell: Cell) -> Scores:
    for name, make in {"plain": MLMRegressor, "accurate": MLMRegressor.accurate}.items():
        started = process_time()
        model = make(random_state=cell.split).fit(cell.X, cell.y)
        scores = point_scores(cell, model, started)
        scores |= quantile_scores(cell.truth, model.predict_quantiles(cell.queries, QUANTILES))
        # The smallest tables cannot support 99%, and what they cover there is worth knowing.
        with warnings.catch_warnings(action="ignore", category=CalibrationWarning):
            intervals = [model.predict_interval(cell.queries, level) for level in INTERVALS]
        yield name, scores | interval_scores(cell.truth, intervals)


def measure(cell: Cell) -> list[dict[str, Any]]:
    place = {"data": cell.data, "group": cell.group, "split": cell.split}
    found = rivals(cell) if cell.group == "rivals" else ours(cell)
    return [place | {"method": method} | scores for method, scores in found]


def tables(folder: Path) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    for path in sorted(folder.glob("regression/*.csv")):
        table = pd.read_csv(path, dtype=float)
        targets = [name for name in table if name.endswith("_load")] or [table.columns[-1]]
        for target in targets:
            name = path.stem if len(targets) == 1 else target
            yield name, table.drop(columns=targets).to_numpy(), table[target].to_numpy()


def with_means(table: pd.DataFrame, geometric: bool = True) -> pd.DataFrame:
    halves = table.index.isin(DEVELOPMENT)
    parts = {
        "development": table[halves],
        "held out": table[~halves],
        "all": table,
        "all but cooling_load": table[table.index != "cooling_load"],
    }
    means = {
        name: np.exp(np.log(part).mean()) if geometric else part.mean()
        for name, part in parts.items()
    }
    return pd.concat([table[halves], table[~halves], pd.DataFrame(means).T])


def report(scores: pd.DataFrame) -> None:
    def by_method(column: str) -> pd.DataFrame:
        return scores.pivot_table(column, "data", "method", sort=False)

    def show(title: str, table: pd.DataFrame) -> None:
        print(f"\n{title}\n{table.to_string(float_format='{:.3g}'.format)}")

    errors = by_method("mse")
    show("Mean squared error", errors)
    best = with_means(errors).loc["all", RIVALS].idxmin()
    errors["best rival of each row"] = errors[RIVALS].min(axis=1)
    show(f"As a share of the best rival's, {best}", with_means(errors.div(errors[best], axis=0)))
    pinball = by_method("pinball")
    shares = pinball.div(pinball.pop("quantile boosting"), axis=0)
    show("Pinball loss at 0.1 and 0.9, as a share of quantile boosting's", with_means(shares))
    coverages = pd.concat({a: by_method(f"coverage {a}") for a in INTERVALS}, axis=1)
    show("Coverage, %", with_means(coverages, geometric=False))
    widths = {a: by_method(f"width {a}") for a in INTERVALS}
    shares = pd.concat({a: w.div(w.pop("MAPIE"), axis=0) for a, w in widths.items()}, axis=1)
    show("Mean width, as a share of MAPIE's around extra trees", with_means(shares))
    show("Processor seconds to fit, search included", by_method("seconds"))


def main(
    data: Annotated[Path, typer.Argument(exists=True, file_okay=False)],
    output: Annotated[Path, typer.Option("--output", "-o")] = Path("results"),
    splits: Annotated[int, typer.Option(min=1, help="A large table gets one.")] = 5,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> None:
    output.mkdir(parents=True, exist_ok=True)
    log = output / "accuracy.jsonl"
    log.touch()
    rows = [row for line in log.read_text().splitlines() for row in json.loads(line)]
    done = {(row["data"], row["group"], row["split"]) for row in rows}
    cells = [
        Cell(name, group, split, X[training], y[training], X[test], y[test])
        for group in ("rivals", "mlm")
        for name, X, y in tables(data)
        for split, (training, test) in enumerate(paper_splits(len(y), splits, seed=0))
        if (name, group, split) not in done and (split == 0 or len(y) < LARGE)
    ]
    with cluster(scheduler), log.open("a") as file:
        measured = run_tasks(measure, cells, jobs, threads=False)
        for found in track(measured, "Measuring", len(cells), console=Console(stderr=True)):
            print(json.dumps(found), file=file, flush=True)
            rows += found
    report(pd.DataFrame(rows))


if __name__ == "__main__":
    typer.run(main)
