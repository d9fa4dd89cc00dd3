import re
from importlib.resources import files
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from optmlm._utils.files import replacing
from optmlm.cli import flags
from optmlm.cli.console import say
from optmlm.errors import InputError


def init(
    table: Annotated[
        Path | None, Argument(metavar="[TABLE]", help="A table to write a plan for.")
    ] = None,
    *,
    output: Annotated[
        Path | None, Option("--output", "-o", help="A new file, in place of standard output.")
    ] = None,
    accurate: Annotated[
        bool, Option("--accurate", help="The most accurate setting, not the published method.")
    ] = False,
    label: Annotated[
        str | None, Option("--class", help="The target's class whose probability to maximize.")
    ] = None,
    rows: Annotated[
        Path | None, Option(help="The table for `optmlm optimize --rows`, whose inputs are known.")
    ] = None,
    data: flags.DataFlags,
    dialect: flags.Dialect,
    rows_dialect: Annotated[flags.Dialect, flags.Own("rows")],
) -> None:
    """Write a commented config or, given a table and its targets, a plan for `optmlm optimize`."""
    if output is not None and output.is_file():
        raise InputError(f"{output} already exists. Remove it, or name another file.")
    if table is None and flags.given(**vars(data), **vars(dialect), label=label, rows=rows):
        raise InputError("Those flags describe a table. Name it: optmlm init TABLE --target NAME.")
    if rows is None:
        flags.refuse("needs --rows", rows_dialect=rows_dialect)
    text = (
        _config(accurate)
        if table is None
        else _plan(table, data, dialect, label, rows, rows_dialect)
    )
    if output is None:
        echo(text, nl=False)
        return
    with replacing(output) as draft:
        draft.write_text(text, encoding="utf-8")
    say(f"Wrote {output}.")


def _config(accurate: bool) -> str:
    template = files("optmlm.cli").joinpath("template.toml").read_text(encoding="utf-8")
    if not accurate:
        return template
    template = template.replace("accurate = false", "accurate = true ")
    overriding = r"^((?:formulation|n_references|standardize|references) = \S+) {0,2}(?= )"
    return re.sub(overriding, r"# \1", template, flags=re.MULTILINE)


def _plan(
    table: Path,
    data: flags.DataFlags,
    dialect: flags.Dialect,
    label: str | None,
    rows: Path | None,
    rows_dialect: flags.Dialect,
) -> str:
    from optmlm.cli.rows_file import RowsFile
    from optmlm.cli.starting_plan import starting_plan
    from optmlm.cli.training import read_training
    from optmlm.config import Config

    if not data.target:
        raise InputError("A plan needs to know which columns are outcomes. Pass --target.")
    config = Config() if label is None else Config().of_kind("mlm-classifier")
    try:
        X, y, *_ = read_training(table, dialect, config, data, drop_incomplete=False)
    except InputError as error:
        remedy = "name one with --class"
        raise InputError(str(error).replace("fit with --kind mlm-classifier", remedy)) from error
    file = None if rows is None else RowsFile(rows, rows_dialect, dialect, X)
    return starting_plan(X, y, config.data.overridden(**vars(data)), label, file)
