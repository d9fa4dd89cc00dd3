import numpy as np
import pandas as pd
import pytest

from optmlm import InputError
from optmlm.cli.flags import Dialect
from optmlm.cli.io import tables
from optmlm.cli.io.tables import Table

CLEAN = [[1200.5, 2.0], [-0.25, 30.0], [7.0, 1e-3]]


@pytest.fixture(params=["typed by pandas", "as text"])
def read(tmp_path, request):
    def read(content, **dialect):
        path = tmp_path / "t.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        table = Table(path, Dialect(**dialect))
        if request.param == "typed by pandas":
            table.expect_numbers([table.column("floor area"), table.column("y")])
        chunks = (table.numbers(chunk, ["floor area", "y"]) for chunk in table.chunks())
        return [row for chunk in chunks for row in chunk.to_numpy().tolist()]

    return read


@pytest.mark.parametrize(
    "text",
    [
        "floor area,y\n1200.5,2\n-0.25,30\n7,1e-3\n",
        "\ufefffloor area,y\r\n1200.5,2\r\n-0.25,30\r\n7,1e-3",
        "floor area,y\r1200.5,2\r-0.25,30\r7,1e-3\r",
        "floor area;y\n1200,5;2\n-0,25;30\n7;0,001\n",
        "floor area;y\n1.200,5;2\n-0,25;30\n7;1,0E-03\n",
        "floor area\ty\n1200.5\t2\n-0.25\t30\n7\t0.001\n",
        'floor area,y\n"1,200.5","2"\n−0.25, 30 \n+7,.001\n',
        ' Y , Floor_Area ,note\n2,1200.5,a\n30,-0.25,"b,\nc"\n0.001,7\n',
        "Survey\n\nfloor area,y\n\n1200.5,2\n,\n-0.25,30\n7,0.001\n\n",
        "sep=;\nfloor area;y;\n1200.5;2;\n-0.25;30;\n7;0.001;\n",
        "floor area,y,\n1200.5,2,a\n-0.25,30,b\n7,0.001,c\n",
        ",floor area,y\n0,1200.5,2\n1,-0.25,30\n2,7,0.001\n",
    ],
)
def test_a_table_as_people_save_it_reads_like_a_clean_one(read, text):
    assert read(text) == CLEAN


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("floor area,y\n", "no rows"),
        ("floor area,y\n1,2\n\n3,n/a\n", "line 4, column 'y': 'n/a' is not a number"),
        ('floor area,y,z\n1,2,"a\nb"\n3,,c\n', "line 4, column 'y': the cell is empty"),
        ("floor area,y\n1,nan\n", "'nan' is not a number"),
        ("floor area,y\n1,inf\n", "'inf' is too large"),
        ("floor area,y\n1,True\n2,False\n", "line 2, column 'y': 'True' is not a number"),
        ("floor area,y\n1,2\n3\n", "line 3, column 'y': the cell is empty"),
        ("floor area,y\n0,1,2\n1,3,4\n", "line 2 has 3 cells"),
        ("floor area,y\n1,1_0\n", "'1_0' is not a number"),
        ("floor area,y\n1,1e20\n", "line 2, column 'y': '1e20' is too large"),
        ("floor area,y\n1,2\n3,4\n5,6,7\n", "line 4 has 3 cells"),
        ('floor area,y\n1,2\n3,"4\n5,6\n', "line 3: a quote is never closed"),
        ('floor area,y,z\n1,2,"5 in\n3,4,"6 in" wide\n', "line 2: .*Check the quotes"),
        ('floor area,y\n"1,5",2\n"1.234",3\n', "line 3, column 'floor area'.*--decimal"),
        ("floor area,y,y\n1,2,3\n", "2 columns named 'y'"),
        ("floor areas,y\n1,2\n", "Did you mean 'floor areas'"),
        ("1,2\n3,4\n", "add a header"),
        ("floor area y\n1 2\n", "--separator"),
        ("floor area;y\n1.234;2\n", "line 2, column 'floor area'.*--decimal"),
        ("floor area;y\n1,5;2.5\n", "line 2, column 'y'.*--decimal"),
        ("floor area,y,é\n1,2,3\n".encode("cp1252"), "--encoding"),
        ("floor area,y\n1,2\n".encode("utf-16-le"), "--encoding"),
    ],
)
def test_a_bad_or_ambiguous_table_is_refused_with_its_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_an_empty_row_among_the_data_is_mentioned(read, capsys):
    read("floor area,y\n1,2\n,\n3,4\n\n")

    assert "empty rows are left out, the first at line 3" in capsys.readouterr().err


