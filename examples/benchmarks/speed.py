"""Every speed and memory figure, each beside its baseline in the same run, and the scaling plots.

python examples/benchmarks/speed.py --mnist mnist70k.npz

Run it on Linux, on a quiet machine, with the plot and neighbours extras. The peers need:
pip install graphlearning annoy 'setuptools<81'
"""

from enum import StrEnum
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import command_speed
import graph_speed
import mlm_speed
import table_speed
import typer
from timing import Figures

Part = StrEnum("Part", "mlm accurate targets tables command peers graph")


def figures(output: Path, only: str | None, mnist: Path | None, scale: float) -> Figures:
    n_points, rows = round(100_000 * scale), round(20_000 * scale)
    job = mlm_speed.Job(rows, min(rows // 5, 1000))
    if only in (None, "mlm"):
        yield from mlm_speed.every_figure(job, output)
    if only in (None, "accurate"):
        yield from mlm_speed.accurate(job)
    if only in (None, "targets"):
        yield from mlm_speed.many_targets(round(1200 * scale))
    if only in (None, "tables"):
        yield from table_speed.every_figure(round(200_000 * scale), output)
    if only in (None, "command"):
        training_rows = max(round(2000 * scale), 100)
        yield from command_speed.every_figure(round(300_000 * scale), training_rows, output)
    if only in (None, "peers"):
        if find_spec("graphlearning"):
            yield from graph_speed.against_graphlearning(n_points, mnist)
        else:
            yield "against graphlearning", "not measured, as it is not installed"
    if only in (None, "graph"):
        yield from graph_speed.against_product(n_points)
        yield from graph_speed.first_call(3 * n_points // 10)
        yield from graph_speed.first_call(n_points)
        yield from graph_speed.scaling(n_points, output)


def main(
    output: Annotated[Path, typer.Option("--output", "-o")] = Path("results"),
    only: Annotated[Part | None, typer.Option(help="One part.")] = None,
    mnist: Annotated[Path | None, typer.Option(exists=True, help="An .npz file with X.")] = None,
    scale: Annotated[float, typer.Option(min=0.01, help="A multiple of the usual rows.")] = 1.0,
) -> None:
    """Measure optmlm's speed and memory."""
    output.mkdir(parents=True, exist_ok=True)
    for name, figure in figures(output, only, mnist, scale):
        print(f"{name}: {figure}", flush=True)


if __name__ == "__main__":
    typer.run(main)
