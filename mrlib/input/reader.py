"""A mapper's input: the records of its split, one piece after another.

The Reader gives each piece to its document's format, which finds the records.  It
also answers for the record that is being mapped: what to call it in a message, and how
much of the split lies before it.  And it keeps the list of the bad records that were
skipped (section 4.6 of the paper), whether a format or `map` found them bad.

Our master's pieces have byte offsets.  A piece that is written by hand may have only a
file, and perhaps a first and a last line.  Then the file is read from its top.
"""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import IO, Any, NamedTuple

from mrlib.base.errors import MapReduceError
from mrlib.base.kinds import InputFormat
from mrlib.base.notes import Skipped
from mrlib.base.options import Options
from mrlib.base.progress import Progress
from mrlib.base.records import Struct
from mrlib.base.wording import brief
from mrlib.input import formats, json_formats, text
from mrlib.input.documents import Document, not_text
from mrlib.input.formats import Format, Record
from mrlib.input.pieces import Piece, PieceFile
from mrlib.input.stored_pairs import Pairs

# Given a split, it yields a file for each piece in turn, positioned at the piece's start.
Open = Callable[[list[Struct]], Iterator[IO[bytes]]]

_FORMATS: dict[InputFormat, type[Format]] = {
    InputFormat.LINES: formats.Lines,
    InputFormat.FILE: formats.File,
    InputFormat.JSON: json_formats.Json,
    InputFormat.JSONL: json_formats.JsonLines,
    InputFormat.PATH: formats.Paths,
    InputFormat.CHUNKS: formats.Chunks,
    InputFormat.BYTES: formats.Stream,
    InputFormat.UNCUT_BYTES: formats.Stream,
}

# How text.MARK looks in the ascii() of a value, however deep in lists and dicts it is.
_ESCAPED_MARK = ascii(text.MARK).strip("'")


def format_of(document: Document, options: Options) -> Format:
    if document.is_typed:
        return Pairs(document, options)
    if options.input_format == InputFormat.CSV:
        from mrlib.input.tables import Csv  # here, so that other jobs' workers start sooner

        return Csv(document, options)
    return _FORMATS[options.input_format](document, options)


def open_in_place(split: list[Struct]) -> Iterator[IO[bytes]]:
    """An Open for a mapper that can see the input's own files."""
    for piece in split:
        if not os.path.isfile(piece["file"]):
            raise MapReduceError(
                f"A mapper cannot see the file {piece['file']}. Was it removed? On a cluster, "
                "storage=files and input_format=path need a shared file system."
            )
        with open(piece["file"], "rb") as file:
            file.seek(int(piece.get("start", 0)))
            yield file


class _Reading(NamedTuple):
    """The piece that is being read.  It is one object, so status() never sees half a change."""

    piece: Piece
    format: Format
    file: PieceFile
    number: int  # in the split, from 0
    bytes_before: int  # in the earlier pieces


