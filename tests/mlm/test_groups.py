"""Rows that repeat, or belong together, must not flatter the intervals."""

import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.linear_model import Ridge

from optmlm import InputError, MLMClassifier, MLMRegressor, load, save
from optmlm.evaluation import held_out_predictions
from optmlm.mlm.fitting.groups import Groups
from optmlm.mlm.fitting.least_squares import Sample

MODELS = pytest.mark.parametrize(
    "make", [MLMRegressor, MLMRegressor.accurate], ids=["plain", "accurate"]
)


def specimens(count, n_rows, seed, n_inputs=3, apart=0.002):
    random, labels = np.random.default_rng(seed), np.repeat(range(count), n_rows)
    X = random.random((count, n_inputs))[labels] + random.normal(0, apart, (len(labels), n_inputs))
    effects = random.normal(0, 0.5, count)[labels]
    return X, 3 * X[:, 0] + effects + random.normal(0, 0.05, len(X)), labels


def coverage(model, X, y):
    low, high = model.predict_interval(X, 0.9).T
    return np.mean((low <= y) & (y <= high))


@MODELS
def test_between_repeated_settings_the_interval_is_that_of_the_noise(make, tmp_path):
    x = np.repeat(np.arange(10.0), 3)
    save(make().fit(x[:, None], x + np.tile([-0.3, 0, 0.3], 10)), tmp_path / "model")

    found = load(tmp_path / "model").predict_interval([[4.5], [4]], 0.9)

    assert found == pytest.approx(np.array([[4, 5], [3.5, 4.5]]), abs=0.25)


@MODELS
def test_groups_may_each_run_the_same_settings(make):
    x, days = np.repeat(np.arange(10.0), 3), np.tile(range(3), 10)
    model = make().fit(x[:, None], x + 0.3 * (days - 1), groups=days)

    low, high = model.predict_interval([[4.5]], 0.9)[0]

    assert 2 < low < 4.2  # three days say little of the next, but the settings add nothing
    assert 4.8 < high < 7


def test_a_single_reference_will_do():
    X, y, _ = specimens(15, 4, 0, n_inputs=1)

    model = MLMRegressor.accurate(n_references=1).fit(X, y)

    assert model.predict(X).mean() == pytest.approx(y.mean(), abs=0.5)


@MODELS
def test_a_known_setting_is_surer_than_a_new_one(make):
    x = np.repeat(np.arange(6.0), 8)
    y = 5 * (x % 2) + np.random.default_rng(0).normal(0, 0.1, 48)

    known, new = np.diff(
        make(random_state=0).fit(x[:, None], y).predict_interval([[2], [2.5]], 0.9)
    )

    assert known < 0.7
    assert new > 2


@pytest.mark.parametrize(
    ("n_inputs", "apart", "told"),
    [(3, 0.002, False), (3, 0.002, True), (3, 0, False), (1, 0.002, False), (2, 0.02, True)],
)
def test_intervals_hold_for_new_specimens(n_inputs, apart, told):
    shares = []
    for seed in range(5):
        X, y, labels = specimens(60, 5, seed, n_inputs, apart)
        model = MLMRegressor(1.0, random_state=0).fit(X, y, groups=labels if told else None)
        shares.append(coverage(model, *specimens(300, 1, 99, n_inputs, apart)[:2]))

    assert np.mean(shares) == pytest.approx(0.9, abs=0.06)


def test_the_accurate_model_does_not_take_a_specimen_s_effect_for_detail():
    (X, y, _), (queries, truth, _) = specimens(60, 5, 0), specimens(500, 1, 99)

    model = MLMRegressor.accurate(random_state=0).fit(X, y)

    assert coverage(model, queries, truth) == pytest.approx(0.9, abs=0.08)
    assert np.mean((model.predict(queries) - 3 * queries[:, 0]) ** 2) < 0.1  # the effects have 0.25


@pytest.mark.parametrize("make", [MLMClassifier, MLMClassifier.accurate], ids=["plain", "accurate"])
@pytest.mark.parametrize("apart", [0, 0.002])
def test_a_classifier_is_no_surer_of_new_specimens_than_it_is_right(make, apart):
    (X, y, _), (queries, truth, _) = specimens(50, 4, 0, apart=apart), specimens(800, 1, 99)

    model = make(random_state=0).fit(X, y > 1.5)

    confidence = model.predict_proba(queries).max(axis=1).mean()
    assert confidence == pytest.approx(model.score(queries, truth > 1.5), abs=0.08)


