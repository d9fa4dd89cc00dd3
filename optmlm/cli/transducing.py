"""The verb transduce."""

import json
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from optmlm.cli import options
from optmlm.cli.console import show_json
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
    config: options.ConfigFile = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    header_line: options.HeaderLine = None,
) -> None:
    """Spread a few labels to the other rows of a table, or the other nodes of a graph.

    An empty cell is unlabelled. The output has a label, a confidence and a status for each row.
    """
    from optmlm import persistence
    from optmlm.cli import assembly, graph_files, graph_jobs
    from optmlm.cli.output import require_writable, write_table
    from optmlm.cli.tables import Dialect, Table
    from optmlm.graph import NotConvergedWarning
    from optmlm.plotting.axes import require_picture

    source = table or edges
    if source is None or (table and edges):
        raise InputError("Give either a table with --target, or --edges with --labels.")
    outputs = [path for path in (output, diagnostics, save, plot) if path]
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise InputError("Two outputs have the same name. Give each its own file.")
    for path in outputs:
        require_writable(path, source, labels, config)
    require_picture(plot)

    settings = assembly.config_from(config)
    if settings.model.get("kind", KIND) != KIND:
        raise InputError(f"{config} is for a {settings.kind}. transduce needs kind = {KIND!r}.")
    if len(settings.data.target) > 1:
        raise InputError(f"{config}: transduce takes one target.")
    target = target or next(iter(settings.data.target), None)
    ids = ids or settings.data.id
    flags = {
        "method": method,
        "beta": assembly.number_or_word(beta),
        "class_prior": _shares(class_prior),
        "n_neighbors": n_neighbors,
        "similarity": similarity,
        "standardize": standardize,
        "max_iter": max_iter,
        "unlabelled": unlabelled,
    }
    given = {name: value for name, value in flags.items() if value is not None}
    model = settings.of_kind(KIND).estimator(**({"unlabelled": None} | settings.arguments | given))
    dialect = Dialect(separator, decimal, encoding, header_line)

    is_graphml = source.suffix.lower() == ".graphml"
    with warnings.catch_warnings(action="ignore", category=NotConvergedWarning):  # an error below
        if table and not is_graphml:
            _refuse("a table of features", labels=labels, weight=weight)
            ignored = ignore or settings.data.ignore
            job = graph_jobs.table_job(model, Table(table, dialect), target, ids, ignored)
        else:
            _refuse("a graph", n_neighbors=n_neighbors, similarity=similarity, save=save)
            _refuse("a graph", standardize=standardize, ignore=ignore or None)
            node = next(iter(ids), None)
            cells = (
                graph_files.read_labels(Table(labels, dialect), node, target) if labels else None
            )
            if is_graphml:
                job = graph_jobs.graphml_job(model, source, cells, target or "label", weight)
            elif cells is None:
                raise InputError("An edge list needs --labels, a table node,label.")
            else:
                job = graph_jobs.edge_list_job(model, Table(source, dialect), cells, weight)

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
            plot_graph(job.graph, job.result, job.positions(), left)
            plot_convergence(job.result, right)
    if not (diagnostics := job.result.diagnostics).converged:
        raise SolveError(
            f"The solve did not converge in {diagnostics.iterations:,} sweeps (its residual is "
            f"{diagnostics.residual:.2g}), so no labels are written. Raise --max-iter."
        )


def _shares(pairs: list[str] | None) -> dict[str, float] | None:
    shares = {}
    for pair in pairs or []:
        try:
            label, share = pair.rsplit("=", 1)
            shares[label.strip()] = float(share)
        except ValueError:
            raise InputError(
                f"--class-prior takes LABEL=SHARE, like cat=0.3, not {pair!r}."
            ) from None
    return shares or None


def _refuse(subject: str, **flags: object) -> None:
    for name, value in flags.items():
        if value is not None:
            raise InputError(f"--{name.replace('_', '-')} does not apply to {subject}.")
