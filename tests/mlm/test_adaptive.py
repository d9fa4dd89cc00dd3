from copy import copy
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import LinearConstraint

from optmlm import MLMClassifier, MLMRegressor, datasets, load, save
from optmlm.mlm.fitting.adaptive.blocks import TuningRows
from optmlm.mlm.fitting.adaptive.designs import DESIGNS
from optmlm.mlm.fitting.adaptive.objective import Evaluation, Objective
from optmlm.mlm.fitting.adaptive.transforms import TargetScale, Warps
from optmlm.mlm.fitting.least_squares import Sample
from tests.support import pairs


def mixed_rows(n_rows=30):
    """A skewed column, a uniform one, a constant, and two indicators."""
    random = np.random.default_rng(0)
    skewed, uniform, flag = random.lognormal(size=n_rows), *random.random((2, n_rows))
    X = np.column_stack([skewed, uniform, np.ones(n_rows), flag > 0.3, flag <= 0.3])
    return X, np.exp(np.log(skewed) * uniform + X[:, 3] + 0.2 * random.normal(size=n_rows))


def error_of(model, X, y, n_training):
    model.fit(X[:n_training], y[:n_training])
    return np.mean((model.predict(X[n_training:]) - np.asarray(y)[n_training:]) ** 2, axis=0)


@pytest.mark.parametrize("members", [[range(30)], [range(0, 30, 3), range(12), range(12, 28)]])
@pytest.mark.parametrize("design", DESIGNS)
def test_the_gradient_agrees_with_finite_differences(design, members):
    (X, y), random = mixed_rows(), np.random.default_rng(1)
    sample = Sample(X, y[:, None], random.uniform(0.5, 2, len(y)))
    rows = TuningRows(sample, np.arange(5) < 3, np.array([0, 1, 2, 3, 3]))
    objective = Objective(rows, design, y, TargetScale.of(y, sample.weights))
    priors = objective.priors().items()
    given = {name: prior.mean + random.normal(0, 0.1, size) for name, (prior, size) in priors}
    at = partial(Evaluation, objective, [rows.block(np.array(each)) for each in members])
    gradients = at(given).gradients()

    for name, values in given.items():
        step = random.normal(0, 1e-5, len(values))
        up, down = (at(given | {name: values + s}).value for s in (step, -step))
        assert np.sum(gradients[name] * step) == pytest.approx((up - down) / 2, 1e-3, 1e-10), name


def test_each_term_is_kriging_of_the_transformed_target():
    X, y = mixed_rows()
    weights = np.linspace(0.5, 2, len(y))
    learned = MLMRegressor.accurate().fit(X, y, weights).distance_map_

    assert learned.terms
    for term in learned.terms:
        phi = term.metric.measure_from(learned.references)(learned.references)
        z = (phi - term.smoothing * np.diag(1 / weights)) @ term.coefficients + term.intercept
        # The link's correction for noise is a line in z.
        gaps = np.polynomial.polynomial.polyval(z, term.link) - y
        assert gaps == pytest.approx(np.polyval(np.polyfit(z, gaps, 1), z), abs=1e-5)
        assert term.coefficients.sum() == pytest.approx(0, abs=1e-6)


def test_indicators_are_neither_bent_nor_z_scored():
    X, _ = mixed_rows()
    warps = Warps(X, np.arange(5) < 3)
    warped = warps.warp(warps.slopes(np.ones(5), np.linspace(-1, 1, len(warps.columns))))(X)

    assert np.ptp(warped[:, 3:], axis=0) == pytest.approx([1.5, 1.5])
    assert np.array_equal(warped[:, 0].argsort(), X[:, 0].argsort())


@pytest.mark.parametrize("kind", ["skewed input", "skewed target", "ridge", "codes"])
def test_it_beats_the_learned_metric_where_a_transform_helps(kind):
    random = np.random.default_rng(0)
    X, noise = random.normal(size=(1150, 3)), random.normal(0, 0.05, 1150)
    codes = np.digitize(X[:, 0], [-0.8, -0.3, 0.3, 0.8])
    X, y = {
        "skewed input": (np.exp(2 * X), X[:, 0] * np.tanh(X[:, 1]) + X[:, 2] + noise),
        "skewed target": (X, (3 + np.tanh(X).sum(axis=1) + noise) ** 3),
        "ridge": (X, np.sin(1.5 * X.sum(axis=1)) + noise),
        "codes": (np.c_[codes, X[:, 1:]], codes % 2 * X[:, 1] + X[:, 2] + noise),
    }[kind]
    learned = MLMRegressor(metric="learned", smoothing="auto", random_state=0)

    assert error_of(MLMRegressor.accurate(), X, y, 150) < 0.8 * error_of(learned, X, y, 150)


