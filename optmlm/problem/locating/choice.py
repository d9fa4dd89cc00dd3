"""Which solver takes a prediction's problem."""

from optmlm.formulations import Formulation
from optmlm.problem.locating.builtin import Builtin, has_closed_form
from optmlm.problem.locating.protocol import LocateOptions, Solver


def solver_for(formulation: Formulation, request: LocateOptions) -> Solver:
    """The named solver or, for "auto", the first that is able and installed."""
    config, limits = request.config, request.restrictions
    closed = not limits or has_closed_form(formulation, limits)
    if closed and config.name in ("auto", Builtin.name) and not config.options:
        return Builtin()
    # The usual choice, above, does not wait for the outside solvers to load.
    from optmlm.problem.locating.outside import SOLVERS, Adapted
    from optmlm.solvers.adapters.base import Adapter
    from optmlm.solvers.registry import choose

    subject = f"formulation {formulation.name!r} ({formulation.description})"
    if limits and not closed:
        subject += " with constraints" if limits.couple else " with bounds on several targets"
    candidates = [each for each in SOLVERS.values() if closed or not each.has_closed_forms]
    solver = choose(config, candidates, formulation.problem_class, subject)
    return Adapted(solver) if isinstance(solver, Adapter) else solver
