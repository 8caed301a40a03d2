"""--new NAME: an application to start from.

It is a word count that runs as it is: a script, and beside it a folder with a config and an
input.  If the toolkit is not installed, the script is also told where the clone is.
"""

import keyword
import os
import sys
from pathlib import Path

from mrlib import ROOT, TOOLKIT
from mrlib.base.errors import ConfigError, say
from mrlib.base.tracebacks import is_users

_SOURCE = '''\
"""Count words.  Change map and reduce to make this job your own."""

import sys
{find_toolkit}
from mapreduce import Mapper, MapReduce, Reducer


class {name}(Mapper, Reducer):
    def map(self, key, value):
        """key is the document's name, and value is one line."""
        for word in value.split():
            yield word, 1

    def reduce(self, key, values):
        """values holds everything that map yielded with this key."""
        yield key, sum(values)


if __name__ == "__main__":
    MapReduce.main(["{name}/config.properties", *sys.argv[1:]])
'''

_FIND_TOOLKIT = """
sys.path.append({root!r})  # not needed once the toolkit is installed
"""

_CONFIG = """\
# Paths start at this folder.  For the other options: python {name}.py --help
application={name}
input=input.txt
output=Output
N=2
"""

SAMPLE_INPUT = """\
the map sends each word on its way
the shuffle brings like words together
the reduce adds them up
and that is the whole trick
"""

# A script or a class with one of these names would hide ours.
_TAKEN = {*TOOLKIT, "mapper", "reducer"}


def runs_from_a_clone() -> bool:
    """Tell whether the toolkit is in a folder of the user's, where `import` may not find it."""
    return is_users(os.path.join(ROOT, "README.md"))


def write_application(name: str) -> None:
    """Write NAME.py, NAME/config.properties and NAME/input.txt in the working directory."""
    if not name.isidentifier() or keyword.iskeyword(name):
        raise ConfigError(f"--new takes a class name, such as WordCount, not {name!r}.")
    if name in sys.stdlib_module_names or name.lower() in _TAKEN:
        raise ConfigError(f"Python or the toolkit already uses the name {name}. Choose another.")
    script, folder = Path(f"{name}.py"), Path(name)
    for path in script, folder:
        if os.path.lexists(path):
            raise ConfigError(f"{path} already exists, and --new overwrites nothing.")

    find_toolkit = ""
    if runs_from_a_clone() and not os.path.samefile(ROOT, "."):
        find_toolkit = _FIND_TOOLKIT.format(root=ROOT)
    try:
        folder.mkdir()
        (folder / "config.properties").write_text(_CONFIG.format(name=name), encoding="utf-8")
        (folder / "input.txt").write_text(SAMPLE_INPUT, encoding="utf-8")
        script.write_text(_SOURCE.format(name=name, find_toolkit=find_toolkit), encoding="utf-8")
    except OSError as error:
        raise ConfigError(f"Cannot write {error.filename}: {error.strerror}.") from None
    say(f"Wrote {script} and {folder}/. Run it with: python {script}")
