"""What all outside solvers share: predictions through one scaled Pyomo model, reused."""

from collections.abc import Mapping
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np

from optmlm._utils.arrays import Floats
from optmlm.errors import InputError
from optmlm.formulations import Formulation
from optmlm.problem.locating.builtin import Builtin
from optmlm.problem.locating.protocol import BatchResult, LocateOptions, Locator, Solver
from optmlm.problem.locating.scaled import GroupAnswer, ScaledGroup
from optmlm.results import Result, Status, conflict_message
from optmlm.solvers.adapters.base import Adapter
from optmlm.solvers.native_options import is_level
from optmlm.solvers.registry import ADAPTERS
from optmlm.solvers.run import Deadline, report, total_effort


class Adapted:
    """An outside solver's adapter, as a solver of batches of queries."""

    has_closed_forms = False

    def __init__(self, adapter: Adapter) -> None:
        self.adapter, self.name, self.solves = adapter, adapter.name, adapter.solves
        self.how_to_install = adapter.how_to_install

    def version(self) -> str | None:
        return self.adapter.version()

    def check_options(self, options: Mapping[str, Any]) -> None:
        self.adapter.check_options(options)

    def locator(self, formulation: Formulation, anchors: Floats, request: LocateOptions) -> Locator:
        restrictions, n_outputs = request.restrictions, anchors.shape[1]
        slices = formulation.groups(n_outputs)
        if restrictions is not None and restrictions.couple:
            slices = [slice(0, n_outputs)]
        config = request.config.named(self.name)
        if len(slices) > 1 and (levels := [*filter(is_level, config.options_for(self.name))]):
            raise InputError(
                f"Option {levels[0]!r} holds a value of the objective, but each target is solved "
                "on its own. Use rel_gap or abs_gap."
            )
        share = config.abs_gap and config.abs_gap / len(slices)
        # Our MILP's relaxation is weak, and branching on its ordered binaries is a bisection.
        config = replace(config, abs_gap=share)
        request = replace(request, config=config, heuristics=False, plain_branching=True)
        groups = [ScaledGroup(self.adapter, formulation, anchors, each, request) for each in slices]

        def locate(distances: Floats, bounds: Floats | None = None) -> BatchResult:
            y = np.full((len(distances), n_outputs), np.nan)
            intervals = np.full((*y.shape, 2), np.nan)
            reports = []
            for query, estimates in enumerate(distances):
                own = restrictions
                if restrictions is not None and bounds is not None:
                    own = restrictions.within(bounds[query])
                for group in groups:
                    group.prepare(estimates, own)
                started, deadline = perf_counter(), Deadline(request.config.time_limit)
                parts = [group.solve(deadline) for group in groups]
                reports.append(_report(self.name, parts, perf_counter() - started))
                if all(part.run.x is not None for part in parts):
                    y[query] = np.concatenate([part.y for part in parts])
                    intervals[query] = np.vstack([part.interval for part in parts])
                if own is not None:
                    y[query] = np.clip(y[query], *own.bounds.T)
            return BatchResult(y, intervals, reports)

        return locate


SOLVERS: dict[str, Solver] = {Builtin.name: Builtin()}
SOLVERS |= {name: Adapted(adapter) for name, adapter in ADAPTERS.items()}


def _report(solver: str, parts: list[GroupAnswer], seconds: float) -> Result:
    """Independent groups as one problem: the worst status, and the sum of the bounds."""
    runs = [part.run for part in parts]
    worst = max(runs, key=lambda run: list(Status).index(run.status))
    bounds = [run.bound for run in runs if run.bound is not None]
    bound = sum(bounds) if len(bounds) == len(runs) else None
    result = report(solver, total_effort(replace(worst, bound=bound), runs), seconds)
    if result.status in (Status.infeasible, Status.unbounded):
        conflict = next(filter(None, (part.conflict for part in parts)), ())
        if not conflict:
            message = f"the solver called the problem {result.status}, which it is not"
            return replace(result, status=Status.failed, message=message)
        return replace(result, conflict=conflict, message=conflict_message(conflict))
    duals = [part.duals for part in parts if part.duals is not None]
    return replace(result, duals=np.vstack(duals)) if len(duals) == len(parts) else result
