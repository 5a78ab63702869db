"""How a job starts: from the run's own copy of this package, which an upgrade cannot reach."""

from __future__ import annotations

import hashlib
import importlib.util
import io
import marshal
import os
import zipfile
from contextlib import suppress
from functools import cache
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import NamedTuple

from .. import files
from ..model import events as ev
from ..store.job_folder import JobFolder

IMPORT_ROOT = Path(__file__).parent.parent.parent
CHILDREN = "children"  # a folder in the copy, for the path of the Pythons that a trial starts


def command(folder: JobFolder, launch: ev.Launched, program: str) -> list[str]:
    """Return a job's command line, to which its name is appended."""
    program = "leader" if program == "worker" and launch.ranks > 1 else program
    runs_trials = program not in ("driver", "leader")
    python = launch.worker_python if runs_trials and launch.worker_python else [launch.python]
    paths = folder.runtime(launch.chapter).as_posix(), program, folder.path.as_posix()
    return [*python, *paths, str(launch.chapter)]


_PACKAGE = __name__.partition(".")[0]
_JOB_SIDE = {
    "__init__.py", "model", "store", "search", "freezing", "clusters", "training", "worker", "driver",
}  # fmt: skip
_MAIN = """\
import functools, gc, importlib, sys, zipimport
programs = {"driver": "driver.main", "worker": "worker.main", "relay": "link.dask_relay",
            "preflight": "worker.preflight", "leader": "ranks.leader", "rank": "ranks.rank",
            "together": "driver.together"}
if sys.argv[1] == "relay":  # Dask would import it, though it carries only text here
    sys.modules["numpy"] = None
if hasattr(zipimport, "_get_module_code"):  # it would load each module twice, once just for its name
    zipimport._get_module_code = functools.lru_cache(1)(zipimport._get_module_code)
gc.disable()  # imports leave little garbage
program = importlib.import_module(f"jupyter_expman.{programs[sys.argv[1]]}")
gc.freeze()
gc.enable()
program.main(*sys.argv[2:])
"""


# Python runs this as it starts, in each child of a trial that has modules of its own.
_SITECUSTOMIZE = """\
import importlib.machinery, os, sys
others = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
if spec:  # the site's own
    exec(spec.loader.get_code("sitecustomize"), {"__name__": "sitecustomize", "__file__": spec.origin})
if sys.version_info >= (3, 10):
    import jupyter_expman.programs.sitecustomize
    jupyter_expman.programs.sitecustomize.use_frozen_modules()
"""


class Archive(NamedTuple):
    data: bytes
    digest: str  # of its sources; its own bytes differ each time that it is made


def install(path: Path) -> None:
    """On the cluster: write the archive. Behind SSH, that is the one which this process runs from."""
    files.write(path, IMPORT_ROOT.read_bytes() if IMPORT_ROOT.is_file() else archive().data)


@cache
def archive() -> Archive:
    """Making it takes a tenth of a second, so the last one is kept in the user's cache folder."""
    import platformdirs

    paths = _sources()
    kept, made_of = platformdirs.user_cache_path("expman") / "runtime", _fingerprint(paths)
    with suppress(OSError):
        seal, _, content = files.read(kept).partition(b"\n")
        if seal == _seal(made_of, content):
            digest, _, data = content.partition(b"\n")
            return Archive(data, digest.decode())
    sources = {name: Path(path).read_bytes() for name, path in paths.items()}
    made = Archive(_zipped(sources), hashlib.sha256(marshal.dumps(sources, 2)).hexdigest()[:16])
    content = made.digest.encode() + b"\n" + made.data
    with suppress(OSError):
        files.write(kept, _seal(made_of, content) + b"\n" + content)
    return made


def _sources() -> dict[str, str]:
    """Return the path of each, by its name in the archive."""
    found = {}
    root = str(IMPORT_ROOT / _PACKAGE)
    for folder, below, names in os.walk(root):
        below[:] = sorted(name for name in below if name != "__pycache__")
        inside = _PACKAGE + folder.removeprefix(root).replace(os.sep, "/")
        for name in sorted(name for name in names if name.endswith(".py")):
            found[f"{inside}/{name}"] = os.path.join(folder, name)
    return found


def _fingerprint(paths: dict[str, str]) -> bytes:
    """The bytecode is one Python's, and names the place of its source."""
    stats = ((path, os.stat(path)) for path in paths.values())
    facts = [(path, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for path, s in stats]
    return repr((importlib.util.MAGIC_NUMBER, facts)).encode()


def _seal(made_of: bytes, content: bytes) -> bytes:
    return hashlib.sha256(made_of + content).hexdigest().encode()


def _zipped(sources: dict[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as zipped:
        zipped.writestr("__main__.py", _MAIN)
        zipped.writestr(f"{CHILDREN}/sitecustomize.py", _SITECUSTOMIZE)
        for name, source in sources.items():
            zipped.writestr(name, source)
            if name.split("/")[1] in _JOB_SIDE:
                code = SourceFileLoader(name, str(IMPORT_ROOT / name)).get_code(name)
                unchecked_hash = (1).to_bytes(4, "little") + bytes(8)
                compiled = importlib.util.MAGIC_NUMBER + unchecked_hash + marshal.dumps(code)
                zipped.writestr(f"{name}c", compiled)
    return buffer.getvalue()
