"""How the probe ends its own server, or takes it out of its master's reach.

These are apart from probe.py because a server empties the application's module at the end
of a task, and die_on_return() must still work after that.
"""

import ctypes
import os
import stat
import subprocess
import sys
from contextlib import suppress
from types import FrameType

from mrlib.tools.lab.master.cues import Cue, Mark, Marks

FOR_EVER = 600  # seconds


def die_now(cue: Cue, marks: Marks) -> None:
    """End this server at once, unless as many have died as the cue asks for."""
    if marks.leave_next(Mark.DIED, cue.times):
        os._exit(1)


def die_on_return(call: FrameType, cue: Cue, marks: Marks) -> None:
    """As die_now(), but when the server's call has done its work and is about to reply.

    No method of an application runs that late.  A profiler does: Python tells it of each return.
    """

    def profiler(frame: FrameType, event: str, argument: object) -> None:
        if frame is call and event == "return":
            sys.setprofile(None)
            die_now(cue, marks)

    sys.setprofile(profiler)


def freeze() -> None:
    """Stop all of this server's threads, as a long C call does: PyDLL holds on to the GIL."""
    ctypes.PyDLL(None).sleep(FOR_EVER)


def leave_a_child_on_the_line() -> None:
    """Give this server's sockets to a child, so that to kill the server closes no connection.

    A master sees the same when the network has cut a machine off.  The check ends the child.
    """
    sockets = []
    for descriptor in range(3, 256):
        with suppress(OSError):
            if stat.S_ISSOCK(os.fstat(descriptor).st_mode):
                sockets.append(descriptor)
    subprocess.Popen(
        [sys.executable, "-c", "import time; time.sleep(60)"],  # longer than any run
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        pass_fds=sockets,
        start_new_session=True,
    )
