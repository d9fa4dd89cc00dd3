"""Suggested runs, checked against their rules by plain arithmetic."""

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest

from optmlm import InputError, SolveError, suggest
from optmlm.decision.experiments import batch as batches
from optmlm.errors import LimitWarning
from optmlm.mlm.uncertainty.posterior import Posterior

UNIT = {"min": 0, "max": 1}
GRID = pd.MultiIndex.from_product(
    [["oil", "water", "wax"], [20, 40, 60], [1, 2, 3, 4]], names=["base", "heat", "dose"]
).to_frame(index=False)
GRID.index += 100
MOST = {"maximize": {"y": 1}}


def unit_runs(names, count=8):
    X = pd.DataFrame(np.random.default_rng(0).random((count, len(names))), columns=list(names))
    return X, MOST | {"inputs": dict.fromkeys(names, UNIT)}


def grid_runs():
    X = GRID.iloc[::5]
    return X, (X.dose + X.heat / 20 + 3 * (X.base == "wax")).rename("y")


def add(m, rows):
    m.mine = pyo.ConstraintList()
    for row in rows:
        m.mine.add(row)


@pytest.mark.parametrize(("sense", "sign"), [("maximize", -1), ("minimize", 1)])
def test_a_few_batches_find_a_peak(sense, sign):
    X, plan = unit_runs("ab", 5)
    for seed in range(3):
        y = (sign * ((X.a - 0.7) ** 2 + (X.b - 0.2) ** 2)).rename("y")
        runs = suggest(X, y, {sense: {"y": 1}, "inputs": plan["inputs"]}, 4, random_state=seed)
        X = pd.concat([X, runs[["a", "b"]]])

    assert np.hypot(X.a - 0.7, X.b - 0.2).min() < 0.08
    assert list(runs) == ["a", "b", "predicted_y", "y_lower90", "y_upper90", "chance_of_best"]
    assert ((runs.y_lower90 < runs.predicted_y) & (runs.predicted_y < runs.y_upper90)).all()


def test_doubt_about_the_mean_is_kept_apart_from_the_noise():
    random = np.random.default_rng(0)
    x = np.repeat([0, 0.1, 0.2], 10)
    model = Posterior(x[:, None], np.array([0]), 5 * x + random.normal(0, 0.3, 30), random)

    doubts = model.moments(np.array([[0.1], [1.0]]))[1].mean(axis=0) * model.unit

    assert model.noises.mean() * model.unit == pytest.approx(0.3, rel=0.35)
    assert doubts[0] < 0.15 < 0.25 < doubts[1]


def test_first_runs_are_spread_within_the_rules():
    inputs = {"a": UNIT, "count": {"min": 1, "max": 90, "integer": True}, "base": ["x", "y", "z"]}
    plan = MOST | {"inputs": inputs, "require": [{"terms": {"a": 100, "count": 1}, "max": 150}]}

    runs = suggest(None, None, plan, 6, random_state=0)

    assert (100 * runs.a + runs["count"] <= 150 + 1e-6).all()
    assert (runs["count"].dtype.kind, set(runs.base)) == ("i", {"x", "y", "z"})
    assert np.ptp(runs.a) > 0.7
    assert runs.predicted_y.isna().all()


def test_candidates_keep_their_index_and_no_run_is_repeated():
    X, y = grid_runs()
    first = suggest(X, y, MOST, 3, GRID, random_state=0)
    marks = pd.Series([np.nan, np.nan, "failed"], first.index, name="y")

    X, y = pd.concat([X, first[list(X)]]), pd.concat([y, marks])
    rest = suggest(X, y, MOST, len(GRID) - len(X), GRID, random_state=0)

    assert first.base.iloc[0] == "wax"
    assert sorted([*X.index, *rest.index]) == GRID.index.tolist()
    pd.testing.assert_frame_equal(rest[list(GRID)], GRID.loc[rest.index])
    with pytest.raises(InputError, match="only 25"):
        suggest(X, y, MOST, 26, GRID)


