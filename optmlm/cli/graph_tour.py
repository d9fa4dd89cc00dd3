"""The graph half of `optmlm demo`."""

from pathlib import Path
from shlex import quote

from optmlm import graph, graph_datasets
from optmlm.cli.console import show, show_table
from optmlm.cli.output import write_table
from optmlm.graph.transduction import BASELINES, BETA_RULES


def graph_tour(folder: Path) -> None:
    table, truth = graph_datasets.moons_table()
    moons = graph.knn_graph(table[["x", "y"]])
    hidden = table.label.isna()
    show("\nPotts mean field, on two generated moons\n")
    show(f"{(~hidden).sum()} of {len(table)} points have a label. Accuracy on the others:\n")
    rows = []
    for method, beta in [*(("potts", rule) for rule in BETA_RULES), *((m, "") for m in BASELINES)]:
        result = graph.transduce(moons, table.label, method, beta or "anneal")
        accuracy, diagnostics = (result.labels == truth)[hidden].mean(), result.diagnostics
        rows.append(
            [method, beta, f"{accuracy:.1%}", diagnostics.iterations, diagnostics.converged]
        )
    show_table(["method", "beta", "accuracy", "sweeps", "converged"], rows)
    path = folder / "moons.csv"
    write_table([table], path)
    show(
        f"\nThe points are in {path}. Try:\n\n  optmlm transduce {quote(str(path))} --target label"
    )
