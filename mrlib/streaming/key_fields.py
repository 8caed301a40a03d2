"""Hadoop's ways with keys: its hashes, and its sorting and partitioning by fields.

Both KeyFieldBasedComparator and KeyFieldBasedPartitioner take options like those of the Unix
`sort`.  Each -k picks a stretch of the key:

    -k2,2nr     field 2, as a number, in reverse
    -k1.3,1.6   bytes 3 to 6 of field 1
    -k2         from field 2 to the end

Courses rely on which part a key goes to, so the hashes are exactly Java's.
"""

import re
from array import array
from collections.abc import Iterable
from decimal import Decimal
from typing import Any, NamedTuple

from mrlib.base.errors import ConfigError

_POSITIONS = re.compile(r"(\d+)(?:\.(\d+))?([nr]*)(?:,(\d+)(?:\.(\d+))?([nr]*))?")
_NUMBER = re.compile(rb"(-?)(\d*)(\.\d*|.?)", re.DOTALL)  # a sign, digits, and what follows them
_COMPLEMENT = bytes(range(255, -1, -1))


def text_hash(key: bytes) -> int:
    """The hash of Hadoop's Text, by which keys are dealt out unless -partitioner is given."""
    return _java_hash(array("b", key), start=1)


def _java_hash(units: Iterable[int], start: int = 0) -> int:
    code = start
    for unit in units:
        code = (31 * code + unit) & 0x7FFFFFFF  # Hadoop drops the sign's bit in the end anyway
    return code


class Stretch(NamedTuple):
    """One -k.  Fields and bytes count from 1, and an end of 0 is the last there is."""

    first_field: int = 1
    first_byte: int = 1
    last_field: int = 0
    last_byte: int = 0
    letters: str = ""  # n for numeric, r for reverse


class KeyFields(NamedTuple):
    separator: bytes
    stretches: tuple[Stretch, ...]

    @classmethod
    def parse(cls, options: str, separator: bytes) -> "KeyFields":
        """Read the options as Hadoop does: it passes over any word that it does not know."""
        stretches = []
        for_all = ""
        words = iter(options.split())
        for word in words:
            if word in ("-n", "-r", "-nr"):
                for_all += word[1:]
            elif word.startswith("-k"):
                positions = word[2:] or next(words, "")  # as in -k2,2 or in -k 2,2
                if positions:
                    stretches.append(_stretch(positions))
        if options and not stretches:
            stretches.append(Stretch())
        stretches = [each._replace(letters=each.letters or for_all) for each in stretches]
        return cls(separator, tuple(stretches))

    def rank(self, key: bytes) -> tuple[Any, ...]:
        """Return a tuple that sorts as Hadoop's comparator would sort the key."""
        rank: list[Any] = []
        for stretch, text in zip(self.stretches, self._texts(key), strict=True):
            is_reversed = "r" in stretch.letters
            if text is None:  # What is missing is less than anything.
                rank += [1 if is_reversed else -1]
            elif "n" in stretch.letters:
                rank += [0, *_number_rank(text, is_reversed)]
            elif is_reversed:
                # The last character is greater than any byte, so that "ab" comes before "a".
                rank += [0, text.translate(_COMPLEMENT).decode("latin-1") + "\u0100"]
            else:
                rank += [0, text]
        return tuple(rank)

    def hash(self, key: bytes) -> int:
        """The hash of Hadoop's KeyFieldBasedPartitioner."""
        string = key.decode("utf-8", "replace")
        if not self.stretches:  # It is then the hash of Java's String, which holds UTF-16.
            return _java_hash(array("H", string.encode("utf-16"))[1:])
        texts = filter(None, self._texts(string.encode()))
        return _java_hash(array("b", b"".join(texts)))

    def _texts(self, key: bytes) -> list[bytes | None]:
        """Return each stretch of a key, or None for one that it does not have."""
        lengths = [len(field) for field in key.split(self.separator)]
        starts = [0]
        for length in lengths[:-1]:
            starts.append(starts[-1] + length + len(self.separator))
        texts: list[bytes | None] = []
        for stretch in self.stretches:
            start = len(key)
            if stretch.first_field <= len(starts):
                start = starts[stretch.first_field - 1] + stretch.first_byte - 1
            end = len(key)
            if 0 < stretch.last_field <= len(starts):
                last = stretch.last_field - 1
                end = starts[last] + (stretch.last_byte or lengths[last])
            texts.append(key[start:end] if start < len(key) else None)
        return texts


def _stretch(positions: str) -> Stretch:
    match = _POSITIONS.fullmatch(positions)
    if not match or not int(match[1]) or not int(match[2] or 1):
        raise ConfigError(
            f"-k{positions} is not of the form -kFIELD[.BYTE][nr][,FIELD[.BYTE][nr]], as -k2,2nr "
            "is. Fields count from 1."
        )
    first_field, first_byte, letters, last_field, last_byte, more_letters = match.groups("")
    return Stretch(
        first_field=int(first_field),
        first_byte=int(first_byte or 1),
        last_field=int(last_field or 0),
        last_byte=int(last_byte or 0),
        letters=letters + more_letters,
    )


def _number_rank(text: bytes, is_reversed: bool) -> tuple[Decimal, int]:
    """Hadoop reads as much of a decimal number as there is, so 1e3 is 1, and a word is 0."""
    match = _NUMBER.match(text)
    assert match  # the pattern accepts any text
    sign, digits, rest = match.groups()
    tie_break = 0
    if rest.startswith(b"."):
        digits += rest
    elif rest:  # Between equal numbers, it goes by the byte that follows.
        tie_break = rest[0]
    number = Decimal(f"0{digits.decode()}")
    if bool(sign) != is_reversed:
        return number.copy_negate(), -tie_break
    return number, tie_break
