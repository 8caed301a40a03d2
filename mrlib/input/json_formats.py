"""The two JSON formats: `json`, where a document is one value, and `jsonl`, where a line is.

It is easy to choose the wrong one, so the error of each describes both.
"""

import json
from collections.abc import Iterator
from itertools import count, islice, repeat
from typing import IO

from mrlib.base.errors import ConfigError, MapReduceError
from mrlib.input import text
from mrlib.input.formats import File, Lines, Record, Reject
from mrlib.input.pieces import Piece, PieceFile

_NOT_JSON = (ValueError, RecursionError)  # the second is for a value that is nested too deeply
_WHICH_FORMAT = (
    "Use input_format=json for a file that is one value, and input_format=jsonl for a value on "
    "each line. For several values of many lines each, `jq -c . FILE` puts each on one line."
)


class Json(File):
    """A document is one JSON value.  If that is an array, each element is a record."""

    has_many_lines = False
    _is_array = False  # if so, a record has its element's number in place of a line's

    def read(self, file: PieceFile, piece: Piece, reject: Reject) -> Iterator[Record]:
        source = self._whole_text(file, piece)
        try:
            value = json.loads(source)
        except _NOT_JSON as error:
            line = getattr(error, "lineno", 1)
            problem = f"The file is not one JSON value. {error}. {_WHICH_FORMAT}"
            if _starts_with_a_value(source.lstrip()):  # Skipping it would lose that good one.
                raise MapReduceError(f"{self.document.name}, line {line}: {problem}") from None
            shown = source.split("\n", line)[line - 1]
            reject(line, line, shown, f"{problem} The whole file counts as one record.")
            return
        self._is_array = isinstance(value, list)
        values = value if self._is_array else [value]
        yield from zip(count(1), repeat(self.document.name), values)

    def name(self, first: int, last: int) -> str:
        if self._is_array:
            return f"element {first} of {self.document.name}"
        return super().name(first, last)


class JsonLines(Lines):
    """A record is the JSON value on one line.  Blank lines are passed over."""

    def preface(self, file: IO[bytes]) -> None:
        """Refuse a document whose first value takes many lines.

        A few of those lines would parse by chance, and skip_bad_records would keep them.
        """
        whole = self._text(self._from_the_top(file), Piece.whole(self.document))
        blocks = (block.text for block in whole)
        source = next(blocks, "").lstrip()
        first_line, _, _ = source.partition("\n")
        if _starts_with_a_value(first_line):
            return
        source += "".join(islice(blocks, text.LINE_LIMIT // text.BLOCK))
        if _starts_with_a_value(source):
            raise ConfigError(
                f"{self.document.name} starts with a JSON value on many lines. {_WHICH_FORMAT}"
            )

    def read(self, file: PieceFile, piece: Piece, reject: Reject) -> Iterator[Record]:
        for number, name, line in super().read(file, piece, reject):
            try:
                value = json.loads(line)
            except _NOT_JSON as error:
                if line.strip():
                    reject(number, number, line, _problem_with_line(error))
            else:
                yield number, name, value


def _starts_with_a_value(source: str) -> bool:
    try:
        json.JSONDecoder().raw_decode(source)
    except _NOT_JSON:
        return False
    return True


def _problem_with_line(error: Exception) -> str:
    cause = str(error)
    if isinstance(error, json.JSONDecodeError):  # whose own text would always say "line 1"
        cause = f"{error.msg}: column {error.colno} (char {error.pos})"
    return f"Each line must be one JSON value. {cause}. {_WHICH_FORMAT}"
