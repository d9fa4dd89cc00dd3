"""`locate` on recordings with surveyed truth, against SciPy. And on simulations, against a fit that
is told the bad ranges, the Cramér-Rao bound, SciPy and SCIP.

python examples/benchmarks/positioning.py recordings --data DATA_FOLDER
python examples/benchmarks/positioning.py [accuracy | speed | memory | global] [--held-out]
"""

import argparse
import tracemalloc
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd
from scipy.optimize import least_squares
from scipy.stats import chi2

from optmlm import SolverConfig
from optmlm.datasets.ranges import Ranging, ranging
from optmlm.positioning import Fixes, locate

HEIGHTS = {"uwb_lab": 0.97, "wifi_office": 1.4}
"""The recordings, and the height at which the tag was carried."""
SCIP = SolverConfig("scip_direct", time_limit=10, options={"scip_direct": {"limits/gap": 1e-4}})


def read_recording(folder: Path) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """The anchors, the ranges and the true positions."""
    names = "anchors", "ranges", "truth"
    anchors, ranges, truth = (pd.read_csv(folder / f"{name}.csv", index_col=0) for name in names)
    return anchors, ranges, truth[anchors.columns]


def scores(fixes: Fixes, truth: pd.DataFrame, among: np.ndarray) -> dict[str, float]:
    """The error is that of every tag with a position, whatever its status."""
    errors, ok = (fixes.positions - truth.to_numpy())[:, :2], fixes.ok & among
    apart = errors[ok, None] @ np.linalg.solve(fixes.covariances[ok, :2, :2], errors[ok, :, None])
    return {
        "median error": np.nanmedian(np.linalg.norm(errors[among], axis=1)),
        "ok %": 100 * ok.sum() / among.sum(),
        "ok covered %": 100 * np.mean(apart < chi2.ppf(0.95, 2)),
    }


def scipy_error(folder: Path, loss: str) -> float:
    """The median error of a loop of `least_squares`, from the middle of the anchors heard."""
    anchors, ranges, truth = (each.to_numpy() for each in read_recording(folder))

    def residuals(point: np.ndarray, places: np.ndarray, heard: np.ndarray) -> np.ndarray:
        return np.linalg.norm(places - [*point, HEIGHTS[folder.name]], axis=1) - heard

    errors = []
    for row, true in zip(ranges, truth, strict=True):
        if (heard := ~np.isnan(row)).sum() > 2:
            start, given = anchors[heard, :2].mean(axis=0), (anchors[heard], row[heard])
            errors.append(least_squares(residuals, start, loss=loss, args=given).x - true[:2])
    return float(np.median(np.linalg.norm(errors, axis=1)))


def recording(folder: Path, n_surveys: int = 20) -> pd.DataFrame:
    """`locate` is told only the tag's height. A survey is a random tenth, and is not scored."""
    anchors, ranges, truth = read_recording(folder)
    bounds, everyone = {"z": HEIGHTS[folder.name]}, np.ones(len(truth), bool)
    rows = {
        "defaults": scores(locate(anchors, ranges, bounds=bounds), truth, everyone),
        "offsets=0": scores(locate(anchors, ranges, bounds=bounds, offsets=0), truth, everyone),
    }
    surveys = []
    for seed in range(n_surveys):
        known = truth.sample(frac=0.1, random_state=seed)
        fixes = locate(anchors, ranges, bounds=bounds, known=known)
        surveys.append(scores(fixes, truth, ~truth.index.isin(known.index)))
    for name, row in pd.DataFrame(surveys).agg(["mean", "min", "max"]).iterrows():
        rows[f"a surveyed tenth, {name}"] = dict(row)
    for loss in ("linear", "soft_l1"):
        rows[f"SciPy, {loss}"] = {"median error": scipy_error(folder, loss)}
    return pd.DataFrame(rows).T.rename_axis(folder.name)


@dataclass(frozen=True)
class Layout:
    anchors: np.ndarray
    room: list[tuple[float, float]]
    sigma: float = 0.1
    detour: tuple[float, float] = (1, 10)
    bounded: bool = False
    """Whether every method is told the room."""

    @property
    def bounds(self) -> np.ndarray | None:
        return np.transpose(self.room) if self.bounded else None

    def data(self, n_tags: int, seed: int = 0, **faults: int) -> Ranging:
        settings = {name: vars(self)[name] for name in ("anchors", "room", "sigma", "detour")}
        return ranging(n_tags, seed, **settings, **faults)


