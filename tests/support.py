"""What several test modules share."""

import io
import os
import sys
from pathlib import Path
from shutil import which

import numpy as np
import pandas as pd
import pytest

from optmlm.formulations import FORMULATIONS
from optmlm.problem.locating import SOLVERS

ROOT = Path(__file__).parent.parent
DATA = ROOT.parent / "shared" / "data"
OPTMLM = [sys.executable, "-m", "optmlm"]


def needs(present, what):
    """Skip without `what`, but never in CI, where its absence must fail the test."""
    in_ci = os.environ.get("CI", "").lower() in ("true", "1")
    return pytest.mark.skipif(not present and not in_ci, reason=f"needs {what}")


def needs_program(name):
    return needs(which(name), f"the {name} executable")


def needs_solver(name):
    return needs(SOLVERS[name].version(), f"solver {name}")


needs_data = needs(DATA.is_dir(), "the benchmark data in ../shared/data")
posix_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's signals and devices")


def names_for(formulation, builtin=True):
    kind = FORMULATIONS[formulation].problem_class
    able = [name for name, solver in SOLVERS.items() if kind in solver.solves]
    return [name for name in able if builtin or name != "builtin"]


def solvers_for(formulation, builtin=True):
    return [pytest.param(n, marks=needs_solver(n)) for n in names_for(formulation, builtin)]


def pairs(builtin=True):
    """Every formulation with every solver that solves it."""
    return [
        pytest.param(formulation, name, marks=needs_solver(name))
        for formulation in FORMULATIONS
        for name in names_for(formulation, builtin)
    ]


def table_in(result):
    """The CSV that a successful command wrote."""
    assert result.exit_code == 0, result.stderr
    return pd.read_csv(io.StringIO(result.stdout))


def awkward_instance(seed, n_outputs=1, most_anchors=12):
    """Anchors (K, S) and distances (K,). The seed walks through the degenerate kinds."""
    random = np.random.default_rng(seed)
    n_anchors = 1 if seed % 11 == 0 else random.integers(2, most_anchors + 1)
    anchors = random.normal(size=(n_anchors, n_outputs))
    kind = seed % 6
    if kind == 1:  # whole numbers: repeated anchors, exact ties, zero and negative distances
        return np.rint(2 * anchors), random.choice([-2.0, 0, 1, 2, 3, 4], n_anchors)
    if kind == 2:  # anchors in a plane, in a line or in a point: mirror solutions
        anchors[:, -1] = 0.5
        anchors = anchors @ np.linalg.qr(random.normal(size=(n_outputs, n_outputs)))[0]
    distances = np.linalg.norm(anchors - random.normal(size=n_outputs), axis=1)
    if kind == 3:  # unrelated to any point
        return anchors, random.uniform(-0.5, 4, n_anchors)
    if kind == 4:  # symmetric, with a saddle at the centroid
        return np.vstack([anchors, -anchors]), np.tile(distances + 2, 2)
    if kind == 5:
        return anchors, distances + random.normal(0, 0.3, n_anchors)
    return anchors, distances


def random_graph(seed, most_nodes=40, most_classes=4):
    """A connected graph's dense weights, over two orders of magnitude, and {node: class}."""
    random = np.random.default_rng(seed)
    n_classes = random.integers(2, most_classes + 1)
    n_nodes = random.integers(n_classes + 2, most_nodes + 1)
    edges = (random.random((n_nodes, n_nodes)) < 3 / n_nodes) | np.eye(n_nodes, k=1, dtype=bool)
    weights = np.triu(edges * 10 ** random.uniform(-1, 1, edges.shape), 1)
    labelled = random.permutation(n_nodes)[: n_classes + seed % 2]
    return weights + weights.T, {int(node): i % n_classes for i, node in enumerate(labelled)}
