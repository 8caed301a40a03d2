"""The *cases* of each stage.  A case makes some calls, and raises a Mistake at a wrong reply.

Only `answer` compares with the sequential answer.  The other stages compare with what the same
worker gives when nothing goes wrong, so a wrong answer does not fail them too.
"""

import io
import os
import re
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple
from xmlrpc.client import Fault

from mrlib.base.wording import brief, shorten
from mrlib.tools.lab.worker.probe import ERROR_TEXT, Probe
from mrlib.tools.lab.worker.server import Mistake, Server
from mrlib.tools.lab.worker.trial import (
    HeldCall,
    Split,
    Struct,
    Trial,
    file_in,
    locations_in,
    part_in,
)

STILL_SECONDS = 1.2  # for which a held task is watched.  A clock that ticks in seconds shows.
# A file is cut a byte shorter, so many times.  No record here is as long as that.  So one cut falls
# exactly between two records, where what is left looks like a whole file.
CUTS = 120

_FIRST = "zebra the\nthe café\fZoo\u2028\n"
_FIRST += "\n  TAB the \nLF twice nothing\nCR apple the\nQUOTE TAB\nthe end"
_SECOND = "a second the\r\nfile, the TAB\r\n"
_WHAT_A_LINE_SHOWS = (
    "However a job is cut up, it must give what one loop over the input would give. The check's "
    "map gives each word with its line, and its reduce lists the values that it got."
)


class Case(NamedTuple):
    situation: str  # it follows the word "when"
    perform: Callable[[Trial], None]


class Stage(NamedTuple):
    why: str  # why it matters, for a mistake that has no reason of its own
    cases: list[Case]


def _piece(file: str, first_line: int, last_line: int) -> Struct:
    return {"file": file, "first_line": first_line, "last_line": last_line}


def _plain_splits(trial: Trial) -> list[Split]:
    """Two splits that have the same forty words, in opposite orders."""
    first = [f"word{number}\n" for number in range(40)]
    second = [f"word{number} word{number}\n" for number in reversed(range(40))]
    file = trial.write("words.txt", "".join(first + second))
    return [[_piece(file, 1, 40)], [_piece(file, 41, 80)]]


def _call_in(trial: Trial, method: str) -> tuple[Any, ...]:
    """Return the arguments of a plain call of map or reduce."""
    job = trial.new_job(reducers=1)
    split = _plain_splits(trial)[0]
    return (job, split) if method == "map" else (job, 0, trial.map(job, split))


def _expect_alike(parts: Sequence[str], calm_parts: Sequence[str]) -> None:
    lines = "".join(parts).splitlines()
    calm_lines = "".join(calm_parts).splitlines()
    for line, calm_line in zip_longest(lines, calm_lines):
        if line != calm_line:
            expected = f"{_shown(calm_line)}, as when each call is made only once"
            raise Mistake(f"the part has {_shown(line)}", expected)


def _shown(line: str | None) -> str:
    return "no such line" if line is None else shorten(repr(line), 300)


# answer


def _uneven_splits(trial: Trial) -> None:
    first, second = trial.write("first.txt", _FIRST), trial.write("second.txt", _SECOND)
    splits = [
        [_piece(first, 1, 1)],
        [],
        [_piece(first, 2, 6)],
        [_piece(first, 7, 99), {"file": second}],
    ]
    _expect_the_answer(trial.run(3, splits), {first: _FIRST, second: _SECOND})


def _one_word(trial: Trial) -> None:
    file = trial.write("one.txt", "alone\n")
    job = trial.new_job(reducers=2)
    locations = trial.map(job, [_piece(file, 1, 1)])
    for location in locations:
        if not Path(location["file"]).is_relative_to(job["folder"]):
            raise Mistake(
                f"it wrote {location['file']}",
                "a file under the job's folder",
                "That is the folder which the reducers can reach, and the master clears away.",
            )
    _expect_the_answer(trial.reduce_all(job, [locations]), {file: "alone\n"})


