import numpy as np
import pandas as pd
import pytest
from scipy.optimize import LinearConstraint, minimize
from scipy.spatial.distance import cdist
from sklearn.datasets import load_wine
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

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
