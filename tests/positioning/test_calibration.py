"""Offsets, noise and regions on ranges whose errors are known, and on the real recordings."""

import runpy

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2

from optmlm import InputError, locate
from optmlm.datasets.ranges import ranging
from tests.support import DATA, ROOT, needs_data

BENCHMARK = runpy.run_path(ROOT / "examples" / "benchmarks" / "positioning.py")
ROOM = BENCHMARK["ring"](6, 20, 15)
OFFSETS = np.array([0.5, 0.1, 0.9, 0.4, -0.2, 0.6])


def distances(points, anchors=ROOM):
    return np.linalg.norm(np.asarray(points, float)[..., None, :] - anchors, axis=-1)


def room(n_tags, seed=0, sigma=0.05, **faults):
    faults = {"most_reflected": 1, "most_lost": 0} | faults
    data = ranging(n_tags, seed, anchors=ROOM, sigma=sigma, **faults)
    return data.ranges.to_numpy(), data.positions


def error(fixes, truth):
    return np.median(np.linalg.norm(fixes.positions - truth, axis=1)[fixes.ok])


def apart(fixes, truth):
    """For each fix, the truth's squared distance in deviations."""
    errors = (fixes.positions - truth)[fixes.ok, :, None]
    return (errors.mT @ np.linalg.solve(fixes.covariances[fixes.ok], errors)).ravel()


def covered(fixes, truth):
    return np.mean(apart(fixes, truth) < chi2.ppf(0.95, truth.shape[1]))


@pytest.mark.parametrize("sigma", [0.05, None])
def test_one_offset_on_every_range_is_learned(sigma):
    ranges, truth = room(300, most_reflected=0)

    fixes = locate(ROOM, ranges + 0.75, sigma)

    assert fixes.ok.mean() > 0.98
    assert error(fixes, truth) < 0.045
    assert 0.91 < covered(fixes, truth) < 0.99
    assert fixes.offsets.offset.tolist() == pytest.approx([0.75] * 6, abs=0.01)


@pytest.mark.parametrize("unit", [1, 1000])
@pytest.mark.parametrize("offsets", [OFFSETS, [0, 0, 3, 0, 0, 0]], ids=["all differ", "one is far"])
def test_each_anchors_offset_is_learned_among_reflections(offsets, unit):
    ranges, truth = room(300)

    fixes = locate(ROOM * unit, (ranges + offsets) * unit)

    table = fixes.offsets / unit
    assert table.offset.tolist() == pytest.approx(offsets, abs=0.03)
    assert (abs(table.offset - offsets) < 3 * table["std"]).all()
    assert error(fixes, truth * unit) < 0.05 * unit


def test_ranges_without_offsets_are_left_as_they_are():
    ranges, _ = room(300)

    auto, none = (locate(ROOM, ranges, 0.05, offsets=each) for each in ("auto", 0))

    assert not auto.offsets.offset.any()
    assert (auto.positions == none.positions).all()


def test_an_error_and_a_noise_that_grow_with_the_range_are_learned():
    exact, truth = room(500, sigma=0, most_reflected=0)
    noise = np.hypot(0.02, 0.01 * exact) * np.random.default_rng(0).normal(size=exact.shape)

    fixes = locate(ROOM, 1.03 * exact + noise)

    assert fixes.offsets.slope.iloc[0] == pytest.approx(0.03, abs=0.005)
    assert fixes.offsets.growth.iloc[0] == pytest.approx(0.01, rel=0.25)
    assert covered(fixes, truth) > 0.9


@pytest.mark.parametrize("sigma", [0.02, None])
def test_offsets_that_one_place_cannot_tell_widen_the_regions(sigma):
    random, truth, shares = np.random.default_rng(0), np.tile([7.0, 5.0], (40, 1)), []
    for _ in range(10):
        ranges = distances(truth) + random.normal(0.2, 0.1, 6) + random.normal(0, 0.02, (40, 6))
        shares.append(covered(locate(ROOM, ranges, sigma), truth))

    assert np.mean(shares) > 0.8


def test_a_calibration_serves_one_tag_at_a_time_and_its_problem():
    ranges, truth = room(300)
    whole = locate(ROOM, ranges + OFFSETS)

    one = locate(ROOM, ranges[7] + OFFSETS, offsets=whole.offsets[::-1])

    assert one.status[0] == "ok"
    assert one.positions[0] == pytest.approx(whole.positions[7], abs=1e-4)
    assert one.covariances[0] == pytest.approx(whole.covariances[7], rel=0.3, abs=1e-4)
    assert one.problem(0).solve().y == pytest.approx(truth[7], abs=0.15)


@pytest.mark.parametrize("given", [OFFSETS, dict(enumerate(OFFSETS)), pd.Series(OFFSETS)[::-1]])
def test_offsets_that_are_given_are_subtracted(given):
    fixes = locate(ROOM, distances([7, 5]) + OFFSETS, 0.05, offsets=given)

    assert fixes.positions[0] == pytest.approx([7, 5])


