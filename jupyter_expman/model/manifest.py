"""All that is recorded about one frozen version of a function, besides its pickle."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, TypedDict

SCRIPT_MODULE = "__script__"  # a script is frozen as the module of this name


def minor(python_version: str) -> str:
    """Return "3.11" of "3.11.7". Bytecode runs only under that, and can crash another."""
    return ".".join(python_version.split(".")[:2])


class FrozenModule(TypedDict):
    path: str  # where it was; empty for a namespace package
    source: str
    package_dirs: list[str] | None


@dataclass(frozen=True)
class Manifest:
    name: str
    source: str
    signature: str  # for whoever reads the file
    takes_trial: bool
    takes_seed: bool
    python_version: str
    workdir: str
    sys_path: list[str]
    cells: dict[str, str]  # the text of each cell or script that a pickled function came from
    modules: dict[str, FrozenModule]
    libraries: list[str]  # the installed modules that it imports
    included: list[str]  # absolute paths; the copy of the nth is included/<n>
    versions: dict[str, str]
    git: dict[str, Any] | None
    warnings: list[str]
    has_code: bool = True  # its pickles hold bytecode, which only the same Python can run
    own_path: list[str] = field(default_factory=list)  # the part of `sys_path` that is the user's
    modes: dict[str, Any] = field(default_factory=dict)  # of libraries, where not their defaults
    variables: dict[str, str] = field(default_factory=dict)  # that the notebook set, less secrets
    secrets: list[str] = field(default_factory=list)  # the names of those
    # What functions import as they run, with True where every trial is sure to.
    imports: dict[str, bool] = field(default_factory=dict)
    python: str = ""  # the interpreter that froze it
    # What it takes by name, each with its default as text or None. "**" stands for any other name.
    parameters: dict[str, str | None] = field(default_factory=lambda: {"**": ""})
    devices: dict[str, str] = field(default_factory=dict)  # "cpu" or "cuda", by captured variable
    packages: dict[str, str] = field(default_factory=dict)  # every installed distribution's version
    # What the notebook had imported, for whatever that sets up; and the user's modules among
    # `modules` that are there for no other reason.
    notebook_imports: list[str] = field(default_factory=list)
    only_imported: list[str] = field(default_factory=list)
    trial_name: str = "trial"  # the parameter that gets the trial
    # Where it reads the others itself, from `wandb.config` or `trial.suggest_*`: the ones it is called with.
    passed: list[str] | None = None
    is_command: bool = False
    # The `libraries` that only other parts of the user's packages import. No worker preloads them.
    unreached: list[str] = field(default_factory=list)
    # The places in `included` of files that are there only because a text names them. Such a file may be an output.
    guessed: list[int] = field(default_factory=list)
    object_digests: list[str] = field(default_factory=list)  # of the first values in objects.pkl
    fingerprint: str = ""  # of the function, its values and its modules; empty if in doubt
    # As text: the notebook's variables that it uses; and what the notebook has changed in modules,
    # each with the module's name and the keys that lead to it.
    values: dict[str, str] = field(default_factory=dict)
    settings: list[tuple[list[Any], str]] = field(default_factory=list)
    config_file: int | None = None  # its place in `included`

    @property
    def config_path(self) -> str:
        return "" if self.config_file is None else self.included[self.config_file]

    @property
    def is_tried_first(self) -> bool:
        """Tell whether its trials' values are checked in a fresh process, before they are queued."""
        return self.is_script or self.is_command or self.config_file is not None

    @property
    def guessed_files(self) -> list[str]:
        return [self.included[place] for place in self.guessed]

    @property
    def needed_modules(self) -> dict[str, FrozenModule]:
        return {name: m for name, m in self.modules.items() if name not in self.only_imported}

    @property
    def texts(self) -> list[str]:
        """All of the user's source that was frozen."""
        return [
            *self.cells.values(),
            *(module["source"] for module in self.needed_modules.values()),
        ]

    @property
    def is_script(self) -> bool:
        return SCRIPT_MODULE in self.modules
