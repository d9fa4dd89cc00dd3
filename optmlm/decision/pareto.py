"""The trade-off between two or three objectives, as a loop over `optimize`.

Here every objective f is minimised. Each point is the end of a ray (Pascoletti and Serafini),

    minimise t  subject to  f(x) ≤ origin + t · direction,

which also reaches the points that no weighted sum does. A second solve improves it in any objective
that can still gain at no cost. What no known point dominates is a union of boxes f < corner
(Klamroth, Lacour and Vanderpooten). A ray from a corner finds a point in that box, or shows that
there is none.
"""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyomo.environ as pyo
from pyomo.common.modeling import unique_component_name
from pyomo.core.base.objective import ObjectiveData

from optmlm._utils.arrays import Floats, is_whole
from optmlm._utils.display import summary_html
from optmlm._utils.progress import task
from optmlm.decision.optimization import optimize
from optmlm.decision.outcome import AgreementWarning, Decision
from optmlm.embedding.block import blocks_in
from optmlm.embedding.milp_block import deferred_rows_hidden
from optmlm.errors import InputError
from optmlm.results import Model, Status, StopReason
from optmlm.solvers import SolverConfig
from optmlm.solvers.compile.components import require_concrete
from optmlm.solvers.run import Deadline

SAME, SAME_BY_SURROGATE = 1e-6, 5e-3
"""Values of an objective that are closer, as a share of its range, count as equal."""
TIE_WEIGHT = 1e-3
"""A surrogate moves between solves, so this weight on all objectives replaces the second one."""
PROVEN = Status.optimal, Status.locally_optimal


class _Snapshot:
    """The values of a model's variables, and the encodings that its blocks hold."""

    def __init__(self, model: Model) -> None:
        with deferred_rows_hidden():
            self.values = [(v, v.value) for v in model.component_data_objects(pyo.Var)]
        self.encodings = [(block, block.encoded) for block in blocks_in(model)]

    def load(self) -> None:
        for variable, value in self.values:
            variable.set_value(value, skip_validation=True)
        for block, encoded in self.encodings:
            block.encoded = encoded
            block.rebuild()


@dataclass(frozen=True, eq=False, repr=False)
class Front:
    """What `pareto_front` returns.

    Attributes:
        points: A row for each point, from the best to the worst by the first objective. It has a
            column for each objective, by its name, and the `status` of the point's solves.
        status: The worst of those, or `limit_reached` if the search was cut short. Without any
            point it says why, as `infeasible` does.
        complete: Whether these are proven to be all the points that there are.
        message: Why the status is not optimal.

    Examples:
        >>> import pyomo.environ as pyo
        >>> from optmlm import pareto_front
        >>> m = pyo.ConcreteModel()
        >>> m.vans = pyo.Var(domain=pyo.Integers, bounds=(1, 3))
        >>> m.cost = pyo.Objective(expr=90 * m.vans)
        >>> m.parcels = pyo.Objective(expr=40 * m.vans, sense=pyo.maximize)
        >>> front = pareto_front(m, [m.cost, m.parcels])
        >>> front.load(1)
        >>> len(front.points), front.complete, m.vans.value
        (3, True, 2.0)
    """

    points: pd.DataFrame
    status: Status
    complete: bool
    message: str
    _snapshots: list[_Snapshot] = field(default_factory=list)

    def load(self, point: int) -> None:
        """Put a point into the model's variables.

        Args:
            point: Its label in `points`.
        """
        if not (is_whole(point) and -len(self.points) <= point < len(self.points)):
            raise InputError(
                f"There is no point {point!r}. The front has {len(self.points)}, counted from 0."
            )
        self._snapshots[point].load()

    def __repr__(self) -> str:
        table = self.points.to_string(float_format="{:.6g}".format) if len(self.points) else ""
        return "\n".join(filter(None, [self._title(), self.message, table]))

    def _repr_html_(self) -> str:
        return summary_html(self._title(), tables={"Points": self.points}, notes=[self.message])

    def _title(self) -> str:
        count = f"{len(self.points)} point{'s' * (len(self.points) != 1)}"
        return f"{self.status}: {count}{', and there are no others' * self.complete}"


