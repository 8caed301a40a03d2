"""One process of a student's worker, seen from outside.

It may do anything: hang, exit, or print without end.  So whatever waits for it does so in a
thread that can be left behind, and whatever it does wrong becomes a Mistake.
"""

import re
import subprocess
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from functools import partial
from pathlib import Path
from typing import IO, Any
from xmlrpc.client import Fault, ServerProxy

from mrlib.base.wording import brief, format_size
from mrlib.engines.processes import start_group
from mrlib.tools.lab.results import Problem

PATIENCE = 15  # seconds, for what takes a right worker a hundredth of one
FLOOD = 10**7  # bytes that it may print
KEPT = 2**12  # bytes of them, for the message

_URL = re.compile(r"http://(127\.0\.0\.1|localhost):\d+(/\S*)?")


class Mistake(Exception):
    """It ends a case."""

    def __init__(self, seen: str, expected: str, why: str = "") -> None:
        self.problem = Problem(seen, expected, why)


def in_a_thread(function: Callable[[], Any]) -> Future[Any]:
    """Unlike a ThreadPoolExecutor's, this thread does not keep the process from exiting."""
    future: Future[Any] = Future()

    def run() -> None:
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


class Server:
    def __init__(self, worker: Path, folder: Path, environment: Mapping[str, str]) -> None:
        self.printed = b""  # the end of it
        self._printed_size = 0
        self._process, self._kill = start_group(
            [str(worker)],
            environment,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        assert self._process.stdout and self._process.stderr
        self._first_line = in_a_thread(partial(self._process.stdout.readline, 200))
        self._errors = in_a_thread(partial(self._drain, self._process.stderr))
        in_a_thread(partial(self._drain_after_the_url, self._process.stdout))

    def _drain_after_the_url(self, pipe: IO[bytes]) -> None:
        self._first_line.result()
        self._drain(pipe)

    def _drain(self, pipe: IO[bytes]) -> None:
        with pipe:
            while line := pipe.readline(KEPT):
                self.printed = (self.printed + line)[-KEPT:]
                self._printed_size += len(line)
                if self._printed_size > FLOOD:
                    self._kill()
                    return

    def _url(self) -> str:
        expected = "a first line such as http://127.0.0.1:40431, printed with flush=True"
        if not wait([self._first_line], PATIENCE).done:
            raise Mistake(f"it printed no line in {PATIENCE} s", expected)
        line: str = self._first_line.result().decode("utf-8", "replace").strip()
        self._refuse_a_flood()
        if not _URL.fullmatch(line):
            raise Mistake(f"its first line was {brief(line)}" if line else "no URL", expected)
        return line

    def _refuse_a_flood(self) -> None:
        if self._printed_size > FLOOD:
            raise Mistake(
                f"it printed more than {format_size(FLOOD)}",
                "its URL, and little else",
                "A thousand workers that print like this fill any log.",
            )

    def start(self, method: str, *arguments: object) -> Future[Any]:
        """Make a call, and do not wait for it."""
        function = getattr(ServerProxy(self._url()), method)
        return in_a_thread(partial(function, *arguments))

    def reply_to(self, call: Future[Any], method: str) -> Any:
        """Wait for a call.  A Fault is left for the case to judge."""
        if not wait([call], PATIENCE).done:
            raise Mistake(f"{method}() gave no reply in {PATIENCE} s", "a reply")
        self._refuse_a_flood()
        error = call.exception()
        if error and not isinstance(error, Fault):
            seen = f"the connection broke during {method}(): {type(error).__name__}"
            raise Mistake(seen, "a reply or a Fault, from a server that goes on running")
        return call.result()

    def call(self, method: str, *arguments: object) -> Any:
        return self.reply_to(self.start(method, *arguments), method)

    def close(self) -> None:
        if self._process.returncode is None:
            self._kill()
            self._process.wait()
            wait([self._errors], 1)  # for its last words.  A child of its may hold the pipe.
