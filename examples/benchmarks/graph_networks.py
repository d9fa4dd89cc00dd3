"""The default method on networks, with features, and in the labelling loop.

python examples/benchmarks/graph_networks.py {blocks,cost}
python examples/benchmarks/graph_networks.py {features,trust,loop,few} DATA_FOLDER

The folder holds transduction/ and networks/. loop needs graphlearning. The methods and constants
were chosen on the graphs marked "development", and never on those marked "held out". Those of
features and loop were chosen on all their graphs, mostly with other seeds.
"""

from pathlib import Path
from time import process_time
from typing import Any

import numpy as np
import pandas as pd
import typer
from graph_accuracy import arrays, error, show
from graph_speed import blobs
from scipy import sparse
from scipy.special import softmax
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from optmlm import graph
from optmlm.datasets import block_model, labelled_rows


def chain(length: int) -> Any:
    return np.eye(length, k=1) + np.eye(length, k=-1)


# Class sizes, affinities and mean degree.
BLOCKS = {
    ("development", "together"): ([700] * 3, 1 + 7 * np.eye(3), 6),
    ("development", "across"): ([1000] * 2, 6 - 5 * np.eye(2), 6),
    ("development", "chain"): ([500] * 4, 0.1 + chain(4), 8),
    ("development", "core"): ([400, 1600], np.array([[8, 3], [3, 0.7]]), 8),
    ("development", "unequal"): ([1400, 400, 200], 1 + 9 * np.eye(3), 10),
    ("held out", "together"): ([400] * 5, 1 + 8 * np.eye(5), 9),
    ("held out", "across"): ([900, 600, 500], 1.05 - np.eye(3), 10),
    ("held out", "chain"): ([400] * 5, 0.05 + chain(5), 7),
    ("held out", "core"): ([200, 600, 1200], np.array([[12, 6, 2], [6, 2, 0.5], [2, 0.5, 0.5]]), 8),
    ("held out", "unequal"): ([1500, 300, 150, 50], 1 + 14 * np.eye(4), 14),
}
GRAPHS = {
    "development": ["digit1", "usps", "coil", "cora", "chameleon"],
    "held out": ["digits", "mnist5k", "minesweeper", "chain", "across"],
}
# Class sizes, as in the WebKB graphs of Texas, Cornell and Wisconsin.
WEBS = {
    "web 1": [33, 1, 18, 101, 30],
    "web 2": [38, 16, 30, 82, 17],
    "web 3": [10, 70, 118, 32, 21],
}
FIRST_SEED = 100  # development used lower ones

app = typer.Typer(add_completion=False, help=__doc__)


def load(data: Path, name: str) -> tuple[Any, Any, Any]:
    """The weights, the classes and the features. A network is cut to its largest component."""
    if ("held out", name) in BLOCKS:
        return *block_model(*BLOCKS["held out", name], seed=FIRST_SEED), None
    if name == "digits":
        X, y = load_digits(return_X_y=True)
        return graph.knn_matrix(X), y, X
    if not (data / "networks" / f"{name}.npz").exists():
        file = arrays(data / "transduction", name)
        return graph.knn_matrix(file["X"]), file["y"], file["X"]
    file = arrays(data / "networks", name)
    arcs = sparse.csr_array((np.ones(len(file["edges"])), file["edges"].T), (len(file["y"]),) * 2)
    weights = (arcs + arcs.T).sign()
    components = sparse.csgraph.connected_components(weights)[1]
    kept = np.flatnonzero(components == np.bincount(components).argmax())
    return weights[kept][:, kept], file["y"][kept], sparse.csr_array(file["X"][kept])


def web(sizes: list[int], seed: int, n_words: int = 1700) -> tuple[Any, Any, Any]:
    """Pages that mostly link across classes. Their words follow the class and one of 12 topics."""
    random, q = np.random.default_rng(seed), len(sizes)
    affinity = random.exponential(size=(q, q))
    affinity = np.where(np.eye(q), 0.4, affinity + affinity.T)
    activity = 0.5 + random.pareto(1.6, sum(sizes))
    weights, y = block_model(sizes, affinity, 3.4, activity=activity, seed=seed)
    by_class, by_topic = (
        size * random.normal(size=(count, n_words)) * (random.random((count, n_words)) < share)
        for count, share, size in ((q, 0.25, 1.2), (12, 0.1, 2.5))
    )
    lifts = by_class[y] + by_topic[random.integers(12, size=len(y))]
    shares = softmax(lifts - np.log(8 + np.arange(n_words)), axis=1)
    lengths = random.lognormal(4.6, 0.6, (len(y), 1))
    return weights, y, sparse.csr_array(1.0 * (random.poisson(lengths * shares) > 0))


