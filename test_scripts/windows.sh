#!/usr/bin/env bash
# Run a real Windows Python under Wine, with these arguments:
#     bash test_scripts/windows.sh -m pytest test_cases/test_scenarios.py
# It needs Debian's wine64 and micromamba. The first run puts about 1.5 GB in MAPREDUCE_WINDOWS.
set -euo pipefail
home=${MAPREDUCE_WINDOWS:-${XDG_CACHE_HOME:-$HOME/.cache}/mapreduce-windows}
python=$home/python
wine=$(command -v wine64 || command -v /usr/lib/wine/wine64 || command -v wine) ||
    { echo "Wine is missing. On Debian: apt-get install wine wine64" >&2; exit 1; }

export WINEPREFIX=$home/prefix WINEDEBUG=-all WINEPATH="Z:$python/Library/bin"
# No .NET and no browser, which Wine would download. Microsoft's C runtime, since Wine's own
# sets no errno when a file is locked.
export WINEDLLOVERRIDES="mscoree,mshtml=;ucrtbase=n,b"
export PYTEST_TIMEOUT=${PYTEST_TIMEOUT:-900}  # Wine takes seconds to start each process
unset PYTHONDONTWRITEBYTECODE PYTHONHOME PYTHONPATH TMPDIR

if [[ ! -e $home/ready ]]; then
    echo "Setting up Windows Python in $home" >&2
    mkdir -p "$home"
    rm -rf "$python" "$WINEPREFIX"
    micromamba create --quiet --yes --platform win-64 -p "$python" -c conda-forge python=3.12 >&2
    # micromamba adds these for Linux, and lib/ would be confused with Lib/.
    rm -rf "${python:?}/lib" "${python:?}/bin"
    python3 -m pip install --quiet --disable-pip-version-check --target "$python/Lib/site-packages" \
        --platform win_amd64 --python-version 3.12 --only-binary=:all: \
        pytest pytest-timeout colorama cloudpickle >&2
    "$wine" winecfg -v win10 >/dev/null 2>&1
    touch "$home/ready"
fi

# Windows Python cannot start with a Linux file or terminal as a stream, so each is a pipe.
{ : | "$wine" "$python/python.exe" "$@" 2>&1 >&3 3>&- | cat >&2; } 3>&1 | cat
