"""The followed models' part in `optimize`: they judge answers, and show where to refine."""

import numpy as np

from optmlm._utils.arrays import Floats
from optmlm.decision.compiled import CompiledModel
from optmlm.decision.local_search import Candidate, LocalSearch
from optmlm.embedding.encodings.base import Encoding, Focus
from optmlm.results import Model
from optmlm.solvers.run import Deadline

MOST_ROWS = 50
"""Of a table for which a local search is worth its time."""
SINGLE_PRECISION, TABULATED = 1e-5, 2e-6
"""How far results may be from the model's own, beside their size."""


class Refiner:
    """`best` is the best point so far by the followed models, if a search could be made."""

    def __init__(self, compiled: CompiledModel) -> None:
        self.compiled = compiled
        self.best: Candidate | None = None
        blocks = [each.block for each in compiled.blocks]
        useful = any(block.encoded.imitates and len(block.rows) <= MOST_ROWS for block in blocks)
        useful &= all(block.encoded.can_ask and block.results for block in blocks)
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
            if (encoded := each.block.encoded).imitates and encoded.can_ask:
                wanted = self.compiled.monotonicity[each.results]
                misses = encoded.disagreement(each.table([x]), wanted)
                differences.append(misses[wanted != 0].max(initial=0))
        return float(max(differences)) if differences else None

    def mismatch(self, x: Floats) -> tuple[Model, str] | None:
        """A block that does not imitate, and whose results here are not its model's own."""
        for each in self.compiled.blocks:
            encoded, rows = each.block.encoded, each.block.rows
            if encoded.imitates or not each.results.size:
                continue
            ours, theirs = x[each.results], encoded.results(each.table([x]))
            misses = np.abs(ours - theirs) / (encoded.scale + np.abs(theirs))
            row, result = np.unravel_index(misses.argmax(), misses.shape)
            if not misses[row, result] <= (SINGLE_PRECISION if encoded.exact else TABULATED):
                name = self.compiled.form.variables[each.results[row, result]].name
                return each.block, (
                    f"{name} is {ours[row, result]:.7g}, and {encoded.model_name} gives "
                    f"{theirs[row, result]:.7g}{rows.place(int(row))}"
                )
        return None

    def rank(self, x: Floats) -> tuple[float, float]:
        """Lower is better: first by the miss of the user's rows, then by the objective."""
        judged = self.search.climb([x], Deadline(0)) if self.search else []
        return judged[0].rank if judged else (np.inf, np.inf)

    def _refined(self, *points: list[Floats]) -> list[Encoding]:
        wanted = self.compiled.monotonicity
        return [
            each.block.encoded.refined(Focus(wanted[each.results], *map(each.table, points)))
            for each in self.compiled.blocks
        ]