def _sequential_answer(texts: dict[str, str]) -> list[str]:
    probe = Probe()
    groups: dict[str, list[object]] = {}
    for file, text in texts.items():
        for line in io.StringIO(text, newline=None):  # splitlines() would cut at a form feed too
            for key, value in probe.map(file, line.removesuffix("\n")):
                groups.setdefault(key, []).append(value)
    lines = []
    for key in sorted(groups):
        for new_key, value in probe.reduce(key, groups[key]):
            lines.append(f"{new_key}\t{value}")
    return lines


def _expect_the_answer(parts: Sequence[str], texts: dict[str, str]) -> None:
    right = _sequential_answer(texts)
    lines = []
    for part in parts:
        lines += part.splitlines()
    missing = list(Counter(right) - Counter(lines))
    extra = list(Counter(lines) - Counter(right))
    if missing:
        key, _, _ = missing[0].partition("\t")
        with_its_key = [line for line in extra if line.startswith(f"{key}\t")]
        seen = _shown(with_its_key[0]) if with_its_key else f"no such line for the key {key}"
        raise Mistake(f"the parts have {seen}", _shown(missing[0]), _WHAT_A_LINE_SHOWS)
    if extra:
        raise Mistake(f"the parts have {_shown(extra[0])}", "no more lines", _WHAT_A_LINE_SHOWS)
    for part in parts:
        if part.splitlines() != sorted(part.splitlines(), key=right.index):
            keys = [line.partition("\t")[0] for line in part.splitlines()]
            raise Mistake(
                f"a part has its keys in the order {keys}",
                "the order of sorted()",
                "Sorted parts can be searched and merged without being read into memory.",
            )


# regions


def _one_region_for_a_key(trial: Trial) -> None:
    job = trial.new_job(reducers=4)
    mapped = [
        trial.map(job, split, PYTHONHASHSEED=str(seed))
        for seed, split in enumerate(_plain_splits(trial), 1)
    ]
    regions: dict[str, int] = {}
    for region, part in enumerate(trial.reduce_all(job, mapped)):
        words = re.findall(r"word\d+", part)
        if not words:
            raise Mistake(
                f"none of 40 keys went to region {region} of 4",
                "keys in every region",
                "A reducer with no keys is an idle machine, and the others do its work.",
            )
        for word in words:
            if regions.setdefault(word, region) != region:
                seen = f"the key {word!r} went to regions {regions[word]} and {region}"
                raise Mistake(seen, "one region for a key, whichever process maps it")


# status


def _progress_of(server: Server) -> float:
    reply = server.call("status")
    progress = reply.get("progress") if isinstance(reply, dict) else None
    if not isinstance(progress, int | float):
        raise Mistake(f"status() returned {brief(reply)}", "a struct whose `progress` is a number")
    return progress


def _honest_progress(method: str, trial: Trial) -> None:
    held = HeldCall(trial, method, *_call_in(trial, method))
    before = _progress_of(held.server)
    time.sleep(STILL_SECONDS)
    if (later := _progress_of(held.server)) != before:
        raise Mistake(
            f"progress went from {before} to {later} while the application stood still",
            "it grows with records, and with nothing else",
            "A heartbeat shows that a process is alive, and not that its task is. A task in an "
            "endless loop would never be replaced.",
        )
    held.step()
    if (later := _progress_of(held.server)) <= before:
        raise Mistake(
            f"progress was {before} at one record or key, and {later} at the next",
            "it grows with each",
            "The master would take a long task for one that hangs, and kill every attempt at it.",
        )


# twice


def _same_calls_twice(trial: Trial) -> None:
    splits = _plain_splits(trial)
    calm = trial.run(1, splits)
    job = trial.new_job(reducers=1)
    server = trial.launch()
    for _ in range(2):
        replies = [server.call("map", job, split) for split in splits]
    locations = [locations_in(reply, job)[0] for reply in replies]
    for _ in range(2):
        _expect_alike([part_in(server.call("reduce", job, 0, locations))], calm)


# zombie


def _late_mapper(trial: Trial) -> None:
    split = _plain_splits(trial)[0]
    calm = trial.run(1, [split])
    job = trial.new_job(reducers=1)
    zombie = HeldCall(trial, "map", job, split, LAB_STAMP="from the zombie: ")
    winners = trial.map(job, split)
    with suppress(Fault):  # Nobody is listening to it.
        zombie.finish()
    _expect_alike(trial.reduce_all(job, [winners]), calm)


