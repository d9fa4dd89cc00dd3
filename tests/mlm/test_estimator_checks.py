import pytest
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    estimator_checks_generator,
)

from optmlm import MLMClassifier, MLMRegressor


@pytest.mark.parametrize(
    "model",
    [
        MLMRegressor(),
        MLMRegressor(formulation="milp"),
        MLMRegressor(formulation="nlp"),
        MLMRegressor(formulation="nlp", smoothing="auto", metric="learned"),
        MLMClassifier(),
        MLMClassifier(smoothing="auto", metric="learned"),
    ],
    ids=repr,
)
def test_scikit_learn_estimator_checks(model, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")

    for estimator, check in estimator_checks_generator(model):
        check(estimator)
    check_dataframe_column_names_consistency(type(model).__name__, model)
