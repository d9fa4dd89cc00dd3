"""`optmlm locate`, its map, its example files and its benchmark."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from optmlm import locate
from optmlm.plotting.positions import plot_positions
from tests.support import ROOT, needs_solver, table_in

EXAMPLES = ROOT / "examples" / "positioning"
ANCHORS = "anchor,x,y\na,0,0\nb,6,0\nc,6,8\nd,0,8\n"
WIDE = "tag,a,b,c,d\n007,5,5,5,5\n"


@pytest.fixture
def run(cli):
    def run(ranges=WIDE, anchors=ANCHORS, flags=""):
        Path("r.csv").write_text(ranges)
        Path("a.csv").write_text(anchors)
        return cli(f"locate r.csv --anchors a.csv {flags}")

    return run


@pytest.mark.parametrize("rows", [50_000, 7])
@pytest.mark.parametrize("form", ["ranges", "ranges_long"])
def test_both_forms_give_pythons_answer_in_any_chunks_and_order(form, rows, run, monkeypatch):
    for module in ("io.tables", "positioning.ranges"):
        monkeypatch.setattr(f"optmlm.cli.{module}.CHUNK_ROWS", rows)
    anchors, wide = (pd.read_csv(EXAMPLES / f"{n}.csv", index_col=0) for n in ("anchors", "ranges"))
    shuffled = pd.read_csv(EXAMPLES / f"{form}.csv").sample(frac=1, random_state=0).iloc[:, ::-1]

    found = table_in(run(shuffled.to_csv(index=False), anchors.to_csv(), "--sigma 0.15"))

    expected = locate(anchors, wide, 0.15).to_frame().replace({"outliers": {"": None}})
    found = found.set_index("tag").loc[wide.index]
    assert found.status.tolist() == expected.status.tolist()
    assert found.outliers.fillna("").tolist() == expected.outliers.fillna("").tolist()
    numbers = expected.select_dtypes("number").columns
    assert found[numbers].values == pytest.approx(expected[numbers].values, abs=1e-4, nan_ok=True)


def test_ids_stay_as_typed_and_doubts_are_said(run):
    result = run(WIDE + "008,5,,NA,5\n", flags="--sigma 0.1 --plot map.svg")

    assert result.stdout.splitlines()[1].startswith("007,3.0,4.0,ok,")
    assert result.stdout.splitlines()[2].startswith("008,,,too_few_ranges,")
    assert "1 ok, 1 too_few_ranges. Only 'ok' is a fix" in result.stderr
    assert "1 of 2 tags fixed" in Path("map.svg").read_text()


def test_a_long_table_has_a_fix_for_each_time_and_a_sigma_for_each_range(run):
    rows = [f"t,{time},{anchor},5,{time / 10}" for anchor in "ABCD" for time in (1, 2)]

    found = table_in(run("\n".join(["tag_id,time,anchor_id,range (m),sigma", *rows])))

    assert found.time.tolist() == [1, 2]
    assert found.std_x.tolist() == pytest.approx([0.1 / 1.2, 0.2 / 1.2])


def test_each_file_has_its_own_settings_and_a_height_is_kept(run):
    anchors = "Name;X;Y;Z;sigma\n" + "".join(
        f"{row.replace(',', ';')};13,500;0,1\n" for row in ANCHORS.split()[1:]
    )

    found = table_in(run(WIDE.replace("5", "13"), anchors, "--anchors-decimal , --height 1.5"))

    assert found[["X", "Y", "Z", "std_X"]].values[0] == pytest.approx([3, 4, 1.5, 1.3 / 6], 1e-5)


def test_a_row_of_totals_is_no_tag(run):
    result = run(WIDE + "008,5,5,5,5\n009,5,5,5,5\nTotal,15,15,15,15\n")

    assert table_in(result).tag.tolist() == [7, 8, 9]
    assert "line 5 sums up the other rows" in result.stderr


def test_a_bound_chooses_between_mirror_images(run):
    found = table_in(run("a,b\n5,5\n", flags="--sigma 0.1 --bound y=0:"))

    assert found[["x", "y"]].values[0] == pytest.approx([3, 4])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ranges": WIDE + "t,5,-1,5,5\n"}, "line 3, column 'b': the range -1 is negative"),
        ({"ranges": WIDE + "t,5,far,5,5\n"}, "line 3, column 'b': 'far' is not a number"),
        ({"ranges": "tag,a,b,c,e\nt,5,5,5,5\n"}, "Unknown anchor 'e' in the header"),
        ({"ranges": "tag,p,q\nt,5,5\n"}, "no column is named for an anchor"),
        ({"ranges": "tag,anchor,range\nt,a,5\nt,e,5\n"}, "line 3, column 'anchor': Unknown anchor"),
        ({"ranges": "tag,anchor,range\nt,a,5\nt,a,6\n"}, "line 3: 't' already has a range to 'a'"),
        ({"ranges": "tag,anchor,rssi\nt,a,5\n"}, "needs 'tag' and 'range'"),
        ({"anchors": "anchor,x,y,z\na,0,0,1\nb,6,0,\n"}, "line 3, column 'z': this anchor has two"),
        ({"anchors": ANCHORS + "a,1,1\n"}, "'a' is listed twice"),
        ({"anchors": "anchor,lat,lon\na,50,8\n"}, "in degrees"),
        ({"flags": "--height 1"}, "--height needs three dimensions"),
        ({"flags": "--bound x"}, "AXIS=LOW:HIGH"),
        ({"flags": "-o a.csv"}, "also an input"),
    ],
)
def test_bad_input_is_named(change, message, run):
    result = run(**change)

    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_the_maps_outline_is_the_95_percent_region():
    fixes = locate([[0, 0], [6, 0], [9, 8]], [5, 5, 52**0.5], 0.1)

    ax = plot_positions(fixes, ax=Figure().subplots())

    offsets = ax.collections[0].get_paths()[0].vertices - [3, 4]
    apart = (offsets @ np.linalg.inv(fixes.covariances[0]) * offsets).sum(axis=1)
    assert apart == pytest.approx(5.9915, rel=1e-4)


@needs_solver("scip")
def test_the_benchmark_runs_at_a_small_size():
    names = runpy.run_path(ROOT / "examples" / "benchmarks" / "positioning.py")
    layouts = {"hall": names["DEVELOPMENT"]["hall, 8"]}

    def row(part, n_tags):
        return names["main"](part, layouts, n_tags).iloc[0]

    assert row("accuracy", 500)["p95 / told"] < 1.2
    assert row("global", 1)[["tags", "SCIP better"]].tolist() == [1, 0]
    assert row("speed", 5)["ratio"] > 0
    assert row("memory", 5)["result's MB"] > 0
