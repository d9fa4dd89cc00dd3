"""Text columns, ids, incomplete rows, and the formats in and out."""

from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from optmlm import MLMRegressor, load, save
from optmlm.cli.io import tables
from tests.support import table_in

TRAINING = """code,size,colour,price
007,1,red,10
NA,2,red,20
=1+1,3,red,30
 a ,1,NA,110
1e5,2,NA,120
b,3,NA,130
"""
PRICES = [10, 20, 30, 110, 120, 130]


@pytest.fixture
def cli(cli):
    Path("t.csv").write_text(TRAINING)
    assert "an indicator each: colour (2)" in cli("fit t.csv -t price --id code -o m").stderr
    return cli


def test_ids_come_through_as_typed(cli):
    lines = cli("predict m t.csv --id code").stdout.splitlines()

    assert [line.split(",")[0] for line in lines] == [
        row.split(",")[0] for row in TRAINING.splitlines()
    ]
    assert [float(line.split(",")[1]) for line in lines[1:]] == pytest.approx(PRICES)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("x,1,blue", "line 3, column 'colour': 'blue' was not in the training data"),
        ("x,1,", "line 3, column 'colour': a missing value was not in the training data"),
        ("x,,red", "line 3, column 'size': a missing value was not in the training data"),
    ],
)
def test_an_incomplete_row_is_named_or_keeps_its_place_empty(cli, row, message):
    Path("new.csv").write_text(f"code,size,colour\nw,2,Red\n{row}\ny,3,NA\n")

    warned, going_on = (
        cli("predict m new.csv"),
        cli("predict m new.csv --id code --drop-incomplete"),
    )

    assert message in warned.stderr
    assert table_in(warned).price.notna().tolist() == [True] * 3
    table = table_in(going_on)
    assert table.code.tolist() == ["w", "x", "y"]
    assert table.price.fillna(-1).tolist() == pytest.approx([20, -1, 130])
    assert "1 incomplete row(s) left empty: line 3" in going_on.stderr


def test_a_fit_says_which_rows_it_left_out_and_takes_weights(cli):
    Path("gaps.csv").write_text("x,y,n\n0,1,1\nn/a,2,1\n0,5,3\n")

    result = cli("fit gaps.csv -t y --weight n --drop-incomplete --smoothing 1 -o g")

    assert "left out: line 3" in result.stderr
    assert load("g").estimate_distances(pd.DataFrame({"x": [0]}))[0, 0] == pytest.approx([3, 1])


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["5 kg", "6 kg", "5 kg"], "not a plain number"),
        (["01/02/2024", "01/03/2024", "01/03/2024"], "--date-order"),
        (["1", "2", "two"], "'two' is not a number"),
    ],
)
def test_a_doubtful_column_is_not_taken_for_categories_unless_asked(cli, cells, message):
    pd.DataFrame({"a": cells, "y": range(len(cells))}).to_csv("d.csv", index=False)

    assert message in cli("fit d.csv -t y -o d").stderr
    assert cli("fit d.csv -t y --text a -o d").exit_code == 0
    assert list(load("d").fitted_.preprocessor.categories[0]) == sorted(set(cells))


def test_a_text_target_points_to_the_classifier(cli):
    assert "--kind mlm-classifier" in cli("fit t.csv -t colour --id code -o c").stderr


@pytest.mark.parametrize("suffix", ["tsv", "parquet", "xlsx"])
def test_every_format_goes_in_and_out(cli, suffix):
    assert cli(f"predict m t.csv --id code --id size --id colour -o out.{suffix}").exit_code == 0

    again = cli(f"predict m out.{suffix} --id code").stdout

    assert again == cli("predict m t.csv --id code").stdout


