"""The user's rows with a tangent plane in place of each block's pieces: an LP to solve often."""

from dataclasses import dataclass

import highspy
import numpy as np
from scipy import sparse

from optmlm._utils.arrays import Floats, Indices
from optmlm.decision.outline import Outline

SLIGHT = 2e-3
"""A miss of the followed models, in deviations, that is only the tangent's error."""


@dataclass(frozen=True)
class Find:
    """Values for the outline's columns, as the followed models judge them."""

    x: Floats
    miss: float
    """How far the predictions are from any that the user's rows allow."""
    objective: float

    @property
    def rank(self) -> tuple[float, float]:
        return self.miss if self.miss > SLIGHT else 0.0, self.objective


@dataclass(frozen=True)
class Tangent:
    """The blocks' scaled results equal `slopes` @ their numeric inputs + `heights`."""

    slopes: Floats
    heights: Floats


class TangentLP:
    """Each tangent's equation has two columns of slack, which open only if the rows need it."""

    def __init__(self, outline: Outline, inputs: Indices) -> None:
        numbers, kept, self.inputs = outline.numbers, ~outline.is_piece, inputs
        self.results = np.concatenate([place.results for place in outline.places])
        trainings = [place.block.fitted.training for place in outline.places]
        self.scales = np.concatenate([training.scale for training in trainings])
        self.centres = np.concatenate([training.centre for training in trainings])
        self.n_columns, self.n_rows = len(numbers.cost), int(kept.sum())
        self.slack = self.n_columns + np.arange(2 * len(self.results))
        self.cost = np.r_[outline.visible(numbers.cost), np.zeros(len(self.slack))]
        self.columns = np.arange(len(self.cost))

        self.highs, matrix = highspy.Highs(), numbers.matrix[kept]
        for option, value in {"output_flag": False, "small_matrix_value": 1e-12}.items():
            self.highs.setOptionValue(option, value)
        self.highs.addVars(len(self.cost), self.cost * 0, self.cost * 0)
        self._add_rows(matrix, numbers.row_lower[kept], numbers.row_upper[kept])

    def best(self, tangent: Tangent, lower: Floats, upper: Floats) -> Find | None:
        highs, n = self.highs, len(self.results)
        highs.deleteRows(highs.getNumRow() - self.n_rows, np.arange(self.n_rows, highs.getNumRow()))
        row, column = np.nonzero(tangent.slopes)
        entries = np.r_[-tangent.slopes[row, column], 1 / self.scales, np.repeat([1, -1], n)]
        places = (
            np.r_[row, np.tile(range(n), 3)],
            np.r_[self.inputs[column], self.results, self.slack],
        )
        sides = tangent.heights + self.centres / self.scales
        self._add_rows(sparse.csr_array((entries, places)), sides, sides)
        highs.changeColsBounds(self.n_columns, self.columns[: self.n_columns], lower, upper)

        if (x := self._least(self.cost, np.zeros(2 * n))) is None:
            nearest = self._least(
                np.isin(self.columns, self.slack).astype(float), np.full(2 * n, np.inf)
            )
            if nearest is None or (x := self._least(self.cost, nearest[self.slack] + 1e-7)) is None:
                return None
        return Find(x[: self.n_columns], float(x[self.slack].sum()), float(self.cost @ x))

    def _add_rows(self, matrix: sparse.csr_array, lower: Floats, upper: Floats) -> None:
        starts = matrix.indptr[:-1]
        self.highs.addRows(
            len(lower), lower, upper, matrix.nnz, starts, matrix.indices, matrix.data
        )

    def _least(self, cost: Floats, slack: Floats) -> Floats | None:
        self.highs.changeColsCost(len(cost), self.columns, cost)
        self.highs.changeColsBounds(len(slack), self.slack, np.zeros(len(slack)), slack)
        self.highs.run()
        solved = self.highs.getModelStatus() == highspy.HighsModelStatus.kOptimal
        return np.array(self.highs.getSolution().col_value) if solved else None
