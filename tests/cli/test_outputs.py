"""Refusals come before the work, nothing is lost, and memory does not follow the rows."""

import subprocess
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pyarrow import parquet

from optmlm.cli.graph import transductions
from optmlm.cli.io import output, tables
from optmlm.errors import InputError
from optmlm.mlm.prediction.predictor import Predictor
from tests.support import OPTMLM

GRAPH = "transduce --edges e.csv --labels l.csv"


@pytest.fixture
def cli(cli):
    Path("t.csv").write_text("x,y\n" + "".join(f"{i},{i * i}\n" for i in range(10)))
    Path("e.csv").write_text("source,target\na,b\nb,c\n")
    Path("l.csv").write_text("node,label\na,x\nc,z\n")
    cli("fit t.csv -t y -k 3 -o m")
    return cli


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-o labels.json", "Cannot write a .json"),
        ("-o .", "is a folder"),
        ("--export cut.txt", "Cannot export"),
        ("--export cut.lp --class-size q=1:", "Unknown class 'q'"),
    ],
)
def test_a_bad_output_is_refused_before_the_solve(cli, monkeypatch, flags, message):
    monkeypatch.setattr(transductions, "transduce_checked", None)

    assert message in cli(f"{GRAPH} {flags}").stderr


@pytest.mark.parametrize(
    "line",
    [
        "predict m late.csv -o out.csv",
        "export m late.csv -o rows",
        "compare m late.csv",
        "locate late.csv --anchors a.csv -o out.csv",
    ],
)
def test_a_bad_cell_far_down_is_refused_before_any_work(cli, monkeypatch, line):
    Path("a.csv").write_text("anchor,x,y\nx,0,0\nb,6,0\nc,0,8\n")
    Path("late.csv").write_text("x,b,c\n" + "5,5,5\n" * 30 + "S,5,5\n")
    monkeypatch.setattr(tables, "CHUNK_ROWS", 10)
    for work in ("predict", "problem"):
        monkeypatch.setattr(Predictor, work, None)
    monkeypatch.setattr("optmlm.positioning.locate", None)

    assert "line 32, column 'x': 'S' is not a number" in cli(line).stderr


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_one_infeasible_row_costs_no_other(cli, monkeypatch, suffix):
    Path("c.toml").write_text("[model]\nbounds.y.lower = 0\n[data]\nbounds.y.upper = 'most'\n")
    Path("new.csv").write_text("x,most\n1,90\n2,90\n3,-1\n4,90\n5,90\n")
    Path(f"out.partial.{suffix}").write_text("older")
    monkeypatch.setattr(tables, "CHUNK_ROWS", 2)

    result = cli(f"predict m new.csv -c c.toml --id x --interval 0.5 -o out.{suffix}")

    kept = getattr(pd, f"read_{suffix.replace('xlsx', 'excel')}")(f"out.partial1.{suffix}")
    assert kept.notna().sum(axis=1).tolist() == [4, 4, 1, 4, 4]
    assert "line 4" in result.stderr
    assert f"The finished rows are in out.partial1.{suffix}" in result.stderr
    assert (result.exit_code, Path(f"out.{suffix}").exists()) == (1, False)


def test_a_late_refusal_keeps_the_rows_before_it(tmp_path):
    def chunks(n_good):
        yield from [pd.DataFrame({"y": [1.5]})] * n_good
        raise InputError("No more.")

    for n_good in (0, 2):
        with pytest.raises(InputError, match="No more"):
            output.write_table(chunks(n_good), tmp_path / f"{n_good}.csv")

    assert {f.name: f.read_text() for f in tmp_path.iterdir()} == {"2.partial.csv": "y\n1.5\n1.5\n"}


def test_the_labels_outlive_a_failed_plot(cli, monkeypatch):
    def fail(*_):
        raise InputError("No ink.")

    monkeypatch.setattr(transductions, "plot_graph", fail)

    assert cli(f"{GRAPH} -o out.csv --plot p.png").exit_code == 2
    assert len(pd.read_csv("out.csv")) == 3


def test_older_exports_are_mentioned_and_kept(cli):
    Path("one.csv").write_text("x\n1\n")

    assert "older" not in cli("export m t.csv -o rows").stderr
    assert "9 older file(s)" in cli("export m one.csv -o rows").stderr
    assert len(list(Path("rows").iterdir())) == 10


def test_a_file_on_standard_input_is_not_overwritten(cli):
    before = Path("t.csv").read_text()

    with Path("t.csv").open() as table:
        command = [*OPTMLM, "predict", "m", "-", "-o", "t.csv"]
        run = subprocess.run(command, stdin=table, capture_output=True, text=True)

    assert "also an input" in run.stderr
    assert Path("t.csv").read_text() == before


@pytest.mark.parametrize(
    ("text", "warns"),
    [("a\rb", False), ("+1+1", True), ("-2+3", True), ("@A1", True), ("-2", False)],
)
def test_an_id_stays_text(cli, text, warns):
    Path("new.csv").write_bytes(f'id,x\n"{text}",1\n'.encode())

    said = cli("predict m new.csv --id id -o out.csv").stderr

    assert pd.read_csv("out.csv", dtype=str).id.tolist() == [text]
    assert ("as a formula" in said) is warns


def test_rows_beyond_a_sheet_go_to_the_next(cli, monkeypatch):
    monkeypatch.setattr(output, "SHEET_ROWS", 7)

    assert "2 sheets" in cli("predict m t.csv -o out.xlsx").stderr
    assert [len(sheet) for sheet in pd.read_excel("out.xlsx", sheet_name=None).values()] == [6, 4]


def test_parquet_is_written_a_chunk_at_a_time_even_of_empty_rows(cli, monkeypatch):
    monkeypatch.setattr(tables, "CHUNK_ROWS", 1)
    Path("new.csv").write_text("id,x\na,1\nb,\n")

    cli("predict m new.csv --id id --status --drop-incomplete -o out.parquet")

    assert pd.read_parquet("out.parquet").status.fillna("").tolist() == ["optimal", ""]
    assert parquet.ParquetFile("out.parquet").num_row_groups == 2


def test_memory_is_flat_in_the_rows(cli, monkeypatch):
    monkeypatch.setattr(tables, "CHUNK_ROWS", 4000)
    cli("predict m t.csv -o out.csv")
    peaks = []
    for n_rows in (20_000, 60_000):
        Path("long.csv").write_text("x\n" + "1.5\n" * n_rows)
        tracemalloc.start()
        cli("predict m long.csv -o out.csv")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()

    assert peaks[1] - peaks[0] < 4 * 40_000  # half of one float a row


@pytest.mark.parametrize("name", ["out.csv", "out.tsv"])
def test_floats_are_written_as_pandas_writes_them_and_read_back_exactly(tmp_path, name):
    random, separator = np.random.default_rng(0), "," if name == "out.csv" else "\t"
    values = random.normal(size=200) * 10.0 ** random.integers(-300, 300, 200)
    values[7:15] = np.nan, 0.0, -0.0, 1e16, 1e-5, 5e-324, np.inf, 3.0
    table = pd.DataFrame(values[::-1].reshape(-1, 2), columns=["a, b", "c"])

    output.write_table([table[:0], table[:50], table[50:96], table[96:]], tmp_path / name)

    text = (tmp_path / name).read_text()
    assert text == table.to_csv(sep=separator, index=False, lineterminator="\n")
    cells = [cell or "nan" for line in text.splitlines()[1:] for cell in line.split(separator)]
    np.testing.assert_array_equal(list(map(float, cells)), values[::-1])
