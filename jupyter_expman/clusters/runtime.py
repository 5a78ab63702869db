"""The copy of this package that a run's jobs execute, so that an upgrade cannot reach them."""

from __future__ import annotations

import hashlib
import importlib.util
import io
import marshal
import zipfile
from functools import cache
from importlib.machinery import SourceFileLoader
from pathlib import Path

from ..model import events as ev
from ..store import files
from ..store.job_folder import JobFolder

_PACKAGE = Path(__file__).parent.parent
IMPORT_ROOT = _PACKAGE.parent
_JOB_SIDE = {"model", "store", "search", "freezing", "clusters", "training", "worker", "driver"}
_MAIN = """\
import importlib, sys
programs = {"driver": "driver.main", "worker": "worker.main", "relay": "worker.relay",
            "preflight": "worker.preflight", "leader": "driver.leader", "rank": "worker.rank"}
if sys.argv[1] == "relay":  # Dask would import it, though it carries only text here
    sys.modules["numpy"] = None
importlib.import_module(f"jupyter_expman.{programs[sys.argv[1]]}").main(*sys.argv[2:])
"""


# Python runs this as it starts, in each child of a trial that has modules of its own.
CHILDREN = "children"
_SITECUSTOMIZE = """\
import importlib.machinery, os, sys
others = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
if spec:  # the site's own
    exec(spec.loader.get_code("sitecustomize"), {"__name__": "sitecustomize", "__file__": spec.origin})
if sys.version_info >= (3, 10):
    import jupyter_expman.worker.children
    jupyter_expman.worker.children.use_frozen_modules()
"""


def command(folder: JobFolder, launch: ev.Launched, program: str) -> list[str]:
    """Return a job's command line, to which its name is appended."""
    program = "leader" if program == "worker" and launch.ranks > 1 else program
    runs_trials = program not in ("driver", "leader")
    python = launch.worker_python if runs_trials and launch.worker_python else [launch.python]
    paths = folder.runtime(launch.chapter).as_posix(), program, folder.path.as_posix()
    return [*python, *paths, str(launch.chapter)]


def install(path: Path) -> None:
    """On the cluster: write the archive. Behind SSH, that is the one which this process runs from."""
    files.write(path, IMPORT_ROOT.read_bytes() if IMPORT_ROOT.is_file() else archive())


@cache
def digest() -> str:
    """Name the archive by its sources. Its own bytes differ each time that it is made."""
    with zipfile.ZipFile(io.BytesIO(archive())) as zipped:
        sources = [(i.filename, i.CRC) for i in zipped.infolist() if i.filename.endswith(".py")]
    return hashlib.sha256(repr(sources).encode()).hexdigest()[:16]


@cache
def archive() -> bytes:
    """Zip the package: one inode, and with bytecode, which Python cannot cache for a zip."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as zipped:
        zipped.writestr("__main__.py", _MAIN)
        zipped.writestr(f"{CHILDREN}/sitecustomize.py", _SITECUSTOMIZE)
        for path in sorted(_PACKAGE.rglob("*.py")):
            inside = path.relative_to(IMPORT_ROOT)
            zipped.writestr(inside.as_posix(), path.read_bytes())
            if inside.parts[1] in _JOB_SIDE:
                code = SourceFileLoader(path.stem, str(path)).get_code(path.stem)
                unchecked_hash = (1).to_bytes(4, "little") + bytes(8)
                compiled = importlib.util.MAGIC_NUMBER + unchecked_hash + marshal.dumps(code)
                zipped.writestr(f"{inside.as_posix()}c", compiled)
    return buffer.getvalue()
