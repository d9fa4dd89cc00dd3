"""What a transduction returns."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import networkx as nx
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning

from optmlm._utils.arrays import Floats, Indices, is_whole
from optmlm._utils.records import saved_as
from optmlm.errors import InputError, OptmlmWarning
from optmlm.graph.rowwise import row_maxima, row_sums

TIE = 1e-9
ASKED_FOR = "It was asked for."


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


class Blocks(NamedTuple):
    """What belief propagation learned. `cavity` has a row for each labelled node: its marginals
    without its own label. `start` names the first guess that led here."""

    coupling: Floats
    shares: Floats
    cavity: Floats
    start: str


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
    blocks: Blocks | None = None

    def leaders(self, given: Indices) -> tuple[Indices, NDArray[np.bool_]]:
        """Each node's given class or else its best, and which classes are level for the best."""
        # Rounding depends on the order of the nodes, so it must not decide a tie.
        scores = self.scores
        best = scores >= (row_maxima(scores) - TIE * row_sums(np.abs(scores)))[:, None]
        return np.where(given >= 0, given, best.argmax(axis=1)), best


@saved_as("diagnostics")
@dataclass(frozen=True, eq=False)
class Diagnostics:
    """How a solve went.

    `method` is the one that was named or chosen, and `reason` says why.
    `beta` is a number, a Series by node where each has its own, or None for a method without one.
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
    reason: str = ASKED_FOR

    def to_dict(self) -> dict[str, Any]:
        """Plain data for JSON. A β for each node is summarised by its range and median."""
        beta: Any = self.beta
        if isinstance(beta, pd.Series):
            beta = _plain(beta.agg(["min", "median", "max"])).to_dict()
        history = _plain(self.history.reset_index()).to_dict("records")
        return vars(self) | {"beta": beta, "history": history}


def _plain(table: Any) -> Any:
    return table.astype(object).where(table.notna(), None)


class Accuracy(NamedTuple):
    """The expected share of the unlabelled nodes that are right, and its 95% interval."""

    estimate: float
    low: float
    high: float

    @property
    def interval(self) -> tuple[float, float]:
        return self.low, self.high

    def __float__(self) -> float:
        return self.estimate

    def __str__(self) -> str:
        return f"{self.estimate:.1%} (95% interval {self.low:.1%} to {self.high:.1%})"


class Review(Protocol):
    """What a result asks, when it is itself asked a question that takes more runs."""

    def confidence(self) -> pd.Series: ...
    def accuracy(self) -> Accuracy | None: ...
    def held_out(self) -> pd.DataFrame: ...
    def next_to_label(self, count: int) -> pd.Index: ...


class _Confidence:
    """A field that the review fills in on first use, if it was given as None."""

    def __get__(self, result: Any, owner: type) -> pd.Series:
        if result is None:
            raise AttributeError("confidence")  # tells the dataclass that there is no default
        if vars(result)["confidence"] is None:
            vars(result)["confidence"] = result.review.confidence()
        return vars(result)["confidence"]

    def __set__(self, result: Any, value: pd.Series | None) -> None:
        vars(result)["confidence"] = value


@dataclass(frozen=True, eq=False, repr=False)
class Transduction:
    """Results by node.

    `labels` holds the given label where there is one, and is missing at the `unreached` nodes.
    `confidence` is the chance that this label is right: 1 where it was `given`, NaN where there is
    none. `probabilities` is the method's own state. Where belief propagation learned it,
    `coupling` says how many times likelier than by chance an edge leads from one class to another.

    `confidence`, `accuracy` and `suspects` share a few more solves, made when one is first used.
    """

    labels: pd.Series
    confidence: _Confidence = _Confidence()
    given: pd.Series  # type: ignore[misc]
    probabilities: pd.DataFrame  # type: ignore[misc]
    unreached: list[Any]  # type: ignore[misc]
    diagnostics: Diagnostics  # type: ignore[misc]
    coupling: pd.DataFrame | None = None
    review: Review | None = None

    def __repr__(self) -> str:
        shown = (
            f"{name}={getattr(self, name)!r}" for name in ("labels", "unreached", "diagnostics")
        )
        return f"Transduction({', '.join(shown)})"

    @cached_property
    def accuracy(self) -> Accuracy | None:
        """On the unlabelled nodes, or None if there are none. An unreached node counts as wrong."""
        return self._reviewed().accuracy()

    def next_to_label(self, n: int = 10) -> list[Any]:
        """The `n` unlabelled nodes whose labels would help most as a batch, the best first."""
        if not is_whole(n) or n < 0:
            raise InputError(f"The number of nodes must be a whole number, 0 or more, not {n!r}.")
        return list(self._reviewed().next_to_label(n).tolist())

    def suspects(self) -> pd.DataFrame:
        """The given labels as the others see them, by node, the most doubtful first.

        The columns are the given `label`, the one `suggested` without it, the `confidence` in
        that, and the `doubt` in the given one, from 0 to 1. A label that no other can test, such
        as the only one of its class, is left out.
        """
        return self._reviewed().held_out().sort_values("doubt", ascending=False, kind="stable")

    def _reviewed(self) -> Review:
        if self.review is None:
            raise InputError("This result does not hold its graph. Call transduce again.")
        return self.review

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
