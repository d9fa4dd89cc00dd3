"""Tuning every design for every target."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize

from optmlm._utils import progress
from optmlm._utils.arrays import Floats
from optmlm.mlm.fitting.adaptive.blocks import (
    Block,
    Parameters,
    TuningRows,
    neighbourhoods,
    scattered,
)
from optmlm.mlm.fitting.adaptive.designs import DESIGNS, Design
from optmlm.mlm.fitting.adaptive.objective import Evaluation, Objective, Tuned
from optmlm.mlm.fitting.adaptive.transforms import TargetScale
from optmlm.parallel import run_tasks


class TuningRound(NamedTuple):
    """Each round forms its blocks anew, in the metric that the last one found."""

    block_rows: int
    n_steps: int
    stride: int = 1
    """With 2, a round takes every second block, which is enough while far from the optimum."""


# A fixed number of steps is part of the method: the last digits would buy no accuracy.
WHOLE_STEPS, PILOT_STEPS, TRIAL_STEPS = 30, 10, 20
DRAFT = TuningRound(125, 10, stride=2), TuningRound(125, 12)
REFINEMENT = TuningRound(340, 8), TuningRound(340, 14)
THREADED_ROWS = 250
MOST_RETREATS = 10
"""Each goes half of the way back to the priors' means."""
ROWS_A_DIRECTION_ENTRY = 5
"""With fewer rows than this for each entry of its directions, a design is not tried."""


class Candidate(NamedTuple):
    target: int
    scale: TargetScale
    design: Design
    tuned: Tuned
    point: Floats
    """Where the search stands."""
    freedom: float
    """About how many parameters the rows decided: the squared distance from the priors' means."""


@dataclass(frozen=True)
class Tuner:
    rows: list[TuningRows]
    """For each target: the same rows, perhaps with other logarithms."""
    scales: list[TargetScale]
    n_jobs: int | None

    @property
    def exact(self) -> bool:
        """Whether the rows fit in one block."""
        return self.rows[0].whole is not None

    @property
    def designs(self) -> list[Design]:
        room = len(self.rows[0].sample) / (ROWS_A_DIRECTION_ENTRY * len(self.rows[0].origins))
        return [design for design in DESIGNS if design.n_directions <= room]

    def drafts(self) -> list[Candidate]:
        """Each target's designs, tuned on small blocks. Rows that fit in one block need no more."""
        tasks = [(target, design) for target in range(len(self.scales)) for design in self.designs]
        # On small blocks, threads would only queue for the interpreter.
        threads = self.exact and len(self.rows[0].sample) >= THREADED_ROWS
        found = run_tasks(self._draft, tasks, self.n_jobs, threads=threads)
        return list(progress.track(found, "Learning the metric", len(tasks)))

    def refined(self, drafts: list[Candidate]) -> list[Candidate]:
        """Tuned further, on large blocks."""
        found = run_tasks(self._refined, drafts, self.n_jobs)
        return list(progress.track(found, "Refining the metric", len(drafts)))

    def descent(self, target: int, design: Design) -> "Descent":
        return Descent(self.rows[target], self.scales[target], target, design)

    def _draft(self, task: tuple[int, Design]) -> Candidate:
        target, design = task
        descent = self.descent(target, design)
        if whole := self.rows[target].whole:
            descent.descend([whole], WHOLE_STEPS)
            return descent.candidate(descent.evaluation([whole]))
        return descent.candidate(descent.drafted())

    def _refined(self, draft: Candidate) -> Candidate:
        descent = self.descent(draft.target, draft.design)
        descent.point = draft.point
        return descent.candidate(descent.go_through(REFINEMENT))


def trial_cost(rows: TuningRows, target: int) -> float:
    """Minus the log posterior of a quick fit to a few rows, in the units of their target."""
    y = rows.sample.targets[:, target]
    scale, blocks = TargetScale.of(y, rows.sample.weights), [scattered(rows)]
    descent = Descent(rows, scale, target, DESIGNS[0])
    return descent.descend(blocks, TRIAL_STEPS) + (len(y) - 1) * float(np.log(scale.unit))


class Descent:
    """The way to the most probable parameters. Each descent starts where the last one ended."""

    def __init__(self, rows: TuningRows, scale: TargetScale, target: int, design: Design) -> None:
        self.objective = Objective(rows, design, rows.sample.targets[:, target], scale)
        self.target, self.priors = target, self.objective.priors()
        self.failure = 1e3 * len(self.objective.y)  # above any value, so a line search backs off
        each, self.sizes = zip(*self.priors.values(), strict=True)
        self.means, self.deviations, lowest, highest = np.repeat(each, self.sizes, axis=0).T
        self.names = np.repeat(list(self.priors), self.sizes)
        self.units = np.minimum(self.deviations, 1)
        self.limits = optimize.Bounds(*((np.array([lowest, highest]) - self.means) / self.units))
        # At zero, the directions have no gradient. Any other fixed start would do.
        oblique = self.names == "directions"
        self.point = np.where(oblique, 0.4 * np.sin(np.arange(len(oblique)) ** 2), 0)

    def blocks_for(self, each: TuningRound) -> list[Block]:
        wide = scattered(rows := self.objective.rows)
        near = neighbourhoods(rows, self.evaluation([wide]).places, each.block_rows)
        return [wide, *near[:: each.stride]]

    def drafted(self) -> Evaluation:
        self.descend([scattered(self.objective.rows)], PILOT_STEPS)
        return self.go_through(DRAFT)

    def go_through(self, rounds: tuple[TuningRound, ...]) -> Evaluation:
        for each in rounds:
            self.descend(blocks := self.blocks_for(each), each.n_steps)
        return self.evaluation(blocks)

    def descend(self, blocks: list[Block], n_steps: int) -> float:
        options = {"maxiter": n_steps, "maxfun": n_steps + n_steps // 3, "maxcor": n_steps}
        for _ in range(MOST_RETREATS):
            found = optimize.minimize(
                self._penalised,
                self.point,
                (blocks,),
                jac=True,
                bounds=self.limits,
                options=options,
            )
            if found.fun < self.failure:
                self.point = found.x
                return float(found.fun)
            # Extreme weights that suited the last blocks lose these ones' distances to rounding.
            self.point = self.point / 2
        return self.failure

    def evaluation(self, blocks: list[Block]) -> Evaluation:
        return Evaluation(self.objective, blocks, self._parameters(self.point))

    def candidate(self, here: Evaluation) -> Candidate:
        objective, tuned = self.objective, here.tuned()
        freedom = float(np.sum((self.point * self.units / self.deviations) ** 2))
        return Candidate(self.target, objective.scale, objective.design, tuned, self.point, freedom)

    def _parameters(self, point: Floats) -> Parameters:
        groups = np.split(self.means + self.units * point, np.cumsum(self.sizes))
        return dict(zip(self.priors, groups, strict=False))

    def _penalised(self, point: Floats, blocks: list[Block]) -> tuple[float, Floats]:
        scores = point * self.units / self.deviations
        try:
            with np.errstate(over="raise", invalid="raise", divide="raise"):
                here = Evaluation(self.objective, blocks, self._parameters(point))
                gradients = here.gradients()
        except (linalg.LinAlgError, FloatingPointError):
            return self.failure, np.zeros_like(point)
        gradient = np.hstack([gradients[name] for name in self.priors])
        return here.value + scores @ scores / 2, (gradient + scores / self.deviations) * self.units
