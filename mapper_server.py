"""The mapper: an XML-RPC server that runs map tasks.

Our master launches this file once for each attempt.  You can start it too, and
call it with nothing but Python's own client:

    $ python mapper_server.py
    http://127.0.0.1:40431/6f2c...

    >>> mapper = xmlrpc.client.ServerProxy("http://127.0.0.1:40431/6f2c...")
    >>> job = {"application": "WordCount.py", "folder": "work", "reducers": 2}
    >>> mapper.map(job, [{"file": "input.txt", "first_line": 1, "last_line": 5}])

A map task is a chain of generators, so a record goes all the way through before
the next is read, and memory holds only the groups:

    split --read--> records --map--> pairs --group--> key: [values]
          --partition--> regions --sort, combine--> a sorted run in each region's file

docs/protocol.md has every field of the calls.  Read on in reducer_server.py.
"""

from collections.abc import Iterable, Iterator
from itertools import chain

from mrlib.application.methods import AtHand
from mrlib.base.kinds import Phase
from mrlib.base.progress import Progress
from mrlib.base.records import Group, Pair, Reply, Status, Struct
from mrlib.shuffle.grouping import group
from mrlib.shuffle.keys import stable_hash, take_sorted
from mrlib.storage.contract import SortedRun
from mrlib.worker.task import RunningTask, check_input, open_task


class MapperServer:
    """Its public methods are the protocol, and their docstrings are system.methodHelp()."""

    def __init__(self, at_hand: AtHand | None = None) -> None:
        self._at_hand = at_hand  # the application itself, for engine=inline
        self._progress = Progress()

    def map(self, job: Struct, split: list[Struct]) -> Reply:
        """map(job, split) -> {"regions": a location for each reducer, "counters": totals}

        job is {"application": "WordCount.py", "folder": "work", "reducers": 2}.
        split is a list of pieces, each {"file": "input.txt", "first_line": 1, "last_line": 5}.
        Fault 1 means that the application raised, and Fault 2 that no retry can help.
        """
        check_input(split, "A split")
        # Whatever is raised in this block reaches the caller as a Fault.
        with open_task(Phase.MAP, job, self._progress, self._at_hand) as task:
            pairs = chain.from_iterable(map_records(task, split))
            if task.options.regions:
                runs = sorted_runs(task, pairs)
                reply = Reply(regions=task.storage.write_regions(runs))
            else:  # A map-only job: its pairs are the output.
                reply = task.write_part(pairs)
                reply["regions"] = []
            return task.finish(reply)

    def status(self) -> Status:
        """status() -> {"progress": a number that grows while a task gets anywhere, "where": text}

        It answers during a task.  If progress stands still, the task hangs.
        """
        return self._progress.status()


def map_records(task: RunningTask, split: list[Struct]) -> Iterator[Iterable[Pair]]:
    """Call the user's `map` on each record, and yield each call's pairs."""
    user_map = task.methods.map
    progress = task.progress
    progress.prepare("before_map", task.methods.before_map)
    records = task.reader.records(split, task.storage.open_pieces)
    for _line, key, value in progress.each("map", records, task.reader.describe):
        progress.pairs = user_map(key, value)  # noted, so that a bad pair's `yield` can be shown
        yield progress.pairs
    progress.pairs = progress.during("after_map", task.methods.after_map)
    yield progress.pairs


def sorted_runs(task: RunningTask, pairs: Iterator[Pair]) -> Iterator[SortedRun]:
    """Yield a *run* of groups in key order for each region.

    That happens at the end, and also whenever memory has filled up, which is a *spill*.
    """
    task.counters.add("map_output_records", 0)
    for spill in group(pairs, task.options.memory):
        task.counters.add("map_output_records", spill.pairs)
        with task.progress.interruption("writing"):
            for region, unsorted in enumerate(partition(task, spill.groups)):
                if unsorted:
                    groups: Iterable[Group] = take_sorted(unsorted, spill.plain_keys)
                    if task.methods.combine:
                        groups = task.methods.combine(groups)
                    yield SortedRun(region, spill.plain_keys, groups)


def partition(task: RunningTask, groups: list[Group]) -> list[list[Group]]:
    """Move the groups into regions.  Every mapper picks the same region for a key."""
    count = task.storage.regions
    regions: list[list[Group]] = [[] for _ in range(count)]
    if task.methods.partition:
        for region, each in task.methods.partition(groups, count):
            regions[region].append(each)
    elif count == 1:
        regions[0] += groups
    else:
        for each in groups:
            key = each[0]
            regions[stable_hash(key) % count].append(each)
    groups.clear()  # so that each group is freed as soon as it has been written
    return regions


if __name__ == "__main__":
    from mrlib.rpc.server import Server  # which the master, importing this file, never needs

    with Server.from_command_line() as server:  # an xmlrpc.server.SimpleXMLRPCServer
        server.register_introspection_functions()
        server.register_instance(MapperServer())
        print(server.url, flush=True)
        server.serve_forever()
