"""What programs did with the released estimators, beyond their documented methods."""

import pickle
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor

from optmlm import MLMClassifier, MLMRegressor, PottsClassifier
from tests.support import needs

pytestmark = pytest.mark.filterwarnings("error")

X = pd.DataFrame(np.random.default_rng(0).random((24, 2)), columns=["a", "b"])
Y = np.where(X["a"] > 0.5, 1, 0)
each_estimator = pytest.mark.parametrize("kind", [MLMRegressor, MLMClassifier, PottsClassifier])


class Penalised(MLMRegressor):
    def __init__(self, lambda_=1):
        super().__init__()
        self.lambda_ = lambda_


@needs(find_spec("pyarrow"), "the tables extra")
@each_estimator
def test_an_arrow_table_gives_its_column_names(kind):
    table = import_module("pyarrow").table(X)
    reference = DummyRegressor().fit(table, Y)

    model = kind().fit(table, Y)

    names = [list(getattr(each, "feature_names_in_", [])) for each in (model, reference)]
    assert names[0] == names[1]
    assert model.predict(table) == pytest.approx(kind().fit(X, Y).predict(X))


@each_estimator
def test_a_fitted_attribute_cannot_be_set_apart_from_the_fit(kind):
    with pytest.raises(AttributeError, match="target_names_ cannot be set"):
        kind().fit(X, Y).target_names_ = ["other"]


def test_an_unfitted_pickle_keeps_a_setting_that_ends_in_an_underscore():
    assert pickle.loads(pickle.dumps(Penalised(lambda_=3))).lambda_ == 3
