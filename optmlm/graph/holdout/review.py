"""The questions that a result answers only when it is asked, since they take held-out runs."""

from functools import cached_property

import numpy as np
import pandas as pd

from optmlm._utils.arrays import Floats, Indices
from optmlm.graph.holdout.active_learning import most_informative
from optmlm.graph.holdout.confidence import PlattScaling
from optmlm.graph.holdout.edge_fit import EdgeFit, Labelling, folds_of, held_out
from optmlm.graph.holdout.feature_pooling import PooledFit
from optmlm.graph.inputs import UNLABELLED
from optmlm.graph.results import Accuracy
from optmlm.parallel import single_threaded_blas

WIDTH_WHEN_EXACT, WIDTH, WIDTH_FOR_FEW_LABELS = 0.15, 0.3, 0.8


class HeldOutReview:
    def __init__(self, fit: EdgeFit | PooledFit, tied: Indices) -> None:
        self.fit, self.graph, self.tied = fit, fit.graph, tied

    @cached_property
    def answer(self) -> Labelling:
        with single_threaded_blas():
            return self.fit.answer

    @property
    def is_exact(self) -> bool:
        return isinstance(self.fit, EdgeFit) and self.fit.exact is not None

    @cached_property
    def tested(self) -> tuple[Indices, Labelling]:
        """The labelled nodes that other labels reach, and what those made of them."""
        if not (folds := folds_of(self.graph)):
            nobody = np.zeros(0, dtype=np.intp)
            return nobody, Labelling(nobody, np.zeros((0, len(self.graph.classes))))
        nodes, (chosen, beliefs) = held_out(folds, self.fit.trials)
        reached = chosen != UNLABELLED
        return nodes[reached], Labelling(chosen[reached], beliefs[reached])

    @cached_property
    def calibration(self) -> PlattScaling:
        graph, (nodes, answer) = self.graph, self.tested
        width = WIDTH + WIDTH_FOR_FEW_LABELS * np.sqrt(len(graph.classes) / len(graph.labelled))
        if self.is_exact:
            width = WIDTH_WHEN_EXACT
        return PlattScaling(_in_chosen(answer), 1.0 * (answer.chosen == graph.given[nodes]), width)

    def confidence(self) -> pd.Series:
        chances = self.calibration.chances(_in_chosen(self.answer))
        chances[self.tied] = np.minimum(chances[self.tied], 0.5)  # another class is as likely
        chances[self.answer.chosen == UNLABELLED] = np.nan
        chances[self.graph.labelled] = 1
        return pd.Series(chances, self.graph.nodes, name="confidence")

    def accuracy(self) -> Accuracy | None:
        if not (free := self.graph.given == UNLABELLED).any():
            return None
        wrong = self.answer.chosen == UNLABELLED
        wrong[self.tied[::2]] = True  # a tie is a coin's toss at best
        beliefs = _in_chosen(self.answer)[free & ~wrong]
        return self.calibration.accuracy(beliefs, int(np.count_nonzero(free & wrong)))

    def held_out(self) -> pd.DataFrame:
        graph, (nodes, answer) = self.graph, self.tested
        given = graph.given[nodes]
        columns = {
            "label": graph.classes.take(given),
            "suggested": graph.classes.take(answer.chosen),
            "confidence": self.calibration.chances(_in_chosen(answer)),
            "doubt": 1 - _in_chosen(Labelling(given, answer.beliefs)),
        }
        return pd.DataFrame(columns, graph.nodes[nodes].rename("node"))

    def next_to_label(self, count: int) -> pd.Index:
        chosen = self.answer.chosen
        doubt = np.where(chosen == UNLABELLED, 1, 1 - _in_chosen(self.answer))
        with single_threaded_blas():
            picks = most_informative(self.graph, chosen, doubt, count, self.is_exact)
        return self.graph.nodes[picks]


def _in_chosen(answer: Labelling) -> Floats:
    """Each node's belief in its own class."""
    return np.clip(answer.beliefs[np.arange(len(answer.chosen)), answer.chosen], 0, 1)
