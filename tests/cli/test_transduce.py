import io
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import highspy
import networkx as nx
import numpy as np
import pandas as pd
import pytest

from optmlm import datasets
from tests.support import OPTMLM, ROOT, table_in

POINTS = "id,x,label\n01,0,007\n02,1,\n03,2,\n04,10,NA\n05,11,\n06,12,\n"
EDGES = "source,target,weight\n007,7,1\n7,NA,3\nx,y,1\n"
LABELS = "node,label\n007,a\nNA,b\n"
GRAPH = "transduce --edges edges.csv --labels labels.csv"


@pytest.fixture
def cli(cli):
    shutil.copytree(ROOT / "examples" / "graphs", "examples")
    for name, text in {"points": POINTS, "edges": EDGES, "labels": LABELS}.items():
        Path(f"{name}.csv").write_text(text)
    return cli


def cells_in(result):
    assert result.exit_code == 0, result.stderr
    return pd.read_csv(io.StringIO(result.stdout), dtype=str, keep_default_na=False)


def test_a_tables_ids_and_labels_stay_as_typed(cli):
    found = cells_in(cli("transduce points.csv --target label --id id -k 2"))

    assert found.id.tolist() == ["01", "02", "03", "04", "05", "06"]
    assert found.label.tolist() == 3 * ["007"] + 3 * ["NA"]
    assert found.status.tolist() == 2 * ["given", "inferred", "inferred"]


def test_an_edge_list_gives_labels_confidences_and_diagnostics(cli):
    result = cli(f"{GRAPH} --method label_propagation --probabilities --diagnostics d.json")

    found, report = cells_in(result).set_index("node"), json.loads(Path("d.json").read_text())
    assert found.label.to_dict() == {"007": "a", "NA": "b", "7": "b", "x": "", "y": ""}
    assert float(found.confidence["7"]) == float(found.probability_b["7"]) == pytest.approx(0.75)
    assert found.loc["x"].tolist() == ["", "", "unreached", "", ""]
    assert (report["converged"], report["unreached"]) == (True, ["x", "y"])
    assert "2 nodes are unreached" in result.stderr


@pytest.mark.parametrize("locale_encoding", ["ascii", "cp1252"])
def test_standard_output_is_utf8_as_a_written_file_is(cli, locale_encoding):
    Path("labels.csv").write_text("node,label\n007,café\nNA,東京\n", encoding="utf-8")
    command = [*OPTMLM, *GRAPH.split()]
    environment = os.environ | {"PYTHONIOENCODING": locale_encoding}

    piped = subprocess.run(command, env=environment, capture_output=True, check=True)

    labels = pd.read_csv(io.BytesIO(piped.stdout), encoding="utf-8").label
    assert set(labels.dropna()) == {"café", "東京"}