@pytest.mark.parametrize("formulation", ["lp", "nlp"])
def test_related_targets_are_as_good_together_as_apart(formulation):
    table = datasets.houses(160)
    X, y = table.drop(columns="price"), np.outer(table.price, [1, 1.2])
    model = MLMRegressor.accurate(formulation=formulation)

    alone = error_of(model, X, y[:, 0], 80)
    assert error_of(model, X, y, 80) == pytest.approx([alone, 1.44 * alone], rel=0.02)


@pytest.fixture(scope="module")
def two_targets():
    table = datasets.buildings(33)
    X, y = table.iloc[:, :4], table.iloc[:, 4:]
    models = {name: MLMRegressor.accurate(formulation=name) for name in ("lp", "milp", "nlp")}
    return {name: model.fit(X[:30], y[:30]) for name, model in models.items()}, X[30:]


@pytest.mark.parametrize(("formulation", "solver"), pairs(builtin=False))
def test_every_solver_gives_the_same_prediction(two_targets, formulation, solver):
    models, queries = two_targets
    found = models[formulation].problem(queries[:1]).solve(solver)

    assert found.y == pytest.approx(models[formulation].predict(queries)[0], abs=2e-3)


def test_constraints_hold(two_targets):
    models, queries = two_targets
    limit = models["lp"].predict(queries).sum(axis=1).min() - 1
    model = copy(models["lp"]).set_params(constraints=LinearConstraint([[1, 1]], ub=limit))

    assert model.predict(queries).sum(axis=1) == pytest.approx([limit] * 3)


def test_a_model_file_grows_with_the_rows_and_not_their_square(tmp_path):
    table = datasets.houses(200)
    X = table.drop(columns="price").assign(kind=pd.cut(table.age, 3, labels=list("abc")))
    model = MLMRegressor.accurate(random_state=0).fit(X, table.price)
    save(model, tmp_path / "model")

    assert (tmp_path / "model").stat().st_size < 8 * 200**2 / 3
    assert np.array_equal(load(tmp_path / "model").predict(X), model.predict(X))
    assert model.feature_weights_.idxmax() == "area"


def test_rows_that_are_not_references_keep_the_intervals_honest():
    random = np.random.default_rng(0)
    X = random.normal(size=(2300, 4))
    y = np.abs(X[:, 0]) + random.normal(size=2300)
    model = MLMRegressor.accurate(n_references=200, smoothing=0.01, random_state=0)

    low, high = model.fit(X[:300], y[:300]).predict_interval(X[300:], 0.8).T

    assert np.mean((low <= y[300:]) & (y[300:] <= high)) == pytest.approx(0.8, abs=0.06)


def test_few_references_still_span_the_targets(houses):
    X, y = houses
    anchors = MLMRegressor.accurate(n_references=8, random_state=0).fit(X, y).reference_targets_

    assert (len(anchors), anchors.min(), anchors.max()) == (8, y.min(), y.max())


@pytest.mark.parametrize(
    ("X", "y"),
    [
        ([[1.0]], [2.0]),
        ([[1.0], [2.0]], [2.0, 2.0]),
        ([[1.0], [1.0], [1.0]], [1.0, 2.0, 3.0]),
        ([[1.0], [2.0], [3.0]], [1.0, 2.0, 3.0]),
    ],
)
def test_degenerate_tables_give_the_mean_at_their_centre(X, y):
    model = MLMRegressor.accurate().fit(X, y)

    assert model.predict([np.mean(X, axis=0)]) == pytest.approx([2], abs=0.1)


def test_arguments_override_the_accurate_settings():
    assert MLMRegressor.accurate(metric="cityblock").get_params()["metric"] == "cityblock"
    assert MLMClassifier.accurate(smoothing=2).get_params()["smoothing"] == 2