def ring(n: int, width: float, depth: float, heights: tuple[float, ...] = ()) -> np.ndarray:
    """Anchors on the walls of a room, at each height in turn."""
    angles = 2 * np.pi * (np.arange(n) + 0.5) / n
    ways = np.column_stack([np.cos(angles), np.sin(angles)])
    flat = (ways / np.abs(ways).max(axis=1, keepdims=True) + 1) * [width / 2, depth / 2]
    return np.column_stack([flat, np.resize(heights, n)]) if heights else flat


def scattered(n: int, seed: int, *sides: float) -> np.ndarray:
    return np.random.default_rng(seed).uniform(0, sides, (n, len(sides)))


def inside(*sides: float) -> list[tuple[float, float]]:
    return [(0.05 * side, 0.95 * side) for side in sides]


DEVELOPMENT = {
    "room, 6": Layout(ring(6, 20, 15), inside(20, 15)),
    "hall, 8": Layout(ring(8, 30, 20), inside(30, 20)),
    "hall, 8, short detours": Layout(ring(8, 30, 20), inside(30, 20), detour=(0.3, 2)),
    "scattered, 12": Layout(scattered(12, 1, 50, 50), inside(50, 50)),
    "known height, 7": Layout(ring(7, 20, 20, (3,)), [*inside(20, 20), (1, 1)], bounded=True),
    "3-D, 8": Layout(ring(8, 20, 15, (0, 8)), inside(20, 15, 8)),
    "3-D, low, 12": Layout(ring(12, 20, 15, (0.3, 3)), inside(20, 15, 3)),
    "3-D, 6": Layout(ring(6, 10, 10, (0, 6)), inside(10, 10, 6)),
}
HELD_OUT = {
    "square, 6": Layout(ring(6, 12, 12), inside(12, 12), 0.05, (0.5, 5)),
    "corridor, 10": Layout(ring(10, 60, 8), inside(60, 8)),
    "scattered, 7": Layout(scattered(7, 2, 25, 25), inside(25, 25)),
    "harbour, 9": Layout(scattered(9, 3, 800, 500), inside(800, 500), 1.5, (20, 200)),
    "known height, 8": Layout(ring(8, 40, 25, (4, 6)), [*inside(40, 25), (2, 2)], bounded=True),
    "3-D, 7": Layout(ring(7, 12, 12, (0, 7)), inside(12, 12, 7)),
    "3-D, 10": Layout(ring(10, 30, 30, (1, 12)), inside(30, 30, 12), 0.15, (2, 15)),
    "3-D, scattered, 12": Layout(scattered(12, 4, 20, 20, 10), inside(20, 20, 10)),
}


