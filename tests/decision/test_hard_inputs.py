"""Small tables on which a surrogate or its answer could be wrong, and still look right."""

import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from pyomo.gdp import Disjunct, Disjunction
from scipy.stats import norm
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor

from optmlm import (
    InputError,
    MLMRegressor,
    Surrogate,
    add_predictor,
    datasets,
    load,
    optimize,
    save,
    solve,
)
from optmlm.decision import AgreementWarning
from optmlm.decision.plan import read_plan, solve_plan


def table(n_rows, names, seed=0):
    random = np.random.default_rng(seed)
    return pd.DataFrame(random.random((n_rows, len(names))), columns=list(names)), random


def holding(model, X, within="box", **options):
    m = pyo.ConcreteModel()
    m.x = pyo.Var(list(X))
    return m, add_predictor(m, model, m.x, within=within, **options)


def cheapest(model, X, demand, chance=None, **options):
    m, block = holding(model, X, **options)
    outcome = block.outputs[0] if chance is None else block.quantile(1 - chance)[0]
    m.enough = pyo.Constraint(expr=outcome >= demand)
    m.cost = pyo.Objective(expr=sum(m.x.values()))
    return optimize(m, "highs"), block


def best(model, X, sense=pyo.maximize, run=optimize, **options):
    m, block = holding(model, X, **options)
    m.goal = pyo.Objective(expr=block.outputs[0], sense=sense)
    return run(m, "highs"), block


def fitted(X, y, estimator=None, **settings):
    return Surrogate(estimator, random_state=0, **settings).fit(X, y)


def test_a_peak_is_found_in_an_input_that_spans_five_decades():
    X, random = table(100, "ct")
    X["c"] = 10 ** (-5 * X.c)

    def truth(rows):
        return 80 * np.exp(-(np.log10(rows.c / 2e-4) ** 2))

    surrogate = fitted(X, truth(X) + random.normal(0, 1, 100))

    for run in (solve, optimize):
        result, block = best(surrogate, X, run=run)
        assert (result.status, result.objective) == ("optimal", pytest.approx(80, abs=4))
        assert truth(block.chosen()).item() > 76
        assert block.difference() == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize("names", ["a", "ab"])
def test_the_least_of_a_target_that_spans_six_decades_is_found(names):
    X, _ = table(60, names)
    surrogate = fitted(X, 10 ** (6 * X.mean(axis=1)))
    least = 10 ** (6 * X.min().mean())

    for run in (solve, optimize):
        result, block = best(surrogate, X, pyo.minimize, run)
        assert (result.status, result.objective) == ("optimal", pytest.approx(least, rel=0.2))
        assert block.difference() == pytest.approx(0, abs=1e-3)
        assert 0 < block.quantile(0.1)[0].value <= block.quantile(0.9)[0].value < 2 * least


def test_the_greatest_of_a_negative_target_that_spans_six_decades_is_found():
    X, _ = table(60, "a")

    result, block = best(fitted(X, -(10 ** (6 * X.a))), X, pyo.maximize, solve)

    assert result.objective == pytest.approx(-(10 ** (6 * X.a.min())), rel=0.2)
    assert block.quantile(0.1)[0].value <= block.quantile(0.9)[0].value < 0


def mistyped():
    X, random = table(60, "ab")
    y = 2 * X.a + X.b + random.normal(0, 0.1, 60)
    y[17] += 300
    return X, y


def test_one_mistyped_target_spoils_no_promise_and_is_named():
    X, y = mistyped()

    result, block = cheapest(fitted(X, y), X, 1.5, chance=0.9)

    a, b = block.chosen().iloc[0]
    assert result.status == "optimal"
    assert 0.85 < norm.cdf(2 * a + b, 1.5, 0.1) < 0.9999
    assert block.report().wild.index.tolist() == [17]
    assert "Wild training rows" in str(block.report())


