"""The followed models' part in `optimize`: they judge answers, and show where to refine."""

import numpy as np

from optmlm._utils.arrays import Floats
from optmlm.decision.compiled import CompiledModel
from optmlm.decision.local_search import Candidate, LocalSearch
from optmlm.embedding.encodings.base import Encoding, Focus
from optmlm.solvers.run import Deadline


class Refiner:
    """`best` is the best point so far by the followed models, if a search could be made."""

    def __init__(self, compiled: CompiledModel) -> None:
        self.compiled = compiled
        self.best: Candidate | None = None
        encodings = [each.block.encoded for each in compiled.blocks]
        useful = not all(each.exact for each in encodings) and all(e.can_ask for e in encodings)
        self.search = LocalSearch(compiled) if useful and compiled.is_linear else None

    def explore(self, deadline: Deadline) -> list[Encoding] | None:
        """Encodings that are right around the best point that a local search finds."""
        if not (self.search and (found := self.search.explore(deadline))):
            return None
        self.best = found[0]
        starts = [self.best.x] * len(found) + [each.x for each in found]
        return self._refined([], [self.best.x], self.search.rivals(starts, deadline))

    def learn_from(self, answers: list[Floats], deadline: Deadline) -> list[Encoding]:
        """Encodings that are also right at these answers, which the models did not bear out."""
        if self.search is None:
            return self._refined(answers, [], [])
        candidates, rivals = [], []
        for x in answers:
            climbed = self.search.climb([x], deadline)
            if climbed and (self.best is None or climbed[0].rank < self.best.rank):
                self.best = climbed[0]
                candidates.append(self.best.x)
            rivals += self.search.rivals([x, self.best.x] if self.best else [x], deadline)
        return self._refined(answers, candidates, rivals)

    def disagreement(self, x: Floats) -> float | None:
        """The largest difference in a result that the user's model uses, in spreads."""
        differences = []
        for each in self.compiled.blocks:
            if (encoded := each.block.encoded).can_ask:
                used = self.compiled.monotonicity[each.results] != 0
                differences.append(encoded.disagreement(each.table([x]))[used].max(initial=0))
        return float(max(differences)) if differences else None

    def rank(self, x: Floats) -> tuple[float, float]:
        """Lower is better: first by the miss of the user's rows, then by the objective."""
        judged = self.search.climb([x], Deadline(0)) if self.search else []
        return judged[0].rank if judged else (np.inf, np.inf)

    def _refined(self, *points: list[Floats]) -> list[Encoding]:
        return [
            each.block.encoded.refined(Focus(*map(each.table, points)))
            for each in self.compiled.blocks
        ]
