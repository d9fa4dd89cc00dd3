import datetime as dt
import pickle
import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from optmlm import InputError, MLMClassifier, MLMRegressor, PottsClassifier, load, save
from optmlm.errors import MissingCodeWarning, TableWarning, UnseenValueWarning
from optmlm.preprocessing import Preprocessor, Target

N = 120


def features(cells, queries=None):
    preprocessor = Preprocessor.fit(pd.DataFrame({"c": cells}))
    return preprocessor.transform(pd.DataFrame({"c": cells if queries is None else queries}))


@pytest.fixture
def messy():
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "id": random.permutation(N),
            "area": random.uniform(30, 90, N),
            "town": random.choice(["Ayr", "Ely", None], N),
            "street": [f"street {i % 60}" for i in range(N)],
            "sold": pd.date_range("2020-01-01", periods=N, freq="9D", tz="Europe/Paris"),
            "lift": pd.array(random.choice([True, False, None], N), "boolean"),
            "floor": pd.Categorical(random.integers(0, 3, N)),
            "notes": None,
            "storeys": 2,
        }
    )
    y = X.area + 20 * (X.town == "Ely")
    X.loc[:4, "area"] = np.nan
    return X, y


def test_the_fit_says_what_it_did_with_each_column(messy):
    X, y = messy

    preprocessor = MLMClassifier(10).fit(X, y > 60).preprocessor_

    kinds = "id number category category date boolean category number number"
    assert preprocessor.kinds == tuple(kinds.split())
    assert preprocessor.summary().splitlines() == [
        "Left out as an id: id.",
        "Numbers: area, storeys (constant).",
        "Categories, with an indicator each: town (2), floor (3).",
        "Many categories, as the target's mean in each: street (60).",
        "Dates, in days: sold (and time of year).",
        "True or false, as 1 or 0: lift.",
        "Left out as empty: notes.",
        "Missing values, estimated from the other numbers and marked: "
        f"area (5), lift ({X.lift.isna().sum()}).",
        f"Missing values, taken as one more category: town ({X.town.isna().sum()}).",
    ]


@pytest.mark.parametrize("kind", [MLMRegressor, MLMClassifier, PottsClassifier])
def test_every_estimator_takes_a_messy_table_and_can_be_kept(kind, messy, tmp_path):
    X, y = messy
    model = kind().fit(X, y if kind is MLMRegressor else (y > 60).astype(int))
    expected = model.predict(X).tolist()

    save(model, tmp_path / "m")

    assert load(tmp_path / "m").predict(X).tolist() == expected
    assert pickle.loads(pickle.dumps(model)).predict(X).tolist() == expected
    assert model.predict(X.assign(id=-1, notes="new")).tolist() == expected


@pytest.mark.parametrize("backend", ["numpy_nullable", "pyarrow"])
def test_nullable_and_arrow_dtypes_give_the_same_features(backend, messy):
    X, _ = messy
    converted, expected = X.convert_dtypes(dtype_backend=backend), Preprocessor.fit(X).transform(X)

    assert Preprocessor.fit(converted).transform(converted) == pytest.approx(expected)
    assert Preprocessor.fit(X).transform(converted) == pytest.approx(expected)


@pytest.mark.parametrize("columns", [slice(None), ["area", "floor"]])
@pytest.mark.parametrize("form", [pd.Series, dict, list])
def test_a_single_row_keeps_its_types(messy, columns, form):
    X, y = messy[0].loc[:, columns], messy[1]
    model = MLMRegressor(20, random_state=0).fit(X, y)

    found = [model.problem(form(X.iloc[row])).solve().y[0] for row in range(8)]

    assert found == pytest.approx(model.predict(X[:8]))


@pytest.mark.parametrize(
    "cells",
    [
        [1, None, 0],
        [True, None, False],
        pd.array([1, None, 0], "Int8"),
        [Decimal(1), pd.NA, Decimal(0)],
        ["1", "?", " 0.0"],
        pd.to_timedelta(["24h", None, "0h"]),
        [dt.date(1970, 1, 2), None, dt.date(1970, 1, 1)],
        ["1970-01-02T01:00+01:00", "", "1970-01-01"],
        pd.PeriodIndex(["1970-01-02", None, "1970-01-01"], freq="D"),
    ],
)
def test_a_gap_takes_the_mean_and_is_marked(cells):
    assert features(cells).tolist() == [[1, 0], [0.5, 1], [0, 0]]