@pytest.mark.filterwarnings("ignore::optmlm.errors.OptmlmWarning")
@pytest.mark.parametrize("own", [True, False], ids=["own", "followed"])
@pytest.mark.parametrize("kind", [LinearRegression, GradientBoostingRegressor])
def test_a_model_that_has_learned_a_mistyped_target_makes_no_false_promise(kind, own):
    X, y = mistyped()
    model = kind().fit(X, y)

    result, block = cheapest(model if own else fitted(X, y, model), X, 1.5, 0.9, data=(X, y))

    if result.status == "optimal":
        a, b = block.chosen().iloc[0]
        assert norm.cdf(2 * a + b, 1.5, 0.1) > 0.8
    else:
        block.inputs.set_values({"a": 0.5, "b": 0.5})
    assert block.report().wild.index.tolist() == [17]


@pytest.mark.parametrize(
    "truth",
    [lambda a: 10 ** (6 * a), lambda a: 5.0 * (a > 0.97), lambda a: np.where(a > 0.5, 9 + a, a)],
    ids=["steep", "rare", "jump"],
)
def test_a_target_that_the_inputs_explain_is_not_wild(truth):
    X, _ = table(60, "ab")

    assert fitted(X, truth(X.a), max_ridges=0).fitted_.training.wild == ()


@pytest.mark.filterwarnings("ignore::optmlm.errors.OptmlmWarning")
@pytest.mark.parametrize("seed", range(3))
def test_noise_earns_no_promise(seed):
    X, random = table(20, "abc", seed)
    y = random.normal(size=20)

    for model in (fitted(X, y, max_ridges=3), GradientBoostingRegressor(n_estimators=30).fit(X, y)):
        assert cheapest(model, X, 0, chance=0.9, data=(X, y))[0].status != "optimal"


def test_the_followed_model_itself_meets_the_limit_at_a_jump():
    X, random = table(80, ["dose"])
    X.loc[:29, "dose"] = 0
    y = 1 + 8 * (X.dose > 0) + X.dose + random.normal(0, 0.1, 80)
    surrogate = fitted(X, y, GradientBoostingRegressor(random_state=0))

    result, block = cheapest(surrogate, X, 8)

    assert result.status == "optimal"
    assert surrogate.estimator_.predict(block.chosen()).item() >= 8
    assert result.objective <= X.dose[X.dose > 0].min() + 1e-9


@pytest.mark.filterwarnings("ignore::optmlm.decision.AgreementWarning")
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("max_rounds", [1, 10])
def test_an_answer_holds_by_a_forest_and_no_training_row_beats_it(seed, max_rounds):
    X, random = table(60, "abc", seed)
    y = np.sin(5 * X.a) * X.b + X.c + random.normal(0, 0.2, 60)
    surrogate = fitted(X, y, RandomForestRegressor(10, random_state=0), max_ridges=1)
    forest = surrogate.estimator_
    demand = np.sort(forest.predict(X))[-3]
    m, block = holding(surrogate, X)
    m.enough = pyo.Constraint(expr=block.outputs[0] >= demand)
    m.cost = pyo.Objective(expr=sum(m.x.values()))

    result = optimize(m, "highs", max_rounds=max_rounds)

    assert result.status in ("optimal", "limit_reached")
    assert forest.predict(block.chosen()).item() >= demand - 1e-8
    assert result.objective <= X[forest.predict(X) >= demand].sum(axis=1).min() + 1e-5
    assert block.difference() == pytest.approx(0, abs=1e-6)


def test_an_equation_holds_by_the_followed_model_through_a_defined_variable():
    X, _ = table(60, "ab")
    surrogate = fitted(X, np.sin(2 * X.a) + X.b**2)
    m, block = holding(surrogate, X)
    m.double = pyo.Var(bounds=(2.4, 2.4))
    m.define = pyo.Constraint(expr=m.double == 2 * block.outputs[0])
    m.cost = pyo.Objective(expr=sum(m.x.values()))

    assert optimize(m, "highs").status == "optimal"
    assert surrogate.estimator_.predict(block.chosen()) == pytest.approx(1.2, abs=1e-5)