def test_flags_settle_what_the_file_leaves_open(read):
    assert read("floor area;y\n1.234;2\n", decimal=",") == [[1234, 2]]
    assert read("floor area;y\n1.234;2\n", decimal=".") == [[1.234, 2]]
    assert read("floor area:y\n1:2\n", separator=":") == [[1, 2]]
    assert read("a,b\nfloor area,y\n1,2\n", header_line=2) == [[1, 2]]
    assert read("floor area,y\n1,2\n".encode("utf-16"), encoding="utf-16") == [[1, 2]]


def test_the_decimal_mark_holds_from_chunk_to_chunk(read, monkeypatch):
    monkeypatch.setattr(tables, "CHUNK_CELLS", 2)

    assert read("floor area\ty\n1,5\t2\n1.234\t3\n") == [[1.5, 2], [1234, 3]]


def test_a_mark_that_one_column_shows_holds_for_the_others(read):
    rows = read("floor area\ty\n" + "1\t2\n" * 300 + "1.234\t1,5\n")

    assert rows[-1] == [1234, 1.5]


@pytest.mark.parametrize("chunk_cells", [3, 6, 9, 1000])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_lines_are_counted_past_blanks_and_long_cells(read, monkeypatch, chunk_cells, end):
    monkeypatch.setattr(tables, "CHUNK_CELLS", chunk_cells)
    text = 'floor area,y,z\n1,2,a\n3,4,"b\n\nc"\n\n5,6,d\n7,8,"e\nf"\n9,x,g\n'

    with pytest.raises(InputError, match="line 10, column 'y': 'x' is not a number"):
        read(text.replace("\n", end))


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_long_file_loses_no_row_where_its_blocks_meet(read, monkeypatch, end):
    monkeypatch.setattr(tables, "CHUNK_ROWS", 23)
    notes = np.random.default_rng(0).choice(["a", "é" * 30, '"b\nc"'], 600, p=[0.8, 0.18, 0.02])
    text = "floor area,y,z\n" + "".join(f"{k},{k / 2},{note}\n" for k, note in enumerate(notes))

    assert read(text.replace("\n", end)) == [[k, k / 2] for k in range(600)]
    with pytest.raises(InputError, match=f"line {text.count(chr(10)) + 1}, column 'y'"):
        read(f"{text}1,x,a".replace("\n", end))


@pytest.mark.parametrize("form", [{}, {"sep": ";", "decimal": ","}])
def test_floats_are_read_to_the_last_digit(read, form):
    random = np.random.default_rng(0)
    values = random.normal(size=(2000, 2)) * 10.0 ** random.integers(-300, 18, (2000, 2))
    text = pd.DataFrame(values, columns=["floor area", "y"]).to_csv(index=False, **form)

    assert read(text) == values.tolist()


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_expected_numbers_come_typed_and_the_rest_as_written(tmp_path, kind):
    written = pd.DataFrame({"id": [2**60 + 1, 7], "code": ["007", "NA"], "x": [0.1, None]})
    getattr(written, f"to_{kind}")(tmp_path / f"t.{kind}", index=False)
    table = Table(tmp_path / f"t.{kind}", Dialect())
    table.expect_numbers(["x"])

    [chunk] = table.chunks()

    assert chunk.loc[2].tolist() == [str(2**60 + 1), "007", 0.1]
    assert chunk.loc[3, "code"] == "NA"
    with pytest.raises(InputError, match="line 3, column 'x': the cell is empty"):
        table.numbers(chunk, ["x"])
