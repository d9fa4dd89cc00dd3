"""Reproduce the Potts paper's study: accuracy and time against k and the labelled fraction.

python examples/papers/potts_study.py DATA_FOLDER

The folder holds digit1.npz, coil.npz, mnist5k.npz and usps.npz, each with arrays X and y. Every
finished cell is kept in the output folder, so a second run resumes where the first one stopped.
"""

import warnings
from functools import lru_cache, partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
import pandas as pd
import typer
from matplotlib.figure import Figure
from rich.console import Console
from rich.progress import track

from optmlm import datasets, graph
from optmlm._utils.files import replacing
from optmlm.errors import OptmlmWarning
from optmlm.parallel import cluster, run_tasks

GENERATED = ["two_moons", "three_clusters", "five_gaussians"]
DATA_SETS = [*GENERATED, "digit1", "coil", "usps", "mnist5k"]
METHODS = {
    "node": {"beta": "node"},
    "max": {"beta": "max"},
    "mean": {"beta": "mean"},
    "label_propagation": {"method": "label_propagation"},
    "lgc": {"method": "lgc"},
}
USUAL_K, USUAL_FRACTION = 10, 0.05
SETTINGS = [(k, USUAL_FRACTION) for k in range(2, 21)] + [(USUAL_K, r) for r in (0.02, 0.1, 0.2)]


class Cell(NamedTuple):
    data: str
    similarity: str
    k: int
    fraction: float
    splits: int

    def path(self, output: Path) -> Path:
        return output / "potts_cells" / f"{'-'.join(map(str, self))}.csv"


def points(folder: Path, name: str) -> tuple[Any, Any]:
    if name in GENERATED:
        return getattr(datasets, name)()
    with np.load(folder / f"{name}.npz") as arrays:
        return arrays["X"], arrays["y"]


def measure(job: tuple[Cell, Any, Any]) -> pd.DataFrame:
    """A row for each split and method. An unreached point counts as an error."""
    cell, X, y = job
    weights, rows = graph.knn_matrix(X, cell.k, cell.similarity, search="exact"), []
    methods = METHODS | ({"anneal": {}} if cell.k == USUAL_K else {})
    for split in range(cell.splits):
        labelled = datasets.labelled_rows(y, round(cell.fraction * len(y)), split)
        for name, settings in methods.items():
            # What the warnings say is in the columns.
            with warnings.catch_warnings(action="ignore", category=OptmlmWarning):
                result = graph.transduce(weights, pd.Series(y[labelled], labelled), **settings)
            outcome = {
                "accuracy": np.delete(result.labels.to_numpy() == y, labelled).mean(),
                "seconds": result.diagnostics.seconds,
                "sweeps": result.diagnostics.iterations,
                "converged": result.diagnostics.converged,
            }
            rows.append(cell._asdict() | {"split": split, "method": name} | outcome)
    return pd.DataFrame(rows)


def plot(results: pd.DataFrame, against: str) -> Figure:
    """A row a data set: accuracy, then time, each for PNN and for RBF weights."""
    groups = results.groupby("data", sort=False)
    figure = Figure(figsize=(12, 0.6 + 2.2 * len(groups)), layout="constrained")
    for axes, (name, rows) in zip(
        figure.subplots(len(groups), 4, squeeze=False), groups, strict=True
    ):
        panels = [(value, kind) for value in ("accuracy", "seconds") for kind in ("pnn", "rbf")]
        axes[1].sharey(axes[0])
        axes[3].sharey(axes[2])
        for ax, (value, kind) in zip(axes, panels, strict=True):
            means = rows[rows.similarity == kind].pivot_table(value, against, "method")
            for method in [*METHODS, "anneal"]:
                ax.plot(means[method].dropna(), marker=".", label=method)
            ax.set(title=f"{name}, {kind}", xlabel=against, ylabel=value)
            ax.set_yscale("log" if value == "seconds" else "linear")
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=6)
    return figure


def report(results: pd.DataFrame, output: Path) -> None:
    by_k, by_fraction = results[results.fraction == USUAL_FRACTION], results[results.k == USUAL_K]
    results.to_csv(output / "potts_study.csv", index=False)
    first = by_k[by_k.data == by_k.data.iloc[0]]
    plot(first, "k").savefig(output / "potts_figure1.png", dpi=80)
    plot(by_k, "k").savefig(output / "potts_by_k.png", dpi=70)
    plot(by_fraction, "fraction").savefig(output / "potts_by_fraction.png", dpi=70)
    papers = by_k[by_k.method != "anneal"]
    times = papers.pivot_table("seconds", ["data", "similarity"], "method", "median", sort=False)
    usual = by_k[by_k.k == USUAL_K]
    tables = {
        "Accuracy at k = 10": usual.pivot_table("accuracy", ["data", "similarity"], "method"),
        "Accuracy by k, over the five methods": papers[
            papers.k.isin([2, 3, 4, 5, 10, 20])
        ].pivot_table("accuracy", ["data", "similarity"], "k"),
        "Median time, in units of the rule 'mean'": times.div(times["mean"], axis=0),
        "Solves that did not converge": results.assign(failed=~results.converged).pivot_table(
            "failed", "similarity", "method", "sum"
        ),
    }
    for title, table in tables.items():
        print(title, table.to_string(float_format="{:.3g}".format), sep="\n", end="\n\n")


def main(
    data: Annotated[Path, typer.Argument(exists=True, file_okay=False, help="The data folder.")],
    output: Annotated[Path, typer.Option("--output", "-o")] = Path("results"),
    only: Annotated[list[str] | None, typer.Option(help="A data set. May be repeated.")] = None,
    splits: Annotated[int, typer.Option(min=1)] = 20,
    jobs: Annotated[int | None, typer.Option(help="Worker processes.")] = None,
    scheduler: Annotated[str | None, typer.Option(help="A Dask scheduler's address.")] = None,
) -> None:
    """Reproduce the Potts paper's study."""
    console = Console(stderr=True, markup=False)
    names = [name for name in DATA_SETS if name in GENERATED or (data / f"{name}.npz").exists()]
    if set(only or []) - set(names):
        raise typer.BadParameter(f"--only takes {', '.join(names)}.")
    for name in [] if only else sorted(set(DATA_SETS) - set(names)):
        console.print(f"{data / name}.npz is missing, and is left out.")
    cells = [
        Cell(name, similarity, k, fraction, splits)
        for name in only or names
        for similarity in ("pnn", "rbf")
        for k, fraction in SETTINGS
    ]
    pending = [cell for cell in cells if not cell.path(output).exists()]
    cells[0].path(output).parent.mkdir(parents=True, exist_ok=True)
    loaded = lru_cache(1)(partial(points, data))
    with cluster(scheduler):
        tasks = ((cell, *loaded(cell.data)) for cell in pending)
        tables = zip(pending, run_tasks(measure, tasks, jobs, threads=False), strict=True)
        for cell, table in track(tables, "Measuring", len(pending), console=console):
            with replacing(cell.path(output)) as draft:
                table.to_csv(draft, index=False)
    report(pd.concat([pd.read_csv(cell.path(output)) for cell in cells], ignore_index=True), output)


if __name__ == "__main__":
    typer.run(main)
