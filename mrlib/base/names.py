"""The names of the files that a job leaves.  docs/stored-formats.md says what they hold."""

import os
import re

FORMAT = 1  # of an output folder

# Below an output folder.
RECORD = "_job"
MANIFEST = os.path.join(RECORD, "manifest.json")
LOG = os.path.join(RECORD, "events.jsonl")
REPORT = os.path.join(RECORD, "report.html")
TYPED_PAIRS = os.path.join(RECORD, "pairs")  # the answer as Python objects
INTERMEDIATE = os.path.join(RECORD, "intermediate")
SUCCESS = "_SUCCESS"

# Below a work folder.
JOURNAL = "journal.jsonl"
PINS = "code"  # the user's source files, as the workers imported them
SIDE_FILES = "files"
VALUES = "%values"  # among the side files, under a name that none of those has: see shipment.py
ITEMS = "items"
STAGED = "output"  # which will become the output folder

VERDICTS = "MAPREDUCE_VERDICTS"  # a variable, by which --grade has a script's jobs checked
BLANK = "<fill-this-in>"  # in a stored command, for a value that may be a secret

# The running script's name in a worker, where its `__main__` guard must not pass.
# Stored pickles of the script's classes hold it.
SCRIPT = "__mapreduce_main__"


def as_in_the_master(module: str) -> str:
    """Return the name that the master knows a module by."""
    return "__main__" if module == SCRIPT else module


def is_beside_an_output(name: str) -> bool:
    """Tell whether it is the name of a job's work folder, or of its folder for failures."""
    return bool(re.fullmatch(r"\..+\.work-[0-9a-f]+|_.+\.failed", name))


def part_name(index: int) -> str:
    return f"part-{index:05d}"


def last_name(path: str) -> str:
    """Return the end of a path, which may be from a master on another kind of system."""
    return path.replace("\\", "/").rpartition("/")[2]
