"""The copy of this package that a run's jobs execute, so that an upgrade cannot reach them."""

from __future__ import annotations

import importlib.util
import io
import marshal
import zipfile
from functools import cache
from importlib.machinery import SourceFileLoader
from pathlib import Path

from ..model import events as ev
from ..store.job_folder import JobFolder

_PACKAGE = Path(__file__).parent.parent
IMPORT_ROOT = _PACKAGE.parent
_JOB_SIDE = {"model", "store", "freezing", "clusters", "worker", "driver"}
_MAIN = """\
import importlib, sys
programs = {"driver": "driver.main", "worker": "worker.main", "relay": "worker.relay"}
importlib.import_module(f"jupyter_expman.{programs[sys.argv[1]]}").main(*sys.argv[2:])
"""


def command(folder: JobFolder, launch: ev.Launched, role: ev.Role) -> list[str]:
    """Return a job's command line, to which its name is appended."""
    return [
        launch.python,
        str(folder.runtime(launch.chapter)),
        role,
        str(folder.path),
        str(launch.chapter),
    ]


@cache
def archive() -> bytes:
    """Zip the package: one inode, and with bytecode, which Python cannot cache for a zip."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as zipped:
        zipped.writestr("__main__.py", _MAIN)
        for path in sorted(_PACKAGE.rglob("*.py")):
            inside = path.relative_to(IMPORT_ROOT)
            zipped.writestr(inside.as_posix(), path.read_bytes())
            if inside.parts[1] in _JOB_SIDE:
                code = SourceFileLoader(path.stem, str(path)).get_code(path.stem)
                unchecked_hash = (1).to_bytes(4, "little") + bytes(8)
                compiled = importlib.util.MAGIC_NUMBER + unchecked_hash + marshal.dumps(code)
                zipped.writestr(f"{inside.as_posix()}c", compiled)
    return buffer.getvalue()
