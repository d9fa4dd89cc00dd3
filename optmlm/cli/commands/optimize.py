from pathlib import Path
from typing import Annotated

from typer import Option

from optmlm.cli import flags
from optmlm.cli.console import say, show, show_json
from optmlm.errors import SolveError
from optmlm.parallel import cluster


def optimize(
    table: flags.TableFile,
    config: Annotated[
        Path, Option("--config", "-c", help="The plan. `optmlm init TABLE -t TARGET` writes one.")
    ],
    *,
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
) -> None:
    """Choose the best inputs under a plan, by a model fitted to a table.

    Ctrl-C or a limit keeps the best answer so far. The exit status is 0 only for a proven optimum.
    """
    from pyomo.common.tee import redirect_fd

    from optmlm.cli import planning
    from optmlm.cli.io.output import require_writable
    from optmlm.cli.training import read_training
    from optmlm.config import load_config
    from optmlm.decision.plan import solve_plan
    from optmlm.plotting.axes import picture, require_picture
    from optmlm.plotting.responses import draw_responses
    from optmlm.problem import Problem
    from optmlm.problem.export import require_format

    require_writable(export, table, config)
    require_writable(plot, table, config)
    require_picture(plot)
    if export is not None:
        require_format(export.suffix.lower(), linear=True)
    loaded = load_config(config)
    planning.require_plan(loaded, config)
    solving = planning.solver_for(loaded, solver, time_limit)
    X, y, weights = read_training(table, dialect, loaded, data, drop_incomplete)
    plan = planning.plan_for(loaded, config, X, y)

    say(f"Fitting a model to {len(X):,} rows.")
    with cluster(scheduler):
        surrogate = planning.surrogate_for(loaded, X, y, weights, seed, jobs)
    planning.describe(surrogate)
    with redirect_fd(1, synchronize=False):  # HiGHS may print, and so spoil the JSON
        answer = solve_plan(plan, surrogate, solving, on_round=lambda each: say(str(each)))
    if as_json:
        show_json(answer.to_dict())
    else:
        show(repr(answer))
    planning.mention_fractions(answer, surrogate)

    if export is not None:
        Problem(answer.model).write(export)
        say(f"Wrote {export}.")
    if plot is not None and answer.report is not None:
        with picture(plot) as figure:
            block = answer.model.predictor
            draw_responses(figure, block.surrogate, block.chosen(), plan=plan)
        say(f"Wrote {plot}.")
    elif plot is not None:
        say(f"There is no answer to draw, so {plot} was not written.")
    if (status := answer.result.status) != "optimal":
        found = "The answer is not proven optimal" if answer.report else "There is no answer"
        raise SolveError(f"{found}: the status is {status}.")
