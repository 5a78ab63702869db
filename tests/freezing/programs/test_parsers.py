"""Every real parser gets every kind of value, however its program is started."""

import json
import random
import subprocess
import sys
from pathlib import Path

import pytest

import jupyter_expman as expman

from ...support.commands import shell, write
from .parser_programs import BY_HAND, PROGRAMS, SHOW, YAML

KINDS = {
    "lr": [1e-8, -2.5e-7, 3.0, 1e22, 0.1 + 0.2],
    "steps": [0, -3, 1e5, 2**40],
    "amp": [True, False],
    "bias": [False, True],
    "clip": [None, 0.0, 1e-9],
    "tag": ["a b,c", "1.10", "-x", "it's", 'a="1"', "", "é=[1", "True", "$HOME;#", "007"],
    "widths": [[64, 32], [4], [-1, 0, 1]],
    "shape": [(0.5, -1e-8), (2.0, 3.0)],
    "seed": [0, 7],
}
SLOW = {"transformers": "transformers.hf_argparser", "lightning": "lightning.pytorch.cli"}


def rows_for(parser, count):
    """Each kind's values come in a seeded order, and all come once there are enough rows."""
    order = random.Random(parser)
    columns = {name: order.sample(values, len(values)) for name, values in KINDS.items()}
    return [{name: own[n % len(own)] for name, own in columns.items()} for n in range(count)]


def printed(text):
    return [json.loads(line[4:]) for line in text.splitlines() if line.startswith("GOT ")]


def got(run):
    assert {(trial.status, trial.reason) for trial in run.trials} == {("complete", None)}
    return [printed(trial.logs())[0] for trial in run.trials]


