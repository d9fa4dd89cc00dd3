"""Every file here holds the path a -1- b -3- c, so b is of c's class with a share of 3/4."""

from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse

from optmlm.cli.graph.graph_files import read_graph
from tests.support import table_in

EDGES = "source target weight\na b 1\nb c 3\n"
GML = """graph [ {} node [ id 0 label "a" kind "x" ] node [ id 1 label "b" ]
node [ id 2 label "c" kind "z" ] edge [ source 0 target 1 ] edge [ source 1 target 2 weight 3 ] ]"""
VERTICES = '% a comment\n*Vertices 3\n1 "a"\n2 "b"\n3 "c"\n'
MATRIX = "%%MatrixMarket matrix coordinate "
NODES = '<node id="a"/><node id="b"/><node id="c"/>'
HEAVY = '<edge source="b" target="c"><data key="weight">3</data></edge>'
LIGHT = '<edge source="a" target="b"><data key="weight">1</data></edge>'
KEY = '<key id="weight" for="edge" attr.name="weight" attr.type="double"/>'


def graphml(keys, body):
    return (
        f'<graphml xmlns="http://graphml.graphdrawing.org/xmlns">{keys}'
        f'<graph edgedefault="undirected">{body}</graph></graphml>'
    )


@pytest.fixture
def cli(cli):
    Path("l.csv").write_text("node,label\na,x\nc,z\n")
    return lambda flags: cli(f"transduce --method label_propagation {flags}")


def share_of(result, node="b"):
    table = table_in(result)
    return table.set_index(table.columns[0]).confidence[node]


@pytest.mark.parametrize(
    ("name", "text", "flags"),
    [
        ("e.txt", EDGES, ""),
        ("e.txt", EDGES, "--separator ' '"),
        ("e.txt", "# Nodes: 3 Edges: 2 of them\n" + EDGES, ""),
        ("e.csv", "from;to;weight\na;b;1,0\nb;c;3\n", "--separator ';' --decimal ,"),
        ("e.csv", "from,to,weight\na,b,1\nb,c,2\nc,b,1\n", "--undirected"),
        ("g.gml", GML.format(""), ""),
        ("g.gml", GML.format("directed 1"), "--undirected"),
        (
            "g.gml",
            GML.format("").replace("1 ] edge", "1 weight 1e-05 ] edge").replace("3", "3E-5"),
            "",
        ),
        ("g.gml", GML.format('comment "2e5 graph ["').replace("3", "0.3D+01"), ""),
        ("g.gml", GML.format("edge [ source 2 target 1 ]").replace("3", "2"), ""),
        ("g.net", VERTICES + "*Matrix\n0 0.5 0\n0.5 0 1.5\n0 1.5 0\n", ""),
        ("g.net", VERTICES + "*Matrix\n0 0.5 0\n0 0 1e0\n0 .5 0\n", "--undirected"),
        ("g.net", '*Vertices 3\n2 "b"\n1 "a"\n3 "c"\n*Matrix\n0 1 0\n1 0 3\n0 3 0\n', ""),
        ("g.net", "*Network n\n" + VERTICES + "*Edges\n1 2 c Blue\n2 3 0.3D+01\n", ""),
        ("g.net", '*Vertices 3 1\n1 "b"\n2 "a"\n3 "c"\n*Edges\n1 2\n1 3 3\n', ""),
        (
            "g.graphml",
            graphml(KEY, NODES + LIGHT + 3 * HEAVY.replace("3", "1")).replace(
                "<edge", '<edge id="e"'
            ),
            "",
        ),
        (
            "g.graphml",
            graphml(KEY + '<key id="weight" for="node" attr.name="size"/>', NODES + LIGHT + HEAVY),
            "",
        ),
        ("g.net", VERTICES + "*Arcs\n*Edges\n1 2 1\n\n2 3 3\n", ""),
        ("g.net", VERTICES + "*Matrix\n0 1 0\n1 0 3\n0 3 0\n", ""),
        ("g.graphml", graphml('<key id="weight" for="edge"/>', NODES + LIGHT + HEAVY), ""),
        (
            "g.graphml",
            graphml(
                '<key id="weight" for="all" attr.type="double"><default>3</default></key>',
                f'{NODES}{LIGHT}<edge source="b" target="c"/>',
            ),
            "",
        ),
        (
            "g.graphml",
            graphml(
                KEY,
                f'<node id="a"/><node id="g"><graph><node id="b"/><node id="h"><graph>'
                f'<node id="c"/>{HEAVY}</graph></node></graph></node>{LIGHT}',
            ),
            "",
        ),
    ],
)
def test_each_format_gives_the_same_graph(cli, name, text, flags):
    Path(name).write_text(text)

    assert share_of(cli(f"--edges {name} --labels l.csv {flags}")) == pytest.approx(0.75)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("g.mtx", MATRIX + "real symmetric\n3 3 2\n2 1 1\n3 2 3\n"),
        ("g.mtx", MATRIX + "real symmetric\n% 1,5\n3 3 2\n2 1 +1.5D-03\n3 2 0.45d-2\n"),
        ("g.mtx", MATRIX + "integer symmetric\n3 3 2\n2 1 1e1\n3 2 30\n"),
        ("g.mtx", MATRIX + "pattern symmetric\n3 3 4\n2 1\n3 2\n3 2\n3 2\n"),
        ("g.mtx", "%%MatrixMarket matrix array real symmetric\n3 3\n0\n1\n0\n0\n.3D1\n0\n"),
        ("g.net", "*Vertices 3\n*Edges\n1 2 1\n2 3 3\n"),
    ],
)
def test_nodes_without_names_count_from_one(cli, name, text):
    Path(name).write_text(text)
    Path("l.csv").write_text("node,label\n1,x\n3,z\n")

    assert share_of(cli(f"{name} --labels l.csv"), 2) == pytest.approx(0.75)


