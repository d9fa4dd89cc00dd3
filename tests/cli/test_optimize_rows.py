"""`optmlm optimize --rows`, and plans that name a class."""

import json
from pathlib import Path

import highspy
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from optmlm import MLMClassifier, Surrogate, datasets
from optmlm.cli.planning import describe

PLAN = """
[data]
target = "enroll"
[model]
accurate = false
n_references = 30
[decide]
maximize = { "enroll = 1" = 1 }
"""
BUDGET = '[[decide.require]]\nterms = { scholarship = 1 }\nmax = 12\nover = "total"\n'
ROWS = (
    "id,Grade,income,region,note\n007,3.50,40,local,=1+1\n008,2.7,90,abroad,NA\n1e3,3,60,local,\n"
)


@pytest.fixture
def cli(cli):
    past = datasets.applicants(150)
    past.assign(enroll=(past.enroll == "yes") * 1).to_csv("past.csv", index=False)
    Path("rows.csv").write_text(ROWS)
    Path("p.toml").write_text(PLAN + BUDGET)
    return cli


def test_the_rows_come_back_as_typed_with_the_models_own_probabilities(cli):
    run = cli(
        "optimize past.csv -c p.toml --rows rows.csv -o o.csv --json --export p.lp --plot p.svg"
    )

    answer, offers = json.loads(run.stdout), pd.read_csv("o.csv")
    assert (run.exit_code, answer["status"]) == (0, "optimal")
    assert [line.rsplit(",", 3)[0] for line in Path("o.csv").read_text().split()] == ROWS.split()
    assert offers.scholarship.sum() == pytest.approx(answer["requirements"][0]["reached"])
    cli("fit past.csv -c p.toml --kind mlm-classifier -o m")
    cli("predict m o.csv --probabilities -o check.csv")
    assert answer["objective"] == pytest.approx(pd.read_csv("check.csv").probability_1.sum())
    assert answer["objective"] == pytest.approx(offers.probability_1.sum())
    highs = highspy.Highs()
    highs.readModel("p.lp")
    highs.run()
    assert highs.getObjectiveValue() == pytest.approx(answer["objective"], rel=5e-3)
    assert "scholarship" in Path("p.svg").read_text()


def test_a_spreadsheets_rows_give_the_same_decisions(cli):
    saved = ROWS.replace(",", ";").replace(".", ",") + "Total;9,2;190;;\n;;;;\n"
    Path("saved.csv").write_text(saved)

    plain = cli("optimize past.csv -c p.toml --rows rows.csv --json")
    piped = cli("optimize past.csv -c p.toml --rows saved.csv -o -")

    offers = [float(line.split(",")[-3]) for line in piped.stdout.split()[1:]]
    assert offers == pytest.approx([row["scholarship"] for row in json.loads(plain.stdout)["rows"]])


def test_a_single_decision_may_name_a_class(cli):
    Path("p.toml").write_text(PLAN + "inputs = { grade = 3, income = 50 }")

    run = cli("optimize past.csv -c p.toml -o o.csv --plot p.svg --json")

    assert pd.read_csv("o.csv").probability_1.item() == pytest.approx(
        json.loads(run.stdout)["objective"]
    )
    assert "probability" in Path("p.svg").read_text()


@pytest.mark.parametrize(
    ("rows", "flags", "message"),
    [
        (ROWS.replace("2.7", "good"), "", "Error: rows.csv, line 3, column 'Grade': 'good'"),
        (ROWS.replace("90", ""), "", "line 3, column 'income': the value is missing"),
        (ROWS.replace("abroad", "abraod"), "", "Did you mean 'abroad'?"),
        (ROWS.replace("income", "incme"), "", "has 'incme' and no 'income'"),
        (ROWS, "-o rows.csv", "is also an input"),
        (ROWS, "-o - --json", "would both write"),
    ],
)
def test_a_bad_row_is_named_before_the_fit(cli, monkeypatch, rows, flags, message):
    monkeypatch.setattr(MLMClassifier, "fit", None)
    Path("rows.csv").write_text(rows)

    refused = cli(f"optimize past.csv -c p.toml --rows rows.csv {flags}")

    assert refused.exit_code == 2
    assert message in refused.stderr


def test_the_surrogate_of_a_classifier_is_described(capsys):
    past = datasets.applicants(100)

    describe(Surrogate(LogisticRegression(), random_state=0).fit(past[["grade"]], past.enroll))

    assert "Class yes: the MILP follows" in capsys.readouterr().err


def test_init_writes_a_plan_for_a_class_and_for_rows(cli):
    cli("init past.csv -t enroll --class 1 --rows rows.csv -o start.toml")
    Path("start.toml").write_text(Path("start.toml").read_text() + "[model]\naccurate = false")

    run = cli("optimize past.csv -c start.toml --rows rows.csv -o o.csv")

    assert run.exit_code == 0
    assert "Deciding scholarship for each of 3 rows" in run.stderr
    assert "Maximize\n  (enroll is 1)" in run.stdout
    assert "Unknown value '2'" in cli("init past.csv -t enroll --class 2").stderr
