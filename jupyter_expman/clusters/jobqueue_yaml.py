"""dask-jobqueue's own configuration, read as the profile that lies under all others."""

from __future__ import annotations

from functools import cache
from typing import Any

from ..model.errors import ExpmanError
from .schedulers.batch import BatchScheduler

# dask-jobqueue's earlier names, which sites' recipes still have.
_RENAMED = {
    "project": "account",
    "job_extra": "job_extra_directives",
    "env_extra": "job_script_prologue",
    "header_skip": "job_directives_skip",
}
_LISTS = (
    "job_extra_directives",
    "job_script_prologue",
    "job_script_epilogue",
    "job_directives_skip",
)
USED = {*_LISTS, "cores", "memory", "queue", "account", "walltime", "interface", "shebang"}
USED |= {"job_cpu", "job_mem", "resource_spec"}
# In the YAML these stand in place of the profile's keys, and must not beat them.
_DISPLACED_BY = {
    "job_cpu": ["cores"],
    "job_mem": ["memory"],
    "resource_spec": ["cores", "memory", "gpus"],
}


def standard_key(key: str) -> str:
    """The YAML spells its keys with hyphens."""
    return _RENAMED.get(key := key.replace("-", "_"), key)


@cache
def _take_section(name: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return it, and leave dask-jobqueue with its defaults, so that a header has only what it is given."""
    try:
        import dask.config
    except ValueError as error:  # it reads its files as it is imported
        raise ExpmanError(" ".join(str(error).split())) from None
    import dask_jobqueue  # noqa: F401  (which adds those defaults)

    path = f"jobqueue.{name}"
    section = dask.config.get(path)
    built_in = dask.config.get(path, config=dask.config.merge(*dask.config.defaults))
    dask.config.set({path: built_in})
    return section, built_in


def under(profile: dict[str, Any], scheduler: BatchScheduler) -> tuple[dict[str, Any], list[str]]:
    """Return the profile over the YAML's section, and a warning for what is not used of that."""
    section, built_in = _take_section(scheduler.jobqueue_section)
    values: dict[str, Any] = {}
    unused = []
    # A present name comes last, and so wins over an earlier one.
    for name in sorted(section, key=lambda name: name.replace("-", "_") not in _RENAMED):
        key, value = standard_key(name), section[name]
        if value in (None, "", [], {}):
            continue
        if key in _LISTS:
            lines = [str(line) for line in (value if isinstance(value, list) else [value])]
            if key == "job_extra_directives":
                lines = [
                    line.strip().removeprefix(scheduler.directive_prefix).strip() for line in lines
                ]
            values[key] = [*values.get(key, []), *lines]
        elif key in USED:
            values[key] = value
        elif value != built_in.get(name):
            unused.append(name)
    warnings = []
    for key in list(values):
        lost = (
            [line for line in values[key] if line not in profile.get(key, [line])]
            if key in _LISTS
            else []
        )
        if by := [other for other in _DISPLACED_BY.get(key, ()) if other in profile]:
            lost = [values.pop(key)]
        if lost:
            warnings.append(
                f"`{(by or [key])[0]}` replaces this {key.replace('_', '-')} of jobqueue.yaml: "
                f"{'; '.join(map(str, lost))}. If the jobs need it, put it in the profile's `{key}`."
            )
    if unused:
        warnings.append(
            f"These keys of jobqueue.yaml have no effect here: {', '.join(sorted(unused))}. They apply only to Dask's own workers."
        )
    return {**values, **profile}, warnings
