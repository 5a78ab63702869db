import json
import os
from pathlib import Path

import nbformat
import numpy as np
import pytest

import jupyter_expman as expman
from jupyter_expman.commands.console import Console
from jupyter_expman.commands.main import execute
from jupyter_expman.views.report.formats import MIME_TYPE
from jupyter_expman.views.report.privacy import Scrubber


def as_saved(report):
    output = nbformat.v4.new_output("display_data", report._repr_mimebundle_())
    return nbformat.writes(
        nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell("", id="a", outputs=[output])])
    )


def test_a_large_report_is_small_says_what_it_left_out_and_has_the_same_bytes_each_time():
    def train(trial, n):
        for a, b, c in np.random.rand(10_000, 3).tolist():
            trial.log(a=a, b=b, c=c)
        trial.figure("noise", np.random.rand(100, 100))

    run = expman.run(train, {"n": range(100)}, cluster="local", pool=2, maximize="a").wait()
    saved = as_saved(run.report())
    assert len(saved.encode()) < 500_000
    for words in (
        "Curves are plotted for the best 10 of 100 trials",
        "Long curves are merged",
        "noise, of trial",
    ):
        assert saved.count(words) >= 2  # in the data, and in the HTML
    run.download()
    run.cleanup()
    assert as_saved(run.refresh().report()) == saved


def test_a_report_tells_of_failures_and_provenance_and_holds_no_secret_or_folder(
    monkeypatch, project
):
    monkeypatch.setenv("HOME", str(project.parent))
    monkeypatch.setenv("HF_TOKEN", "from-the-environment")

    def train(trial, path):
        api_key = "written-into-the-source"
        trial.log(loss=1, other=len(api_key))
        print("in the log", os.environ["GIVEN"])
        if path.endswith("bad"):
            raise OSError(f"{os.getcwd()}/x {os.environ['HF_TOKEN']} {os.environ['GIVEN']}")

    paths = [f"{project.parent}/good", f"{project}/bad"]
    run = expman.run(train, {"path": paths}, env={"GIVEN": "given-as-an-option"}, minimize="loss")
    monkeypatch.delenv("HF_TOKEN")  # as in a server, which lacks the kernel's variables
    bundle = run.report()._repr_mimebundle_()
    assert sorted(bundle) == [MIME_TYPE, "text/html", "text/latex", "text/plain"]
    for form in (
        bundle["text/html"],
        json.dumps(json.loads(bundle[MIME_TYPE]["data"]), ensure_ascii=False),
    ):
        for words in (
            "Trial 1: OSError: ./x … …",
            "~/good",
            "./bad",
            "core hours and 0.00 GPU hours",
            "def train",
            "Python 3.",
        ):
            assert words in form
    for hidden in (str(project.parent), "from-the-env", "given-as", "written-into"):
        assert hidden not in json.dumps(bundle)

    execute(
        [
            "report",
            "train",
            "--html",
            "a b.html",
            "--no-source",
            "--top",
            "1",
            "--metrics",
            "loss",
            "--title",
            "</script>",
        ],
        Console(),
        "expman",
    )
    plain, _, data = (
        Path("a b.html").read_text().partition('<script type="module">')[0].partition("<script")
    )
    assert ("def train" in plain + data, "other</th>" in plain, data.count("</script>")) == (
        False,
        False,
        1,
    )
    assert "the best 1 of 2 trials" in plain
    with pytest.raises(expman.ExpmanError, match="no metric 'los'. Did you mean 'loss'"):
        run.report(metrics="los")


def test_a_report_of_the_top_trials_stays_true_to_the_whole_sweep():
    def train(trial, lr, width, prompt, api_key):
        trial.log({f"grad/{n}": n for n in range(120)})
        for value in (0.9 - lr / 10, lr / 10):
            trial.log(validation_acc=value, count=1234567)

    params = {
        "lr": [1, 2],
        "width": [1, 2],
        "prompt": "p" * 300_000,
        "api_key": "0123456789abcdef0123",
    }
    run = expman.run(train, params, maximize="validation_acc:max", env={"PHASE": "validation"})
    run.trials[3].note = "of a worse trial"
    report = run.report(top=2)
    bundle = report._repr_mimebundle_()
    (part,) = json.loads(bundle[MIME_TYPE]["data"])["runs"]
    assert [column["name"] for column in part["table"]["columns"] if column["swept"]] == [
        "lr",
        "width",
    ]
    assert (part["curves"][0]["metric"], part["table"]["trials"][0]["values"][-1]) == (
        "validation_acc",
        1234567,
    )
    assert "with validation_acc (max) = 0.8" in bundle["text/plain"]
    assert bundle["text/plain"].splitlines()[-2].split()[:4] == ["0", "★", "complete", "0.8"]
    assert "Trial 3: of a worse trial" in bundle["text/html"]
    assert (len(as_saved(report)) < 500_000, "0123456789" in json.dumps(bundle)) == (True, False)
    unranked = (
        expman.run(lambda n: n, {"n": [1, 2]}, minimize="los")
        .report(top=1)
        ._repr_mimebundle_()["text/html"]
    )
    assert ("its objective" in unranked, "the first 1 of 2" in unranked) == (True, True)


@pytest.mark.parametrize(
    "line",
    [
        'api_key: str = "abcdefgh12345678"',
        "password = 'abcdefgh!123#45678'",
        '{"Authorization": "Bearer abcdefgh12345678"}',
        "postgres://me:abcdefgh@db",
        'login("hf_abcdefgh12345678")',
    ],
)
def test_a_secret_in_the_source_is_left_out(line):
    assert "abcdefgh" not in Scrubber([]).json(line)
    assert (
        Scrubber([]).json("sorted(x, key='name'); max_tokens = 5")
        == "sorted(x, key='name'); max_tokens = 5"
    )
