"""The followed models' part in `optimize`: they judge answers, and show where to refine."""

from time import perf_counter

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
        self.seconds = 0.0
        """That the last refinement took, which no deadline can cut short."""
        blocks = [each.block for each in compiled.blocks]
        useful = any(block.encoded.imitates and len(block.rows) <= MOST_ROWS for block in blocks)
        useful &= all(block.encoded.can_ask and block.results for block in blocks)
        self.search = LocalSearch(compiled) if useful and compiled.is_linear else None

    def explore(self, deadline: Deadline, row: Floats | None) -> list[Encoding] | None:
        """Encodings that are right around the best point that a local search finds, or else around
        the best training row."""
        if not (self.search and (found := self.search.explore(deadline, row))):
            return None
        as_it_is = [] if row is None else self.search.climb([row], Deadline(0))
        self.best = min(found[:1] + as_it_is, key=lambda each: each.rank)
        starts = [self.best.x] * len(found) + [each.x for each in found]
        return self._refined([], [self.best.x], self.search.rivals(starts, deadline))

    def learn_from(
        self, answers: list[Floats], deadline: Deadline, better: list[Floats]
    ) -> list[Encoding]:
        """Encodings that are also right at these answers, which the models did not bear out, and
        at points that are known to be `better`."""
        candidates, rivals = [*better], []
        for x in answers if self.search else ():
            assert self.search is not None
            climbed = self.search.climb([x], deadline)
            if climbed and (self.best is None or climbed[0].rank < self.best.rank):
                self.best = climbed[0]
                candidates.append(self.best.x)
            rivals += self.search.rivals([x, self.best.x] if self.best else [x], deadline)
        return self._refined(answers, candidates, rivals)

    def corrected(self, x: Floats, margin: float | None) -> list[Encoding]:
        """Encodings that are moved to meet the followed models here, with a margin to the safe
        side. Without one, they meet them exactly."""
        wanted = self.compiled.monotonicity * (np.nan if margin is None else 1)
        return [
            each.block.encoded.corrected(each.table([x]), wanted[each.results], margin or 0)
            if each.is_judged
            else each.block.encoded
            for each in self.compiled.blocks
        ]

    def disagreement(self, x: Floats) -> tuple[float, float] | None:
        """The largest difference in a result that the user's model uses, in spreads. Also the
        largest by which that model may gain."""
        sizes, gains = [], []
        for each in self.compiled.blocks:
            if (encoded := each.block.encoded).imitates and encoded.can_ask:
                wanted = self.compiled.monotonicity[each.results]
                misses = encoded.disagreement(each.table([x]), wanted)
                sizes.append(np.abs(misses)[wanted != 0].max(initial=0))
                gains.append(np.abs(misses)[~(misses * wanted <= 0)].max(initial=0))
        return (float(max(sizes)), float(max(gains))) if sizes else None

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

    def _refined(self, *points: list[Floats]) -> list[Encoding]:
        wanted, started = self.compiled.monotonicity, perf_counter()
        refined = [
            each.block.encoded.refined(Focus(wanted[each.results], *map(each.table, points)))
            for each in self.compiled.blocks
        ]
        self.seconds = perf_counter() - started
        return refined