def pareto_front(
    model: Model,
    objectives: Iterable[Any],
    n: int = 10,
    solver: str | SolverConfig = "auto",
    *,
    time_limit: float | None = None,
) -> Front:
    """Find evenly spread points at which one objective can gain only if another loses.

    The model may have blocks from `add_predictor`, or none. It is left as it was, until you `load`
    a point. Ctrl-C and the time limit keep the points so far.

    Args:
        model: A ConcreteModel.
        objectives: Two or three of its Objective components, active or not.
        n: The most points. Each objective's own optimum is among them.
        solver: A solver's name, or a `SolverConfig`, whose time limit is for all points together.
            Between the ends, its `rel_gap` is a share of the objectives' ranges.
        time_limit: That limit in seconds, in place of the config's.

    Returns:
        The points, of which none dominates another. There are fewer than `n` only if the front has
            no more, or if the status says why.

    Examples:
        >>> import pyomo.environ as pyo
        >>> from optmlm import pareto_front
        >>> m = pyo.ConcreteModel()
        >>> m.hours = pyo.Var(bounds=(0, 8))
        >>> m.pay = pyo.Objective(expr=20 * m.hours, sense=pyo.maximize)
        >>> m.rest = pyo.Objective(expr=16 - m.hours, sense=pyo.maximize)
        >>> pareto_front(m, [m.pay, m.rest], n=3).points.round(2)
             pay  rest   status
        0  160.0   8.0  optimal
        1   80.0  12.0  optimal
        2    0.0  16.0  optimal
    """
    require_concrete(model)
    goals = _checked(model, objectives)
    if not (is_whole(n) and n >= len(goals)):
        raise InputError(f"n must be a whole number, {len(goals)} or more, not {n!r}.")
    config = SolverConfig.of(solver)
    config = config if time_limit is None else replace(config, time_limit=time_limit)
    deadline, patience, fronts = Deadline(config.time_limit), 1.0, list[Front]()
    with _borrowed(model):
        while patience:
            search = _Search(model, goals, n, config, deadline, patience)
            with task("Tracing the front", n) as advance:
                patience = search.run(advance)
            fronts.insert(0, search.front())
    return max(fronts, key=lambda front: (front.status in PROVEN, len(front.points)))


def _checked(model: Model, objectives: Any) -> list[Any]:
    if isinstance(objectives, pyo.Objective) or not isinstance(objectives, Iterable):
        objectives = [objectives]
    groups = (o.values() if isinstance(o, pyo.Objective) else [o] for o in objectives)
    objectives = [each for group in groups for each in group]
    if len(objectives) not in (2, 3):
        raise InputError("A front needs a list of two or three objectives, as [m.cost, m.time].")
    for each in objectives:
        if not isinstance(each, ObjectiveData) or each.model() is not model.model():
            raise InputError(f"{each} is not one of the model's Objective components.")
        if each.name == "status" or sum(each is other for other in objectives) > 1:
            raise InputError(f"The front would have two columns named {each.name!r}.")
    return list(objectives)


@contextmanager
def _borrowed(model: Model) -> Iterator[None]:
    """Without its objectives, and afterwards as it was."""
    with deferred_rows_hidden():
        active = list(model.component_data_objects(pyo.Objective, active=True))
        suffixes = [(each, list(each.items())) for each in model.component_objects(pyo.Suffix)]
    before = _Snapshot(model)
    try:
        for each in active:
            each.deactivate()
        with warnings.catch_warnings(action="ignore", category=AgreementWarning):
            yield  # each point's status tells
    finally:
        before.load()
        for each in active:
            each.activate()
        for suffix, items in suffixes:
            suffix.clear()
            suffix.update(items)


@dataclass(frozen=True, eq=False)
class _Point:
    values: Floats
    status: Status
    message: str
    snapshot: _Snapshot


class _Ray(NamedTuple):
    gap: float
    """About how far from the known points it may end, in ranges."""
    origin: tuple[float, ...]
    direction: Floats


