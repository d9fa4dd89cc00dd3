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

    checks = list(estimator_checks_generator(model))

    # A wrong tag would silently leave most of them out.
    kind = "classifiers" if isinstance(model, MLMClassifier) else "regressors"
    assert f"check_{kind}_train" in {check.func.__name__ for _, check in checks}
    for estimator, check in checks:
        check(estimator)
    check_dataframe_column_names_consistency(type(model).__name__, model)
