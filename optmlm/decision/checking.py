"""The followed models' part in `optimize`: they judge answers, and sharpen their surrogates.

A point is a vector of values for the outline's columns.
"""

from collections import Counter
from typing import Any

import numpy as np

from optmlm._utils.arrays import Floats
from optmlm.decision.outline import Outline
from optmlm.decision.scouting import Scout
from optmlm.decision.stepping import Find
from optmlm.solvers.session import Deadline
from optmlm.surrogate import Surrogate
from optmlm.surrogate.fitted import FittedSurrogate
from optmlm.surrogate.sharpening import Sharpener

LEAST_SPREAD = 0.01
"""In deviations, for data without noise."""


class Checker:
    """`start` is the best point so far by the followed models, if a search could be made."""

    def __init__(self, outline: Outline) -> None:
        self.outline = outline
        self.start: Find | None = None
        surrogates = [place.block.surrogate for place in outline.places]
        followed: list[Any] = [surrogate.followed() for surrogate in surrogates]
        self.pairs = [pair for pair in zip(outline.places, followed, strict=True) if pair[1]]
        uses = Counter(map(id, surrogates))
        self.sharpeners = {
            (key := id(place.block.surrogate)): Sharpener(place.block.fitted, each, uses[key])
            for place, each in self.pairs
        }
        searchable = outline.form.problem_class.linear and all(followed)
        self.scout = Scout(outline, followed) if searchable else None

    def explore(self, deadline: Deadline) -> None:
        if self.scout and (finds := self.scout.explore(deadline)):
            self._start_at(finds[0])
            self._follow_rivals([finds[0].x] * len(finds) + [find.x for find in finds], deadline)

    def learn_from(self, x: Floats, deadline: Deadline) -> None:
        """Of an answer that the followed models did not bear out."""
        climbed = self.scout.climb([x], deadline) if self.scout else []
        if climbed and (self.start is None or climbed[0].rank < self.start.rank):
            self._start_at(climbed[0])
        self._pin(x, candidate=False)
        self._follow_rivals([x, self.start.x] if self.start else [x], deadline)

    def sharpened(self, surrogate: Surrogate) -> FittedSurrogate:
        sharpener = self.sharpeners.get(id(surrogate))
        return sharpener.sharpened() if sharpener else surrogate.fitted_

    def disagreement(self, x: Floats) -> float | None:
        """The largest difference in a result that the user's model uses, in spreads."""
        gaps = []
        for place, followed in self.pairs:
            fitted, row = place.block.fitted, place.block.table_of(x[None, place.inputs])
            [theirs], [ours] = followed(row), fitted.inside(fitted.training.scaled(row))
            spreads = np.tile(np.maximum(np.split(theirs, 2)[1], LEAST_SPREAD), 2)
            # `pulls` sees only linear terms.
            used = (self.outline.pulls(place) != 0) | (not self.outline.form.problem_class.linear)
            gaps.append(float((np.abs(ours - theirs) / spreads)[used].max(initial=0)))
        return max(gaps, default=None)

    def rank(self, x: Floats) -> tuple[float, float]:
        """Lower is better: first by the miss of the user's rows, then by the objective."""
        finds = self.scout.climb([x], Deadline(0)) if self.scout else []
        return finds[0].rank if finds else (np.inf, np.inf)

    def _start_at(self, find: Find) -> None:
        self.start = find
        self._pin(find.x, candidate=True)

    def _pin(self, x: Floats, candidate: bool) -> None:
        for place, _ in self.pairs:
            row = place.block.table_of(x[None, place.inputs])
            self.sharpeners[id(place.block.surrogate)].pin(row, candidate)

    def _follow_rivals(self, points: list[Floats], deadline: Deadline) -> None:
        rivals = np.array(self.scout.rivals(points, deadline) if self.scout else [])
        for place, _ in self.pairs if len(rivals) else ():
            rows = place.block.table_of(rivals[:, place.inputs])
            self.sharpeners[id(place.block.surrogate)].follow(rows)
