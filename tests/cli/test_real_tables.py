"""Tables as they come: the command line gives the answers that Python gives on pandas' reading."""

from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from optmlm import MLMRegressor, load, save
from optmlm.cli.io import tables
from optmlm.cli.io.columns import training_data
from optmlm.cli.io.reader import Reader
from optmlm.cli.io.tables import Table
from optmlm.cli.settings import Dialect
from optmlm.config import DataTable
from optmlm.errors import InputError
from optmlm.preprocessing import UnseenValueWarning
from tests.support import table_in


@pytest.fixture
def read(cli):
    def read(text, name="t.csv", **dialect):
        if text:
            Path(name).write_text(text, encoding="utf-8")
        reader = Reader(Table(Path(name), Dialect(**dialect)), False)
        X, y, *_ = training_data(reader, DataTable(target=["y"]))
        return X.assign(y=y.y).astype(object).where(X.assign(y=1).notna(), None).to_dict("list")

    return read


def sales(n_rows, seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "order_id": random.permutation(n_rows) + 1000 * seed,
            "area": random.normal(100, 20, n_rows).round(2),
            "town": [f"town {code}" for code in random.integers(70, size=n_rows)],
            "roof": random.choice(["flat", "tiled"], n_rows),
            "sold": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(random.integers(900, size=n_rows), "D"),
            "pool": pd.array(random.random(n_rows) < 0.5, "boolean"),
        }
    )
    gaps = random.random(table.shape) < [0, 0.1, 0.1, 0.1, 0.1, 0.1]
    return table.mask(gaps), (table.area + random.normal(size=n_rows)).rename("y")


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_python_and_the_command_line_agree(cli, monkeypatch, suffix):
    monkeypatch.setattr(tables, "CHUNK_ROWS", 70)
    (X, y), new = sales(200, 1), sales(30, 2)[0].assign(roof=["thatched", "flat"] * 15)
    write = getattr(pd.DataFrame, f"to_{suffix.replace('xlsx', 'excel')}")
    write(X.assign(y=y), f"t.{suffix}", index=False)
    write(new.drop(columns="order_id"), f"new.{suffix}", index=False)
    save(model := MLMRegressor(20, random_state=0).fit(X, y), "python")
    with pytest.warns(UnseenValueWarning):
        expected = model.predict(new)

    fitted = cli(f"fit t.{suffix} -t y -k 20 -o shell")

    assert model.preprocessor_.summary() in fitted.stderr
    assert load("shell").preprocessor_.kinds == (
        ("id", "number", "category", "category", "date", "boolean")
    )
    for name in ("python", "shell"):
        result = cli(f"predict {name} new.{suffix}")
        assert table_in(result).y.tolist() == pytest.approx(expected, rel=1e-9)
        assert result.stderr.count("line 2, column 'roof': 'thatched'") == 1


def test_every_verb_takes_such_a_table(cli):
    X, y = sales(20, 1)
    X.assign(y=y.mask(y.index == 3)).to_csv("t.csv", index=False, na_rep="NA")

    said = cli("fit t.csv -t y -k 5 -o m").stderr

    assert "1 row(s) with no target left out: line 5" in said
    assert "'NA' is read as a gap" in said
    for verb in ("show", "explain", "compare --solver builtin", "export -o rows"):
        assert cli(f"{verb} m t.csv").exit_code == 0
    assert "of 19 rows" in cli("evaluate t.csv -t y -k 5 --splits 2").stderr


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (['"$427,600.00"', "$5", "($2.50)", "-$1"], [427600, 5, -2.5, -1]),
        (['"$1,200"', "$950", "30"], [1200, 950, 30]),
        (["14%", "0", "2.5 %"], [0.14, 0, 0.025]),
        (["1", "n/a", "", "?", "#N/A"], [1, None, None, None, None]),
        (["18-24", "25-34", "65+"], ["18-24", "25-34", "65+"]),
        (["1Fam", "1.5Fin", "2Story"], ["1Fam", "1.5Fin", "2Story"]),
        (["3", "many", "few"], ["3", "many", "few"]),
        (["01/02/2024", "13/02/2024"], ["2024-02-01T00:00:00", "2024-02-13T00:00:00"]),
        (["1/2/24 3:00 PM", "2/13/24"], ["2024-01-02T15:00:00", "2024-02-13T00:00:00"]),
        (["3 Jan 2024", "2024/1/4", "NA"], ["2024-01-03T00:00:00", "2024-01-04T00:00:00", None]),
        (["", "", "a"], [None, None, "a"]),
        (["0:30:00", ""], [pd.Timedelta(minutes=30), None]),
    ],
)
def test_ordinary_cells_are_read(read, monkeypatch, cells, expected):
    if "/" in cells[0] or not cells[0]:  # what settles these comes in a later chunk
        monkeypatch.setattr(tables, "CHUNK_ROWS", 1)

    assert read("x,y\n" + "".join(f"{cell},1\n" for cell in cells))["x"] == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x\ty\n850\t1\n950\t2\n1.200\t3\n1.400\t4\n", "line 4, column 'x'.*Pass --decimal"),
        ("x|y\n850|1\n1.200|3\n", "line 3, column 'x'.*Pass --decimal"),
        ("x,y\n01/02/2024,1\n", "line 2, column 'x'.*--date-order"),
        ("x,y\n13/02/2024,1\n02/13/2024,1\n", "line 3.*not a date with the day first"),
        ("x,y\n2024-02-30,1\n2024-02-01,1\n", "line 2.*not a date"),
        ("x,y\n14%,1\n14,2\n", "line 3.*not in the unit"),
        ("x,y\n$1,1\n€2,2\n", "line 3.*not in the unit"),
        ("a,b,c,y\n1,1,1 kg,1\n2,l2,2 kg,2\n3O,3,3 kg,3\n", "(?s)3 columns.*'3O'.*'l2'.*'1 kg'"),
        ("x,y\nm2,EUR\n1,2\n3,4\n", "(?s)line 2, column 'x'.*line 2, column 'y'"),
    ],
)
def test_what_is_ambiguous_or_mistyped_is_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_flag_settles_the_order_of_a_date(read):
    assert read("x,y\n01/02/2024,1\n", date_order="mdy")["x"] == ["2024-01-02T00:00:00"]


