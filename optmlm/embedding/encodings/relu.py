"""A network of ReLU units. A unit whose input a lies between l < 0 and u > 0 gets a binary:

    a ≤ unit,        unit ≤ a − l (1 − active),        unit ≤ u active.

Any other unit is a itself, or 0. These rows are only as good as l and u, so LPs over the layers
before, and over the user's constraints on the inputs, tighten them.
"""

from functools import partial

import numpy as np

from optmlm._utils.arrays import Floats, Indices
from optmlm.embedding.bounds import Domain
from optmlm.embedding.encodings.base import each_row
from optmlm.embedding.encodings.links import Bounded
from optmlm.embedding.encodings.own_model import (
    FeatureMap,
    OwnModelEncoding,
    reach,
    refusal,
    transformed,
)
from optmlm.embedding.encodings.tightening import tightened
from optmlm.embedding.milp import Affine, Milp, dot
from optmlm.embedding.readers.plain import Network
from optmlm.embedding.source import Source
from optmlm.embedding.tabulation.asking import require_time
from optmlm.embedding.tabulation.boxes import Boxes
from optmlm.embedding.tabulation.cells import Ask, Tabulation
from optmlm.embedding.tabulation.sampling import at_kinks, on_a_grid
from optmlm.errors import InputError

MOST_LPS = 2000
"""Over all rows. A larger model keeps the bounds of interval arithmetic."""
BENDS = np.array([-12, -6, -3, 0, 3, 6, 12])
"""Scores between which a link is smooth, and bends one way."""


class ReluEncoding(OwnModelEncoding):
    name, uses_limits = "relu", True

    @classmethod
    def takes(cls, source: Source, domain: Domain) -> bool:
        return isinstance(source.plain.core, Network) and not refusal(source, domain)

    def add_scores(self, milp: Milp, x: Affine, domain: Domain) -> Bounded:
        found = [self._add_row(milp, own, domain, row) for row, own in each_row(milp, x, domain)]
        return Bounded.of_rows(found)

    def _add_row(
        self, milp: Milp, x: Affine, domain: Domain, row: int
    ) -> tuple[Affine, Floats, Floats]:
        features = FeatureMap.probed(self.source, domain, row)
        [first, *later], biases = self.core.weights, self.core.biases
        slopes, constants = features.slopes @ first, features.constant @ first + biases[0]
        if not np.isfinite(constants).all():
            place = domain.rows.place(row)
            raise InputError(f"{self.model_name} cannot take the missing value{place}.")
        lower, upper = (each + constants for each in reach(domain, slopes, row))
        by_lps = 2 * sum(map(len, biases)) * len(domain.rows) <= MOST_LPS

        # The same layers go into a copy that holds this row alone, for the LPs.
        alone = Milp(len(x))
        a, copy = (
            dot(slopes.T, each) + constants for each in (x, alone.columns(np.arange(len(x))))
        )
        for layer, weights in enumerate(later, 1):
            if by_lps:
                lower, upper = tightened(alone, copy, lower, upper, domain, row)
            a, copy = (
                dot(weights.T, _add_units(into, layer, each, lower, upper)) + biases[layer]
                for into, each in ((milp, a), (alone, copy))
            )
            low, high, rising, falling = (
                lower.clip(0),
                upper.clip(0),
                weights.clip(0),
                weights.clip(None, 0),
            )
            lower = low @ rising + high @ falling + biases[layer]
            upper = high @ rising + low @ falling + biases[layer]
        if by_lps and not self.is_affine_in_scores:
            lower, upper = tightened(alone, copy, lower, upper, domain, row, units=False)
        return a, lower, upper

    def own_cells(self, ask: Ask, boxes: Boxes, domain: Domain) -> Tabulation | None:
        return cells_of_network(self, ask, boxes, domain)


def cells_of_network(
    encoded: OwnModelEncoding, ask: Ask, boxes: Boxes, domain: Domain
) -> Tabulation | None:
    """Along one axis, the scores are linear between kinks. A link then bends them, so there are
    more cells where it does, and those are halved to find their errors."""
    core, link = encoded.core, encoded.source.plain.link
    if len(boxes.axes) != 1:
        return None if len(boxes.axes) else on_a_grid(ask, boxes)

    def units(depth: int, points: Floats, rows: Indices) -> Floats:
        require_time()
        layers = Network(core.weights[:depth], core.biases[:depth])
        return layers(transformed(encoded.source, domain.rows, points, rows))

    def leads(points: Floats, rows: Indices) -> Floats:
        scores = link.factor * units(len(core.weights), points, rows)
        if encoded.offered.predicted and scores.shape[1] > 1:
            scores = np.subtract(*scores.T[np.array(np.triu_indices(scores.shape[1], 1))]).T
        return (scores[:, :, None] - BENDS).reshape(len(rows), -1)

    layers = [partial(units, depth) for depth in range(1, len(core.weights))]
    if encoded.is_affine_in_scores:
        return at_kinks(ask, boxes, layers)
    cells = at_kinks(ask, boxes, [*layers, leads])
    return cells.divided(np.ones(len(cells), bool))


def _add_units(milp: Milp, layer: int, a: Affine, lower: Floats, upper: Floats) -> Affine:
    either = np.flatnonzero((lower < 0) & (upper > 0))
    keys, own, count = [(layer, k) for k in either.tolist()], a[either], len(either)
    unit = milp.variables("unit", keys, count, lambda x: own(x).clip(0), (0, upper[either]))
    active = milp.variables("is_active", keys, count, lambda x: own(x) > 0, binary=True)
    milp.at_most("at_least_input", keys, own, unit)
    milp.at_most("input_if_active", keys, unit, own - (1 - active) * lower[either])
    milp.at_most("zero_unless_active", keys, unit, active * upper[either])
    return a * (lower >= 0) + dot(np.eye(len(a))[:, either], unit)
