"""MapReduce for Python: the public API, and the master.

    python mapreduce.py applications/WordCount/config.properties

There are two ways to write a job.  Subclass Mapper and Reducer, and start it
with MapReduce.main() or MapReduce.run(); or hand two functions to
mapreduce().run().  Both end up in run_job(), which is the master:

             +--> mapper 0 --+--> reducer 0 --> part-00000
    input ---+--> mapper 1 --+--> reducer 1 --> part-00001
      split  +--> mapper 2 --+--> reducer 2 --> part-00002
                          shuffle

Read on in mapper_server.py and reducer_server.py.
"""

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from mapper_server import map_task
from mrlib.api import Mapper, Reducer
from mrlib.application import Classes, Functions
from mrlib.cluster.phase import Phase
from mrlib.cluster.workers import open_engine
from mrlib.config import Settings
from mrlib.errors import LostOutput, MapReduceError
from mrlib.events import Listener
from mrlib.loading import stop_if_importing
from mrlib.model import Job
from mrlib.recording import recording
from mrlib.result import JobResult
from mrlib.storage import open_storage
from mrlib.teaching.narration import narrators
from reducer_server import reduce_task

if TYPE_CHECKING:
    from mrlib.teaching.check import Verdict

__all__ = ["JobResult", "MapReduce", "MapReduceError", "Mapper", "Reducer", "mapreduce"]

StrPath = str | os.PathLike[str]
Function = Callable[..., Any]


def run_job(job: Job, *listeners: Listener) -> JobResult:
    """Split the input, map it, reduce the regions and publish the output."""
    with recording(job, *listeners) as events:
        with open_engine(job) as engine, open_storage(job, events) as storage:
            mappers = Phase("map", map_task, job, engine, events, storage.check)
            reducers = Phase("reduce", reduce_task, job, engine, events, storage.check)

            # Every mapper has exited before the first reducer starts.
            mapped = mappers.run(storage.plan_maps())
            while True:
                try:
                    reduced = reducers.run(storage.plan_reduces(mapped))
                    break
                except LostOutput as lost:
                    mapped = mappers.run_again(lost)
            storage.commit(mapped, reduced)
        return events.publish()


class MapReduce:
    """Runs an application that is made of classes."""

    @staticmethod
    def main(argv: Sequence[StrPath] | None = None) -> None:
        """Be the command line: a config's path and flags, by default from sys.argv.

        On failure, print the cause and exit 1 (the job failed), 2 (bad config
        or flags) or 130 (Ctrl-C).
        """
        from mrlib import cli

        stop_if_importing()
        cli.main(argv, run_job)

    @staticmethod
    def run(
        mapper: type[Mapper],
        reducer: type[Reducer] | None = None,
        *,
        quiet: bool = True,
        verbose: bool = False,
        **options: Any,
    ) -> JobResult:
        """Run a job and return its result, or raise MapReduceError.

        The options are the config's keys, of which input, output and N are
        required; params={...}; and config=, a properties file to start from.
        """
        job = _class_job(mapper, reducer, options, "output")
        return run_job(job, *narrators(quiet and not verbose, verbose))

    @staticmethod
    def check(
        mapper: type[Mapper],
        reducer: type[Reducer] | None = None,
        *,
        expect: StrPath | None = None,
        **options: Any,
    ) -> "Verdict":
        """Look for mistakes that show only when a job is distributed.  The verdict prints."""
        from mrlib.teaching.check import check

        return check(_class_job(mapper, reducer, options), run_job, expect)

    @staticmethod
    def explain(
        key: Any, mapper: type[Mapper], reducer: type[Reducer] | None = None, **options: Any
    ) -> str:
        """Return the story of one key, from the records that emit it to its output."""
        from mrlib.teaching.explain import explain

        return explain(key, _class_job(mapper, reducer, options), run_job)

    @staticmethod
    def show(path: StrPath) -> None:
        """Print a file of intermediate data that keep_intermediate kept."""
        from mrlib.teaching.show import show

        show(path)


def _class_job(mapper: Any, reducer: Any, keywords: dict[str, Any], *required: str) -> Job:
    stop_if_importing()
    settings = Settings.of(keywords)
    return settings.job(Classes.of(mapper, reducer, settings.params), *required)


class mapreduce:
    """Runs jobs that are made of plain functions:

        mapreduce(num_mappers=5, num_reducers=5).run("Input", mapper, sum)

    The options are those of MapReduce.run(), but storage defaults to "store".
    """

    def __init__(
        self,
        num_mappers: int | None = None,
        num_reducers: int | None = None,
        *,
        quiet: bool = True,
        verbose: bool = False,
        **options: Any,
    ) -> None:
        self._narration = quiet and not verbose, verbose
        self._settings = Settings.of(options, N=2, storage="store", input_format="chunks")
        self._settings.add_counts(num_mappers, num_reducers)

    def run(
        self,
        input_location: Any,
        mapper: Function,
        reducer: Function | None,
        output: StrPath = "Output",
        combiner: Function | None = None,
    ) -> JobResult:
        """Run a job and return its result, or raise MapReduceError.

        mapper(text, doc_id) returns or yields the pairs for a chunk of one
        document.  reducer(values) and combiner(values) return a value.
        """
        job = self._job(input_location, Functions(mapper, reducer, combiner), output)
        return run_job(job, *narrators(*self._narration))

    def check(
        self,
        input_location: Any,
        mapper: Function,
        reducer: Function | None,
        combiner: Function | None = None,
        *,
        expect: StrPath | None = None,
    ) -> "Verdict":
        """As MapReduce.check()."""
        from mrlib.teaching.check import check

        job = self._job(input_location, Functions(mapper, reducer, combiner))
        return check(job, run_job, expect)

    def explain(
        self,
        key: Any,
        input_location: Any,
        mapper: Function,
        reducer: Function | None,
        combiner: Function | None = None,
    ) -> str:
        """As MapReduce.explain()."""
        from mrlib.teaching.explain import explain

        job = self._job(input_location, Functions(mapper, reducer, combiner))
        return explain(key, job, run_job)

    def _job(self, location: Any, functions: Functions, output: StrPath = "Output") -> Job:
        stop_if_importing()
        settings = self._settings.copy()
        # An output in the config or the constructor beats the default.
        default = output == "Output" and "output" in settings.values
        settings.add_keywords({"input": location, "output": None if default else output})
        return settings.job(functions)


if __name__ == "__main__":
    MapReduce.main()
