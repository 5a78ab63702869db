"""The requests that the view makes. REST and the widget's comm both serve exactly these."""

from __future__ import annotations

import base64
import io
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Literal, NamedTuple, get_type_hints

from pydantic import ValidationError

from ... import files
from ...clusters import profile_editing
from ...clusters.check import in_background
from ...manager import guards
from ...manager.launch import changed_data, resume
from ...manager.share import attach
from ...manager.steer import delete, extend, jobs_list, rank, scaling, stop_restart
from ...manager.sync import cleanup, download, refresh
from ...model import events as ev
from ...model.errors import ExpmanError, NotFoundError, explaining
from ...model.units import format_size
from ...store import registry
from ...store import usage as job_usage
from ...store.project import Project
from ...store.run_folder import RunFolder
from ..analysis import bands, curves
from ..text import exports, provenance, saved_cells, summary, usage
from . import figures, forms, new_run, replies, trial_details
from . import reply_types as rt
from . import requests as rq
from .requests import BadRequestError

_CHUNK_BYTES = 4 << 20


def _runs(project: Project, request: rq.Request) -> rt.Runs:
    return replies.runs(project)


def _run(project: Project, request: rq.AboutRun) -> rt.RunTable:
    return replies.run_table(request.folder(project))


def _trial(project: Project, request: rq.AboutTrial) -> rt.TrialDetails:
    return trial_details.trial(*request.found(project))


def _details(project: Project, request: rq.AboutRun) -> rt.RunDetails:
    return provenance.details(request.folder(project))


def _diff(project: Project, request: rq.AboutRuns) -> rt.Difference:
    return provenance.difference(request.folders(project))


def _order(project: Project, request: rq.AboutRuns) -> rt.Order:
    return replies.order(request.folders(project))


def _jobs(project: Project, request: rq.Request) -> rt.Jobs:
    return replies.jobs(jobs_list.holdings(shared=True))


def _clusters(project: Project, request: rq.Request) -> rt.Clusters:
    return replies.clusters(project)


def _save_profile(project: Project, request: rq.Profile) -> rt.Message:
    path = profile_editing.save(project.root, request.name, request.changes)
    return {"message": f"Saved {request.name} in {path}."}


def _rename_profile(project: Project, request: rq.Rename) -> rt.Message:
    path = profile_editing.rename(project.root, request.name, request.to)
    return {"message": f"Renamed {request.name} to {request.to} in {path}."}


def _remove_profile(project: Project, request: rq.AboutCluster) -> rt.Message:
    return {
        "message": f"Removed {request.name} from {profile_editing.remove(project.root, request.name)}."
    }


def _checking(
    act: Callable[[Project, str], object],
) -> Callable[[Project, rq.AboutCluster], rt.Check]:
    def answer(project: Project, request: rq.AboutCluster) -> rt.Check:
        act(project, request.name)
        return replies.check(in_background.latest(project, request.name))

    return answer


def _curves(project: Project, request: rq.Curves) -> rt.Curves:
    run, low, high = request.folder(project), request.low, request.high
    trials = [guards.check_trial(run, number) for number in request.trials]
    stretch = None if low is None or high is None else (request.axis, low, high)
    if request.grouped:
        if request.axis != "step":
            raise BadRequestError("Grouped seeds have no common time axis. Use the axis 'step'.")
        if stretch and not stretch[1] <= stretch[2]:
            raise BadRequestError("low must not be above high.")
        return bands.as_json(run, trials, request.metrics, stretch and stretch[1:], x=request.x)
    return curves.as_json(run, trials, request.metrics, stretch, x=request.x)


def _used(project: Project, request: rq.Used) -> rt.UsageCurves:
    run = request.folder(project)
    return curves.usage_as_json(run, [guards.check_trial(run, n) for n in request.trials])


def _figures(project: Project, request: rq.Used) -> rt.FigureList:
    run = request.folder(project)
    return figures.listing(run, [guards.check_trial(run, n) for n in request.trials])


def _figure_contents(project: Project, request: rq.FigureContents) -> rt.FigureContents:
    return figures.contents(request.folder(project), request.keys)


def _file(project: Project, request: rq.File) -> rt.FileChunk:
    path = trial_details.downloaded_file(*request.found(project), request.name)
    chunk = files.read(path, request.offset, _CHUNK_BYTES)
    return {"data": base64.b64encode(chunk).decode(), "size": files.size_of(path)}


