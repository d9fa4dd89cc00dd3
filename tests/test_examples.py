"""The examples, benchmarks and studies run, and the generated files are current."""

import json
import re
import runpy
import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

from optmlm import MLMRegressor, datasets, evaluate
from optmlm.evaluation import paper_splits
from tests.support import DATA, ROOT, needs_data, needs_solver, posix_only, table_in

BENCHMARKS = ROOT / "examples" / "benchmarks"


def test_the_example_files_are_the_samples(tmp_path):
    written = datasets.write_samples(tmp_path / "new" / "folder")

    files = (ROOT / "examples").glob("*/*")
    shipped = {path.name: path.read_text() for path in files if path.suffix in (".csv", ".graphml")}
    assert {path.name: path.read_text() for path in written} == shipped
    assert datasets.write_samples(written[0].parent) == sorted(written[0].parent.iterdir())


def test_the_samples_replace_no_file_of_the_users(tmp_path):
    (tmp_path / "houses.csv").write_text("mine")

    command = [sys.executable, "-m", "optmlm.datasets", tmp_path]
    result = subprocess.run(command, capture_output=True, text=True)

    assert result.returncode == 2
    assert "houses.csv exists, and is not the sample" in result.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"houses.csv": "mine"}


def test_the_catalogues_instances_are_current(tmp_path):
    def words(path):  # the last digits of a solved start may differ between machines
        parts = re.split(r"(\d+\.?\d*(?:e[-+]?\d+)?)", path.read_text())
        return parts[::2], [float(number) for number in parts[1::2]]

    runpy.run_path(ROOT / "models" / "regenerate.py")["main"](tmp_path)

    shipped = {path.relative_to(ROOT / "models") for path in ROOT.glob("models/*/instance.*")}
    assert {name.parent.name for name in shipped} == {
        "curve",
        "ground_state",
        "linear",
        "lp",
        "milp",
        "nlp",
        "positioning",
        "relu",
        "surrogate",
        "trees",
    }
    assert shipped == {path.relative_to(tmp_path) for path in tmp_path.glob("*/*")}
    for name in shipped:
        (text, numbers), (shipped_text, shipped_numbers) = (
            words(folder / name) for folder in (tmp_path, ROOT / "models")
        )
        assert text == shipped_text, name
        assert numbers == pytest.approx(shipped_numbers, rel=1e-9, abs=1e-9), name


@needs_solver("ipopt")
def test_the_building_example_meets_its_cap(capsys):
    runpy.run_path(ROOT / "examples" / "design_a_building.py")["main"](cap=18.0)

    output = capsys.readouterr().out
    assert output.startswith("locally_optimal")
    assert float(re.search(r"cooling_load +\S+ +\S+ +(\S+)", output)[1]) <= 18
    best_known, chosen = map(float, re.search(r"heating_load +(\S+) +\S+ +(\S+)", output).groups())
    assert chosen < best_known  # the start meets the cap too
    assert float(re.search(r"difference from predict: (\S+)", output)[1]) < 1e-6


def test_the_bakery_earns_more_from_scenarios_than_from_the_mean(capsys):
    runpy.run_path(ROOT / "examples" / "stock_a_bakery.py")["main"](days=40)

    profits = re.findall(r"^(?:from|with) .* (\S+)$", capsys.readouterr().out, re.M)
    mean, scenarios, hindsight = map(float, profits)
    assert mean < scenarios < hindsight


@needs_data
def test_the_scholarships_reach_the_best_of_101_offers(capsys):
    runpy.run_path(ROOT / "examples" / "award_scholarships.py")["main"](DATA / "decisions")

    status, enrolled = re.match(r"(\w+): (\S+)", capsys.readouterr().out).groups()
    assert status == "optimal"
    assert float(enrolled) == pytest.approx(1466.13, rel=2e-4)


@needs_data
@needs_solver("scip")
def test_the_avocado_prices_reach_the_published_profit(capsys):
    runpy.run_path(ROOT / "examples" / "price_avocados.py")["main"](DATA / "decisions")

    assert capsys.readouterr().out.startswith("optimal: a profit of 42.508\n")


