import numpy as np
import pandas as pd
import pytest

from optmlm import MLMClassifier, MLMRegressor


@pytest.fixture(scope="module")
def shop():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.random((80, 3)), columns=["size", "age", "noise"])
    X["town"] = random.choice(["east", "north", "west"], 80)
    parts = pd.DataFrame(
        {"size": 10 * X["size"], "age": -4 * X.age**2, "noise": 0.0, "town": 3 * (X.town == "west")}
    )
    return X, parts.sum(axis=1).rename("price"), parts


def test_each_column_gets_its_own_part_of_an_additive_target(shop):
    X, y, parts = shop
    found = MLMRegressor.accurate().fit(X, y).why(X.iloc[5])
    expected = parts.iloc[5] - parts.mean()

    assert found.contributions.to_dict() == pytest.approx(expected.to_dict(), abs=0.05)
    assert found.baseline == pytest.approx(y.mean(), abs=0.05)
    assert list(found.contributions.index) == list(expected.abs().nlargest(4).index)


@pytest.mark.parametrize("formulation", ["lp", "milp", "nlp"])
@pytest.mark.parametrize("bounds", [None, (None, 2)])
def test_the_parts_add_up_to_the_prediction(shop, formulation, bounds):
    X, y, _ = shop
    model = MLMRegressor(20, formulation=formulation, bounds=bounds, random_state=0).fit(X, y)
    found = model.why(X[:1])

    assert found.prediction == pytest.approx(model.predict(X[:1])[0])
    assert found.baseline + found.contributions.sum() == pytest.approx(found.prediction)


def test_several_targets_have_a_column_each(buildings):
    X, y = buildings
    y = y.rename(columns={"cooling_load": "weight"})
    model = MLMRegressor(20, random_state=0).fit(X, y)
    found = model.why(X.iloc[0].to_dict())

    assert (found.baseline + found.contributions.sum()).tolist() == pytest.approx(
        model.predict(X[:1])[0]
    )
    assert np.array_equal(found.rows[y.columns], y.iloc[found.rows.index])
    assert "heating_load" in str(found)


def test_between_two_rows_on_a_line_those_two_count_by_their_nearness():
    model = MLMRegressor().fit([[0], [1], [2], [4]], [5, 7, 6, 9])
    rows = model.why([1.25]).rows

    assert rows.weight[:2].to_dict() == pytest.approx({1: 0.75, 2: 0.25}, abs=1e-5)


def test_a_classifier_explains_its_most_probable_class(shop):
    X, _, _ = shop
    model = MLMClassifier(random_state=0).fit(X, np.where(X.age > 0.5, "old", "new"))
    query = X.loc[[X.age.idxmax()]]
    found = model.why(query)

    assert found.contributions.name == "P(old)"
    assert found.contributions.idxmax() == "age"
    assert found.prediction == pytest.approx(model.predict_proba(query).max())


def test_it_prints_a_sum_with_the_query_s_values(shop):
    X, y, _ = shop
    found = MLMRegressor(20, random_state=0).fit(X, y).why(X.iloc[0])
    lines = [line.split() for line in str(found).splitlines()]

    assert lines[0] == ["value", "price"]
    value, added = {line[0]: line[1:] for line in lines if line}["town"]
    assert (value, float(added)) == (X.town[0], pytest.approx(found.contributions.town, abs=1e-3))
    assert lines[6][0] == "prediction"
    assert float(lines[6][1]) == pytest.approx(found.prediction, abs=1e-3)
