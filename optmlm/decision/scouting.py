"""A local search on the followed models themselves, under the user's rows.

It shows where to sharpen and gives the MILP a start. Each step is an LP in which a tangent plane
stands for each block's pieces, and each input's stride halves when it turns back.
"""

import numpy as np
from scipy import sparse

from optmlm._utils.arrays import Floats
from optmlm.decision.outline import Outline, Place, least
from optmlm.decision.stepping import Find, Tangent, TangentLP
from optmlm.solvers.session import Deadline
from optmlm.surrogate.followed import Followed

MOST_STARTS = 8
ENTRIES_FOR_STARTS = 100_000
"""A model with more coefficients than this gets one start."""
MOST_STEPS = 20
FIRST_STRIDE, LAST_STRIDE = 0.15, 0.004
STARTS_APART = 0.35
RIVALS_A_START = 25
DOUBT = 0.4
"""Of a slope, in deviations over an input's range."""


class Scout:
    def __init__(self, outline: Outline, followed: list[Followed]) -> None:
        self.outline, self.pairs = outline, list(zip(outline.places, followed, strict=True))
        self.lower, self.upper = outline.numbers.lower.copy(), outline.numbers.upper.copy()
        self.width = np.ones(len(self.lower))
        for place in outline.places:
            training, columns = place.block.fitted.training, place.numbers
            ends = np.reshape([place.block.covered[name] for name in place.block.inputs], (-1, 2))
            self.lower[columns] = np.maximum(self.lower[columns], ends[:, 0])
            self.upper[columns] = np.minimum(self.upper[columns], ends[:, 1])
            self.width[columns] = training.width[list(training.axes.values())]
        self.moving = np.concatenate([place.numbers for place in outline.places])
        self.lp, self.random = TangentLP(outline, self.moving), np.random.default_rng(0)
        self.matrix = outline.numbers.matrix[~outline.is_piece]
        self.n_starts = int(np.clip(ENTRIES_FOR_STARTS // (self.matrix.nnz + 1), 1, MOST_STARTS))

    def explore(self, deadline: Deadline) -> list[Find]:
        """Climbs from the most promising training rows, the best first."""
        wishes = np.hstack([self._promising(place) for place in self.outline.places])
        starts = [x for wish in wishes if (x := self._nearest_allowed(wish, deadline)) is not None]
        return self.climb(starts, deadline)

    def climb(self, starts: list[Floats], deadline: Deadline) -> list[Find]:
        """The integer variables keep their values. With no time left, points are only judged."""
        points = dict(enumerate(starts))
        strides = np.full((len(starts), len(self.moving)), FIRST_STRIDE)
        moves, finds = np.zeros_like(strides), {}
        for step in range(MOST_STEPS + 1):
            if not points:
                break
            last = step == MOST_STEPS or deadline.seconds_left() == 0
            strides[(strides.max(axis=1, initial=0) < LAST_STRIDE) | last] = 0
            going = list(points)
            tangents = self._tangents(np.array(list(points.values())), strides[going])
            for start, tangent in zip(going, tangents, strict=True):
                if found := self._step(points[start], strides[start], tangent):
                    finds[start] = found
                if not found or not strides[start].any():
                    del points[start]
                    continue
                move = (found.x - points[start])[self.moving] / self.width[self.moving]
                turned, held = move * moves[start] < 0, np.abs(move) < 0.9 * strides[start]
                strides[start] *= np.select([turned, held], [0.5, 0.75], 1.1)
                points[start], moves[start] = found.x, move
        return sorted(finds.values(), key=lambda find: find.rank)

    def rivals(self, points: list[Floats], deadline: Deadline) -> list[Floats]:
        """Where a solver would go from these points if the slopes were a little wrong, and so
        where a surrogate must be right."""
        strides = np.full((len(points), len(self.moving)), FIRST_STRIDE)
        tangents, found = self._tangents(np.array(points), strides), []
        is_mean = np.concatenate([np.repeat([1, 0], len(p.results) // 2) for p, _ in self.pairs])
        for number in range(RIVALS_A_START * self.n_starts):
            if deadline.seconds_left() == 0:
                break
            x, tangent = points[number % len(points)], tangents[number % len(points)]
            errors = self.random.normal(0, DOUBT, tangent.slopes.shape) * is_mean[:, None]
            errors *= (tangent.slopes != 0) / self.width[self.moving]
            doubted = Tangent(tangent.slopes + errors, tangent.heights - errors @ x[self.moving])
            reach = 10 ** self.random.uniform(-1, 0.3) * self.random.random(len(self.moving))
            found.append(self._step(x, reach, doubted))
        return [find.x for find in found if find]

    def _promising(self, place: Place) -> Floats:
        """Inputs far apart, at which the training rows gave what the user's model wants."""
        training, picks = place.block.fitted.training, []
        pulls, _ = np.split(np.nan_to_num(self.outline.pulls(place)) / training.scale, 2)
        merit = training.targets @ pulls
        for _ in range(self.n_starts):
            picks.append(int(merit.argmax()))
            distances = np.abs(training.points - training.points[picks[-1]]).max(axis=1)
            merit = merit - 1e3 * (distances < STARTS_APART)
        wishes, axes = training.coordinates()[picks], list(training.axes.values())
        wishes[:, : len(axes)] += training.origin[axes] / training.width[axes]
        return wishes

    def _nearest_allowed(self, wish: Floats, deadline: Deadline) -> Floats | None:
        """`wish` holds every block's inputs, divided by their widths."""
        outline, n, free = self.outline, len(self.lower), np.full(2 * len(wish), np.inf)
        columns, kept = np.concatenate([p.inputs for p in outline.places]), ~outline.is_piece
        select, slack = sparse.diags_array(1 / self.width).tocsr(), sparse.eye_array(len(wish))
        rows = (
            sparse.block_array([[self.matrix, None, None], [select[columns], slack, -slack]]),
            np.r_[outline.numbers.row_lower[kept], wish],
            np.r_[outline.numbers.row_upper[kept], wish],
        )
        bounds = np.r_[self.lower, np.zeros(len(free))], np.r_[self.upper, free]
        distance = np.r_[np.zeros(n), np.ones(len(free))]
        integers = np.r_[outline.form.integers, np.zeros(len(free))]
        found = least(distance, bounds, rows, integers, deadline)
        return None if found.x is None else found.x[:n]

    def _tangents(self, points: Floats, strides: Floats) -> list[Tangent]:
        """Differences over half a stride see through the steps of a forest."""
        reach = np.zeros_like(points)
        reach[:, self.moving] = strides * self.width[self.moving] / 2
        slopes = np.zeros((len(points), len(self.lp.results), len(self.moving)))
        heights, row, column = np.zeros(slopes.shape[:2]), 0, 0
        for place, followed in self.pairs:
            columns, n = place.numbers, len(place.numbers)
            reach[:, columns[np.isin(list(followed.training.axes), list(followed.codes))]] = 0
            above = np.minimum(points + reach, self.upper)[:, columns]
            below = np.maximum(points - reach, self.lower)[:, columns]
            probes = np.repeat(points[:, None, place.inputs], 2 * n + 1, axis=1)
            probes[:, range(n), range(n)], probes[:, range(n, 2 * n), range(n)] = above, below
            values = followed(place.block.table_of(probes.reshape(-1, probes.shape[2])))
            values = values.reshape(len(points), 2 * n + 1, -1)
            runs = np.where(above - below > 1e-6 * self.width[columns], above - below, np.inf)
            rows, own = (
                slice(row, row := row + len(place.results)),
                slice(column, column := column + n),
            )
            slopes[:, rows, own] = (values[:, :n] - values[:, n:-1]).swapaxes(1, 2) / runs[:, None]
            heights[:, rows] = values[:, -1]
        heights -= np.einsum("prn,pn->pr", slopes, points[:, self.moving])
        return [Tangent(*pair) for pair in zip(slopes, heights, strict=True)]

    def _step(self, x: Floats, strides: Floats, tangent: Tangent) -> Find | None:
        lower, upper, integers = self.lower.copy(), self.upper.copy(), self.outline.form.integers
        reach = (strides + 1e-7) * self.width[self.moving]
        lower[self.moving] = np.maximum(lower[self.moving], x[self.moving] - reach)
        upper[self.moving] = np.minimum(upper[self.moving], x[self.moving] + reach)
        lower[integers] = upper[integers] = x[integers].round()
        return self.lp.best(tangent, lower, upper)
