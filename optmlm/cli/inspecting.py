"""The verbs that hand over a query's optimization problem."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Option

from optmlm import progress
from optmlm.cli import console, options
from optmlm.cli.console import require_solved, say
from optmlm.cli.dialect import Dialect
from optmlm.cli.saved import SavedModel
from optmlm.errors import InputError, unknown

Row = Annotated[int, Option(min=0, help="The table's row, counted from 0.")]

FORMATS = ("lp", "mps", "nl")


def show(
    model: options.ModelFile,
    table: options.TableFile,
    row: Row = 0,
    latex: Annotated[bool, Option("--latex", help="Write LaTeX.")] = False,
    rows: Annotated[bool, Option("--rows", help="List every constraint with its numbers.")] = False,
    config: options.ConfigFile = None,
    formulation: options.FormulationName = None,
    *,
    dialect: Dialect,
) -> None:
    """Print a row's optimization problem."""
    from optmlm.cli.tables import Table

    source = Table(table, dialect)
    problem = SavedModel(model, config, formulation).problem_at(source, row)
    console.show(problem.latex(rows) if latex else problem.text(rows))


def explain(
    model: options.ModelFile,
    table: options.TableFile,
    row: Row = 0,
    plot: options.Plot = None,
    as_json: options.AsJson = False,
    config: options.ConfigFile = None,
    formulation: options.FormulationName = None,
    solver: options.SolverName = None,
    *,
    dialect: Dialect,
) -> None:
    """List what each reference point does to a row's prediction."""
    from optmlm.cli.output import records, write_table
    from optmlm.cli.tables import Table
    from optmlm.plotting.axes import picture, require_picture
    from optmlm.plotting.objectives import plot_objectives

    require_picture(plot)
    source = Table(table, dialect)
    saved = SavedModel(model, config, formulation, solver)
    problem = saved.problem_at(source, row)
    result = problem.solve()
    explanation = problem.explain(result)
    if plot is not None:
        with picture(plot) as figure:
            n_targets = len(result.y)
            figure.set_figheight(1 + 3.5 * n_targets)
            for target, [ax] in enumerate(figure.subplots(n_targets, squeeze=False)):
                plot_objectives(problem, result, target=target, ax=ax)
    if as_json:
        console.show_json(explanation.attrs | {"references": records(explanation)})
    else:
        for name, value in explanation.attrs.items():
            if value is not None:
                say(f"{name.replace('_', ' ')}: {value}")
        write_table([explanation], None)
    require_solved([result.status])


def compare(
    model: options.ModelFile,
    table: options.TableFile,
    solver: Annotated[
        list[str] | None, Option(help="Repeat for each.  [default: all that are able]")
    ] = None,
    row: Annotated[int | None, Option(min=0, help="Only this row, counted from 0.")] = None,
    as_json: options.AsJson = False,
    config: options.ConfigFile = None,
    formulation: options.FormulationName = None,
    *,
    dialect: Dialect,
) -> None:
    """Solve the same rows with several solvers: prediction, objective, status and time."""
    from optmlm.cli.output import records, write_table
    from optmlm.cli.tables import Table
    from optmlm.mlm.solutions import comparison

    source = Table(table, dialect)
    saved = SavedModel(model, config, formulation)
    problems = dict(saved.problems(source)) if row is None else {row: saved.problem_at(source, row)}
    solvers = next(iter(problems.values())).able_solvers(solver)
    pairs = [(number, name) for number in problems for name in solvers]
    results = [
        (number, problems[number].solve(name))
        for number, name in progress.track(pairs, "Solving", len(pairs))
    ]
    report = comparison(results, saved.estimator.target_names_)
    if as_json:
        console.show_json(records(report))
    else:
        write_table([report], None)
    require_solved(result.status for _, result in results)


def export(
    model: options.ModelFile,
    table: options.TableFile,
    output: Annotated[
        Path, Option("--output", "-o", help="An .lp, .mps or .nl file; without --row, a folder.")
    ],
    row: Annotated[int | None, Option(min=0, help="The row to export, counted from 0.")] = None,
    file_format: Annotated[
        str | None,
        Option("--format", help="For a folder: lp, mps or nl.  [default: lp, or nl for nlp]"),
    ] = None,
    config: options.ConfigFile = None,
    formulation: options.FormulationName = None,
    *,
    dialect: Dialect,
) -> None:
    """Write a row's optimization problem as a file for any solver."""
    from optmlm.cli.output import require_writable
    from optmlm.cli.tables import Table

    require_writable(output, model, table, config)
    suffix = output.suffix.lower().removeprefix(".")
    if file_format not in (None, *FORMATS):
        raise unknown("--format", file_format, FORMATS)
    if row is None and suffix.isalpha() and not output.is_dir():
        raise InputError(f"{output} is one file. Pass --row, or name a folder for all the rows.")
    if row is not None and file_format not in (None, suffix):
        raise InputError(f"--format {file_format} does not match the file name {output}.")

    saved = SavedModel(model, config, formulation)
    source = Table(table, dialect)
    if row is not None:
        saved.problem_at(source, row).write(output)
        say(f"Wrote {output}.")
        return
    if output.exists() and not output.is_dir():
        raise InputError(f"{output} is a file. Pass --row, or name a folder for all the rows.")
    problems = dict(saved.problems(source))
    file_format = file_format or ("nl" if problems[0].formulation == "nlp" else "lp")
    # No file reaches the folder until all are written.
    home = output if output.exists() else output.absolute().parent
    with TemporaryDirectory(dir=home, prefix=".optmlm-") as drafts:
        for number, problem in progress.track(problems.items(), "Writing", len(problems)):
            problem.write(Path(drafts, f"row{number}.{file_format}"))
        output.mkdir(exist_ok=True)
        for draft in Path(drafts).iterdir():
            draft.replace(output / draft.name)
    say(f"Wrote {len(problems):,} .{file_format} files to {output}.")
