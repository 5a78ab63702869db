"""Logs at fixed paths become curves, and each trial gets its own rows."""

import sys
from pathlib import Path

import pytest

import jupyter_expman as expman

from ...support.commands import curve

STYLES = ("kept open", "appended", "header once", "rewritten", "sought", "renamed", "json lines")


def logging_train():
    def train(trial, k, style, company):
        import csv
        import json
        import os
        import time

        def meet(epoch):
            os.makedirs(f"met-{epoch}/{k}")
            while len(os.listdir(f"met-{epoch}")) < company:
                time.sleep(0.01)

        kept = open("log.csv", "w", newline="") if style in ("kept open", "sought") else None  # noqa: SIM115
        if style == "kept open":  # as Keras does
            csv.writer(kept).writerow(["epoch", "acc"])
        elif style == "renamed":
            Path("log.csv").write_text("epoch,acc\n-1,-1\n")
        elif style == "appended" or (style == "header once" and not k):
            print("epoch,acc", file=open("log.csv", "a" if style == "appended" else "w"))  # noqa: SIM115
        text = "epoch,acc\n"
        for epoch in range(3):
            meet(epoch)
            text += (row := f"{epoch},{10 * k + epoch}\n")
            if style in ("appended", "header once"):
                open("log.csv", "a").write(row)  # noqa: SIM115
            elif style == "json lines":
                with open("log.jsonl", "a") as file:
                    print(json.dumps({"epoch": epoch, "acc": 10 * k + epoch}), file=file)
            elif style == "kept open":
                kept.write(row)
                kept.flush()
            elif style == "sought":
                kept.seek(0)
                kept.write(text + "9,99999999\n")
                kept.seek(len(text))
                kept.truncate()
            else:
                Path(name := "log.csv" if style == "rewritten" else f"{k}.part").write_text(text)
                os.replace(name, "log.csv") if style == "renamed" else None
        meet("end")

    return train


@pytest.mark.parametrize("pool", [1, 2])
@pytest.mark.parametrize("style", STYLES)
def test_each_trial_gets_its_own_rows_however_the_log_is_written(style, pool):
    space = {"k": [0, 1], "style": style, "company": pool}
    run = expman.run(logging_train(), space, maximize="acc", pool=pool)
    for k, trial in enumerate(run.trials):
        assert curve(trial, "acc") == [(epoch, 10 * k + epoch) for epoch in range(3)]
        assert list(trial.metrics) == ["acc"]
    assert run.best.number == 1
    assert not list(Path().rglob(".expman-tmp-logs*"))


def test_the_file_itself_is_as_plain_python_writes_it():
    expman.run(logging_train(), {"k": [0, 1], "style": "header once", "company": 1}, pool=1)
    assert Path("log.csv").read_text() == "epoch,acc\n0,0\n1,1\n2,2\n0,10\n1,11\n2,12\n"


def test_capture_turns_it_off():
    run = expman.run(logging_train(), {"k": 0, "style": "renamed", "company": 1}, capture=False)
    assert run.trials[0].metrics == {}


def test_a_command_gets_curves_from_its_log():
    Path("train.py").write_text(
        "import sys\nwith open('log.csv', 'a') as log:\n"
        "    print('step,acc', '0,1', f'1,{sys.argv[1]}', sep='\\n', file=log)\n"
    )
    run = expman.run(expman.command([sys.executable, "train.py", "{k}"]), {"k": [5, 6]}, pool=2)
    assert [curve(t, "acc") for t in run.trials] == [[(0, 1), (1, 5)], [(0, 1), (1, 6)]]


def test_a_list_of_results_that_trials_write_back_gives_no_trial_a_score():
    def train(k):
        path = Path("results.csv")
        path.write_text((path.read_text() if path.exists() else "epoch,acc\n") + f"{k},{k}\n")

    run = expman.run(train, {"k": [1, 2, 3]}, pool=1)
    assert [trial.metrics for trial in run.trials] == [{}, {}, {}]


def test_a_log_that_is_copied_into_the_trials_folder_is_one_curve():
    def train(trial):
        (trial.dir / "kept").mkdir()
        for path in (Path("log.csv"), trial.dir / "kept" / "log.csv"):
            path.write_text("epoch,acc\n0,1\n1,2\n")

    assert expman.run(train).trials[0].metrics == {"acc": 2}


@pytest.mark.parametrize(
    ("name", "start", "row"),
    [
        ("data.csv", "id,x\n", "1,0.5\n"),
        ("predictions.csv", "epoch,p\n", "1,0.5\n"),
        ("results.json", "[", '{"image": 1},'),
    ],
)
def test_a_large_table_that_is_no_log_is_not_written_twice(name, start, row):
    def train(trial):
        with open(name, "w") as file:
            file.writelines([start, *[row] * 100_000])
        (mirror,) = trial.dir.parent.rglob(f".expman-tmp-logs*/workdir/{name}")
        return {"mirrored": mirror.stat().st_size, "size": Path(name).stat().st_size}

    size = len(start) + 100_000 * len(row)
    assert expman.run(train).trials[0].metrics == {"mirrored": 0, "size": size}
