"""A local search on the followed models themselves, under the user's rows, by successive LPs.

It shows where to refine, and gives the MILP a start. In each LP a tangent plane stands for each
block, and each input's trust radius halves when the input turns back. A predicted class has the
plane of its lead over the other classes:  lead ≤ predicted ≤ 1 + lead.
"""

from dataclasses import dataclass, replace
from typing import Any

import highspy
import numpy as np
import pandas as pd
from scipy import sparse

from optmlm._utils.arrays import Floats, Indices
from optmlm.decision.compiled import BlockColumns, CompiledModel
from optmlm.embedding.encodings.base import Encoding, MilpEncoding
from optmlm.solvers import SolverConfig
from optmlm.solvers.compile.linear_data import LinearData
from optmlm.solvers.form_solving import solve_numbers
from optmlm.solvers.run import Deadline
from optmlm.surrogate.classes import leads

MOST_STARTS = 8
ENTRIES_FOR_STARTS = 100_000
"""A model with more coefficients than this gets one start."""
MOST_STEPS = 20
FIRST_RADIUS, LAST_RADIUS = 0.15, 0.004
STARTS_APART = 0.35
RIVALS_A_START = 25
SLOPE_ERROR = 0.4
"""In deviations over an input's range."""
SLIGHT = 2e-3
"""A miss of the followed models, in deviations, that is only the tangent's error."""
FAINT = 1e-2
LEAD = 2e-3
"""A class that is asked for leads by this much."""


@dataclass(frozen=True)
class Candidate:
    """A point, as the followed models judge it."""

    x: Floats
    miss: float
    """How far the predictions are from any that the user's rows allow."""
    objective: float

    @property
    def rank(self) -> tuple[float, float]:
        return self.miss if self.miss > SLIGHT else 0.0, self.objective


@dataclass(frozen=True)
class Tangent:
    """The blocks' scaled results are `heights` at `at`. Each slope joins a result to an input."""

    at: Floats
    heights: Floats
    slopes: Floats