def _note(project: Project, request: rq.Note) -> rt.SavedNote:
    run, number = request.found(project)
    return _save_note(request, run.notes().get(number, ""), partial(run.write_note, number))


def _save_note(request: rq.RunNote, now: str, write: Callable[[str], None]) -> rt.SavedNote:
    text = request.text.strip()
    if request.before is not None and now not in (request.before, text):
        return {"saved": False, "text": now}
    write(text)
    return {"saved": True, "text": text}


def _follow(project: Project, request: rq.AboutTrial) -> rt.Log:
    run, number = request.found(project)
    trial = refresh.refresh(run, shared=True, is_poll=True).state.trials[number]
    return {"log": trial_details.log_tail(run, number, trial), "status": trial.status}


def _usage(project: Project, request: rq.AboutRun) -> rt.Message:
    return {"message": usage.held(job_usage.total(request.folder(project)))}


def _annotate(project: Project, request: rq.RunNote) -> rt.SavedNote:
    run = request.folder(project)
    return _save_note(request, run.snapshot().spec.note, run.write_run_note)


def _continued(act: Callable[[], str]) -> rt.Continued:
    try:
        return {"message": act(), "data_changed": False}
    except changed_data.ChangedDataError as error:
        return {"message": error.cause, "data_changed": True}


def _extend(project: Project, request: rq.Extend) -> rt.Continued:
    run = request.folder(project)
    params, given = forms.added_values(run, request.params), {"cluster": request.cluster}
    return _continued(
        lambda: extend.describe(
            run,
            extend.extend(run, params, request.top, given, request.again, request.from_checkpoint),
        )
    )


def _rank(project: Project, request: rq.Rank) -> rt.Message:
    rank.rank(run := request.folder(project), request.maximize, request.minimize)
    return {
        "message": f"{run.id} is now ranked by {' and '.join(o.label for o in run.snapshot().spec.objectives)}."
    }


def _scale(project: Project, request: rq.Scale) -> rt.Message:
    return {"message": scaling.scale(request.folder(project), request.pool)}


def _code(project: Project, request: rq.Code) -> rt.Code:
    run, number = request.found(project)
    return {"code": exports.loading_code(run, number, request.what)}


def _csv(project: Project, request: rq.AboutRun) -> rt.Csv:
    exports.write_csv(exports.results(request.folder(project)), text := io.StringIO())
    return {"text": text.getvalue()}


def _saved(project: Project, request: rq.AboutRuns) -> rt.SavedCell:
    return {"bundle": saved_cells.behind_a_view(request.folders(project))}


def _report(project: Project, request: rq.Report) -> rt.ReportCell | rt.ReportPage:
    from ..report import contents, formats

    found = contents.contents(request.folders(project), contents.Options())
    if request.html:
        return {"page": formats.page(found)}
    return {"code": exports.report_code(request.runs), "bundle": formats.bundle(found)}


def _refresh(project: Project, request: rq.Refresh) -> rt.Done:
    if request.run is not None:
        refresh.refresh(rq.AboutRun(run=request.run).folder(project), shared=True)
    else:
        problems = attach.look_for_new(project)
        refresh.raise_failures(refresh.refresh_all(_readable(project), shared=True), problems)
    return {}


def _readable(project: Project) -> list[RunFolder]:
    """Leave out the runs that the list shows as unreadable, with the reason."""
    return [run for run in project.runs() if not summary.unreadable(run)]


def _download(project: Project, request: rq.Download) -> rt.Message:
    run = request.folder(project)
    return {"message": download.describe(run, download.download(run, request.trials))}


def _cleanup(project: Project, request: rq.Cleanup) -> rt.Cleanup:
    try:
        cleanup.cleanup(request.folder(project), force=request.force)
    except cleanup.WouldLoseError as error:
        total = format_size(sum(loss.size for loss in error.losses))
        return {"cleaned": False, "losses": [str(loss) for loss in error.losses], "total": total}
    return {"cleaned": True, "losses": [], "total": format_size(0)}


def _delete(project: Project, request: rq.AboutRun) -> rt.Done:
    delete.delete(request.folder(project))
    return {}


def _resume(project: Project, request: rq.Resume) -> rt.Continued:
    run, given = request.folder(project), {"cluster": request.cluster}
    return _continued(lambda: resume.describe(run, resume.resume(run, None, given, request.again)))


