"""One command, as it runs in a worker.

                     +-- standard output --> a thread --> a scratch file
    write() --> the command
                     +-- standard error ---> a thread --> the user, and the counters

Each of its outputs has a thread that reads it, so the command never waits for us while we wait
for it.  Its lines go to a scratch file, and the task reads that once the command has ended well.
We write that file ourselves, since a command may not notice that the disk is full.
"""

import io
import os
import re
import select
import shlex
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO

from mrlib.application.methods import TaskContext
from mrlib.base.errors import ContractError, MapReduceError
from mrlib.base.wording import format_size, plural
from mrlib.input import text
from mrlib.input.documents import checksum_of
from mrlib.streaming.command import Command
from mrlib.streaming.folders import is_a_program, words_to_run
from mrlib.streaming.habits import Habits

ERROR_LINES = 15  # of a failed command's standard error, for the message
BLOCK = 2**16
RUNAWAY = 10**9  # bytes that a command may print after that has stopped counting as progress

_STARTS_OF_A_TRACEBACK = b"Traceback (most recent call last):", b'  File "'
_COUNTER = re.compile(rb"reporter:counter:([^,]*),(.*),\s*([-+]?\d+)\s*")


class CommandProcess:
    def __init__(
        self,
        command: Command,
        folder: str,
        variables: Mapping[str, str],
        habits: Habits,
        context: TaskContext,
    ) -> None:
        self._command = command
        self._a_line = f"A line from the {command.role} `{command}`"  # for a message
        self._habits = habits
        self._context = context
        self._errors: deque[str] = deque(maxlen=ERROR_LINES)
        self._held: list[bytes] = []  # the lines of a traceback, on its standard error
        self._given = 0  # bytes
        self._output = context.scratch.enter_context(context.scratch.new_file())
        self._write_error: Exception | None = None

        environment = {"PYTHONIOENCODING": "utf-8:surrogateescape", **os.environ}
        environment.pop("PYTHONUNBUFFERED", None)  # which makes a script three times as slow
        self._words = words_to_run(command, folder, habits, context)
        try:
            self._process = subprocess.Popen(
                self._words,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=folder,
                env={**environment, **variables},
            )
        except OSError as error:
            raise MapReduceError(
                f"The {command.role} {self._words[0]} cannot be run: {error.strerror}. A script "
                "needs a #! line that names its interpreter, with no CR at its end."
            ) from None
        context.scratch.callback(self._end)
        self._copier = threading.Thread(target=self._copy_output, daemon=True)
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._copier.start()
        self._listener.start()

    # The two threads.

    def _copy_output(self) -> None:
        assert self._process.stdout
        written = 0
        in_this_line = 0  # bytes
        try:
            with self._process.stdout as pipe:
                while block := self._next_block(pipe):
                    written += self._output.write(block)
                    self._judge_output(written)
                    in_this_line += len(block)
                    if b"\n" in block or b"\r" in block:
                        in_this_line = 0
                    elif in_this_line > text.LINE_LIMIT:
                        raise text.too_long(self._a_line)
            self._output.flush()
        except (OSError, MapReduceError) as error:
            self._write_error = error
            self._process.kill()
        except ValueError:  # The task has ended, and closed the file.
            pass

    def _judge_output(self, written: int) -> None:
        """Output is progress, within reason: a command may be in a loop that prints."""
        reasonable = 100 * self._given + 2**20
        if written < reasonable:
            self._context.progress.advance()
        elif written > reasonable + RUNAWAY and self._context.options.task_timeout:
            raise MapReduceError(
                f"The {self._command.role} `{self._command}` has printed {format_size(written)} "
                f"for {format_size(self._given)} of input, so it was ended. Is it in a loop that "
                "prints? If it is right, set the timeout to 0."
            )

    def _next_block(self, pipe: IO[bytes]) -> bytes:
        """Return b"" at the end, even if a child that the command left behind holds the pipe."""
        while sys.platform != "win32":  # which has no select() for pipes
            had_ended = self._process.poll() is not None
            is_ready, _, _ = select.select([pipe], [], [], 0.1)
            if is_ready:
                break
            if had_ended:
                return b""
        return os.read(pipe.fileno(), BLOCK)

    def _listen(self) -> None:
        assert self._process.stderr
        with self._process.stderr as pipe:
            while line := pipe.readline(BLOCK):
                is_a_report = line.startswith(b"reporter:")
                if is_a_report or self._habits.any_error_line_is_progress:
                    self._context.progress.advance()
                if counter := _COUNTER.fullmatch(line):
                    self._count(*counter.groups())
                if not is_a_report:
                    self._errors.append(line[:500].rstrip().decode("utf-8", "replace"))
                    self._pass_on(line)

    def _count(self, group: bytes, name: bytes, amount: bytes) -> None:
        whole_name = (group + b"." + name).decode("utf-8", "replace")
        self._context.counters.add(whole_name, int(amount))
        self._context.notes.counter_groups[whole_name] = group.decode("utf-8", "replace")

    def _pass_on(self, line: bytes) -> None:
        """A traceback is held back.  If the command fails, the job's message will show it, once."""
        self._held.append(line)
        if not self._held[0].startswith(_STARTS_OF_A_TRACEBACK) or len(self._held) > ERROR_LINES:
            self._release()

    def _release(self) -> None:
        held, self._held = self._held, []
        with suppress(OSError):
            os.write(2, b"".join(held))

    # The task's own thread.

    def write(self, data: bytes) -> None:
        pipe = self._process.stdin
        assert pipe
        self._given += len(data)
        try:
            if not pipe.closed:
                pipe.write(data)
        except OSError:  # It has stopped reading, as `head` does.  Its exit status decides.
            self._close_input()

    def _close_input(self) -> None:
        assert self._process.stdin
        with suppress(OSError):
            self._process.stdin.close()

    def finish(self, its_input: str = "") -> Iterator[list[bytes]]:
        """Wait for the command, and return its lines, some at a time.

        `its_input` is a sentence about that, in case it has failed.
        """
        self._close_input()
        self._copier.join()
        status = self._process.wait()
        self._listener.join(1)  # A child that it left behind may hold the pipe.
        if self._write_error:
            raise self._write_error
        self._refuse_an_edited_script()
        if status and not self._habits.may_exit_with_any_status:
            raise ContractError(self._describe_failure(status, its_input))
        self._release()
        return self._lines()

    def _refuse_an_edited_script(self) -> None:
        if self._context.sent:  # It ran copies.
            return
        for path, checksum in self._command.checksums:
            if not os.path.isfile(path):
                is_edited = path.endswith(".py")
            else:
                is_edited = is_a_program(path) and checksum_of(path) != checksum
            if is_edited:
                raise MapReduceError(f"{path} changed while the job ran. Run the job again.")

    def _describe_failure(self, status: int, its_input: str) -> str:
        ending = f"exited with status {status}" if status > 0 else f"died of signal {-status}"
        sentences = [f"The {self._command.role} `{self._command}` {ending}.", its_input]
        if self._errors:
            sentences.append(f"Its last {plural(len(self._errors), 'line')} of standard error:")
        lines = [" ".join(filter(None, sentences))]
        lines += [f"  {line}" for line in self._errors]
        if advice := self._advice(status):
            lines.append(advice)
        return "\n".join(lines)

    def _advice(self, status: int) -> str:
        program = Path(self._words[0]).stem
        if "grep" in program and status == 1:
            cause = "grep exits with 1 when no line matches, and that counts as a failure."
            if self._habits.properties is not None:
                return f"{cause} Add -D stream.non.zero.exit.is.failure=false."
            forgiving = shlex.quote(f"{self._command} || test $? = 1")
            return f"{cause} Write the command as: sh -c {forgiving}"
        is_bad_syntax = any(line.startswith(("SyntaxError", "TabError")) for line in self._errors)
        if is_bad_syntax and not self._command.python:
            return "If the script is written for Python 2, add --python python2."
        return ""

    def _lines(self) -> Iterator[list[bytes]]:
        size = min(2**20, self._context.options.memory // 32 + 1)
        self._output.seek(0)
        # Latin-1 has a character for each byte.  The wrapper makes each CRLF and CR into LF.
        with io.TextIOWrapper(self._output, "latin-1") as reader:
            for block in text.whole_lines(reader, lambda _: self._a_line, size):
                lines = block.encode("latin-1").removesuffix(b"\n") + b"\n"
                self._context.progress.advance()
                yield io.BytesIO(lines).readlines()

    def _end(self) -> None:
        self._process.kill()
        self._close_input()
        self._process.wait()
