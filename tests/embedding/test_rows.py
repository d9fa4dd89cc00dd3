"""A decision for each row of a table, beside enumeration and a plain grid on a general solver."""

import json
import pickle
import signal
from itertools import product

import highspy
import joblib
import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from scipy.optimize import LinearConstraint, milp
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVR

from optmlm import (
    InputError,
    MLMRegressor,
    Problem,
    SolverConfig,
    Surrogate,
    add_predictor,
    optimize,
    solve,
)
from tests.support import needs_solver

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def truth(X):
    lift = X.region.map({"east": 0.0, "west": 0.6}).astype(float)
    return 3 / (1 + np.exp(4 * X["size"] - 3 * X.ads)) + lift + 2 * X["size"] - X.price * (1 + lift)


def shops(count, seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {"size": random.random(count), "region": random.choice(["east", "west"], count)}
    )
    table = table.assign(ads=random.uniform(0, 2, count), price=random.uniform(0.5, 2, count))
    return table.set_axis([f"shop {k}" for k in range(count)])


PAST = shops(300, 0)
SALES = (4 + truth(PAST) + np.random.default_rng(1).normal(0, 0.05, 300)).rename("sales")


class Formula:
    """Not of scikit-learn. It counts its calls."""

    def __init__(self):
        self.sizes = []

    def predict(self, X):
        self.sizes.append(len(X))
        return 4 + truth(X)


def prepared(model):
    steps = make_column_transformer((OneHotEncoder(), ["region"]), remainder=StandardScaler())
    return make_pipeline(steps, model)


MAKERS = {
    "linear": lambda: prepared(LinearRegression()).fit(PAST, SALES),
    "trees": lambda: prepared(GradientBoostingRegressor(n_estimators=25, random_state=0)).fit(
        PAST, SALES
    ),
    "relu": lambda: prepared(
        MLPRegressor(hidden_layer_sizes=(8, 6), solver="lbfgs", max_iter=60, random_state=0)
    ).fit(PAST, SALES),
    "curve": lambda: prepared(SVR()).fit(PAST, SALES),
    "curve, an object": Formula,
    "curve, an MLM": lambda: MLMRegressor(40, formulation="nlp", smoothing=1.0, random_state=0).fit(
        PAST, SALES
    ),
}


@pytest.fixture(scope="module")
def models():
    return {name: make() for name, make in MAKERS.items()}


def open_ads(model, rows, domain=pyo.Reals, **options):
    m = pyo.ConcreteModel()
    m.ads = pyo.Var(rows.index, bounds=(0, 2), within=domain)
    block = add_predictor(m, model, rows.assign(ads=list(m.ads.values())), **options)
    m.budget = pyo.Constraint(expr=sum(m.ads.values()) <= 0.45 * len(rows))
    return m, block


def most_sales(model, rows, **options):
    m, block = open_ads(model, rows, **options)
    m.sales = pyo.Objective(expr=sum(block.outputs[i, 0] for i in rows.index), sense=pyo.maximize)
    return m, block


def on_grid(predict, rows, **levels):
    """Each combination's values (combinations,), and the predictions (rows, combinations)."""
    grid = pd.DataFrame(product(*levels.values()), columns=list(levels))
    table = rows.drop(columns=list(levels), errors="ignore").merge(grid, how="cross")[list(PAST)]
    return grid, np.asarray(predict(table)).reshape(len(rows), -1)


def best_on_grid(values, *limits, allowed=True):
    """By SciPy's MILP. Each limit is the use of every option, and the most in all."""
    n, k = values.shape
    rows = [LinearConstraint(np.kron(np.eye(n), np.ones(k)), 1, 1)]
    rows += [
        LinearConstraint(np.broadcast_to(use, (n, k)).ravel(), ub=most) for use, most in limits
    ]
    upper = np.broadcast_to(allowed, (n, k)).ravel() * 1.0
    return -milp(
        -values.ravel(),
        integrality=1,
        bounds=(0, upper),
        constraints=rows,
        options={"mip_rel_gap": 1e-7},
    ).fun


