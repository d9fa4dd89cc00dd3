"""The error of the default method on public data, and beside graphlearning's methods.

python examples/benchmarks/graph_accuracy.py {official,cora,peers} DATA_FOLDER
python examples/benchmarks/graph_accuracy.py communities

peers needs: pip install graphlearning annoy 'setuptools<81'
"""

from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
import typer
from scipy import sparse

from optmlm import graph
from optmlm.datasets import labelled_rows

COMMUNITIES = [
    ([500, 500], 0.024, 0.008),
    ([250] * 4, 0.04, 0.008),
    ([700, 200, 100], 0.04, 0.004),
    ([500, 500], 0.014, 0.007),
]
"""Class sizes, and the chance of an edge inside a class and between two."""

app = typer.Typer(add_completion=False, help=__doc__)


def arrays(folder: Path, name: str) -> dict[str, Any]:
    with np.load(folder / f"{name}.npz") as file:
        return dict(file)


def transduced(weights: Any, y: Any, labelled: Any, shares: bool = False) -> Any:
    prior = dict(enumerate(np.bincount(y) / len(y))) if shares else None
    result = graph.transduce(weights, pd.Series(y[labelled], labelled), class_prior=prior)
    return result.labels.to_numpy()


def error(predicted: Any, y: Any, labelled: Any) -> float:
    """Percent, on the unlabelled points. An unreached one is an error."""
    return 100 * np.delete(predicted != y, labelled).mean()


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
            cells[f"{name} {count}"] = [
                np.mean([error(transduced(weights, y, rows, shares), y, rows) for rows in splits])
                for shares in (False, True)
            ]
    table = pd.DataFrame(cells, ["auto", "with shares"])
    show(table.assign(mean=table.mean(axis=1)))


@app.command()
def cora(data: Path) -> None:
    """Accuracy on Cora's test nodes, from its edges and its 140 training labels."""
    edges, nodes = (pd.read_csv(data / f"cora_{part}.csv") for part in ("edges", "labels"))
    ends = edges.source, edges.target
    one_way = sparse.csr_array((np.ones(len(edges)), ends), shape=(len(nodes), len(nodes)))
    weights = one_way + one_way.T
    y, training = pd.factorize(nodes.label)[0], np.flatnonzero(nodes.split == "train")
    for shares in (False, True):
        right = transduced(weights, y, training, shares) == y
        print(f"shares {shares}: {right[nodes.split == 'test'].mean():.1%}")


@app.command()
def communities(graphs: int = 10) -> None:
    """Error on planted partitions, with 5 labels for each class drawn from all nodes alike."""
    rows = []
    for sizes, inside, between in COMMUNITIES:
        y = np.repeat(range(len(sizes)), sizes)
        for seed in range(100, 100 + graphs):
            network = nx.random_partition_graph(sizes, inside, between, seed)
            weights = nx.to_scipy_sparse_array(network, range(len(y)))
            known = labelled_rows(y, 5 * len(sizes), seed)
            answers = {
                "auto": transduced(weights, y, known),
                "with shares": transduced(weights, y, known, shares=True),
                "node": graph.transduce(weights, pd.Series(y[known], known), beta="node").labels,
            }
            errors = {key: error(answer, y, known) for key, answer in answers.items()}
            rows.append({"graph": f"{sizes} {inside} {between}"} | errors)
    show(pd.DataFrame(rows).groupby("graph", sort=False).mean())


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
                answers["auto"] = transduced(weights, y, known)
                errors = {key: error(answer, y, known) for key, answer in answers.items()}
                rows.append({"data": name, "labels": count} | errors)
    table = pd.DataFrame(rows).groupby(["data", "labels"]).mean()
    best = table.drop(columns="auto").min(axis=1)
    show(table.assign(percent_fewer=100 * (1 - table.auto / best)))


if __name__ == "__main__":
    app()