def test_the_accuracy_benchmark_reports_and_resumes(tmp_path, capsys):
    (tmp_path / "regression").mkdir()
    datasets.houses(24).to_csv(tmp_path / "regression" / "houses.csv", index=False)
    script, log = runpy.run_path(BENCHMARKS / "accuracy.py"), tmp_path / "accuracy.jsonl"
    # The rivals need packages of their own, so they count as measured by an earlier run.
    place = {"data": "houses", "group": "rivals", "split": 0}
    rivals = [{"method": name, "mse": 500.0 - i} for i, name in enumerate(script["RIVALS"])]
    rivals += [{"method": "quantile boosting", "pinball": 1.0}]
    rivals += [{"method": "MAPIE"} | {f"width {level}": 1.0 for level in script["INTERVALS"]}]
    log.write_text(json.dumps([place | row for row in rivals]) + "\n")

    reports = []
    for _ in range(2):
        script["main"](tmp_path, tmp_path, splits=1)
        reports.append(capsys.readouterr().out)

    assert reports[0] == reports[1]
    assert len(log.read_text().splitlines()) == 2
    table, [(training, test)] = datasets.houses(24).to_numpy(), paper_splits(24, 1, seed=0)
    X, y = table[:, :-1], table[:, -1]
    predicted = MLMRegressor.accurate(random_state=0).fit(X[training], y[training]).predict(X[test])
    shares = re.search(r"best rival's, CatBoost\n.*?^held out (.*?)$", reports[0], re.M | re.S)[1]
    expected = np.mean((predicted - y[test]) ** 2) / 495
    assert float(shares.split()[-2]) == pytest.approx(expected, rel=1e-2)


