import csv
import math
import random
import re
import typing
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jupyter_expman import ExpmanError, uniform
from jupyter_expman.parameters import grid

from .specs import trials_of


def train(trial, lr, hidden: int, opt="adam", bias=False, layers=(), drop_rate=0.5):
    pass


def read(content, **options):
    Path("t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return trials_of("t.csv", function=train, **options)


CLEAN = "lr,hidden,opt,bias\n0.001,32,sgd,true\n0.5,1024,,false\n"
TRIALS = [
    {"lr": 0.001, "hidden": 32, "opt": "sgd", "bias": True},
    {"lr": 0.5, "hidden": 1024, "bias": False},
]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
FORMS = {
    "clean": CLEAN,
    "semicolons and decimal commas": GERMAN,
    "German Excel": GERMAN.replace("1024", "1.024")
    .replace("true", "WAHR")
    .replace("0,001", "1,00E-03"),
    "quoted decimal commas": CLEAN.replace("0.001", '"0,001"').replace("0.5", '"0,5"'),
    "thousands": CLEAN.replace("1024", '"1,024"'),
    "percent": CLEAN.replace("0.001", "0.1%").replace("0.5", "50 %"),
    "whole numbers with a point": CLEAN.replace("32", "32.0"),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Unicode text": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 with no mark": CLEAN.encode("utf-16-be"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "empty rows and columns": "\n,,,,\n" + "".join(f",{row},,\n,,,\n\n" for row in CLEAN.split()),
    "title": "Sweep of lr, hidden, and more\nMade,2026\n\n" + CLEAN,
    "title and semicolons": "sep=;\nPläne, März;;;\n".encode("cp1252") + GERMAN.encode(),
    "stray spaces": CLEAN.replace(",", " ,\u00a0 ").replace("\n", " \n "),
    "capitals": CLEAN.replace("true", "TRUE").replace("lr,hidden", "LR,Hidden"),
    "remarks": '# a "plan\n' + CLEAN.replace("bias", "bias,Notes").replace("true", "true,50% off"),
    "pasted twice": CLEAN.replace("0.5", CLEAN.split()[0] + "\n0.5"),
    "pandas' index": pd.DataFrame(TRIALS).to_csv(),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_it_is_really_saved_gives_the_same_trials(form):
    assert repr(read(FORMS[form])) == repr(TRIALS)


@pytest.mark.parametrize(
    "table",
    [
        TRIALS,
        pd.DataFrame(TRIALS),
        pd.DataFrame(TRIALS).to_dict("records"),
        pd.DataFrame(TRIALS).convert_dtypes(),
    ],
)
def test_dicts_and_frames_give_the_same_trials(table):
    assert repr(trials_of(table, function=train)) == repr(TRIALS)


def test_whole_numbers_beside_an_empty_cell_stay_integers():
    frame = pd.DataFrame({"lr": [1.0, 2.0], "hidden": [64, None], "drop_rate": [1.0, None]})
    assert repr(trials_of(frame, function=train)) == repr(
        [{"lr": 1.0, "hidden": 64, "drop_rate": 1.0}, {"lr": 2.0}]
    )


def test_a_list_or_an_object_in_a_row_is_one_value():
    data = np.eye(2)
    sweep = grid.build(
        [{"x": [1, 2], "y": data}, {"x": [1, 2], "y": None}, {"x": [1.0, 2], "y": data}]
    )
    assert sweep.rows == [[0, 0], [0, 1], [1, 0]]
    assert sweep.objects[-1][1] is data


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("[64, 64]", [64, 64]),
        ('"(1, 2)"', (1, 2)),
        ("[relu, true]", ["relu", True]),
        ("(baseline)", "(baseline)"),
        ("(true)", "(true)"),
        ("None", None),
        ("NaN", math.nan),
        ("'-inf", -math.inf),
        ("'=x", "=x"),
        ("'1'", "1"),
        ("007", "007"),
        ("7b", "7b"),
        ("1.2.3", "1.2.3"),
        ("\u22121e-3", -0.001),
        ("1.125", 1.125),
        ("9007199254740993", 2**53 + 1),
    ],
)
def test_a_cell_is_read_as_on_a_command_line(cell, value):
    Path("t.csv").write_text(f"x,y\n{cell},1\n", "utf-8")
    assert repr(grid.build("t.csv").given["x"]) == repr([value])


ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_short_file_keeps_each_of_its_letters(encoding):
    source = random.Random(0)
    letters = "éèàüöäßñçøåÉÜµ°€“²œ" + "łčλ学习Жא🙂" * (encoding != "cp1252")
    for _ in range(150):
        word = list(source.choice(["a", "caf", "base line"]))
        for _ in range(source.randint(1, 2)):
            word.insert(source.randint(1, len(word)), "x" + source.choice(letters))
        form = source.choice(["opt\n{}", "opt\n{}\n", "lr;opt\r\n0,1;{}\r\n", "lr,opt\n1,{}"])
        assert read(form.format("".join(word)).encode(encoding))[0]["opt"] == "".join(word)


@pytest.mark.parametrize(
    ("data", "value", "warning"),
    [
        (b"x\n\xef", "ï", "Windows-1252"),
        (b"x\ncaf\xe9\r\n\x1a", "café", "Windows-1252"),
        pytest.param(b"# " + b"-" * 300_000 + b"\nx\ncaf\xe9", "café", "Windows-1252", id="late"),
        (b"x\ncaf\xc3\xa9\n\0", "café", ""),
        (b"x\ncafe", "cafe", ""),
        ("x\ncafé".encode("utf-16")[:-1], "caf\ufffd", "damaged letters"),
    ],
)
def test_only_letters_that_may_be_wrong_get_a_warning(data, value, warning):
    Path("t.csv").write_bytes(data)
    sweep = grid.build("t.csv")
    assert sweep.given["x"] == [value]
    assert [warning in text for text in sweep.warnings] == [True] * bool(warning)


def loose(opt="adam", lr=None, x=None, hidden=8, rate=0.5, layers: list[int] | None = None):
    pass


def last_value(content):
    Path("t.csv").write_text(content, "utf-8")
    return [*trials_of("t.csv", function=loose)[-1].values()][-1]


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        ('opt,hidden\nadam,"64,128"', r"64128 or 64.1280 or \[64,128\]"),
        ('lr,x\n0.1,"64,128"', r"64128 or 64.1280 or \[64,128\]"),
        ('hidden,x\n"1,024","64,128"', "64128"),
        ('lr,x\n0.1,"64,128,256"', r"64128256 or \[64,128,256\]"),
        ("lr,x\n0.1,64 128", r"64128 or \[64,128\]"),
        ('lr,x\n0.1,"-1,100"', r"-1100 or -1.1000 or \[-1,100\]"),
        ("lr;x\n0,1;64,128", "64128"),
        ("opt;x\nadam;32,64", r"32.64 or \[32,64\]"),
        ("lr;hidden\n0,1;2,4", "2.4"),
        ("lr;layers\n0,1;0,1", r"0.1 or \[0,1\]"),
        ("opt\tx\nadam\t3,5", "3.5"),
        ('x\n"8,16"', "8.16"),
        ('opt,x\nadam,"1,024"', "1024 or 1,0240"),
    ],
)
def test_a_comma_with_several_meanings_is_refused(content, advice):
    with pytest.raises(ExpmanError, match=f"row 2 of t.csv.* Write {advice}"):
        last_value(content)