def test_outputs_and_quantiles_keep_the_followed_models_bounds():
    X, random = table(80, "ab")
    y = np.clip(3 * X.a - 1 + random.normal(0, 0.15, 80), 0.001, 0.999) - 1e-4 * X.b
    surrogate = fitted(X, y, MLMRegressor.accurate(bounds=(0, 1), random_state=0))
    found = surrogate.predict_quantiles(table(500, "ab", 1)[0], [0.05, 0.5, 0.95])
    assert 0 <= found.min() < found.max() <= 1

    for sense, level in [(pyo.minimize, 0.05), (pyo.maximize, 0.95)]:
        m, block = holding(surrogate, X)
        m.goal = pyo.Objective(expr=block.quantile(level)[0] + block.outputs[0], sense=sense)
        solve(m, "highs")
        own = surrogate.predict_quantiles(block.chosen(), [level]).item()
        assert block.quantile(level)[0].value == pytest.approx(own, abs=1e-7)
        assert -1e-7 <= min(own, block.outputs[0].value) <= block.outputs[0].value <= 1 + 1e-7


@pytest.mark.parametrize("wrap", [lambda m: m, lambda m: make_pipeline(StandardScaler(), m)])
def test_a_model_that_predicts_before_its_fit_is_fitted(wrap):
    X = pd.DataFrame({"x": np.linspace(0, 10, 30)})
    process = wrap(GaussianProcessRegressor(RBF(2, "fixed"), alpha=1e-6, normalize_y=True))

    result, _ = best(fitted(X, 100 - (X.x - 7) ** 2, process), X)

    assert result.objective == pytest.approx(100, abs=0.1)
    with pytest.raises(InputError, match="not fitted"):
        best(process, X, within=None)


@pytest.mark.parametrize("estimator", [None, RandomForestRegressor(30, random_state=0)], ids=repr)
def test_intervals_hold_as_often_as_they_say(estimator):
    shares = []
    for seed in (1, 2, 3):
        houses = datasets.houses(2200, seed=seed)
        X, y = houses.drop(columns="price"), houses.price
        surrogate = fitted(X[:200], y[:200], estimator, max_ridges=3)
        intervals = (surrogate.predict_interval(X[200:], level).T for level in (0.5, 0.8, 0.9))
        shares.append([y[200:].between(*each).mean() for each in intervals])

    # 600 training rows give a level to within about 0.02, and this allows three times that.
    assert np.mean(shares, axis=0) == pytest.approx([0.5, 0.8, 0.9], abs=0.06)


def test_a_linear_model_takes_no_binaries_and_raises_no_alarm():
    X, random = table(200, "ab")
    X["a"], X["shop"] = X.a**8, random.choice(["north", "south"], 200)
    y = 3 * X.a - X.b + (X.shop == "north") + random.normal(0, 0.3, 200)
    steps = make_column_transformer((OneHotEncoder(), ["shop"]), remainder="passthrough")
    surrogate = fitted(X, y, make_pipeline(steps, LinearRegression()))
    m = pyo.ConcreteModel()
    m.a = pyo.Var(bounds=(-1, 2))
    block = add_predictor(m, surrogate, {"a": m.a, "b": 0.5, "shop": "north"})
    m.goal = pyo.Objective(expr=block.outputs[0], sense=pyo.maximize)

    result = optimize(m, "highs")

    assert result.objective == pytest.approx(surrogate.estimator_.predict(block.chosen()).item())
    assert (result.status, result.rounds, surrogate.n_breakpoints_) == ("optimal", 1, 0)
    assert not any(each.is_binary() for each in block.ridges.component_data_objects(pyo.Var))


@pytest.mark.parametrize("run", [solve, optimize])
@pytest.mark.parametrize("unit", [1e12, 1e-9])
def test_the_inputs_units_do_not_matter_in_the_hull(unit, run):
    X, _ = table(50, "ab")
    y = 1 - (X.a - 0.4) ** 2 - (X.b - 0.6) ** 2

    result, block = best(fitted(X * unit, y, max_ridges=0), X, run=run, within="hull")

    assert (result.status, result.objective) == ("optimal", pytest.approx(1, abs=0.01))
    assert (block.chosen() / unit).iloc[0].tolist() == pytest.approx([0.4, 0.6], abs=0.08)


