"""The Bethe equations (Decelle, Krzakala, Moore and Zdeborová 2011). Node i tells its neighbour j

    ψ_i→j(s) ∝ π_s P(d_i | s) exp(−d_i Σ_t ω_st v_t) Π_(k≠j) Σ_t ω_st ψ_k→i(t).

π holds the class shares and v the classes' shares of the edges' ends. The coupling ω_st is how many
times likelier than by chance an edge joins s to t. The exponential stands for the absent edges.
"""

import numpy as np
from numpy.typing import NDArray

from optmlm._utils.arrays import Floats
from optmlm.graph.inputs import LabelledGraph
from optmlm.graph.methods.bethe.degrees import degree_fields
from optmlm.graph.methods.bethe.message_graph import Layer, MessageGraph
from optmlm.graph.results import BlockModel, Solution, Sweep
from optmlm.graph.rowwise import normalised, row_dots, row_maxima, row_sums, softmax

TOLERANCE = 1e-4  # for the mean change in a node's marginals
DAMPING = 0.25
LEARNING_SWEEPS, PATIENCE, SOFTENING = 150, 200, 0.995
WEAKEST_COUPLING = 1e-4
FAINTEST = 1e-20  # single precision is slow among the numbers that it cannot hold in full


class Messages:
    """What the sources of a layer's edges tell their targets, and the reverse."""

    def __init__(self, layer: Layer, marginals: Floats) -> None:
        self.layer = layer
        self.sent = [marginals.astype(np.float32).take(end, axis=0) for end in layer.ends]
        self.coupling = np.ones((marginals.shape[1],) * 2, dtype=np.float32)

    def volumes(self) -> Floats:
        """v at the sources and at the targets. Taken from the messages, the absent edges' field
        moves in step with them, and the class sizes do not swing."""
        ones = np.ones(self.layer.size, dtype=np.float32)
        volumes = normalised(np.array([ones @ sent for sent in self.sent], dtype=float) + 0.5)
        return np.asarray((volumes + volumes[::-1]) / 2 if self.layer.mutual else volumes)

    def edge_counts(self) -> Floats:
        """The expected number of edges from each class to each."""
        forward, backward = self.sent
        bonds = row_dots(forward @ self.coupling, backward)
        counts = self.coupling * ((forward / bonds[:, None]).T @ backward)
        return np.asarray((counts + counts.T) / 2 if self.layer.mutual else counts, dtype=float)

    def learn(self) -> None:
        self.coupling = _over_chance(self.edge_counts()).astype(np.float32)

    def deliver(self, fields: Floats) -> float:
        """Add to the nodes' fields, and return the edges' part of the free energy."""
        layer, (sources, targets) = self.layer, self.volumes()
        self.heard = [self.sent[1] @ self.coupling.T, self.sent[0] @ self.coupling]
        for sums, heard in zip(layer.sums, self.heard, strict=True):
            fields += sums @ np.log(heard)
        fields -= layer.degrees @ np.array([self.coupling @ targets, sources @ self.coupling])
        bonds = np.log(row_dots(self.heard[0], self.sent[0])).sum(dtype=float)
        return float(bonds - layer.size * (sources @ self.coupling @ targets))

    def answer(self, marginals: NDArray[np.float32]) -> None:
        for sent, end in zip(self.sent, self.layer.ends, strict=True):
            fresh = marginals.take(end, axis=0)
            fresh /= self.heard.pop(0)
            fresh *= ((1 - DAMPING) / row_sums(fresh))[:, None]
            sent *= DAMPING
            sent += fresh


def _over_chance(counts: Floats) -> Floats:
    """Couplings from edge counts. A few edges are added by chance, so that none is impossible."""
    chance = np.outer(counts.sum(axis=1) + 0.5, counts.sum(axis=0) + 0.5)
    chance /= chance.sum()
    added = len(counts)
    coupling = (counts / chance + added) / (counts.sum() + added)
    return np.asarray(np.maximum(coupling, WEAKEST_COUPLING))


class BeliefPropagation:
    """Each sweep is also a step of EM, until the parameters have had their time."""

    def __init__(
        self, graph: LabelledGraph, network: MessageGraph, guess: Floats, shares: Floats | None
    ) -> None:
        self.graph, self.network, self.known_shares = graph, network, shares
        self.marginals = self._clamped(guess.copy())
        self.messages = [Messages(layer, self.marginals) for layer in network.layers]
        self.history: list[Sweep] = []
        self.residual = np.inf

    def settle(self, max_sweeps: int) -> None:
        while self.residual > TOLERANCE and len(self.history) < max_sweeps:
            if len(self.history) < LEARNING_SWEEPS:
                self._learn()
            elif len(self.history) > PATIENCE:  # frustrated loops settle at a higher temperature
                for messages in self.messages:
                    messages.coupling = 1 + SOFTENING * (messages.coupling - 1)
            self._sweep()

    def solution(self, start: str) -> Solution:
        graph, n_classes = self.graph, len(self.graph.classes)
        reached = np.zeros(len(graph.nodes), dtype=bool)
        reached[graph.reachable] = True
        counts = sum((each.edge_counts() for each in self.messages), np.zeros((n_classes,) * 2))
        block_model = BlockModel(_over_chance(counts), self.shares, self.cavity, start)
        converged = self.residual <= TOLERANCE
        marginals = self.marginals
        return Solution(
            marginals, marginals, reached, converged, self.residual, self.history, None, block_model
        )

    def _learn(self) -> None:
        sizes = self.marginals.sum(axis=0) + 1
        self.shares = sizes / sizes.sum() if self.known_shares is None else self.known_shares
        self.own_fields = np.log(self.shares) + degree_fields(self.network.counts, self.marginals)
        for messages in self.messages:
            messages.learn()

    def _sweep(self) -> None:
        labelled, fields = self.graph.labelled, self.own_fields.copy()
        energy = sum(messages.deliver(fields) for messages in self.messages)
        peaks = row_maxima(fields)
        odds = np.exp(fields - peaks[:, None])
        evidence = peaks + np.log(row_sums(odds))
        evidence[labelled] = fields[labelled, self.graph.given[labelled]]
        self.cavity = softmax(fields[labelled])
        previous, self.marginals = self.marginals, self._clamped(normalised(odds))
        single = np.maximum(self.marginals, FAINTEST).astype(np.float32)
        for messages in self.messages:
            messages.answer(single)
        self.residual = float(np.abs(self.marginals - previous).sum() / len(previous))
        n_changes = int(np.count_nonzero(self.marginals.argmax(axis=1) != previous.argmax(axis=1)))
        self.history.append(Sweep(np.nan, energy - evidence.sum(), self.residual, n_changes))

    def _clamped(self, marginals: Floats) -> Floats:
        labelled = self.graph.labelled
        marginals[labelled] = np.eye(marginals.shape[1])[self.graph.given[labelled]]
        return marginals
