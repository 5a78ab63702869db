"""File operations that hold on NFS and across crashes: no locks, whole files or none."""

from __future__ import annotations

import dataclasses
import errno
import json
import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from stat import S_IMODE, S_ISDIR, S_ISLNK, S_ISREG
from typing import Any, BinaryIO, NamedTuple, TypeVar

from .model.errors import ExpmanError

Result = TypeVar("Result")

FORMAT = 1
TEMPORARY_PREFIX = ".expman-tmp-"
LATE_FILE_S = 90.0  # NFS can take a minute to show a new file, or a change
BLOCK_BYTES = 1 << 20
OPEN, PRIVATE = 0o666, 0o600  # the most that a new file allows; the umask applies too
_STALE_TRIES = 9
_CREATE = os.O_WRONLY | os.O_CREAT | getattr(os, "O_BINARY", 0)


class DamagedError(ExpmanError):
    """A stored file is not what was written."""


class NewerFormatError(ExpmanError):
    """A stored file is from a later release. It costs its own run, and no other."""

    @classmethod
    def of_version(cls, path: Path, version: object, known: int = FORMAT) -> NewerFormatError:
        return cls(
            f"{path} is in storage format {version}, and this jupyter-expman reads up to "
            f"format {known}. Upgrade jupyter-expman to open it. Nothing was changed."
        )

    @classmethod
    def of_unknown(cls, path: Path, what: object) -> NewerFormatError:
        return cls(
            f"{path} was written by a newer jupyter-expman: this one does not know {what}. "
            "Upgrade jupyter-expman, for the kernel and for Jupyter, to open it. Nothing was changed."
        )


def check_known(path: Path, kind: type, given: Iterable[str]) -> None:
    """Raise unless the dataclass has all these fields. One that is left out could decide a result."""
    if unknown := sorted(set(given) - {field.name for field in dataclasses.fields(kind)}):
        raise NewerFormatError.of_unknown(path, f"the field {unknown[0]!r}")


def random_name() -> str:
    # Not the `random` module: trials seed it.
    return os.urandom(6).hex()


def temporary_in(folder: Path) -> Path:
    """The name says whose it is, so that it can be removed if that process is killed."""
    import socket  # which each Python of a trial would pay for as it starts

    return folder / f"{TEMPORARY_PREFIX}{random_name()}@{os.getpid()}@{socket.gethostname()}"