@pytest.mark.parametrize("way", ["gdp.bigm", "gdp.hull"])
@pytest.mark.parametrize("price", [0.2, 5])
def test_a_block_in_a_disjunct_is_solved_and_checked(way, price):
    X, _ = table(50, "ab")
    surrogate = fitted(X, 2 - 4 * (X.a - 0.4) ** 2 - X.b, max_ridges=0)
    m = pyo.ConcreteModel()
    m.x, m.gain = pyo.Var(list(X), bounds=(0.1, 0.9)), pyo.Var(bounds=(-9, 9))
    m.run, m.idle = Disjunct(), Disjunct()
    block = add_predictor(m.run, surrogate, m.x)
    m.run.earns = pyo.Constraint(expr=m.gain <= block.outputs[0] - price)
    m.idle.earns = pyo.Constraint(expr=m.gain <= 0)
    m.either = Disjunction(expr=[m.run, m.idle])
    m.goal = pyo.Objective(expr=m.gain, sense=pyo.maximize)
    pyo.TransformationFactory(way).apply_to(m)

    result = optimize(m, "highs")

    assert (result.status, result.objective) == (
        "optimal",
        pytest.approx(max(1.9 - price, 0), abs=0.02),
    )
    if price < 1:
        assert surrogate.estimator_.predict(block.chosen()) >= m.gain.value + price - 1e-5
        assert result.disagreement < 0.5


@pytest.mark.parametrize("dtype", [object, "category"])
@pytest.mark.parametrize("own", [True, False], ids=["MLM", "pipeline"])
def test_neither_a_file_nor_a_pickle_holds_a_column_that_was_left_out(own, dtype, tmp_path):
    X, _ = table(60, "ab")
    X.insert(1, "email", pd.Series([f"person{k}@example.org" for k in range(60)], dtype=dtype))
    other = make_pipeline(make_column_transformer(("passthrough", ["a", "b"])), LinearRegression())
    surrogate = fitted(X, X.a * X.b, None if own else other, max_ridges=0)

    save(surrogate, tmp_path / "s")

    with zipfile.ZipFile(tmp_path / "s") as file:
        saved = b"".join(map(file.read, file.namelist())) + pickle.dumps(surrogate)
    assert not any("@example".encode(code) in saved for code in ("utf-8", "utf-32-le"))
    assert load(tmp_path / "s").predict(X) == pytest.approx(surrogate.predict(X))
    assert best(surrogate, X[["a", "b"]])[0].status == "optimal"


@pytest.mark.parametrize("digits", [15, 3])
@pytest.mark.parametrize("more", [{}, {"within": "box"}])
def test_a_plan_keeps_a_mixture_on_its_simplex_and_says_why(digits, more):
    X, random = table(60, ["heat"])
    X[["a", "b", "c"]] = random.dirichlet([1, 1, 1], 60).round(digits)
    y = (X.a + 2 * X.b + X.c + X.heat + random.normal(0, 0.05, 60)).rename("y")
    decide, model = {"maximize": {"y": 1, "c": 0.1}} | more, LinearRegression().fit(X, y)

    answer = solve_plan(read_plan(decide, X, y), model)

    assert answer.decisions[["a", "b", "c"]].sum(axis=1).item() == pytest.approx(1)
    assert "as in every row of the data: a + b + c exactly 1;" in str(answer)
    assert read_plan(decide | {"relations": False}, X, y).requirements == ()