@pytest.mark.parametrize(
    "text",
    [
        "x y\n1.5 2\n3 4\n",
        "   x    y\n 1.5    2 \n   3    4\n",
        "x y\n1,5 2,0\n3,0 4,0\n",
        "# made by a program\n# x y\n1.5 2\n3 4\n",
        '"x" "y"\n"1" 1.5 2\n"2" 3 4\n',
        '"x","y"\n"a",1.5,2\n"b",3,4\n',
        "x\ty\n1\t1.5\t2\n2\t3\t4\n",
        "x,y\n1.5,2\n3,4\n\nSource: the census\n",
        "x,y\n1.5,2\n3,4\nSource: the census, 2020, table 3\n",
        "x,y\n1.5,2\nx,y\n3,4\n",
    ],
)
def test_other_layouts_give_the_same_table(read, text):
    assert read(text) == {"x": [1.5, 3], "y": [2, 4]}


def test_arff_keeps_its_declared_categories_and_gaps(read):
    text = "% c\n@relation r\n@attribute 'a b' numeric\n@attribute c {1,2}\n@attribute y real\n"

    found = read(f"{text}@data\n1.5,1,3\n% c\n?,2,4\n2,?,5\n", "t.arff")

    assert found == {"a b": [1.5, None, 2], "c": ["1", "2", None], "y": [3, 4, 5]}


@pytest.mark.parametrize(
    ("last", "n_rows", "message"),
    [
        ("Total,7,70", 3, "line 5 sums up the other rows, and is left out"),
        ("Total,7,70\nAverage,2.333,23.33", 3, "line 6 sums up"),
        (",7,70", 4, "line 5 holds the sums"),
        ("Average,3,50", 4, ""),
        ("Total sales,7,70", 3, "line 5 sums up"),
        ("Subtotal,7,70\nd,3,35\nTotal,10,105", 6, "line 7 is called a total, but does not sum"),
    ],
)
def test_a_summary_row_is_left_out_or_pointed_out(read, capsys, last, n_rows, message):
    found = read(f"name,x,y\na,1,10\nb,2,20\nc,4,40\n{last}\n")

    said = capsys.readouterr().err
    assert len(found["y"]) == n_rows
    assert message in said if message else not said


@pytest.mark.parametrize(
    ("text", "dialect", "warns"),
    [
        ("x y\n1 850\n2 1.200\n", {}, True),
        ("x,y\n1,850\n2,1.200\n", {}, True),
        ("x\ty\n1.5\t850\n2\t1.200\n", {}, True),
        ("x y\n1 850\n2 1.200\n", {"decimal": "."}, False),
        ("x,y\n1,850.000\n2,1.200\n", {}, False),
    ],
)
def test_a_point_that_seems_to_group_thousands_is_pointed_out(read, capsys, text, dialect, warns):
    assert read(text, **dialect)["y"] == [850, 1.2]
    assert capsys.readouterr().err.count("'1.200' is read as 1.2") == warns


@pytest.fixture
def book():
    book = openpyxl.Workbook()
    for row in [["x", "y"], [1.5, 2], [3, 4]]:
        book.active.append(row)
    return book


def test_a_hidden_sheet_a_footer_and_a_far_cell_are_passed_over(read, book, monkeypatch):
    book.create_sheet("lists").append(["a"])
    book["lists"].sheet_state = "hidden"
    book.active["A6"], book.active["XFD5000"] = "Source: a survey", " "
    book.save("t.xlsx")

    assert read(None, "t.xlsx") == {"x": [1.5, 3], "y": [2, 4]}
    assert Table(Path("t.xlsx"), Dialect())._layout.width == 2


def test_a_formula_without_a_value_is_refused_where_it_is_needed(cli, book):
    book.active["C1"], book.active["C3"] = "z", "=A3*2"
    book.save("t.xlsx")

    assert (
        "line 3, column 'z': the formula has no stored value" in cli("fit t.xlsx -t y -o m").stderr
    )
    assert cli("fit t.xlsx -t y --ignore z -o m").exit_code == 0