def test_specimens_are_found_in_any_order_where_the_room_between_them_is_narrow():
    X, y, _ = specimens(40, 6, 0, n_inputs=6, apart=0.03)
    order = np.random.default_rng(0).permutation(len(X))

    model = MLMRegressor(1.0).fit(X[order], y[order])

    assert coverage(model, *specimens(500, 1, 99, 6)[:2]) == pytest.approx(0.9, abs=0.09)


def test_specimens_that_nearly_overlap_are_found():
    shares = []
    for seed in range(8):
        X, y, _ = specimens(30, 4, seed, n_inputs=2, apart=0.01)
        order = np.random.default_rng(0).permutation(len(X))
        model = MLMRegressor(1.0, random_state=0).fit(X[order], y[order])
        shares.append(coverage(model, *specimens(300, 1, 99, 2)[:2]))

    assert min(shares) > 0.65  # a fit that misses them holds under half
    assert np.mean(shares) == pytest.approx(0.9, abs=0.06)


@pytest.mark.parametrize("shared", [False, True], ids=["own slopes", "a weak common slope"])
def test_the_accurate_model_follows_the_slopes_within_clusters(shared):
    random, labels = np.random.default_rng(1), np.tile(range(12), 40)
    offsets = random.normal(size=(480, 2))
    X = 10 * random.random((12, 2))[labels] + 0.02 * offsets
    slopes = [0.04, 0] if shared else random.normal(0, 0.15, (12, 2))[labels]
    truth = random.normal(0, 2, 12)[labels] + np.sum(slopes * offsets, axis=1)
    y = truth + random.normal(0, 0.05, 480)

    model = MLMRegressor.accurate(random_state=0).fit(X[:180], y[:180])

    assert np.sqrt(np.mean((model.predict(X[180:]) - truth[180:]) ** 2)) < 0.04


@pytest.mark.parametrize("n_classes", [3, 15])
def test_a_classifier_is_sure_of_the_clusters_that_it_knows(n_classes, tmp_path):
    X, clusters = make_blobs(400, 4, centers=15, cluster_std=0.2, random_state=0)
    y = clusters % n_classes
    save(MLMClassifier(1.0).fit(X[:200], y[:200]), tmp_path / "model")

    found = load(tmp_path / "model").predict_proba(X[200:])

    assert found[range(200), y[200:]].mean() > 0.95


@MODELS
def test_within_a_known_cluster_the_interval_is_that_of_the_noise(make):
    X, clusters = make_blobs(400, 4, centers=15, cluster_std=0.2, random_state=0)
    y = X[:, 0] + 2 * np.sin(clusters) + np.random.default_rng(0).normal(0, 0.05, 400)

    model = make(random_state=0).fit(X[:150], y[:150])

    assert coverage(model, X[150:], y[150:]) == pytest.approx(0.9, abs=0.09)
    assert np.median(np.diff(model.predict_interval(X[150:], 0.9))) < 0.4


@pytest.mark.parametrize("n_inputs", [1, 2, 5])
@pytest.mark.parametrize("kind", ["uniform", "sorted", "decades"])
def test_independent_rows_have_no_groups(kind, n_inputs):
    for seed in range(10):
        X = np.random.default_rng(seed).random((30 * (1 + seed), n_inputs))
        X = {"uniform": X, "sorted": X[X[:, 0].argsort()], "decades": 10 ** (3 * X)}[kind]

        assert Groups.found(Sample(X / X.std(axis=0), X, np.ones(len(X)))) is None


@pytest.mark.parametrize("model", [MLMRegressor(10), Ridge()], ids=["ours", "another"])
def test_an_evaluation_tests_on_whole_groups(model):
    X, y, labels = specimens(12, 4, 0)

    held_out = held_out_predictions(model, X, y, groups=labels, n_splits=3)

    assert held_out.groupby(["split", labels[held_out.row]]).size().tolist() == [4] * 12


@pytest.mark.parametrize(
    ("groups", "message"),
    [([1, 2], "for 4 rows"), (["a", None, "b", "b"], "row 1"), ([7] * 4, "one group")],
)
def test_bad_groups_are_refused(groups, message):
    with pytest.raises(InputError, match=message):
        MLMRegressor().fit([[0], [1], [2], [3]], range(4), groups=groups)
