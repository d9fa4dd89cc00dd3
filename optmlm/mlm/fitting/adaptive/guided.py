"""Tuning many targets, each from where the search for the cleanest one ended.

Most steps of a search from the start go to the *shape*: how smooth and how noisy the target is.
One table's targets tend to share that, even if they depend on different inputs. So only the shape
is handed on, and each target still learns all of its own parameters.
"""

from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple, Self

import numpy as np

from optmlm._utils import progress
from optmlm.mlm.fitting.adaptive.blocks import (
    SCATTERED_ROWS,
    Block,
    Parameters,
    TuningRows,
    scattered,
)
from optmlm.mlm.fitting.adaptive.designs import DESIGNS, Design
from optmlm.mlm.fitting.adaptive.objective import Evaluation
from optmlm.mlm.fitting.adaptive.tuner import PILOT_STEPS, Candidate, Descent, Tuner, TuningRound
from optmlm.mlm.fitting.tuning import best_smoothing
from optmlm.mlm.metric import Metric
from optmlm.parallel import run_tasks

FEWEST_TARGETS, FEWEST_ROWS = 4, 2 * SCATTERED_ROWS
SHAPE = "exponent", "softening", "amplitude", "noise", "wave_amplitude", "wave_decay"
WEIGHTS = "column_weights", "weights"
GUIDED_PILOT_STEPS, FIRST, SECOND = 14, TuningRound(240, 8), TuningRound(340, 14)
SETTLED, OUTRUN, ASTRAY = 0.06, 0.15, 2.0
"""Differences in the log of the left-out error. A search ends if its first round gains less than
`SETTLED`. One that trails by `OUTRUN` may be given up, and by `ASTRAY` is started afresh."""
MISLED = 5.0
"""If a pilot from the priors ends likelier by so much, in the log, the guide is not followed."""


class Guide(NamedTuple):
    """What one design came to for the cleanest target."""

    loss: float
    design: Design
    shape: Parameters


def guided(tuner: Tuner) -> Tuner:
    """A tuner that shares work among the targets, if they and the rows are many."""
    if len(tuner.scales) < FEWEST_TARGETS or len(tuner.rows[0].sample) < FEWEST_ROWS:
        return tuner
    # A search adds noise to a shape more readily than it takes noise away.
    cleanest = int(np.argmin([_noise(rows, target) for target, rows in enumerate(tuner.rows)]))
    guides = []
    for design in progress.track(tuner.designs, "Learning the smoothness", len(tuner.designs)):
        descent = tuner.descent(cleanest, design)
        loss = descent.drafted().loss
        guides.append(Guide(loss, design, _groups(descent, SHAPE)))
    return GuidedTuner(tuner.rows, tuner.scales, tuner.n_jobs, sorted(guides, key=lambda g: g.loss))


def _groups(descent: Descent, kinds: tuple[str, ...]) -> Parameters:
    names = (name for name in descent.priors if name.startswith(kinds))
    return {name: descent.point[descent.names == name] for name in names}


def _noise(rows: TuningRows, target: int) -> float:
    few = rows.sample[scattered(rows).members]
    few = replace(few, targets=few.targets[:, [target]])
    metric = Metric.euclidean(len(rows.origins))
    return best_smoothing(few, metric) if np.ptp(few.targets) else np.inf


class _Entry(NamedTuple):
    """A search at the start of a round."""

    descent: Descent
    blocks: list[Block]
    loss: float

    @classmethod
    def of(cls, descent: Descent, each: TuningRound) -> Self:
        whole = descent.objective.rows.whole
        blocks = [whole] if whole else descent.blocks_for(each)
        try:
            return cls(descent, blocks, descent.evaluation(blocks).loss)
        except np.linalg.LinAlgError:  # the descent will retreat
            return cls(descent, blocks, np.inf)

    def finish(self, n_steps: int) -> Evaluation:
        self.descent.descend(self.blocks, n_steps)
        return self.descent.evaluation(self.blocks)


@dataclass(frozen=True)
class GuidedTuner(Tuner):
    guides: list[Guide]
    """The best comes first."""

    def drafts(self) -> list[Candidate]:
        found = run_tasks(self._tuned, range(len(self.scales)), self.n_jobs)
        return list(chain(*progress.track(found, "Learning the metric", len(self.scales))))

    def refined(self, drafts: list[Candidate]) -> list[Candidate]:
        """They have had all the rounds that they need."""
        return drafts

    def _tuned(self, target: int) -> list[Candidate]:
        wide, pilot = [scattered(self.rows[target])], self.descent(target, DESIGNS[0])
        # A smooth shape misses inputs that act at short range, so an unguided pilot weighs them.
        unguided, descents, costs = pilot.descend(wide, PILOT_STEPS), [], {}
        for _, design, shape in self.guides:
            descents.append(descent := self.descent(target, design))
            for name, values in (shape | _groups(pilot, WEIGHTS)).items():
                if name in descent.priors:
                    descent.point[descent.names == name] = values
            costs[design] = descent.descend(wide, GUIDED_PILOT_STEPS)
        if unguided < costs[DESIGNS[0]] - MISLED:
            drafts = [self._draft((target, design)) for design in self.designs]
            return drafts if self.exact else list(map(self._refined, drafts))
        return _raced(self._entries(descents))

    def _entries(self, descents: list[Descent]) -> list[_Entry]:
        *entries, last = (_Entry.of(descent, FIRST) for descent in descents)
        best = min(entry.loss for entry in (*entries, last))
        for place, (descent, _, loss) in enumerate(entries):
            if loss > best + ASTRAY:
                (fresh := self.descent(descent.target, descent.objective.design)).drafted()
                entries[place] = _Entry.of(fresh, FIRST)
        if last.loss < best + OUTRUN:  # where all do alike, their blend gains most
            return [*entries, last]
        # Early leads mislead, so the guide's best two stay beside the target's own.
        second = sorted(entry.loss for entry in entries)[1]
        return entries[:2] + [entry for entry in entries[2:] if entry.loss <= second]


def _raced(entries: list[_Entry]) -> list[Candidate]:
    """Of those that have not settled after one round, the best two get another, and any as good."""
    found, going = [], []
    for entry in entries:
        if (here := entry.finish(FIRST.n_steps)).loss < entry.loss - SETTLED:
            going.append(_Entry.of(entry.descent, SECOND))
        else:
            found.append(entry.descent.candidate(here))
    going.sort(key=lambda entry: entry.loss)
    going[2:] = [entry for entry in going[2:] if entry.loss < going[0].loss + OUTRUN]
    return found + [entry.descent.candidate(entry.finish(SECOND.n_steps)) for entry in going]
