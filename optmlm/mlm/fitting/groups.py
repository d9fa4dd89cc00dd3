"""Rows that belong together, such as the measurements of one specimen. Each would give the
others' outcomes away, so a fit measures its errors on new groups by leaving them out together."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import betainc, chdtrc

from optmlm._utils import progress
from optmlm._utils.arrays import Floats, Indices
from optmlm.mlm.fitting.least_squares import Sample
from optmlm.mlm.metric import SAME_POINT, Measure, Metric, nearest
from optmlm.parallel import run_tasks

MOST_ROWS = 20_000
"""In a larger table, a group that a sample of so many does not show has little pull on the fit."""
PROBED_ROWS, MOST_SEEDS, MOST_HELD_OUT = 200, 2000, 2000
PROBES_A_TASK = 10
RADII = SAME_POINT * 2 ** (np.arange(48) / 2)
"""The distances within which rows may count as equal. The first allows for rounding alone."""
MOAT = 4
"""No other row lies within so many more steps of `RADII`, which is four times the radius."""
LEAST_SHARE, CHANCE = 0.15, 0.1
"""Of the rows: so many must have a twin, and in one dimension so many seem to by chance."""
LOOSE = 0.1
"""Beyond this radius, most rows must have a twin: any table has some rows that are alike."""
LOOSE_CHANCES, LARGEST_LOOSE = (0.25, 0.1, 0.04), 20
"""With half the moat: the shares with 1, 2 and 3 twins by chance, and the most rows a group."""
SHORT_STEP, JUMP = 0.03, 0.15
"""From one row to the next, as shares of the usual distance between rows."""
ENOUGH_GROUPS, FEWEST_MERGED = 400, 10


@dataclass(frozen=True)
class Groups:
    """Some training rows, each with its group's number, or -1 if it is never left out."""

    rows: Sample
    numbers: Indices
    radius: float | None = None
    """Within this distance of one of its rows, a point is in the group. The user's have none."""

    @classmethod
    def given(cls, sample: Sample, numbers: Indices) -> Self:
        order = np.random.default_rng(0).permutation(len(sample))[:MOST_ROWS]
        return cls(sample[order], numbers[order])

    @classmethod
    def found(cls, sample: Sample) -> Self | None:
        """The rows that repeat, exactly or nearly, if there are enough of them to matter."""
        rows = sample[np.random.default_rng(0).permutation(len(sample))[:MOST_ROWS]]
        if (radius := _radius(rows.inputs)) is None:
            return cls._runs(sample)
        seeds = rows.inputs[:MOST_SEEDS]
        between = Metric.euclidean(seeds.shape[1]).measure_from(seeds)(seeds)
        n_groups, numbers = connected_components(between <= radius, directed=False)
        places, distances = nearest(rows.inputs, seeds)
        numbers = np.where(distances <= radius, numbers[places], -1)
        return cls(rows, numbers, radius) if n_groups > 1 else None

    @classmethod
    def _runs(cls, sample: Sample) -> Self | None:
        """Where groups overlap, the table's order may show them: short steps, then a jump."""
        inputs = sample.inputs[:MOST_ROWS]
        usual = np.sqrt(2 * inputs.var(axis=0).sum())
        steps, shuffled = (
            np.linalg.norm(np.diff(each, axis=0), axis=1)
            for each in (inputs, np.random.default_rng(0).permutation(inputs))
        )
        short, jumps = steps <= SHORT_STEP * usual, steps > JUMP * usual
        surplus = short.sum() - np.sum(shuffled <= SHORT_STEP * usual)
        enough = max(FEWEST_MERGED, len(steps) / 25, 2 * np.sum(~short & ~jumps))
        if surplus < len(steps) / 3 or jumps.sum() < enough:
            return None
        runs = cls.given(sample[:MOST_ROWS], np.r_[0, np.cumsum(~short)])
        return replace(runs, radius=float(SHORT_STEP * usual))

    @property
    def are_exact(self) -> bool:
        return self.radius == SAME_POINT

    @property
    def count(self) -> int:
        return int(self.numbers.max()) + 1

    @property
    def n_folds(self) -> int:
        """Group g is in the fold g mod this."""
        return min(self.count, 10 if len(self.rows) <= 500 else 5)

    def of(self, inputs: Floats) -> Indices:
        assert self.radius is not None
        places, distances = nearest(inputs, self.rows.inputs)
        return np.where(distances <= self.radius, self.numbers[places], -1)

    @cached_property
    def known_radius(self) -> float | None:
        """So near to a training row, a query belongs to that row's group. None if a new group
        could land there by chance, as rows whose measurements are moved at random then do."""
        if self.radius is None or self.are_exact:
            return self.radius
        inputs = self.rows.inputs[: 2 * PROBED_ROWS]
        measured = np.array([len(np.unique(column)) > self.count for column in inputs.T])
        moved = np.random.default_rng(0).normal(inputs, measured * inputs.std(axis=0) / 2)
        return self.radius if np.mean(self.of(moved) >= 0) < CHANCE / 2 else None

    def are_open_ended(self, origins: Indices) -> bool:
        """Whether new rows will mostly come from new groups. They will not where the groups fill
        much of the grid of their columns' values, as the settings of an experiment do, nor
        where they are clusters, within which the inputs still explain the targets."""
        if self.count < FEWEST_MERGED:
            return False
        if not self.are_exact:
            return not self._have_slopes()
        columns = (self.rows.inputs[:MOST_SEEDS, origins == j] for j in np.unique(origins))
        cells = sum(np.log(len(np.unique(column, axis=0))) for column in columns)
        twins = np.bincount(self.numbers[self.numbers >= 0]) > 1
        return bool(cells > np.log(10 * self.count) and twins.mean() > 0.5)

    def means(self) -> Sample | None:
        """A row for each group, if little but noise is lost that way. To tune on the rows
        themselves would take what a group's rows share for fine detail."""
        rows, merged, numbers = self._merged()
        lost = (rows.targets - merged.targets[numbers]).var(axis=0)
        return merged if (lost <= rows.targets.var(axis=0) / 2).all() else None

    def _have_slopes(self) -> bool:
        rows, merged, numbers = self._merged()
        inputs, y = rows.inputs - merged.inputs[numbers], rows.targets - merged.targets[numbers]
        varied = y.std(axis=0) > 1e-10 * np.abs(rows.targets).max(axis=0)
        y, freedom = y[:, varied], len(rows) - len(merged)
        if _explained(inputs, y, freedom)[0].max(initial=0) > 0.5:
            return True
        # Weaker slopes count too, unless they are the trend that the groups' means show as well.
        trend = np.linalg.lstsq(np.c_[merged.inputs, np.ones(len(merged))], merged.targets)[0]
        sizes, scales = np.bincount(numbers), y.std(axis=0)
        y -= (np.abs(y) > 1e-10 * scales) * (inputs @ trend[:-1, varied])  # 0 stays 0
        members = [numbers == group for group in np.flatnonzero(sizes > 2)[:ENOUGH_GROUPS]]
        own = [_explained(inputs[each], y[each], each.sum() - 1) for each in members]
        # Two specimens that were taken for one would outweigh all the others.
        spreads = np.sqrt(np.bincount(numbers, np.sum((y / scales) ** 2, axis=1)) / sizes)
        units = np.maximum(spreads, max(np.median(spreads), 1e-3))[numbers, None]
        for fits in filter(None, ([_explained(inputs / units, y / units, freedom)], own)):
            shares, p_values = np.swapaxes(fits, 0, 1)
            by_chance = chdtrc(2 * len(fits), -2 * np.log(p_values + 1e-300).sum(axis=0))  # Fisher
            if ((shares.mean(axis=0) > 0.2) & (by_chance < 1e-3)).any():
                return True
        return False

    def _merged(self) -> tuple[Sample, Sample, Indices]:
        """The rows that have a group, each group's mean, and each of those rows' group."""
        rows, numbers = self.rows[self.numbers >= 0], self.numbers[self.numbers >= 0]
        weights = np.bincount(numbers, rows.weights).astype(float)

        def averaged(table: Floats) -> Floats:
            sums = [np.bincount(numbers, rows.weights * column) for column in table.T]
            return np.column_stack(sums) / weights[:, None]

        return rows, Sample(averaged(rows.inputs), averaged(rows.targets), weights), numbers


