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
from optmlm.solvers.base import Solver
from optmlm.solvers.builtin import Builtin
from optmlm.solvers.config import SolverConfig
from optmlm.solvers.highs import Highs
from optmlm.solvers.ipopt import Ipopt
from optmlm.solvers.outside import OutsideSolver

# In the order in which "auto" tries them.
OUTSIDE_SOLVERS: dict[str, OutsideSolver] = {each.name: each for each in (Highs(), Ipopt())}
SOLVERS: dict[str, Solver] = {"builtin": Builtin(), **OUTSIDE_SOLVERS}


def check_names(config: SolverConfig) -> None:
    if config.name != "auto" and config.name not in SOLVERS:
        raise unknown("solver", config.name, ["auto", *SOLVERS])
    for name in config.options:
        if name not in SOLVERS:
            raise unknown("solver", name, SOLVERS, " among the options")


def choose_for_formulation(config: SolverConfig, formulation: Formulation) -> Solver:
    subject = f"formulation {formulation.name!r} ({formulation.description})"
    return _choose(config, SOLVERS.values(), formulation.problem_class, subject)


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
    if not able:
        raise IncompatibleSolverError(f"None of optmlm's solvers can solve {subject}.")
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
