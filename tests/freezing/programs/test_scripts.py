"""Real argparse and Hydra programs, swept unchanged."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import jupyter_expman as expman
from jupyter_expman.commands.console import Console
from jupyter_expman.commands.main import execute
from jupyter_expman.freezing.programs.parsers.of_hydra import hydra_value

from ...support.waiting import open_gate, until
from ..capture.test_messy_notebooks import write

ARGPARSE = """
import argparse, json, sys
import jupyter_expman as expman
from neighbour import WORD

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("data")
    parser.add_argument("-l", "--lr", type=float, required=True)
    parser.add_argument("--batch-size", type=int, default=1)
    parser.add_argument("--optim.name", default="sgd")
    parser.add_argument("--layers", type=int, nargs="+")
    parser.add_argument("--fast", action="store_true")
    parser.add_argument("--no-bias", dest="bias", action="store_false")
    parser.add_argument("--shuffle", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--amp", type=bool, default=True)
    parser.add_argument("--adam", dest="opt", action="store_const", const="adam", default="sgd")
    parser.add_argument("--lion", dest="opt", action="store_const", const="lion")
    parser.add_argument("--act", choices=["relu"], default="relu")
    parser.add_argument("--config", default="settings.json")
    args = parser.parse_args()
    expman.current_trial().log(loss=args.lr)
    print(json.dumps({**vars(args), "word": WORD, "config": open(args.config).read()}))
    sys.exit(3 if args.lr > 1 else 0)
"""


@pytest.fixture
def program():
    write(
        {"src/train.py": ARGPARSE, "src/neighbour.py": "WORD = 'frozen'", "settings.json": "frozen"}
    )


def command(line):
    return execute(line.split(), Console(), "expman")


def test_an_argparse_program_gets_each_value_and_its_exit_code_is_the_status(program):
    run = command(
        "run src/train.py data=a;b lr=-0.5,2 batch_size=8 optim.name=adam layers=[4,5] fast=true "
        "bias=false shuffle=false amp=false opt=lion seed=1 --minimize loss"
    )
    good, failed = run.trials
    assert json.loads(good.logs()) == {
        "data": "a;b",
        "lr": -0.5,
        "batch_size": 8,
        "optim.name": "adam",
        "layers": [4, 5],
        "fast": True,
        "bias": False,
        "shuffle": False,
        "amp": False,
        "opt": "lion",
        "act": "relu",
        "config": "frozen",
        "word": "frozen",
    }
    assert (run.id, good.status, good.metrics, run.source) == (
        "train/1",
        "complete",
        {"loss": -0.5},
        ARGPARSE,
    )
    assert (failed.status, failed.reason[:30]) == ("error", "The script exited with code 3.")


def test_a_script_is_frozen_with_its_modules_and_configuration_and_runs_alone_too(program):
    alone = subprocess.run(
        [sys.executable, "src/train.py", "x", "--lr=1"], capture_output=True, text=True
    )
    assert (alone.returncode, Path("expman_runs").exists()) == (0, False), alone.stderr
    run = expman.run(expman.script("src/train.py"), {"data": "x", "lr": 1})
    shutil.rmtree("src")
    Path("settings.json").write_text("edited")
    run.trials[0].restart()
    assert run.wait().trials[0].logs().count(alone.stdout) == 2


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (
            "src/train.py data=x lr=1 batchsize=2",
            "no argument 'batchsize'. Did you mean 'batch_size'?",
        ),
        (
            "src/train.py data=x lr=1 fast=off",
            "fast is a switch, so it takes true or false, not 'off'.",
        ),
        ("src/train.py data=x lr=1 opt=adam,rms", "opt='rms'. It gets 'sgd'"),
        ("src/train.py data=x lr=1 act=tanh", "choose from '?relu"),
        ("src/train.py data=x lr=1 batch_size=None", "--batch-size: invalid int value: 'None'"),
        ("src/train.py lr=1", "train.py refuses.*required: data"),
        ("src/train.py data=x lr=1,oops", "--lr: invalid float value: 'oops'"),
        ("src/train.py data=x lr=1 batch_size=uniform(1,9) --max-trials 2", "invalid int value"),
        ("src/train.py data={trial.folder} lr=1", "no {trial.folder}.*trial.dir, .*trial.number"),
        ("src/train.py data=x lr=1 seed=[1,2]", "A trial has one seed.*seed=0,1,2"),
        ("src/trian.py", "Did you mean 'train.py'?"),
        ("src/train.py --style fire", "There is no style 'fire'"),
        ("broken.py", "broken.py is not valid Python.*line 1"),
    ],
)
def test_what_a_script_would_refuse_is_refused_before_anything_is_queued(program, line, words):
    Path("broken.py").write_text("def (")
    with pytest.raises(expman.ExpmanError, match=words):
        command(f"run {line}")
    assert expman.runs() == []


def test_child_processes_log_beside_their_script_and_see_a_stop():
    write(
        {
            "child.py": "import sys, time, jupyter_expman as expman\ntrial = expman.current_trial()\n"
            "trial.log({sys.argv[1]: trial.params['n'], 'both': 1})\n"
            "while sys.argv[2:] and not trial.should_stop: time.sleep(0.02)",
            "parent.py": """
import os, subprocess, sys, jupyter_expman as expman
trial = expman.current_trial()
subprocess.run([sys.executable, "child.py", "first"], check=True)
if not os.fork():
    trial.log(forked=2)
    os._exit(0)
os.wait()
trial.log(own=3)
subprocess.run([sys.executable, "child.py", "second", "wait"], check=True)
os._exit(0)
""",
        }
    )
    run = command("run parent.py n=7 --cluster local")
    until(lambda: "second" in run.refresh().trials[0].metrics or run.trials[0].error)
    run.stop()
    assert run.wait().trials[0].status == "stopped", run.trials[0].error
    assert run.trials[0].metrics == {"first": 7, "both": 1, "forked": 2, "own": 3, "second": 7}
    assert run.curves("both")["step"].tolist() == [0, 1]


HYDRA = {
    "app/main.py": """
import hydra, os, time
import jupyter_expman as expman

@hydra.main(version_base=None, config_path="conf", config_name="config")
def main(cfg):
    while not os.path.exists("gate"): time.sleep(0.02)
    expman.current_trial().info(name=cfg.optim.name, net=hydra.utils.instantiate(cfg.net).word, tag=cfg.tag)
    expman.current_trial().log(loss=1 / cfg.optim.lr)
    return {"eval": {"acc": 0.5}, "extra": "extra" in cfg}

main()
""",
    "app/nets.py": "class Net:\n    word = 'frozen'",
    "app/conf/config.yaml": "defaults:\n  - optim: sgd\n  - _self_\ntag: none\nextra: 1\nnet:\n  _target_: nets.Net",
    "app/conf/optim/sgd.yaml": "name: sgd\nlr: 1",
    "app/conf/optim/adam.yaml": "name: adam\nlr: 1",
}


def test_a_hydra_program_takes_dotted_names_and_groups_from_its_frozen_configuration(slurm):
    write(HYDRA)
    params = {"optim": "adam", "optim.lr": [0.5, 0], "tag": "it's a=1,2", "seed": 1, "~extra": None}
    for wrong in ({"optim.rate": 1}, {"optim": ["adam", "rate"]}):
        with pytest.raises(expman.ExpmanError, match="(?s)main.py refuses.*rate"):
            expman.run(expman.script("app/main.py"), wrong, cluster="slurm")
    run = expman.run(expman.script("app/main.py"), params, cluster="slurm")
    shutil.rmtree("app")
    open_gate()
    good, failed = run.wait().trials
    assert good.status == "complete", good.error
    assert run.table().loc[0, ["loss", "name", "net", "info:tag"]].tolist() == [
        2,
        "adam",
        "frozen",
        "it's a=1,2",
    ]
    assert (good.metrics["eval/acc"], good.metrics["extra"]) == (0.5, False)
    assert "config.yaml" in [path.name for path in good.files()]  # Hydra's own output
    assert failed.reason == "ZeroDivisionError: division by zero"
    assert "log(loss=1 / cfg.optim.lr)" in failed.error


@given(
    st.recursive(
        st.none()
        | st.booleans()
        | st.integers()
        | st.floats(allow_nan=False)
        | st.text("a1 ,='\"\\[é"),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("ab"), inner),
        max_leaves=4,
    )
)
def test_hydra_reads_any_value_as_it_was_given(value):
    from hydra.core.override_parser.overrides_parser import OverridesParser

    assert OverridesParser.create().parse_override(f"x={hydra_value(value)}").value() == value


def test_a_click_script_finds_frozen_modules_by_its_own_path_and_so_do_its_children():
    write(
        {
            "lib/net.py": "WORD = 'frozen'\nif __name__ == '__main__':\n    import argparse\n    argparse.ArgumentParser().add_argument('out')",
            "configs/a.yaml": "frozen",
            "exp/go.py": """
import click, os, subprocess, sys
sys.path.append(os.path.join(os.path.dirname(__file__), ".."))
from lib.net import WORD

@click.command()
@click.option("--batch-size", type=int)
@click.option("--fast", is_flag=True)
def main(batch_size, fast):
    print(WORD, batch_size, fast, open(os.path.join("configs", "a" + ".yaml")).read(), flush=True)
    subprocess.run([sys.executable, "-c", "from lib.net import WORD; print(WORD)"])
main()""",
        }
    )
    run = command("run exp/go.py batch_size=8 fast=true seed=3")
    write({"lib/net.py": "WORD = 'edited'", "configs/a.yaml": "edited"})
    run.trials[0].restart()
    assert run.wait().trials[0].logs().count("frozen 8 True frozen\nfrozen\n") == 2, run.trials[
        0
    ].logs()


def test_a_broken_module_that_the_script_never_imports_does_not_stop_it():
    Path("pieces").mkdir()
    Path("pieces/__init__.py").write_text("RATE = 2")
    Path("pieces/draft.py").write_text("def unfinished(")
    Path("main.py").write_text(
        "import argparse, pieces\nparser = argparse.ArgumentParser()\n"
        "parser.add_argument('--n', type=int)\nprint(parser.parse_args().n * pieces.RATE)"
    )
    assert expman.run(expman.script("main.py"), {"n": 3}).trials[0].logs() == "6\n"