def slopes(layout: Layout, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distances, their Jacobian in the unknown coordinates, and which those are."""
    offsets, free = points[:, None] - layout.anchors, np.ptp(layout.room, axis=1) > 0
    distances = np.linalg.norm(offsets, axis=2)
    return distances, (offsets / distances[..., None])[..., free], free


def told(layout: Layout, data: Ranging) -> np.ndarray:
    """Least squares on the good ranges alone, by damped Gauss-Newton steps from the truth."""
    points, good = data.positions.copy(), data.ranges.notna().to_numpy() & ~data.reflected
    for _ in range(40):
        distances, jacobian, free = slopes(layout, points)
        jacobian, residuals = jacobian * good[..., None], data.ranges.fillna(0).values - distances
        normal = jacobian.mT @ jacobian + 0.01 * np.eye(free.sum())
        points[:, free] += np.linalg.solve(normal, jacobian.mT @ residuals[..., None])[..., 0] / 2
        points = np.clip(points, *layout.bounds) if layout.bounded else points
    return points


def accuracy(layout: Layout, n_tags: int) -> Iterator[tuple[str, float]]:
    """All tags count, whatever their status, unless a heading says "ok". σ is not given."""
    data = layout.data(n_tags)
    fixes = locate(data.anchors, data.ranges, bounds=layout.bounds)
    errors, ideal = fixes.positions - data.positions, told(layout, data) - data.positions
    lengths, ideal_lengths = np.linalg.norm([errors, ideal], axis=2)
    yield "p95 / told", np.quantile(lengths, 0.95) / np.quantile(ideal_lengths, 0.95)
    worst = (data.reflected.sum(axis=1) == 2) & data.ranges.isna().any(axis=1).to_numpy()
    yield "all 3 faults", np.divide(*np.quantile([lengths[worst], ideal_lengths[worst]], 0.95, 1))
    free = slopes(layout, data.positions)[2]
    spread, errors = fixes.covariances[:, free][:, :, free], errors[:, free, None]
    apart = (errors.mT @ np.linalg.solve(spread, errors)).ravel()
    yield "covered %", 100 * np.mean(apart < chi2.ppf(0.95, free.sum()))
    yield "ok %", 100 * fixes.ok.mean()
    yield (
        "ok p95 / told",
        np.divide(*np.quantile([lengths[fixes.ok], ideal_lengths[fixes.ok]], 0.95, 1)),
    )
    yield "ok covered %", 100 * np.mean(apart[fixes.ok] < chi2.ppf(0.95, free.sum()))
    yield "ok, 10 sd off %", 100 * np.mean(apart[fixes.ok] > 100)
    yield "σ / true", fixes.sigma[0].mean() / layout.sigma

    clean = layout.data(n_tags, 1, most_reflected=0, most_lost=0)
    errors = locate(clean.anchors, clean.ranges, bounds=layout.bounds).positions - clean.positions
    jacobian = slopes(layout, clean.positions)[1]
    bound = layout.sigma**2 * np.linalg.inv(jacobian.mT @ jacobian).trace(axis1=1, axis2=2)
    yield "clean RMSE / CRB", np.sqrt(np.square(errors).sum() / bound.sum())


def speed(layout: Layout, n_tags: int) -> Iterator[tuple[str, float]]:
    """Processor time. SciPy is given σ and starts in the middle; `locate` has to estimate σ."""
    data, n_looped = layout.data(10 * n_tags), max(n_tags // 50, 2)
    started = process_time()
    locate(data.anchors, data.ranges, bounds=layout.bounds)
    ours = (process_time() - started) / len(data.ranges)
    middle, free = np.mean(layout.room, axis=1), np.ptp(layout.room, axis=1) > 0

    def residuals(unknown: np.ndarray, anchors: np.ndarray, ranges: np.ndarray) -> np.ndarray:
        point = middle.copy()
        point[free] = unknown
        return np.linalg.norm(point - anchors, axis=1) - ranges

    started = process_time()
    for ranges in data.ranges.to_numpy()[:n_looped]:
        heard = layout.anchors[~np.isnan(ranges)], ranges[~np.isnan(ranges)]
        least_squares(residuals, middle[free], loss="soft_l1", f_scale=layout.sigma, args=heard)
    theirs = (process_time() - started) / n_looped
    yield from {"µs a tag": 1e6 * ours, "SciPy's": 1e6 * theirs, "ratio": theirs / ours}.items()


def memory(layout: Layout, n_tags: int) -> Iterator[tuple[str, float]]:
    """The peak, in MB, beyond what the result itself holds."""
    ranges = layout.data(n_tags).ranges.to_numpy()
    for copies in (20, 200):
        many = np.tile(ranges, (copies, 1))
        tracemalloc.start()
        fixes = locate(layout.anchors, many, bounds=layout.bounds)
        held, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        yield f"working MB, {len(fixes):,} tags", (peak - held) / 1e6
    yield "result's MB", held / 1e6


def global_optimum(layout: Layout, n_tags: int) -> Iterator[tuple[str, float]]:
    """SCIP on the squared loss, reflections included, in a box that holds every optimum."""
    data = layout.data(max(n_tags // 1000, 1), 2)
    fixes = locate(data.anchors, data.ranges, layout.sigma, "squared", layout.bounds)
    gains, proven = [], 0
    for n in range(len(fixes)):
        problem, reach = fixes.problem(n), data.ranges.iloc[n].max()
        ours = problem.solve().objective
        for y, places in zip(problem.model.y.values(), layout.anchors.T, strict=True):
            y.value = None
            if not layout.bounded:
                y.bounds = places.min() - reach, places.max() + reach
        result = problem.solve(SCIP)
        gains.append((ours - result.objective) / max(ours, 1))
        proven += result.message == "optimal"  # SCIP's own word
    yield from {"tags": len(fixes), "SCIP better": np.sum(np.array(gains) > 1e-5)}.items()
    yield "proven", proven


PARTS = {"accuracy": accuracy, "speed": speed, "memory": memory, "global": global_optimum}


def main(part: str, layouts: dict[str, Layout], n_tags: int = 5000) -> pd.DataFrame:
    names = list(layouts)[:1] if part == "memory" else layouts
    return pd.DataFrame({name: dict(PARTS[part](layouts[name], n_tags)) for name in names}).T


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["recordings", *PARTS])
    parser.add_argument("--data", type=Path, help="the folder that holds ranging/")
    parser.add_argument("--held-out", action="store_true")
    parser.add_argument("--tags", type=int, default=5000, help="for accuracy; the rest scale")
    given = parser.parse_args()
    if given.part == "recordings":
        if not given.data:
            parser.error("the recordings need --data")
        for name in HEIGHTS:
            print(recording(given.data / "ranging" / name).round(3).to_string(), end="\n\n")
    for each in [name for name in PARTS if given.part in (name, None)]:
        table = main(each, HELD_OUT if given.held_out else DEVELOPMENT, given.tags)
        print(table.round(2).to_string(), end="\n\n")