def test_predictions_that_were_left_among_the_runs_are_no_inputs():
    X, y = grid_runs()
    first = suggest(X, y, MOST, 2, GRID, random_state=0)
    runs = pd.concat([X.assign(y=y), first])

    second = suggest(runs.drop(columns="y"), runs.y, MOST, 2, GRID, random_state=0)

    assert list(second) == list(first)
    assert not second.index.isin(runs.index).any()


def test_runs_keep_away_from_where_others_failed():
    X = pd.DataFrame({"a": np.linspace(0, 1, 11)})
    y = X.a.astype(object).where(X.a < 0.55, "Failed").rename("y")

    assert suggest(X, y, MOST, 1, random_state=0).a[0] < 0.62


@pytest.mark.parametrize("goal", ["y", "a"])
def test_a_requirement_on_another_outcome_is_weighed(goal):
    X = pd.DataFrame({"a": [0, 0.15, 0.3, 0.45, 0.7, 0.85, 1]})
    y = pd.DataFrame({"y": X.a, "waste": 10 * X.a})
    plan = {"maximize": {goal: 1}, "require": [{"terms": {"waste": 1}, "max": 6}]}

    [run] = suggest(X, y, plan, 1, random_state=0).itertuples()

    assert 0.5 < run.a < 0.63
    assert run.chance_of_best > 0.4


def test_a_mixture_has_at_most_two_ingredients():
    X, plan = unit_runs("abcde")
    plan["require"] = [{"terms": dict.fromkeys(X, 1), "equals": 1}]

    def two(m, runs):
        m.used = pyo.Var(range(3), list(X), domain=pyo.Binary)
        rows = [runs[i][name] <= m.used[i, name] for i, name in m.used]
        add(m, rows + [sum(m.used[i, :]) <= 2 for i in range(3)])

    runs = suggest(X, X.a.rename("y"), plan, 3, rules=two, random_state=0)[list(X)]

    assert runs.sum(axis=1).tolist() == pytest.approx([1, 1, 1])
    assert (runs != 0).sum(axis=1).max() <= 2
    assert not runs.duplicated().any()


@pytest.mark.parametrize("candidates", [GRID, None], ids=["candidates", "space"])
def test_rules_tie_the_runs_of_a_batch_together(candidates):
    X, y = grid_runs()
    plan = MOST | {"require": [{"terms": {"dose": 1}, "max": 7, "over": "total"}]}
    plan["inputs"] = {"heat": [20, 40, 60]}

    def plate(m, runs):
        rows = [run["heat"] == runs[0]["heat"] for run in runs[1:]]
        add(m, [*rows, sum(run["base", "wax"] for run in runs) <= 2])

    runs = suggest(X, y, plan, 4, candidates, plate, random_state=0)

    assert runs.dose.sum() <= 7 + 1e-6
    assert (runs.heat.nunique(), (runs.base == "wax").sum() <= 2) == (1, True)
    assert not pd.concat([X, runs[list(X)]]).duplicated().any()


def test_a_stock_that_one_run_could_use_up_is_shared():
    X, plan = unit_runs("a")
    plan["require"] = [{"terms": {"a": 1}, "max": 0.9, "over": "total"}]

    runs = suggest(X, X.a.rename("y"), plan, 4, random_state=0)

    assert (runs.a.sum() <= 0.9 + 1e-6, runs.a.nunique()) == (True, 4)


def test_a_clash_is_named():
    X, y = grid_runs()
    stock = {"name": "stock", "terms": {"dose": 1}, "max": 5, "over": "total"}
    plan = MOST | {"require": [stock, {"name": "mild", "terms": {"heat": 1}, "max": 40}]}

    def strong(m, runs):
        m.strong = pyo.Constraint(expr=runs[0]["dose"] >= 4)

    with pytest.raises(InputError, match=r"hold: strong; stock: dose at most 5 in total\.$"):
        suggest(X, y, plan, 3, GRID, strong)
    with pytest.raises(InputError, match=r"No 5 untried runs .* stock"):
        suggest(X, y, plan, 5, GRID[GRID.base != "oil"])


