import json
import shutil

import pytest

import jupyter_expman as expman
from jupyter_expman.store.project import Project
from jupyter_expman.store.run_folder import RunFolder
from jupyter_expman.views.protocol import replies

from ...support import inside
from ...support.commands import shell


def record(name, params, loss, **options):
    with expman.track(name, params, minimize="loss", **options) as trial:
        trial.log(loss=loss)
    return expman.get(name)


def test_runs_are_found_by_date_status_and_words(capsys):
    old = record("resnet", {"lr": 0.01, "opt": "AdamW"}, 0.5, note="a draft")
    spec = json.loads((path := inside.stored(old).spec_file).read_text())
    path.write_text(json.dumps({**spec, "created": 1_600_000_000}))
    new = record("vit", {"lr": 0.1}, 0.25)
    with pytest.raises(ValueError, match="no data"), expman.track("vit"):
        raise ValueError("no data")

    def found(options):
        capsys.readouterr()
        shell(f"list {options}")
        lines = [line.split() for line in capsys.readouterr().out.splitlines()]
        return [words[0] for words in lines[1:] if not words[0].endswith(":")]

    assert found("--since 2w") == found("--since 2021-01-01") == ["vit/1", "vit/2"]
    assert found("--status error") == ["vit/2"]
    assert (
        found("--search 'adamw DRAFT'")
        == found("--search lr=0.01")
        == found("--search res")
        == ["resnet/1"]
    )
    assert found("--search paper") == []
    new.note = "for the paper"
    assert found("--search paper") == ["vit/1"]
    shell("note resnet/1 final")
    shell("list resnet")
    shell("show resnet/1")
    said = capsys.readouterr().out
    assert ("2020-09-1" in said, "loss 0.5  final" in said, "Note: final" in said, old.note) == (
        True,
        True,
        True,
        "final",
    )
    for options, words in [
        ("--since soon", "not a date or a length of time"),
        ("--status done", "no status 'done'"),
    ]:
        with pytest.raises(expman.ExpmanError, match=words):
            shell(f"list {options}")


def test_listing_many_runs_again_reads_none_of_them(project, monkeypatch):
    first = inside.stored(record("fit", {}, 1)).path
    for number in range(2, 301):
        shutil.copytree(first, first.with_name(str(number)))
    before = replies.runs(Project(project))
    monkeypatch.delattr(RunFolder, "snapshot")
    assert replies.runs(Project(project)) == before
    assert [run["best"] for run in before["experiments"][0]["runs"]] == ["loss 1"] * 300
