"""Tables as they come: the command line gives the answers that Python gives on pandas' reading."""

from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from optmlm import MLMRegressor, load, save
from optmlm.cli.flags import Dialect
from optmlm.cli.io import tables
from optmlm.cli.io.tables import Table
from optmlm.cli.io.training_data import training_data
from optmlm.cli.io.typed_columns import ColumnReader
from optmlm.config import DataTable
from optmlm.errors import InputError, UnseenValueWarning
from optmlm.preprocessing import Preprocessor
from tests.support import table_in


@pytest.fixture
def read(cli):
    def read(text, name="t.csv", **dialect):
        if text:
            Path(name).write_text(text, encoding="utf-8")
        reader = ColumnReader(Table(Path(name), Dialect(**dialect)), False)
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
    assert "'NA' is read as missing" in said
    for verb in ("show", "explain", "compare --solver builtin", "export -o rows"):
        assert cli(f"{verb} m t.csv").exit_code == 0
    assert "of 19 rows" in cli("evaluate t.csv -t y -k 5 --splits 2").stderr


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (['"$427,600.00"', "$5", "($2.50)", "-$1"], [427600, 5, -2.5, -1]),
        (['"$1,200"', "$950", "30"], [1200, 950, 30]),
        (["1.5D-03", "2d+01", "1e−2"], [0.0015, 20, 0.01]),
        (["3D2", "1D4"], ["3D2", "1D4"]),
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


def test_arff_keeps_its_declared_categories_and_missing_values(read):
    text = "% c\n@relation r\n@attribute 'a b' numeric\n@attribute c {1,2}\n@attribute y real\n"

    found = read(f"{text}@data\n1.5,1,3\n% c\n?,2,4\n2,?,5\n", "t.arff")

    assert found == {"a b": [1.5, None, 2], "c": ["1", "2", None], "y": [3, 4, 5]}


def test_an_arff_row_may_end_in_a_comment(read):
    header = "@relation r\n@attribute note string\n@attribute y real\n@data\n"

    found = read(header + "'5 % off',1 % it's a sale, at last\n'%',2\t%\n", "t.arff")

    assert found == {"note": ["5 % off", "%"], "y": [1, 2]}


def test_arff_takes_spaces_between_values_and_a_quote_in_a_name(read):
    header = "@relation r\n@attribute 'owner\\'s town' string\n@attribute y real\n@data\n"

    found = read(header + "'New York' 1\nOslo  2\n", "t.arff")

    assert found == {"owner's town": ["New York", "Oslo"], "y": [1, 2]}


def test_arff_takes_quotes_anywhere_and_any_text(read):
    header = "@RELATION r\n@ATTRIBUTE\t'a b'\t{Oslo,'New York' , Tromsø} % towns\n"
    header += "@attribute note string\n@attribute y integer\n@DATA\n"

    found = read(header + "Oslo,a,1\n'New York', \"b, c\",2.5\nTromsø\t'd\\'e'\t3\n", "t.arff")

    assert found == {
        "a b": ["Oslo", "New York", "Tromsø"],
        "note": ["a", "b, c", "d'e"],
        "y": [1, 2.5, 3],
    }


@pytest.mark.parametrize(
    ("declared", "cell"),
    [
        ("", "2024-02-01T00:00:00"),
        ("yyyy-MM-dd", "2024-02-01"),
        ('"yyyy-MM-dd HH:mm:ss"', '"2024-02-01 00:00:00"'),
        ("\"yyyy-MM-dd'T'HH:mm:ss\"", "2024-02-01T00:00:00"),
        ("'dd/MM/yyyy'", "01/02/2024"),
        ("MM/dd/yy", "02/01/24"),
        ("yyyyMMdd", "20240201"),
    ],
)
def test_arff_dates_are_read_as_declared(read, declared, cell):
    text = f"@relation r\n@attribute x date {declared}\n@attribute y real\n@data\n{cell},1\n?,2\n"

    assert read(text, "t.arff")["x"] == ["2024-02-01T00:00:00", None]


