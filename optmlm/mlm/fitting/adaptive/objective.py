"""One design's restricted likelihood and its gradient, in the kernel and both transforms."""

from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.spatial.distance import squareform

from optmlm._utils.arrays import Floats
from optmlm.mlm.fitting.adaptive import designs
from optmlm.mlm.fitting.adaptive.blocks import (
    Block,
    PairDistances,
    Parameters,
    TuningRows,
    squared_distances,
    weighted_differences,
)
from optmlm.mlm.fitting.adaptive.designs import Design, Prior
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


class Objective:
    """Minus the restricted log-likelihood of one target, with its variance profiled out."""

    def __init__(self, rows: TuningRows, design: Design, y: Floats, scale: TargetScale) -> None:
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
    """The objective at one point, with the blocks taken as independent but for their variance.
    It raises LinAlgError where a covariance has no factor."""

    def __init__(self, objective: Objective, blocks: list[Block], given: Parameters) -> None:
        self.objective, self.given, rows = objective, given, objective.rows
        self.slopes = rows.warps.slopes(given["ranks"], given["bends"])
        self.warped = rows.warps.warped(self.slopes)
        self.directions = given["directions"].reshape(len(rows.origins), -1) / np.sqrt(rows.size)
        self.embedded = np.hstack([self.warped, self.warped @ self.directions])
        logs = given["wave_weights"][:, None] - 2 * given["wave_decay"] * objective.log_orders
        self.wave_weights = np.exp(logs + given["wave_amplitude"]).ravel() / (2 * rows.size)
        self.own_noise = np.exp(given["noise"]).item()
        self.skew = given["skew"].item() if "skew" in given else 0.0
        self.v = objective.scale.transformed(objective.y, 0)
        self.z = objective.scale.transformed(objective.y, self.skew)

        self.blocks = [_BlockEvaluation(self, block) for block in blocks]
        self.used = np.concatenate([block.members for block in blocks])
        self.n_contrasts = len(self.used) - len(blocks)
        misfit = sum(self.z[each.members] @ each.solved for each in self.blocks)
        self.variance = max(float(misfit) / self.n_contrasts, 1e-30)  # a target may be constant
        stretch = 2 / 3 * np.log1p(self.skew * self.v[self.used]).mean()
        self.value = self.n_contrasts * (np.log(self.variance) / 2 + stretch)
        self.value += sum(each.half_log_determinant for each in self.blocks)

    @property
    def places(self) -> Floats:
        """All tuning rows, stretched by the first metric's weights."""
        first = self.blocks[0].parts[0]
        return np.asarray(self.embedded * first.weights ** (1 / first.power))

    @property
    def loss(self) -> float:
        """The log of the squared error, if each row is left out of its last block."""
        objective, z = self.objective, self.z.copy()
        for each in self.blocks:
            z[each.members] = self.z[each.members] - each.solved / each.precision.diagonal()
        y, weights = objective.y, objective.rows.sample.weights
        errors = (y - objective.scale.link(self.skew, z, y, weights)(z)) / objective.scale.unit
        return float(np.log(np.average(errors**2, weights=weights) + 1e-30))

    def gradients(self) -> Parameters:
        rows, n_features = self.objective.rows, len(self.directions)
        in_embedded, in_z = np.zeros_like(self.embedded), np.zeros_like(self.z)
        by_block = []
        for each in self.blocks:
            own, in_points = each.gradients(self.variance)
            by_block.append(own)
            in_embedded[each.members] += in_points
            in_z[each.members] += each.solved / self.variance
        found = {name: np.sum([own[name] for own in by_block], axis=0) for name in by_block[0]}
        found["noise"] *= self.own_noise

        in_weights = sum(found[f"weights{power}"] for power in self.objective.design.powers)
        found["column_weights"] = np.bincount(rows.origins, in_weights).astype(float)
        in_warped, in_oblique = np.hsplit(in_embedded, [n_features])
        found["directions"] = (self.warped.T @ in_oblique).ravel() / np.sqrt(rows.size)
        in_warped = in_warped + in_oblique @ self.directions.T
        found["ranks"], found["bends"] = rows.warps.gradients(self.slopes, self.warped, in_warped)

        in_waves = (self.wave_weights * found.pop("waves")).reshape(-1, N_WAVES)
        found["wave_weights"], found["wave_amplitude"] = in_waves.sum(axis=1), in_waves.sum()
        found["wave_decay"] = -2 * in_waves.sum(axis=0) @ self.objective.log_orders

        base = 1 + self.skew * self.v
        root = np.cbrt(base)
        z_slopes = -(self.z**2) * (2 * root + 1) / (9 * root**2)
        in_stretch = self.n_contrasts * 2 / 3 * (self.v / base)[self.used].mean()
        return found | {"skew": in_z @ z_slopes + in_stretch}

    def tuned(self) -> Tuned:
        rows, unwaved = self.objective.rows, np.zeros_like(self.wave_weights)
        parts = self.blocks[0].parts
        metrics = [
            Metric(part.power, part.exponent, np.r_[part.weights, unwaved], part.softening)
            for part in parts
        ]
        amplitudes = [part.amplitude for part in parts]
        if self.wave_weights.size:
            metrics.append(Metric(2, 1.0, np.r_[0 * parts[0].weights, self.wave_weights]))
            amplitudes.append(1.0)
        warp, scaled = rows.warps.warp(self.slopes), self.variance * np.array(amplitudes)
        kernel = Kernel(
            rows.hats, warp, self.directions, self.objective.waves, metrics, scaled, rows.logs
        )
        smoothing = float(self.variance * self.blocks[0].noise * rows.sample.weights.mean())
        return Tuned(kernel, smoothing, self.skew)


class _BlockEvaluation:
    def __init__(self, whole: Evaluation, block: Block) -> None:
        objective, self.members = whole.objective, block.members
        embedded, self.cosines = whole.embedded[self.members], objective.cosines[self.members]
        self.parts = [
            PairDistances(objective.rows, block, p, whole.given, embedded)
            for p in objective.design.powers
        ]
        pairs = sum((part.pairs for part in self.parts[1:]), start=self.parts[0].pairs)
        if whole.wave_weights.size:
            pairs = pairs + squared_distances(self.cosines * np.sqrt(whole.wave_weights))
        self.noise = whole.own_noise + LEAST_NOISE * float(pairs.mean())
        self.row_noise = objective.rows.noise[self.members]
        self.precision, self.half_log_determinant = _contrasts(pairs, self.noise * self.row_noise)
        self.solved = self.precision @ whole.z[self.members]

    def gradients(self, variance: float) -> tuple[Parameters, Floats]:
        """In the noise, the waves' weights and the parts' parameters, and in the embedded rows."""
        slopes = np.outer(self.solved / variance, self.solved)
        slopes -= self.precision
        in_pairs = squareform(slopes, checks=False)
        found: Parameters = {
            "noise": -(slopes.diagonal() @ self.row_noise) / 2,
            "waves": (weighted_differences(slopes, self.cosines) * self.cosines).sum(axis=0),
        }
        in_embedded = np.zeros_like(self.parts[0].points)
        for part in self.parts:
            own, in_points = part.gradients(in_pairs)
            found |= own
            in_embedded += in_points
        return found, in_embedded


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
