"""What a solve returns: frozen, plain data with no solver object inside."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, TypeAlias

import numpy as np

from optmlm._utils.arrays import Floats

Model: TypeAlias = Any  # a Pyomo model, whose components appear at run time

FEASIBILITY_TOLERANCE = 1e-6
TIE_TOLERANCE = 1e-9
"""Objectives closer than this, relative to the problem's size, are equally optimal."""


class ProblemClass(StrEnum):
    LP = "LP"
    MILP = "MILP"
    NLP = "NLP"
    MINLP = "MINLP"
    QP = "QP"
    """Linear rows and a convex quadratic objective."""
    MIQP = "MIQP"

    @property
    def linear(self) -> bool:
        return self in (ProblemClass.LP, ProblemClass.MILP)

    @property
    def integral(self) -> bool:
        return self.startswith("MI")

    @property
    def convex(self) -> bool:
        """Whether it is known to be convex, integrality aside."""
        return self not in (ProblemClass.NLP, ProblemClass.MINLP)


class Status(StrEnum):
    """Why the solver stopped, from best to worst. Whether there is a point is `Result.y`."""

    optimal = "optimal"
    locally_optimal = "locally_optimal"
    limit_reached = "limit_reached"
    infeasible = "infeasible"
    unbounded = "unbounded"
    failed = "failed"


@dataclass(frozen=True, eq=False)
class Result:
    """One solve. `None` means "not available", never zero."""

    status: Status
    solver: str
    y: Floats | None = None
    """The outputs, of shape (S,)."""
    interval: Floats | None = None
    """Each output's own range over all optima, of shape (S, 2)."""
    objective: float | None = None
    bound: float | None = None
    """The best objective that the solver has not ruled out."""
    iterations: int | None = None
    seconds: float | None = None
    message: str = ""
    """Why the status is not optimal."""
    duals: Any = None
    """∂objective / ∂side, by constraint name. For a prediction's formulation `lp`, it is instead
    the array ∂objective / ∂d[s, k], of shape (S, K)."""
    conflict: tuple[str, ...] = ()
    """For an infeasible problem: constraints that cannot all hold, none of them superfluous."""
    log: str | None = None
    nodes: int | None = None
    """Branch-and-bound nodes, for a model with integer variables."""
    rounds: int | None = None
    """How many times `optimize` solved the model."""
    values: dict[str, float] | None = None
    """By variable name, such as "x[3]"."""
    slacks: dict[str, float] | None = None
    """By constraint name, the distance to its nearer side."""
    reduced_costs: dict[str, float] | None = None
    """By variable name, ∂objective / ∂bound."""

    @property
    def gap(self) -> float | None:
        """The distance from the objective to the bound, as a share of the objective."""
        if self.objective is None or self.bound is None:
            return None
        distance = abs(self.objective - self.bound)
        if self.status is Status.optimal and distance <= FEASIBILITY_TOLERANCE:
            return distance / max(abs(self.objective), 1.0)  # rounding, at an optimum near 0
        return distance / abs(self.objective) if self.objective else np.inf if distance else 0.0

    def __repr__(self) -> str:
        timing = "" if self.seconds is None else f" in {self.seconds:.2g} s"
        lines = [f"{self.status}, by {self.solver}{timing}"]
        for name in ("y", "interval", "objective", "bound", "gap"):
            value = getattr(self, name)
            if value is not None and not (
                name in ("bound", "gap") and self.status is Status.optimal
            ):
                shown = np.array2string(
                    np.asarray(value),
                    separator=", ",
                    threshold=12,
                    formatter={"all": "{:.8g}".format},
                )
                lines.append(f"  {name:<10} {' '.join(shown.split())}")
        return "\n".join([*lines, f"  {self.message}"] if self.message else lines)


def conflict_message(conflict: Sequence[str]) -> str:
    listed = "; ".join(conflict[:10]) + (f"; and {len(conflict) - 10} more" * (len(conflict) > 10))
    return f"these cannot all hold: {listed}" if conflict else "infeasible"
