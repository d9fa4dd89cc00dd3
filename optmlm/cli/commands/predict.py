from pathlib import Path
from typing import Annotated

from typer import Option

from optmlm.cli import flags
from optmlm.cli.console import importing, require_solved
from optmlm.parallel import cluster


def predict(
    queries: flags.Queries,
    output: Annotated[
        Path | None, Option("--output", "-o", help="A .csv, .tsv, .parquet or .xlsx file.")
    ] = None,
    status: Annotated[
        bool,
        Option("--status", "--diagnostics", help="Add each row's status, objective and optima."),
    ] = False,
    interval: Annotated[
        str | None,
        Option(help="Add the interval that holds the outcome with this chance, such as 0.95."),
    ] = None,
    scenarios: Annotated[
        int | None, Option(min=1, max=100_000, help="Add so many equally likely outcomes.")
    ] = None,
    seed: Annotated[int, Option(min=0, help="The scenarios' random seed.")] = 0,
    quantiles: Annotated[str | None, Option(help="Add these quantiles, such as 0.1,0.9.")] = None,
    probabilities: Annotated[
        bool, Option("--probabilities", help="Add a classifier's probabilities.")
    ] = False,
    ids: flags.Identifiers = None,
    drop_incomplete: flags.DropIncomplete = False,
    solver: flags.SolverName = None,
    jobs: flags.Jobs = None,
    scheduler: flags.Scheduler = None,
) -> None:
    """Predict a table's rows. Columns are matched by name."""
    with importing():
        from optmlm.cli.io.output import require_outputs, write_table
        from optmlm.cli.loaded_model import LoadedModel
        from optmlm.cli.predictions import PredictedChunks
        from optmlm.cli.uncertainty import Uncertainty

    require_outputs(queries.model, queries.table, queries.config, tables=[output])
    uncertainty = Uncertainty(quantiles, interval, scenarios, seed)
    loaded = LoadedModel(queries, solver, jobs, ids, drop_incomplete)
    chunks = PredictedChunks(loaded, status, probabilities, uncertainty, output)
    with cluster(scheduler):
        write_table(chunks, output)
    require_solved(chunks.statuses.elements())
