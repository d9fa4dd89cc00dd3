"""Smoothing, metrics, reference points and sample weights."""

import numpy as np
import pandas as pd
import pytest
from scipy import linalg
from scipy.spatial.distance import cdist, pdist, squareform

from optmlm import InputError, MLMRegressor, load, save
from optmlm.mlm.distance_map import floored
from optmlm.mlm.fitting import tuning
from optmlm.mlm.fitting.least_squares import Sample
from optmlm.mlm.fitting.output_distances import OutputDistances
from optmlm.mlm.fitting.smoothed_regression import SmoothedRegression
from optmlm.mlm.metric import Metric

ACCURATE = {"smoothing": "auto", "metric": "learned"}


def noisy(n_rows, noise=0.3, seed=0):
    """Only the first two of five features matter."""
    random = np.random.default_rng(seed)
    X = random.uniform(-1, 1, (n_rows, 5))
    return X, np.sin(3 * X[:, 0]) + X[:, 1] + random.normal(0, noise, n_rows)


@pytest.mark.parametrize("metric", ["euclidean", "cityblock"])
def test_with_every_row_a_reference_smoothing_is_kriging(metric):
    (X, y), (queries, _) = noisy(25), noisy(6, seed=1)
    system = np.block(
        [[0.7 * np.eye(25) - cdist(X, X, metric), np.ones((25, 1))], [np.ones(25), 0]]
    )
    solved = np.linalg.solve(system, np.vstack([np.abs(y[:, None] - y), np.zeros(25)]))

    model = MLMRegressor(1.0, smoothing=0.7, metric=metric, standardize=False).fit(X, y)

    expected = solved[-1] - cdist(queries, X, metric) @ solved[:-1]
    assert model.estimate_distances(queries)[:, 0] == pytest.approx(expected)


def test_with_fewer_references_it_minimises_the_penalised_misfit():
    X, y = noisy(40)
    phi, contrasts = cdist(X, X[:9]), linalg.null_space(np.ones((1, 9)))
    design = np.column_stack([phi @ contrasts, np.ones(40)])
    penalty = linalg.block_diag(-2 * contrasts.T @ phi[:9] @ contrasts, 0)
    solved = np.linalg.solve(design.T @ design + penalty, design.T @ np.abs(y[:, None] - y[:9]))

    model = MLMRegressor(references=range(9), smoothing=2, standardize=False).fit(X, y)

    assert model.estimate_distances(X)[:, 0] == pytest.approx(design @ solved)


def test_left_out_estimates_equal_a_refit_without_the_row():
    X, y = noisy(20)
    sample = Sample(X, y[:, None], np.linspace(0.5, 2, 20))
    outputs = OutputDistances(y[:8, None], [slice(0, 1)], y[:, None])

    def fit(rows):
        return SmoothedRegression(
            sample[rows], X[rows[rows < 8]], Metric.euclidean(5), 0.3, outputs
        )

    every = np.arange(20)
    refits = [fit(np.delete(every, row)).mixtures(X[[row]])[0] for row in every]
    found = fit(every).left_out_mixtures(sample, np.where(every < 8, every, -1))

    assert found == pytest.approx(np.array(refits))


def test_the_likelihood_is_that_of_the_contrasts():
    X, y = noisy(12)
    contrasts = linalg.null_space(np.ones((1, 12)))
    covariance = contrasts.T @ (0.4 * np.eye(12) - squareform(pdist(X))) @ contrasts
    z = contrasts.T @ y / y.std()
    expected = 11 / 2 * np.log(z @ np.linalg.solve(covariance, z))

    value = tuning.Likelihood(Sample(X, y[:, None], np.ones(12)))(pdist(X), 0.4)[0]

    assert value == pytest.approx(expected + np.linalg.slogdet(covariance)[1] / 2)


@pytest.mark.parametrize("power", [1, 2])
@pytest.mark.parametrize("exponent", [0.6, -0.8])
def test_the_gradient_matches_finite_differences(power, exponent):
    X, y = noisy(15)
    sample = Sample(X, np.column_stack([y, y**2]), np.linspace(1, 3, 15))
    objective = tuning.MetricObjective(sample, power)
    at = np.r_[np.linspace(-1, 1, 5), exponent, -1, -2]

    steps = 1e-2 * np.eye(8)
    slopes = [(objective(at + h)[0] - objective(at - h)[0]) / 2e-2 for h in steps]

    assert objective(at)[1] == pytest.approx(slopes, abs=2e-3)


def test_auto_smoothing_grows_with_the_noise():
    quiet, loud = (MLMRegressor(smoothing="auto").fit(*noisy(150, n)) for n in (0.02, 1.0))

    assert loud.smoothing_ > 10 * quiet.smoothing_
    assert loud.n_references_ == 150


@pytest.mark.parametrize("n_references", ["auto", 40, "cv"])
def test_a_learned_metric_finds_the_features_that_matter(n_references):
    (X, y), (queries, truth) = noisy(120), noisy(300, noise=0, seed=1)
    X, queries = (pd.DataFrame(each, columns=list("abcde")) for each in (X, queries))

    plain = MLMRegressor(random_state=0).fit(X, y)
    model = MLMRegressor(n_references, **ACCURATE, random_state=0).fit(X, y)

    assert model.feature_weights_.sum() == pytest.approx(1)
    assert model.feature_weights_[["a", "b"]].sum() > 0.8
    errors = [np.mean((each.predict(queries) - truth) ** 2) for each in (model, plain)]
    assert errors[0] < errors[1] / 3


