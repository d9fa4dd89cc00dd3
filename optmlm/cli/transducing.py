"""The verb transduce."""

import json
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from optmlm.cli import options
from optmlm.cli.console import show_json
from optmlm.cli.dialect import Dialect
from optmlm.errors import InputError, SolveError
from optmlm.files import replacing

if TYPE_CHECKING:
    from optmlm.cli.graph_jobs import Job

KIND = "potts-classifier"


def transduce(
    table: Annotated[
        Path | None, Argument(metavar="[TABLE]", help="A table of features, or a .graphml file.")
    ] = None,
    target: Annotated[str | None, Option("--target", "-t", help="The column of labels.")] = None,
    edges: Annotated[
        Path | None, Option(help="A table source,target[,weight], or GraphML.")
    ] = None,
    labels: Annotated[Path | None, Option(help="A table node,label.")] = None,
    weight: Annotated[str | None, Option(help="The edges' weight column or attribute.")] = None,
    ids: options.Identifiers = None,
    ignore: options.Ignored = None,
    text: options.TextColumns = None,
    drop_incomplete: options.DropIncomplete = False,
    unlabelled: Annotated[str | None, Option(help="A label that means none, such as -1.")] = None,
    method: Annotated[str | None, Option(help="potts, label_propagation or lgc.")] = None,
    beta: Annotated[str | None, Option(help="anneal, node, max, mean or a number.")] = None,
    class_prior: Annotated[
        list[str] | None, Option(metavar="LABEL=SHARE", help="A known share. One for each class.")
    ] = None,
    n_neighbors: Annotated[int | None, Option("--n-neighbors", "-k", help="[default: 10]")] = None,
    similarity: Annotated[str | None, Option(help="pnn or rbf.")] = None,
    standardize: Annotated[bool | None, Option(help="Z-score the features first.")] = None,
    max_iter: Annotated[int | None, Option(help="The most sweeps.")] = None,
    output: Annotated[Path | None, Option("--output", "-o", help="A file for the labels.")] = None,
    probabilities: Annotated[bool, Option("--probabilities", help="Add a column a class.")] = False,
    diagnostics: Annotated[Path | None, Option(help="A JSON file for the diagnostics.")] = None,
    as_json: Annotated[bool, Option("--json", help="Diagnostics to standard output.")] = False,
    save: Annotated[Path | None, Option(help="A model file, for `optmlm predict`.")] = None,
    plot: options.Plot = None,
    export: Annotated[
        Path | None, Option(help="An .lp, .mps or .nl file for the ground state's MILP.")
    ] = None,
    relax: Annotated[bool, Option("--relax", help="Export its LP relaxation.")] = False,
    class_size: Annotated[
        list[str] | None, Option(metavar="LABEL=LEAST:MOST", help="Bound a class in the export.")
    ] = None,
    config: options.ConfigFile = None,
    *,
    dialect: Dialect,
) -> None:
    """Spread a few labels to the other rows of a table, or the other nodes of a graph.

    An empty cell is unlabelled. The output has a label, a confidence and a status for each row.
    """
    from optmlm import persistence
    from optmlm.cli import assembly, graph_jobs
    from optmlm.cli.columns import Reader
    from optmlm.cli.output import require_writable, write_table
    from optmlm.cli.tables import Table
    from optmlm.graph import NotConvergedWarning, ground_state
    from optmlm.plotting.axes import require_picture

    source = table or edges
    if source is None or (table and edges):
        raise InputError("Give either a table with --target, or --edges with --labels.")
    outputs = [path for path in (output, diagnostics, save, plot, export) if path]
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise InputError("Two outputs have the same name. Give each its own file.")
    for path in outputs:
        require_writable(path, source, labels, config)
    require_picture(plot)
    sizes = _by_label(class_size, _size_bounds, "--class-size takes LABEL=LEAST:MOST, like cat=5:")
    if not export:
        _refuse("a run without --export", relax=relax, class_size=class_size)

    settings = assembly.config_from(config)
    if settings.model.get("kind", KIND) != KIND:
        raise InputError(f"{config} is for a {settings.kind}. transduce needs kind = {KIND!r}.")
    data = settings.data.overridden(target=target and [target], id=ids, ignore=ignore, text=text)
    if len(data.target) > 1 or data.weight or data.bounds:
        raise InputError(f"{config}: transduce takes one target, and no weight or bounds.")
    flags = {
        "method": method,
        "beta": assembly.number_or_word(beta),
        "class_prior": _by_label(class_prior, float, "--class-prior takes LABEL=SHARE, like a=0.3"),
        "n_neighbors": n_neighbors,
        "similarity": similarity,
        "standardize": standardize,
        "max_iter": max_iter,
        "unlabelled": unlabelled,
    }
    given = {name: value for name, value in flags.items() if value is not None}
    model = settings.of_kind(KIND).estimator(**({"unlabelled": None} | settings.arguments | given))
    if model.method != "potts":
        _refuse(f"method {model.method!r}", beta=beta)

    with warnings.catch_warnings(action="ignore", category=NotConvergedWarning):  # an error below
        if table and not graph_jobs.is_graphml(table):
            _refuse("a table of features", labels=labels, weight=weight)
            job = graph_jobs.table_job(model, Reader(Table(table, dialect), drop_incomplete), data)
        else:
            _refuse("a graph", n_neighbors=n_neighbors, similarity=similarity, save=save, text=text)
            _refuse(
                "a graph", standardize=standardize, ignore=ignore, drop_incomplete=drop_incomplete
            )
            label_table = Table(labels, dialect) if labels else None
            job = graph_jobs.graph_job(model, source, label_table, data, weight, dialect)

    if export:
        ground_state(job.weights, job.given_labels(), relax=relax, class_sizes=sizes).write(export)
    _report(job, diagnostics, as_json, plot)
    if output or not as_json:
        write_table([job.table(probabilities)], output)
    if save:
        persistence.save(model, save)
    graph_jobs.summarise(job)


def _report(job: "Job", path: Path | None, as_json: bool, plot: Path | None) -> None:
    """The diagnostics are written even where the solve failed, and the labels are not."""
    from optmlm.plotting.axes import picture
    from optmlm.plotting.graphs import plot_convergence, plot_graph

    if path:
        with replacing(path) as draft:
            draft.write_text(json.dumps(job.report(), indent=2, allow_nan=False) + "\n", "utf-8")
    if as_json:
        show_json(job.report())
    if plot:
        with picture(plot) as figure:
            figure.set_size_inches(12, 4.5)
            left, right = figure.subplots(1, 2)
            plot_graph(job.weights, job.result, job.positions(), left)
            plot_convergence(job.result, right)
    if not (diagnostics := job.result.diagnostics).converged:
        raise SolveError(
            f"The solve did not converge in {diagnostics.iterations:,} sweeps (its residual is "
            f"{diagnostics.residual:.2g}), so no labels are written. Raise --max-iter."
        )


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
