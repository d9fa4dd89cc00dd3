"""The accurate model beyond its training targets, and on values that span many decades."""

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, linprog

from optmlm import MLMRegressor, load, save
from tests.support import pairs

MONTHS = np.arange(100.0)[:, None]
QUERIES = [[124], [50], [-70], [130]]
LP_SOLVERS = [pair for pair in pairs() if getattr(pair, "values", pair)[0] == "lp"]


@pytest.fixture(scope="module")
def trend():
    return MLMRegressor.accurate().fit(MONTHS, 100 + 2 * MONTHS[:, 0])


@pytest.mark.parametrize(("formulation", "solver"), LP_SOLVERS)
def test_every_solver_follows_a_trend_with_an_lp(trend, formulation, solver):
    model = MLMRegressor.accurate(solver=solver)
    model.fitted_ = trend.fitted_

    solved = model.solve(QUERIES).prediction.to_numpy()

    assert model.formulation == formulation
    assert solved == pytest.approx([348, 200, -40, 360], abs=1)
    assert solved == pytest.approx(trend.predict(QUERIES), abs=1e-3)


@pytest.mark.parametrize(("month", "expected"), [(124, 348), (-24, 52)])
def test_the_stated_lp_has_no_other_optimum(trend, month, expected):
    problem = trend.problem([month])
    c, A, b = tuple(problem.matrices())[:3]
    last = np.eye(len(c))[-1]
    rows, sides = np.vstack([-A.toarray(), c]), np.r_[-b, 1e-6]

    ends = [linprog(sign * last, rows, sides, bounds=(None, None)).x[-1] for sign in (1, -1)]

    assert ends == pytest.approx([expected, expected], abs=1)
    assert problem.explain().row.tolist() == [*range(100), -1]


def test_bounds_stop_a_trend_and_the_plain_model_has_none(trend):
    plain = MLMRegressor(1.0).fit(MONTHS, 100 + 2 * MONTHS[:, 0])

    assert trend.predict([[124], [124]], (None, [320, 250])).tolist() == [320, 250]
    assert trend.solve([[124]], (None, 320)).prediction.item() == pytest.approx(320)
    assert trend.why([124]).prediction == pytest.approx(348, abs=1)
    assert plain.predict([[124]]) < 300


def test_noisy_trends_of_two_targets_are_followed_with_their_intervals():
    noise = np.random.default_rng(0).normal(0, 3, (100, 2))
    model = MLMRegressor.accurate().fit(MONTHS, [100, 500] + MONTHS * [2, -3] + noise)
    truth = [100, 500] + np.array([[124], [-24]]) * [2, -3]

    low, high = model.predict_interval([[124], [-24]]).swapaxes(0, 1)

    assert model.predict([[124], [-24]]) == pytest.approx(truth, abs=4)
    assert ((low < truth) & (truth < high) & (high - low < 60)).all()
    model.set_params(constraints=LinearConstraint([1, 0], ub=330))
    assert model.predict([[124]])[0] == pytest.approx([330, 128], abs=4)


@pytest.mark.parametrize("groups", [None, np.arange(100) % 20], ids=["rows", "groups"])
def test_a_season_does_not_turn_a_trend_back(groups, tmp_path):
    random, months = np.random.default_rng(0), np.arange(130.0)[:, None]
    truth = np.c_[np.sqrt(months), 100 + 2 * months + 30 * np.sin(np.pi * months / 6)]
    y = truth[:100] + random.normal(0, [0.1, 2], (100, 2))
    save(MLMRegressor.accurate().fit(MONTHS, y, groups=groups), tmp_path / "model")
    model = load(tmp_path / "model")

    low, high = model.predict_interval(MONTHS + 0.5, 0.9)[..., 1].T

    assert model.predict(months[118:])[:, 1].mean() == pytest.approx(347, abs=10)
    assert model.predict(MONTHS) == pytest.approx(truth[:100], abs=6)
    assert 4 < np.median(high - low) < 15


def test_a_trend_goes_on_beside_another_input_that_bends():
    random = np.random.default_rng(0)
    dose = random.random(100)
    y = 100 + 2 * MONTHS[:, 0] + 20 * np.sin(6 * dose) + random.normal(0, 3, 100)

    found = MLMRegressor.accurate().fit(np.c_[dose, MONTHS], y).predict([[0.25, 150], [0.75, -50]])

    assert found == pytest.approx([420, -19.5], abs=8)


def test_a_target_that_piles_up_at_a_limit_stops_there():
    noise = np.random.default_rng(0).normal(0, 3, 100)
    model = MLMRegressor.accurate().fit(MONTHS, np.clip(2 * MONTHS[:, 0] - 20 + noise, 0, 160))
    months = np.arange(-50, 150.0)[:, None]

    outcomes = np.c_[model.predict(months), model.predict_interval(months, 0.9)]

    assert (outcomes.min(), outcomes.max()) == (0, 160)


GRID = np.mgrid[:6, :6].reshape(2, -1).T