def by_hand(parser, rows):
    lines = json.dumps([PROGRAMS[parser][1](row) for row in rows])
    heavy = json.dumps([SLOW[parser]] if parser in SLOW else [])
    done = subprocess.run(
        [sys.executable, "-c", BY_HAND, lines, heavy], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return printed(done.stdout)


def prepare(parser, count):
    source, _, prefix = PROGRAMS[parser]
    write({"main.py": SHOW + source, "config.yaml": YAML})
    rows = rows_for(parser, count)
    return rows, [{prefix + name: value for name, value in row.items()} for row in rows]


@pytest.mark.parametrize("parser", PROGRAMS)
def test_a_script_gets_what_a_careful_command_line_gives(parser):
    rows, params = prepare(parser, 2 if parser in SLOW else 10)
    run = expman.run(expman.script("main.py", args=["fit"] * (parser == "lightning")), params)
    assert got(run) == by_hand(parser, rows) == json.loads(json.dumps(rows))


@pytest.mark.parametrize("parser", [name for name in PROGRAMS if name not in SLOW])
def test_a_module_that_a_command_starts_gets_the_same(parser):
    rows, params = prepare(parser, 3)
    if parser in ("hydra", "omegaconf"):
        words = [f"{name}={{{name}}}" for name in params[0]]
    else:
        words = [word for name in params[0] for word in (f"--{name}", f"{{{name}}}")]
    if parser == "argparse":  # its only flag for that is the negative one
        words = [word for word in words if "bias" not in word]
        rows, params = (
            [row | {"bias": True} for row in rows],
            [{k: v for k, v in row.items() if k != "bias"} for row in params],
        )
    run = expman.run(expman.command([sys.executable, "-m", "main", *words]), params)
    assert got(run) == json.loads(json.dumps(rows))


@pytest.mark.parametrize(
    ("parser", "command"),
    [
        ("click", ["${env}", "A=1", "python", "-m", "main", "${args}"]),
        ("hydra", ["python", "-m", "main", "${args_no_hyphens}"]),
        ("tyro", ["python", "-u", "main.py", "${args_no_boolean_flags}"]),
        (
            "argparse",
            ["torchrun", "--standalone", "--local-addr=127.0.0.1", "main.py", "${args_no_equals}"],
        ),
    ],
)
def test_a_sweeps_command_gets_the_same(parser, command):
    (row,), _ = prepare(parser, 1)
    parameters = {name: {"value": value} for name, value in row.items()}
    write({"s.yaml": json.dumps({"method": "grid", "command": command, "parameters": parameters})})
    assert got(expman.run(params="s.yaml")) == [json.loads(json.dumps(row))]


def test_a_launchers_own_option_of_the_same_name_is_left_alone():
    write(
        {
            "main.py": "import argparse\np = argparse.ArgumentParser()\np.add_argument('--role', nargs='+')\n"
            "print('GOT', len(p.parse_args().role))\nraise KeyError('the real cause')"
        }
    )
    words = [
        "torchrun",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node",
        "{n}",
        "main.py",
        "--role",
        "{role}",
    ]
    (trial,) = expman.run(expman.command(words), [{"role": ["a", "b", "c"], "n": 2}]).trials
    assert "GOT 3" in trial.logs()
    assert trial.reason == "The command exited with code 1. KeyError: 'the real cause'"


@pytest.mark.parametrize(
    "parser", [name for name in PROGRAMS if name not in ("omegaconf", "lightning")]
)
def test_a_name_that_the_parser_lacks_is_refused_before_anything_is_queued(parser):
    prepare(parser, 0)
    with pytest.raises(expman.ExpmanError, match="stpes"):
        expman.run(expman.script("main.py"), {f"{PROGRAMS[parser][2]}stpes": 3})
    assert expman.runs() == []


@pytest.mark.parametrize(
    ("source", "setting", "words"),
    [
        (
            "p.add_argument('--lr', type=float, default=0.5); p.parse_args([])",
            "lr=0.1",
            "a list of its own",
        ),
        ("p.add_argument('--lr'); p.parse_known_args()", "rl=0.1", "no argument 'rl'"),
        ("p.add_argument('--lr_decay'); p.parse_args()", "lr=0.1", "no argument 'lr'"),
        ("p.add_argument('--amp', default=True); p.parse_args()", "amp=false", "It gets True"),
        ("p.add_argument('--w', type=list); p.parse_args()", "w=[64,32]", "cannot be given w"),
        (
            "p.add_argument('--n', type=lambda s: int(float(s))); p.parse_args()",
            "n=2,2.5",
            "It gets 2",
        ),
        (
            "from absl import app, flags; flags.DEFINE_float('clip', 0.5, ''); app.run(print)",
            "clip=1,None",
            "cannot be given clip=None. It gets 0.5, which is its default",
        ),
    ],
)
def test_a_value_that_would_not_arrive_is_refused(source, setting, words):
    write({"main.py": f"import argparse\np = argparse.ArgumentParser()\n{source}"})
    with pytest.raises(expman.ExpmanError, match=words):
        shell(f"run main.py {setting}")
    assert expman.runs() == []


def test_a_command_is_checked_before_it_is_queued_too():
    prepare("click", 0)
    with pytest.raises(expman.ExpmanError, match="main refuses.*not a valid integer"):
        shell(f"run n=1,many -- {sys.executable} -m main --steps {{n}}")


def test_the_check_changes_nothing_and_a_mismatch_that_it_cannot_reach_ends_the_run():
    write(
        {
            "main.py": "import argparse\nopen('began', 'a').write('x')\np = argparse.ArgumentParser()\n"
            "p.add_argument('--n', type=int)\np.parse_args()"
        }
    )
    run = shell("run main.py n=few,1,2 --retries 2")
    assert [trial.status for trial in run.trials] == ["error", "canceled", "canceled"]
    assert (run.status, Path("began").read_text()) == ("error", "x")
    assert "invalid int value: 'few'" in run.trials[0].reason


def test_a_script_that_trains_without_its_parameters_is_ended_at_its_first_point():
    write({"main.py": "import time\nprint('loss 1')\ntime.sleep(200)"})
    run = shell("run main.py lr=1,2 --parse 'loss {loss}'")
    assert [trial.status for trial in run.trials] == ["error", "canceled"]
    assert "never reads lr" in run.trials[0].reason


@pytest.mark.parametrize(
    "source",
    [
        "import ast, sys\ngot = {w[2:].split('=')[0]: ast.literal_eval(w.split('=')[1]) for w in sys.argv[1:]}",
        "import jupyter_expman as expman\ngot = expman.current_trial().params",
        # A first parser leaves the rest to a second. A third only gives the defaults.
        "import argparse\nfirst, second = argparse.ArgumentParser(), argparse.ArgumentParser()\n"
        "first.add_argument('--widths', type=int, nargs='*')\nsecond.add_argument('--clip', type=float)\n"
        "second.add_argument('--amp', default=False)\nassert second.parse_args([]).amp is False\n"
        "known, rest = first.parse_known_args()\ngot = vars(known) | vars(second.parse_args(rest))",
        "import argparse, ast\np = argparse.ArgumentParser()\n"
        "p.add_argument('--widths', type=lambda s: [int(w) for w in s.split(',')])\n"
        "known, rest = p.parse_known_args()\n"
        "got = vars(known) | {w[2:].split('=')[0]: ast.literal_eval(w.split('=')[1]) for w in rest}",
    ],
)
def test_other_ways_to_read_the_parameters_get_them_whole(source):
    write({"main.py": f"{source}\nimport json\nprint('GOT', json.dumps(got))"})
    row = {"widths": [64, 32], "clip": None, "amp": False}
    assert got(expman.run(expman.script("main.py"), [row])) == [row]


def test_subcommands_of_click_and_fire_get_their_own_and_a_seed_is_left_out_where_none_is_taken():
    write(
        {
            "grouped.py": "import click\n@click.group()\n@click.option('--fast', is_flag=True)\ndef top(fast):\n    print(fast)\n"
            "@top.command()\n@click.argument('data')\n@click.option('-n', 'count', type=int)\ndef fit(data, count):\n    print(data, count)\ntop()",
            "fired.py": "import fire\nclass Top:\n    def __init__(self, fast=False):\n        print(fast)\n"
            "    def fit(self, data, count=1):\n        print(data, count)\nfire.Fire()",
        }
    )
    for line in ("grouped.py {} -- fit", "fired.py {} -- Top fit"):
        run = shell("run " + line.format("fast=true data=-x count=-2 seed=3"))
        assert run.trials[0].logs() == "True\n-x -2\n"


ARGPARSE = "import argparse, sys\np = argparse.ArgumentParser()\n"


@pytest.mark.parametrize(
    ("source", "line", "printed"),
    [
        (
            ARGPARSE
            + "p.add_argument('config'); p.add_argument('--lr'); p.add_argument('opts', nargs='...')\n"
            "print(*vars(p.parse_args()).values())",
            "lr=0.1 -- c.py iters 10",
            "c.py 0.1 ['iters', '10']",
        ),
        (
            ARGPARSE + "p.add_argument('--aug', type=lambda s: s == 'yes')\n"
            "p.add_argument('--clip', type=lambda s: None if s == 'none' else float(s))\nprint(*vars(p.parse_args()).values())",
            "aug=yes clip=none",
            "True None",
        ),
        (
            ARGPARSE
            + "p.add_argument('--split'); below = p.add_subparsers(); below.add_parser('train')\n"
            "below.add_parser('test').add_argument('--lr')\nprint(*vars(p.parse_args()).values())",
            "lr=0.1 -- --split train test",
            "train 0.1",
        ),
        (
            "import tyro\ndef train(lr: float = 1, amp: bool = False): print(lr, amp)\n"
            "tyro.extras.subcommand_cli_from_dict({'train': train, 'test': lambda: None})",
            "lr=0.1 amp=true -- train",
            "0.1 True",
        ),
        (
            "import dataclasses, tyro\n@dataclasses.dataclass\nclass A:\n    name: str | None = 'x'\n"
            "    def __post_init__(self): self.name = self.name or 'auto'\nprint(tyro.cli(A).name)",
            "name=None",
            "auto",
        ),
        (
            "import hydra\nhydra.main('conf', 'config', version_base=None)(lambda cfg: print(*cfg.hooks))()",
            "hooks=[a,b]",
            "a b",
        ),
    ],
    ids=[
        "remainder",
        "converters",
        "value-like-a-subcommand",
        "tyro-extras",
        "post-init",
        "hydra-group",
    ],
)
def test_common_forms_of_programs_get_their_values(source, line, printed):
    write(
        {
            "main.py": source,
            "conf/config.yaml": "defaults:\n  - hooks: a",
            "conf/hooks/a.yaml": "a: 1",
            "conf/hooks/b.yaml": "b: 1",
        }
    )
    assert shell(f"run main.py {line}").trials[0].logs() == f"{printed}\n"


def test_a_flag_that_a_lenient_parser_drops_is_noticed_though_the_line_is_logged():
    write(
        {
            "main.py": ARGPARSE
            + "print(' '.join(sys.argv))\np.add_argument('--rate'); p.parse_known_args()"
        }
    )
    with pytest.raises(expman.ExpmanError, match="no argument 'lr'"):
        shell("run main.py lr=0.1")
    (trial,) = shell(f"run lr=0.1 -- {sys.executable} main.py --lr {{lr}}").trials
    assert (trial.status, "no argument 'lr'" in trial.reason) == ("error", True)


def test_the_check_stops_before_a_compiled_library_writes(slurm):
    source = (
        "import h5py\nh5py.File('results.h5', 'w')\np.add_argument('--n', type=int); p.parse_args()"
    )
    write({"main.py": ARGPARSE + source, "results.h5": "kept"})
    slurm.run("scontrol", "update", "PartitionName=other", "State=DOWN")
    expman.run(expman.script("main.py"), {"n": 1}, cluster="slurm", queue="other").cancel()
    assert Path("results.h5").read_text() == "kept"


def test_extend_checks_its_values_and_shows_the_default_that_the_parser_gave():
    prepare("argparse", 0)
    run = shell("run main.py widths=[1] shape=[1,2]")
    with pytest.raises(expman.ExpmanError, match="invalid int value"):
        run.extend({"steps": [2, 2.5]})
    assert run.extend({"steps": [1, 2]}).table()["steps"].tolist() == [1, 2]
