"""Names the swept parameters, and the seed, whose values all gave exactly the same results."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator

from ...model.spec import RunSpec, value_key
from ...model.status import Status
from ...store.rows import Row

# These differ between two trials that do the same.
_OF_THE_MACHINE = re.compile(
    r"time|second|duration|elapsed|speed|throughput|memory|_m?s$|/s$", re.IGNORECASE
)


def warnings(spec: RunSpec, known: list[Row]) -> Iterator[str]:
    done = [r for r in known if r.status is Status.COMPLETE and (r.logged or r.returned)]
    if len(done) < 2 or not spec.swept:
        return
    results = [_result(r) for r in done]
    if len({*results}) == len(results):
        return
    settings = [
        [value_key(params.get(name)) for name in spec.swept]
        for params in (spec.params(r.number, r.drawn) for r in done)
    ]
    for place, name in enumerate(spec.swept):
        groups: dict[Hashable, dict[Hashable, str]] = {}
        for setting, result in zip(settings, results, strict=True):
            others = (*setting[:place], *setting[place + 1 :])
            groups.setdefault(others, {})[setting[place]] = result
        compared = [{*group.values()} for group in groups.values() if len(group) > 1]
        if compared and all(len(found) == 1 and "" not in found for found in compared):
            advice = (
                "So these trials are copies, and say nothing of the noise. The code may set a seed of its own."
                if name == "seed"
                else "Check that the code uses it."
            )
            yield f"Warning: {name} changed nothing: the trials that differ only in {name} have exactly the same results. {advice}"


def _result(row: Row) -> str:
    given = [*row.logged.items(), *row.returned.items(), *row.info.items()]
    return "".join(sorted(repr(item) for item in given if not _OF_THE_MACHINE.search(item[0])))
