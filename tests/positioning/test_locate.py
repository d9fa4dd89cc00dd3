"""`locate` against hand-made cases, SciPy and brute force."""

import pickle
from contextlib import contextmanager
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from scipy.optimize import least_squares
from scipy.stats import chi2

from optmlm import InputError, locate
from optmlm._utils import progress
from optmlm.datasets.ranges import ranging

LOSSES = ["robust", "squared", "absolute"]
SQUARE = np.array([[0, 0], [6, 0], [6, 8], [0, 8.0]])
CEILING = np.array([[0, 0, 3], [9, 0, 3], [9, 7, 3], [0, 7, 3], [4, 0, 3.0]])
BOX = np.array([[x, y, 6 * (i % 2)] for i, (x, y) in enumerate(ranging(1).anchors.values)])


def distances(anchors, points):
    return np.linalg.norm(np.asarray(points, float)[..., None, :] - np.asarray(anchors), axis=-1)


def covered(fixes, truth):
    errors = (fixes.positions - truth)[..., None]
    apart = errors.mT @ np.linalg.solve(fixes.covariances, errors)
    return np.mean(apart < chi2.ppf(0.95, truth.shape[1]))


@pytest.mark.parametrize("loss", LOSSES)
def test_the_centre_of_a_rectangle_has_the_covariance_worked_by_hand(loss):
    fixes = locate(SQUARE, [5, 5, 5, 5], 0.1, loss)

    assert fixes.status.tolist() == ["ok"]
    assert fixes.positions == pytest.approx(np.array([[3, 4]]))
    expected = np.diag([0.01 / (4 * 0.6**2), 0.01 / (4 * 0.8**2)])
    assert fixes.covariances[0] == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-6, 0), (1e6, 0), (1, 5e6)])
@pytest.mark.parametrize("anchors", [None, BOX], ids=["plane", "space"])
def test_exact_ranges_give_the_truth_and_its_outliers_in_any_units(anchors, scale, shift):
    data = ranging(100, anchors=anchors, sigma=0)

    fixes = locate(data.anchors * scale + shift, data.ranges * scale)

    assert fixes.ok.all()
    assert (fixes.positions - shift) / scale == pytest.approx(data.positions, abs=1e-6)
    assert (fixes.outliers == data.reflected).all()


@pytest.mark.parametrize("bounds", [(-np.inf, np.inf), ([5, 5], [25, 12])])
def test_weighted_squares_are_no_worse_than_scipys_from_several_starts(bounds):
    data, sigma = ranging(8, 3, most_lost=0), np.linspace(0.1, 0.5, 8)

    fixes = locate(data.anchors, data.ranges, sigma, "squared", bounds)

    assert (np.clip(fixes.positions, *bounds) == fixes.positions).all()
    for position, ranges in zip(fixes.positions, data.ranges.values, strict=True):

        def excess(y, ranges=ranges):
            return (ranges - distances(data.anchors, y)) / sigma

        runs = [least_squares(excess, y, bounds=bounds) for y in ([6, 6], [24, 11], [15, 9])]
        assert np.square(excess(position)).sum() <= 2 * min(run.cost for run in runs) + 1e-6


def test_the_robust_fit_is_the_best_over_all_subsets():
    anchors = ranging(1).anchors.values[:6]
    data = ranging(5, 4, anchors=anchors, detour=(0.2, 1), most_lost=0)

    fixes = locate(anchors, data.ranges.values, 0.1)

    for found, truth, ranges in zip(
        fixes.positions, data.positions, data.ranges.values, strict=True
    ):

        def excess(y, kept=slice(None), ranges=ranges):
            return (ranges - distances(anchors, y))[kept] / 0.1

        subsets = [list(each) for size in (4, 5, 6) for each in combinations(range(6), size)]
        points = [found, *(least_squares(excess, truth, args=(kept,)).x for kept in subsets)]
        ours, *others = (np.square(excess(y).clip(-4.5, 3)).sum() for y in points)
        assert ours <= min(others) + 1e-6