@pytest.mark.parametrize(
    ("attribute", "flags", "node"),
    [("label", "", "nb"), ("x", "-t x --id label", "b"), ("label", "--labels l.csv", "b")],
)
def test_yeds_drawing_overwrites_no_attribute(cli, attribute, flags, node):
    keys = f'<key id="k" for="node" attr.name="{attribute}"/>'
    keys += '<key id="g" for="node" yfiles.type="nodegraphics"/>'
    data = '<data key="k">{}</data>'
    nodes = "".join(
        f'<node id="n{name}">{label and data.format(label)}'
        '<data key="g"><ShapeNode xmlns="http://www.yworks.com/xml/graphml">'
        f'<Geometry x="0" y="0"/><NodeLabel>{name}</NodeLabel></ShapeNode></data></node>'
        for name, label in zip("abc", ["x", "", "z"], strict=True)
    )
    edges = (LIGHT + HEAVY).replace('source="', 'source="n').replace('target="', 'target="n')
    Path("g.graphml").write_text(graphml(KEY + keys, nodes + edges))

    result = cli(f"g.graphml {flags}")

    assert share_of(result, node) == pytest.approx(0.75)
    assert sorted(table_in(result).iloc[:, 1]) == ["x", "z", "z"]


def test_labels_may_be_an_attribute_in_gml(cli):
    Path("g.gml").write_text(GML.format(""))

    assert share_of(cli("g.gml --target kind")) == pytest.approx(0.75)
    assert "these are names" in cli("g.gml").stderr


@pytest.mark.parametrize("flags", ["--labels l.csv --id name", "--labels l.csv", "--id name"])
def test_igraphs_nodes_go_by_their_names(cli, flags):
    keys = "".join(f'<key id="{n}" for="node" attr.name="{n}"/>' for n in ("name", "label"))
    nodes = "".join(
        f'<node id="n{name}"><data key="name">{name}</data><data key="label">{label}</data></node>'
        for name, label in zip("abc", ["x", "", "z"], strict=True)
    )
    edges = (LIGHT + HEAVY).replace('source="', 'source="n').replace('target="', 'target="n')
    Path("g.graphml").write_text(graphml(KEY + keys, nodes + edges))

    assert share_of(cli(f"g.graphml {flags}")) == pytest.approx(0.75)


