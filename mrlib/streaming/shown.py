"""A command's keys and values as --watch and --explain show them: as the text that it printed."""

from typing import Any

from mrlib.application.methods import Wording
from mrlib.base.records import Pair
from mrlib.base.wording import shorten
from mrlib.streaming.habits import Habits


class AsText(Wording):
    """A command's data is shown as the text that it printed."""

    def __init__(self, habits: Habits) -> None:
        self._habits = habits

    def item(self, key_or_value: Any) -> str:
        return shorten(decoded(key_or_value or b"").removesuffix("\n"), 60)

    def value(self, value: Any) -> str:
        if isinstance(value, bytes):
            value = value.removeprefix(self._habits.to_reducer)
        return self.item(value)

    def pair(self, key: Any, value: Any) -> str:
        rest = self.value(value)
        separator = decoded(self._habits.from_mapper.separator) if rest else ""
        return self.item(key) + separator + rest

    def is_key(self, followed: Any, key: Any) -> bool:
        return decoded(key) == decoded(followed)

    def may_be_for(self, key: Any, pair: Pair) -> bool:
        """Nobody knows which input made a command write a line.  But it may start with the key."""
        first_field, rest = pair
        if rest is None:  # It has no tab, so another separator or a space may end its key.
            starts = decoded(key + self._habits.in_output), decoded(key + b" ")
            return self.is_key(key, first_field) or first_field.startswith(starts)
        return f"{first_field}\t{rest}\t".startswith(decoded(key + b"\t"))


def decoded(data: bytes | str) -> str:
    return data if isinstance(data, str) else data.decode("utf-8", "surrogateescape")
