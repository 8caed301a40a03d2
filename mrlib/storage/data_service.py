"""The Data Service: it hands out the input and gathers the output.

    FOLDER/mapper_store/<mapper>/<documentID>_<chunkID>    the input, divided
    FOLDER/uploads/<writer>.<form>                         what attempts sent
    FOLDER/output.<form>                                   the winners' uploads, joined

Workers name things by numbers and fixed words, never by paths.  Every call is
safe to repeat.
"""

import os
import re
import shutil
from pathlib import Path
from typing import Any

from mrlib.base.errors import MapReduceError, brief
from mrlib.base.names import SIDE_FILES
from mrlib.base.records import Struct
from mrlib.data.pieces import Piece, PieceFile
from mrlib.storage.services import TRANSFER, serve

FORMS = ("text", "pairs")  # of the output


class DataService:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        shutil.rmtree(folder / "mapper_store", ignore_errors=True)  # an earlier run's
        (folder / "uploads").mkdir(parents=True, exist_ok=True)

    def divide(self, split: list[Struct]) -> bool:
        """Copy each piece of a split from the input to the chunk that it names."""
        for struct in split:
            piece, path = Piece.from_struct(struct), self._chunk(struct["chunk"])
            path.parent.mkdir(parents=True, exist_ok=True)
            with open(piece.document.path, "rb") as file, open(path, "wb") as chunk:
                file.seek(piece.start)
                source: Any = PieceFile(file, piece)
                shutil.copyfileobj(source, chunk, TRANSFER)
        return True

    def fetch(self, chunks: list[str], offset: int) -> bytes:
        """Return some bytes of these chunks, laid end to end, from an offset in the first."""
        data = bytearray()
        for name in chunks:
            data += _read(self._chunk(name), int(offset), TRANSFER - len(data))
            offset = 0
            if len(data) == TRANSFER:
                break
        return bytes(data)

    def fetch_side_file(self, name: str, offset: int) -> bytes:
        """Return some bytes of a side file, or none at its end."""
        folders = (path / SIDE_FILES for path in (self._folder.parent, self._folder.parent.parent))
        for file in next(filter(Path.is_dir, folders)).glob("*/*"):
            if file.parent.name == name:
                return _read(file, int(offset), TRANSFER)
        raise MapReduceError(f"There is no side file {brief(name)}.")

    def upload(self, writer: str, form: str, offset: int, data: bytes) -> str:
        """Write some of an attempt's output, and return the file that holds it."""
        path = self._upload(writer, form)
        path.touch()
        with open(path, "r+b") as file:
            file.seek(int(offset))
            file.write(data)
        return str(path)

    def aggregate(self, writers: list[str]) -> list[str]:
        """Join the winners' uploads.  Their key ranges are in order, so the whole is sorted."""
        paths = [os.path.join(self._folder, f"output.{form}") for form in FORMS]
        for form, path in zip(FORMS, paths, strict=True):
            Path(path).unlink(missing_ok=True)  # an earlier run's may be linked to its output
            with open(path, "wb") as output:
                for writer in writers:
                    with open(self._upload(writer, form), "rb") as part:
                        shutil.copyfileobj(part, output, TRANSFER)
        return paths

    def _chunk(self, name: str) -> Path:
        return self._folder / "mapper_store" / _checked(name, r"\d+/\d+_\d+")

    def _upload(self, writer: str, form: str) -> Path:
        name = f"{_checked(writer, '[0-9a-f]+')}.{_checked(form, '|'.join(FORMS))}"
        return self._folder / "uploads" / name


def _checked(name: Any, pattern: str) -> str:
    if not isinstance(name, str) or not re.fullmatch(pattern, name):
        raise MapReduceError(f"The Data Service has no such name as {brief(name)}.")
    return name


def _read(path: Path, offset: int, size: int) -> bytes:
    with open(path, "rb") as file:
        file.seek(offset)
        return file.read(size)


if __name__ == "__main__":
    serve(DataService)