def test_no_point_of_a_grid_has_a_smaller_absolute_loss():
    data = ranging(12, 5, sigma=0.5)
    grid = distances(data.anchors, np.mgrid[-5:35:0.2, -5:25:0.2].reshape(2, -1).T)

    fixes = locate(data.anchors, data.ranges, 0.5, "absolute")

    for ours, ranges in zip(
        distances(data.anchors, fixes.positions), data.ranges.values, strict=True
    ):
        assert np.nansum(abs(ours - ranges)) <= np.nansum(abs(grid - ranges), axis=1).min()


@pytest.mark.parametrize("anchors", [None, BOX], ids=["plane", "space"])
def test_regions_cover_and_reflections_are_found_with_the_noise_unknown(anchors):
    data = ranging(2000, 6, anchors=anchors)

    fixes = locate(data.anchors, data.ranges)

    assert fixes.sigma == pytest.approx(np.full((2000, 8), 0.1), rel=0.05)
    assert 0.92 < covered(fixes, data.positions) < 0.97
    assert (fixes.outliers == data.reflected).all(axis=1).mean() > 0.96


def test_noise_is_estimated_by_anchor_where_it_is_not_given():
    sigma = [0.05, 0.4, 0.1, 0.1] * 2
    data = ranging(1500, sigma=sigma, most_reflected=1)

    fixes = locate(data.anchors, data.ranges, {"A3": 0.11})

    assert fixes.sigma[0] == pytest.approx(sigma, rel=0.2)
    assert fixes.sigma[0, 2] == 0.11


def test_a_lone_tags_region_allows_for_its_rough_noise_estimate():
    ranges = distances(SQUARE, [3, 4]) + np.array([0.1, 0, 0.1, 0])
    estimated = locate(SQUARE, ranges, loss="squared")

    given = locate(SQUARE, ranges, estimated.sigma, "squared")

    assert estimated.sigma[0, 0] == pytest.approx(0.1)
    ratio = np.trace(estimated.covariances[0]) / np.trace(given.covariances[0])
    assert ratio == pytest.approx(2 * 19 / 5.9915, rel=1e-3)  # F(2, 2) against χ²(2)


@pytest.mark.parametrize("loss", LOSSES)
def test_too_few_ranges_give_no_position(loss):
    ranges = np.where(np.tri(5, 4, -1), 5, np.nan)

    fixes = locate(SQUARE, ranges, 0.1, loss)

    assert fixes.status.tolist() == ["too_few_ranges"] * 3 + ["ok"] * 2
    assert np.isnan(fixes.positions[:3]).all()
    assert np.isnan(fixes.covariances[:3]).all()


@pytest.mark.parametrize("loss", LOSSES)
def test_flat_anchors_give_both_mirror_images_until_a_bound_decides(loss):
    ranges = distances(CEILING, [2, 5, 1])

    free, bounded = (locate(CEILING, ranges, 0.02, loss, b) for b in (None, {"z": (0, 3)}))

    assert (free.status[0], bounded.status[0]) == ("mirror", "ok")
    assert free.alternatives[0] == pytest.approx([2, 5, 5])
    assert free.positions[0] == pytest.approx([2, 5, 1])
    assert bounded.positions[0] == pytest.approx([2, 5, 1])


@pytest.mark.parametrize(
    "anchors",
    [[[0, 0], [4, 4], [9, 9], [20, 20]], [[1, 1]] * 4, np.outer([0, 1, 3, 7, 9], [1, 2, 1])],
    ids=["line", "point", "line in space"],
)
def test_no_tag_is_fixed_by_anchors_in_a_line(anchors):
    room = [(0, 20)] * len(anchors[0])
    data = ranging(200, anchors=anchors, room=room, most_reflected=0, most_lost=0)

    assert set(locate(data.anchors, data.ranges).status) == {"mirror"}


def test_three_ceiling_anchors_serve_below_the_ceiling_but_show_no_noise():
    fixes = locate(CEILING[:3], distances(CEILING[:3], [2, 5, 1]), bounds={"z": (None, 3)})

    assert fixes.positions[0] == pytest.approx([2, 5, 1])
    assert np.isnan(fixes.covariances).all()
    assert np.isnan(fixes.sigma).all()


