import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVR
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    estimator_checks_generator,
)

from optmlm import InputError, MLMRegressor, Surrogate, load, save
from optmlm.errors import CalibrationWarning


def test_scikit_learn_estimator_checks(monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    model = Surrogate(MLMRegressor(0.5, smoothing=0.01, random_state=0), max_ridges=0)

    checks = list(estimator_checks_generator(model))

    assert "check_regressors_train" in {check.func.__name__ for _, check in checks}
    for estimator, check in checks:
        check(estimator)
    check_dataframe_column_names_consistency("Surrogate", model)


def test_the_reported_fidelity_is_what_fresh_points_show(surrogate):
    random = np.random.default_rng(1)
    X = pd.DataFrame({"dose": random.random(500), "heat": random.uniform(200, 400, 500)})
    X["supplier"] = random.choice(["acme", "bolt", "cog"], 500)

    errors = surrogate.predict(X) - surrogate.estimator_.predict(X)

    measured = np.sqrt((errors**2).mean(axis=0))
    assert surrogate.fidelity_["rmse"].to_numpy() == pytest.approx(measured, rel=0.5)
    assert (surrogate.fidelity_["r2"] > 0.99).all()
    assert list(surrogate.fidelity_.index) == ["yield", "cost"]


def test_it_tells_its_inputs(surrogate, plant):
    _, heat, supplier = surrogate.inputs_

    assert (heat.name, heat.lower, heat.upper) == ("heat", *plant[0].heat.agg(["min", "max"]))
    assert supplier.categories == ("acme", "bolt", "cog")


def test_ridges_follow_an_interaction_that_the_axes_cannot():
    X = np.random.default_rng(0).uniform(-1, 1, (150, 2))
    followed = MLMRegressor.accurate(random_state=0).fit(X, X[:, 0] * X[:, 1])

    def fidelity(ridges):
        model = Surrogate(followed, max_ridges=ridges, random_state=0).fit(X, X[:, 0] * X[:, 1])
        assert model.estimator_ is followed
        return model.fidelity_["r2"].item()

    assert fidelity(0) < 0.2
    assert fidelity(3) > 0.99


def test_ridges_follow_an_interaction_with_a_whole_number_of_few_values():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"struts": random.choice([6, 8, 10, 12], 200), "twist": random.random(200)})
    y = (X.struts - 9) * (X.twist - 0.5)

    model = Surrogate(GradientBoostingRegressor(random_state=0), random_state=0).fit(X, y)

    assert model.score(X, y) > 0.95


def test_a_pipeline_that_encodes_integers_is_asked_only_of_the_codes_it_knows():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"line": random.choice([1, 4, 9], 60), "speed": random.random(60)})
    y = X.line.map({1: 5, 4: 0, 9: 3}) + 2 * X.speed
    encoder = make_column_transformer((OneHotEncoder(), ["line"]), remainder="passthrough")

    model = Surrogate(make_pipeline(encoder, LinearRegression()), random_state=0).fit(X, y)

    assert model.predict(X) == pytest.approx(y, abs=1e-3)


def test_a_regressor_of_one_target_is_followed_for_several(plant):
    X, y = plant[0][["dose", "heat"]] / [1, 200], plant[1]

    assert Surrogate(SVR(), max_ridges=0).fit(X, y).predict(X).shape == (120, 2)


@pytest.mark.parametrize("followed", [None, GradientBoostingRegressor(n_estimators=30)], ids=repr)
def test_quantiles_hold_on_fresh_rows_and_widen_away_from_the_data(followed):
    random = np.random.default_rng(0)
    X = random.random((2300, 2))
    X[:, 0] = 0.3 * X[:, 0] + 0.7 * (random.random(2300) < 0.5)
    y = np.sin(5 * X[:, 0]) + X[:, 1] + random.normal(0, 0.1, 2300)
    model = Surrogate(followed, max_ridges=0, random_state=0).fit(X[:300], y[:300])

    below = y[300:, None] < model.predict_quantiles(X[300:], [0.1, 0.9])
    among, between, outside = np.ptp(model.predict_interval([[0.2, 0.5], [0.5, 0.5], [2, 0.5]]), 1)

    assert below.mean(axis=0) == pytest.approx([0.1, 0.9], abs=0.05)
    assert among < between < outside / 3


@pytest.mark.parametrize("followed", [None, KNeighborsRegressor(1)], ids=repr)
def test_with_groups_the_intervals_are_for_a_new_group(followed):
    random = np.random.default_rng(0)
    sites = np.arange(30).repeat(4)
    X = random.random((30, 2))[sites] + random.normal(0, 0.01, (120, 2))
    y = random.normal(0, 1, 30)[sites] + random.normal(0, 0.01, 120)

    model = Surrogate(followed, max_ridges=0, random_state=0).fit(X, y, groups=sites)

    if followed is None:
        own = MLMRegressor.accurate(random_state=0).fit(X, y, groups=sites)
        assert model.estimator_.predict(X, return_std=True)[1] == pytest.approx(
            own.predict(X, return_std=True)[1], rel=0.1
        )
    else:
        ungrouped = Surrogate(followed, max_ridges=0, random_state=0).fit(X, y)
        assert model.fitted_.error_size > 2 * ungrouped.fitted_.error_size
    lower, upper = model.predict_interval(random.random((500, 2)), 0.9).T
    assert np.mean((lower < (new := random.normal(0, 1, 500))) & (new < upper)) > 0.85


def test_the_default_follows_a_trend_past_the_best_row():
    X = np.random.default_rng(0).random((80, 2))
    X = X[X.sum(axis=1) < 1.4]

    model = Surrogate(random_state=0).fit(X, X.sum(axis=1))

    assert model.predict([X.max(axis=0)]) == pytest.approx(X.max(axis=0).sum(), abs=0.1)


def test_a_level_that_the_rows_cannot_support_is_pointed_out(surrogate, plant):
    with pytest.warns(CalibrationWarning, match="120 training rows"):
        far, near = surrogate.predict_quantiles(plant[0][:1], [1e-4, 0.01])[0]

    assert (far < near).all()


def test_a_file_keeps_the_surrogate_and_our_followed_model(surrogate, plant, tmp_path):
    save(surrogate, tmp_path / "s.optmlm")
    X, members = plant[0], zipfile.ZipFile(tmp_path / "s.optmlm").namelist()

    for copy in (load(tmp_path / "s.optmlm"), pickle.loads(pickle.dumps(surrogate))):
        assert (copy.predict_quantiles(X, [0.2]) == surrogate.predict_quantiles(X, [0.2])).all()
        assert (copy.estimator_.predict(X) == surrogate.estimator_.predict(X)).all()
    assert {name.rsplit(".")[-1] for name in members} == {"json", "npy"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"estimator": "forest"}, "follows a scikit-learn regressor"),
        ({"max_ridges": -1}, "max_ridges"),
        ({"tolerance": "tight"}, "tolerance"),
    ],
)
def test_bad_settings_are_named(settings, message, plant):
    with pytest.raises(InputError, match=message):
        Surrogate(**settings).fit(*plant)
