"""Three ways to locate an output from its estimated distances to known anchors."""

from optmlm.errors import unknown
from optmlm.formulations import lp, milp, nlp
from optmlm.formulations.base import Formulation, Model, ProblemClass

__all__ = ["FORMULATIONS", "Formulation", "Model", "ProblemClass", "formulation_named"]

FORMULATIONS = {each.name: each for each in (lp.FORMULATION, milp.FORMULATION, nlp.FORMULATION)}


def formulation_named(name: object) -> Formulation:
    if not isinstance(name, str) or name not in FORMULATIONS:
        raise unknown("formulation", name, FORMULATIONS)
    return FORMULATIONS[name]
