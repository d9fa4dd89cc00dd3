"""The verbs show, explain and compare, restrictions by config, and the accurate setting."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from optmlm import MLMRegressor, datasets, load, load_config
from tests.support import SOLVERS, names_for, table_in


@pytest.fixture
def cli(cli):
    datasets.buildings(40).to_csv("t.csv", index=False)
    datasets.buildings(3, seed=1).assign(capacity=[99, 12, 1]).to_csv("new.csv", index=False)
    assert cli("fit t.csv -t heating_load -t cooling_load -k 5 -o m").exit_code == 0
    return cli


def problem_of(row):
    return load("m").problem(pd.read_csv("new.csv").iloc[row])


def test_show_prints_the_rows_problem(cli):
    assert cli("show m new.csv --row 1 --rows").stdout == problem_of(1).text(rows=True) + "\n"
    assert cli("show m new.csv --latex").stdout == problem_of(0).latex() + "\n"


def test_explain_writes_a_table_or_json_and_a_plot(cli):
    expected = problem_of(2).explain()

    table = table_in(cli("explain m new.csv --row 2 --plot why.png"))
    report = json.loads(cli("explain m new.csv --row 2 --json").stdout)

    assert table.residual.tolist() == pytest.approx(expected.residual.tolist())
    assert report["relaxation_gap"] == pytest.approx(expected.attrs["relaxation_gap"])
    assert [each["dual"] for each in report["references"]] == expected.dual.tolist()
    assert Path("why.png").read_bytes().startswith(b"\x89PNG")


def test_compare_lists_each_solver_for_each_row(cli):
    table = table_in(cli("compare m new.csv --solver builtin --solver highs"))
    every = table_in(cli("compare m new.csv --row 1 --formulation milp"))

    assert table.solver.tolist() == ["builtin", "highs"] * 3
    assert (table.seconds > 0).all()
    assert table.heating_load[::2].tolist() == pytest.approx(table.heating_load[1::2].tolist())
    assert sorted(every.solver) == sorted(n for n in names_for("milp") if SOLVERS[n].version())
    refused = cli("compare m new.csv --solver ipopt --formulation milp")
    assert refused.exit_code == 2
    assert "'ipopt' cannot solve" in refused.stderr


def test_a_config_restricts_targets_by_name_and_by_row(cli):
    Path("c.toml").write_text(
        "[model]\nbounds.cooling_load = { lower = 5 }\n"
        "constraints = [{ terms = { heating_load = 1, cooling_load = 1 }, equals = 50 }]\n"
        "[data]\nbounds.cooling_load = { upper = 'capacity' }\n"
    )

    result = cli("predict m new.csv -c c.toml --diagnostics -o out.csv")
    cli("export m new.csv -c c.toml --row 1 -o row.lp")

    solved = pd.read_csv("out.csv")
    assert result.exit_code == 1
    assert solved.status.tolist() == ["optimal", "optimal", "infeasible"]
    assert (solved.heating_load + solved.cooling_load)[:2].tolist() == pytest.approx([50, 50])
    assert solved.cooling_load[1] <= 12
    assert "upper bound of 'cooling_load'" in solved.message[2]
    assert "upper_bound(1)_:\n+1 y(1)\n<= 12" in Path("row.lp").read_text()


def test_init_offers_the_accurate_setting_and_predict_gives_quantiles(cli):
    cli("init --accurate -o c.toml")
    fitting = cli("fit t.csv -t heating_load --ignore cooling_load -c c.toml -o good")

    table = table_in(cli("predict good new.csv --quantiles 0.1,0.9"))

    settings = load_config("c.toml").estimator().get_params() | {"solver": "auto"}
    assert settings == MLMRegressor.accurate(random_state=0).get_params()
    assert "Feature weights: " in fitting.stderr
    assert table.columns.tolist() == ["heating_load", "heating_load_q0.1", "heating_load_q0.9"]
    expected = load("good").predict_quantiles(pd.read_csv("new.csv").iloc[:, :4], [0.1, 0.9])
    assert table.iloc[:, 1:].to_numpy() == pytest.approx(expected)


def test_a_classifier_keeps_its_labels_as_typed(cli):
    x = np.arange(30)
    pd.DataFrame({"x": x, "kind": np.where(x < 15, "007", "NA")}).to_csv("k.csv", index=False)
    assert cli("fit k.csv -t kind --kind mlm-classifier -o c").exit_code == 0

    lines = cli("predict c k.csv --probabilities").stdout.splitlines()
    report = cli("evaluate k.csv -t kind --kind mlm-classifier --splits 2 --json --plot c.png")

    assert lines[0] == "kind,probability_007,probability_NA"
    assert [line.split(",")[0] for line in lines[1:]] == ["007"] * 15 + ["NA"] * 15
    assert json.loads(report.stdout)["summary"][0]["accuracy"] >= 0.9
    assert Path("c.png").read_bytes().startswith(b"\x89PNG")
    for line, message in {
        "show c k.csv": "this verb needs a regressor",
        "predict c k.csv --solver highs": "has no solver",
        "predict c k.csv --quantiles 0.5": "--quantiles needs a regressor",
    }.items():
        refused = cli(line)
        assert (refused.exit_code, message in refused.stderr) == (2, True)


def test_evaluate_draws_predicted_against_actual(cli):
    cli("evaluate t.csv -t heating_load -t cooling_load --splits 2 --plot fit.svg")

    drawing = Path("fit.svg").read_text()
    assert drawing.count("<!-- predicted -->") == 2
    assert re.findall(r"<!-- .*?(\w+_load)", drawing) == ["heating_load", "cooling_load"]


def test_a_rows_bound_may_be_endless_or_missing(cli):
    Path("c.toml").write_text('[data]\nbounds.cooling_load = { upper = "capacity" }')
    pd.read_csv("new.csv").assign(capacity=["inf", "", "1"]).to_csv("caps.csv", index=False)
    free = table_in(cli("predict m new.csv")).cooling_load

    capped = table_in(cli("predict m caps.csv -c c.toml --drop-incomplete")).cooling_load

    assert capped.tolist() == pytest.approx([free[0], np.nan, 1], nan_ok=True)
    assert "line 3, column 'capacity'" in cli("predict m caps.csv -c c.toml").stderr
