"""The package as a stranger gets it: a wheel, in an environment that has nothing else."""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

from .examples import CHECKOUT

_NODE = {"node", "nodejs", "npm", "npx"}


def printed_by(*command, **options):
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )
    assert done.returncode == 0, done.stdout[-5000:]
    return done.stdout


def path_without_node(folder):
    """Return a PATH with the system's programs, less Node and the tests' own environment."""
    folder.mkdir()
    programs = {
        program.name: program
        for place in map(Path, reversed(os.get_exec_path()))
        if place.is_dir() and place != Path(sys.prefix, "bin")
        for program in place.iterdir()
    }
    for name in programs.keys() - _NODE:
        (folder / name).symlink_to(programs[name])
    return str(folder)


def built_wheel(folder):
    """Build it from an sdist, which takes the bundles that `make` has built."""
    build = (sys.executable, "-m", "hatchling", "build", "--directory", folder)
    printed_by(*build, "--target", "sdist", "--no-hooks", cwd=CHECKOUT)
    (sdist,) = folder.glob("*.tar.gz")
    shutil.unpack_archive(sdist, folder / "source")
    (source,) = (folder / "source").iterdir()
    no_node = {**os.environ, "PATH": str(folder)}
    printed_by(*build, "--target", "wheel", cwd=source, env=no_node)
    (wheel,) = folder.glob("*.whl")
    return wheel


def fresh_environment(folder, *requirements):
    """Return its Python."""
    venv.create(folder, symlinks=True)
    python = folder / "bin" / "python"
    pip = (sys.executable, "-m", "pip", "--python", python)
    printed_by(*pip, "install", "--quiet", "--no-compile", *requirements)
    return python
