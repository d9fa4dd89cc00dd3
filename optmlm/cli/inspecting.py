"""The verbs that hand over a query's optimization problem."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from optmlm import progress
from optmlm.cli import options
from optmlm.cli.console import say
from optmlm.errors import InputError, unknown

if TYPE_CHECKING:
    import pandas as pd

FORMATS = ("lp", "mps", "nl")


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
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    header_line: options.HeaderLine = None,
) -> None:
    """Write a row's optimization problem as a file for any solver."""
    import pandas as pd

    from optmlm.cli import assembly
    from optmlm.cli.output import require_writable
    from optmlm.cli.tables import Dialect, Table

    require_writable(output, model, table, config)
    suffix = output.suffix.lower().removeprefix(".")
    if file_format not in (None, *FORMATS):
        raise unknown("--format", file_format, FORMATS)
    if row is None and suffix.isalpha() and not output.is_dir():
        raise InputError(f"{output} is one file. Pass --row, or name a folder for all the rows.")
    if row is not None and file_format not in (None, suffix):
        raise InputError(f"--format {file_format} does not match the file name {output}.")

    estimator = assembly.saved_estimator(model, config, formulation)
    source = Table(table, Dialect(separator, decimal, encoding, header_line))
    if row is not None:
        estimator.problem(assembly.query_at(estimator, source, row)).write(output)
        say(f"Wrote {output}.")
        return
    queries = pd.concat(assembly.queries(estimator, source))
    file_format = file_format or ("nl" if estimator.formulation == "nlp" else "lp")
    _export_all(estimator, queries, output, file_format)
    say(f"Wrote {len(queries):,} .{file_format} files to {output}.")


def _export_all(estimator: Any, queries: "pd.DataFrame", folder: Path, file_format: str) -> None:
    """No file reaches the folder until all are written."""
    from optmlm.problem.export import require_format

    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Pass --row, or name a folder for all the rows.")
    require_format(f".{file_format}", linear=estimator.formulation != "nlp")
    home = folder if folder.exists() else folder.absolute().parent
    with TemporaryDirectory(dir=home, prefix=".optmlm-") as drafts:
        for row in progress.track(range(len(queries)), "Writing", len(queries)):
            estimator.problem(queries.iloc[[row]]).write(Path(drafts, f"row{row}.{file_format}"))
        folder.mkdir(exist_ok=True)
        for draft in Path(drafts).iterdir():
            draft.replace(folder / draft.name)
