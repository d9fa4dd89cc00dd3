"""Tuning every design for every target, and giving each its share of the blend."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize

from optmlm._utils import progress
from optmlm._utils.arrays import Floats
from optmlm.mlm.fitting.adaptive.designs import DESIGNS, Design
from optmlm.mlm.fitting.adaptive.objective import Evaluation, Objective, Tuned
from optmlm.mlm.fitting.adaptive.pairs import Parameters, Rows
from optmlm.mlm.fitting.adaptive.transforms import TargetScale
from optmlm.parallel import run_tasks

STEPS = 30
ROWS_A_DIRECTION_ENTRY = 5
"""With fewer rows than this for each entry of its directions, a design is not tried."""
ERROR_POWER = 4
"""A share is in proportion to 1 / (left-out squared error) ** this."""
LEAST_SHARE = 0.1
"""Of the greatest. A term below it would cost more time than it adds accuracy."""


class Candidate(NamedTuple):
    target: int
    share: float
    scale: TargetScale
    tuned: Tuned
    freedom: float
    """About how many parameters the rows decided: the squared distance from the priors' means."""


def candidates(rows: Rows, scales: list[TargetScale], n_jobs: int | None) -> list[Candidate]:
    """The terms that are worth fitting to all rows. No target's terms depend on another's."""
    room = len(rows.sample) / (ROWS_A_DIRECTION_ENTRY * len(rows.origins))
    designs = [design for design in DESIGNS if design.n_directions <= room]
    tasks = [(target, design) for target in range(len(scales)) for design in designs]
    searches = run_tasks(partial(_search, rows, scales), tasks, n_jobs)
    found, kept = list(progress.track(searches, "Learning the metric", len(tasks))), []
    for start in range(0, len(found), len(designs)):
        rivals, losses = zip(*found[start : start + len(designs)], strict=True)
        shares = np.exp(min(losses) - np.array(losses))
        shares[shares < LEAST_SHARE] = 0
        shared = zip(rivals, (shares / shares.sum()).tolist(), strict=True)
        kept += [each._replace(share=share) for each, share in shared if share]
    return kept


def _search(
    rows: Rows, scales: list[TargetScale], task: tuple[int, Design]
) -> tuple[Candidate, float]:
    """The most probable model of one design, and minus the log of its unnormalised share."""
    target, design = task
    y, weights, scale = rows.sample.targets[:, target], rows.sample.weights, scales[target]
    best, freedom = _most_probable(Objective(rows, design, y, scale))
    tuned = best.tuned()
    errors = scale.link(tuned.skew, tuned.left_out, y, weights)(tuned.left_out) - y
    error = np.average((errors / scale.unit) ** 2, weights=weights) + 1e-30
    # The directions are fitted to these same rows, and Akaike's correction charges for that.
    charge = 2 * tuned.kernel.directions.size / len(y)
    candidate = Candidate(target, 1.0, scale, tuned, freedom)
    return candidate, float(ERROR_POWER * (np.log(error) + charge))


def _most_probable(objective: Objective) -> tuple[Evaluation, float]:
    """The best point, and its squared distance from the priors' means."""
    priors = objective.priors()
    each, sizes = zip(*priors.values(), strict=True)
    means, deviations, lowest, highest = np.repeat(each, sizes, axis=0).T
    units, names = np.minimum(deviations, 1), np.repeat(list(priors), sizes)

    def parameters(steps: Floats) -> Parameters:
        return dict(zip(priors, np.split(means + units * steps, np.cumsum(sizes)), strict=False))

    def penalised(steps: Floats) -> tuple[float, Floats]:
        scores = steps * units / deviations
        try:
            with np.errstate(over="raise", invalid="raise", divide="raise"):
                here = Evaluation(objective, parameters(steps))
                gradients = here.gradients()
        except (linalg.LinAlgError, FloatingPointError):
            return 1e3 * len(objective.y), np.zeros_like(steps)  # the line search then backs off
        gradient = np.hstack([gradients[name] for name in priors])
        return here.value + scores @ scores / 2, (gradient + scores / deviations) * units

    # At zero, the directions have no gradient. Any other fixed start would do.
    start = np.where(names == "directions", 0.4 * np.sin(np.arange(len(names)) ** 2), 0)
    limits = optimize.Bounds((lowest - means) / units, (highest - means) / units)
    # A fixed number of steps is part of the method: the last digits would buy no accuracy.
    options = {"maxiter": STEPS, "maxfun": STEPS + STEPS // 3, "maxcor": STEPS}
    found = optimize.minimize(penalised, start, jac=True, bounds=limits, options=options)
    freedom = float(np.sum((found.x * units / deviations) ** 2))
    return Evaluation(objective, parameters(found.x)), freedom
