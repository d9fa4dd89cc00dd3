import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import estimator_checks_generator

from optmlm import InputError, PottsClassifier, load, save
from optmlm.datasets import moons_table
from optmlm.graph import GraphWarning

X = np.array([0, 1, 2, 10, 11, 12])[:, None]


@pytest.mark.filterwarnings("ignore::optmlm.graph.GraphWarning")  # their tables are tiny
def test_scikit_learns_checks_pass_where_minus_one_is_not_a_class(monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")

    checks = list(estimator_checks_generator(PottsClassifier()))

    assert "check_classifiers_train" in {check.func.__name__ for _, check in checks}
    for estimator, check in checks:
        if check.func.__name__ == "check_classifiers_classes":
            estimator = PottsClassifier(unlabelled=None)
        check(estimator)


@pytest.mark.parametrize("form", [list, np.array, lambda y: np.array(y, object), pd.Series])
@pytest.mark.parametrize("blank", [-1, None, np.nan])
def test_text_labels_stand_beside_the_mark(form, blank):
    y = ["cat", blank, blank, "dog", blank, blank]
    if form is np.array and blank is np.nan:
        y = [-1 if each is blank else each for each in y]  # NumPy would spell it "nan"

    model = PottsClassifier(n_neighbors=2).fit(X, form(y))

    assert model.transduction_.tolist() == 3 * ["cat"] + 3 * ["dog"]
    assert model.predict([[3], [9]]).tolist() == model.classes_.tolist() == ["cat", "dog"]


def test_a_tuple_can_be_a_label():
    y = pd.Series([("a", 1), None, None, ("b", 2), None, None])

    assert PottsClassifier(n_neighbors=2).fit(X, y).predict([[9]]).tolist() == [("b", 2)]


def test_minus_one_can_be_a_class():
    model = PottsClassifier(n_neighbors=2, unlabelled=0).fit(X, [-1, 0, 0, 1, 0, 0])

    assert model.transduction_.tolist() == [-1, -1, -1, 1, 1, 1]


def test_unreached_points_warn_and_take_the_nearest_reached_class():
    y = ["A", -1, -1, "B"] + 5 * [-1]

    with pytest.warns(GraphWarning, match="3 points are unreached"):
        model = PottsClassifier(n_neighbors=2).fit(np.r_[X, X[:3] + 50], y)

    assert model.unreached_.tolist() == 6 * [False] + 3 * [True]
    assert "".join(model.transduction_) == "AAABBBBBB"


@pytest.mark.parametrize("similarity", ["pnn", "rbf"])
def test_a_far_query_has_probabilities(similarity):
    model = PottsClassifier(n_neighbors=2, similarity=similarity)

    found = model.fit([[0], [1], [2], [3]], [0, -1, -1, 1]).predict_proba([[10_000]])

    assert found.tolist() == [[0, 1]]


def test_it_labels_two_moons_and_new_points_in_a_pipeline():
    (table, truth), (others, their_truth) = moons_table(), moons_table(200)

    pipeline = make_pipeline(StandardScaler(), PottsClassifier())
    pipeline.fit(table[["x", "y"]], table.label)

    assert (pipeline[-1].transduction_ == truth).mean() > 0.98
    assert pipeline.score(others[["x", "y"]], their_truth) > 0.98


def test_a_text_feature_is_encoded():
    table = pd.DataFrame({"x": [0, 0.1, 0.2] * 2, "site": list("nnnsss")})

    model = PottsClassifier(n_neighbors=2).fit(table, [1, -1, -1, -1, -1, 2])

    assert model.predict(table).tolist() == [1, 1, 1, 2, 2, 2]


@pytest.mark.parametrize(
    ("y", "message"),
    [(6 * [-1], "no labels"), ([0, 1], "6 rows and y has 2"), (None, "requires y")],
)
def test_unusable_labels_are_refused(y, message):
    with pytest.raises(InputError, match=message):
        PottsClassifier(n_neighbors=2).fit(X, y)


def test_a_saved_model_comes_back_whole(settings, tmp_path):
    table = moons_table(60)[0]
    points = table[["x", "y"]]
    model = PottsClassifier(standardize=True, **settings).fit(points, table.label)

    save(model, tmp_path / "m.optmlm")
    loaded = load(tmp_path / "m.optmlm")

    assert vars(loaded).keys() == vars(model).keys()
    assert (loaded.predict_proba(points + 0.1) == model.predict_proba(points + 0.1)).all()
    assert loaded.transduction_.tolist() == model.transduction_.tolist()
    assert loaded.diagnostics_.to_dict() == model.diagnostics_.to_dict()
