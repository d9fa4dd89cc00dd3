"""What programs did with the released estimators, beyond their documented methods."""

import pickle
from pkgutil import resolve_name

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.utils.validation import validate_data

from optmlm import MLMClassifier, MLMRegressor, PottsClassifier
from optmlm.problem.locating import LocateOptions

pytestmark = pytest.mark.filterwarnings("error")

X = pd.DataFrame(np.random.default_rng(0).random((24, 2)), columns=["a", "b"])
Y = np.where(X["a"] > 0.5, 1, 0)
each_estimator = pytest.mark.parametrize("kind", [MLMRegressor, MLMClassifier, PottsClassifier])


class Penalised(MLMRegressor):
    def __init__(self, lambda_=1):
        super().__init__()
        self.lambda_ = lambda_


class Validating(MLMClassifier):
    def fit(self, X, y):
        X, y = validate_data(self, X, y)
        self.classes_ = np.unique(y)
        self.n_classes_ = len(self.classes_)
        return super().fit(X, y)


class Undecided(MLMClassifier):
    def estimate_distances(self, X):
        return np.ones_like(super().estimate_distances(X))


@each_estimator
def test_an_arrow_table_gives_its_column_names(kind):
    table = pytest.importorskip("pyarrow").table(X)
    reference = DummyRegressor().fit(table, Y)

    model = kind().fit(table, Y)

    names = [list(getattr(each, "feature_names_in_", [])) for each in (model, reference)]
    assert names[0] == names[1]
    assert model.predict(table) == pytest.approx(kind().fit(X, Y).predict(X))


@each_estimator
def test_feature_names_can_be_changed_and_deleted(kind):
    model = kind().fit(X, Y)
    expected = model.predict(X).tolist()

    model.feature_names_in_ = np.array(["p", "q"], object)
    assert model.predict(X.set_axis(["p", "q"], axis=1)).tolist() == expected
    del model.feature_names_in_
    assert model.predict(X.to_numpy()).tolist() == expected


def test_an_unfitted_pickle_keeps_a_setting_that_ends_in_an_underscore():
    assert pickle.loads(pickle.dumps(Penalised(lambda_=3))).lambda_ == 3


def test_a_subclass_may_set_fitted_attributes_before_the_fit():
    model = pickle.loads(pickle.dumps(Validating().fit(X, Y).fit(X[["a"]], Y)))

    assert (model.n_classes_, model.n_features_in_) == (2, 1)
    assert model.predict([[0.0], [1.0]]).tolist() == [0, 1]


def test_probabilities_follow_a_subclass_s_distances():
    assert Undecided().fit(X, Y).predict_proba(X[:1]).tolist() == [[0.5, 0.5]]


def test_the_options_in_a_pickled_problem_are_found():
    assert resolve_name("optmlm.solvers.base:Request") is LocateOptions
