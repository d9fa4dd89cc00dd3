"""What the user says about a table's format: the same flags on every verb that reads one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from inspect import signature
from typing import Annotated, Any

from typer import Option

from optmlm.cli import options


@dataclass(frozen=True)
class Dialect:
    """None leaves it to the file's contents."""

    separator: options.Separator = None
    decimal: options.Decimal = None
    encoding: options.Encoding = None
    header_line: options.HeaderLine = None
    sheet: Annotated[str | None, Option("--sheet", help="The sheet of an .xlsx file.")] = None


def with_dialect_flags(verb: Callable[..., None]) -> Callable[..., None]:
    """The verb with a flag for each field of its keyword-only `dialect`, if it has one."""
    parameters, flags = dict(signature(verb).parameters), signature(Dialect).parameters
    if parameters.pop("dialect", None) is None:
        return verb

    @wraps(verb)
    def run(**given: Any) -> None:
        verb(dialect=Dialect(**{name: given.pop(name) for name in flags}), **given)

    listed = [*parameters.values(), *flags.values()]
    vars(run)["__signature__"] = signature(verb).replace(parameters=listed)
    run.__annotations__ = {each.name: each.annotation for each in listed}
    return run