def each_class(y: Any, count: int, seed: int) -> Any:
    """Of a small class, no more than half."""
    random, members = np.random.default_rng(seed), [np.flatnonzero(y == s) for s in set(y)]
    return np.concatenate([random.choice(m, min(count, -(-len(m) // 2)), False) for m in members])


def spread(weights: Any, y: Any, known: Any, **settings: Any) -> graph.Transduction:
    return graph.transduce(weights, pd.Series(y[known], known), **settings)


def seeds(count: int) -> range:
    return range(FIRST_SEED, FIRST_SEED + count)


def report(rows: list[dict[str, Any]], *keys: str) -> None:
    show(pd.DataFrame(rows).groupby(["part", "graph", *keys], sort=False).mean())


def told_the_truth(weights: Any, y: Any, known: Any, affinity: Any) -> Any:
    """Textbook belief propagation with the true parameters, started at the true classes."""
    shares, (heads, tails) = np.bincount(y) / len(y), weights.nonzero()
    rates = affinity * weights.nnz / len(y) / (shares @ affinity @ shares)
    back, truth = np.lexsort((heads, tails)), np.eye(len(shares))[y]
    marginals, sent = truth, truth[heads]
    for _ in range(100):
        heard = np.log(sent @ rates)
        fields = np.tile(np.log(shares) - rates @ marginals.mean(axis=0), (len(y), 1))
        fields[known] += 50 * truth[known]
        np.add.at(fields, tails, heard)
        sent = (sent + softmax(fields[heads] - heard[back], axis=1)) / 2
        marginals = (marginals + softmax(fields, axis=1)) / 2
    return marginals.argmax(axis=1)


@app.command()
def blocks(graphs: int = 5) -> None:
    """Error on block models with ten labels a class."""
    rows = []
    for seed in seeds(graphs):
        for (part, name), model in BLOCKS.items():
            weights, y = block_model(*model, seed=seed)
            known = each_class(y, 10, seed)
            answers = {m: spread(weights, y, known, method=m).labels for m in ("potts", "auto")}
            answers["true parameters"] = told_the_truth(weights, y, known, model[1])
            errors = {key: error(answer, y, known) for key, answer in answers.items()}
            rows.append({"part": part, "graph": name} | errors)
        cycle = 0.05 + np.roll(np.eye(3), 1, axis=1)
        arcs, y = block_model([700] * 3, cycle, directed=True, seed=seed)
        known = each_class(y, 10, seed)
        errors = {
            m: error(spread(arcs, y, known, method=m).labels, y, known) for m in ("potts", "auto")
        }
        rows.append({"part": "development", "graph": "directed cycle"} | errors)
    report(rows)


@app.command()
def features(data: Path, splits: int = 10) -> None:
    """Accuracy with few labels and with many. Features alone are a logistic regression."""
    rows = []
    for name in ("cora", "chameleon", "minesweeper", *WEBS):
        for seed in seeds(splits):
            weights, y, X = web(WEBS[name], seed) if name in WEBS else load(data, name)
            few = each_class(y, 5 if name in WEBS else 20, seed)
            for labels, known in {"few": few, "half": labelled_rows(y, len(y) // 2, seed)}.items():
                answers = {
                    "edges": spread(weights, y, known).labels,
                    "features": LogisticRegression().fit(X[known], y[known]).predict(X),
                    "both": spread(weights, y, known, features=X).labels,
                }
                scores = {key: 100 - error(answer, y, known) for key, answer in answers.items()}
                rows.append({"part": "development", "graph": name, "labels": labels} | scores)
    report(rows, "labels")


@app.command()
def trust(data: Path, splits: int = 5, labels_a_class: int = 15) -> None:
    """Calibration error in ten bins, AUC, the interval's coverage, and flipped labels found."""
    rows = []
    for part, name in ((part, name) for part, names in GRAPHS.items() for name in names):
        weights, y, X = load(data, name)
        X, n_classes = X if sparse.issparse(X) else None, y.max() + 1
        for seed in seeds(splits):
            known = labelled_rows(y, labels_a_class * n_classes, seed)
            result = spread(weights, y, known, features=X)
            free = ~result.given & result.labels.notna()
            right, sure = (result.labels == y)[free].astype(float), result.confidence[free]
            truth = 1 - error(result.labels, y, known) / 100
            random, noisy = np.random.default_rng(seed), y.copy()
            flipped = random.choice(known, len(known) // 15, False)
            noisy[flipped] = (y[flipped] + random.integers(1, n_classes, len(flipped))) % n_classes
            suspects = spread(weights, noisy, known, features=X).suspects().index
            figures = {
                "calibration": (sure - right).groupby(sure // 0.1).sum().abs().sum() / len(sure),
                "AUC": roc_auc_score(right, sure),
                "covered": result.accuracy.low <= truth <= result.accuracy.high,
                "flips found": np.isin(flipped, suspects[: 2 * len(flipped)]).mean(),
            }
            rows.append({"part": part, "graph": name} | {k: 100 * v for k, v in figures.items()})
    report(rows)


@app.command()
def loop(data: Path, splits: int = 20) -> None:
    """Error after four batches of a label a class, from one a class. `transduce` labels for all."""
    from graphlearning import active_learning, ssl

    rows = []
    for name in ("usps", "coil", "cora", "digits", "mnist5k"):
        weights, y, _ = load(data, name)
        matrix, batch = sparse.csr_matrix(weights), max(y.max() + 1, 5)
        laplacian = sparse.csgraph.laplacian(weights, normed=True)
        values, vectors = sparse.linalg.eigsh(laplacian, 50, sigma=-1e-3)
        field = {"C": np.diag(1 / (np.abs(values) + 1e-11)), "V": vectors}
        rules = {"unc_sampling": {}, "var_opt": field, "sigma_opt": field, "model_change": field}
        for seed in seeds(splits // 2 if name == "mnist5k" else splits):
            chosen = {"ours": each_class(y, 1, seed)}
            others = np.setdiff1d(range(len(y)), first := chosen["ours"])
            chosen["random"] = np.r_[
                first, np.random.default_rng(seed).choice(others, 4 * batch, False)
            ]
            for _ in range(4):
                wanted = spread(weights, y, chosen["ours"]).next_to_label(batch)
                chosen["ours"] = np.r_[chosen["ours"], wanted]
            for rule, arguments in rules.items():
                learner = active_learning.active_learner(
                    ssl.laplace(matrix), getattr(active_learning, rule), first, y[first],
                    **{key: value.copy() for key, value in arguments.items()},
                )  # fmt: skip
                for _ in range(4 * batch):  # one at a time, which is how these rules do best
                    query = learner.select_queries()
                    learner.update(query, y[query])
                chosen[rule] = learner.labeled_ind
            errors = {key: error(spread(weights, y, k).labels, y, k) for key, k in chosen.items()}
            rows.append({"graph": name} | errors)
    show(pd.DataFrame(rows).groupby("graph", sort=False).agg(["mean", "sem"]))


@app.command()
def few(data: Path, splits: int = 30) -> None:
    """Error on two classes with ten random labels, where "auto" may correct the shares."""
    rows = []
    for name, first_class in (
        ("usps", [0]),
        ("digit1", [0]),
        ("digits", [2, 5]),
        ("digits", range(5)),
    ):
        weights, y, _ = load(data, name)
        y = np.isin(y, first_class).astype(int)
        part = "development" if name in GRAPHS["development"] else "held out"
        for known in (labelled_rows(y, 10, seed) for seed in seeds(splits)):
            errors = {
                m: error(spread(weights, y, known, method=m).labels, y, known)
                for m in ("potts", "auto")
            }
            rows.append({"part": part, "graph": f"{name}, {y.mean():.0%} in one class"} | errors)
    report(rows)


@app.command()
def cost(nodes: int = 100_000) -> None:
    """Processor time, as ratios."""

    def seconds(*problem: Any, **settings: Any) -> float:
        started = process_time()
        spread(*problem, **settings)
        return process_time() - started

    X, y, known = blobs(nodes)
    problem = graph.knn_matrix(X), y, known
    auto, potts = np.min(
        [[seconds(*problem, method=m) for m in ("auto", "potts")] for _ in "123"], 0
    )
    print(f"auto / anneal, on a kNN graph of {nodes:,} points: {auto / potts:.2f}")
    models = (block_model([size // 2] * 2, 6 - 5 * np.eye(2)) for size in (nodes // 10, nodes))
    small, large = (seconds(weights, y, each_class(y, 10, 0)) for weights, y in models)
    print(f"auto on classes that link across, {nodes:,} nodes / a tenth: {large / small:.1f}")


if __name__ == "__main__":
    app()
