"""The best next run, again and again until the batch is full."""

from copy import deepcopy

import numpy as np

from optmlm._utils.arrays import Floats, Indices
from optmlm.decision.experiments.acquisition import Acquisition
from optmlm.decision.experiments.batch import Batch, Limits

SHORTLISTS = 16, 160
"""A MILP gets so many candidates for each run, and all of them only if those fail."""
RESCORED = 500
POPULATION, PARENTS = 150, 6
STEPS = 0.2, 0.1, 0.05, 0.02
"""The size of a mutation in each generation, in ranges."""
DISTINCT = 1e-3
MORE_WISHES = 3, 20
"""Where a rule has spoilt the best wish, so many others are tried; more to find any new run."""


def from_pool(worth: Acquisition, batch: Batch, pool: Floats) -> list[int]:
    """Rows of the pool, which are all different and new."""
    left, picks = worth.random.permutation(len(pool)), list[int]()
    for run in range(batch.n):
        left = left[np.argsort(-worth(pool[left]), kind="stable")]
        if batch.has_rules:
            batch.fallback = picks + _completed(worth, batch, pool, left, run)
            picks = batch.fallback[: run + 1]
            batch.fix(run, pool[picks[-1]])
        else:
            picks.append(left[0])
            left = left[: RESCORED * batch.n // 5 + batch.n]
        left = left[left != picks[-1]]
        worth.believe(pool[picks[-1]])
    return picks


def _completed(
    worth: Acquisition, batch: Batch, pool: Floats, left: Indices, run: int
) -> list[int]:
    """The best of `left` for this run, and any that finish the batch."""
    fitting = [left[batch.limits(k).violations(pool[left]) < 1e-7] for k in range(run, batch.n)]
    known = np.array((batch.fallback or [])[run:], int)
    for size in (*SHORTLISTS, len(left)) if all(map(len, fitting)) else ():
        size += batch.n
        later = (np.r_[f[:size], worth.random.permutation(f)[:size], known] for f in fitting[1:])
        if picks := batch.among(run, pool, [fitting[0][:size], *map(np.unique, later)]):
            return picks
        if size >= max(map(len, fitting)):
            break
    return known.tolist() or batch.refuse(f"No {batch.n} untried runs keep the rules together.")


def from_space(worth: Acquisition, batch: Batch) -> Floats:
    """If the first runs leave no new one, as when they use up a stock, they must share evenly."""
    if batch.has_rules and batch.config.time_limit is not None:
        x = batch.nearest(0, batch.space.drawn(batch.n, worth.random))
        if x is not None:
            points = np.array([batch.point(run, x) for run in range(batch.n)])
            if (
                len(np.unique(points, axis=0)) == batch.n
                and worth.distances(points).min() > DISTINCT
            ):
                batch.fallback = points
    for batch.shares_evenly in (False, True):
        batch.numbers, own = batch.first, deepcopy(worth, {id(worth.history): worth.history})
        for run in range(batch.n):
            if (point := _best_run(own, batch, run)) is None:
                break
            batch.fix(run, point)
            own.believe(point)
        else:
            return own.points[-batch.n :]
    batch.refuse(f"No {batch.n} new and different runs were found that keep the rules.")


def _best_run(worth: Acquisition, batch: Batch, run: int) -> Floats | None:
    """A search makes wishes, by the rules that it can see. The MILP grants the nearest runs."""
    space, random, limits = batch.space, worth.random, batch.limits(run)
    leaders = worth.points[worth.order[:PARENTS]]
    near = _mutated(leaders, limits, STEPS[0], random) if len(leaders) else leaders
    wish = _evolved(worth, limits, np.vstack([space.drawn(2 * POPULATION, random), near]))
    if not batch.has_rules:
        return wish if worth.distances(wish[None])[0] > DISTINCT else None
    granted: list[tuple[float, Floats, Floats]] = []

    def grant(wish: Floats) -> bool:
        if (x := batch.nearest(run, wish[None])) is not None:
            point = batch.point(run, x)
            granted.append((_scores(worth, point[None])[0], point, x))
        return x is not None

    if not grant(wish):
        return None
    if np.abs(space.scaled(granted[0][1]) - space.scaled(wish)).max() > DISTINCT:
        others = _ranked(worth, limits, near)[: MORE_WISHES[0]] if len(near) else near
        for other in (*others, *limits.repaired(space.drawn(1, random))):
            grant(space.rounded(other[None])[0])
        _, point, x = max(granted, key=lambda each: each[0])
        grant(_evolved(worth, batch.limits(run, x), point[None]))
    for other in space.rounded(space.drawn(MORE_WISHES[1], random)):
        score, point, _ = max(granted, key=lambda each: each[0])
        if score > -np.inf:
            return point
        grant(other)
    return None


def _scores(worth: Acquisition, points: Floats) -> Floats:
    return np.where(worth.distances(points) > DISTINCT, worth(points), -np.inf)


def _ranked(worth: Acquisition, limits: Limits, points: Floats) -> Floats:
    points = np.unique(limits.repaired(points), axis=0)
    violations = np.maximum(limits.violations(points), 1e-4)
    return np.asarray(points[np.lexsort([-_scores(worth, points), violations])])


def _evolved(worth: Acquisition, limits: Limits, points: Floats) -> Floats:
    for step in STEPS:
        parents = _ranked(worth, limits, points)[:PARENTS]
        points = np.vstack([parents, _mutated(parents, limits, step, worth.random)])
    return np.asarray(limits.space.rounded(_ranked(worth, limits, points)[:1])[0])


def _mutated(parents: Floats, limits: Limits, step: float, random: np.random.Generator) -> Floats:
    """A third each: with some numbers moved, with one input drawn anew, and, under rules, with two
    numbers swapped, which keeps a mixture's sum and its count of ingredients."""
    space, size = limits.space, len(limits.space.ranges)
    points = parents[random.integers(len(parents), size=POPULATION)]
    drawn, swapped, moved = np.split(points, [POPULATION // 3, 2 * POPULATION // 3])
    anew = space.origins == random.integers(space.origins.max() + 1, size=(len(drawn), 1))
    drawn[anew] = space.drawn(len(drawn), random)[anew]
    if len(limits.matrix) and size > 1:
        rows, pairs = (
            np.arange(len(swapped))[:, None],
            random.integers(size, size=(len(swapped), 2)),
        )
        swapped[rows, pairs] = swapped[rows, pairs[:, ::-1]]
    else:
        moved = points[len(drawn) :]
    steps = random.normal(0, step, (len(moved), size)) * (random.random((len(moved), size)) < 0.6)
    moved[:, :size] += steps * (space.upper - space.lower)[:size]
    return space.snapped(points)
