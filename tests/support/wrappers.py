"""Scripts that stand in front of Slurm's commands, to count calls or to apply a site's rules."""

import os
import shlex
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

COUNTED = ("sbatch", "squeue", "scancel", "scontrol", "sinfo", "sacct", "srun")

# Both checks read $options, which has spaces around each word.
_REFUSE_GRES_AND_MEMORY = r"""
for option in --gres --gpus-per-task --mem; do
  case "$options" in *" $option "* | *" $option="*) refuse "$option is not supported here" ;; esac
done
"""
_REFUSE = 'refuse() { echo "${0##*/}: error: $1" >&2; exit 1; }'

NO_GRES_SBATCH = rf"""{_REFUSE}
[ -z "$ON_COMPUTE_NODE" ] || refuse "sbatch is not available on compute nodes. Use a login node."
script=
for word; do
  case "$word" in --wrap | --wrap=* | --version | -V) script=/dev/null; break ;; esac
  if [ -f "$word" ] && [ "$(head -c 2 -- "$word")" = '#!' ]; then script=$word; break; fi
done
case "$1" in --version | -V) exec "$REAL" "$@" ;; esac
if [ -n "$script" ]; then text=$(cat -- "$script"); else text=$(cat); fi
options=" ${{*%%--wrap=*}} $(printf '%s\n' "$text" | sed -n 's/^#SBATCH//p' | tr '\t\n' '  ') "
{_REFUSE_GRES_AND_MEMORY}
case "$options" in
  *" -N"* | *" --nodes "* | *" --nodes="*) ;;
  *) refuse "the number of nodes is required (-N)" ;;
esac
[ -z "$script" ] || exec "$REAL" "$@"
printf '%s\n' "$text" | "$REAL" "$@"
"""

NO_GRES_SRUN = f"""{_REFUSE}
options=" $* "
{_REFUSE_GRES_AND_MEMORY}
exec "$REAL" "$@"
"""

NVIDIA_SMI = r"""
for word; do case "$word" in --query-gpu=*) fields=${word#*=} ;; esac; done
for n in 0 1 2 3; do
  if [ -z "$fields" ]; then echo "GPU $n: Fake GPU (UUID: GPU-$n)"; continue; fi
  echo "$fields" | sed -E "s/,/, /g; s/index/$n/; s/(gpu_)?uuid/$n/; s/(gpu_)?name/Fake GPU/
    s/memory\.(total|free)/16384/g; s/[a-z_]+\.[a-z_.]+|driver_version/0/g"
done
"""


def write_script(path, body):
    path.write_text(f"#!/bin/bash\n{body}\n")
    path.chmod(0o755)
    return path


def wrap_commands(folder, bodies, path):
    """Return a PATH with these scripts in front. Each finds the real command in $REAL."""
    folder.mkdir(exist_ok=True)
    for command, body in bodies.items():
        real = shlex.quote(shutil.which(command, path=path) or "")
        write_script(folder / command, f"REAL={real}\n{body}")
    return f"{folder}:{path}"


class Call(NamedTuple):
    time: float
    job: str | None  # the job that made the call
    command: str
    arguments: list[str]


class Calls:
    def __init__(self, log, env):
        self._log, self.env = log, env

    def made(self, *commands):
        """Return the calls so far, of these commands or of all."""
        records = [record.split("\x1f") for record in self._log.read_text().split("\x1e")[:-1]]
        return [
            Call(float(time.replace(",", ".")), job or None, command, arguments)
            for time, job, command, *arguments in records
            if not commands or command in commands
        ]


@contextmanager
def counting_calls(env=None):
    """Yield `Calls`. Its `env` is the given one, with a PATH that logs each call to Slurm.

    Jobs inherit the PATH, so their calls are logged too.
    """
    env = env or {}
    with tempfile.TemporaryDirectory(prefix="calls-") as name:
        log = Path(name, "log")
        log.touch()
        body = rf"""
record=("$EPOCHREALTIME" "${{ON_COMPUTE_NODE:-$SLURM_JOB_ID}}" "${{0##*/}}" "$@")
(IFS=$'\x1f'; printf '%s\x1e' "${{record[*]}}" >>{shlex.quote(str(log))})
exec "$REAL" "$@"
"""
        path = env.get("PATH", os.environ["PATH"])
        path = wrap_commands(Path(name, "bin"), dict.fromkeys(COUNTED, body), path)
        yield Calls(log, {**env, "PATH": path})
