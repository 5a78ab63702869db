"""The worker's part: it sees what an attempt writes, and settles whose files those are when the attempt ends."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import psutil

from ... import files, shared_disk
from ...freezing.restore import included
from ...link.messages import Start
from ...log import logged
from ...metrics.format import first_point_at
from ...model import clock
from ...model import events as ev
from ...model.errors import describe_os_error
from ...model.spec import shown
from ...model.status import WITH_RESULT, Cause, Status
from ...store.claims import spare_of
from ...store.file_versions import copy, stamp_of
from ...trial.stop_flags import Flags, Sight
from ..assignment import Assignment
from ..patches import started_programs
from . import additions, program_text
from .compiled_opens import Eye
from .compiled_writes import Changes, is_database, is_start_of
from .handles import open_for_writing
from .logs import Logs
from .paths import FIX, INSIDE, OUTSIDE, Kind, install, is_cache
from .program_text import ProgramText

_MAX_FILES = 20
_MAX_OPEN = 2000
_WORTH_A_LOOK_S = 0.5  # a shorter trial of plain Python is not made to pay for one
_TICK_SLACK_S = 0.02  # a file's time is that of the kernel's last tick
_SEEN: tuple[Kind, ...] = ("held", "copied", "offered", "joined", "unmerged", "appended")


class Watch:
    def __init__(self, work: Assignment, order: Start, flags: Flags) -> None:
        self._work, self._order, self._flags = work, order, flags
        self._started = time.monotonic()
        self._paths = paths = work.paths(order)
        self._claims, self._me = paths.claims, paths.me
        self._changes = Changes(paths, clock.now() - _TICK_SLACK_S)
        self._notes: dict[Kind, list[str]] = {}
        self._open: dict[str, None] = {}  # that it was seen to have open
        self._unseen: dict[str, None] = {}  # that it holds for its compiled code
        self._clashes: dict[str, None] = {}
        self._text: tuple[list[str], ProgramText] | None = None
        self._has_company = work.launch.pool > 1 or work.launch.fills_node
        self.eye = Eye(work, order, paths, flags, self._see_written)

    def see_open(self, family: Iterable[psutil.Process]) -> list[str]:
        """Return what the attempt's processes have open for writing."""
        found = open_for_writing(family)
        with logged("tell which files the trial writes", OSError):
            if self._has_company or found.keys() - self._open.keys():
                self._notes = self._paths.notes()
            for path, flags in found.items():
                if path in self._open or len(self._open) > _MAX_OPEN or self._flags.is_setting_up:
                    continue
                if path in self._notes.get("copied", ()):  # and yet it writes the other trial's
                    self._hold(path)
                if self._is_seen(path) or flags & os.O_APPEND or not self._paths.is_watched(path):
                    self._open[path] = None
                elif os.path.isfile(path) and os.stat(path).st_mtime > self._changes.began:
                    self._open[path] = None
                    if not is_database(path):
                        self._hold(path)
        return list(found)

    def _see_written(self, path: str) -> bool:
        """The attempt has just opened it, to write it whole. Tell whether its compiled code now holds it."""
        if path not in self._unseen and self._paths.is_watched(path):
            if not self._is_seen(path):
                self._notes = self._paths.notes()
            is_unseen = not self._is_seen(path) or path in self._notes.get("copied", ())
            if is_unseen and len(self._unseen) < _MAX_OPEN and not is_database(path):
                self._hold(path)
        return path in self._unseen

    def tend(self) -> None:
        """Where trials overlap, look often enough to see one version of a file replace another."""
        if self._flags.is_setting_up:  # what the setup writes is for all trials
            self._changes.began = clock.now()
        if not self._has_company or time.monotonic() < self._changes.due:
            return
        with logged("tell which files the trial's program writes", OSError):
            if self._work.manifest.is_command and "ran" not in self._notes:
                self._notes = self._paths.notes()
            if "ran" in self._notes:
                self._changes.look(text := self._programs())
                for path in self._written(text):
                    if text.spells_out(path) and self._is_rewritten(path, text):
                        self._hold(path)
        self._changes.due += (time.monotonic() - self._started) / 100

    def fault(self) -> dict[str, Any] | None:
        """Return the end of an attempt whose result can no longer be its own."""
        reason = self.eye.fault
        return (
            {"status": Status.ERROR, "cause": Cause.FILES.value, "reason": reason}
            if reason
            else None
        )

    def _programs(self) -> ProgramText:
        ran = self._notes.get("ran", [])[:100]
        if not self._text or self._text[0] != ran:
            words = [word for line in ran for word in json.loads(line)[1:]]
            self._text = ran, ProgramText(words, self._paths.workdir)
        return self._text[1]

    def _is_seen(self, path: str) -> bool:
        is_of_many = os.path.dirname(path) in self._notes.get("many", ())
        return is_of_many or any(path in self._notes.get(kind, ()) for kind in _SEEN)

    def _written(self, text: ProgramText) -> list[str]:
        """Return the changed files that no Python has accounted for, and that are not the user's settings."""
        frozen, found = self._work.manifest.included, []
        for path in self._changes.rewrites:
            is_input = path in frozen and program_text.is_settings(path)
            if (
                path in self._unseen
                or self._is_seen(path)
                or (is_input and not text.overwrites(path))
            ):
                continue
            other = (holder := self._claims.holder(path)) or self._claims.left(path)
            is_past = other and not holder and other.run != self._me.run
            if not other or ((other.is_unseen or is_past) and other.stamp != stamp_of(path)):
                found.append(path)
        return found

    def _hold(self, path: str) -> None:
        if self._paths.is_shared(path) or self._claims.has(path, "joint"):
            return
        if self._claims.is_mine(holder := self._claims.hold(path, is_unseen=True)):
            self._unseen[path] = None
        elif holder.owner:
            self._clashes[path] = None
            self._claims.spoil(path, holder)

    def conclude(self, end: ev.AttemptEnded) -> ev.AttemptEnded:
        """Once all the attempt's processes have ended."""
        try:
            self._notes = self._paths.notes()
            if "ran" in self._notes or time.monotonic() > self._started + _WORTH_A_LOOK_S:
                self._look_last()
            problems = [*self._notes.get("stale", ()), *self.eye.problems(self._notes)]
            problems += self._edited_inputs()
            if not (problems or self._notes or self._open or self._unseen or self._clashes):
                return end
            end = replace(end, wrote=self._wrote(), has_own_files=True)
            warnings = self._settle()
            self._paths.forget_notes()
        except OSError as error:
            text = f"Files that the trial wrote outside trial.dir may not be kept: {describe_os_error(error)}"
            return replace(end, warnings=[*end.warnings, text])
        end = replace(end, warnings=[*end.warnings, *warnings])
        problems += [
            f"Another trial wrote {self._paths.shown(path)} while this one did, so its result may not be its own. "
            f"Compiled code, or a program that is not Python, cannot be given a copy. Resume with pool=1. Or: {FIX}"
            for path in self._clashes
        ]
        if "resumed" in self._notes and end.cause != Cause.REQUESTED:
            reason = (
                f"It read {self._paths.shown(self._notes['resumed'][0])} as another trial had left it, and then wrote it. "
                "So it starts again, without that file. If trials update the file together, name it in `shared`."
            )
            return _without_result(end, Status.INTERRUPTED, Cause.FILES, reason)
        if problems and end.status in (*WITH_RESULT, Status.ERROR):
            return _without_result(end, Status.ERROR, Cause.FILES, problems[0])
        return end

    def _look_last(self) -> None:
        """With no company, the trial's own source may name the files too."""
        text = self._programs()
        if not self._has_company:
            words = [word for line in self._notes.get("ran", ()) for word in json.loads(line)[1:]]
            text = ProgramText(words, self._paths.workdir, self._work.manifest.texts)
        if self._flags.is_setting_up or not text.text.strip():
            return
        self._changes.look(text)
        for path in self._written(text):
            is_its_own = self._is_rewritten(path, text) or not self._claims.holder(path)
            if is_its_own and (not self._has_company or text.spells_out(path)):
                self._hold(path)

    def _is_rewritten(self, path: str, text: ProgramText) -> bool:
        """One version alone may be a cache that another trial has filled, or the start of a log."""
        return self._changes.rewrites[path] > 1 or text.overwrites(path)

    def _edited_inputs(self) -> list[str]:
        """A program may open its files on another host, or where opens cannot be watched."""
        is_blind = self._flags.is_blind and self._flags.sight_wanted == Sight.FOLDERS
        if "ran" not in self._notes and not is_blind:
            return []
        text, by_python = self._programs(), self._notes.get("frozen", ())
        if is_blind:
            if not text.starts_python and self.eye.config and text.spells_out(self.eye.config):
                return [started_programs.unswept(self._paths, self.eye.config)]
            text = ProgramText([text.text, self.eye.text], self._paths.workdir)
        return [
            started_programs.edited(self._paths, path)
            for path, frozen in self._work.code.copies(self._work.manifest).items()
            if started_programs.is_read_from_disk(self._paths, text, path)
            and path not in (*by_python, self._work.manifest.config_path)
            and included.differ(path, str(frozen))
            and "ssh" not in self._work.launch.profile
        ]

    def _wrote(self) -> list[str]:
        noted = [path for kind in _SEEN for path in self._notes.get(kind, ())]
        is_own = self._order.ranks > 1  # ranks have company in their own trial's folder too
        watched = [
            path
            for path in self._open
            if self._paths.is_watched(path) or (is_own and path.startswith(self._paths.own_dir))
        ]
        # What each rank saves whole is no clash between them. So only the first names it.
        whole = self._notes.get("atomic", ()) if self._order.rank else ()
        paths = [p for p in dict.fromkeys([*noted, *self._unseen, *watched]) if p not in whole]
        found = files.entries(map(Path, paths[-_MAX_OPEN:]))
        return [str(entry.path) for entry in sorted(found, key=lambda e: -e.mtime_ns)][:_MAX_FILES]

    def _settle(self) -> list[str]:
        paths, notes, warnings = self._paths, self._notes, []
        if "resumed" in notes:  # all that it wrote may come of the other trial's work
            for top in (INSIDE, OUTSIDE):
                files.remove_tree(Path(paths.own_dir, top))
        for path in self._unseen:
            warnings += self._see_to_earlier(path)
        for path in notes.get("offered", ()):
            self._claims.offer(path, paths.copy_of(path))
            self._take_offers(path)
        held = dict.fromkeys([*notes.get("held", ()), *self._unseen])
        for folder in {os.path.dirname(path) for path in held}:
            self._claims.names_for(folder)  # for the marks that other hosts have made
        for path in held:
            self._leave(path)
        for path in notes.get("begun", ()):
            Logs(paths).leave(path)
        return warnings + [
            f"{paths.shown(path)} changed after the trial had read it, and the two changes do not fit together. "
            "The trial's version is among its files."
            for path in notes.get("unmerged", ())
            if path not in notes.get("joined", ())
        ]

    def _see_to_earlier(self, path: str) -> list[str]:
        """Compiled code has written over the version of an earlier trial, which then gets its spare."""
        left = self._claims.left(path)
        if not left or not left.owner or self._claims.is_mine(left) or not os.path.isfile(path):
            return []
        if left.run != self._me.run:  # whose spare is there until its cleanup
            self._paths.keep_for(left, path, spare_of(left.job_folder, path))
            return []
        spare = spare_of(self._me.job_folder, path)
        if is_start_of(spare, path) and not self._programs().overwrites(path):
            self._claims.mark(path, "joint")
            return []
        self._claims.mark(path, "wanted")
        if os.path.isfile(spare):
            self._paths.keep_for(left, path, spare)
            os.unlink(spare)
        elif not left.is_kept:
            return [
                f"It wrote over {self._paths.shown(path)}, of which the trial before it has no copy. {FIX}"
            ]
        return []

    def _leave(self, path: str) -> None:
        paths, claims, is_unseen = self._paths, self._claims, path in self._unseen
        if (last := claims.holder(path) or claims.left(path)) and not claims.is_mine(last):
            return  # an earlier attempt held it, and was killed
        mine = self._me._replace(is_unseen=is_unseen, stamp=stamp_of(path))
        if path in self._inputs:
            mine = mine._replace(program="")
        if is_spoiled := claims.take_spoiled(path, mine):
            self._clashes[path] = None
        if "resumed" in self._notes or is_spoiled:
            claims.mark(path, "private")
            claims.leave(path, mine._replace(owner=""))
        elif mine.stamp:
            if self._comes_of_training(path, mine.stamp[1] / 1e9):
                claims.mark(path, "private")
            is_kept = claims.has(path, "wanted") and not claims.has(path, "joint")
            if is_kept:
                copy(path, paths.copy_of(path))
            elif is_unseen and not self._names_this_trial(path):
                claims.mark(path, "exposed")
                if self._work.spec.size != 1 or self._order.trial:
                    copy(path, spare_of(mine.job_folder, path))
            claims.leave(path, mine._replace(is_kept=is_kept))
        claims.release(path)
        self._take_offers(path)

    def _comes_of_training(self, path: str, written_at: float) -> bool:
        """A cache is filled before the training. A list of results is a text, or is named so."""
        if written_at < self._first_point_at or path in self._inputs:
            return False
        is_for_all = is_cache(self._paths.shown(path)) or self._paths.is_named_as_results(path)
        return not is_for_all and not additions.is_text(files.read(path, 0, files.BLOCK_BYTES))

    @cached_property
    def _first_point_at(self) -> float:
        order = self._order
        return first_point_at(self._work.folder.attempt_file(order.trial, order.attempt, "metrics"))

    @cached_property
    def _inputs(self) -> set[str]:
        """Return the files that were the user's when the run was submitted."""
        frozen = map(os.path.realpath, self._work.manifest.included)
        return {path for path in frozen if not self._claims.has(path, "inherited")}

    def _take_offers(self, path: str) -> None:
        """Trials that each began the same list of results get their entries into it, once none holds it."""
        claims = self._claims
        while claims.has_offers(path) and claims.is_mine(claims.hold(path)):
            if (left := claims.left(path)) and left.owner and not left.is_kept:
                self._paths.keep_for(left, path, path)
            self._add_offered(path)
            claims.release(path)

    def _add_offered(self, path: str) -> None:
        for offered in self._claims.take_offers(path):
            with self._claims.turn(path):
                present = shared_disk.read(Path(path))
                new = shared_disk.read(Path(offered), additions.MAX_BYTES)
                is_list = 0 < len(new) < additions.MAX_BYTES and additions.is_text(new + present)
                if is_list and not self._claims.has(path, "private"):
                    if (whole := additions.merged(None, present, new)) not in (None, present):
                        self._claims.mark(path, "joint")
                        install(path, whole or b"")

    def _names_this_trial(self, path: str) -> bool:
        """Then no other trial is likely to write it, and it needs no spare."""
        spec, order, name = self._work.spec, self._order, self._paths.shown(path)
        if "{trial.number}" in self._work.manifest.source and str(order.trial) in name:
            return True
        params = spec.params(order.trial, order.drawn)
        return bool(spec.swept) and all(str(shown(params.get(key))) in name for key in spec.swept)


def _without_result(
    end: ev.AttemptEnded, status: Status, cause: Cause, reason: str
) -> ev.AttemptEnded:
    return replace(end, status=status, cause=cause.value, reason=reason, error="", output="none")
