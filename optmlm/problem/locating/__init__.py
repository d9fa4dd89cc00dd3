"""Multilateration: locating an output from its distances to known anchors."""

from optmlm.problem.locating.choice import SOLVERS, choose_for_formulation
from optmlm.problem.locating.problem import Multilateration, multilateration
from optmlm.problem.locating.protocol import BatchResult, LocateOptions

__all__ = [
    "SOLVERS", "BatchResult", "LocateOptions", "Multilateration", "choose_for_formulation",
    "multilateration",
]  # fmt: skip
