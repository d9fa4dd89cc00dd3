import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from optmlm import MLMRegressor, evaluate
from optmlm.evaluation import paper_splits
from tests.support import DATA, needs_data


@pytest.mark.parametrize(("training", "test"), [(106, 53), (129, 65), (337, 169), (633, 317)])
def test_splits_have_the_papers_sizes_and_share_no_row(training, test):
    [(first, second)] = paper_splits(training + test, 1, seed=0)

    assert (len(first), len(second)) == (training, test)
    assert sorted([*first, *second]) == list(range(training + test))


def test_errors_are_measured_on_the_test_rows(houses):
    X, y = houses
    expected = [np.mean((y[test] - y[rows].mean()) ** 2) for rows, test in paper_splits(60, 3, 7)]

    scores = evaluate(DummyRegressor(), X, y, n_splits=3, seed=7)

    assert scores.mse.tolist() == pytest.approx(expected)


def test_coverage_is_the_share_of_test_rows_inside_the_interval(houses):
    X, y = houses
    [(rows, test)] = paper_splits(60, 1, 0)
    model = MLMRegressor(10, random_state=0)
    lower, upper = model.fit(X.iloc[rows], y[rows]).predict_interval(X.iloc[test], 0.8).T

    for estimator in (model, make_pipeline(StandardScaler(), model)):
        [covered] = evaluate(estimator, X, y, n_splits=1).coverage_80
        assert covered == y[test].between(lower, upper).mean()


def test_log_loss_is_scikit_learns(houses):
    X, y = StandardScaler().fit_transform(houses[0]), np.where(houses[1].rank() > 30, "a", "b")
    [(rows, test)] = paper_splits(60, 1, 0)
    shares = LogisticRegression().fit(X[rows], y[rows]).predict_proba(X[test])

    [found] = evaluate(LogisticRegression(), X, y, n_splits=1).log_loss

    assert found == pytest.approx(log_loss(y[test], shares))


@needs_data
@pytest.mark.parametrize(
    ("name", "limit"),
    [
        ("auto_price", 7.9e6),
        ("boston", 19),
        ("servo", 0.54),
        ("breast_cancer", 1.2e3),
        ("stocks", 0.5),
    ],
)
def test_the_lp_matches_or_beats_the_paper(name, limit):
    table = pd.read_csv(DATA / "regression" / f"{name}.csv")

    scores = evaluate(MLMRegressor("cv"), table.iloc[:, :-1], table.iloc[:, -1])

    assert scores.mse.mean() < limit
