#!/usr/bin/env bash
# Run the three counting applications in three scenarios, and then all the other tests.
# Arguments go to pytest: bash test.sh -k kill_switch
# PYTHON names the interpreter. If it lacks pytest, that is installed in .venv-test.
set -euo pipefail
if [[ -d ${MAPREDUCE_REFERENCE_DATA:-} ]]; then
    MAPREDUCE_REFERENCE_DATA=$(cd "$MAPREDUCE_REFERENCE_DATA" && pwd)
fi
cd "$(dirname "${BASH_SOURCE[0]}")"

# The tests launch thousands of workers, which would each compile the toolkit again.
unset PYTHONDONTWRITEBYTECODE

# On Windows, python3 is often missing, or only an advertisement for the Store.
python=${PYTHON:-$(python3 -c '' 2>/dev/null && echo python3 || echo python)}
# If it is too old, this says so in one line, where pytest would fail with a riddle.
"$python" -c 'import mrlib'
has_pytest() { "$1" -c 'import pytest, pytest_timeout' 2>/dev/null; }

if ! has_pytest "$python"; then
    venv=.venv-test/$("$python" -c 'import sys; print(sys.implementation.cache_tag, end="")')
    bin=$("$python" -c 'import os; print("Scripts" if os.name == "nt" else "bin", end="")')
    if ! has_pytest "$venv/$bin/python"; then
        echo "Installing pytest and pytest-timeout in $venv" >&2
        "$python" -m venv --clear "$venv"
        "$venv/$bin/python" -m pip install --quiet --disable-pip-version-check pytest pytest-timeout
    fi
    python=$PWD/$venv/$bin/python
fi
"$python" -m pytest "$@"

# To run a job of your own after the tests, add its line below, such as: python3 Tally.py
