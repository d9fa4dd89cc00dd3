"""One Gauss-Newton step on the offsets, with the tags' positions projected out.

A range is (1 + slope) · distance + offset + noise. An anchor's offset is a part of its own plus a
part that all share. Those two and the slope have normal priors, whose widths are the ones that
make the residuals likeliest, and are zero unless the residuals speak for them.
"""

from dataclasses import replace

import numpy as np

from optmlm._utils.arrays import Floats
from optmlm.formulations.ranging import LONG
from optmlm.positioning.batch import TINY
from optmlm.positioning.calibration import Calibration
from optmlm.positioning.learning.residuals import Residuals

WIDTHS = np.append(0, 2.0 ** np.arange(-5, 11))
"""The priors to choose from, in units of the noise."""
MOST_SLOPE = 0.05
"""The widest prior on the slope. With a wider one, it drifts along with the positions."""
EVIDENCE = 4.0
"""The fall in deviance for which a prior may have any width. Many residuals must show more, as
they would reveal any slight departure from the model."""
SHARED = 4.0
"""Whatever gives anchors errors of their own gives them a common one too, which some layouts hide.
So the common part's variance is at least this many times theirs."""
FEWEST_MISSES = 10


def fit_offsets(
    fits: Residuals, weights: Floats, now: Calibration, persisting: float, noise: float | None
) -> tuple[Calibration, float]:
    """New offsets for ranges that are corrected by those of `now`, and the degrees of freedom that
    they use up. `noise` is the scores' variance without any offsets, or None if it is unknown."""
    information, pull = _normal_equations(fits, weights)
    present = np.append(now.offset, now.slope[0])
    squares = weights @ np.square(fits.scores).sum(axis=1)
    squares += present @ (2 * pull + information @ present)
    pull = pull + information @ present
    freedom, unit = weights @ fits.freedom.sum(axis=1), np.median(fits.sigma[fits.used])

    own, common, slope = np.meshgrid(*[(WIDTHS * unit) ** 2] * 3, indexing="ij", sparse=True)
    price = (EVIDENCE + freedom / 100) * (np.sign(own) + np.sign(common) + np.sign(slope))
    common = common + SHARED * (own + persisting * unit**2)
    slope = np.minimum(slope / np.mean(fits.distances[fits.used]) ** 2, MOST_SLOPE**2)
    explained, volume = _evidence(information, pull, own, common, slope)
    left = np.maximum(squares - explained, 1e-9 * abs(squares) + TINY)
    deviance = (left / noise if noise else freedom * np.log(left)) + volume + price
    best = np.unravel_index(deviance.argmin(), deviance.shape)

    own, common, slope = (each[best] for each in np.broadcast_arrays(own, common, slope))
    prior = np.diag(np.append(np.full(len(now.offset), own), slope))
    prior[:-1, :-1] += common
    posterior = np.linalg.solve(np.eye(len(pull)) + prior @ information, prior)
    *offset, slope = posterior @ pull
    new = replace(
        now,
        offset=np.array(offset),
        slope=np.full_like(now.slope, np.clip(slope, -0.5, 0.5)),
        covariance=(noise or left[best] / freedom) * posterior,
    )
    return new, float(np.vdot(posterior, information))


def missed_offsets(fits: Residuals) -> Floats:
    """An offset far larger than the others is set aside wherever the tag is, so that no step sees
    it. It is the median of an anchor's errors, where half of them agree on one."""
    missed, checked = np.zeros(fits.errors.shape[1]), fits.used.any(axis=1)
    for k, (errors, sigma) in enumerate(zip(fits.errors.T, fits.sigma.T, strict=True)):
        heard = checked & ~np.isnan(errors)
        if heard.sum() >= FEWEST_MISSES and fits.kept[heard, k].mean() < 0.25:
            median = np.median(errors[heard])
            agree = abs(errors - median) < LONG * sigma
            missed[k] = median * (np.mean((agree & ~fits.kept[:, k])[heard]) > 0.5)
    return missed


def _normal_equations(fits: Residuals, weights: Floats) -> tuple[Floats, Floats]:
    root = np.sqrt(weights)[:, None]
    scaled = root * fits.used / fits.sigma
    stretch = scaled * fits.distances
    information = np.diag(np.append(np.square(scaled).sum(axis=0), np.square(stretch).sum()))
    information[-1, :-1] = information[:-1, -1] = (scaled * stretch).sum(axis=0)
    absorbed = np.hstack([scaled[..., None] * fits.basis, stretch[:, None] @ fits.basis])
    information -= np.tensordot(absorbed, absorbed, axes=([0, 2], [0, 2]))
    scores = root * fits.scores
    return information, np.append((scaled * scores).sum(axis=0), np.vdot(stretch, scores))


def _evidence(
    information: Floats, pull: Floats, own: Floats, common: Floats, slope: Floats
) -> tuple[Floats, Floats]:
    """For each choice of prior variances P, with the information A and the pull g:
    gᵀ(A + P⁻¹)⁻¹g and log det(I + PA). The three parts are eliminated in turn."""
    parts = np.zeros((len(pull), 2))
    parts[:-1, 0] = parts[-1, 1] = 1
    columns = np.column_stack([information @ parts, pull])
    gram = np.zeros((3, 3))
    gram[:2], gram[2, :2] = parts.T @ columns, pull @ parts
    sizes, axes = np.linalg.eigh(information[:-1, :-1])
    turned, growth = axes.T @ columns[:-1], 1 + own[..., None] * sizes.clip(0)
    gram = gram - np.einsum("...k,ki,kj->...ij", own[..., None] / growth, turned, turned)
    volume = np.log(growth).sum(axis=-1)
    for i, variance in enumerate((common, slope)):
        growth, row = 1 + variance * gram[..., i, i].clip(0), gram[..., i, :]
        gram = gram - (variance / growth)[..., None, None] * row[..., None] * row[..., None, :]
        volume = volume + np.log(growth)
    return -gram[..., 2, 2], volume
