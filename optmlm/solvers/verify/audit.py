"""A search of our own that proves or refutes a claim, and never supplies the answer.

It branches on the integers, and closes a branch only by arithmetic that we check: rows that cannot
hold, or a bound from duals. HiGHS suggests those duals, and nothing rests on its word.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from optmlm._utils.arrays import Floats
from optmlm.results import Status
from optmlm.solvers.compile.linear_data import LinearData
from optmlm.solvers.highs_instance import configured, pass_model, run_highs
from optmlm.solvers.run import Deadline, Run
from optmlm.solvers.verify.conditions import CANCELLED, Tolerances, duality_gap, rounded
from optmlm.solvers.verify.scaling import Scaled
from optmlm.solvers.verify.tightening import tightened

OPTIONS = {
    "output_flag": False,
    "presolve": "off",  # it would leave no ray
    "primal_feasibility_tolerance": 1e-10,
    "dual_feasibility_tolerance": 1e-10,
    "small_matrix_value": 1e-12,
    "qp_iteration_limit": 100_000,
    "qp_regularization_value": 1e-12,
}
SEARCH = {
    "output_flag": False,
    "mip_rel_gap": 0.0,
    "mip_abs_gap": 0.0,
    "mip_feasibility_tolerance": 1e-9,
}


@dataclass(frozen=True)
class ObjectiveBounds:
    """The optimum lies between `bound` and `best`: both are ∞ if the model is infeasible, and
    both are -∞ if it is unbounded."""

    bound: float = -np.inf
    best: float = np.inf
    duals: Floats | None = None
    """Of a model without integers."""


def audit(
    tolerances: Tolerances, best: float, nodes: int, deadline: Deadline, *, any_point: bool = False
) -> ObjectiveBounds:
    """Search at most `nodes` relaxations. `best` is the objective of a feasible point, or ∞.

    With `any_point`, the search ends as soon as the model is known to be feasible."""
    highs = configured(OPTIONS)
    numbers, closed, duals = tolerances.numbers, np.inf, None
    branches = [(-np.inf, numbers)]
    while branches and nodes and deadline.seconds_left() != 0:
        if any_point and best < np.inf:
            break
        bound, branch = branches.pop()
        if bound >= best - tolerances.gap(best) / 2:
            closed = min(closed, bound)
            continue
        nodes -= 1
        if (tight := tightened(branch, best + tolerances.gap(best))) is None:
            continue
        scaled = Scaled(tight)
        run = scaled.restored(_relaxed(highs, scaled.numbers, deadline))
        if run.status is Status.infeasible:
            continue
        if run.status is Status.unbounded:
            aimless = Tolerances(replace(numbers, cost=0 * numbers.cost, offset=0.0, hessian=None))
            found = audit(aimless, np.inf if best == np.inf else 0.0, nodes + 1, deadline)
            if found.best < np.inf:
                return ObjectiveBounds(-np.inf, -np.inf)
            return found if found.bound == np.inf else ObjectiveBounds()
        if run.x is not None and tolerances.holds(x := rounded(numbers, run.x)):
            best = min(best, numbers.objective(x))
        bound = bound if run.bound is None else max(bound, run.bound)
        duals = None if numbers.integers.any() else run.duals
        halves = _halves(branch, tight, run.x)
        branches += [(bound, half) for half in halves]
        closed = closed if halves else min(closed, bound)
    return ObjectiveBounds(min([closed, best, *(bound for bound, _ in branches)]), best, duals)


def second_opinion(tolerances: Tolerances, nodes: int, deadline: Deadline) -> float:
    """The objective of the best point that HiGHS finds for a MILP in so many nodes, or ∞.

    It reaches further than the audit, and can refute a claim but never prove one."""
    numbers, seconds = tolerances.numbers, deadline.seconds_left()
    if not numbers.integers.any() or numbers.hessian is not None or seconds == 0:
        return np.inf
    highs = configured(SEARCH | {"mip_max_nodes": nodes, "time_limit": seconds or np.inf})
    pass_model(highs, numbers)
    run_highs(highs, integral=True)
    if not (solution := highs.getSolution()).value_valid:
        return np.inf
    x = rounded(numbers, np.array(solution.col_value))
    return numbers.objective(x) if tolerances.holds(x) else np.inf


def _relaxed(highs: Any, numbers: LinearData, deadline: Deadline) -> Run:
    """The relaxation, with a status or a bound only where it is proven."""
    if pass_model(highs, replace(numbers, integers=np.zeros_like(numbers.integers))).value < 0:
        return Run(Status.failed)
    highs.setOptionValue("time_limit", highs.getRunTime() + (deadline.seconds_left() or np.inf))
    run_highs(highs, integral=False)
    outcome, solution = highs.getModelStatus().name, highs.getSolution()
    if outcome == "kInfeasible" and _separates(numbers, highs.getDualRay()[2]):
        return Run(Status.infeasible)
    if outcome == "kUnbounded" and _descends(numbers, highs.getPrimalRay()[2]):
        return Run(Status.unbounded)
    if not (solution.value_valid and solution.dual_valid):
        return Run(Status.failed)
    x, duals = np.array(solution.col_value), np.array(solution.row_dual)
    gap = duality_gap(numbers, x, duals, 0 if numbers.hessian is None else 1e-9)
    return Run(Status.limit_reached, x, bound=numbers.objective(x) - gap, duals=duals)


def _separates(numbers: LinearData, ray: Floats) -> bool:
    """Farkas's lemma: the rows, so weighted, add up to one that no point satisfies."""
    aimless = replace(numbers, cost=0 * numbers.cost, hessian=None)
    x = np.clip(0, numbers.lower, numbers.upper)
    sides = np.where(ray > 0, numbers.row_lower, numbers.row_upper)
    size = np.abs(ray) @ (np.where(np.isfinite(sides), np.abs(sides), 0))
    return -duality_gap(aimless, x, ray, 1e-14 * np.abs(ray).max(initial=0)) > CANCELLED * size


