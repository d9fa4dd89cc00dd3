import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from optmlm.cli import settings
from optmlm.errors import InputError, unknown

OWN = "The feature table's own."


@dataclass(frozen=True)
class FeaturesDialect:
    features_separator: Annotated[str | None, Option(help=OWN)] = None
    features_decimal: Annotated[str | None, Option(help=OWN)] = None
    features_date_order: Annotated[str | None, Option(help=OWN)] = None
    features_encoding: Annotated[str | None, Option(help=OWN)] = None
    features_header_line: Annotated[int | None, Option(min=1, help=OWN)] = None
    features_sheet: Annotated[str | None, Option(help=OWN)] = None


def transduce(
    *,
    table: Annotated[
        Path | None, Argument(metavar="[TABLE]", help="A table of features, or a graph file.")
    ] = None,
    target: Annotated[str | None, Option("--target", "-t", help="The column of labels.")] = None,
    graph: settings.GraphFlags,
    columns: settings.ColumnFlags,
    drop_incomplete: settings.DropIncomplete = False,
    potts: settings.PottsFlags,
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
    plot: settings.Plot = None,
    export: Annotated[
        Path | None, Option(help="An .lp, .mps or .nl file for the ground state's MILP.")
    ] = None,
    relax: Annotated[bool, Option("--relax", help="Export its LP relaxation.")] = False,
    class_size: Annotated[
        list[str] | None, Option(metavar="LABEL=LEAST:MOST", help="Bound a class in the export.")
    ] = None,
    scheduler: settings.Scheduler = None,
    config_file: settings.ConfigFile = None,
    dialect: settings.Dialect,
    features_dialect: FeaturesDialect,
) -> None:
    """Spread a few labels to the other rows of a table, or the other nodes of a graph.

    An empty cell is unlabelled. The output has a label, a confidence and a status for each row.
    """
    from optmlm import persistence
    from optmlm.cli.graph import transductions
    from optmlm.cli.io import output as out
    from optmlm.cli.io.graph_files import is_graph_file
    from optmlm.graph import NotConvergedWarning, ground_state
    from optmlm.parallel import cluster
    from optmlm.plotting.axes import require_picture
    from optmlm.problem.export import require_format

    source = transductions.one_source(table, graph.edges)
    outputs = [output, suspects, diagnostics, save, plot, export]
    out.require_outputs(outputs, source, graph.labels, graph.features, config_file)
    require_picture(plot)
    out.require_table_file(output)
    out.require_table_file(suspects)
    sizes = _by_label(class_size, _size_bounds, "--class-size takes LABEL=LEAST:MOST, like cat=5:")
    if export:
        require_format(export.suffix.lower(), linear=True)
    else:
        _refuse("a run without --export", relax=relax, class_size=class_size)
    if not graph.features:
        _refuse("a run without --features", **vars(features_dialect))

    own = {name.removeprefix("features_"): value for name, value in vars(features_dialect).items()}

    prior = _by_label(potts.class_prior, float, "--class-prior takes LABEL=SHARE, like a=0.3")
    model, data = transductions.potts_model(config_file, **vars(potts) | {"class_prior": prior})
    data = data.overridden(target=target and [target], **vars(columns))
    if len(data.target) > 1 or data.weight or data.group or data.bounds:
        raise InputError(
            f"{config_file}: transduce takes one target, and no weight, group or bounds."
        )
    if model.method not in ("auto", "potts"):
        _refuse(f"method {model.method!r}", beta=potts.beta is not None)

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
                others = {"edge_weight": graph.weight} | vars(graph) | {"labels_dialect": None}
                _refuse("a table of features", **others, **vars(graph.labels_dialect))
                labelling = transductions.transduce_table(
                    model, table, data, drop_incomplete, dialect, check, start
                )
            else:
                _refuse("a graph", n_neighbors=potts.n_neighbors, similarity=potts.similarity)
                _refuse("a graph", save=save, standardize=potts.standardize, metric=potts.metric)
                _refuse("a graph", drop_incomplete=drop_incomplete)
                if not graph.features:
                    _refuse("a graph", ignore=columns.ignore, text=columns.text)
                labelling = transductions.transduce_graph(
                    model, source, graph, data, dialect, check, start, settings.Dialect(**own)
                )

        # The labels go first, so that a fault in another output cannot cost them.
        if labelling.result.diagnostics.converged:
            if next_count:
                labelling = replace(labelling, wanted=labelling.result.next_to_label(next_count))
            if output or not as_json:
                out.write_table([labelling.table(probabilities)], output)
            if suspects:
                out.write_table([labelling.suspects()], suspects)
            if save:
                persistence.save(model, save)
        labelling.write_diagnostics(diagnostics, as_json)
        if export:
            given = labelling.result.labels[labelling.result.given]
            ground_state(labelling.weights, given, relax=relax, class_sizes=sizes).write(export)
        if plot:
            labelling.draw(plot)
        labelling.require_convergence()
        labelling.summarise()


def _by_label(pairs: list[str] | None, read: Callable[[str], Any], usage: str) -> Any:
    values = {}
    for pair in pairs or []:
        try:
            label, value = pair.rsplit("=", 1)
            values[label.strip()] = read(value)
        except ValueError:
            raise InputError(f"{usage}. Found {pair!r}.") from None
    return values or None


def _size_bounds(text: str) -> tuple[int | None, int | None]:
    least, most = (int(side) if side else None for side in text.split(":"))
    return least, most


def _refuse(subject: str, **flags: object) -> None:
    for name, value in flags.items():
        if value:
            raise InputError(f"--{name.replace('_', '-')} does not apply to {subject}.")
