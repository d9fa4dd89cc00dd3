"""One design's restricted likelihood and its gradient, in the kernel and both transforms."""

from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.spatial.distance import squareform

from optmlm._utils.arrays import Floats
from optmlm.mlm.fitting.adaptive import designs
from optmlm.mlm.fitting.adaptive.designs import Design, Prior
from optmlm.mlm.fitting.adaptive.pairs import Parameters, Part, Rows, pulls, squared_gaps
from optmlm.mlm.fitting.adaptive.transforms import TargetScale
from optmlm.mlm.kernel import N_WAVES, Kernel, Waves
from optmlm.mlm.metric import Metric

LEAST_NOISE = 1e-8
"""As a share of the mean distance, so that exact data still give a system that can be solved."""


class Tuned(NamedTuple):
    """The kernel and the smoothing are in units of the transformed target's variance."""

    kernel: Kernel
    smoothing: float
    skew: float
    left_out: Floats
    """Each tuning row's transformed target, as the others estimate it."""


class Objective:
    """Minus the restricted log-likelihood of one target, with its variance profiled out."""

    def __init__(self, rows: Rows, design: Design, y: Floats, scale: TargetScale) -> None:
        self.rows, self.design, self.y, self.scale = rows, design, y, scale
        nothing = np.zeros(0)
        no_waves = Waves(nothing.astype(np.intp), nothing, nothing)
        self.waves = rows.warps.waves if design.n_directions else no_waves
        self.cosines = self.waves(rows.sample.inputs)
        self.log_orders = np.log(np.arange(1, N_WAVES + 1))

    def priors(self) -> dict[str, tuple[Prior, int]]:
        """Each group of parameters, with its size."""
        design, n_features = self.design, len(self.rows.origins)
        priors = {
            "ranks": (design.rank, n_features),
            "bends": (design.bend, len(self.rows.warps.columns)),
            "column_weights": (design.column_weight, self.rows.origins.max() + 1),
            "directions": (designs.DIRECTION, n_features * design.n_directions),
            "wave_weights": (designs.LOG_WAVE_WEIGHT, len(self.waves.columns)),
            "wave_amplitude": (designs.LOG_WAVE_AMPLITUDE, 1),
            "wave_decay": (designs.WAVE_DECAY, 1),
            "noise": (designs.LOG_NOISE, 1),
        }
        for power in design.powers:
            priors[f"weights{power}"] = design.own_weight, n_features
            priors[f"exponent{power}"] = design.exponent, 1
            priors[f"softening{power}"] = design.softening, 1
        for power in design.powers[1:]:
            priors[f"amplitude{power}"] = designs.LOG_AMPLITUDE, 1
        if design.transforms_target:
            priors["skew"] = Prior(0, designs.SKEW_DEVIATION, *self.scale.skew_limits), 1
        return priors