def test_text_never_becomes_a_formula_without_a_word(cli):
    cli("predict m t.csv --id code -o out.xlsx")

    cell = openpyxl.load_workbook("out.xlsx").active["A4"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")
    assert "would run '=1+1'" in cli("predict m t.csv --id code -o out.csv").stderr


def test_a_workbook_may_have_a_title_and_several_sheets(cli):
    queries = pd.DataFrame({"Colour ": ["red", "NA"], "Size": [2, 1.0]})
    with pd.ExcelWriter("book.xlsx") as writer:
        pd.DataFrame([["Notes"]]).to_excel(writer, sheet_name="notes")
        queries.to_excel(writer, sheet_name="data", startrow=3, index=False)
        writer.book["data"]["A1"] = "Spring list"

    assert "--sheet 'notes' or 'data'" in cli("predict m book.xlsx").stderr
    assert table_in(cli("predict m book.xlsx --sheet data")).price.tolist() == pytest.approx(
        [20, 110]
    )


@pytest.mark.parametrize(
    ("suffix", "message"),
    [("parquet", "not a Parquet file"), ("xlsx", "not an .xlsx workbook"), ("xls", "Cannot read")],
)
def test_a_file_that_is_not_what_its_name_says_is_refused(cli, suffix, message):
    Path(f"t.{suffix}").write_text(TRAINING)

    result = cli(f"predict m t.{suffix}")

    assert (result.exit_code, len(result.stderr.splitlines())) == (2, 1)
    assert message in result.stderr


def test_a_missing_extra_says_what_to_install(cli, monkeypatch):
    monkeypatch.setattr("optmlm.errors.find_spec", lambda name: None)

    assert "'tables' extra" in cli("predict m t.csv -o out.parquet").stderr
    assert "'plot' extra" in cli("explain m t.csv --plot a.png").stderr
    assert "'dask' extra" in cli("predict m t.csv --scheduler tcp://127.0.0.1:1").stderr


def test_a_name_cannot_steer_the_terminal(cli):
    Path("odd.csv").write_text("x,[red]y\x1b[2J\n1,2\n2,3\n3,5\n4,4\n")

    report = cli(["evaluate", "odd.csv", "-t", "[red]y\x1b[2J", "--splits", "1"]).stdout

    assert "[red]y\\x1b[2J" in report


@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
def test_a_stored_number_is_not_reread_with_the_text_cells_decimal_mark(cli, suffix):
    table = pd.DataFrame({"a": ["1,5", "2,5", "3,5"], "price": [1.234, 2.5, 3.75]})
    getattr(table, {"xlsx": "to_excel", "parquet": "to_parquet"}[suffix])(
        f"s.{suffix}", index=False
    )

    cli(f"fit s.{suffix} -t price -k 3 -o s")

    assert sorted(load("s").reference_targets_[:, 0]) == [1.234, 2.5, 3.75]


def test_references_are_named_by_their_row_in_a_table_with_dropped_rows(cli):
    Path("gaps.csv").write_text("x,price\n,5\n1,10\n,7\n2,20\n3,30\n")

    cli("fit gaps.csv -t price -k 3 --drop-incomplete -o s")

    model = load("s")
    by_row = dict(zip(model.reference_indices_, model.reference_targets_[:, 0], strict=True))
    assert by_row == {1: 10, 3: 20, 4: 30}


def test_evaluate_takes_a_category_that_only_a_test_row_has(cli):
    Path("rare.csv").write_text(
        "x,c,y\n" + "".join(f"{i},{c},{i}\n" for i, c in enumerate("aaaab"))
    )

    assert cli("evaluate rare.csv -t y -k 2").exit_code == 0


@pytest.mark.parametrize("name", ["out.xls", "out.json", "out.csv.gz"])
def test_csv_is_never_written_under_another_formats_name(cli, name):
    result = cli(f"predict m t.csv -o {name}")

    assert (result.exit_code, Path(name).exists()) == (2, False)
    assert "Use .csv" in result.stderr


@pytest.mark.parametrize("name", ["b.csv", "b.parquet", "b.xlsx", "shouted.csv"])
def test_python_and_the_command_line_agree_on_a_boolean_column(cli, name):
    table = pd.DataFrame({"x": [1, 2, 3, 4, 5, 7], "pool": [True, False, False] * 2, "y": PRICES})
    table.to_csv("b.csv", index=False)
    table.to_parquet("b.parquet")
    table.to_excel("b.xlsx", index=False)
    table.assign(pool=["TRUE", "false", " False"] * 2).to_csv("shouted.csv", index=False)
    X = table[["x", "pool"]]
    in_python = MLMRegressor(3, random_state=0).fit(X, table.y)
    save(in_python, "python")

    cli(f"fit {name} -t y -k 3 -o shell")

    expected = in_python.predict(X)
    assert load("shell").predict(X) == pytest.approx(expected, rel=1e-12)
    assert table_in(cli(f"predict python {name}")).y.tolist() == pytest.approx(expected, rel=1e-12)


def test_true_among_numbers_is_refused(cli):
    Path("new.csv").write_text("size,colour\n2,red\ntrue,red\n")

    assert "line 3, column 'size': 'true' is not a number" in cli("predict m new.csv").stderr


def test_a_category_stays_as_typed_in_a_chunk_that_holds_only_digits(cli, monkeypatch):
    monkeypatch.setattr(tables, "CHUNK_CELLS", 4)
    Path("late.csv").write_text("c,y\na,1\nb,2\n007,3\n08,4\n")

    cli("fit late.csv -t y -o late")

    assert list(load("late").fitted_.preprocessor.categories[0]) == ["007", "08", "a", "b"]