@pytest.mark.parametrize(
    ("row", "message"),
    [("{0 1}", "sparse"), ("1", "line 6: expected 2 values"), ("l,2", "line 6, column 'x': 'l'")],
)
def test_a_bad_arff_row_is_named(read, row, message):
    with pytest.raises(InputError, match=message):
        read(f"@relation r\n@attribute x real\n@attribute y real\n@data\n1,2\n{row}\n", "t.arff")


def test_midnight_keeps_its_zone(cli):
    times = pd.date_range("2024-01-01", periods=48, freq="h", tz="Asia/Tokyo")
    table = pd.DataFrame({"time": times, "y": np.arange(48.0)})
    table.to_csv("t.csv", index=False)
    table.to_parquet("t.parquet")

    for fitted, asked in [("csv", "parquet"), ("parquet", "csv")]:
        cli(f"fit t.{fitted} -t y -k 48 -o m")
        found = table_in(cli(f"predict m t.{asked}")).y

        assert found[23:26].tolist() == pytest.approx([23, 24, 25], abs=1e-4)


def test_a_time_without_a_zone_is_on_the_training_files_clock(cli):
    times = pd.date_range("2024-01-01", periods=48, freq="h", tz="Asia/Tokyo")
    pd.DataFrame({"time": times, "y": np.arange(48.0)}).to_csv("t.csv", index=False)
    Path("new.csv").write_text("time\n2024-01-02 05:00\n2024-01-01T20:00Z\n")

    cli("fit t.csv -t y -k 48 -o m")

    assert table_in(cli("predict m new.csv")).y.tolist() == pytest.approx([29, 29], abs=1e-4)


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("index", pd.date_range("2024-01-01", periods=24).astype(str), "date"),
        ("x", pd.period_range("1850-01", periods=24, freq="M").astype(str), "date"),
        ("x", ["n.a.", "–", *map(str, range(22))], "number"),
        ("x", ["18-24", "25-34", "65+"] * 8, "category"),
        ("order_id", [f"A{n}" for n in range(24)], "id"),
    ],
)
def test_python_and_the_command_line_agree_on_what_text_holds(cli, name, cells, kind):
    X = pd.DataFrame({name: cells, "z": np.arange(24) % 5})
    X.assign(y=range(24)).to_csv("t.csv", index=False)

    cli("fit t.csv -t y -k 5 -o m")

    assert load("m").preprocessor_.kinds == Preprocessor.fit(X).kinds == (kind, "number")


def test_parquet_keeps_what_pandas_declared(read):
    months, codes = pd.period_range("2024-01", periods=2, freq="M"), pd.Categorical(["1", "02"])
    pd.DataFrame({"a": months, "b": codes, "c": [b"p", b"q"], "y": 1}).to_parquet("t.parquet")

    assert read(None, "t.parquet") == {
        "a": ["2024-01-01", "2024-02-01"],
        "b": ["1", "02"],
        "c": ["p", "q"],
        "y": [1, 1],
    }


@pytest.mark.parametrize("chunk_rows", [1, 100])
@pytest.mark.parametrize(
    ("text", "classes", "message"),
    [
        ('"","x","y"\n"1",1,"a"\n"2",2,NA\n"3",3,"b"\n', ["a", "b"], "no target left out: line 3"),
        ('"x" "y"\n"1" 1 "a"\n"2" 2 NA\n"3" 3 "b"\n', ["a", "b"], "no target left out: line 3"),
        ('x;y\n1;"a;\nb"\n2;NA\n3;"NA"\n', ["NA", "a;\nb"], "no target left out: line 4"),
        ("x,y\n1,a\n2,#N/A\n3,b\n", ["a", "b"], "'#N/A' is read as missing"),
        ('x,y\n1,"a"\n2,\\N\n3,"b"\n', ["a", "b"], "no target left out: line 3"),
        ("x,y\n1,0\n2,NA\n3,1\n", ["0", "1"], "'NA' is read as missing"),
        ("x,y\n1,TRUE\n2,NA\n3,FALSE\n", ["FALSE", "TRUE"], "'NA' is read as missing"),
        ('"x","y"\n1,EU\n2,NA\n3,"A, B"\n', ["A, B", "EU", "NA"], "'NA' counts as a class"),
    ],
)
def test_rs_missing_class_is_no_class(cli, monkeypatch, chunk_rows, text, classes, message):
    monkeypatch.setattr(tables, "CHUNK_ROWS", chunk_rows)
    Path("t.csv").write_text(text)

    said = cli("fit t.csv -t y --kind mlm-classifier -o m").stderr

    assert load("m").classes_.tolist() == classes
    assert message in said


