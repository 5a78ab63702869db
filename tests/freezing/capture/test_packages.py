"""A package is frozen whole, but costs a trial only the parts that it uses."""

from importlib import import_module

import jupyter_expman as expman

from ...support.commands import write


def test_a_library_that_only_another_part_imports_is_not_preloaded(monkeypatch, project):
    write(
        {
            "parts9/__init__.py": "",
            "parts9/plots.py": "import pandas\nWORD = 'frozen'",
            "parts9/fit.py": "import importlib, sys\n"
            "def fit(part):\n"
            "    had = 'pandas' in sys.modules\n"
            "    return [had, importlib.import_module('parts9.' + part).WORD]",
        }
    )
    monkeypatch.syspath_prepend(project)
    run = expman.run(import_module("parts9.fit").fit, {"part": "plots"})
    assert run.trials[0].output() == [False, "frozen"]
