"""Any command line is swept, and its printed lines are its curves."""

import subprocess
import sys
from pathlib import Path

import pytest

import jupyter_expman as expman
from jupyter_expman.parameters.words import split_off_command

from ...support.commands import curve, shell, write

SIM = """#!/bin/sh
printf '%s\\n' "$@" > "$1/words"
echo "it 10 energy = $2"; printf '\\033[1mit 20  energy =\\033[0m 1%s\\n' "$2"
echo "done in 3 s" > shared.txt
[ "$2" != 3 ] || { echo "no such mesh" >&2; exit 4; }
[ "$2" != 4 ] || kill -SEGV $$
"""


def test_a_program_gets_each_value_as_one_word_and_its_lines_become_curves(cluster):
    write({"sim": SIM})
    text = "a b; $(touch pwned) {k}"
    run = shell(
        f"run k=1,2,3,4 \"tag='{text}'\" --cluster {cluster} --parse 'it {{step}} energy = {{energy}}' "
        "--parse 'eneryg {e}' --minimize energy -- ./sim {trial.dir} {k} --tag={tag} n{trial.number} {{k}} ${HOME}"
    ).wait()
    _, second, failed, crashed = run.trials
    assert (run.id, run.best.number, curve(second, "energy")) == ("sim/1", 0, [(10, 2), (20, 12)])
    assert second.files()[0].read_text().splitlines()[1:] == [
        "2",
        f"--tag={text}",
        "n1",
        "{k}",
        "${HOME}",
    ]
    assert failed.reason == "The command exited with code 4. no such mesh"
    assert "SIGSEGV" in crashed.reason
    assert second.warnings == [
        "The pattern 'eneryg {e}' matched no line. This pattern matches what the trial printed: "
        "--parse 'it {step} energy = {energy}'"
    ]
    assert not Path("pwned").exists()


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("k=1 -- ./sim {kk}", "has {kk}.*Did you mean 'k'?.*{{kk}}"),
        ("k=1 j=2 -- ./sim {k}", "does not use j"),
        ("k=1 -- ./smi {k}", "no program ./smi.*Did you mean 'sim'?"),
        ("k=1 -- sim {k}", "write ./sim"),
        ("k=1 -- ./data.txt {k}", "chmod \\+x ./data.txt"),
        ("k=1 -- nosuchprogram {k}", "no program 'nosuchprogram' on the PATH"),
        ("p=sh,nosuchprogram -- {p} -c true", "no program 'nosuchprogram'"),
        ("k=1 -- ./sim {k} '>' out", "The command runs without a shell"),
        ("k=1 --parse 'energy {e' -- ./sim {k}", "names no metric"),
        ("", "Name a function or a script, or give a command after --"),
    ],
)
def test_a_command_that_cannot_work_is_refused_with_nothing_queued(line, words):
    write({"sim": SIM, "data.txt": ""})
    with pytest.raises(expman.ExpmanError, match=words):
        shell(f"run {line}")
    assert expman.runs() == []


def test_a_compiled_program_is_pruned_by_the_lines_that_it_has_not_flushed():
    Path("fit.c").write_text(
        "#include <stdio.h>\n#include <stdlib.h>\n#include <unistd.h>\n"
        'int main(int n, char **words) { int level = atoi(words[1]); FILE *f = fopen("out.txt", "w");\n'
        '  for (int i = 0; i < 10; i++) { printf("loss %d\\n", level); if (level > 5 && i == 3) pause(); }\n'
        "  return !f; }"
    )
    subprocess.run(["cc", "fit.c", "-o", "fit"], check=True)
    run = expman.run(
        expman.command(["./fit", "{level}"]),
        {"level": [2, 9, 1]},
        parse="loss {loss}",
        minimize="loss",
        prune="halving",
    )
    assert [trial.status for trial in run.trials] == ["complete", "stopped", "complete"]
    assert run.trials[1].reason.startswith(
        "Pruned after 3 points of loss, as 9 was not in the best"
    )


def test_python_in_a_command_runs_frozen_code_and_a_changed_program_is_named():
    write(
        {
            "go.sh": f'#!/bin/sh\n{sys.executable} -u train.py "$@"\n',
            "train.py": "import sys, net\nprint(__name__, sys.argv, net.WORD, 'frozen')",
            "net.py": "WORD = 'frozen'",
        }
    )
    run = expman.run(expman.command(["./go.sh", "{k}"]), {"k": [1, 2]})
    write(
        {
            "train.py": "print('edited')",
            "net.py": "WORD = 'edited'",
            "go.sh": Path("go.sh").read_text() + "\n",
        }
    )
    run.trials[0].restart()
    logs = run.wait().trials[0].logs()
    assert (logs.count("__main__"), logs.count("'1'] frozen frozen\n")) == (2, 2), logs
    changed, marked = run.trials[0].warnings
    assert changed.startswith("./go.sh changed after the run was submitted")
    assert "another `version`: go.sh has changed" in marked


def test_programs_may_append_to_one_file():
    write({"sim": "#!/bin/sh\nexec 3>> all.log\ntouch began$1\nsleep 3\n"})
    run = expman.run(expman.command(["./sim", "{k}"]), {"k": [1, 2]}, pool=2)
    assert [(trial.status, trial.warnings) for trial in run.trials] == [("complete", [])] * 2


def test_a_run_with_no_metric_is_offered_a_pattern_from_its_own_output(capsys):
    shell("run k=5 -- echo 'epoch 1: val loss {k}'")
    assert "run it with --parse 'epoch {step}: val loss {val_loss}'" in capsys.readouterr().out


def test_in_the_magic_the_words_after_the_dashes_are_a_shells():
    line = """run k=1, 2 --note "a -- b" -- awk '{print $1, "it#s"}' {k} x=(  # remark"""
    assert split_off_command(line) == (
        'run k=1, 2 --note "a -- b" ',
        ["--", "awk", '{print $1, "it#s"}', "{k}", "x=("],
    )


def test_dashes_that_only_end_the_options_still_do():
    write({"fit.py": "def fit(x):\n    return x"})
    assert shell("run --pool 1 -- fit.py:fit x=1,2").table()["result"].tolist() == [1, 2]


def test_a_named_file_that_the_trial_writes_is_read_back_as_written():
    write(
        {
            "go.sh": f"#!/bin/sh\necho $1 > model.json\n{sys.executable} score.py model.json\n",
            "score.py": "import sys\nprint('score', open(sys.argv[1]).read())",
            "model.json": "99",
        }
    )
    run = expman.run(expman.command(["./go.sh", "{k}"]), {"k": [1, 2]}, parse="score {score}")
    assert run.table()["score"].tolist() == [1, 2]
