"""The accurate model on more rows than one block of the likelihood holds."""

import numpy as np
import pytest

from optmlm import MLMRegressor, load, save
from optmlm.mlm import triangular
from optmlm.mlm.fitting import fit_settings
from optmlm.mlm.fitting.adaptive import blocks, guided, mean_fit, terms
from optmlm.mlm.fitting.adaptive.blocks import neighbourhoods
from optmlm.mlm.fitting.least_squares import Sample

N_ROWS = 700


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    """So that a few hundred rows take the way of many thousands."""
    monkeypatch.setattr(blocks, "WHOLE_ROWS", 100)
    monkeypatch.setattr(fit_settings, "TUNING_ROWS", 300)
    monkeypatch.setattr(fit_settings, "SMOOTHED_MAX_REFERENCES", 400)
    monkeypatch.setattr(mean_fit, "DRAFT_REFERENCES", 60)


@pytest.fixture
def table():
    """Inputs, noisy outcomes and their true means, for a plane and for a wave."""
    random = np.random.default_rng(0)
    X = random.random((2 * N_ROWS, 2))
    means = np.column_stack([X @ [1, 2], np.sin(25 * X[:, 0] * X[:, 1] + 9 * X[:, 1])])
    return X, means + random.normal(0, 0.1, means.shape), means


def references_used(model, target):
    own = [term for term in model.distance_map_.terms if term.target == target]
    return {np.count_nonzero(term.coefficients) for term in own}


def test_only_a_simple_target_does_without_references(table, tmp_path):
    X, y, means = table
    model = MLMRegressor.accurate(random_state=0).fit(X[:N_ROWS], y[:N_ROWS])
    errors = np.mean((model.predict(X) - means)[N_ROWS:] ** 2, axis=0)
    low, high = model.predict_interval(X[N_ROWS:], 0.9).swapaxes(0, 1)
    covered = (low <= y[N_ROWS:]) & (y[N_ROWS:] <= high)
    save(model, tmp_path / "model")

    assert (references_used(model, 0), references_used(model, 1)) == ({60}, {400})
    assert (errors < 0.1**2 * np.array([0.1, 1])).all()  # as shares of the noise
    assert covered.mean(axis=0) == pytest.approx([0.9, 0.9], abs=0.05)
    assert np.array_equal(load(tmp_path / "model").predict(X), model.predict(X))


@pytest.mark.parametrize("given", [{"n_references": 400}, {"smoothing": 0.05}])
def test_the_users_own_settings_keep_every_reference(table, given):
    X, y, _ = table
    model = MLMRegressor.accurate(random_state=0, **given).fit(X[:N_ROWS], y[:N_ROWS, 0])

    assert references_used(model, 0) == {400}


def test_the_short_prediction_is_the_optimum_of_the_whole_lp(table):
    X, y, _ = table
    model = MLMRegressor.accurate(random_state=0).fit(X[:N_ROWS], y[:N_ROWS, 0])
    queries = np.array([[0.3, 0.6], [-2, -2], [3, 3]])
    by_highs = [model.problem([query]).solve("highs").y[0] for query in queries]

    assert model.predict(queries) == pytest.approx(by_highs, abs=1e-5)
    assert by_highs[1:] == pytest.approx([-6, 9], rel=0.5)


def test_many_targets_share_work_and_each_keeps_its_own_inputs(monkeypatch):
    monkeypatch.setattr(guided, "FEWEST_ROWS", 100)
    random = np.random.default_rng(0)
    X = random.random((800, 3))
    a, b, c = X.T
    means, noise = np.c_[np.sin(4 * a), b * c, 0 * a, np.sin(14 * c)], [0.01, 0.2, 0, 0.05]
    y = random.normal(means, noise)

    model = MLMRegressor.accurate(random_state=0).fit(X[:120], y[:120])

    assert (np.std(model.predict(X) - means, axis=0) < np.array(noise) + 1e-9).all()


def test_a_fit_with_every_row_as_a_reference_is_the_general_one(table, monkeypatch):
    X, y, _ = table
    weights, general = np.linspace(0.5, 2, 60), terms.fit_term

    def answers():
        model = MLMRegressor.accurate(random_state=0).fit(X[:60], y[:60, 0], weights)
        return np.r_[model.predict(X), model.fitted_.calibration.predictions[:, 0]]

    short = answers()
    monkeypatch.setattr(
        mean_fit,
        "fit_term",
        lambda c, data, **rest: general(c, data._replace(is_square=False), **rest),
    )

    assert answers() == pytest.approx(short, abs=1e-4)


@pytest.mark.parametrize("noise", [0.3, 0])
def test_single_precision_is_used_only_where_it_changes_nothing(table, monkeypatch, noise):
    X, _, means = table
    y = np.random.default_rng(1).normal(means[:, 0], noise)
    model = MLMRegressor.accurate(n_references=30, random_state=0)
    double = model.fit(X[:60], y[:60]).predict(X)
    monkeypatch.setattr(terms, "MANY_ROWS", 0)

    assert model.fit(X[:60], y[:60]).predict(X) == pytest.approx(double, abs=1e-3 * noise + 1e-9)


def test_neighbourhoods_hold_each_row_once_and_keep_clusters_whole():
    random = np.random.default_rng(0)
    clusters = random.permutation(np.repeat(range(3), 20))
    places = np.outer(clusters, [10, 5]) + random.random((60, 2))
    rows = blocks.TuningRows(Sample(places, places, np.ones(60)), np.ones(2, bool), np.arange(2))

    found = {frozenset(block.members) for block in neighbourhoods(rows, places, 25)}

    assert found == {frozenset(np.flatnonzero(clusters == each)) for each in range(3)}


def test_panels_do_not_change_the_fit(table, monkeypatch):
    X, y, _ = table
    model = MLMRegressor.accurate(random_state=0)
    whole = model.fit(X[:50], y[:50]).predict(X)
    monkeypatch.setattr(triangular, "PANEL_COLUMNS", 7)

    assert model.fit(X[:50], y[:50]).predict(X) == pytest.approx(whole, abs=1e-6)


def test_a_target_of_many_orders_of_magnitude_is_fitted(monkeypatch):
    # Its small blocks ask for weights so uneven that the large blocks have no factor.
    monkeypatch.undo()
    random = np.random.default_rng(0)
    X = random.normal(size=(1300, 3))
    y = np.exp(2 * (np.sin(2 * X[:, 0]) + X[:, 1] ** 2 + 0.1 * random.normal(size=1300)))

    model = MLMRegressor.accurate(random_state=0).fit(X[:1200], y[:1200])

    assert model.score(X[:1200], y[:1200]) > 0.5