@pytest.mark.parametrize(
    "annotation",
    [
        list,
        list[int] | None,
        None | tuple[int, ...],
        typing.Optional[typing.List[int]],  # noqa: UP006, UP045
        Sequence[int],
        "list[int] | None",
        "typing.Optional[Sequence[int]]",
    ],
    ids=str,
)
def test_a_list_parameter_is_known_however_its_type_is_written(annotation):
    def function(lr, layers=None):
        pass

    function.__annotations__ = {"layers": annotation}
    Path("t.csv").write_text("lr;layers\n0,1;0,1", "utf-8")
    with pytest.raises(ExpmanError, match=r"Write 0.1 or \[0,1\]"):
        trials_of("t.csv", function=function)


@pytest.mark.parametrize(
    ("content", "value"),
    [
        ("opt,x\nadam,64128", 64128),
        ("opt,x\nadam,64.1280", 64.128),
        ("opt,x\nadam,[64,128]", "[64, 128]"),
        ('opt,hidden\nadam,"1,024"', 1024),
        ('opt,x\nadam,"1,000,000"', 1_000_000),
        ('lr,x\n0.1,"2,048"\n0.1,"16,384"', 16384),
        ("opt;x\nadam;16\u00a0384", 16384),
        ("opt;x\nadam;1,5", 1.5),
        ("opt;x\nadam;0,5\nsgd;64,128", 64.128),
        ("opt;rate\nadam;12,75", 12.75),
        ("opt\trate\nadam\t1,5", 1.5),
        ("lr\tx\n0,1\t1,5", 1.5),
        ("opt;hidden\nadam;0,01", 0.01),
    ],
)
def test_a_comma_with_one_meaning_is_read(content, value):
    assert repr(last_value(content)) == repr(value)


