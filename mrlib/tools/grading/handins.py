"""Finding the submissions in a class's folder, and the application in a submission.

Students hand in what they have: one file, or a whole project with helpers, tests and the
litter of an unpacked archive.  Nothing here runs their code.
"""

import os
import re
from pathlib import Path

from mrlib.base.errors import ApplicationError, ConfigError
from mrlib.input.documents import is_litter
from mrlib.job.config import Settings

_NOTEBOOK = ".ipynb"
_EXPORT = "Export its code as a .py file, and hand that in."
_UNPACK = "it is an archive. Unpack it into a folder."
_RENAME = "it is neither a folder nor a .py file. If it holds Python, make its name end in .py."
_CANNOT_RUN = {
    _NOTEBOOK: f"it is a notebook. {_EXPORT}",
    ".7z": _UNPACK,
    ".gz": _UNPACK,
    ".rar": _UNPACK,
    ".tar": _UNPACK,
    ".tgz": _UNPACK,
    ".zip": _UNPACK,
}

_SCAFFOLDING = re.compile(r"setup|conftest|test_.*")  # the names of a project's other files
_SIGNS_OF_AN_APPLICATION = (  # The surest come first.
    re.compile(rb"^ *class \w+\([^)]*\bMapper\b|\.steps\(", re.MULTILINE),
    re.compile(rb"^(def mapper\b|mapper *=)", re.MULTILINE),
    re.compile(rb"\bMapper\b|def (map|reduce)\(self"),
)
_SIGN_OF_HADOOP = re.compile(rb"^[^#\n]*\b(hadoop|hdfs|mapred|yarn)\b", re.MULTILINE)


def find_submissions(folder: str) -> list[Path]:
    """Return all that is not litter, by name.  Each gets a row, even if it cannot be run."""
    submissions = [Path(folder, name) for name in sorted(os.listdir(folder)) if not is_litter(name)]
    if not submissions:
        raise ConfigError(f"{folder} holds no submission: no .py file, and no subfolder.")
    return submissions


def script_in(submission: Path, settings: Settings) -> Path | None:
    """Return its run.sh, if that is what must be graded.  A Python job may have one too."""
    if {"application", "mapper"} & settings.values.keys() or not submission.is_dir():
        return None
    script = file_named("run.sh", submission)
    may_be_a_python_job = "N" in settings.values  # which no Python job is graded without
    if script and may_be_a_python_job and not _uses_hadoop(submission):
        return None
    return script


def _uses_hadoop(submission: Path) -> bool:
    scripts = [file for file in _files_below(submission) if file.suffix == ".sh"]
    return bool(_holding(_SIGN_OF_HADOOP, scripts))


def _holding(sign: re.Pattern[bytes], files: list[Path]) -> list[Path]:
    return [file for file in files if sign.search(file.read_bytes())]


def file_named(name: str, submission: Path) -> Path | None:
    """Return the one nearest the top, if a folder holds any."""
    files = [file for file in _files_below(submission) if file.name == name]
    return _nearest_the_top(files)[0] if files else None


def application_in(submission: Path, expected_name: str) -> Path:
    """Return the file to run.  `expected_name` is the config's name for it, without .py."""
    if submission.is_file():
        if submission.suffix.lower() != ".py":
            reason = _CANNOT_RUN.get(submission.suffix.lower(), _RENAME)
            raise ApplicationError(f"{submission.name} cannot be graded: {reason}")
        return submission

    everything = _files_below(submission)
    files = [file for file in everything if file.suffix.lower() == ".py"]
    if not files:
        problem = f"{submission.name} holds no .py file."
        if any(file.suffix == _NOTEBOOK for file in everything):
            problem += f" A notebook cannot be graded. {_EXPORT}"
        raise ApplicationError(problem)

    candidates = _candidates(files, expected_name)
    if len(candidates) > 1:
        paths = [file.relative_to(submission) for file in candidates]
        names = " and ".join(map(Path.as_posix, paths))
        problem = f"In {submission.name}, {names} could each be the application."
        if any(file.stem.startswith("map") for file in candidates):
            problem += " If they are streaming scripts, set the options mapper and reducer."
        raise ApplicationError(problem)
    return candidates[0]


def _candidates(files: list[Path], expected_name: str) -> list[Path]:
    """Narrow the files down to those that are likeliest to be the application."""
    proper = [file for file in files if not _SCAFFOLDING.fullmatch(file.stem)]
    named = [file for file in files if file.stem == expected_name]
    likely = sorted(set(proper + named))
    # What is at the top may be something else, such as a script that draws a plot.  And failing
    # all else, a test_wc.py may be the application after all.
    nearest = _nearest_the_top(likely or files)
    for among in nearest, likely, files:
        if found := _with_a_sign(among, expected_name):
            return _nearest_the_top(found)
    return nearest


def _nearest_the_top(files: list[Path]) -> list[Path]:
    """Deeper files are helpers, or old copies."""
    top = min(len(file.parts) for file in files)
    return [file for file in files if len(file.parts) == top]


def _with_a_sign(files: list[Path], expected_name: str) -> list[Path]:
    named = [file for file in files if file.stem == expected_name]
    if named:
        return named
    for sign in _SIGNS_OF_AN_APPLICATION:
        if found := _holding(sign, files):
            return found
    return []


def _files_below(folder: Path) -> list[Path]:
    """Return the student's own files: not hidden ones, nor those of a virtual environment."""
    found = []
    for parent, subfolders, names in os.walk(folder):
        if "pyvenv.cfg" in names and Path(parent) != folder:
            subfolders.clear()
            continue
        subfolders[:] = filter(_is_visible, subfolders)  # os.walk then enters only these
        found += [Path(parent, name) for name in filter(_is_visible, names)]
    return sorted(filter(os.path.isfile, found))  # A link may lead nowhere on this machine.


def _is_visible(name: str) -> bool:
    return not is_litter(name) and name != "__init__.py"
