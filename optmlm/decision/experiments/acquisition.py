"""What a run is worth: its expected improvement, times the chance that it meets the requirements.

Each run that is picked or under way is *believed*: its predicted outcome is taken as measured. So
the next pick goes where something is still to be learned.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from optmlm._utils.arrays import Floats
from optmlm.decision.experiments.history import CHANCE, FORECASTS, History
from optmlm.decision.experiments.space import total
from optmlm.decision.plan.parts import Term
from optmlm.mlm.metric import nearest
from optmlm.mlm.uncertainty.draws import INDICATOR
from optmlm.mlm.uncertainty.posterior import Posterior

FEWEST_RUNS = 3
"""With fewer outcomes than these, runs are only spread out."""


class Leaning(NamedTuple):
    """How a run's worth departs from its plain expected improvement."""

    doubt: float
    """The share of the doubt that counts."""
    least_gain: float = 0.0
    """In deviations of the outcomes. Only a gain beyond it counts."""
    boldness: float = 0.0
    """A gain counts for more where there is more to learn."""
    nearness: float = 0.0
    """The log worth falls with the squared distance from the best run."""


AMONG_CANDIDATES = Leaning(0.82, least_gain=0.1, boldness=1.3)
"""Runs would be spent on long shots, and on the best run's neighbours."""
IN_A_FREE_SPACE = Leaning(0.9, nearness=2.5)
"""Runs would be spent in the corners, where the doubt is greatest."""


class _Sum(NamedTuple):
    """weight · what the model predicts + the terms of inputs alone."""

    model: Posterior | None
    weight: float
    certain: tuple[Term, ...]


