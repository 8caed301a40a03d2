"""Which of an earlier run's winners a step may keep.  When in doubt, none.

A winner is kept if three things hold.  What its phase depends on is as the
journal's header says.  A mapper's split has the same checksums.  And what it wrote
still has its own.  Reducers are kept only if every mapper is.
"""

import os
import shutil
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from mrlib import __version__
from mrlib.application.digests import exact_digest
from mrlib.application.methods import Application
from mrlib.base.errors import plural
from mrlib.base.names import PINS
from mrlib.base.options import PHASES, TABLE, For, Options
from mrlib.base.records import Location, Reply
from mrlib.data.documents import checksum_of
from mrlib.data.splits import Split
from mrlib.resume.journal import FORMAT, Journal
from mrlib.storage.contract import part_checksum

# Given a phase, a number of tasks and the reason, it says that they must run again.
Explain = Callable[[str, int, str], None]

# What workers and services write in a step's folder.
_WORK = "intermediate_file", "output_file", "kv_store", "data_service"


def forget_edited_work(
    applications: list[Application], folders: list[Path], explain: Explain
) -> None:
    """Before any step runs, drop from each one's journal what edits to the code have spoilt."""
    from mrlib.resume.edits import Edits

    edits = Edits(folders[-1] / PINS)
    for step, journal in enumerate(map(Journal, folders)):
        for phase in PHASES:
            if journal.winners[phase] and (path := edits.spoiling(applications, step, phase)):
                explain(phase, len(journal.winners[phase]), f"{path.name} was edited")
                journal.forget(phase)
                journal.save(journal.header)
    edits.accept()  # only now, so that a master that is killed meanwhile sees the edits again


def dependencies(
    options: Options,
    application: Application,
    params: Mapping[str, Any],
    side_files: Mapping[str, int],
    code: Mapping[str, dict[str, str]],
) -> dict[str, dict[str, str]]:
    """Return what each phase's results depend on, by the words for it."""
    settings: dict[str, Any] = {
        name: getattr(options, name) for name, row in TABLE.items() if row.user is For.READING
    }
    # A task that has finished gives the same under a higher limit, unless that changes its records.
    settings["skip_bad_records"] = options.input_format == "chunks" and not options.skip_bad_records
    settings.update(storage=options.storage, reducers=options.regions)
    settings["N or map_tasks"] = options.tasks("map")
    settings["memory_mb"] = application.defines("combine") and options.memory_mb
    settings["output_format"] = not options.regions and options.output_format

    mapping = {"the version of Python": sys.version, "the toolkit's version": __version__}
    mapping |= {f"the option {name}": repr(value) for name, value in settings.items()}
    mapping |= {f"the side file {name}": str(checksum) for name, checksum in side_files.items()}
    mapping |= {f"the parameter {name}": exact_digest(value) for name, value in params.items()}
    phases = {"map": mapping, "reduce": {"the option output_format": options.output_format}}
    for phase, digests in code.items():
        phases[phase] |= digests
    return phases


def split_digest(split: Split, options: Options) -> str:
    """An earlier step's pairs move with the work folder, so only names and contents count."""
    structs = [{**piece.to_struct(), "name": piece.document.name} for piece in split]
    for struct in structs:
        if options.input_format not in ("path", "bytes") or "typed" in struct:
            del struct["file"]
    return exact_digest(structs)


def forget_stale_work(
    journal: Journal,
    folder: Path,
    now: dict[str, dict[str, str]],
    splits: list[str],
    explain: Explain,
) -> None:
    """Drop the winners that rest on something else than this run does, and start the journal."""
    if journal.header.get("format", FORMAT) != FORMAT:
        explain("map", len(splits), "its journal was written by a later version of the toolkit")
    for phase in PHASES:
        before = journal.header.get(phase, {})
        changed = [name for name in now[phase] | before if now[phase].get(name) != before.get(name)]
        if changed and journal.winners[phase]:
            explain(phase, len(journal.winners[phase]), f"{changed[0]} has changed")
            journal.forget(phase)
    mapped = journal.winners["map"]
    if stale := [task for task, record in mapped.items() if record["input"] != splits[task]]:
        explain("map", len(stale), "the input has changed")
        journal.forget("reduce")
        for task in stale:
            del mapped[task]
    journal.save(now)
    for name in os.listdir(folder) if not mapped else ():
        if name.startswith(_WORK):
            shutil.rmtree(folder / name) if (folder / name).is_dir() else os.remove(folder / name)


def sound_work(
    journal: Journal, mappers: int, is_whole: Callable[[Location], bool], explain: Explain
) -> dict[str, dict[int, Reply]]:
    """Return the journal's winners whose output is as they wrote it."""
    kept: dict[str, dict[int, Reply]] = {phase: {} for phase in PHASES}
    for phase, winners in journal.winners.items():
        if phase == "reduce" and len(kept["map"]) < mappers:
            if winners:
                explain(
                    phase, len(winners), f"not all of the {plural(mappers, 'map task')} are kept"
                )
            break
        for task in winners:
            reply = journal.reply(phase, task)
            if all(map(is_whole, reply.get("regions", ()))) and _part_is_whole(reply):
                kept[phase][task] = reply
        if damaged := len(winners) - len(kept[phase]):
            explain(phase, damaged, "the kept output is missing or damaged")
    return kept


def _part_is_whole(reply: Reply) -> bool:
    if "file" not in reply:
        return True
    try:
        found = part_checksum(checksum_of(reply["file"]), checksum_of(reply["pairs"]))
    except OSError:
        return False
    return found == reply["checksum"]
