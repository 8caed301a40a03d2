"""Input formats: where a document may be cut, and which records a piece of it holds.

A format has two halves, which run in different processes.  The master calls scan(),
which covers a document with pieces and holds none of its records.  A mapper calls
read() on one piece.

    Format              a document goes whole to one mapper
        File            its text is the record
            Json        (json_formats.py)
        Paths           its Path is the record
        Pairs           (stored_pairs.py)
        Lines           a document is cut between lines, and a line is a record
            Chunks      many lines are one record, for a plain function
            Stream      a whole piece is one record, for a command
            JsonLines   (json_formats.py)
            Csv         (tables.py)
"""

import codecs
import io
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, count, repeat
from pathlib import Path
from typing import IO, Any

from mrlib.base.errors import MapReduceError
from mrlib.base.kinds import InputFormat
from mrlib.base.options import Options
from mrlib.base.wording import brief, shorten
from mrlib.input import scanning, text
from mrlib.input.compression import is_compressed, open_bytes
from mrlib.input.documents import Document
from mrlib.input.pieces import Checksums, Piece, PieceFile, changed, name_lines
from mrlib.input.scanning import Straddles
from mrlib.input.text import TextBlock

# A line's number, and the key and value for map.  It is a plain tuple, so zip() can make it.
Record = tuple[int, Any, Any]

# It is given a malformed record's first and last line, its text, and what is wrong.
# It raises, or else the record is to be skipped.
Reject = Callable[[int, int, str, str], None]

# A piece, after the offset of its middle, which decides the split that it goes to.
Placed = tuple[float, Piece]


class Format(ABC):
    """How one document is cut and read."""

    has_many_lines = False  # in one record, which is a text

    def __init__(self, document: Document, options: Options) -> None:
        self.document = document
        self.options = options
        self.has_junk = False  # read() has met bytes that do not decode
        self.advice_on_key_error = ""  # read() may know why `map` would look for a key in vain

    # The master's half.

    def scan(self, file: IO[bytes], straddles: Straddles) -> Iterator[Placed]:
        """Cover the document with pieces, in order.  Here, one piece is all of it."""
        preface = self.preface(file)
        source = self._from_the_top(file)
        source.read_to_end()
        checksums = Checksums(0, source.checksum)
        piece = Piece.whole(self.document)._replace(preface=preface, checksums=checksums)
        yield self.document.size / 2, piece

    def preface(self, file: IO[bytes]) -> Any:
        """Look at the top of the document, and refuse it if it is plainly of another kind.

        Return what a mapper must know of the document to start in its middle.
        """
        return None

    def _from_the_top(self, file: IO[bytes]) -> PieceFile:
        file.seek(0)
        return PieceFile(file, Piece.whole(self.document))

    # The mapper's half.

    @abstractmethod
    def read(self, file: PieceFile, piece: Piece, reject: Reject) -> Iterable[Record]:
        """Give the records of a piece."""

    def last_line(self, record: Record) -> int:
        line, _, value = record
        if self.has_many_lines:
            line += value.count("\n", 0, -1)  # a line end at the very end starts no line
        return line

    def bytes_done(self, file: PieceFile, piece: Piece, line: int) -> int:
        """Estimate how many of a piece's bytes lie before a line that is being mapped."""
        if piece.end_line is None:
            return file.tell() - piece.start
        # The file's position runs a block ahead of `map`, so go by the lines where we can.
        lines_done = line - 1 - piece.start_line
        return piece.size * lines_done // max(piece.end_line - piece.start_line, 1)

    def name(self, first: int, last: int) -> str:
        """Say which records are on these lines, for a message."""
        return name_lines(self.document.name, first, last)

    def show(self, record: Record) -> str:
        """Return the start of a record, for people."""
        _, _, value = record
        return brief(value)

    def origin(self, record: Record) -> str:
        """Name a record and show it, for --explain."""
        line, _, _ = record
        name = self.name(line, line)
        if name == name_lines(self.document.name, line, line):
            name = f"{self.document.name}:{line}"
        return f"{name}: {shorten(self.show(record), 100)}"

    def _text(self, file: PieceFile, piece: Piece) -> Iterator[TextBlock]:
        for block in text.read_text(file, piece, self.options):
            if text.MARK in block.text:
                self.has_junk = True
            yield block


class Lines(Format):
    """A record is one line."""

    # The master's half.

    def scan(self, file: IO[bytes], straddles: Straddles) -> Iterator[Placed]:
        if not self.can_cut():
            yield from super().scan(file, straddles)
            return
        whole = Piece.whole(self.document)._replace(preface=self.preface(file))
        blocks = scanning.short_blocks(self._from_the_top(file))
        for piece in scanning.small_pieces(whole, blocks, straddles, self.ends_record):
            yield (piece.start + piece.end) / 2, piece

    def preface(self, file: IO[bytes]) -> Any:
        # Report a wrong encoding now, before later mappers see its nonsense.  A small file
        # is left to its mapper, unless a NUL hints at UTF-16.
        if self.document.size > text.BLOCK or b"\0" in file.read(text.BLOCK):
            source, whole = self._from_the_top(file), Piece.whole(self.document)
            next(text.read_text(source, whole, self.options, finishes_lines=False), None)
        return None

    def can_cut(self) -> bool:
        """Tell whether a reader can find a line end in the bytes, and start after it."""
        encoding = codecs.lookup(self.options.encoding).name
        # In these encodings, what a byte means depends on the bytes before it.
        has_state = encoding.startswith(("iso2022", "hz", "utf-7"))
        has_plain_line_ends = b"\r\n".decode(encoding, "ignore") == "\r\n"
        return has_plain_line_ends and not has_state and not is_compressed(self.document)

    def ends_record(self, lines: bytes) -> bool:
        """Given all the bytes in turn, tell whether the document may be cut after these."""
        return lines.endswith((b"\n", b"\r"))

    # The mapper's half.

    def read(self, file: PieceFile, piece: Piece, reject: Reject) -> Iterable[Record]:
        # With chain and zip, no Python code runs for a line, but only for a block.
        lines = chain.from_iterable(map(_bare_lines, self._text(file, piece)))
        return zip(count(piece.start_line + 1), repeat(self.document.name), lines)


