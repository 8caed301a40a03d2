"""The journal: each winner of a step, written down as it wins.

It is JSON Lines.  The first line says what the work depends on, and each later one is a
winner's reply.  A line that is torn or damaged fails its checksum, and is passed over.
If a map task wins again, the reducers that had won before it no longer count, since they
read other pairs.  docs/stored-formats.md describes the format.
"""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zlib import crc32

from mrlib import __version__
from mrlib.base.kinds import Phase
from mrlib.base.names import JOURNAL
from mrlib.base.records import Reply, Struct
from mrlib.base.structs import from_struct, to_struct

FORMAT = 3
_SAME_WINNERS = 1, 2, 3  # the formats whose winners we can read

_HERE = "./"  # A stored path starts so in place of the journal's folder, which may be moved.


@dataclass
class Entry:
    """A winner."""

    phase: Phase
    task: int
    input: str  # the digest of a mapper's split
    reply: Struct


class Journal:
    def __init__(self, folder: Path) -> None:
        """Read the folder's journal, if it has one."""
        self._path = folder / JOURNAL
        self._folder = os.path.join(folder, "")
        self.header: Struct = {}
        self.winners: dict[Phase, dict[int, Entry]] = {phase: {} for phase in Phase}
        lines = _read(self._path)
        first = next(lines, {})
        if "format" in first:
            self.header = first
        if first.get("format") in _SAME_WINNERS:
            for line in lines:
                self._take(from_struct(Entry, line))

    def _take(self, entry: Entry) -> None:
        if entry.phase is Phase.MAP:
            self.winners[Phase.REDUCE].clear()
        self.winners[entry.phase][entry.task] = entry

    def reply(self, phase: Phase, task: int) -> Reply:
        reply: Reply = _moved(self.winners[phase][task].reply, _HERE, self._folder)
        return reply

    def record(self, phase: Phase, task: int, input_digest: str, reply: Reply) -> None:
        entry = Entry(phase, task, input_digest, _moved(reply, self._folder, _HERE))
        with open(self._path, "ab") as file:
            file.write(_line(to_struct(entry)))

    def forget(self, phase: Phase) -> None:
        """Drop a phase's winners, and those that rest on them.  save() makes that last."""
        self.winners[phase].clear()
        self.winners[Phase.REDUCE].clear()

    def save(self, header: Struct) -> None:
        """Write the journal anew, in one step, with the winners that are left."""
        self.header = {"format": FORMAT, "version": __version__, **header}
        lines = [_line(self.header)]
        for phase in Phase:
            lines += [_line(to_struct(entry)) for entry in self.winners[phase].values()]
        draft = self._path.with_suffix(".new")
        draft.write_bytes(b"".join(lines))
        draft.replace(self._path)


def finished_tasks(work_folder: Path) -> int:
    """Count the winners in the journals of all a job's steps."""
    count = 0
    for folder in work_folder, *work_folder.glob("step-*"):
        count += sum(map(len, Journal(folder).winners.values()))
    return count


def _checksum(struct: Struct) -> int:
    return crc32(json.dumps(struct).encode())


def _line(struct: Struct) -> bytes:
    checked = {**struct, "crc32": _checksum(struct)}
    return json.dumps(checked).encode() + b"\n"


def _read(path: Path) -> Iterator[Struct]:
    """Yield the lines that are whole."""
    if not path.exists():
        return
    for line in path.read_bytes().splitlines():
        try:
            struct = json.loads(line)
        except ValueError:
            continue
        if isinstance(struct, dict) and struct.pop("crc32", None) == _checksum(struct):
            yield struct


def _moved(struct: Any, old: str, new: str) -> Any:
    """Return a reply, or a location, with another folder at the start of its paths."""
    moved = dict(struct)
    for name in "file", "pairs":
        if moved.get(name, "").startswith(old):
            moved[name] = new + moved[name].removeprefix(old)
    if "regions" in moved:
        moved["regions"] = [_moved(location, old, new) for location in moved["regions"]]
    return moved
