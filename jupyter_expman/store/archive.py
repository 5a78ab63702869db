"""A run's archive: a zip file with a list of its contents. Files are streamed, both ways."""

from __future__ import annotations

import hashlib
import io
import json
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from .. import files
from ..files import Entry
from ..model.errors import ExpmanError
from ..model.units import format_size
from . import leftovers

FORMAT = 1
CONTENTS = "expman.json"
_MAX_CONTENTS_BYTES = 256 << 20
_MAX_EXPANSION = 100  # far above what is ever written here
_SMALL_BYTES = 256 << 20  # up to which any expansion is harmless
_NOT_A_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError)

Progress = Callable[[int, int], None]  # bytes done, and bytes in all


class Member(NamedTuple):
    size: int
    sha256: str
    mtime_ns: int  # by which a checkpoint is told from an older one
    link: str = ""


def _pour(source: IO[bytes], target: IO[bytes], advance: Callable[[int], None]) -> tuple[int, str]:
    digest, size = hashlib.sha256(), 0
    while block := source.read(files.BLOCK_BYTES):
        target.write(block)
        digest.update(block)
        size += len(block)
        advance(len(block))
    return size, digest.hexdigest()


def _counter(total: int, progress: Progress | None) -> Callable[[int], None]:
    done = 0

    def advance(size: int) -> None:
        nonlocal done
        done += size
        if progress:
            progress(done, total)

    return advance


def is_plain(name: str) -> bool:
    """Tell whether a name stays below the folder that it is joined to, on any system."""
    has_drive = os.name == "nt" and ":" in name
    parts = set(name.split("/"))
    return not (parts & {"", ".", ".."} or "\\" in name or "\0" in name or has_drive)


def stays_in_its_trial(name: str, link: str) -> bool:
    parts = PurePosixPath(name).parts
    target = PurePosixPath(os.path.normpath(PurePosixPath(name).parent / link)).parts
    return parts[0] == "trials" and len(parts) > 3 and target[:2] == parts[:2]


def write(
    path: Path, id: str, sources: Mapping[str, Entry | bytes], progress: Progress | None = None
) -> None:
    """The archive appears only once it is whole."""
    total = sum(s.size if isinstance(s, Entry) else len(s) for s in sources.values())
    advance, members = _counter(total, progress), {}
    leftovers.remove_in(path.parent)
    with files.replacing(path) as file, zipfile.ZipFile(file, "w") as zipped:
        for name, source in sources.items():
            if isinstance(source, Entry) and source.link:
                members[name] = Member(0, "", 0, source.link)
                continue
            info = zipfile.ZipInfo(name)
            info.external_attr = 0o644 << 16
            # Outputs hardly shrink. These do, and their checksums keep them from shrinking absurdly.
            if name.endswith((".metrics", "/events")) and name.count("/") < 4:
                info.compress_type = zipfile.ZIP_DEFLATED
            with (
                source.path.open("rb") if isinstance(source, Entry) else io.BytesIO(source) as data,
                zipped.open(info, "w", force_zip64=True) as target,
            ):
                mtime_ns = source.mtime_ns if isinstance(source, Entry) else 0
                members[name] = Member(*_pour(data, target, advance), mtime_ns)
        zipped.writestr(CONTENTS, json.dumps({"format": FORMAT, "id": id, "files": members}))


