"""A plan with both minimize and maximize, and the trade-off between the two."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from optmlm.decision.pareto import Front, pareto_front
from optmlm.decision.plan.answer import decisions_in, solve_plan
from optmlm.decision.plan.building import build_plan
from optmlm.decision.plan.parts import Plan
from optmlm.decision.plan.reading import SENSES, read_plan
from optmlm.decision.plan.rows import Rows
from optmlm.errors import InputError
from optmlm.results import Status
from optmlm.solvers import SolverConfig


def read_trade_off(decide: Mapping[str, Any], X: Any, y: Any, rows: Rows | None = None) -> Plan:
    if not all(sense in decide for sense in SENSES):
        raise InputError(
            "A front needs both minimize and maximize in [decide]. To minimize two things, "
            "maximize one of them with the weight -1."
        )
    least, most = (
        read_plan({key: value for key, value in decide.items() if key != other}, X, y, rows)
        for other in reversed(SENSES)
    )
    # The rows keep the columns that were read, so the later plan knows those of both.
    classes = least.classes or most.classes
    return replace(least, rival=most.objective, classes=classes, known=most.known)


def trace_plan(
    plan: Plan, model: Any, n: int, solver: SolverConfig, n_jobs: int | None = None
) -> tuple[Front, list[pd.DataFrame], str]:
    """Also each point's decisions, and the front's message in the plan's words."""
    m = build_plan(plan, model, n_jobs=n_jobs)
    front, decisions = pareto_front(m, [m.objective, m.rival], n, solver), []
    for point in front.points.index:
        front.load(point)
        decisions.append(decisions_in(plan, m))
    message = front.message
    if front.status is Status.infeasible:
        message = solve_plan(replace(plan, rival=()), model, solver, n_jobs=n_jobs).message
    return front, decisions, message


def front_table(front: Front, decisions: list[pd.DataFrame]) -> pd.DataFrame:
    """Each point's number, objectives and status, before each row of its decisions."""
    rows = pd.concat(dict(enumerate(decisions))).droplevel(1) if decisions else pd.DataFrame()
    names = ["point", "minimized", "maximized", "status"]
    while rows.columns.isin(names).any():
        names = [f"front_{name}" for name in names]
    return front.points.reset_index().set_axis(names, axis=1).join(rows)
