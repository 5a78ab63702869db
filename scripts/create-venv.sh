#!/usr/bin/env bash
# Creates a virtual environment with a recent pip, without root.
set -euo pipefail
python=$1 venv=$2

"$python" -c 'import sys; sys.exit(sys.version_info < (3, 10))' || {
  echo "Python 3.10 or later is needed. Name one, as in: make demo PYTHON=python3.12" >&2
  exit 1
}

if "$python" -c 'import ensurepip' 2>/dev/null; then
  "$python" -m venv "$venv"
else
  # Debian and Ubuntu leave pip out of python3. Anyone may download and unpack their pip wheel.
  "$python" -m venv --without-pip "$venv"
  unpacked=$(mktemp -d)
  trap 'rm -rf "$unpacked"' EXIT
  mkdir -p "$unpacked/lists/partial"
  apt=(apt-get -qq -o "Dir::State::Lists=$unpacked/lists" -o "Dir::Cache=$unpacked")
  (cd "$unpacked" && "${apt[@]}" update && "${apt[@]}" download python3-pip-whl && dpkg -x ./*.deb .) || {
    echo "This Python has no pip, and it could not be fetched. Install python3-venv." >&2
    exit 1
  }
  wheel=$(echo "$unpacked"/usr/share/python-wheels/pip-*.whl)
  "$venv/bin/python" "$wheel/pip" install --quiet "$wheel"
fi
"$venv/bin/python" -m pip install --quiet 'pip>=25.1'
