"""Reproduce Table 2 of the LPMLM paper, as a table and a plot beside the published figures.

python examples/papers/lpmlm_table2.py DATA_FOLDER

The folder holds auto_price.csv, breast_cancer.csv, boston.csv, servo.csv and stocks.csv: numeric
tables with a header, and the target last.
"""

import warnings
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
import typer
from matplotlib.figure import Figure
from rich.console import Console
from rich.progress import track
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from optmlm import MLMRegressor, evaluate
from optmlm.evaluation import paper_splits
from optmlm.parallel import cluster, run_tasks

METHODS = ["LPMLM", "MLM", "MLP", "SVR"]

# The mean and the standard deviation of the squared error, in the order of METHODS.
PUBLISHED = {
    "auto_price": [(7.9e6, 3.8e6), (2.6e7, 2.7e7), (1.0e7, 3.9e6), (9.8e7, 8.4e6)],
    "breast_cancer": [(1.1e3, 1.5e2), (1.1e3, 1.8e2), (1.5e3, 4.4e3), (1.2e3, 7.2e1)],
    "boston": [(19, 5.9), (19, 9.0), (22, 8.8), (34, 31)],
    "servo": [(0.54, 0.30), (0.46, 0.30), (0.60, 0.32), (0.69, 0.32)],
    "stocks": [(35, 46), (0.41, 0.058), (0.88, 0.21), (0.51, 0.098)],
}


def tuned(regressor: Any, grid: dict[str, list[Any]], seed: int) -> Any:
    """The regressor on z-scored inputs and target, searched by five-fold cross-validation."""
    folds = KFold(5, shuffle=True, random_state=seed)
    search = GridSearchCV(regressor, grid, scoring="neg_mean_squared_error", cv=folds)
    return TransformedTargetRegressor(
        make_pipeline(StandardScaler(), search), transformer=StandardScaler()
    )


def estimator(method: str, seed: int) -> Any:
    if method == "MLP":
        network = MLPRegressor(activation="tanh", solver="lbfgs", max_iter=300, random_state=seed)
        return tuned(network, {"hidden_layer_sizes": [5, 20], "alpha": [0.01, 0.1, 1, 10]}, seed)
    if method == "SVR":
        grid = {"C": [0.3, 3, 30], "gamma": [0.003, 0.02, 0.1, 0.5], "epsilon": [0.03, 0.2]}
        return tuned(SVR(), grid, seed)
    return MLMRegressor("cv", formulation={"LPMLM": "lp", "MLM": "nlp"}[method])


def measure(cell: tuple[Path, str], splits: int, seed: int) -> dict[str, Any]:
    path, method = cell
    table = pd.read_csv(path)
    # The network's iteration cap is part of its setting.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = estimator(method, seed)
        scores = evaluate(model, table.iloc[:, :-1], table.iloc[:, -1], n_splits=splits, seed=seed)
    paper_mse, paper_std = PUBLISHED[path.stem][METHODS.index(method)]
    return {
        "data": path.stem,
        "method": method,
        "mse": scores.mse.mean(),
        "std": scores.mse.std(),
        "paper_mse": paper_mse,
        "paper_std": paper_std,
    }


def measure_ties(path: Path, splits: int, seed: int) -> dict[str, Any]:
    """How often the LP's optimum is an interval, and the error at that interval's worse end."""
    table = pd.read_csv(path).to_numpy()
    X, y = table[:, :-1], table[:, -1]
    tied, worst = [], []
    for split, (training, test) in enumerate(paper_splits(len(y), splits, seed)):
        model = MLMRegressor("cv", random_state=seed + split).fit(X[training], y[training])
        ends = model.solve(X[test])[["prediction_lower", "prediction_upper"]].to_numpy()
        tied.append(np.mean(np.ptp(ends, axis=1) > 1e-6 * y.std()))
        worst.append(np.mean(np.max((ends - y[test, None]) ** 2, axis=1)))
    return {"data": path.stem, "share_tied": np.mean(tied), "worst_tie_mse": np.mean(worst)}


def plot(results: pd.DataFrame) -> Figure:
    groups = results.groupby("data", sort=False)
    figure = Figure(figsize=(2.6 * max(len(groups), 2), 3.4), layout="constrained")
    for ax, (name, rows) in zip(
        figure.subplots(1, len(groups), squeeze=False)[0], groups, strict=True
    ):
        places = np.arange(len(rows))
        ax.errorbar(places - 0.12, rows.paper_mse, rows.paper_std, fmt="s", color="0.6")
        ax.errorbar(places + 0.12, rows.mse, rows["std"], fmt="o", color="tab:blue")
        lowest = min(rows.mse.min(), rows.paper_mse.min())
        ax.set(title=name, yscale="log", xticks=places, xticklabels=rows.method)
        ax.set_ylim(bottom=lowest / 3)
    figure.supylabel("mean squared error ± 1 s.d.", size="medium")
    figure.legend(ax.containers, ["published", "measured"], loc="outside lower center", ncols=2)
    return figure


def main(
    data: Annotated[Path, typer.Argument(exists=True, file_okay=False, help="The data folder.")],
    output: Annotated[Path, typer.Option("--output", "-o")] = Path("results"),
    splits: Annotated[int, typer.Option(min=2)] = 10,
    seed: int = 0,
    jobs: Annotated[int | None, typer.Option(help="Worker processes.")] = None,
    scheduler: Annotated[str | None, typer.Option(help="A Dask scheduler's address.")] = None,
) -> None:
    """Reproduce Table 2 of the LPMLM paper."""
    paths = [data / f"{name}.csv" for name in PUBLISHED]
    console = Console(stderr=True)
    if not any(path.exists() for path in paths):
        raise typer.BadParameter(f"{data} holds none of {', '.join(p.name for p in paths)}.")
    for path in paths:
        if not path.exists():
            console.print(f"{path} is missing, and is left out.", markup=False)
    cells = [(path, method) for path in paths if path.exists() for method in METHODS]
    with cluster(scheduler):
        rows = run_tasks(partial(measure, splits=splits, seed=seed), cells, jobs, threads=False)
        results = pd.DataFrame(track(rows, "Measuring", len(cells), console=console))
    ties = pd.DataFrame(measure_ties(path, splits, seed) for path in paths if path.exists())
    output.mkdir(parents=True, exist_ok=True)
    results.to_csv(output / "lpmlm_table2.csv", index=False)
    plot(results).savefig(output / "lpmlm_table2.png", dpi=110)
    for table in (results, ties):
        print(table.to_string(index=False, float_format="{:.3g}".format), end="\n\n")


if __name__ == "__main__":
    typer.run(main)
