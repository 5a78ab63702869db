"""The code of the cells that load a trial or make a report."""

from __future__ import annotations

import json
import keyword

from ..model.errors import ExpmanError
from ..store.run_folder import RunFolder

LOADABLE = ("model", "history", "output")


def loading_code(run: RunFolder, trial: int, what: str, variable: str | None = None) -> str:
    variable = variable or what
    if what not in LOADABLE:
        raise ExpmanError(f"There is no {what!r} to export. Choose from: {', '.join(LOADABLE)}.")
    if not variable.isidentifier() or keyword.iskeyword(variable):
        raise ExpmanError(f"{variable!r} cannot name a variable.")
    found = f"expman.get({json.dumps(run.id, ensure_ascii=False)}).trials[{trial}]"
    return f"import jupyter_expman as expman\n\n{variable} = {found}.{what}()"


def report_code(ids: list[str]) -> str:
    listed = json.dumps(ids, ensure_ascii=False)[1:-1]
    return f"import jupyter_expman as expman\n\nexpman.{'compare' if ids[1:] else 'get'}({listed}).report()"
