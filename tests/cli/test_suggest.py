"""From no runs to the next batch, through files."""

import json
from pathlib import Path

import pandas as pd
import pytest

PLAN = """
[data]
target = "yield"
[decide]
maximize = { yield = 1 }
[decide.inputs]
dose = { min = 0.5, max = 2 }
base = ["oil", "water"]
"""


@pytest.fixture
def cli(cli):
    Path("plan.toml").write_text(PLAN)
    return cli


def test_the_first_runs_can_be_filled_in_and_continued(cli):
    assert cli("suggest -c plan.toml -n 4 -o runs.csv").exit_code == 0
    runs = pd.read_csv("runs.csv")
    assert (list(runs), runs["yield"].count()) == (["dose", "base", "yield"], 0)
    runs.assign(**{"yield": [1, 2, 3, "failed"]}).to_csv("runs.csv", index=False)

    done = cli("suggest runs.csv -c plan.toml -n 2 -o next.csv --plot progress.png")

    assert "3 measured, 1 failed and 0 under way" in done.stderr
    assert "chance_of_best" in done.stderr
    assert (len(pd.read_csv("next.csv")), Path("progress.png").exists()) == (2, True)
    assert "also an input" in cli("suggest runs.csv -c plan.toml -o runs.csv").stderr


def test_the_output_is_written_as_the_runs_are_and_can_be_appended(cli):
    text = "id;Yield;Base;Dose\nA;1,5;oil;0,5\nB;2,5;oil;1,25\nC;0,5;water;2\n"
    Path("runs.csv").write_text(text)
    Path("pool.csv").write_text("dose,base,id\n0.5,oil,A\n1.75,oil,D\n9,oil,E\n")

    done = cli("suggest runs.csv -c plan.toml -n 1 --candidates pool.csv")

    assert done.stdout == "id;Yield;Base;Dose\nD;;oil;1,75\n"
    assert "rules out 1 candidate(s), the first at line 4" in done.stderr
    Path("runs.csv").write_text(text + done.stdout)
    assert "3 measured, 0 failed and 1 under way" in cli("suggest runs.csv -c plan.toml").stderr


def test_a_header_alone_is_no_runs_and_a_bad_cell_is_named(cli):
    Path("runs.csv").write_text("yield,base,dose\n")
    assert cli("suggest runs.csv -c plan.toml -n 2").stdout.count("\n,") == 2

    for row, fault in {"oops,oil,1": "'yield': 'oops'", "1,,1": "'base': the value"}.items():
        Path("runs.csv").write_text(f"yield,base,dose\n1,oil,1\n{row}\n")
        assert f"runs.csv, line 3, column {fault}" in cli("suggest runs.csv -c plan.toml").stderr


def test_columns_that_are_no_inputs_keep_their_places(cli):
    header = ",Run no.,dose,base,yield,predicted_yield,chance_of_best,notes\n"
    rows = "0,1,1,oil,3,,,\n1,2,2,oil,4,3.5,0.2,\n2,3,1,water,5,3.6,0.1,\n3,4,,,,,,\n"
    Path("runs.csv").write_text(header + rows)

    more = cli("suggest runs.csv -c plan.toml -n 1").stdout
    [run] = json.loads(cli("suggest runs.csv -c plan.toml -n 1 --json").stdout)["runs"]

    assert more == f"{header},,{run['dose']:g},{run['base']},,,,\n"
    assert run["yield_lower90"] < run["predicted_yield"] < run["yield_upper90"]
    Path("runs.csv").write_text("dose,base,yield,purity\n1,oil,3,90\n2,oil,4,95\n")
    assert "does not list: 'purity'" in cli("suggest runs.csv -c plan.toml").stderr


def test_the_output_has_the_encoding_and_the_notation_of_a_spreadsheet(cli):
    Path("runs.csv").write_text("dose;base;Öl;yield\n1;oil;5%;3\n2;oil;7%;4\n", "cp1252")
    Path("pool.csv").write_text("name,dose,base,Öl\nZeta,1.5,oil,0.07\n", "utf-8")

    done = cli(
        "suggest runs.csv -c plan.toml -n 1 --candidates pool.csv --encoding cp1252 -o n.csv"
    )

    assert Path("n.csv").read_text("cp1252") == "dose;base;Öl;yield\n1,5;oil;7%;\n"
    assert "Zeta" in done.stderr


def test_outcomes_are_not_written_over_until_they_are_among_the_runs(cli):
    filled = "dose,base,yield\n1,oil,3.5\n"
    Path("next.csv").write_text(filled)

    assert "not among the runs" in cli("suggest -c plan.toml -o next.csv").stderr
    assert Path("next.csv").read_text() == filled
    Path("runs.csv").write_text(filled)
    assert cli("suggest runs.csv -c plan.toml -o next.csv").exit_code == 0
