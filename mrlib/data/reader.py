"""A mapper's input: the records of its split, their names in messages, and skipping bad ones."""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, takewhile
from typing import IO, Any

from mrlib.base.errors import MapReduceError, brief
from mrlib.base.options import Options
from mrlib.base.records import Struct
from mrlib.data import formats, text
from mrlib.data.documents import Document, not_text
from mrlib.data.formats import Lines, Record
from mrlib.data.pieces import Piece, PieceFile

# Given a split, it yields a file for each piece in turn, positioned at the piece's start.
Open = Callable[[list[Struct]], Iterator[IO[bytes]]]

_FORMATS = {
    "lines": Lines,
    "file": formats.File,
    "json": formats.Json,
    "jsonl": formats.JsonLines,
    "path": formats.Paths,
    "chunks": formats.Chunks,  # for plain functions
    "bytes": formats.Stream,  # for commands
}


def format_of(document: Document, options: Options) -> Lines:
    if document.is_typed:
        return formats.Pairs(document, options)
    if options.input_format == "csv":
        from mrlib.data.tables import Csv

        return Csv(document, options)
    return _FORMATS[options.input_format](document, options)


def open_in_place(split: list[Struct]) -> Iterator[IO[bytes]]:
    for piece in split:
        if not os.path.isfile(piece["file"]):
            raise MapReduceError(
                f"A mapper cannot see the file {piece['file']}. Was it removed? On a cluster, "
                "storage=files and input_format=path need a shared file system."
            )
        with open(piece["file"], "rb") as file:
            file.seek(int(piece.get("start", 0)))
            yield file


class Reader:
    format: Lines  # of the piece that is being read

    def __init__(self, options: Options, advance: Callable[[int], None]) -> None:
        self.skipped: list[dict[str, Any]] = []
        self.rejected = 0  # of those, how many `map` never saw
        self._options = options
        self._advance = advance
        self._wanted = 1, math.inf  # lines
        self._described: tuple[Record | None, str] = None, ""

    def records(self, split: list[Struct], open_pieces: Open) -> Iterator[Record]:
        pieces = zip(split, open_pieces(split), strict=True)
        return chain.from_iterable(chain.from_iterable(self._read(*piece) for piece in pieces))

    def _read(self, struct: Struct, file: IO[bytes]) -> Iterator[Iterable[Record]]:
        if "end" in struct:
            piece = Piece.from_struct(struct)
            self.format = format_of(piece.document, self._options)
        else:
            piece = self._whole_document(struct, file)
        source = PieceFile(file, piece, self._advance)
        records = self.format.read(source, piece, self._reject)
        if "end" not in struct:
            first, last = self._wanted
            records = (r for r in takewhile(lambda r: r[0] <= last, records) if r[0] >= first)
        yield self._decodable(records) if self._options.skip_bad_records else records
        if piece.checksums:
            source.read_to_end()

    def _whole_document(self, struct: Struct, file: IO[bytes]) -> Piece:
        """Prepare for a piece that gives no byte offsets: read from the top, and count lines."""
        path = os.path.abspath(struct["file"])
        document = Document(struct.get("name", os.path.basename(path)), path, os.path.getsize(path))
        if (problem := not_text(document)) and self._options.input_format != "path":
            raise MapReduceError(f"{problem}.")
        self.format = format_of(document, self._options)
        preface = self.format.preface(file) if self._options.input_format == "csv" else None
        file.seek(0)
        last = int(struct["last_line"]) if "last_line" in struct else math.inf
        self._wanted = int(struct.get("first_line", 1)), last
        return Piece.whole(document)._replace(preface=preface)

    def _decodable(self, records: Iterable[Record]) -> Iterator[Record]:
        for record in records:
            if self.format.has_junk and ascii(text.MARK)[1:-1] in ascii(record[2]):
                shown = str(record[2]).replace(text.MARK, "\ufffd")
                problem = f"It is not {self._options.encoding.removesuffix('-sig')} text."
                self._reject(record[0], self.format.last_line(record), shown, problem)
            else:
                yield record

    def name(self, record: Record) -> str:
        return self.format.name(record[0], self.format.last_line(record))

    def describe(self, record: Record) -> str:
        _, key, value = record
        if self._options.input_format == "bytes":
            return f"on {self.name(record)}"
        last, words = self._described
        if record is not last:  # status() asks again and again, and a large record takes long
            shown = (key, value) if self.format.document.is_typed else value
            words = f"on {self.name(record)}: {brief(shown)}"
            self._described = record, words
        return words

    def skip(self, first: int, last: int, record: Any, error: str) -> bool:
        """Note a bad record.  Return False if it is one more than may be skipped."""
        if len(self.skipped) >= self._options.skip_bad_records:
            return False
        where = {"file": self.format.document.name, "line": first, "last": last}
        place = self.format.name(first, last)
        self.skipped.append({**where, "place": place, "record": brief(record), "error": error})
        return True

    def _reject(self, first: int, last: int, record: str, problem: str) -> None:
        if not self._wanted[0] <= first <= self._wanted[1]:
            return
        self.rejected += 1
        if not self.skip(first, last, record, problem):
            place, advice = self.format.name(first, last), over_limit(self._options)
            raise MapReduceError(f"Cannot read {place}: {brief(record)}\n{problem}\n{advice}")


def over_limit(options: Options) -> str:
    if limit := options.skip_bad_records:
        return f"That is one bad record more than skip_bad_records={limit} allows."
    return "If only a few records are like this, and may be left out, set skip_bad_records."
