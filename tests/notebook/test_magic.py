import json
import shutil
import subprocess
import sys
from pathlib import Path

import jupyter_expman as expman

from ..support import inside
from ..support.waiting import until

TRAIN = """
import time
def train(trial, lr, hidden=1):
    trial.log(loss=1)
    trial.log(loss=0.5)
    while lr == "forever":
        time.sleep(0.05)
    return {"given": repr((lr, hidden)), "model": [lr]}
"""
WIDGET = "application/vnd.jupyter.widget-view+json"


def test_a_line_keeps_quotes_brackets_and_objects_and_drops_its_comment(kernel):
    kernel.run(TRAIN + "import numpy as np\nsizes = np.array([1.5])")
    kernel.run(
        'run = %expman run train lr=\'1\', [2, 3], "a # b" hidden=$sizes --note "it\'s {x}=1" # --cluster nowhere'
    )
    run = expman.get("train")
    assert [trial.metrics["given"].replace("np.float64(1.5)", "1.5") for trial in run.trials] == [
        "('1', 1.5)",
        "([2, 3], 1.5)",
        "('a # b', 1.5)",
    ]
    assert run.trials[1].params == {"lr": [2, 3], "hidden": 1.5}
    assert inside.stored(run).snapshot().spec.note == "it's {x}=1"


def test_a_waiting_run_shows_a_widget_and_leaves_a_still_table(kernel):
    kernel.run(TRAIN)
    for cell in ("%expman run train lr='<b>'", "expman.run(train, {'lr': '<b>'})"):
        live, still, result = kernel.run(cell).displays
        assert WIDGET in live
        assert sorted(still) == ["text/html", "text/plain"]
        assert "<td>complete</td><td>&lt;b&gt;</td>" in still["text/html"]
        assert 'src="data:image/png;base64,' in still["text/html"]
        assert result["text/plain"].endswith("is complete (1 complete)>")


def test_more_interrupts_still_leave_the_table_of_what_finished_and_a_whole_matplotlib(kernel):
    kernel.run(TRAIN)
    # Two more: while the run is being canceled, and in the middle of the picture's first import.
    kernel.run(
        "import signal, sys\n"
        "def interrupt(event, arguments):\n"
        "    is_import = event == 'import' and arguments[0] == 'matplotlib.ticker'\n"
        "    if is_import or (event == 'os.mkdir' and str(arguments[0]).endswith('requests') and ready):\n"
        "        signal.raise_signal(signal.SIGINT)\n"
        "class Ready:\n"
        "    __bool__ = lambda _: __import__('os').path.exists('ready')\n"
        "ready = Ready(); sys.addaudithook(interrupt)"
    )
    request = kernel.send("%expman run train lr=1,forever,2")
    until(lambda: expman.runs() and expman.get("train").trials[1].metrics)
    Path("ready").touch()
    kernel.manager.interrupt_kernel()
    reply = kernel.receive(request)
    assert reply.error.startswith("Interrupted, so train/1 was canceled")
    assert "train/1 is canceled (1 complete, 2 canceled)" in reply.displays[-1]["text/plain"]
    assert "<img" in reply.displays[-1]["text/html"]
    kernel.run("expman.get('train').plot(backend='matplotlib')")


def test_interrupting_the_cell_cancels_the_run_and_keeps_finished_trials(kernel, project):
    kernel.run(TRAIN)
    request = kernel.send("%expman run train lr=1,forever,2")
    until(lambda: expman.runs() and expman.get("train").trials[1].metrics)
    kernel.manager.interrupt_kernel()
    reply = kernel.receive(request)
    assert reply.error.startswith(
        "Interrupted, so train/1 was canceled. Its finished trials are kept"
    )
    assert "<td>canceled</td>" in reply.displays[-1]["text/html"]
    run = expman.get("train")
    assert [trial.status for trial in run.trials] == ["complete", "canceled", "canceled"]
    assert run.trials[0].output()["model"] == [1]
    assert inside.processes_under(project) == []


def test_interrupt_still_works_after_a_submission_to_slurm_and_spares_a_batch_run(slurm, kernel):
    kernel.run(TRAIN)
    kernel.run("run = %expman run train lr=forever --cluster slurm")
    request = kernel.send("run.wait()")
    until(lambda: expman.get("train").status == "running")
    kernel.manager.interrupt_kernel()
    assert "KeyboardInterrupt" in kernel.receive(request).error
    assert kernel.show("run.refresh().status") == "running"
    kernel.run("%expman cancel train")


def test_tab_completes_commands_functions_parameters_options_and_ids(kernel):
    kernel.run(TRAIN + "rates = [1]")
    kernel.run("%expman run train lr=1")
    for typed, completed in {
        "%expman cle": ["%expman cleanup"],
        "%expman run tr": ["%expman run train"],
        "r = %expman run train lr=1 ": ["r = %expman run train lr=1 hidden="],
        "%expman run train lr=$ra": ["%expman run train lr=$rates"],
        "%expman run train --maxi": ["%expman run train --maximize"],
        "%expman run train --cluster l": ["%expman run train --cluster local"],
        "%expman run train --mode batch-se": ["%expman run train --mode batch-sequential"],
        "%expman run train --strategy b": ["%expman run train --strategy bayes"],
        "%expman run train --prune h": ["%expman run train --prune halving"],
        "%expman run train.py --style hy": ["%expman run train.py --style hydra"],
        "%expman run train --setup tr": ["%expman run train --setup train"],
        "%expman export train --what hi": ["%expman export train --what history"],
        "%expman evaluate train/1 tr": ["%expman evaluate train/1 train"],
        "%expman attach l": ["%expman attach local"],
        "%expman show train/": ["%expman show train/1"],
    }.items():
        assert kernel.complete(typed) == completed


def test_help_has_examples_and_mistakes_have_no_traceback(kernel):
    assert "%expman run train lr=" in kernel.run("%expman").printed
    assert "--cluster slurm" in kernel.run("%expman run --help").printed
    assert kernel.attempt("%expman run trian").error.startswith(
        "ExpmanError: 'trian' is not defined"
    )
    assert "\n" not in kernel.attempt("expman.get('nothing')").error


def test_with_nobody_to_ask_nothing_is_deleted(kernel):
    kernel.run(TRAIN)
    kernel.run("%expman run train lr=1")
    assert "there is no way to ask for it here" in kernel.attempt("%expman delete train/1").error
    assert len(expman.runs()) == 1


def test_the_quick_start_runs_with_no_server_and_stays_small():
    shutil.copy(Path(__file__).parents[2] / "notebooks" / "quickstart.ipynb", ".")
    subprocess.run(
        [sys.executable, "-m", "jupyter", "execute", "--inplace", "quickstart.ipynb"], check=True
    )
    saved = Path("quickstart.ipynb").read_text()
    assert expman.get("train").best.metrics["accuracy"] > 0.85
    assert "train/1 is complete (4 complete)" in json.dumps(json.loads(saved)["cells"])
    assert WIDGET not in json.dumps(json.loads(saved)["cells"])
    assert len(saved) < 200_000
