import numpy as np
import pyomo.environ as pyo
import pytest
from matplotlib.figure import Figure
from scipy.optimize import LinearConstraint, linprog

from optmlm import MLMRegressor, SolveError, multilateration
from optmlm.plotting.objectives import plot_objectives
from tests.support import awkward_instance, solvers_for


def optimal_value(t, d, **limits):
    c, A, b = multilateration(t, d, **limits).matrices()
    return linprog(c, -A, -b, bounds=(None, None)).fun


@pytest.mark.parametrize("solver", solvers_for("lp"))
@pytest.mark.parametrize("seed", range(12))
def test_duals_satisfy_strong_duality_and_complementary_slackness(solver, seed):
    t, d = awkward_instance(seed)
    problem = multilateration(t, d)
    result = problem.solve(solver)

    table = problem.explain(result)

    # The best dual solution with these duals on the distance rows: a pull u_k for each
    # reference, with |u_k| ≤ −dual_k and Σ u_k = 0.
    duals = table.dual.to_numpy()
    room = np.column_stack([duals - 1e-7, 1e-7 - duals])
    pulls = linprog(t[:, 0], A_eq=np.ones((1, len(d))), b_eq=[0], bounds=room)
    assert ((duals >= -1) & (duals <= 0)).all()
    assert duals @ d - pulls.fun == pytest.approx(result.objective, abs=1e-5)
    assert (table.dual[~table.binding] == 0).all()
    assert (table.dual[table.misfit > 1e-5] == -1).all()


def assert_ranges_hold(table, value_at):
    """Inside each range the value is linear in the distance, and just outside it is not."""
    base = value_at(0, 0)
    for k, row in enumerate(table.itertuples()):
        for end, outwards in ((row.range_lower, -0.01), (row.range_upper, 0.01)):
            shift = np.clip(end - row.distance, -30, 30)
            assert value_at(k, shift) == pytest.approx(base + row.dual * shift, abs=1e-5)
            if np.isfinite(end):
                beyond = shift + outwards
                assert value_at(k, beyond) > base + row.dual * beyond + 1e-6


@pytest.mark.parametrize("solver", solvers_for("lp"))
@pytest.mark.parametrize("seed", range(1, 6))
def test_each_range_holds_when_the_distance_moves(solver, seed):
    t, d = awkward_instance(seed, most_anchors=5)
    bounds = (0.7, None) if seed % 2 else None
    problem = multilateration(t, d, bounds=bounds)

    table = problem.explain(problem.solve(solver))

    assert_ranges_hold(
        table, lambda k, by: optimal_value(t, d + by * np.eye(len(d))[k], bounds=bounds)
    )


@pytest.mark.parametrize("seed", range(22))
def test_the_closed_form_ranges_are_those_of_the_general_method(seed):
    t, d = awkward_instance(seed)
    problem = multilateration(t, d, bounds=[None, (0.5, 0.9), (None, -9)][seed % 3])
    result = problem.solve("builtin")
    columns = ["range_lower", "range_upper"]
    closed = problem.explain(result)[columns].to_numpy()

    assert problem.model.nobjectives() == 1  # taking the model rules out the closed form
    assert problem.solve().solver == "highs"

    assert problem.explain(result)[columns].to_numpy() == pytest.approx(closed, abs=1e-6)


@pytest.mark.parametrize("solver", solvers_for("lp", builtin=False))
def test_ranges_hold_under_a_constraint_that_couples_targets(solver):
    random = np.random.default_rng(1)
    t, d = random.normal(size=(4, 2)), random.uniform(0, 1.5, (4, 2))
    rule = LinearConstraint([1, 2.5], 2, 2)
    problem = multilateration(t, d, constraints=rule)

    table = problem.explain(problem.solve(solver))

    def value_at(k, shift):
        return optimal_value(t, d + shift * np.eye(8)[k].reshape(2, 4).T, constraints=rule)

    assert table.target.tolist() == ["y0"] * 4 + ["y1"] * 4
    assert_ranges_hold(table, value_at)


def test_a_hand_computed_case():
    table = multilateration([0, 10, 4], [2, 3, 9]).explain()

    assert table.attrs["interval"] == [pytest.approx([2, 7])]
    assert table.residual.tolist() == pytest.approx([2.5, 2.5, -8.5])
    assert table.binding.tolist() == [True, True, False]
    assert table.dual.tolist() == [-1, -1, 0]
    assert table.range_upper.tolist() == pytest.approx([7, 8, np.inf])
    assert not table.degenerate.any()
    assert table.attrs["exact_objective_here"] == pytest.approx(13.5)
    assert table.attrs["relaxation_gap"] == pytest.approx(11 - 5)


def test_touching_intervals_are_flagged_as_degenerate():
    assert multilateration([0, 4], [1, 3]).explain().degenerate.all()


@pytest.mark.parametrize("formulation", ["lp", "milp", "nlp"])
def test_references_point_at_training_rows_and_misfits_add_up(formulation, buildings):
    X, y = buildings
    model = MLMRegressor(7, formulation=formulation, random_state=0).fit(X, y)
    problem = model.problem(X.iloc[0] * 1.1)

    table = problem.explain()

    assert table.misfit.sum() == pytest.approx(problem.solve().objective)
    column = "reference_heating_load" if formulation == "nlp" else "reference"
    assert table[column][:7].tolist() == y.heating_load[table.row[:7]].tolist()


def test_an_infeasible_problem_is_not_explained():
    problem = multilateration([0], [1])
    problem.model.never = pyo.Constraint(expr=problem.model.w[0, 0] <= -1)

    with pytest.raises(SolveError, match=r"misfit_over.*never"):
        problem.explain()


def test_the_plot_shows_three_objectives_and_the_interval():
    ax = Figure().subplots()

    assert plot_objectives(multilateration([0, 10, 4], [2, 3, 9]), ax=ax) is ax

    lp, milp, nlp = ax.lines[:3]
    assert nlp.get_label().startswith("nlp")
    assert (lp.get_ydata().min(), milp.get_ydata().min()) == pytest.approx((5, 11), abs=0.02)
    assert (ax.patches[0].get_x(), ax.patches[0].get_width()) == pytest.approx((2, 5))
