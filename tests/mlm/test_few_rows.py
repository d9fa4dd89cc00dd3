"""The accurate model on 5 to 30 rows."""

import numpy as np
import pandas as pd
import pytest

from optmlm import MLMRegressor, load, save


def test_noise_on_a_few_rows_is_not_followed_far_beyond_them():
    found = []
    for random in map(np.random.default_rng, range(8)):
        X, y = random.normal(size=(6, 8)), random.normal(size=6)
        far = 6 * random.normal(size=(50, 8))
        found.append(np.mean((MLMRegressor.accurate().fit(X, y).predict(far) - y.mean()) ** 2))

    assert np.mean(found) < 1  # the noise's own variance


def test_an_exact_curve_on_a_few_rows_stays_exact():
    x = np.linspace(0, 1, 12)[:, None]

    model = MLMRegressor.accurate().fit(x, np.sin(4 * x[:, 0]))

    assert model.predict(x[1:] - 0.04) == pytest.approx(np.sin(4 * (x[1:, 0] - 0.04)), abs=0.005)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("least", [0, 1e-3])
def test_a_yield_with_traces_is_not_predicted_far_above_its_range(least, sign):
    X = np.random.default_rng(0).random((210, 3))
    y = [least, 5.3, 0.01, 75.4, 3.1, 0.002, 59.8, 0.4, 33.0, 0.02]

    found = sign * MLMRegressor.accurate().fit(X[:10], sign * np.array(y)).predict(X[10:])

    assert found.mean() < 2 * np.mean(y)


def test_a_level_seen_twice_has_its_effect_in_new_combinations(tmp_path):
    random = np.random.default_rng(0)
    X = pd.DataFrame({name: random.choice(list("abcd"), 116) for name in ("base", "oil", "salt")})
    X["heat"] = random.random(116)
    y = 10 * (X.oil == "a") + 3 * X.heat + random.normal(0, 1, 116)
    model = MLMRegressor.accurate().fit(X[:16], y[:16])
    save(model, tmp_path / "model")

    found = load(tmp_path / "model").predict(X[16:])

    assert found == pytest.approx(model.predict(X[16:]))
    assert np.mean((found - y[16:]) ** 2) < y.var() / 4


def test_one_input_far_beyond_a_few_noisy_rows_does_not_carry_the_prediction_off():
    for random in map(np.random.default_rng, range(4)):
        X = random.lognormal(size=(15, 6))
        y = X[:, 0] + random.normal(0, 2, 15)

        found = MLMRegressor.accurate().fit(X, y).predict(1 + 2000 * np.eye(6)[1:])

        assert np.abs(found - y.mean()).max() < 2 * np.ptp(y)


@pytest.mark.parametrize("n_rows", [8, 24])
def test_a_clear_trend_in_a_few_rows_goes_on(n_rows):
    t = np.arange(float(n_rows))
    y = 100 + 5 * t + np.random.default_rng(0).normal(0, 1, n_rows)

    found = MLMRegressor.accurate().fit(t[:, None], y).predict([[n_rows + 3]])

    assert found == pytest.approx([115 + 5 * n_rows], abs=4)
