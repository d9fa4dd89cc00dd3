from optmlm.cli import settings
from optmlm.cli.console import require_solved, say, show_json


def explain(
    queries: settings.Queries,
    row: settings.Row = 0,
    plot: settings.Plot = None,
    as_json: settings.AsJson = False,
    solver: settings.SolverName = None,
) -> None:
    """List what each reference point does to a row's prediction."""
    from optmlm.cli.io.output import records, require_writable, write_table
    from optmlm.cli.loaded_model import LoadedModel
    from optmlm.plotting.axes import picture, require_picture
    from optmlm.plotting.objectives import plot_objectives

    require_writable(plot, queries.model, queries.table, queries.config)
    require_picture(plot)
    problem = LoadedModel(queries, solver).problem(row)
    result = problem.solve()
    explanation = problem.explain(result)
    if as_json:
        show_json(explanation.attrs | {"references": records(explanation)})
    else:
        for name, value in explanation.attrs.items():
            if value is not None:
                say(f"{name.replace('_', ' ')}: {value}")
        write_table([explanation], None)
    if plot is not None:
        with picture(plot) as figure:
            n_targets = len(result.y)
            figure.set_figheight(1 + 3.5 * n_targets)
            for target, [ax] in enumerate(figure.subplots(n_targets, squeeze=False)):
                plot_objectives(problem, result, target=target, ax=ax)
    require_solved([result.status])
