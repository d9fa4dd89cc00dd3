from pathlib import Path
from typing import Annotated, Any

from typer import Option

from optmlm.cli import flags
from optmlm.cli.console import require_solved, say, show_json
from optmlm.errors import InputError


def explain(
    queries: flags.Queries,
    row: flags.Row = 0,
    features: Annotated[
        bool, Option("--features", help="Write what each feature adds, in place of the references.")
    ] = False,
    plot: flags.Plot = None,
    as_json: flags.AsJson = False,
    solver: flags.SolverName = None,
) -> None:
    """Say what each feature adds to a row's prediction, and list what each reference point does."""
    from optmlm.cli import reasons
    from optmlm.cli.io.output import records, require_outputs, write_table
    from optmlm.cli.loaded_model import LoadedModel
    from optmlm.mlm.prediction.reasons import reasons_for_targets

    require_outputs(queries.model, queries.table, queries.config, plot=plot)
    loaded = LoadedModel(queries, solver)
    model, (query, bounds) = loaded.estimator, loaded.query(row)
    if not hasattr(model, "why") or (plot is not None and not hasattr(model, "problem")):
        needs = "explain needs an MLM" if plot is None else "--plot needs an MLMRegressor"
        raise InputError(f"{queries.model} holds a {type(model).__name__}, and {needs}.")

    report, result, table = {}, None, None
    if hasattr(model, "problem"):
        problem = model.problem(query, bounds)
        result = problem.solve()
        table = problem.explain(result)
        report = table.attrs | {"references": records(table)}
    why = (
        reasons_for_targets(loaded.predictor, query, bounds) if loaded.solves else model.why(query)
    )

    if as_json:
        show_json(report | {"why": reasons.as_dict(why)})
    else:
        for name, value in report.items():
            if value is not None and name != "references":
                say(f"{name.replace('_', ' ')}: {value}")
        write_table([reasons.as_table(why) if features or table is None else table], None)
        say(f"\n{why}")
    if result is not None:
        if plot is not None:
            _draw(problem, result, plot)
        require_solved([result.status])


def _draw(problem: Any, result: Any, path: Path) -> None:
    from optmlm.plotting.axes import picture
    from optmlm.plotting.objectives import plot_objectives

    with picture(path) as figure:
        n_targets = len(result.y)
        figure.set_figheight(1 + 3.5 * n_targets)
        for target, [ax] in enumerate(figure.subplots(n_targets, squeeze=False)):
            plot_objectives(problem, result, target=target, ax=ax)