def test_a_gap_is_estimated_from_the_other_numbers_in_its_row():
    random = np.random.default_rng(0)
    a, b, c = random.normal(size=(3, 2000))
    X = np.column_stack([a, b, 100 + 10 * (a + b + c)])
    X[:200, 2] = np.nan
    preprocessor = Preprocessor.fit(X)

    found = preprocessor.transform([[1, 1, np.nan], [1, -2, np.nan], [50, 50, np.nan], [1, 1, 7]])

    assert found[:, 2] == pytest.approx([120, 90, np.nanmax(X), 7], abs=2)
    assert found[:, 3].tolist() == [1, 1, 1, 0]


def test_indicators_are_not_z_scored():
    X = pd.DataFrame({"a": [0, 4, 0, 4, None], "b": ["x", "x", "x", "y", None]})
    preprocessor, values = Preprocessor.learn(X, Target())

    _, scale = preprocessor.standardization(values, np.ones(5))

    assert scale == pytest.approx([np.sqrt(16 / 5), 1, 1, 1, 1])


def test_gaps_that_training_never_saw_take_the_weighted_mean_with_one_warning():
    X = pd.DataFrame({"a": [0.0, 4, 100], "b": [1.0, 1, 1]})
    preprocessor, _ = Preprocessor.learn(X, Target(sample_weight=[3, 1, 0]))

    with pytest.warns(UnseenValueWarning, match=r"row 0 and 2 more, column 'a'.*'b'") as caught:
        found = preprocessor.transform(X * np.nan)

    assert len(caught) == 1
    assert found == pytest.approx(np.ones((3, 2)))


def test_a_model_without_means_refuses_a_gap():
    with pytest.raises(InputError, match=r"row 0, column 0.*fit the model again"):
        Preprocessor(1, None, {}).transform([[np.nan]])


@pytest.mark.parametrize("value", [np.inf, -1e20])
def test_infinity_is_refused_beside_gaps(value):
    for arguments in ([[None, value, 1]], [[None, 0, 1], [None, value]]):
        with pytest.raises(InputError, match="row 1, column 'c'"):
            features(*arguments)


def test_one_instant_is_the_same_however_it_is_written():
    hours = pd.date_range("2024-03-01", periods=2000, freq="h", tz="America/New_York")
    expected = features(hours)

    for queries in (hours.tz_convert("Asia/Tokyo"), hours.tz_localize(None), hours.astype(str)):
        assert features(hours, queries) == pytest.approx(expected, abs=1e-8)
    assert expected[hours.hour == 6, 1:3] == pytest.approx(np.tile([0, 1], (84, 1)), abs=1e-8)


def test_a_weekly_pattern_carries_into_the_future():
    days = pd.date_range("2024-01-01", periods=154)
    X, y = pd.DataFrame({"day": days.strftime("%Y-%m-%d")}), 10.0 * (days.day_of_week >= 5)

    model = MLMRegressor(smoothing="auto", random_state=0).fit(X[:140], y[:140])

    assert model.predict(X[140:]) == pytest.approx(y[140:], abs=2.5)


@pytest.mark.parametrize(
    ("cells", "query", "meaning"),
    [([1, 2], "many", "a number"), (["2024-01-01"] * 2, "1/2/2024", "a date")],
)
def test_an_unreadable_cell_is_named(cells, query, meaning):
    with pytest.raises(InputError, match=f"row 1, column 'c': '{query}' is not {meaning}"):
        features(cells, [cells[0], query])


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("Id", range(40), "id"),
        ("customerID", np.arange(40.0) * 7, "id"),
        ("order_id", [str(i) for i in range(40)], "id"),
        ("name", [f"person {i}" for i in range(40)], "id"),
        ("year", range(1980, 2020), "number"),
        ("paid", range(40), "number"),
        ("pipe id", np.arange(40) / 7, "number"),
        ("store_id", [1, 2] * 20, "number"),
        ("supplier", list("abcde"), "category"),
        ("zip", ["02134", "10001"] * 20, "category"),
        ("rooms", ["1", "2", "3", "4+"], "category"),
        ("month", pd.period_range("2020-01", periods=40, freq="M").astype(str), "date"),
        ("day", pd.date_range("2024-01-01", periods=40).astype(str), "date"),
    ],
)
def test_an_id_is_told_from_a_feature(name, cells, kind):
    assert Preprocessor.fit(pd.DataFrame({name: cells})).kinds == (kind,)


