"""Whatever is in a file, and whatever happens to the run: a result, or one of our own errors."""

import random
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from optmlm import InputError, datasets, load, load_config, save
from optmlm.cli.io import tables
from tests.support import OPTMLM, ROOT, posix_only, solvers_for, table_in

NOISE = [b",", b";", b'"', b"\n", b"\r", b"\t", b"\0", b"\xff", b"=", b"[", b"]", b"{}", b"-", b"."]
NOISE += [b"nan", b"1e999", b"true", b"[]", b"null", b"'x'", b"0", b"9" * 30, "é".encode()]


def mangled(content, seed):
    chance, content = random.Random(seed), bytearray(content)
    for _ in range(chance.randint(1, 3)):
        start = chance.randrange(len(content))
        content[start : start + chance.choice([0, 1, 1, 4])] = chance.choice(NOISE)
    return bytes(content)


@pytest.fixture
def cli(cli):
    datasets.houses(12).to_csv("t.csv", index=False)
    cli("fit t.csv -t price -o m")
    return cli


def test_any_table_gives_a_result_or_a_message(cli):
    statuses = set()
    for seed in range(120):
        Path("odd.csv").write_bytes(mangled(Path("t.csv").read_bytes(), seed))
        line = "fit odd.csv -t price -o odd" if seed % 2 else "predict m odd.csv"
        result = cli(line)
        statuses.add(result.exit_code)
        assert ("Error: odd.csv" in result.stderr) == (result.exit_code == 2), result.stderr

    assert statuses == {0, 2}


def test_any_config_gives_a_result_or_a_message(cli):
    settings = {
        "model": "kind formulation n_references references metric smoothing standardize "
        "break_ties bounds constraints n_jobs random_state",
        "data": "target ignore id text weight bounds",
        "solver": "name time_limit rel_gap threads options",
    }
    values = ["0", "-1", "nan", "true", "''", "'auto'", "[]", "[[1], 2]", "['a', 'b']", "{}"]
    values += ["{ price = 1 }", "{ price = { lower = 'age' } }", "[{ terms = 1 }]", "1979-05-27"]
    statuses = set()
    for table, keys in settings.items():
        for key, value in ((key, value) for key in keys.split() for value in values):
            if (key, value) != ("n_jobs", "-1"):  # valid, and starts processes
                Path("c.toml").write_text(f"[{table}]\n{key} = {value}\n")
                for line in ("fit t.csv -t price -o other", "predict m t.csv"):
                    result = cli(f"{line} -c c.toml")
                    statuses.add(result.exit_code)
                    assert result.stderr.count("Error: ") == (result.exit_code != 0)
    loaded = 0
    for seed in range(200):
        Path("c.toml").write_bytes(
            mangled((ROOT / "examples/configs/houses.toml").read_bytes(), seed)
        )
        with suppress(InputError):
            load_config("c.toml").estimator()
            loaded += 1

    assert statuses == {0, 2}
    assert 0 < loaded < 200


def test_a_damaged_model_is_refused_or_predicts_the_same(fitted, houses, tmp_path):
    save(fitted, tmp_path / "m")
    content, expected, refused = (tmp_path / "m").read_bytes(), fitted.predict(houses[0]), 0
    for seed in range(400):
        damaged = bytearray(content)
        damaged[random.Random(seed).randrange(len(content))] ^= 1 << seed % 8
        (tmp_path / "m").write_bytes(damaged if seed % 4 else mangled(content, seed))
        try:
            assert np.array_equal(load(tmp_path / "m").predict(houses[0]), expected)
        except InputError:
            refused += 1

    assert refused > 200


def test_predict_streams_and_a_late_fault_keeps_the_previous_file(cli, monkeypatch):
    whole = cli("predict m t.csv")
    Path("late.csv").write_text(Path("t.csv").read_text() + "1,2,x,4,5\n")
    Path("out.csv").write_text("previous")
    monkeypatch.setattr(tables, "CHUNK_CELLS", 20)

    streamed, failed = cli("predict m late.csv"), cli("predict m late.csv -o out.csv")

    assert streamed.exit_code == 2
    assert "line 14, column 'age'" in streamed.stderr
    written = list(map(float, streamed.stdout.split()[1:]))
    assert written == pytest.approx(table_in(whole).price.tolist())
    assert (failed.exit_code, Path("out.csv").read_text()) == (2, "previous")


@posix_only
def test_a_full_disk_is_one_message(cli):
    result = cli("predict m t.csv -o /dev/full")

    assert result.exit_code == 2
    assert "No space left on device" in result.stderr


@posix_only
def test_a_closed_pipe_is_quiet(cli):
    datasets.houses(20_000).to_csv("long.csv", index=False)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}

    with subprocess.Popen([*OPTMLM, "predict", "m", "long.csv"], **pipes) as process:
        assert process.stdout.readline() == b"price\n"
        process.stdout.close()
        assert process.stderr.read() == b""


@posix_only
@pytest.mark.parametrize("stop", ["SIGINT", "SIGTERM"])
def test_an_interrupt_keeps_the_previous_file_and_leaves_no_draft(cli, stop):
    datasets.houses(50_000).to_csv("long.csv", index=False)
    Path("out.csv").write_text("previous")
    before = set(Path().iterdir())
    command = [*OPTMLM, "predict", "m", "long.csv", "--solver", "highs", "-o", "out.csv"]

    def heed_interrupts():  # a test runner in the background passes on "ignore"
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(command, stderr=subprocess.PIPE, preexec_fn=heed_interrupts) as process:
        while not list(Path().glob(".optmlm-*/*")) and process.poll() is None:
            time.sleep(0.05)
        time.sleep(1)
        process.send_signal(getattr(signal, stop))
        assert b"Traceback" not in process.stderr.read()

    # Python ends by the signal itself if that came during an `exec`. A shell shows both as 130.
    assert process.returncode in (130, -signal.SIGINT)
    assert (set(Path().iterdir()), Path("out.csv").read_text()) == (before, "previous")


@pytest.mark.parametrize("solver", solvers_for("lp"))
def test_threads_may_share_one_model(fitted, houses, solver):
    X = houses[0]
    expected = fitted.predict(X[:16])
    fitted.set_params(solver=solver)

    with ThreadPoolExecutor(4) as pool:
        parts = pool.map(lambda row: fitted.predict(X[row : row + 2]), range(0, 16, 2), timeout=120)

    assert np.concatenate(list(parts)) == pytest.approx(expected)
