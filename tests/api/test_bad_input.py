import os
import subprocess
import sys

import pytest

import jupyter_expman as expman

from ..support import inside


def train(trial, lr, hidden=1):
    return lr


@pytest.mark.parametrize(
    ("params", "options", "message"),
    [
        ({"lr": 1}, {"cluster": "locl"}, "no cluster 'locl'. Did you mean 'local'?"),
        ({"lr": 1}, {"maximise": "x"}, "no option 'maximise'. Did you mean 'maximize'?"),
        ({"lr": 1}, {"partition": "gpu"}, "no option 'partition'. Did you mean 'queue'?"),
        ({"lr": 1, "pool": 2}, {}, "The option of that name is written --pool"),
        ({"lr": 1}, {"mode": "batch"}, "no mode 'batch'"),
        ({"lr": 1}, {"pool": -1}, "pool=-1 is wrong"),
        ({"lr": 1}, {"pool": 1001}, "less than or equal to 1000"),
        ({"lr": 1}, {"pool": 0}, "Give 1 or more"),
        ({"lr": 1}, {"pool": "two"}, "pool='two' is wrong"),
        ({"lr": 1}, {"setup": lambda path: path}, "setup is called with no arguments"),
        ({"lr": 1}, {"setup": "load"}, "setup='load' is wrong"),
        ({"lr": 1}, {"memory": 16}, "memory=16 is not a size"),
        ({"lr": 1}, {"walltime": "10:00"}, "walltime='10:00' is not a clear"),
        ({"lr": 1}, {"gpus": 99}, "gpus=99 was asked for"),
        ({"lr": 1}, {"queue": "a\n#SBATCH -x"}, "must be one word"),
        ({"lr": 1}, {"env": {"A;B": "1"}}, "cannot be an environment variable"),
        ({"lr": 1}, {"maximize": "a", "minimize": "a"}, "cannot be both maximized and minimized"),
        ({"lr": 1}, {"experiment": "../x"}, "'../x' cannot name an experiment"),
        ({"lr": 1}, {"include": "nowhere.yaml"}, "matches no file"),
        ({"lr": []}, {}, "The sweep is empty: lr has no values"),
        (
            {"lr": range(1000), "hidden": range(101)},
            {},
            "101,000 trials (1,000 values of lr × 101 values of hidden)",
        ),
        ({"lr": 1, "hiden": 2}, {}, "no parameter 'hiden'. Did you mean 'hidden'?"),
        ({"hidden": 2}, {}, "train still needs 'lr'"),
        ({"lr": 1, "trial": 2}, {}, "cannot be named 'trial'"),
        ([1, 2], {}, "must be a dict"),
    ],
)
def test_a_bad_submission_gets_one_message_and_leaves_nothing(project, params, options, message):
    with pytest.raises(expman.ExpmanError) as caught:
        expman.run(train, params, **options)
    assert message in str(caught.value)
    assert list(project.iterdir()) == []
    assert inside.processes_under(project) == []


def test_unknown_runs_and_trials_are_named_with_what_there_is():
    run = expman.run(lambda x: x, {"x": [1, 2]}, experiment="digits")
    for look, message in [
        (lambda: expman.get("digit"), "Did you mean 'digits'"),
        (lambda: expman.runs("nothing like it"), "It has: digits"),
        (lambda: expman.get("digits/2"), "The latest is digits/1"),
        (lambda: expman.get("../digits"), "is not an id"),
        (lambda: expman.get("digits/1:0"), r"is a trial.*trials\[0\]"),
        (lambda: run.trials[2], "Its trials are 0 to 1"),
        (lambda: run.download(trials=[5]), "has no trial 5"),
        (lambda: run.resume(seed=1), "and resume cannot change it"),
        (lambda: run.resume(maximize="x"), "Use `rank`"),
        (lambda: run.extend({}, x=3), "Parameters go in a dict, as the first argument"),
        (lambda: run.extend({}, include="*.py"), "include is frozen with the function"),
        (lambda: run.evaluate(len, x=3), "gets only the finished trial"),
        (lambda: run.resume(x=3), "A resume keeps the parameters"),
    ]:
        with pytest.raises(expman.ExpmanError, match=message):
            look()


def test_a_read_only_folder_is_named_without_a_traceback(project):
    (project / "train.py").write_text("def train(): pass")
    project.chmod(0o555)
    # Root ignores permissions unless it gives up that power.
    as_user = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    done = subprocess.run(
        [*as_user, sys.executable, "-m", "jupyter_expman", "run", "train.py:train"],
        capture_output=True,
        text=True,
    )
    project.chmod(0o755)
    assert done.returncode == 1
    assert done.stderr.startswith(
        f"Error: Could not submit train: the folder is read-only or not yours at {project}"
    )
    assert [path.name for path in project.iterdir()] == ["train.py"]


def test_a_scratch_folder_that_cannot_be_made_leaves_no_half_made_run(project):
    (project / "file").touch()
    (project / "expman.toml").write_text('[clusters.local]\nscratch = "file/jobs"')
    with pytest.raises(expman.ExpmanError, match="Could not submit.*file/jobs"):
        expman.run(lambda: 1)
    assert expman.runs() == []
    assert [path.name for path in (project / "expman_runs").iterdir() if path.name[0] != "."] == []


def test_text_in_the_code_that_no_encoding_has_does_not_stop_a_batch_run():
    run = expman.run(lambda: len("\ud800"), cluster="local", experiment="odd").wait()
    assert run.trials[0].output() == 1
