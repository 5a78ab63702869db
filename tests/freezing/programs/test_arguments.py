"""A script gets exactly the table's value, or nothing is queued."""

import json

import pytest

import jupyter_expman as expman
from jupyter_expman.parameters.values import parse_params

from ...support.commands import shell, write

SUBCOMMANDS = """
import argparse, json
parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float)
parser.add_argument("--layers", type=int, nargs="+")
parser.add_argument("--mask", action="store_true", default=True)
parser.add_argument("--drop", action="store_true")
parser.add_argument("--tag", action="append", default=["base"])
parser.add_argument("--size", type=int, nargs=2)
parser.add_argument("-v", "--verbose", action="count", default=0)
parser.set_defaults(drop=True)
commands = parser.add_subparsers(dest="cmd")
fit = commands.add_parser("fit")
fit.add_argument("--split", type=str)
fit.add_argument("--version", default="1.0")
fit.add_argument("--steps", type=int)
fit.add_argument("--out")
fit.add_argument("--quiet", action="store_true")
print(json.dumps(vars(parser.parse_args())))
"""


@pytest.mark.parametrize("how", ["-- fit --quiet", "cmd=fit quiet=true"])
def test_each_value_arrives_as_it_was_typed_on_its_side_of_a_subcommand(how):
    write({"main.py": SUBCOMMANDS})
    run = shell(
        "run main.py lr=1e-3 layers=[1,2] mask=true verbose=2 split=80_10_10 version=1.10 steps=1e5 "
        f"out={{trial.dir}}/{{trial.number}}.pt {how}"
    )
    got = json.loads(run.trials[0].logs())
    assert got.pop("out").endswith("/trials/0/files/0.pt")
    assert got == {
        "lr": 0.001,
        "layers": [1, 2],
        "mask": True,
        "drop": True,
        "tag": ["base"],
        "size": None,
        "verbose": 2,
        "cmd": "fit",
        "split": "80_10_10",
        "version": "1.10",
        "steps": 100000,
        "quiet": True,
    }
    assert run.table().loc[0, ["split", "version"]].tolist() == ["80_10_10", "1.10"]


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        (
            "mask=true,false",
            "cannot be given mask=False. It gets True, which is its default",
        ),
        ("drop=false", "cannot be given drop=False"),
        ("tag=a", "It gets \\['base', 'a'\\]"),
        ("size=[1,2,3]", "refuses its arguments.*--size 1 2 3"),
        ("steps=0.5", "invalid int value"),
    ],
)
def test_a_value_that_would_arrive_as_another_is_refused(setting, words):
    write({"main.py": SUBCOMMANDS})
    with pytest.raises(expman.ExpmanError, match=words):
        shell(f"run main.py {setting} -- fit")
    assert expman.runs() == []


def test_a_parser_that_is_built_at_run_time_gets_false_as_false():
    write(
        {
            "main.py": "import argparse\nparser = argparse.ArgumentParser()\nfor k, v in {'amp': True}.items():\n"
            "    parser.add_argument('--' + k, type=type(v), default=v)\nprint(parser.parse_args().amp)"
        }
    )
    assert [t.logs() for t in shell("run main.py amp=true,false").trials] == ["True\n", "False\n"]


def test_tyro_gets_switches_and_lists_and_its_refusal_is_readable():
    write(
        {
            "main.py": """
import dataclasses, json, tyro
@dataclasses.dataclass
class Optim:
    nesterov: bool = True
    lr: float = 1.0
@dataclasses.dataclass
class Args:
    optim: Optim
    needed: bool
    anneal_lr: bool = True
    track: bool = False
    maybe: bool | None = None
    layers: tuple[int, ...] = ()
    seed: int = 1
print(json.dumps(dataclasses.asdict(tyro.cli(Args))))
"""
        }
    )
    line = "run main.py needed=false anneal_lr=false track=true maybe=true optim.nesterov=false layers=[3] seed=7 optim.lr=-1e-3"
    (good,) = shell(line).trials
    assert json.loads(good.logs()) == {
        "optim": {"nesterov": False, "lr": -0.001},
        "needed": False,
        "anneal_lr": False,
        "track": True,
        "maybe": True,
        "layers": [3],
        "seed": 7,
    }
    with pytest.raises(expman.ExpmanError, match="^[^─]*'fast'[^─]*$"):
        shell(f"{line},fast")


def test_a_script_that_reads_nothing_gives_no_result_under_a_value_that_it_never_had():
    write({"main.py": "print('ran')"})
    (trial,) = shell("run main.py lr=1").trials
    assert (trial.status, "never reads lr" in trial.reason) == ("error", True)
    assert shell("run main.py seed=1").trials[0].status == "complete"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("interval(0, 1)", "[uniform(0, 1)]"),
        ("tag(log, interval(1e-4, 1))", "[loguniform(0.0001, 1)]"),
        ("int(interval(1,8))", "[randint(1, 8)]"),
        ("tag(log,int(interval(8,256)))", "[loguniform(8, 256, 1)]"),
        ("choice(a, 2)", "['a', 2]"),
        ("10_000,2024_01_05", "[10000, '2024_01_05']"),
    ],
)
def test_hydras_spellings_mean_what_they_mean_there(text, shown):
    assert repr(parse_params([f"x={text}"], None)["x"]) == shown


def test_what_only_hydra_can_sweep_is_refused_with_our_spelling():
    with pytest.raises(expman.ExpmanError, match="Hydra's glob.*List the values"):
        parse_params(["x=glob(*)"], None)
