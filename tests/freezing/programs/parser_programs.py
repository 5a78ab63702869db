"""One program for each real parser, with the command line that a careful person would give it.

Each takes the same kinds of value, and prints what it got.
"""

import json
from decimal import Decimal

SHOW = """
import json
def show(**got):
    plain = {k: [*v] if k in ("widths", "shape") else v for k, v in got.items()}
    print("GOT", json.dumps(plain, sort_keys=True))
"""
FIELDS = """
from dataclasses import dataclass, field, asdict
from typing import Optional
@dataclass
class Args:
    lr: float = 0.5
    steps: int = 1
    amp: bool = False
    bias: bool = True
    clip: Optional[float] = None
    tag: str = "none"
    widths: list[int] = field(default_factory=lambda: [8])
    shape: SHAPE
    seed: int = 42
"""
TUPLES = FIELDS.replace("SHAPE", "tuple[float, float] = (1.0, 1.0)")
LISTS = FIELDS.replace("SHAPE", "list[float] = field(default_factory=list)")
SIGNATURE = (
    "lr: float = 0.5, steps: int = 1, amp: bool = False, bias: bool = True, clip: Optional[float] = None, "
    "tag: str = 'none', widths: list[int] = [8], shape: tuple[float, float] = (1.0, 1.0), seed: int = 42"
)
FUNCTION = f"from typing import Optional\ndef main({SIGNATURE}):\n    show(**locals())\n"
YAML = "lr: 0.5\nsteps: 1\namp: false\nbias: true\nclip: 9.0\ntag: none\nwidths: [8]\nshape: [1, 1]\nseed: 42\n"


def _decimals(numbers):
    return [format(Decimal(repr(number)), "f") for number in numbers]


def _scalars(v):
    clip = [] if v["clip"] is None else [f"--clip={v['clip']}"]
    return [
        f"--lr={v['lr']}",
        f"--steps={int(v['steps'])}",
        f"--tag={v['tag']}",
        f"--seed={v['seed']}",
        *clip,
    ]


def _lists(v):
    return ["--widths", *map(str, v["widths"]), "--shape", *_decimals(v["shape"])]


def _switches(v, no="no-"):
    return [f"--{'' if v[name] else no}{name}" for name in ("amp", "bias")]


def _repeated(v):
    return [f"--widths={width}" for width in v["widths"]]


def _as_yaml(v, prefix=""):
    # A YAML float needs a dot, and so 1e-08 would be text.
    texts = {name: json.dumps(value, ensure_ascii=False) for name, value in v.items()}
    texts |= {"lr": _decimals([v["lr"]])[0], "shape": f"[{','.join(_decimals(v['shape']))}]"}
    return {f"{prefix}{name}": text for name, text in texts.items()}


def _for_jsonargparse(v, prefix="--"):
    texts = _as_yaml(v, prefix) | {f"{prefix}tag": v["tag"], f"{prefix}steps": int(v["steps"])}
    return [f"{name}={text}" for name, text in texts.items()]


def _for_hydra(v):
    tag = v["tag"].replace("'", "\\'")
    return [f"{name}={text}" for name, text in (_as_yaml(v) | {"tag": f"'{tag}'"}).items()]