def assert_holds(m):
    rows = [*m.component_data_objects(pyo.Constraint, active=True, descend_into=False)]
    assert min(min(row.lslack(), row.uslack()) for row in rows) > -1e-6


@pytest.mark.parametrize("name", MAKERS)
def test_no_grid_beats_the_answer_or_its_bound(models, name):
    model, rows = models[name], shops(12, 2)
    m, block = most_sales(model, rows)

    result = optimize(m, "highs")

    grid, values = on_grid(model.predict, rows, ads=np.linspace(0, 2, 41))
    best = best_on_grid(values, (grid.ads, 5.4))
    assert (result.status, block.encoding) == ("optimal", name.split(",")[0])
    assert best - 1e-4 <= result.objective <= result.bound + 1e-9 <= best * 1.01
    assert [block.outputs[i, 0].value for i in rows.index] == pytest.approx(
        list(model.predict(block.chosen())), abs=1e-7
    )
    assert_holds(m)


@pytest.mark.parametrize("name", ["trees", "relu", "curve, an object"])
def test_many_rows_come_close_to_a_lagrangian_bound(models, name):
    rows = shops(1500, 3)
    m, _ = most_sales(models[name], rows)

    result = optimize(m, "highs")

    grid, values = on_grid(models[name].predict, rows, ads=np.linspace(0, 2, 101))
    price = result.duals["budget"]
    bound = (values - price * grid.ads.to_numpy()).max(axis=1).sum() + price * 675
    assert result.status == "optimal"
    assert bound <= result.bound + 1e-6
    assert result.objective >= bound * (1 - 1e-4)
    assert_holds(m)


@pytest.mark.parametrize(
    "solver", [pytest.param(s, marks=needs_solver(s)) for s in ("cbc", "scip", "glpk")]
)
def test_the_named_solver_chooses_among_the_cells(models, solver):
    rows = shops(8, 4)
    expected = optimize(most_sales(models["trees"], rows)[0], "highs").objective

    result = optimize(most_sales(models["trees"], rows)[0], solver)

    assert (result.status, result.solver) == ("optimal", solver)
    assert result.objective == pytest.approx(expected, rel=2e-6)


@pytest.mark.parametrize("name", ["linear", "trees", "relu", "curve"])
def test_solve_and_an_exported_file_get_the_whole_milp(models, name, tmp_path):
    m, block = most_sales(models[name], shops(4, 5))
    best, error = optimize(m, "highs").objective, 2e-3 if name == "curve" else 1e-6

    Problem(m).write(tmp_path / "rows.lp")
    result = solve(pickle.loads(pickle.dumps(m)), "highs")

    (highs := highspy.Highs()).readModel(str(tmp_path / "rows.lp"))
    highs.setOptionValue("mip_rel_gap", 0)
    highs.run()
    assert [result.objective, highs.getObjectiveValue()] == pytest.approx([best, best], rel=error)
    rows = m.component_data_objects(pyo.Constraint)
    assert min(min(row.lslack(), row.uslack()) for row in rows) > -1e-6
    assert np.abs(block.difference()).max() < 1e-7


@pytest.mark.parametrize("kind", ["integer", "scaled", "menu", "list"])
def test_discrete_choices_are_exact_for_any_model(models, kind):
    model, rows, m = models["curve"], shops(10, 6), pyo.ConcreteModel()
    levels = (
        [0, 1, 2]
        if kind == "integer"
        else [0, 0.5, 1, 1.5]
        if kind == "scaled"
        else [0, 0.3, 1.1, 2]
    )
    m.count = pyo.Var(rows.index, bounds=(0, len(levels) - 1), within=pyo.Integers)
    m.pick = pyo.Var(rows.index, levels, within=pyo.Binary)
    if kind == "menu":
        m.one = pyo.Constraint(rows.index, rule=lambda m, i: sum(m.pick[i, :]) == 1)
    ads = {
        "integer": [m.count[i] for i in rows.index],
        "scaled": [m.count[i] / 2 for i in rows.index],
        "menu": [sum(v * m.pick[i, v] for v in levels) for i in rows.index],
        "list": [levels] * len(rows),
    }[kind]
    block = add_predictor(m, model, rows.assign(ads=ads))
    if kind == "list":
        ads = [sum(v * block.choice[i, "ads", v] for v in levels) for i in rows.index]
    m.budget = pyo.Constraint(expr=sum(ads) <= 4.5)
    m.sales = pyo.Objective(expr=sum(block.outputs[:, 0]), sense=pyo.maximize)

    best = best_on_grid(on_grid(model.predict, rows, ads=levels)[1], (levels, 4.5))
    assert optimize(m, "highs").objective == pytest.approx(best, rel=1e-6)
    assert set(block.chosen().ads.round(9)) <= set(levels)
    assert solve(m, "highs").objective == pytest.approx(best, rel=1e-6)


