import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_predict

from optmlm import InputError, MLMRegressor, load, save
from optmlm.errors import UnseenValueWarning
from optmlm.preprocessing import Preprocessor


@pytest.fixture
def table():
    return pd.DataFrame({"size": [1.0, 2, 3, 1, 2, 3], "colour": ["red"] * 3 + ["NA"] * 3})


def test_a_text_column_is_its_indicators_and_is_remembered(table, tmp_path):
    y = [1, 2, 3, 11, 12, 13]
    by_hand = np.column_stack([table["size"], table.colour == "NA", table.colour == "red"])
    expected = MLMRegressor(standardize=False).fit(by_hand, y).predict([[2.5, 1, 0]])

    save(MLMRegressor(standardize=False).fit(table, y), tmp_path / "m")
    model = load(tmp_path / "m")

    assert model.predict(pd.DataFrame({"size": [2.5], "colour": ["NA"]})) == pytest.approx(expected)
    assert model.problem({"size": 2.5, "colour": "NA"}).solve().y == pytest.approx(expected)
    assert model.feature_weights_.index.tolist() == ["size", "colour"]


@pytest.mark.parametrize("colour", ["blue", None])
def test_an_unseen_or_missing_category_is_named_and_lies_between_the_others(table, colour):
    model = MLMRegressor().fit(table, [1, 2, 3, 11, 12, 13])

    with pytest.warns(UnseenValueWarning, match="row 1, column 'colour'") as caught:
        found = model.predict(pd.DataFrame({"size": [2, 2], "colour": ["red", colour]}))

    assert len(caught) == 1
    assert found == pytest.approx([2, 7], abs=0.5)


def test_numbers_held_as_text_are_not_taken_for_categories(table):
    with pytest.raises(InputError, match="'size' holds numbers as text"):
        MLMRegressor().fit(table.astype(str), range(6))


@pytest.mark.parametrize("numerals", [["4", "6", "8"], ["1.6", "2.0", "3.5"]])
@pytest.mark.parametrize("dtype", [object, "string"])
def test_a_few_numerals_as_text_are_categories_in_every_fold(numerals, dtype):
    X = pd.DataFrame({"cylinders": pd.Series([*numerals * 10, "rotary"], dtype=dtype)})
    y = [10, 30, 20] * 10 + [20]

    with pytest.warns(UnseenValueWarning, match="'rotary' is not"):
        found = cross_val_predict(MLMRegressor(), X, y, cv=3)

    assert found[:30] == pytest.approx(y[:30])


@pytest.mark.parametrize("cells", [["4", "6", "8", "?"], [4, 6, 8, 12], [True, False, None, None]])
def test_a_word_among_a_few_numbers_is_a_new_value_in_the_fold_that_lacks_it(cells):
    X = pd.DataFrame({"cylinders": [*cells * 9, "rotary"]})
    y = [10, 30, 20, 20] * 9 + [20]

    with pytest.warns(UnseenValueWarning, match="'rotary' is not a number") as caught:
        found = cross_val_predict(MLMRegressor(), X, y, cv=3)

    assert "missing" not in str(caught[-1].message)
    assert found[:36] == pytest.approx(y[:36], abs=1e-4)
    with pytest.raises(InputError, match="'rotary' is not a number"):
        MLMRegressor().fit(pd.DataFrame({"cylinders": [4, 6] * 5}), y[:10]).predict(X[-1:])


@pytest.mark.parametrize(
    ("always", "new"),
    [(1.0, 1000), (0, 1e-9), (False, True), (pd.Timestamp("2024-01-01"), pd.Timestamp("2025"))],
)
def test_a_new_value_in_a_column_that_never_varied_is_told(table, always, new):
    model = MLMRegressor().fit(table.assign(dose=always), range(6))

    model.predict(table.assign(dose=always))
    with pytest.warns(UnseenValueWarning, match="never varied in training: 'dose'"):
        model.predict_interval(table.assign(dose=new), 0.5)


@pytest.mark.parametrize(
    ("known", "values", "codes"),
    [
        (["NA", "dark red"], ["Dark_Red ", "NA", "blue", None], [1, 0, -1, -1]),
        (["A", "a", "b"], ["a", "A", " a", "B"], [1, 0, -1, 2]),
        ([1, 10], [1.0, "10.0", "01", 1.5], [0, 1, -1, -1]),
        ([0.5, 2.0], ["0.50", 2, "2"], [0, 1, 1]),
        ([False, True], ["TRUE", False], [1, 0]),
    ],
)
def test_another_spelling_of_a_category_will_do_if_it_fits_only_one(known, values, codes):
    preprocessor = Preprocessor.fit(pd.DataFrame({"c": pd.Categorical(known)}))

    assert preprocessor.codes(0, values).tolist() == codes
