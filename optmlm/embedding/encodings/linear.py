"""A linear model: each score is one equation, with the steps before it folded in."""

import numpy as np
from scipy import sparse

from optmlm.embedding.bounds import Domain
from optmlm.embedding.encodings.links import Bounded
from optmlm.embedding.encodings.own_model import (
    FeatureMap,
    OwnModelEncoding,
    reach,
    refusal,
    transformed,
)
from optmlm.embedding.encodings.relu import cells_of_network
from optmlm.embedding.milp import Affine, Milp, dot
from optmlm.embedding.readers.plain import Network
from optmlm.embedding.source import Source
from optmlm.embedding.tabulation.boxes import Boxes
from optmlm.embedding.tabulation.cells import Ask, Tabulation
from optmlm.errors import InputError


class LinearEncoding(OwnModelEncoding):
    name = "linear"

    @classmethod
    def takes(cls, source: Source, domain: Domain) -> bool:
        core = source.plain.core
        return isinstance(core, Network) and len(core.weights) == 1 and not refusal(source, domain)

    @property
    def needs_bounds(self) -> bool:
        return not self.is_affine_in_scores

    def add_scores(self, milp: Milp, x: Affine, domain: Domain) -> Bounded:
        rows, [weights] = domain.rows, self.core.weights
        slopes = FeatureMap.probed(self.source, domain).slopes @ weights
        # What is left of a slope that cancels, as in a rotation, is rounding.
        effects = np.abs(slopes) * rows.widths[:, None]
        slopes[effects < 1e-14 * effects.max(axis=0, initial=0)] = 0
        every = np.arange(len(rows))
        origins = domain.origins()
        constants = self.core(transformed(self.source, rows, origins, every)) - origins @ slopes
        for row in np.flatnonzero(~np.isfinite(constants).all(axis=1))[:1]:
            raise InputError(f"{self.model_name} cannot take the missing value{rows.place(row)}.")
        scores = dot(sparse.kron(sparse.eye_array(len(rows)), slopes.T), x) + constants.ravel()
        least, most = reach(domain, slopes, every) if self.needs_bounds else (-np.inf, np.inf)
        return Bounded(scores, least + constants, most + constants)

    def tabulation(self, domain: Domain, solving: bool, anyhow: bool = False) -> Tabulation | None:
        useful = anyhow or (solving and not self.is_affine_in_scores)
        return super().tabulation(domain, solving, anyhow) if useful else None

    def own_cells(self, ask: Ask, boxes: Boxes, domain: Domain) -> Tabulation | None:
        if not self.is_affine_in_scores:
            return cells_of_network(self, ask, boxes, domain)
        return Tabulation.exact(ask, boxes.axes, boxes.rows, np.stack([boxes.lower, boxes.upper]))
