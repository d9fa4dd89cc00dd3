"""A plan that has been checked against its table. Names are spelt as the table spells them."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from optmlm._utils.arrays import Floats
from optmlm._utils.display import first_lines, summary_html

RELATIONS = {"min": "at least", "max": "at most", "equals": "exactly"}
Limit = float | str
"""A number, or the name of a column of the rows."""


class Factor(NamedTuple):
    """A target or a number. With a `value`, a class's probability, or 1 where a text has it."""

    name: str
    value: str | None = None

    def __str__(self) -> str:
        return self.name if self.value is None else f"({self.name} is {self.value})"


class Term(NamedTuple):
    """A weight on one factor, or on a product of several."""

    weight: float
    factors: tuple[Factor, ...]

    @property
    def name(self) -> str:
        return " * ".join(factor.name for factor in self.factors)

    def __str__(self) -> str:
        subject = " * ".join(map(str, self.factors))
        return subject if abs(self.weight) == 1 else f"{abs(self.weight):.10g} {subject}"


def limit_in_words(limit: Limit) -> str:
    return limit if isinstance(limit, str) else f"{limit:.10g}"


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
    columns: dict[str, str] = field(default_factory=dict)
    """By "min" or "max", a column of the rows that narrows the range in each."""

    def asks(self) -> str:
        if self.values:
            listed = ", ".join(f"{value:.10g}" for value in self.values)
            parts = [f"{'one of' if len(self.values) > 1 else 'fixed at'} {listed}"]
        else:
            ends = {"min": self.lower, "max": self.upper}
            parts = [f"{RELATIONS[s]} {end:.10g}" for s, end in ends.items() if end is not None]
        return " and ".join([*parts, *(f"{RELATIONS[s]} {c}" for s, c in self.columns.items())])

    def ends(self, known: pd.DataFrame) -> tuple[Floats, Floats]:
        """In each row. Those of a whole number or of listed values can be taken."""
        lower = np.full(len(known), -np.inf if self.lower is None else self.lower)
        upper = np.full(len(known), np.inf if self.upper is None else self.upper)
        if "min" in self.columns:
            lower = np.maximum(lower, known[self.columns["min"]].to_numpy())
        if "max" in self.columns:
            upper = np.minimum(upper, known[self.columns["max"]].to_numpy())
        if self.values:
            values = np.r_[-np.inf, self.values, np.inf]
            first, last = (
                np.searchsorted(self.values, lower),
                np.searchsorted(self.values, upper, "right"),
            )
            return values[first + 1], values[last]
        return (np.ceil(lower), np.floor(upper)) if self.integer else (lower, upper)


@dataclass(frozen=True)
class Requirement:
    name: str
    terms: tuple[Term, ...]
    sides: dict[str, Limit]
    """By "min", "max" or "equals"."""
    chance: float | None = None
    over: str = "each"
    """Or "total", or the column whose `groups` each have a total."""
    groups: tuple[str, ...] = field(default=(), repr=False)
    """Each row's."""

    @property
    def limits(self) -> tuple[float, float]:
        """The least and the most, where those are numbers."""
        low, high = self.sides.get("min", -np.inf), self.sides.get("max", np.inf)
        return float(self.sides.get("equals", low)), float(self.sides.get("equals", high))

    def asks(self, side: str, where: str | None = None) -> str:
        """`where` is one of its rows or groups, in words."""
        text = f"{sum_in_words(self.terms)} {RELATIONS[side]} {limit_in_words(self.sides[side])}"
        text += "" if self.chance is None else f" with chance {self.chance:.10g}"
        text += " in total" * (self.over != "each")
        where = where or (f"each {self.over}" if self.groups else None)
        return f"{text} for {where}" if where else text