@pytest.mark.parametrize("name", ["linear", "trees", "curve"])
def test_a_text_column_that_is_left_out_is_chosen_for_each_row(models, name):
    rows = shops(10, 7).drop(columns="region")
    m, block = most_sales(models[name], rows)
    m.few = pyo.Constraint(expr=sum(block.choice[i, "region", "east"] for i in rows.index) <= 3)

    result = optimize(m, "highs")

    grid, values = on_grid(
        models[name].predict, rows, ads=np.linspace(0, 2, 21), region=["east", "west"]
    )
    best = best_on_grid(values, (grid.ads, 4.5), (grid.region == "east", 3))
    assert best - 1e-4 <= result.objective <= best * 1.02
    assert models[name].predict(block.chosen()).sum() == pytest.approx(result.objective)
    assert sum(block.report().choices["region"].values()) == 10


@pytest.mark.parametrize("name", ["linear", "trees", "relu", "curve"])
@pytest.mark.parametrize("through", ["the input", "a discount"])
def test_price_times_demand_is_solved_on_highs(models, name, through):
    rows, m = shops(8, 8), pyo.ConcreteModel()
    m.price, m.discount = (
        pyo.Var(rows.index, bounds=(0.5, 2)),
        pyo.Var(rows.index, bounds=(0, 0.75)),
    )
    price = {
        i: m.price[i] if through == "the input" else 2 * (1 - m.discount[i]) for i in rows.index
    }
    block = add_predictor(m, models[name], rows.assign(price=list(price.values())))
    m.stock = pyo.Constraint(expr=sum(block.outputs[:, 0]) >= 38)
    m.profit = pyo.Objective(
        expr=sum((price[i] - 0.4) * block.outputs[i, 0] for i in rows.index), sense=-1
    )

    result = optimize(m, "highs")

    grid, sales = on_grid(models[name].predict, rows, price=np.linspace(0.5, 2, 31))
    best = best_on_grid(sales * (grid.price.to_numpy() - 0.4), (-sales, -38))
    chosen = block.chosen()
    assert result.status == "optimal"
    assert best - 1e-4 <= result.objective <= best * 1.03
    assert (chosen.price - 0.4) @ models[name].predict(chosen) == pytest.approx(result.objective)
    assert_holds(m)


@pytest.mark.parametrize("name", ["trees", "relu", "curve, an object"])
def test_two_open_inputs_under_several_shared_constraints(models, name):
    rows, m = shops(60, 9), pyo.ConcreteModel()
    m.ads, m.price = pyo.Var(rows.index, bounds=(0, 2)), pyo.Var(rows.index, bounds=(0.5, 2))
    block = add_predictor(
        m, models[name], rows.assign(ads=list(m.ads.values()), price=list(m.price.values()))
    )
    m.budget = pyo.Constraint(expr=sum(m.ads.values()) <= 30)
    m.margin = pyo.Constraint(expr=sum(m.price.values()) >= 75)
    m.sales = pyo.Objective(expr=sum(block.outputs[:, 0]), sense=pyo.maximize)

    result = optimize(m, SolverConfig("highs", rel_gap=5e-3))

    levels = {"ads": np.linspace(0, 2, 9), "price": np.linspace(0.5, 2, 7)}
    grid, values = on_grid(models[name].predict, rows, **levels)
    best = best_on_grid(values, (grid.ads, 30), (-grid.price, -75))
    assert best <= result.bound + 1e-6
    assert result.gap <= 5e-3
    assert np.sum(models[name].predict(block.chosen())) == pytest.approx(result.objective)
    assert_holds(m)