def test_only_exact_relations_are_kept():
    X, random = table(40, ["walls", "roof", "other"])
    X["surface"], X["metres"] = X.walls + 2 * X.roof, 3e9 - X.other / 0.3048
    X["alike"] = X.walls + random.normal(0, 1e-3, 40)
    y = pd.Series(random.random(40), name="y")

    def relations(n_rows):
        plan = read_plan({"maximize": {"y": 1}}, X[:n_rows], y[:n_rows])
        return [[term.name for term in each.terms] for each in plan.requirements]

    assert relations(40) == [["walls", "roof", "surface"], ["other", "metres"]]
    assert relations(4) == []


def test_a_plan_passes_the_best_row_as_python_does(cli):
    X, random = table(60, "abcd")
    y = (10 * X.sum(axis=1) + random.normal(0, 0.3, 60)).rename("y")
    X.join(y).to_csv("data.csv", index=False)
    assert y.max() < 35

    def decide(goal, limit):
        plan = f'[data]\ntarget = "y"\n[decide]\n{goal} = {{ a = 1, b = 2, c = 3, d = 4 }}\n'
        Path("plan.toml").write_text(f"{plan}[[decide.require]]\nterms = {{ y = 1 }}\n{limit}\n")
        answer = json.loads(cli("optimize data.csv -c plan.toml --json").stdout)
        assert answer["status"] == "optimal"
        return pd.DataFrame([answer["inputs"]]), answer["outputs"]["y"]["followed"]

    chosen, followed = decide("minimize", "min = 36")
    assert 10 * chosen.sum(axis=1).item() == pytest.approx(36, abs=0.5)
    assert followed == pytest.approx(fitted(X, y).estimator_.predict(chosen).item(), abs=1e-3)
    assert 33.5 < 10 * decide("maximize", "max = 35\nchance = 0.9")[0].sum(axis=1).item() < 35


def test_a_promise_of_the_users_own_model_holds_where_the_box_has_an_empty_corner():
    X, random = table(150, "ab")
    X["b"] = X.a + random.normal(0, 0.05, 150)

    def truth(rows):
        return 3 * rows.a - 6 * (rows.a - rows.b) ** 2

    y = truth(X) + random.normal(0, 0.1, 150)
    m, block = holding(LinearRegression().fit(X, y), X, data=(X, y))
    m.enough = pyo.Constraint(expr=block.quantile(0.1)[0] >= 2)
    m.cost = pyo.Objective(expr=m.x["b"] + 0.1 * m.x["a"])

    with pytest.warns(AgreementWarning, match="within='hull'"):
        result = optimize(m, "highs")

    assert (result.status, result.reason) == ("limit_reached", "unproven")
    assert truth(block.chosen()).item() > 2


def test_a_relation_is_found_where_a_trace_comes_last():
    X, random = table(60, "ab")
    X = pd.DataFrame({"iron": 0, "chromium": 10 + 15 * X.a, "carbon": 0.5 * X.b})
    X["iron"] = 100 - X.chromium - X.carbon
    y = pd.Series(random.random(60), name="y")

    [relation] = read_plan({"maximize": {"y": 1}}, X.round(2), y).requirements

    assert relation.asks("equals") == "iron + chromium + carbon exactly 100"


def test_a_followed_model_may_name_its_targets_in_its_bounds():
    X, _ = table(30, "ab")
    y = pd.DataFrame({"share": X.a, "other": 5 * X.b})

    surrogate = fitted(X, y, MLMRegressor(bounds={"share": (0.2, 0.8)}), max_ridges=0)

    assert surrogate.predict(X)[:, 0] == pytest.approx(X.a.clip(0.2, 0.8), abs=0.1)


@pytest.mark.filterwarnings("ignore::optmlm.decision.AgreementWarning")
def test_a_trees_promise_does_not_rest_on_one_row_where_its_other_errors_are_zero():
    X = table(60, "ab")[0].assign(a=np.linspace(0, 1, 60))
    y = np.where((X.a > 0.5) | X.index.isin([5, 20]), 10.0, 5.0)
    tree = DecisionTreeRegressor(random_state=0).fit(X, y)

    _, block = cheapest(tree, X, 7, chance=0.9, data=(X, y))

    assert block.chosen().a.item() > 0.49