def test_the_accurate_model_is_timed_and_scored_beside_extra_trees(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    monkeypatch.setattr("timing.sleep", lambda seconds: None)
    benchmark = runpy.run_path(BENCHMARKS / "mlm_speed.py")

    found = dict(benchmark["accurate"](benchmark["Job"](200, 40, repeats=1)))

    ours, trees = map(float, re.findall(r"[\d.]+", found["test squared error, Friedman 1"]))
    assert 0.8 < ours < 2 < trees  # the noise alone gives 1
    for job in ("fit", "predict"):
        figure = found[f"accurate {job} / extra trees, Friedman 1"]
        ratio, top, bottom = map(float, re.findall(r"\d[\d.e+-]*", figure))
        assert ratio == pytest.approx(top / bottom, rel=0.02, abs=0.01)


def test_many_targets_are_timed_and_scored_beside_one(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    monkeypatch.setattr("timing.sleep", lambda seconds: None)

    _, figure = next(runpy.run_path(BENCHMARKS / "mlm_speed.py")["many_targets"](40, 3))

    assert figure.endswith("1.000 of the squared error alone")  # so few share no work


@posix_only
def test_the_speed_benchmark_runs_at_a_small_size(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    monkeypatch.setattr("timing.sleep", lambda seconds: None)
    figures, outputs = runpy.run_path(BENCHMARKS / "speed.py")["figures"], {}

    def once(command, **options):  # a fresh process takes seconds, so each program gets one
        if (program := command[2].splitlines()[1]) not in outputs:
            outputs[program] = subprocess.check_output(command, **options)
        return outputs[program]

    monkeypatch.setattr("timing.subprocess", SimpleNamespace(check_output=once))

    parts = "mlm", "tables", "graph"
    found = dict(each for part in parts for each in figures(tmp_path, part, None, 0.01))

    fits = [
        f"cdist and lstsq / fit, {kind}" for kind in ("standard", "singular", "ill-conditioned")
    ]
    csvs = "of numbers", "with a text column", "with decimal commas"
    tables = [
        *(f"a CSV {kind}" for kind in csvs),
        "a Parquet file",
        "a Parquet file with a text column",
    ]
    ratios = [
        *(f"predict, {name} / the bare matrix product" for name in ("lp", "nlp", "milp")),
        "a query: Pyomo model rebuilt for HiGHS / lp",
        "a query: Levenberg-Marquardt / nlp",
        *fits,
        'our own refit for every K and fold / "cv", 40 rows',
        *(f'solver="highs" / a highspy loop, K = {count}' for count in (4, 40)),
        *(f"{name}, ten times the rows / the standard job" for name in ("fit", "predict")),
        *(f"reading {name}, 2,000 rows, against pandas" for name in tables),
        *(f"{name}, 10,000 nodes / 1,000" for name in ("kNN graph", "anneal")),
        "transduce / one float32 product of the ordered graph, 1,000 nodes",
        *(
            f"a first call on {count} points, which {work} any kernels / the second"
            for count in ("300", "1,000")
            for work in ("compiles", "loads")
        ),
    ]
    mlm_memory = "peak memory above the data, fit and predict on 10,000 rows"
    graph_memory = "peak memory of the process, from 10,000 points to labels"
    assert found.keys() == {*ratios, mlm_memory, graph_memory}

    def numbers(name):
        return [float(each) for each in re.findall(r"\d[\d.e+-]*", found[name].replace(",", ""))]

    for name in ratios:
        ratio, top, bottom = numbers(name)[:3]
        assert ratio == pytest.approx(top / bottom, rel=0.02, abs=0.01), name
    assert max(numbers(name)[3] for name in fits) < 1e-8  # the baseline fits the same distances
    assert numbers(mlm_memory)[0] < 1
    gigabytes, percent_wrong = numbers(graph_memory)
    assert 0.05 < gigabytes < 2
    assert 0 < percent_wrong < 10
    assert {path.name for path in tmp_path.iterdir()} == {"mlm_scaling.png", "graph_scaling.png"}


def test_the_command_s_benchmark_times_a_real_prediction(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    benchmark = runpy.run_path(BENCHMARKS / "command_speed.py")

    [(name, figure)] = benchmark["predicting"](benchmark["MANY_ROW_CASES"][2], 7, 100, 1, tmp_path)

    assert name == "optmlm predict / pandas, 7 rows, a small model, text and gaps"
    ratio, top, bottom = map(float, re.findall(r"[\d.]+", figure))
    assert ratio == pytest.approx(top / bottom, rel=0.02)


@needs_data
def test_the_graph_benchmark_reports_on_cora(capsys):
    runpy.run_path(BENCHMARKS / "graph_accuracy.py")["cora"](DATA / "transduction")

    assert float(re.match(r"shares False: (.*)%", capsys.readouterr().out)[1]) >= 70


def test_the_potts_study_reports_and_resumes(tmp_path, capsys):
    main = runpy.run_path(ROOT / "examples" / "papers" / "potts_study.py")["main"]
    main.__globals__["SETTINGS"] = [(5, 0.05), (10, 0.05), (10, 0.2)]

    reports = []
    for _ in range(2):
        main(tmp_path, tmp_path, only=["five_gaussians"], splits=1)
        reports.append(capsys.readouterr().out)

    table = pd.read_csv(tmp_path / "potts_study.csv")
    assert reports[0] == reports[1]  # the times too, so nothing was solved again
    assert table[table.similarity == "pnn"].accuracy.min() > 0.8
    assert (tmp_path / "potts_figure1.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("name", ["houses", pytest.param("buildings", marks=needs_solver("ipopt"))])
def test_an_example_config_fits_and_predicts(name, cli):
    shutil.copytree(ROOT / "examples", "examples")
    cli(f"fit examples/data/{name}.csv --config examples/configs/{name}.toml -o m.optmlm")

    result = cli(f"predict m.optmlm examples/data/new_{name}.csv")

    # The new rows are the generator's last ten, so their targets are known.
    predicted, n_rows = table_in(result), len(pd.read_csv(f"examples/data/{name}.csv"))
    truth = getattr(datasets, name)(n_rows + 10)[n_rows:]
    truth = truth.drop(columns=pd.read_csv(f"examples/data/new_{name}.csv").columns)
    assert predicted.columns.tolist() == truth.columns.tolist()
    assert r2_score(truth, predicted) > 0.9


def test_the_table_2_script_reports_beside_the_published_figures(tmp_path):
    houses = datasets.houses(30)
    houses.to_csv(tmp_path / "servo.csv", index=False)
    script = runpy.run_path(ROOT / "examples" / "papers" / "lpmlm_table2.py")

    script["main"](tmp_path, tmp_path, splits=2)

    table = pd.read_csv(tmp_path / "lpmlm_table2.csv")
    assert table.paper_mse.tolist() == [0.54, 0.46, 0.60, 0.69]
    assert table.method.tolist() == ["LPMLM", "MLM", "MLP", "SVR"]
    assert table.mse.between(0, houses.price.var(), inclusive="neither").all()
    for formulation, reported in zip(("lp", "nlp"), table.mse[:2], strict=True):
        model = MLMRegressor("cv", formulation=formulation)
        scores = evaluate(model, houses.drop(columns="price"), houses.price, n_splits=2)
        assert reported == pytest.approx(scores.mse.mean())
    assert (tmp_path / "lpmlm_table2.png").read_bytes().startswith(b"\x89PNG")


def test_the_experiments_benchmark_runs_a_campaign_under_rules(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    benchmark = runpy.run_path(BENCHMARKS / "experiments.py")
    task = runpy.run_path(BENCHMARKS / "experiments_tasks.py")["by_category"]()

    found = benchmark["campaign"](task, "optmlm", seed=0, n_runs=10)

    assert (len(found["y"]), found["broken"]) == (10, 0)
    assert not task.holds(pd.DataFrame({"x0": [0.4], "x1": [0.2], "solvent": ["a"]}))
