"""--new NAME: files for a student to start from.

The originals are in the folder beside this file.  A word between two @ signs is filled in, since
a toolkit that is only cloned must be told where it is, and one that is installed need not.
"""

import keyword
import os
import sys
from pathlib import Path

from mrlib import ROOT, TOOLKIT
from mrlib.base.errors import ConfigError
from mrlib.base.owners import is_users
from mrlib.base.wording import say

_FIND_TOOLKIT = f"\nsys.path.append({ROOT!r})  # not needed once the toolkit is installed\n"
IS_A_CLONE = is_users(os.path.join(ROOT, "README.md"))

ORIGINALS = Path(__file__).with_name("originals")

_TAKEN = {*TOOLKIT, "mapper", "reducer"}  # A script or a class of such a name would hide ours.


def write_application(name: str) -> None:
    """Write a word count that runs as it is: a script, and a folder with a config and an input."""
    if not name.isidentifier() or keyword.iskeyword(name):
        raise ConfigError(f"--new takes a class name, such as WordCount, not {name!r}.")
    if name in sys.stdlib_module_names or name.lower() in _TAKEN:
        raise ConfigError(f"Python or the toolkit already uses the name {name}. Choose another.")
    for path in f"{name}.py", name:
        if os.path.lexists(path):
            raise ConfigError(f"{path} already exists, and --new overwrites nothing.")
    find_toolkit = _FIND_TOOLKIT if IS_A_CLONE and not os.path.samefile(ROOT, ".") else ""
    write_file(f"{name}/config.properties", filled_in(ORIGINALS / "config.txt", NAME=name))
    write_file(f"{name}/input.txt", filled_in(ORIGINALS / "input.txt"))
    write_file(
        f"{name}.py", filled_in(ORIGINALS / "application.txt", NAME=name, FIND_TOOLKIT=find_toolkit)
    )
    say(f"Wrote {name}.py and {name}/. Run it with: python {name}.py")


def filled_in(original: Path, **words: str) -> str:
    text = original.read_text(encoding="utf-8")
    for blank, word in words.items():
        text = text.replace(f"@{blank}@", word)
    return text


def write_file(path: str, text: str) -> None:
    try:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(text, encoding="utf-8")
    except OSError as error:
        raise ConfigError(f"Cannot write {error.filename}: {error.strerror}.") from None
