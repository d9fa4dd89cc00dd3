"""A plan solved, and the outcome in the plan's own words."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from math import isfinite
from typing import Any

import numpy as np
import pandas as pd
import pyomo.environ as pyo

from optmlm.decision.outcome import Decision, Round
from optmlm.decision.piecewise.report import Report
from optmlm.decision.plan.building import build_plan
from optmlm.decision.plan.parts import Plan, Range, sum_in_words
from optmlm.decision.rounds import optimize
from optmlm.results import Model, Status
from optmlm.solvers import SolverConfig
from optmlm.surrogate import Surrogate

REGIONS = {
    None: "",
    "box": ", with each input within its range in the data",
    "hull": ", with the inputs within the hull of the data",
    "near": ", with the inputs near a row of the data",
}


@dataclass(frozen=True)
class Demand:
    """One side of a requirement, or an input's limits."""

    name: str
    asks: str
    limit: float
    reached: float
    """The value at the answer, or the nearest that is possible. With a chance, it is cautious."""


@dataclass(frozen=True, eq=False, repr=False)
class Answer:
    """What `solve_plan` returns. Without a point, `report` is None."""

    plan: Plan
    model: Model
    """The MILP that was solved last."""
    result: Decision
    report: Report | None = None
    requirements: list[Demand] = field(default_factory=list)
    conflict: list[str] = field(default_factory=list)
    shortfalls: list[Demand] = field(default_factory=list)

    @property
    def message(self) -> str:
        """Why the status is not optimal, or why the answer is in doubt."""
        if not self.conflict:
            return self.result.message
        verdict = "This cannot hold" if len(self.conflict) == 1 else "These cannot all hold"
        verdict += REGIONS[self.plan.within]
        if whole := [name for name, each in self.plan.numbers.items() if each.integer]:
            verdict += f", in whole numbers of {', '.join(whole)}"
        lines = [f"{verdict}:", *(f"  {each}" for each in self.conflict)]
        for each in self.shortfalls:
            end = "most" if each.reached < each.limit else "least"
            lines.append(
                f"The {end} that {each.name} can reach is {each.reached:.6g}, where the plan asks "
                f"for {each.limit:.10g}."
            )
        return "\n".join(lines)

    def to_dict(self) -> dict[str, Any]:
        """In types that JSON has. What is not available is None."""
        result, report = self.result, self.report
        names = "objective", "bound", "gap", "nodes", "rounds", "seconds", "disagreement"
        figures = {name: getattr(result, name) for name in names}
        return (
            {"status": str(result.status), "message": self.message, "solver": result.solver}
            | {name: v if v is not None and isfinite(v) else None for name, v in figures.items()}
            | (report.to_dict() if report else dict.fromkeys(Report.__annotations__))
            | {
                "requirements": [asdict(each) for each in self.requirements],
                "conflict": self.conflict,
                "shortfalls": [asdict(each) for each in self.shortfalls],
            }
        )

    def __repr__(self) -> str:
        plan, result = self.plan, self.result
        lines = [f"Status: {result.status}, by {result.solver}"]
        lines += [self.message] if self.message else []
        if self.report is None:
            return "\n".join(lines)
        lines += [plan.sense.title(), f"  {sum_in_words(plan.objective)} = {result.objective:.6g}"]
        if result.status is not Status.optimal and result.gap is not None:
            lines[-1] += f", with a gap of {result.gap:.2%}"
        lines += ["Requirements"] * bool(self.requirements)
        lines += [f"  {d.name}: {d.asks}; reached {d.reached:.6g}" for d in self.requirements]
        return "\n".join([*lines, repr(self.report)])


def solve_plan(
    plan: Plan,
    surrogate: Surrogate,
    solver: str | SolverConfig = "auto",
    *,
    on_round: Callable[[Round], Any] | None = None,
) -> Answer:
    """Build the plan's MILP, and `optimize` it.

    Args:
        plan: From `read_plan`.
        surrogate: Fitted to the same table. It is sharpened in place.
        solver: A solver's name, or a `SolverConfig`, whose time limit is for all rounds together.
        on_round: Called after each solve.

    Returns:
        The answer, or for an impossible plan what clashes and how much could be met.
    """
    m = build_plan(plan, surrogate)
    result = optimize(m, solver, on_round=on_round)
    sides = [(m.require[r.name, side], r, side) for r in plan.requirements for side in r.sides]
    if result.objective is not None:
        met = [Demand(r.name, r.asks(s), r.sides[s], pyo.value(row.body)) for row, r, s in sides]
        return Answer(plan, m, result, _report(plan, m), met)

    words = _inputs_in_words(plan, m) | {row.name: (r.name, r.asks(s)) for row, r, s in sides}
    conflict = dict.fromkeys(": ".join(words.get(row, [row])) for row in result.conflict)
    definitions = {row.name for c in (m.takes_one, m.is_listed, m.is_allowed) for row in c.values()}
    shortfalls = [
        Demand(*words[each.row], each.asked, each.reachable)
        for each in result.shortfalls
        if each.row in words.keys() - definitions
    ]
    return Answer(plan, m, result, conflict=list(conflict), shortfalls=shortfalls)


def _report(plan: Plan, m: Model) -> Report:
    """With each input exactly as the plan allows it, and not just to the solver's tolerance."""
    report: Report = m.predictor.report()
    exact = {name: _snapped(report.inputs[name], each) for name, each in plan.numbers.items()}
    kinds = {each.name: each.kind for each in m.predictor.surrogate.inputs_}
    exact |= {name: bool(value) for name, value in exact.items() if kinds[name] == "boolean"}
    used = {name: v for name, v in report.inputs.items() if not pd.isna(v)}  # an empty column
    return replace(report, inputs=used | exact)


def _snapped(value: float, allowed: Range) -> float:
    if allowed.integer:
        return round(value)
    if allowed.values:
        return min(allowed.values, key=lambda each: abs(each - value))
    lower = -np.inf if allowed.lower is None else allowed.lower
    return float(np.clip(value, lower, allowed.upper)) + 0.0


def _inputs_in_words(plan: Plan, m: Model) -> dict[str, tuple[str, str]]:
    """By the name that a conflict gives to a row or to a variable's bounds."""
    words = {
        row.name: (name, f"one of {', '.join(plan.texts[name])}")
        for name, row in m.is_allowed.items()
    }
    for name, allowed in plan.numbers.items():
        ends = {"at least": allowed.lower, "at most": allowed.upper}
        asks = " and ".join(f"{side} {end:.10g}" for side, end in ends.items() if end is not None)
        if allowed.values:
            listed = ", ".join(f"{value:.10g}" for value in allowed.values)
            asks = f"{'one of' if len(allowed.values) > 1 else 'fixed at'} {listed}"
        rows = [each[name].name for each in (m.takes_one, m.is_listed) if name in each]
        words |= dict.fromkeys([f"bounds of {m.input[name].name}", *rows], (name, asks))
    return words
