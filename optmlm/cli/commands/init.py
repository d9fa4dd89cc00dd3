import re
from importlib.resources import files
from pathlib import Path
from typing import Annotated

from typer import Option, echo

from optmlm._utils.files import replacing
from optmlm.cli.console import say
from optmlm.errors import InputError


def init(
    output: Annotated[
        Path | None, Option("--output", "-o", help="A new file, in place of standard output.")
    ] = None,
    accurate: Annotated[
        bool, Option("--accurate", help="The most accurate setting, not the published method.")
    ] = False,
) -> None:
    """Write a commented config."""
    template = files("optmlm.cli").joinpath("template.toml").read_text(encoding="utf-8")
    if accurate:
        template = template.replace("accurate = false", "accurate = true ")
        overriding = r"^((?:formulation|n_references|standardize|references) = \S+) {0,2}(?= )"
        template = re.sub(overriding, r"# \1", template, flags=re.MULTILINE)
    if output is None:
        echo(template, nl=False)
        return
    if output.is_file():
        raise InputError(f"{output} already exists. Remove it, or name another file.")
    with replacing(output) as draft:
        draft.write_text(template, encoding="utf-8")
    say(f"Wrote {output}.")
