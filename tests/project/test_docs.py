"""Every example in the README and the docs runs as it is written, or is listed here with why not."""

import importlib.util
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import jupyter_expman as expman
from jupyter_expman.clusters import profiles

from ..support.commands import write
from ..support.example_givens import GIVENS, Givens
from ..support.examples import CHECKOUT, examples
from ..support.kernel import started_kernel
from ..support.slurm import which
from ..support.sshd import private_sshd

NOT_RUN = {
    r"make (demo|test|bench)\b": "it builds what these tests run in, or runs for long",
    r"TEST_SLURM=": "`make sites` runs these",
    r"pip install \.$": "test_wheel.py installs the package",
    r"(python -m tests\.support\.slurm )?python -m benchmarks\b": "a benchmark takes minutes",
}
NOT_CODE = {"", "text", "json"}  # diagrams, and what is printed or stored
EXAMPLES = examples()


def is_excused(example):
    return example.language == "sh" and any(re.match(start, example.code) for start in NOT_RUN)


RUNNABLE = [e for e in EXAMPLES if e.language in ("python", "sh") and not is_excused(e)]


def test_no_example_is_in_a_language_that_nothing_checks():
    assert [str(e) for e in EXAMPLES if e.language not in {"python", "sh", "toml", *NOT_CODE}] == []


@pytest.mark.parametrize("example", list(filter(is_excused, EXAMPLES)), ids=str)
def test_a_command_that_is_not_run_names_things_that_exist(example):
    targets = re.findall(r"^(\w+):", (CHECKOUT / "Makefile").read_text(), re.MULTILINE)
    words = shlex.split(example.code, comments=True)
    assert words[0] != "make" or words[1] in targets
    assert all(map(importlib.util.find_spec, re.findall(r"python -m (\S+)", example.code)))


@pytest.mark.parametrize("example", [e for e in EXAMPLES if e.language == "toml"], ids=str)
def test_a_profile_is_read(example, project):
    path = project / "expman.toml"
    path.write_text(example.code)
    (name,) = profiles.defined_in(path)
    assert f'scheduler = "{profiles.resolve(name, project, {}).scheduler}"' in example.code


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere_and_every_page_is_linked():
    pages, broken, reached = [*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/*.md")], [], set()
    for page in pages:
        prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text())
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose):
            name, _, anchor = link.partition("#")
            reached.add(target := (page.parent / (name or page.name)).resolve())
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert (broken, {*CHECKOUT.glob("docs/*.md")} - reached) == ([], set())


def test_the_variables_in_the_manual_are_ones_that_the_package_knows():
    listed = set(re.findall(r"`([A-Z]+_[A-Z_]+)`", (CHECKOUT / "docs/setup.md").read_text()))
    source = "".join(path.read_text() for path in CHECKOUT.glob("jupyter_expman/**/*.py"))
    assert {name for name in listed if name not in source and not name.startswith("XDG_")} == set()


@pytest.fixture(scope="module")
def shared_kernel(tmp_path_factory):
    with started_kernel(tmp_path_factory.mktemp("kernel")) as started:
        yield started


def as_new(kernel):
    """The pages share a kernel, since each would take seconds to import pandas and torch."""
    kernel.run(
        f"import os; os.chdir({os.getcwd()!r}); os.environ.clear(); os.environ.update({dict(os.environ)!r})\n"
        "%reset -f\n__spec__ = None  # as in a new kernel\nimport jupyter_expman as expman"
    )


def in_shell(command):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        ["bash", "-c", command], env={**os.environ, "PATH": path}, capture_output=True, text=True
    )
    return f"exit code {done.returncode}\n{done.stdout}{done.stderr}" if done.returncode else ""


def failures():
    """Wait for what has been submitted, since a trial's error is not the cell's."""
    runs = [run.wait(200) for run in expman.runs()]
    return [
        f"{run.id}: {part.status}, {part.reason}"
        for run in runs
        for part in (run, *run.trials)
        if part.status not in ("complete", "stopped")
    ]


@pytest.fixture
def sshd(tmp_path, wrap):
    if not which("sshd"):
        pytest.skip("sshd not found; scripts/install-test-tools.sh installs it")
    with private_sshd(tmp_path / "sshd") as started:
        wrap("ssh", f'exec "$REAL" -F {started.config} "$@"')  # every name leads to it
        yield started


def cluster_of_the_recipes(sshd):
    """Make what the page's profile describes, with a run in it."""
    (profile,) = [e.code for e in EXAMPLES if (e.page, e.language) == ("recipes.md", "toml")]
    write({"expman.toml": profile})
    (sshd.home / "venv").symlink_to(sys.prefix)
    (project := sshd.home / "digits").mkdir()
    (project / "f.py").write_text("def started_there():\n    return 7")
    assert not in_shell(f"cd {shlex.quote(str(project))} && expman run f.py:started_there")


@pytest.mark.timeout(600)
@pytest.mark.parametrize("page", dict.fromkeys(example.page for example in RUNNABLE))
def test_the_examples_run(page, shared_kernel, wrap, request):
    on_page, givens = [e for e in RUNNABLE if e.page == page], GIVENS.get(page, Givens())
    if any("slurm" in example.code for example in on_page):
        request.getfixturevalue("slurm")
    if page == "recipes.md":
        cluster_of_the_recipes(request.getfixturevalue("sshd"))
    write(givens.files)
    wrap("mail", "cat > mailed")
    as_new(shared_kernel)
    shared_kernel.run(givens.names)
    assert all(any(words in example.code for example in on_page) for words in givens.then)

    for example in reversed(on_page) if givens.backwards else on_page:
        if example.language == "sh":
            assert not in_shell(example.code), example
        else:
            then = [code for words, code in givens.then.items() if words in example.code]
            for cell in (example.code, *then):
                reply = shared_kernel.attempt(cell)
                assert not reply.error, f"{example}\n{reply.error}"
                assert "UsageError" not in reply.printed, example  # IPython only prints these
        assert not failures(), example
        if "expman attach" in example.code:
            assert expman.get("started_there").trials[0].output() == 7