@pytest.mark.parametrize("name", ["trees", "curve, an object"])
def test_constraints_and_binaries_of_single_rows_hold(models, name):
    model, rows = models[name], shops(12, 10)
    m, block = most_sales(model, rows)
    floor = model.predict(rows.assign(ads=0.2)) - 0.01
    m.each = pyo.Constraint(
        rows.index,
        rule=lambda m, i: block.outputs[i, 0] >= np.asarray(floor)[rows.index.get_loc(i)],
    )
    m.big = pyo.Var(rows.index, within=pyo.Binary)
    m.link = pyo.Constraint(rows.index, rule=lambda m, i: m.ads[i] <= 0.5 + 1.5 * m.big[i])
    m.few = pyo.Constraint(expr=sum(m.big.values()) <= 2)

    result = optimize(m, "highs")

    grid, values = on_grid(model.predict, rows, ads=np.linspace(0, 2, 41))
    allowed = values >= np.asarray(floor)[:, None]
    best = best_on_grid(values, (grid.ads, 5.4), (grid.ads > 0.5, 2), allowed=allowed)
    assert result.status == "optimal"
    assert best - 1e-4 <= result.objective <= best * 1.01
    assert list(block.report().shadow_prices) == ["budget", "few"]
    assert_holds(m)


def test_two_models_may_share_each_rows_input(models):
    rows = shops(6, 11)
    m, first = open_ads(models["trees"], rows)
    second = add_predictor(m, models["curve"], rows.assign(ads=list(m.ads.values())))
    m.goal = pyo.Objective(
        expr=sum(first.outputs[:, 0]) - 0.5 * sum(second.outputs[:, 0]), sense=-1
    )

    result = optimize(m, "highs")

    both = lambda X: models["trees"].predict(X) - 0.5 * models["curve"].predict(X)  # noqa: E731
    grid, values = on_grid(both, rows, ads=np.linspace(0, 2, 41))
    assert result.objective >= best_on_grid(values, (grid.ads, 2.7)) - 1e-3
    assert both(first.chosen()).sum() == pytest.approx(result.objective)


@pytest.mark.parametrize(
    "model", [LogisticRegression(), HistGradientBoostingClassifier(max_iter=15)]
)
def test_predicted_classes_are_counted_and_probabilities_demanded(model):
    model, rows = (
        prepared(model).fit(PAST, np.where(SALES.median() < SALES, "yes", "no")),
        shops(10, 12),
    )
    m, block = open_ads(model, rows)
    m.count = pyo.Objective(expr=sum(block.predicts("yes")), sense=pyo.maximize)
    grid, said = on_grid(model.predict, rows, ads=np.linspace(0, 2, 201))
    needed = np.sort(np.where(said == "yes", grid.ads, np.inf).min(axis=1))

    count = optimize(m, "highs").objective

    assert (
        count == (np.cumsum(needed) <= 4.5).sum() == (model.predict(block.chosen()) == "yes").sum()
    )
    m.count.deactivate(), m.budget.deactivate()
    m.enough = pyo.Constraint(expr=sum(block.probabilities[i, "yes"] for i in rows.index) >= 6)
    m.spent = pyo.Objective(expr=sum(m.ads.values()))
    result = optimize(m, "highs")
    chances = on_grid(lambda X: model.predict_proba(X)[:, 1], rows, ads=grid.ads[::5])[1]
    assert result.objective <= 1e-4 - best_on_grid(np.tile(-grid.ads[::5], (10, 1)), (-chances, -6))
    assert model.predict_proba(block.chosen())[:, 1].sum() >= 6 - 1e-7


def test_a_variable_over_the_tables_index_goes_to_its_own_row(models):
    """Pyomo keeps such a variable in the order of its labels' hashes."""
    rows = shops(5, 0).set_axis([30, 10, 20, 1000, 7])

    m, block = open_ads(models["linear"], rows)

    assert [each.index() for each in m.ads.values()] != list(rows.index)
    assert all(block.inputs[i, "ads"] is m.ads[i] for i in rows.index)


