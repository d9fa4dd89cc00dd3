"""A plan solved, and the outcome in the plan's own words."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from itertools import count, product
from math import isfinite
from typing import Any

import numpy as np
import pandas as pd
import pyomo.environ as pyo

from optmlm._utils.arrays import Floats
from optmlm._utils.display import first_lines, shown, summary_html
from optmlm.decision.optimization import optimize
from optmlm.decision.outcome import Decision, Round
from optmlm.decision.plan.building import build_plan, scopes_of, spelt_among
from optmlm.decision.plan.parts import Plan, Range, Requirement, sum_in_words
from optmlm.embedding.reports.row import Report, parts_to_show
from optmlm.embedding.reports.table import TableReport
from optmlm.results import Model, Status
from optmlm.solvers import SolverConfig
from optmlm.solvers.interrupts import kept_interrupts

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
        report: The chosen inputs and their predictions, or None if there is no answer. For a plan
            with rows, it is a `TableReport`, which sums them up.
        requirements: Each side of each requirement, with the value that the answer reaches. One
            that is by group is there for each group, and one for each row is there for the row
            that is nearest to its limit.
        conflict: For an impossible plan, the demands that cannot all hold, in words.
        shortfalls: For an impossible plan, how much of those demands could be met.
        decisions: The plan's rows as you gave them, then what was decided, and then the predictions
            or the classes' probabilities. A single decision has one row. None without an answer.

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
    report: Report | TableReport | None = None
    requirements: list[Demand] = field(default_factory=list)
    conflict: list[str] = field(default_factory=list)
    shortfalls: list[Demand] = field(default_factory=list)
    decisions: pd.DataFrame | None = None

    @property
    def message(self) -> str:
        """Why the status is not optimal, or why the answer is in doubt."""
        if not self.conflict:
            return self.result.message
        verdict = "This cannot hold" if len(self.conflict) == 1 else "These cannot all hold"
        if self.plan.rows is None:
            verdict += REGIONS[self.plan.within]
        else:
            verdict += ", with each input within its limits"
            verdict += " and close to the data that are like its row" * bool(self.plan.within)
        if whole := [name for name, each in self.plan.numbers.items() if each.integer]:
            verdict += f", in whole numbers of {', '.join(whole)}"
        lines = [
            f"{verdict}:",
            *(f"  {each}" for each in first_lines(self.conflict, "are in the conflict")),
        ]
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
                `json.dumps` takes. What is not available is None. For a plan with rows, `rows`
                has the table of decisions.
        """
        result, report = self.result, self.report
        names = "objective", "bound", "gap", "nodes", "rounds", "seconds", "disagreement"
        figures = {name: getattr(result, name) for name in names}
        kind, rows = Report if self.plan.rows is None else TableReport, None
        if kind is TableReport and self.decisions is not None:
            form = {"orient": "records", "date_format": "iso", "double_precision": 15}
            rows = json.loads(self.decisions.to_json(**form))
        return (
            {"status": str(result.status), "message": self.message, "solver": result.solver}
            | {name: v if v is not None and isfinite(v) else None for name, v in figures.items()}
            | (report.to_dict() if report else dict.fromkeys(kind.__annotations__))
            | ({"rows": rows} if kind is TableReport else {})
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
        met = [f"{d.name}: {d.asks}; reached {d.reached:.6g}" for d in self.requirements]
        lines += [
            f"  {each}"
            for each in (met if plan.rows is None else first_lines(met, "are not shown"))
        ]
        return "\n".join([*lines, repr(self.report)])

    def _repr_html_(self) -> str:
        plan, result = self.plan, self.result
        title, notes = f"Status: {result.status}, by {result.solver}", self.message.splitlines()
        if self.report is None:
            return summary_html(title, notes=notes)
        goal = f"{plan.sense.title()} {sum_in_words(plan.objective)} = {shown(result.objective)}"
        if result.status is not Status.optimal and result.gap is not None:
            goal += f", with a gap of {result.gap:.2%}"
        inputs, tables, doubts = (
            parts_to_show(self.report)
            if isinstance(self.report, Report)
            else ({}, self.report.tables(), [])
        )
        met = {"Requirements": pd.DataFrame(map(asdict, self.requirements))}
        return summary_html(title, inputs, met | tables, [goal, *notes, *doubts])


def solve_plan(
    plan: Plan,
    surrogate: Any,
    solver: str | SolverConfig = "auto",
    *,
    on_round: Callable[[Round], Any] | None = None,
    n_jobs: int | None = None,
) -> Answer:
    """Build a plan's Pyomo model, and `optimize` it.

    Args:
        plan: What `read_plan` returned.
        surrogate: A `Surrogate`, or any other model that `add_predictor` takes, fitted to the same
            table.
        solver: A solver's name, or a `SolverConfig`, whose time limit is for all rounds together.
        on_round: Called with a `Round` after each solve.
        n_jobs: Worker processes, as in joblib, for asking the model about many rows.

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
    m = build_plan(plan, surrogate, n_jobs=n_jobs)
    result = optimize(m, solver, on_round=on_round)
    if result.objective is not None:
        with kept_interrupts(at_once=False):  # a second Ctrl-C must not lose the answer
            met = [d for r in plan.requirements for s in r.sides for d in _reached(plan, m, r, s)]
            decided = _decided(plan, m)
            table = _table(plan, m, decided)
            return Answer(plan, m, result, _report(plan, m, decided), met, decisions=table)

    words, names = _inputs_in_words(plan, m), {}
    for r in plan.requirements:
        for side, (key, _, where) in product(r.sides, scopes_of(plan, r)):
            row = m.require[r.name, side, *key].name
            words[row], names[row] = (r.name, r.asks(side, where)), _at(r.name, where)
    conflict = dict.fromkeys(": ".join(words.get(row, [row])) for row in result.conflict)
    definitions = {row.name for c in (m.takes_one, m.is_listed, m.is_allowed) for row in c.values()}
    shortfalls = [
        Demand(names.get(s.row, words[s.row][0]), words[s.row][1], s.asked, s.reachable)
        for s in result.shortfalls
        if s.row in words and s.row not in definitions
    ]
    return Answer(plan, m, result, conflict=list(conflict), shortfalls=shortfalls)


def _at(name: str, where: str | None) -> str:
    return f"{name} for {where}" if where else name


def _reached(plan: Plan, m: Model, requirement: Requirement, side: str) -> list[Demand]:
    scopes = scopes_of(plan, requirement)
    rows = [(m.require[requirement.name, side, *key], where) for key, _, where in scopes]
    found = [(row.ub if side == "max" else row.lb, pyo.value(row.body), w) for row, w in rows]
    if requirement.over == "each" and plan.rows is not None:
        limit, reached, where = min(found, key=lambda each: abs(each[0] - each[1]))
        found = [(limit, reached, f"each row, most narrowly {where}")]
    note = " ({:.10g})" * isinstance(requirement.sides[side], str)
    return [
        Demand(requirement.name, requirement.asks(side, where) + note.format(limit), limit, reached)
        for limit, reached, where in found
    ]


def decisions_in(plan: Plan, m: Model) -> pd.DataFrame:
    """The inputs and the predictions that the plan's model now holds."""
    return _table(plan, m, _decided(plan, m))


def _decided(plan: Plan, m: Model) -> dict[str, Any]:
    """Each input exactly as the plan allows it, and not just to the solver's tolerance."""
    chosen, X, decided = m.predictor.chosen().rename(columns=str), plan.data[0], {}
    for name in X:
        if name in plan.numbers:
            values = _snapped(chosen[name].to_numpy(float), plan.numbers[name], plan)
            is_boolean = pd.api.types.infer_dtype(X[name]) == "boolean"
            decided[name] = values.astype(bool) if is_boolean else values
        elif name in plan.texts:
            decided[name] = chosen[name].to_numpy()
    return decided


def _snapped(values: Floats, allowed: Range, plan: Plan) -> Any:
    if allowed.values:
        values = np.array(allowed.values)[np.abs(values[:, None] - allowed.values).argmin(axis=1)]
    if allowed.integer:
        return values.round().astype(int)
    return np.clip(values, *allowed.ends(plan.known)) + 0.0


def _table(plan: Plan, m: Model, decided: dict[str, Any]) -> pd.DataFrame:
    table = pd.DataFrame(index=[0]) if plan.rows is None else plan.rows.copy()
    for name, values in decided.items():
        # The rows may have an empty column for it.
        table[table.columns[plan.row_names.index(name)] if name in plan.row_names else name] = (
            values
        )
    results = m.predictor.probabilities if plan.classes else m.predictor.outputs
    values = np.reshape([each.value for each in results.values()], (len(table), -1))
    for own, name in zip(plan.classes or plan.targets, predicted_names(plan), strict=True):
        column = results.targets.index(spelt_among(results.targets, own, plan.targets[0]))
        table[name] = values[:, column].clip(0, 1) if plan.classes else values[:, column]
    return table


def predicted_names(plan: Plan) -> list[str]:
    """Of the last columns of the table of decisions. None takes the place of one of the user's."""
    names, taken = [], {*plan.row_names, *plan.data[0]}
    for name in [f"probability_{each}" for each in plan.classes] or plan.targets:
        names.append(next(n for k in count() if (n := "predicted_" * k + name) not in taken))
    return names


def _report(plan: Plan, m: Model, decided: dict[str, Any]) -> Report | TableReport:
    report: Report | TableReport = m.predictor.report()
    if isinstance(report, Report):
        used = {name: v for name, v in report.inputs.items() if not pd.isna(v)}  # an empty column
        return replace(report, inputs=used | {n: decided[n].item() for n in plan.numbers})
    prices, worth = report.shadow_prices or {}, {}
    for r in (each for each in plan.requirements if each.over != "each"):
        for side, (key, _, where) in product(r.sides, scopes_of(plan, r)):
            if (row := m.require[r.name, side, *key].name) in prices:
                name = f"{r.name} ({side})" if len(r.sides) > 1 else r.name
                worth[_at(name, where)] = prices[row]
    return replace(report, shadow_prices=report.shadow_prices and worth)


def _inputs_in_words(plan: Plan, m: Model) -> dict[str, tuple[str, str]]:
    """By the name that a conflict gives to a row or to a variable's bounds."""
    words = {
        row.name: (name, f"one of {', '.join(plan.texts[name])}")
        for name, row in m.is_allowed.items()
    }
    for key, variable in m.input.items():
        name = key[-1] if isinstance(key, tuple) else key
        rows = [each[key].name for each in (m.takes_one, m.is_listed) if key in each]
        asks = name, plan.numbers[name].asks()
        words |= dict.fromkeys([f"bounds of {variable.name}", *rows], asks)
    return words