def _descends(numbers: LinearData, ray: Floats) -> bool:
    """Whether the objective falls for ever along the ray, with no side or bound in its way."""
    sides = ("row_lower", "row_upper", "lower", "upper")
    cone: Any = {s: np.where(np.isinf(getattr(numbers, s)), getattr(numbers, s), 0) for s in sides}
    ray = np.clip(ray, cone["lower"], cone["upper"])
    along, noise = numbers.matrix @ ray, CANCELLED * (abs(numbers.matrix) @ np.abs(ray))
    free = (along >= cone["row_lower"] - noise) & (along <= cone["row_upper"] + noise)
    flat = numbers.hessian is None or not (numbers.hessian @ ray).any()
    falls = numbers.cost @ ray < -CANCELLED * np.abs(numbers.cost * ray).sum()
    return bool(free.all() and flat and falls)


def _halves(branch: LinearData, tight: LinearData, x: Floats | None) -> list[LinearData]:
    """Split on the integer that is furthest from whole, with the half nearest to `x` last."""
    open_ = branch.integers & (tight.lower < tight.upper)
    if not open_.any():
        return []
    x = np.clip(0 if x is None else x, tight.lower, tight.upper)
    column = int(np.where(open_, np.abs(x - x.round()), -1).argmax())
    lower = np.where(branch.integers, tight.lower, branch.lower)
    upper = np.where(branch.integers, tight.upper, branch.upper)
    below, above = upper.copy(), lower.copy()
    below[column] = min(np.floor(x[column]), upper[column] - 1)
    above[column] = below[column] + 1
    halves = [replace(branch, lower=lower, upper=below), replace(branch, lower=above, upper=upper)]
    return halves if x[column] - below[column] > 0.5 else halves[::-1]
