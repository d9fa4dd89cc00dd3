"""What keeps one class from swallowing the others as the graph cools: a potential on each class.

Known shares fix the potentials. Without them, the danger is in graphs such as social networks,
where a share μ of every node's edges lead to random nodes. Those edges pull toward the largest
class, wherever a node lies, and a repulsion in proportion to each class's size cancels that.
"""

from typing import Any

import numpy as np

from optmlm._utils.arrays import Floats, Indices
from optmlm.graph import compiled
from optmlm.graph.inputs import LabelledGraph
from optmlm.graph.methods.mean_field import softmax_deviation
from optmlm.graph.rowwise import outward_weights, row_maxima

STEPS = 5
LEAST_MIXING, MOST_MIXING = 0.05, 0.75


def mixing(graph: LabelledGraph, leaders: Indices) -> float:
    """μ, from a first guess at the classes. Walls mix too, so each class's median node is asked."""
    outward = outward_weights(graph.weights, leaders)
    others = 1 - np.bincount(leaders, graph.degrees) / max(graph.degrees.sum(), 1e-300)
    ratios = outward / np.maximum(others[leaders] * graph.degrees, 1e-300)
    typical = np.mean([np.median(ratios[leaders == s]) for s in np.unique(leaders)])
    return min(float(typical), MOST_MIXING) if typical >= LEAST_MIXING else 0.0


class ClassBalance:
    """Holds the labels and sets the potentials, each time from where the last call left them."""

    def __init__(self, graph: LabelledGraph, shares: Floats | None) -> None:
        n_classes, given = len(graph.classes), graph.given[graph.labelled]
        self.labelled, self.clamps = graph.labelled, np.eye(n_classes)[given] - 1 / n_classes
        self.volumes = graph.degrees / max(graph.degrees.sum(), 1e-300)
        self.is_large = compiled.suits(len(graph.nodes), graph.weights.nnz, n_classes)
        self.mixing, self.repulsions = 0.0, np.zeros(n_classes)
        self.activities, self.wanted = np.ones(n_classes), None
        n_free = len(graph.nodes) - len(given)
        if shares is not None and n_free:
            known = np.bincount(given, minlength=n_classes)
            wanted = np.maximum(shares * len(graph.nodes) - known, 0.1 * shares)
            self.wanted = wanted * n_free / wanted.sum()

    @property
    def is_needed(self) -> bool:
        return self.wanted is not None or self.mixing > 0

    def response(self, pull: Any, coupling: float, steps: int = STEPS) -> Any:
        """The deviation that a pull brings about."""
        potentials = np.zeros(pull.shape[1]) + self.potentials(pull, coupling, steps)
        if self.is_large:
            deviation = np.empty(pull.shape, pull.dtype)
            arguments = pull, float(coupling), potentials, deviation, compiled.width_of(pull)
            compiled.by_rows(compiled.states.respond, len(pull), *arguments)
        else:
            fields = float(coupling) * pull
            fields += potentials
            deviation = softmax_deviation(fields)
        deviation[self.labelled] = self.clamps
        return deviation

    def unmixed(self, pull: Any) -> Any:
        """A pull as it would be without the random edges."""
        if not self.mixing:
            return pull
        background = self.mixing * (self.volumes.astype(pull.dtype) @ pull)
        return (pull - background) / (1 - self.mixing)

    def potentials(self, pull: Any, coupling: float, steps: int = STEPS) -> Any:
        if not self.is_needed:
            return 0.0
        # The floor keeps a class that no node leans to within the potentials' reach.
        odds = np.exp(np.maximum(coupling * (pull - row_maxima(pull)[:, None]), -80), dtype=float)
        if self.wanted is None:
            return self._repelled(odds, coupling, steps)
        for _ in range(steps):  # Sinkhorn's iteration
            normalisers = 1 / (odds @ self.activities)
            normalisers[self.labelled] = 0
            self.activities = self.wanted / (normalisers @ odds)
            self.activities = np.maximum(self.activities / self.activities.max(), 1e-100)
        return np.log(self.activities)

    def _repelled(self, odds: Floats, coupling: float, steps: int) -> Floats:
        """Damped steps toward potentials that agree with the sizes they bring about."""
        strength = 1 - (1 - self.mixing) ** 2  # above μ, so that a lead shrinks and does not drift
        held = self.volumes[self.labelled] @ (self.clamps + 1 / odds.shape[1])
        for _ in range(steps):
            activities = np.exp(coupling * (self.repulsions.min() - self.repulsions))
            normalisers = self.volumes / (odds @ activities)
            normalisers[self.labelled] = 0
            wanted = strength * (held + activities * (normalisers @ odds))
            self.repulsions += (wanted - self.repulsions) / (1 + coupling * wanted)
        return -coupling * self.repulsions