def test_a_time_limit_gives_a_batch_that_keeps_the_rules_or_none(monkeypatch):
    X, plan = unit_runs("ab")
    plan["require"] = [{"terms": {"a": 1, "b": 1}, "max": 1}]
    with pytest.raises(SolveError, match="time ran out"):
        suggest(X, X.a.rename("y"), plan, time_limit=0)

    def late(*arguments):
        raise TimeoutError

    monkeypatch.setattr(batches.Batch, "fix", late)
    with pytest.warns(LimitWarning):
        runs = suggest(X, X.a.rename("y"), plan, 3, time_limit=60, random_state=0)
    assert (runs.a + runs.b <= 1 + 1e-6).tolist() == [True] * 3


def test_a_plan_may_name_values_that_no_run_has_had():
    X, y = grid_runs()
    plan = MOST | {"inputs": {"base": ["Wax", "gel"], "heat": 80, "dose": [5]}}

    runs = suggest(X, y, plan, 2)

    assert sorted(runs[list(X)].to_numpy().tolist()) == [["Wax", 80, 5], ["gel", 80, 5]]


def test_shares_that_add_up_in_every_run_go_on_doing_so():
    X, plan = unit_runs("abc", 10)
    X = X.div(X.sum(axis=1), axis=0).round(3)

    kept, freed = (
        suggest(X, (X.a + X.b).rename("y"), plan | {"relations": keeps}, 2, random_state=0)
        for keeps in (True, False)
    )

    assert kept[list(X)].sum(axis=1).tolist() == pytest.approx([1, 1])
    assert (freed[list(X)].sum(axis=1) - 1).abs().max() > 0.05


def test_inputs_with_the_same_values_are_not_tied():
    plan = MOST | {"inputs": {name: list(range(12)) for name in "ab"}}

    assert (suggest(None, None, plan, 4, random_state=0).eval("a != b")).any()


def test_an_id_is_no_input_unless_its_values_come_again():
    X = pd.DataFrame({"id": range(4), "tin_id": list("abab"), "a": [0, 1, 0.5, 0.2]})

    runs = suggest(X, X.a.rename("y"), MOST, 2, random_state=0)

    assert (runs.id.count(), runs.tin_id.count()) == (0, 2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": pd.Series(["high", *range(7)], name="y")}, "'high' is not a number"),
        ({"y": pd.Series([1.0], name="y")}, "X has 8 rows and y has 1"),
        ({"plan": MOST | {"inputs": {"head": 3}}}, "Did you mean 'heat'"),
        ({"candidates": GRID[["base", "heat"]]}, "no column named 'dose'"),
        ({"rules": lambda m, runs: runs[0]["base"]}, "variable 'base'"),
        ({"rules": lambda m, runs: runs[0]["dose"] <= 1}, "must add its constraints"),
        ({"rules": lambda m, runs: [r["dose"] <= 1 for r in runs]}, "must add its constraints"),
        ({"rules": lambda m, runs: (r["dose"] <= 1 for r in runs)}, "must add its constraints"),
        ({"rules": lambda m, runs: pyo.Constraint(expr=runs[0]["dose"] <= 1)}, "must add its"),
        ({"X": None, "y": None, "plan": MOST | {"inputs": {"a": {"min": 0}}}}, "needs min and max"),
        ({"n": 0}, "n must be"),
    ],
)
def test_a_mistake_is_named(change, message):
    X, y = grid_runs()
    with pytest.raises(InputError, match=message):
        suggest(**{"X": X, "y": y, "plan": MOST} | change)
