"""Locating one output from its distances to known anchors."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from optmlm._utils.arrays import Floats, Indices, as_floats, require_usable
from optmlm.errors import (
    IncompatibleSolverError,
    InputError,
    OptmlmWarning,
    ScalingWarning,
    SolverUnavailableError,
)
from optmlm.formulations import Formulation, Model, formulation_named
from optmlm.formulations.base import Algebra
from optmlm.formulations.lp import duals_lp
from optmlm.formulations.restriction_input import read_restrictions
from optmlm.problem.locating.builtin import by_output, exact_points, has_closed_form
from optmlm.problem.locating.choice import solver_for
from optmlm.problem.locating.edited import solve_in_a_sound_box, solve_model
from optmlm.problem.locating.explanation import Explanation
from optmlm.problem.locating.outside import SOLVERS
from optmlm.problem.locating.protocol import LocateOptions
from optmlm.problem.problem import Problem
from optmlm.results import Result, Status
from optmlm.solvers import SolverConfig

WELL_SCALED = 1e-4, 1e7
MISSING = -1


def multilateration(
    anchors: ArrayLike,
    distances: ArrayLike,
    formulation: str = "lp",
    *,
    bounds: Any = None,
    constraints: Any = None,
    break_ties: bool = True,
) -> "Multilateration":
    """The problem of finding the point whose distances to known anchors best match given ones.

    Every prediction of an `MLMRegressor` is such a problem. This function states one without a
    learner. To locate many tags from measured ranges, use `locate`.

    Args:
        anchors: The K known points, of shape (K,) or, with S outputs, (K, S).
        distances: The distance to each anchor, of shape (K,). With several outputs, `lp` and
            `milp` locate each on its own, and so take distances of shape (K, S).
        formulation: What "best" means. "milp" minimises the absolute errors of the distances,
            "lp" only their excess, and "nlp" the squared errors of the squared distances.
        bounds: Limits on the point, as a pair (lower, upper) or as for `MLMRegressor`.
        constraints: Linear constraints on the point, as for `MLMRegressor`.
        break_ties: Whether an outside solver goes on to choose among equal optima, so that all
            solvers give the same point.

    Returns:
        The problem, not yet solved.

    Raises:
        InputError: The shapes do not fit together, or a number is not finite.

    Examples:
        >>> from optmlm import multilateration
        >>> corners = [(0, 0), (6, 0), (0, 8)]
        >>> multilateration(corners, [5, 5, 5], "nlp").solve().y.round(6).tolist()
        [3.0, 4.0]
        >>> multilateration([0, 10], [4, 6], bounds=(None, 3)).solve().y.tolist()
        [3.0]
    """
    chosen = formulation_named(formulation)
    points, lengths = as_floats(anchors, "anchors"), as_floats(distances, "distances")
    if points.ndim not in (1, 2) or not points.size:
        raise InputError(f"anchors must have shape (K,) or (K, S), not {points.shape}.")
    require_usable(points, "anchors")
    n_anchors, n_outputs = len(points), points.size // len(points)
    n_groups = len(chosen.groups(n_outputs))
    allowed = [(n_anchors,), (n_anchors, 1)] if n_groups == 1 else [(n_anchors, n_groups)]
    if lengths.shape not in allowed:
        advice = " For distances in the joint space, use formulation 'nlp'." * (n_groups > 1)
        raise InputError(
            f"With anchors of shape {points.shape}, formulation {chosen.name!r} needs distances "
            f"of shape {allowed[0]}, not {lengths.shape}.{advice}"
        )
    require_usable(lengths, "distances")
    if (lengths == MISSING).any():
        warnings.warn(
            f"The distance to anchor {np.argwhere(lengths == MISSING)[0, 0]} is -1, which often "
            "means 'missing' but is used here as a distance. If it is missing, leave that anchor "
            "out.",
            OptmlmWarning,
            stacklevel=2,
        )
    targets = ["y"] if n_outputs == 1 else [f"y{s}" for s in range(n_outputs)]
    limits = read_restrictions(bounds, constraints, targets)
    return Multilateration(
        chosen,
        points.reshape(n_anchors, n_outputs),
        lengths.reshape(n_anchors, n_groups).T,
        LocateOptions(SolverConfig(), break_ties, restrictions=limits if limits.exist else None),
        targets,
        np.arange(n_anchors),
    )


class Multilateration(Problem):
    """One prediction as an optimization problem, to print, edit, export and solve.

    `MLMRegressor.problem` and `multilateration` make one. In its Pyomo `model`, `y[s]` is the
    prediction for target s. In `lp` and `milp`, `z[s, k]` bounds its distance to anchor k, and
    `w[s, k]` is the misfit there.

    Args:
        formulation: The mathematical program.
        anchors: The K known points, of shape (K, S).
        distances: The estimated distances: one row for `nlp`, else a row for each target.
        request: The solver's settings, and any limits on the point.
        targets: The names of the S outputs.
        rows: The training row that each anchor comes from.

    Attributes:
        anchors: The known points, which for a fitted model are its reference points' outcomes.
        targets: The names of the outputs.
        training_rows: The training row that each anchor comes from, counted from 0.

    Examples:
        >>> import pyomo.environ as pyo
        >>> from optmlm import multilateration
        >>> problem = multilateration([0, 10, 4], [2, 3, 9])
        >>> problem.explain()[["reference", "distance", "residual", "dual"]]
           reference  distance  residual  dual
        0        0.0       2.0       2.5  -1.0
        1       10.0       3.0       2.5  -1.0
        2        4.0       9.0      -8.5   0.0
        >>> problem.model.cap = pyo.Constraint(expr=problem.model.y[0] <= 1)
        >>> result = problem.solve()
        >>> result.solver, result.y.round(6).tolist()
        ('highs', [1.0])
    """

    def __init__(
        self,
        formulation: Formulation,
        anchors: Floats,
        distances: Floats,
        request: LocateOptions,
        targets: Sequence[str],
        rows: Indices,
    ) -> None:
        self._formulation, self._request = formulation, request
        self.anchors, self._distances = anchors, distances
        self.targets, self.training_rows = list(targets), rows

    @property
    def formulation(self) -> str:
        """The formulation's name: "lp", "milp" or "nlp"."""
        return self._formulation.name

    @property
    def distances(self) -> Floats:
        """The estimated distances as they now stand: one row for `nlp`, else a row a target."""
        if not self.taken:
            return self._distances
        return np.reshape([d.value for d in self.model.d.values()], self._distances.shape)

    def solve(self, solver: str | SolverConfig | None = None) -> Result:
        """Solve the problem as it now stands.

        Args:
            solver: A solver's name, or a `SolverConfig`. The default is the estimator's own. Once
                you have asked for `model`, your edits count, and "builtin" no longer applies.

        Returns:
            A result whose `y` is the prediction, and whose `interval` spans all optima.
        """
        request = self._request
        if isinstance(solver, str):
            request = replace(request, config=request.config.named(solver))
        elif solver is not None:
            request = replace(request, config=SolverConfig.of(solver))
        return self._solve_edited(request) if self.taken else self._solve_untouched(request)

    def able_solvers(self, names: Sequence[str] | None = None) -> list[str]:
        """Find the installed solvers that can solve the problem as it was built.

        Args:
            names: The solvers to check. The default is all that optmlm has an adapter for.

        Returns:
            The names of the able ones.

        Raises:
            IncompatibleSolverError: A solver in `names` cannot take this kind of problem.
            SolverUnavailableError: A solver in `names` is not installed.
        """
        passed_over = () if names else (IncompatibleSolverError, SolverUnavailableError)
        able = []
        for name in names or SOLVERS:
            request = replace(self._request, config=self._request.config.named(name))
            with suppress(*passed_over):
                solver_for(self._formulation, request)
                able.append(name)
        return able

    def explain(self, result: Result | None = None) -> pd.DataFrame:
        """Find what each reference point does to the prediction.

        Args:
            result: What `solve` returned. Without it, the problem is solved first.

        Returns:
            A table with a row for each reference point: its training row, its estimated distance
                and residual, whether it binds and, for the LP, its dual and the range of distances
                over which that holds. The table's `attrs` hold the prediction and, for the LP, the
                optimal interval and the relaxation gap.

        Raises:
            SolveError: The result has no point.
        """
        result, limits = self._solved(result), self._request.restrictions
        closed = not self.taken and (not limits or has_closed_form(self._formulation, limits))
        data = self._formulation, self.anchors, self.distances, limits
        explanation = Explanation(*data, result, form=None if closed else self._form)
        return explanation.table(self.targets, self.training_rows)

    def _solve_untouched(self, request: LocateOptions) -> Result:
        solver = solver_for(self._formulation, request)
        started, distances = perf_counter(), self._distances[None]
        found = solver.locator(self._formulation, self.anchors, request)(distances)
        objective = self._formulation.objective(self.anchors, distances, found.y)
        result = replace(found.result(0, float(objective[0])), seconds=perf_counter() - started)
        if result.y is not None:
            result = replace(result, values={f"y[{s}]": y for s, y in enumerate(result.y.tolist())})
        if solver.has_closed_forms and self.formulation == "lp" and result.y is not None:
            duals = by_output(duals_lp, self.anchors, self._distances, request.restrictions)
            return replace(result, duals=duals)
        return result

    def _solve_edited(self, request: LocateOptions) -> Result:
        if not self._formulation.big_m_rows:
            return solve_model(self.model, request, self._formulation)
        return solve_in_a_sound_box(self.model, self._formulation.big_m_rows, request)

    def _exact(self) -> Result:
        """The problem as built, by its closed form or else by an outside solver."""
        return self._solve_untouched(replace(self._request, config=SolverConfig(), break_ties=True))

    def _build(self) -> Model:
        formulation, anchors, distances = self._formulation, self.anchors, self._distances
        model = formulation.build(anchors, distances)
        if limits := self._request.restrictions:
            limits.add_rows(model)
            limits.update(model, formulation, anchors, distances)
        if formulation.certificate:  # a local solver would stay at the centroid, if it is a saddle
            [start] = exact_points(formulation, anchors, distances[None]).tolist()
            model.y.set_values(dict(enumerate(start)))
        return model

    def _title(self) -> str:
        n_anchors, n_outputs = self.anchors.shape
        name = f"{self._formulation.title}, formulation {self.formulation}"
        return f"{name}, K = {n_anchors}, S = {n_outputs}"

    def _algebra(self) -> Mapping[str, Algebra]:
        return self._formulation.algebra

    def _box_covers_the_edits(self) -> bool:
        """Widen the big-M box as a solve does, and leave the variables' values as they were."""
        form, request = self._form(), LocateOptions(SolverConfig("highs", 10), break_ties=False)
        if not form.problem_class.linear:
            return False
        with form.holding(form.start()):
            return self._solve_edited(request).status in (Status.optimal, Status.infeasible)

    def _header(self) -> list[str]:
        lines = [f"optmlm: {self._title()}."]
        if self.taken:
            lines.append("The model may have been edited. These figures are from before any edit.")
        if self.taken and self._formulation.big_m_rows and not self._box_covers_the_edits():
            lines.append("The big-M rows keep y within the row named box, whatever the edits ask.")
        limits = self._request.restrictions
        if limits and not has_closed_form(self._formulation, limits) and self.formulation != "lp":
            return [*lines, "Its optimum is not given here, since finding it takes a solver."]
        exact = self._exact()
        if exact.y is None or exact.interval is None:
            return [*lines, f"optmlm finds its status to be {exact.status}."]
        lines.append(f"Optimal value: {exact.objective!r}")
        for s, (low, high) in enumerate(exact.interval.tolist()):
            lines.append(f"Optimal interval of y({s}): [{low!r}, {high!r}]")
            lines.append(f"optmlm predicts y({s}) = {float(exact.y[s])!r}")
        return [*lines, "A solver may return any optimum within the interval."]

    def _warn_of_scaling(self) -> None:
        smallest, largest = WELL_SCALED
        for g, group in enumerate(self._formulation.groups(self.anchors.shape[1])):
            anchors, reach = self.anchors[:, group], np.abs(self._distances[g]).max()
            spread = max(np.ptp(anchors, axis=0).max(), reach)
            size = max(np.abs(anchors).max(), reach)
            tiny = 0 < spread < smallest ** (1 / self._formulation.degree)
            if tiny or size > largest or 0 < spread < size / largest:
                warnings.warn(
                    f"This model is badly scaled: its numbers reach {size:.3g} and vary by "
                    f"{spread:.3g}, and solvers have absolute tolerances. Centre and rescale the "
                    "target before you solve it outside predict().",
                    ScalingWarning,
                    stacklevel=4,
                )
                return