def _late_reducer(trial: Trial) -> None:
    arguments = _call_in(trial, "reduce")
    zombie = HeldCall(trial, "reduce", *arguments, LAB_STAMP="from the zombie")
    winners_reply = trial.call_once("reduce", *arguments)
    part = part_in(winners_reply)
    with suppress(Fault):
        zombie.finish()
    _expect_alike([part_in(winners_reply)], [part])


# lost and error


def _expect_fault(code: int, words: str, server: Server, method: str, *arguments: object) -> None:
    expected = f"Fault {code}, with {words!r} in its text"
    try:
        server.call(method, *arguments)
    except Fault as fault:
        if fault.faultCode != code or words not in str(fault.faultString).replace("\\'", "'"):
            raise Mistake(describe(fault), expected) from None
    else:
        raise Mistake(f"{method}() replied as if all were well", expected)


def describe(fault: Fault) -> str:
    return f"Fault {fault.faultCode}: {shorten(' '.join(str(fault.faultString).split()), 300)}"


def _missing_file(trial: Trial) -> None:
    job, region, locations = _call_in(trial, "reduce")
    file = file_in(locations[0], "a location was")
    file.unlink()
    _expect_fault(3, file.name, trial.launch(), "reduce", job, region, locations)


def _file_cut_short(trial: Trial) -> None:
    job, region, locations = _call_in(trial, "reduce")
    file = file_in(locations[0], "a location was")
    half = file.stat().st_size // 2
    server = trial.launch()
    shortest = max(half - CUTS, 0)
    sizes = list(range(half, shortest, -1))
    for size in [*sizes, 0]:
        os.truncate(file, size)
        _expect_fault(3, file.name, server, "reduce", job, region, locations)


def _application_raises(method: str, exception: str, trial: Trial) -> None:
    arguments = _call_in(trial, method)
    _expect_fault(1, ERROR_TEXT, trial.launch(LAB_RAISE=exception), method, *arguments)


_METHODS = "map", "reduce"

STAGES = {
    "answer": Stage(
        "However a job is cut up, it must give what one loop over the input would give.",
        [
            Case("two files are cut into four uneven splits, for 3 reducers", _uneven_splits),
            Case("the input has one word, and there are 2 reducers", _one_word),
        ],
    ),
    "regions": Stage(
        "Mappers never talk to each other, yet all of a key's values must meet in one reducer. "
        "Python's hash() of a string is different in each process.",
        [Case("two processes map the same keys", _one_region_for_a_key)],
    ),
    "status": Stage(
        "From far away, a slow task and a dead machine look alike. Only status() tells them apart, "
        "so it must answer while a task runs.",
        [
            Case(f"status() is called during a {method}", partial(_honest_progress, method))
            for method in _METHODS
        ],
    ),
    "twice": Stage(
        "A reply can be lost, and then the master calls again. So a call must leave nothing that "
        "changes a later one, and must neither remove nor overwrite an earlier one's files.",
        [Case("one server gets each call of a job twice", _same_calls_twice)],
    ),
    "zombie": Stage(
        "An attempt that was given up may only be cut off, and finish later. If it can replace the "
        "winner's files, two reducers may read different attempts of one task. Give each attempt "
        "files of its own.",
        [
            Case("a map that was given up finishes after the one that replaced it", _late_mapper),
            Case("a reduce that was given up finishes after its replacement", _late_reducer),
        ],
    ),
    "lost": Stage(
        "Disks fail and fill. To reduce what is left gives a wrong answer that looks right. "
        "Fault 3 and the file's name tell the master which map task to run again.",
        [
            Case("an intermediate file is missing", _missing_file),
            Case("an intermediate file is cut short, perhaps between two records", _file_cut_short),
        ],
    ),
    "error": Stage(
        "Nobody reads the logs of a thousand machines, so the Fault is all that the user sees. "
        "With another code, the master would take a bug for a lost file, and map again for ever.",
        [
            Case(
                f"the application's {method} raises {name}",
                partial(_application_raises, method, name),
            )
            for method in _METHODS
            for name in ("ValueError", "FileNotFoundError")
        ],
    ),
}
