"""The command that would run a job again.  Its report shows that.

The report goes in the output folder, which people hand on.  So a value that may be a secret, as in
--param token=abc, is left out.  A *blank* takes its place, and a command with a blank is refused.
"""

import os
import sys
from itertools import pairwise

from mrlib import ROOT
from mrlib.base.errors import ConfigError
from mrlib.base.names import BLANK

_JOINED_TO_THEIR_VALUES = "--param=", "-D"


def command_to_repeat(arguments: list[str]) -> tuple[str, ...]:
    for word in arguments:
        if word.endswith(f"={BLANK}"):
            raise ConfigError(f"Fill in the value of {word}. A report leaves it out, to be safe.")
    command = _as_typed(arguments)
    return command[0], *(_without_a_secret(before, word) for before, word in pairwise(command))


def _as_typed(arguments: list[str]) -> tuple[str, ...]:
    """Return a command for this job, whether or not its script passes flags on to main()."""
    python = os.path.basename(sys.executable)
    typed = sys.argv[1:]
    were_passed_on = typed and arguments[-len(typed) :] == typed
    if were_passed_on or typed == arguments:
        return python, *sys.orig_argv[1:]
    return python, os.path.join(ROOT, "mapreduce.py"), *arguments


def _without_a_secret(flag: str, word: str) -> str:
    """`flag` is the word before it."""
    for joined in _JOINED_TO_THEIR_VALUES:
        if word.startswith(joined):
            return joined + _blanked(joined.rstrip("="), word.removeprefix(joined))
    return _blanked(flag, word)


def _blanked(flag: str, assignment: str) -> str:
    name, equals, _value = assignment.partition("=")
    return f"{name}={BLANK}" if equals and _is_secret(flag, name) else assignment


def _is_secret(flag: str, name: str) -> bool:
    if flag in ("-D", "-jobconf"):
        from mrlib.streaming.hadoop import is_acted_on

        return not is_acted_on(name.strip())
    return flag in ("--param", "-cmdenv")
