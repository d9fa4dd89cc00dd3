"""The verbs for a first visit: demo, solvers and init."""

from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from optmlm.cli import options
from optmlm.cli.console import say, show_json, show_table
from optmlm.errors import InputError
from optmlm.files import replacing


def demo(
    output: Annotated[Path, Option("--output", "-o", help="The folder for its files.")] = Path(
        "optmlm-demo"
    ),
) -> None:
    """See both methods at work, on generated data."""
    from optmlm.cli.graph_tour import graph_tour
    from optmlm.cli.tour import regression_tour

    output.mkdir(parents=True, exist_ok=True)
    regression_tour(output)
    graph_tour(output)


def solvers(as_json: options.AsJson = False) -> None:
    """List the solvers: which are installed, what each solves, and how to get the rest."""
    from optmlm.formulations import FORMULATIONS
    from optmlm.solvers import SOLVERS

    report, rows = [], []
    for name, solver in SOLVERS.items():
        version = solver.version()
        solves = [f.name for f in FORMULATIONS.values() if f.problem_class in solver.solves]
        advice = None if version else solver.how_to_install
        report.append(
            {
                "name": name,
                "installed": version is not None,
                "version": version,
                "formulations": solves,
                "how_to_install": advice,
            }
        )
        rows.append([name, ", ".join(solves), version or f"Not installed. {advice}"])
    if as_json:
        show_json(report)
    else:
        show_table(["solver", "formulations", "version"], rows)


def init(
    output: Annotated[
        Path | None, Option("--output", "-o", help="A new file, in place of standard output.")
    ] = None,
    accurate: Annotated[
        bool, Option("--accurate", help="The most accurate setting, not the published method.")
    ] = False,
) -> None:
    """Write a commented config."""
    template = files("optmlm.cli").joinpath("template.toml").read_text(encoding="utf-8")
    if accurate:
        template = template.replace('formulation = "lp" ', 'formulation = "nlp"')
        template = template.replace("# smoothing", "smoothing").replace("# metric", "metric")
    if output is None:
        typer.echo(template, nl=False)
        return
    if output.is_file():
        raise InputError(f"{output} already exists. Remove it, or name another file.")
    with replacing(output) as draft:
        draft.write_text(template, encoding="utf-8")
    say(f"Wrote {output}.")
