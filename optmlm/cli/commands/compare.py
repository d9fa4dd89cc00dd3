from typing import Annotated

from typer import Option

from optmlm.cli import flags
from optmlm.cli.console import require_solved, show_json


def compare(
    queries: flags.Queries,
    solver: Annotated[
        list[str] | None, Option(help="Repeat for each.  [default: all that are able]")
    ] = None,
    row: Annotated[int | None, Option(min=0, help="Only this row, counted from 0.")] = None,
    as_json: flags.AsJson = False,
) -> None:
    """Solve the same rows with several solvers: prediction, objective, status and time."""
    from optmlm.cli.io.output import records, write_table
    from optmlm.cli.loaded_model import LoadedModel
    from optmlm.mlm.prediction.solutions import comparison

    loaded = LoadedModel(queries)
    results, solvers = [], None
    for number, problem in loaded.each_problem("Solving", row):
        solvers = solvers or problem.able_solvers(solver)
        results += [(number, problem.solve(name)) for name in solvers]
    report = comparison(results, loaded.fitted.target_names)
    if as_json:
        show_json(records(report))
    else:
        write_table([report], None)
    require_solved(result.status for _, result in results)
