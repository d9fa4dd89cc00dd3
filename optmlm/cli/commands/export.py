from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Option

from optmlm._utils import progress
from optmlm.cli import settings
from optmlm.cli.console import say
from optmlm.errors import InputError, unknown

FORMATS = ("lp", "mps", "nl")


def export(
    queries: settings.Queries,
    output: Annotated[
        Path, Option("--output", "-o", help="An .lp, .mps or .nl file; without --row, a folder.")
    ],
    row: Annotated[int | None, Option(min=0, help="The row to export, counted from 0.")] = None,
    file_format: Annotated[
        str | None,
        Option("--format", help="For a folder: lp, mps or nl.  [default: lp, or nl for nlp]"),
    ] = None,
) -> None:
    """Write a row's optimization problem as a file for any solver."""
    from optmlm.cli.io.output import require_writable
    from optmlm.cli.loaded_model import LoadedModel

    require_writable(output, queries.model, queries.table, queries.config)
    suffix = output.suffix.lower().removeprefix(".")
    if file_format not in (None, *FORMATS):
        raise unknown("--format", file_format, FORMATS)
    if row is None and suffix.isalpha() and not output.is_dir():
        raise InputError(f"{output} is one file. Pass --row, or name a folder for all the rows.")
    if row is not None and file_format not in (None, suffix):
        raise InputError(f"--format {file_format} does not match the file name {output}.")

    loaded = LoadedModel(queries)
    if row is not None:
        loaded.problems(row)[row].write(output)
        say(f"Wrote {output}.")
        return
    if output.exists() and not output.is_dir():
        raise InputError(f"{output} is a file. Pass --row, or name a folder for all the rows.")
    problems = loaded.problems()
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
