"""Points with classes, among them those of the Potts paper's study."""

import numpy as np
import pandas as pd
from sklearn.datasets import make_blobs, make_moons

from optmlm._utils.arrays import Floats, Indices
from optmlm.errors import InputError

Points = tuple[Floats, Indices]


def two_moons(n_points: int = 500, seed: int = 0) -> Points:
    """Two interleaved half circles of radius 1, with Gaussian noise of 0.1."""
    return tuple(make_moons(n_points, noise=0.1, random_state=seed))


def three_clusters(n_points: int = 500, seed: int = 0) -> Points:
    """Gaussians with 60%, 30% and 10% of the points, and deviations of 1.2, 0.6 and 0.25."""
    sizes = np.diff(np.rint(n_points * np.array([0, 0.6, 0.9, 1])).astype(int))
    centres, deviations = [(0, 0), (4.5, 0), (2.5, 3)], [1.2, 0.6, 0.25]
    return tuple(make_blobs(sizes, centers=centres, cluster_std=deviations, random_state=seed))


def five_gaussians(n_points: int = 500, seed: int = 0) -> Points:
    """Equal Gaussians of deviation 1, at the corners of a regular pentagon of radius 4."""
    angles = 2 * np.pi * np.arange(5) / 5
    centres = 4 * np.column_stack([np.cos(angles), np.sin(angles)])
    return tuple(make_blobs(n_points, centers=centres, random_state=seed))


def labelled_rows(classes: Indices, n_labels: int, seed: int = 0) -> Indices:
    """Random rows: one of each class, and the rest drawn from all alike."""
    order = np.random.default_rng(seed).permutation(len(classes))
    firsts = np.unique(classes[order], return_index=True)[1]
    if n_labels < len(firsts):
        raise InputError(f"{n_labels} labels cannot cover {len(firsts)} classes.")
    return np.concatenate([order[firsts], np.delete(order, firsts)])[:n_labels]


def moons_table(n_points: int = 300, n_labels: int = 6) -> tuple[pd.DataFrame, pd.Series]:
    """Columns x, y and a `label` that is mostly missing; and every point's true label."""
    points, classes = two_moons(n_points)
    truth = pd.Series(np.array(["upper", "lower"])[classes])
    table = pd.DataFrame(points.round(3), columns=["x", "y"])
    return table.assign(label=truth[labelled_rows(classes, n_labels)]), truth
