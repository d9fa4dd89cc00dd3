"""What each reference point does to a prediction."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from optmlm._utils.arrays import Floats, Indices
from optmlm.errors import SolveError
from optmlm.formulations import FORMULATIONS, Formulation
from optmlm.formulations.lp import kinks_lp
from optmlm.formulations.restrictions import Restrictions
from optmlm.problem.locating.builtin import by_output, exact_points
from optmlm.problem.locating.duals import dual_ranges
from optmlm.results import Result
from optmlm.solvers.compile.standard_form import StandardForm

TOLERANCE = 1e-6


@dataclass(frozen=True)
class Explanation:
    formulation: Formulation
    anchors: Floats
    distances: Floats
    limits: Restrictions | None
    result: Result
    form: Callable[[], StandardForm] | None
    """Compiles the model, where edits or constraints leave it without a closed form."""

    def table(self, targets: list[str], rows: Indices) -> pd.DataFrame:
        result, anchors, distances = self.result, self.anchors, self.distances
        if result.y is None:
            raise SolveError(f"There is no point to explain: {result.status} ({result.message}).")
        groups = self.formulation.groups(anchors.shape[1])
        lengths = np.array([np.linalg.norm((result.y - anchors)[:, g], axis=1) for g in groups])
        residuals = lengths - distances
        tolerance = TOLERANCE * np.maximum(lengths, np.abs(distances)).max(axis=1, keepdims=True)

        is_lp = self.formulation.name == "lp"
        columns = {
            "distance": distances,
            "residual": residuals,
            "misfit": self.formulation.misfit(lengths, distances),
            "binding": residuals >= -tolerance if is_lp else np.abs(residuals) <= tolerance,
        } | (self._sensitivity(tolerance) if is_lp else {})
        table = self._references(targets, pd.DataFrame({"row": rows}))
        table = table.assign(**{name: each.ravel() for name, each in columns.items()})
        table.attrs = {
            "status": str(result.status),
            "solver": result.solver,
            "prediction": result.y.tolist(),
            "objective": result.objective,
            "interval": None if result.interval is None else result.interval.tolist(),
        } | (self._relaxation(result.y) if is_lp else {})
        return table

    def _references(self, targets: list[str], table: pd.DataFrame) -> pd.DataFrame:
        if len(targets) == 1:
            return table.assign(reference=self.anchors[:, 0])
        by_name = zip(targets, self.anchors.T, strict=True)
        if self.formulation.joint:
            return table.assign(**{f"reference_{name}": t for name, t in by_name})
        parts = [table.assign(target=name, reference=t) for name, t in by_name]
        return pd.concat(parts, ignore_index=True)

    def _sensitivity(self, tolerance: Floats) -> dict[str, Any]:
        """Each dual, and the values of d_k over which the optimal value moves at that rate."""
        distances, duals = self.distances, self.result.duals
        if not isinstance(duals, np.ndarray):  # an edit made it a MILP, or there are no duals
            return dict.fromkeys(["dual", "range_lower", "range_upper"], distances * np.nan)
        duals = np.where(np.abs(duals - duals.round()) <= TOLERANCE, duals.round(), duals) + 0.0
        if self.form:
            lower, upper = distances + dual_ranges(self.form(), self.formulation, duals)
        else:
            kinks = by_output(kinks_lp, self.anchors, distances, self.limits)
            lower = np.select([duals == -1, duals == 0], [-np.inf, kinks], distances)
            upper = np.select([duals == 0, duals == -1], [np.inf, kinks], distances)
        return {
            "dual": duals,
            "range_lower": np.minimum(lower, distances),
            "range_upper": np.maximum(upper, distances),
            "degenerate": (lower >= distances - tolerance) | (upper <= distances + tolerance),
        }

    def _relaxation(self, y: Floats) -> dict[str, Any]:
        """How far the LP is from the objective that it relaxes, Σ ||y − t_k| − d_k|."""
        exact, data = FORMULATIONS["milp"], (self.anchors, self.distances[None])
        figures: dict[str, Any] = {"exact_objective_here": exact.objective(*data, y[None]).item()}
        if self.form:
            return figures | {"exact_optimum": None, "relaxation_gap": None}
        optimum = exact.objective(*data, exact_points(exact, *data, self.limits)).item()
        gap = optimum - (self.result.objective or 0)
        return figures | {"exact_optimum": optimum, "relaxation_gap": gap}
