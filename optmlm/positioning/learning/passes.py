"""Calibration: locate a sample of tags, update the offsets and the noise, and repeat."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtri, fdtri

from optmlm._utils.arrays import Floats
from optmlm.positioning.calibration import Calibration
from optmlm.positioning.inputs import Survey
from optmlm.positioning.learning.noise import FEW_RESIDUALS, first_guess, fit_noise
from optmlm.positioning.learning.offsets import fit_offsets, missed_offsets
from optmlm.positioning.learning.residuals import (
    Residuals,
    persistence,
    row_weights,
    sample_rows,
)
from optmlm.positioning.learning.surveyed import sized_by_survey

FEWEST_TAGS = 5
"""In fewer, an offset cannot be told from a reflection."""
MOST_PASSES, SETTLED, NEARLY_SETTLED = 30, 0.02, 0.14
FROM_BELOW = 15.0
"""Many reflections can pass for wide noise round a large offset. So σ starts this many times too
small, and climbs to the first value that the residuals bear out."""
FEWEST_AGREEING = 0.25
"""Under a σ that is far too small, about this share of the spare ranges may agree by chance."""
UNSEEN = 2.0
"""Errors that persist at a place go together, and much of them looks like a move of the tag. The
regions allow for this many times as much again as the residuals show."""


@dataclass(frozen=True)
class Pass:
    calibration: Calibration
    freedom: float = 0.0
    """The degrees of freedom behind σ."""
    offset_freedom: float = 0.0
    persisting: float = 0.0
    """The share of the noise's variance that persists at a place."""
    noise: float = 0.0
    """The σ that the tags were fitted with: the lowest tenth's, if it differs by range."""
    change: float = 0.0
    """In σ, or as a share of it."""
    agreeing: float = 0.0
    """The share of the spare ranges that were kept."""


def calibrate(survey: Survey, sigma: Floats, loss: str, start: Calibration | None) -> Calibration:
    """Learn the offsets unless `start` has them, and the noise where neither it nor `sigma` does.
    `sigma` is (N, K), with NaN where it is not given."""
    found, rows = start or Calibration.of(0, survey.anchor_names), sample_rows(survey)
    estimate = bool((np.isnan(sigma) & np.isnan(found.sigma) & ~np.isnan(survey.ranges)).any())
    learn = start is None and (len(rows) >= FEWEST_TAGS or bool(survey.surveyed[rows].any()))
    if len(rows) and (learn or estimate):
        sample, given = _unbounded(survey.take(rows)), sigma[rows]
        last = _settled(found, sample, given, learn)
        moved = learn and (last.calibration.offset.any() or last.calibration.slope.any())
        if moved and _n_spare(sample) >= 2 * FEW_RESIDUALS:
            last = _closer(last, _settled(found, sample, given, False), sample, given)
        if estimate and loss == "squared":  # the outliers are kept, and so part of the noise
            last = _improved(last.calibration, sample, given, loss, False, False)
        if last.freedom:
            found = _widened(last, sample, given, estimate)
    return sized_by_survey(survey, sigma, loss, found) if survey.surveyed.any() else found


def _unbounded(sample: Survey) -> Survey:
    """A tag that its bounds hold back would pass that on to the offsets."""
    box = sample.bounds.copy()
    box[:, sample.free] = -np.inf, np.inf
    return replace(sample, bounds=box)


def _n_spare(sample: Survey) -> int:
    return int(np.isfinite(sample.ranges).sum() - len(sample.free) * (~sample.surveyed).sum())


def _settled(start: Calibration, sample: Survey, given: Floats, learn: bool) -> Pass:
    guess, many_places = first_guess(start.corrected(sample), given)
    below = FROM_BELOW if many_places and _n_spare(sample) >= 2 * FEW_RESIDUALS else 1
    level = np.full_like(start.sigma, guess / below)
    last, passes = Pass(replace(start, sigma=level, growth=0 * level)), []
    for _ in range(MOST_PASSES):
        last = _improved(last.calibration, sample, given, "robust", learn, many_places)
        if last.agreeing > 1.5 * FEWEST_AGREEING and last.freedom > FEW_RESIDUALS:
            passes.append(last)
        if last.change < SETTLED and last.agreeing > FEWEST_AGREEING:
            break
        if last.change < SETTLED:
            wider = replace(last.calibration, sigma=2 * last.calibration.sigma)
            last = replace(last, calibration=wider)
    # Where the climb all but stopped, and then went far on, it passed the noise of the good ranges.
    slow = [each for each in passes if each.change < NEARLY_SETTLED and 3 * each.noise < last.noise]
    return min(slow, key=lambda each: each.change, default=last)