# By name: the program, a function from the values to its words, and what stands before each parameter's name.
PROGRAMS = {
    "argparse": (
        """
import argparse
p = argparse.ArgumentParser()
for name, default in {"lr": 0.5, "steps": 1, "tag": "none", "seed": 42}.items():
    p.add_argument("--" + name, type=type(default), default=default)
p.add_argument("--amp", action=argparse.BooleanOptionalAction, default=False)
p.add_argument("--no-bias", dest="bias", action="store_false")
p.add_argument("--clip", type=float)
p.add_argument("--widths", type=int, nargs="+")
p.add_argument("--shape", type=float, nargs=2)
show(**vars(p.parse_args()))
""",
        lambda v: [*_scalars(v), *_lists(v), _switches(v)[0], *["--no-bias"] * (not v["bias"])],
        "",
    ),
    "transformers": (
        LISTS
        + "from transformers import HfArgumentParser\n"
        + "show(**asdict(HfArgumentParser(Args).parse_args_into_dataclasses()[0]))",
        lambda v: [*_scalars(v), *_lists(v), f"--amp={v['amp']}", f"--bias={v['bias']}"],
        "",
    ),
    "jsonargparse": (
        FUNCTION + "import jsonargparse\njsonargparse.auto_cli(main)",
        _for_jsonargparse,
        "",
    ),
    "lightning": (
        f"""
from typing import Optional
from lightning.pytorch import LightningModule, cli
class Net(LightningModule):
    def __init__(self, {SIGNATURE}):
        show(**{{k: v for k, v in locals().items() if k not in ("self", "__class__")}})
        raise SystemExit(0)
cli.LightningCLI(Net)
""",
        lambda v: ["fit", *_for_jsonargparse(v, "--model.")],
        "model.",
    ),
    "click": (
        """
import click
@click.command()
@click.option("--lr", default=0.5)
@click.option("--steps", default=1)
@click.option("--amp", is_flag=True)
@click.option("--bias/--plain", default=True)
@click.option("--clip", type=float)
@click.option("--tag", default="none")
@click.option("--widths", type=int, multiple=True)
@click.option("--shape", type=(float, float))
@click.option("--seed", default=42)
def main(**got):
    show(**got)
main()
""",
        lambda v: [
            *(*_scalars(v), *_repeated(v), "--shape", *map(str, v["shape"])),
            *["--amp"] * v["amp"],
            "--bias" if v["bias"] else "--plain",
        ],
        "",
    ),
    "typer": (
        FUNCTION + "import typer\ntyper.run(main)",
        lambda v: [*_scalars(v), *_repeated(v), *_switches(v), "--shape", *map(str, v["shape"])],
        "",
    ),
    "absl": (
        """
from absl import app, flags
flags.DEFINE_float("lr", 0.5, "")
flags.DEFINE_integer("steps", 1, "")
flags.DEFINE_bool("amp", False, "")
flags.DEFINE_bool("bias", True, "")
flags.DEFINE_float("clip", None, "")
flags.DEFINE_string("tag", "none", "")
flags.DEFINE_multi_integer("widths", [8], "")
flags.DEFINE_list("shape", ["1", "1"], "")
flags.DEFINE_integer("seed", 42, "")
def main(_):
    got = {name: flags.FLAGS[name].value for name in "lr steps amp bias clip tag widths shape seed".split()}
    show(**got | {"shape": map(float, got["shape"])})
app.run(main)
""",
        lambda v: [
            *_scalars(v),
            *_repeated(v),
            *_switches(v, "no"),
            f"--shape={v['shape'][0]},{v['shape'][1]}",
        ],
        "",
    ),
    "ml_collections": (
        """
from absl import app
from ml_collections import ConfigDict, config_dict, config_flags
defaults = dict(lr=0.5, steps=1, amp=False, bias=True, tag="none", widths=(8,), shape=(1.0, 1.0), seed=42)
config = config_flags.DEFINE_config_dict("config", ConfigDict(defaults | {"clip": config_dict.placeholder(float)}))
app.run(lambda _: show(**config.value.to_dict()))
""",
        lambda v: [
            f"--config.{name}={value}"
            for name, value in (
                v | {"widths": tuple(v["widths"]), "steps": int(v["steps"])}
            ).items()
            if value is not None
        ],
        "config.",
    ),
    "fire": (
        FUNCTION + "import fire\nfire.Fire(main)",
        lambda v: [f"--{name}={value!r}" for name, value in v.items()],
        "",
    ),
    "tyro": (
        TUPLES + "import tyro\nshow(**asdict(tyro.cli(Args)))",
        lambda v: [*_scalars(v), *_lists(v), *_switches(v)],
        "",
    ),
    "tyro_function": (
        FUNCTION + "import tyro\ntyro.cli(main)",
        lambda v: [*_scalars(v), *_lists(v), *_switches(v)],
        "",
    ),
    "hydra": (
        """
import hydra
@hydra.main(config_path=".", config_name="config", version_base=None)
def main(cfg):
    show(**cfg)
main()
""",
        _for_hydra,
        "",
    ),
    "omegaconf": (
        "from omegaconf import OmegaConf\nshow(**OmegaConf.merge(OmegaConf.load('config.yaml'), OmegaConf.from_cli()))",
        lambda v: [f"{name}={text}" for name, text in _as_yaml(v).items()],
        "",
    ),
}

# Runs a program once for each command line, each in a fork, under plain Python.
BY_HAND = """
import json, os, runpy, sys
import importlib
for name in json.loads(sys.argv[2]):
    importlib.import_module(name)
for words in json.loads(sys.argv[1]):
    if not os.fork():
        sys.argv = ["main.py", *words]
        runpy.run_path("main.py", run_name="__main__")
        sys.exit()
    assert os.wait()[1] == 0
"""
