#!/usr/bin/env bash
# Runs the tests in an environment of their own, with the oldest or the newest versions allowed.
# Usage: test-versions.sh oldest|newest PYTHON FOLDER [PYTEST ARGUMENTS]
set -euo pipefail
which=$1 python=$2 venv=$3
shift 3

needs=(--group test) left_out=()
if [ "$which" = oldest ]; then
  # Transformers 5 and its Trainer, the trackers, Notebook 7 and JupyterHub need later versions.
  # test_wheel.py installs versions of its own.
  needs=(--group runner "transformers<5" --constraints "$venv/pins.txt")
  left_out=(--ignore tests/integrations --ignore tests/browser --ignore tests/project/test_docs.py
    --ignore tests/release/test_trainings.py --ignore tests/project/test_wheel.py)
fi

if [ ! "$venv/.installed" -nt pyproject.toml ]; then
  rm -rf "$venv"
  scripts/create-venv.sh "$python" "$venv"
  sed -n '/^dependencies = /,/^\[project.scripts\]/p' pyproject.toml |
    grep -oE '[a-z-]+>=[0-9.]+' | sed 's/>=/==/' >"$venv/pins.txt"
  "$venv/bin/pip" install --quiet uv
  "$venv/bin/uv" pip install --quiet --python "$venv/bin/python" \
    --editable '.[torch,tensorboard]' "${needs[@]}"
  mkdir -p "$venv/share/jupyter/labextensions"
  ln -sfn "$PWD/jupyter_expman/labextension" "$venv/share/jupyter/labextensions/jupyter-expman"
  touch "$venv/.installed"
fi
PATH="$PWD/$venv/bin:$PATH" exec pytest --numprocesses 4 --dist worksteal "${left_out[@]}" "$@"
