import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import LinearConstraint, minimize
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.datasets import load_wine
from sklearn.metrics import log_loss, recall_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.class_weight import compute_sample_weight

from optmlm import InputError, MLMClassifier, evaluate, load, save
from optmlm.mlm.fitted_classifier import nearest_probabilities

X_LINE = np.array([[0.0], [1], [2], [10], [11], [12]])


def test_the_prediction_is_the_class_at_the_least_estimated_distance():
    X, y = load_wine(return_X_y=True)
    references = np.arange(0, 178, 6)
    phi = cdist(X, X[references])
    distances = phi @ np.linalg.lstsq(phi, y[:, None] != y[references])[0]

    model = MLMClassifier(references=references, standardize=False).fit(X, y)

    assert np.array_equal(model.predict(X), y[references][distances.argmin(axis=1)])


@pytest.mark.parametrize("seed", range(10))
def test_probabilities_are_the_nearest_point_of_the_simplex(seed):
    scores = np.random.default_rng(seed).normal(0.3, 0.6, 4)
    total = LinearConstraint(np.ones(4), 1, 1)

    best = minimize(
        lambda p: (p - scores) @ (p - scores), scores, bounds=[(0, 1)] * 4, constraints=total
    )

    assert nearest_probabilities(scores[None])[0] == pytest.approx(best.x, abs=1e-3)


@pytest.mark.parametrize(
    "pair", [("007", "NA"), (-1, 1), (True, False), (2.0, 5.0), np.array([1, "one"], object)]
)
def test_labels_of_any_type_come_back_as_they_were(pair, tmp_path):
    labels = np.repeat(pair, 3)
    save(MLMClassifier().fit(X_LINE, labels), tmp_path / "m")

    predicted = load(tmp_path / "m").predict(X_LINE + 0.2)

    assert predicted.tolist() == labels.tolist()
    assert predicted.dtype == labels.dtype


def test_a_missing_label_is_named():
    with pytest.raises(InputError, match="row 1: the label is missing"):
        MLMClassifier().fit(X_LINE[:3], pd.Series(["a", None, "b"]))


def test_it_works_in_a_pipeline_and_a_grid_search():
    pipeline = make_pipeline(MinMaxScaler(), MLMClassifier(random_state=0))

    search = GridSearchCV(pipeline, {"mlmclassifier__n_references": [1, 0.5]})

    assert search.fit(*load_wine(return_X_y=True)).best_score_ > 0.95


def test_the_accurate_setting_is_evaluated_by_class_scores():
    model = MLMClassifier(smoothing="auto", metric="learned")

    scores = evaluate(model, *load_wine(return_X_y=True), n_splits=2)

    assert scores[["accuracy", "balanced_accuracy", "macro_f1"]].min(axis=None) > 0.9


def drawn(n_rows, offsets, seed):
    """Rows, their classes, and the true probabilities from which those were drawn."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, len(offsets)))
    truth = softmax(2 * X + offsets, axis=1)
    return X, (truth.cumsum(axis=1) > random.random((n_rows, 1))).argmax(axis=1), truth


@pytest.mark.parametrize("settings", [{}, {"smoothing": "auto"}], ids=str)
def test_probabilities_come_true_as_often_as_they_say(settings):
    (X, y, _), (queries, labels, truth) = drawn(600, [0, 0, 0], 0), drawn(6000, [0, 0, 0], 1)

    found = MLMClassifier(**settings, random_state=0).fit(X, y).predict_proba(queries)

    said, happened = found.ravel(), np.eye(3)[labels].ravel()
    for rows in np.array_split(said.argsort(), 6):
        assert said[rows].mean() == pytest.approx(happened[rows].mean(), abs=0.06)
    assert log_loss(labels, found) < 1.2 * log_loss(labels, truth)


def test_a_fit_that_is_right_on_every_training_row_is_not_too_sure():
    (X, y, _), (queries, labels, _) = drawn(600, [0, 0, 0], 0), drawn(6000, [0, 0, 0], 1)

    model = MLMClassifier(1.0, random_state=0).fit(X, y)

    assert model.score(X, y) == 1
    confidence = model.predict_proba(queries).max(axis=1).mean()
    assert confidence == pytest.approx(model.score(queries, labels), abs=0.06)


@pytest.mark.parametrize("n_rows", [6, 200])
def test_no_probability_is_zero_even_far_from_the_data(n_rows):
    X = np.linspace(0, 1, n_rows)[:, None]

    found = MLMClassifier(random_state=0).fit(X, X[:, 0] > 0.5).predict_proba([[0], [1], [1e12]])

    assert found.min() > 0
    assert found.sum(axis=1) == pytest.approx(1)
    assert found[[0, 1], [0, 1]].min() > 0.9


@pytest.mark.parametrize("class_weight", ["balanced", {1: 5}, {0: 1, 1: 3, 7: 2}], ids=str)
def test_class_weights_are_scikit_learn_s_sample_weights(class_weight, tmp_path):
    X, y, _ = drawn(200, [3, 0], 0)
    expected = MLMClassifier(random_state=0).fit(X, y, compute_sample_weight(class_weight, y))

    save(MLMClassifier(random_state=0, class_weight=class_weight).fit(X, y), tmp_path / "m")

    assert load(tmp_path / "m").predict_proba(X) == pytest.approx(expected.predict_proba(X), 1e-4)


@pytest.mark.parametrize("settings", [{}, {"smoothing": "auto"}], ids=str)
def test_balanced_weights_find_the_rare_class(settings):
    (X, y, _), (queries, labels, _) = drawn(600, [5, 0], 0), drawn(4000, [5, 0], 1)

    plain, balanced = (
        MLMClassifier(**settings, random_state=0, class_weight=weight).fit(X, y).predict(queries)
        for weight in (None, "balanced")
    )

    assert recall_score(labels, plain) < 0.6
    assert recall_score(labels, balanced, average=None).min() > 0.8


@pytest.mark.parametrize(
    ("class_weight", "message"),
    [
        ("balance", "must be 'balanced'"),
        ({"1": 2}, r"names '1', and the classes are \[0, 1\]"),
        ({0: -1}, r"class_weight\[0\] must be 0 or more"),
        ({0: 0, 1: 0}, "every row a weight of zero"),
    ],
)
def test_unusable_class_weights_are_refused(class_weight, message):
    with pytest.raises(InputError, match=message):
        MLMClassifier(class_weight=class_weight).fit(X_LINE, [0, 0, 0, 1, 1, 1])


def test_predict_does_not_hold_rows_times_classes(monkeypatch):
    monkeypatch.setattr("optmlm.mlm.distance_map.BLOCK_ENTRIES", 1)
    X = np.random.default_rng(0).random((30_000, 2))
    model = MLMClassifier(50, random_state=0).fit(X[:600], np.arange(600) % 200)

    tracemalloc.start()
    predicted, peak = model.predict(X), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert peak < 8 * 30_000 * 200 / 3
    assert np.array_equal(predicted[-500:], model.predict_proba(X[-500:]).argmax(axis=1))
