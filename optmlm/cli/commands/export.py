import re
from pathlib import Path
from typing import Annotated

from typer import Option

from optmlm._utils.files import draft_folder
from optmlm.cli import flags
from optmlm.cli.console import say
from optmlm.errors import InputError, unknown

FORMATS = ("lp", "mps", "nl")


def export(
    queries: flags.Queries,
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

    require_writable(output, queries.model, queries.table, queries.config, folder=row is None)
    suffix = output.suffix.lower().removeprefix(".")
    if file_format not in (None, *FORMATS):
        raise unknown("--format", file_format, FORMATS)
    if row is None and suffix.isalpha() and not output.is_dir():
        raise InputError(f"{output} is one file. Pass --row, or name a folder for all the rows.")
    if row is not None and file_format not in (None, suffix):
        raise InputError(f"--format {file_format} does not match the file name {output}.")

    loaded = LoadedModel(queries)
    if row is not None:
        loaded.problem(row).write(output)
        say(f"Wrote {output}.")
        return
    if output.exists() and not output.is_dir():
        raise InputError(f"{output} is a file. Pass --row, or name a folder for all the rows.")
    file_format = file_format or ("nl" if loaded.predictor.formulation.name == "nlp" else "lp")
    # No file reaches the folder until all are written.
    with draft_folder(output if output.exists() else output.absolute().parent) as drafts:
        for number, problem in loaded.each_problem("Writing"):
            problem.write(drafts / f"row{number}.{file_format}")
        output.mkdir(exist_ok=True)
        for draft in drafts.iterdir():
            draft.replace(output / draft.name)
    say(f"Wrote {number + 1:,} .{file_format} files to {output}.")
    found = (re.fullmatch(rf"row(\d+)\.({'|'.join(FORMATS)})", f.name) for f in output.iterdir())
    if stale := [f[0] for f in found if f and (int(f[1]) > number or f[2] != file_format)]:
        say(
            f"Warning: {output} also holds {len(stale):,} older file(s) that this export did not "
            f"replace, such as {min(stale)}."
        )
