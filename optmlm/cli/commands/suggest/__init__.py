from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from optmlm.cli import flags
from optmlm.cli.console import say, show_json
from optmlm.errors import InputError


def suggest(
    runs: Annotated[
        Path | None,
        Argument(metavar="[RUNS]", help="The runs so far. Leave it out if there are none."),
    ] = None,
    *,
    config: Annotated[Path, Option("--config", "-c", help="The plan.")],
    n: Annotated[int, Option("-n", min=1, help="How many runs to suggest.")] = 5,
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="Write them to a .csv, .tsv, .parquet or .xlsx file."),
    ] = None,
    candidates: Annotated[Path | None, Option(help="A table to choose the runs from.")] = None,
    columns: flags.ColumnFlags,
    solver: flags.SolverName = None,
    time_limit: Annotated[
        float | None, Option(min=0, help="Seconds for finding a batch that keeps the rules.")
    ] = None,
    seed: Annotated[int, Option(min=0, help="The random seed.")] = 0,
    plot: flags.Plot = None,
    as_json: flags.AsJson = False,
    dialect: flags.Dialect,
    candidates_dialect: Annotated[flags.Dialect, flags.Own("candidates")],
) -> None:
    """Suggest the next experiments under a plan.

    The output has the columns of RUNS, so you can fill in the outcomes and append it. An empty
    outcome is a run that is under way, and the word failed is one that gave no result.
    """
    from pyomo.common.tee import redirect_fd

    from optmlm.cli.commands.suggest.files import Files
    from optmlm.cli.io.output import is_file, records, require_outputs
    from optmlm.cli.planning import solver_for
    from optmlm.config import load_config
    from optmlm.decision import experiments
    from optmlm.decision.experiments.history import read_history
    from optmlm.plotting.axes import picture
    from optmlm.plotting.experiments import draw_progress

    require_outputs(runs, config, candidates, tables=[output], plot=plot)
    if output is not None and not is_file(output):
        flags.refuse("and -o - would both write to standard output", json=as_json)
    if not (loaded := load_config(config)).decide:
        raise InputError(f"{config} has no [decide] table, which says what to maximize.")
    solving, data = solver_for(loaded, solver, time_limit), loaded.data.overridden(**vars(columns))
    decide = dict(loaded.decide)
    if decide.pop("within", None):  # `optmlm init` writes it
        say("The plan's within is for optimize. Experiments may leave the data.")
    files = Files(runs, dialect, candidates, candidates_dialect, data, decide)
    files.require_no_results_in(output)
    history = read_history(files.X, files.y, decide, files.pool)
    say(f"{history}.")
    files.mention_doubts(history.space)
    with redirect_fd(1, synchronize=False):  # HiGHS may print, and so spoil the table
        batch = experiments.suggest(
            files.X, files.y, decide, n, files.pool, None, solving, random_state=seed
        )
    inputs, labelled = list(history.space.plan.data[0]), files.labels(batch).join(batch)
    brief = batch.iloc[:, len(inputs) :].map(lambda value: float(f"{value:.4g}"))
    shown = labelled.assign(**brief).dropna(axis=1, how="all")
    say(shown.to_string(index=False, float_format="{:.6g}".format))
    if output is not None or not as_json:
        files.write(batch[inputs], output)
    if as_json:
        show_json({"runs": records(labelled)})
    if plot is not None:
        with picture(plot) as figure:
            draw_progress(figure, history, batch)
    for path in filter(is_file, [output, plot]):
        say(f"Wrote {path}.")
