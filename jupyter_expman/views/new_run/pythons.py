"""The Pythons that can submit a run: those of Jupyter's kernels. No kernel is started."""

from __future__ import annotations

import os
import sys
from string import Template
from typing import NamedTuple

from ...model.errors import NotFoundError


class Python(NamedTuple):
    label: str
    command: list[str]
    variables: dict[str, str]


def installed() -> dict[str, Python]:
    """Return them by the kernel's name, with Jupyter's default first."""
    from jupyter_client.kernelspec import NATIVE_KERNEL_NAME, KernelSpecManager

    found = {NATIVE_KERNEL_NAME: Python("Jupyter's own", [sys.executable], {})}
    for name, about in KernelSpecManager().get_all_specs().items():
        words, spec = about["spec"]["argv"], about["spec"]
        for at in range(1, len(words) - 1):
            if words[at] == "-m" and words[at + 1] in ("ipykernel", "ipykernel_launcher"):
                command = [w.replace("{resource_dir}", about["resource_dir"]) for w in words[:at]]
                # As Jupyter reads them.
                if command[0] in ("python", "python3", f"python3.{sys.version_info.minor}"):
                    command[0] = sys.executable
                variables = {
                    key: Template(str(value)).safe_substitute(os.environ)
                    for key, value in spec["env"].items()
                }
                found[name] = Python(spec["display_name"], command, variables)
    return found


def named(kernel: str) -> Python:
    found = installed()
    if kernel and kernel not in found:
        raise NotFoundError(
            f"There is no Python kernel {kernel!r}. Choose from: {', '.join(found)}."
        )
    return found[kernel] if kernel else next(iter(found.values()))
