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
from optmlm._utils.display import summary_html
from optmlm._utils.records import saved_as
from optmlm.errors import InputError, OptmlmWarning
from optmlm.graph.rowwise import row_maxima, row_sums

TIE = 1e-9
ASKED_FOR = "It was asked for."


class NotConvergedWarning(OptmlmWarning, ConvergenceWarning):
    """A solve ran out of sweeps, so its labels may be wrong.

    Examples:
        >>> import warnings
        >>> import networkx as nx
        >>> from optmlm.graph import NotConvergedWarning, transduce
        >>> with warnings.catch_warnings(action="ignore", category=NotConvergedWarning):
        ...     result = transduce(nx.karate_club_graph(), {0: "a", 33: "b"}, max_iter=1)
        >>> result.diagnostics.converged
        False
    """


class GraphWarning(OptmlmWarning):
    """The graph does not suit the settings, or leaves points out of the labels' reach.

    Examples:
        >>> import warnings
        >>> from optmlm.graph import knn_matrix
        >>> with warnings.catch_warnings(action="always", record=True) as seen:
        ...     weights = knn_matrix([[0], [1], [3]], k=10)
        >>> print(seen[0].message)
        3 points allow 1 pnn neighbours, not 10. Using 1.
    """


class Sweep(NamedTuple):
    """A row of the history. `beta` is the median where each node has its own."""

    beta: float
    free_energy: float
    residual: float
    label_changes: int


class BlockModel(NamedTuple):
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
    block_model: BlockModel | None = None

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

    Attributes:
        method: The method that was named or chosen.
        converged: Whether the solve ended at a fixed point of all the nodes.
        iterations: How many sweeps it took. A sweep updates the nodes once.
        residual: The largest relative change that another sweep would make.
        beta: The inverse temperature: a number, a Series by node where each has its own, or None
            for a method without one.
        seconds: How long the solve took.
        history: A row for each sweep, with its beta, free_energy, residual and label_changes.
        overturned: The labelled nodes that the model would give another class.
        tied: The nodes whose two best classes are level.
        approximate_graph: Whether an approximate search found the neighbours.
        neighbour_recall: The share of the true neighbours that this search found in a sample.
        reason: Why this method was used.

    Examples:
        >>> import networkx as nx
        >>> from optmlm.graph import transduce
        >>> given = {0: "coach", 1: "coach", 32: "officer", 33: "officer"}
        >>> result = transduce(nx.karate_club_graph(), given)
        >>> result.diagnostics.method, result.diagnostics.converged
        ('potts', True)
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

    def _repr_html_(self) -> str:
        return summary_html("Diagnostics", facts_of(self), {"Sweeps": self.history}, cautions(self))

    def to_dict(self) -> dict[str, Any]:
        """Give the diagnostics as plain data for JSON.

        Returns:
            The attributes by name. A β for each node is summarised by its range and median.
        """
        beta: Any = self.beta
        if isinstance(beta, pd.Series):
            beta = _plain(beta.agg(["min", "median", "max"])).to_dict()
        history = _plain(self.history.reset_index()).to_dict("records")
        return vars(self) | {"beta": beta, "history": history}


def facts_of(diagnostics: Diagnostics) -> dict[str, Any]:
    """What a notebook shows of a solve."""
    return {
        "method": diagnostics.method,
        "reason": diagnostics.reason,
        "converged": diagnostics.converged,
        "sweeps": diagnostics.iterations,
        "residual": diagnostics.residual,
        "given labels in doubt": len(diagnostics.overturned) or None,
        "tied nodes": len(diagnostics.tied) or None,
        "neighbour recall": diagnostics.neighbour_recall,
    }


def cautions(diagnostics: Diagnostics, n_unreached: int = 0) -> list[str]:
    return [
        "" if diagnostics.converged else "The solve did not converge, so labels may be wrong.",
        f"No label reaches {n_unreached:,} of the nodes." if n_unreached else "",
    ]


def _plain(table: Any) -> Any:
    return table.astype(object).where(table.notna(), None)


class Accuracy(NamedTuple):
    """The expected share of the unlabelled nodes that are right, and its 95% interval.

    Attributes:
        estimate: The expected share, from 0 to 1.
        low: The lower end of the interval.
        high: Its upper end.

    Examples:
        >>> from optmlm.graph import Accuracy
        >>> print(Accuracy(0.9, 0.82, 0.95))
        90.0% (95% interval 82.0% to 95.0%)
    """

    estimate: float
    low: float
    high: float

    @property
    def interval(self) -> tuple[float, float]:
        """The two ends, as a pair."""
        return self.low, self.high

    def _repr_html_(self) -> str:
        return summary_html("Expected accuracy on the unlabelled nodes", notes=[str(self)])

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


