"""Keeps a run's secrets and private files out of its archive.

Code is never changed and then left to run: a frozen version that held a secret loses its function.
"""

from __future__ import annotations

import io
import json
import os
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ... import files
from ...files import Entry
from ...metrics import format as cells
from ...model import events as ev
from ...model import secrets
from ...model.manifest import SCRIPT_MODULE
from ...model.source_secrets import written_in
from ...model.units import first_few
from ...store import permissions, private, records, run_files
from ...store.frozen_code import PRIVATE_MODULES, WITHHELD, Code
from ...store.layout import CONFIG_DIR
from ...store.run_folder import RunFolder
from ..masks import Masks, captured_secrets
from . import secret_search

Sources = dict[str, Entry | bytes]

_MAX_TEXT_BYTES = 1 << 20
# Of a journal's records, the fields that hold what users and their code have said.
_SAID = ("reason", "error", "warnings", "text", "failure", "info", "returned", "trials", "defaults")
_SAID_IN_LAUNCH = ("options", "profile")


class Cleaned:
    """The files for an archive, by name, and what to tell of those that were changed or left out."""

    def __init__(
        self, run: RunFolder, sources: Mapping[str, Entry | bytes], unmask: Collection[str]
    ) -> None:
        self._run, self._unmask, self.sources = run, unmask, dict(sources)
        self._names = Masks([run], unmask).certain()  # by value
        self._withheld: set[str] = set()
        self._left_out: list[str] = []
        self._masked: set[str] = set()
        self._lacks_code = False
        self._originals: dict[str, str] = {}  # of the included files, by the names of their copies
        versions = [n for n in files.numbers_in(run.code_dir) if self._manifest_name(n) in sources]
        for version in versions:
            self._leave_out_private_code(version)
        self._drop_private_settings()
        self._pattern = secrets.any_of(self._names)
        self._in_bytes = re.compile(self._pattern.pattern.encode(errors="replace"))
        self._spelled = {
            text.encode(errors="replace"): name
            for value, name in self._names.items()
            for text in secrets.spellings(value)
        }
        for version in versions:
            self._mask_code(version)
        for name in [name for name in self.sources if self._names]:
            self._mask_file(name)

    def _name(self, path: Path) -> str:
        return run_files.name_in(self._run, path)

    def _code(self, version: int) -> Code:
        return Code(self._run.version_dir(version))

    def _manifest_name(self, version: int) -> str:
        return self._name(self._code(version).manifest_file)

    def _read(self, name: str) -> bytes:
        source = self.sources[name]
        return files.read(source.path) if isinstance(source, Entry) else source

    def _drop_private_settings(self) -> None:
        """Earlier releases wrote them into the journal and the job scripts."""
        for chapter in self._run.chapters():
            folder = f"{self._name(self._run.launch_dir(chapter))}/"
            name = self._name(self._run.segment(chapter, 0))
            self.sources.pop(folder + private.FILE, None)
            events = (
                records.scan(self._read(name), Path(name)).events if name in self.sources else []
            )
            for launch in (event for event in events if isinstance(event, ev.Launched)):
                whole = self._run.whole(launch)
                self._names |= secrets.in_variables(whole.env.items(), certain=True)
                self._withheld.update((shown := private.public(launch)).withheld)
                if shown != launch:
                    self.sources[name] = records.encode(shown if e is launch else e for e in events)
                for script in [
                    n
                    for n in self.sources
                    if n.startswith(folder) and run_files.form_of(n) == "script"
                ]:
                    source = self.sources[script]
                    is_closed = isinstance(source, Entry) and not os.access(source.path, os.R_OK)
                    if is_closed or private.is_private_script(
                        self._read(script).decode(errors="replace"), launch
                    ):
                        self._learn_from(self.sources.pop(script))

    def _learn_from(self, source: Entry | bytes) -> bool:
        """Note the secrets in a text file, which a trial may have printed. Tell whether it has any."""
        try:
            data = (
                files.read(source.path, 0, _MAX_TEXT_BYTES) if isinstance(source, Entry) else source
            )
        except PermissionError:
            return True
        text = "" if b"\0" in data else data.decode(errors="replace")
        found = {
            text[place.start : place.end]: place.name
            for place in secrets.found_in(text)
            if place.name not in self._unmask
        }
        self._names |= (certain := {v: n for v, n in found.items() if secrets.is_certain(v)})
        return bool(certain)

    def _leave_out_private_code(self, version: int) -> None:
        """A trial of the imported run reads its new owner's own files in their place."""
        manifest = (code := self._code(version)).manifest()
        for index, path in enumerate(manifest.included):
            copy = self.sources.get(name := self._name(code.included_file(index)))
            self._originals[name] = Path(path).name
            if isinstance(copy, Entry) and Path(path).name not in self._unmask:
                is_code = path.endswith(".py")  # in which `password=word` is no secret
                has_secret = not is_code and self._learn_from(copy)
                is_script = path == manifest.modules.get(SCRIPT_MODULE, {"path": ""})["path"]
                if has_secret or (
                    permissions.is_closed(copy.mode, self._run.spec_file) and not is_script
                ):
                    self._withhold(name)
                    kept = f"/{CONFIG_DIR}/{Path(path).name}"
                    for own in [n for n in self.sources if n.endswith(kept)]:
                        self._withhold(own)
        fields = json.loads(self._read(name := self._manifest_name(version)))
        self.sources.pop(self._name(code.path / PRIVATE_MODULES), None)
        for module, frozen in manifest.modules.items():
            is_private = fields["modules"][module] != frozen
            written = written_in(frozen["source"]).names
            has_secret = any(map(secrets.is_certain, written))
            if Path(frozen["path"]).name in self._unmask:
                fields["modules"][module] = frozen
            elif is_private or (has_secret and module in manifest.only_imported):
                self._names |= {v: n for v, n in written.items() if secrets.is_certain(v)}
                del fields["modules"][module]
                self._left_out.append(Path(frozen["path"]).name)
        variables = fields.get("variables", {})
        hidden = {k for k, v in variables.items() if secrets.is_secret_variable(k, v)}
        fields["variables"] = {k: v for k, v in variables.items() if k not in hidden}
        self._withheld |= hidden
        self.sources[name] = json.dumps(fields).encode() + b"\n"

    def _withhold(self, name: str) -> None:
        del self.sources[name]
        self._left_out.append(self._originals.get(name, name))
        if name in self._originals:
            self.sources[name + WITHHELD] = b""

    def _mask_code(self, version: int) -> None:
        fields = json.loads(self._read(name := self._manifest_name(version)))
        captured = captured_secrets(self._run, version) - set(self._unmask)
        masked = self._mask(fields)
        self.sources[name] = json.dumps(masked).encode() + b"\n"
        if (
            masked["modules"] != fields["modules"] or captured
        ):  # its cells are only there to be read
            self._masked |= captured
            self.sources.pop(self._name(self._code(version).function_file), None)
            self._lacks_code = True

    def _mask(self, value: Any) -> Any:
        if type(value) is str:
            return self._pattern.sub(self._note, value)
        if isinstance(value, dict):
            return {key: self._mask(item) for key, item in value.items()}
        return [*map(self._mask, value)] if isinstance(value, list) else value

    def _note(self, match: re.Match[str]) -> str:
        self._masked.add(self._names.get(match[0], ""))
        return secrets.MASK

    def _mask_file(self, name: str) -> None:
        source = self.sources[name]
        if isinstance(source, Entry) and source.link:
            return
        if (form := run_files.form_of(name)) == "metrics":
            if (masked := cells.with_texts(data := self._read(name), self._starred)) != data:
                self.sources[name] = masked
            return
        if not (found := self._secrets_in(source)):
            return
        self._masked.update(found)
        if form == "text":
            self.sources[name] = self._starred(self._read(name))
        elif form == "json":
            self.sources[name] = (
                json.dumps(self._mask(json.loads(self._read(name)))).encode() + b"\n"
            )
        elif form == "journal":
            self.sources[name] = records.rewritten(self._read(name), self._mask_record)
        elif form == "pickle":
            del self.sources[name]
            self._lacks_code = True
        else:
            self._withhold(name)

    def _secrets_in(self, source: Entry | bytes) -> set[str]:
        with (
            suppress(FileNotFoundError),  # it was removed after it was listed
            source.path.open("rb") if isinstance(source, Entry) else io.BytesIO(source) as file,
        ):
            return {self._spelled[text] for text in secret_search.found_in(file, self._spelled)}
        return set()

    def _starred(self, data: bytes) -> bytes:
        """The journal records the length of a log, and of a metrics file."""
        self._masked.update(name for text, name in self._spelled.items() if text in data)
        return self._in_bytes.sub(lambda match: b"*" * len(match[0]), data)

    def _mask_record(self, record: dict[str, Any]) -> dict[str, Any]:
        said = (*_SAID, *_SAID_IN_LAUNCH)
        return {k: self._mask(v) if k in said else v for k, v in record.items()}

    def remarks(self) -> Iterator[str]:
        if self._withheld:
            yield f"These settings are left out, as they may be secret: {', '.join(sorted(self._withheld))}."
        if self._left_out:
            names = first_few(list(dict.fromkeys(self._left_out)), 8)
            yield f"These files are left out, as they are private or hold a secret: {names}."
        if self._masked:
            yield f"These secrets are masked: {', '.join(sorted(self._masked - {''})) or 'one with no name'}."
        if self._lacks_code:
            yield "The frozen function holds a secret, so it is left out. To run trials, the receiver must give the function again."
        if self._left_out or self._masked:
            yield "To keep a secret or a frozen file in the archive, add --unmask NAME."