class LocalSearch:
    def __init__(self, compiled: CompiledModel) -> None:
        self.compiled, numbers = compiled, compiled.numbers
        self.lower, self.upper = numbers.lower.copy(), numbers.upper.copy()
        self.width = np.ones(len(self.lower))
        self.domains = compiled.domains(numbers)
        for each, domain in zip(compiled.blocks, self.domains, strict=True):
            columns, n = each.numbers, each.numbers.shape[1]
            self.lower[columns] = np.maximum(self.lower[columns], domain.lower[:, :n])
            self.upper[columns] = np.minimum(self.upper[columns], domain.upper[:, :n])
            spans = np.nan_to_num(domain.upper - domain.lower, posinf=0)[:, :n]
            known = len(domain.rows.data) > 0  # without data, only the bounds give a scale
            self.width[columns] = np.where(known | (spans == 0), domain.rows.widths[:n], spans)
        self.moving = np.unique(np.concatenate([each.numbers.ravel() for each in compiled.blocks]))
        self.lp, self.random = TangentLP(compiled), np.random.default_rng(0)
        size = numbers.matrix.nnz + 10 * len(self.lp.inputs)
        self.n_starts = int(np.clip(ENTRIES_FOR_STARTS // (size + 1), 1, MOST_STARTS))

    def explore(self, deadline: Deadline, start: Floats | None = None) -> list[Candidate]:
        """Climbs from the start and the most promising training rows, the best first."""
        wishes = np.hstack([self._promising(each) for each in self.compiled.blocks])
        starts = [] if start is None else [start]
        for wish in wishes[: len(wishes) - len(starts)]:
            if (x := self._nearest_allowed(wish, deadline)) is not None:
                starts.append(x)
        return self.climb(starts, deadline)

    def climb(self, starts: list[Floats], deadline: Deadline) -> list[Candidate]:
        """The integer variables keep their values. With no time left, points are only judged."""
        points = dict(enumerate(starts))
        radii = np.full((len(starts), len(self.moving)), FIRST_RADIUS)
        moves, candidates = np.zeros_like(radii), {}
        for step in range(MOST_STEPS + 1):
            if not points:
                break
            last = step == MOST_STEPS or deadline.seconds_left() == 0
            radii[(radii.max(axis=1, initial=0) < LAST_RADIUS) | last] = 0
            going = list(points)
            tangents = self._tangents(np.array(list(points.values())), radii[going])
            for start, tangent in zip(going, tangents, strict=True):
                if found := self._step(tangent, radii[start]):
                    candidates[start] = found
                if not found or not radii[start].any():
                    del points[start]
                    continue
                move = (found.x - points[start])[self.moving] / self.width[self.moving]
                turned, held = move * moves[start] < 0, np.abs(move) < 0.9 * radii[start]
                radii[start] *= np.select([turned, held], [0.5, 0.75], 1.1)
                points[start], moves[start] = found.x, move
        return sorted(candidates.values(), key=lambda each: each.rank)

    def rivals(self, points: list[Floats], deadline: Deadline) -> list[Floats]:
        """Where a solver would go from these points if the slopes were a little wrong, and so
        where an encoding must be right."""
        radii = np.full((len(points), len(self.moving)), FIRST_RADIUS)
        tangents, found = self._tangents(np.array(points), radii), []
        for number in range(RIVALS_A_START * self.n_starts):
            if deadline.seconds_left() == 0:
                break
            tangent = tangents[number % len(points)]
            errors = self.random.normal(0, SLOPE_ERROR, len(tangent.slopes)) * self.lp.of_output
            slopes = tangent.slopes + errors * (tangent.slopes != 0) / self.width[self.lp.inputs]
            reach = 10 ** self.random.uniform(-1, 0.3) * self.random.random(len(self.moving))
            found.append(self._step(replace(tangent, slopes=slopes), reach))
        return [each.x for each in found if each]

    def _promising(self, each: BlockColumns) -> Floats:
        """Inputs far apart, at which the training rows gave what the user's model wants."""
        encoded, rows, picks = each.block.encoded, each.block.rows, []
        if (training := encoded.space.training) is None:
            domain = self.domains[self.compiled.blocks.index(each)]
            return domain.sample(np.tile(range(len(rows)), self.n_starts)).reshape(
                self.n_starts, -1
            )
        wanted = np.nan_to_num(self.compiled.monotonicity[each.results]).mean(axis=0)
        wanted = wanted / encoded.scale * (_parts(encoded) != "spread")
        merit = training.targets @ wanted.reshape(-1, training.targets.shape[1]).sum(axis=0)
        for _ in range(self.n_starts):
            picks.append(int(merit.argmax()))
            distances = np.abs(training.points - training.points[picks[-1]]).max(axis=1)
            merit = merit - 1e3 * (distances < STARTS_APART)
        return np.tile(rows.data[picks], len(rows))

    def _nearest_allowed(self, wish: Floats, deadline: Deadline) -> Floats | None:
        """`wish` holds every block's inputs."""
        columns = np.concatenate([each.inputs.ravel() for each in self.compiled.blocks])
        n, widths, slack = len(wish), self.width[columns], sparse.eye_array(len(wish))
        free, sides = np.full(n, np.inf), wish / widths
        distance = LinearData(
            np.r_[np.zeros(n), np.ones(2 * n)],
            0.0,
            sparse.hstack([sparse.diags_array(1 / widths), slack, -slack], format="csr"),
            sides,
            sides,
            np.r_[-free, np.zeros(2 * n)],
            np.tile(free, 3),
            np.zeros(3 * n, bool),
        )
        own = replace(
            self.compiled.numbers, cost=self.width * 0, lower=self.lower, upper=self.upper
        )
        found = solve_numbers(own.extended(distance, columns), SolverConfig("highs"), deadline)
        return None if found.x is None else found.x[: len(self.width)]

    def _tangents(self, points: Floats, radii: Floats) -> list[Tangent]:
        """Differences over half a radius see through the steps of a forest."""
        reach, heights, slopes = np.zeros_like(points), [], []
        reach[:, self.moving] = radii * self.width[self.moving] / 2
        for each in self.compiled.blocks:
            encoded, rows, columns = each.block.encoded, each.block.rows, each.numbers
            n = columns.shape[1]
            reach[:, columns[:, np.isin(rows.numbers, encoded.coded_features)]] = 0
            above = np.minimum(points + reach, self.upper)[:, columns]
            below = np.maximum(points - reach, self.lower)[:, columns]
            probes = np.repeat(points[None, :, each.inputs], 2 * n + 1, axis=0)
            for k in range(n):
                probes[k, ..., k], probes[n + k, ..., k] = above[..., k], below[..., k]
            values = _heights(encoded, rows.table(probes))
            values = values.reshape(2 * n + 1, len(points), len(rows), -1)
            runs = np.where(above - below > 1e-6 * self.width[columns], above - below, np.inf)
            rises = np.moveaxis(values[:n] - values[n:-1], 0, -1)
            slopes.append((rises / runs[:, :, None]).reshape(len(points), -1))
            heights.append(values[-1].reshape(len(points), -1))
        return list(map(Tangent, points, np.hstack(heights), np.hstack(slopes)))

    def _step(self, tangent: Tangent, radii: Floats) -> Candidate | None:
        lower, upper, integers = self.lower.copy(), self.upper.copy(), self.compiled.form.integers
        x, reach = tangent.at, (radii + 1e-7) * self.width[self.moving]
        lower[self.moving] = np.maximum(lower[self.moving], x[self.moving] - reach)
        upper[self.moving] = np.minimum(upper[self.moving], x[self.moving] + reach)
        lower[integers] = upper[integers] = x[integers].round()
        return self.lp.best(tangent, lower, upper)


def _parts(encoded: Encoding) -> Any:
    """The name of each result's variable."""
    return np.array([name for name, labels in encoded.labels.parts().items() for _ in labels], str)


def _heights(encoded: MilpEncoding, table: pd.DataFrame) -> Floats:
    found = encoded.followed(table)
    if found.predicted is not None:
        sizes = np.abs(leads(found.scores)) if encoded.imitates and found.scores is not None else 1
        # A class that loses a tie is missed by more than a slight amount.
        found = replace(found, predicted=np.clip(sizes, 2 * SLIGHT, 1) * (2 * found.predicted - 1))
    return encoded.joined(found, len(table)) / encoded.scale


class TangentLP:
    """The user's rows and the tangents' equations, kept in HiGHS between its many solves. Each
    equation has two columns of slack, which open only if the rows need it."""

    def __init__(self, compiled: CompiledModel) -> None:
        numbers, blocks = compiled.numbers, compiled.blocks
        self.results = np.concatenate([each.results.ravel() for each in blocks])
        self.scales = np.concatenate(
            [np.resize(b.block.encoded.scale, b.results.size) for b in blocks]
        )
        # Of each slope: its equation, its input's column, and whether its result is no spread.
        equations, inputs, of_output, first = [], [], [], 0
        for each in blocks:
            row, result, number = np.indices((*each.results.shape, each.numbers.shape[1])).reshape(
                3, -1
            )
            equations.append(first + row * each.results.shape[1] + result)
            inputs.append(each.numbers[row, number])
            of_output.append(_parts(each.block.encoded)[result] != "spread")
            first += each.results.size
        self.equations, self.inputs, self.of_output = map(
            np.concatenate, (equations, inputs, of_output)
        )
        # How far each result may be from its plane. A class that is not asked for is left free.
        wanted, is_class = compiled.monotonicity[self.results], numbers.integers[self.results]
        self.room = np.zeros((2, len(wanted)))
        self.room[0, is_class] = np.where(wanted >= 0, -np.inf, LEAD)[is_class]
        self.room[1, is_class] = np.where(wanted <= 0, np.inf, 1 - LEAD)[is_class]
        self.n_rows, self.n_columns = numbers.matrix.shape
        self.slack = self.n_columns + np.arange(2 * len(self.results))

        # A cost in tiny units would be taken for none.
        units = np.ones(self.n_columns)
        units[self.results] = self.scales
        size = np.abs(numbers.cost * units).max()
        self.cost = np.r_[numbers.cost / (size if 0 < size < FAINT else 1), self.slack * 0]
        self.columns, self.highs = np.arange(len(self.cost)), highspy.Highs()
        for option, value in {"output_flag": False, "small_matrix_value": 1e-12}.items():
            self.highs.setOptionValue(option, value)
        self.highs.addVars(len(self.cost), self.cost * 0, self.cost * 0)
        self._add_rows(numbers.matrix, numbers.row_lower, numbers.row_upper)

    def best(self, tangent: Tangent, lower: Floats, upper: Floats) -> Candidate | None:
        highs, n, used = self.highs, len(self.results), tangent.slopes != 0
        highs.deleteRows(highs.getNumRow() - self.n_rows, np.arange(self.n_rows, highs.getNumRow()))
        entries = np.r_[-tangent.slopes[used], 1 / self.scales, np.repeat([1, -1], n)]
        places: tuple[Indices, Indices] = (
            np.r_[self.equations[used], np.tile(range(n), 3)],
            np.r_[self.inputs[used], self.results, self.slack],
        )
        rises = np.bincount(self.equations, tangent.slopes * tangent.at[self.inputs], n)
        self._add_rows(sparse.csr_array((entries, places)), *(tangent.heights - rises + self.room))
        highs.changeColsBounds(self.n_columns, self.columns[: self.n_columns], lower, upper)

        if (x := self._minimum(self.cost, np.zeros(2 * n))) is None:
            misses = np.isin(self.columns, self.slack).astype(float)
            nearest = self._minimum(misses, np.full(2 * n, np.inf))
            if (
                nearest is None
                or (x := self._minimum(self.cost, nearest[self.slack] + 1e-7)) is None
            ):
                return None
        return Candidate(x[: self.n_columns], float(x[self.slack].sum()), float(self.cost @ x))

    def _add_rows(self, matrix: sparse.csr_array, lower: Floats, upper: Floats) -> None:
        starts = matrix.indptr[:-1]
        self.highs.addRows(
            len(lower), lower, upper, matrix.nnz, starts, matrix.indices, matrix.data
        )

    def _minimum(self, cost: Floats, slack: Floats) -> Floats | None:
        self.highs.changeColsCost(len(cost), self.columns, cost)
        self.highs.changeColsBounds(len(slack), self.slack, np.zeros(len(slack)), slack)
        self.highs.run()
        solved = self.highs.getModelStatus() == highspy.HighsModelStatus.kOptimal
        return np.array(self.highs.getSolution().col_value) if solved else None
