"""The program of the warm parent.  warm.py starts it, and tells why.  A reader can skip this file.

It imports the toolkit once, and then waits for requests on a socket.  For each it forks a child,
which takes the streams that came with the request, and becomes the server that was asked for.
"""

import atexit
import gc
import marshal
import os
import select
import socket
import sys
from contextlib import suppress
from importlib import import_module, invalidate_caches
from typing import Any

assert sys.platform == "linux"

# What a server would import, as it starts and as it loads an application.
PRELOADED = (
    "encodings.utf_8_sig",
    "mapper_server",
    "reducer_server",
    "mapreduce",
    "mrlib.shipping.shipment",
    "mrlib.rpc.server",
    "runpy",
    "tempfile",
)

MESSAGE_SIZE = 2**16
_PIDFD_OPEN = 434  # the number of that system call


def open_pidfd(pid: int) -> int:
    """A *pidfd* lets the master wait for a process that is not its child.  It needs Linux 5.3."""
    if hasattr(os, "pidfd_open"):
        return os.pidfd_open(pid)

    import ctypes  # Conda's Pythons are built without that function, so we ask the kernel.

    libc = ctypes.CDLL(None, use_errno=True)
    pidfd: int = libc.syscall(_PIDFD_OPEN, pid, 0)
    if pidfd < 0:
        raise OSError(ctypes.get_errno(), "no pidfd can be opened")
    return pidfd


def _serve(requests: socket.socket) -> list[str]:
    """Fork a child for each request.  This returns only in a child, with its arguments."""
    lines: dict[int, tuple[int, socket.socket]] = {}  # each child's pid and socket, by its pidfd
    watcher = select.poll()
    watcher.register(requests, select.POLLIN)
    while True:
        for ready, _ in watcher.poll():
            if ready in lines:  # That child has ended.
                watcher.unregister(ready)
                os.close(ready)
                _report(*lines.pop(ready))
                continue
            message, files, _, _ = socket.recv_fds(requests, MESSAGE_SIZE, 4)
            if not message:  # The master has ended.
                os._exit(0)
            *streams, line_file = files
            line = socket.socket(fileno=line_file)
            pid = os.fork()
            if pid == 0:
                for pidfd, (_, other_line) in lines.items():
                    os.close(pidfd)
                    other_line.close()
                line.close()
                requests.close()
                _take_streams(streams)
                arguments: list[str] = marshal.loads(message)
                return arguments
            for stream in streams:
                os.close(stream)
            pidfd = open_pidfd(pid)
            lines[pidfd] = pid, line
            watcher.register(pidfd, select.POLLIN)
            with suppress(OSError):  # The master may have stopped waiting.
                socket.send_fds(line, [b"%d" % pid], [pidfd])


def _report(pid: int, line: socket.socket) -> None:
    _, status = os.waitpid(pid, 0)
    with line, suppress(OSError):
        line.send(b"%d" % os.waitstatus_to_exitcode(status))


def _take_streams(streams: list[int]) -> None:
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)


def _run(arguments: list[str]) -> None:
    """In a child: be what `python ARGUMENTS` would be."""
    import runpy

    os.setsid()
    invalidate_caches()  # Files may have come since the parent looked.
    sys.orig_argv = [sys.executable, *arguments]
    if arguments[0] == "-m":
        arguments = arguments[1:]
    sys.argv = arguments
    # Our scripts are modules too, and as such they are compiled already.
    module = os.path.basename(arguments[0]).removesuffix(".py")
    runpy.run_module(module, run_name="__main__", alter_sys=True)


def _warm_up() -> socket.socket:
    """Import the toolkit, and let go of the master's streams.  Return the socket for requests."""
    # Python has put this file's folder on the path.  A server has the toolkit's there instead.
    here = os.path.dirname(os.path.abspath(__file__))
    root = os.path.dirname(os.path.dirname(here))
    others = [folder for folder in sys.path if folder != here]
    sys.path[:] = [root, *others]

    preloaded: list[Any] = []
    atexit.register(_abandon, preloaded)  # first, so that it runs after all the others
    gc.disable()  # The imports leave little garbage.
    for module in PRELOADED:
        import_module(module)
    preloaded += sys.modules.values()
    preloaded.append(preloaded)  # In a frozen cycle, they are never freed.
    gc.freeze()
    gc.enable()

    import_module("mrlib.rpc.lifeline").die_with(0)
    requests = socket.socket(fileno=os.dup(1))
    with open(os.devnull, "r+b") as nothing:
        os.dup2(nothing.fileno(), 1)
        os.dup2(nothing.fileno(), 2)
    return requests


def _abandon(preloaded: list[Any]) -> None:
    """As a child exits, keep Python from taking the parent's modules apart.

    That would copy most of the pages that they share, and is a third of a short task's time.
    Python empties those modules that are still in sys.modules and still alive.  The user's must
    be among them, and so must ours that hold the application, or its files are not flushed.
    """
    abandoned = set(map(id, preloaded))
    for name, module in list(sys.modules.items()):
        is_needed = name in ("sys", "builtins") or name.startswith("mrlib.shipping")
        if id(module) in abandoned and not is_needed:
            del sys.modules[name]
        else:
            preloaded.append(module)


if __name__ == "__main__":
    _run(_serve(_warm_up()))
