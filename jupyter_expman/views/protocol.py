"""The requests that the view makes. REST and the widget's comm both serve exactly these."""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ..manager import (
    checking,
    cleanup,
    control,
    download,
    guards,
    monitor,
    profiles,
    refresh,
    resume,
)
from ..model import events as ev
from ..model.errors import ExpmanError, NotFoundError, explaining
from ..model.names import parse_address
from ..model.units import format_size
from ..store import registry
from ..store.project import Project
from ..store.run_folder import RunFolder
from . import replies, summary
from .replies import Json

MAX_DRAWN_TRIALS = 200


class BadRequestError(ExpmanError):
    """The request itself is malformed."""


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid")


class _AboutRun(_Request):
    run: str

    def folder(self, project: Project) -> RunFolder:
        try:
            address = parse_address(self.run)
        except ExpmanError as error:
            raise BadRequestError(str(error)) from None
        if address.run is None or address.trial is not None:
            raise BadRequestError(f"run must be a whole run id such as digits/3, not {self.run!r}.")
        return project.run(address)


class _AboutTrial(_AboutRun):
    trial: int


class _AboutRunOrTrial(_AboutRun):
    trial: int | None = None


class _InAnyProject(_AboutRun):
    key: str | None = None  # from `jobs`, for a run of this user's in another project

    def folder(self, project: Project) -> RunFolder:
        if self.key is None:
            return super().folder(project)
        run = registry.remembered().get(self.key)
        if run is None or run.id != self.run:
            raise NotFoundError(f"{self.run} no longer holds a job folder.")
        return run


class _Cancel(_InAnyProject, _AboutRunOrTrial):
    pass


class _Curves(_AboutRun):
    trials: Annotated[list[int], Field(max_length=MAX_DRAWN_TRIALS)] = []


class _Download(_AboutRun):
    trials: list[int] | None = None


class _Cleanup(_InAnyProject):
    force: bool = False


class _Refresh(_Request):
    run: str | None = None


class _AboutCluster(_Request):
    name: str


class _Profile(_AboutCluster):
    changes: dict[str, str | int | list[str] | None]


def _save_profile(project: Project, request: _Profile) -> Json:
    path = profiles.save(project.root, request.name, request.changes)
    return {"message": f"Saved {request.name} in {path}."}


def _checking(act: Callable[[Project, str], object]) -> Callable[[Project, _AboutCluster], Json]:
    def answer(project: Project, request: _AboutCluster) -> Json:
        act(project, request.name)
        return replies.check(checking.latest(project, request.name))

    return answer


def _curves(project: Project, request: _Curves) -> Json:
    run = request.folder(project)
    return replies.curves(run, [guards.check_trial(run, number) for number in request.trials])


def _trial(project: Project, request: _AboutTrial) -> Json:
    run = request.folder(project)
    return replies.trial(run, guards.check_trial(run, request.trial))


def _refresh(project: Project, request: _Refresh) -> Json:
    if request.run is not None:
        refresh.refresh(_AboutRun(run=request.run).folder(project), shared=True)
    else:
        refresh.raise_failures(refresh.refresh_all(project.runs(), shared=True))
    return {}


def _download(project: Project, request: _Download) -> Json:
    run = request.folder(project)
    return {"message": download.describe(run, download.download(run, request.trials))}


def _cleanup(project: Project, request: _Cleanup) -> Json:
    try:
        cleanup.cleanup(request.folder(project), force=request.force)
    except cleanup.WouldLoseError as error:
        total = format_size(sum(loss.size for loss in error.losses))
        return {"cleaned": False, "losses": [str(loss) for loss in error.losses], "total": total}
    return {"cleaned": True, "losses": [], "total": format_size(0)}


def _delete(project: Project, request: _AboutRun) -> Json:
    cleanup.delete(request.folder(project))
    return {}


def _resume(project: Project, request: _AboutRun) -> Json:
    run = request.folder(project)
    return {"message": resume.describe(run, resume.resume(run, None, {}))}


def _asking(action: ev.Action) -> Callable[[Project, _AboutRunOrTrial], Json]:
    def ask(project: Project, request: _AboutRunOrTrial) -> Json:
        run = request.folder(project)
        answered = control.ask(run, action, request.trial)
        return {"message": summary.after_request(run, action, request.trial, answered=answered)}

    return ask


class Route(NamedTuple):
    permission: Literal["read", "write", "execute"]  # execute starts or ends a job
    request: type[_Request]
    answer: Callable[[Project, Any], Json]


ROUTES = {
    "runs": Route("read", _Request, lambda project, _: replies.runs(project)),
    "run": Route(
        "read", _AboutRun, lambda project, request: replies.run_table(request.folder(project))
    ),
    "curves": Route("read", _Curves, _curves),
    "trial": Route("read", _AboutTrial, _trial),
    "refresh": Route("write", _Refresh, _refresh),
    "jobs": Route("write", _Request, lambda *_: replies.jobs(monitor.holdings(shared=True))),
    "download": Route("write", _Download, _download),
    "cleanup": Route("write", _Cleanup, _cleanup),
    "delete": Route("write", _AboutRun, _delete),
    "stop": Route("execute", _AboutRunOrTrial, _asking("stop")),
    "cancel": Route("execute", _Cancel, _asking("cancel")),
    "restart": Route("execute", _AboutTrial, _asking("restart")),
    "discard": Route("execute", _AboutTrial, _asking("discard")),
    "resume": Route("execute", _AboutRun, _resume),
    "clusters": Route("read", _Request, lambda project, _: replies.clusters(project)),
    "profile": Route("execute", _Profile, _save_profile),  # which can hold commands
    "check": Route("execute", _AboutCluster, _checking(checking.start)),
    "uncheck": Route("execute", _AboutCluster, _checking(checking.give_up)),
    "checking": Route("read", _AboutCluster, _checking(checking.latest)),
}


def answer(project: Project, name: str, arguments: object) -> Json:
    if name not in ROUTES:
        raise NotFoundError(f"There is no request {name!r}. The requests are: {', '.join(ROUTES)}.")
    try:
        request = ROUTES[name].request.model_validate(arguments)
    except ValidationError as error:
        first = error.errors()[0]
        raise BadRequestError(
            f"{'.'.join(map(str, first['loc'])) or 'The request'}: {first['msg']}."
        ) from None
    with explaining("read the project"):
        return ROUTES[name].answer(project, request)
