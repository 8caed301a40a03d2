"""Habits: the few things in which two ways of running the same commands differ.

There is one mechanism for commands, in commands.py.  A plain Habits() is madoop's way, which
`--mapper` has.  hadoop.py makes Hadoop's, from the properties of `mapreduce streaming`.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple


class Fields(NamedTuple):
    """Where the key of a line ends: at the first separator, or at a later one."""

    separator: bytes = b"\t"
    in_key: int = 1  # how many fields the key has

    def split(self, line: bytes) -> tuple[bytes, bytes | None]:
        """Return a line's key and value.  With too few fields, all of the line is its key."""
        *key, value = line[:-1].split(self.separator, self.in_key)
        if len(key) < self.in_key:
            return line[:-1], None
        return self.separator.join(key), value


class Habits(NamedTuple):
    # Lines.
    separates_bare_keys: bool = False  # a key with no value still gets a separator after it
    from_mapper: Fields = Fields()
    to_reducer: bytes = b"\t"  # what stands between a key and its value
    from_reducer: Fields = Fields()
    in_output: bytes = b"\t"

    # Keys.  With None, they are sorted by their bytes, and dealt out by the toolkit's own hash.
    rank: Callable[[bytes], tuple[Any, ...]] | None = None
    hash: Callable[[bytes], int] | None = None

    # Processes.
    sees_only_what_was_sent: bool = False  # with -files, and the scripts that it names
    may_exit_with_any_status: bool = False
    any_error_line_is_progress: bool = False
    reducer_runs_with_no_input: bool = False  # though what it prints is then dropped
    properties: Mapping[str, str] | None = None  # Hadoop's, which commands get as variables
    variables: Mapping[str, str] = {}

    def after_key(self, value: bytes | None, separator: bytes) -> bytes:
        """Return the rest of a line, from the end of its key."""
        if value is None and not self.separates_bare_keys:
            return b"\n"
        return separator + (value or b"") + b"\n"
