"""The last pickle in a shipment's file.  It says what the others are, and holds the settings."""

import pickle
from typing import NamedTuple

from mrlib.shipping.interpreter import Interpreter
from mrlib.shipping.logs import Logging
from mrlib.shipping.parcels import Parcel


class Contents(NamedTuple):
    parcels: list[Parcel]  # those of the named variables come first
    application_offset: int
    interpreter: Interpreter
    logging: Logging | None
    hidden_seeds: dict[tuple[str, str], str]  # by the home of each hidden generator
    programs_modules: set[str]  # all that the master has imported

    @classmethod
    def read(cls, path: str, offset: int) -> "Contents":
        with open(path, "rb") as file:
            file.seek(offset)
            contents: Contents = pickle.load(file)
        return contents
