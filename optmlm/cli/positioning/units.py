"""The units that headers name, as in `range (ft)` or `time_ms`."""

import re
from dataclasses import dataclass

from optmlm.cli.io.tables import Table
from optmlm.errors import InputError, unknown

METRES = {
    "m": 1,
    "mm": 1e-3,
    "cm": 0.01,
    "dm": 0.1,
    "km": 1e3,
    "in": 0.0254,
    "ft": 0.3048,
    "yd": 0.9144,
}
SECONDS = {"s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
SPELLINGS = {
    f"{prefix}{word}": f"{letter}m"
    for prefix, letter in {"": "", "milli": "m", "centi": "c", "deci": "d", "kilo": "k"}.items()
    for word in ("metre", "metres", "meter", "meters")
} | {
    "feet": "ft",
    "foot": "ft",
    "inch": "in",
    "inches": "in",
    "yards": "yd",
    "sec": "s",
    "μs": "us",
}
_WORDS = "|".join([*METRES, *SECONDS, *SPELLINGS])
UNIT = re.compile(rf"(?:\s*/\s*|[ _])({_WORDS})$|\s*[(\[]\s*(.*?)\s*[)\]]$", re.IGNORECASE)


def split_unit(header: str) -> tuple[str, str | None]:
    """The name, and the unit that follows it or whatever stands in its brackets."""
    if not (found := UNIT.search(header)):
        return header, None
    unit = (found[1] or found[2]).casefold()
    return header[: found.start()], SPELLINGS.get(unit, unit)


@dataclass(frozen=True)
class Lengths:
    """Every length is converted to the unit of the anchors' x."""

    x: str
    default: str | None
    """The unit of the headers that name none."""

    def __post_init__(self) -> None:
        if self.default not in (None, *METRES):
            raise unknown("unit", self.default, METRES, " in --unit")

    def factor(self, table: Table, column: str, *beside: str) -> float:
        """For a column's values. One that names no unit has that of a column `beside` it."""
        theirs, ours = self._unit(column, *beside), self._unit(self.x)
        if bool(theirs) != bool(ours) and (theirs or ours) != "m":
            named, bare = repr(column), f"the anchors' {self.x!r}"
            named, bare = (named, bare) if theirs else (bare, named)
            raise InputError(
                f"{table.source}: {named} is in {theirs or ours}, and {bare} names no unit. Pass "
                f"--unit for the headers that name none, such as --unit {theirs or ours}."
            )
        return METRES[theirs or "m"] / METRES[ours or "m"]

    def _unit(self, *headers: str) -> str | None:
        units = (split_unit(header)[1] for header in headers)
        return next((unit for unit in units if unit in METRES), self.default)
