"""How far to trust each tag's best fit: its covariance and its status."""

from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np
from scipy.special import chdtri

from optmlm._utils.arrays import Floats, Indices
from optmlm.formulations.ranging import LONG
from optmlm.positioning.batch import Flags, PerTag, TagBatch, inverse, outer_sum
from optmlm.positioning.local_fits import LocalFit, fit_absolute
from optmlm.positioning.multistart import MARGIN, TIE, Candidates, multistart

MIRROR_MARGIN = 9.2
"""A mirror image is ruled out only if it is a hundredth as likely."""
ELSEWHERE = 6.0**2
"""A rival this many standard deviations away, squared, is another answer and not a nuance."""
IMPLAUSIBLE = 1e-6
MANY_RANGES = 5
"""From so many, ten or more choices fix a point, and too often one more range agrees by chance."""


class FixStatus(StrEnum):
    """How far a tag's position can be trusted. Each value equals its name as a string.

    Examples:
        Anchors on one line cannot tell one side of it from the other:

        >>> from optmlm import locate
        >>> from optmlm.positioning import FixStatus
        >>> fixes = locate([(0, 0), (3, 0), (6, 0)], [5, 4, 5], sigma=0.1)
        >>> fixes.status[0] == FixStatus.mirror
        True
    """

    ok = "ok"
    """The ranges agree, and no other position fits as well. Only this is a fix."""
    mirror = "mirror"
    """The anchors lie near a line or a plane, and a point on its other side fits as well."""
    ambiguous = "ambiguous"
    """Setting other ranges aside fits about as well elsewhere, or so many were set aside that the
    rest would fit wherever they meet."""
    inconsistent = "inconsistent"
    """The ranges disagree by more than their noise allows, or half of them were set aside."""
    not_converged = "not_converged"
    """The search ran out of steps."""
    too_few_ranges = "too_few_ranges"
    """The ranges do not settle a position, which is then NaN."""
    unchecked = "unchecked"
    """Too few ranges are to spare for a reflection among the kept ones to show."""


CODES = {status: code for code, status in enumerate(FixStatus)}


@dataclass(frozen=True)
class BatchFixes(PerTag):
    points: Floats
    covariances: Floats
    kept: Flags
    codes: Indices
    rivals: Floats


def solve_batch(batch: TagBatch, loss: str) -> BatchFixes:
    """Solve a batch, and judge its fits."""
    if loss == "absolute":
        return _moved_to_least_absolute(batch, solve_batch(batch, "robust"))
    n_free, n_ranges, _ = batch.anchors.shape
    best, found = multistart(batch, loss)
    offsets, distances, residuals = batch.measure(best.points)
    information = outer_sum(offsets, best.kept * (batch.precision / distances) ** 2)
    # Where the ranges say nothing of a direction, the bounds or the distances limit it.
    reach = distances.max(axis=0) + 1 / batch.precision.min(axis=0)
    vague = np.minimum(batch.upper - batch.lower, 100 * reach) ** -2.0
    covariances = inverse(information, vague + 1e-14 * np.trace(information))[0]
    blind = np.trace(covariances) > reach**2
    mirror, ambiguous, rivals, stretch = _rivals(batch, best, found, information)

    n_kept = best.kept.sum(axis=0)
    limits = chdtri(np.maximum(np.arange(n_ranges + 1) - n_free, 1), IMPLAUSIBLE)
    misfit = (best.kept * residuals**2).sum(axis=0) > limits[n_kept]
    unbounded = np.isinf([batch.lower, batch.upper]).all(axis=(0, 1))
    # With no range to spare, only bounds can choose between the two points that fit.
    too_few = (n_ranges == n_free) & (mirror | blind | unbounded | (n_kept < n_ranges))
    spare = n_kept - n_free
    reasons = {
        FixStatus.too_few_ranges: too_few,
        FixStatus.not_converged: ~best.converged,
        FixStatus.ambiguous: (spare < 1) & (n_kept < n_ranges),
        FixStatus.inconsistent: misfit | (2 * n_kept <= n_ranges),
        FixStatus.mirror: mirror | blind,
    }
    unchecked = spare < (2 if n_ranges >= MANY_RANGES else 1)
    otherwise = np.where(unchecked, CODES[FixStatus.unchecked], CODES[FixStatus.ok])
    otherwise[ambiguous] = CODES[FixStatus.ambiguous]
    codes = np.select(list(reasons.values()), [CODES[each] for each in reasons], otherwise)
    covariances += stretch[:, None] * stretch
    for values in (best.points, covariances, rivals):
        values[..., too_few] = np.nan
    return BatchFixes(best.points, covariances, best.kept | too_few, codes, rivals)


