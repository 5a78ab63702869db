"""After a newcomer's slips and failures, the message names the next step."""

import sys
from pathlib import Path

import numpy as np
import pytest

import jupyter_expman as expman
from jupyter_expman.commands.console import Console
from jupyter_expman.commands.main import execute
from jupyter_expman.views.protocol import replies
from jupyter_expman.views.text import provenance

from ..support.inside import stored
from ..support.waiting import gate, until_status


def train(lr, seed=0):
    return {"val_acc": 1 / lr}


@pytest.fixture
def say(capsys):
    face = Console()
    face.namespace = globals()

    def say(line):
        capsys.readouterr()
        execute(line.split(), face, "expman")
        return "".join(capsys.readouterr())

    return say


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("status", "Did you mean 'show'?"),
        ("run train --lr 1,2", "A parameter has no dashes: lr=VALUE."),
        ("run train lr=1 --maximise a", "--maximize"),
        ("run train lr=1 --partition gpu", "--queue"),
        ("run train lr=1 --cpus-per-task 2", "--cores"),
        ("run train lr=1 pool=2", "written --pool"),
        ("resume train/1 lr=2", "A resume keeps the parameters"),
        ("resume train/1 --lr 2", "A resume keeps the parameters"),
        ("resume train/1 --maximize a", "maximize is set when it is submitted"),
        ("extend train/1 --max-trials 5", "extend has no option 'max_trials'"),
        ("evaluate train/1 f --lr 2", "gets only the finished trial"),
    ],
)
def test_a_slip_on_the_line_is_answered_with_what_was_meant(say, line, message):
    with pytest.raises(expman.ExpmanError) as caught:
        say(line)
    assert message in str(caught.value)


def test_text_that_is_nearly_a_number_is_warned_of_and_a_word_is_not(say):
    assert "the text '0.O1' among numbers" in say("run train lr=0.1,0.O1 --dry-run")
    assert "among numbers" not in say("run train lr=0.1,auto,l2norm --dry-run")


def test_brackets_that_were_meant_to_sweep_are_pointed_out(say):
    assert "If lr was meant to be swept" in say("run train lr=[1,2]")
    run = expman.run(lambda lr: float(lr) > [], {"lr": np.float64(0.1)}, experiment="plain")
    assert "'list'" in run.trials[0].reason
    assert "swept" not in say("show plain/1")


def test_a_damaged_run_does_not_keep_the_newest_from_being_shown(say):
    say("run train lr=1")
    say("run train lr=2")
    Path("expman_runs/train/1/run.json").write_text("{")
    assert "train/2 is complete" in say("show")


def test_a_failure_leads_to_a_resume_and_one_with_the_old_code_says_so(say, monkeypatch):
    Path("scales.py").write_text("def train(lr):\n    return 1 / lr\n")
    monkeypatch.syspath_prepend(Path.cwd())
    said = say("run scales.py:train lr=1,0")
    del sys.modules["scales"]
    assert "`expman show train/1:1` has the traceback" in said
    assert "`expman resume train/1 FUNCTION`" in say("show train/1:1")
    assert "resume" not in say("show train/1:0")

    Path("scales.py").write_text("def train(lr):\n    return lr\n")
    assert "as it was frozen, without your changes to scales.py" in say("resume train/1")
    said = say("resume train/1 scales.py:train")
    del sys.modules["scales"]
    assert "2 complete" in said
    assert "frozen" not in said
    assert "FUNCTION" not in said


def test_a_long_error_keeps_its_cause_at_the_end():
    def fit():
        raise ValueError("All fits failed. " + "-" * 500 + " C must be positive")

    reason = expman.run(fit).trials[0].reason
    assert reason.startswith("ValueError: All fits failed.")
    assert reason.endswith("C must be positive")


def test_a_mistyped_objective_is_named_once_with_a_way_to_choose(say):
    said = say("run train lr=1,2 --minimize val_accuracy")
    assert said.count("Did you mean 'val_acc'?") == 1
    advice = said.partition("as with ")[2].partition(", or")[0]
    assert eval(advice, {"run": expman.get("train")}).best.number == 1


def test_a_mean_over_two_versions_of_the_code_is_warned_of():
    run = expman.run(lambda seed: 1 / seed, {"seed": range(3)}, experiment="flaky")
    other = expman.run(lambda seed: 1, {"seed": 0}, experiment="flaky")
    assert replies.run_table(stored(run))["problems"] == []
    run.resume(lambda seed: 100)
    table = replies.run_table(stored(run))
    assert table["seeds"]["groups"][0]["values"][-1] == "1, 2"
    assert "mixes versions 1, 2" in table["problems"][0]
    with pytest.warns(UserWarning, match="versions 1, 2"):
        run.summary()
    compared = provenance.difference([stored(other), stored(run)])["params"]
    assert compared[-1] == ["(code version compared)", "1", "2"]


def test_a_scheduler_out_of_reach_is_not_blamed_on_the_request(say, slurm, wrap):
    wrap("sbatch", "echo 'sbatch: error: Unable to contact slurm controller' >&2; exit 1")
    with pytest.raises(expman.ExpmanError, match="the request itself may be fine"):
        say("run train lr=1 --cluster slurm")


def test_a_complete_run_whose_trials_lack_results_does_not_read_as_complete(capsys):
    failed = expman.run(lambda: 1 / 0, experiment="failed")
    half = expman.run(
        lambda n: n < 2 or gate(), {"n": range(4)}, cluster="local", experiment="half"
    )
    until_status(half, "complete", "complete", "running", "queued")
    half.cancel()
    half.trials[0].restart()
    assert (failed.status, half.wait().status) == ("complete", "complete")
    assert repr(failed) == "<Run failed/1 has ended, no result (1 error)>"
    assert repr(half) == "<Run half/1 has ended, 2 without a result (2 complete, 2 canceled)>"
    capsys.readouterr()
    execute(["list"], Console(), "expman")
    assert "half/1    ended, 2 without a result" in capsys.readouterr().out


def test_an_export_that_finds_no_best_trial_names_the_way_to_write_a_file(say):
    say("run train lr=1,2")
    with pytest.raises(expman.ExpmanError, match="no trial is best.* --to run.zip"):
        say("export train")
