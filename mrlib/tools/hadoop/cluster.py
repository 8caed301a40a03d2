"""--hadoop FOLDER: a folder that stands for a Hadoop installation.

    FOLDER/bin/hadoop, hdfs, yarn, mapred    shell scripts, which start shell.py
    FOLDER/hdfs/                             the root of HDFS
    FOLDER/share/.../hadoop-streaming-*.jar  an empty file, for programs that look for the jar

A script passes on its own path, so the folder may be moved, and a script may be linked to.
"""

import os
import shlex
import sys
from pathlib import Path

from mrlib import ROOT
from mrlib.base.errors import ConfigError
from mrlib.streaming.command import find_python

VERSION = "3.3.4"  # the Hadoop whose answers ours were compared with
PROGRAMS = "hadoop", "hdfs", "yarn", "mapred"

_AS_HADOOP = "--as-hadoop"
_JAR = f"share/hadoop/tools/lib/hadoop-streaming-{VERSION}.jar"


def write_cluster(folder: str, python: str | None) -> Path:
    """Return the folder of its commands."""
    home = Path(folder).resolve()
    if not folder or os.pathsep in str(home):
        raise ConfigError(
            f"--hadoop takes a folder that can be put on PATH, so one with a name, and with no "
            f"{os.pathsep!r} in its path."
        )
    start = shlex.join([sys.executable, os.path.join(ROOT, "mapreduce.py"), _AS_HADOOP])
    python = shlex.quote(find_python(python, ".") if python else "")
    try:
        _refuse_what_is_not_ours(home)
        (home / "bin").mkdir(parents=True, exist_ok=True)
        for name in PROGRAMS:
            script = home / "bin" / name
            script.write_bytes(os.fsencode(f'#!/bin/sh\nexec {start} "$0" {python} {name} "$@"\n'))
            script.chmod(0o755)
        (home / "hdfs").mkdir(exist_ok=True)
        (home / _JAR).parent.mkdir(parents=True, exist_ok=True)
        (home / _JAR).touch()
    except OSError as error:
        raise ConfigError(f"Cannot write {error.filename}: {error.strerror}.") from None
    return home / "bin"


def _refuse_what_is_not_ours(home: Path) -> None:
    scripts = [home / "bin" / name for name in PROGRAMS]
    for script in scripts:
        if os.path.lexists(script) and (script.is_symlink() or not _is_ours(script)):
            raise ConfigError(f"{script} is another program's. Choose a new folder.")
    if os.path.lexists(home / "hdfs") and not any(map(_is_ours, scripts)):
        raise ConfigError(
            f"{home / 'hdfs'} is not of this toolkit's making, and `hdfs dfs -rm` would delete "
            "what is in it. Choose a new folder."
        )


def _is_ours(script: Path) -> bool:
    return script.is_file() and _AS_HADOOP.encode() in script.read_bytes()


def root_of_hdfs(script: str, program: str) -> Path:
    """Take what a script has passed on.  One that version 4 wrote passes ITS_FOLDER/../hdfs."""
    if script.endswith("/../hdfs"):
        script = script.removesuffix("../hdfs") + program
    real = Path(script).resolve()
    root = real.parent.parent / "hdfs"
    scripts = map(real.with_name, PROGRAMS)
    if not all(map(_is_ours, scripts)) or not root.is_dir():
        raise ConfigError(
            f"This {program} is not in the folder that --hadoop made. Run --hadoop again, and "
            "link to its commands if you want them elsewhere."
        )
    return root
