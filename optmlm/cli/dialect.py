"""What the user says about a table's format: the same flags on every verb that reads one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from inspect import signature
from typing import Annotated, Any

from typer import Option


@dataclass(frozen=True)
class Dialect:
    """None leaves it to the file's contents."""

    separator: Annotated[str | None, Option(help="The character between cells, or 'tab'.")] = None
    decimal: Annotated[str | None, Option(help="The decimal mark: . or ,")] = None
    encoding: Annotated[str | None, Option(help="The table's encoding, if not UTF-8.")] = None
    header_line: Annotated[int | None, Option(min=1, help="The line of the column names.")] = None
    sheet: Annotated[str | None, Option(help="The sheet of an .xlsx file.")] = None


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