@dataclass(frozen=True)
class GroupFolds:
    groups: Groups
    of_references: Indices
    """Each reference's group, or -1."""
    open_ended: bool
    """Whether new rows will mostly come from new groups."""

    @cached_property
    def held_out(self) -> Groups:
        """The rows to predict: those of as many folds as it takes to have enough groups."""
        groups, numbers = self.groups, self.groups.numbers
        used = np.ceil(groups.n_folds * ENOUGH_GROUPS / groups.count)
        rows = np.flatnonzero((numbers >= 0) & (numbers % groups.n_folds < used))[:MOST_HELD_OUT]
        return replace(groups, rows=groups.rows[rows], numbers=numbers[rows])

    def share_classes(self) -> bool:
        """Whether most rows' class occurs in another fold too. If not, the groups are the classes,
        and a fit without one says nothing of how often it is right."""
        groups = self.groups
        in_fold = np.eye(groups.n_folds)[groups.numbers % groups.n_folds].T @ groups.rows.targets
        return bool(in_fold[:, (in_fold > 0).sum(axis=0) > 1].sum() > in_fold.sum() / 2)

    def predicted(self, refit: Callable[[Sample, Indices, Floats], Floats]) -> Floats:
        """For the held-out rows. `refit` takes the rows and the places of the references that
        stay, and the inputs to predict at."""
        n_folds, parts = self.groups.n_folds, []
        rows, references, held_out = (
            np.where(numbers < 0, -1, numbers % n_folds)
            for numbers in (self.groups.numbers, self.of_references, self.held_out.numbers)
        )
        folds = np.unique(held_out)
        for fold in progress.track(folds, "Leaving groups out", len(folds)):
            kept = np.flatnonzero((references != fold) | (references == fold).all())
            queries = self.held_out.rows.inputs[held_out == fold]
            parts.append(refit(self.groups.rows[rows != fold], kept, queries))
        return np.concatenate(parts)[held_out.argsort(kind="stable").argsort()]