@pytest.mark.parametrize("sign", [1, -1])
def test_a_trend_goes_on_where_a_grid_happens_to_end_at_zero(sign):
    model = MLMRegressor.accurate().fit(GRID, sign * (20 - 4 * GRID[:, 0]))

    assert model.predict([[7, 2]]) == pytest.approx([-8 * sign], abs=0.05)


@pytest.mark.parametrize(
    ("outcome", "stops"),
    [
        (lambda x, z: 25 - x**2, False),
        (lambda x, z: (5 - x) * (3 + z), False),
        (lambda x, z: np.maximum(18 - 4 * x, 0), True),
        (lambda x, z: np.maximum(16 - 4 * x, 0), True),
        (lambda x, z: (22 - 4 * x) * (z != 3), True),
        (lambda x, z: np.random.default_rng(0).poisson(20 - 4 * x), True),
    ],
    ids=["curve", "product", "cut", "flat", "closed", "counts"],
)
def test_a_pile_is_a_floor_unless_the_trend_explains_it(outcome, stops):
    model = MLMRegressor.accurate().fit(GRID, outcome(*GRID.T))

    assert model.fitted_.natural_limits[0, 0] == (0 if stops else -np.inf)


def test_a_target_over_many_decades_is_right_at_every_size(tmp_path):
    random = np.random.default_rng(0)
    X = random.random((800, 2))
    means = 10 ** (6 * X[:, 0])
    y = means * random.normal(1, 0.1, 800)
    save(MLMRegressor.accurate().fit(X[:300], y[:300]), tmp_path / "model")
    model, small = load(tmp_path / "model"), means[300:] < 100

    low, high = model.predict_interval(X[300:], 0.9).T
    covered = (low <= y[300:]) & (y[300:] <= high)

    assert model.predict(X[300:]) == pytest.approx(means[300:], rel=0.15)
    assert [covered[small].mean(), covered[~small].mean()] == pytest.approx([0.9, 0.9], abs=0.07)
    assert model.sample([[-1, 0.5]], 100, random_state=0).min() > 0
    assert model.problem([0, 0.5]).solve("highs").y == pytest.approx([1], rel=0.15)


@pytest.mark.parametrize("floor", [0, -2])
def test_a_negative_target_over_many_decades_is_the_mirror_image(floor):
    random = np.random.default_rng(0)
    X, queries = random.random((80, 1)), [[-1], [0.2], [0.5], [0.9]]
    y = 10 ** (6 * X[:, 0]) * random.normal(1, 0.1, 80) + floor
    above, below = (MLMRegressor.accurate(random_state=0).fit(X, s * y) for s in (1, -1))

    assert below.predict(queries)[1:] == pytest.approx(-(10 ** np.r_[1.2, 3, 5.4]) - floor, 0.2)
    assert below.predict(queries) == pytest.approx(-above.predict(queries), 0.01)
    ends = -above.predict_interval(queries, 0.8)[:, ::-1]
    assert below.predict_interval(queries, 0.8) == pytest.approx(ends, 0.01)


def test_noise_may_take_a_target_over_many_decades_below_zero():
    random = np.random.default_rng(0)
    X = random.random((150, 1))
    y = 10 ** (6 * X[:, 0]) * random.normal(1, 0.1, 150) + random.normal(0, 2, 150)

    found = MLMRegressor.accurate().fit(X, y).predict([[1 / 6], [1 / 3], [5 / 6]])

    assert y.min() < 0
    assert found == pytest.approx([10, 100, 1e5], rel=0.25)


def test_counts_over_many_decades_may_have_zeros():
    random = np.random.default_rng(0)
    X = random.random((120, 1))
    y = random.poisson(10 ** (6 * X[:, 0] - 1) * random.lognormal(0, 0.1, 120))

    found = MLMRegressor.accurate().fit(X, y).predict([[0], [1 / 3], [0.9]])

    assert 0 <= found[0] < 0.5
    assert found[1:] == pytest.approx([10, 10**4.4], rel=0.3)


@pytest.mark.parametrize("with_zeros", [False, True])
def test_an_input_over_many_decades_shows_its_peak(with_zeros, tmp_path):
    random = np.random.default_rng(0)
    c = 10 ** random.uniform(-5, 0, 100)
    y = 80 * np.exp(-2 * np.log10(c / 2e-4) ** 2) + random.normal(size=100)
    if with_zeros:
        c[:5], y[:5] = 0, random.normal(size=5)
    save(MLMRegressor.accurate().fit(c[:, None], y), tmp_path / "model")

    found = load(tmp_path / "model").predict([[2e-4], [2e-5], [2e-3], [0.1]])

    assert found == pytest.approx([80, 10.8, 10.8, 0], abs=3)


def test_no_logarithm_is_taken_where_the_plain_scale_is_right():
    random = np.random.default_rng(0)
    c = 10 ** random.uniform(-4, 0, 80)
    y = np.abs(100 * c + random.normal(0, 0.3, 80))

    found = MLMRegressor.accurate().fit(c[:, None], y).predict([[0.5], [1.5]])

    assert found == pytest.approx([50, 150], rel=0.05)
