"""The requests that the view makes. REST and the widget's comm both serve exactly these."""

from __future__ import annotations

import base64
import io
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from pydantic import ValidationError

from .. import files
from ..manager import (
    cleanup,
    cluster_check,
    control,
    download,
    guards,
    jobs_list,
    profiles,
    refresh,
    resume,
    run_again,
)
from ..model import events as ev
from ..model.errors import ExpmanError, NotFoundError, explaining
from ..model.units import format_size
from ..parameters import grid
from ..store.project import Project
from . import bands, curves, exports, provenance, replies, snippets, summary, trial_details
from . import requests as rq
from .form import again_form
from .json_values import Json
from .requests import BadRequestError

_CHUNK_BYTES = 4 << 20


def _save_profile(project: Project, request: rq.Profile) -> Json:
    path = profiles.save(project.root, request.name, request.changes)
    return {"message": f"Saved {request.name} in {path}."}


def _checking(act: Callable[[Project, str], object]) -> Callable[[Project, rq.AboutCluster], Json]:
    def answer(project: Project, request: rq.AboutCluster) -> Json:
        act(project, request.name)
        return replies.check(cluster_check.latest(project, request.name))

    return answer


def _curves(project: Project, request: rq.Curves) -> Json:
    run, low, high = request.folder(project), request.low, request.high
    trials = [guards.check_trial(run, number) for number in request.trials]
    stretch = None if low is None or high is None else (request.axis, low, high)
    if request.grouped:
        if request.axis != "step":
            raise BadRequestError("Grouped seeds have no common time. Ask for the axis 'step'.")
        if stretch and not stretch[1] <= stretch[2]:
            raise BadRequestError("low must not be above high.")
        return bands.as_json(run, trials, request.metrics, stretch and stretch[1:])
    return curves.as_json(run, trials, request.metrics, stretch)


def _file(project: Project, request: rq.File) -> Json:
    path = trial_details.downloaded_file(*request.found(project), request.name)
    chunk = files.read(path, request.offset, _CHUNK_BYTES)
    return {"data": base64.b64encode(chunk).decode(), "size": files.size_of(path)}


def _note(project: Project, request: rq.Note) -> Json:
    run, number = request.found(project)
    run.write_note(number, request.text.strip())
    return {}


def _code(project: Project, request: rq.Code) -> Json:
    run, number = request.found(project)
    return {"code": snippets.loading_code(run, number, request.what)}


def _csv(project: Project, request: rq.AboutRun) -> Json:
    exports.write_csv(exports.results(request.folder(project)), text := io.StringIO())
    return {"text": text.getvalue()}


def _report(project: Project, request: rq.Report) -> Json:
    from .report import contents, formats

    found = contents.contents(request.folders(project), contents.Options())
    if request.html:
        return {"page": formats.page(found)}
    return {"code": snippets.report_code(request.runs), "bundle": formats.bundle(found)}


def _again(project: Project, request: rq.Again) -> Json:
    changes = request.model_dump(exclude={"run", "params"})
    if "max_time" not in request.model_fields_set:
        del changes["max_time"]
    run = run_again.run_again(project, request.folder(project), request.params, changes)
    return {
        "id": run.id,
        "message": f"Submitted {run.id}: {grid.describe(run.spec, run.snapshot().state.launch)}.",
    }


def _refresh(project: Project, request: rq.Refresh) -> Json:
    if request.run is not None:
        refresh.refresh(rq.AboutRun(run=request.run).folder(project), shared=True)
    else:
        refresh.raise_failures(refresh.refresh_all(project.runs(), shared=True))
    return {}


def _download(project: Project, request: rq.Download) -> Json:
    run = request.folder(project)
    return {"message": download.describe(run, download.download(run, request.trials))}


def _cleanup(project: Project, request: rq.Cleanup) -> Json:
    try:
        cleanup.cleanup(request.folder(project), force=request.force)
    except cleanup.WouldLoseError as error:
        total = format_size(sum(loss.size for loss in error.losses))
        return {"cleaned": False, "losses": [str(loss) for loss in error.losses], "total": total}
    return {"cleaned": True, "losses": [], "total": format_size(0)}


