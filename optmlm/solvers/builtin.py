"""`builtin`: each formulation's exact closed form, for many queries at once."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from optmlm.arrays import Floats
from optmlm.errors import unknown
from optmlm.formulations import Formulation, ProblemClass
from optmlm.results import Result, Status
from optmlm.solvers.base import Locations, Locator, Request
from optmlm.version import __version__

EXACT = Result(Status.optimal, "builtin")


class Builtin:
    name = "builtin"
    solves = frozenset({ProblemClass.LP, ProblemClass.MILP, ProblemClass.NLP})
    how_to_install = "It is part of optmlm."

    def version(self) -> str:
        return __version__

    def check_options(self, options: Mapping[str, Any]) -> None:
        if options:
            raise unknown("option", next(iter(options)), [], " for solver 'builtin'")

    def locator(self, formulation: Formulation, anchors: Floats, request: Request) -> Locator:
        centre = anchors.mean(axis=0)
        groups = formulation.groups(anchors.shape[1])
        closed_forms = [formulation.closed_form((anchors - centre)[:, group]) for group in groups]

        def locate(distances: Floats) -> Locations:
            optima = [solve(distances[:, g]) for g, solve in enumerate(closed_forms)]
            y, lowest, highest = (centre + np.hstack(each) for each in zip(*optima, strict=True))
            return Locations(y, np.stack([lowest, highest], axis=2), [EXACT] * len(y))

        return locate