def test_a_single_column_can_have_decimal_commas():
    assert read("Drop rate\n0,1\n0,25\n") == [{"drop_rate": 0.1}, {"drop_rate": 0.25}]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (
            "lr,hiden\n1,2",
            "column 'hiden' of t.csv is not a parameter of train. Did you mean 'hidden'",
        ),
        ("Title\n\nlr,hidden\n0,1,32", "Row 4 of t.csv has 3 cells, but the header has 2"),
        ("lr;hidden\n1;1.024", "row 2 of t.csv, hidden is 1.024, which can be read in two ways"),
        ('lr,layers\n0.1,"64,64"', r"row 2 .* Write 64.64 or \[64,64\]"),
        ("lr,hidden\n1,2\nn/a,3", "row 3 of t.csv, lr is n/a.*Leave the cell empty"),
        ("lr,hidden\n1,2\n#DIV/0!,3", "row 3 .* formula"),
        ("lr;hidden\n1;2\n01. Feb;3", "row 3 .* not a number"),
        ("lr,hidden\n1,2\nTotal,2", "row 3 .* a summary of the others"),
        ("lr,hidden\n1,2\nMade by me", "Row 3 of t.csv has only the text"),
        ("lr,hidden\n1,2\n3;4", "Row 3 of t.csv has only the text"),
        ('lr,opt\n1,"sgd\n2,adam\n', 'Row 2 of t.csv has a " that is never closed'),
        ("lr,layers\n1,[64", "row 2 .* never closed"),
        ("lr\nuniform:0:1", "cannot sample"),
        ("lr,lr\n1,2", "two columns named lr"),
        ("lr,,hidden\n1,2,3", "Column 2 of t.csv has values, such as 2, and no name"),
        ("0.1,sgd\n0.2,adam", "no header"),
        ("lr,hidden\n", "0 rows"),
        ("\n", "is empty"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not a text file"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_refused_with_its_row_and_the_cause(content, words):
    with pytest.raises(ExpmanError, match=words):
        read(content)


@pytest.mark.parametrize(
    ("params", "strategy", "words"),
    [
        ("trails.csv", None, "no file trails.csv. Did you mean 'trials.csv'"),
        ([1, 2], None, "Item 0 of the list is a int"),
        ([], None, "0 rows"),
        (pd.Series({"lr": 1}), None, "A Series is not a table"),
        (pd.DataFrame([[1]]), None, "name must be text"),
        ([{"x": uniform(0, 1)}], None, "x is a distribution, which cannot be combined"),
        ([{"x": 1}], "bayes", "Leave strategy out"),
    ],
)
def test_what_is_no_table_of_trials_is_refused(params, strategy, words):
    Path("trials.csv").touch()
    with pytest.raises(ExpmanError, match=words):
        grid.build(params, strategy)


def test_where_sees_the_default_in_an_empty_cell():
    assert read(CLEAN, where="opt == 'adam'") == TRIALS[1:]
    with pytest.raises(ExpmanError, match="item 1 of the list, opt is empty, and where needs it"):
        grid.build(TRIALS, where="opt == 'adam'")


def test_other_values_are_crossed_with_the_rows_and_replace_their_column():
    rows = [{"lr": 1, "seed": 0}, {"lr": 1, "seed": 1}, {"lr": 2, "seed": 0}]
    assert trials_of(grid.Crossed(rows, {"seed": [5, 6]})) == [
        {"lr": lr, "seed": seed} for lr in (1, 2) for seed in (5, 6)
    ]


def test_a_repeated_row_gets_a_warning():
    assert "item 2 repeats item 0" in grid.build([{"x": 1}, {"x": 2}, {"x": 1}]).warnings[0]


@given(
    st.lists(st.tuples(st.floats(allow_nan=False), st.integers()), min_size=1, max_size=4),
    st.sampled_from([",.", "\t.", ";,"]),
)
def test_numbers_read_back_exactly_or_are_refused_as_unclear(rows, marks):
    with Path("t.csv").open("w", newline="") as file:
        written = [[repr(a).replace(".", marks[1]), b] for a, b in rows]
        csv.writer(file, delimiter=marks[0]).writerows([["lr", "hidden"], *written])
    try:
        found = repr(trials_of("t.csv", function=train))
    except ExpmanError as error:
        found = (
            "unclear" if marks == ";," and re.search("two ways|or a list", str(error)) else error
        )
    assert found in ("unclear", repr([{"lr": a, "hidden": b} for a, b in rows]))


@given(st.text("lr01.,;\t\n\r \"'[]()e%-#é", max_size=30))
def test_any_file_gives_trials_or_a_message(text):
    with suppress(ExpmanError):
        assert read(f"lr,hidden\n{text}")
