"""What a task depended on outside its program: files, folders and environment variables.

We learn of those in two ways, since each misses some:

    what its code names    Each string is looked up at the launch: see shipping/lookups.py.
    what it opened         The worker noted that, whatever the name: see worker/reads.py.

A path that a task has computed may be one of its records, and may be private.  So it is never
put into words here, since those are published in the job's log.
"""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from mrlib.application.audit import is_in_any
from mrlib.shipping.digests import digest
from mrlib.shipping.lookups import (
    environment_named,
    listing_of,
    possible_names,
    signature_of_file,
)
from mrlib.worker.reads import MOST_PATHS, Reads


@dataclass
class Named:
    """A file or a folder that a phase's code names."""

    path: str
    signature: str = ""  # of a file, or of a folder that has too many names to keep
    listing: dict[str, int] = field(default_factory=dict)


def environment_digests(strings: Iterable[str]) -> dict[str, str | None]:
    found = environment_named(possible_names(strings))
    return {f"the environment variable {name}": digest(found[name]) for name in sorted(found)}


def look_up_paths(
    names: Mapping[str, str], folders: Iterable[str], left_out: Collection[str]
) -> dict[str, Named]:
    """Return what some strings name, under the words for each.

    `names` has the words for each string.  A relative path may start at any of the folders.
    """
    found = {}
    paths_seen = set(left_out)
    for number, folder in enumerate(folders):
        for name in sorted(possible_names(names)):
            path = os.path.abspath(os.path.join(folder, os.path.expanduser(name)))
            if path not in paths_seen and (named := _look_up(path, left_out)):
                paths_seen.add(path)
                where = f" in {folder}" if number else ""
                found[names[name] + where] = named
    return found


def _look_up(path: str, left_out: Collection[str]) -> Named | None:
    if signature := signature_of_file(path):
        return Named(path, signature)
    listing = listing_of(path)
    if listing is None:
        return None
    listing = _without(left_out, path, listing)
    if len(listing) > MOST_PATHS:
        return Named(path, str(digest(sorted(listing.items()))))
    return Named(path, "a folder", listing)


def _without(paths: Collection[str], folder: str, listing: dict[str, int]) -> dict[str, int]:
    return {name: listing[name] for name in listing if os.path.join(folder, name) not in paths}


def changes(
    before: Mapping[str, Named], now: Mapping[str, Named], tasks: list[Reads], output: str
) -> list[str]:
    """Say what is not known to be as it was for some finished tasks."""
    written = {output}  # What the job has written itself is no change.
    for reads in tasks:
        written.update(reads.written)
    found = []
    for words, named in {**before, **now}.items():
        is_the_same = _state(before.get(words), written) == _state(now.get(words), written)
        if not is_the_same and not is_in_any(named.path, written):
            found.append(f"{words} has changed")
    return found + sorted(set(_changes_to_what_was_read(tasks, written)))


def _state(named: Named | None, written: set[str]) -> tuple[str, dict[str, int]] | None:
    if named is None:
        return None
    return named.signature, _without(written, named.path, named.listing)


def _changes_to_what_was_read(tasks: list[Reads], written: set[str]) -> Iterator[str]:
    files: set[tuple[str, str]] = set()  # so that each is looked at once, however many read it
    for reads in tasks:
        files.update(reads.files.items())
        if not reads.is_whole:
            yield "what a task has read cannot be compared"
        elif reads.folder not in ("", os.getcwd()):
            yield "the working folder has changed"  # Here the same code may open other files.
        for folder, listing in reads.listings.items():
            present = listing_of(folder) or {}
            if _without(written, folder, listing) != _without(written, folder, present):
                yield "a folder that a task has listed has changed"
    for path, signature in files:
        if (signature_of_file(path) or "") != signature:
            yield "a file that a task has read has changed"