def test_a_surrogate_and_three_open_inputs_work_by_row():
    surrogate = Surrogate(prepared(SVR()), max_ridges=1, random_state=0).fit(PAST, SALES)
    m, block = most_sales(surrogate, shops(3, 13))
    solve(m, "highs")
    assert np.abs(block.difference()).max() < 1e-7
    assert optimize(m, "highs").status == "optimal"
    assert np.abs(block.difference()).max() < 1e-7

    m, rows, trees = pyo.ConcreteModel(), shops(3, 13), MAKERS["trees"]()
    m.x = pyo.Var(rows.index, ["size", "ads", "price"], bounds=(0.5, 1))
    block = add_predictor(
        m, trees, rows.assign(**{j: list(m.x[:, j]) for j in ("size", "ads", "price")})
    )
    m.goal = pyo.Objective(expr=sum(block.outputs[:, 0]), sense=pyo.maximize)
    assert optimize(m, "highs").objective == pytest.approx(trees.predict(block.chosen()).sum())
    with pytest.raises(InputError, match=r"SVR.*Surrogate"):
        add_predictor(
            m,
            MAKERS["curve"](),
            rows.assign(**{j: list(m.x[:, j]) for j in ("size", "ads", "price")}),
        )


def test_the_model_is_asked_in_batches_and_once_for_rows_that_are_alike():
    counts = []
    for copies in (1, 100):
        rows = pd.concat([shops(30, 14)] * copies, ignore_index=True)
        model = Formula()
        assert optimize(most_sales(model, rows)[0], "highs").status == "optimal"
        counts.append(model.sizes)

    assert sum(counts[1]) < 2 * sum(counts[0])
    assert len(counts[1]) < 60


def test_n_jobs_hands_the_asking_to_joblib(models):
    class Counting(joblib.parallel.ThreadingBackend):
        calls = 0

        def configure(self, *arguments, **keywords):
            self.calls += 1
            return super().configure(*arguments, **keywords)

    rows = shops(20, 15)
    with joblib.parallel_config(backend=(backend := Counting())):
        shared = optimize(most_sales(models["curve"], rows, n_jobs=2)[0], "highs")

    assert backend.calls
    assert shared.objective == pytest.approx(
        optimize(most_sales(models["curve"], rows)[0]).objective, rel=1e-4
    )


