"""Runs whose trials are not known from the start, and what trials use."""

import io
import json

import jupyter_expman as expman
from jupyter_expman.commands.console import Console
from jupyter_expman.commands.main import execute
from jupyter_expman.model.state import RunState
from jupyter_expman.views.protocol import replies
from jupyter_expman.views.text import exports
from jupyter_expman.views.text.static_table import Still
from jupyter_expman.views.text.usage import by_trials

from ...support.events import ended, launched, started


def exported(run, write):
    write(exports.results(run._folder), text := io.StringIO())
    return text.getvalue()


def test_a_search_can_be_shown_before_it_has_drawn_a_trial(capsys):
    params = {"x": expman.uniform(0, 1), "seed": [1, 2]}
    run = expman.run(
        lambda x: x, params, cluster="local", strategy="bayes", max_trials=3, minimize="result"
    )
    table = replies.run_table(run._folder)
    assert (table["trials"], table["size"], table["search"]["scored"]) == ([], 3, 0)
    assert "no trial yet" in Still.of(run._folder).text()
    assert "No trial yet" in run.report()._repr_mimebundle_()["text/html"]
    assert (len(run.table()), len(run.summary())) == (0, 0)
    assert json.loads(exported(run, exports.write_json)) == []

    html = run.wait().report()._repr_mimebundle_()["text/html"]
    assert ("best score so far" in html, "Too few to tell: 3 trials" in html) == (True, True)
    execute(["show", f"{run.id}:0"], Console(), "expman")
    assert "of CPU" in capsys.readouterr().out


def test_the_hours_count_every_rank():
    events = [
        launched(time=0, mode="batch-sequential", pool=4, cores=3, gpus=1),
        started(0, 1),
        ended(0, 1, "complete", time=1800),
    ]
    used = by_trials(RunState(1).after(events), events, None)
    assert used.startswith("6.00 core hours and 2.00 GPU hours, in 30m of trials")


def test_a_parameter_that_a_trial_lacks_is_not_shown_or_exported_as_none():
    run = expman.run(lambda a, b=1: None, [{"a": 1, "b": None}, {"a": 2}])
    assert [row.get("lacks") for row in replies.run_table(run._folder)["trials"]] == [None, [1]]
    assert [cells[-1] for cells in Still.of(run._folder).cells] == ["b", "None", ""]
    assert exported(run, exports.write_csv).split()[1:] == ["0,complete,1,None", "1,complete,2,"]
    assert ["b" in row for row in json.loads(exported(run, exports.write_json))] == [True, False]
    assert repr(run.report()).count("None") == 1
