"""Functions whose truth is known, and the noisy data and the decisions made from each.

Each is maximised over the unit box. The formulas of the simulators are those collected by
Surjanovic and Bingham (https://www.sfu.ca/~ssurjano/).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import LinearConstraint, minimize
from scipy.special import ndtr, ndtri

NOISE = 0.1
BUDGET_SHARE = 0.4
DEMAND_LEVEL = 0.8
"""The demand is this quantile of the training outcomes."""
CORRELATION = 0.6
WILD_ERRORS = 8, 40


def between(x, *ranges):
    lower, upper = np.transpose(ranges)
    return (lower + x * (upper - lower)).T


def friedman(x):
    a, b, c, d, e = x.T[:5]
    return 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


def borehole(x):
    well, reach, t_up, h_up, t_low, h_low, length, k = between(
        x, (0.05, 0.15), (100, 5e4), (63070, 115600), (990, 1110), (63.1, 116), (700, 820),
        (1120, 1680), (9855, 12045),
    )  # fmt: skip
    log = np.log(reach / well)
    resistance = log * (1 + 2 * length * t_up / (log * well**2 * k) + t_up / t_low)
    return 2 * np.pi * t_up * (h_up - h_low) / resistance


def hartmann(x):
    steepness = np.array(
        [[10, 3, 17, 3.5, 1.7, 8], [0.05, 10, 17, 0.1, 8, 14], [3, 3.5, 1.7, 10, 17, 8],
         [17, 8, 0.05, 10, 0.1, 14]]
    )[:, : x.shape[1]]  # fmt: skip
    peaks = 1e-4 * np.array(
        [[1312, 1696, 5569, 124, 8283, 5886], [2329, 4135, 8307, 3736, 1004, 9991],
         [2348, 1451, 3522, 2883, 3047, 6650], [4047, 8828, 8732, 5743, 1091, 381]]
    )[:, : x.shape[1]]  # fmt: skip
    return np.exp(-(steepness * (x[:, None] - peaks) ** 2).sum(axis=2)) @ [1, 1.2, 3, 3.2]


def styblinski_tang(x):
    x = 10 * x - 5
    return -(x**4 - 16 * x**2 + 5 * x).sum(axis=1)


def log_rosenbrock(x):
    x = 4 * x - 2
    return -np.log1p((100 * (x[:, 1:] - x[:, :-1] ** 2) ** 2 + (1 - x[:, :-1]) ** 2).sum(axis=1))


def wing_weight(x):
    area, fuel, aspect, sweep, pressure, taper, thickness, load, weight, paint = between(
        x, (150, 200), (220, 300), (6, 10), (-0.1745, 0.1745), (16, 45), (0.5, 1), (0.08, 0.18),
        (2.5, 6), (1700, 2500), (0.025, 0.08),
    )  # fmt: skip
    shape = (aspect / np.cos(sweep) ** 2) ** 0.6 * (100 * thickness / np.cos(sweep)) ** -0.3
    rest = fuel**0.0035 * pressure**0.006 * taper**0.04 * (load * weight) ** 0.49
    return 0.036 * area**0.758 * shape * rest + area * paint


def piston(x):
    mass, area, volume, spring, pressure, ambient, gas = between(
        x, (30, 60), (0.005, 0.02), (0.002, 0.01), (1e3, 5e3), (9e4, 11e4), (290, 296), (340, 360)
    )
    force, work = pressure * area + 19.62 * mass - spring * volume / area, pressure * volume / gas
    swept = area / (2 * spring) * (np.sqrt(force**2 + 4 * spring * work * ambient) - force)
    return 2 * np.pi * np.sqrt(mass / (spring + area**2 * work * ambient / swept**2))


def circuit(x):
    r1, r2, rf, c1, c2, gain = between(
        x, (50, 150), (25, 70), (0.5, 3), (1.2, 2.5), (0.25, 1.2), (50, 300)
    )
    base, load = 12 * r2 / (r1 + r2), gain * (c2 + 9)
    return ((base + 0.74) * load + 11.35 * rf + 0.74 * rf * load / c1) / (load + rf)


def ackley(x):
    x = 4 * x - 2.2
    ripple = np.exp(np.cos(2 * np.pi * x).mean(axis=1))
    return 20 * np.exp(-0.2 * np.sqrt((x**2).mean(axis=1))) + ripple


def two_peaks(x):
    first, second = np.linspace(0.2, 0.6, x.shape[1]), np.linspace(0.8, 0.3, x.shape[1])
    heights = [np.exp(-4 * ((x - peak) ** 2).sum(axis=1)) for peak in (first, second)]
    return heights[0] + 1.3 * heights[1]


def slanted_ridge(x):
    across = (x - 0.5) @ np.resize([1, -1, 0.5], x.shape[1])
    return np.exp(-(across**2)) * (1 + np.sqrt(x + 0.1) @ np.linspace(1, 0.1, x.shape[1]))


DEVELOPMENT = {
    "Friedman": (friedman, 8),
    "borehole": (borehole, 8),
    "Hartmann 6": (hartmann, 6),
    "Styblinski-Tang": (styblinski_tang, 5),
    "log Rosenbrock": (log_rosenbrock, 4),
    "wing weight": (wing_weight, 10),
}
HELD_OUT = {
    "piston": (piston, 7),
    "circuit": (circuit, 6),
    "Hartmann 4": (hartmann, 4),
    "Ackley": (ackley, 5),
    "two peaks": (two_peaks, 6),
    "slanted ridge": (slanted_ridge, 10),
}


@dataclass
class Instance:
    """A function in units of its own deviation, noisy rows of it, and a price for each input.

    The rows are "uniform", or have "correlated" inputs, or a few "wild" targets."""

    function: Callable
    n_inputs: int
    seed: int
    n_rows: int = 400
    design: str = "uniform"

    def __post_init__(self):
        sample = self.function(np.random.default_rng(99).random((20_000, self.n_inputs)))
        self.centre, self.deviation = sample.mean(), sample.std()
        random = np.random.default_rng(self.seed)
        self.X = random.random((self.n_rows, self.n_inputs))
        noise = random.normal(0, NOISE, self.n_rows)
        self.prices = random.uniform(0.5, 1.5, self.n_inputs)
        self.budget = BUDGET_SHARE * self.prices.sum()
        if self.design == "correlated":
            common = random.normal(size=(self.n_rows, 1)) * random.choice([-1, 1], self.n_inputs)
            self.X = ndtr(CORRELATION**0.5 * common + (1 - CORRELATION) ** 0.5 * ndtri(self.X))
        self.y = self.truth(self.X) + noise
        self.demand = np.quantile(self.y, DEMAND_LEVEL)
        self.cheapest_row = min(self.X[self.y >= self.demand] @ self.prices)
        if self.design == "wild":
            count = 1 + self.n_rows // 150
            self.y[:count] += random.uniform(*WILD_ERRORS, count)

    @classmethod
    def named(cls, name, *arguments):
        return cls(*(DEVELOPMENT | HELD_OUT)[name], *arguments)

    def truth(self, X):
        return (self.function(np.atleast_2d(X).clip(0, 1)) - self.centre) / self.deviation

    @cached_property
    def best(self):
        """The true maximum under the budget, by local searches from the best of many points."""
        points = np.random.default_rng(0).random((50_000, self.n_inputs))
        points *= np.minimum(self.budget / (points @ self.prices), 1)[:, None]
        budget, box = LinearConstraint(self.prices, ub=self.budget), [(0, 1)] * self.n_inputs
        found = [
            minimize(lambda x: -self.truth(x)[0], x, method="SLSQP", bounds=box, constraints=budget)
            for x in points[np.argsort(-self.truth(points))[:200:5]]
        ]
        return max(-each.fun for each in found if each.success)

    def regret(self, x):
        return float(self.best - self.truth(x)[0])
