"""The journal: each winner of a step, written down as it wins, for --resume.

It is JSON Lines.  The first record says what the work depends on, and each later
one is a winner's reply.  A record that is torn or damaged fails its checksum and
is passed over.  A map task that wins makes every reducer before it void, since
they read other pairs.
"""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any
from zlib import crc32

from mrlib.base.names import JOURNAL
from mrlib.base.options import PHASES
from mrlib.base.records import Reply

FORMAT = 1

Record = dict[str, Any]


class Journal:
    def __init__(self, folder: Path) -> None:
        self._path = folder / JOURNAL
        self._prefix = os.path.join(folder, "")  # the folder may be moved, so paths are kept short
        self.header: Record = {}
        self.winners: dict[str, dict[int, Record]] = {phase: {} for phase in PHASES}
        records = _read(self._path)
        if records and "format" in records[0]:
            self.header = records[0]
        for record in records[1:] if self.header.get("format") == FORMAT else ():
            if record["phase"] == "map":
                self.winners["reduce"].clear()
            self.winners[record["phase"]][record["task"]] = record

    def reply(self, phase: str, task: int) -> Reply:
        return _with_paths(self.winners[phase][task]["reply"], "./", self._prefix)

    def record(self, phase: str, task: int, input_digest: str, reply: Reply) -> None:
        reply = _with_paths(reply, self._prefix, "./")
        with open(self._path, "ab") as file:
            file.write(_line({"phase": phase, "task": task, "input": input_digest, "reply": reply}))

    def forget(self, phase: str) -> None:
        """Drop a phase's winners, and those that rest on them."""
        for each in PHASES[PHASES.index(phase) :]:
            self.winners[each].clear()

    def save(self, header: Record) -> None:
        """Write the journal anew, in one step, with the winners that are left."""
        self.header = {**header, "format": FORMAT}
        records = [self.header, *self.winners["map"].values(), *self.winners["reduce"].values()]
        draft = self._path.with_suffix(".new")
        draft.write_bytes(b"".join(map(_line, records)))
        draft.replace(self._path)


def _line(record: Record) -> bytes:
    return json.dumps({**record, "crc32": crc32(json.dumps(record).encode())}).encode() + b"\n"


def _read(path: Path) -> list[Record]:
    records = []
    with suppress(FileNotFoundError):
        for line in path.read_bytes().splitlines():
            with suppress(ValueError, KeyError, TypeError, AttributeError):
                record = json.loads(line)
                if record.pop("crc32") == crc32(json.dumps(record).encode()):
                    records.append(record)
    return records


def _with_paths(reply: Reply, old: str, new: str) -> Reply:
    def moved(struct: Any) -> Any:
        paths = (name for name in ("file", "pairs") if struct.get(name, "").startswith(old))
        return {**struct, **{name: new + struct[name][len(old) :] for name in paths}}

    result: Reply = moved(reply)
    if "regions" in result:
        result["regions"] = list(map(moved, result["regions"]))
    return result


def finished_tasks(work_folder: Path) -> int:
    """Count the winners in the journals of all a job's steps."""
    count = 0
    for folder in work_folder, *work_folder.glob("step-*"):
        count += sum(map(len, Journal(folder).winners.values()))
    return count
