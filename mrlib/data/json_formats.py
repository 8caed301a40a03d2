"""The two JSON formats: `json`, where a document is one value, and `jsonl`, where a line is.

It is easy to choose the wrong one, so each looks at what it cannot read, and says
whether the other would read it.  Neither reads several values that take many lines each.
"""

import json
import re
from collections.abc import Iterator
from itertools import count, islice, repeat
from typing import IO

from mrlib.base.errors import ConfigError, MapReduceError
from mrlib.data import text
from mrlib.data.formats import File, Lines, Record, Reject, Stretch
from mrlib.data.pieces import Piece, PieceFile

_NOT_JSON = (ValueError, RecursionError)  # the second is for a value that is nested too deeply
_NOT_SPACE = re.compile(r"[^ \t\n]")

_SEVERAL_VALUES = (
    "If the file holds several values, put [ and ] around them and commas between them, and use "
    "input_format=json. Or write each on one line, as `jq -c . FILE` does, and use "
    "input_format=jsonl."
)


class Json(File):
    """A document is one JSON value.  If that is an array, each element is a record."""

    _is_array = False  # if so, a record has its element's number in place of a line's

    def read(self, file: PieceFile, piece: Piece, reject: Reject) -> Iterator[Record]:
        source = self._whole_text(file, piece)
        try:
            value = json.loads(source)
        except _NOT_JSON as error:
            self._report(source, error, reject)
            return
        self._is_array = isinstance(value, list)
        values = value if self._is_array else [value]
        self.stretch = Stretch(piece.start, piece.end, lines=len(values))
        yield from zip(count(1), repeat(self.document.name), values)

    def _report(self, source: str, error: Exception, reject: Reject) -> None:
        """Refuse the document, or reject it as one bad record."""
        line, line_start = 1, 0
        if isinstance(error, json.JSONDecodeError):
            line = error.lineno
            line_start = source.rfind("\n", 0, error.pos) + 1
        problem = f"The file is not one JSON value. {error}."

        if any(_value_spans(source)):  # it starts well, so skipping it would lose sound values
            advice = _SEVERAL_VALUES
            if _each_value_has_its_line(source):
                advice = "If each line is a value of its own, use input_format=jsonl."
            raise MapReduceError(f"{self.document.name}, line {line}: {problem} {advice}") from None
        shown, _, _ = source[line_start : line_start + 200].partition("\n")
        reject(line, line, shown, f"{problem} The whole file counts as one record.")

    def last_line(self, record: Record) -> int:
        number, _, _ = record
        return number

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
        blocks = self._decode_from_the_top(file)
        top = next(blocks).lstrip("\ufeff \t\n")
        first_line, line_end, _ = top.partition("\n")
        if not line_end or any(_value_spans(first_line)) or self.document.size > text.LINE_LIMIT:
            return

        source = top + "".join(islice(blocks, text.LINE_LIMIT // text.BLOCK))
        first_value = next(_value_spans(source), None)
        if first_value is None:
            return  # the first line is just a bad record
        if _NOT_SPACE.search(source, first_value.stop):
            raise ConfigError(
                f"{self.document.name} starts with a JSON value on many lines, and more follows "
                f"it. {_SEVERAL_VALUES}"
            )
        raise ConfigError(
            f"{self.document.name} is one JSON value on many lines, and not a value on "
            "each line. Use input_format=json."
        )

    def read(self, file: PieceFile, piece: Piece, reject: Reject) -> Iterator[Record]:
        for number, name, line in super().read(file, piece, reject):
            try:
                # Files that were joined with cat may have a byte order mark on any line.
                value = json.loads(line.removeprefix("\ufeff"))
            except _NOT_JSON as error:
                if line.strip():
                    reject(number, number, line, _problem_with_line(error))
            else:
                yield number, name, value


def _problem_with_line(error: Exception) -> str:
    cause = str(error)
    if isinstance(error, json.JSONDecodeError):  # whose own text would always say "line 1"
        cause = f"{error.msg}: column {error.colno} (char {error.pos})"
    return (
        f"Each line must be one JSON value. {cause}. "
        "A file whose values take several lines needs input_format=json."
    )


def _value_spans(source: str) -> Iterator[range]:
    """Yield where each JSON value in a text is, until the text ends or something else comes."""
    decoder = json.JSONDecoder()
    end = 0
    while next_character := _NOT_SPACE.search(source, end):
        start = next_character.start()
        try:
            _, end = decoder.raw_decode(source, start)
        except _NOT_JSON:
            return
        yield range(start, end)


def _each_value_has_its_line(source: str) -> bool:
    """Tell whether the values at the start of a text are laid out as JSON Lines."""
    for span in _value_spans(source):
        line_end = source.find("\n", span.start)
        if line_end == -1:
            line_end = len(source)
        if line_end < span.stop or _NOT_SPACE.search(source, span.stop, line_end):
            return False
    return True
