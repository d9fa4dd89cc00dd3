"""The manual's code and the examples run, and its links lead somewhere."""

import re
import runpy
import shutil
from pathlib import Path

import pandas as pd
import pytest

from optmlm import datasets, load_config, multilateration
from tests.support import ROOT, needs_solver

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("models/**/*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


@pytest.fixture
def cli(cli):
    for folder in ("examples", "models"):
        shutil.copytree(ROOT / folder, folder)
    return cli


@needs_solver("ipopt")
@every_page
def test_a_pages_code_runs(page, cli):
    names = {}
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)
    for language, code in blocks:
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        if language == "toml":
            Path("page.toml").write_text(code, encoding="utf-8")
            load_config("page.toml").estimator()
        if language == "console":
            for line in re.findall(r"^\$ optmlm (.*)", code, re.M):
                result = cli(line)
                assert result.exit_code == 0, f"{line}: {result.stderr}"


@every_page
def test_a_pages_links_lead_to_files(page):
    links = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text(encoding="utf-8"))

    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_readmes_lp_is_what_optmlm_prints():
    printed = str(multilateration([0, 10, 4], [2, 3, 9]))

    assert printed in (ROOT / "README.md").read_text(encoding="utf-8")


def test_the_example_tables_are_what_their_generator_writes(tmp_path):
    runpy.run_path(ROOT / "examples" / "make_data.py")["main"](tmp_path)

    shipped = {path.name: path.read_text() for path in (ROOT / "examples" / "data").iterdir()}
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
    main = runpy.run_path(ROOT / "examples" / "benchmarks" / "accuracy.py")["main"]

    reports = []
    for _ in range(2):
        main(tmp_path, tmp_path, splits=1, classes=False)
        reports.append(capsys.readouterr().out)

    assert "accurate nlp" in reports[0]
    assert reports[0] == reports[1]


def test_the_speed_benchmark_runs_at_a_small_size(tmp_path):
    script = runpy.run_path(ROOT / "examples" / "benchmarks" / "mlm_speed.py")

    script["race"].__globals__["sleep"] = lambda seconds: None
    figures = dict(script["every_figure"](script["Job"](200, 40, 1), tmp_path))

    assert len(figures) == 14
    assert (tmp_path / "mlm_scaling.png").exists()


@pytest.mark.parametrize("name", ["houses", pytest.param("buildings", marks=needs_solver("ipopt"))])
def test_an_example_config_fits_and_predicts(name, cli):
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
