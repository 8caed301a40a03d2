"""The reducer: an XML-RPC server that runs reduce tasks.

Our master launches this file once for each attempt.  Start it by hand as you
would mapper_server.py, and give it one region's location from each mapper's reply:

    >>> reducer.reduce(job, 0, [first["regions"][0], second["regions"][0]])

The mappers have sorted their runs, so a reducer only has to merge them:

    each mapper's runs --merge--> key, values --reduce--> pairs --write--> one part

If a location's file is missing or damaged, the call ends in Fault 3, and the
master must run that mapper again.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain

from mrlib.application.methods import AtHand
from mrlib.base.errors import MapReduceError
from mrlib.base.kinds import Phase
from mrlib.base.progress import Progress
from mrlib.base.records import Location, Pair, Reply, Status, Struct
from mrlib.shuffle.merging import Merge
from mrlib.worker.task import RunningTask, check_input, open_task


class ReducerServer:
    """Its public methods are the protocol, and their docstrings are system.methodHelp()."""

    def __init__(self, at_hand: AtHand | None = None) -> None:
        self._at_hand = at_hand  # the application itself, for engine=inline
        self._progress = Progress()

    def reduce(self, job: Struct, region: int, locations: list[Location]) -> Reply:
        """reduce(job, region, locations) -> {"file": the part's path, "counters": totals}

        locations has reply["regions"][region] from each map task, in the order of the input.
        Fault 1 means that the application raised, Fault 2 that no retry can help, and
        Fault 3 that the intermediate file which it names is lost.
        """
        check_input(locations, "The locations")
        # Whatever is raised in this block reaches the caller as a Fault.
        with open_task(Phase.REDUCE, job, self._progress, self._at_hand) as task:
            if region not in range(task.options.regions):
                raise MapReduceError(f"A region is a number below reducers, and not {region!r}.")
            task.progress.prepare("before_reduce", task.methods.before_reduce)
            merge = merge_runs(task, region, locations)
            pairs = chain.from_iterable(reduce_groups(task, merge))
            part = task.write_part(pairs)
            task.notes.received = [merge.received[location["file"]] for location in locations]
            return task.finish(part)

    def status(self) -> Status:
        """status() -> {"progress": a number that grows while a task gets anywhere, "where": text}

        It answers during a task.  If progress stands still, the task hangs.
        """
        return self._progress.status()


def merge_runs(task: RunningTask, region: int, locations: list[Location]) -> Merge:
    """Find the region's runs, or raise LostOutput.  They are merged as they are read."""
    read_region = partial(task.storage.read_region, region, locations)
    runs = task.progress.during("fetching", read_region)
    # Plain keys, such as strings and numbers, can be compared in a quicker way.
    plain_keys = all(location.get("plain_keys") for location in locations)
    scratch_file = task.scratch.shared_file  # for what does not fit in memory
    return Merge(runs, plain_keys, task.options.memory, scratch_file, task.progress.advance)


def reduce_groups(task: RunningTask, merge: Merge) -> Iterator[Iterable[Pair]]:
    """Call the user's `reduce` once for each key, in key order, and yield each call's pairs."""
    user_reduce = task.methods.reduce
    progress = task.progress
    progress.bytes_done = merge.bytes_done
    groups = task.heavy_keys.among(merge)  # which it notes, for the report
    for key, values in progress.each("reduce", groups):
        progress.pairs = user_reduce(key, values)
        yield progress.pairs
    progress.pairs = progress.during("after_reduce", task.methods.after_reduce)
    yield progress.pairs


if __name__ == "__main__":
    from mrlib.rpc.server import Server  # which the master, importing this file, never needs

    with Server.from_command_line() as server:  # an xmlrpc.server.SimpleXMLRPCServer
        server.register_introspection_functions()
        server.register_instance(ReducerServer())
        print(server.url, flush=True)
        server.serve_forever()
