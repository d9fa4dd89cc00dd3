import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from optmlm import datasets
from tests.support import table_in

ARCS, Y = datasets.block_model([80] * 3, 0.01 + np.roll(np.eye(3), 1, 1), 12, directed=True)
NAMES = np.array(["rock", "scissors", "paper"])[Y]
FILES = "--edges e.csv --labels l.csv"


@pytest.fixture
def cli(cli):
    pd.DataFrame(np.transpose(ARCS.nonzero()), columns=["source", "target"]).to_csv(
        "e.csv", index=False
    )
    labels = pd.Series(NAMES[:45], name="label").rename_axis("node")
    labels[0] = next(name for name in NAMES if name != NAMES[0])
    labels.to_csv("l.csv")
    return cli


def test_a_round_of_the_labelling_loop(cli):
    result = cli(f"transduce {FILES} --directed --next 4 --suspects s.csv --diagnostics d.json")

    found, report = table_in(result).set_index("node"), json.loads(Path("d.json").read_text())
    assert (found.label.sort_index() == NAMES)[45:].mean() > 0.97
    assert found.next.dropna().sort_values().index.tolist() == list(
        map(int, report["next_to_label"])
    )
    assert set(found.status[found.next.notna()]) == {"inferred"}
    assert pd.read_csv("s.csv").loc[0, ["node", "suggested"]].tolist() == [0, NAMES[0]]
    assert report["coupling"]["rock"]["scissors"] > 2 > report["coupling"]["scissors"]["rock"]
    assert "Method: bethe" in result.stderr
    assert "Expected accuracy" in result.stderr


def test_an_earlier_output_is_a_start(cli):
    datasets.moons_table()[0].to_csv("moons.csv", index=False)
    command = "transduce moons.csv --target label --json"
    fresh = json.loads(cli(f"{command} -o first.csv").stdout)

    resumed = json.loads(cli(f"{command} -o second.csv --start first.csv").stdout)

    assert resumed["iterations"] < fresh["iterations"]
    assert pd.read_csv("second.csv").label.equals(pd.read_csv("first.csv").label)
    assert "takes an earlier output" in cli(f"{command} --start moons.csv").stderr


def test_features_are_matched_by_node_and_the_labels_column_is_none(cli):
    table = pd.DataFrame({"node": range(240), "label": NAMES, "noise": np.arange(240) % 7})
    table[::-1].to_csv("useless.csv", index=False)
    table.assign(colour=Y).sample(frac=1, random_state=0).to_csv("useful.csv", index=False)

    pd.DataFrame({"source": range(239), "target": range(1, 240)}).to_csv("e.csv", index=False)

    def accuracy(flags):
        found = table_in(cli(f"transduce {FILES} --features {flags}"))
        return (found.set_index("node").label.sort_index() == NAMES)[45:].mean()

    assert accuracy("useless.csv") < 0.8 < 0.97 < accuracy("useful.csv --text colour")


def test_a_graph_is_evaluated_on_held_out_labels(cli):
    report = json.loads(cli(f"evaluate {FILES} --directed --json --plot p.png").stdout)

    assert report["summary"] == [{"held_out": 45, "accuracy": pytest.approx(44 / 45)}]
    assert report["expected"]["low"] > 0.8
    assert Path("p.png").stat().st_size
    assert "applies to a graph" in cli("evaluate l.csv --target label --directed").stderr
    assert "not both" in cli(f"evaluate {FILES} --directed --undirected").stderr


def test_splits_are_refused_for_a_graph(cli):
    assert "--splits applies to a table" in cli(f"evaluate {FILES} --directed --splits 10").stderr


EDGES = "source,target\nå,b\nb,c\nc,d\n"
TABLES = {
    "--labels": "node;label\nå;x\nd;z\n",
    "--features": "node;size;day\nå;1,5;2024-02-01\nb;2,5;2024-03-01\nc;3,5;2024-04-01\nd;4,5;\n",
    "--anchors": "anchor;x;y\nå;0;0\nb;6,5;0\nc;0;8,5\n",
}


@pytest.mark.parametrize(
    ("table", "saved", "value"),
    [
        *((table, lambda text: text.encode("cp1252"), "cp1252") for table in TABLES),
        *((table, lambda text: text.replace(";", ":").encode(), ":") for table in TABLES),
        ("--features", lambda text: text.replace(",5", ",500").encode(), ","),
        ("--anchors", lambda text: text.replace(",5", ",500").encode(), ","),
        ("--features", lambda text: re.sub(r"2024-(..)-01", r"01/\1/2024", text).encode(), "dmy"),
    ],
)
def test_the_flag_that_a_message_names_reaches_that_file(cli, table, saved, value):
    for name, text in (TABLES | {"--edges": EDGES, "--ranges": "å,b,c\n5,5.3,5.4\n"}).items():
        Path(name[2:]).write_text(text, encoding="utf-8")
    command = "transduce --edges edges --labels labels --features features"
    command = "locate ranges --anchors anchors" if table == "--anchors" else command
    clean = table_in(cli(command))
    Path(table[2:]).write_bytes(saved(TABLES[table]))

    flag = re.search(rf"{table}-[a-z-]+", cli(command).stderr)[0]

    pd.testing.assert_frame_equal(table_in(cli(f"{command} {flag} {value}")), clean)


@pytest.mark.parametrize("verb", ["transduce", "evaluate"])
def test_the_edges_flags_reach_the_features(cli, verb):
    table = pd.DataFrame({"node": range(240), "größe": 1 + Y / 8})
    table.to_csv("clean.csv", index=False)
    table.to_csv("f.csv", index=False, sep=";", decimal=",", float_format="%.3f", encoding="cp1252")

    found = cli(f"{verb} {FILES} --features f.csv --encoding cp1252 --decimal ,")

    assert found.exit_code == 0
    assert found.stdout == cli(f"{verb} {FILES} --features clean.csv").stdout


def test_an_accent_matches_however_it_is_composed(cli):
    command = "transduce --edges e.csv --labels l.csv --features f.csv"
    found = []
    for letter in ("å", "a\u030a"):
        for name, text in {"l.csv": TABLES["--labels"], "f.csv": TABLES["--features"]}.items():
            Path(name).write_text(text.replace("å", letter), encoding="utf-8")
        Path("e.csv").write_text(EDGES, encoding="utf-8")
        found.append(table_in(cli(command)))

    pd.testing.assert_frame_equal(*found)


def test_evaluate_takes_the_feature_tables_own_flags_and_only_with_that_table(cli):
    table = pd.DataFrame({"node": range(240), "größe": 1 + Y / 8})
    table.to_csv("clean.csv", index=False)
    table.to_csv("f.csv", index=False, encoding="utf-16")

    found = cli(f"evaluate {FILES} --features f.csv --features-encoding utf-16")

    assert found.exit_code == 0
    assert found.stdout == cli(f"evaluate {FILES} --features clean.csv").stdout
    assert "--features-sheet does not apply" in cli(f"evaluate {FILES} --features-sheet a").stderr