def test_ctrl_c_and_a_time_limit_hold_while_the_model_is_asked(request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    m, _ = most_sales(model := Formula(), shops(200, 16))
    calls = len(model.sizes)

    assert optimize(m, time_limit=0).reason == "time_limit"
    assert len(model.sizes) == calls
    model.predict = lambda X: signal.raise_signal(signal.SIGINT)
    assert optimize(m).reason == "interrupted"


def test_a_demand_out_of_reach_is_named_with_what_can_be_had(models):
    m, block = most_sales(models["trees"], shops(40, 17))
    most = optimize(m).objective
    m.demand = pyo.Constraint(expr=sum(block.outputs[:, 0]) >= most + 1)

    result = optimize(m)

    assert (result.status, result.conflict) == ("infeasible", ("budget", "demand"))
    assert result.shortfalls[0].reachable == pytest.approx(most, rel=1e-4)


@pytest.mark.parametrize("within", ["box", "hull", "near"])
def test_a_row_stays_near_the_rows_that_are_like_it(within):
    past = PAST.assign(
        ads=np.where(PAST.region == "east", PAST["size"], 1.6) + PAST.ads / 10, price=1.0
    )
    model, rows = prepared(LinearRegression()).fit(past, past.ads), shops(20, 18).assign(price=1.0)
    m, block = most_sales(model, rows, within=within, data=(past, past.ads))
    m.budget.deactivate()

    assert optimize(m).status == "optimal"

    usual = np.where(rows.region == "east", rows["size"], 1.6) + 0.2
    assert np.abs(block.chosen().ads - usual).max() < 0.2


def test_chances_hold_for_each_row_and_the_report_sums_up(models):
    rows = shops(30, 19).assign(manager="someone")
    rows.loc["shop 3", "size"] = 3
    m, block = most_sales(models["trees"], rows, data=(PAST, SALES))
    m.sure = pyo.Constraint(expr=block.quantile(0.1)["shop 0", "sales"] >= 4)
    result = optimize(m)

    report = block.report()

    assert block.quantile(0.1)["shop 0", 0]() < block.outputs["shop 0", "sales"].value - 0.05
    assert report.decisions.total["ads"] == pytest.approx(m.budget())
    assert report.outputs.total["sales"] == pytest.approx(result.objective)
    assert report.far.index[0] == "shop 3"
    assert list(block.chosen()) == [*PAST, "manager"]
    m.budget.set_value(m.budget.body <= 14.5)
    gain = optimize(m).objective - result.objective
    assert json.loads(json.dumps(report.to_dict()))["shadow_prices"] == {
        "budget": pytest.approx(gain, rel=0.3)
    }
    assert "Rows far from the data" in str(report)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.drop(columns="size"), "nothing for feature 'size'"),
        (lambda t: t.rename(columns={"region": "regoin"}), "Did you mean 'region'"),
        (lambda t: t.assign(size=["n/a", 1, 1]), "Row shop 0 of inputs: 'size' must be a number"),
        (lambda t: t.assign(size=[1, np.nan, 1]), "shop 1|NaN"),
        (lambda t: t.assign(ads=[t.ads.iloc[0], "x", 1]), "Row shop 1 of inputs"),
        (lambda t: t.assign(ads=[1, 1, t.ads.iloc[2] ** 2]), "in row shop 2 is not linear"),
        (lambda t: t.assign(region="north"), "north"),
        (lambda t: t.set_axis([1, 1, 2]), "label is repeated"),
        (lambda t: t[:0], "no rows"),
    ],
)
def test_a_bad_table_is_refused_by_name_and_leaves_no_block(models, change, message):
    m, rows = pyo.ConcreteModel(), shops(3, 20)
    m.ads = pyo.Var(rows.index, bounds=(0, 2))

    with pytest.raises(InputError, match=message):
        add_predictor(m, models["relu"], change(rows.assign(ads=list(m.ads.values()))))

    assert not hasattr(m, "predictor")


@pytest.mark.parametrize("name", ["trees", "curve, an object"])
def test_sales_that_demand_and_a_shared_stock_cap_are_solved_on_highs(models, name):
    rows, m = shops(3, 12), pyo.ConcreteModel()
    m.price, m.sold = pyo.Var(rows.index, bounds=(0.5, 2)), pyo.Var(rows.index, bounds=(0, None))
    demand = add_predictor(m, models[name], rows.assign(price=list(m.price.values()))).outputs
    m.wanted = pyo.Constraint(rows.index, rule=lambda m, i: 2 * m.sold[i] <= demand[i, 0] - 1)
    m.stock = pyo.Constraint(expr=sum(m.sold.values()) <= 5.5)
    m.revenue = pyo.Objective(expr=sum(m.price[i] * m.sold[i] for i in rows.index), sense=-1)

    result = optimize(m, "highs")

    # At any prices, the stock goes to the dearest shop first.
    grid, wanted = on_grid(models[name].predict, rows, price=np.linspace(0.5, 2, 41))
    picks = np.array(list(product(range(41), repeat=3)))
    prices, caps = grid.price.to_numpy()[picks], (wanted[range(3), picks] - 1) / 2
    prices, caps = (np.take_along_axis(a, (-prices).argsort(), 1) for a in (prices, caps))
    sold = np.diff(caps.cumsum(axis=1).clip(max=5.5), prepend=0)
    best = (prices * sold).sum(axis=1).max()
    chosen = rows.assign(price=[m.price[i].value for i in rows.index])
    own = np.array([m.sold[i].value for i in rows.index])
    assert result.status == "optimal"
    assert best * (1 - 1e-4) <= result.objective <= best * 1.02
    assert (2 * own <= np.asarray(models[name].predict(chosen)) - 1 + 1e-6).all()
    assert chosen.price @ own == pytest.approx(result.objective)