@pytest.mark.parametrize(
    ("anchors", "share", "detour"),
    [
        (ROOM, 0.45, (0.5, 3)),
        (BENCHMARK["ring"](8, 20, 15), 0.45, (0.3, 2)),
        (ROOM[::2], 0.25, (1, 10)),
    ],
    ids=["many reflections", "short detours", "three anchors"],
)
def test_reflections_do_not_swell_the_noise(anchors, share, detour):
    random = np.random.default_rng(0)
    truth = random.uniform([2, 2], [18, 13], (400, 2))
    ranges = random.normal(distances(truth, anchors), 0.1)
    ranges += (random.random(ranges.shape) < share) * random.uniform(*detour, ranges.shape)

    fixes, told = locate(anchors, ranges), locate(anchors, ranges, 0.1, offsets=0)

    assert 0.07 < np.median(fixes.sigma) < 0.16
    assert error(fixes, truth) < 1.5 * error(told, truth)


@pytest.mark.parametrize("sigma", [0.1, None])
@pytest.mark.parametrize(
    ("anchors", "share"),
    [(ROOM[::2], 0.3), (np.array([[0, 0], [20, 0], [20, 15], [0, 15]]), 0.45)],
    ids=["three anchors", "four anchors"],
)
def test_short_reflections_do_not_pass_for_offsets(anchors, share, sigma):
    random = np.random.default_rng(0)
    truth = random.uniform([2, 2], [18, 13], (400, 2))
    ranges = random.normal(distances(truth, anchors), 0.1)
    ranges += (random.random(ranges.shape) < share) * random.uniform(0.3, 2, ranges.shape)

    auto, none = (locate(anchors, ranges, sigma, offsets=each) for each in ("auto", 0))

    assert not auto.offsets.offset.any()
    assert error(auto, truth) < 1.1 * error(none, truth)


def test_a_survey_tells_the_offsets_that_one_place_hides():
    truth = np.tile([7.0, 5.0], (50, 1))
    ranges = pd.DataFrame(np.random.default_rng(0).normal(distances(truth) + OFFSETS, 0.02))

    fixes = locate(ROOM, ranges, known=pd.DataFrame({"y": 5, "x": 7}, [3, 20, 31, 40, 41]))

    assert error(fixes, truth) < 0.1 < 0.2 < error(locate(ROOM, ranges), truth)
    assert covered(fixes, truth) > 0.9


def test_a_survey_sizes_the_regions_for_errors_that_no_residual_shows():
    """The antenna is not where the tag is."""
    ranges, antenna = room(1000)
    truth = np.random.default_rng(1).normal(antenna, 0.1)
    known = np.where(np.arange(1000)[:, None] < 300, truth, np.nan)

    assert covered(locate(ROOM, ranges), truth) < 0.5
    assert 0.92 < covered(locate(ROOM, ranges, known=known), truth) < 0.975


def test_two_ranges_within_bounds_are_no_fix():
    fixes = locate([[0, 0], [6, 0]], [5, 9], 0.1, bounds={"y": (0, None)})

    assert fixes.status[0] == "unchecked"
    assert np.isfinite(fixes.positions).all()


def test_one_spare_range_of_six_in_space_is_no_fix():
    data = BENCHMARK["DEVELOPMENT"]["3-D, 6"].data(1000)

    fixes = locate(data.anchors, data.ranges, 0.1)

    n_kept = (data.ranges.notna() & ~fixes.outliers).sum(axis=1)
    assert n_kept[fixes.ok].min() == 5
    assert np.mean(apart(fixes, data.positions) > 100) < 0.01


def test_a_slightly_negative_range_is_a_measurement():
    ranges = distances(ROOM[0] - 0.02)
    ranges[0] = -0.04

    fixes = locate(ROOM, ranges, 0.05)

    assert (fixes.status[0], fixes.outliers.any()) == ("ok", False)
    assert fixes.positions[0] == pytest.approx(ROOM[0], abs=0.03)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"offsets": "none"}, "'auto', 0 or"),
        ({"offsets": [1, 2]}, "one an anchor"),
        ({"offsets": np.inf}, "offset = inf"),
        ({"offsets": pd.DataFrame({"ofset": OFFSETS})}, "Did you mean 'offset'"),
        ({"known": [[1, 2]] * 2}, r"Give \(1, 2\)"),
        ({"known": [[1, np.nan]]}, "every coordinate"),
        ({"known": pd.DataFrame({"x": [1], "y": [2]}, ["T9"])}, "row 'T9'"),
        ({"known": pd.DataFrame({"x": [1]})}, "no column 'y'"),
        ({"ranges": [5, 5, 5, 5, -0.1, -999]}, "-999, which is negative"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(InputError, match=message):
        locate(**{"anchors": ROOM, "ranges": distances([7, 5])} | change)


@needs_data
@pytest.mark.parametrize(("name", "most"), [("uwb_lab", 0.06), ("wifi_office", 2.2)])
def test_the_recordings_are_located_within_honest_regions(name, most):
    anchors, ranges, truth = BENCHMARK["read_recording"](DATA / "ranging" / name)

    fixes = locate(anchors, ranges, bounds={"z": BENCHMARK["HEIGHTS"][name]})

    scores = BENCHMARK["scores"](fixes, truth, np.ones(len(truth), bool))
    assert scores["median error"] < most
    assert scores["ok %"] > 70
    assert scores["ok covered %"] > 85
