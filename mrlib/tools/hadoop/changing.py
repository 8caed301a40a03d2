"""The file commands that make, move and remove.  Each path goes through Hdfs.own() first."""

import os
import shutil
from functools import partial

from mrlib.tools.hadoop.calls import Call, Entry, places_for, refuse_into_itself


def mkdir(call: Call) -> None:
    is_lenient = "-p" in call.flags
    for word in call.words:
        with call.about(word):
            folder = call.hdfs.own(call.hdfs.place(word))
            folder.mkdir(parents=is_lenient, exist_ok=is_lenient)


def touchz(call: Call) -> None:
    for word in call.words:
        with call.about(word):
            path = call.hdfs.own(call.destination(word).path)
            if path.is_dir():
                raise OSError("Is a directory")
            if path.exists() and path.stat().st_size:
                raise OSError("Not a zero-length file")
            path.touch()


def mv(call: Call) -> None:
    *words, last = call.words
    with call.about(last):
        for source, target in places_for(list(call.entries(words)), call.destination(last)):
            with call.about(target.name):
                refuse_into_itself(source.path, target.path)
                if os.path.lexists(target.path):
                    raise OSError("File exists")
                call.hdfs.own(source.path).rename(call.hdfs.own(target.path))


def rm(call: Call) -> None:
    if "-f" in call.flags:  # What is not there is no error.
        call.words = [word for word in call.words if call.matches(word)]
    if call.words:
        call.for_each(partial(_remove, call))


def rmr(call: Call) -> None:
    call.flags.add("-r")
    rm(call)


def _remove(call: Call, entry: Entry) -> None:
    _refuse_the_root(call, entry)
    if not entry.can_be_entered():
        entry.path.unlink()
    elif call.flags & {"-r", "-R"}:
        shutil.rmtree(entry.path)  # which follows no link
    else:
        raise OSError("Is a directory")
    print(f"Deleted {entry.name}")


def rmdir(call: Call) -> None:
    call.for_each(partial(_remove_if_empty, call))


def _remove_if_empty(call: Call, entry: Entry) -> None:
    _refuse_the_root(call, entry)
    if not entry.can_be_entered():
        raise OSError("Is not a directory")
    if not entry.children():
        shutil.rmtree(entry.path)  # It may still hold our own record of a job.
    elif "--ignore-fail-on-non-empty" not in call.flags:
        raise OSError("Directory is not empty")


def _refuse_the_root(call: Call, entry: Entry) -> None:
    if call.hdfs.own(entry.path).resolve() == call.hdfs.root:
        raise OSError("The root cannot be removed")
