import warnings
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from optmlm.cli import flags
from optmlm.cli.flags import by_name, refuse
from optmlm.errors import InputError, unknown


def transduce(
    *,
    table: Annotated[
        Path | None, Argument(metavar="[TABLE]", help="A table of features, or a graph file.")
    ] = None,
    target: Annotated[str | None, Option("--target", "-t", help="The column of labels.")] = None,
    graph: flags.TransduceGraphFlags,
    columns: flags.ColumnFlags,
    drop_incomplete: flags.DropIncomplete = False,
    potts: flags.PottsFlags,
    output: Annotated[Path | None, Option("--output", "-o", help="A file for the labels.")] = None,
    probabilities: Annotated[bool, Option("--probabilities", help="Add a column a class.")] = False,
    next_count: Annotated[
        int, Option("--next", min=0, metavar="N", help="Rank the N best nodes to label next.")
    ] = 0,
    suspects: Annotated[
        Path | None, Option(help="A file for the given labels, the most doubtful first.")
    ] = None,
    start: Annotated[Path | None, Option(help="An earlier output to go on from.")] = None,
    diagnostics: Annotated[
        Path | None,
        Option("--diagnostics-file", "--diagnostics", help="A JSON file for the diagnostics."),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Diagnostics to standard output.")] = False,
    save: Annotated[Path | None, Option(help="A model file, for `optmlm predict`.")] = None,
    plot: flags.Plot = None,
    export: Annotated[
        Path | None, Option(help="An .lp, .mps or .nl file for the ground state's MILP.")
    ] = None,
    relax: Annotated[bool, Option("--relax", help="Export its LP relaxation.")] = False,
    class_size: Annotated[
        list[str] | None, Option(metavar="LABEL=LEAST:MOST", help="Bound a class in the export.")
    ] = None,
    scheduler: flags.Scheduler = None,
    config_file: flags.ConfigFile = None,
    dialect: flags.Dialect,
) -> None:
    """Spread a few labels to the other rows of a table, or the other nodes of a graph.

    An empty cell is unlabelled. The output has a label, a confidence and a status for each row.
    """
    from optmlm import persistence
    from optmlm.cli.graph import transductions
    from optmlm.cli.graph.graph_files import is_graph_file
    from optmlm.cli.io import output as out
    from optmlm.graph import NotConvergedWarning, ground_state
    from optmlm.parallel import cluster
    from optmlm.problem.export import require_format

    source = transductions.one_source(table, graph.edges)
    inputs, others = (
        (source, graph.labels, graph.features, config_file),
        (diagnostics, save, export),
    )
    out.require_outputs(*inputs, tables=[output, suspects], plot=plot, others=others)
    sizes = by_name("--class-size", class_size, _size_bounds, "LABEL=LEAST:MOST, like cat=5:")
    if export:
        require_format(export.suffix.lower(), linear=True)
    else:
        refuse("does not apply to a run without --export", relax=relax, class_size=class_size)
    prior = by_name("--class-prior", potts.class_prior, float, "LABEL=SHARE, like a=0.3")
    model, data = transductions.potts_model(config_file, **vars(potts) | {"class_prior": prior})
    data = data.overridden(target=target and [target], **vars(columns))
    if len(data.target) > 1 or data.weight or data.group or data.bounds:
        raise InputError(
            f"{config_file}: transduce takes one target, and no weight, group or bounds."
        )
    if model.method not in ("auto", "potts"):
        refuse(f"does not apply to method {model.method!r}", beta=potts.beta is not None)

    def check(rows: Any) -> None:
        classes = sorted(set(rows.iloc[:, -1].dropna()))
        added = ["confidence", "status", *(f"probability_{c}" for c in classes if probabilities)]
        out.require_cells(rows, added + ["next"] * bool(next_count), output)
        if strangers := sorted((sizes or {}).keys() - set(classes)):
            raise unknown("class", strangers[0], classes, " among the class sizes")

    with cluster(scheduler):  # the held-out runs are made when an output first needs them
        # Not converging is an error, below.
        with warnings.catch_warnings(action="ignore", category=NotConvergedWarning):
            if table and not is_graph_file(table):
                refuse("does not apply to a table of features", **vars(graph))
                found = transductions.transduce_table(
                    model, table, data, drop_incomplete, dialect, check, start
                )
            else:
                problem = "does not apply to a graph"
                refuse(problem, n_neighbors=potts.n_neighbors, similarity=potts.similarity)
                refuse(problem, save=save, standardize=potts.standardize, metric=potts.metric)
                refuse(problem, drop_incomplete=drop_incomplete)
                if not graph.features:
                    refuse(problem, ignore=columns.ignore, text=columns.text)
                found = transductions.transduce_graph(
                    model, source, graph, data, dialect, check, start
                )

        # The labels go first, so that a fault in another output cannot cost them.
        if found.result.diagnostics.converged:
            if next_count:
                found = replace(found, wanted=found.result.next_to_label(next_count))
            if output or not as_json:
                out.write_table([found.table(probabilities)], output)
            if suspects:
                out.write_table([found.suspects()], suspects)
            if save:
                persistence.save(model, save)
        found.write_diagnostics(diagnostics, as_json)
        if export:
            given = found.result.labels[found.result.given]
            ground_state(found.weights, given, relax=relax, class_sizes=sizes).write(export)
        if plot:
            found.draw(plot)
        found.require_convergence()
        found.summarise()


def _size_bounds(text: str) -> tuple[int | None, int | None]:
    least, most = (int(side) if side else None for side in text.split(":"))
    return least, most