def _ask(
    run: RunFolder, action: ev.Action, trial: int | None, cluster: str | None = None
) -> rt.Message:
    answered = stop_restart.ask(run, action, trial, cluster)
    return {"message": summary.after_request(run, action, trial, answered=answered)}


def _stop(project: Project, request: rq.AboutRunOrTrial) -> rt.Message:
    return _ask(request.folder(project), "stop", request.trial)


def _cancel(project: Project, request: rq.Cancel) -> rt.Message:
    if request.key and request.trial is None and request.key in registry.strays():
        return {"message": jobs_list.cancel_stray(request.key)}
    return _ask(request.folder(project), "cancel", request.trial)


def _restart(project: Project, request: rq.Restart) -> rt.Message:
    return _ask(request.folder(project), "restart", request.trial, request.cluster)


def _discard(project: Project, request: rq.AboutTrial) -> rt.Message:
    return _ask(request.folder(project), "discard", request.trial)


def _board(project: Project, request: rq.Board) -> rt.Board:
    """The Jupyter server answers in place of this and the next."""
    raise ExpmanError("TensorBoard is started by the Jupyter server, from its Experiments sidebar.")


def _tensorboard(project: Project, request: rq.BoardAction) -> rt.Board:
    return _board(project, request)


class Route(NamedTuple):
    """The annotations of `answer` are the route's types, for validation and for the view."""

    permission: Literal["read", "write", "execute"]  # execute starts or ends a job
    answer: Callable[[Project, Any], Mapping[str, object]]

    @property
    def request(self) -> type[rq.Request]:
        found: type[rq.Request] = get_type_hints(self.answer)["request"]
        return found

    @property
    def reply(self) -> Any:
        return get_type_hints(self.answer)["return"]


ROUTES = {
    "runs": Route("read", _runs),
    "run": Route("read", _run),
    "curves": Route("read", _curves),
    "used": Route("read", _used),
    "trial": Route("read", _trial),
    "figures": Route("read", _figures),
    "contents": Route("read", _figure_contents),
    "details": Route("read", _details),
    "form": Route("read", forms.of_run),
    "programs": Route("read", new_run.listing),
    "program": Route("read", new_run.program),
    "diff": Route("read", _diff),
    "order": Route("read", _order),
    "file": Route("read", _file),
    "csv": Route("read", _csv),
    "code": Route("read", _code),
    "report": Route("read", _report),
    "saved": Route("read", _saved),
    "note": Route("write", _note),
    "follow": Route("write", _follow),
    "usage": Route("read", _usage),
    "annotate": Route("write", _annotate),
    "rank": Route("write", _rank),
    "extend": Route("execute", _extend),
    "scale": Route("execute", _scale),
    "again": Route("execute", forms.again),
    "start": Route("execute", new_run.start),
    # These two start nothing. But a GET would put the values, which may be secret, in the server's log.
    "replan": Route("execute", forms.plan),
    "plan": Route("execute", new_run.plan),
    "refresh": Route("write", _refresh),
    "jobs": Route("write", _jobs),
    "download": Route("write", _download),
    "cleanup": Route("write", _cleanup),
    "delete": Route("write", _delete),
    "stop": Route("execute", _stop),
    "cancel": Route("execute", _cancel),
    "restart": Route("execute", _restart),
    "discard": Route("execute", _discard),
    "resume": Route("execute", _resume),
    "board": Route("read", _board),
    "tensorboard": Route("execute", _tensorboard),
    "clusters": Route("read", _clusters),
    "profile": Route("execute", _save_profile),  # which can hold commands
    "rename": Route("execute", _rename_profile),
    "remove": Route("execute", _remove_profile),
    "check": Route("execute", _checking(in_background.start)),
    "uncheck": Route("execute", _checking(in_background.give_up)),
    "checking": Route("read", _checking(in_background.latest)),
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
    boards: Callable[[Project, str, str], rt.Board] | None = None,
) -> Mapping[str, object]:
    request = read(name, arguments)
    with explaining(
        "read the project" if ROUTES[name].permission == "read" else "carry out the request"
    ):
        if boards and isinstance(request, rq.Board):
            action = request.action if isinstance(request, rq.BoardAction) else "look"
            return boards(project, request.experiment, action)
        return ROUTES[name].answer(project, request)
