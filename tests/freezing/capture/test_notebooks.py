"""Freezing, in a real kernel."""

import importlib.util
from pathlib import Path

from ...support.kernel import started_kernel
from ...support.waiting import open_gate

DEFINITIONS = """
import dataclasses, enum, functools

SCALE = 10

class Kind(enum.Enum):
    SMALL = 1
    LARGE = 2

@dataclasses.dataclass
class Model:
    size: int

    @functools.cached_property
    def scaled(self):
        return self.size * SCALE

    def predict(self):
        return "old"

@functools.lru_cache
def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

def make_adder(amount):
    return lambda x: x + amount

add = make_adder(1000)

def train(kind):
    display("shown")
    model = Model(fibonacci(10) if kind is Kind.LARGE else 1)
    return {"score": add(model.scaled), "model": model}

kinds = list(Kind)
"""


def test_functions_classes_closures_and_globals_behave_as_in_the_notebook(kernel):
    kernel.run(DEFINITIONS)
    kernel.run("run = %expman run train kind=$kinds")
    assert (
        kernel.show("run.table()[['kind', 'score']].values.tolist()")
        == "[['SMALL', 1010], ['LARGE', 1550]]"
    )
    assert kernel.show("run.trials[0].logs()") == "shown"


def test_loading_an_output_changes_no_class_in_the_kernel(kernel):
    kernel.run(DEFINITIONS)
    kernel.run("run = %expman run train kind=$kinds")
    kernel.run("Model.predict = lambda self: 'new'\nSCALE = 0")
    assert (
        kernel.show("run.trials[1].output()['model'].predict(), Model(1).predict(), SCALE")
        == "old new 0"
    )


def test_a_corrected_function_from_a_new_kernel_shares_classes_with_the_parameters_and_checkpoints(
    kernel, project
):
    buggy = """
def train(trial, kind):
    trial.checkpoint(Model(7))
    raise RuntimeError
"""
    corrected = """
def train(trial, kind):
    model = trial.restore()
    return {"same": kind is Kind.SMALL and isinstance(model, Model), "says": model.predict()}
"""
    kernel.run(DEFINITIONS + buggy)
    kernel.run("%expman run train kind=$Kind.SMALL")
    with started_kernel(project) as later:
        later.run(DEFINITIONS.replace('"old"', '"mended"') + corrected)
        later.run("run = %expman resume train train")
        assert later.show("run.trials[0].output()") == "{'same': True, 'says': 'mended'}"
        assert "checkpoint made by version 1" in later.show("run.trials[0].warnings")


def test_later_edits_reach_neither_the_run_nor_its_outputs(kernel, project):
    sources = {
        "helpers.py": "from pathlib import Path\nfrom nets.small import WIDTH\n"
        "class Box:\n    def says(self): return 'frozen'\n"
        "def beside(): return (Path(__file__).parent / 'data/table.txt').read_text()\n",
        "nets/__init__.py": "",
        "nets/small.py": "from .sizes import WIDTH",
        "nets/sizes.py": "WIDTH = 'frozen'",
        "loose/inner/late.py": "VALUE = 'frozen'",
        "computed.py": "VALUE = 'frozen'",
        "conf/a.yaml": "frozen",
        "conf/gone.yaml": "frozen",
        "data/table.txt": "frozen",
    }
    for name, text in sources.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    kernel.run("""
import importlib, time, helpers
from pathlib import Path
WORD = "frozen"
def train(n):
    while not Path("gate").exists():
        time.sleep(0.05)
    from loose.inner import late
    code = [WORD, helpers.WIDTH, late.VALUE, importlib.import_module("computed").VALUE]
    included = [open("conf/a.yaml").read(), Path("conf/gone.yaml").exists() and Path("conf/gone.yaml").read_text()]
    return {"frozen": set(code + included), "data": {open("data/table.txt").read(), helpers.beside()}, "box": helpers.Box()}
run = %expman run train n=0,1 --cluster local --include conf --include computed.py
WORD = "edited"
""")
    for name, text in sources.items():
        Path(name).write_text(text.replace("frozen", "edited"))
    Path("conf/gone.yaml").unlink()
    # Python takes a file for unchanged if it has the same size, and was written in the same second.
    Path(importlib.util.cache_from_source("helpers.py")).unlink(missing_ok=True)
    open_gate()
    kernel.run("output = run.wait().trials[1].output()")
    assert kernel.show("output['frozen'], output['data']") == "{'frozen'} {'edited'}"
    assert kernel.show("run.trials[1].warnings") == "[]"
    with started_kernel(project) as later:
        later.run("import helpers, sys\nbox = expman.get('train').trials[1].output()['box']")
        assert (
            later.show("box.says(), helpers.Box().says(), sys.modules['helpers'] is helpers")
            == "frozen edited True"
        )


def test_a_traceback_quotes_the_notebooks_lines(kernel):
    kernel.run("def helper(x):\n    return 1 / x  # the fault")
    kernel.run("def train(x):\n    return helper(x)\n")
    kernel.run("run = %expman run train x=0")
    error = kernel.show("run.trials[0].error")
    assert 'File "Cell In[3]", line 2, in train\n    return helper(x)' in error
    assert 'File "Cell In[2]", line 2, in helper\n    return 1 / x  # the fault' in error


