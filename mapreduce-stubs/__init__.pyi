# Written by test_scripts/write_stubs.py.  Do not edit it.
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from typing_extensions import TypedDict, Unpack

from mrlib.application.pipelines import Pipeline as _Pipeline
from mrlib.base.api import Mapper, Reducer
from mrlib.base.errors import MapReduceError
from mrlib.job.job import Items
from mrlib.job.result import JobResult
from mrlib.tools.check.verdicts import Verdict

_Input = str | os.PathLike[str] | JobResult | Items

class Pipeline(_Pipeline):
    def then(  # type: ignore[override]
        self, *classes: type[Mapper] | type[Reducer], **options: Unpack[_Options]
    ) -> Pipeline: ...

class _Options(TypedDict, total=False):
    config: StrPath | None
    params: Mapping[str, Any] | None
    files: Mapping[str, StrPath] | None
    application: str | None
    """a class, NAME.py, or module:Class"""
    combiner: str | None
    """a streaming combiner"""
    partitioner: str | None
    """prints a region for each line of the map's"""
    python: str | None
    """the interpreter for a command that is FILE.py or `python FILE.py`"""
    input: _Input | Sequence[_Input] | None
    """files, folders or globs, with commas"""
    output: StrPath | None
    """where the answer goes"""
    N: int | None
    """the number of mappers, and of reducers"""
    reducers: int | None
    """how many reducers, if not N; 0 skips the shuffle"""
    map_tasks: int | None
    """how many tasks the input is cut into, if not N"""
    max_workers: int | None
    """the most mappers, or reducers, allowed"""
    reuse_workers: bool | None
    """let each mapper take task after task"""
    resume: bool | None
    """keep the tasks that an unfinished run finished"""
    trust_edits: bool | None
    """with resume: keep them though code has changed"""
    trace_rpc: bool | None
    """print every XML-RPC call and its reply"""
    watch: bool | None
    """serve a live page, with a Kill button for each worker"""
    pace: float | None
    """make each record and key take this much longer"""
    kill_random: bool | None
    """kill one random mapper and one reducer"""
    seed: int | None
    """makes every injected fault repeat"""
    faults: str | Sequence[str] | None
    """kill, hang, slow, tear, drop or lose; map or reduce; tasks from 0"""
    chaos: float | None
    """the chance of a fault in each attempt"""
    max_attempts: int | None
    """attempts per task before the job fails"""
    task_timeout: float | None
    """kill an attempt after this long without progress; 0 waits for ever"""
    backups: bool | None
    """run a second attempt beside a straggler"""
    skip_bad_records: int | None
    """how many bad records may be skipped"""
    keep_intermediate: bool | None
    """keep the shuffle's data in _job/"""
    storage: str | None
    """files or store"""
    kv_store: str | None
    """where the store listens"""
    data_service: str | None
    """where the Data Service listens"""
    engine: str | None
    """xmlrpc, inline or dask"""
    scheduler: object | None
    """a Dask scheduler, else a local cluster"""
    memory_mb: float | None
    """what a worker may hold before it spills to disk"""
    input_format: str | None
    """lines, file, csv, jsonl, json or path"""
    delimiter: str | None
    """for csv, if the file does not show it"""
    quoting: bool | None
    """for csv: a field may stand in double quotes"""
    skip_rows: int | None
    """for csv: the rows above the header"""
    columns: str | Sequence[str] | None
    """for csv that has no header"""
    encoding: str | None
    """the input's encoding"""
    encoding_errors: str | None
    """strict or replace"""
    output_format: str | None
    """text, jsonl, values or pairs"""

__all__ = ['JobResult', 'MapReduce', 'MapReduceError', 'Mapper', 'Reducer', 'mapreduce']

StrPath = str | os.PathLike[str]

Function = Callable[..., Any]

Application = type[Mapper] | Pipeline | str

class MapReduce:
    """Runs an application that is made of classes, or of commands."""
    @staticmethod
    def main(argv: Sequence[StrPath] | None=None) -> None:
        """Be the command line: a config's path and flags, by default from sys.argv.

        On failure, print the cause and exit 1 (the job failed), 2 (bad config
        or flags) or 130 (Ctrl-C)."""
    @staticmethod
    def run(mapper: Application, reducer: type[Reducer] | str | None=None, *, quiet: bool=True, verbose: bool=False, **options: Unpack[_Options]) -> JobResult:
        """Run a job and return its result, or raise MapReduceError.

        The options are the config's keys, of which input is required; params={...};
        files={...}; and config=, a properties file to start from.  Without output,
        the answer is in a temporary folder that lasts as long as the result."""
    @staticmethod
    def check(mapper: Application, reducer: type[Reducer] | str | None=None, *, expect: StrPath | None=None, **options: Unpack[_Options]) -> Verdict:
        """Look for mistakes that show only when a job is distributed.  The verdict prints."""
    @staticmethod
    def explain(key: Any, mapper: Application, reducer: type[Reducer] | str | None=None, **options: Unpack[_Options]) -> str:
        """Return the story of one key, from the records that emit it to its output."""
    @staticmethod
    def show(path: StrPath) -> None:
        """Print a file of intermediate data that keep_intermediate kept."""
    @staticmethod
    def steps(*classes: type[Mapper] | type[Reducer], **options: Unpack[_Options]) -> Pipeline:
        """Return a pipeline, in which each class maps the pairs of the one before.

        The options are for these steps alone.  Add more with .then(*classes, **options)."""
    @staticmethod
    def items(iterable: Iterable[Any]) -> Items:
        """Return an input in which each item is a record, whose key is its index."""

class mapreduce:
    """Runs jobs that are made of plain functions:

        mapreduce(num_mappers=5, num_reducers=5).run("Input", mapper, sum)

    The options are those of MapReduce.run(), but storage defaults to "store"."""
    def __init__(self, num_mappers: int | None=None, num_reducers: int | None=None, *, quiet: bool=True, verbose: bool=False, **options: Unpack[_Options]) -> None:
        ...
    def run(self, input_location: Any, mapper: Function, reducer: Function | None, output: StrPath | None=None, combiner: Function | None=None) -> JobResult:
        """Run a job and return its result, or raise MapReduceError.

        mapper(chunk, doc_id) returns or yields the pairs for some lines of one
        document.  reducer(values) and combiner(values) return a value.
        The output is the folder Output, unless one is named here or in the options."""
    def check(self, input_location: Any, mapper: Function, reducer: Function | None, combiner: Function | None=None, *, expect: StrPath | None=None) -> Verdict:
        """As MapReduce.check()."""
    def explain(self, key: Any, input_location: Any, mapper: Function, reducer: Function | None, combiner: Function | None=None) -> str:
        """As MapReduce.explain()."""
