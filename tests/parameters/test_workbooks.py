import datetime
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from jupyter_expman import ExpmanError
from jupyter_expman.parameters import grid
from jupyter_expman.parameters.tables.sheet import Callee

from .specs import trials_of

ROWS = [["lr", "hidden", "opt"], [0.001, 32, "sgd"], [1.125, 1024, "adam"]]
TRIALS = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]


def train(lr, hidden=8, opt="adam", batch_size=1):
    pass


def page_of(rows=ROWS):
    page = openpyxl.Workbook().active
    for row in rows:
        page.append(row)
    return page


def read(page, name="t.xlsx"):
    page.parent.save(name)
    return trials_of(name, function=train)


def warnings():
    return grid.build("t.xlsx", callee=Callee.of(train, "train")).warnings


def rewrite(*changes):
    """Change t.xlsx as openpyxl cannot."""
    with zipfile.ZipFile("t.xlsx") as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile("t.xlsx", "w") as archive:
        for name, data in parts.items():
            for old, new in changes:
                data = data.replace(old.encode(), new.encode())
            archive.writestr(name, data)


@pytest.mark.parametrize("name", ["t.xlsx", "T.XLSM", "renamed.csv"])
def test_a_workbook_is_known_by_its_contents(name):
    assert repr(read(page_of(), name)) == repr(TRIALS)


def test_a_csv_file_that_is_named_as_a_workbook_is_read():
    pd.DataFrame(TRIALS).to_csv("t.xlsx")
    assert trials_of("t.xlsx", function=train) == TRIALS


def test_what_people_put_around_a_table_is_passed_over():
    today = datetime.date(2026, 1, 2)
    page = page_of(
        [
            ["Plan for lr"],
            ["Made", today],
            [],
            [None, "LR ", "Hidden", "opt", "Notes"],
            [None, *ROWS[1], today],
            [],
            ["# the second half"],
            [None, *ROWS[2], "=1/0"],
        ]
    )
    page.merge_cells("A1:H1")
    page["XFD100000"].number_format = "0.00"
    assert (repr(read(page)), warnings()) == (repr(TRIALS), [])


@pytest.mark.parametrize(
    ("cell", "shown_as", "value"),
    [
        (1e15, "0.00E+00", 10**15),
        (True, "General", True),
        (0.125, "0%", 0.125),
        ("1e-3", "@", 0.001),
        ("0,5", "@", 0.5),
        ("007", "@", "007"),
        (7, "000", "007"),
        ("1-2", "@", "1-2"),
        ("None", "General", None),
        (2048, "#,##0", 2048),
    ],
)
def test_a_typed_cell_gives_its_value(cell, shown_as, value):
    page = page_of([["lr", "opt"], [1.125, cell]])
    page["B2"].number_format = shown_as
    assert repr(read(page)) == repr([{"lr": 1.125, "opt": value}])


@pytest.mark.parametrize(
    ("cell", "shown_as", "words"),
    [
        (datetime.date(2026, 1, 2), "d-mmm", "date or time 2026-01-02.* format Text"),
        (datetime.time(1, 2), "h:mm", "date or time 01:02"),
        ("#DIV/0!", "General", "formula's error"),
        ("=B2*2", "General", r"=B2\*2, which was never computed"),
        (64128, "#,##0", "64,128, which may be a number or a list"),
        ("64,128", "@", "64,128, which may be a number or a list"),
        ("n/a", "General", "among numbers"),
    ],
)
def test_a_cell_that_cannot_be_trusted_is_refused_with_its_row(cell, shown_as, words):
    page = page_of()
    page["B3"] = cell
    page["B3"].number_format = shown_as
    with pytest.raises(ExpmanError, match=f"row 3 of t.xlsx, hidden is .*{words}"):
        read(page)


def test_a_column_that_is_formatted_in_thousands_is_read():
    page = page_of([["lr"], [2048], [16384]])
    page["A2"].number_format = page["A3"].number_format = "#,##0"
    assert read(page) == [{"lr": 2048}, {"lr": 16384}]


def test_a_formula_gives_the_value_that_a_spreadsheet_computed():
    page_of([ROWS[0], ["=1-1", "=2*32", '=""']]).parent.save("t.xlsx")
    for empty in ("<v />", "<v/>", "<v></v>"):
        rewrite((f"1-1</f>{empty}", "1-1</f><v>0</v>"), (f"32</f>{empty}", "32</f><v>64</v>"))
    rewrite(('<c r="C2"', '<c r="C2" t="str"'))
    with pytest.raises(ExpmanError, match="=1-1, which was never computed"):
        trials_of("t.xlsx", function=train)  # XlsxWriter stores 0 for every formula
    rewrite(('fullCalcOnLoad="1"', ""))
    assert trials_of("t.xlsx", function=train) == [{"lr": 0, "hidden": 64}]


@pytest.mark.parametrize(
    "last", [[1.126, 1056, "Total"], [0.563, 528, "mean"], [None, "=SUM(B2:B3)"]]
)
def test_a_summary_row_is_refused(last):
    with pytest.raises(ExpmanError, match="ow 4 of t.xlsx.* a summary of the other"):
        read(page_of([*ROWS, last]))


def test_cells_merged_down_share_a_value_and_those_merged_across_are_refused():
    page = page_of()
    page.merge_cells("C2:C3")
    assert [trial["opt"] for trial in read(page)] == ["sgd", "sgd"]
    page.merge_cells("A3:B3")
    with pytest.raises(ExpmanError, match="row 3 of t.xlsx, hidden is merged"):
        read(page)


def test_the_sheet_of_trials_is_found_and_two_are_refused():
    page = page_of()
    page.title = "Plan"
    page.parent.create_sheet("About", 0).append(["Made by", "me"])
    page.parent.create_sheet("Empty")
    assert read(page) == TRIALS
    assert warnings()[0].endswith("sheet Plan of t.xlsx. These sheets were not read: About.")
    page.parent.copy_worksheet(page)["A2"] = 5
    with pytest.raises(ExpmanError, match="could hold the trials: Plan, Plan Copy. Hide all but"):
        read(page)
    page.sheet_state = "hidden"
    assert read(page)[0]["lr"] == 5


def test_what_is_hidden_is_read_with_a_warning():
    page = page_of()
    page.row_dimensions[3].hidden = page.column_dimensions["B"].hidden = True
    assert read(page) == TRIALS
    assert "was read too: row 3, column hidden." in warnings()[0]


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:2000]), "damaged workbook"),
        (lambda path: rewrite(("</sheetData>", "")), "damaged workbook"),
        (lambda path: path.write_bytes(b"\xd0\xcf\x11\xe0\xa1\xb1"), "old .xls .* password"),
        (lambda path: page_of([]).parent.save(path), "is empty"),
        (lambda path: page_of([["lr,hidden"], ["1,2"]]).parent.save(path), "cell of its own"),
        (lambda path: path.rename("tt.xlsx"), "Did you mean 'tt.xlsx'"),
    ],
)
def test_a_file_that_is_no_readable_workbook_is_refused_with_the_cause(spoil, words):
    read(page_of())
    spoil(Path("t.xlsx"))
    with pytest.raises(ExpmanError, match=words):
        trials_of("t.xlsx", function=train)


def test_another_programs_workbook_is_refused_with_the_way_out():
    with zipfile.ZipFile("t.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
    with pytest.raises(ExpmanError, match="Save the table as .xlsx or CSV"):
        trials_of("t.ods")