def _explained(inputs: Floats, y: Floats, freedom: int) -> tuple[Floats, Floats]:
    """For each of the centred targets: a plane's adjusted R², and the p-value of its F-test."""
    slopes, _, rank, _ = np.linalg.lstsq(inputs, y, rcond=1e-8)
    if not 0 < rank < freedom:
        return np.zeros(y.shape[1]), np.ones(y.shape[1])
    left, total = (np.sum(each**2, axis=0) + 1e-300 for each in (y - inputs @ slopes, y))
    share = np.minimum(left / total, 1)
    return 1 - share * freedom / (freedom - rank), betainc((freedom - rank) / 2, rank / 2, share)


def _surroundings(squares_to: Measure, probes: Floats, start: int) -> tuple[Floats, Indices]:
    """For some probes: the distances to the nearest other rows, and how many lie within each of
    `RADII`, which go on for a moat."""
    squares = squares_to(probes[start : start + PROBES_A_TASK])
    np.fill_diagonal(squares[:, start:], np.inf)
    squares.sort(axis=1)
    edges = SAME_POINT**2 * 2.0 ** np.arange(len(RADII) + MOAT)
    counts = np.array([row.searchsorted(edges, "right") for row in squares])
    return np.sqrt(squares[:, : LARGEST_LOOSE + 1]), counts


def _radius(inputs: Floats) -> float | None:
    """The one at which the most rows have a twin within it, and then a moat."""
    probes = inputs[:PROBED_ROWS]
    measure = Metric.squared(inputs.shape[1]).measure_from(inputs)
    starts = range(0, len(probes), PROBES_A_TASK)
    found = run_tasks(
        partial(_surroundings, measure, probes), starts, 1, threads=len(inputs) > 2000
    )
    ordered, n_within = map(np.concatenate, zip(*found, strict=True))
    within = np.cumsum(np.diff(n_within, prepend=0) > 0, axis=1)  # the steps that hold a row
    inside, with_moat = within[:, :-MOAT], within[:, MOAT:]
    counts = np.sum((inside > 0) & (inside == with_moat) & (with_moat < within[:, -1:]), axis=0)
    by_chance = CHANCE * len(probes)
    counts[1:] *= counts[1:] > max(by_chance + 3 * np.sqrt(2 * by_chance), counts[0] + by_chance)
    counts[RADII > LOOSE] *= counts[RADII > LOOSE] > len(probes) / 2
    if counts.max() >= LEAST_SHARE * len(probes):
        return float(RADII[counts.argmax()])
    # Half the moat will do round small groups, if far more rows have one than could by chance.
    # Several twins are far rarer by chance than one, so fewer rows need have them.
    small = ordered[:, -1:] > RADII
    halfway = within[:, MOAT // 2 : -MOAT // 2]
    moated = small & (inside == halfway) & (halfway < within[:, -1:])
    for twins, chance in enumerate(LOOSE_CHANCES if len(inputs) >= 3 * FEWEST_MERGED else ()):
        shares = np.mean(moated & (ordered[:, [twins]] <= RADII), axis=0)
        if shares.max() > chance + 2.7 / np.sqrt(len(probes)):
            return float(RADII[shares.argmax()])
    return None