def _delete(project: Project, request: rq.AboutRun) -> Json:
    cleanup.delete(request.folder(project))
    return {}


def _resume(project: Project, request: rq.AboutRun) -> Json:
    run = request.folder(project)
    return {"message": resume.describe(run, resume.resume(run, None, {}))}


def _asking(action: ev.Action) -> Callable[[Project, rq.AboutRunOrTrial], Json]:
    def ask(project: Project, request: rq.AboutRunOrTrial) -> Json:
        run = request.folder(project)
        answered = control.ask(run, action, request.trial)
        return {"message": summary.after_request(run, action, request.trial, answered=answered)}

    return ask


class Route(NamedTuple):
    permission: Literal["read", "write", "execute"]  # execute starts or ends a job
    request: type[rq.Request]
    answer: Callable[[Project, Any], Json] | None  # None for TensorBoard's, which are the server's


ROUTES = {
    "runs": Route("read", rq.Request, lambda project, _: replies.runs(project)),
    "run": Route(
        "read", rq.AboutRun, lambda project, request: replies.run_table(request.folder(project))
    ),
    "curves": Route("read", rq.Curves, _curves),
    "trial": Route(
        "read", rq.AboutTrial, lambda project, r: trial_details.trial(*r.found(project))
    ),
    "details": Route("read", rq.AboutRun, lambda project, r: provenance.making(r.folder(project))),
    "form": Route("read", rq.AboutRun, lambda project, r: again_form(r.folder(project))),
    "diff": Route(
        "read", rq.AboutRuns, lambda project, r: provenance.difference(r.folders(project))
    ),
    "file": Route("read", rq.File, _file),
    "csv": Route("read", rq.AboutRun, _csv),
    "code": Route(
        "read",
        rq.Code,
        _code,
    ),
    "report": Route("read", rq.Report, _report),
    "note": Route("write", rq.Note, _note),
    "again": Route("execute", rq.Again, _again),
    "refresh": Route("write", rq.Refresh, _refresh),
    "jobs": Route("write", rq.Request, lambda *_: replies.jobs(jobs_list.holdings(shared=True))),
    "download": Route("write", rq.Download, _download),
    "cleanup": Route("write", rq.Cleanup, _cleanup),
    "delete": Route("write", rq.AboutRun, _delete),
    "stop": Route("execute", rq.AboutRunOrTrial, _asking("stop")),
    "cancel": Route("execute", rq.Cancel, _asking("cancel")),
    "restart": Route("execute", rq.AboutTrial, _asking("restart")),
    "discard": Route("execute", rq.AboutTrial, _asking("discard")),
    "resume": Route("execute", rq.AboutRun, _resume),
    "board": Route("read", rq.Board, None),
    "tensorboard": Route("execute", rq.BoardAction, None),
    "clusters": Route("read", rq.Request, lambda project, _: replies.clusters(project)),
    "profile": Route("execute", rq.Profile, _save_profile),  # which can hold commands
    "check": Route("execute", rq.AboutCluster, _checking(cluster_check.start)),
    "uncheck": Route("execute", rq.AboutCluster, _checking(cluster_check.give_up)),
    "checking": Route("read", rq.AboutCluster, _checking(cluster_check.latest)),
}


def read(name: str, arguments: object) -> Any:
    if name not in ROUTES:
        raise NotFoundError(f"There is no request {name!r}. The requests are: {', '.join(ROUTES)}.")
    try:
        return ROUTES[name].request.model_validate(arguments)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "The request"
        raise BadRequestError(f"{where}: {first['msg']}.") from None


def answer(
    project: Project,
    name: str,
    arguments: object,
    boards: Callable[[Project, str, str], Json] | None = None,
) -> Json:
    request = read(name, arguments)
    with explaining("read the project" if ROUTES[name].permission == "read" else "do that"):
        if own := ROUTES[name].answer:
            return own(project, request)
        if boards is None:
            raise ExpmanError(
                "TensorBoard is started by the Jupyter server, from its Experiments sidebar."
            )
        return boards(project, request.experiment, getattr(request, "action", "look"))
