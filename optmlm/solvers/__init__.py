"""Solvers behind one protocol: our closed forms, and one adapter for each outside solver."""

from optmlm.solvers.base import Locations, Locator, Request, Solver
from optmlm.solvers.config import SolverConfig
from optmlm.solvers.models import solve, solve_model
from optmlm.solvers.registry import SOLVERS, check_names, choose_for_formulation

__all__ = [
    "SOLVERS",
    "Locations",
    "Locator",
    "Request",
    "Solver",
    "SolverConfig",
    "check_names",
    "choose_for_formulation",
    "solve",
    "solve_model",
]
