"""The first fit's spreads and quantiles, which hold as often as they say on rows like the data."""

from dataclasses import replace

import numpy as np

from optmlm._utils.arrays import Floats
from optmlm.surrogate.fitted import TrainingRows, supported_levels
from optmlm.surrogate.fitting.least_squares import Sample, pruned
from optmlm.surrogate.followed.held_out import HeldOut
from optmlm.surrogate.ridges import Ridges

STIFFNESS = 1e-3
NARROWEST, WIDEST = 0.25, 4
"""As multiples of the usual spread."""
NEGLIGIBLE = 0.01
"""Of the mean weight."""


def with_calibrated_spreads(
    ridges: Ridges, sample: Sample, held_out: HeldOut, misses: Floats, training: TrainingRows
) -> tuple[Ridges, Floats, Floats]:
    """Also the levels that the rows support, and the quantile at each, in spreads.

    The sample has the followed model's spreads, first at the held-out rows. There the pieces add
    their `misses` to that model's errors."""
    n_rows, n_targets = misses.shape
    # Tuning on these rows flatters the mean's error, and not the noise.
    widening = 1 + np.maximum(held_out.widening - 1, 0) * (1 - held_out.noise_share) ** 2
    errors = held_out.errors(training) / training.target_scale / held_out.widening * widening
    wanted = np.sqrt(sample.values**2 + np.mean(misses**2, axis=0)) + 1e-12
    usual = np.median(wanted[:n_rows], axis=0)
    shares = (wanted / usual).clip(NARROWEST, WIDEST)
    weights = sample.weights / shares.mean(axis=1)
    shape = pruned(
        ridges, Sample(sample.points, shares, weights / weights.sum(), STIFFNESS), -np.inf
    )
    fitted = shape(sample.points)
    lowest = fitted[sample.weights > NEGLIGIBLE * sample.weights.mean()].min(axis=0)
    raised = np.maximum(NARROWEST - lowest, 0) / (1 - NARROWEST)

    scores = (errors + misses) / (fitted[:n_rows] + raised)
    # In the followed model's own unit, so that the factors also suit its spreads.
    ours, theirs = (
        _width(each) for each in (scores, held_out.errors(training) / (held_out.spreads + 1e-300))
    )
    unit = ours / np.where(theirs > 0.5, theirs, 2.56) + 1e-12
    spreads = shape.coefficients * unit
    spreads[0] += raised * unit
    count = max(round(held_out.worth * n_rows), 2)
    levels = supported_levels(count)
    places = ((levels * (count + 1) - 0.5) / count).clip(0, 1)
    factors = np.quantile(scores / unit, places, axis=0, method="hazen")
    coefficients = np.hstack([ridges.coefficients[:, :n_targets], spreads])
    return replace(ridges, coefficients=coefficients), levels, factors


def _width(scores: Floats) -> Floats:
    return np.asarray(np.ptp(np.quantile(scores, [0.1, 0.9], axis=0), axis=0))
