"""The Data Service: it hands out the input and gathers the output.

    python -m mrlib.storage.data_service ADDRESS FOLDER INPUT...

FOLDER/mapper_store/<mapper>/<documentID>_<chunkID>    the input, divided
FOLDER/uploads/<attempt>.<form>                        what reducers sent
FOLDER/output.<form>                                   the winners' uploads, joined

Callers name things by numbers and fixed words, never by paths.
"""

import os
import shutil
import sys
from pathlib import Path
from typing import Any

from mrlib.data.documents import find_documents
from mrlib.data.splits import Split, plan_splits
from mrlib.data.text import read_bytes
from mrlib.errors import MapReduceError, brief
from mrlib.options import Options
from mrlib.storage.services import TRANSFER, serve

FORMS = ("text", "typed")  # of the output

ChunkName = tuple[int, int]  # documentID, chunkID


class DataService:
    def __init__(self, folder: Path, locations: list[str]) -> None:
        self._folder = folder
        self._locations = locations
        (folder / "uploads").mkdir(parents=True)

    def divide(self, options: Options) -> list[tuple[Split, list[ChunkName]]]:
        """Store the input as chunks, and return each mapper's pieces and their chunks' names."""
        documents = find_documents(self._locations, options.output)
        numbers = {document: number for number, document in enumerate(documents)}
        chunks_of = [0] * len(documents)
        plan = []
        for mapper, split in enumerate(plan_splits(documents, options)):
            self._chunk(mapper, (0, 0)).parent.mkdir(parents=True, exist_ok=True)
            names = []
            for piece in split:
                number = numbers[piece.document]
                names.append((number, chunks_of[number]))
                chunks_of[number] += 1
                with (
                    open(piece.document.path, "rb") as source,
                    open(self._chunk(mapper, names[-1]), "wb") as chunk,
                ):
                    source.seek(piece.start)
                    chunk.writelines(read_bytes(source, piece))
            plan.append((split, names))
        return plan

    def fetch(self, mapper: int, names: list[ChunkName], offset: int) -> bytes:
        """Return some bytes of these chunks, laid end to end, from an offset in the first."""
        data = bytearray()
        for name in names:
            with open(self._chunk(mapper, name), "rb") as chunk:
                chunk.seek(offset)
                data += chunk.read(TRANSFER - len(data))
            offset = 0
            if len(data) == TRANSFER:
                break
        return bytes(data)

    def upload(self, writer: int, form: str, offset: int, data: bytes) -> None:
        """Write part of an attempt's output.  Doing it again changes nothing."""
        path = self._upload(writer, form)
        path.touch()
        with open(path, "r+b") as file:
            file.seek(offset)
            file.write(data)

    def aggregate(self, writers: list[int]) -> None:
        """Join the winners' uploads.  Their key ranges are in order, so the whole is sorted."""
        for form in FORMS:
            with open(self._folder / f"output.{form}", "wb") as output:
                for writer in writers:
                    with open(self._upload(writer, form), "rb") as part:
                        shutil.copyfileobj(part, output)
                    os.remove(part.name)

    def _chunk(self, mapper: int, name: ChunkName) -> Path:
        document, chunk = map(_number, name)
        return self._folder / "mapper_store" / _number(mapper) / f"{document}_{chunk}"

    def _upload(self, writer: int, form: str) -> Path:
        if form not in FORMS:
            raise MapReduceError(f"The Data Service has no form of output {brief(form)}.")
        return self._folder / "uploads" / f"{_number(writer)}.{form}"


def _number(name: Any) -> str:
    if type(name) is not int:
        raise MapReduceError(f"The Data Service names things by number, not {brief(name)}.")
    return str(name)


if __name__ == "__main__":
    service = DataService(Path(sys.argv[2]), sys.argv[3:])
    methods = service.divide, service.fetch, service.upload, service.aggregate
    serve("data_service", sys.argv[1], *methods)
