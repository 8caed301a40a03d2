"""An application that is made of commands, which read and write lines.

    a document --> mapper --lines--> the shuffle --sorted lines--> reducer --> a part

In the shuffle a line is a pair of bytes: its key, and the rest with its separator and its
newline.  So joining the two gives the reducer's line, and sorting each key's values sorts
whole lines.  To the rest of the toolkit this is an application like any other.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice, repeat
from typing import IO, Any, NamedTuple

from mrlib.application import contracts
from mrlib.application.methods import Methods, TaskContext
from mrlib.base.errors import ContractError
from mrlib.base.kinds import Phase
from mrlib.base.records import Group, Pair
from mrlib.base.wording import brief
from mrlib.shuffle.merging import in_order
from mrlib.streaming import hadoop
from mrlib.streaming.command import Command
from mrlib.streaming.folders import copy_scripts, working_folder
from mrlib.streaming.habits import Fields, Habits
from mrlib.streaming.process import CommandProcess
from mrlib.streaming.shown import AsText, decoded

LINES_AT_ONCE = 1000  # that are written to a reducer


class Commands(NamedTuple):
    mapper: Command
    reducer: Command | None = None
    combiner: Command | None = None
    partitioner: Command | None = None
    habits: Habits = Habits()
    map_tasks: int = 1  # which a worker is not otherwise told

    @property
    def name(self) -> str:
        return str(self.mapper)

    def defines(self, method: str) -> bool:
        defined = {
            "map": self.mapper,
            "reduce": self.reducer,
            "combine": self.combiner,
            "partition": self.partitioner or self.habits.hash,
        }
        return defined.get(method) is not None

    def code(self, phase: Phase) -> Sequence[Command]:
        commands = [self.reducer]
        if phase == Phase.MAP:
            commands = [self.mapper, self.combiner, self.partitioner]
        return [command for command in commands if command]

    def start(self, context: TaskContext) -> Methods:
        methods = Methods(wording=AsText(self.habits))
        if context.phase is Phase.REDUCE:
            reducing = _Reducing(self, context)
            return methods._replace(reduce=reducing.reduce, after_reduce=reducing.after_reduce)
        mapping = _Mapping(self, context)
        methods = methods._replace(map=mapping.map)
        if self.combiner:
            methods = methods._replace(combine=mapping.combine)
        if self.partitioner:
            methods = methods._replace(partition=mapping.partition_by_command)
        elif self.habits.hash:
            partition = contracts.partitioning(mapping.region_of, context.progress)
            methods = methods._replace(partition=partition, region_of=mapping.region_of)
        return methods


class _Task:
    """One task's use of the commands."""

    def __init__(self, commands: Commands, context: TaskContext) -> None:
        self._commands = commands
        self._habits = commands.habits
        self._context = context
        self._folders: dict[str, str] = {}  # where commands run, by where they were named

    def _run(self, command: Command, about_input: Mapping[str, str] = {}) -> CommandProcess:
        context, habits = self._context, self._habits
        if command.folder not in self._folders:
            self._folders[command.folder] = working_folder(command, habits, context)
        if habits.sees_only_what_was_sent:
            copy_scripts(command, self._folders[command.folder])
        properties = dict(about_input)
        if habits.properties is not None:
            about_task = hadoop.task_properties(
                context.phase, context.task, self._commands.map_tasks
            )
            properties = {**habits.properties, **about_task, **about_input}
        variables = {**hadoop.as_variables(properties), **habits.variables}
        return CommandProcess(command, self._folders[command.folder], variables, habits, context)

    def _output(self, lines: Iterable[bytes], fields: Fields) -> Iterator[Pair]:
        """Return a command's lines as the pairs of a part."""
        habits = self._habits
        for line in lines:
            key, value = fields.split(line)
            yield _as_text(key + habits.after_key(value, habits.in_output))


def _as_text(line: bytes) -> Pair:
    """Return the pair that is written as this line."""
    key, tab, value = line[:-1].decode("utf-8", "surrogateescape").partition("\t")
    return key, value if tab else None


