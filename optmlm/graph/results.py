"""What a transduction returns."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning

from optmlm._utils.arrays import Floats
from optmlm._utils.records import saved_as
from optmlm.errors import InputError, OptmlmWarning


class NotConvergedWarning(OptmlmWarning, ConvergenceWarning):
    """A solve ran out of sweeps, so its labels may be wrong."""


class GraphWarning(OptmlmWarning):
    """The graph does not suit the settings, or leaves points out of the labels' reach."""


class Sweep(NamedTuple):
    """A row of the history. `beta` is the median where each node has its own."""

    beta: float
    free_energy: float
    residual: float
    label_changes: int


@dataclass(frozen=True)
class Solution:
    """A method's answer by position. `scores` rank the classes where `probabilities` round off."""

    probabilities: Floats
    scores: Floats
    reached: NDArray[np.bool_]
    converged: bool = True
    residual: float = 0.0
    history: list[Sweep] = field(default_factory=list)
    beta: float | Floats | None = None


@saved_as("diagnostics")
@dataclass(frozen=True, eq=False)
class Diagnostics:
    """How a solve went.

    `beta` is a number, a Series by node where each has its own, or None for a baseline.
    `history` has a row a sweep: beta, free_energy, residual and label_changes.
    `overturned` lists the labelled nodes that the model would give another class, and `tied` the
    nodes whose two best classes are level. `neighbour_recall` is the share of the true neighbours
    that an approximate kNN search found in a sample.
    """

    method: str
    converged: bool
    iterations: int
    residual: float
    beta: float | pd.Series | None = field(repr=False)
    seconds: float
    history: pd.DataFrame = field(repr=False)
    overturned: list[Any] = field(repr=False)
    tied: list[Any] = field(repr=False)
    approximate_graph: bool = False
    neighbour_recall: float | None = None

    def to_dict(self) -> dict[str, Any]:
        """Plain data for JSON. A β for each node is summarised by its range and median."""
        beta: Any = self.beta
        if isinstance(beta, pd.Series):
            beta = _plain(beta.agg(["min", "median", "max"])).to_dict()
        history = _plain(self.history.reset_index()).to_dict("records")
        return vars(self) | {"beta": beta, "history": history}


def _plain(table: Any) -> Any:
    return table.astype(object).where(table.notna(), None)


@dataclass(frozen=True, eq=False)
class Transduction:
    """Results by node.

    `labels` holds the given label where there is one, and is missing at the `unreached` nodes.
    `confidence` is the probability of that label: 1 where it was `given`, NaN where there is none.
    """

    labels: pd.Series
    confidence: pd.Series = field(repr=False)
    given: pd.Series = field(repr=False)
    probabilities: pd.DataFrame = field(repr=False)
    unreached: list[Any]
    diagnostics: Diagnostics

    def annotate(
        self, graph: Any, label: str = "prediction", confidence: str = "confidence"
    ) -> Any:
        """Write the results onto a networkx graph as node attributes, and return the graph.

        An unreached node gets neither attribute.
        """
        if not isinstance(graph, nx.Graph):
            raise InputError(f"Only a networkx graph has attributes, not a {type(graph).__name__}.")
        for node in self.labels.index:
            if node not in graph:
                raise InputError(
                    f"Node {node!r} is not in this graph. Pass the one that was solved."
                )
        for name, values in ((label, self.labels), (confidence, self.confidence)):
            nx.set_node_attributes(graph, values.dropna().to_dict(), name)
            for node in self.unreached:
                graph.nodes[node].pop(name, None)
        return graph