@dataclass(frozen=True, eq=False, repr=False)
class Transduction:
    """What `transduce` returns: a label for each node, and how far to trust it.

    `confidence`, `accuracy` and `suspects` share a few more solves, made when one is first used.

    Attributes:
        labels: By node. It is the given label where there is one, and missing at `unreached` nodes.
        given: Whether each node's label was given.
        probabilities: The method's own state, with a column for each class. It is not calibrated.
        unreached: The nodes that no label reaches.
        diagnostics: How the solve went.
        coupling: Where belief propagation learned it, how many times likelier than by chance an
            edge leads from one class to another.
        review: What makes the further solves. It holds the graph.

    Examples:
        >>> import networkx as nx
        >>> from optmlm.graph import transduce
        >>> given = {0: "coach", 1: "coach", 32: "officer", 33: "officer"}
        >>> result = transduce(nx.karate_club_graph(), given)
        >>> result
        <Transduction of 34 nodes by potts: 4 given, 30 inferred, 0 unreached>
        >>> result.labels[29], bool(result.confidence[29] > 0.5)
        ('officer', True)
        >>> len(result.next_to_label(2)), list(result.suspects().columns)
        (2, ['label', 'suggested', 'confidence', 'doubt'])
    """

    labels: pd.Series
    given: pd.Series
    probabilities: pd.DataFrame
    unreached: list[Any]
    diagnostics: Diagnostics
    coupling: pd.DataFrame | None = None
    review: Review | None = None

    def __repr__(self) -> str:
        n_given, n_unreached = int(self.given.sum()), len(self.unreached)
        return (
            f"<Transduction of {len(self.labels):,} nodes by {self.diagnostics.method}: "
            f"{n_given:,} given, {len(self.labels) - n_given - n_unreached:,} inferred, "
            f"{n_unreached:,} unreached{'' if self.diagnostics.converged else ', not converged'}>"
        )

    def _repr_html_(self) -> str:
        """The confidence and the accuracy take more solves, so they show only once known."""
        facts = facts_of(self.diagnostics) | {"expected accuracy": vars(self).get("accuracy")}
        by_class = self.given.groupby(self.labels, sort=False).agg(given="sum", nodes="size")
        nodes = pd.concat([self.labels, self.given, vars(self).get("confidence")], axis=1)
        tables = {"Classes": by_class, "Nodes": nodes, "Coupling": self.coupling}
        notes = cautions(self.diagnostics, len(self.unreached))
        return summary_html(repr(self).strip("<>"), facts, tables, notes)

    @cached_property
    def confidence(self) -> pd.Series:
        """The chance that each label is right: 1 where it was given, NaN where there is none."""
        return self._reviewed().confidence()

    @cached_property
    def accuracy(self) -> Accuracy | None:
        """On the unlabelled nodes, or None if there are none. An unreached node counts as wrong."""
        return self._reviewed().accuracy()

    def next_to_label(self, n: int = 10) -> list[Any]:
        """Choose the unlabelled nodes whose labels would help most as a batch.

        Args:
            n: How many to choose.

        Returns:
            The nodes, the best first.
        """
        if not is_whole(n) or n < 0:
            raise InputError(f"The number of nodes must be a whole number, 0 or more, not {n!r}.")
        return list(self._reviewed().next_to_label(n).tolist())

    def suspects(self) -> pd.DataFrame:
        """Test each given label against the others.

        A label that no other can test, such as the only one of its class, is left out.

        Returns:
            A table by node, the most doubtful first. It has the given `label`, the one `suggested`
                without it, the `confidence` in that, and the `doubt` in the given one, from 0 to 1.
        """
        return self._reviewed().held_out().sort_values("doubt", ascending=False, kind="stable")

    def _reviewed(self) -> Review:
        if self.review is None:
            raise InputError("This result does not hold its graph. Call transduce again.")
        return self.review

    def annotate(
        self, graph: Any, label: str = "prediction", confidence: str = "confidence"
    ) -> Any:
        """Write the results onto a networkx graph. An unreached node gets neither attribute.

        Args:
            graph: The graph that was solved.
            label: The name of the node attribute for the label.
            confidence: The name of the one for the confidence.

        Returns:
            The same graph.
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