def test_quantities_in_text_are_not_dropped_in_silence():
    with pytest.warns(TableWarning, match=r"'c' holds text like '\$1,000'"):
        features([f"${1000 + i:,}" for i in range(40)])


def test_rows_of_objects_may_hold_text():
    rows = [[1, "a"], [3, "b"], [None, "a"]]

    assert Preprocessor.fit(rows).transform(np.array(rows, object))[2].tolist() == [2, 1, 1, 0]


@pytest.mark.parametrize("classes", [False, True])
def test_many_categories_carry_their_effect_to_new_rows(classes):
    random = np.random.default_rng(0)
    codes, effects = random.integers(0, 600, 6000), random.normal(size=600)
    X, y = pd.DataFrame({"c": [f"c{code}" for code in codes]}), effects[codes]
    y = y + random.normal(0, 0.5, 6000)

    preprocessor, _ = Preprocessor.learn(X, Target(y > 0 if classes else y, classes=classes))

    found, *indicators = preprocessor.transform(X).T
    assert 0 < len(indicators) <= 50
    assert abs(np.corrcoef(found, effects[codes])[0, 1]) > (0.88 if classes else 0.98)


def test_a_row_s_own_target_stays_out_of_its_features():
    random = np.random.default_rng(0)
    X, y = pd.DataFrame({"c": [f"c{i % 1000}" for i in range(3000)]}), random.normal(size=3000)

    preprocessor, training = Preprocessor.learn(X, Target(y))

    assert abs(np.corrcoef(training[:, 0], y)[0, 1]) < 0.06
    assert np.corrcoef(preprocessor.transform(X)[:, 0], y)[0, 1] > 0.5


def test_memory_does_not_grow_with_rows_times_categories():
    codes = np.arange(50_000)
    X = pd.DataFrame({"few": codes % 50, "many": codes % 5000}).astype("category")
    preprocessor = Preprocessor.fit(X)

    tracemalloc.start()
    rows = preprocessor.rows(X)
    block, peak = rows[-100:], tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert peak < 8 * 10 * len(X)
    assert np.array_equal(block, preprocessor.transform(X[-100:]))


def test_a_masked_cell_is_a_gap():
    X = np.ma.masked_equal([[0, 5], [1, -9999], [2, 7], [3, 9]], -9999)
    model, gaps = MLMRegressor().fit(X, [0, 2, 4, 6]), X.astype(float).filled(np.nan)
    expected = MLMRegressor().fit(gaps, [0, 2, 4, 6]).predict(gaps)

    assert model.predict(X) == pytest.approx(expected)
    assert model.predict(list(X)) == pytest.approx(expected)
    assert model.problem(X[1]).solve().y == pytest.approx(expected[1])


@pytest.mark.parametrize("kind", [MLMRegressor, MLMClassifier])
def test_a_masked_target_or_weight_is_refused_as_nan_is(kind):
    X, masked = [[0], [1], [2], [3]], np.ma.masked_equal([1, 2, 4, 9999], 9999)

    with pytest.raises(InputError, match=r"y, row 3.*NaN"):
        kind().fit(X, masked)
    with pytest.raises(InputError, match="sample_weight, row 3: NaN"):
        kind().fit(X, [0, 0, 1, 1], masked)


@pytest.mark.parametrize("code", [-9999, 999, np.float32(-999.9)])
def test_a_code_for_missing_is_pointed_out(code):
    clean = np.arange(20.0)
    coded = np.r_[clean[1:], code]

    with pytest.warns(MissingCodeWarning, match=r"X, column 'c' has -?999.*\(1 to 19\)"):
        features(coded, clean)
    with pytest.warns(MissingCodeWarning, match=r"X, column 'c' has -?999.*\(0 to 19\)"):
        features(clean, coded)
    with pytest.warns(MissingCodeWarning, match="y, column"):
        MLMRegressor().fit(clean[:, None], coded)


def test_a_price_of_999_among_others_is_data():
    prices = [199.0, 299, 349, 499, 599, 999]

    assert features(prices)[:, 0].tolist() == prices
