import numpy as np
import pytest

from optmlm import InputError, MLMRegressor
from optmlm.mlm.prediction.quantiles import LEVELS, calibrated, quantiles_of


def test_exact_mean_distances_give_the_samples_own_quantiles():
    y, levels = np.random.default_rng(0).lognormal(size=101), np.array([0.9, 0.05, 0.5])

    found = quantiles_of(y, np.abs(y[:, None] - y).mean(axis=0)[None], levels)

    assert found[0].tolist() == np.quantile(y, levels, method="inverted_cdf").tolist()


@pytest.mark.parametrize("smoothing", [0, "auto"])
def test_quantiles_never_cross_even_far_from_the_data(houses, smoothing):
    X, y = houses
    model = MLMRegressor(smoothing=smoothing, random_state=0).fit(X, y)

    found = model.predict_quantiles(X * 3 - 50, np.linspace(0.02, 0.98, 50))

    assert found.shape == (60, 50)
    assert (np.diff(found) >= 0).all()


def test_the_interval_covers_and_widens_with_the_noise():
    random = np.random.default_rng(0)
    x = random.uniform(0, 1, 3400)
    y = x + (0.05 + x) * random.normal(size=3400)
    model = MLMRegressor(smoothing="auto", random_state=0).fit(x[:400, None], y[:400])

    low, high = model.predict_quantiles(x[400:, None], [0.1, 0.9]).T

    assert np.mean((low <= y[400:]) & (y[400:] <= high)) == pytest.approx(0.8, abs=0.05)
    assert np.mean((high - low)[x[400:] > 0.8]) > 2 * np.mean((high - low)[x[400:] < 0.2])


def test_calibration_asks_for_wider_levels_when_coverage_falls_short():
    too_narrow = 0.05 + 0.9 * LEVELS

    assert calibrated(np.array([0.14, 0.5, 0.86]), too_narrow) == pytest.approx([0.1, 0.5, 0.9])


def test_several_targets_have_their_own_quantiles_within_their_bounds(buildings):
    X, y = buildings
    alone = MLMRegressor(20, random_state=0).fit(X, y.cooling_load).predict_quantiles(X, [0.2, 0.8])
    both = MLMRegressor(20, bounds=(None, [99, 20]), random_state=0).fit(X, y)

    assert both.predict_quantiles(X, [0.2, 0.8])[:, :, 1] == pytest.approx(np.minimum(alone, 20))


@pytest.mark.parametrize("levels", [[0], [10, 90], [np.nan], [], ["low"]])
def test_a_bad_level_is_refused(fitted, houses, levels):
    with pytest.raises(InputError, match=r"(?i)quantiles"):
        fitted.predict_quantiles(houses[0], levels)