@dataclass(frozen=True)
class Plan:
    """A decision stated as plain data and checked against its table. `read_plan` makes one.

    Attributes:
        sense: Either "minimize" or "maximize".
        objective: The objective's terms, each with its `weight` and `name`.
        within: The region of the data that the inputs stay in: "box", "hull" or "near". It is
            None where the ranges in `numbers` are all that holds them.
        numbers: The range that each numeric input may take.
        texts: The values that each text input may take.
        given: The values of the inputs that cannot be decided, such as dates.
        requirements: The constraints.
        rows: The rows that each get a decision, as you gave them, or None for a single decision.
            The inputs that they have are known, and are not in `numbers` or `texts`.
        data: The tables (X, y) that the plan was read against.

    Examples:
        >>> from optmlm import datasets
        >>> from optmlm.decision.plan import read_plan
        >>> houses = datasets.houses(60)
        >>> decide = {"maximize": {"price": 1}, "inputs": {"area": {"max": 120}}}
        >>> plan = read_plan(decide, houses[["area", "distance"]], houses.price)
        >>> plan.sense, plan.within, plan.numbers["area"].asks()
        ('maximize', 'box', 'at most 120')
    """

    sense: str
    objective: tuple[Term, ...]
    within: str | None
    numbers: dict[str, Range]
    texts: dict[str, tuple[str, ...]]
    given: dict[str, Any]
    requirements: tuple[Requirement, ...]
    rows: pd.DataFrame | None = field(compare=False)
    known: pd.DataFrame = field(compare=False)
    """The columns of the rows that the model or the plan takes. A single decision has one row."""
    row_names: list[str] = field(compare=False)
    """The names of all the columns of the rows, as the plan spells them."""
    data: tuple[pd.DataFrame, pd.DataFrame] = field(compare=False)
    classes: tuple[str, ...]
    """The target's, if it is one of classes."""
    rival: tuple[Term, ...] = ()
    """For a front, what is maximized while the objective is minimized."""

    @property
    def targets(self) -> list[str]:
        """The targets' names."""
        return list(self.data[1])

    @property
    def labels(self) -> list[tuple[Any, ...]]:
        """What each row puts first in the index of a variable of the Pyomo model."""
        index = [()] if self.rows is None else self.rows.index.tolist()
        return [each if isinstance(each, tuple) else (each,) for each in index]

    def is_open(self, name: str) -> bool:
        """Tell whether a column's value depends on what is decided.

        Args:
            name: An input, a target or a column of the rows.

        Returns:
            False for what is known or fixed.
        """
        if name in self.numbers:
            return len(self.numbers[name].values) != 1
        return name in self.targets or len(self.texts.get(name, ())) > 1

    def __repr__(self) -> str:
        return "\n  ".join([self._goal(), *self._limits()])

    def _repr_html_(self) -> str:
        limits = first_lines(self._limits(), "lines are shown if you print the plan")
        return summary_html(self._goal(), notes=limits)

    def _goal(self) -> str:
        region = f", within the data's {self.within}" if self.within in ("box", "hull") else ""
        region = ", near a row of the data" if self.within == "near" else region
        summed = "" if self.rows is None else f", summed over {len(self.rows):,} rows"
        return f"{self.sense.title()} {sum_in_words(self.objective)}{summed}{region}"

    def _limits(self) -> list[str]:
        lines = [
            f"{name}: {each.asks() or 'any value'}{', in whole numbers' * each.integer}"
            for name, each in self.numbers.items()
        ]
        lines += [f"{name}: one of {', '.join(values)}" for name, values in self.texts.items()]
        lines += [f"{name}: fixed at {value}" for name, value in self.given.items()]
        return lines + [f"{r.name}: {r.asks(side)}" for r in self.requirements for side in r.sides]


def sign_of(plan: Plan, name: str) -> Floats:
    """Of a numeric input in each row, or 0 where it may take either."""
    lower, upper = plan.numbers[name].ends(plan.known)
    if plan.within:
        seen = plan.data[0][name].astype(float)
        lower, upper = np.maximum(lower, seen.min()), np.minimum(upper, seen.max())
    return np.where(lower >= 0, 1.0, np.where(upper <= 0, -1.0, 0.0))