def test_repeated_rows_do_not_pass_for_an_absence_of_noise():
    X, y = noisy(80, noise=1.0)
    once, twice = (MLMRegressor(smoothing="auto").fit(X.repeat(n, 0), y.repeat(n)) for n in (1, 2))

    assert twice.smoothing_ == pytest.approx(2 * once.smoothing_)


def test_the_floor_lifts_only_distances_that_no_distribution_has():
    anchors, weights = np.array([[0.0, 1, 2, 10]]), np.array([[0.5, 0.5, 0, 0], [-0.5, 1, 0.5, 0]])
    distances = (weights @ np.abs(anchors.T - anchors))[:, None]

    assert floored(distances, anchors)[:, 0].tolist() == [[0.5, 0.5, 1.5, 9.5], [2, 1, 0, 8]]


def test_a_large_table_is_tuned_on_a_sample(monkeypatch):
    sizes, best = [], tuning.best_smoothing
    monkeypatch.setattr(tuning, "MAX_ROWS", 50)
    monkeypatch.setattr(tuning, "best_smoothing", lambda s, m: sizes.append(len(s)) or best(s, m))

    MLMRegressor(20, smoothing="auto").fit(*noisy(200))

    assert sizes == [50]


@pytest.mark.parametrize("settings", [ACCURATE, {"smoothing": "auto"}, {"metric": "learned"}])
@pytest.mark.parametrize(
    ("X", "y", "expected"),
    [
        ([[1]], [7], 7),
        ([[0], [1]], [7, 7], 7),
        ([[3, 3]] * 3, [1, 2, 3], 2),
        ([[0], [1], [1], [2]], [0, 2, 2, 4], 2),
    ],
)
def test_degenerate_tables_are_tuned_without_trouble(settings, X, y, expected):
    model = MLMRegressor(**settings).fit(X, y)

    assert model.predict(X[len(X) // 2 :][:1]) == pytest.approx([expected], abs=1e-3)


@pytest.mark.parametrize("formulation", ["lp", "nlp"])
def test_the_accurate_model_of_several_targets_is_saved_whole(formulation, buildings, tmp_path):
    X, y = buildings
    model = MLMRegressor(formulation=formulation, **ACCURATE).fit(X[:50], y[:50])

    save(model, tmp_path / "m")

    assert np.array_equal(load(tmp_path / "m").predict(X[50:]), model.predict(X[50:]))
    assert model.score(X[50:], y[50:]) > 0.8


@pytest.mark.parametrize("smoothing", [0, 0.5])
@pytest.mark.parametrize("formulation", ["lp", "nlp"])
def test_a_whole_weight_is_that_many_copies_of_the_row(smoothing, formulation):
    X, y = noisy(60)
    y, weights = np.column_stack([y, -(y**2)]), np.r_[[1] * 10, np.arange(50) % 4]
    model = MLMRegressor(references=range(10), smoothing=smoothing, formulation=formulation)

    expected = model.fit(X.repeat(weights, axis=0), y.repeat(weights, axis=0)).predict(X)

    assert model.fit(X, y, weights).predict(X) == pytest.approx(expected)


def test_a_row_of_weight_zero_is_never_a_reference():
    weights = np.arange(80) % 2

    model = MLMRegressor(0.5).fit(*noisy(80), weights)

    assert weights[model.reference_indices_].tolist() == [1] * 20


def test_maximin_takes_the_centre_and_then_the_farthest_points():
    x = np.array([0, 1, 4, 5, 6, 9, 11.0])

    model = MLMRegressor(3, references="maximin").fit(x[:, None], x)

    assert x[model.reference_indices_].tolist() == [0, 5, 11]


def test_kmeans_takes_the_middle_of_each_cluster():
    x = np.add.outer([0, 100, 200], [-1, 0, 1.0]).ravel()

    model = MLMRegressor(3, references="kmeans", random_state=0).fit(x[:, None], x)

    assert x[model.reference_indices_].tolist() == [0, 100, 200]


@pytest.mark.parametrize("method", ["maximin", "kmeans"])
@pytest.mark.parametrize("n_references", [20, "cv"])
def test_references_are_distinct_rows_even_among_repeats(method, n_references):
    x = np.arange(40) % 5

    model = MLMRegressor(n_references, references=method, random_state=0).fit(x[:, None], x**2)

    assert len(set(model.reference_indices_)) == model.n_references_
    assert model.predict([[3]]) == pytest.approx([9])


@pytest.mark.parametrize(
    ("settings", "weights", "message"),
    [
        ({"smoothing": -1}, None, "0 or more"),
        ({"smoothing": "yes"}, None, "'auto'"),
        ({"metric": "learnt"}, None, "Did you mean 'learned'"),
        ({"references": "k-means"}, None, "Did you mean 'kmeans'"),
        ({}, [1, -1, 1], "row 1: a weight cannot be negative"),
        ({}, [1, 1], "shape"),
    ],
)
def test_a_bad_setting_is_named(settings, weights, message):
    with pytest.raises(InputError, match=message):
        MLMRegressor(**settings).fit(*noisy(3), weights)