class _Mapping(_Task):
    def map(self, path: str, blocks: Iterable[bytes]) -> Iterable[Pair]:
        """Run the mapper on one piece of a document."""
        habits = self._habits
        piece = self._context.reader.piece
        about_input = {"mapreduce.map.input.file": path}
        if habits.properties is not None:
            about_input = hadoop.input_properties(path, piece.start, piece.end - piece.start)
        process = self._run(self._commands.mapper, about_input)
        count = 0
        for block in blocks:
            count += block.count(b"\n")
            process.write(block)
        self._context.counters.add("map_input_records", count - 1)  # the task counts this call

        printed = process.finish()
        if not self._context.options.regions:
            return self._output(chain.from_iterable(printed), habits.from_mapper)
        return chain.from_iterable(self._repeated_pairs(printed))

    def _repeated_pairs(self, printed: Iterable[list[bytes]]) -> Iterator[Iterable[Pair]]:
        """The order of lines does not matter, so equal ones are split only once."""
        for lines in printed:
            counted: Iterable[tuple[bytes, int]]
            if self._context.options.watch:  # They are shown as they were printed.
                counted = zip(lines, repeat(1))
            else:
                counted = Counter(lines).items()
            for line, times in counted:
                yield repeat(self._pair(line, self._habits.from_mapper), times)

    def _pair(self, line: bytes, fields: Fields) -> Pair:
        key, value = fields.split(line)
        return key, self._habits.after_key(value, self._habits.to_reducer)

    def combine(self, groups: Iterable[Group]) -> Iterator[Group]:
        assert self._commands.combiner
        habits = self._habits
        self._context.progress.method = "combine"
        process = self._run(self._commands.combiner)
        given = dict(groups)
        combined: dict[bytes, list[bytes]] = {key: [] for key in given}
        for key in sorted(given, key=habits.rank):
            process.write(key + key.join(sorted(given.pop(key))))
        for line in chain.from_iterable(process.finish()):
            key, rest = self._pair(line, habits.from_mapper)
            if key not in combined:  # It was given its lines as a reducer is, and may answer so.
                key, rest = self._pair(line, habits.from_reducer)
            if key not in combined and habits.properties is None:  # Hadoop keeps it in this region.
                raise ContractError(
                    f"The combiner wrote {brief(line)}, whose key it was not given. "
                    "A combiner must keep its keys, and put a tab after each."
                )
            combined.setdefault(key, []).append(rest)
        return ((key, values) for key, values in sorted(combined.items()) if values)

    def region_of(self, key: bytes, regions: int) -> int:
        assert self._habits.hash
        return self._habits.hash(key) % regions

    def partition_by_command(
        self, groups: Iterable[Group], regions: int
    ) -> Iterator[tuple[int, Group]]:
        """The partitioner prints a region for each line, so it can send a key to several."""
        command = self._commands.partitioner
        assert command
        self._context.progress.method = "partition"
        process = self._run(command._replace(words=(*command.words, str(regions))))
        groups = list(groups)
        for key, values in groups:
            process.write(key + key.join(values))
        answers = chain.from_iterable(process.finish())
        for key, values in groups:
            dealt = defaultdict(list)
            for value in values:
                answer = next(answers, b"")
                if not answer.strip().isdigit() or int(answer) >= regions:
                    raise ContractError(
                        f"For the line {brief(key + value)} the partitioner printed "
                        f"{brief(answer)}, but a region is a number from 0 to {regions - 1}."
                    )
                dealt[int(answer)].append(value)
            for region, some in dealt.items():
                yield region, (key, some)
        if next(answers, None):
            raise ContractError("The partitioner printed more lines than it was given.")


class _Reducing(_Task):
    """The merge gives the keys in the order of their bytes, and they go on to the reducer.

    If the job asks for another order, they wait in a file, and are sorted again at the end.
    """

    def __init__(self, commands: Commands, context: TaskContext) -> None:
        super().__init__(commands, context)
        self._memory = context.options.memory // 2  # for sorting.  The merge has the rest.
        self._reducer: CommandProcess | None = None
        self._first_key = self._last_key = b""
        self._waiting: IO[bytes] | None = None
        if self._habits.rank:
            self._waiting = context.scratch.enter_context(context.scratch.new_file())

    def reduce(self, key: bytes, values: Sequence[bytes]) -> Iterable[Pair]:
        self._context.progress.item = decoded(key), values  # for a message to show
        if self._waiting:  # No key or value holds a newline, so each can have a line.
            for value in values:
                self._waiting.write(key + b"\n" + value)
            return ()
        return self._pass_on(key, self._sorted(values))

    def after_reduce(self) -> Iterator[Pair]:
        self._context.progress.method = "reduce"
        if self._waiting:
            yield from self._pass_on_by_rank(self._waiting)
        if self._reducer:
            first = brief(self._first_key.decode("utf-8", "replace"))
            last = brief(self._last_key.decode("utf-8", "replace"))
            printed = self._reducer.finish(f"Its input had the keys from {first} to {last}.")
            yield from self._output(chain.from_iterable(printed), self._habits.from_reducer)
        elif self._commands.reducer and self._habits.reducer_runs_with_no_input:
            self._run(self._commands.reducer).finish("Its input was empty.")

    def _sorted(self, values: Iterable[Any]) -> Iterator[Any]:
        return iter(in_order(values, self._memory, self._context.scratch.shared_file))

    def _pass_on(self, key: bytes, values: Iterator[bytes]) -> Iterable[Pair]:
        """Give some lines to the reducer.  If there is none, return them as the output."""
        if not self._commands.reducer:
            return self._as_they_are(key, values)
        if not self._reducer:
            self._reducer = self._run(self._commands.reducer)
            self._first_key = key
        self._last_key = key
        while some := list(islice(values, LINES_AT_ONCE)):
            self._reducer.write(key + key.join(some))
        return ()

    def _as_they_are(self, key: bytes, values: Iterable[bytes]) -> Iterator[Pair]:
        habits = self._habits
        for rest in values:
            yield _as_text(key + rest.replace(habits.to_reducer, habits.in_output, 1))

    def _pass_on_by_rank(self, waiting: IO[bytes]) -> Iterator[Pair]:
        for _rank, key, value in self._sorted(self._ranked(waiting)):
            self._context.progress.advance()
            yield from self._pass_on(key, iter([value]))

    def _ranked(self, waiting: IO[bytes]) -> Iterator[tuple[Any, bytes, bytes]]:
        assert self._habits.rank
        waiting.seek(0)
        for line in waiting:
            key = line[:-1]
            self._context.progress.advance()
            yield self._habits.rank(key), key, waiting.readline()
