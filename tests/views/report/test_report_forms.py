"""What a report masks and compares, and what is left of it in LaTeX and in exports."""

import base64
import csv
import json
import re
import subprocess
import sys
import zlib
from pathlib import Path

import nbformat
import numpy as np
import pytest
from nbconvert import LatexExporter
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import jupyter_expman as expman
from jupyter_expman.model.secrets import is_secret
from jupyter_expman.views.report.formats import MIME_TYPE
from jupyter_expman.views.report.privacy import Scrubber

from ...support import inside
from ...support.commands import shell


def data_of(bundle):
    return json.loads(bundle[MIME_TYPE]["data"])


def rows_in(path):
    with open(path, encoding="utf-8-sig") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        *((name, "x", True) for name in ("password", "db.passwd", "apiKey", "HF_TOKEN", "token")),
        ("password", 1234, True),
        ("key", "0123456789abcdef0123", True),
        ("label_key", "coarse_label_name_v2", False),
        ("key", "loss", False),
        ("pad_token", "<pad>", False),
        ("max_tokens", 5, False),
        ("use_auth_token", True, False),
        ("tokenizer", "bert", False),
    ],
)
def test_a_secret_is_told_from_a_setting(name, value, expected):
    assert is_secret(name, value) is expected


def test_a_short_string_in_the_source_is_masked_by_its_name():
    source = """login(user="me", password="a 'b"); {'label_key': 'coarse_label_name_v2'}"""
    assert Scrubber([]).json(source) == source.replace("a 'b", "…")


def test_secrets_of_any_length_are_masked_and_listed_and_can_be_unmasked():
    def train(trial, password, db_password, label_key):
        if label_key == "fine":
            raise ValueError(f"refused {db_password} and {password}")
        return 1

    params = {"password": "Sup3rS3cret!pw", "label_key": ["coarse_label_name_v2", "fine"]}
    first = expman.run(train, {**params, "db_password": "qz~"}, maximize="result")
    expman.run(train, {**params, "db_password": "wy~"}, maximize="result")
    bundle = expman.compare("train/1", "train/2").report()._repr_mimebundle_()
    assert not re.search("Sup3r|qz~|wy~|(qz|wy).textascii", json.dumps(bundle))
    for words in ("coarse_label_name_v2", "are masked: db_password, password.", "… (value 2)"):
        assert words in bundle["text/html"]
    said = Scrubber([inside.stored(first)]).json("Best at db_password=qz~, and qz~")
    assert said == "Best at db_password=…, and qz~"
    html = first.report(unmask="password")._repr_mimebundle_()["text/html"]
    assert ("refused … and Sup3rS3cret!pw" in html, "masked: db_password." in html) == (True, True)


def test_a_secret_that_is_a_default_is_masked_where_two_runs_differ_in_it():
    expman.run(lambda password="qz~", use_auth_token=True: 1, experiment="a")
    expman.run(lambda password="wy~", use_auth_token=False: 1, experiment="a")
    bundle = expman.compare("a/1", "a/2").report()._repr_mimebundle_()
    assert not re.search("(qz|wy)(~|.textascii)", json.dumps(bundle))
    assert data_of(bundle)["difference"]["params"] == [
        ["password", "… (value 1)", "… (value 2)"],
        ["use_auth_token", "True (default)", "False (default)"],
    ]


def test_two_runs_that_differ_in_a_helper_show_that_difference():
    Path("sweep.py").write_text("from layers import width\ndef train(x): return width * x")
    for width in (1, 22):
        Path("layers.py").write_text(f"width = {width}\n")
        in_new_process("run", "sweep.py:train", "x=1")
    both = expman.compare("train/1", "train/2")
    bundle = both.report()._repr_mimebundle_()
    assert data_of(bundle)["difference"]["sources"][0]["lines"][1:] == ["-width = 1", "+width = 22"]
    assert "-width = 1\n+width = 22" in bundle["text/html"]
    html = both.report(source=False)._repr_mimebundle_()["text/html"]
    assert ("layers (layers.py): from train/1 to train/2" in html, "= 22</pre" in html) == (
        True,
        False,
    )


def test_two_runs_that_differ_in_a_class_of_another_cell_show_that_difference(kernel):
    kernel.run("def train(x): return Net().forward(x)")
    for factor in (2, 3):
        kernel.run(f"class Net:\n    def forward(self, x): return {factor} * x")
        kernel.run("%expman run train x=1 --cluster local")
    html = expman.compare("train/1", "train/2").report()._repr_mimebundle_()["text/html"]
    assert "return 2 * x\n+    def forward(self, x): return 3 * x" in html


