from typing import Annotated

from typer import Option

from optmlm.cli import console, flags


def show(
    queries: flags.Queries,
    row: flags.Row = 0,
    latex: Annotated[bool, Option("--latex", help="Write LaTeX.")] = False,
    rows: Annotated[bool, Option("--rows", help="List every constraint with its numbers.")] = False,
) -> None:
    """Print a row's optimization problem."""
    from optmlm.cli.loaded_model import LoadedModel

    problem = LoadedModel(queries).problem(row)
    console.show(problem.latex(rows) if latex else problem.text(rows))
