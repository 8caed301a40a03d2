"""The Data Service: it hands out the input and gathers the output.

    FOLDER/mapper_store/<mapper>/<documentID>_<chunkID>    the input, divided
    FOLDER/uploads/<writer>.<form>                         what attempts sent
    FOLDER/output.<form>                                   the winners' uploads, joined

With storage=store, it runs as a process of its own, and its public methods are called by
XML-RPC.  The master calls divide(), mappers fetch(), reducers upload(), and at the end the
master calls aggregate().  A *writer* is the random name of one attempt.

Workers name things by numbers and fixed words, never by paths.  Every call is
safe to repeat.  An offset may come as text, since XML-RPC's integers stop at 2**31.
"""

import re
import shutil
from pathlib import Path
from typing import Any

from mrlib.base.errors import MapReduceError
from mrlib.base.names import SIDE_FILES
from mrlib.base.records import Struct
from mrlib.base.wording import brief
from mrlib.input.pieces import Piece, PieceFile
from mrlib.storage.services import TRANSFER, serve

FORMS = ("text", "pairs")  # of the output: see mrlib/output/parts.py

# What a name in a call must look like, as it becomes part of a path.
_CHUNK_NAME = r"\d+/\d+_\d+"
_WRITER_NAME = "[0-9a-f]+"
_FORM_NAME = "|".join(FORMS)


class DataService:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        shutil.rmtree(folder / "mapper_store", ignore_errors=True)  # an earlier run's
        (folder / "uploads").mkdir(parents=True, exist_ok=True)

    def divide(self, split: list[Struct]) -> bool:
        """Copy each piece of a split from the input to the chunk that it names."""
        for struct in split:
            piece = Piece.from_struct(struct)
            path = self._chunk_path(struct["chunk"])
            path.parent.mkdir(parents=True, exist_ok=True)
            with open(piece.document.path, "rb") as file, open(path, "wb") as chunk:
                file.seek(piece.start)
                source: Any = PieceFile(file, piece)
                shutil.copyfileobj(source, chunk, TRANSFER)
        return True

    def fetch(self, chunks: list[str], offset: int) -> bytes:
        """Return some bytes of these chunks, laid end to end."""
        data = bytearray()
        offset = int(offset)
        for path in map(self._chunk_path, chunks):
            size = path.stat().st_size
            if offset < size:
                data += _read(path, offset, TRANSFER - len(data))
            if len(data) == TRANSFER:
                break
            offset = max(offset - size, 0)
        return bytes(data)

    def fetch_side_file(self, name: str, offset: int) -> bytes:
        """Return some bytes of a side file, or none at its end."""
        step_folder = self._folder.parent
        side_files = step_folder / SIDE_FILES
        if not side_files.is_dir():  # a pipeline's earlier steps work in subfolders of the job's
            side_files = step_folder.parent / SIDE_FILES
        for file in side_files.glob("*/*"):  # each is NAME/its own file name
            if file.parent.name == name:
                return _read(file, int(offset), TRANSFER)
        raise MapReduceError(f"There is no side file {brief(name)}.")

    def upload(self, writer: str, form: str, offset: int, data: bytes) -> str:
        """Write some of an attempt's output, and return the file that holds it."""
        path = self._upload_path(writer, form)
        path.touch()
        with open(path, "r+b") as file:
            file.seek(int(offset))
            file.write(data)
        return str(path)

    def aggregate(self, writers: list[str]) -> list[str]:
        """Join the winners' uploads.  Their key ranges are in order, so the whole is sorted."""
        paths = []
        for form in FORMS:
            path = self._folder / f"output.{form}"
            paths.append(str(path))
            path.unlink(missing_ok=True)  # an earlier run's may be linked to its output
            with open(path, "wb") as output:
                for writer in writers:
                    with open(self._upload_path(writer, form), "rb") as part:
                        shutil.copyfileobj(part, output, TRANSFER)
        return paths

    def _chunk_path(self, name: str) -> Path:
        return self._folder / "mapper_store" / _checked(name, _CHUNK_NAME)

    def _upload_path(self, writer: str, form: str) -> Path:
        stem = _checked(writer, _WRITER_NAME)
        suffix = _checked(form, _FORM_NAME)
        return self._folder / "uploads" / f"{stem}.{suffix}"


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
