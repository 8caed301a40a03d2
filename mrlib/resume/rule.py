"""Which of an earlier run's winners are kept.  When in doubt, none.

A winner must pass four tests.  Each is a function here, and they come in this order:

    forget_edited_work()    the source files are the same
    _forget_ungrounded()    the job, the values, and the files that it read are the same
    _forget_other_input()   a mapper's split is the same
    kept()                  what it wrote is still whole

If any map task must run again, so must all the reducers.  With trust_edits, a change to the
source, the values or those files costs nothing, but there is a warning each time.
"""

import shutil
from collections.abc import Callable
from pathlib import Path

from mrlib import __version__
from mrlib.application.methods import Application
from mrlib.base.kinds import Phase
from mrlib.base.names import PINS
from mrlib.base.records import Attempt, Location, Reply
from mrlib.base.structs import from_struct, to_struct
from mrlib.base.wording import plural
from mrlib.history import events
from mrlib.history.log import Log
from mrlib.input.documents import checksum_of
from mrlib.resume import outside
from mrlib.resume.grounds import Grounds, differences
from mrlib.resume.journal import Journal
from mrlib.storage.contract import part_checksum
from mrlib.worker.reads import Reads

CHANGES_NAMED = 5  # in one warning

# What workers and services write in a step's folder.
_WORK = "intermediate_file*", "output_file*", "kv_store", "data_service"


def forget_edited_work(applications: list[Application], folders: list[Path], log: Log) -> None:
    """Before any step runs, since they share their source files.  `folders` are the steps'."""
    from mrlib.resume.source import edits_since, run_only_later

    pins = folders[-1] / PINS
    edits = edits_since(pins)
    for step, folder in enumerate(folders):
        journal = Journal(folder)
        if not journal.header:
            continue
        if journal.header.get("version") != __version__:
            _forget(journal, Phase.MAP, ["the toolkit's version has changed"], log)
            journal.header = {}
        elif not pins.is_dir():
            _forget(journal, Phase.MAP, ["the copy of its source is missing"], log)
        for phase in Phase:
            later = run_only_later(applications, step, phase)
            changes = [str(edit) for edit in edits if edit.matters(later)]
            _forget_unless_trusted(journal, phase, changes, log)
        journal.save(journal.header)
    for edit in edits:  # only now, so that a master that is killed meanwhile sees them again
        edit.pin_anew()


def _forget(
    journal: Journal, phase: Phase, changes: list[str], log: Log, of_code: bool = False
) -> None:
    if changes and journal.winners[phase]:
        log.emit(events.WorkNotKept(phase, len(journal.winners[phase]), _listed(changes), of_code))
        journal.forget(phase)


def _forget_unless_trusted(journal: Journal, phase: Phase, changes: list[str], log: Log) -> None:
    if not log.state.start.options.trust_edits:
        _forget(journal, phase, changes, log, of_code=True)
    elif changes and journal.winners[phase]:
        # It goes in the journal, so that every later run that keeps this work says so too.
        trusted = journal.header.setdefault("trusted", {}).setdefault(phase, [])
        trusted += [change for change in changes if change not in trusted]


def _listed(changes: list[str]) -> str:
    named = changes[:CHANGES_NAMED]
    if len(changes) > CHANGES_NAMED:
        named.append(f"there are {len(changes) - CHANGES_NAMED:,} more changes")
    return ", and ".join(named)


class StepJournal:
    """A step's journal, with only the winners that still hold."""

    def __init__(
        self, folder: Path, grounds: dict[Phase, Grounds], splits: list[str], log: Log
    ) -> None:
        """`splits` has the digest of each map task's input."""
        self._journal = Journal(folder)
        self._splits = splits
        self._log = log
        self._output = log.state.start.options.output
        for phase in Phase:
            self._forget_ungrounded(phase, grounds[phase])
        self._forget_other_input()

        trusted = self._journal.header.get("trusted", {})
        self._trusted = {phase: trusted[phase] for phase in trusted if self._journal.winners[phase]}
        self._journal.save({**to_struct(grounds), "trusted": self._trusted})
        if not self._journal.winners[Phase.MAP]:
            _clear(folder)

    def _forget_ungrounded(self, phase: Phase, now: Grounds) -> None:
        journal = self._journal
        if journal.winners[phase]:
            before = from_struct(Grounds, journal.header[phase])
            _forget(journal, phase, differences(before.job, now.job), self._log)
            changes = differences(before.code, now.code)
            changes += outside.changes(before.paths, now.paths, self._reads(phase), self._output)
            _forget_unless_trusted(journal, phase, changes, self._log)

    def _reads(self, phase: Phase) -> list[Reads]:
        """Return what each winner has read.  Nobody listens to a command, so it has no notes."""
        replies = [entry.reply for entry in self._journal.winners[phase].values()]
        return [from_struct(Reads, reply["reads"]) for reply in replies if "reads" in reply]

    def _forget_other_input(self) -> None:
        mappers = self._journal.winners[Phase.MAP]
        stale = [task for task, entry in mappers.items() if entry.input != self._splits[task]]
        if stale:
            self._log.emit(events.WorkNotKept(Phase.MAP, len(stale), "the input has changed"))
            self._journal.forget(Phase.REDUCE)
        for task in stale:
            del mappers[task]

    def kept(self, is_whole: Callable[[Location], bool]) -> dict[Phase, dict[int, Reply]]:
        """Return the replies of the winners whose output is as they wrote it, by task."""
        mappers = self._undamaged(Phase.MAP, is_whole)
        if len(mappers) < len(self._splits):
            reason = f"not all of the {plural(len(self._splits), 'map task')} are kept"
            _forget(self._journal, Phase.REDUCE, [reason], self._log)
        kept = {Phase.MAP: mappers, Phase.REDUCE: self._undamaged(Phase.REDUCE, is_whole)}
        for phase, replies in kept.items():
            if replies and phase in self._trusted:
                tasks = plural(len(replies), f"finished {phase} task")
                fact = f"trust_edits has kept {tasks}, although {_listed(self._trusted[phase])}."
                self._log.emit(events.Warned(f"{fact} The answer may not be that of a fresh run."))
        return kept

    def _undamaged(self, phase: Phase, is_whole: Callable[[Location], bool]) -> dict[int, Reply]:
        winners = self._journal.winners[phase]
        replies = {}
        for task in sorted(winners):
            reply = self._journal.reply(phase, task)
            if all(map(is_whole, reply.get("regions", ()))) and _part_is_whole(reply):
                replies[task] = reply
        if damaged := len(winners) - len(replies):
            reason = "the kept output is missing or damaged"
            self._log.emit(events.WorkNotKept(phase, damaged, reason))
        return replies

    def record(self, winner: Attempt, reply: Reply) -> None:
        split = self._splits[winner.task] if winner.phase is Phase.MAP else ""
        self._journal.record(winner.phase, winner.task, split, reply)


def _part_is_whole(reply: Reply) -> bool:
    if "file" not in reply:
        return True
    try:
        found = part_checksum(checksum_of(reply["file"]), checksum_of(reply["pairs"]))
    except OSError:
        return False
    return found == reply["checksum"]


def _clear(folder: Path) -> None:
    """Remove an earlier run's files, none of which is wanted."""
    for pattern in _WORK:
        for path in folder.glob(pattern):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()
