"""What a notebook saves is masked as its reports are."""

import json
import re
import sys

import nbformat
from jupyter_client import AsyncKernelManager
from nbclient import NotebookClient

CELLS = [
    """
%load_ext jupyter_expman
import jupyter_expman as expman
def train(trial, k, password, api_key):
    print("logging in with", password)
    trial.log(score=k)
    assert k != 2, f"refused {password} and {api_key}"
params = {"k": [1, 2], "password": open(".env").read(), "api_key": ["Zq" + "5", "Zq" + "5b"]}
run = expman.run(train, params, maximize="score")
""",
    "%expman show train",
    "%expman show train/1:3",
    "run.best",
    "%expman refresh train",
    "%expman wait train",
    "expman.run(train, {**params, 'password': 'Zq' + '5-another-1'}, cluster='local').wait()",
    "%expman compare train/1 train/2",
    "expman.run(train, params, dry_run=True)",
    "expman.run(lambda **given: 1, params, debug=True)",
    "run.plot('score')",
    "run.report()",
]


def test_no_output_holds_a_password(project):
    (project / ".env").write_text("Zq5-not-real-81")
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(text) for text in CELLS])
    manager = AsyncKernelManager(ip="127.0.0.1")
    manager.kernel_spec.argv[0] = sys.executable
    NotebookClient(notebook, km=manager, startup_timeout=120).execute(cleanup_kc=True)
    saved = [json.dumps(cell.outputs, ensure_ascii=False) for cell in notebook.cells]
    # Compressed data, such as a picture's, has these letters by chance, but not as a word.
    leaks = [text for text, out in zip(CELLS, saved, strict=True) if re.search(r"\bZq5b?\b", out)]
    assert leaks == []
    assert "refused … and …" in saved[0]
    assert "logging in with …" in saved[2]
