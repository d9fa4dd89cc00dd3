"""What each reference point does to a prediction."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from optmlm.arrays import Floats
from optmlm.errors import SolveError
from optmlm.formulations import FORMULATIONS
from optmlm.formulations.lp import kinks_lp
from optmlm.results import Result
from optmlm.solvers import SOLVERS, Request, SolverConfig
from optmlm.solvers.builtin import has_closed_form

if TYPE_CHECKING:
    from optmlm.problem.locating import Multilateration

TOLERANCE = 1e-6


def explanation(problem: "Multilateration", result: Result) -> pd.DataFrame:
    if result.y is None:
        raise SolveError(f"There is no point to explain: {result.status} ({result.message}).")
    formulation, anchors, distances = problem._formulation, problem.anchors, problem.distances
    groups = formulation.groups(anchors.shape[1])
    lengths = np.array([np.linalg.norm((result.y - anchors)[:, g], axis=1) for g in groups])
    residuals = lengths - distances
    tolerance = TOLERANCE * np.maximum(lengths, np.abs(distances)).max(axis=1, keepdims=True)

    is_lp = formulation.name == "lp"
    columns = {
        "distance": distances,
        "residual": residuals,
        "misfit": formulation.misfit(lengths, distances),
        "binding": residuals >= -tolerance if is_lp else np.abs(residuals) <= tolerance,
    }
    if is_lp:
        columns |= _sensitivity(problem, result, distances, tolerance)
    table = _references(problem).assign(**{name: each.ravel() for name, each in columns.items()})
    table.attrs = {
        "status": str(result.status),
        "solver": result.solver,
        "prediction": result.y.tolist(),
        "objective": result.objective,
        "interval": None if result.interval is None else result.interval.tolist(),
    }
    if is_lp:
        table.attrs |= _relaxation(problem, result, distances)
    return table


def _references(problem: "Multilateration") -> pd.DataFrame:
    anchors, targets = problem.anchors, problem.targets
    table = pd.DataFrame({"row": problem.training_rows})
    if len(targets) == 1:
        return table.assign(reference=anchors[:, 0])
    if problem._formulation.joint:
        return table.assign(
            **{f"reference_{n}": t for n, t in zip(targets, anchors.T, strict=True)}
        )
    parts = [table.assign(target=n, reference=t) for n, t in zip(targets, anchors.T, strict=True)]
    return pd.concat(parts, ignore_index=True)


def _sensitivity(
    problem: "Multilateration", result: Result, distances: Floats, tolerance: Floats
) -> dict[str, Any]:
    """Each dual, and the values of d_k over which the optimal value moves at that rate."""
    if result.duals is None:  # an edit made it a MILP, or the solver gives no duals
        return dict.fromkeys(["dual", "range_lower", "range_upper"], distances * np.nan)
    whole = result.duals.round()
    duals = np.where(np.abs(result.duals - whole) <= TOLERANCE, whole, result.duals) + 0.0
    limits = problem._request.restrictions
    if problem._taken or (limits and not has_closed_form(problem._formulation, limits)):
        from optmlm.problem.ranging import dual_ranges

        lower, upper = distances + dual_ranges(problem._form(), problem._formulation, duals)
    else:
        kinks = problem._by_output(kinks_lp)
        lower = np.select([duals == -1, duals == 0], [-np.inf, kinks], distances)
        upper = np.select([duals == 0, duals == -1], [np.inf, kinks], distances)
    return {
        "dual": duals,
        "range_lower": np.minimum(lower, distances),
        "range_upper": np.maximum(upper, distances),
        "degenerate": (lower >= distances - tolerance) | (upper <= distances + tolerance),
    }


def _relaxation(problem: "Multilateration", result: Result, distances: Floats) -> dict[str, Any]:
    """How far the LP is from the objective that it relaxes, Σ ||y − t_k| − d_k|."""
    assert result.y is not None
    exact, anchors, limits = FORMULATIONS["milp"], problem.anchors, problem._request.restrictions

    def exact_objective(y: Floats) -> float:
        return float(exact.objective(anchors, distances[None], y.reshape(1, -1))[0])

    figures: dict[str, Any] = {"exact_objective_here": exact_objective(result.y)}
    if problem._taken or (limits and not has_closed_form(exact, limits)):
        return figures | {"exact_optimum": None, "relaxation_gap": None}
    locate = SOLVERS["builtin"].locator(
        exact, anchors, Request(SolverConfig(), restrictions=limits)
    )
    optimum = exact_objective(locate(distances[None]).y)
    return figures | {"exact_optimum": optimum, "relaxation_gap": optimum - (result.objective or 0)}
