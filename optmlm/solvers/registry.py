"""The solvers by name, and the choice among them."""

from collections.abc import Iterable
from typing import Any

from optmlm.errors import IncompatibleSolverError, SolverUnavailableError, alternatives, unknown
from optmlm.results import ProblemClass
from optmlm.solvers.adapters.base import Adapter
from optmlm.solvers.adapters.by_name import ByName, known_to_pyomo
from optmlm.solvers.adapters.cbc import Cbc
from optmlm.solvers.adapters.glpk import Glpk
from optmlm.solvers.adapters.gurobi import Gurobi
from optmlm.solvers.adapters.highs import Highs
from optmlm.solvers.adapters.ipopt.adapter import Ipopt
from optmlm.solvers.adapters.scip import Scip
from optmlm.solvers.config import OWN_METHOD, SolverConfig

# In the order in which "auto" tries them.
ADAPTERS: dict[str, Adapter] = {
    each.name: each for each in (Highs(), Ipopt(), Glpk(), Cbc(), Scip(), Gurobi())
}


def check_names(config: SolverConfig) -> None:
    """Refuse a config that names a solver which neither optmlm nor Pyomo knows."""
    known = [OWN_METHOD, *ADAPTERS]
    if config.name not in ["auto", *known] and not known_to_pyomo(config.name):
        raise unknown("solver", config.name, ["auto", *known])
    for name in config.options:
        if name not in known and not known_to_pyomo(name):
            raise unknown("solver", name, known, " among the options")


def choose_for_model(config: SolverConfig, problem_class: ProblemClass) -> Adapter:
    subject = f"this model (class {problem_class})"
    if config.name not in ["auto", *ADAPTERS]:
        subject = "a Pyomo model, which may have been edited"
    return choose(config, ADAPTERS.values(), problem_class, subject)


def choose(
    config: SolverConfig, candidates: Iterable[Any], problem_class: ProblemClass, subject: str
) -> Any:
    """The candidate that `config` names, or for "auto" the first that is able and installed."""
    check_names(config)
    quadratic = problem_class in (ProblemClass.QCP, ProblemClass.MIQCP)
    if quadratic:  # a global optimum is better than a local one
        candidates = sorted(candidates, key=lambda each: each.local)
    able = {each.name: each for each in candidates if problem_class in each.solves}
    if config.name not in ["auto", OWN_METHOD, *ADAPTERS]:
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
        extra = " SCIP comes with optmlm's 'scip' extra." * quadratic
        raise IncompatibleSolverError(
            f"Solver {config.name!r} cannot solve {subject}. Use {alternatives(able)}.{extra}"
        )
    if solver.version() is None:
        why = f"No installed solver takes {subject}. " * (quadratic and config.name == "auto")
        raise SolverUnavailableError(
            f"{why}Solver {solver.name!r} is not installed. {solver.how_to_install}"
        )
    solver.check_options(config.options_for(solver.name))
    return solver
