import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from optmlm import MLMRegressor, datasets, load, load_config, save
from optmlm.cli.app import EXAMPLES
from optmlm.solvers.adapters.ipopt import adapter as ipopt
from tests.support import DATA, OPTMLM, ROOT, needs_data, needs_solver, posix_only, table_in


@pytest.fixture
def cli(cli):
    """With a table and a fitted model in the folder."""
    datasets.houses(40).to_csv("t.csv", index=False)
    assert cli("fit t.csv --target price -k 8 -o m.optmlm").exit_code == 0
    return cli


def test_predict_writes_what_python_predicts_matching_columns_by_name(cli):
    table = pd.read_csv("t.csv")
    X = table.drop(columns="price")
    table.iloc[:, ::-1].assign(note="text").to_csv("new.csv", index=False)

    predicted = table_in(cli("predict m.optmlm new.csv"))

    expected = MLMRegressor(8, random_state=0).fit(X, table.price).predict(X)
    assert predicted.columns.tolist() == ["price"]
    assert predicted.price.to_numpy() == pytest.approx(expected, rel=1e-12)


def test_several_targets_and_flags_over_the_config(cli):
    Path("c.toml").write_text(
        "[model]\nformulation = 'milp'\nn_references = 9\n"
        "[data]\ntarget = ['price', 'age']\nignore = ['rooms']\n[solver]\nname = 'highs'\n"
    )

    cli("fit t.csv -c c.toml -k 0.1 --seed 4 -o two.optmlm")

    model = load("two.optmlm")
    assert (model.formulation, model.n_references_, model.random_state) == ("milp", 4, 4)
    assert model.feature_names_in_.tolist() == ["area", "distance"]
    solved = table_in(cli("predict two.optmlm t.csv -c c.toml --solver builtin --diagnostics"))
    assert solved.columns[:3].tolist() == ["price", "age", "status"]
    assert set(solved.solver) == {"builtin"}


def test_a_setting_that_only_a_fit_can_apply_is_pointed_out(cli):
    Path("c.toml").write_text("[model]\nn_references = 9\n")

    assert "n_references = 9 is not applied" in cli("predict m.optmlm t.csv -c c.toml").stderr


def test_a_model_fitted_without_names_takes_columns_in_order(cli):
    table = pd.read_csv("t.csv")
    save(MLMRegressor(1.0).fit(table.to_numpy()[:, :2], table.price.to_numpy()), "plain.optmlm")
    table.iloc[:1, :2].to_csv("two.csv", index=False)

    assert table_in(cli("predict plain.optmlm two.csv")).columns.tolist() == ["prediction"]
    assert "just its 2 features" in cli("predict plain.optmlm t.csv").stderr


@needs_data
@needs_solver("ipopt")
def test_boston_gives_the_same_predictions_by_config_alone(cli):
    boston = pd.read_csv(DATA / "regression" / "boston.csv")
    cli(["fit", str(DATA / "regression" / "boston.csv"), "--target", "medv", "-o", "b.optmlm"])
    pd.concat([boston[::100], boston[::50] * 1.02]).to_csv("new.csv", index=False)
    predictions = {}
    for solver in ("builtin", "highs", "ipopt"):
        Path("c.toml").write_text(f"[solver]\nname = '{solver}'\n")
        solved = table_in(cli("predict b.optmlm new.csv --config c.toml --diagnostics"))
        assert set(solved.solver) == {solver}
        predictions[solver] = solved.medv

    for solver in ("highs", "ipopt"):
        assert np.abs(predictions[solver] - predictions["builtin"]).max() < 1e-6 * boston.medv.std()


def test_evaluate_reports_as_a_table_or_as_json(cli):
    report = json.loads(cli("evaluate t.csv --target price --splits 3 --json").stdout)

    [summary] = report["summary"]
    assert summary["mse"] == pytest.approx(np.mean([split["mse"] for split in report["splits"]]))
    assert f"{summary['mse']:.6g}" in cli("evaluate t.csv --target price --splits 3").stdout


def test_export_writes_one_row_or_a_folder(cli):
    cli("export m.optmlm t.csv --row 3 -o row.mps")
    cli("export m.optmlm t.csv -o rows --format mps")
    cli("export m.optmlm t.csv -o quartics --formulation nlp")

    assert Path("row.mps").read_text() == Path("rows/row3.mps").read_text()
    for folder, suffix in {"rows": "mps", "quartics": "nl"}.items():
        written = {path.name for path in Path(folder).iterdir()}
        assert written == {f"row{row}.{suffix}" for row in range(40)}


def test_init_writes_a_config_of_the_defaults(cli):
    cli("init -o c.toml")

    assert Path("c.toml").read_text() == cli("init").stdout
    described = load_config("c.toml").estimator().get_params()
    assert described | {"solver": "auto"} == MLMRegressor(random_state=0).get_params()


def test_solvers_says_how_to_get_a_missing_one_and_predict_refuses_it(cli, monkeypatch):
    monkeypatch.setattr(ipopt, "has_casadi", lambda: False)
    monkeypatch.setenv("PATH", "")

    listed = {entry["name"]: entry for entry in json.loads(cli("solvers --json").stdout)}
    refused = cli("predict m.optmlm t.csv --solver ipopt")

    assert listed["highs"]["formulations"] == ["lp", "milp"]
    assert not listed["ipopt"]["installed"]
    assert "'ipopt' extra" in cli("solvers").stdout
    assert (refused.exit_code, refused.stdout) == (2, "")
    assert "'ipopt' extra" in refused.stderr


