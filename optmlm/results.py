"""What a solve returns: frozen, plain data with no solver object inside."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, TypeAlias

import numpy as np

from optmlm._utils.arrays import Floats
from optmlm._utils.display import summary_html

Model: TypeAlias = Any  # a Pyomo model, whose components appear at run time

FEASIBILITY_TOLERANCE = 1e-6
TIE_TOLERANCE = 1e-9
"""Objectives closer than this, relative to the problem's size, are equally optimal."""


class ProblemClass(StrEnum):
    """The kind of an optimization problem, which decides the solvers that can take it.

    Each member is also its own name as a string.

    Attributes:
        LP: Linear constraints and a linear objective.
        MILP: An LP with integer variables.
        QP: Linear constraints and a convex quadratic objective.
        MIQP: A QP with integer variables.
        QCP: Any other continuous model that is at most quadratic: it has a quadratic constraint,
            or an objective that is not convex.
        MIQCP: A QCP with integer variables.
        NLP: Any other model whose variables are all continuous.
        MINLP: Any other model with integer variables.
    """

    LP = "LP"
    MILP = "MILP"
    NLP = "NLP"
    MINLP = "MINLP"
    QP = "QP"
    MIQP = "MIQP"
    QCP = "QCP"
    MIQCP = "MIQCP"

    @property
    def linear(self) -> bool:
        """Whether the objective and all constraints are linear."""
        return self in (ProblemClass.LP, ProblemClass.MILP)

    @property
    def integral(self) -> bool:
        """Whether there are integer variables."""
        return self.startswith("MI")

    @property
    def convex(self) -> bool:
        """Whether it is known to be convex, integrality aside."""
        return self.linear or self in (ProblemClass.QP, ProblemClass.MIQP)

    @property
    def at_most_quadratic(self) -> bool:
        """Whether no term is more than a product of two variables."""
        return self not in (ProblemClass.NLP, ProblemClass.MINLP)


class Status(StrEnum):
    """Why the solver stopped, from best to worst.

    Each member is also its own name as a string. Whether there is a point is another question,
    which `Result.y` answers.

    Attributes:
        optimal: No point is better, by more than any gap that you allowed.
        locally_optimal: No point nearby is better, but one further away may be.
        limit_reached: A limit or an interrupt ended the search before a proof. There may be a
            feasible point.
        infeasible: No point meets all the constraints.
        unbounded: The objective can be improved without end.
        failed: The solver broke down, or its answer did not pass our checks.

    Examples:
        >>> from optmlm import Status, multilateration
        >>> status = multilateration([0, 10], [4, 6]).solve().status
        >>> status is Status.optimal, status == "optimal"
        (True, True)
    """

    optimal = "optimal"
    locally_optimal = "locally_optimal"
    limit_reached = "limit_reached"
    infeasible = "infeasible"
    unbounded = "unbounded"
    failed = "failed"


class StopReason(StrEnum):
    """What ended a solve whose status is `limit_reached`.

    Each member is also its own name as a string.

    Attributes:
        time_limit: The time ran out.
        gap_limit: The bound came within the gap that you allowed.
        iteration_limit: The solver used up its iterations, nodes, solutions or other work.
        memory_limit: The solver used up the memory that it was allowed.
        objective_limit: A native option's target was reached, or its cutoff left no point.
        interrupted: Ctrl-C was pressed.
        unproven: The solver finished, but our checks could not prove its answer optimal.

    Examples:
        >>> from optmlm import SolverConfig, multilateration
        >>> print(multilateration([0, 10], [4, 6]).solve(SolverConfig("highs", 0)).reason)
        time_limit
    """

    time_limit = "time_limit"
    gap_limit = "gap_limit"
    iteration_limit = "iteration_limit"
    memory_limit = "memory_limit"
    objective_limit = "objective_limit"
    interrupted = "interrupted"
    unproven = "unproven"


def reason_for(status: Status, given: StopReason | None) -> StopReason | None:
    """Pair a status with a reason: `limit_reached` always has one, and no other status does."""
    return (given or StopReason.unproven) if status is Status.limit_reached else None


@dataclass(frozen=True, eq=False)
class Result:
    """What one solve found. `None` means "not available", never zero.

    Attributes:
        status: Why the solver stopped.
        solver: The name of the solver that ran.
        y: The S outputs at the point that was found, or None if there is no point.
        interval: For a prediction, each output's lowest and highest value over all optima, of
            shape (S, 2). It is not a prediction interval.
        objective: The objective's value at the point.
        bound: The best objective that the solver has not ruled out.
        iterations: The solver's own count of its steps.
        seconds: The time that the solve took.
        message: Why the status is not optimal.
        duals: By constraint name, the rate at which the objective changes with that constraint's
            side. For a prediction's formulation `lp`, it is instead an array of shape (S, K), with
            the rate for each of the K estimated distances.
        conflict: For an infeasible problem, constraints that cannot all hold, none of them
            superfluous.
        log: What the solver printed.
        nodes: The branch-and-bound nodes, for a model with integer variables.
        rounds: How many times `optimize` solved the model.
        values: The point, by variable name, such as "x[3]".
        slacks: By constraint name, the distance to its nearer side.
        reduced_costs: By variable name, the rate at which the objective changes with its bound.
        reason: Which limit, if the status is `limit_reached`.

    Examples:
        >>> from optmlm import multilateration
        >>> result = multilateration([0, 10, 4], [2, 3, 9]).solve()
        >>> result
        optimal, by builtin in ... s
          y          [4.5]
          interval   [[2, 7]]
          objective  5
        >>> result.values, result.gap
        ({'y[0]': 4.5}, 0.0)
    """

    status: Status
    solver: str
    y: Floats | None = None
    interval: Floats | None = None
    objective: float | None = None
    bound: float | None = None
    iterations: int | None = None
    seconds: float | None = None
    message: str = ""
    duals: Any = None
    conflict: tuple[str, ...] = ()
    log: str | None = None
    nodes: int | None = None
    rounds: int | None = None
    values: dict[str, float] | None = None
    slacks: dict[str, float] | None = None
    reduced_costs: dict[str, float] | None = None
    reason: StopReason | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "reason", reason_for(self.status, self.reason))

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

    def _repr_html_(self) -> str:
        import pandas as pd

        proven = self.status is Status.optimal and not self.gap
        facts = {
            "objective": self.objective,
            "bound": None if proven else self.bound,
            "gap": None if proven else self.gap,
            "nodes": self.nodes,
            "seconds": self.seconds and float(f"{self.seconds:.2g}"),
        }
        outputs = {"y": self.y}
        if self.interval is not None:
            outputs |= {
                "lowest optimum": self.interval[:, 0],
                "highest optimum": self.interval[:, 1],
            }
        duals = self.duals if isinstance(self.duals, dict) else None
        columns: dict[str, dict[str, Any]] = {
            # Without an interval, the outputs would only repeat some of the variables.
            "Outputs": outputs if self.interval is not None or not self.values else {},
            "Variables": {"value": self.values, "reduced cost": self.reduced_costs},
            "Constraints": {"slack": self.slacks, "dual": duals},
        }
        tables = {
            caption: pd.DataFrame({name: each for name, each in table.items() if each is not None})
            for caption, table in columns.items()
        }
        return summary_html(f"{self.status}, by {self.solver}", facts, tables, [self.message])


def conflict_message(conflict: Sequence[str]) -> str:
    """The `message` of an infeasible result, with the first ten names."""
    listed = "; ".join(conflict[:10]) + (f"; and {len(conflict) - 10} more" * (len(conflict) > 10))
    return f"these cannot all hold: {listed}" if conflict else "infeasible"
