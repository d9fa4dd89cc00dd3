"""Locating one output from its distances to known anchors."""

import warnings
from dataclasses import replace
from time import perf_counter

import numpy as np
from numpy.typing import ArrayLike

from optmlm.arrays import Floats, as_floats, require_usable
from optmlm.errors import InputError, ScalingWarning
from optmlm.formulations import Formulation, Model, formulation_named
from optmlm.problem.problem import Problem
from optmlm.results import Result
from optmlm.solvers import Request, SolverConfig, choose_for_formulation, solve_model

WELL_SCALED = 1e-4, 1e7


def multilateration(
    anchors: ArrayLike,
    distances: ArrayLike,
    formulation: str = "lp",
    *,
    break_ties: bool = True,
) -> "Multilateration":
    """The problem of finding the point whose distances to `anchors` best match `distances`.

    Anchors are (K,) or (K, S), and distances (K,). With several outputs, `lp` and `milp` locate
    each on its own, and so take (K, S) distances.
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
    return Multilateration(
        chosen,
        points.reshape(n_anchors, n_outputs),
        lengths.reshape(n_anchors, n_groups).T,
        Request(SolverConfig(), break_ties),
    )


class Multilateration(Problem):
    """One prediction as an optimization problem. Its model has y[s], and z[s, k] and w[s, k]."""

    def __init__(
        self, formulation: Formulation, anchors: Floats, distances: Floats, request: Request
    ) -> None:
        self._formulation, self._request = formulation, request
        self._anchors, self._distances = anchors, distances

    @property
    def formulation(self) -> str:
        return self._formulation.name

    def __repr__(self) -> str:
        n_anchors, n_outputs = self._anchors.shape
        return f"<Problem {self.formulation!r}: K = {n_anchors}, S = {n_outputs}>"

    def solve(self, solver: str | SolverConfig | None = None) -> Result:
        """Solve the problem as it now stands, by `solver` or else by the estimator's own."""
        request = self._request
        if isinstance(solver, str):
            request = replace(request, config=request.config.named(solver))
        elif solver is not None:
            request = replace(request, config=SolverConfig.of(solver))
        return self._solve_edited(request) if self._taken else self._solve_untouched(request)

    def _solve_untouched(self, request: Request) -> Result:
        solver = choose_for_formulation(request.config, self._formulation)
        started, distances = perf_counter(), self._distances[None]
        found = solver.locator(self._formulation, self._anchors, request)(distances)
        objective = self._formulation.objective(self._anchors, distances, found.y)
        return replace(found.result(0, float(objective[0])), seconds=perf_counter() - started)

    def _solve_edited(self, request: Request) -> Result:
        if not self._formulation.big_m_rows:
            return solve_model(self.model, request)
        from optmlm.problem.big_m import solve_in_a_sound_box

        return solve_in_a_sound_box(self.model, self._formulation.big_m_rows, request)

    def _exact(self) -> Result:
        return self._solve_untouched(Request(SolverConfig("builtin")))

    def _build(self) -> Model:
        model = self._formulation.build(self._anchors, self._distances)
        # A local solver would stay at the centroid, if that is a saddle.
        if self._formulation.restart and (start := self._exact().y) is not None:
            model.y.set_values(dict(enumerate(start.tolist())))
        return model

    def _header(self) -> list[str]:
        exact = self._exact()
        assert exact.y is not None
        assert exact.interval is not None
        lines = [f"optmlm, formulation {self.formulation}, {len(self._anchors)} reference points."]
        if self._taken:
            lines.append("The model may have been edited. These figures are from before any edit.")
        if self._taken and self._formulation.big_m_rows:
            lines.append("The big-M rows keep y within the row named box, whatever the edits ask.")
        lines.append(f"Optimal value: {exact.objective!r}")
        for s, (low, high) in enumerate(exact.interval.tolist()):
            lines.append(f"Optimal interval of y({s}): [{low!r}, {high!r}]")
            lines.append(f"optmlm predicts y({s}) = {float(exact.y[s])!r}")
        return [*lines, "A solver may return any optimum within the interval."]

    def _warn_of_scaling(self) -> None:
        smallest, largest = WELL_SCALED
        for g, group in enumerate(self._formulation.groups(self._anchors.shape[1])):
            anchors, reach = self._anchors[:, group], np.abs(self._distances[g]).max()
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
