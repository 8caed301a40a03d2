"""A launched server's side of its two pipes.  processes.py has the master's.

Its standard input is the *lifeline*: the master never writes to it, and when it
closes, however the master ended, the server dies.  Its standard output carries
its URL, the log records of the user's code, and its *last words*: its stack if it crashes,
and in a retry the record that it is on.  Both pipes are moved aside before any of the
user's code is loaded, so print(), input() and os.system() cannot harm them.
"""

import faulthandler
import json
import os
import re
import signal
import sys
import threading
from traceback import FrameSummary

from mrlib.base.records import RecordName
from mrlib.base.tracebacks import users_stack

FLAG = "--launched"  # by our master, so it has these pipes, and exits when quit() is called

# It makes a server dump its stack and die, even inside a long C call.  Windows has none.
DUMP_SIGNAL = getattr(signal, "SIGUSR2", None)

_RECORD = b"record "  # what starts a line that names one
LOG = b"log "  # and one that holds a log record
_to_master: int | None = None  # standard output, once it has been moved aside

_FRAME = re.compile(r'File "(.*)", line (\d+) in (\S*)')


def hold() -> None:
    """Die, with all our children, when standard input closes."""
    lifeline = os.dup(0)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    die_with(lifeline)
    if sys.platform != "win32":  # where the master's job object does all this
        threading.Thread(target=_watch, args=[lifeline], daemon=True).start()


def die_with(pipe: int) -> None:
    """Have the kernel do the killing, which works inside a long C call too, or when stopped."""
    if sys.platform == "linux":
        import fcntl

        fcntl.fcntl(pipe, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(pipe, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_ASYNC)


def _watch(lifeline: int) -> None:
    os.read(lifeline, 1)
    if sys.platform != "win32":
        os.killpg(os.getpid(), signal.SIGKILL)


def keep_output_from_the_user(dump_crashes: bool) -> None:
    """Send what is printed from now on to standard error, which someone is reading."""
    global _to_master
    if sys.stderr is None:  # as under pythonw
        sys.stderr = open(os.devnull, "w")  # noqa: SIM115
    pipe = sys.stderr.fileno()
    if dump_crashes:
        pipe = _to_master = os.dup(1)
    os.dup2(sys.stderr.fileno(), 1)
    sys.stdout = sys.stderr
    # Only the thread at fault is dumped: reading the others' frames is not safe.
    faulthandler.enable(pipe, all_threads=False)
    if dump_crashes and DUMP_SIGNAL:
        faulthandler.register(DUMP_SIGNAL, pipe, all_threads=False, chain=True)


def say_record(record: RecordName | None) -> None:
    """Tell the master which record this server is on.  It is written at once, before any crash."""
    if _to_master is not None:
        os.write(_to_master, _RECORD + json.dumps(record).encode() + b"\n")


def say_log(record: bytes) -> None:
    """Send the master a log record, which is one line."""
    if _to_master is not None:
        line = LOG + record + b"\n"
        while line:  # A pipe may take only part of a long one.
            line = line[os.write(_to_master, line) :]


def record_in(last_lines: list[bytes]) -> RecordName | None:
    """For the master: return the record that a server was on as it died."""
    for line in reversed(last_lines):
        if line.startswith(_RECORD) and line.endswith(b"\n"):
            fields = json.loads(line.removeprefix(_RECORD))
            return RecordName(*fields) if fields else None
    return None


def stack_in(last_lines: list[bytes]) -> str:
    """For the master: format the stack that faulthandler wrote as a server died."""
    lines = [line for line in last_lines if not line.startswith(_RECORD)]
    # It escapes what is not ASCII.  But on Windows, a backslash is also in every path.
    dump = b"".join(lines).decode("ascii" if os.name == "nt" else "unicode_escape", "replace")
    stack = [FrameSummary(file, int(line), name) for file, line, name in _FRAME.findall(dump)]
    return "".join(users_stack(reversed(stack)).format())