def test_rs_missing_category_and_a_quoted_na_stay_apart(cli, read):
    assert read('"x","y"\n"NA",1\nNA,2\n"EU",3\n')["x"] == ["NA", None, "EU"]
    cli("fit t.csv -t y -k 3 -o m")

    assert table_in(cli("predict m t.csv")).y.tolist() == pytest.approx([1, 2, 3])
    assert cli("predict m t.csv --id x").stdout.count("NA,") == 2


def test_a_bare_na_is_the_category_that_training_had_for_it(cli):
    Path("t.csv").write_text("x,y\nNA,2\nEU,3\nUS,7\n")
    Path("r.csv").write_text('"x"\nNA\n"EU"\n')
    cli("fit t.csv -t y -k 3 -o m")

    assert table_in(cli("predict m r.csv")).y.tolist() == pytest.approx([2, 3])


@pytest.mark.parametrize(
    ("last", "n_rows", "message"),
    [
        ("Total,7,70", 3, "line 5 sums up the other rows, and is left out"),
        ("Total,7,70\nAverage,2.333,23.33", 3, "line 6 sums up"),
        (",7,70", 4, "line 5 holds the sums"),
        ("Average,3,50", 4, ""),
        ("Total sales,7,70", 3, "line 5 sums up"),
        ("Subtotal,7,70\nd,3,35\nTotal,10,105", 4, "line 7 sums up"),
        ("North total,7,70\nd,3,35\ne,1,5\nSouth total,4,40\nTotal,11,110", 5, "2 subtotal(s)"),
        ("Total loss,7,70\nd,3,35\nTotal loss,1,5\ne,1,5\nf,2,9", 8, ""),
        ("Total,9,90", 4, "line 5 is called a total, but does not sum"),
        ("d,1,1\n" * 7 + ",14,77", 10, "line 12 sums up"),
    ],
)
def test_a_summary_row_is_left_out_or_pointed_out(read, capsys, last, n_rows, message):
    found = read(f"name,x,y\na,1,10\nb,2,20\nc,4,40\n{last}\n")

    said = capsys.readouterr().err
    assert len(found["y"]) == n_rows
    assert message in said if message else not said


@pytest.mark.parametrize(
    "text", ["x y\n1 850\n2 1.200\n", "x,y\n1,850\n2,1.200\n", "x\ty\n1.5\t850\n2\t1.200\n"]
)
def test_a_point_that_seems_to_group_thousands_is_asked_about(read, text):
    with pytest.raises(InputError, match=r"line 3, column 'y': in '1\.200'.*--decimal"):
        read(text)

    assert read(text, decimal=".")["y"] == [850, 1.2]
    assert read(text.replace("850", "850.000"))["y"] == [850, 1.2]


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


@pytest.mark.parametrize("late", ["7,b,1", "7.5,b,1", "NA,b,1", '7,"b\nc",1', "7,b", ""])
def test_a_file_that_is_parsed_in_pieces_reads_as_it_does_whole(read, monkeypatch, late):
    rows = [f"{n},{'ab'[n % 2]},{n % 7}" for n in range(300)]
    text = "\n".join(["x,site,y", *rows, *[late] * 20, *rows])
    whole = read(text)

    monkeypatch.setattr("optmlm.cli.io.formats.delimited.PIECE_BYTES", 50)

    assert read(text) == whole
    assert whole["x"][-300:] == list(range(300))
