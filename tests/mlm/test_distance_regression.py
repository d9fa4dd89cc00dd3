import numpy as np
import pytest
from scipy.spatial.distance import cdist

from optmlm import InputError, MLMRegressor
from optmlm.formulations import FORMULATIONS
from optmlm.mlm.fitting import distance_regression
from optmlm.mlm.fitting.least_squares import Sample
from optmlm.mlm.fitting.selection import Fold, Setting, fold_losses
from optmlm.mlm.fitting.tasks import Regression
from optmlm.mlm.metric import Metric


def table(kind, n_rows, n_targets=1):
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, 1 if kind == "one feature" else 3))
    if kind == "repeated rows":
        X = np.rint(X)
    if kind == "nearly repeated rows":
        X[1::2] = X[::2] * (1 + 4e-16)
    if kind == "close pairs":
        X[1::2] = X[::2] + 1e-4 * random.normal(size=X[::2].shape)
    if kind == "far from the origin":
        X += 1e6
    return X, np.sin(X.sum(axis=1, keepdims=True)) + random.normal(0, 0.1, (n_rows, n_targets))


KINDS = [
    "plain",
    "one feature",
    "repeated rows",
    "nearly repeated rows",
    "close pairs",
    "far from the origin",
]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("n_rows", "count"), [(60, 60), (60, 25), (9000, 150)])
@pytest.mark.parametrize("formulation", ["lp", "nlp"])
def test_estimated_distances_are_those_of_cdist_and_lstsq(kind, n_rows, count, formulation):
    X, y = table(kind, n_rows, n_targets=2)
    references, queries = np.arange(count), X[:20] + 0.1
    model = MLMRegressor(references=references, formulation=formulation, standardize=False)
    groups = [y] if formulation == "nlp" else [y[:, :1], y[:, 1:]]
    maps = [np.linalg.lstsq(cdist(X, X[:count]), cdist(g, g[:count]))[0] for g in groups]
    expected = np.stack([cdist(queries, X[:count]) @ each for each in maps], axis=1)

    estimated = model.fit(X, y).estimate_distances(queries)

    assert np.abs(estimated - expected).max() < 1e-6 * y.std()


@pytest.mark.parametrize("formulation", ["lp", "nlp"])
def test_the_orthogonal_fallback_gives_the_same_fit(formulation, monkeypatch):
    X, y = table("plain", 11_000, n_targets=2)
    model = MLMRegressor(40, formulation=formulation, random_state=0)
    expected = model.fit(X, y).estimate_distances(X[:9])

    monkeypatch.setattr(distance_regression, "WELL_CONDITIONED", 2.0)

    assert model.fit(X, y).estimate_distances(X[:9]) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("n_features", [1, 50])
def test_close_points_keep_their_digits(n_features):
    random = np.random.default_rng(0)
    points = 1000 + 1e-6 * random.normal(size=(20, n_features))
    references = np.vstack([points[:10], -points[:3]])

    assert Metric.euclidean(n_features).measure_from(references)(points) == pytest.approx(
        cdist(points, references), rel=1e-12
    )


@pytest.mark.parametrize("kind", KINDS[:5])
@pytest.mark.parametrize("formulation", FORMULATIONS)
def test_one_factorisation_scores_every_count_as_a_refit_would(kind, formulation):
    X, y = table(kind, 50, n_targets=2)
    counts, training, held_out = np.array([1, 7, 20, 40]), np.arange(40), np.arange(40, 50)

    def refit_error(count):
        model = MLMRegressor(references=range(count), formulation=formulation, standardize=False)
        errors = model.fit(X[:40], y[:40]).predict(X[40:]) - y[40:]
        return (errors**2 / y.var(axis=0)).mean(axis=1).sum()

    sample, task = Sample(X, y, np.ones(50)), Regression(FORMULATIONS[formulation], y)
    errors = fold_losses(
        sample, task, [Setting(Metric.euclidean(X.shape[1]), 0)], Fold(training, held_out, counts)
    )

    assert errors == pytest.approx(np.array([refit_error(count) for count in counts]), rel=1e-6)


@pytest.mark.parametrize("n_references", [1.0, "cv"])
def test_a_fit_that_cannot_fit_in_memory_is_refused_with_size_and_remedy(n_references):
    x = np.arange(1_000_000.0)

    with pytest.raises(InputError, match=r"1,000,000 reference points needs about .* GB.*'auto'"):
        MLMRegressor(n_references).fit(x[:, None], x)


def test_many_repeated_rows_give_the_fit_of_lstsq_on_them_all():
    random = np.random.default_rng(0)
    X = random.normal(size=(90, 3))[random.integers(90, size=6000)]
    y, weights = X[:, 0] + random.normal(size=6000), random.uniform(0.5, 2, 6000)

    model = MLMRegressor(20, standardize=False, random_state=0).fit(X, y, weights)

    at, roots = model.reference_indices_, np.sqrt(weights)[:, None]
    B = np.linalg.lstsq(roots * cdist(X, X[at]), roots * np.abs(y[:, None] - y[at]))[0]
    queries = random.normal(size=(10, 3))
    assert model.estimate_distances(queries)[:, 0] == pytest.approx(cdist(queries, X[at]) @ B)
