"""The accurate settings, class weights, intervals, scenarios and coverage."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from optmlm import MLMClassifier, MLMRegressor, datasets, load, save
from optmlm.cli import predictions
from tests.support import table_in

CLASSIFIER = "fit k.csv -t kind --kind mlm-classifier -o c"


@pytest.fixture
def cli(cli):
    table = datasets.buildings(60)
    table.to_csv("t.csv", index=False)
    table[:7].assign(name=[f"00{n}" for n in range(7)]).to_csv("new.csv", index=False)
    pd.DataFrame({"x": range(30), "kind": ["1", "1", "a=b"] * 10}).to_csv("k.csv", index=False)
    assert cli("fit t.csv -t heating_load -t cooling_load -k 12 -o m").exit_code == 0
    return cli


def test_a_group_column_is_no_feature_and_is_left_out_whole(cli):
    random, sites = np.random.default_rng(0), np.repeat(range(20), 4)
    X = pd.DataFrame({"a": random.random(20)[sites] + random.normal(0, 0.03, 80)}).round(4)
    y = (X.a + random.normal(size=20)[sites]).round(4)
    X.assign(y=y, site=[f"{n:03}" for n in sites]).to_csv("s.csv", index=False)
    Path("g.toml").write_text('[data]\ngroup = "site"')

    cli("fit s.csv -t y --group site -o flag")
    cli("fit s.csv -t y -c g.toml -o key")
    scores = [
        json.loads(cli(f"evaluate s.csv -t y -k 0.9 --splits 3 --json {flag} site").stdout)
        for flag in ("--group", "--ignore")
    ]

    expected = MLMRegressor(random_state=0).fit(X, y, groups=sites).predict_interval(X, 0.8)
    assert load("flag").predict_interval(X, 0.8) == pytest.approx(expected)
    assert load("key").predict_interval(X, 0.8) == pytest.approx(expected)
    assert scores[0]["summary"][0]["mse"] > scores[1]["summary"][0]["mse"]


@pytest.mark.parametrize(
    ("column", "message"),
    [("site", "line 3, column 'site': the group is missing"), ("y", "twice"), ("sight", "sight")],
)
def test_a_bad_group_column_is_refused(cli, column, message):
    Path("s.csv").write_text("a,y,site\n1,2,p\n2,3,\n3,5,q\n")

    assert message in cli(f"fit s.csv -t y --group {column} -o m").stderr


def test_accurate_is_the_estimators_own_setting_under_flags_and_keys(cli):
    Path("c.toml").write_text("[model]\naccurate = true")
    Path("s.toml").write_text("[model]\nsmoothing = 0.5")

    cli("fit t.csv -t heating_load --accurate --metric cityblock -o flag")
    cli("fit t.csv -t heating_load -c c.toml --no-accurate -k 5 -o plain")
    cli(f"{CLASSIFIER} -c c.toml")
    mixed = cli("fit t.csv -t heating_load -c s.toml --accurate -o mixed")

    expected = MLMRegressor.accurate(metric="cityblock", random_state=0)
    assert load("flag").get_params() == expected.get_params()
    assert load("plain").get_params() == MLMRegressor(5, random_state=0).get_params()
    assert load("c").get_params() == MLMClassifier.accurate(random_state=0).get_params()
    assert "smoothing = 0.5 replaces the accurate setting" in mixed.stderr


@pytest.mark.parametrize("how", ["--class-weight a=b=50", "-c c.toml"])
def test_a_heavy_class_wins(cli, how):
    Path("c.toml").write_text("[model]\nkind = 'mlm-classifier'\nclass_weight = { 'a=b' = 50 }")

    cli(f"{CLASSIFIER} -k 3 {how}")

    assert set(table_in(cli("predict c k.csv")).kind) == {"a=b"}


def test_intervals_and_scenarios_are_pythons_whatever_the_chunks(cli, monkeypatch):
    monkeypatch.setattr(predictions, "SCENARIO_CELLS", 20)
    model, X = load("m"), pd.read_csv("new.csv").iloc[:, :4]

    run = cli("predict m new.csv --id name --diagnostics --interval 0.9 --scenarios 5 --seed 3")

    table = table_in(run)
    assert [line[:3] for line in run.stdout.splitlines()[1:]] == [f"00{n}" for n in range(7)]
    assert "cooling_load_lower" in table
    ends = table[["cooling_load_lower90", "cooling_load_upper90"]].to_numpy()
    assert ends == pytest.approx(model.predict_interval(X, 0.9)[:, :, 1])
    drawn = table[[f"cooling_load_scenario{n}" for n in range(1, 6)]].to_numpy()
    assert drawn == pytest.approx(model.sample(X, 5, random_state=3)[:, :, 1].T)


def test_evaluate_reports_and_draws_coverage_and_log_loss(cli):
    numbers = cli("evaluate t.csv -t heating_load --accurate --splits 2 --json --plot n.svg")
    classes = cli("evaluate k.csv -t kind --kind mlm-classifier -k 3 --json --plot c.svg")

    [summary] = json.loads(numbers.stdout)["summary"]
    assert 0.5 < summary["coverage_80"] <= summary["coverage_95"] <= summary["coverage_99"] <= 1
    assert 0 < json.loads(classes.stdout)["summary"][0]["log_loss"] < np.log(5)
    assert "outcomes inside it" in Path("n.svg").read_text()
    assert "stated probability" in Path("c.svg").read_text()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict m new.csv --interval 95", "between 0 and 1, such as 0.95: not '95'"),
        ("predict m new.csv --scenarios 9000 -o wide.xlsx", "cannot hold 18,002 columns"),
        ("fit t.csv -t heating_load --class-weight balanced -o x", "--kind mlm-classifier"),
        (f"{CLASSIFIER} --class-weight heavy", "takes LABEL=WEIGHT"),
        (f"{CLASSIFIER} --class-weight 1=2 --class-weight 1=3", "names '1' twice"),
        (f"{CLASSIFIER} --class-weight 1=1 --class-weight a=b=1 --class-weight 2=1", "class '2'"),
    ],
)
def test_a_mistake_is_refused(cli, line, message):
    refused = cli(line)

    assert refused.exit_code == 2
    assert message in refused.stderr


def test_each_of_several_levels_has_its_own_columns(cli):
    table = datasets.houses(60)
    X = table.drop(columns="price")
    save(model := MLMRegressor(12, random_state=0).fit(X, table.price), "houses")
    X[:4].to_csv("few.csv", index=False)

    written = table_in(cli("predict houses few.csv --quantiles 0.7,0.2 --interval 0.9,0.5"))

    names = ["q0.7", "q0.2", "lower90", "upper90", "lower50", "upper50"]
    assert written.columns.tolist() == ["price", *(f"price_{name}" for name in names)]
    for name, level in zip(names, [0.7, 0.2, 0.05, 0.95, 0.25, 0.75], strict=True):
        alone = model.predict_quantiles(X[:4], [level])[:, 0]
        assert written[f"price_{name}"].to_numpy() == pytest.approx(alone)
