"""The MLM's accuracy against tuned rivals: squared error, quantiles and classification.

python examples/benchmarks/accuracy.py DATA_FOLDER

It reads every table in DATA_FOLDER/regression, and DATA_FOLDER/transduction/usps_full.npz if that
is there. Finished splits are kept in the output folder, so a run can be stopped and resumed.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from time import perf_counter
from typing import Annotated, Any, NamedTuple

import numpy as np
import pandas as pd
import typer
from rich.console import Console
from rich.progress import track
from sklearn import datasets
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import ExtraTreesRegressor, GradientBoostingRegressor, RandomForestRegressor
from sklearn.metrics import mean_pinball_loss
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from optmlm import MLMClassifier, MLMRegressor
from optmlm.evaluation import paper_splits
from optmlm.parallel import cluster, run_tasks

ACCURATE = {"smoothing": "auto", "metric": "learned"}
RIVALS = ["SVR", "random forest", "extra trees", "gradient boosting"]
LEVELS = [0.1, 0.9]
LARGE, SEARCH_ROWS = 2000, 1500


class Cell(NamedTuple):
    data: str
    group: str
    split: int
    X: np.ndarray
    y: np.ndarray
    training: np.ndarray
    test: np.ndarray


def searched(model: Any, grid: dict[str, list[Any]], X: np.ndarray, y: np.ndarray) -> Any:
    """The best of the grid by three-fold cross-validation on a sample, fitted to all rows."""
    scoring = "accuracy" if y.dtype.kind == "i" else "neg_mean_squared_error"
    folds = KFold(3, shuffle=True, random_state=0)
    search = GridSearchCV(model, grid, scoring=scoring, cv=folds, refit=False)
    return model.set_params(**search.fit(X[:SEARCH_ROWS], y[:SEARCH_ROWS]).best_params_).fit(X, y)


def fit_rival(name: str, X: np.ndarray, y: np.ndarray) -> Any:
    gammas = [scale / X.shape[1] for scale in (0.1, 0.4, 1.5, 5)]
    if name == "SVC":
        grid = {"svc__C": [1, 10, 100], "svc__gamma": gammas}
        return searched(make_pipeline(StandardScaler(), SVC()), grid, X, y)
    if name == "SVR":
        svr = make_pipeline(StandardScaler(), SVR(epsilon=0.05))
        grid = {"regressor__svr__C": [0.5, 4, 30], "regressor__svr__gamma": gammas}
        return searched(TransformedTargetRegressor(svr, transformer=StandardScaler()), grid, X, y)
    if name == "gradient boosting":
        boosting = GradientBoostingRegressor(subsample=0.8, random_state=0)
        return searched(boosting, {"max_depth": [2, 5], "learning_rate": [0.04, 0.15]}, X, y)
    forest = RandomForestRegressor if name == "random forest" else ExtraTreesRegressor
    return searched(forest(random_state=0), {"max_features": [0.4, 1.0]}, X, y)


def quantile_scores(truth: np.ndarray, found: np.ndarray) -> dict[str, float]:
    losses = [mean_pinball_loss(truth, q, alpha=a) for q, a in zip(found.T, LEVELS, strict=True)]
    inside = (found[:, 0] <= truth) & (truth <= found[:, 1])
    return {"pinball": float(np.mean(losses)), "coverage": float(inside.mean())}


def measure(cell: Cell) -> list[dict[str, Any]]:
    X, y = cell.X[cell.training], cell.y[cell.training]
    queries, truth, rows = cell.X[cell.test], cell.y[cell.test], []

    def record(method: str, model: Any, seconds: float, **more: float) -> None:
        predicted = model.predict(queries)
        if y.dtype.kind == "i":
            more["accuracy"] = 100 * float(np.mean(predicted == truth))
        else:
            more["mse"] = float(np.mean((predicted - truth) ** 2))
        place = {"data": cell.data, "group": cell.group, "split": cell.split}
        rows.append(place | {"method": method, "seconds": seconds} | more)

    def timed(fit: Any, *arguments: Any) -> tuple[Any, float]:
        started = perf_counter()
        return fit(*arguments), perf_counter() - started

    if cell.group == "rivals":
        for name in ["SVC"] if y.dtype.kind == "i" else RIVALS:
            more = {}
            if name == "gradient boosting":
                boosters = [
                    GradientBoostingRegressor(loss="quantile", alpha=level, random_state=0)
                    for level in LEVELS
                ]
                found = np.transpose([each.fit(X, y).predict(queries) for each in boosters])
                more = quantile_scores(truth, found)
            record(name, *timed(fit_rival, name, X, y), **more)
    elif y.dtype.kind == "i":
        record("default", *timed(MLMClassifier(random_state=cell.split).fit, X, y))
        record("accurate", *timed(MLMClassifier(**ACCURATE, random_state=cell.split).fit, X, y))
    else:
        record("default", *timed(MLMRegressor(random_state=cell.split).fit, X, y))
        model, seconds = timed(MLMRegressor(**ACCURATE, random_state=cell.split).fit, X, y)
        record("accurate lp", model, seconds)
        more = quantile_scores(truth, model.predict_quantiles(queries, LEVELS))
        record("accurate nlp", model.set_params(formulation="nlp"), seconds, **more)
    return rows


def tables(folder: Path, classes: bool) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    for path in sorted(folder.glob("regression/*.csv")):
        table = pd.read_csv(path, dtype=float)
        targets = [name for name in table if name.endswith("_load")] or [table.columns[-1]]
        for target in targets:
            name = path.stem if len(targets) == 1 else target
            yield name, table.drop(columns=targets).to_numpy(), table[target].to_numpy()
    if classes:
        for name in ("iris", "wine", "breast_cancer", "digits"):
            yield f"{name} (classes)", *getattr(datasets, f"load_{name}")(return_X_y=True)
        for path in folder.glob("transduction/usps_full.npz"):
            with np.load(path) as arrays:
                yield "usps_full (classes)", arrays["X"].astype(float), arrays["y"]


def report(scores: pd.DataFrame) -> None:
    def show(title: str, column: str, mean: str | None) -> pd.DataFrame:
        table = scores.pivot_table(column, "data", "method", sort=False)
        if mean:
            table.loc[mean] = table.mean() if mean == "mean" else np.exp(np.log(table).mean())
        print(f"\n{title}\n{table.to_string(float_format='{:.4g}'.format)}")
        return table

    errors = show("Mean squared error", "mse", "geometric mean")
    best = errors.loc["geometric mean", RIVALS].idxmin()
    print(f"\nAs a share of {best}'s:\n{errors.div(errors[best], axis=0).round(2).to_string()}")
    show("Pinball loss at 0.1 and 0.9", "pinball", "geometric mean")
    show("Coverage of the 80% interval", "coverage", "mean")
    if "accuracy" in scores:
        show("Accuracy, %", "accuracy", "mean")
    show("Seconds to fit on one core, search included", "seconds", None)


def main(
    data: Annotated[Path, typer.Argument(exists=True, file_okay=False)],
    output: Annotated[Path, typer.Option("--output", "-o")] = Path("results"),
    splits: Annotated[int, typer.Option(min=1, help="Two at most on a large table.")] = 10,
    classes: Annotated[bool, typer.Option(help="Also measure the classifier.")] = True,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> None:
    output.mkdir(parents=True, exist_ok=True)
    log = output / "accuracy.jsonl"
    log.touch()
    rows = [row for line in log.read_text().splitlines() for row in json.loads(line)]
    done = {(row["data"], row["group"], row["split"]) for row in rows}
    cells = [
        Cell(name, group, split, X, y, *parts)
        for group in ("rivals", "mlm")
        for name, X, y in tables(data, classes)
        for split, parts in enumerate(paper_splits(len(y), splits, seed=0))
        if (name, group, split) not in done and (split < 2 or len(y) < LARGE)
    ]
    with cluster(scheduler), log.open("a") as file:
        measured = run_tasks(measure, cells, jobs, threads=False)
        for found in track(measured, "Measuring", len(cells), console=Console(stderr=True)):
            print(json.dumps(found), file=file, flush=True)
            rows += found
    report(pd.DataFrame(rows))


if __name__ == "__main__":
    typer.run(main)