def _bare_lines(block: TextBlock) -> list[str]:
    return block.text.removesuffix("\n").split("\n")


def split_chunk(chunk: str) -> list[str]:
    """Split text after each "\\n", and not also at the form feeds that splitlines() would."""
    return io.StringIO(chunk).readlines()


class Chunks(Lines):
    """A record is a block of lines with their line ends: what a plain function maps."""

    has_many_lines = True

    def read(self, file: PieceFile, piece: Piece, reject: Reject) -> Iterator[Record]:
        name = self.document.name
        for block in self._text(file, piece):
            if self.options.skip_bad_records:  # a bad line must not take its neighbours with it
                yield from zip(count(block.first_line), repeat(name), split_chunk(block.text))
            else:
                yield block.first_line, name, block.text


class Stream(Lines):
    """What a command reads.  The one record is a whole piece, as an iterator of bytes."""

    SMALL = 10 * 2**20  # scripts for Hadoop expect to see such a file whole
    _bytes_given = 0  # to the command

    def preface(self, file: IO[bytes]) -> None:
        """A command gets its bytes undecoded, so its lines must end as they do in ASCII."""
        with open_bytes(self._from_the_top(file), self.document) as data:
            top = data.read(20)
        has_a_mark = top.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE))
        if has_a_mark or text.starts_with_nuls(top.decode("latin-1")):
            raise MapReduceError(
                f"{self.document.name}, line 1: it starts with NUL bytes, or with the mark of "
                "UTF-16 or UTF-32. A command needs plain lines, so save it as UTF-8 with no NULs."
            )

    def can_cut(self) -> bool:
        may_be_cut = self.options.input_format == InputFormat.BYTES
        return may_be_cut and self.document.size > self.SMALL and not is_compressed(self.document)

    def read(self, file: PieceFile, piece: Piece, reject: Reject) -> Iterator[Record]:
        self._piece = piece
        yield piece.start_line + 1, self.document.path, self._bytes(file)

    def _bytes(self, file: PieceFile) -> Iterator[bytes]:
        """Yield whole lines, each with a plain LF at its end and no byte order mark before it."""
        with open_bytes(file, self.document) as data:
            reader = io.TextIOWrapper(data, "latin-1")  # which has a character for each byte
            for lines in text.whole_lines(reader, lambda _: f"A line of {self.document.name}"):
                if "\xef\xbb\xbf" in lines:
                    lines = re.sub("(?m)^(\xef\xbb\xbf)+", "", lines)
                if lines:  # A shell's `while read` would lose an unfinished last line.
                    yield lines.encode("latin-1").removesuffix(b"\n") + b"\n"
                self._bytes_given += len(lines)

    def bytes_done(self, file: PieceFile, piece: Piece, line: int) -> int:
        if is_compressed(self.document):
            return file.tell() - piece.start
        return self._bytes_given

    def name(self, first: int, last: int) -> str:
        return str(self._piece)

    def show(self, record: Record) -> str:
        return ""

    def origin(self, record: Record) -> str:
        return f"somewhere in {self._piece}"  # Nobody knows which line made a command write.


class File(Format):
    """A record is a document's whole text."""

    has_many_lines = True

    def preface(self, file: IO[bytes]) -> None:
        if self.document.size > text.LINE_LIMIT:
            raise text.too_long(self.document.name)

    def read(self, file: PieceFile, piece: Piece, reject: Reject) -> Iterator[Record]:
        yield 1, self.document.name, self._whole_text(file, piece)

    def _whole_text(self, file: PieceFile, piece: Piece) -> str:
        parts = []
        size = 0
        for block in self._text(file, piece):
            parts.append(block.text)
            size += len(block.text)
            if size > text.LINE_LIMIT:  # preface() saw only the compressed size
                raise text.too_long(self.document.name)
        return "".join(parts)


class Paths(Format):
    """A record is a document's Path.  Only `map` opens it, so its times stand for a checksum."""

    def scan(self, file: IO[bytes], straddles: Straddles) -> Iterator[Placed]:
        piece = Piece.whole(self.document)._replace(preface=self._stamp())
        yield self.document.size / 2, piece

    def read(self, file: PieceFile, piece: Piece, reject: Reject) -> Iterator[Record]:
        yield 1, self.document.name, Path(self.document.path)
        # By now `map` has read the file.  A piece that was written by hand has no stamp.
        if piece.preface is not None and piece.preface != self._stamp():
            raise changed(self.document)

    def _stamp(self) -> str:
        status = os.stat(self.document.path)
        return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"

    def name(self, first: int, last: int) -> str:
        return self.document.name
