"""A plan that has been checked against its table. Names are spelt as the table spells them."""

from dataclasses import dataclass
from typing import Any, NamedTuple


class Term(NamedTuple):
    """A weight on a target, on a number, or on one `value` of a text input."""

    weight: float
    name: str
    value: str | None = None

    def __str__(self) -> str:
        subject = self.name if self.value is None else f"({self.name} is {self.value})"
        return subject if abs(self.weight) == 1 else f"{abs(self.weight):.10g} {subject}"


def sum_in_words(terms: tuple[Term, ...]) -> str:
    text = " ".join(f"{'-' if term.weight < 0 else '+'} {term}" for term in terms)
    return text.removeprefix("+ ")


@dataclass(frozen=True)
class Range:
    """What a numeric input may be. A side that is None is left to the plan's region."""

    lower: float | None = None
    upper: float | None = None
    integer: bool = False
    values: tuple[float, ...] = ()


@dataclass(frozen=True)
class Requirement:
    name: str
    terms: tuple[Term, ...]
    sides: dict[str, float]
    """By "min", "max" or "equals"."""
    chance: float | None = None

    def asks(self, side: str) -> str:
        relation = {"min": "at least", "max": "at most", "equals": "exactly"}[side]
        text = f"{sum_in_words(self.terms)} {relation} {self.sides[side]:.10g}"
        return text if self.chance is None else f"{text} with chance {self.chance:.10g}"


@dataclass(frozen=True)
class Plan:
    """What `read_plan` returns."""

    sense: str
    """Either "minimize" or "maximize"."""
    objective: tuple[Term, ...]
    within: str | None
    """None where the plan lets an input leave its range in the data."""
    numbers: dict[str, Range]
    texts: dict[str, tuple[str, ...]]
    """The values that each text input may take."""
    given: dict[str, Any]
    """The inputs that cannot be decided, such as dates."""
    requirements: tuple[Requirement, ...]