def _rivals(
    batch: TagBatch, best: LocalFit, found: Candidates, information: Floats
) -> tuple[Flags, Flags, Floats, Floats]:
    """Which tags have a mirror image, which another answer, and where the likeliest lies. Last,
    the way to the rival that adds most to the variance, times the root of its probability."""
    mirror, ambiguous = np.zeros((2, batch.n_tags), bool)
    rivals, stretch = np.full_like(best.points, np.nan), np.zeros_like(best.points)
    least_extra, most_weight = np.full(batch.n_tags, np.inf), np.zeros(batch.n_tags)
    # A reflection is no longer than the layout, so beside wide noise it is likelier than its price.
    rebate = (LONG**2 - 2 * np.log(batch.precision)).clip(0, LONG**2 - 1)
    for tags, fit in found:
        more_aside = best.kept[:, tags].astype(np.int8) - fit.kept
        extra_cost = fit.cost - best.cost[tags] - (rebate[:, tags] * more_aside).sum(axis=0)
        close = np.flatnonzero(extra_cost < MIRROR_MARGIN)
        tags, fit, extra_cost = tags[close], fit.take(close), extra_cost[close]
        way = fit.points - best.points[:, tags]
        apart = np.einsum("in,ijn,jn->n", way, information[..., tags], way)
        same_ranges = (fit.kept == best.kept[:, tags]).all(axis=0)
        image = same_ranges & (np.abs(way).max(axis=0) * batch.precision[0, tags] > 1)
        other = ~same_ranges & (extra_cost < MARGIN) & (apart > ELSEWHERE)
        mirror[tags] |= image
        ambiguous[tags] |= other
        likeliest = (image | other) & (extra_cost < least_extra[tags])
        least_extra[tags[likeliest]] = extra_cost[likeliest]
        rivals[:, tags[likeliest]] = fit.points[:, likeliest]
        chance = (image | (extra_cost < MARGIN)) / (1 + np.exp(extra_cost / 2))
        most = chance * apart > most_weight[tags]
        most_weight[tags[most]] = (chance * apart)[most]
        stretch[:, tags[most]] = (np.sqrt(chance) * way)[:, most]
    return mirror, ambiguous, rivals, stretch


def _moved_to_least_absolute(batch: TagBatch, robust: BatchFixes) -> BatchFixes:
    """The absolute loss has no test of its own for a bad range. So the robust fit judges, and the
    covariance grows by the way between the two."""
    tags = np.flatnonzero(robust.codes != CODES[FixStatus.too_few_ranges])
    if not len(tags):
        return robust
    part, points, codes = batch.take(tags), robust.points.copy(), robust.codes.copy()
    [fit], other = fit_absolute(part, points.take(tags, axis=1)), multistart(part, "absolute")[0]
    wins = np.flatnonzero(other.cost < fit.cost * (1 - TIE) - TIE)
    fit.put(wins, other.take(wins))
    points[:, tags], codes[tags[~fit.converged]] = fit.points, CODES[FixStatus.not_converged]
    way = points - robust.points
    covariances = robust.covariances + way[:, None] * way
    return replace(robust, points=points, covariances=covariances, codes=codes)