def test_the_demo_writes_its_files_and_its_advice_works(cli):
    result = cli("demo")

    assert {"house.lp", "house.mps"} < {path.name for path in Path("optmlm-demo").iterdir()}
    advice = [line for line in result.stdout.splitlines() if line.startswith("  optmlm ")]
    assert [line.split()[1] for line in advice] == ["predict", "transduce"]
    for line in advice:
        assert cli(line.removeprefix("  optmlm ")).exit_code == 0


@pytest.mark.parametrize("verb", EXAMPLES)
def test_the_example_in_a_verb_s_help_works_as_it_stands(cli, verb):
    lines = [
        line.strip() for line in cli(f"{verb} --help").stdout.split("Example:\n")[1].splitlines()
    ]

    assert lines[-1].startswith(f"optmlm {verb} ")
    for line in lines:
        if line == "python -m optmlm.datasets":
            datasets.write_samples()
        elif verb != "demo":  # the test above runs it
            assert cli(line.removeprefix("optmlm ")).exit_code == 0, line
        else:
            assert cli(f"{line.removeprefix('optmlm ')} --help").exit_code == 0, line


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("fit t.csv -o out.lp", 2, "--target"),
        ("fit t.csv -t prize -o out.lp", 2, "Did you mean 'price'"),
        ("fit bad.csv -t price -o out.lp", 2, "bad.csv, line 42, column 'age'"),
        ("fit absent.csv -t price -o out.lp", 2, "absent.csv: No such file"),
        ("fit t.csv -t price -k 99 -o out.lp", 2, "more than the training rows"),
        ("fit t.csv -t price -o t.csv", 2, "also an input"),
        ("fit t.csv -t price -o nowhere/m", 2, "does not exist"),
        ("predict t.csv t.csv -o out.lp", 2, "not an optmlm model"),
        ("predict m.optmlm bad.csv -o out.lp", 2, "line 42"),
        ("predict m.optmlm t.csv --solver higs -o out.lp", 2, "Did you mean 'highs'"),
        ("predict m.optmlm t.csv --solver highs --formulation nlp -o out.lp", 2, "cannot solve"),
        ("predict m.optmlm t.csv -c option.toml -o out.lp", 2, "Did you mean 'presolve'"),
        ("predict m.optmlm t.csv -c limit.toml -o out.lp", 1, "line 2: solver 'highs'"),
        ("export m.optmlm t.csv --row 0 --formulation nlp -o out.lp", 2, "Write an .nl file"),
        ("export m.optmlm t.csv --row 40 -o out.lp", 2, "rows 0 to 39"),
        ("export m.optmlm t.csv -o out.lp", 2, "Pass --row"),
        ("export m.optmlm bad.csv -o folder", 2, "line 42"),
        ("init -o out.lp", 2, "already exists"),
    ],
)
def test_a_fault_is_one_message_and_changes_no_file(cli, line, status, message):
    Path("bad.csv").write_text(Path("t.csv").read_text() + "1,2,old,4,5\n")
    Path("option.toml").write_text("[solver]\nname = 'highs'\noptions.highs.presolv = 'off'")
    Path("limit.toml").write_text("[solver]\nname = 'highs'\ntime_limit = 0")
    Path("out.lp").write_text("previous")
    before = {path: path.read_bytes() for path in Path().iterdir()}

    result = cli(line)

    assert (result.exit_code, result.stdout) == (status, "")
    [error] = result.stderr.splitlines()
    assert message in error
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_diagnostics_keep_every_row_of_a_failed_run(cli):
    Path("limit.toml").write_text("[solver]\nname = 'highs'\ntime_limit = 0")

    result = cli("predict m.optmlm t.csv -c limit.toml --diagnostics -o out.csv")

    assert result.exit_code == 1
    assert pd.read_csv("out.csv").status.tolist() == ["limit_reached"] * 40


def test_a_table_may_come_from_standard_input(cli):
    command = [*OPTMLM, "predict", "m.optmlm", "-"]

    piped = subprocess.run(command, input=Path("t.csv").read_text(), capture_output=True, text=True)

    assert piped.stdout == cli("predict m.optmlm t.csv").stdout


@posix_only
def test_only_a_slow_task_gets_a_bar():
    program = """
import time
from optmlm._utils import progress
from optmlm._utils.progress import track
from optmlm.cli import console
with console.guarded():
    progress.PATIENCE = 60
    list(track(range(2), "Quick", 2))
    progress.PATIENCE = 0
    for _ in track(range(2), "Slow", 2):
        while not progress.bars().live.is_started:
            time.sleep(0.01)
        console.say("[red]as typed")
list(track(range(2), "Unheard", 2))
progress.FIT_PATIENCE = 0
with progress.fitting("In the library", 2):
    while not progress.bars().live.is_started:
        time.sleep(0.01)
"""
    screen, terminal = os.openpty()
    environment = os.environ | {"TERM": "xterm", "PYTHONPATH": str(ROOT)}
    command = [sys.executable, "-c", program]

    subprocess.run(command, stderr=terminal, env=environment, timeout=60, check=True)

    os.close(terminal)
    shown = b""
    with os.fdopen(screen, "rb", 0) as file, suppress(OSError):  # Linux ends it with an error
        while part := file.read(4096):
            shown += part
    assert b"Slow" in shown
    assert b"In the library" in shown
    assert b"Quick" not in shown
    assert b"Unheard" not in shown
    assert shown.count(b"[red]as typed") == 2


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "optmlm", "--help"]

    result = subprocess.run(command, capture_output=True, text=True, check=True)

    assert "predict" in result.stdout
    assert not [name for name in ("pyomo", "sklearn", "pandas", "numpy") if name in result.stderr]
