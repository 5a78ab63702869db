"""`runtime.zip`: the run's own copy of this package, which its jobs run and no upgrade can reach."""

from __future__ import annotations

import hashlib
import importlib.util
import io
import marshal
import os
import sys
from functools import cache
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import NamedTuple

from .. import files
from ..log import logged
from ..model import events as ev
from ..store.job_folder import JobFolder

IMPORT_ROOT = Path(__file__).parent.parent.parent
CHILDREN = "children"  # a folder in the copy, for the path of the Pythons that a trial starts


def environment() -> dict[str, str]:
    """Return the variables under which a child Python imports this very package."""
    entries = [str(IMPORT_ROOT), os.environ.get("PYTHONPATH")]
    return {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, entries))}


def do_without_numpy() -> None:
    """In a process of ours that only needs Dask. NumPy is optional there, and a third of its import."""
    sys.modules.update(numpy=None, pandas=None)  # type: ignore[call-overload]


def command(folder: JobFolder, launch: ev.Launched, program: str) -> list[str]:
    """Return a program's command line, to which what it is told is appended."""
    workers = launch.worker_python or [launch.python]
    if program in ("worker", "rank", "preflight"):
        python = workers
    elif program == "job" and len(workers) == 1:
        python = workers  # a driver's own Python may be for other nodes
    else:  # outside any container
        python = [launch.python]
    paths = folder.runtime(launch.chapter).as_posix(), program, folder.path.as_posix()
    told = []
    if program in ("worker", "leader", "rank"):
        told += [f"size={launch.size}"] * bool(launch.size)
        told += [f"devices={','.join(launch.devices)}"] * bool(launch.devices and launch.ranks > 1)
    return [*python, *paths, str(launch.chapter), *told]


def program_of(role: ev.Role) -> str:
    """Return what a role's script runs."""
    return {"worker": "job", "driver": "driver-job", "rank": "rank"}[role]


_PACKAGE = __name__.partition(".")[0]
# Python looks for these by name, so the archive has a copy of each under that name.
_ENTRY_POINTS = {
    "__main__.py": "programs/main.py",
    f"{CHILDREN}/sitecustomize.py": "programs/sitecustomize.py",
}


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
    with logged(f"read {kept}", OSError):
        seal, _, content = files.read(kept).partition(b"\n")
        if seal == _seal(made_of, content):
            digest, _, data = content.partition(b"\n")
            return Archive(data, digest.decode())
    sources = {name: Path(path).read_bytes() for name, path in paths.items()}
    made = Archive(_zipped(sources), hashlib.sha256(marshal.dumps(sources, 2)).hexdigest()[:16])
    content = made.digest.encode() + b"\n" + made.data
    with logged(f"write {kept}", OSError):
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
    import zipfile  # which no job needs

    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as zipped:
        for name, original in _ENTRY_POINTS.items():
            zipped.writestr(name, sources[f"{_PACKAGE}/{original}"])
        for name, source in sources.items():
            zipped.writestr(name, source)
            # Python cannot cache bytecode in an archive. The header is that of PEP 552.
            code = SourceFileLoader(name, str(IMPORT_ROOT / name)).get_code(name)
            unchecked_hash = (1).to_bytes(4, "little") + bytes(8)
            compiled = importlib.util.MAGIC_NUMBER + unchecked_hash + marshal.dumps(code)
            zipped.writestr(f"{name}c", compiled)
    return buffer.getvalue()
