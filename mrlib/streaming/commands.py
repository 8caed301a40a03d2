"""Hadoop streaming: an application that is made of commands, which read and write lines.

In the shuffle a line is a pair of bytes: the key, and the rest with its tab and
its newline.  So joining the two gives the line back unchanged, and sorting each
key's values sorts whole lines.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import threading
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice, repeat, zip_longest
from pathlib import Path
from typing import IO, Any, NamedTuple

from mrlib.application.bundles import files_needed
from mrlib.application.methods import Methods, TaskContext
from mrlib.base.errors import ApplicationError, ContractError, MapReduceError, brief, plural
from mrlib.base.records import Group, Pair
from mrlib.data.documents import checksum_of
from mrlib.data.merging import in_order

ERROR_LINES = 10  # of a failed command's standard error, for the message

_COUNTER = re.compile(rb"reporter:counter:([^,]*),(.*),\s*([-+]?\d+)\s*")
_SCRIPTS = ".py", ".awk", ".sh", ".pl", ".rb", ".js", ".R"
_ROLES = {"map": "mapper", "reduce": "reducer", "combine": "combiner", "partition": "partitioner"}


class Command(NamedTuple):
    role: str
    words: tuple[str, ...]
    folder: str  # where it was named, and so where it runs
    checksums: tuple[tuple[str, int], ...]  # of the files that it names, and that those import

    @classmethod
    def parse(cls, role: str, text: str, folder: str) -> "Command":
        """Split a command as a shell would, and refuse one that cannot run."""
        try:
            is_path = os.path.isfile(os.path.join(folder, text))  # perhaps with spaces in it
            words = [text] if is_path else shlex.split(text.replace(os.sep, "/"))
        except ValueError as error:
            raise ApplicationError(f"Cannot read the {role} command {text}: {error}.") from None
        operators = {"|", "||", "&&", "<", ">", ">>"}
        if not words or not is_path and operators & set(words) & set(text.split()):
            raise ApplicationError(
                f"The {role} is one program with its arguments, and {text!r} is not. For a "
                f"shell's pipes and redirections, write sh -c {shlex.quote(text)}."
            )
        program = os.path.join(folder, words[0])
        if not os.path.isfile(program) and not shutil.which(words[0]):
            raise ApplicationError(
                f"The {role} command {words[0]} is not a file in {folder}, nor a program on PATH."
            )
        if os.path.isfile(program) and not program.endswith(".py") and not shutil.which(program):
            raise ApplicationError(
                f"The {role} {program} cannot be run. Give it a #! line and `chmod +x` it, or "
                "put the program that runs it first, as in `awk -f FILE`."
            )
        is_python = len(words) > 1 and words[0].startswith("python") and words[1].endswith(".py")
        if is_python and not os.path.isfile(os.path.join(folder, words[1])):
            raise ApplicationError(f"The {role} script {words[1]} is not in {folder}.")
        # Its files may also be named inside `sh -c '...'`, or after `python -m`.
        names = [*words, *re.findall(r"[^\s|;&<>()'\"=]+", text)]
        paths = (os.path.join(folder, name + suffix) for name in names for suffix in ("", ".py"))
        named = [path for path in paths if os.path.isfile(path) and path != sys.executable]
        files = files_needed(named).values()
        return cls(role, tuple(words), folder, tuple((file, checksum_of(file)) for file in files))


class Commands(NamedTuple):
    mapper: Command
    reducer: Command | None = None
    combiner: Command | None = None
    partitioner: Command | None = None

    @property
    def name(self) -> str:
        return shlex.join(self.mapper.words)

    def defines(self, method: str) -> bool:
        return method in _ROLES and getattr(self, _ROLES[method]) is not None

    def code(self, phase: str) -> Sequence[Any]:
        return [self.mapper, self.combiner, self.partitioner] if phase == "map" else [self.reducer]

    def start(self, context: TaskContext) -> Methods:
        streams = _Streams(self, context)
        return Methods(
            map=streams.map,
            combine=streams.combine if self.combiner else None,
            partition=streams.partition if self.partitioner else None,
            reduce=streams.reduce,
            after_reduce=streams.after_reduce,
        )


class _Streams:
    """One task's use of the commands."""

    def __init__(self, commands: Commands, context: TaskContext) -> None:
        self._commands = commands
        self._context = context
        self._reducer: _Process | None = None
        self._keys: list[bytes] = []  # the reducer's first and last

    def map(self, path: str, blocks: Iterable[bytes]) -> Iterable[Pair]:
        process = _Process(self._commands.mapper, self._context, mapreduce_map_input_file=path)
        lines, last = 0, b"\n"
        for last in blocks:
            lines += last.count(b"\n")
            process.write(last)
        lines += not last.endswith(b"\n")
        self._context.counters.add("map_input_records", lines - 1)  # the task counts this call
        if not self._context.options.regions:
            return map(_as_text, chain.from_iterable(process.finish()))
        # Their order does not matter, so equal lines are split only once.
        counts = chain.from_iterable(Counter(some).items() for some in process.finish())
        return chain.from_iterable(repeat(_split(line), times) for line, times in counts)

    def combine(self, groups: Iterable[Group]) -> Iterator[Group]:
        assert self._commands.combiner
        self._context.progress.method = "combine"
        process = _Process(self._commands.combiner, self._context)
        combined: dict[bytes, list[bytes]] = {}
        for key, values in groups:
            combined[key] = []
            process.write(key + key.join(sorted(values)))
        for key, value in map(_split, chain.from_iterable(process.finish())):
            if key not in combined:
                raise ContractError(
                    f"The combiner wrote {brief(key + value)}, whose key it was not given. "
                    "A combiner must keep its keys, and put a tab after each."
                )
            combined[key].append(value)
        return ((key, values) for key, values in combined.items() if values)

    def partition(self, groups: Iterable[Group], regions: int) -> Iterator[tuple[int, Group]]:
        assert self._commands.partitioner
        self._context.progress.method = "partition"
        process, groups = _Process(self._commands.partitioner, self._context, regions), list(groups)
        for key, values in groups:
            process.write(key + key.join(values))
        answers = chain.from_iterable(process.finish())
        for key, values in groups:
            dealt = defaultdict(list)
            for value, answer in zip_longest(values, islice(answers, len(values)), fillvalue=b""):
                if not answer.strip().isdigit() or int(answer) >= regions:
                    raise ContractError(
                        f"For the line {brief(key + value)} the partitioner printed "
                        f"{brief(answer)}, but a region is a number from 0 to {regions - 1}."
                    )
                dealt[int(answer)].append(value)
            yield from ((region, (key, some)) for region, some in dealt.items())
        if next(answers, None):
            raise ContractError("The partitioner printed more lines than it was given.")

    def reduce(self, key: bytes, values: Sequence[bytes]) -> Iterable[Pair]:
        context = self._context
        ordered = iter(in_order(values, context.options.memory // 2, context.scratch.shared_file))
        if not self._commands.reducer:
            return (_as_text(key + value) for value in ordered)
        self._reducer = self._reducer or _Process(self._commands.reducer, context)
        self._keys = [*self._keys[:1], key]
        while some := list(islice(ordered, 1000)):
            self._reducer.write(key + key.join(some))
        return ()

    def after_reduce(self) -> Iterable[Pair]:
        if not self._reducer:  # the region is empty
            return ()
        self._context.progress.method = "reduce"
        first, last = (
            brief(key.decode("utf-8", "replace")) for key in self._keys[:1] + self._keys[-1:]
        )
        given = f"Its input had the keys from {first} to {last}."
        return map(_as_text, chain.from_iterable(self._reducer.finish(given)))


def _split(line: bytes) -> Pair:
    end = line.find(b"\t")  # or -1, which is where the newline is
    return line[:end], line[end:]


def _as_text(line: bytes) -> Pair:
    key, tab, value = line[:-1].decode("utf-8", "surrogateescape").partition("\t")
    return key, value if tab else None


class _Process:
    """A running command.

    Its output goes to a file and a thread reads its standard error, so whatever
    it writes, it never waits for us while we wait for it.
    """

    def __init__(self, command: Command, context: TaskContext, *arguments: Any, **variables: str):
        self._command = command
        self._context = context
        self._errors: deque[bytes] = deque(maxlen=ERROR_LINES)
        self._given = self._written = 0  # bytes
        self._output = context.scratch.enter_context(context.scratch.new_file())
        environment = {"PYTHONIOENCODING": "utf-8:surrogateescape", **os.environ, **variables}
        environment.pop("PYTHONUNBUFFERED", None)  # which makes a script three times as slow
        words, folder = self._place()
        try:
            self._process = subprocess.Popen(
                [*words, *map(str, arguments)],
                stdin=subprocess.PIPE,
                stdout=self._output,
                stderr=subprocess.PIPE,
                cwd=folder,
                env=environment,
            )
        except OSError as error:
            raise MapReduceError(
                f"The {command.role} {words[0]} cannot be run: {error.strerror}. A script needs "
                "a #! line that names its interpreter, with no CR at its end."
            ) from None
        context.scratch.callback(self._end)
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def _place(self) -> tuple[list[str], str]:
        """Return the words to run, and the working folder."""
        command, context = self._command, self._context
        words, folder = list(command.words), command.folder
        for index, word in enumerate(words):
            path = os.path.join(folder, word)
            if context.sent and os.path.isfile(sent := os.path.join(context.sent, Path(word).name)):
                path = sent
            if os.path.isfile(path) and word not in context.files:
                words[index] = path if not index or context.sent or context.files else word
        folder = folder if os.path.isdir(folder) else context.sent
        if context.files:  # they go in a new folder, with links to all that the usual one holds
            usual, folder = folder, context.scratch.enter_context(context.scratch.new_folder())
            for name, path in context.files.items():
                shutil.copyfile(path, os.path.join(folder, name))
            for name in os.listdir(usual):
                with suppress(OSError):  # Windows may not allow links
                    os.symlink(os.path.join(usual, name), os.path.join(folder, name))
        return [sys.executable] * words[0].endswith(".py") + words, folder

    def _listen(self) -> None:
        assert self._process.stderr
        with self._process.stderr as pipe:
            for line in iter(lambda: pipe.readline(2**16), b""):
                if counter := _COUNTER.fullmatch(line):
                    name = b".".join(counter.group(1, 2)).decode("utf-8", "replace")
                    self._context.counters.add(name, int(counter[3]))
                if line.startswith(b"reporter:"):
                    self._context.progress.advance()
                    continue
                self._errors.append(line[:500].rstrip())
                with suppress(OSError):
                    os.write(2, line)

    def write(self, data: bytes) -> None:
        pipe = self._process.stdin
        assert pipe
        self._given += len(data)
        try:
            if not pipe.closed:
                pipe.write(data)
        except OSError:  # it has stopped reading, as `head` does.  Its exit status decides.
            self._close_input()

    def _close_input(self) -> None:
        assert self._process.stdin
        with suppress(OSError):
            self._process.stdin.close()

    def finish(self, its_input: str = "") -> Iterator[list[bytes]]:
        """Wait for the command, and return its lines, some at a time."""
        self._close_input()
        while self._listener.is_alive() and self._process.poll() is None:
            self._listener.join(0.1)
            # Output is progress, within reason: a command may be stuck in a loop that prints.
            written = os.fstat(self._output.fileno()).st_size
            if self._written < written < 100 * self._given + 2**20:
                self._written = written
                self._context.progress.advance()
        status = self._process.wait()
        self._listener.join(1)  # a child that it left behind may hold the pipe
        for path, checksum in () if self._context.sent else self._command.checksums:
            is_script = path.endswith(_SCRIPTS) or os.access(path, os.X_OK)
            if is_script and (not os.path.isfile(path) or checksum_of(path) != checksum):
                raise MapReduceError(f"{path} changed while the job ran. Run the job again.")
        if status:
            ending = f"exited with status {status}" if status > 0 else f"died of signal {-status}"
            errors = [f"  {line.decode('utf-8', 'replace')}" for line in self._errors]
            heading = f"Its last {plural(len(errors), 'line')} of standard error:" * bool(errors)
            what = f"The {self._command.role} `{shlex.join(self._command.words)}` {ending}."
            sentences = " ".join(filter(None, [what, its_input, heading]))
            raise ContractError("\n".join([sentences, *errors]))
        return self._lines(self._output)

    def _lines(self, file: IO[bytes]) -> Iterator[list[bytes]]:
        with file:
            file.seek(0)
            while lines := file.readlines(min(2**20, self._context.options.memory // 32 + 1)):
                if not lines[-1].endswith(b"\n"):
                    lines[-1] += b"\n"
                self._context.progress.advance()
                yield lines

    def _end(self) -> None:
        self._process.kill()
        self._close_input()
        self._process.wait()