class Archive:
    """An opened archive. Its contents are not trusted."""

    def __init__(self, path: Path, zipped: zipfile.ZipFile) -> None:
        self._path, self._zipped = path, zipped
        self.id, self._members = self._read_contents()
        self.size = sum(member.size for member in self._members.values())
        for name, member in self._members.items():
            self._check(name, member)

    def damaged(self, why: str) -> files.DamagedError:
        return _damaged(self._path, why)

    def _too_large(self, why: str) -> ExpmanError:
        return ExpmanError(f"{self._path} is too large: {why}. Nothing was imported.")

    def _read_contents(self) -> tuple[str, dict[str, Member]]:
        if CONTENTS not in self._zipped.namelist():
            raise ExpmanError(
                f"{self._path} is not a run's archive: it has no {CONTENTS}. Make one with `expman export RUN --to FILE.zip`."
            )
        packed = files.size_of(self._path)
        for info in self._zipped.infolist():
            if not 0 <= info.header_offset < packed:
                raise self.damaged(f"{info.filename!r} is not where the zip file says")
            # The other methods are unpacked with no bound on memory.
            if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise self.damaged(f"{info.filename!r} is compressed with an unknown method")
        if (size := self._zipped.getinfo(CONTENTS).file_size) > _MAX_CONTENTS_BYTES:
            raise self._too_large(f"its list of files alone takes {format_size(size)}")
        try:
            with self._zipped.open(CONTENTS) as file:
                given = json.loads(file.read(size))
            if given["format"] > FORMAT:
                raise files.NewerFormatError.of_version(self._path, given["format"], FORMAT)
            members = {name: Member(*member) for name, member in given["files"].items()}
            if any([*map(type, member)] != [int, str, int, str] for member in members.values()):
                raise TypeError
            return str(given["id"]), members
        except (ValueError, KeyError, TypeError, AttributeError):
            raise self.damaged(f"its {CONTENTS} cannot be read") from None

    def _check(self, name: str, member: Member) -> None:
        if not is_plain(name) or (member.link and not stays_in_its_trial(name, member.link)):
            raise self.damaged(f"{name!r} leads out of the run's folder")
        try:
            size = 0 if member.link else self._zipped.getinfo(name).file_size
        except KeyError:
            raise self.damaged(f"it lacks {name!r}") from None
        if size != member.size:
            raise self.damaged(f"{name!r} has the wrong size")

    def unpack(self, folder: Path, progress: Progress | None = None) -> None:
        """Fill an empty folder, verifying each file."""
        packed, needed = files.size_of(self._path), format_size(self.size)
        if self.size > max(_SMALL_BYTES, _MAX_EXPANSION * packed):
            raise self._too_large(
                f"its {format_size(packed)} would unpack to {needed}, which is over {_MAX_EXPANSION} times as much"
            )
        if self.size > (free := files.free_bytes(folder)):
            raise self._too_large(f"it needs {needed}, and the disk has {format_size(free)} free")
        advance = _counter(self.size, progress)
        links = {name: member.link for name, member in self._members.items() if member.link}
        try:
            for name, member in self._members.items():
                files.make_folder((folder / name).parent)
                if not member.link:
                    self._unpack_file(name, member, folder / name, advance)
            # Last, and with all the folders made, so that nothing is written through a link.
            for name, text in links.items():
                (folder / name).symlink_to(text)
        except (FileExistsError, NotADirectoryError, IsADirectoryError):
            raise self.damaged(f"{name!r} clashes with the name of another file") from None
        for name in links:
            if not Path(os.path.realpath(folder / name)).is_relative_to(folder.resolve()):
                raise self.damaged(f"{name!r} leads out of the run's folder")

    def _unpack_file(
        self, name: str, member: Member, path: Path, advance: Callable[[int], None]
    ) -> None:
        with self._zipped.open(name) as source, path.open("xb") as target:
            if _pour(source, target, advance) != member[:2]:
                raise self.damaged(f"{name!r} does not match its checksum")
        if member.mtime_ns:
            with suppress(OSError, OverflowError):
                os.utime(path, ns=(member.mtime_ns, member.mtime_ns))


def _damaged(path: Path, why: str) -> files.DamagedError:
    return files.DamagedError(
        f"{path} is damaged: {why}. Nothing was imported. Copy the file again, or ask for a new export."
    )


@contextmanager
def opened(path: Path) -> Iterator[Archive]:
    try:
        with zipfile.ZipFile(path) as zipped:
            yield Archive(path, zipped)
    except (*_NOT_A_ZIP, UnicodeError) as error:
        cause = str(error).rstrip(".")[:200] or "it ends too early"
        raise _damaged(path, f"it cannot be read as a zip file ({cause})") from None