def test_a_known_height_may_differ_by_tag():
    truth = np.array([[2, 5, 1.1], [7, 1, 0.3], [4, 4, 2]])

    fixes = locate(CEILING, distances(CEILING, truth), 0.1, bounds={"z": truth[:, 2]})

    assert fixes.ok.all()
    assert fixes.positions == pytest.approx(truth)
    assert (fixes.positions[:, 2] == truth[:, 2]).all()
    assert not fixes.covariances[:, 2].any()


def test_two_ways_to_blame_a_reflection_are_ambiguous():
    """(3, 4) fits all but the last range, and (3, −4) all but the third."""
    anchors = [[0, 0], [6, 0], [3, -9], [3, 9]]

    fixes = locate(anchors, [5, 5, 13, 13], 0.05)

    assert fixes.status[0] == "ambiguous"
    assert sorted([fixes.positions[0, 1], fixes.alternatives[0, 1]]) == pytest.approx([-4, 4])


def test_ranges_that_contradict_their_noise_are_no_fix():
    assert locate(SQUARE, [5, 5, 5, 9], 0.1, "squared").status[0] == "inconsistent"
    assert not locate(SQUARE, [1, 1, 1, 1], 0.1).ok[0]


def test_a_search_cut_short_says_so(monkeypatch):
    monkeypatch.setattr("optmlm.positioning.newton.MOST_STEPS", 1)

    assert locate(SQUARE, [5, 5.2, 5.1, 4.9], 0.1).status[0] == "not_converged"


def test_tables_are_matched_by_name_and_masks_are_lost_ranges():
    data = ranging(20)
    values = data.ranges.assign(A1=np.nan).to_numpy()
    masked = np.ma.masked_equal(np.nan_to_num(values, nan=-1), -1)

    named = locate(data.anchors, data.ranges.iloc[:, :0:-1].astype("Float64"), 0.1)

    assert (named.positions == locate(data.anchors.values, masked, 0.1).positions).all()
    table = named.to_frame()
    assert table.index.equals(data.ranges.index)
    assert table.outliers.tolist() == [";".join(data.anchors.index[row]) for row in named.outliers]


def test_blocks_and_workers_change_nothing_and_progress_is_reported(monkeypatch):
    data, steps = ranging(90), []
    whole = pickle.loads(pickle.dumps(locate(data.anchors, data.ranges)))
    monkeypatch.setattr("optmlm.positioning.solving.BLOCK_TAGS", 25)

    @contextmanager
    def listener(description, total):
        yield steps.append

    with parallel_config("threading"), progress.reporting_to(listener):
        parts = locate(data.anchors, data.ranges, n_jobs=2)

    assert parts.positions == pytest.approx(whole.positions, abs=1e-5)
    assert sum(steps) == 90
    assert max(steps) <= 25


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ranges": [5, 5, -1, 5]}, "tag 0 to anchor 2 is -1, which is negative"),
        ({"ranges": [5, 5, np.inf, 5]}, "too large"),
        ({"ranges": [5, 5, 5]}, r"shape \(3,\), and there are 4 anchors"),
        ({"anchors": SQUARE.T}, "2 or 3 coordinates"),
        ({"anchors": SQUARE * [1, np.nan]}, "NaN is not usable"),
        ({"anchors": dict(zip("abcd", SQUARE, strict=True)), "ranges": {"e": 1}}, "anchor 'e'"),
        ({"anchors": pd.DataFrame(SQUARE, list("abca"))}, "'a' is named twice"),
        ({"sigma": 0}, "above zero"),
        ({"sigma": [1, 2]}, "one an anchor"),
        ({"loss": "square"}, "Did you mean 'squared'"),
        ({"bounds": {"z": 1}}, "Unknown coordinate 'z'"),
        ({"bounds": {"x": (3, 1)}}, "no room for 'x'"),
        ({"bounds": [[0, 6], [0, 8]]}, "fixes x"),
        ({"bounds": ([0, 0, 0], [1, 1, 1])}, "2 coordinate"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(InputError, match=message):
        locate(**{"anchors": SQUARE, "ranges": [5, 5, 5, 5]} | change)
