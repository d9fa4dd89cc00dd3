"""The examples, benchmarks and studies run, and the generated files are current."""

import re
import runpy
import shutil

import pandas as pd
import pytest

from optmlm import datasets
from tests.support import DATA, ROOT, needs_data, needs_solver, posix_only

BENCHMARKS = ROOT / "examples" / "benchmarks"


@pytest.mark.parametrize(
    ("script", "folder"), [("make_data.py", "data"), ("graphs/make_graphs.py", "graphs")]
)
def test_the_example_files_are_what_their_generator_writes(script, folder, tmp_path):
    runpy.run_path(ROOT / "examples" / script)["main"](tmp_path)

    files = (ROOT / "examples" / folder).iterdir()
    shipped = {path.name: path.read_text() for path in files if path.suffix in (".csv", ".graphml")}
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == shipped


def test_the_catalogues_instances_are_current(tmp_path):
    def words(path):  # the last digits of a solved start may differ between machines
        parts = re.split(r"(\d+\.?\d*(?:e[-+]?\d+)?)", path.read_text())
        return parts[::2], [round(float(number), 9) for number in parts[1::2]]

    runpy.run_path(ROOT / "models" / "regenerate.py")["main"](tmp_path)

    shipped = {path.relative_to(ROOT / "models") for path in ROOT.glob("models/*/instance.*")}
    assert shipped == {path.relative_to(tmp_path) for path in tmp_path.glob("*/*")}
    for name in shipped:
        assert words(tmp_path / name) == words(ROOT / "models" / name)


@needs_solver("ipopt")
def test_the_building_example_meets_its_cap(capsys):
    runpy.run_path(ROOT / "examples" / "design_a_building.py")["main"](cap=18.0)

    output = capsys.readouterr().out
    assert output.startswith("locally_optimal")
    assert float(re.search(r"cooling_load +\S+ +\S+ +(\S+)", output)[1]) <= 18


def test_the_accuracy_benchmark_reports_and_resumes(tmp_path, capsys):
    (tmp_path / "regression").mkdir()
    datasets.houses(24).to_csv(tmp_path / "regression" / "houses.csv", index=False)
    main = runpy.run_path(BENCHMARKS / "accuracy.py")["main"]

    reports = []
    for _ in range(2):
        main(tmp_path, tmp_path, splits=1, classes=False)
        reports.append(capsys.readouterr().out)

    assert "accurate nlp" in reports[0]
    assert reports[0] == reports[1]


@posix_only
def test_the_speed_benchmark_runs_at_a_small_size(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    monkeypatch.setattr("timing.sleep", lambda seconds: None)
    figures = runpy.run_path(BENCHMARKS / "speed.py")["figures"]

    counts = [len(dict(figures(tmp_path, part, None, 0.01))) for part in ("mlm", "graph")]

    assert counts == [14, 3]
    assert {path.name for path in tmp_path.iterdir()} == {"mlm_scaling.png", "graph_scaling.png"}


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

    assert (result.exit_code, len(result.stdout.splitlines())) == (0, 11)


def test_the_table_2_script_reports_beside_the_published_figures(tmp_path):
    datasets.houses(30).to_csv(tmp_path / "servo.csv", index=False)
    script = runpy.run_path(ROOT / "examples" / "papers" / "lpmlm_table2.py")

    script["main"](tmp_path, tmp_path, splits=2)

    table = pd.read_csv(tmp_path / "lpmlm_table2.csv")
    assert table.paper_mse.tolist() == [0.54, 0.46, 0.60, 0.69]
    assert (table.mse > 0).all()
    assert (tmp_path / "lpmlm_table2.png").read_bytes().startswith(b"\x89PNG")
