"""`optmlm locate` on logs as devices write them, and its tables of offsets and surveyed tags."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from optmlm import locate
from optmlm.cli.positioning import rounds
from optmlm.datasets.ranges import ranging
from tests.support import table_in

ANCHORS = pd.DataFrame({"x": [0, 6, 6, 0], "y": [0, 0, 8, 8]}, pd.Index([*"abcd"], name="anchor"))
PATH = np.column_stack([np.linspace(1, 5, 10), np.linspace(2, 6, 10)])


def log(step=0.002, tag="t", start=0.0):
    """Ten rounds a second along the path, with `step` between the ranges of a round."""
    ranges = np.linalg.norm(PATH[:, None] - ANCHORS.to_numpy(), axis=2).ravel()
    times = (start + 0.1 * np.arange(10)[:, None] + step * np.arange(4)).ravel().round(4)
    return pd.DataFrame({"time": times, "tag": tag, "anchor": [*"abcd"] * 10, "range": ranges})


@pytest.fixture
def run(cli):
    def run(ranges, flags="", anchors=ANCHORS):
        ranges.to_csv("r.csv", index=False)
        anchors.to_csv("a.csv")
        return cli(f"locate r.csv --anchors a.csv {flags}")

    return run


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table,
        lambda table: log(step=0.025),
        lambda table: table.drop(columns="tag"),
        lambda table: table.drop([4, 11, 12, 22]),
        lambda table: table.sample(frac=1, random_state=0),
        lambda table: table.assign(frame=np.arange(40) // 4),
        lambda table: table.assign(time=(table.time * 1e9).round().astype(int) + 17 * 10**17),
        lambda table: table.assign(time=pd.to_datetime(table.time + 1.7e9, unit="s")),
        lambda table: table.assign(time=table.time.map("12:30:{:06.3f}".format)),
    ],
    ids=["plain", "no pause", "no tag", "losses", "shuffled", "frames", "ns", "dates", "clock"],
)
def test_ranges_with_their_own_times_are_grouped_into_rounds(change, run):
    found = table_in(run(change(log()), "--sigma 0.1")).sort_values("time")

    assert found[["x", "y"]].to_numpy() == pytest.approx(PATH, abs=1e-4)


def test_a_bad_first_time_is_refused_like_any_other(run):
    result = run(log().assign(time=lambda each: ["n/a", *each.time[1:]]))

    assert "line 2, column 'time': 'n/a' is not a number" in result.stderr


def test_a_window_is_in_seconds_and_overrules_the_log(run):
    table = log().assign(time=lambda each: each.time * 1000).rename(columns={"time": "time_ms"})

    assert [len(table_in(run(table, f"--window {w}"))) for w in (0.05, 0.003, 0)] == [10, 20, 40]


def test_rounds_that_the_device_stamped_stay_apart(run):
    hall = ranging(60, most_reflected=0, most_lost=0)
    long = hall.ranges.set_axis(np.arange(60) ** 2).rename_axis("time").stack().rename("range")

    found = run(long.groupby("time").sample(3, random_state=0).reset_index(), anchors=hall.anchors)

    assert len(table_in(found)) == 60


def test_a_log_in_time_order_is_held_a_part_at_a_time(run, monkeypatch):
    parts = [
        log(tag=tag, start=s + lag) for s in range(10) for tag, lag in (("t", 0), ("u", 0.003))
    ]
    monkeypatch.setattr("optmlm.cli.io.tables.CHUNK_ROWS", 37)
    monkeypatch.setattr(rounds, "FEWEST_LINES", 60)
    held, grouped = [], rounds._rounds
    monkeypatch.setattr(rounds, "_rounds", lambda *a: held.append(len(a[0])) or grouped(*a))

    found = table_in(run(pd.concat(parts).sort_values("time"), "--sigma 0.1 --offsets 0"))

    points = found.sort_values(["tag", "time"])[["x", "y"]].to_numpy()
    assert points == pytest.approx(np.tile(PATH, (20, 1)), abs=1e-4)
    assert max(held) < 200


@pytest.mark.parametrize(
    ("axes", "header", "size", "flags"),
    [
        (["x_m", "y_m"], "range (ft)", 0.3048, ""),
        (["x [metres]", "y"], "Distance_mm", 1e-3, ""),
        (["x", "y"], "range/cm", 0.01, "--unit m"),
        (["x_m", "y_m"], "range", 0.0254, "--unit in"),
    ],
)
def test_ranges_are_converted_to_the_anchors_unit(axes, header, size, flags, run):
    table = log().assign(range=lambda each: each.range / size).rename(columns={"range": header})

    found = table_in(run(table, f"--sigma 0.1 {flags}", ANCHORS.set_axis(axes, axis=1)))

    assert found.iloc[:, 2:4].to_numpy() == pytest.approx(PATH, abs=1e-4)


def test_each_column_of_a_wide_table_and_of_the_anchors_has_its_own_unit(run):
    anchors = pd.DataFrame({"x_m": ANCHORS.x, "y_cm": 100 * ANCHORS.y, "sigma_mm": 120})
    ranges = pd.DataFrame({"a (cm)": [500], "b_mm": 5000, "c [m]": 5, "d (ft)": 5 / 0.3048})

    found = table_in(run(ranges, anchors=anchors))

    assert found[["x_m", "y", "std_x_m"]].to_numpy()[0] == pytest.approx([3, 4, 0.1], abs=1e-4)


def test_a_slightly_negative_range_is_a_measurement(run):
    found = table_in(run(pd.DataFrame({"a": [-0.04], "b": 6, "c": 10, "d": 8}), "--sigma 0.05"))

    assert found.status[0] == "ok"
    assert found[["x", "y"]].to_numpy()[0] == pytest.approx([0, 0], abs=0.01)


@pytest.mark.parametrize("rows", [50_000, 40])
def test_surveyed_tags_calibrate_a_file_and_the_offsets_serve_the_next(rows, run, monkeypatch):
    monkeypatch.setattr("optmlm.cli.positioning.calibration.CHUNK_ROWS", 100)
    monkeypatch.setattr("optmlm.cli.io.tables.CHUNK_ROWS", rows)
    hall = ranging(100)
    ranges = hall.ranges + np.linspace(0, 1, 8)
    known = pd.DataFrame(hall.positions, ranges.index, ["x", "y"]).tail(25)
    known[::-1].to_csv("known.csv")

    first = run(ranges.reset_index(), "--known known.csv --save-offsets o.csv", hall.anchors)
    later = run(ranges[:1].reset_index(), "--offsets o.csv", hall.anchors)

    expected = locate(hall.anchors, ranges, known=known).to_frame()[["x", "y", "std_x"]]
    assert table_in(first)[expected.columns].values == pytest.approx(expected.values, abs=1e-4)
    assert table_in(later)[["x", "y"]].values[0] == pytest.approx(expected.values[0, :2], abs=1e-4)
    assert "25 fix(es) are surveyed" in first.stderr


@pytest.mark.parametrize(("known", "count"), [("tag,x,y\nt,3,4", 10), ("time,x,y\n0.10,3,4", 1)])
def test_surveyed_rows_are_matched_by_the_columns_that_they_have(known, count, run):
    Path("k.csv").write_text(known)

    assert f"{count} fix(es) are surveyed" in run(log(), "--known k.csv").stderr


@pytest.mark.parametrize(
    ("header", "flags", "other", "message"),
    [
        ("range (ft)", "", "", "'range (ft)' is in ft, and the anchors' 'x' names no unit"),
        ("range (ns)", "", "", "'ns' in column 'range (ns)' is no unit of length"),
        ("range", "--unit mmm", "", "Unknown unit 'mmm'"),
        ("range", "--window -1", "", "--window must be 0 or more"),
        ("range", "--known k.csv", "tag,x,y\nu,1,1", "No row of k.csv names a fix"),
        ("range", "--known k.csv", "tag,x,y\nt,1,1\nt,2,2", "line 3, column 'tag': this fix is"),
        ("range", "--known k.csv", "tag,x,y\nt,1,", "line 2, column 'y': this position lacks"),
        ("range", "--known k.csv", "x,y\n1,1", "says which fixes are surveyed"),
        ("range", "--offsets k.csv", "anchor,offset\ne,1", "line 2, column 'anchor': Unknown"),
        ("range", "--offsets k.csv", "anchor,bias\na,1", "needs columns anchor and offset"),
    ],
)
def test_bad_input_is_named(header, flags, other, message, run):
    Path("k.csv").write_text(other)

    result = run(log().rename(columns={"range": header}), flags)

    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
