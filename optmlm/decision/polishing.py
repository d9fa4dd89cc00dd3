"""A good answer for a MILP that cannot be finished in time, from small MILPs around the best one.

In a small box of the inputs, most leaves cannot be reached and most units have a settled sign, so
the encodings shrink. The box narrows after a solve that takes too long, and else widens.
"""

from collections.abc import Iterator
from dataclasses import replace
from time import perf_counter

import numpy as np

from optmlm._utils.arrays import Floats
from optmlm.decision.compiled import CompiledModel
from optmlm.decision.local_search import LocalSearch
from optmlm.embedding.tabulation.boxes import MOST_AXES
from optmlm.results import Result, Status, StopReason
from optmlm.solvers import SolverConfig
from optmlm.solvers.run import Deadline, Run

SHARE = 0.25
"""Of a time limit, which is kept for this."""
FIRST_RADIUS, FEWEST_BOXES = 0.05, 5


def solve_and_polish(
    compiled: CompiledModel, config: SolverConfig, deadline: Deadline, start: Floats | None
) -> Result:
    """As `compiled.solve`. Only the solve of the whole model gives the status and the bound."""
    started, seconds = perf_counter(), deadline.seconds_left()
    if not seconds or not _is_worth_it(compiled):
        return compiled.solve(config, deadline, start)
    run = compiled.run(config, Deadline((1 - SHARE) * seconds))
    if run.reason is StopReason.time_limit:
        rest = Deadline(min(SHARE * seconds, deadline.seconds_left() or 0))
        try:
            for x, objective in _better_answers(compiled, config, rest, run):
                bound = None if run.bound is None else min(run.bound, objective)
                run = replace(run, x=x, objective=objective, bound=bound, duals=None)
        except KeyboardInterrupt:
            run = run.stopped(StopReason.interrupted)
    return compiled.result(run, perf_counter() - started)


def _is_worth_it(compiled: CompiledModel) -> bool:
    """A surrogate has a start, and a model with few open numbers is tabulated."""
    blocks = [each.block for each in compiled.blocks]
    if compiled.needs_pyomo or not compiled.is_linear:
        return False
    return all(b.results and not b.encoded.imitates for b in blocks) and any(
        b.encoded.uses_limits and len(b.rows.numbers) - len(b.rows.constants) > MOST_AXES
        for b in blocks
    )


def _better_answers(
    compiled: CompiledModel, config: SolverConfig, deadline: Deadline, run: Run
) -> Iterator[tuple[Floats, float]]:
    """The first box is around what a local search finds, and the others around the best answer."""
    seconds, numbers, search = deadline.seconds_left() or 0, compiled.numbers, LocalSearch(compiled)
    best, least = run.x, np.inf if run.objective is None else run.objective
    candidates = search.explore(Deadline(seconds / 3))
    centre, radius = candidates[0].x if candidates else best, FIRST_RADIUS
    spans = np.full(len(numbers.cost), np.inf)
    spans[search.moving] = (search.upper - search.lower)[search.moving]
    while centre is not None and radius < 1 and (left := deadline.seconds_left()):
        box = np.array([centre - radius * spans, centre + radius * spans])
        box = np.where(numbers.integers, [np.floor(box[0]), np.ceil(box[1])], box)
        lower, upper = box.clip(search.lower, search.upper)
        found = compiled.run(
            config,
            Deadline(min(left, seconds / FEWEST_BOXES)),
            replace(numbers, lower=lower, upper=upper),
            start=best if centre is best else None,
        )
        growth = 1.6
        if found.x is not None and (own := numbers.objective(found.x)) + 1e-9 * abs(own) < least:
            best, least, growth = found.x, own, 1.2
            yield best, least
        if found.reason is StopReason.interrupted:
            raise KeyboardInterrupt
        centre = centre if best is None else best
        radius *= 0.6 if found.status is Status.limit_reached else growth
