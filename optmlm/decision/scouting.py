"""A local search on the followed models themselves, under the user's rows.

It shows where to sharpen and gives the MILP a start. Each step is an LP in which a tangent plane
stands for each block's pieces, and each input's stride halves when it turns back.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from optmlm._utils.arrays import Floats
from optmlm.decision.outline import Outline, Place, least
from optmlm.solvers.session import Deadline
from optmlm.surrogate.followed import Followed

MOST_STARTS = 6
ENTRIES_FOR_STARTS = 100_000
MOST_STEPS = 20
FIRST_STRIDE, LAST_STRIDE = 0.15, 0.004
STARTS_APART = 0.35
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


class Scout:
    def __init__(self, outline: Outline, followed: list[Followed], deadline: Deadline) -> None:
        self.outline, self.deadline = outline, deadline
        self.pairs = list(zip(outline.places, followed, strict=True))
        numbers, kept = outline.numbers, ~outline.is_piece
        self.matrix = numbers.matrix[kept]
        self.sides = numbers.row_lower[kept], numbers.row_upper[kept]
        self.lower, self.upper = numbers.lower.copy(), numbers.upper.copy()
        self.width = np.ones(len(self.lower))
        for place in outline.places:
            training, columns = place.block.fitted.training, place.numbers
            ends = np.reshape([place.block.covered[name] for name in place.block.inputs], (-1, 2))
            self.lower[columns] = np.maximum(self.lower[columns], ends[:, 0])
            self.upper[columns] = np.minimum(self.upper[columns], ends[:, 1])
            self.width[columns] = training.width[list(training.axes.values())]
        self.moving = np.concatenate([place.numbers for place in outline.places])

    def explore(self) -> list[Find]:
        """Climbs from the most promising rows, the best first."""
        count = int(np.clip(ENTRIES_FOR_STARTS // max(self.matrix.nnz, 1), 1, MOST_STARTS))
        wishes = np.hstack([self._promising(place, count) for place in self.outline.places])
        starts = [x for wish in wishes if (x := self._nearest_allowed(wish)) is not None]
        return self.climb(starts)

    def climb(self, starts: list[Floats], steps: int = MOST_STEPS) -> list[Find]:
        """The integer variables keep their values."""
        points = dict(enumerate(starts))
        strides = np.full((len(starts), len(self.moving)), FIRST_STRIDE)
        moves, finds = np.zeros_like(strides), {}
        for step in range(steps + 1):
            if not points or self.deadline.seconds_left() == 0:
                break
            going = list(points)
            strides[(strides.max(axis=1, initial=0) < LAST_STRIDE) | (step == steps)] = 0
            tangents = self._tangents(np.array(list(points.values())), strides[going])
            for start, tangent in zip(going, tangents, strict=True):
                found = self._step(points[start], strides[start], *tangent)
                if found:
                    finds[start] = found
                if not found or not strides[start].any():
                    del points[start]
                    continue
                move = (found.x - points[start])[self.moving] / self.width[self.moving]
                onward = (move * moves[start] >= 0) & (np.abs(move) > 0.9 * strides[start])
                halved = np.where(move * moves[start] < 0, 0.5, 0.75)
                strides[start] *= np.where(onward, 1.1, halved)
                points[start], moves[start] = found.x, move
        return sorted(finds.values(), key=lambda find: find.rank)

    def _promising(self, place: Place, count: int) -> Floats:
        """Inputs far apart, at which the followed model gives what the user's model wants."""
        fitted = place.block.fitted
        training, pulls = fitted.training, self.outline.pulls(place)
        z = training.points[:2000]
        scores = (training.targets[:2000] - training.centre[: len(pulls) // 2]) / training.scale[
            : len(pulls) // 2
        ]
        merit = scores @ np.nan_to_num(pulls[: len(pulls) // 2])
        picks = []
        for _ in range(count):
            picks.append(int(merit.argmax()))
            merit = merit - 1e3 * (np.abs(z - z[picks[-1]]).max(axis=1) < STARTS_APART)
        wishes = training.coordinates()[picks]
        axes = list(training.axes.values())
        wishes[:, : len(axes)] = (
            wishes[:, : len(axes)] * training.width[axes] + training.origin[axes]
        )
        return wishes

    def _nearest_allowed(self, wish: Floats) -> Floats | None:
        columns = np.concatenate([place.inputs for place in self.outline.places])
        select = (
            sparse.eye_array(len(self.lower), format="csr")[columns] / self.width[columns, None]
        )
        integers = np.r_[self.outline.form.integers, np.zeros(2 * len(columns))]
        bounds, rows = self._elastic(self.lower, self.upper, select, wish / self.width[columns])
        distance = np.r_[np.zeros(len(self.lower)), np.ones(2 * len(columns))]
        found = least(distance, bounds, rows, integers, self.deadline)
        return None if found.x is None else found.x[: len(self.lower)]

    def _elastic(self, lower: Floats, upper: Floats, matrix: Any, sides: Floats) -> tuple[Any, Any]:
        """Bounds and rows, with more equations that two columns of slack each may stretch."""
        slack, free = sparse.eye_array(len(sides)), np.full(2 * len(sides), np.inf)
        stacked = sparse.block_array([[self.matrix, None, None], [matrix, slack, -slack]])
        rows = stacked, np.r_[self.sides[0], sides], np.r_[self.sides[1], sides]
        return (np.r_[lower, np.zeros(len(free))], np.r_[upper, free]), rows

    def _tangents(self, points: Floats, strides: Floats) -> list[tuple[Any, Floats]]:
        """For each point, equations that tie the results to the inputs. Differences over half a
        stride see through the steps of a forest."""
        n_results = sum(len(place.results) for place, _ in self.pairs)
        matrices = np.zeros((len(points), n_results, len(self.lower)))
        sides, first = np.zeros((len(points), n_results)), 0
        reach = np.zeros_like(points)
        reach[:, self.moving] = strides * self.width[self.moving] / 2
        for place, followed in self.pairs:
            training, columns, n = followed.training, place.numbers, len(place.numbers)
            reach[:, columns[np.isin(list(training.axes), list(followed.codes))]] = 0
            above = np.minimum(points + reach, self.upper)[:, columns]
            below = np.maximum(points - reach, self.lower)[:, columns]
            probes = np.repeat(points[:, None, place.inputs], 2 * n + 1, axis=1)
            probes[:, range(n), range(n)], probes[:, range(n, 2 * n), range(n)] = above, below
            values = followed(place.block.table_of(probes.reshape(-1, probes.shape[2])))
            values = values.reshape(len(points), 2 * n + 1, -1)
            runs = np.where(above - below > 1e-6 * self.width[columns], above - below, np.inf)
            slopes = ((values[:, :n] - values[:, n:-1]) / runs[:, :, None]).swapaxes(1, 2)
            rows = np.arange(first, first := first + len(place.results))
            matrices[:, rows[:, None], columns] = -slopes
            matrices[:, rows, place.results] = 1 / training.scale
            along = np.einsum("prn,pn->pr", slopes, points[:, columns])
            sides[:, rows] = values[:, -1] + training.centre / training.scale - along
        return [(sparse.csr_array(m), side) for m, side in zip(matrices, sides, strict=True)]

    def _step(self, x: Floats, strides: Floats, tangent: Any, sides: Floats) -> Find | None:
        lower, upper, integers = self.lower.copy(), self.upper.copy(), self.outline.form.integers
        reach = (strides + 1e-7) * self.width[self.moving]
        lower[self.moving] = np.maximum(lower[self.moving], x[self.moving] - reach)
        upper[self.moving] = np.minimum(upper[self.moving], x[self.moving] + reach)
        lower[integers] = upper[integers] = x[integers].round()
        (lower, upper), rows = self._elastic(lower, upper, tangent, sides)
        is_slack = np.arange(len(lower)) >= len(x)
        cost = np.r_[self.outline.numbers.cost, np.zeros(is_slack.sum())]

        def best(slack: Any) -> Any:
            return least(cost, (lower, np.where(is_slack, slack, upper)), rows, None, self.deadline)

        if not (found := best(0.0)).success:
            nearest = least(is_slack.astype(float), (lower, upper), rows, None, self.deadline)
            if not nearest.success or not (found := best(nearest.x + 1e-7)).success:
                return None
        return Find(found.x[: len(x)], float(found.x[is_slack].sum()), float(found.fun))