def _closer(learned: Pass, plain: Pass, sample: Survey, given: Floats) -> Pass:
    """With few anchors, short reflections pass for wide noise round an offset, which then spoils
    the good ranges. So offsets must beat having none, at the σ that is given or the smaller."""
    noises = (each.calibration.noise(sample.ranges) for each in (learned, plain))
    sigma = np.where(np.isnan(given), np.minimum(*noises), given)
    return min(
        (learned, plain),
        key=lambda each: Residuals.of(each.calibration.corrected(sample), sigma).cost,
    )


def _widened(last: Pass, sample: Survey, given: Floats, estimate: bool) -> Calibration:
    """With the factor on the regions, and with the σ that was given in place of its estimate."""
    found, n_free = last.calibration, len(sample.free)
    heard = ~np.isnan(sample.ranges)
    if estimate:
        factor = _widening(n_free, last.freedom)
    else:  # only the offsets rest on few residuals, but the noise may be plainly more than given
        more = np.mean((found.noise(sample.ranges) / given)[heard] ** 2)
        factor = max(more * last.freedom / chdtri(last.freedom, 1e-4), 1)
        wider = _widening(n_free, max(last.offset_freedom, 2)) / factor
        found = replace(found, covariance=found.covariance * wider)
    told = heard.any(axis=0) & ~(heard & np.isnan(given)).any(axis=0)
    typical = np.where(heard, given, 0).sum(axis=0) / heard.sum(axis=0).clip(1)
    return replace(
        found,
        sigma=np.where(told, typical, found.sigma),
        growth=found.growth * ~told,
        widening=factor + UNSEEN * last.persisting * (1 if estimate else factor),
    )


def _improved(
    now: Calibration, sample: Survey, given: Floats, loss: str, learn: bool, many_places: bool
) -> Pass:
    # Until the offsets are known, a σ that is given may be too small to keep any range.
    sigma = np.fmax(given, now.noise(sample.ranges))
    fits = Residuals.of(now.corrected(sample), sigma, loss)
    if not fits.used.any():
        return Pass(now)
    nearness = fits.nearness()
    nearness[sample.surveyed] *= sample.surveyed  # a survey tells what its neighbours cannot
    nearness[:, sample.surveyed] *= sample.surveyed[:, None]
    # Rows are weighed by what persists with the offsets in, lest one place pass for many.
    persisting = with_offsets = persistence(nearness, fits.scores)
    if learn and now.offset.any():
        with_offsets = persistence(nearness, fits.scores_with(now.offset, now.slope))
    weights = row_weights(nearness, with_offsets)
    freedom, new, used_up = float(weights @ fits.freedom.sum(axis=1)), now, 0.0
    if learn:
        # At few places, only a σ that is given tells offsets from noise that persists.
        told = float(np.mean((given / sigma)[fits.used] ** 2))
        noise = None if many_places or np.isnan(told) else max(told, 1 - with_offsets)
        new, used_up = fit_offsets(fits, weights, now, persisting, noise)
    scores = fits.scores_with(now.offset - new.offset, now.slope - new.slope)
    left = max(1 - used_up / freedom, 0.01)
    level, growth = fit_noise(fits, scores, weights, sample.ranges, left, loss == "robust")
    missed = missed_offsets(fits) * (learn and many_places)
    new = replace(new, offset=new.offset + missed, sigma=level, growth=growth)
    changes = np.log(np.fmax(given, new.noise(sample.ranges)) / sigma), scores - fits.scores
    change = max(abs(each[fits.used]).mean() for each in changes) + missed.any()
    lowest, agreeing = np.quantile(sigma[fits.used], 0.1), fits.freedom.sum() / _n_spare(sample)
    return Pass(new, freedom, used_up, persisting, lowest, change, agreeing)


def _widening(n_free: int, freedom: float) -> float:
    """The factor on a covariance that keeps its 95% region true when σ is only an estimate."""
    return float(n_free * fdtri(n_free, max(freedom, 1), 0.95) / chdtri(n_free, 0.05))
