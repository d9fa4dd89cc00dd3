"""A plan solved, and the outcome in the plan's own words."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from math import isfinite
from typing import Any

import numpy as np
import pandas as pd
import pyomo.environ as pyo

from optmlm._utils.display import shown, summary_html
from optmlm.decision.optimization import optimize
from optmlm.decision.outcome import Decision, Round
from optmlm.decision.plan.building import build_plan
from optmlm.decision.plan.parts import Plan, Range, sum_in_words
from optmlm.embedding.report import Report, parts_to_show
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
    """One side of a plan's requirement, or an input's limits.

    Attributes:
        name: The requirement's or the input's name.
        asks: The demand in words.
        limit: The number that it sets.
        reached: The value at the answer, or the nearest that is possible. For a requirement with
            a chance, this is the cautious value that is met with that chance.
    """

    name: str
    asks: str
    limit: float
    reached: float


@dataclass(frozen=True, eq=False, repr=False)
class Answer:
    """What `solve_plan` returns. It prints as text, and shows as tables in a notebook.

    Attributes:
        plan: The plan that was solved.
        model: The Pyomo model that was solved last.
        result: The status, the objective and the rounds.
        report: The chosen inputs and their predictions, or None if there is no answer.
        requirements: Each side of each requirement, with the value that the answer reaches.
        conflict: For an impossible plan, the demands that cannot all hold, in words.
        shortfalls: For an impossible plan, how much of those demands could be met.

    Examples:
        >>> from sklearn.linear_model import LinearRegression
        >>> from optmlm import Surrogate, datasets
        >>> from optmlm.decision.plan import read_plan, solve_plan
        >>> houses = datasets.houses(60)
        >>> X, y = houses[["area", "distance"]], houses.price
        >>> surrogate = Surrogate(LinearRegression(), random_state=0).fit(X, y)
        >>> too_much = {"name": "worth", "terms": {"price": 1}, "min": 900}
        >>> plan = read_plan({"minimize": {"area": 1}, "require": [too_much]}, X, y)
        >>> answer = solve_plan(plan, surrogate)
        >>> answer.to_dict()["status"], answer.conflict
        ('infeasible', ['worth: price at least 900'])
    """

    plan: Plan
    model: Model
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
        """Give the answer as plain data, as `optmlm optimize --json` writes it.

        Returns:
            The status, the figures, the report and the demands by name, in types that
                `json.dumps` takes. What is not available is None.
        """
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

    def _repr_html_(self) -> str:
        plan, result = self.plan, self.result
        title, notes = f"Status: {result.status}, by {result.solver}", self.message.splitlines()
        if self.report is None:
            return summary_html(title, notes=notes)
        goal = f"{plan.sense.title()} {sum_in_words(plan.objective)} = {shown(result.objective)}"
        if result.status is not Status.optimal and result.gap is not None:
            goal += f", with a gap of {result.gap:.2%}"
        inputs, tables, doubts = parts_to_show(self.report)
        met = {"Requirements": pd.DataFrame(map(asdict, self.requirements))}
        return summary_html(title, inputs, met | tables, [goal, *notes, *doubts])


def solve_plan(
    plan: Plan,
    surrogate: Surrogate,
    solver: str | SolverConfig = "auto",
    *,
    on_round: Callable[[Round], Any] | None = None,
) -> Answer:
    """Build a plan's MILP, and `optimize` it.

    Args:
        plan: What `read_plan` returned.
        surrogate: A surrogate fitted to the same table.
        solver: A solver's name, or a `SolverConfig`, whose time limit is for all rounds together.
        on_round: Called with a `Round` after each solve.

    Returns:
        The answer, or for an impossible plan what clashes and how much could be met.

    Examples:
        >>> from sklearn.linear_model import LinearRegression
        >>> from optmlm import Surrogate, datasets
        >>> from optmlm.decision.plan import read_plan, solve_plan
        >>> houses = datasets.houses(60)
        >>> X, y = houses[["area", "distance"]], houses.price
        >>> surrogate = Surrogate(LinearRegression(), random_state=0).fit(X, y)
        >>> plan = read_plan({"maximize": {"price": 1}, "inputs": {"area": {"max": 120}}}, X, y)
        >>> answer = solve_plan(plan, surrogate)
        >>> print(answer.result.status, {k: round(v, 1) for k, v in answer.report.inputs.items()})
        optimal {'area': 120.0, 'distance': 0.7}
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
        rows = [each[name].name for each in (m.takes_one, m.is_listed) if name in each]
        words |= dict.fromkeys([f"bounds of {m.input[name].name}", *rows], (name, allowed.asks()))
    return words