class _Search:
    def __init__(
        self,
        model: Model,
        goals: list[Any],
        n: int,
        config: SolverConfig,
        deadline: Deadline,
        patience: float,
    ) -> None:
        self.model, self.goals, self.n, self.config = model, goals, n, config
        self.deadline, self.patience, self.was_cut = deadline, patience, False
        """A solve may take `patience` times a point's share of the time that is left."""
        self.is_smooth = any(not block.encoded.linear for block in blocks_in(model))
        self.signs = np.array([int(goal.sense) for goal in goals])
        self.approximate = any(b.encoded.linear and not b.exact for b in blocks_in(model))
        self.same = SAME_BY_SURROGATE if self.approximate else SAME
        self.ranges = np.ones(len(goals))
        self.points: list[_Point] = []
        self.trouble: tuple[Status, str] | None = None
        """What may have left a part of the front out."""
        self.exhausted = False

    def run(self, advance: Callable[[int], None]) -> float:
        """Returns the patience for another search, if solves were cut short and most of the time
        is still left, as when there are far fewer than `n` points. Otherwise 0."""
        before = self.deadline.seconds_left() or 0
        try:
            for _ in self._steps():
                advance(1)
        except KeyboardInterrupt:
            self.trouble = Status.limit_reached, "interrupted"
            return 0
        except TimeoutError:
            self.trouble = Status.limit_reached, "time limit reached"
        left = self.deadline.seconds_left() or 0
        return self.patience * before / (before - left) if self.was_cut and 2 * left > before else 0

    def _steps(self) -> Iterator[None]:
        ends = self._ends()
        if self.trouble:
            return
        yield from (None for _ in ends)
        if len(self.goals) == len(self.points) == 2:
            first, last = (end.values for end in self.points)
            # From coarse to fine, so that a search which ends early has covered the whole front.
            for k in sorted(range(1, self.n - 1), key=lambda k: k & -k, reverse=True):
                self._keep(self._ray(first + (last - first) * k / (self.n - 1), self.ranges))
                yield
        best, tried = np.min([end.values for end in ends], axis=0), set()
        while len(self.points) < self.n:
            if not (rays := [ray for ray in self._rays(best) if ray.origin not in tried]):
                self.exhausted = True
                return
            _, origin, direction = max(rays, key=lambda ray: ray.gap)
            tried.add(origin)
            if self._keep(self._ray(np.array(origin), direction)):
                yield

    def _rays(self, best: Floats) -> Iterator[_Ray]:
        """Into each box that may hold a point."""
        values, slack = np.array([point.values for point in self.points]), self.same * self.ranges
        for corner in _corners(values):
            if (corner <= best + slack).any():
                continue
            around = values[(values <= corner + slack).all(axis=1)]
            middle = around.mean(axis=0)
            gap = np.linalg.norm((values - middle) / self.ranges, axis=1).min()
            sides = np.clip(corner - around.min(axis=0), 1e-2 * self.ranges, self.ranges)
            yield _Ray(gap / 2, tuple(corner), sides)
            if len(corner) == 3 and gap > 0.5 / self.n**0.5:  # a flat box's corner aims badly
                yield _Ray(gap, tuple(middle), self.ranges)

    def front(self) -> Front:
        points = sorted(self.points, key=lambda point: tuple(point.values))
        values = np.reshape(
            [self.signs * point.values + 0.0 for point in points], (-1, len(self.goals))
        )
        table = pd.DataFrame(values, columns=[goal.name for goal in self.goals])
        table["status"] = [str(point.status) for point in points]
        verdicts = [self.trouble] if self.trouble else []
        verdicts += [(point.status, point.message) for point in points]
        status, message = max(verdicts, key=lambda each: list(Status).index(each[0]))
        complete = self.exhausted and status is Status.optimal and not self.approximate
        return Front(table, status, complete, message, [point.snapshot for point in points])

    def _ends(self) -> list[_Point]:
        """Each objective's optimum. They also give the objectives' ranges."""
        units, alone = np.eye(len(self.goals)), []
        for goal, weights in zip(self.goals, units, strict=True):
            result, point = self._solve(weights)
            if point is None:
                cause = f"{goal.name} is unbounded" * (result.status is Status.unbounded)
                self.trouble = result.status, cause or result.message
                self.points = self.points if result.status is Status.limit_reached else []
                return []
            alone.append(point)
            self._measure(alone)
            self._keep(replace(point, status=Status.limit_reached))  # it may be dominated
        ends = []
        for point, weights in zip(alone, units, strict=True):
            if self.approximate:
                end = self._solve((weights + TIE_WEIGHT) / self.ranges)[1]
            else:
                end = self._improved(point)
            ends.append(end or replace(point, status=Status.limit_reached))
        self.points = []
        self._measure(ends)
        for end in ends:
            self._keep(end)
        return ends

    def _measure(self, points: list[_Point]) -> None:
        values = np.array([point.values for point in points])
        ranges, sizes = np.ptp(values, axis=0), np.abs(values).max(axis=0)
        self.ranges = np.where(ranges > 1e-9 * sizes, ranges, np.where(sizes, sizes, 1))
        for k in np.flatnonzero((self.ranges > ranges) & (ranges > 1e-3 + 1e-14 * sizes)):
            cause = "varies by under a billionth of its size. Take its constant part out"
            self.trouble = Status.limit_reached, f"{self.goals[k].name} {cause}"

    def _ray(self, origin: Floats, direction: Floats) -> _Point | None:
        weights = TIE_WEIGHT * self.approximate / self.ranges
        result, point = self._solve(weights, origin, direction)
        if point is None or result.status not in PROVEN:
            self.trouble = self.trouble or (Status.limit_reached, result.message)
        if point is None or self._is_covered(point):
            return None
        return point if self.approximate else self._improved(point)

    def _improved(self, point: _Point) -> _Point:
        result, better = self._solve(1 / self.ranges, point.values)
        if better is None and result.reason is not StopReason.time_limit:
            # Rounding may have cut off the point itself.
            result, better = self._solve(1 / self.ranges, point.values + SAME / 10 * self.ranges)
        if better is None:
            message = f"a point is not proven to be undominated: {result.message}"
            return replace(point, status=Status.limit_reached, message=message)
        worse = max(point, better, key=lambda each: list(Status).index(each.status))
        return replace(better, status=worse.status, message=worse.message)

    def _solve(
        self, weights: Floats, limits: Floats | None = None, direction: Floats | None = None
    ) -> tuple[Decision, _Point | None]:
        """Minimise weights · f + t, subject to f ≤ limits + t · direction."""
        if (seconds := self.deadline.seconds_left()) == 0:
            raise TimeoutError
        share = min(self.patience / (max(self.n - len(self.points), 1) + 1), 1)
        f = [int(sign) * goal.expr for sign, goal in zip(self.signs, self.goals, strict=True)]
        b = pyo.Block(concrete=True)
        b.t, b.above, b.limits = pyo.Var(), pyo.Var(range(len(f))), pyo.ConstraintList()
        for k, unit in enumerate(self.ranges.tolist()):
            if limits is None or np.isinf(limits[k]):
                # So that its variables get values. Start points are ranked by the inequalities.
                if not weights[k]:
                    b.limits.add(f[k] == b.above[k] if self.is_smooth else f[k] <= b.above[k])
            elif not pyo.is_constant(f[k]):
                step = 0 if direction is None else float(direction[k]) / unit * b.t
                b.limits.add(f[k] / unit - step <= float(limits[k]) / unit)
        total = sum(
            weight * each for weight, each in zip(weights.tolist(), f, strict=True) if weight
        )
        config = self.config
        if limits is not None:  # the optimum is then near 1, and a gap is a share of the ranges
            total += 1 - weights @ np.where(np.isinf(limits), 0, limits)
            config = replace(config, abs_gap=config.abs_gap and config.abs_gap / self.ranges.max())
        b.objective = pyo.Objective(expr=total if direction is None else total + b.t)
        self.model.add_component(unique_component_name(self.model, "front"), b)
        try:
            result = optimize(self.model, config, time_limit=seconds and seconds * share)
        finally:
            self.model.del_component(b)
        if result.reason is StopReason.interrupted:
            raise KeyboardInterrupt
        is_cut = result.reason is StopReason.time_limit
        self.was_cut |= is_cut
        improves = limits is not None and direction is None
        if is_cut and result.objective is None and share < 1 and not improves:
            self.patience *= 4  # fewer points are better than none
            return self._solve(weights, limits, direction)
        if result.objective is None or result.status is Status.failed:
            return result, None
        values = np.array([pyo.value(each) for each in f], float)
        return result, _Point(values, result.status, result.message, _Snapshot(self.model))

    def _is_covered(self, point: _Point) -> bool:
        return any(self._covers(known, point) for known in self.points)

    def _covers(self, point: _Point, other: _Point) -> bool:
        return bool((point.values <= other.values + self.same * self.ranges).all())

    def _keep(self, point: _Point | None) -> bool:
        if point is None or self._is_covered(point):
            return False
        self.points = [known for known in self.points if not self._covers(point, known)] + [point]
        return True


def _corners(values: Floats) -> Floats:
    """Of the largest boxes f < corner that hold none of these points."""
    corners = np.full((1, values.shape[1]), np.inf)
    for point in values:
        holds = (point < corners).all(axis=1)
        parts = np.where(np.eye(len(point), dtype=bool), point, corners[holds, None])
        corners = np.unique(np.vstack([corners[~holds], *parts]), axis=0)
        corners = corners[(corners[:, None] <= corners).all(axis=2).sum(axis=1) == 1]
    return corners
