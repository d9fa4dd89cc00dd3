import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from optmlm import InputError, MLMRegressor, SolverConfig


def test_it_works_in_a_pipeline_and_a_grid_search(houses):
    pipeline = make_pipeline(MinMaxScaler(), MLMRegressor(solver=SolverConfig(), random_state=0))

    search = GridSearchCV(pipeline, {"mlmregressor__n_references": [2, 1.0]}).fit(*houses)

    assert search.best_params_ == {"mlmregressor__n_references": 1.0}


@pytest.mark.parametrize(("given", "count"), [(1, 1), (1.0, 60), (0.25, 15), (0.001, 1), (7, 7)])
def test_n_references_is_a_count_or_a_fraction(houses, given, count):
    model = MLMRegressor(given).fit(*houses)

    assert model.n_references_ == len(set(model.reference_indices_)) == count


@pytest.mark.parametrize("rule", ["auto", "cv"])
def test_a_search_takes_few_references_for_noise_and_many_for_a_smooth_target(rule):
    random = np.random.default_rng(0)
    X = random.uniform(size=(200, 2))

    noise = MLMRegressor(rule, random_state=0).fit(X, random.normal(size=200))
    smooth = MLMRegressor(rule, random_state=0).fit(X, np.sin(6 * X).sum(axis=1))

    assert noise.n_references_ <= 30
    assert smooth.n_references_ >= 150


def test_cv_tries_the_papers_twenty_fractions(houses):
    assert MLMRegressor("cv").fit(*houses).search_counts_.tolist() == list(range(3, 61, 3))


def test_auto_takes_all_of_a_tiny_table_and_caps_a_large_one():
    X = np.random.default_rng(0).uniform(size=(12_000, 3))

    assert MLMRegressor().fit(X[:30], X[:30, 0]).n_references_ == 30
    assert MLMRegressor().fit(X, X[:, 0]).search_counts_.max() == 1000


def test_a_seed_fixes_the_references(houses):
    first, same, other = (MLMRegressor(9, random_state=s).fit(*houses) for s in (0, 0, 1))

    assert np.array_equal(first.reference_indices_, same.reference_indices_)
    assert not np.array_equal(first.reference_indices_, other.reference_indices_)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_references": 61}, "more than the training rows"),
        ({"n_references": 0}, "a count, a fraction"),
        ({"n_references": 1.5}, "a count, a fraction"),
        ({"n_references": True}, "a count, a fraction"),
        ({"n_references": "CV"}, "Did you mean 'cv'"),
        ({"references": [0, 60]}, "rows are 0 to 59"),
        ({"references": [[1], [1, 2]]}, "row indices"),
        ({"references": [0.5]}, "row indices"),
        ({"references": [0, 1], "n_references": 5}, "lists 2 rows"),
        ({"formulation": "qp"}, "Unknown formulation"),
        ({"formulation": "nlp", "solver": "highs"}, "cannot solve"),
        ({"standardize": "no"}, "true or false"),
        ({"random_state": "x"}, "random_state"),
    ],
)
def test_a_bad_setting_is_named(houses, settings, message):
    with pytest.raises(InputError, match=message):
        MLMRegressor(**settings).fit(*houses)


def test_a_bad_target_is_named_and_leaves_no_half_fitted_model(fitted, houses):
    X, y = houses

    with pytest.raises(InputError, match="y, row 3: NaN"):
        fitted.fit(X, y.mask(y.index == 3))
    with pytest.raises(NotFittedError):
        fitted.predict(X)


def test_the_units_of_a_feature_do_not_matter(fitted, houses):
    X, y = houses
    rescaled = X.assign(area=X.area * 1e6 + 1e9)

    model = MLMRegressor(12, random_state=0).fit(rescaled, y)

    assert model.predict(rescaled) == pytest.approx(fitted.predict(X))


@pytest.mark.parametrize("formulation", ["lp", "milp"])
def test_linear_formulations_treat_each_target_alone(buildings, formulation):
    X, y = buildings
    y = y * [1e9, 1e-9]
    model = MLMRegressor(15, formulation=formulation, random_state=0)

    alone = [model.fit(X, y[name]).predict(X) for name in y]

    assert model.fit(X, y).predict(X) == pytest.approx(np.column_stack(alone), rel=1e-9, abs=0)


def test_the_formulation_may_change_after_the_fit_if_the_distances_are_the_same(buildings):
    X, y = buildings
    model = MLMRegressor(15, random_state=0).fit(X, y)
    refitted = MLMRegressor(15, formulation="milp", random_state=0).fit(X, y)

    assert np.array_equal(model.set_params(formulation="milp").predict(X), refitted.predict(X))
    with pytest.raises(InputError, match="Fit it again"):
        model.set_params(formulation="nlp").predict(X)


def test_solve_keeps_names_and_index_and_agrees_with_problem(fitted, houses):
    queries = houses[0][10:13]

    table, result = fitted.solve(queries), fitted.problem(queries.loc[11]).solve()

    assert table.index.tolist() == [10, 11, 12]
    assert np.array_equal(table.price, fitted.predict(queries))
    row = table.loc[11]
    assert (row.status, row.solver) == ("optimal", "builtin")
    assert [row.price, row.objective] == pytest.approx([*result.y, result.objective])
    assert [row.price_lower, row.price_upper] == pytest.approx(result.interval[0])


def test_a_target_named_like_a_diagnostic_keeps_its_column(houses):
    X, y = houses

    table = MLMRegressor(1.0).fit(X, y.rename("status")).solve(X)

    assert table.status.to_numpy() == pytest.approx(y)
    assert set(table.status_) == {"optimal"}


def test_a_problem_takes_its_query_in_any_usual_form(fitted, houses):
    X = houses[0]
    row = X.iloc[4]
    forms = [row, row[::-1], row.to_dict(), row.tolist(), row.to_numpy(), X.iloc[[4]]]

    for query in forms:
        assert fitted.problem(query).solve().y == pytest.approx(fitted.predict(X.iloc[[4]]))
    with pytest.raises(InputError, match="one query"):
        fitted.problem(X)
    with pytest.raises(InputError, match="no value for feature 'age'"):
        fitted.problem(pd.Series(row.drop("age")))


def test_a_model_that_has_used_highs_still_pickles(fitted, houses):
    expected = fitted.set_params(solver="highs").predict(houses[0][:2])

    assert np.array_equal(pickle.loads(pickle.dumps(fitted)).predict(houses[0][:2]), expected)
