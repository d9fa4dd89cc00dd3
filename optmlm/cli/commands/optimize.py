from pathlib import Path
from typing import Annotated

from typer import Option

from optmlm.cli import flags
from optmlm.cli.console import say, show, show_json
from optmlm.errors import InputError, SolveError
from optmlm.parallel import cluster


def optimize(
    table: flags.TableFile,
    config: Annotated[
        Path, Option("--config", "-c", help="The plan. `optmlm init TABLE -t TARGET` writes one.")
    ],
    *,
    rows: Annotated[
        Path | None,
        Option(help="A table whose rows each get a decision. The inputs that it has are known."),
    ] = None,
    output: Annotated[
        Path | None,
        Option(
            "--output", "-o", help="Write the decisions to a .csv, .tsv, .parquet or .xlsx file."
        ),
    ] = None,
    front: Annotated[
        int | None,
        Option(min=2, help="Find so many points between the plan's minimize and its maximize."),
    ] = None,
    data: flags.DataFlags,
    drop_incomplete: flags.DropIncomplete = False,
    solver: flags.SolverName = None,
    time_limit: Annotated[
        float | None, Option(min=0, help="Seconds for all the solves, after the fit.")
    ] = None,
    seed: Annotated[
        int | None, Option(min=0, max=2**32 - 1, help="The fit's random seed.  [default: 0]")
    ] = None,
    export: Annotated[
        Path | None, Option(help="Write the last MILP to an .lp, .mps or .nl file.")
    ] = None,
    plot: flags.Plot = None,
    as_json: flags.AsJson = False,
    jobs: flags.Jobs = None,
    scheduler: flags.Scheduler = None,
    dialect: flags.Dialect,
    rows_dialect: Annotated[flags.Dialect, flags.Own("rows")],
) -> None:
    """Choose the best inputs under a plan, by a model fitted to a table.

    Ctrl-C or a limit keeps the best answer so far. The exit status is 0 only for a proven optimum.
    """
    from pyomo.common.tee import redirect_fd

    from optmlm.cli import planning
    from optmlm.cli.io.output import is_file, require_cells, require_outputs, write_table
    from optmlm.cli.rows_file import RowsFile
    from optmlm.cli.training import read_training
    from optmlm.config import load_config
    from optmlm.decision.plan import solve_plan
    from optmlm.plotting.axes import picture
    from optmlm.problem import Problem
    from optmlm.problem.export import require_format

    require_outputs(table, config, rows, tables=[output], plot=plot, others=[export])
    if piped := output is not None and not is_file(output):
        flags.refuse("and -o - would both write to standard output", json=as_json)
    if front is not None:
        flags.refuse("does not go with --front", export=export)
    if rows is None:
        flags.refuse("needs --rows", rows_dialect=rows_dialect)
    if export is not None:
        require_format(export.suffix.lower(), linear=True)
    loaded = planning.planned(load_config(config), config, data.target)
    solving = planning.solver_for(loaded, solver, time_limit)
    try:
        X, y, weights, groups = read_training(table, dialect, loaded, data, drop_incomplete)
    except InputError as error:
        remedy = 'name one in the plan, as "TARGET = CLASS"'
        raise InputError(str(error).replace("fit with --kind mlm-classifier", remedy)) from error
    file = None if rows is None else RowsFile(rows, rows_dialect, dialect, X)
    plan = planning.plan_for(loaded, config, X, y, file, front is not None)
    if file is not None:
        require_cells(file.table, [], output)
        decided = ", ".join(filter(plan.is_open, [*plan.numbers, *plan.texts]))
        say(f"Deciding {decided or 'nothing'} for each of {len(file.table):,} rows.")

    say(f"Fitting a model to {len(X):,} rows.")
    with cluster(scheduler):
        model = planning.surrogate_for(loaded, X, y, weights, groups, seed, jobs, plan)
        planning.describe(model)
        if front is not None:
            outputs = output, plot, as_json
            return planning.trade_off(plan, model, front, solving, jobs, *outputs, file)
        with redirect_fd(1, synchronize=False):  # HiGHS may print, and so spoil the JSON
            answer = solve_plan(plan, model, solving, on_round=lambda r: say(str(r)), n_jobs=jobs)
    if (decisions := answer.decisions) is not None and output is not None:
        write_table([file.as_written(decisions, output) if file else decisions], output)
    if as_json:
        show_json(answer.to_dict())
    else:
        (say if piped else show)(repr(answer))
    if decisions is not None:
        planning.mention_fractions(answer)
        if is_file(output):
            say(f"Wrote {output}.")
        elif file and not (as_json or piped):
            say("Pass -o FILE to keep each row's decision.")
        if plot is not None:
            with picture(plot) as figure:
                planning.draw(figure, answer, model)
            say(f"Wrote {plot}.")
    for path in filter(is_file, [output, plot]) if decisions is None else ():
        say(f"There is no answer, so {path} was not written.")
    if export is not None:
        Problem(answer.model).write(export)
        say(f"Wrote {export}.")
    if (status := answer.result.status) != "optimal":
        found = "The answer is not proven optimal" if answer.report else "There is no answer"
        raise SolveError(f"{found}: the status is {status}.")