def test_graphml_gives_what_its_edge_list_gives(cli):
    listed = cells_in(cli("transduce --edges examples/edges.csv --labels examples/labels.csv"))

    marked_up = cells_in(cli("transduce examples/network.graphml"))

    expected = {f"{node:03}": ["red", "green", "blue"][node // 12] for node in range(36)}
    assert listed.set_index("node").label.to_dict() == expected
    assert marked_up.set_index("node").label.to_dict() == expected


def test_graphml_attributes_are_read_as_other_programs_write_them(cli):
    network = nx.Graph([("a", "b", {"Weight": 1}), ("b", "c", {"Weight": 3})])
    nx.set_node_attributes(network, {"a": 1.0, "c": 2.0}, "Label")
    nx.write_graphml(network, "g.xml")

    assert cells_in(cli("transduce g.xml")).Label.tolist() == ["1", "2", "2"]


def test_what_may_be_a_slip_is_mentioned(cli):
    Path("edges.csv").write_text(EDGES + "007,7,1\n")

    assert "listed again counts once. The first is line 5" in cli(GRAPH).stderr
    assert "'id' counts as a feature" in cli("transduce points.csv -t label -k 2").stderr


def test_a_config_a_plot_and_a_saved_model_that_predicts(cli):
    found = table_in(
        cli("transduce examples/moons.csv -c examples/moons.toml --save m.optmlm --plot p.png")
    )

    predicted = table_in(cli("predict m.optmlm examples/moons.csv"))

    truth = datasets.moons_table()[1]
    assert (found.label == truth).mean() > 0.98
    assert (predicted.label == truth).mean() > 0.98
    assert Path("p.png").read_bytes().startswith(b"\x89PNG")


def test_text_features_are_encoded_and_an_incomplete_row_keeps_its_place(cli):
    rows = ["0,n,a", ".1,n,", ".2,n,", ",s,b", "0,s,", ".1,s,", ".2,s,b"]
    Path("t.csv").write_text("\n".join(["x,site,label", *rows]))
    command = "transduce t.csv -t label -k 2"

    filled, found = cli(command), cells_in(cli(f"{command} --drop-incomplete"))

    assert "filled with the mean and marked: x (1)" in filled.stderr
    assert cells_in(filled).status[3] == "given"
    assert "".join(found.label) == "aaabbbb"
    assert (found.status[3], found.confidence[3]) == ("incomplete", "")


@pytest.mark.parametrize("mark", ["-1", "-1.0"])
def test_minus_one_is_a_class_with_a_warning_unless_it_is_named_as_the_mark(cli, mark):
    Path("t.csv").write_text(POINTS.replace(",\n", f",{mark}\n"))
    command = "transduce t.csv -t label --id id -k 2"

    assert "--unlabelled=-1" in cli(command).stderr
    assert set(cells_in(cli(f"{command} --unlabelled=-1")).label) == {"007", "NA"}


def test_a_solve_that_does_not_converge_writes_its_diagnostics_and_no_labels(cli):
    result = cli(f"{GRAPH} --beta mean --max-iter 1 -o out.csv --diagnostics d.json")

    assert result.exit_code == 1
    assert json.loads(Path("d.json").read_text())["converged"] is False
    assert not Path("out.csv").exists()


@pytest.mark.parametrize(
    ("flags", "cut"), [("", 1), ("--relax", 1), ("--class-size b=:1", 3), ("--class-size a=4:", 3)]
)
@pytest.mark.parametrize("name", ["cut.lp", "cut.mps"])
def test_the_ground_state_is_exported(cli, name, flags, cut):
    assert cli(f"{GRAPH} --export {name} {flags}").exit_code == 0

    highs = highspy.Highs()
    highs.readModel(name)
    highs.run()
    assert highs.getObjectiveValue() == pytest.approx(cut)
    assert bool(len(highs.getLp().integrality_)) is (flags != "--relax")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("edges", EDGES + "7,007,2\n", "line 5: the edge .* another weight"),
        ("edges", EDGES + "7,z,-2\n", "line 5, column 'weight': -2 is negative"),
        ("edges", EDGES + "7,,2\n", "line 5, column 'target': the cell is empty"),
        ("edges", "007,7\n7,NA\n", "no header"),
        ("labels", LABELS + "07,a\n", "line 4, column 'node': '07' is not in the graph"),
        ("labels", "NA,b\n007,a\n", "no header"),
        ("edges", "edge,a,b,weight\n1,007,NA,1\n", "which of 'edge', 'a', 'b'"),
        ("labels", LABELS + "NA,a\n", "line 4.*already has another label"),
        ("labels", "node,label\n007,\n", "no labels"),
    ],
)
def test_a_bad_graph_file_is_named(cli, name, text, message):
    Path(f"{name}.csv").write_text(text)

    result = cli(f"{GRAPH} -o out.csv")

    assert result.exit_code == 2
    assert pd.Series(result.stderr).str.contains(message).all()
    assert not Path("out.csv").exists()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("transduce", "either a table"),
        ("transduce points.csv", "--target"),
        ("transduce --edges edges.csv", "--labels"),
        (f"{GRAPH} -k 3", "does not apply to a graph"),
        (f"{GRAPH} --method lgc --beta 3", "does not apply to method 'lgc'"),
        ("transduce examples/network.graphml --weight cost", "Unknown edge attribute 'cost'"),
        (f"{GRAPH} --relax", "without --export"),
        (f"{GRAPH} --class-prior a", "LABEL=SHARE"),
        (f"{GRAPH} -o labels.csv", "also an input"),
    ],
)
def test_a_wrong_command_is_named(cli, command, message):
    result = cli(command)

    assert (result.exit_code, message in result.stderr) == (2, True)


@pytest.mark.parametrize("seed", range(60))
def test_any_damage_to_a_file_gives_a_result_or_our_own_error(cli, seed):
    random = np.random.default_rng(seed)
    name, command = [
        ("edges.csv", GRAPH),
        ("labels.csv", GRAPH),
        ("points.csv", "transduce points.csv -t label --id id -k 2"),
        ("examples/network.graphml", "transduce examples/network.graphml"),
    ][seed % 4]
    content = bytearray(Path(name).read_bytes())
    for place in random.integers(len(content), size=1 + seed % 3):
        content[place] = random.choice(list(b'\n,;"-. 0e\xff'))
    Path(name).write_bytes(content)

    result = cli(command)

    if result.exit_code == 0:
        found = cells_in(result)
        given = found[found.status == "given"]
        assert len(given)
        typed = LABELS + content.decode()
        assert [label for label in given.iloc[:, 1] if label not in typed] == []
    else:
        assert (result.exit_code, result.stdout) == (2, "")
        assert re.search(r"^Error: .*\.(csv|graphml)", result.stderr, re.MULTILINE)