@pytest.mark.parametrize(
    ("sheets", "flags"),
    [("Edges Nodes", ""), ("Edges Nodes", "--sheet Edges"), ("A B", "--sheet A --labels-sheet B")],
)
def test_one_workbook_may_hold_the_edges_and_the_labels(cli, sheets, flags):
    edges = pd.DataFrame({"source": ["a", "b"], "target": ["b", "c"], "weight": [1, 3]})
    with pd.ExcelWriter("g.xlsx") as writer:
        for table, sheet in zip((edges, pd.read_csv("l.csv")), sheets.split(), strict=True):
            table.to_excel(writer, sheet_name=sheet, index=False)

    assert share_of(cli(f"--edges g.xlsx --labels g.xlsx {flags}")) == pytest.approx(0.75)


@pytest.mark.parametrize(
    ("name", "text", "status", "message"),
    [
        ("e.csv", "ant;bee\na;b\nb;c\n", 0, "'ant' and 'bee' are taken for the header"),
        ("e.csv", "source,target\nvon,nach\na,b\nb,c\n", 0, "line 2: 'von' and 'nach'"),
        ("e.csv", "source,target\na,b\nB,c\n", 0, "'b' and 'B' count as two"),
        ("e.csv", "source,target\na,3\n3.0,c\n", 0, "'3' and '3.0' count as two"),
        ("g.gml", GML.format("directed 1"), 2, "--undirected"),
        ("e.csv", "Ends,,Size\nsource,target,weight\na,c,1\n", 2, "line 2 looks like the header"),
        ("g.net", "", 2, "is empty"),
        ("g.gml", "graph [", 2, "not valid GML"),
        ("g.net", VERTICES + "*Edgeslist\n1 2 3\n", 2, "*Edgeslist"),
        ("g.net", VERTICES.replace("b", "a") + "*Edges\n1 2\n", 2, "declares 3 vertices"),
        ("g.mtx", "%%MatrixMarket matrix coordinate real general\n2 3 0\n", 2, "square"),
        ("g.mtx", MATRIX + "real general\n2 2 1\n1 2 1,5\n", 2, "'1,5'"),
        ("g.mtx", MATRIX + "real general\n2 2 1\n1 2 1.5-103\n", 2, "'1.5-103'"),
        ("g.mtx", MATRIX + "pattern general\n2 2 1\n1 2 7\n", 2, "one pattern entry"),
        ("g.net", VERTICES + "*Edges\n1 2 0,5\n", 2, "'0,5'"),
        ("g.net", VERTICES + "*Edges\n1 4\n", 2, "declares 3 vertices"),
        ("g.graphml", graphml("", NODES + NODES), 2, "two nodes with the id 'a'"),
        ("g.graphml", graphml("<graph/>", NODES), 2, "holds 2 graphs"),
    ],
)
def test_what_may_lose_data_is_said_aloud(cli, name, text, status, message):
    Path(name).write_text(text)

    result = cli(f"--edges {name} --labels l.csv")

    assert message in result.stderr
    assert result.exit_code == status


def test_labels_that_are_one_number_are_pointed_out(cli):
    Path("e.txt").write_text(EDGES)
    Path("l.csv").write_text("node,label\na,1\nc,1.0\n")

    assert "'1' and '1.0' count as two" in cli("--edges e.txt --labels l.csv").stderr


def test_rs_missing_label_is_none(cli):
    Path("e.txt").write_text(EDGES)
    Path("l.csv").write_text('"node","label"\n"a","x"\n"b",NA\n"c","z"\n')

    assert share_of(cli("--edges e.txt --labels l.csv")) == pytest.approx(0.75)


@pytest.mark.parametrize("suffix", ["gml", "graphml", "net", "mtx"])
@pytest.mark.parametrize("seed", range(3))
def test_weights_of_any_size_come_back_as_written(tmp_path, suffix, seed):
    random, path = np.random.default_rng(seed), tmp_path / f"g.{suffix}"
    weights = random.integers(0, 3, (8, 8)) * 10.0 ** random.integers(-20, 20, (8, 8))
    if suffix == "mtx":
        io.mmwrite(path, sparse.coo_array(weights))
    else:
        write = getattr(nx, f"write_{suffix.replace('net', 'pajek')}")
        write(
            nx.from_numpy_array(weights, create_using=nx.DiGraph, nodelist=list("abcdefgh")), path
        )

    graph = read_graph(path, None, False, directed=True)

    assert nx.to_numpy_array(graph).tolist() == weights.tolist()
