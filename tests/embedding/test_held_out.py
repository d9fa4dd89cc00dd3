"""The margin of `quantile` must hold on fresh rows, whether or not the model can be refitted."""

import numpy as np
import pyomo.environ as pyo
import pytest
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from optmlm import Surrogate, add_predictor, datasets
from optmlm.embedding.readers import read_model
from optmlm.errors import InputError
from tests.embedding.zoo import needs_package

TABLE = datasets.buildings(2300)
X, Y = TABLE.iloc[:300, :4], TABLE.heating_load[:300]
FRESH = TABLE.iloc[300:]


def block_of(model, n_open=1):
    m = pyo.ConcreteModel()
    m.x = pyo.Var(list(X)[:n_open], bounds=lambda _, j: (X[j].min(), X[j].max()))
    block = add_predictor(m, model, dict(X.iloc[0]) | dict(m.x.items()), data=(X, Y))
    return m, block


def margins(model):
    _, block = block_of(model)
    for variable in block.component_data_objects(pyo.Var):
        variable.set_value(variable.value or 0, skip_validation=True)
    return [pyo.value(block.quantile(level)[0] - block.outputs[0]) for level in (0.1, 0.9)]


def forest():
    return ExtraTreesRegressor(5, random_state=0).fit(X, Y)


def native_booster():
    import xgboost

    return xgboost.train({"nthread": 1, "eta": 0.7}, xgboost.DMatrix(X, Y), 20)


def stopped_xgboost():
    from xgboost import XGBRegressor

    model = XGBRegressor(n_estimators=10, n_jobs=1, early_stopping_rounds=3)
    return model.fit(X, Y, eval_set=[(X, Y)], verbose=False)


def stopped_lightgbm():
    from lightgbm import LGBMRegressor

    model = LGBMRegressor(n_estimators=10, n_jobs=1, early_stopping_round=3, verbose=-1)
    return model.fit(X, Y, eval_set=[(X, Y)])


def stopped_catboost():
    from catboost import CatBoostRegressor

    quiet = {"verbose": False, "allow_writing_files": False, "thread_count": 1}
    return CatBoostRegressor(10, use_best_model=True, **quiet).fit(X, Y, eval_set=(X, Y))


class Plain:
    def __init__(self, model, bias=0):
        self.predict = lambda rows: model.predict(rows) + bias


@pytest.mark.filterwarnings("ignore:.*eval_set", "ignore:Only training set")
@pytest.mark.parametrize(
    "make",
    [
        pytest.param(lambda: FrozenEstimator(forest()), id="frozen"),
        pytest.param(lambda: make_pipeline(FrozenEstimator(forest())), id="frozen step"),
        pytest.param(lambda: FrozenEstimator(LinearRegression().fit(X, Y - 9)), id="frozen, low"),
        pytest.param(lambda: Plain(forest()), id="plain"),
        pytest.param(lambda: Plain(LinearRegression().fit(X, Y), 9), id="plain, high"),
        pytest.param(native_booster, marks=needs_package("xgboost")),
        pytest.param(stopped_xgboost, marks=needs_package("xgboost")),
        pytest.param(stopped_lightgbm, marks=needs_package("lightgbm")),
        pytest.param(stopped_catboost, marks=needs_package("catboost")),
    ],
)
def test_the_margins_hold_on_fresh_rows(make):
    model = make()
    errors = FRESH.heating_load - read_model(model).ask(FRESH[list(X)])[:, 0]

    low, high = margins(model)

    # 300 rows give a level of 0.9 to within about 0.05.
    assert np.mean(errors >= low) > 0.85
    assert np.mean(errors <= high) > 0.85
    assert max(-low, high) < 3 * np.quantile(np.abs(errors), 0.8)


def test_a_frozen_model_has_the_margins_of_the_model_inside():
    assert margins(FrozenEstimator(forest())) == pytest.approx(margins(forest()))


def test_a_surrogate_holds_rows_out_of_a_frozen_last_step():
    pipeline = make_pipeline(FrozenEstimator(forest()))

    frozen, free = (
        Surrogate(model, max_ridges=0, random_state=0).fit(X, Y) for model in (pipeline, forest())
    )

    assert frozen.fitted_.error_size == pytest.approx(free.fitted_.error_size)
    assert isinstance(pipeline[-1], FrozenEstimator)


def test_an_unseeded_model_has_the_same_margins_each_time_and_is_left_unseeded():
    model = make_pipeline(StandardScaler(), RandomForestRegressor(3)).fit(X, Y)

    assert margins(model) == margins(model)
    assert model[-1].random_state is None


def test_the_refusal_of_a_plain_object_names_a_remedy_that_works():
    with pytest.raises(InputError, match=r"otherwise Surrogate\(\)\.fit\(X, y\)"):
        block_of(Plain(forest()), n_open=4)

    _, block = block_of(Surrogate(max_ridges=0).fit(X[:40], Y[:40]), n_open=4)

    assert len(block.outputs) == 1
