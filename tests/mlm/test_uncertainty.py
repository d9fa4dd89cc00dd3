import json

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from optmlm import InputError, MLMRegressor, load, save
from optmlm.errors import CalibrationWarning
from optmlm.formulations import FORMULATIONS
from optmlm.problem.locating.builtin import exact_points
from tests.released.estimators import HERE


def noisy(n_rows, seed=0):
    """Two targets whose noise grows with the first input, and has correlation 0.8."""
    random = np.random.default_rng(seed)
    X = random.uniform(0, 1, (n_rows, 3))
    noise = random.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], n_rows)
    signal = np.column_stack([np.sin(4 * X[:, 1]) + X[:, 2], 2 * X[:, 2] ** 2])
    return X, signal + (0.1 + 0.3 * X[:, :1]) * noise


MODELS = {
    "lp": MLMRegressor(random_state=0),
    "milp": MLMRegressor(40, formulation="milp", random_state=0),
    "nlp": MLMRegressor(40, formulation="nlp", random_state=0),
    "every row a reference": MLMRegressor(1.0, random_state=0),
    "accurate": MLMRegressor.accurate(random_state=0),
}


@pytest.fixture(scope="module", params=MODELS)
def model(request):
    return MODELS[request.param].fit(*noisy(400))


@pytest.mark.parametrize(("level", "tolerance"), [(0.8, 0.05), (0.95, 0.03), (0.99, 0.015)])
def test_intervals_cover_as_they_say(model, level, tolerance):
    X, y = noisy(2000, seed=1)
    low, high = model.predict_interval(X, level).swapaxes(0, 1)

    assert np.mean((low <= y) & (y <= high)) == pytest.approx(level, abs=tolerance)


def test_intervals_widen_away_from_the_data(model):
    widths = np.diff(model.predict_interval([[0.5] * 3, [3.0] * 3, [-3.0] * 3]), axis=1)

    assert (widths[1:] > 1.5 * widths[0]).all()


def test_scenarios_keep_the_correlation_and_agree_with_the_deviation(model):
    X = noisy(3, seed=2)[0]
    scenarios = model.sample(X, 5000, random_state=0)
    predictions, deviations = model.predict(X, return_std=True)

    assert scenarios.shape == (5000, 3, 2)
    assert np.corrcoef(scenarios[:, 0].T)[0, 1] == pytest.approx(0.8, abs=0.15)
    assert scenarios.std(axis=0) == pytest.approx(deviations, rel=0.06)
    assert np.array_equal(predictions, model.predict(X))
    assert np.array_equal(scenarios, model.sample(X, 5000, np.random.default_rng(0)))


def test_a_saved_model_gives_the_same_intervals(model, tmp_path):
    X = noisy(5)[0]
    save(model, tmp_path / "model")

    assert load(tmp_path / "model").predict_interval(X) == pytest.approx(model.predict_interval(X))


@pytest.mark.parametrize("metric", ["euclidean", "cityblock"])
@pytest.mark.parametrize("references", [range(0, 24, 3), range(24)])
def test_a_plain_fit_leaves_each_row_out_as_a_refit_would(metric, references):
    X, y = noisy(24)
    X[3], weights = X[0] + 0.01, np.linspace(1, 2, 24)
    settings = {"metric": metric, "standardize": False, "formulation": "nlp"}
    model = MLMRegressor(references=references, **settings).fit(X, y[:, 0], weights)
    rows, anchors = model.fitted_.calibration, y[list(references), :1]

    for target, found in zip(rows.targets[:, 0], rows.predictions[:, 0], strict=True):
        own = y[:, 0] == target
        kept = [k for k in references if not own[k]]
        phi, roots = cdist(X, X[kept], metric), np.sqrt(weights[~own, None])
        slopes = np.linalg.lstsq(roots * phi[~own], roots * cdist(y[~own, :1], anchors))[0]
        expected = exact_points(FORMULATIONS["nlp"], anchors, (phi[own] @ slopes)[None])
        assert found == pytest.approx(expected.item(), abs=1e-6)


@pytest.mark.parametrize("settings", [{"n_references": 1.0}, {"smoothing": 0.1}])
def test_copies_of_a_row_do_not_give_its_target_away(settings):
    (X, y), (queries, truth) = noisy(100), noisy(1000, seed=1)
    model = MLMRegressor(**settings, random_state=0).fit(X.repeat(3, axis=0), y.repeat(3, axis=0))
    low, high = model.predict_interval(queries, 0.8).swapaxes(0, 1)

    assert np.mean((low <= truth) & (truth <= high)) == pytest.approx(0.8, abs=0.07)


def test_true_repeats_are_left_out_one_at_a_time():
    X, y = np.tile([[0.0], [1.0]], (20, 1)), np.tile([0, 5, 1, 6.0], 10)
    rows = MLMRegressor(smoothing=1e-6, formulation="nlp").fit(X, y).fitted_.calibration

    assert rows.weights.tolist() == [1] * 40


def test_levels_may_differ_by_row(fitted, houses):
    X = houses[0][:2]
    alike = fitted.predict_quantiles(X, [0.2, 0.9])

    assert fitted.predict_quantiles(X, [[0.2], [0.9]])[:, 0] == pytest.approx(alike.diagonal())
    assert fitted.predict_interval(X, [0.6, 0.8]).diagonal() == pytest.approx(alike.diagonal())
    with pytest.raises(InputError, match="for 2 rows"):
        fitted.predict_quantiles(X, [[0.1], [0.2], [0.3]])


def test_bounds_hold_scenarios_and_narrow_the_deviation(fitted, houses):
    X = houses[0][:4]
    centres, free = fitted.predict(X, return_std=True)

    assert (fitted.sample(X, 50, 0, bounds=(centres, None)) >= centres).all()
    assert (fitted.predict(X, (centres, None), return_std=True)[1] < free).all()


def test_a_level_that_the_rows_cannot_support_warns_and_still_widens(fitted, houses):
    supported = fitted.predict_interval(houses[0], 59 / 61)

    with pytest.warns(CalibrationWarning, match="The 60 rows"):
        assert (np.diff(fitted.predict_interval(houses[0], 0.999)) > np.diff(supported)).all()


def test_a_constant_target_has_no_spread(houses):
    model = MLMRegressor.accurate().fit(houses[0], np.full(60, 7.0))

    assert model.predict_interval(houses[0][:2], 0.9) == pytest.approx(np.full((2, 2), 7.0))


@pytest.mark.parametrize("level", [0, 95, np.nan, [0.8, 0.9]])
def test_a_bad_interval_is_refused(fitted, houses, level):
    with pytest.raises(InputError, match="between 0 and 1"):
        fitted.predict_interval(houses[0], level)


def test_a_model_of_format_1_has_no_scenarios():
    model = load(HERE / "saved_models" / "v1_regressor.optmlm")
    queries = json.loads((HERE / "saved_models" / "v1_regressor.json").read_text())["queries"]

    with pytest.raises(InputError, match="Fit it again"):
        model.sample(pd.DataFrame(queries))


def test_intervals_do_not_depend_on_the_order_of_equally_near_rows():
    X = np.indices((9, 9)).reshape(2, -1).T.astype(float)
    y = np.sin(X).sum(axis=1) + np.random.default_rng(0).normal(0, 0.3, len(X))
    order, queries = np.random.default_rng(1).permutation(len(X)), X[::7] + 0.5

    first, second = (
        MLMRegressor(len(X)).fit(X[rows], y[rows]).predict_interval(queries, level=0.8)
        for rows in (slice(None), order)
    )

    assert first == pytest.approx(second, abs=1e-3)
