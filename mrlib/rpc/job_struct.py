"""The `job` struct, which every call of map() and reduce() starts with, as a record.

Our master makes one and sends it with to_wire().  A server reads what it was sent with
from_wire(), which trusts nothing, since the caller may be a student's master.
"""

from dataclasses import dataclass, field
from typing import Any

from mrlib.base.errors import MapReduceError
from mrlib.base.kinds import FaultKind, InputFormat, OutputFormat, StorageKind
from mrlib.base.options import FOR_WORKERS, Options, make_options, parse_option
from mrlib.base.records import Struct
from mrlib.base.structs import from_struct, to_struct
from mrlib.base.wording import brief, suggest

MOST_REDUCERS = 100_000  # a mapper makes a file for each

_REQUIRED = {"application": str, "folder": str, "reducers": int}

# A short name, such as "pace", is too like other words for a misspelling to be told.
_LONG_NAMES = [name for name in FOR_WORKERS if len(name) > 4]


@dataclass
class JobStruct:
    application: str
    folder: str
    options: Options  # on the wire, `reducers` and each option for workers is a field
    params: dict[str, Any] = field(default_factory=dict)

    # Only our own master sends the rest.
    task: int | None = None
    code: bytes = b""  # the application, pickled
    files: dict[str, str] = field(default_factory=dict)  # side files' paths, by name
    fault: FaultKind | None = None
    notes_reads: bool = False  # for --resume
    names_records: bool = False  # a mapper is to say which record it is on, in case it dies
    deadly: dict[str, str] = field(default_factory=dict)  # why to skip each, by its identity
    follow: str = ""  # a key whose values a reducer is to note, for the report
    kv_store: str = ""  # the URLs of the store's services
    data_service: str = ""

    @property
    def is_from_our_master(self) -> bool:
        return self.task is not None

    def to_wire(self) -> Struct:
        """Return the struct, without what is empty or has its default."""
        struct: Struct = {"application": self.application, "folder": self.folder}
        struct["reducers"] = self.options.regions
        for name, value in self.options.given().items():
            if name in FOR_WORKERS:
                struct[name] = value
        for name, value in vars(self).items():
            if value and name != "options":
                struct[name] = value
        struct["task"] = self.task  # which may be 0
        plain: Struct = to_struct(struct)
        return plain

    @classmethod
    def from_wire(cls, struct: Any) -> "JobStruct":
        _check_shape(struct)
        job = from_struct(cls, {**struct, "options": None})
        job.options = _options_in(struct, job.is_from_our_master)
        return job


def _check_shape(struct: Any) -> None:
    for name, kind in _REQUIRED.items():
        if not isinstance(struct, dict) or type(struct.get(name)) is not kind:
            raise MapReduceError(
                "A job is a struct with application (a file's name), folder (a folder's) and "
                f"reducers (a number), which {brief(struct)} is not."
            )
    if struct["reducers"] > MOST_REDUCERS:
        raise MapReduceError(
            f"reducers can be at most {MOST_REDUCERS:,}, and not {struct['reducers']:,}."
        )
    if not isinstance(struct.get("params", {}), dict):
        raise MapReduceError(f"params must be a struct, not {brief(struct['params'])}.")


def _options_in(struct: Struct, is_from_our_master: bool) -> Options:
    # Our master also uses formats that no option names, so they do not go through the parser.
    formats = {"input_format": InputFormat, "output_format": OutputFormat}
    values: dict[str, Any] = {"max_workers": MOST_REDUCERS}
    if struct.get("kv_store"):
        values["storage"] = StorageKind.STORE
    for name, value in struct.items():
        if name in formats and is_from_our_master:
            values[name] = formats[name](value)
        elif name in FOR_WORKERS or name == "reducers":
            values[name] = parse_option(name, value)
        elif name not in JobStruct.__annotations__:
            _refuse_a_misspelling(name)
    return make_options(values)


def _refuse_a_misspelling(name: str) -> None:
    """A caller may keep fields of its own in a job, so any other name is let through."""
    if hint := suggest(name, _LONG_NAMES, likeness=0.8):
        raise MapReduceError(f"A job has no field {name}.{hint}")