class Acquisition:
    def __init__(self, history: History, random: np.random.Generator, leaning: Leaning) -> None:
        self.history, self.space, self.random = history, history.space, random
        self.leaning = leaning
        self.points, plan = history.points, history.space.plan
        self.sign = 1 if plan.sense == "maximize" else -1
        self.models: dict[tuple[Term, ...], Posterior | None] = {}
        self.goal = self._sum(plan.objective, self.sign)
        demands = [(self._sum(each.terms), each) for each in plan.requirements]
        self.demands = [(own, each) for own, each in demands if own.model]
        self.is_blind = any(not own.model and history.split(r.terms)[0] for own, r in demands)
        """Whether a requirement is on an outcome that too few runs have measured."""
        self.success = None
        if history.failed.any():
            ended = np.isfinite([*history.outcomes.values()]).any(axis=0) | history.failed
            self.success = self._fitted(np.where(ended, 1.0 - history.failed, np.nan))
        is_certain = not history.split(plan.objective)[0]
        self.is_informed = bool(self.goal.model or (is_certain and self.demands))
        self._find_best()
        self.leader = self.points[self.order[:1]]

    def __call__(self, points: Floats) -> Floats:
        """The logarithm of each point's worth."""
        if not self.is_informed:
            return self._spread(points)
        logs = self._log_chance(points, measured=False)
        if np.isfinite(self.best).all():
            margins, deviations = self._margins(self.goal, points, self.sign * self.best)
            doubts = self.leaning.doubt * deviations
            gains = self.sign * margins - self.leaning.least_gain * bool(self.goal.model)
            logs = logs + np.log(doubts) + _log_improvement(gains / doubts)
            logs += np.log1p(self.leaning.boldness * np.minimum(doubts, 2))
            logs -= self.leaning.nearness * self._from_leader(points)
        return np.asarray(np.logaddexp.reduce(logs, axis=0))

    def believe(self, point: Floats) -> None:
        self.points = np.vstack([self.points, point])
        for model in filter(None, self.models.values()):
            model.believe(self.space.scaled(point[None]))
        self._find_best()

    def distances(self, points: Floats) -> Floats:
        """To the nearest run, in ranges."""
        if not len(self.points):
            return np.full(len(points), np.inf)
        return nearest(self.space.scaled(points), self.space.scaled(self.points))[1]

    def outlook(self, points: Floats) -> pd.DataFrame:
        """What measurements there may show, noise included. NaN where too little is known."""
        columns: dict[str, Floats] = {}
        levels = (np.arange(200)[:, None, None] + 0.5) / 200
        for factor in self.history.outcomes:
            found = np.full((3, len(points)), np.nan)
            if model := self._sum((Term(1, (factor,)),)).model:
                means, doubts = model.moments(self.space.scaled(points))
                errors = special.stdtrit(model.n_seen - 1, levels)  # the variance is in doubt too
                z = means + np.hypot(doubts, model.noises) * errors
                found = np.quantile(model.restored(z), [0.5, 0.05, 0.95], axis=(0, 1))
            names = (each.format(factor.name) for each in FORECASTS)
            columns |= dict(zip(names, found, strict=True))
        chances = np.full(len(points), np.nan)
        if self.is_informed and not self.is_blind:
            logs, values = (
                self._log_chance(points, measured=True),
                self.sign * self.history.objectives(),
            )
            if not np.isnan(values).all():
                best = self.sign * np.nanmax(values)
                margins, deviations = self._margins(self.goal, points, best, measured=True)
                logs = logs + special.log_ndtr(self.sign * margins / deviations)
            chances = np.exp(logs).mean(axis=0)
        return pd.DataFrame(columns | {CHANCE: chances})

    def _sum(self, terms: tuple[Term, ...], aim: float = 0) -> _Sum:
        """The terms with outcomes are modelled as one, however their errors are related."""
        uncertain, certain = self.history.split(terms)
        if not uncertain:
            return _Sum(None, 1.0, certain)
        weight = uncertain[0].weight
        key = tuple(Term(term.weight / weight, term.factors) for term in uncertain)
        if key not in self.models:
            self.models[key] = self._fitted(total(key, self.history.cells), aim * np.sign(weight))
        return _Sum(self.models[key], weight, certain)

    def _fitted(self, y: Floats, aim: float = 0) -> Posterior | None:
        if np.isfinite(y).sum() < FEWEST_RUNS:
            return None
        inputs = self.space.scaled(self.history.points)
        return Posterior(inputs, self.space.origins, y, self.random, aim)

    def _margins(
        self, own: _Sum, points: Floats, limit: Floats | float, measured: bool = False
    ) -> tuple[Floats, Floats]:
        """By how much a sum lies above a limit, and the deviation of that, in the model's units."""
        rest = limit - total(own.certain, self.space.cells(points)) + np.zeros((1, len(points)))
        if own.model is None:
            size = np.ptp(total(own.certain, self.space.cells(self.points))) or 1.0
            return -rest, np.full_like(rest, 1e-3 * size)
        means, doubts = own.model.moments(self.space.scaled(points))
        margins = np.sign(own.weight) * (means - own.model.transformed(rest / own.weight))
        return margins, np.hypot(doubts, own.model.noises * measured)

    def _log_chance(self, points: Floats, measured: bool) -> Floats:
        """That a run succeeds and meets the requirements. A chance needs room for the noise."""
        logs = np.zeros((1, len(points)))
        for own, demand in self.demands:
            assert own.model is not None
            chance = 0.5 if measured or demand.chance is None else demand.chance
            room = own.model.noises * special.ndtri(1 - (1 - chance) / len(demand.sides))
            sides = []
            for sign, limit in zip((1, -1), self.history.limits(demand), strict=True):
                if np.isfinite(limit):
                    margins, deviations = self._margins(own, points, limit, measured)
                    sides.append((sign * margins - room * (chance != 0.5)) / deviations)
            nearer, other = np.sort(sides, axis=0) if len(sides) == 2 else (sides[0], np.inf)
            inside, beyond = special.log_ndtr(nearer), special.log_ndtr(-other)
            logs = (
                logs + inside + np.log(np.maximum(-np.expm1(np.minimum(beyond - inside, 0)), 1e-9))
            )
        if self.success:
            margins, deviations = self._margins(_Sum(self.success, 1, ()), points, 0.5, True)
            logs = logs + special.log_ndtr(margins / deviations)
        return logs

    def _find_best(self) -> None:
        """For each draw, the best mean among the runs that the plan allows, believed ones too."""
        if not self.is_informed:
            self.order = np.arange(len(self.points))
            return
        (model, weight, certain), cells = self.goal, self.space.cells(self.points)
        values = np.zeros((1, len(self.points))) + total(certain, cells)
        if model:
            values = values + weight * model.restored(
                model.moments(self.space.scaled(self.points))[0]
            )
        values, allowed = self.sign * values, self.space.allows(self.points)
        allowed &= np.exp(self._log_chance(self.points, measured=False)).mean(axis=0) > 0.5
        allowed[: len(self.history.failed)] &= ~self.history.failed
        for each in self.space.plan.requirements:
            if each.over == "each" and not self.history.split(each.terms)[0]:
                (low, high), own = self.history.limits(each), total(each.terms, cells)
                allowed &= (low <= own) & (own <= high)
        self.order = np.lexsort([-values.mean(axis=0), ~allowed])
        """The runs, from the best to the worst."""
        self.best = np.where(allowed, values, -np.inf).max(axis=1, keepdims=True)
        if not (allowed.any() or self.demands):  # with them, the first aim is to meet them
            self.best = values.min(axis=1, keepdims=True)

    def _from_leader(self, points: Floats) -> Floats:
        """The mean squared difference from the best run's inputs, in ranges."""
        space = self.space
        lengths = np.where(np.bincount(space.origins)[space.origins] == 1, 1, INDICATOR**2 / 2)
        differences = space.scaled(points) - space.scaled(self.leader)
        return np.asarray(differences**2 @ lengths / (space.origins.max() + 1))

    def _spread(self, points: Floats) -> Floats:
        """The maximum projection criterion (Joseph, Gul and Ba): a run is to differ from every
        other in each input, since it is not yet known which of them matter."""
        if not len(self.points):
            return self.random.random(len(points))
        scaled, counts = self.space.scaled(points), np.bincount(self.space.origins)
        shares = 1 / np.minimum(counts, 2)[self.space.origins]  # two indicators differ, or none
        closeness = [
            -2 * np.log(np.abs(scaled - run) + 0.2) @ shares
            for run in self.space.scaled(self.points)
        ]
        return np.asarray(-np.logaddexp.reduce(closeness, axis=0))


def _log_improvement(z: Floats) -> Floats:
    """log E max(z + N(0, 1), 0), which stays finite far below 0."""
    low = np.clip(z, -1e4, 0)
    below = np.log1p(low * np.sqrt(np.pi / 2) * special.erfcx(-low / np.sqrt(2))) - low**2 / 2
    high = np.maximum(z, 0)
    above = np.log(np.exp(-(high**2) / 2) + np.sqrt(2 * np.pi) * high * special.ndtr(high))
    return np.asarray(np.where(z < 0, below, above) - np.log(2 * np.pi) / 2)
