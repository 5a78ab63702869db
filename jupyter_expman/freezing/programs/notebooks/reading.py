"""Reads a saved notebook, and leaves out what a trial must not run."""

from __future__ import annotations

import ast
import os
import re
import textwrap
import warnings
from pathlib import Path
from typing import TypeGuard

from ....model.errors import ExpmanError
from .cells import Cell, Edit, edited, end_in_source, is_plain, names_in, span, statements

_SKIPPED = "skip-execution"  # nbclient's tag
_RUNS_ITS_BODY = re.compile(r"\s*%%(time|capture|prun)\b.*")
_TIMED = re.compile(r"^([ \t]*)%time +(?=\w)", re.MULTILINE)
_TRACKED = re.compile(r"\A(\s*)%%expman\s+track\b.*")
_AS_THE_TRIAL = r"\1from jupyter_expman import current_trial; trial = current_trial()"
_CONTINUED_MAGIC = re.compile(r"^[ \t]*([\w., ]+=\s*)?[%!](.*\\\n)+.*", re.MULTILINE)
# Autoreload would bring in the edits that freezing keeps out.
_NOT_IN_A_TRIAL = re.compile(
    r"get_ipython\(\)\.(run_line_magic\('(expman'|autoreload'|(re)?load_ext', 'jupyter_expman')"
    r"|(system|getoutput)\(.expman )"
)


def read(path: Path) -> list[Cell]:
    """Outputs and metadata are left out, so saving the notebook after a run changes nothing."""
    import nbformat

    name = os.path.relpath(path)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about cells' ids
            saved = nbformat.reads(path.read_text("utf-8-sig"), as_version=4)  # type: ignore[no-untyped-call]
        language = saved.metadata.get("kernelspec", {}).get("language") or "python"
        given = [(c.cell_type, c.source, [*c.metadata.get("tags", ())]) for c in saved.cells]
    except (ValueError, AttributeError, TypeError, nbformat.ValidationError) as error:
        raise ExpmanError(f"{name} is not a notebook: {str(error)[:200]}") from None
    if not language.lower().startswith("python"):
        raise ExpmanError(
            f"{name} is written in {language}, and only Python notebooks can be swept. Sweep a command that runs it."
        )
    cells = [_cell(*own, f"Cell {number} of {name}") for number, own in enumerate(given, 1)]
    if not any(cell["python"].strip() for cell in cells):
        raise ExpmanError(f"{name} has no code. If you have just written it, save the notebook.")
    return _without_submissions(cells, path)


def _cell(kind: str, source: str, tags: list[str], label: str) -> Cell:
    source = _TRACKED.sub(_AS_THE_TRIAL, source.replace("\r\n", "\n")) if kind == "code" else source
    if kind == "code" and source.lstrip().startswith("%%expman"):
        tags = [*tags, _SKIPPED]
    if kind != "code" or _SKIPPED in tags:
        return Cell(kind=kind, source=source, tags=tags, python="")
    if source.lstrip("\n")[:1] in (" ", "\t"):
        source = textwrap.dedent(source)  # as IPython does
    python = _as_python(source)
    try:
        compile(python, label, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except (SyntaxError, ValueError) as error:
        may_be_a_magic = "\n" not in source.strip() and re.match(r"\s*[a-z]+ [\w./~-]", source)
        if not (may_be_a_magic or "raises-exception" in tags):
            line = f", in line {error.lineno}" if isinstance(error, SyntaxError) else ""
            raise ExpmanError(
                f"{label} is not valid Python{line}: {error.args[0]}. Correct it, or tag it {_SKIPPED}."
            ) from None
        python = ""
    return Cell(kind=kind, source=source, tags=tags, python=python)


def _as_python(source: str) -> str:
    from IPython.core.inputtransformer2 import TransformerManager

    if header := _RUNS_ITS_BODY.match(source):
        source = "\n" * header[0].count("\n") + source[header.end() :]
    # IPython would join a magic's lines, and drop the empty lines at the top.
    source = _CONTINUED_MAGIC.sub(
        lambda found: found[0].replace("\\\n", " ") + "\n" * found[0].count("\n"), source
    )
    source = _TIMED.sub(r"\1", source)
    top = "".join(re.findall(r"\A\s*\n", source))
    return top + str(TransformerManager().transform_cell(source[len(top) :]))  # type: ignore[no-untyped-call]


def _without_submissions(cells: list[Cell], path: Path) -> list[Cell]:
    """What reads the result of the notebook's own sweep is skipped with it."""
    skipped: list[list[ast.stmt]] = [[] for _ in cells]
    missing: dict[str, bool] = {}  # True if it comes from its own sweep
    own_name = re.compile(rf"[ '\"/]{re.escape(path.stem)}\b")
    for place, statement in statements(cells):
        names = names_in(statement)
        needed = sorted(names.read & missing.keys())
        inner = [node for node in ast.walk(statement) if _submits(node, path)]
        if others := [name for name in needed if not missing[name] and inner != [statement]]:
            raise ExpmanError(
                f"Cell {place + 1} of {path.name} uses {others[0]}, which comes from a %expman line. "
                f"A trial skips those lines. Tag the cell {_SKIPPED}, or use expman.get in place of the line."
            )
        missing = {name: is_own for name, is_own in missing.items() if name not in names.bound}
        for node in [statement] if needed else inner:
            skipped[place].append(node)
            is_own = bool(needed) or bool(own_name.search(ast.unparse(node)))
            parts = (part for part in ast.walk(node) if isinstance(part, ast.Name))
            bound = {part.id for part in parts if isinstance(part.ctx, ast.Store)} & names.bound
            missing |= dict.fromkeys(bound, is_own)
    return [*map(_skipping, cells, skipped)]


def _submits(node: ast.AST, path: Path) -> TypeGuard[ast.stmt]:
    if not isinstance(node, ast.Expr | ast.Assign | ast.AnnAssign):
        return False
    for call in (part for part in ast.walk(node) if isinstance(part, ast.Call)):
        if _NOT_IN_A_TRIAL.match(text := ast.unparse(call)):
            return True
        if re.match(rf"([\w.]+\.)?script\(.*['\"/]{re.escape(path.name)}['\"]", text):
            return True
    return False


def _skipping(cell: Cell, nodes: list[ast.stmt]) -> Cell:
    """Each line keeps its number."""
    python, source = list[Edit](), list[Edit]()
    for node in nodes:
        start, end = span(node)
        python.append(Edit(start, end, "pass" + "\n" * (end[0] - start[0])))
        is_last = (of_line := end_in_source(cell, node)) == end or not is_plain(cell, node)
        end, text = (of_line, "pass  # A trial skips this.") if is_last else (end, "pass")
        source.append(Edit(start, end, text + "\n" * (end[0] - start[0])))
    if not nodes:
        return cell
    return {
        **cell,
        "source": edited(cell["source"], source),
        "python": edited(cell["python"], python),
    }


def as_a_script(cells: list[Cell]) -> str:
    """Return the text by which the notebook's imports are found, and its versions compared."""
    parts = (
        f"# Cell {number}\n{cell['python'].strip()}\n"
        for number, cell in enumerate(cells, 1)
        if cell["python"].strip()
    )
    return re.sub(r"(?m)^(?=from __future__ import [\w, ]+$)", "# ", "\n".join(parts))