def test_a_dataloader_with_workers_reads_a_notebook_dataset(slurm, kernel):
    kernel.run("""
import torch
from torch.utils.data import DataLoader, Dataset

table = torch.arange(2_000_000.0).reshape(2000, 1000)
rows = list(table)  # views, each of which plain pickle would store with the whole table

class Rows(Dataset):
    def __len__(self): return 8
    def __getitem__(self, index): return rows[index][0]

class Net(torch.nn.Module):
    pass

def train(trial):
    torch.save(Net(), trial.dir / "whole.pt")
    return sum(batch.sum() for batch in DataLoader(Rows(), batch_size=2, num_workers=2)).item()
""")
    for cluster in ("local", "slurm"):
        kernel.run(f"run = %expman run train --cluster {cluster} --cores 2")
        assert kernel.show("run.wait().trials[0].output()") == "28000.0"


REFUSED = [
    (
        "def train(): return parameters['lr']",
        "train uses 'parameters', which is not defined in this notebook.",
    ),
    (
        "epochs = 3\ndef inner(): return [e for e in range(epocs)]\ndef train(): inner()",
        "inner uses 'epocs', which is not defined in this notebook. Did you mean 'epochs'?",
    ),
    (
        "class Net:\n    def forward(self): return F.relu\ndef train(): Net()",
        "Net.forward uses 'F'",
    ),
    ("import broken\ndef train(): broken.step()", "step uses 'missing', which is not defined in /"),
    (
        "import threading\nlock = threading.Lock()\ndef inner(): lock\ndef train(): inner()",
        "The global 'lock' that inner uses, a lock, cannot be sent",
    ),
    (
        "def make():\n    stream = (x for x in [])\n    return lambda: stream\ntrain = make()",
        "The variable 'stream' that make.<locals>.<lambda> captures, a generator",
    ),
    ("class Log:\n    file = open('log', 'w')\ndef train(): Log", "The class attribute Log.file"),
    (
        "import numpy\nsmall, images = 1, numpy.zeros(300 << 20, 'u1')\ndef train(): small, images",
        "The global 'images' that train uses takes 300 MB",
    ),
    (
        "def train():\n    !ls",
        "train uses a !command, but a trial runs without IPython. Use subprocess",
    ),
    ("def inner():\n    %time 1\ndef train(): inner()", "inner uses a %magic"),
    ("def train(): yield 1", "train is a generator"),
    ("train = 5", "train is not a function"),
]


def test_what_could_not_run_is_refused_by_name_before_anything_is_queued(kernel):
    Path("broken.py").write_text("def step(): return missing\ndef unused(): return also_missing")
    for definitions, message in REFUSED:
        kernel.run(definitions)
        error = kernel.attempt("%expman run train").error
        assert error.startswith("ExpmanError: "), definitions
        assert message in error
    assert not Path("expman_runs").exists()


def test_names_that_are_defined_at_run_time_are_not_refused(kernel):
    kernel.run("""
def set_up():
    global cache
    cache = 2

def train():
    set_up()
    class Local:
        a = cache
        b = a + 1
    return Local.b

def optional():
    try:
        return maybe
    except NameError:
        return 4
""")
    assert kernel.show("[expman.run(f).trials[0].output() for f in (train, optional)]").endswith(
        "[3, 4]"
    )


def test_a_module_that_no_longer_matches_its_file_is_named_at_submission(kernel):
    Path("prep.py").write_text("SIZE = 1\ndef scale(x): return x / 16 * SIZE")
    kernel.run("import prep\ndef train(): return prep.scale(16)")
    Path("prep.py").write_text("# only a comment\nSIZE = 1\ndef scale(x): return x / 16 * SIZE")
    assert "Warning" not in kernel.run("%expman run train").printed
    Path("prep.py").write_text("SIZE = 2\ndef scale(x): return x / 16 * SIZE")
    assert (
        "The difference: SIZE, which is 1 here. The trials use the file"
        in kernel.run("%expman run train").printed
    )
    Path("prep.py").write_text("SIZE = 2\ndef scale(x): return x / 8 * SIZE")
    assert (
        "prep.py differs from the module prep that is imported here. The difference: scale"
        in kernel.run("%expman run train").printed
    )


def test_an_output_from_an_unchanged_module_can_be_saved_again(kernel):
    Path("models.py").write_text("class Net: pass")
    kernel.run(
        "import models, pickle\nrun = expman.run(lambda: models.Net())\nnet = run.trials[0].output()"
    )
    assert kernel.show("isinstance(pickle.loads(pickle.dumps(net)), models.Net)") == "True"


def test_settings_that_the_notebook_changed_inside_a_module_make_a_new_run(kernel):
    Path("config.py").write_text(
        "import dataclasses\nCFG = {'a': 1}\nCACHE = {0: 0}\ndef fill(): CACHE[1] = 1\n"
        "@dataclasses.dataclass\nclass Config:\n    n: int = 1\n    m: int = 1\ncfg = Config(m=2)"
    )
    submit = "%expman run train --cluster local"
    assert (
        "Warning"
        not in kernel.run(
            f"import config\nconfig.fill()\ndef train(): return config.CFG['a'] * config.cfg.n\n{submit}"
        ).printed
    )
    printed = kernel.run(f"dict.update(config.CFG, a=5)\nconfig.cfg.n = 7\n{submit}").printed
    assert "train/2" in printed
    assert kernel.show("expman.get('train/2').wait().trials[0].output()") == "35"