def in_new_process(*arguments):
    subprocess.run([sys.executable, "-m", "jupyter_expman", *arguments], check=True)


def test_latex_has_the_curves_failures_and_provenance_and_users_text_stays_text():
    def train(trial, name):
        trial.log(loss=1)
        trial.log(loss=0.5)
        if name != "a":
            raise ValueError(name)

    run = expman.run(train, {"name": ["a", r"\input{x} 100% $_^ λЖ"]}, minimize="loss")
    output = nbformat.v4.new_output("display_data", run.report()._repr_mimebundle_())
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell("", outputs=[output])])
    text = LatexExporter().from_notebook_node(notebook)[0]
    assert r"ValueError: \textbackslash{}input\{x\} 100\% \$\_\textasciicircum{}" in text
    assert r"$\lambda$\expmanchar{0416}" in text  # which the default font would leave out
    assert (r"\input{x}" in text, "Versions & Python 3." in text) == (False, True)
    width, height, data = re.search(r"/W (\d+) /H (\d+) .*? ID\n(.*?)~> EI", text, re.S).groups()
    pixels = zlib.decompress(base64.a85decode(data))
    assert (len(pixels), len(set(pixels)) > 3) == (int(width) * int(height), True)


def test_a_figure_is_shrunk_to_fit_and_one_without_room_can_be_kept():
    def draw(trial):
        for name in "abcd":
            trial.figure(name, np.random.randint(0, 256, (150, 150, 3), dtype=np.uint8))

    run = expman.run(draw)
    (part,) = data_of(run.report()._repr_mimebundle_())["runs"]
    assert 0 < len(part["figures"]) < 4
    assert re.search("figures are left out.* 'd'.* --keep-figures", " ".join(part["left_out"]))
    (part,) = data_of(run.report(keep_figures=True)._repr_mimebundle_())["runs"]
    assert len(part["figures"]) == 4


def test_exports_have_the_peak_the_history_and_the_returned_value(capsys):
    def train(trial):
        for value in (0.25, 1.0, 0.5):
            trial.log(acc=value)
        trial.log(loss=4, step=2)
        return {"loss": 3}

    expman.run(train, maximize="acc:max")
    header, row = capsys.readouterr().out.splitlines()[2:4]
    assert header.split()[-4:] == ["acc", "(max)", "acc", "loss"]
    assert row.split()[-3:] == ["1", "0.5", "3"]
    shell("export train --to t.csv")
    assert dict(zip(*rows_in("t.csv"), strict=True))["acc (max)"] == "1.0"
    shell("export train --what history --to h.csv")
    assert rows_in("h.csv") == [
        ["step", "acc", "loss"],
        *(["0", "0.25", ""], ["1", "1.0", ""], ["2", "0.5", "4.0"]),
    ]
    with pytest.raises(expman.ExpmanError, match="For a model, export without --to"):
        shell("export train --what model --to m.csv")
    shell("tensorboard train")
    events = EventAccumulator("expman_runs/train/tensorboard/1/trial 0").Reload()
    last = {tag: events.Scalars(tag)[-1].value for tag in events.Tags()["scalars"]}
    assert last == {"acc": 0.5, "acc (max)": 1.0, "loss": 3}


def test_a_report_has_evaluated_columns_both_objectives_and_usage_and_an_archive_keeps_them():
    run = expman.run(lambda n: {"size": n % 3, "model": [n]}, {"n": [1, 2, 3, 5]})
    run.evaluate(lambda t: {"test_acc": t.model()[0] / 10})
    run.rank(maximize="test_acc", minimize="size")
    shell(f"export {run.id} --to run.zip")
    shell("import run.zip")
    bundle = expman.get(run.id.replace("/1", "/2")).report(top=2)._repr_mimebundle_()
    (part,) = data_of(bundle)["runs"]
    assert part["unbeaten"][1:] == [["3", "0.5", "2", "n=5"], ["2", "0.3", "0", "n=3"]]
    for words in (
        "beats in both objectives: 3, 2.",
        "test_acc</th>",
        "held by its jobs",
        "run.zip",
    ):
        assert words in bundle["text/html"]
    assert "★ Best" not in bundle["text/html"]
