"""The graph half's accuracy, speed and memory, beside graphlearning's.

python examples/benchmarks/graph_benchmarks.py {official,cora,peers,knn,anneal,million} DATA_FOLDER

peers, knn and anneal need: pip install graphlearning annoy 'setuptools<81'
"""

import resource
from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
import typer
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

from optmlm import graph
from optmlm.graph.inputs import edge_matrix
from optmlm.graph_datasets import labelled_rows

app = typer.Typer(add_completion=False, help=__doc__)


def arrays(folder: Path, name: str) -> dict[str, Any]:
    with np.load(folder / f"{name}.npz") as file:
        return dict(file)


def blobs(n_points: int, n_features: int = 10) -> tuple[Any, Any]:
    """Ten overlapping Gaussians."""
    random = np.random.default_rng(0)
    centres, y = random.normal(0, 1.5, (10, n_features)), random.integers(10, size=n_points)
    return centres[y] + random.normal(size=(n_points, n_features)), y


def annealed(weights: Any, y: Any, labelled: Any, shares: bool = False) -> Any:
    prior = dict(enumerate(np.bincount(y) / len(y))) if shares else None
    result = graph.transduce(weights, pd.Series(y[labelled], labelled), class_prior=prior)
    return result.labels.to_numpy()


def error(predicted: Any, y: Any, labelled: Any) -> float:
    """Percent, on the unlabelled points. An unreached one is an error."""
    return 100 * np.delete(predicted != y, labelled).mean()


def timed(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    started = perf_counter()
    return function(*arguments), perf_counter() - started


def show(table: pd.DataFrame) -> None:
    print(table.to_string(float_format="{:.2f}".format), flush=True)


@app.command()
def official(data: Path) -> None:
    """Error on the official splits of Digit1, USPS and COIL."""
    cells = {}
    for name in ("digit1", "usps", "coil"):
        file = arrays(data, name)
        weights, y = graph.knn_matrix(file["X"]), file["y"]
        for count in (10, 100):
            splits = file[f"labelled_{count}"]
            cells[name, count] = [
                np.mean([error(annealed(weights, y, rows, shares), y, rows) for rows in splits])
                for shares in (False, True)
            ]
    table = pd.DataFrame(cells, ["anneal", "with shares"])
    show(table.assign(mean=table.mean(axis=1)))


@app.command()
def cora(data: Path) -> None:
    """Accuracy on Cora's test nodes, from its edges and its 140 training labels."""
    edges, nodes = (pd.read_csv(data / f"cora_{part}.csv") for part in ("edges", "labels"))
    weights = edge_matrix(edges.source, edges.target, np.ones(len(edges)), len(nodes))
    y, training = pd.factorize(nodes.label)[0], np.flatnonzero(nodes.split == "train")
    for shares in (False, True):
        right = annealed(weights, y, training, shares) == y
        print(f"shares {shares}: {right[nodes.split == 'test'].mean():.1%}")


@app.command()
def peers(data: Path, splits: int = 10) -> None:
    """Error against graphlearning's methods without shares, on the same graph and splits."""
    from graphlearning import ssl

    rows = []
    for name in ("mnist5k", "usps_full"):
        file = arrays(data, name)
        weights, y = graph.knn_matrix(file["X"]), file["y"]
        matrix = sparse.csr_matrix(weights)
        models = {
            "poisson": ssl.poisson(matrix),
            "poisson_gd": ssl.poisson(matrix, solver="gradient_descent"),
            "laplace": ssl.laplace(matrix),
            "wnll": ssl.laplace(matrix, reweighting="wnll"),
            "laplace_poisson": ssl.laplace(matrix, reweighting="poisson"),
            "randomwalk": ssl.randomwalk(matrix),
        }
        for count in (20, 100):
            for split in range(splits):
                known = labelled_rows(y, count, split)
                answers = {key: model.fit_predict(known, y[known]) for key, model in models.items()}
                answers["anneal"] = annealed(weights, y, known)
                errors = {key: error(answer, y, known) for key, answer in answers.items()}
                rows.append({"data": name, "labels": count} | errors)
    table = pd.DataFrame(rows).groupby(["data", "labels"]).mean()
    best = table.drop(columns="anneal").min(axis=1)
    show(table.assign(percent_fewer=100 * (1 - table.anneal / best)))


@app.command()
def knn(data: Path) -> None:
    """Seconds for a kNN graph, and the share of 1,000 points' true neighbours that it joins."""
    from graphlearning import weightmatrix

    for name, X in {"blobs": blobs(100_000)[0], "mnist70k": arrays(data, "mnist70k")["X"]}.items():
        X = X.astype(float)
        sample = np.random.default_rng(1).choice(len(X), 1000, replace=False)
        true = NearestNeighbors(algorithm="brute").fit(X).kneighbors(X[sample], 11, False)[:, 1:]
        for library, build in {
            "optmlm": graph.knn_matrix,
            "graphlearning": weightmatrix.knn,
        }.items():
            weights, seconds = timed(build, X, 10)
            recall = (weights[sample.repeat(10), true.ravel()] > 0).mean()
            print(f"{name}, {library}: {seconds:.1f} s, {recall:.1%} of the neighbours", flush=True)


@app.command()
def anneal(n_points: int = 100_000, n_labels: int = 100) -> None:
    """Seconds and error against graphlearning's poisson_mbo, which is given the true shares."""
    from graphlearning import ssl

    X, y = blobs(n_points)
    weights, known = graph.knn_matrix(X), labelled_rows(y, n_labels)
    peer = ssl.poisson_mbo(sparse.csr_matrix(weights), np.bincount(y) / len(y))
    for name, (answer, seconds) in {
        "anneal": timed(annealed, weights, y, known),
        "anneal with shares": timed(annealed, weights, y, known, True),
        "poisson_mbo": timed(peer.fit_predict, known, y[known]),
    }.items():
        print(f"{name}: {seconds:.2f} s, {error(answer, y, known):.2f}% wrong")


@app.command()
def million(n_points: int = 1_000_000) -> None:
    """Peak memory of the whole process, from points to labels."""
    X, y = blobs(n_points)
    (weights, building), known = timed(graph.knn_matrix, X), labelled_rows(y, 1000)
    answer, solving = timed(annealed, weights, y, known)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9  # Linux counts in KiB
    print(
        f"graph {building:.0f} s, anneal {solving:.0f} s, {error(answer, y, known):.2f}% wrong, "
        f"peak {peak:.2f} GB"
    )


if __name__ == "__main__":
    app()