class Evaluation:
    """The objective at one point. It raises LinAlgError where the covariance has no factor."""

    def __init__(self, objective: Objective, given: Parameters) -> None:
        self.objective, rows, n_rows = objective, objective.rows, len(objective.y)
        self.slopes = rows.warps.slopes(given["ranks"], given["bends"])
        self.warped = rows.warps.warped(self.slopes)
        self.directions = given["directions"].reshape(len(rows.origins), -1) / np.sqrt(rows.size)
        embedded = np.hstack([self.warped, self.warped @ self.directions])
        self.parts = [Part(rows, power, given, embedded) for power in objective.design.powers]
        logs = given["wave_weights"][:, None] - 2 * given["wave_decay"] * objective.log_orders
        self.wave_weights = np.exp(logs + given["wave_amplitude"]).ravel() / (2 * rows.size)
        pairs = sum((part.pairs for part in self.parts[1:]), start=self.parts[0].pairs)
        if self.wave_weights.size:
            pairs = pairs + squared_gaps(objective.cosines * np.sqrt(self.wave_weights))

        self.own_noise = np.exp(given["noise"]).item()
        self.noise = self.own_noise + LEAST_NOISE * float(pairs.mean())
        self.precision, half_log_determinant = _contrasts(pairs, self.noise * rows.noise)
        self.skew = given["skew"].item() if "skew" in given else 0.0
        self.v = objective.scale.transformed(objective.y, 0)
        self.z = objective.scale.transformed(objective.y, self.skew)
        self.solved = self.precision @ self.z
        self.variance = float(self.z @ self.solved) / (n_rows - 1)
        self.variance = max(self.variance, 1e-30)  # a target may be constant
        stretch = 2 / 3 * np.log1p(self.skew * self.v).mean()
        self.value = (n_rows - 1) * (np.log(self.variance) / 2 + stretch) + half_log_determinant

    def gradients(self) -> Parameters:
        rows, n_features = self.objective.rows, len(self.directions)
        slopes = np.outer(self.solved / self.variance, self.solved)
        slopes -= self.precision
        in_pairs = squareform(slopes, checks=False)
        found: Parameters = {"noise": -self.own_noise * (slopes.diagonal() @ rows.noise) / 2}
        in_embedded = np.zeros_like(self.parts[0].points)
        for part in self.parts:
            own, in_points = part.gradients(in_pairs)
            found |= own
            in_embedded += in_points
        in_weights = np.sum([found[f"weights{part.power}"] for part in self.parts], axis=0)
        found["column_weights"] = np.bincount(rows.origins, in_weights).astype(float)
        in_warped, in_oblique = np.hsplit(in_embedded, [n_features])
        found["directions"] = (self.warped.T @ in_oblique).ravel() / np.sqrt(rows.size)
        in_warped = in_warped + in_oblique @ self.directions.T
        found["ranks"], found["bends"] = rows.warps.gradients(self.slopes, self.warped, in_warped)

        cosines = self.objective.cosines
        in_waves = self.wave_weights * (pulls(slopes, cosines) * cosines).sum(axis=0)
        in_waves = in_waves.reshape(-1, N_WAVES)
        found["wave_weights"], found["wave_amplitude"] = in_waves.sum(axis=1), in_waves.sum()
        found["wave_decay"] = -2 * in_waves.sum(axis=0) @ self.objective.log_orders

        base = 1 + self.skew * self.v
        root = np.cbrt(base)
        z_slopes = -(self.z**2) * (2 * root + 1) / (9 * root**2)
        in_stretch = (len(base) - 1) * 2 / 3 * (self.v / base).mean()
        return found | {"skew": self.solved @ z_slopes / self.variance + in_stretch}

    def tuned(self) -> Tuned:
        rows, unwaved = self.objective.rows, np.zeros_like(self.wave_weights)
        metrics = [
            Metric(part.power, part.exponent, np.r_[part.weights, unwaved], part.softening)
            for part in self.parts
        ]
        amplitudes = [part.amplitude for part in self.parts]
        if self.wave_weights.size:
            metrics.append(Metric(2, 1.0, np.r_[0 * self.parts[0].weights, self.wave_weights]))
            amplitudes.append(1.0)
        warp, scaled = rows.warps.warp(self.slopes), self.variance * np.array(amplitudes)
        kernel = Kernel(rows.hats, warp, self.directions, self.objective.waves, metrics, scaled)
        smoothing = float(self.variance * self.noise * rows.sample.weights.mean())
        return Tuned(kernel, smoothing, self.skew, self.z - self.solved / self.precision.diagonal())


def _contrasts(pairs: Floats, noise: Floats) -> tuple[Floats, float]:
    """The precision of the targets' contrasts, and half the log determinant of their covariance."""
    covariance, n_rows = squareform(-pairs), len(noise)
    np.fill_diagonal(covariance, noise)
    # Only contrasts count, so project the mean out, and give its direction a typical variance.
    means, typical = covariance.mean(axis=0), pairs.mean() + noise.mean()
    covariance += means.mean() + typical / n_rows - means
    covariance -= means[:, None]
    factor = linalg.cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False)
    half_log_determinant = np.log(factor.diagonal()).sum() - np.log(typical) / 2
    half = linalg.lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
    precision = half + half.T
    np.fill_diagonal(precision, half.diagonal())
    precision -= 1 / (typical * n_rows)
    return precision, float(half_log_determinant)
