"""From `init` to a decision, and what `explain` says of features."""

import json
import os
from pathlib import Path

import highspy
import numpy as np
import pandas as pd
import pytest

from optmlm import Surrogate, load
from optmlm.decision import plan as plans
from tests.support import table_in

QUICK = '\n[model]\naccurate = false\nsmoothing = "auto"\n'
PLAN = (
    f'[data]\ntarget = "yield"\nignore = "day"\n{QUICK}[decide]\nminimize = {{ "dose kg" = 1 }}\n'
)
DEMAND = "[[decide.require]]\nterms = { yield = 1 }\nchance = 0.8\nmin = "


@pytest.fixture
def cli(cli):
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "dose kg": random.uniform(0, 9, 40).round(1),
            "seed": random.choice(['a "b"', "$c$"], 40),
            "covered": random.random(40) < 0.5,
            "day": pd.date_range("2024-01-01", periods=40, freq="7D"),
            "notes": np.nan,
        }
    )
    table["yield"] = table["dose kg"] + 3 * (table.seed == "$c$") + 2 * table.covered
    table.to_csv("t.csv", index=False)
    return cli


def highs_on(path):
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    highs.readModel(path)
    highs.run()
    return highs


def test_the_plan_that_init_writes_runs_and_exports_what_was_solved(cli):
    Path("p.toml").write_text(cli("init t.csv -t yield").stdout + QUICK)

    run = cli("optimize t.csv -c p.toml --json --export p.lp --plot p.svg")

    answer = json.loads(run.stdout)
    assert (run.exit_code, answer["status"]) == (0, "optimal")
    assert (answer["inputs"]["seed"], answer["inputs"]["covered"]) == ('a "b"', False)
    assert highs_on("p.lp").getObjectiveValue() == pytest.approx(answer["objective"], abs=1e-5)
    assert "round 1: optimal" in run.stderr
    assert "dose kg" in Path("p.svg").read_text()


def test_an_impossible_plan_fails_and_is_still_exported(cli):
    Path("p.toml").write_text(f"{PLAN}{DEMAND}50")

    run = cli("optimize t.csv -c p.toml --export p.mps --plot p.png")

    assert run.exit_code == 1
    assert "requirement 1: yield at least 50 with chance 0.8" in run.stdout
    assert highs_on("p.mps").getModelStatus() == highspy.HighsModelStatus.kInfeasible
    assert not Path("p.png").exists()


def test_the_time_limit_applies_and_a_solvers_chatter_stays_out(cli, monkeypatch, capfd):
    def chatty(*arguments, solve=plans.solve_plan, **keywords):
        os.write(1, b"chatter")
        return solve(*arguments, **keywords)

    monkeypatch.setattr(plans, "solve_plan", chatty)
    Path("p.toml").write_text(f"{PLAN}{DEMAND}8\n[solver]\ntime_limit = 0.0")

    run = cli("optimize t.csv -c p.toml --json")

    assert (run.exit_code, json.loads(run.stdout)["status"]) == (1, "limit_reached")
    assert "chatter" not in capfd.readouterr().out


@pytest.mark.parametrize(
    ("plan", "flags", "message"),
    [
        ("[data]\ntarget = 'yield'", "", "no [decide] table"),
        (PLAN.replace('ignore = "day"', ""), "", "'day' is a date, which cannot be decided"),
        (PLAN.replace("dose", "doze"), "", "p.toml: Unknown input or target 'doze kg'"),
        (PLAN, "--export p.txt", "Use .lp, .mps or .nl"),
        (PLAN, "--plot p.txt", "Cannot draw"),
        (PLAN, "--solver higs", "Did you mean 'highs'?"),
        (PLAN, "--solver ipopt", "cannot solve"),
    ],
)
def test_a_mistake_is_refused_before_the_fit(cli, monkeypatch, plan, flags, message):
    monkeypatch.delattr(Surrogate, "fit")
    Path("p.toml").write_text(plan)

    refused = cli(f"optimize t.csv -c p.toml {flags}")

    assert refused.exit_code == 2
    assert message in refused.stderr


def test_explain_adds_up_the_features_and_a_rows_own_bound(cli):
    cli("fit t.csv -t yield --ignore day --smoothing auto -o m")
    pd.read_csv("t.csv").assign(cap=-1).to_csv("new.csv", index=False)
    Path("c.toml").write_text('[data]\nbounds.yield = { upper = "cap" }')
    why = load("m").why(pd.read_csv("t.csv").drop(columns=["day", "yield"]).iloc[[2]])

    report = json.loads(cli("explain m new.csv --row 2 --json").stdout)["why"]
    capped = cli("explain m new.csv --row 2 --features -c c.toml")

    assert report["contributions"]["yield"] == pytest.approx(why.contributions.to_dict())
    assert [each["row"] for each in report["rows"]] == why.rows.index.tolist()
    assert table_in(capped)["yield"].sum() == pytest.approx(-1)
    assert "training rows that count most" in capped.stderr


def test_explain_takes_a_classifier(cli):
    cli("fit t.csv -t seed --kind mlm-classifier --ignore day -k 10 -o c")

    table = table_in(cli("explain c t.csv"))

    chances = table_in(cli("predict c t.csv --probabilities")).iloc[0, 1:]
    assert table.iloc[:, -1].sum() == pytest.approx(chances.max())


def test_a_plans_groups_reach_the_fit(cli, monkeypatch):
    table = pd.read_csv("t.csv").assign(field=np.repeat(list("abcdefghij"), 4))
    table.to_csv("t.csv", index=False)
    Path("p.toml").write_text(PLAN.replace("[data]", '[data]\ngroup = "field"') + DEMAND + "6")
    given, fit = [], Surrogate.fit
    monkeypatch.setattr(Surrogate, "fit", lambda *all: given.append(all[3]) or fit(*all))

    assert cli("optimize t.csv -c p.toml").exit_code == 0
    assert given[0].tolist() == table.field.tolist()


def test_a_front_runs_from_the_least_dose_to_the_most_yield(cli):
    Path("p.toml").write_text(f"{PLAN}maximize = {{ yield = 1 }}\n")
    assert "--front" in cli("optimize t.csv -c p.toml").stderr

    cli("optimize t.csv -c p.toml --front 3 -o front.csv --plot front.png")

    front, doses = pd.read_csv("front.csv"), pd.read_csv("t.csv")["dose kg"]
    assert front.minimized.tolist() == pytest.approx(front["dose kg"].tolist())
    assert front.maximized.tolist() == pytest.approx(front["yield"].tolist())
    assert front.minimized[0] == pytest.approx(doses.min())
    assert front.maximized.is_monotonic_increasing
    assert (len(front), Path("front.png").exists()) == (3, True)


def test_a_front_over_rows_writes_each_points_decisions(cli):
    Path("p.toml").write_text(PLAN + "maximize = { 'price * yield' = 1 }\n")
    Path("r.csv").write_text("field,seed,covered,price\nA,$c$,true,1\nB,$c$,false,3\n")

    run = cli("optimize t.csv -c p.toml --rows r.csv --front 3 -o front.csv --json")

    points, rows = pd.DataFrame(json.loads(run.stdout)["points"]), pd.read_csv("front.csv")
    sums = rows.assign(sales=rows.price * rows["yield"]).groupby("point").sum()
    assert sums.field.tolist() == ["AB"] * 3
    assert sums["dose kg"].tolist() == pytest.approx(points.minimized.tolist())
    assert sums.sales.tolist() == pytest.approx(points.maximized.tolist())
