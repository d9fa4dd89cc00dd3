"""The solvers by name, and the choice among them."""

from collections.abc import Iterable
from typing import Any

from optmlm.errors import (
    IncompatibleSolverError,
    SolverUnavailableError,
    alternatives,
    unknown,
)
from optmlm.formulations import Formulation, ProblemClass
from optmlm.solvers.base import Request, Solver
from optmlm.solvers.builtin import Builtin, has_closed_form
from optmlm.solvers.by_name import ByName, known_to_pyomo
from optmlm.solvers.cbc import Cbc
from optmlm.solvers.config import SolverConfig
from optmlm.solvers.glpk import Glpk
from optmlm.solvers.gurobi import Gurobi
from optmlm.solvers.highs import Highs
from optmlm.solvers.ipopt import Ipopt
from optmlm.solvers.outside import OutsideSolver
from optmlm.solvers.scip import Scip

# In the order in which "auto" tries them.
OUTSIDE_SOLVERS: dict[str, OutsideSolver] = {
    each.name: each for each in (Highs(), Ipopt(), Glpk(), Cbc(), Scip(), Gurobi())
}
SOLVERS: dict[str, Solver] = {"builtin": Builtin(), **OUTSIDE_SOLVERS}


def check_names(config: SolverConfig) -> None:
    if config.name != "auto" and config.name not in SOLVERS and not known_to_pyomo(config.name):
        raise unknown("solver", config.name, ["auto", *SOLVERS])
    for name in config.options:
        if name not in SOLVERS and not known_to_pyomo(name):
            raise unknown("solver", name, SOLVERS, " among the options")


def choose_for_formulation(formulation: Formulation, request: Request) -> Solver:
    subject = f"formulation {formulation.name!r} ({formulation.description})"
    candidates: Iterable[Solver] = SOLVERS.values()
    if (limits := request.restrictions) and not has_closed_form(formulation, limits):
        subject += " with constraints" if limits.couple else " with bounds on several targets"
        candidates = OUTSIDE_SOLVERS.values()
    return _choose(request.config, candidates, formulation.problem_class, subject)


def choose_for_model(config: SolverConfig, problem_class: ProblemClass) -> OutsideSolver:
    subject = f"this model (class {problem_class})"
    if config.name == "builtin":
        subject = "a Pyomo model, which may have been edited"
    return _choose(config, OUTSIDE_SOLVERS.values(), problem_class, subject)


def _choose(
    config: SolverConfig, candidates: Iterable[Solver], problem_class: ProblemClass, subject: str
) -> Any:
    check_names(config)
    able = {each.name: each for each in candidates if problem_class in each.solves}
    if config.name != "auto" and config.name not in SOLVERS:
        able[config.name] = ByName(config.name)
    if not able:
        raise IncompatibleSolverError(
            f"None of optmlm's own adapters can solve {subject}. Name a solver of Pyomo's that "
            "can, such as 'scip_direct'."
        )
    if config.name == "auto":
        installed = (each for each in able.values() if each.version() is not None)
        solver = next(installed, next(iter(able.values())))
    elif config.name in able:
        solver = able[config.name]
    else:
        raise IncompatibleSolverError(
            f"Solver {config.name!r} cannot solve {subject}. Use {alternatives(able)}."
        )
    if solver.version() is None:
        raise SolverUnavailableError(
            f"Solver {solver.name!r} is not installed. {solver.how_to_install}"
        )
    solver.check_options(config.options_for(solver.name))
    return solver