class Reader:
    """The records of one split.  A method that takes a record wants the one being mapped."""

    def __init__(self, options: Options, progress: Progress) -> None:
        self.skipped: list[Skipped] = []
        self.rejected = 0  # of those, how many `map` never saw
        self._options = options
        self._progress = progress
        self._reading: _Reading | None = None
        self._first_line = 1  # these two are for a piece that is written by hand
        self._last_line = math.inf
        self._described: tuple[Record | None, str] = None, ""
        self._line_described = 0

    @property
    def format(self) -> Format:
        """The format of the piece that is being read."""
        assert self._reading
        return self._reading.format

    @property
    def piece(self) -> Piece:
        assert self._reading
        return self._reading.piece

    # Reading.

    def records(self, split: list[Struct], open_pieces: Open) -> Iterator[Record]:
        # Unlike `yield from`, chain runs no Python code for each record.
        return chain.from_iterable(self._records_by_piece(split, open_pieces))

    def _records_by_piece(
        self, split: list[Struct], open_pieces: Open
    ) -> Iterator[Iterable[Record]]:
        self._progress.bytes_done = self.bytes_done
        bytes_before = 0
        files = open_pieces(split)
        for number, (struct, file) in enumerate(zip(split, files, strict=True)):
            has_offsets = "end" in struct
            if has_offsets:
                piece = Piece.from_struct(struct)
                self._first_line, self._last_line = 1, math.inf
            else:
                piece = self._whole_document(struct, file)
                self._first_line = int(struct.get("first_line", 1))
                self._last_line = float(struct.get("last_line", math.inf))
            format = format_of(piece.document, self._options)
            source = PieceFile(file, piece, self._progress.advance)
            self._line_described = piece.start_line + 1
            self._reading = _Reading(piece, format, source, number, bytes_before)
            records = format.read(source, piece, self._reject)
            if not has_offsets:
                records = self._on_wanted_lines(records)
            if self._options.skip_bad_records:
                records = self._decodable(records)
            yield records

            # All of them have been mapped by now.
            if piece.checksums:
                source.read_to_end()  # the checksum is compared at the last byte
            bytes_before += piece.size

    def _whole_document(self, struct: Struct, file: IO[bytes]) -> Piece:
        """Do the master's part for a piece that is written by hand."""
        path = os.path.abspath(struct["file"])
        name = struct.get("name", os.path.basename(path))
        document = Document(name, path, os.path.getsize(path))
        problem = not_text(document)
        if problem and self._options.input_format != InputFormat.PATH:
            raise MapReduceError(problem)
        piece = Piece.whole(document)
        if self._options.input_format == InputFormat.CSV:
            header = format_of(document, self._options).preface(file)
            piece = piece._replace(preface=header)
            file.seek(0)
        return piece

    def _on_wanted_lines(self, records: Iterable[Record]) -> Iterator[Record]:
        for record in records:
            line, _, _ = record
            if line > self._last_line:
                return
            if line >= self._first_line:
                yield record

    # The record that is being mapped.  status() calls these from another thread.

    def name(self, record: Record) -> str:
        """Name a record for people, as in "line 7 of a.txt"."""
        line, _, _ = record
        return self.format.name(line, self.format.last_line(record))

    def identify(self, record: Record) -> str:
        """Name a record for programs, by its piece and its line, as in "0:7".

        It is the same in every attempt, and no other record of the split has it.  name()
        does not promise that: two lists of items both have an "item 0".
        """
        assert self._reading
        line, _, _ = record
        return f"{self._reading.number}:{line}"

    def describe(self, record: Record) -> str:
        """Name a record and show its start, in words that can follow "map failed"."""
        described, words = self._described
        if record is not described:  # status() asks again and again, and a large record takes long
            words = ": ".join(filter(None, [f"on {self.name(record)}", self.format.show(record)]))
            self._described = record, words
            self._line_described = record[0]
        return words

    def bytes_done(self) -> int:
        """Estimate how many of the split's bytes lie before the record that was last described."""
        if self._reading is None:
            return 0
        piece, format, file, _, bytes_before = self._reading
        return bytes_before + format.bytes_done(file, piece, self._line_described)

    def advice_on(self, error: BaseException) -> str:
        """Say what in the input may have made `map` raise, if anything."""
        if self._reading and isinstance(error, KeyError):
            return self.format.advice_on_key_error
        return ""

    # Bad records.

    def skip(self, first: int, last: int, record: Any, error: str) -> bool:
        """Note a bad record on these lines.  Return False if no more may be skipped."""
        if len(self.skipped) >= self._options.skip_bad_records:
            return False
        file = self.format.document.name
        place = self.format.name(first, last)
        self.skipped.append(Skipped(file, first, last, place, brief(record), error))
        return True

    def _reject(self, first: int, last: int, record: str, problem: str) -> None:
        """Skip a record that cannot be read, or stop the task if it may not be skipped."""
        if not self._first_line <= first <= self._last_line:
            return  # it is another task's
        self.rejected += 1
        if not self.skip(first, last, record, problem):
            place = self.format.name(first, last)
            advice = over_limit(self._options)
            raise MapReduceError(f"Cannot read {place}: {brief(record)}\n{problem}\n{advice}")

    def _decodable(self, records: Iterable[Record]) -> Iterator[Record]:
        """Reject the records in which the decoder has left its mark, and yield the rest."""
        format = self.format
        encoding = self._options.encoding.removesuffix("-sig")
        for record in records:
            if format.has_junk:
                line, _, value = record
                if _ESCAPED_MARK in ascii(value):
                    shown = str(value).replace(text.MARK, "\ufffd")
                    last_line = format.last_line(record)
                    self._reject(line, last_line, shown, f"It is not {encoding} text.")
                    continue
            yield record


def over_limit(options: Options) -> str:
    """Say why a bad record was not skipped."""
    if limit := options.skip_bad_records:
        return f"That is one bad record more than skip_bad_records={limit} allows."
    return "If only a few records are like this, and may be left out, set skip_bad_records."