@contextmanager
def replacing(path: Path, *, durable: bool = True, mode: int = OPEN) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` once it is whole, or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = temporary_in(path.parent)
    try:
        with open(temporary, "w+b", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        # After the close, which is where NFS reports a full quota.
        temporary.replace(path)
    except BaseException as error:
        with suppress(OSError):
            temporary.unlink()
        if isinstance(error, OSError) and error.errno and error.filename in (None, str(temporary)):
            error.filename = str(path)
        raise


def write(path: Path, data: bytes, durable: bool = False, mode: int = OPEN) -> None:
    with replacing(path, durable=durable, mode=mode) as file:
        file.write(data)


def write_at(path: Path | str, offset: int, data: bytes, mode: int = OPEN) -> None:
    """Write into a file without truncating it, so that two writers of the same bytes agree."""
    try:
        fd = os.open(path, _CREATE, mode)
    except FileNotFoundError:
        make_folder(Path(path).parent)
        fd = os.open(path, _CREATE, mode)
    try:
        os.lseek(fd, offset, os.SEEK_SET)
        while data:
            data = data[os.write(fd, data) :]
    finally:
        os.close(fd)


def read(path: Path | str, offset: int = 0, size: int = -1) -> bytes:
    """Return a file's bytes from `offset` on. A file that is not there (yet) has none."""
    try:
        return afresh(_read, path, offset, size)
    except (FileNotFoundError, NotADirectoryError):
        return b""


def _read(path: Path | str, offset: int, size: int) -> bytes:
    with open(path, "rb") as file:
        file.seek(offset)
        return file.read(size)


def afresh(open_and_use: Callable[..., Result], *arguments: Any) -> Result:
    """NFS gives ESTALE for a file that another host has just replaced. Opening it again cures that."""
    for _ in range(_STALE_TRIES):
        try:
            return open_and_use(*arguments)
        except OSError as error:
            if error.errno != errno.ESTALE:
                raise
        time.sleep(0.02)
    return open_and_use(*arguments)


def size_of(path: Path | str) -> int:
    try:
        return os.stat(path).st_size
    except (FileNotFoundError, NotADirectoryError):
        return 0


def names_in(folder: Path | str) -> list[str]:
    try:
        return [name for name in os.listdir(folder) if not name.startswith(TEMPORARY_PREFIX)]
    except (FileNotFoundError, NotADirectoryError):
        return []


def numbers_in(folder: Path) -> list[int]:
    return sorted(int(name) for name in names_in(folder) if name.isascii() and name.isdigit())


def walk(path: Path) -> Iterator[Path]:
    """Return the files and links at or below `path`. Links are not followed."""
    return (entry.path for entry in entries([path]))


class Entry(NamedTuple):
    path: Path
    size: int
    mtime_ns: int
    link: str  # where it points, if it is a link
    mode: int = OPEN  # for a copy of it


def entries(places: Iterable[Path]) -> list[Entry]:
    """Describe the files and links at or below each place."""
    found = []
    for path in places:
        with suppress(FileNotFoundError, NotADirectoryError):  # a trial may have just replaced it
            stat = path.lstat()
            if S_ISDIR(stat.st_mode):
                found += entries(path / name for name in sorted(names_in(path)))
            elif S_ISREG(stat.st_mode) or S_ISLNK(stat.st_mode):
                link = os.readlink(path) if S_ISLNK(stat.st_mode) else ""
                mode = as_closed_as(S_IMODE(stat.st_mode))
                found.append(Entry(path, stat.st_size, stat.st_mtime_ns, link, mode))
    return found


def as_closed_as(original: int) -> int:
    """Return the mode for a copy, which nobody gets to read who may not read the original."""
    return PRIVATE | 0o060 * bool(original & 0o040) | 0o006 * bool(original & 0o004)


def total_size(folder: Path) -> int:
    return sum(entry.size for entry in entries([folder]))


def exists(path: Path) -> bool:
    return path.exists()


def make_folder(path: Path) -> None:
    path.mkdir(parents=True, exist_ok=True)


def free_bytes(folder: Path) -> int:
    return shutil.disk_usage(folder).free


def claim(staged: Path, target: Path) -> bool:
    """Rename a filled folder into place. Of several callers, exactly one gets True."""
    try:
        staged.rename(target)
    except OSError:
        # A look-up of either name may be answered from a cache.
        if target.name not in os.listdir(target.parent):
            raise
        return staged.name not in os.listdir(
            staged.parent
        )  # NFS repeats a rename whose reply was lost
    return True


def sha256_of(file: BinaryIO, size: int | None = None) -> str:
    import hashlib

    digest = hashlib.sha256()
    left = file.seek(0, os.SEEK_END) if size is None else size
    file.seek(0)
    while block := file.read(min(BLOCK_BYTES, left)):
        digest.update(block)
        left -= len(block)
    return digest.hexdigest()


def checksum(path: Path, size: int | None = None) -> str:
    with path.open("rb") as file:
        return sha256_of(file, size)


def write_json(path: Path, fields: dict[str, Any], durable: bool = False, mode: int = OPEN) -> None:
    write(path, json.dumps({"format": FORMAT, **fields}).encode() + b"\n", durable, mode)


def read_json(path: Path) -> dict[str, Any] | None:
    """Return a JSON file's fields, or None if it is not there."""
    data = read(path)
    if not data and not path.exists():
        return None
    try:
        fields: dict[str, Any] = json.loads(data)
        version = fields.pop("format")
        newer = version > FORMAT
    except (ValueError, KeyError, TypeError, AttributeError):
        raise DamagedError(
            f"{path} is damaged. Restore it from a backup if you have one."
        ) from None
    if newer:
        raise NewerFormatError.of_version(path, version)
    return fields


def remove_tree(path: Path) -> None:
    """Delete a file or a folder, read-only parts too, while someone else may be doing the same."""
    for tries_left in range(3, -1, -1):
        try:
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)
            return
        except OSError:
            if not tries_left:
                raise
            for folder, _, _ in os.walk(path):
                with suppress(OSError):
                    Path(folder).chmod(0o700)
            time.sleep(0.1)
